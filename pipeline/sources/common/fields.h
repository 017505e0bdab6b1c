/* The fields that many formats share. */
#ifndef STOKER_PIPELINE_SOURCES_COMMON_FIELDS_H
#define STOKER_PIPELINE_SOURCES_COMMON_FIELDS_H

#include <stdbool.h>

#include <stoker/call.h>

/* `label`, an i64; and `image`, the bytes of an image file. */
extern const stk_field stki_label_field;
extern const stk_field stki_encoded_image_field;

/* Gives `label` as the output at `index`. */
stk_status stki_call_output_label(stk_call *call, int32_t index, int64_t label);

/* Whether a side of an array could be an image's channels. */
static inline bool stki_could_be_channels(int64_t size)
{
    return size == 1 || size == 3 || size == 4;
}

/* `text`, in UTF-8. */
extern const stk_field stki_text_field;

/* Gives the content of a text file as output 0: in UTF-8, and without the space around it. */
stk_status stki_call_output_text(stk_call *call, const uint8_t *bytes, size_t size);

#endif
