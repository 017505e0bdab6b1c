#include "pipeline/sources/folder/class_folders.h"

#include <inttypes.h>
#include <string.h>

#include "lib/storage/folder.h"
#include "pipeline/sources/folder/class_level.h"

typedef struct folder_scan {
    stki_file_list *list;
    bool (*is_sample)(const char *name);
    stki_tree tree;
    stki_arena names;
    int64_t broken_count;
} folder_scan;

static stk_status ignore(folder_scan *scan, const char *name, stki_failure *failure)
{
    const char *root = scan->tree.path;
    return stki_texts_add(stki_file_list_ignored(scan->list), failure, "%s%s%s", root,
                          stki_path_separator(root), name);
}

static stk_status visit_entry(void *user, const char *name, stki_entry_kind kind,
                              stki_failure *failure)
{
    folder_scan *scan = user;
    bool is_folder = kind == STKI_ENTRY_FOLDER;
    bool is_sample = !is_folder && scan->is_sample(name);
    scan->broken_count += is_sample && kind != STKI_ENTRY_FILE;
    is_sample &= kind == STKI_ENTRY_FILE;
    STKI_TRY(is_folder || is_sample ? STK_OK : ignore(scan, name, failure));
    const char *copy = is_folder ? stki_arena_format(&scan->names, "%s/", name)
                                 : stki_arena_text(&scan->names, name);
    return copy ? stki_tree_add(&scan->tree, copy, is_sample, failure) : stki_fail_memory(failure);
}

static stk_status add_samples(folder_scan *scan, const stki_class_level *level,
                              stki_failure *failure)
{
    const char *root = scan->tree.path;
    int64_t loose_count = 0;
    for (size_t index = 0; index < scan->tree.samples.count; index++) {
        const char *name = scan->tree.samples.items[index];
        size_t length = 0;
        const char *label = stki_class_in(level, name, &length);
        bool is_loose = !label && level->kind != STKI_LEVEL_NONE;
        loose_count += is_loose;
        stk_status status =
            is_loose ? ignore(scan, name, failure)
                     : stki_file_list_add(scan->list, name, strlen(name), label, length, failure);
        if (status == STK_E_DATA) {
            return stki_fail(failure, status, "%s%s%s: %s", root, stki_path_separator(root), name,
                             failure->cause);
        }
        STKI_TRY(status);
    }
    return loose_count == 0
               ? STK_OK
               : stki_texts_add(stki_file_list_notes(scan->list), failure,
                                "files in %s that are in no class folder, left out: %" PRId64, root,
                                loose_count);
}

static stk_status scan_folder(folder_scan *scan, const char *class_level, stki_failure *failure)
{
    stki_file_list *list = scan->list;
    stki_texts *notes = stki_file_list_notes(list);
    stki_tree *tree = &scan->tree;
    stki_class_level level;
    STKI_TRY(stki_class_level_parse(class_level, &level, failure));
    STKI_TRY(stki_file_list_set_root(list, tree->path, failure));
    STKI_TRY(stki_folder_walk(tree->path, visit_entry, scan, failure));
    if (tree->samples.count == 0) {
        return STK_OK;
    }
    if (scan->broken_count > 0) {
        STKI_TRY(stki_texts_add(notes, failure,
                                "broken links or special files in %s, left out: %" PRId64,
                                tree->path, scan->broken_count));
    }
    STKI_TRY(stki_tree_settle(tree, &level, notes, stki_file_list_warnings(list), failure));
    STKI_TRY(add_samples(scan, &level, failure));
    return stki_tree_keep_empty_classes(tree, stki_file_list_labels(list), notes, failure);
}

stk_status stki_file_list_add_folder(stki_file_list *list, const char *root, bool has_siblings,
                                     bool (*is_sample)(const char *name),
                                     const stk_files_opts *opts, stki_failure *failure)
{
    folder_scan scan = {
        .list = list,
        .is_sample = is_sample,
        .tree = {.path = root, .has_siblings = has_siblings, .given_classes = opts->classes}};
    stki_file_list_mark_scanned(list);
    stk_status status = scan_folder(&scan, opts->class_level, failure);
    stki_tree_free(&scan.tree);
    stki_arena_free(&scan.names);
    return status;
}
