/* The bytes of a file or a pipe in sequence, decompressed if they are gzip, zlib or zstd. */
#ifndef STOKER_LIB_STORAGE_INPUT_H
#define STOKER_LIB_STORAGE_INPUT_H

#include <stdbool.h>

#include "lib/storage/cancel.h"

enum {
    STKI_INPUT_PEEK_SIZE = 64 * 1024
};

typedef struct stki_input stki_input;

/* "-" is standard input. Every failure here names the path; damage to compressed data is
 * STK_E_DATA. */
stk_status stki_input_open(const char *path, stki_input **input, stki_failure *failure);
/* Once `cancel` is set, opening and reading give STK_E_CANCELLED, however silent a pipe is. */
stk_status stki_input_open_cancellable(const char *path, const stki_cancel *cancel,
                                       stki_input **input, stki_failure *failure);
void stki_input_set_cancel(stki_input *input, const stki_cancel *cancel);
/* NULL is fine. */
void stki_input_close(stki_input *input);

const char *stki_input_path(const stki_input *input);
/* It is not a regular file, so it can be read only once. */
bool stki_input_is_pipe(const stki_input *input);
/* The size of a regular file that is not compressed; else -1. */
int64_t stki_input_size(const stki_input *input);
/* How many bytes have been consumed. */
int64_t stki_input_offset(const stki_input *input);

/* The first STKI_INPUT_PEEK_SIZE bytes, or all if there are fewer. Only before any read or skip. */
const uint8_t *stki_input_peek(const stki_input *input, size_t *size);

/* `*got` is less than `size` only at the end. */
stk_status stki_input_read(stki_input *input, void *buffer, size_t size, size_t *got,
                           stki_failure *failure);
/* Waits for no more than one byte. `*got` is 0 only at the end. */
stk_status stki_input_read_some(stki_input *input, void *buffer, size_t size, size_t *got,
                                stki_failure *failure);
stk_status stki_input_skip(stki_input *input, int64_t size, int64_t *skipped,
                           stki_failure *failure);

/* Reads into a malloc()ed buffer that grows as bytes arrive, so a false `size` costs no memory. */
stk_status stki_input_read_growing(stki_input *input, uint8_t **buffer, size_t *capacity,
                                   size_t size, size_t *got, stki_failure *failure);

/* To look further ahead than a peek: after `hold`, which comes before any read or skip, all that is
 * consumed stays in memory, and `rewind` goes back to the start. Both may then be used again. */
void stki_input_hold(stki_input *input);
void stki_input_rewind(stki_input *input);

#endif
