/* Cuts text by any other pattern, with PCRE2. */
#ifndef STOKER_PIPELINE_STAGES_BPE_REGEX_H
#define STOKER_PIPELINE_STAGES_BPE_REGEX_H

#include "lib/base/error.h"
#include "lib/text/utf8.h"

/* Any number of threads may use one. */
typedef struct stki_regex stki_regex;

/* Refuses what PCRE2 would read otherwise than `tokenizers`. Free `*regex` after a failure too. */
stk_status stki_regex_new(stki_span pattern, stki_regex **regex, stki_failure *failure);
/* NULL is fine. */
void stki_regex_free(stki_regex *regex);

typedef stk_status stki_piece_visitor(void *user, stki_span piece);

/* Visits each match, and each stretch between matches, unless it is empty. `text` is valid UTF-8.
 */
stk_status stki_regex_split(const stki_regex *regex, stki_span text, stki_piece_visitor *visit,
                            void *user, stki_failure *failure);

#endif
