/* The library against the reference interpreter, on random chains. STOKER_TEST_CHAINS asks for more
 * of them than the quick default. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/chain.h"

enum {
    DEFAULT_CHAINS = 400,
    MOST_RESUMES = 12
};

typedef struct trial {
    const chain *top;
    stk_iter_opts opts;
    int64_t prefetch;
    bool has_delays;
    int resumes;
} trial;

static void note_bad_sample(const stk_error *error, void *stream)
{
    fprintf(stream, " %" PRId64, error->record);
}

static void print_tokens(FILE *stream, const stk_batch *batch, int64_t row)
{
    const stk_tensor *tokens = stk_batch_field(batch, "tokens");
    const int64_t *offsets =
        stk_batch_field(batch, "offsets") ? batch_data(batch, "offsets") : NULL;
    int64_t begin = offsets ? offsets[row] : row * tokens->shape[1];
    int64_t end = offsets ? offsets[row + 1] : begin + tokens->shape[1];
    fprintf(stream, "/%" PRId64,
            offsets ? end - begin : ((int64_t *)batch_data(batch, "length"))[row]);
    for (int64_t place = begin; place < end; place++) {
        fprintf(stream, ",%d", ((const int32_t *)tokens->data)[place]);
    }
}

static void print_batch(FILE *stream, const stk_batch *batch)
{
    const int64_t *records = batch_data(batch, "index");
    const uint64_t *values = batch_data(batch, "value");
    for (int64_t row = 0; row < stk_batch_rows(batch); row++) {
        assert_int_equal(records[row] >= 0, row < stk_batch_valid_rows(batch));
        fprintf(stream, " %" PRId64 "=%" PRIx64, records[row], values[row]);
        if (stk_batch_field(batch, "tokens")) {
            print_tokens(stream, batch, row);
        }
    }
}

static stk_iter *reopen(stk_iter *iter, const stk_dataset *dataset, stk_iter_opts opts)
{
    assert_int_equal(stk_iter_save(iter, &opts.state, &opts.state_size), STK_OK);
    stk_iter *resumed = open_iter(stk_ds_ref((stk_dataset *)dataset), &opts);
    stk_iter_close(iter);
    return resumed;
}

/* Writes `lines` lines, unless the data ends first. Returns how many batches there were. */
static int64_t run_library(trial setting, int64_t lines, FILE *stream, stki_random *random)
{
    stk_dataset *dataset =
        stk_ds_prefetch(chain_build(setting.top, setting.has_delays), setting.prefetch);
    setting.opts.on_bad_sample = note_bad_sample;
    setting.opts.on_bad_sample_user = stream;
    stk_iter *iter = open_iter(stk_ds_ref(dataset), &setting.opts);
    stk_status status = STK_OK;
    int64_t batches = 0;
    for (int64_t line = 0; line < lines && status == STK_OK; line++) {
        if (stki_random_below(random, lines) < setting.resumes) {
            iter = reopen(iter, dataset, setting.opts);
        }
        stk_batch *batch;
        fputs("bad", stream);
        status = stk_iter_next(iter, &batch);
        fputc(';', stream);
        if (status == STK_OK) {
            print_batch(stream, batch);
            batches++;
        } else if (status == STK_E_DATA) {
            fprintf(stream, " error %" PRId64, stk_iter_error(iter)->record);
        } else {
            fprintf(stream, " %s", status == STK_END ? "end" : stk_iter_error(iter)->message);
        }
        fputc('\n', stream);
        stk_batch_release(batch);
    }
    if (status == STK_END && stk_ds_length(dataset) != STK_LENGTH_UNKNOWN) {
        assert_int_equal(stk_ds_length(dataset), batches);
    }
    stk_iter_close(iter);
    stk_ds_release(dataset);
    return batches;
}

static int64_t count_lines(const char *text)
{
    int64_t lines = 0;
    for (; *text; text++) {
        lines += *text == '\n';
    }
    return lines;
}

static int64_t compare(trial setting, const char *expected, int64_t number, stki_random *random)
{
    char *actual;
    size_t size;
    FILE *stream = open_memstream(&actual, &size);
    int64_t batches = run_library(setting, count_lines(expected), stream, random);
    fclose(stream);
    if (strcmp(actual, expected) != 0) {
        size_t same = 0;
        for (size_t index = 0; actual[index] == expected[index]; index++) {
            same = actual[index] == '\n' ? index + 1 : same;
        }
        chain_print(setting.top, stderr);
        fail_msg("\nchain %" PRId64 ", %d threads, %d resumes\nexpected %.300s\nactual   %.300s",
                 number, setting.opts.threads, setting.resumes, expected + same, actual + same);
    }
    free(actual);
    return batches;
}

static int64_t check_chain(int64_t number)
{
    static const int32_t thread_counts[] = {1, 2, 3, 16};
    const uint64_t one_batch = 16 * 1024;
    stki_arena arena = {0};
    stki_random random = {stki_mix((uint64_t)number)};
    trial setting = {chain_generate(&random, &arena), .opts.struct_size = sizeof(stk_iter_opts)};
    setting.opts.seed = (uint64_t)stki_random_below(&random, 1000);
    setting.opts.first_epoch = stki_random_below(&random, 2);
    char *expected;
    size_t size;
    FILE *stream = open_memstream(&expected, &size);
    reference_run(setting.top, setting.opts.seed, setting.opts.first_epoch, stream);
    fclose(stream);

    setting.opts.threads = STK_THREADS_INLINE;
    int64_t batches = compare(setting, expected, number, &random);
    setting.resumes = MOST_RESUMES;
    compare(setting, expected, number, &random);
    for (int variant = 0; variant < 3; variant++) {
        setting.opts.threads =
            (int32_t)(variant == 2
                          ? STK_AUTO
                          : thread_counts[stki_random_below(&random, COUNT(thread_counts))]);
        setting.opts.memory_limit = stki_random_below(&random, 3) == 0 ? one_batch : 0;
        setting.prefetch = variant == 2 ? STK_AUTO : variant == 0 ? 1 : 8;
        setting.has_delays = variant > 0;
        setting.resumes = variant;
        compare(setting, expected, number, &random);
    }
    free(expected);
    stki_arena_free(&arena);
    return batches;
}

static void random_chains_match_the_reference(void **unused)
{
    (void)unused;
    const char *asked = getenv("STOKER_TEST_CHAINS");
    int64_t chains = asked ? strtoll(asked, NULL, 10) : DEFAULT_CHAINS;
    int64_t with_batches = 0;
    for (int64_t number = 0; number < chains; number++) {
        with_batches += check_chain(number) > 1;
    }
    /* A generator of mostly empty chains would prove nothing. */
    assert_true(with_batches > chains / 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_chains_match_the_reference)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
