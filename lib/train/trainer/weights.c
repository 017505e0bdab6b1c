/* A net's tensors, to and from a file. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "lib/base/options.h"
#include "lib/train/trainer/checkpoint.h"
#include "lib/train/trainer/trainer.h"

/* NULL if the set has no such tensor. */
static float *numbers_of(stki_tensor_set set, const stki_weights *weights)
{
    if (!set.flat) {
        return weights->tensor.data;
    }
    return weights->is_buffer ? NULL : set.flat + weights->offset;
}

static bool is_on_host(const stk_net *net)
{
    return net->plan.device == STK_DEVICE_HOST;
}

/* A device's numbers are copied to `arena`. NULL with no memory. */
static const float *fetch(stk_net *net, const float *numbers, size_t bytes, stki_arena *arena)
{
    if (is_on_host(net)) {
        return numbers;
    }
    float *copy = stki_arena_take(arena, bytes);
    if (copy) {
        net->backend->download(net, copy, numbers, bytes);
    }
    return copy;
}

static bool is_own(const char *name)
{
    return strncmp(name, STKI_OWN, strlen(STKI_OWN)) == 0;
}

static bool are_finite(const float *numbers, int64_t count)
{
    int has_bad = 0;
    for (int64_t at = 0; at < count; at++) {
        has_bad |= !isfinite(numbers[at]);
    }
    return !has_bad;
}

stk_status stki_set_bundle(stk_net *net, stki_tensor_set set, stki_bundle *bundle,
                           stki_failure *failure)
{
    for (int32_t index = 0; index < net->tensor_count; index++) {
        const stki_weights *weights = net->tensors[index];
        const stk_tensor *tensor = &weights->tensor;
        const float *numbers = numbers_of(set, weights);
        if (!numbers) {
            continue;
        }
        if (is_own(tensor->name)) {
            return stki_fail(failure, STK_E_INVALID, "the name %s is reserved", tensor->name);
        }
        numbers = fetch(net, numbers, tensor->bytes, &bundle->arena);
        STKI_TRY(numbers ? stki_net_check(net, failure) : stki_fail_memory(failure));
        if (!are_finite(numbers, weights->count)) {
            return stki_fail(failure, STK_E_DIVERGED, "not written, since %s%s is not finite",
                             set.prefix, tensor->name);
        }
        const char *name = stki_arena_format(&bundle->arena, "%s%s", set.prefix, tensor->name);
        stki_bundle_tensor(bundle, (stki_stored_tensor){name, "F32", tensor->shape, tensor->ndim,
                                                        (int64_t)tensor->bytes, .data = numbers});
    }
    return STK_OK;
}

typedef struct shape_text {
    char text[128];
} shape_text;

static shape_text describe_shape(const int64_t *shape, int32_t ndim)
{
    shape_text described = {""};
    for (int32_t axis = 0; axis < ndim; axis++) {
        size_t used = strlen(described.text);
        snprintf(described.text + used, sizeof described.text - used, "%s%" PRId64,
                 axis > 0 ? ", " : "", shape[axis]);
    }
    return described;
}

static stk_status find_stored(const stki_safetensors *file, const char *prefix,
                              const stk_tensor *tensor, const stki_stored_tensor **found,
                              stki_failure *failure)
{
    const stki_stored_tensor *stored = stki_safetensors_tensor(file, prefix, tensor->name);
    if (!stored) {
        return stki_fail(failure, STK_E_STATE, "the file has no tensor %s%s", prefix, tensor->name);
    }
    if (!stki_stored_tensor_is_real(stored) || stored->ndim != tensor->ndim ||
        memcmp(stored->shape, tensor->shape, (size_t)tensor->ndim * sizeof(int64_t)) != 0) {
        return stki_fail(failure, STK_E_STATE,
                         "%s is %.20s[%s] in the file, and F32[%s] in the net", stored->name,
                         stored->dtype, describe_shape(stored->shape, stored->ndim).text,
                         describe_shape(tensor->shape, tensor->ndim).text);
    }
    *found = stored;
    return STK_OK;
}

static stk_status tolerate(stk_status status, const stk_load_opts *opts,
                           const stki_failure *failure)
{
    if (status == STK_OK || !opts || !opts->on_mismatch) {
        return status;
    }
    opts->on_mismatch(failure->cause, opts->on_mismatch_user);
    return STK_OK;
}

