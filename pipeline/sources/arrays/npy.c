/* NumPy's .npy, versions 1 to 3. Its header is a Python dictionary, such as
 * {'descr': '<f4', 'fortran_order': False, 'shape': (100, 3), } */
#include <endian.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/sources/arrays/array_source.h"

#define MAGIC "\x93NUMPY"

enum {
    VERSION_OFFSET = 6,
    LENGTH_OFFSET = 8,
    NEWEST_VERSION = 3,
    LONGEST_SHOWN_TYPE = 32
};

static const struct {
    char kind;
    stk_dtype dtype;
} types[] = {
    {'b', STK_BOOL}, {'u', STK_U8},  {'u', STK_U16}, {'u', STK_U32}, {'u', STK_U64}, {'i', STK_I8},
    {'i', STK_I16},  {'i', STK_I32}, {'i', STK_I64}, {'f', STK_F16}, {'f', STK_F32}, {'f', STK_F64},
};

/* What is left of the header, or of a string in it. */
typedef struct header_text {
    const char *next;
    const char *end;
} header_text;

static void skip_spaces(header_text *text)
{
    while (text->next < text->end && *text->next && strchr(" \t\r\n", *text->next)) {
        text->next++;
    }
}

static bool take(header_text *text, const char *token)
{
    skip_spaces(text);
    size_t length = strlen(token);
    bool is_there =
        (size_t)(text->end - text->next) >= length && memcmp(text->next, token, length) == 0;
    text->next += is_there ? length : 0;
    return is_there;
}

static bool take_string(header_text *text, header_text *string)
{
    if (!take(text, "'") && !take(text, "\"")) {
        return false;
    }
    const char *close = memchr(text->next, text->next[-1], (size_t)(text->end - text->next));
    if (!close) {
        return false;
    }
    *string = (header_text){text->next, close};
    text->next = close + 1;
    return true;
}

static bool take_number(header_text *text, int64_t *number)
{
    skip_spaces(text);
    const char *start = text->next;
    for (*number = 0; text->next < text->end && *text->next >= '0' && *text->next <= '9';
         text->next++) {
        *number = stki_add_capped(stki_multiply_capped(*number, 10), *text->next - '0');
    }
    return text->next > start;
}

static bool is_exactly(header_text string, const char *word)
{
    return take(&string, word) && string.next == string.end;
}

static stk_status damaged(stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "the .npy header is damaged");
}

static bool find_type(char kind, int64_t size, stki_array *array)
{
    array->item_size = size;
    if (kind == 'S') {
        array->dtype = STKI_DTYPE_BYTE_STRING;
        array->is_swapped = false;
    } else if (kind == 'U') {
        array->dtype = STKI_DTYPE_UTF32_STRING;
        array->item_size = stki_multiply_capped(size, sizeof(uint32_t));
    }
    for (size_t row = 0; row < STKI_COUNT(types); row++) {
        if (types[row].kind == kind && (int64_t)stk_dtype_size(types[row].dtype) == size) {
            array->dtype = types[row].dtype;
        }
    }
    return array->dtype != 0 && size > 0;
}

static stk_status parse_type(header_text *text, stki_array *array, stki_failure *failure)
{
    header_text type;
    if (take(text, "[")) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "the array is structured; save each field as an array of its own");
    }
    if (!take_string(text, &type)) {
        return damaged(failure);
    }
    const header_text whole = type;
    array->is_swapped = take(&type, BYTE_ORDER == LITTLE_ENDIAN ? ">" : "<");
    if (!array->is_swapped && type.next < type.end && strchr("<>|=", *type.next)) {
        type.next++;
    }
    if (type.next == type.end) {
        return damaged(failure);
    }
    char kind = *type.next++;
    int64_t size;
    if (take_number(&type, &size) && type.next == type.end && find_type(kind, size, array)) {
        return STK_OK;
    }
    const char *meaning = kind == 'O'                  ? " (pickled Python objects)"
                          : kind == 'c'                ? " (complex numbers)"
                          : kind == 'M' || kind == 'm' ? " (times)"
                                                       : "";
    return stki_fail(failure, STK_E_UNSUPPORTED, "the type %.*s%s cannot be read",
                     (int)stki_min(whole.end - whole.next, LONGEST_SHOWN_TYPE), whole.next,
                     meaning);
}

