#include "tests/pipeline/reference.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/permutation.h"

enum {
    ENDLESS_POSITIONS = 400
};

void list_add(reference *context, list *target, item added)
{
    if ((target->count & (target->count - 1)) == 0) {
        item *larger =
            stki_arena_zeroed(&context->arena, 2 * (size_t)target->count + 1, sizeof added);
        REQUIRE(larger);
        for (int64_t index = 0; index < target->count; index++) {
            larger[index] = target->items[index];
        }
        target->items = larger;
    }
    REQUIRE(target->items);
    target->items[target->count++] = added;
}

const char *join(reference *context, const char *first, const char *second)
{
    if (!*first || !*second) {
        return *first ? first : second;
    }
    char *joined = stki_arena_take(&context->arena, strlen(first) + strlen(second) + 1);
    REQUIRE(joined);
    stpcpy(stpcpy(joined, first), second);
    return joined;
}

void pass_over(const reference *context, item *passed)
{
    passed->is_passed_over |= !passed->is_hole;
    passed->is_hole = true;
    passed->late_failure = passed->rows ? NONE : passed->late_failure;
    passed->bad = context->prepares ? passed->bad : "";
}

/* ---- Questions about a chain ---- */

static uint64_t count_links(const chain *link, operation counted, bool in_both)
{
    return !link ? 0
                 : (link->operation == counted) + count_links(link->input, counted, in_both) +
                       (in_both ? count_links(link->second, counted, true) : 0);
}

static bool drops(const chain *link)
{
    return link->operation == OP_FILTER ||
           (link->operation == OP_POLICY && link->mode == STK_BAD_SKIP);
}

static bool decides(const chain *link)
{
    return drops(link) || (link->operation == OP_TOKENS && link->mode != TOKENS_FIXED);
}

static bool any_link(const chain *link, bool (*holds)(const chain *))
{
    return link && (holds(link) || any_link(link->input, holds) || any_link(link->second, holds));
}

static bool counts_survivors(const chain *link)
{
    return link->operation == OP_BATCH ||
           ((link->operation == OP_TAKE || link->operation == OP_SKIP) &&
            any_link(link->input, drops));
}

static uint64_t order_key(const reference *context, const chain *link, const char *kind,
                          int first_source)
{
    uint64_t salt = kind ? stki_combine(stki_combine_text(0, kind), 0) : 0;
    uint64_t key = stki_combine(context->seed, salt);
    return stki_combine(stki_combine(key, count_links(link->input, link->operation, false)),
                        (uint64_t)first_source);
}

/* ---- Stages on one sample ---- */

static bool is_sound(const item *sample)
{
    return (!sample->is_hole || sample->is_passed_over) && !sample->is_padding &&
           sample->early_failure == NONE && sample->late_failure == NONE;
}

static void apply(const reference *context, const chain *link, item *sample)
{
    if (is_sound(sample) && link->operation == OP_FILTER) {
        sample->is_hole = !is_kept_value(link, sample->value);
    } else if (is_sound(sample) && link->operation == OP_MAP) {
        uint64_t salt =
            stki_combine(stki_combine_text(0, "map"), count_links(link->input, OP_MAP, true));
        uint64_t key = stki_combine(stki_combine(context->seed, salt), (uint64_t)sample->source);
        stki_random random = {
            stki_combine(stki_combine(key, (uint64_t)sample->record), sample->pass)};
        sample->value = stki_combine(sample->value, link->flag ? stki_random_next(&random) : 1);
        sample->late_failure = is_bad_value(link, sample->value) ? sample->record : NONE;
    }
    if (decides(link) && sample->late_failure != NONE) {
        sample->early_failure = sample->late_failure;
        sample->late_failure = NONE;
    }
}

static item read_record(const chain *source, int number, int64_t record, uint64_t pass)
{
    item sample = blank_item;
    sample.source = number;
    sample.record = record;
    sample.pass = pass;
    sample.value = source_value(source, record);
    sample.late_failure = is_bad_value(source, sample.value) ? record : NONE;
    return sample;
}

/* The same record in another pass, through the stages up to `link`, among which is no policy. */
static item read_again(const reference *context, const chain *link, int first_source,
                       const item *sample, uint64_t pass)
{
    if (link->operation == OP_SOURCE) {
        return read_record(link, sample->source, sample->record, pass);
    }
    int second_source = first_source + (int)count_links(link->input, OP_SOURCE, true);
    item result = sample->source >= second_source
                      ? read_again(context, link->second, second_source, sample, pass)
                      : read_again(context, link->input, first_source, sample, pass);
    apply(context, link, &result);
    return result;
}

