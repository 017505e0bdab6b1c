/* From a value as a container stores it to a typed field. A container only finds the value. */
#ifndef STOKER_PIPELINE_SOURCES_FIELDS_CONVERT_H
#define STOKER_PIPELINE_SOURCES_FIELDS_CONVERT_H

#include "lib/text/number.h"
#include "pipeline/sources/fields/field_list.h"
#include "pipeline/stage.h"

enum {
    STKI_LONGEST_CLASS = 255,
    /* Room for all the classes that one value names. */
    STKI_NAMES_SIZE = 16384,
    /* So many values at the start of the data decide a field's shape. */
    STKI_OBSERVED_VALUES = 64
};

typedef struct stki_stored {
    /* Of the items; 0 if they are strings, as stki_span. */
    stk_dtype dtype;
    const void *items;
    int64_t count;
    /* It is a list even with one item. */
    bool is_list;
    /* Its strings are in UTF-8, whatever encoding the user has named. */
    bool is_utf8;
    /* Its numbers, or its string's bytes, may be given to stki_call_output_view(). */
    bool may_view;
    /* For a string of raw pixels; else NULL. */
    const int64_t *shape;
} stki_stored;

static inline stki_stored stki_stored_string(const stki_span *string)
{
    return (stki_stored){.items = string, .count = 1};
}

/* Whether it is a string's bytes as they are, which may then be read straight into the output. */
static inline bool stki_field_is_verbatim(const stki_source_field *field)
{
    return field->type == STKI_TYPE_IMAGE || field->type == STKI_TYPE_MASK ||
           field->type == STKI_TYPE_BYTES;
}

/* Gives the output of field `index`. A value that does not suit it is STK_E_DATA. */
stk_status stki_field_output(stk_call *call, const stki_field_list *list, int32_t index,
                             const stki_stored *value);

/* While opening: takes the type from `value` if none is set, and fixes the axes on which all
 * observed values agree. Of a .npy file the header is enough. */
stk_status stki_field_observe(stki_field_list *list, stki_source_field *field,
                              const stki_stored *value, stki_failure *failure);

/* Writes the classes that `value` names, with a line feed between them. */
stk_status stki_field_spell(const stki_source_field *field, const stki_stored *value,
                            char names[STKI_NAMES_SIZE], stki_failure *failure);

/* Parses element `index` of `numbers`. NULL, or what is wrong with it, as in "is not a number". */
const char *stki_number_from_text(stki_span text, stki_number_style style, stk_dtype dtype,
                                  void *numbers, size_t index);

stk_status stki_check_utf8(const stki_field_list *list, stki_span text, stki_failure *failure);

#endif
