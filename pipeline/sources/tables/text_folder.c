/* Texts in a folder, a file each, with a sub-folder for each class, as IMDB ships. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "lib/storage/folder.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/common/settled.h"
#include "pipeline/sources/folder/class_folders.h"
#include "pipeline/sources/tables/text_formats.h"

/* IMDB's reviews with no label. */
#define UNLABELLED "unsup"

static bool is_sample(const char *name)
{
    return stki_has_extension(name, "txt") &&
           strncmp(name, UNLABELLED "/", strlen(UNLABELLED "/")) != 0;
}

static stk_status stop_at_class(void *user, const char *name, stki_entry_kind kind,
                                stki_failure *failure)
{
    (void)user;
    (void)failure;
    return kind == STKI_ENTRY_FILE && strchr(name, '/') && is_sample(name) ? STK_END : STK_OK;
}

bool stki_is_text_folder(const char *path)
{
    /* After a failure, opening meets it again and reports it. */
    stki_failure failure;
    return stki_folder_walk(path, stop_at_class, NULL, &failure) != STK_OK;
}

static bool has_subfolder(const char *root, const char *name)
{
    char path[PATH_MAX];
    return (size_t)snprintf(path, sizeof path, "%s/%s", root, name) < sizeof path &&
           stki_is_folder(path);
}

static stk_status add_folder(stki_file_list *list, const char *root, bool has_siblings,
                             const stk_files_opts *opts, stki_failure *failure)
{
    if (!stki_is_folder(root)) {
        return stki_fail(failure, STK_E_INVALID, "%s is a file, but the first path is a folder",
                         root);
    }
    if (has_subfolder(root, "train") && has_subfolder(root, "test")) {
        return stki_fail(failure, STK_E_INVALID,
                         "%s holds train and test, which are no classes; pass one of the two",
                         root);
    }
    int64_t count_before = stki_file_list_count(list);
    STKI_TRY(stki_file_list_add_folder(list, root, has_siblings, is_sample, opts, failure));
    if (stki_file_list_count(list) == count_before) {
        return stki_fail(failure, STK_E_DATA, "%s holds no .txt file", root);
    }
    return has_subfolder(root, UNLABELLED)
               ? stki_texts_add(stki_file_list_notes(list), failure,
                                "%s: " UNLABELLED " holds texts with no label, and is left out",
                                root)
               : STK_OK;
}

stk_dataset *stki_ds_text_folders(const char *const *paths, int64_t count,
                                  const stk_files_opts *opts)
{
    static const stki_format folder_format = {
        .name = "text", .options = STKI_OPTION_CLASSES | STKI_OPTION_CLASS_LEVEL};
    stki_failure failure;
    stki_file_list *list = stki_file_list_new(opts, true);
    stk_status status = list ? stki_format_check_options(&folder_format, opts, paths[0], &failure)
                             : stki_fail_memory(&failure);
    for (int64_t index = 0; index < count && status == STK_OK; index++) {
        status = add_folder(list, paths[index], count > 1, opts, &failure);
    }
    if (status != STK_OK) {
        stki_file_list_free(list);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    return stki_ds_file_list(list,
                             &(stki_file_reader){"text", &stki_text_field, stki_call_output_text});
}