static bool has_failed(const item *sample)
{
    return sample->early_failure != NONE || sample->late_failure != NONE;
}

static item replace(const reference *context, const chain *policy, int first_source, list input,
                    const item *bad)
{
    uint64_t key =
        stki_combine(order_key(context, policy, NULL, first_source), (uint64_t)bad->source);
    key = stki_combine(stki_combine(key, (uint64_t)bad->record), bad->pass);
    for (int64_t attempt = 0; attempt < policy->count; attempt++) {
        stki_random random = {stki_combine(key, (uint64_t)attempt)};
        uint64_t pass = random.counter;
        const item *drawn = &input.items[stki_random_below(&random, input.count)];
        if (!drawn->is_padding) {
            item replacement = read_again(context, policy->input, first_source, drawn, pass);
            if (!has_failed(&replacement)) {
                return replacement;
            }
        }
    }
    item failed = blank_item;
    *(context->prepares ? &failed.early_failure : &failed.late_failure) = bad->record;
    return failed;
}

static item apply_policy(reference *context, const chain *policy, int first_source, list input,
                         item sample)
{
    if (!has_failed(&sample)) {
        return sample;
    }
    item result = blank_item;
    result.is_hole = true;
    if (policy->mode == STK_BAD_REPLACE) {
        result = replace(context, policy, first_source, input, &sample);
    }
    result.bad = stki_arena_format(&context->arena, " %" PRId64, sample.record);
    return result;
}

/* ---- Order ---- */

static list run(reference *context, const chain *link, uint64_t pass, int first_source,
                bool is_outermost);

static void add_permuted(reference *context, list *output, const item *items, int64_t count,
                         uint64_t key)
{
    stki_permutation permutation;
    stki_permutation_init(&permutation, key, count);
    for (int64_t position = 0; position < count; position++) {
        list_add(context, output, items[stki_permute(&permutation, position)]);
    }
}

static list repeat(reference *context, const chain *link, uint64_t pass, int first_source,
                   bool is_outermost)
{
    list output = {0};
    bool counts_epochs = is_outermost || any_link(link->input, counts_survivors);
    for (int64_t epoch = 0;
         link->count == STK_FOREVER ? output.count < ENDLESS_POSITIONS : epoch < link->count;
         epoch++) {
        uint64_t inner =
            counts_epochs ? pass + (uint64_t)epoch : stki_combine(pass, (uint64_t)epoch);
        list once = run(context, link->input, inner, first_source, false);
        for (int64_t index = 0; index < once.count; index++) {
            list_add(context, &output, once.items[index]);
        }
        if (link->count == STK_FOREVER && once.count == 0) {
            break;
        }
    }
    return output;
}

static list slice(const reference *context, const chain *link, list input)
{
    int64_t end = 0;
    for (int64_t counted = 0; counted < link->count && end < input.count; end++) {
        counted += !input.items[end].is_hole && input.items[end].early_failure == NONE;
        if (link->operation == OP_SKIP) {
            pass_over(context, &input.items[end]);
        }
    }
    if (link->operation == OP_TAKE) {
        return (list){input.items, end};
    }
    if (any_link(link, counts_survivors)) {
        return input;
    }
    end = link->count < input.count ? link->count : input.count;
    return (list){end < input.count ? input.items + end : NULL, input.count - end};
}

static list shard(reference *context, const chain *link, list input)
{
    list output = {0};
    for (int64_t round = 0; round < input.count; round += link->count) {
        item padding = blank_item;
        padding.is_padding = true;
        if (round + link->count > input.count && link->mode == STK_TAIL_DROP) {
            break;
        }
        if (round + link->index < input.count || link->mode == STK_TAIL_PAD) {
            list_add(context, &output,
                     round + link->index < input.count ? input.items[round + link->index]
                                                       : padding);
        }
    }
    return output;
}

static list draw(reference *context, const chain *link, uint64_t pass, int first_source)
{
    list output = {0};
    int64_t unit = (INT64_C(1) << 62) / link->index;
    int64_t total = 0;
    for (int64_t position = 0; position < link->index; position++) {
        total += (int64_t)(weight_at(position) / 4 * (double)unit);
    }
    for (int64_t number = 0; number < link->count; number++) {
        uint64_t inner = stki_combine(pass, (uint64_t)number);
        stki_random random = {
            stki_combine(order_key(context, link, "weighted", first_source), inner)};
        int64_t position = -1;
        for (int64_t point = stki_random_below(&random, total); point >= 0;) {
            point -= (int64_t)(weight_at(++position) / 4 * (double)unit);
        }
        list input = run(context, link->input, inner, first_source, false);
        REQUIRE(position < input.count);
        list_add(context, &output, input.items[position]);
    }
    return output;
}

