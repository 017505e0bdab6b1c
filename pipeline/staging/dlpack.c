#include "pipeline/staging/dlpack.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/device.h>

#include "pipeline/exec/slab.h"

/* An importer may write to the shape and the strides, so each export has its own. */
typedef struct exported {
    union {
        stki_dlpack_tensor versioned;
        stki_dlpack_legacy legacy;
    };
    int64_t axes[];
} exported;

static uint8_t type_code(stk_dtype dtype)
{
    switch (dtype) {
    case STK_U8:
    case STK_U16:
    case STK_U32:
    case STK_U64:
        return STKI_DLPACK_UINT;
    case STK_F16:
    case STK_F32:
    case STK_F64:
        return STKI_DLPACK_FLOAT;
    case STK_BF16:
        return STKI_DLPACK_BFLOAT;
    case STK_BOOL:
        return STKI_DLPACK_BOOL;
    default:
        return STKI_DLPACK_INT;
    }
}

static void delete_versioned(stki_dlpack_tensor *tensor)
{
    stk_batch_release(tensor->manager_context);
    free(tensor);
}

static void delete_legacy(stki_dlpack_legacy *tensor)
{
    stk_batch_release(tensor->manager_context);
    free(tensor);
}

static stki_dlpack_view view_of(const stk_tensor *field, int64_t *axes)
{
    size_t axis_bytes = (size_t)field->ndim * sizeof *axes;
    bool is_on_device = field->device == STK_DEVICE_CUDA;
    return (stki_dlpack_view){
        .data = field->bytes > 0 ? field->data : NULL,
        .device_type = is_on_device ? STKI_DLPACK_CUDA : STKI_DLPACK_CPU,
        .device_id = is_on_device ? field->device_index : 0,
        .ndim = field->ndim,
        .type_code = type_code(field->dtype),
        .type_bits = (uint8_t)(stk_dtype_size(field->dtype) * CHAR_BIT),
        .type_lanes = 1,
        .shape = memcpy(axes, field->shape, axis_bytes),
        .strides = memcpy(axes + field->ndim, field->strides, axis_bytes),
    };
}

/* Sets whichever of `versioned` and `legacy` is not NULL. */
static stk_status export_field(stk_batch *batch, const char *name, stki_dlpack_tensor **versioned,
                               stki_dlpack_legacy **legacy, stki_failure *failure)
{
    if (!batch || !name || !(versioned || legacy)) {
        return stki_fail(failure, STK_E_INVALID, "the batch, the name or the result is NULL");
    }
    const stk_tensor *field = stk_batch_field(batch, name);
    if (!field) {
        return stki_fail(failure, STK_E_INVALID, "the batch has no field \"%s\"", name);
    }
    exported *made = malloc(sizeof *made + 2 * (size_t)field->ndim * sizeof *made->axes);
    if (!made) {
        return stki_fail_memory(failure);
    }
    const stki_dlpack_view view = view_of(field, made->axes);
    if (versioned) {
        made->versioned = (stki_dlpack_tensor){STKI_DLPACK_MAJOR, STKI_DLPACK_MINOR, batch,
                                               delete_versioned, .view = view};
        *versioned = &made->versioned;
    } else {
        made->legacy = (stki_dlpack_legacy){view, batch, delete_legacy};
        *legacy = &made->legacy;
    }
    atomic_fetch_add(&batch->references, 1);
    return STK_OK;
}

stk_status stk_batch_to_dlpack(stk_batch *batch, const char *name, stki_dlpack_tensor **tensor,
                               stk_error **error)
{
    if (tensor) {
        *tensor = NULL;
    }
    stki_failure failure;
    return stki_error_hand_over(export_field(batch, name, tensor, NULL, &failure), &failure, error);
}

stk_status stk_batch_to_dlpack_unversioned(stk_batch *batch, const char *name,
                                           stki_dlpack_legacy **tensor, stk_error **error)
{
    if (tensor) {
        *tensor = NULL;
    }
    stki_failure failure;
    return stki_error_hand_over(export_field(batch, name, NULL, tensor, &failure), &failure, error);
}
