/* The usual ways to cut text into the pieces that are merged apart, without a regex engine. */
#ifndef STOKER_PIPELINE_STAGES_BPE_SPLIT_H
#define STOKER_PIPELINE_STAGES_BPE_SPLIT_H

#include "lib/text/utf8.h"

typedef enum stki_split_rule {
    STKI_SPLIT_GPT2,
    STKI_SPLIT_LLAMA3,
    STKI_SPLIT_QWEN2,
    STKI_SPLIT_PATTERN_COUNT,
    STKI_SPLIT_EACH_DIGIT = STKI_SPLIT_PATTERN_COUNT,
    STKI_SPLIT_DIGIT_RUNS
} stki_split_rule;

/* The regular expressions that the first rules stand for. */
extern const char *const stki_split_patterns[STKI_SPLIT_PATTERN_COUNT];

enum {
    STKI_SPLIT_ROOM = 128
};

/* Writes where the next pieces from `start` on end, at most STKI_SPLIT_ROOM of them, and gives
 * their number. That is 0 only at the end of `text`, which is valid UTF-8. */
size_t stki_split(stki_split_rule rule, stki_span text, size_t start, size_t *ends);

#endif
