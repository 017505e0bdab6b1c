#include "pipeline/sources/folder/class_level.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/storage/path.h"
#include "lib/text/number.h"
#include "lib/text/string_table.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/labels/class_map.h"

enum {
    MOST_STEPS = 64
};

static const char *const level_names[] = {"top", "path", "archive", "none", NULL};
static const char *const held_out_names[] = {"test", "val", "valid", "validation", NULL};
static const char *const image_folder_names[] = {"images", "jpegimages", "imgs", NULL};
static const char *const read_me_names[] = {"readme", "license", "licence", "copying", "citation"};

stk_status stki_class_level_parse(const char *text, stki_class_level *level, stki_failure *failure)
{
    *level = (stki_class_level){.is_given = text != NULL};
    int named = text ? stki_span_among(stki_span_of(text), level_names) : STKI_LEVEL_TOP;
    if (named >= 0) {
        level->kind = (stki_level_kind)named;
        return STK_OK;
    }
    char *end;
    long steps = strtol(text, &end, 10);
    if (*end || steps < 1 || steps > MOST_STEPS) {
        return stki_fail(failure, STK_E_INVALID,
                         "class_level must be top, path, archive, none or a number from 1 to %d, "
                         "not \"%.100s\"",
                         MOST_STEPS, text);
    }
    level->kind = STKI_LEVEL_UPWARDS;
    level->steps = (int32_t)steps;
    return STK_OK;
}

static const char *folder_above(const char *name, int32_t steps, size_t *length)
{
    const char *start = stki_path_name(name);
    for (; steps > 0 && start > name; steps--) {
        const char *end = start - 1;
        const char *slash = memrchr(name, '/', (size_t)(end - name));
        start = slash ? slash + 1 : name;
        *length = (size_t)(end - start);
    }
    return steps == 0 ? start : NULL;
}

const char *stki_class_in(const stki_class_level *level, const char *name, size_t *length)
{
    if (level->kind == STKI_LEVEL_UPWARDS) {
        return folder_above(name, level->steps, length);
    }
    const char *start = name + strnlen(name, level->start);
    const char *end = level->kind == STKI_LEVEL_PATH ? strrchr(start, '/') : strchr(start, '/');
    *length = end ? (size_t)(end - start) : 0;
    return end && level->kind != STKI_LEVEL_NONE ? start : NULL;
}

bool stki_is_in_root(const char *name, const char *root)
{
    size_t length = root ? strlen(root) : 0;
    return length == 0 ||
           (strncmp(name, root, length) == 0 && (root[length - 1] == '/' || name[length] == '/'));
}

stk_status stki_tree_add(stki_tree *tree, const char *name, bool is_sample, stki_failure *failure)
{
    stki_tree_names *names = is_sample ? &tree->samples : &tree->others;
    if (!STKI_RESERVE(names->items, names->capacity, names->count + 1)) {
        return stki_fail_memory(failure);
    }
    names->items[names->count++] = name;
    return STK_OK;
}

void stki_tree_free(stki_tree *tree)
{
    free(tree->samples.items);
    free(tree->others.items);
    stki_texts_free(&tree->empty_classes);
}

/* ---- The level ---- */

/* The length of the folders that all samples have in common, with the last slash. */
static size_t common_length(const stki_tree *tree)
{
    const char *first = tree->samples.items[0];
    size_t common = strlen(first);
    for (size_t index = 0; index < tree->samples.count && common > 0; index++) {
        const char *name = tree->samples.items[index];
        size_t length = 0;
        for (size_t at = 0; at < common && name[at] == first[at]; at++) {
            length = name[at] == '/' ? at + 1 : length;
        }
        common = length;
    }
    return common;
}

static size_t count_in_classes(const stki_tree *tree, const stki_class_level *level)
{
    size_t count = 0;
    for (size_t index = 0; index < tree->samples.count; index++) {
        count += stki_class_in(level, tree->samples.items[index], &(size_t){0}) != NULL;
    }
    return count;
}

/* The classes lie beneath the folder that holds all the samples, if most of those are in its
 * sub-folders. Otherwise the top of an archive tells nothing, but a folder is as it was named. */
