/* Failures, which live on the stack while they travel up, and the errors that users get. */
#ifndef STOKER_BASE_ERROR_H
#define STOKER_BASE_ERROR_H

#include <stdarg.h>

#include <stoker/core.h>

#define STKI_PRINTF(format_index, first_index)                                                     \
    __attribute__((format(printf, format_index, first_index)))

/* Returns from the calling function unless `expression` gives STK_OK. */
#define STKI_TRY(expression)                                                                       \
    do {                                                                                           \
        stk_status tried_status = (expression);                                                    \
        if (tried_status != STK_OK) {                                                              \
            return tried_status;                                                                   \
        }                                                                                          \
    } while (0)

/* Room for the longest path and a sentence about it. */
enum {
    STKI_TEXT_SIZE = 4096 + 512
};

typedef struct stki_failure {
    stk_status status;
    int32_t os_error;
    char cause[STKI_TEXT_SIZE];
} stki_failure;

/* Use the macros below. The arguments may include `failure->cause`, to add to it. */
void stki_failure_set(stki_failure *failure, stk_status status, int os_error, const char *format,
                      ...) STKI_PRINTF(4, 5);

/* Each fills in `failure` and gives the status: `return stki_fail(...)`. They are macros so that
 * the compiler and the analyser can see that the result is not STK_OK. */
#define stki_fail(failure, status, ...)                                                            \
    (stki_failure_set((failure), (status), 0, __VA_ARGS__), (stk_status)(status))
#define stki_fail_memory(failure) stki_fail((failure), STK_E_NOMEM, "out of memory")
/* Appends the system's text for `os_error`. */
#define stki_fail_system(failure, os_error, ...)                                                   \
    (stki_failure_set((failure), STK_E_IO, (os_error), __VA_ARGS__), (stk_status)STK_E_IO)

/* Takes the user info and the query out of each HTTP URL in `text`. Every failure passes here. */
void stki_redact_urls(char *text);

/* Never NULL: with no memory, it gives stki_error_no_memory. `stage` and `origin` may be NULL. */
stk_error *stki_error_new(const stki_failure *failure, const char *stage, const char *origin,
                          int64_t record);
stk_error *stki_error_copy(const stk_error *error);

/* Makes `error` the failure, frees it, and gives its status. */
stk_status stki_fail_with(stki_failure *failure, stk_error *error);

/* For public functions with an `stk_error **`: sets it if `status` is an error, and returns that.
 */
stk_status stki_error_hand_over(stk_status status, const stki_failure *failure, stk_error **error);

#define STKI_CONSTANT_ERROR(error_status, text)                                                    \
    {                                                                                              \
        .struct_size = sizeof(stk_error), .message = (text), .stage = "", .origin = "",            \
        .cause = (text), .record = -1, .status = (error_status)                                    \
    }

/* stk_error_free() knows to leave this alone. */
extern const stk_error stki_error_no_memory;

#endif
