#include "pipeline/sources/arrays/array.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/arith.h"

enum {
    /* Up to this size, to read a file at once costs less than a request for each row. */
    LARGEST_LOADED = 1 << 20
};

/* Parses a header, and gives the size of the file that it describes. */
static stk_status measure(const uint8_t *start, size_t available, stki_header_parser parse,
                          stki_array *array, int64_t *size, stki_failure *failure)
{
    STKI_TRY(parse(start, available, array, &array->data_offset, failure));
    array->row_bytes = array->item_size;
    for (int32_t axis = 0; axis < array->ndim; axis++) {
        array->row_bytes = stki_multiply_capped(array->row_bytes, array->shape[axis]);
    }
    if (array->row_bytes == 0) {
        return stki_fail(failure, STK_E_DATA, "the rows hold no values");
    }
    array->is_swapped &= array->item_size > 1;
    array->is_column_major &= array->ndim > 0;
    array->row_stride = array->is_column_major ? array->item_size : array->row_bytes;
    *size =
        stki_add_capped(array->data_offset, stki_multiply_capped(array->rows, array->row_bytes));
    return STK_OK;
}

stk_status stki_array_in_memory(const uint8_t *bytes, size_t size, stki_header_parser parse,
                                stki_array *array, stki_failure *failure)
{
    int64_t needed;
    STKI_TRY(measure(bytes, size, parse, array, &needed, failure));
    array->data = bytes + array->data_offset;
    return needed <= (int64_t)size ? STK_OK
                                   : stki_fail(failure, STK_E_DATA, "the array is cut short");
}

stk_status stki_array_load(stki_input *input, stki_header_parser parse, bool may_stay,
                           stki_array *array, bool *has_surplus, stki_failure *failure)
{
    const char *path = stki_input_path(input);
    size_t peeked;
    const uint8_t *start = stki_input_peek(input, &peeked);
    int64_t size;
    stk_status status = measure(start, peeked, parse, array, &size, failure);
    if (status != STK_OK) {
        return stki_fail(failure, status, "%s: %s", path, failure->cause);
    }
    int64_t present = stki_input_size(input);
    bool stays =
        may_stay && !array->is_column_major && !stki_can_map(path) && present > LARGEST_LOADED;
    if (stays) {
        STKI_TRY(stki_file_open(&array->file, path, path, NULL, failure));
        stki_file_close(&array->file);
    } else {
        /* Asking for one byte more reaches the end, where gzip's checksum is. A plain file is
         * taken whole, so that its fingerprint is the same on every storage. */
        int64_t limit = stki_max(stki_add_capped(size, 1), present);
        STKI_TRY(stki_mapping_load(input, limit, &array->mapping, failure));
        present = (int64_t)array->mapping.size;
    }
    if (present < size) {
        return stki_fail(failure, STK_E_DATA,
                         "%s is cut short: its header needs %" PRId64
                         " bytes, but there are %" PRId64,
                         path, size, present);
    }
    *has_surplus = present > size;
    array->data = stays ? NULL : array->mapping.bytes + array->data_offset;
    return STK_OK;
}

bool stki_array_is_native(const stki_array *array)
{
    return !array->is_swapped && !array->is_column_major &&
           (uintptr_t)array->data % (uintptr_t)array->item_size == 0;
}

bool stki_array_has_same_rows(const stki_array *left, const stki_array *right)
{
    return left->dtype == right->dtype && left->ndim == right->ndim &&
           memcmp(left->shape, right->shape, (size_t)left->ndim * sizeof *left->shape) == 0;
}

/* `size` is a constant at each call, so that every copy becomes one move. */
static inline void gather_items(uint8_t *output, const uint8_t *input, int64_t count,
                                int64_t stride, size_t size)
{
    for (int64_t item = 0; item < count; item++) {
        memcpy(output + (size_t)item * size, input + item * stride, size);
    }
}

static void gather_line(uint8_t *output, const uint8_t *input, int64_t count, int64_t stride,
                        size_t size)
{
    if (size == sizeof(uint8_t)) {
        gather_items(output, input, count, stride, sizeof(uint8_t));
    } else if (size == sizeof(uint32_t)) {
        gather_items(output, input, count, stride, sizeof(uint32_t));
    } else if (size == sizeof(uint64_t)) {
        gather_items(output, input, count, stride, sizeof(uint64_t));
    } else {
        gather_items(output, input, count, stride, size);
    }
}

/* Writes the part of a column-major row from `axis` on, and returns the end of it. */
static uint8_t *gather(const stki_array *array, int32_t axis, const uint8_t *input, int64_t stride,
                       uint8_t *output)
{
    int64_t count = array->shape[axis];
    if (axis == array->ndim - 1) {
        gather_line(output, input, count, stride, (size_t)array->item_size);
        return output + count * array->item_size;
    }
    for (int64_t step = 0; step < count; step++) {
        output = gather(array, axis + 1, input + step * stride, stride * count, output);
    }
    return output;
}

#define SWAP_ALL(bits, bytes, size)                                                                \
    for (int64_t offset = 0; offset < (size); offset += (bits) / 8) {                              \
        uint##bits##_t item;                                                                       \
        memcpy(&item, (bytes) + offset, sizeof item);                                              \
        item = __builtin_bswap##bits(item);                                                        \
        memcpy((bytes) + offset, &item, sizeof item);                                              \
    }

void stki_array_swap_row(const stki_array *array, uint8_t *row)
{
    int64_t size = array->row_bytes;
    if (array->dtype == STKI_DTYPE_UTF32_STRING || array->item_size == sizeof(uint32_t)) {
        SWAP_ALL(32, row, size)
    } else if (array->item_size == sizeof(uint16_t)) {
        SWAP_ALL(16, row, size)
    } else {
        SWAP_ALL(64, row, size)
    }
}

void stki_array_copy_row(const stki_array *array, int64_t row, void *output)
{
    const uint8_t *first = array->data + row * array->row_stride;
    if (array->is_column_major) {
        gather(array, 0, first, array->rows * array->item_size, output);
    } else {
        memcpy(output, first, (size_t)array->row_bytes);
    }
    if (array->is_swapped) {
        stki_array_swap_row(array, output);
    }
}