static list rearrange(reference *context, const chain *link, list input, uint64_t pass,
                      int first_source)
{
    list output = {0};
    if (link->operation == OP_SHUFFLE) {
        add_permuted(context, &output, input.items, input.count,
                     stki_combine(order_key(context, link, "shuffle", first_source), pass));
    } else if (link->operation == OP_WINDOW) {
        uint64_t key = stki_combine(order_key(context, link, "window", first_source), pass);
        for (int64_t start = 0; start < input.count; start += link->count) {
            add_permuted(context, &output, input.items + start,
                         input.count - start < link->count ? input.count - start : link->count,
                         stki_combine(key, (uint64_t)(start / link->count)));
        }
    } else if (input.count > 0) {
        add_permuted(context, &output, input.items, input.count,
                     stki_combine(stki_combine_text(0, "split"), SPLIT_SEED));
        int64_t begin = (int64_t)((double)link->index / 10 * (double)input.count + 0.5);
        int64_t end = (int64_t)((double)link->count / 10 * (double)input.count + 0.5);
        output = (list){output.items + begin, end - begin};
    }
    return output;
}

static list run(reference *context, const chain *link, uint64_t pass, int first_source,
                bool is_outermost)
{
    list output = {0};
    operation kind = link->operation;
    if (kind == OP_SOURCE) {
        for (int64_t record = 0; record < link->count; record++) {
            list_add(context, &output, read_record(link, first_source, record, pass));
        }
        return output;
    }
    if (kind == OP_REPEAT || kind == OP_WEIGHTED) {
        return kind == OP_REPEAT ? repeat(context, link, pass, first_source, is_outermost)
                                 : draw(context, link, pass, first_source);
    }
    bool rearranges = kind == OP_SHUFFLE || kind == OP_WINDOW || kind == OP_SPLIT;
    bool covers =
        rearranges || kind == OP_CONCAT || (kind == OP_POLICY && link->mode == STK_BAD_REPLACE);
    list input = run(context, link->input, pass, first_source, is_outermost && !covers);
    if (rearranges) {
        return rearrange(context, link, input, pass, first_source);
    }
    if (kind == OP_TAKE || kind == OP_SKIP) {
        return slice(context, link, input);
    }
    if (kind == OP_SHARD || kind == OP_BATCH) {
        return kind == OP_SHARD ? shard(context, link, input)
                                : reference_batch(context, link, input, pass);
    }
    for (int64_t index = 0; index < input.count; index++) {
        item sample = input.items[index];
        apply(context, link, &sample);
        list_add(context, &output,
                 kind == OP_POLICY ? apply_policy(context, link, first_source, input, sample)
                                   : sample);
    }
    if (kind == OP_CONCAT) {
        list second = run(context, link->second, pass,
                          first_source + (int)count_links(link->input, OP_SOURCE, true), false);
        for (int64_t index = 0; index < second.count; index++) {
            list_add(context, &output, second.items[index]);
        }
    }
    return output;
}

void reference_run(const chain *top, uint64_t seed, int64_t first_epoch, FILE *stream)
{
    reference context = {.seed = seed, .prepares = any_link(top, decides)};
    list batches = run(&context, top, (uint64_t)first_epoch, 0, true);
    /* The last batch of an endless chain is only cut short by the interpreter. */
    int64_t count = batches.count - chain_is_endless(top);
    const char *bad = "";
    int64_t failure = NONE;
    for (int64_t index = 0; index < count && failure == NONE; index++) {
        REQUIRE(batches.items);
        const item *batch = &batches.items[index];
        failure = batch->late_failure != NONE ? batch->late_failure : batch->early_failure;
        bad = join(&context, bad, batch->bad);
        if (failure != NONE) {
            fprintf(stream, "bad; error %" PRId64 "\n", failure);
        } else if (!batch->is_hole) {
            fprintf(stream, "bad%s;%s\n", bad, batch->rows);
            bad = "";
        }
    }
    if (failure == NONE && !chain_is_endless(top)) {
        fprintf(stream, "bad%s; end\n", bad);
    }
    stki_arena_free(&context.arena);
}
