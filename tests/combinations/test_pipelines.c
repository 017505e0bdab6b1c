/* Random pipelines of every format and stage, against the reference interpreter and against
 * themselves on other threads, caches, storages, ranks and resume points. STOKER_TEST_CHAINS asks
 * for more of them than the quick default, and STOKER_TEST_FIRST_CHAIN for others. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/combinations/corpus.h"
#include "tests/combinations/generate.h"
#include "tests/combinations/library.h"
#include "tests/combinations/reference.h"
#include "tests/combinations/templates.h"
#include "tests/storage/far.h"

/* ThreadSanitizer takes fifteen times as long, so it gets only the first pipelines. */
#ifdef __SANITIZE_THREAD__
#define IS_BRIEF true
#else
#define IS_BRIEF false
#endif

enum {
    DEFAULT_PIPELINES = IS_BRIEF ? 24 : 80,
    /* It then draws on until every stage and format has run, but no more often than this. */
    MOST_TO_COVER = 5000,
    DRAWS_PER_OUTLINE = 7,
    /* Every world size divides this. */
    GLOBAL_BATCH = 12,
    SMALL_MEMORY = 8 << 20
};

typedef struct trial {
    int64_t number;
    stki_random random;
    pipeline drawn;
    stk_dataset *samples[WAYS];
    stk_iter_opts opts;
    bool is_endless;
} trial;

/* How often each stage, format and kind of check has had batches to compare. */
static json_t *tally;
static json_t *required;
/* For the report of a failure. */
static const trial *present;

static void count_once(const char *name)
{
    json_object_set_new(tally, name, json_integer(integer_of(tally, name) + 1));
}

static void count_stage(json_t *stage, void *unused)
{
    (void)unused;
    count_once(string_of(stage, "stage"));
    if (is_stage(stage, "files")) {
        count_once(text_of("format %s", string_of(stage, "format")));
    }
}

static int64_t below(trial *self, int64_t limit)
{
    return stki_random_below(&self->random, limit);
}

/* ---- Comparing runs ---- */

/* `actual` must start with all of `expected`. */
static void assert_starts_with(const transcript *actual, const transcript *expected,
                               const char *what)
{
    for (int line = 0; line < expected->count; line++) {
        const char *found = line < actual->count ? actual->lines[line] : "nothing";
        if (!is_same(found, expected->lines[line])) {
            fail_msg("%s, line %d\nexpected %s\nactual   %s", what, line, expected->lines[line],
                     found);
        }
    }
}

static transcript read_serially(const trial *self, stk_dataset *dataset, int lines)
{
    transcript result = {0};
    stk_iter_opts opts = self->opts;
    opts.threads = STK_THREADS_INLINE;
    reader *from = open_reader(dataset, opts);
    read_lines(from, lines, &result);
    close_reader(from);
    return result;
}

/* A batched dataset. With `ranks` of 0 it has no shard. */
typedef struct setting {
    const json_t *batches;
    int64_t rank;
    int64_t ranks;
} setting;

static stk_dataset *build(const trial *self, setting wanted, int way)
{
    stk_dataset *dataset = build_stages(self->samples[way], wanted.batches, way);
    return wanted.ranks > 0 ? stk_ds_for_rank(dataset, wanted.rank, wanted.ranks) : dataset;
}

/* On any threads, storage and caches. `from` may be NULL. */
static reader *open_anyhow(trial *self, setting wanted, reader *from, int way)
{
    static const int32_t threads[] = {STK_THREADS_INLINE, STK_AUTO, 1, 2, 3, 8};
    static const char *const depths[] = {"-1", "0", "1", "8"};
    stk_iter_opts opts = self->opts;
    opts.threads = threads[below(self, COUNT(threads))];
    opts.memory_limit = below(self, 4) == 0 ? SMALL_MEMORY : 0;
    json_t *prefetch =
        parsed(text_of("{'stage':'prefetch','batches':%s}", depths[below(self, COUNT(depths))]));
    count_stage(prefetch, NULL);
    wanted.batches = joined(wanted.batches, prefetch);
    stk_dataset *dataset = build(self, wanted, way);
    reader *opened = open_reader(dataset, from ? resuming(from, opts) : opts);
    stk_ds_release(dataset);
    return opened;
}