static void find_start(const stki_tree *tree, stki_class_level *level)
{
    const char *first = tree->samples.items[0];
    level->start = common_length(tree);
    size_t in_classes = count_in_classes(tree, level);
    bool are_most = 2 * in_classes > tree->samples.count;
    if (!tree->is_archive) {
        bool is_class = tree->has_siblings ||
                        (tree->given_classes && stki_classes_find_text(tree->given_classes, first,
                                                                       strcspn(first, "/")) >= 0);
        level->start = are_most && !is_class ? level->start : 0;
    } else if (in_classes == 0 && level->start > 0 && (tree->given_classes || level->is_given)) {
        /* As in a small validation set, one class is all there is. */
        level->start = (size_t)(folder_above(first, 1, &(size_t){0}) - first);
    } else if (!are_most && !level->is_given) {
        level->kind = STKI_LEVEL_NONE;
    }
}

/* ---- What else the names could mean ---- */

typedef struct survey {
    stki_tree *tree;
    stki_class_level top;
    /* Those at the top level that hold samples, and then those with other files too. */
    stki_string_table folders;
    int32_t class_count;
    /* All that hold samples directly. */
    stki_string_table innermost;
    size_t in_classes;
    size_t deeper;
    /* The first file beside the samples that may hold labels, and the number of such files. */
    const char *annotation;
    size_t annotation_count;
    /* The first folder beside the classes that holds such files. */
    int32_t annotation_folder;
} survey;

static stk_status survey_samples(survey *found, stki_failure *failure)
{
    stki_span last = {"", 0};
    for (size_t index = 0; index < found->tree->samples.count; index++) {
        const char *name = found->tree->samples.items[index];
        stki_span top = {0};
        if (!(top.data = stki_class_in(&found->top, name, &top.size))) {
            continue;
        }
        stki_span folder = {top.data, (size_t)(stki_path_name(name) - 1 - top.data)};
        found->in_classes++;
        found->deeper += folder.size > top.size;
        if (!stki_span_equals(folder, last)) {
            STKI_TRY(stki_string_table_add(&found->folders, top, &(int32_t){0}, failure));
            STKI_TRY(stki_string_table_add(&found->innermost, folder, &(int32_t){0}, failure));
        }
        last = folder;
    }
    found->class_count = found->folders.count;
    return STK_OK;
}

static bool is_table(const char *name)
{
    return stki_has_extension(name, "csv") || stki_has_extension(name, "tsv");
}

static bool is_list(const char *name)
{
    for (size_t row = 0; row < STKI_COUNT(read_me_names); row++) {
        if (stki_span_starts_with(stki_span_of(stki_path_name(name)), read_me_names[row])) {
            return false;
        }
    }
    return is_table(name) || stki_has_extension(name, "txt");
}

static bool is_folder(const char *name)
{
    return *stki_path_name(name) == '\0';
}

/* The folder at the level of the classes that `name` is in, or none. */
static stki_span top_folder(const survey *found, const char *name)
{
    stki_span top = {0};
    if (strncmp(name, found->tree->samples.items[0], found->top.start) == 0) {
        top.data = stki_class_in(&found->top, name, &top.size);
    }
    return top;
}

static stk_status survey_other_file(survey *found, const char *name, stki_failure *failure)
{
    stki_span top = top_folder(found, name);
    int32_t id = -1;
    STKI_TRY(top.data ? stki_string_table_add(&found->folders, top, &id, failure) : STK_OK);
    /* Beside texts, another text is no list. */
    bool lists = is_list(name) &&
                 (is_table(name) || !stki_has_extension(found->tree->samples.items[0], "txt"));
    bool annotates = lists || stki_has_extension(name, "xml") || stki_has_extension(name, "json");
    if (id >= found->class_count && annotates && found->annotation_folder < 0) {
        found->annotation_folder = id;
    }
    size_t folder_length = (size_t)(stki_path_name(name) - name);
    if (!top.data && lists && strncmp(name, found->tree->samples.items[0], folder_length) == 0) {
        found->annotation_count++;
        if (!found->annotation || (is_table(name) && !is_table(found->annotation))) {
            found->annotation = name;
        }
    }
    return STK_OK;
}

