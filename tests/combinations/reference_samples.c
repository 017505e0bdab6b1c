/* The interpreter takes one position through the stages: from its record, past joins and the policy
 * for bad samples. */
#include <inttypes.h>

#include "tests/combinations/reference.h"

static const outcome blank = {.bad = "", .failure = NO_FAILURE};

static bool exceeds(const array *ids, int64_t vocab_size)
{
    bool does = false;
    for (int64_t place = 0; vocab_size > 0 && place < element_count(ids); place++) {
        does |= load_number(ids, place) >= (double)vocab_size;
    }
    return does;
}

static void check_vocabulary(records *all, int64_t vocab_size)
{
    for (int64_t record = 0; record < all->count; record++) {
        outcome *item = &all->items[record];
        for (int field = 0; field < item->sample.count; field++) {
            item->failure =
                exceeds(item->sample.values[field], vocab_size) ? record : item->failure;
        }
    }
}

static records *cut_token_rows(const records *pieces, int64_t length)
{
    int64_t count = 0;
    for (int64_t piece = 0; piece < pieces->count; piece++) {
        count += element_count(pieces->items[piece].sample.values[0]);
    }
    int32_t *ids = take((size_t)count * sizeof *ids);
    char *end = (char *)ids;
    for (int64_t piece = 0; piece < pieces->count; piece++) {
        const array *stored = pieces->items[piece].sample.values[0];
        end = mempcpy(end, stored->data, byte_count(stored));
    }
    records *rows = take(sizeof *rows);
    rows->count = (count - 1) / length;
    rows->items = take((size_t)rows->count * sizeof *rows->items);
    for (int64_t row = 0; row < rows->count; row++) {
        rows->items[row] = blank;
        for (int later = 0; later < 2; later++) {
            array *made = new_vector(later ? "targets" : "tokens", STK_I32, length);
            memcpy(made->data, ids + row * length + later, byte_count(made));
            put_value(&rows->items[row].sample, made);
        }
    }
    return rows;
}

const records *records_of(node *source)
{
    if (!source->records) {
        const json_t *files = is(source, "files") ? source->stage : source->parts[0]->stage;
        source->records = read_records(files);
        if (is(source, "token_rows")) {
            source->records = cut_token_rows(source->records, integer_of(source->stage, "length"));
        }
        check_vocabulary(source->records, integer_of(files, "vocab_size"));
    }
    return source->records;
}

static bool is_sound(const outcome *given)
{
    return given->failure == NO_FAILURE && !given->is_hole && !given->is_unknown;
}

static outcome pair(node *zip, const position *at)
{
    outcome both = blank;
    for (int side = 0; side < 2; side++) {
        position own = *at;
        own.stored = zip->side_orders[side]->items[at->stored].stored;
        outcome half = evaluate(zip->parts[side], &own);
        if (!is_sound(&half)) {
            return half;
        }
        for (int field = 0; field < half.sample.count; field++) {
            put_value(&both.sample, half.sample.values[field]);
        }
    }
    return both;
}

static outcome replace(node *policy, position *at)
{
    const position bad = *at;
    uint64_t key = stki_combine(order_key(policy, 0), (uint64_t)bad.source);
    key = stki_combine(stki_combine(key, (uint64_t)bad.record), bad.pass);
    for (int64_t attempt = 0; attempt < integer_of(policy->stage, "max_attempts"); attempt++) {
        stki_random random = {stki_combine(key, (uint64_t)attempt)};
        uint64_t pass = random.counter;
        *at = bad.replacements->items[stki_random_below(&random, bad.replacements->count)];
        at->pass = pass;
        if (!at->is_padding) {
            outcome result = evaluate(policy->parts[0], at);
            if (result.failure == NO_FAILURE) {
                return result;
            }
        }
    }
    *at = bad;
    return (outcome){.failure = bad.record};
}

static outcome apply_policy(node *policy, position *at, outcome given)
{
    const char *bad = text_of("%s %" PRId64, given.bad, given.failure);
    outcome result = blank;
    result.is_hole = true;
    if (is_same(string_of(policy->stage, "policy"), "replace")) {
        result = replace(policy, at);
    }
    result.bad = bad;
    return result;
}

outcome evaluate(node *link, position *at)
{
    if (is(link, "files") || is(link, "token_rows")) {
        outcome read = records_of(link)->items[at->stored];
        read.failure = read.failure == NO_FAILURE ? NO_FAILURE : at->record;
        return read;
    }
    if (is(link, "zip") || is(link, "pack")) {
        return is(link, "zip") ? pair(link, at) : *at->row;
    }
    int part = link->part_count - 1;
    while (part > 0 && at->source < link->parts[part]->first_source) {
        part--;
    }
    outcome result = evaluate(link->parts[part], at);
    if (is(link, "on_bad_sample") && result.failure != NO_FAILURE) {
        return apply_policy(link, at, result);
    }
    if (is_sound(&result) && !apply_known_stage(link, at, &result)) {
        apply_lone_stage(link, at, &result);
    }
    return result;
}
