/* What the two parts of reading JSON share: read.c reads stages, and read_value.c their values. */
#ifndef STOKER_PIPELINE_SPEC_READ_H
#define STOKER_PIPELINE_SPEC_READ_H

#include <jansson.h>

#include "pipeline/spec/registry.h"

typedef struct stki_json_reader {
    stk_json_opts opts;
    stki_arena arena;
    int depth;
    /* What is being read. After a failure, they tell where it was. */
    char place[STKI_TEXT_SIZE];
    const char *stage;
    stki_failure failure;
} stki_json_reader;

/* From the text of a file to its JSON, which the caller releases. */
stk_status stki_pipeline_parse(const char *text, size_t size, json_t **root, stki_failure *failure);

/* Builds the list of stages that is the value of `param`; its `number` counts from 1, or is 0 if it
 * is the only one. Release `*dataset` also after a failure. */
stk_status stki_read_pipeline(stki_json_reader *reader, const json_t *stages,
                              const stki_param *param, size_t number, stk_dataset **dataset);

/* Sets the member of `arguments` that `param` describes. Texts point into `value`. */
stk_status stki_read_value(stki_json_reader *reader, const json_t *value, const stki_param *param,
                           void *arguments);

/* Releases the datasets and other objects that reading made, also after a failure. */
void stki_release_value(const stki_param *param, const void *arguments);

#endif
