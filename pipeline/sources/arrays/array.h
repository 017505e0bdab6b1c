/* An array as a file stores it. Its first axis counts the rows, which are the samples. */
#ifndef STOKER_PIPELINE_SOURCES_ARRAYS_ARRAY_H
#define STOKER_PIPELINE_SOURCES_ARRAYS_ARRAY_H

#include "lib/storage/mapping.h"

enum {
    STKI_ARRAY_MOST_AXES = 64
};

/* Fixed-width strings padded with zeros, which only labels may be. They stand in for a dtype. */
enum {
    STKI_DTYPE_BYTE_STRING = -1,
    STKI_DTYPE_UTF32_STRING = -2
};

typedef struct stki_array {
    const uint8_t *data;
    int64_t rows;
    int64_t row_bytes;
    /* From a row's first item to that of the next, in bytes. */
    int64_t row_stride;
    int64_t item_size;
    stk_dtype dtype;
    bool is_swapped;
    bool is_column_major;
    /* Of one row. */
    int32_t ndim;
    int64_t shape[STKI_ARRAY_MOST_AXES];
    /* Empty if the bytes belong to another array. */
    stki_mapping mapping;
    /* Where its own file starts in that, if it is a member of an archive. */
    size_t file_start;
    /* With no `data`, the rows are read by range from this file, from `data_offset` on. */
    stki_file file;
    int64_t data_offset;
} stki_array;

/* Reads a header from the start of a file, and gives its size. It sets `rows`, the type, the two
 * orders and the shape. The caller adds the path to a failure. */
typedef stk_status (*stki_header_parser)(const uint8_t *bytes, size_t size, stki_array *array,
                                         int64_t *header_size, stki_failure *failure);

stk_status stki_npy_parse(const uint8_t *bytes, size_t size, stki_array *array,
                          int64_t *header_size, stki_failure *failure);
stk_status stki_idx_parse(const uint8_t *bytes, size_t size, stki_array *array,
                          int64_t *header_size, stki_failure *failure);
bool stki_npy_has_signature(const uint8_t *bytes, size_t size);
bool stki_idx_has_signature(const uint8_t *bytes, size_t size);

/* Loads the array that `input` holds. `*has_surplus` tells that more bytes follow it. Free the
 * mapping also after a failure. With `may_stay`, a large array that cannot be mapped stays in its
 * file, which borrows the input's path. */
stk_status stki_array_load(stki_input *input, stki_header_parser parse, bool may_stay,
                           stki_array *array, bool *has_surplus, stki_failure *failure);

/* The same for a file that lies at `bytes`. */
stk_status stki_array_in_memory(const uint8_t *bytes, size_t size, stki_header_parser parse,
                                stki_array *array, stki_failure *failure);

/* Whether the rows can be used where they lie: aligned, in native byte order and in C order. */
bool stki_array_is_native(const stki_array *array);

/* Puts a row that is in C order into native byte order. */
void stki_array_swap_row(const stki_array *array, uint8_t *row);

/* Copies a row out, in native byte order and C order. */
void stki_array_copy_row(const stki_array *array, int64_t row, void *output);

bool stki_array_has_same_rows(const stki_array *left, const stki_array *right);

#endif
