/* Builds a chain with the library. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/pipeline/chain.h"
#include "tests/pipeline/fixtures.h"

static uint64_t input_value(stk_call *call)
{
    return *(const uint64_t *)stk_call_input(call, 0)->data;
}

static stk_status give_value(stk_call *call, const chain *link, uint64_t value)
{
    uint64_t *output = stk_call_output(call, 0, NULL);
    if (!output) {
        return STK_E_NOMEM;
    }
    *output = value;
    return is_bad_value(link, value) ? stk_call_fail(call, STK_E_DATA, "planted") : STK_OK;
}

static stk_status read_record(stk_call *call, void *link, int64_t record)
{
    return give_value(call, link, source_value(link, record));
}

static stk_status read_next(stk_call *call, void *link, void *reader)
{
    int64_t *next = reader;
    return *next < ((const chain *)link)->count ? read_record(call, link, (*next)++) : STK_END;
}

static stk_status map(stk_call *call, void *user)
{
    const chain *link = user;
    return give_value(call, link,
                      stki_combine(input_value(call), link->flag ? stk_call_random(call) : 1));
}

static stk_status slow_map(stk_call *call, void *user)
{
    const uint64_t one_in = 37;
    const useconds_t microseconds = 300;
    if (input_value(call) % one_in == 0) {
        usleep(microseconds);
    }
    return map(call, user);
}

static stk_status filter(stk_call *call, void *link, int32_t *keep)
{
    *keep = is_kept_value(link, input_value(call));
    return STK_OK;
}

static stk_status make_tokens(stk_call *call, void *user)
{
    (void)user;
    uint64_t value = input_value(call);
    int32_t *tokens = stk_call_output(call, 0, SHAPE(token_count(value)));
    for (int64_t place = 0; tokens && place < token_count(value); place++) {
        tokens[place] = token_at(value, place);
    }
    return STK_OK;
}

static stk_dataset *add_tokens(stk_dataset *dataset, int32_t mode)
{
    const stk_field tokens = {sizeof tokens, "tokens", SHAPE(STK_DIM_ANY), 1, .dtype = STK_I32};
    const stk_pad_opts padding = {sizeof padding, .value = TOKEN_PADDING};
    dataset = stk_ds_map(dataset, NAMES("value"), FIELDS(&tokens), make_tokens, NULL, NULL);
    if (mode == TOKENS_RAGGED) {
        return stk_ds_ragged(dataset, NAMES("tokens"), "offsets", NULL);
    }
    return mode == TOKENS_FIXED ? stk_ds_pad_to(dataset, "tokens", FIXED_LENGTH, &padding)
                                : stk_ds_pad_to_longest(dataset, "tokens", &padding);
}

static stk_dataset *add_weights(stk_dataset *dataset, const chain *link)
{
    double weights[MOST_ROWS];
    REQUIRE(link->index <= MOST_ROWS);
    for (int64_t position = 0; position < link->index; position++) {
        weights[position] = weight_at(position);
    }
    return stk_ds_sample_weighted(dataset, weights, link->index, link->count, NULL);
}

static stk_dataset *build_link(const chain *top, bool delays)
{
    stk_generator generator = counting_generator;
    generator.next = read_next;
    stk_dataset *input = top->input ? chain_build(top->input, delays) : NULL;
    void *link = (void *)top;
    switch (top->operation) {
    case OP_SOURCE:
        return top->flag
                   ? stk_from_generator(FIELDS(&value_field), &generator, link, NULL)
                   : stk_from_callback(FIELDS(&value_field), top->count, read_record, link, NULL);
    case OP_MAP:
        return stk_ds_map(input, NAMES("value"), FIELDS(&value_field), delays ? slow_map : map,
                          link, STK_OPTS(stk_fn_opts, .flags = top->flag ? STK_FN_RANDOM : 0));
    case OP_FILTER:
        return stk_ds_filter(input, NAMES("value"), filter, link, NULL);
    case OP_POLICY:
        return stk_ds_on_bad_sample(input, top->mode,
                                    STK_OPTS(stk_bad_opts, .max_attempts = top->count));
    case OP_TOKENS:
        return add_tokens(input, top->mode);
    case OP_SHUFFLE:
        return stk_ds_shuffle(input, NULL);
    case OP_WINDOW:
        return stk_ds_shuffle_window(input, top->count, NULL);
    case OP_REPEAT:
        return stk_ds_repeat(input, top->count);
    case OP_TAKE:
        return stk_ds_take(input, top->count);
    case OP_SKIP:
        return stk_ds_skip(input, top->count);
    case OP_SPLIT:
        return stk_ds_random_split(input, (double)top->index / 10, (double)top->count / 10,
                                   SPLIT_SEED, NULL);
    case OP_SHARD:
        return stk_ds_shard(input, top->index, top->count, top->mode, NULL);
    case OP_CONCAT:
        return stk_ds_concat(input, chain_build(top->second, delays));
    case OP_WEIGHTED:
        return add_weights(input, top);
    default:
        return stk_ds_batch(input, top->count, top->mode,
                            STK_OPTS(stk_batch_opts, .bucket_by = top->index ? "tokens" : NULL,
                                     .bucket_window = top->index, .max_elements = top->budget));
    }
}

stk_dataset *chain_build(const chain *top, bool delays)
{
    stk_dataset *dataset = build_link(top, delays);
    return top->cache ? stk_ds_cache(dataset, (uint64_t)top->cache, NULL) : dataset;
}
