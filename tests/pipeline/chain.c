/* Generates chains that docs/semantics.md allows. */
#include "tests/pipeline/chain.h"

#include <inttypes.h>

typedef struct generator {
    stki_random *random;
    stki_arena *arena;
    const chain *top;
    int64_t length; /* an upper bound, and exact while the order is stable */
    bool is_stream, has_holes, has_policy, is_unstable, is_endless, counts_survivors, is_repeated;
} generator;

static int64_t below(generator *state, int64_t limit)
{
    return stki_random_below(state->random, limit);
}

static bool one_in(generator *state, int64_t odds)
{
    return below(state, odds) == 0;
}

static bool may_cache(const chain *top)
{
    if (!top) {
        return true;
    }
    bool is_refused = top->flag || top->operation == OP_SHUFFLE || top->operation == OP_WINDOW ||
                      top->operation == OP_WEIGHTED || top->operation == OP_BATCH;
    return !is_refused && may_cache(top->input) && may_cache(top->second);
}

static void push(generator *state, chain link)
{
    link.input = state->top;
    if (may_cache(&link) && one_in(state, 4)) {
        link.cache = 1 + below(state, one_in(state, 2) ? 3000 : 100000);
    }
    state->top = stki_arena_copy(state->arena, &link, sizeof link);
    REQUIRE(state->top);
}

static int32_t any_tail(generator *state)
{
    return STK_TAIL_KEEP + (int32_t)below(state, 3);
}

static void add_sample_stage(generator *state)
{
    if (one_in(state, 2) || state->counts_survivors) {
        push(state, (chain){OP_MAP, .flag = one_in(state, 2),
                            .bad_one_in = one_in(state, 5) ? 2 + below(state, 90) : 0});
    } else if (one_in(state, 3)) {
        push(state, (chain){OP_FILTER, .count = 1 + below(state, one_in(state, 4) ? 12 : 3)});
        state->has_holes = true;
    } else if (!state->has_policy) {
        bool skips = state->is_stream || state->is_endless || one_in(state, 3);
        push(state, (chain){OP_POLICY, .mode = skips ? STK_BAD_SKIP : STK_BAD_REPLACE,
                            .count = 1 + below(state, 6)});
        state->has_policy = true;
        state->has_holes |= skips;
    }
}

static void add_shard(generator *state)
{
    int64_t count = 1 + below(state, 4);
    push(state,
         (chain){OP_SHARD, .count = count, .index = below(state, count), .mode = any_tail(state)});
    state->length = state->length / count + 1;
    state->is_unstable = true;
}

static void add_slice(generator *state)
{
    bool takes = one_in(state, 2);
    int64_t count = below(state, takes ? 2 * state->length + 2 : state->length / 3 + 2);
    push(state, (chain){takes ? OP_TAKE : OP_SKIP, .count = count});
    state->length = takes ? (count < state->length ? count : state->length)
                          : (count < state->length ? state->length - count : 0);
    state->counts_survivors |= state->has_holes;
}

static void add_stable_order(generator *state)
{
    if (one_in(state, 2)) {
        int64_t begin = below(state, 5);
        push(state, (chain){OP_SPLIT, .index = begin, .count = 5 + below(state, 6)});
    } else if (state->length > 0) {
        push(state, (chain){OP_WEIGHTED, .index = state->length, .count = 1 + below(state, 80)});
        state->length = state->top->count;
    }
    state->is_unstable = true;
}

static void add_order(generator *state)
{
    int64_t choice = below(state, 7);
    if (choice == 0 && !state->is_stream) {
        push(state, (chain){.operation = OP_SHUFFLE});
    } else if (choice == 1) {
        push(state, (chain){OP_WINDOW, .count = 1 + below(state, one_in(state, 4) ? 400 : 12)});
    } else if (choice == 2 && state->length < 400) {
        push(state, (chain){OP_REPEAT, .count = one_in(state, 20) ? 0 : 1 + below(state, 3)});
        state->length *= state->top->count;
    } else if (choice == 3) {
        add_shard(state);
    } else if (choice == 4 && !state->has_holes) {
        add_slice(state);
    } else if (choice > 4 && !state->is_unstable && !state->is_stream) {
        add_stable_order(state);
    }
    state->is_unstable |= choice < 3;
}

