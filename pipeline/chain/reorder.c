/* Builders of the nodes that do arithmetic on positions. */
#include "pipeline/chain/reorder.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "lib/base/arith.h"
#include "pipeline/chain/schema.h"

enum {
    MOST_SOURCES = 65536
};

stk_status stki_need_positions(const stk_dataset *input, stki_failure *failure)
{
    STKI_TRY(stki_node_check_samples(input, failure));
    if (input->schedule.counts_survivors) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "put it before the take or skip that counts a filter's survivors");
    }
    return STK_OK;
}

static stk_status need_finite_index(const stk_dataset *input, stki_failure *failure)
{
    STKI_TRY(stki_need_positions(input, failure));
    if (input->traits.is_stream) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "a stream can only be read in sequence; shuffle it with shuffle_window");
    }
    if (input->traits.positions == STK_LENGTH_ENDLESS) {
        return stki_fail(failure, STK_E_INVALID, "the dataset is endless; put this before repeat");
    }
    return STK_OK;
}

stk_status stki_need_stable_order(const stk_dataset *input, stki_failure *failure)
{
    STKI_TRY(need_finite_index(input, failure));
    if (input->traits.is_reordered || input->traits.has_padding) {
        return stki_fail(failure, STK_E_INVALID,
                         "put it before any shuffle, sampling, repeat or padded shard, so that a "
                         "position means one record in every epoch");
    }
    return STK_OK;
}

stk_status stki_warn_of_scattering(stk_dataset *node, const char *stage, stki_failure *failure)
{
    char text[STKI_TEXT_SIZE];
    snprintf(text, sizeof text,
             "%s takes rows from all over a source whose rows are stored together, so each may "
             "cost the unpacking of a whole group; only a shuffle that is the first change of "
             "order goes by groups",
             stage);
    return node->traits.has_groups ? stki_node_add_warning(node, text, failure) : STK_OK;
}

/* It can go by a source's groups if nothing in between has moved a position. */
static stk_status go_by_groups(stk_dataset *shuffle, stki_failure *failure)
{
    const stk_dataset *node = shuffle->input;
    while (node->input && node->kind < STKI_NODE_SHUFFLE) {
        node = node->input;
    }
    if (node->source.groups.count == 0) {
        return stki_warn_of_scattering(shuffle, "this shuffle", failure);
    }
    shuffle->groups = &node->source.groups;
    shuffle->settings = stki_combine(shuffle->settings, (uint64_t)shuffle->groups->lanes);
    return STK_OK;
}

typedef struct shuffle_arguments {
    int64_t window; /* 0 for the whole dataset */
    stk_shuffle_opts opts;
} shuffle_arguments;

static stk_status build_shuffle(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const shuffle_arguments *given = arguments;
    bool is_global = given->window == 0;
    STKI_TRY((is_global ? need_finite_index : stki_need_positions)(*dataset, failure));
    STKI_TRY(stki_node_push(dataset, is_global ? STKI_NODE_SHUFFLE : STKI_NODE_WINDOW, failure));
    stk_dataset *node = *dataset;
    node->count = given->window;
    node->traits.is_reordered = true;
    node->salt =
        stki_combine(stki_combine_text(0, is_global ? "shuffle" : "window"), given->opts.seed);
    node->settings = stki_combine(node->salt, (uint64_t)given->window);
    return is_global ? go_by_groups(node, failure) : STK_OK;
}

const stki_definition stki_def_shuffle = {
    "shuffle",
    "Permutes the whole dataset, anew in each epoch",
    (const stki_param[]){{STKI_ORDER_SEED(shuffle_arguments)}, {0}},
    STKI_ARGUMENTS_WITH_OPTS(shuffle_arguments),
    .build = build_shuffle,
};

stk_dataset *stk_ds_shuffle(stk_dataset *dataset, const stk_shuffle_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_shuffle, &(shuffle_arguments){0}, opts);
}

const stki_definition stki_def_shuffle_window = {
    "shuffle_window",
    "Permutes each run of samples within itself, also in a stream",
    (const stki_param[]){
        {STKI_PARAM(shuffle_arguments, window, INTEGER), "The samples in a run",
         .is_required = true, .least = 1, .most = INFINITY},
        {STKI_ORDER_SEED(shuffle_arguments)},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(shuffle_arguments),
    .build = build_shuffle,
};

stk_dataset *stk_ds_shuffle_window(stk_dataset *dataset, int64_t window,
                                   const stk_shuffle_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_shuffle_window, &(shuffle_arguments){.window = window},
                         opts);
}

typedef struct copy_arguments {
    int64_t repeats;
    int64_t multiple;
} copy_arguments;

