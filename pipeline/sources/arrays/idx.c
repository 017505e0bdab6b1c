/* IDX, the format of MNIST: two zero bytes, the type, the number of axes, their sizes and the
 * values, all big-endian. */
#include <endian.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/sources/arrays/array_source.h"

enum {
    TYPE_OFFSET = 2,
    AXES_OFFSET = 3,
    SIZES_OFFSET = 4,
    MOST_AXES = 8
};

static const stk_dtype types[] = {
    [0x08] = STK_U8,  [0x09] = STK_I8,  [0x0b] = STK_I16,
    [0x0c] = STK_I32, [0x0d] = STK_F32, [0x0e] = STK_F64,
};

bool stki_idx_has_signature(const uint8_t *bytes, size_t size)
{
    return size >= SIZES_OFFSET && bytes[0] == 0 && bytes[1] == 0 &&
           bytes[TYPE_OFFSET] < STKI_COUNT(types) && types[bytes[TYPE_OFFSET]] != 0 &&
           bytes[AXES_OFFSET] >= 1 && bytes[AXES_OFFSET] <= MOST_AXES;
}

static int64_t axis_size(const uint8_t *bytes, int32_t axis)
{
    return stki_load_be32(bytes + SIZES_OFFSET + (size_t)axis * sizeof(uint32_t));
}

stk_status stki_idx_parse(const uint8_t *bytes, size_t size, stki_array *array,
                          int64_t *header_size, stki_failure *failure)
{
    if (!stki_idx_has_signature(bytes, size)) {
        return stki_fail(failure, STK_E_DATA, "it is not an IDX file");
    }
    *header_size = SIZES_OFFSET + bytes[AXES_OFFSET] * (int64_t)sizeof(uint32_t);
    if ((int64_t)size < *header_size) {
        return stki_fail(failure, STK_E_DATA, "the IDX header is cut short");
    }
    array->dtype = types[bytes[TYPE_OFFSET]];
    array->item_size = (int64_t)stk_dtype_size(array->dtype);
    array->is_swapped = BYTE_ORDER != BIG_ENDIAN;
    array->rows = axis_size(bytes, 0);
    array->ndim = bytes[AXES_OFFSET] - 1;
    for (int32_t axis = 0; axis < array->ndim; axis++) {
        array->shape[axis] = axis_size(bytes, axis + 1);
    }
    return STK_OK;
}

static bool has_declared_size(const uint8_t *bytes, size_t size, int64_t file_size)
{
    stki_failure failure;
    stki_array array = {0};
    int64_t header_size;
    if (stki_idx_parse(bytes, size, &array, &header_size, &failure) != STK_OK) {
        return false;
    }
    int64_t total = array.rows * array.item_size;
    for (int32_t axis = 0; axis < array.ndim; axis++) {
        total = stki_multiply_capped(total, array.shape[axis]);
    }
    return total == file_size - header_size;
}

static bool recognise(const char *path, stki_input *first)
{
    size_t size;
    const uint8_t *bytes = stki_input_peek(first, &size);
    int64_t file_size = stki_input_size(first);
    /* A CIFAR file that starts with the label 0 and dark pixels has this signature by chance. */
    return stki_idx_has_signature(bytes, size) &&
           (file_size < 0 || has_declared_size(bytes, size, file_size) ||
            !stki_format_cifar.recognise(path, first));
}

static stk_status add_file(stki_array_source *source, stki_input *input, const stk_files_opts *opts,
                           stki_failure *failure)
{
    (void)opts;
    STKI_TRY(stki_array_source_load(source, &source->data, input, stki_idx_parse, failure));
    source->layout = source->data.parts[0].array.ndim == 2 ? STK_CONTENT_IMAGE_HWC : 0;
    return STK_OK;
}

static stk_dataset *open_idx(const char *const *paths, int64_t count, stki_input *first,
                             const stk_files_opts *opts)
{
    return stki_open_arrays(&(stki_array_format){"idx", add_file, true}, paths, count, first, opts);
}

const stki_format stki_format_idx = {
    .name = "idx",
    .options = STKI_OPTION_CLASSES | STKI_OPTION_LABELS | STKI_OPTION_LABEL_DTYPE,
    .recognise = recognise,
    .open = open_idx,
};