static stk_status survey_others(survey *found, stki_failure *failure)
{
    const stki_tree_names *others = &found->tree->others;
    for (size_t index = 0; index < others->count; index++) {
        const char *name = others->items[index];
        STKI_TRY(is_folder(name) ? STK_OK : survey_other_file(found, name, failure));
    }
    for (size_t index = 0; index < others->count; index++) {
        stki_span top = top_folder(found, others->items[index]);
        /* An archive may list its own top, as "./", which is no class. */
        bool is_named = top.size > 0 && !stki_span_is(top, ".");
        if (is_named && stki_string_table_find(&found->folders, top) < 0) {
            STKI_TRY(stki_string_table_add(&found->folders, top, &(int32_t){0}, failure));
            STKI_TRY(stki_texts_add(&found->tree->empty_classes, failure, "%.*s", (int)top.size,
                                    top.data));
        }
    }
    return STK_OK;
}

/* The first class that has one of `names`, or NULL. */
static const char *class_among(const survey *found, const char *const *names)
{
    for (int32_t id = 0; id < found->class_count; id++) {
        stki_span name = stki_string_table_at(&found->folders, id);
        if (stki_span_among(name, names) >= 0) {
            return name.data;
        }
    }
    return NULL;
}

static stk_status point_to_folder(const survey *found, const char *folder, const char *why,
                                  stki_texts *warnings, stki_failure *failure)
{
    const stki_tree *tree = found->tree;
    const char *outer = tree->is_archive ? "" : tree->path;
    char flags[STKI_TEXT_SIZE];
    snprintf(flags, sizeof flags, "%s%s", tree->is_archive ? "--root " : "",
             stki_word("%s%s%.*s%s", outer, stki_path_separator(outer), (int)found->top.start,
                       tree->samples.items[0], folder)
                 .text);
    return stki_warn_of_rival(warnings, failure, "one folder alone", flags,
                              "%s: its folders are taken for classes, but %s", tree->path, why);
}

static stk_status point_to_annotation(const survey *found, bool has_classes, stki_texts *warnings,
                                      stki_failure *failure)
{
    const stki_tree *tree = found->tree;
    const char *outer = tree->is_archive ? "./" : tree->path;
    const char *separator = stki_path_separator(outer);
    const char *first = tree->samples.items[0];
    int common = (int)common_length(tree);
    char flags[STKI_TEXT_SIZE];
    snprintf(
        flags, sizeof flags, "%.1000s --root %.1000s",
        stki_word("%s%s%s", outer, separator, found->annotation).text,
        stki_word("%s%s%.*s", outer, common ? separator : "", common - (common > 0), first).text);
    return stki_warn_of_rival(
        warnings, failure,
        tree->is_archive ? "its labels, once the archive is unpacked" : "its labels", flags,
        "%s: %s, but %s lies beside them", tree->path,
        has_classes ? "the samples are labelled by their folders" : "the samples have no labels",
        found->annotation);
}

static stk_status warn_of_parts(const survey *found, stki_texts *notes, stki_texts *warnings,
                                stki_failure *failure)
{
    const char *training = class_among(found, (const char *const[]){"train", NULL});
    const char *images = class_among(found, image_folder_names);
    if (training && class_among(found, held_out_names)) {
        STKI_TRY(stki_texts_add(notes, failure,
                                "the classes are named like the parts of a data set; if that is "
                                "what they are, open the folder \"train\""));
        return point_to_folder(found, training, "they are named like the parts of a data set",
                               warnings, failure);
    }
    if (found->annotation_folder < 0 && !(images && found->class_count > 1)) {
        return STK_END;
    }
    char why[STKI_TEXT_SIZE];
    if (found->annotation_folder >= 0) {
        snprintf(why, sizeof why, "\"%.200s\" beside them holds annotations",
                 stki_string_table_at(&found->folders, found->annotation_folder).data);
    } else {
        snprintf(why, sizeof why, "one is called \"%s\"", images);
    }
    return point_to_folder(found, images ? images : stki_string_table_at(&found->folders, 0).data,
                           why, warnings, failure);
}

