#include "pipeline/sources/formats.h"

#include <string.h>

#include "lib/base/arith.h"
#include "lib/storage/folder.h"
#include "pipeline/signature.h"

#define ADDRESS(name) &stki_format_##name,
static const stki_format *const formats[] = {STKI_EACH_FORMAT(ADDRESS)};

static const stki_signature foreign_signatures[] = {
    STKI_SIGNATURE(0, "PK\5\6", "an empty zip archive"),
    STKI_SIGNATURE(0, "ARROW1\0", "an Arrow file, which Stoker does not read"),
    STKI_SIGNATURE(0, "\x89HDF\r\n", "an HDF5 file; save its arrays as .npy"),
    STKI_SIGNATURE(0, "MATLAB 5.0 MAT", "a MATLAB file; save its arrays as .npy"),
    STKI_SIGNATURE(0, "MATLAB 7.3 MAT", "a MATLAB file; save its arrays as .npy"),
    STKI_SIGNATURE(0, "SQLite format 3\0", "an SQLite database; export it as CSV"),
    STKI_SIGNATURE(0, "\x0a\x23\xd7\xce", "an MXNet RecordIO file, which Stoker does not read"),
    STKI_SIGNATURE(0, "\x80\2}", "a Python pickle; for CIFAR, use the binary version"),
    STKI_SIGNATURE(0, "\x80\4\x95", "a Python pickle; save its arrays as .npy"),
    STKI_SIGNATURE(0, "\x80\5\x95", "a Python pickle; save its arrays as .npy"),
    STKI_SIGNATURE(4, "1AY&SY", "compressed with bzip2; decompress it"),
    STKI_SIGNATURE(0, "\3757zXZ\0", "compressed with xz; decompress it"),
    STKI_SIGNATURE(0, "\x28\xb5\x2f\xfd", "compressed twice; decompress it"),
    STKI_SIGNATURE(0, "7z\xbc\xaf\x27\x1c", "a 7-Zip archive; unpack it"),
    STKI_SIGNATURE(0, "Rar!\x1a\7", "a RAR archive; unpack it"),
    STKI_SIGNATURE(0, "version https://git-lfs", "a Git LFS pointer; run `git lfs pull`"),
};

static const stki_format *format_at(int32_t index)
{
    return (size_t)index < STKI_COUNT(formats) ? formats[index] : NULL;
}

const char *stk_format_name(int32_t index)
{
    const stki_format *format = format_at(index);
    return format ? format->name : NULL;
}

/* Ends the cause with the names of all formats. */
static stk_status list_formats(stk_status status, stki_failure *failure)
{
    for (int32_t index = 0; format_at(index); index++) {
        stki_failure_set(failure, status, 0, "%s%s %s", failure->cause,
                         index == 0 ? "; the formats are" : ",", format_at(index)->name);
    }
    return status;
}

stk_status stki_format_by_name(const char *name, const stki_format **format, stki_failure *failure)
{
    for (int32_t index = 0; (*format = format_at(index)) != NULL; index++) {
        if (strcmp((*format)->name, name) == 0) {
            return STK_OK;
        }
    }
    return list_formats(stki_fail(failure, STK_E_INVALID, "there is no format \"%.200s\"", name),
                        failure);
}

static stk_status refuse_foreign_file(const char *path, stki_input *input, stki_failure *failure)
{
    size_t size;
    const uint8_t *bytes = stki_input_peek(input, &size);
    if (size == 0) {
        return stki_fail(failure, STK_E_DATA, "%s is empty", path);
    }
    const char *meaning =
        stki_signature_find(foreign_signatures, STKI_COUNT(foreign_signatures), bytes, size);
    return meaning ? stki_fail(failure, STK_E_UNSUPPORTED, "%s is %s", path, meaning) : STK_OK;
}

static stk_status refuse_foreign_folder(const char *path, stki_failure *failure)
{
    stki_listing listing;
    stk_status status = stki_folder_list(path, &listing, failure);
    bool has_current = false;
    bool has_manifest = false;
    for (size_t index = 0; index < listing.count; index++) {
        const char *name = listing.entries[index].name;
        has_current |= strcmp(name, "CURRENT") == 0;
        has_manifest |= strncmp(name, "MANIFEST-", strlen("MANIFEST-")) == 0;
    }
    if (status == STK_OK && listing.count == 0) {
        status = stki_fail(failure, STK_E_DATA, "the folder %s is empty", path);
    } else if (status == STK_OK && has_current && has_manifest) {
        status = stki_fail(failure, STK_E_UNSUPPORTED,
                           "%s is a LevelDB database; convert it to LMDB", path);
    }
    stki_listing_free(&listing);
    return status;
}

/* Gives STK_END if none of those that guess, or of those that do not, recognises the path. */
static stk_status ask_formats(bool guessing, const char *path, stki_input *input,
                              const stki_format **format, stki_failure *failure)
{
    for (int32_t index = 0; (*format = format_at(index)) != NULL; index++) {
        if ((*format)->guesses != guessing || !(input || (*format)->takes_folders)) {
            continue;
        }
        bool fits = (*format)->recognise(path, input);
        if (*format == &stki_format_folder && !input) {
            STKI_TRY(stki_folder_has_image(path, false, &fits, failure));
        }
        if (fits) {
            return STK_OK;
        }
    }
    return STK_END;
}

/* Small ids have bytes that no text has, unless it is in UTF-16, which would say so. */
static bool may_be_tokens(const char *path, stki_input *input)
{
    size_t size;
    const uint8_t *bytes = stki_input_peek(input, &size);
    return stki_has_extension(path, "bin") && size >= 2 && memchr(bytes, 0, size) &&
           memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0;
}

stk_status stki_format_recognise(const char *path, stki_input *input, const stki_format **format,
                                 stki_failure *failure)
{
    stk_status status = ask_formats(false, path, input, format, failure);
    if (status == STK_END) {
        STKI_TRY(input ? refuse_foreign_file(path, input, failure)
                       : refuse_foreign_folder(path, failure));
        status = ask_formats(true, path, input, format, failure);
    }
    if (input && (status == STK_END || *format == &stki_format_text) &&
        may_be_tokens(path, input)) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s has no header that says what it holds; for bare token ids, pass "
                         "--token-dtype u16 or u32",
                         path);
    }
    if (status != STK_END) {
        return status;
    }
    if (!input) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "the folder %s holds no images, texts, shards or LMDB database; if the "
                         "data is a file in it, pass that file",
                         path);
    }
    return list_formats(
        stki_fail(failure, STK_E_UNSUPPORTED, "the content of %s is not recognised", path),
        failure);
}