static int any_way(trial *self)
{
    return (int)below(self, WAYS);
}

/* The plainest run, which the interpreter vouches for as far as it goes. */
static transcript check_against_reference(trial *self, setting wanted, bool *is_barren)
{
    json_t *stages = self->drawn.samples;
    if (wanted.ranks > 0) {
        bool drops = is_same(string_of(json_array_get(wanted.batches, 0), "tail"), "drop");
        stages = joined(stages, parsed(text_of("{'stage':'shard','index':%" PRId64
                                               ",'count':%" PRId64 ",'tail':'%s'}",
                                               wanted.rank, wanted.ranks, drops ? "drop" : "pad")));
    }
    transcript expected = {0};
    *is_barren = !reference_run(joined(stages, (json_t *)wanted.batches), self->opts.seed,
                                self->opts.first_epoch, &expected);
    if (!*is_barren) {
        stk_dataset *dataset = build(self, wanted, 0);
        transcript actual = read_serially(self, dataset, expected.count);
        assert_starts_with(&actual, &expected, "against the reference");
        if (actual.has_ended && stk_ds_length(dataset) >= 0) {
            assert_int_equal(stk_ds_length(dataset), actual.batches);
        }
        stk_ds_release(dataset);
    }
    return expected;
}

static transcript run_plainly(const trial *self, setting wanted)
{
    const int endless_lines = 10;
    stk_dataset *dataset = build(self, wanted, 0);
    transcript result = read_serially(self, dataset, self->is_endless ? endless_lines : MOST_LINES);
    stk_ds_release(dataset);
    return result;
}

static void check_ways(trial *self, setting wanted, const transcript *expected)
{
    for (int way = 0; way < WAYS; way++) {
        transcript actual = {0};
        reader *from = open_anyhow(self, wanted, NULL, way);
        read_lines(from, expected->count, &actual);
        close_reader(from);
        assert_starts_with(&actual, expected, text_of("in way %d", way));
    }
    stk_dataset *dataset = build(self, wanted, CACHED);
    stk_dataset *described = build_description(dataset);
    transcript actual = read_serially(self, described, expected->count);
    assert_starts_with(&actual, expected, "from its description");
    stk_ds_release(described);
    stk_ds_release(dataset);
}

/* Each stretch runs in another way, from the state of the one before. */
static void check_resuming(trial *self, setting wanted, const transcript *expected)
{
    transcript actual = {0};
    reader *from = open_anyhow(self, wanted, NULL, any_way(self));
    while (actual.count < expected->count) {
        int lines = actual.count + (int)below(self, 2 + expected->count / 3);
        if (!read_lines(from, lines < expected->count ? lines : expected->count, &actual)) {
            break;
        }
        reader *next = open_anyhow(self, wanted, from, any_way(self));
        close_reader(from);
        from = next;
    }
    close_reader(from);
    assert_starts_with(&actual, expected, "with resumes");
}

/* A run that a bad sample stopped goes on as if it had always had the policy, or is refused. */
static void check_late_policy(trial *self, setting wanted, const transcript *expected)
{
    json_t *stages = without_stage(self->drawn.samples, "on_bad_sample");
    stk_dataset *strict = try_stages(NULL, joined(stages, (json_t *)wanted.batches), 0);
    if (stk_ds_error(strict)) {
        stk_ds_release(strict);
        return;
    }
    transcript actual = {0};
    reader *before = open_reader(strict, self->opts);
    read_lines(before, expected->count, &actual);
    bool has_stopped = actual.batches < actual.count && !actual.has_ended;
    /* Buckets may be refused later, and a sample that is passed over may have been bad. */
    bool is_plain = !json_object_get(json_array_get(wanted.batches, 0), "bucket_by") &&
                    !strstr(dumped(joined(stages, (json_t *)wanted.batches)), "skip") &&
                    !is_same(string_of(json_array_get(wanted.batches, 0), "tail"), "drop");
    if (has_stopped && is_plain) {
        reader *after = open_anyhow(self, wanted, before, any_way(self));
        if (stk_iter_error(after->iter)) {
            assert_error(stk_iter_error(after->iter), STK_E_STATE, "");
        } else {
            actual.count--;
            read_lines(after, expected->count, &actual);
            assert_starts_with(&actual, expected, "with a policy from a failure on");
            count_once("adding a policy");
        }
        close_reader(after);
    }
    close_reader(before);
    stk_ds_release(strict);
}

