/* How the cells of a column name files. Published lists often leave out the extension, or have a
 * slash or an id before the name. The first file that exists shows which. */
#ifndef STOKER_PIPELINE_SOURCES_TABLES_FILE_NAMES_H
#define STOKER_PIPELINE_SOURCES_TABLES_FILE_NAMES_H

#include <limits.h>

#include "pipeline/sources/tables/sheet.h"

/* Start with zeros. */
typedef struct stki_naming {
    /* What was last added to a name, or NULL. */
    const char *extension;
    int32_t misses;
    bool is_known;
    bool has_slash;
    bool has_id;
} stki_naming;

typedef struct stki_file_name {
    char text[PATH_MAX];
    size_t size;
} stki_file_name;

/* Checks a cell, and gives the name relative to `root`, with slashes between its folders. With no
 * `naming`, nothing is added or taken off. */
stk_status stki_file_name_of(stki_span cell, const char *root, stki_naming *naming,
                             stki_file_name *name, stki_failure *failure);

bool stki_file_is_beneath(const char *root, stki_span name);

/* Whether `cell` names an image beneath `root` once it has an extension. */
bool stki_cell_is_image_id(stki_span cell, const char *root);

/* Finds a column of such cells among the first few, or else STKI_NO_COLUMN. */
stk_status stki_column_find_image_ids(stki_sheet *sheet, const char *root, int64_t *column,
                                      stki_failure *failure);

#endif