static stk_status parse_order(header_text *text, stki_array *array, stki_failure *failure)
{
    array->is_column_major = take(text, "True");
    return array->is_column_major || take(text, "False") ? STK_OK : damaged(failure);
}

static stk_status parse_shape(header_text *text, stki_array *array, stki_failure *failure)
{
    if (!take(text, "(")) {
        return damaged(failure);
    }
    if (take(text, ")")) {
        return stki_fail(failure, STK_E_DATA, "it holds a single value, and so has no rows");
    }
    for (int32_t axis = -1; axis < STKI_ARRAY_MOST_AXES; axis++) {
        if (!take_number(text, axis < 0 ? &array->rows : &array->shape[axis])) {
            break;
        }
        array->ndim = axis + 1;
        take(text, "L"); /* as Python 2 wrote it */
        bool has_comma = take(text, ",");
        if (take(text, ")")) {
            return STK_OK;
        }
        if (!has_comma) {
            break;
        }
    }
    return damaged(failure);
}

static stk_status parse_dictionary(header_text text, stki_array *array, stki_failure *failure)
{
    static const struct {
        const char *name;
        stk_status (*parse)(header_text *text, stki_array *array, stki_failure *failure);
    } keys[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    bool is_seen[STKI_COUNT(keys)] = {false};
    for (size_t entry = 0; entry < STKI_COUNT(keys); entry++) {
        header_text name;
        if (!take(&text, entry == 0 ? "{" : ",") || !take_string(&text, &name) ||
            !take(&text, ":")) {
            return damaged(failure);
        }
        size_t key = 0;
        while (key < STKI_COUNT(keys) && !is_exactly(name, keys[key].name)) {
            key++;
        }
        if (key == STKI_COUNT(keys) || is_seen[key]) {
            return damaged(failure);
        }
        is_seen[key] = true;
        STKI_TRY(keys[key].parse(&text, array, failure));
    }
    take(&text, ",");
    bool is_closed = take(&text, "}");
    /* Anything but padding here means that the header's length is wrong, and so the data's place.
     */
    skip_spaces(&text);
    return is_closed && text.next == text.end ? STK_OK : damaged(failure);
}

bool stki_npy_has_signature(const uint8_t *bytes, size_t size)
{
    return size >= strlen(MAGIC) && memcmp(bytes, MAGIC, strlen(MAGIC)) == 0;
}

stk_status stki_npy_parse(const uint8_t *bytes, size_t size, stki_array *array,
                          int64_t *header_size, stki_failure *failure)
{
    if (!stki_npy_has_signature(bytes, size)) {
        return stki_fail(failure, STK_E_DATA, "it is not a .npy file");
    }
    if (size < LENGTH_OFFSET + sizeof(uint32_t)) {
        return stki_fail(failure, STK_E_DATA, "the .npy header is cut short");
    }
    int version = bytes[VERSION_OFFSET];
    if (version < 1 || version > NEWEST_VERSION) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "version %d of .npy is unknown", version);
    }
    size_t start = LENGTH_OFFSET + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    size_t length = version == 1 ? stki_load_le16(bytes + LENGTH_OFFSET)
                                 : stki_load_le32(bytes + LENGTH_OFFSET);
    if (length > size - start) {
        return stki_fail(failure, STK_E_DATA, "the .npy header is cut short, or over 64 KiB long");
    }
    *header_size = (int64_t)(start + length);
    const char *text = (const char *)bytes + start;
    return parse_dictionary((header_text){text, text + length}, array, failure);
}

static bool recognise(const char *path, stki_input *first)
{
    (void)path;
    size_t size;
    const uint8_t *bytes = stki_input_peek(first, &size);
    return stki_npy_has_signature(bytes, size);
}

static stk_status add_file(stki_array_source *source, stki_input *input, const stk_files_opts *opts,
                           stki_failure *failure)
{
    (void)opts;
    return stki_array_source_load(source, &source->data, input, stki_npy_parse, failure);
}

static stk_dataset *open_npy(const char *const *paths, int64_t count, stki_input *first,
                             const stk_files_opts *opts)
{
    return stki_open_arrays(&(stki_array_format){"npy", add_file, true}, paths, count, first, opts);
}

const stki_format stki_format_npy = {
    .name = "npy",
    .options = STKI_OPTION_CLASSES | STKI_OPTION_LABELS | STKI_OPTION_LABEL_DTYPE,
    .recognise = recognise,
    .open = open_npy,
};