/* Gives one warning at most, as following it may settle the rest. */
static stk_status warn(const survey *found, bool has_classes, stki_texts *notes,
                       stki_texts *warnings, stki_failure *failure)
{
    const stki_tree *tree = found->tree;
    stk_status status = has_classes ? warn_of_parts(found, notes, warnings, failure) : STK_END;
    if (status != STK_END) {
        return status;
    }
    /* Where there are as many as samples, they are captions. */
    if (found->annotation && 2 * found->annotation_count <= tree->samples.count &&
        (!has_classes || found->class_count == 1 || is_table(found->annotation))) {
        return point_to_annotation(found, has_classes, warnings, failure);
    }
    if (found->in_classes > 0 && 2 * found->in_classes <= tree->samples.count) {
        return stki_warn_of_rival(
            warnings, failure, has_classes ? "all of them, with no labels" : "those, with classes",
            has_classes ? "--class-level none" : "--class-level top",
            "%s: only %zu of %zu samples lie in sub-folders, and %s", tree->path, found->in_classes,
            tree->samples.count, has_classes ? "the rest are left out" : "there are no labels");
    }
    if (2 * found->deeper > found->in_classes && found->innermost.count > found->class_count) {
        return stki_warn_of_rival(warnings, failure, "those as the classes", "--class-level path",
                                  "%s: the classes are its %d top folders, but the samples lie in "
                                  "%d deeper ones, such as %.200s",
                                  tree->path, found->class_count, found->innermost.count,
                                  stki_string_table_at(&found->innermost, 0).data);
    }
    return STK_OK;
}

static stk_status tell(survey *found, const stki_class_level *level, stki_texts *notes,
                       stki_texts *warnings, stki_failure *failure)
{
    stki_tree *tree = found->tree;
    bool has_classes = level->kind != STKI_LEVEL_NONE;
    STKI_TRY(survey_samples(found, failure));
    STKI_TRY(survey_others(found, failure));
    if (level->kind != STKI_LEVEL_TOP || tree->given_classes) {
        tree->empty_classes.count = 0;
    }
    if (has_classes && (tree->is_archive || level->start > 0)) {
        STKI_TRY(stki_texts_add(notes, failure, "the classes are the folders in \"%.*s\"",
                                (int)stki_max(1, (int64_t)level->start),
                                level->start > 0 ? tree->samples.items[0] : "."));
    }
    /* A class map that fits the folders confirms them. */
    return level->is_given || tree->given_classes
               ? STK_OK
               : warn(found, has_classes, notes, warnings, failure);
}

stk_status stki_tree_settle(stki_tree *tree, stki_class_level *level, stki_texts *notes,
                            stki_texts *warnings, stki_failure *failure)
{
    if (level->kind == STKI_LEVEL_NONE) {
        return STK_OK;
    }
    /* Unpacked, each archive is a folder at the top. */
    level->kind = level->kind == STKI_LEVEL_ARCHIVE ? STKI_LEVEL_TOP : level->kind;
    if (level->kind != STKI_LEVEL_UPWARDS) {
        find_start(tree, level);
    }
    if (count_in_classes(tree, level) == 0) {
        if (level->is_given) {
            return stki_fail(failure, STK_E_DATA,
                             "%s has no folder at that class_level; its first sample is %s",
                             tree->path, tree->samples.items[0]);
        }
        level->kind = STKI_LEVEL_NONE;
    }
    if (level->kind == STKI_LEVEL_UPWARDS) {
        return STK_OK;
    }
    survey found = {.tree = tree, .top = {.start = level->start}, .annotation_folder = -1};
    stk_status status = tell(&found, level, notes, warnings, failure);
    stki_string_table_free(&found.folders);
    stki_string_table_free(&found.innermost);
    return status;
}

stk_status stki_tree_keep_empty_classes(const stki_tree *tree, stki_labels *labels,
                                        stki_texts *notes, stki_failure *failure)
{
    for (int64_t index = 0; index < tree->empty_classes.count; index++) {
        const char *name = tree->empty_classes.items[index];
        STKI_TRY(stki_labels_add(labels, name, strlen(name), &(int32_t){0}, failure));
        STKI_TRY(
            stki_texts_add(notes, failure, "the class %s in %s has no samples", name, tree->path));
    }
    return STK_OK;
}
