/* Which of a sample's folders is its class. Folders, tars and zip archives all decide it here, from
 * names alone. docs/formats.md gives the rules. */
#ifndef STOKER_PIPELINE_SOURCES_FOLDER_CLASS_LEVEL_H
#define STOKER_PIPELINE_SOURCES_FOLDER_CLASS_LEVEL_H

#include <stdbool.h>

#include <stoker/classes.h>

#include "pipeline/sources/common/texts.h"
#include "pipeline/sources/labels/labels.h"

typedef enum stki_level_kind {
    STKI_LEVEL_TOP,
    STKI_LEVEL_PATH,
    STKI_LEVEL_ARCHIVE,
    STKI_LEVEL_NONE,
    STKI_LEVEL_UPWARDS
} stki_level_kind;

typedef struct stki_class_level {
    stki_level_kind kind;
    /* The user named it, so it has no rival. */
    bool is_given;
    /* For STKI_LEVEL_UPWARDS; 1 is the folder that holds the sample. */
    int32_t steps;
    /* Else, where the class starts in each name. */
    size_t start;
} stki_class_level;

/* `text` is the option class_level, which may be NULL. */
stk_status stki_class_level_parse(const char *text, stki_class_level *level, stki_failure *failure);

/* The class in `name`, or NULL. */
const char *stki_class_in(const stki_class_level *level, const char *name, size_t *length);

/* Borrowed names. */
typedef struct stki_tree_names {
    const char **items;
    size_t count;
    size_t capacity;
} stki_tree_names;

/* All that a folder or an archive holds. */
typedef struct stki_tree {
    const char *path;
    /* Its names may all start with the folder that was packed, which is then no class. */
    bool is_archive;
    /* It is one of several folders, so a single sub-folder may well be a class. */
    bool has_siblings;
    const stk_classes *given_classes;
    stki_tree_names samples;
    /* Other files; and folders, whose names end with a slash. */
    stki_tree_names others;
    /* From stki_tree_settle(): the folders among the classes that hold no file at all. */
    stki_texts empty_classes;
} stki_tree;

stk_status stki_tree_add(stki_tree *tree, const char *name, bool is_sample, stki_failure *failure);
void stki_tree_free(stki_tree *tree);

/* Completes `level`, whose kind becomes STKI_LEVEL_NONE if the samples have no classes, and tells
 * of the choice and of its rivals. The tree must have a sample. */
stk_status stki_tree_settle(stki_tree *tree, stki_class_level *level, stki_texts *notes,
                            stki_texts *warnings, stki_failure *failure);

/* Adds the empty classes to `labels`, with a note, so that the classes after them keep their
 * numbers. */
stk_status stki_tree_keep_empty_classes(const stki_tree *tree, stki_labels *labels,
                                        stki_texts *notes, stki_failure *failure);

/* For an archive: whether a member lies in `root`, which is NULL or one of its folders. */
bool stki_is_in_root(const char *name, const char *root);

#endif