static generator generate_positions(stki_random *random, stki_arena *arena, int depth)
{
    generator state = {.random = random, .arena = arena};
    state.length = below(&state, one_in(&state, 6) ? 600 : 50);
    state.is_stream = one_in(&state, 4);
    push(&state, (chain){OP_SOURCE, .count = state.length, .flag = state.is_stream,
                         .bad_one_in = one_in(&state, 3) ? 2 + below(&state, 40) : 0});
    for (int64_t links = below(&state, 8 - 3 * depth); links > 0; links--) {
        if (depth < 2 && one_in(&state, 8)) {
            generator other = generate_positions(random, arena, depth + 1);
            push(&state, (chain){OP_CONCAT, .second = other.top});
            state.length += other.length;
            state.is_stream |= other.is_stream;
            state.has_holes |= other.has_holes;
            state.has_policy |= other.has_policy;
            state.is_unstable |= other.is_unstable;
        } else {
            (one_in(&state, 2) ? add_sample_stage : add_order)(&state);
        }
    }
    return state;
}

static void add_repeat(generator *state)
{
    push(state, (chain){OP_REPEAT, .count = below(state, 4)});
    state->is_repeated = true;
}

static void add_batch(generator *state)
{
    chain batch = {OP_BATCH, .count = 1 + below(state, one_in(state, 5) ? 150 : 9),
                   .mode = any_tail(state)};
    if (one_in(state, 3)) {
        push(state, (chain){OP_TOKENS, .mode = (int32_t)below(state, 3)});
        if (state->top->mode != TOKENS_FIXED && !state->is_repeated && !state->is_endless &&
            one_in(state, 2)) {
            batch.index = 1 + below(state, 4);
            batch.budget =
                batch.mode == STK_TAIL_KEEP && one_in(state, 2) ? 1 + below(state, 20) : 0;
        }
    }
    push(state, batch);
    if (state->is_endless) {
        return;
    }
    if (!state->is_repeated && batch.index == 0 && one_in(state, 4)) {
        push(state, (chain){one_in(state, 2) ? OP_TAKE : OP_SKIP, .count = below(state, 5)});
    }
    if (!state->is_repeated && one_in(state, 2)) {
        add_repeat(state);
    }
    if (one_in(state, 6)) {
        push(state, (chain){OP_TAKE, .count = below(state, 12)});
    }
}

const chain *chain_generate(stki_random *random, stki_arena *arena)
{
    generator state = generate_positions(random, arena, 0);
    if (one_in(&state, 8)) {
        push(&state, (chain){OP_REPEAT, .count = STK_FOREVER});
        state.is_endless = true;
        (one_in(&state, 2) ? add_shard : add_sample_stage)(&state);
    }
    while (!state.is_endless && state.has_holes && one_in(&state, 3)) {
        add_slice(&state);
        add_sample_stage(&state);
    }
    if (state.counts_survivors && one_in(&state, 2)) {
        add_repeat(&state);
    }
    add_batch(&state);
    return state.top;
}

bool chain_is_endless(const chain *top)
{
    return top && ((top->operation == OP_REPEAT && top->count == STK_FOREVER) ||
                   chain_is_endless(top->input));
}

void chain_print(const chain *top, FILE *stream)
{
    static const char *const names[] = {"source",  "map",    "filter", "policy",   "tokens",
                                        "shuffle", "window", "repeat", "take",     "skip",
                                        "split",   "shard",  "concat", "weighted", "batch"};
    if (top) {
        chain_print(top->input, stream);
        fprintf(stream, " %s(count %" PRId64 ", index %" PRId64 ", mode %d, flag %d, bad %" PRId64,
                names[top->operation], top->count, top->index, top->mode, top->flag,
                top->bad_one_in);
        chain_print(top->second, stream);
        fprintf(stream, ", cache %" PRId64 ")", top->cache);
    }
}
