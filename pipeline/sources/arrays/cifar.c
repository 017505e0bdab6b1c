/* The binary versions of CIFAR-10 and CIFAR-100. There is no header: a record is one label byte, or
 * a coarse and a fine one, and then the red, green and blue planes of a 32x32 image. */
#include <inttypes.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/sources/arrays/array_source.h"

enum {
    CHANNELS = 3,
    SIDE = 32,
    IMAGE_BYTES = CHANNELS * SIDE * SIDE,
    /* The share of records, one in this many, that may have a damaged label. */
    DAMAGE_TOLERANCE = 8,
    DARK = 20
};

typedef struct cifar_variant {
    const char *name;
    int64_t label_count;
    int64_t limits[2];
} cifar_variant;

static const cifar_variant variants[] = {{"CIFAR-10", 1, {10}}, {"CIFAR-100", 2, {20, 100}}};

static int64_t record_bytes(const cifar_variant *variant)
{
    return variant->label_count + IMAGE_BYTES;
}

static bool has_likely_labels(const cifar_variant *variant, const uint8_t *bytes, size_t size)
{
    int64_t records = stki_min((int64_t)size, STKI_INPUT_PEEK_SIZE) / record_bytes(variant);
    int64_t wrong = 0;
    for (int64_t record = 0; record < records; record++) {
        const uint8_t *labels = bytes + record * record_bytes(variant);
        int64_t last = variant->label_count - 1;
        wrong += labels[0] >= variant->limits[0] || labels[last] >= variant->limits[last];
    }
    return records > 0 && wrong <= records / DAMAGE_TOLERANCE;
}

/* In a file of small numbers, any byte would pass for a label. */
static bool is_mostly_bright(const uint8_t *bytes, size_t size)
{
    size_t bright = 0;
    for (size_t offset = 0; offset < size; offset++) {
        bright += bytes[offset] >= DARK;
    }
    return 3 * bright > 2 * size;
}

/* `file_size` is -1 if it is unknown. Where the size does not bear the guess out, as in a file that
 * is gzipped or cut short, it takes more evidence. */
static const cifar_variant *guess_variant(const uint8_t *bytes, size_t size, int64_t file_size)
{
    const cifar_variant *end = variants + STKI_COUNT(variants);
    for (const cifar_variant *variant = variants; variant < end; variant++) {
        if (file_size % record_bytes(variant) == 0 && has_likely_labels(variant, bytes, size)) {
            return variant;
        }
    }
    for (const cifar_variant *variant = variants; variant < end; variant++) {
        if (size >= STKI_INPUT_PEEK_SIZE && has_likely_labels(variant, bytes, size) &&
            is_mostly_bright(bytes, STKI_INPUT_PEEK_SIZE)) {
            return variant;
        }
    }
    return NULL;
}

static bool recognise(const char *path, stki_input *first)
{
    (void)path;
    size_t size;
    const uint8_t *bytes = stki_input_peek(first, &size);
    int64_t file_size = size < STKI_INPUT_PEEK_SIZE ? (int64_t)size : stki_input_size(first);
    return guess_variant(bytes, size, file_size) != NULL;
}

static stk_status choose_variant(const stki_mapping *file, const char *path,
                                 const cifar_variant **variant, stki_failure *failure)
{
    int64_t size = (int64_t)file->size;
    *variant = guess_variant(file->bytes, file->size, size);
    for (size_t index = 0; index < STKI_COUNT(variants) && !*variant; index++) {
        *variant = size % record_bytes(&variants[index]) == 0 ? &variants[index] : NULL;
    }
    if (size == 0 || !*variant || size % record_bytes(*variant) != 0) {
        return stki_fail(failure, STK_E_DATA,
                         "%s is cut short or not CIFAR: %" PRId64
                         " bytes are no whole number of records",
                         path, size);
    }
    return STK_OK;
}

/* Which of a record's label bytes to use. */
static stk_status choose_label(stki_array_source *source, const cifar_variant *variant,
                               const char *path, const char *key, int64_t *which,
                               stki_failure *failure)
{
    /* Every record has its label, also where none is wanted. */
    key = key && strcmp(key, "none") == 0 ? NULL : key;
    bool is_coarse = key && strcmp(key, "coarse") == 0;
    if (key && (variant->label_count == 1 || (!is_coarse && strcmp(key, "fine") != 0))) {
        return stki_fail(failure, STK_E_INVALID,
                         "%s is %s; `label_key` can only be \"fine\" or \"coarse\", for CIFAR-100",
                         path, variant->name);
    }
    *which = is_coarse ? 0 : variant->label_count - 1;
    if (source->label_limit != 0 && source->label_limit != variant->limits[*which]) {
        return stki_fail(failure, STK_E_INVALID, "%s is %s, unlike the files before it", path,
                         variant->name);
    }
    if (source->label_limit == 0 && variant->label_count > 1 && !key) {
        STKI_TRY(
            stki_texts_add(&source->notes, failure,
                           "the label is CIFAR-100's fine one; `label_key` can be \"coarse\""));
    }
    source->label_limit = variant->limits[*which];
    return STK_OK;
}

static stk_status add_file(stki_array_source *source, stki_input *input, const stk_files_opts *opts,
                           stki_failure *failure)
{
    const char *path = stki_input_path(input);
    stki_mapping file;
    const cifar_variant *variant;
    int64_t which;
    if (stki_mapping_load(input, INT64_MAX, &file, failure) != STK_OK ||
        choose_variant(&file, path, &variant, failure) != STK_OK ||
        choose_label(source, variant, path, opts->label_key, &which, failure) != STK_OK) {
        stki_mapping_free(&file);
        return failure->status;
    }
    stki_array labels = {
        .data = file.bytes + which,
        .rows = (int64_t)file.size / record_bytes(variant),
        .row_bytes = 1,
        .row_stride = record_bytes(variant),
        .item_size = 1,
        .dtype = STK_U8,
    };
    stki_array images = labels;
    images.data = file.bytes + variant->label_count;
    images.row_bytes = IMAGE_BYTES;
    images.ndim = 3;
    images.shape[0] = CHANNELS;
    images.shape[1] = images.shape[2] = SIDE;
    images.mapping = file;
    STKI_TRY(stki_array_chain_add(&source->data, path, &images, failure));
    return stki_array_chain_add(&source->labels, path, &labels, failure);
}

static stk_dataset *open_cifar(const char *const *paths, int64_t count, stki_input *first,
                               const stk_files_opts *opts)
{
    return stki_open_arrays(&(stki_array_format){"cifar", add_file, false}, paths, count, first,
                            opts);
}

const stki_format stki_format_cifar = {
    .name = "cifar",
    .options = STKI_OPTION_CLASSES | STKI_OPTION_LABEL_KEY,
    .comes_in_shards = true,
    .recognise = recognise,
    .open = open_cifar,
};
