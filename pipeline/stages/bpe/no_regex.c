/* Takes the place of regex.c in a build without PCRE2. */
#include "pipeline/stages/bpe/regex.h"

static stk_status refuse(stki_failure *failure)
{
    return stki_fail(failure, STK_E_UNSUPPORTED,
                     "the pattern of Split needs PCRE2, and Stoker was built without it");
}

stk_status stki_regex_new(stki_span pattern, stki_regex **regex, stki_failure *failure)
{
    (void)pattern;
    *regex = NULL;
    return refuse(failure);
}

void stki_regex_free(stki_regex *regex)
{
    (void)regex;
}

stk_status stki_regex_split(const stki_regex *regex, stki_span text, stki_piece_visitor *visit,
                            void *user, stki_failure *failure)
{
    (void)regex;
    (void)text;
    (void)visit;
    (void)user;
    return refuse(failure);
}
