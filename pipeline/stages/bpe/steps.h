/* What a tokenizer.json does to a text before merging: its normalizer and its pre-tokenizer. */
#ifndef STOKER_PIPELINE_STAGES_BPE_STEPS_H
#define STOKER_PIPELINE_STAGES_BPE_STEPS_H

#include <jansson.h>

#include "pipeline/stages/bpe/regex.h"
#include "pipeline/stages/bpe/split.h"

enum {
    STKI_MOST_SPLITTERS = 16
};

typedef struct stki_splitter {
    stki_regex *regex;
    stki_split_rule rule; /* if there is no regex */
} stki_splitter;

typedef struct stki_steps {
    bool is_nfc;
    bool adds_prefix_space;
    bool is_byte_level;
    /* Each cuts the pieces of the one before. */
    stki_splitter splitters[STKI_MOST_SPLITTERS];
    int32_t splitter_count;
} stki_steps;

/* Fills in zeroed steps from the file's top object. Free them after a failure too. */
stk_status stki_steps_read(stki_steps *steps, const json_t *root, stki_failure *failure);
void stki_steps_free(stki_steps *steps);

/* Empty unless `value` is a string. */
static inline stki_span stki_span_of_json(const json_t *value)
{
    return json_is_string(value) ? (stki_span){json_string_value(value), json_string_length(value)}
                                 : stki_span_of("");
}

/* Leaves `*flag` as it is if the member is missing or null. */
stk_status stki_read_json_flag(const json_t *object, const char *key, bool *flag,
                               stki_failure *failure);

#endif