static stk_status build_repeat_augment(stk_dataset **dataset, void *arguments,
                                       stki_failure *failure)
{
    const copy_arguments *given = arguments;
    STKI_TRY(need_finite_index(*dataset, failure));
    if (!(*dataset)->traits.is_reordered || (*dataset)->traits.has_padding) {
        return stki_fail(failure, STK_E_INVALID,
                         "put it after shuffle and before shard: an epoch takes only the first "
                         "part of the order, so that must change");
    }
    STKI_TRY(stki_node_push(dataset, STKI_NODE_COPIES, failure));
    stk_dataset *node = *dataset;
    node->count = given->repeats;
    if (node->traits.positions >= given->multiple) {
        node->traits.positions -= node->traits.positions % given->multiple;
    }
    node->settings = stki_combine(stki_combine_text(0, "repeat_augment"), (uint64_t)given->repeats);
    node->settings = stki_combine(node->settings, (uint64_t)node->traits.positions);
    return STK_OK;
}

const stki_definition stki_def_repeat_augment = {
    "repeat_augment",
    "Gives each sample a few times running, with draws of its own, in an epoch that is no longer",
    (const stki_param[]){
        {STKI_PARAM(copy_arguments, repeats, INTEGER), "How many times", .number = 3, .least = 1,
         .most = INFINITY},
        {STKI_PARAM(copy_arguments, multiple, INTEGER),
         "An epoch that is at least this long is cut down to a multiple of it", .number = 256,
         .least = 1, .most = INFINITY},
        {0},
    },
    STKI_ARGUMENTS(copy_arguments),
    .build = build_repeat_augment,
};

typedef struct split_arguments {
    double begin;
    double end;
    uint64_t seed;
    stk_split_opts opts;
} split_arguments;

static int64_t split_boundary(double share, int64_t length)
{
    double boundary = share * (double)length + 0.5;
    return boundary >= (double)length ? length : (int64_t)boundary;
}

static stk_status build_split(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const split_arguments *given = arguments;
    STKI_TRY(stki_need_stable_order(*dataset, failure));
    if (!(given->begin >= 0 && given->begin <= given->end && given->end <= 1)) {
        return stki_fail(failure, STK_E_INVALID, "it needs 0 <= begin <= end <= 1");
    }
    STKI_TRY(stki_node_push(dataset, STKI_NODE_SPLIT, failure));
    stk_dataset *node = *dataset;
    node->index = split_boundary(given->begin, node->traits.positions);
    node->traits.positions = split_boundary(given->end, node->traits.positions) - node->index;
    node->salt = stki_combine(stki_combine_text(0, "split"), given->seed);
    node->settings = stki_combine(stki_combine(node->salt, (uint64_t)node->index),
                                  (uint64_t)node->traits.positions);
    return stki_warn_of_scattering(node, "random_split", failure);
}

const stki_definition stki_def_random_split = {
    "random_split",
    "Keeps a part of a permutation that depends only on its own seed",
    (const stki_param[]){
        {STKI_PARAM(split_arguments, begin, NUMBER), "Where the part starts, from 0 to 1",
         .is_required = true},
        {STKI_PARAM(split_arguments, end, NUMBER), "Where it ends", .is_required = true},
        {STKI_PARAM(split_arguments, seed, UNSIGNED), "Parts with one seed never overlap"},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(split_arguments),
    .build = build_split,
};

stk_dataset *stk_ds_random_split(stk_dataset *dataset, double begin, double end, uint64_t seed,
                                 const stk_split_opts *opts)
{
    split_arguments arguments = {.begin = begin, .end = end, .seed = seed};
    return stki_ds_build(dataset, &stki_def_random_split, &arguments, opts);
}

static stk_status add_traits(stki_traits *traits, const stki_traits *other, stki_failure *failure)
{
    if (other->positions < 0) {
        traits->positions = other->positions;
    } else if (traits->positions >= 0 &&
               !stki_add(traits->positions, other->positions, &traits->positions)) {
        return stki_fail(failure, STK_E_INVALID, "the length overflows");
    }
    traits->records = stki_add_capped(traits->records, other->records);
    traits->source_count += other->source_count;
    if (traits->source_count > MOST_SOURCES) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "a chain may have at most %d sources",
                         MOST_SOURCES);
    }
    traits->depth = (int32_t)stki_max(traits->depth, other->depth + 1);
    traits->is_stream |= other->is_stream;
    traits->has_groups |= other->has_groups;
    traits->has_holes |= other->has_holes;
    traits->has_padding |= other->has_padding;
    traits->has_policy |= other->has_policy;
    traits->is_reordered |= other->is_reordered;
    traits->is_elastic_stream |= other->is_elastic_stream;
    return STK_OK;
}

