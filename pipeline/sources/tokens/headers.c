/* Finds the tokens in a file: by llm.c's header, by that of .npy, by Megatron's index, or by the
 * caller's word. */
#include <inttypes.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/base/element.h"
#include "pipeline/sources/arrays/array.h"
#include "pipeline/sources/tokens/token_set.h"

enum {
    HEAD_BYTES = 4096,
    LLMC_HEADER_BYTES = 1024,
    LLMC_WORD = 4,
    LLMC_VERSION_AT = 4,
    LLMC_COUNT_AT = 8,
    /* Far beyond any vocabulary, while two u16 ids that are read as one nearly always pass it. */
    UNLIKELY_ID = 1 << 22,
    FEWEST_TO_JUDGE = 32
};

typedef struct llmc_kind {
    uint32_t magic;
    uint32_t version;
    stk_dtype dtype;
} llmc_kind;

static const llmc_kind llmc_kinds[] = {{20240520, 1, STK_U16}, {20240801, 7, STK_U32}};

static const llmc_kind *find_llmc_kind(const uint8_t *bytes, size_t size)
{
    for (size_t kind = 0; size >= LLMC_WORD && kind < STKI_COUNT(llmc_kinds); kind++) {
        if (stki_load_le32(bytes) == llmc_kinds[kind].magic) {
            return &llmc_kinds[kind];
        }
    }
    return NULL;
}

bool stki_llmc_has_signature(const uint8_t *bytes, size_t size)
{
    return find_llmc_kind(bytes, size) != NULL;
}

static stk_status read_llmc(stki_token_file *file, const uint8_t *head, size_t size,
                            stki_failure *failure)
{
    const llmc_kind *kind = find_llmc_kind(head, size);
    if (size < LLMC_HEADER_BYTES) {
        return stki_fail(failure, STK_E_DATA, "%s is cut short within its header", file->file.name);
    }
    uint32_t version = stki_load_le32(head + LLMC_VERSION_AT);
    if (version != kind->version) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s has llm.c's header with version %" PRIu32 ", and only %" PRIu32
                         " is known for its magic number",
                         file->file.name, version, kind->version);
    }
    file->dtype = kind->dtype;
    file->offset = LLMC_HEADER_BYTES;
    file->count = stki_load_le32(head + LLMC_COUNT_AT);
    return STK_OK;
}

static stk_status read_npy(stki_token_file *file, const uint8_t *head, size_t size,
                           stki_failure *failure)
{
    stki_array array = {0};
    stk_status status = stki_npy_parse(head, size, &array, &file->offset, failure);
    if (status != STK_OK) {
        return stki_fail(failure, status, "%s: %s", file->file.name, failure->cause);
    }
    const char *obstacle =
        array.ndim > 0 ? "has more than one axis; read its rows as \"npy\""
        : array.dtype < 0 || array.dtype == STK_BOOL || stki_dtype_is_real(array.dtype)
            ? "does not hold whole numbers"
        : array.is_swapped && array.item_size > 1 ? "is big-endian"
                                                  : NULL;
    file->dtype = array.dtype;
    file->count = array.rows;
    return obstacle ? stki_fail(failure, STK_E_UNSUPPORTED, "%s is no file of tokens: it %s",
                                file->file.name, obstacle)
                    : STK_OK;
}

/* Read as u32, ids of 16 bits are huge; read as u16, every second half of small ids is 0 or so. */
static stk_status doubt_type(stki_token_set *set, const stki_token_file *file, const uint8_t *head,
                             size_t size, stki_failure *failure)
{
    size_t words = size / sizeof(uint32_t);
    size_t unlikely = 0;
    size_t small = 0;
    for (size_t word = 0; word < words; word++) {
        uint32_t id = stki_load_le32(head + word * sizeof id);
        unlikely += id >= UNLIKELY_ID;
        small += id > 0 && id <= UINT16_MAX;
    }
    bool is_narrow = file->dtype == STK_U16;
    bool is_doubtful = is_narrow ? unlikely == 0 && small > words / 4 : unlikely > words / 2;
    if (words < FEWEST_TO_JUDGE || !is_doubtful || set->warnings.count > 0) {
        return STK_OK;
    }
    return stki_texts_add(&set->warnings, failure,
                          "read as %s, %s in %s; the type may be --token-dtype %s",
                          stk_dtype_name(file->dtype),
                          is_narrow ? "every second id is tiny" : "most ids are in the millions",
                          file->file.name, is_narrow ? "u32" : "u16");
}

