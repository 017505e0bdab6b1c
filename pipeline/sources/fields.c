#include "pipeline/sources/fields.h"

const stk_field stki_label_field = {
    .struct_size = sizeof(stk_field),
    .name = "label",
    .dtype = STK_I64,
};

const stk_field stki_encoded_image_field = {
    .struct_size = sizeof(stk_field),
    .name = "image",
    .shape = (const int64_t[]){STK_DIM_ANY},
    .ndim = 1,
    .dtype = STK_U8,
    .content = STK_CONTENT_ENCODED_IMAGE,
};

stk_status stki_call_output_label(stk_call *call, int32_t index, int64_t label)
{
    int64_t *output = stk_call_output(call, index, NULL);
    if (!output) {
        return STK_E_NOMEM;
    }
    *output = label;
    return STK_OK;
}
