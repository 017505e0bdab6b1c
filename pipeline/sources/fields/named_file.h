/* Fields whose stored value is the name of a file. */
#ifndef STOKER_PIPELINE_SOURCES_FIELDS_NAMED_FILE_H
#define STOKER_PIPELINE_SOURCES_FIELDS_NAMED_FILE_H

#include <limits.h>

#include "pipeline/sources/fields/convert.h"

enum {
    STKI_CELL_PATH_SIZE = 3 * PATH_MAX + 2
};

static inline bool stki_field_is_file(const stki_source_field *field)
{
    return field->type == STKI_TYPE_IMAGE || field->type == STKI_TYPE_MASK ||
           field->type == STKI_TYPE_NPY;
}

static inline bool stki_fields_name_files(const stki_field_list *list)
{
    return stki_fields_have(list, STKI_TYPE_IMAGE) || stki_fields_have(list, STKI_TYPE_MASK) ||
           stki_fields_have(list, STKI_TYPE_NPY);
}

/* `root` is empty, or ends with a slash. */
void stki_named_file_path(const char *root, stki_span name, char path[STKI_CELL_PATH_SIZE]);

/* Gives the file as the output of field `index`. One that is not there makes a bad sample, unless
 * all of `root` has gone. */
stk_status stki_named_file_output(stk_call *call, const stki_field_list *list, int32_t index,
                                  const char *root, stki_span name, int64_t max_bytes);

/* stki_field_observe() for the start of the file. */
stk_status stki_named_file_observe(stki_field_list *list, stki_source_field *field,
                                   const char *root, stki_span name, stki_failure *failure);

#endif