stk_status stki_node_push_pair(stk_dataset **dataset, stki_node_kind kind, stk_dataset *second,
                               stki_failure *failure)
{
    STKI_TRY(stki_need_positions(*dataset, failure));
    STKI_TRY(stki_need_positions(second, failure));
    STKI_TRY(stki_node_push(dataset, kind, failure));
    stk_dataset *node = *dataset;
    node->second = stk_ds_ref(second);
    STKI_TRY(add_traits(&node->traits, &second->traits, failure));
    for (int32_t index = 0; index < second->warning_count; index++) {
        STKI_TRY(stki_node_add_warning(node, second->warnings[index], failure));
    }
    return stki_schema_unite(node, failure);
}

static stk_status build_concat(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    if ((*dataset)->traits.positions == STK_LENGTH_ENDLESS) {
        return stki_fail(failure, STK_E_INVALID, "the first dataset never ends");
    }
    STKI_TRY(stki_node_push_pair(dataset, STKI_NODE_CONCAT,
                                 ((stki_join_arguments *)arguments)->second, failure));
    (*dataset)->settings = stki_combine_text(0, "concat");
    return STK_OK;
}

const stki_definition stki_def_concat = {
    "concat",
    "Goes on with all of a second dataset, which has the same fields",
    (const stki_param[]){
        {STKI_PARAM(stki_join_arguments, second, PIPELINE), "What follows", .is_required = true},
        {0},
    },
    STKI_ARGUMENTS(stki_join_arguments),
    .build = build_concat,
};

stk_dataset *stki_ds_join(stk_dataset *first, const stki_definition *definition,
                          stk_dataset *second)
{
    if (second && second->error && !stk_ds_error(first)) {
        stk_ds_release(first);
        return second;
    }
    stk_dataset *node = stki_ds_invoke(first, definition, &(stki_join_arguments){second});
    stk_ds_release(second);
    return node;
}

stk_dataset *stki_ds_release_parts(stk_dataset *whole, stk_dataset *const *parts, int32_t count)
{
    for (int32_t index = count - 1; parts && index >= 0; index--) {
        bool has_failed = parts[index] && parts[index]->error;
        stk_ds_release(has_failed ? whole : parts[index]);
        whole = has_failed ? parts[index] : whole;
    }
    return whole;
}

stk_dataset *stk_ds_concat(stk_dataset *first, stk_dataset *second)
{
    return stki_ds_join(first, &stki_def_concat, second);
}

typedef struct shard_arguments {
    int64_t index;
    int64_t count;
    int32_t tail;
    stk_shard_opts opts;
} shard_arguments;

static stk_status build_shard(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const shard_arguments *given = arguments;
    STKI_TRY(stki_need_positions(*dataset, failure));
    if (given->index < 0 || given->index >= given->count) {
        return stki_fail(failure, STK_E_INVALID,
                         "there is no shard %" PRId64 " of %" PRId64 "; they count from 0",
                         given->index, given->count);
    }
    STKI_TRY(stki_node_push(dataset, STKI_NODE_SHARD, failure));
    stk_dataset *node = *dataset;
    node->index = given->index;
    node->count = given->count;
    node->mode = given->tail;
    int64_t length = node->traits.positions;
    if (length >= 0) {
        int64_t rest = length % given->count;
        bool gets_extra = given->tail == STK_TAIL_PAD
                              ? rest > 0
                              : given->tail == STK_TAIL_KEEP && given->index < rest;
        node->traits.positions = length / given->count + gets_extra;
    }
    node->traits.has_padding |= given->tail == STK_TAIL_PAD && length != STK_LENGTH_ENDLESS;
    node->settings = stki_combine(stki_combine_text(0, "shard"), (uint64_t)given->tail);
    return STK_OK;
}

const stki_definition stki_def_shard = {
    "shard",
    "Keeps one rank's share of the samples",
    (const stki_param[]){
        {STKI_PARAM(shard_arguments, index, INTEGER), "The rank, from 0", .is_required = true},
        {STKI_PARAM(shard_arguments, count, INTEGER), "The number of ranks", .is_required = true},
        {STKI_PARAM(shard_arguments, tail, CHOICE), "What happens to a last round that is not full",
         .number = STK_TAIL_PAD, .choices = stki_tail_choices},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(shard_arguments),
    .build = build_shard,
};

stk_dataset *stk_ds_shard(stk_dataset *dataset, int64_t index, int64_t count, int32_t tail,
                          const stk_shard_opts *opts)
{
    shard_arguments arguments = {.index = index, .count = count, .tail = tail};
    return stki_ds_build(dataset, &stki_def_shard, &arguments, opts);
}
