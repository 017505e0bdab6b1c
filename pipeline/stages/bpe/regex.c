#include "pipeline/stages/bpe/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/library.h"
#include "pipeline/stages/bpe/unicode.h"

enum {
    MESSAGE_SIZE = 160,
    /* For the places that a match may go back to. PCRE2 would allow 20 GB. */
    MOST_HEAP_KIB = 256 << 10,
    CATEGORY_COUNT = UTF8PROC_CATEGORY_CO + 1,
    FIRST_OF_THREE_BYTES = 0x800,
    FIRST_OF_FOUR_BYTES = 0x10000,
    LAST_STAND_IN = 0x1FFFF
};

struct stki_regex {
    pcre2_code *code;
    /* Finds the characters that PCRE2 would put in the wrong class. */
    pcre2_code *misread;
    pcre2_match_context *limits;
    /* For three and for four bytes, the first character of each category; or 0. */
    int32_t stand_ins[2][CATEGORY_COUNT];
};

/* ---- The library ---- */

#define EACH_FUNCTION(X)                                                                           \
    X(pcre2_compile)                                                                               \
    X(pcre2_jit_compile)                                                                           \
    X(pcre2_code_free)                                                                             \
    X(pcre2_match)                                                                                 \
    X(pcre2_match_context_create)                                                                  \
    X(pcre2_match_context_free)                                                                    \
    X(pcre2_set_heap_limit)                                                                        \
    X(pcre2_match_data_create)                                                                     \
    X(pcre2_match_data_free) X(pcre2_get_ovector_pointer) X(pcre2_get_error_message)
#define ENTRY(name) STKI_LIBRARY_ENTRY(struct functions, name)

static struct functions {
    EACH_FUNCTION(STKI_LIBRARY_MEMBER)
} library;
static bool is_loaded;

static void load(void)
{
    static const char *const sonames[] = {"libpcre2-8.so.0", NULL};
    static const stki_library_entry entries[] = {EACH_FUNCTION(ENTRY)};
    stki_failure failure;
    void *handle;
    is_loaded =
        stki_library_open(sonames, &handle, &failure) == STK_OK &&
        stki_library_fill(handle, entries, STKI_COUNT(entries), &library, &failure) == STK_OK;
}

static stk_status fail(stki_failure *failure, stk_status status, const char *what, int error)
{
    if (error == PCRE2_ERROR_NOMEMORY || error == PCRE2_ERROR_HEAP_FAILED) {
        return stki_fail_memory(failure);
    }
    PCRE2_UCHAR message[MESSAGE_SIZE] = "";
    library.pcre2_get_error_message(error, message, sizeof message);
    return stki_fail(failure, status, "the pattern of Split %s: %s", what, (const char *)message);
}

/* ---- Compiling ---- */

static bool starts(stki_span text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* How many bytes at the start of `rest` mean something else to other engines, or 0. */
static size_t ambiguous_size(stki_span rest, bool is_in_set)
{
    char first = rest.data[0];
    int32_t second = rest.size > 1 ? (uint8_t)rest.data[1] : 0;
    if (first == '\\') {
        bool is_letter = stki_ascii_lower(second) >= 'a' && stki_ascii_lower(second) <= 'z';
        bool is_known = is_letter ? strchr("dDfnpPrsStx", second) != NULL
                                  : !stki_is_digit(second) && second != '<' && second != '>';
        return is_known ? 0 : 2;
    }
    if (is_in_set) {
        return first == '[' ? 1 : starts(rest, "&&") || starts(rest, "--") ? 2 : 0;
    }
    return first == '^' || first == '$'                                     ? 1
           : starts(rest, "(*") || starts(rest, "}+") || starts(rest, "{,") ? 2
                                                                            : 0;
}

static stk_status check_syntax(stki_span pattern, stki_failure *failure)
{
    bool is_in_set = false;
    for (size_t at = 0; at < pattern.size; at++) {
        stki_span rest = stki_span_after(pattern, at);
        size_t size = ambiguous_size(rest, is_in_set);
        if (size > 0) {
            return stki_fail(failure, STK_E_UNSUPPORTED,
                             "\"%.*s\" in the pattern of Split is not supported", (int)size,
                             rest.data);
        }
        if (starts(rest, "\\p{") || starts(rest, "\\P{") || starts(rest, "\\x{")) {
            const char *end = memchr(rest.data, '}', rest.size);
            at += end ? (size_t)(end - rest.data) : rest.size;
        } else if (rest.data[0] == '\\') {
            at++;
        } else if (rest.data[0] == '[' || rest.data[0] == ']') {
            is_in_set = rest.data[0] == '[';
        }
    }
    return STK_OK;
}

static stk_status compile(stki_span pattern, pcre2_code **code, stki_failure *failure)
{
    int error;
    PCRE2_SIZE offset;
    *code = library.pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size,
                                  PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &offset,
                                  NULL);
    if (!*code) {
        return fail(failure, STK_E_UNSUPPORTED, "is not understood", error);
    }
    /* Where this fails, matching is only slower. */
    library.pcre2_jit_compile(*code, PCRE2_JIT_COMPLETE);
    return STK_OK;
}

