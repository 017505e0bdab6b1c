/* The user's maps and filters. */
#include "pipeline/stages/user/callback.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/options.h"

static void destroy(void *state)
{
    stki_callback *callback = state;
    if (callback->opts.destroy) {
        callback->opts.destroy(callback->user);
    }
    free(callback);
}

static stk_status worker_init(void *state, void **local)
{
    const stki_callback *callback = state;
    return callback->opts.worker_init(callback->user, local);
}

static void worker_fini(void *state, void *local)
{
    const stki_callback *callback = state;
    callback->opts.worker_fini(callback->user, local);
}

static stk_status check(const stk_fn_opts *opts, bool has_function, stki_failure *failure)
{
    if (!has_function) {
        return stki_fail(failure, STK_E_INVALID, "the callback is NULL");
    }
    if (opts->flags & ~(uint64_t)(STK_FN_RANDOM | STK_FN_STRIPS)) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "unknown flags");
    }
    if (opts->worker_fini && !opts->worker_init) {
        return stki_fail(failure, STK_E_INVALID, "worker_fini needs worker_init");
    }
    return STK_OK;
}

stk_status stki_callback_wrap(stki_stage *stage, const stki_callback *callback, bool has_function,
                              const stk_fn_opts *given, stki_failure *failure)
{
    stk_fn_opts opts;
    stk_status status = STKI_LOAD_OPTIONS(&opts, given, failure);
    status = status == STK_OK ? check(&opts, has_function, failure) : status;
    stki_callback *copy = status == STK_OK ? malloc(sizeof *copy) : NULL;
    if (!copy) {
        if (opts.destroy) {
            opts.destroy(callback->user);
        }
        return status == STK_OK ? stki_fail_memory(failure) : status;
    }
    *copy = *callback;
    copy->opts = opts;
    stage->name = opts.name && *opts.name ? opts.name : stage->name;
    stage->settings = stki_combine_text(opts.flags & STK_FN_RANDOM, stage->name);
    if (opts.fingerprint) {
        stage->settings = stki_combine(stage->settings, opts.fingerprint);
    }
    stage->flags |= STKI_STAGE_CALLS_USER | (opts.flags & STK_FN_RANDOM ? STKI_STAGE_RANDOM : 0);
    stage->flags |= opts.flags & STK_FN_STRIPS ? STKI_STAGE_TAKES_STRIPS : 0;
    stage->state = copy;
    stage->destroy = destroy;
    stage->worker_init = opts.worker_init ? worker_init : NULL;
    stage->worker_fini = opts.worker_fini ? worker_fini : NULL;
    return STK_OK;
}

static stk_status run_map(stk_call *call, void *state)
{
    const stki_callback *callback = state;
    return callback->map(call, callback->user);
}

stk_dataset *stk_ds_map(stk_dataset *dataset, const char *const *inputs,
                        const stk_field *const *outputs, stk_map_fn map, void *user,
                        const stk_fn_opts *opts)
{
    stki_failure failure;
    stki_stage stage = {
        .kind = "map", .name = "map", .inputs = inputs, .outputs = outputs, .run = run_map};
    const stki_callback callback = {.user = user, .map = map};
    if (stki_callback_wrap(&stage, &callback, map != NULL, opts, &failure) != STK_OK) {
        return stki_ds_fail(dataset, stage.kind, &failure);
    }
    return stki_ds_stage(dataset, &stage);
}

static stk_status run_filter(stk_call *call, void *state)
{
    const stki_callback *callback = state;
    int32_t count = stk_call_count(call);
    int32_t keep[STK_LONGEST_STRIP];
    memset(keep, 0, (size_t)count * sizeof *keep);
    STKI_TRY(callback->filter(call, callback->user, keep));
    for (int32_t sample = 0; sample < count; sample++) {
        if (!keep[sample]) {
            stk_call_select(call, sample);
            stki_call_drop(call);
        }
    }
    return STK_OK;
}

stk_dataset *stk_ds_filter(stk_dataset *dataset, const char *const *inputs, stk_filter_fn filter,
                           void *user, const stk_fn_opts *opts)
{
    stki_failure failure;
    stki_stage stage = {.kind = "filter",
                        .name = "filter",
                        .flags = STKI_STAGE_DROPS,
                        .inputs = inputs,
                        .run = run_filter};
    const stki_callback callback = {.user = user, .filter = filter};
    if (stki_callback_wrap(&stage, &callback, filter != NULL, opts, &failure) != STK_OK) {
        return stki_ds_fail(dataset, stage.kind, &failure);
    }
    return stki_ds_stage(dataset, &stage);
}
