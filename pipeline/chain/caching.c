/* Where a cache may stand, and the stage that does nothing else. */
#include "pipeline/cache/cache.h"
#include "pipeline/chain/node.h"

static const stk_dataset *find_beneath(const stk_dataset *node,
                                       bool (*matches)(const stk_dataset *node))
{
    for (; node; node = node->input) {
        const stk_dataset *found = matches(node) ? node : find_beneath(node->second, matches);
        if (found) {
            return found;
        }
    }
    return NULL;
}

static bool draws(const stk_dataset *node)
{
    return node->source.stage.flags & STKI_STAGE_RANDOM;
}

static bool shuffles(const stk_dataset *node)
{
    return node->kind == STKI_NODE_SHUFFLE || node->kind == STKI_NODE_WINDOW ||
           node->kind == STKI_NODE_WEIGHTED;
}

static stk_status attach(stk_dataset *node, uint64_t budget, stki_failure *failure)
{
    if (node->traits.is_stream) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "a cache needs an indexed source, and this one is a stream");
    }
    const stk_dataset *random = find_beneath(node->input, draws);
    if (random) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "a cache would repeat the draws of \"%s\" in every epoch; put it before "
                         "the random stages",
                         random->source.stage.kind);
    }
    const uint64_t largest = INT64_MAX / 2;
    node->cache =
        stki_cache_new(node->traits.records, (int64_t)(budget < largest ? budget : largest));
    return node->cache ? STK_OK : stki_fail_memory(failure);
}

stk_dataset *stki_ds_attach_cache(stk_dataset *dataset, const char *builder, uint64_t budget)
{
    stki_failure failure;
    if (dataset->error || attach(dataset, budget, &failure) == STK_OK) {
        return dataset;
    }
    return stki_ds_fail(dataset, builder, &failure);
}

static stk_status run(stk_call *call, void *state)
{
    (void)state;
    stki_admission admission;
    if (!stki_call_cached(call) && stki_call_admit(call, 0, 0, &admission)) {
        stki_call_publish(call, &admission);
    }
    return STK_OK;
}

typedef struct cache_arguments {
    uint64_t budget;
    stk_cache_opts opts;
} cache_arguments;

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    if (find_beneath(*dataset, shuffles)) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "a cache keeps samples and not their order; put it before the shuffle");
    }
    const stki_stage stage = {.kind = "cache", .name = "cache", .run = run};
    *dataset = stki_ds_stage(*dataset, &stage);
    STKI_TRY(stki_node_check(*dataset, failure));
    /* A state that was saved with a cache loads without one, and the other way round. */
    (*dataset)->settings = 0;
    return attach(*dataset, ((cache_arguments *)arguments)->budget, failure);
}

const stki_definition stki_def_cache = {
    "cache",
    "Keeps samples in memory, so that the earlier stages do not run again",
    (const stki_param[]){
        {STKI_PARAM(cache_arguments, budget, UNSIGNED), "The most bytes to keep",
         .is_required = true},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(cache_arguments),
    .build = build,
};

stk_dataset *stk_ds_cache(stk_dataset *dataset, uint64_t budget, const stk_cache_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_cache, &(cache_arguments){.budget = budget}, opts);
}