static stk_status read_bare(stki_token_set *set, stki_token_file *file, const uint8_t *head,
                            size_t size, stk_dtype given, stki_failure *failure)
{
    const char *name = file->file.name;
    if (stki_has_extension(name, "gz") || stki_has_extension(name, "zst")) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s is compressed, and tokens are read by their place; decompress it",
                         name);
    }
    if (!given) {
        return stki_fail(failure, STK_E_INVALID,
                         "%s has no header and no .idx beside it; if it holds bare tokens, pass "
                         "--token-dtype u16 or u32",
                         name);
    }
    int64_t each = (int64_t)stk_dtype_size(given);
    if (file->file.info.size % each != 0) {
        return stki_fail(failure, STK_E_DATA,
                         "%s has %" PRId64 " bytes, which is no whole number of %s tokens", name,
                         file->file.info.size, stk_dtype_name(given));
    }
    file->dtype = given;
    file->count = file->file.info.size / each;
    return doubt_type(set, file, head, size, failure);
}

static stk_status read_header(stki_token_set *set, stki_token_file *file, stk_dtype given,
                              stki_failure *failure)
{
    uint8_t head[HEAD_BYTES];
    size_t size = (size_t)stki_min(HEAD_BYTES, file->file.info.size);
    STKI_TRY(stki_file_read(&file->file, head, size, 0, NULL, failure));
    if (stki_llmc_has_signature(head, size)) {
        return read_llmc(file, head, size, failure);
    }
    return stki_npy_has_signature(head, size) ? read_npy(file, head, size, failure)
                                              : read_bare(set, file, head, size, given, failure);
}

static stk_status open_file(stki_token_set *set, stki_file *file, const char *name,
                            stki_failure *failure)
{
    char folder[PATH_MAX] = "";
    if (!stki_path_is_absolute(name)) {
        stki_working_folder(folder);
    }
    STKI_TRY(stki_texts_add(&set->paths, failure, "%s%s", folder, name));
    const char *path = set->paths.items[set->paths.count - 1];
    if (strcmp(name, "-") == 0 || (stki_exists(path) && !stki_is_file(path))) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s is no ordinary file, and tokens are read by their place", name);
    }
    set->is_remote |= stki_is_remote(path);
    return stki_file_open(file, path, path + strlen(folder), NULL, failure);
}

static stk_status check_size(const stki_token_file *file, stk_dtype given, stki_failure *failure)
{
    if (given && given != file->dtype) {
        return stki_fail(failure, STK_E_INVALID, "%s says that its tokens are %s, not %s",
                         file->file.name, stk_dtype_name(file->dtype), stk_dtype_name(given));
    }
    int64_t needed = stki_add_capped(file->offset, stki_multiply_capped(file->count, file->size));
    if (needed != file->file.info.size) {
        return stki_fail(failure, STK_E_DATA,
                         "%s is %s: %" PRId64 " tokens of %s make %" PRId64
                         " bytes, and it has %" PRId64,
                         file->file.name, needed > file->file.info.size ? "cut short" : "too long",
                         file->count, stk_dtype_name(file->dtype), needed, file->file.info.size);
    }
    return STK_OK;
}

/* Ids are compared as unsigned numbers, among which the negative ones are the upper half. */
static uint64_t limit_ids(const stki_token_set *set, stk_dtype dtype)
{
    int64_t most = dtype == STK_I8 ? INT8_MAX : dtype == STK_I16 ? INT16_MAX : INT32_MAX;
    return (uint64_t)(set->vocabulary_size ? stki_min(set->vocabulary_size, most + 1) : most + 1);
}

stk_status stki_token_set_add(stki_token_set *set, const char *path, stk_dtype given,
                              stki_failure *failure)
{
    stki_token_file *file = &set->files[set->file_count++];
    char tokens[PATH_MAX];
    char index[PATH_MAX];
    bool is_pair = stki_megatron_find_pair(path, tokens, index);
    STKI_TRY(is_pair ? open_file(set, &file->index, index, failure) : STK_OK);
    STKI_TRY(open_file(set, &file->file, is_pair ? tokens : path, failure));
    STKI_TRY(is_pair ? stki_megatron_read_header(file, failure)
                     : read_header(set, file, given, failure));
    stki_file_keep(&file->file);
    if (is_pair) {
        stki_file_keep(&file->index);
    }
    file->size = (int64_t)stk_dtype_size(file->dtype);
    file->id_limit = limit_ids(set, file->dtype);
    return check_size(file, given, failure);
}
