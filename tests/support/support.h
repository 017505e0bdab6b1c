/* What most tests need: cmocka, files in a temporary folder, and checks on errors. */
#ifndef STOKER_TESTS_SUPPORT_H
#define STOKER_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stoker/stoker.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FIELDS(...) ((const stk_field *const[]){__VA_ARGS__, NULL})
#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

/* Fails the test unless `condition` holds. Unlike cmocka's checks, the analyser understands it. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s", #condition);                                                            \
            __builtin_unreachable();                                                               \
        }                                                                                          \
    } while (0)

/* A path in this process's temporary folder, whose parent folders exist. The folder and the string
 * go away at exit. */
const char *temporary_path(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Both return `path`. */
const char *write_file(const char *path, const void *data, size_t size);
const char *write_text(const char *path, const char *text);

/* The whole file with a terminator after it; free() it. */
void *read_file(const char *path, size_t *size);

/* A path in the folder that STOKER_TEST_DATA names. Skips the test if that is not set. */
const char *real_data_path(const char *name);

/* Whether this runs under qemu-user, which ignores madvise() and has a thread of its own. */
bool is_emulated(void);

/* Fails unless `error` has `status`, and `text` somewhere in its message. */
void assert_error(const stk_error *error, stk_status status, const char *text);

/* The same for the error of `dataset`, which it releases. */
void assert_refused(stk_dataset *dataset, stk_status status, const char *text);

/* Opens `dataset`, releases it, and fails the test if opening failed. */
stk_iter *open_iter(stk_dataset *dataset, const stk_iter_opts *opts);

/* The next batch, or NULL at the end. Fails the test on an error. */
stk_batch *next_batch(stk_iter *iter);

/* A field's data. Fails the test if there is no such field. */
void *batch_data(const stk_batch *batch, const char *name);

#endif
