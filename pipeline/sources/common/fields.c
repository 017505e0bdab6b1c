#include "pipeline/sources/common/fields.h"

#include <string.h>

#include "lib/text/reader.h"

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

const stk_field stki_text_field = {
    .struct_size = sizeof(stk_field),
    .name = "text",
    .shape = (const int64_t[]){STK_DIM_ANY},
    .ndim = 1,
    .dtype = STK_U8,
    .content = STK_CONTENT_TEXT,
};

stk_status stki_call_output_text(stk_call *call, const uint8_t *bytes, size_t size)
{
    stki_span stored = {(const char *)bytes, size};
    stki_text text = {.data = stk_call_scratch(call, stki_encoding_bound(size))};
    if (!text.data) {
        return STK_E_NOMEM;
    }
    stki_failure failure;
    if (stki_text_decode(stored, &text, &failure) != STK_OK) {
        return stk_call_fail(call, failure.status, failure.cause);
    }
    while (text.size > 0 && text.data[text.size - 1] == '\n') {
        text.size--;
    }
    stki_span content = stki_span_trim((stki_span){text.data, text.size});
    if (!stki_utf8_is_valid(content)) {
        return stk_call_fail(call, STK_E_DATA, "it mixes encodings, or is damaged");
    }
    void *output = stk_call_output(call, 0, &(int64_t){(int64_t)content.size});
    if (!output) {
        return STK_E_NOMEM;
    }
    memcpy(output, content.data, content.size);
    return STK_OK;
}

stk_status stki_call_output_label(stk_call *call, int32_t index, int64_t label)
{
    int64_t *output = stk_call_output(call, index, NULL);
    if (!output) {
        return STK_E_NOMEM;
    }
    *output = label;
    return STK_OK;
}