stk_status stki_set_check(const stk_net *net, stki_tensor_set set, const stki_safetensors *file,
                          const stk_load_opts *opts, stki_failure *failure)
{
    for (int32_t index = 0; index < net->tensor_count; index++) {
        const stki_stored_tensor *stored;
        if (numbers_of(set, net->tensors[index])) {
            STKI_TRY(tolerate(
                find_stored(file, set.prefix, &net->tensors[index]->tensor, &stored, failure), opts,
                failure));
        }
    }
    /* A deeper model of the same family has every tensor of this one. */
    for (size_t index = 0; index < file->tensor_count && !set.flat; index++) {
        const stki_stored_tensor *stored = &file->tensors[index];
        if (stki_stored_tensor_is_real(stored) && !is_own(stored->name) &&
            !stk_net_tensor(net, stored->name)) {
            STKI_TRY(tolerate(
                stki_fail(failure, STK_E_STATE, "the net has no tensor %.200s", stored->name), opts,
                failure));
        }
    }
    return STK_OK;
}

static stk_status read_tensor(stk_net *net, const stki_safetensors *file,
                              const stki_stored_tensor *stored, float *numbers, size_t bytes,
                              stki_failure *failure)
{
    if (is_on_host(net)) {
        return stki_safetensors_floats(file, stored, numbers, failure);
    }
    float *copy = malloc(bytes);
    stk_status status =
        copy ? stki_safetensors_floats(file, stored, copy, failure) : stki_fail_memory(failure);
    if (status == STK_OK) {
        net->backend->upload(net, numbers, copy, bytes);
        status = stki_net_check(net, failure);
    }
    free(copy);
    return status;
}

stk_status stki_set_read(stk_net *net, stki_tensor_set set, const stki_safetensors *file,
                         stki_failure *failure)
{
    for (int32_t index = 0; index < net->tensor_count; index++) {
        const stki_weights *weights = net->tensors[index];
        float *numbers = numbers_of(set, weights);
        const stki_stored_tensor *stored;
        if (numbers &&
            find_stored(file, set.prefix, &weights->tensor, &stored, failure) == STK_OK) {
            STKI_TRY(read_tensor(net, file, stored, numbers, weights->tensor.bytes, failure));
        }
    }
    return STK_OK;
}

static stk_status save(stk_net *net, stki_bundle *bundle, const char *path,
                       const stk_save_opts *opts, stki_failure *failure)
{
    STKI_TRY(stki_need_planned(net, failure));
    STKI_TRY(stki_set_bundle(net, STKI_NET_TENSORS, bundle, failure));
    return stki_bundle_save(bundle, path, opts, failure);
}

stk_status stk_net_save(stk_net *net, const char *path, const stk_save_opts *opts,
                        stk_error **error)
{
    stki_failure failure;
    stki_bundle bundle = {0};
    stk_status status = save(net, &bundle, path, opts, &failure);
    stki_bundle_free(&bundle);
    return stki_file_error(status, &failure, path, error);
}

static stk_status load(stk_net *net, const stk_checkpoint *checkpoint, const stk_load_opts *opts,
                       stki_failure *failure)
{
    stk_load_opts loaded;
    STKI_TRY(STKI_LOAD_OPTIONS(&loaded, opts, failure));
    STKI_TRY(stki_need_planned(net, failure));
    if (!checkpoint) {
        return stki_fail(failure, STK_E_INVALID, "the checkpoint is NULL");
    }
    STKI_TRY(stki_set_check(net, STKI_NET_TENSORS, &checkpoint->file, &loaded, failure));
    return stki_set_read(net, STKI_NET_TENSORS, &checkpoint->file, failure);
}

stk_status stk_net_load(stk_net *net, const stk_checkpoint *checkpoint, const stk_load_opts *opts,
                        stk_error **error)
{
    stki_failure failure;
    return stki_file_error(load(net, checkpoint, opts, &failure), &failure,
                           checkpoint ? checkpoint->path : NULL, error);
}

uint64_t stk_net_digest(stk_net *net)
{
    uint64_t digest = 0;
    for (int32_t index = 0; net && net->phase >= STKI_PLANNED && index < net->tensor_count;
         index++) {
        const stk_tensor *tensor = &net->tensors[index]->tensor;
        stki_arena arena = {0};
        const float *numbers = fetch(net, tensor->data, tensor->bytes, &arena);
        digest = XXH3_64bits_withSeed(numbers, numbers ? tensor->bytes : 0, digest);
        stki_arena_free(&arena);
    }
    return digest;
}