stk_status stki_regex_new(stki_span pattern, stki_regex **regex, stki_failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *regex = NULL;
    if (!is_loaded) {
        return stki_fail(
            failure, STK_E_UNSUPPORTED,
            "the pattern of Split needs PCRE2 (libpcre2-8.so.0), which is not installed");
    }
    STKI_TRY(check_syntax(pattern, failure));
    stki_regex *made = *regex = calloc(1, sizeof *made);
    if (!made || !(made->limits = library.pcre2_match_context_create(NULL))) {
        return stki_fail_memory(failure);
    }
    library.pcre2_set_heap_limit(made->limits, MOST_HEAP_KIB);
    for (int32_t code = LAST_STAND_IN; code >= FIRST_OF_THREE_BYTES; code--) {
        made->stand_ins[code >= FIRST_OF_FOUR_BYTES][utf8proc_category(code)] = code;
    }
    /* PCRE2 still takes the Mongolian vowel separator for a space. */
    STKI_TRY(compile(stki_span_of("[\\p{Cn}\\x{180E}]"), &made->misread, failure));
    return compile(pattern, &made->code, failure);
}

void stki_regex_free(stki_regex *regex)
{
    if (regex) {
        library.pcre2_code_free(regex->code);
        library.pcre2_code_free(regex->misread);
        library.pcre2_match_context_free(regex->limits);
        free(regex);
    }
}

/* ---- Matching ---- */

typedef struct search {
    const stki_regex *regex;
    pcre2_match_data *data;
    /* What is matched: the text, or `copy` once a character has been replaced. */
    stki_span subject;
    char *copy;
    /* The latest match. Both are the subject's size if there was none. */
    size_t start;
    size_t end;
    stki_failure *failure;
} search;

static stk_status find(search *self, const pcre2_code *code, size_t from)
{
    /* Checking the UTF-8 again for each match would take quadratic time. */
    PCRE2_SPTR subject = (PCRE2_SPTR)self->subject.data;
    int result = library.pcre2_match(code, subject, self->subject.size, from, PCRE2_NO_UTF_CHECK,
                                     self->data, NULL);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) {
        /* The interpreter keeps its stack on the heap. */
        result =
            library.pcre2_match(code, subject, self->subject.size, from,
                                PCRE2_NO_UTF_CHECK | PCRE2_NO_JIT, self->data, self->regex->limits);
    }
    if (result < 0 && result != PCRE2_ERROR_NOMATCH) {
        return fail(self->failure, STK_E_DATA, "cannot cope with this text", result);
    }
    const PCRE2_SIZE *match = library.pcre2_get_ovector_pointer(self->data);
    self->start = result < 0 ? self->subject.size : match[0];
    self->end = result < 0 ? self->subject.size : match[1];
    return STK_OK;
}

/* Puts an older character of the same category and size in the place of each that is too new. */
static stk_status replace_misread(search *self)
{
    for (size_t at = 0; at < self->subject.size; at = self->end) {
        STKI_TRY(find(self, self->regex->misread, at));
        size_t start = self->start;
        int32_t code = start < self->end ? stki_char_next(self->subject, &start) : 0;
        int32_t stand_in =
            self->regex->stand_ins[code >= FIRST_OF_FOUR_BYTES][stki_char_category(code)];
        if (code < FIRST_OF_THREE_BYTES || stand_in == 0) {
            continue;
        }
        if (!self->copy) {
            self->copy = malloc(self->subject.size);
            if (!self->copy) {
                return stki_fail_memory(self->failure);
            }
            self->subject.data = memcpy(self->copy, self->subject.data, self->subject.size);
        }
        utf8proc_encode_char(stand_in, (uint8_t *)self->copy + self->start);
    }
    return STK_OK;
}

static stk_status visit_pieces(search *self, stki_span text, stki_piece_visitor *visit, void *user)
{
    size_t done = 0;
    for (size_t from = 0; done < text.size;) {
        STKI_TRY(find(self, self->regex->code, from));
        if (self->start > done) {
            STKI_TRY(visit(user, (stki_span){text.data + done, self->start - done}));
        }
        from = done = self->end;
        if (self->end > self->start) {
            STKI_TRY(visit(user, (stki_span){text.data + self->start, self->end - self->start}));
        } else if (from < text.size) {
            stki_char_next(text, &from);
        }
    }
    return STK_OK;
}

stk_status stki_regex_split(const stki_regex *regex, stki_span text, stki_piece_visitor *visit,
                            void *user, stki_failure *failure)
{
    search self = {.regex = regex, .subject = text, .failure = failure};
    self.data = library.pcre2_match_data_create(1, NULL);
    stk_status status = self.data ? replace_misread(&self) : stki_fail_memory(failure);
    if (status == STK_OK) {
        status = visit_pieces(&self, text, visit, user);
    }
    library.pcre2_match_data_free(self.data);
    free(self.copy);
    return status;
}
