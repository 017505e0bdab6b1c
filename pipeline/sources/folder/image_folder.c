/* Image files: a folder with a sub-folder for each class, a flat folder, or single files. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "lib/storage/folder.h"
#include "pipeline/signature.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/common/format.h"
#include "pipeline/sources/folder/class_folders.h"
#include "pipeline/sources/folder/mask_folder.h"

/* "BM" alone could start a text, so the reserved zeros must follow the file's size. */
static bool is_bmp(const uint8_t *bytes, size_t size)
{
    const stki_signature start = STKI_SIGNATURE(0, "BM", "BMP");
    const stki_signature reserved = STKI_SIGNATURE(6, "\0\0\0\0", "BMP");
    return stki_signature_find(&start, 1, bytes, size) &&
           stki_signature_find(&reserved, 1, bytes, size);
}

static bool recognise(const char *path, stki_input *first)
{
    /* Searching a folder can fail, so stki_format_recognise() does that itself. */
    if (!first) {
        return false;
    }
    size_t size;
    const uint8_t *bytes = stki_input_peek(first, &size);
    return stki_has_image_extension(path) || is_bmp(bytes, size) ||
           stki_sure_image_format(bytes, size);
}

static stk_status add_folder(stki_file_list *list, const char *path, bool has_siblings,
                             const stk_files_opts *opts, stki_failure *failure)
{
    int64_t count_before = stki_file_list_count(list);
    STKI_TRY(stki_file_list_add_folder(list, path, has_siblings, stki_has_image_extension, opts,
                                       failure));
    if (stki_file_list_count(list) == count_before) {
        return stki_fail(failure, STK_E_DATA,
                         "%s holds no file with an image's extension, such as .jpg or .png", path);
    }
    return STK_OK;
}

/* The folder becomes the root, which keeps it out of the fingerprint. */
static stk_status add_file(stki_file_list *list, const char *path, stki_failure *failure)
{
    const char *name = stki_path_name(path);
    char root[PATH_MAX + 1];
    snprintf(root, sizeof root, "%.*s", (int)(name - path), path);
    STKI_TRY(stki_file_list_set_root(list, root, failure));
    stk_status status = stki_file_list_add(list, name, strlen(name), NULL, 0, failure);
    return status == STK_E_DATA ? stki_fail(failure, status, "%s: %s", path, failure->cause)
                                : status;
}

static stk_dataset *open_images(const char *const *paths, int64_t count, stki_input *first,
                                const stk_files_opts *opts)
{
    stki_failure failure;
    stki_file_list *list = stki_file_list_new(opts, true);
    stk_status status = list ? STK_OK : stki_fail_memory(&failure);
    if (first && stki_input_size(first) < 0) {
        status = stki_fail(&failure, STK_E_UNSUPPORTED,
                           "%s: an image cannot come from a pipe or a gzipped file", paths[0]);
    }
    stki_input_close(first);
    for (int64_t index = 0; index < count && status == STK_OK; index++) {
        status = stki_is_folder(paths[index])
                     ? add_folder(list, paths[index], count > 1, opts, &failure)
                     : add_file(list, paths[index], &failure);
    }
    stki_texts warnings = {0};
    if (status == STK_OK && opts->masks) {
        status = stki_add_mask_folder(list, paths, count, opts, &warnings, &failure);
    }
    if (status != STK_OK) {
        stki_file_list_free(list);
    }
    const stki_file_reader reader = {"folder", &stki_encoded_image_field, NULL};
    return stki_ds_warn_of(status == STK_OK ? stki_ds_file_list(list, &reader)
                                            : stki_ds_fail(NULL, NULL, &failure),
                           &warnings);
}

const stki_format stki_format_folder = {
    .name = "folder",
    .options = STKI_OPTION_CLASSES | STKI_OPTION_CLASS_LEVEL | STKI_OPTION_MASKS,
    .takes_folders = true,
    .recognise = recognise,
    .open = open_images,
};
