#include "pipeline/staging/dlpack.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/device.h>

#include "pipeline/exec/slab.h"

/* An importer may write to the shape and the strides, so each export has its own. */
typedef struct exported {
    stki_dlpack_tensor tensor;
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

static void delete_export(stki_dlpack_tensor *tensor)
{
    stk_batch_release(tensor->manager_context);
    free(tensor);
}

static stk_status export_field(stk_batch *batch, const char *name, stki_dlpack_tensor **tensor,
                               stki_failure *failure)
{
    if (!batch || !name || !tensor) {
        return stki_fail(failure, STK_E_INVALID, "the batch, the name or the result is NULL");
    }
    const stk_tensor *field = stk_batch_field(batch, name);
    if (!field) {
        return stki_fail(failure, STK_E_INVALID, "the batch has no field \"%s\"", name);
    }
    size_t axis_bytes = (size_t)field->ndim * sizeof(int64_t);
    exported *made = malloc(sizeof *made + 2 * axis_bytes);
    if (!made) {
        return stki_fail_memory(failure);
    }
    bool is_on_device = field->device == STK_DEVICE_CUDA;
    made->tensor = (stki_dlpack_tensor){
        .major = STKI_DLPACK_MAJOR,
        .minor = STKI_DLPACK_MINOR,
        .manager_context = batch,
        .deleter = delete_export,
        .data = field->bytes > 0 ? field->data : NULL,
        .device_type = is_on_device ? STKI_DLPACK_CUDA : STKI_DLPACK_CPU,
        .device_id = is_on_device ? field->device_index : 0,
        .ndim = field->ndim,
        .type_code = type_code(field->dtype),
        .type_bits = (uint8_t)(stk_dtype_size(field->dtype) * CHAR_BIT),
        .type_lanes = 1,
        .shape = memcpy(made->axes, field->shape, axis_bytes),
        .strides = memcpy(made->axes + field->ndim, field->strides, axis_bytes),
    };
    atomic_fetch_add(&batch->references, 1);
    *tensor = &made->tensor;
    return STK_OK;
}

stk_status stk_batch_to_dlpack(stk_batch *batch, const char *name, stki_dlpack_tensor **tensor,
                               stk_error **error)
{
    if (tensor) {
        *tensor = NULL;
    }
    stki_failure failure;
    return stki_error_hand_over(export_field(batch, name, tensor, &failure), &failure, error);
}
