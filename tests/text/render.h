/* Datasets written out as text, so that a test can state a whole result in one string. */
#ifndef STOKER_TESTS_TEXT_RENDER_H
#define STOKER_TESTS_TEXT_RENDER_H

#include "tests/support/support.h"

/* A line for each sample: its fields but `index`, parted by '|'. Bytes appear as they are, but
 * a NUL as '~', and numbers with spaces between. A bad sample is '!', the end of its origin after
 * the last slash, a space and its cause. Releases `dataset`; the text lasts until the next call. */
const char *render(stk_dataset *dataset);

/* Opens a file called "f" that holds `content`. */
stk_dataset *open_content(const char *content, const stk_files_opts *opts);

/* Fails unless `content` is taken for `format`, and renders as `expected`. */
void assert_reads(const char *format, const char *content, const stk_files_opts *opts,
                  const char *expected);

/* Fails unless a note of `dataset` holds `text`. Returns `dataset`. */
stk_dataset *assert_note(stk_dataset *dataset, const char *text);

/* Fails unless the class map is `names`, which ends with NULL. Returns `dataset`. */
stk_dataset *assert_classes(stk_dataset *dataset, const char *const *names);

#endif