/* ---- Ranks ---- */

static setting any_rank(trial *self, const json_t *batches, int64_t global_batch)
{
    static const int64_t sizes[] = {0, 1, 2, 3, 4, 6};
    int64_t ranks = sizes[below(self, COUNT(sizes))];
    json_t *own = kept(json_deep_copy(batches));
    json_object_set_new(json_array_get(own, 0), "size",
                        json_integer(global_batch / (ranks > 0 ? ranks : 1)));
    return (setting){own, ranks > 0 ? below(self, ranks) : 0, ranks};
}

static uint64_t sum_rows(const transcript *given, int lines)
{
    uint64_t sum = 0;
    for (int line = 0; line < lines; line++) {
        sum += given->row_sums[line];
    }
    return sum;
}

static uint64_t sum_rest(reader *from, int *steps)
{
    uint64_t sum = 0;
    for (bool goes_on = true; goes_on;) {
        transcript part = {0};
        goes_on = read_lines(from, MOST_LINES, &part);
        REQUIRE(goes_on || part.has_ended);
        sum += sum_rows(&part, part.batches);
        *steps += part.batches;
    }
    return sum;
}

static stk_promises promises_of(trial *self, setting wanted)
{
    stk_dataset *dataset = build(self, wanted, 0);
    stk_iter *iter = open_iter(dataset, STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    stk_promises promises = *stk_iter_promises(iter);
    stk_iter_close(iter);
    return promises;
}

static void check_other_world(trial *self, setting first, const transcript *first_run)
{
    setting second = any_rank(self, first.batches, GLOBAL_BATCH);
    transcript expected = run_plainly(self, second);
    int most = expected.batches < first_run->batches ? expected.batches : first_run->batches;
    transcript actual = {0};
    reader *before = open_anyhow(self, first, NULL, any_way(self));
    read_lines(before, (int)below(self, most + 1), &actual);
    reader *after = open_anyhow(self, second, before, any_way(self));
    if (!stk_iter_promises(before->iter)->no_elastic) {
        memcpy((void *)actual.lines, (const void *)expected.lines, sizeof actual.lines);
        read_lines(after, expected.count, &actual);
        assert_starts_with(&actual, &expected, "in another world");
        count_once("resuming in another world");
    } else if (first.ranks + !first.ranks != second.ranks + !second.ranks) {
        assert_error(stk_iter_error(after->iter), STK_E_STATE, "");
        count_once("refusing another world");
    }
    close_reader(before);
    close_reader(after);
}

/* Sums up the rows of all ranks: the first `head` batches of `first`, and then all of `second`, for
 * which the batch may differ. `head` is negative to run only `second`. */
static uint64_t sum_world(trial *self, setting first, int head, setting second)
{
    uint64_t sum = 0;
    reader *before = NULL;
    for (first.rank = 0; head >= 0 && first.rank < first.ranks + !first.ranks; first.rank++) {
        transcript part = {0};
        if (before) {
            close_reader(before);
        }
        before = open_anyhow(self, first, NULL, any_way(self));
        REQUIRE(read_lines(before, head, &part));
        sum += sum_rows(&part, head);
    }
    int steps = -1;
    for (second.rank = 0; second.rank < second.ranks + !second.ranks; second.rank++) {
        reader *after = open_anyhow(self, second, before, any_way(self));
        int own_steps = 0;
        sum += sum_rest(after, &own_steps);
        REQUIRE(steps < 0 || steps == own_steps || stk_iter_promises(after->iter)->unequal_steps);
        steps = own_steps;
        close_reader(after);
    }
    if (before) {
        close_reader(before);
    }
    return sum;
}

/* Every sample must come exactly once, also across a change of the global batch. */
static void check_whole(trial *self)
{
    json_t *batches = fill_template("{'stage':'batch','size':12,'tail':'<keep|pad>'}"
                                    "<|,{'stage':'repeat','epochs':2}>",
                                    NULL, &self->random);
    const transcript whole = run_plainly(self, (setting){.batches = batches});
    if (!whole.has_ended) {
        return;
    }
    setting first = any_rank(self, batches, GLOBAL_BATCH);
    assert_int_equal(sum_world(self, first, -1, first), sum_rows(&whole, whole.batches));
    count_once("the parts of the whole");
    if (!promises_of(self, first).no_elastic) {
        setting second = any_rank(self, batches, (2 + below(self, 2)) * GLOBAL_BATCH);
        self->opts.flags = STK_ITER_RESUME_BY_SAMPLE;
        assert_int_equal(sum_world(self, first, (int)below(self, whole.batches + 1), second),
                         sum_rows(&whole, whole.batches));
        self->opts.flags = 0;
        count_once("resuming by sample");
    }
}

static void check_ranks(trial *self)
{
    /* It has a shard of its own, or counts survivors. */
    stk_dataset *probe = stk_ds_for_rank(stk_ds_ref(self->samples[0]), 0, 2);
    bool is_refused = stk_ds_error(probe) != NULL;
    stk_ds_release(probe);
    if (is_refused) {
        return;
    }
    bool is_barren;
    check_against_reference(self, any_rank(self, self->drawn.batches, GLOBAL_BATCH), &is_barren);
    setting rank = any_rank(self, self->drawn.richer_batches, GLOBAL_BATCH);
    const transcript plain = run_plainly(self, rank);
    check_resuming(self, rank, &plain);
    check_other_world(self, rank, &plain);
    if (!self->is_endless) {
        check_whole(self);
    }
}

/* ---- Pipelines ---- */

static void sleep_briefly(int64_t nanoseconds)
{
    const useconds_t microseconds = 50;
    (void)nanoseconds;
    usleep(microseconds);
}

/* Whether a bad sample that is never delivered may be seen on a remote storage only, as
 * docs/semantics.md allows. It takes a shard that pads, or parts of which only some drop samples.
 */
static bool storage_may_matter(const pipeline *drawn)
{
    const char *all = dumped(joined(drawn->samples, drawn->batches));
    bool drops = strstr(all, "\"thin\"") || strstr(all, "\"policy\":\"skip\"");
    bool has_parts = strstr(all, "\"stage\":\"concat\"") || strstr(all, "\"mix\"");
    bool passes_over = is_same(string_of(json_array_get(drawn->batches, 0), "tail"), "drop") ||
                       strstr(drops ? all : dumped(drawn->batches), "\"stage\":\"skip\"");
    bool pads = strstr(dumped(drawn->samples), "\"tail\":\"pad\"");
    return passes_over && (pads || (has_parts && drops));
}

static void check_drawn(trial *self)
{
    self->samples[0] = build_stages(NULL, self->drawn.samples, 0);
    self->is_endless = stk_ds_length(self->samples[0]) == STK_LENGTH_ENDLESS;
    bool is_barren;
    setting whole = {.batches = self->drawn.batches};
    const transcript vouched = check_against_reference(self, whole, &is_barren);
    if (is_barren) {
        return;
    }
    const int allowed = storage_may_matter(&self->drawn) ? CACHED : CACHED | REMOTE;
    for (int way = 1; way < WAYS; way++) {
        self->samples[way] = build_stages(NULL, self->drawn.samples, way & allowed);
    }
    /* With a latency, reads finish in any order. Each takes a thread, which is too slow for the
     * thousands that an endless input reads ahead. */
    const char *stages = dumped(self->drawn.samples);
    far.latency_ms = below(self, 6) == 0 && !strstr(stages, "blend") && !strstr(stages, ":-1");
    whole.batches = self->drawn.richer_batches;
    const transcript plain = run_plainly(self, whole);
    check_ways(self, whole, &plain);
    check_resuming(self, whole, &plain);
    check_late_policy(self, whole, &plain);
    check_ranks(self);
    far.latency_ms = 0;
    if (vouched.batches > 0) {
        visit_stages(joined(self->drawn.samples, self->drawn.richer_batches), count_stage, NULL);
        count_once("pipelines with batches");
    }
}

static void note_if_new(json_t *stage, void *has_new)
{
    const char *format = text_of("format %s", string_of(stage, "format"));
    *(bool *)has_new |= integer_of(tally, string_of(stage, "stage")) == 0 ||
                        (is_stage(stage, "files") && integer_of(tally, format) == 0);
}

/* With `only_if_new`, it is run only if it has a stage or a format that none has had yet. */
static void check_pipeline(int64_t number, bool only_if_new)
{
    static trial self;
    self = (trial){number, .random = {stki_mix((uint64_t)number)}};
    self.drawn =
        generate(&self.random, number % DRAWS_PER_OUTLINE ? -1 : number / DRAWS_PER_OUTLINE);
    self.opts.seed = (uint64_t)below(&self, 1000);
    self.opts.first_epoch = below(&self, 2);
    bool has_new = false;
    visit_stages(joined(self.drawn.samples, self.drawn.richer_batches), note_if_new, &has_new);
    if (has_new || !only_if_new) {
        present = &self;
        check_drawn(&self);
        present = NULL;
    }
    for (int way = 0; way < WAYS; way++) {
        stk_ds_release(self.samples[way]);
    }
    clear_scratch();
}

/* Every registered stage and format, and every check that not all pipelines allow. */
static json_t *list_required(void)
{
    char *listing;
    assert_int_equal(stk_stages_to_json(NULL, &listing, NULL), STK_OK);
    const json_t *stages = json_object_get(kept(json_loads(listing, 0, NULL)), "stages");
    stk_json_free(listing);
    json_t *names = parsed("['resuming in another world', 'refusing another world',"
                           "'the parts of the whole', 'resuming by sample', 'adding a policy']");
    REQUIRE(json_array_size(stages) > 0);
    for (size_t index = 0; index < json_array_size(stages); index++) {
        json_array_append(names, json_object_get(json_array_get(stages, index), "name"));
    }
    for (int32_t index = 0; stk_format_name(index); index++) {
        if (is_built(stk_format_name(index))) {
            json_array_append_new(names, json_string(text_of("format %s", stk_format_name(index))));
        }
    }
    return json_incref(names);
}

static int64_t asked_for(const char *variable, int64_t otherwise)
{
    const char *asked = getenv(variable);
    return asked ? strtoll(asked, NULL, 10) : otherwise;
}

static void random_pipelines_keep_the_guarantees(void **state)
{
    (void)state;
    const int64_t first = asked_for("STOKER_TEST_FIRST_CHAIN", 0);
    const int64_t wanted = asked_for("STOKER_TEST_CHAINS", DEFAULT_PIPELINES);
    far.sleep = sleep_briefly;
    tally = json_object();
    for (int64_t number = first; number < first + wanted; number++) {
        check_pipeline(number, false);
    }
    /* A generator of mostly empty pipelines would prove nothing. */
    assert_true(integer_of(tally, "pipelines with batches") > wanted / 2);
    required = list_required();
    for (size_t index = 0, more = 0; !IS_BRIEF && index < json_array_size(required); index++) {
        const char *name = json_string_value(json_array_get(required, index));
        while (integer_of(tally, name) == 0 && more < MOST_TO_COVER) {
            check_pipeline(first + wanted + (int64_t)more++, true);
        }
        if (integer_of(tally, name) == 0) {
            fail_msg("no pipeline had \"%s\"; add it to templates.c or corpus.c", name);
        }
    }
}

static int report_pipeline(void **state)
{
    (void)state;
    if (present) {
        fprintf(stderr, "chain %" PRId64 ", seed %" PRIu64 ", first epoch %" PRId64 ": %s\n",
                present->number, present->opts.seed, present->opts.first_epoch,
                dumped(joined(present->drawn.samples, present->drawn.richer_batches)));
    }
    json_decref(tally);
    json_decref(required);
    clear_scratch();
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(random_pipelines_keep_the_guarantees, report_pipeline),
    };
    return cmocka_run_group_tests(tests, write_corpus, NULL);
}
