#include "pipeline/sources/tables/file_names.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/storage/path.h"

enum {
    /* After so many names that lead to no file, the rest are taken as they stand. */
    MOST_MISSES = 32,
    ID_COLUMNS = 3,
    ID_ROWS = 5
};

static const char *const extensions[] = {".jpg", ".png",  ".jpeg", ".JPEG", ".JPG",
                                         ".PNG", ".webp", ".bmp",  ".tif",  ".tiff"};

static bool exists(const char *root, stki_span name, const char *extension)
{
    char path[3 * PATH_MAX];
    if (name.size == 0 || name.size >= PATH_MAX) {
        return false;
    }
    snprintf(path, sizeof path, "%.*s%s", (int)name.size, name.data, extension);
    if (!stki_path_is_absolute(path)) {
        snprintf(path, sizeof path, "%s%s%.*s%s", root, stki_path_separator(root), (int)name.size,
                 name.data, extension);
    }
    return stki_is_file(path);
}

bool stki_file_is_beneath(const char *root, stki_span name)
{
    return exists(root, name, "");
}

/* NULL if there is none with which the name leads to a file. */
static const char *find_extension(const char *root, stki_span name)
{
    for (size_t at = 0; at < STKI_COUNT(extensions) && !stki_cell_names_image(name); at++) {
        if (exists(root, name, extensions[at])) {
            return extensions[at];
        }
    }
    return NULL;
}

bool stki_cell_is_image_id(stki_span cell, const char *root)
{
    return find_extension(root, cell) != NULL;
}

static stki_span without_id(stki_span name)
{
    size_t digits = 0;
    while (digits < name.size && stki_is_digit(name.data[digits])) {
        digits++;
    }
    bool has_id = digits > 0 && digits < name.size && stki_is_blank(name.data[digits]);
    return has_id ? stki_span_trim(stki_span_after(name, digits)) : name;
}

static stki_span shorten(stki_span name, const stki_naming *naming)
{
    name = naming->has_id ? without_id(name) : name;
    return stki_span_after(name, naming->has_slash && stki_span_starts_with(name, "/"));
}

/* The name as it stands goes first, so a list that has always worked means the same. */
static void learn(stki_naming *naming, const char *root, stki_span name)
{
    static const stki_naming forms[] = {
        {0}, {.has_slash = true}, {.has_id = true}, {.has_slash = true, .has_id = true}};
    if (stki_cell_names_image(name) &&
        shorten(name, &forms[STKI_COUNT(forms) - 1]).size == name.size) {
        return;
    }
    for (const stki_naming *form = forms; form < forms + STKI_COUNT(forms); form++) {
        stki_span rest = shorten(name, form);
        if (form > forms && rest.size == name.size) {
            continue;
        }
        bool is_whole = stki_file_is_beneath(root, rest);
        const char *extension = is_whole ? NULL : find_extension(root, rest);
        if (is_whole || extension) {
            *naming = *form;
            naming->extension = extension;
            naming->is_known = true;
            return;
        }
    }
    naming->is_known = ++naming->misses == MOST_MISSES;
}

/* One folder may hold several kinds, but asking a remote storage for each file takes too long. */
static const char *choose_extension(stki_naming *naming, const char *root, stki_span name)
{
    if (!naming->extension || stki_cell_names_image(name)) {
        return "";
    }
    if (!stki_is_remote(root) && !exists(root, name, naming->extension)) {
        const char *other = find_extension(root, name);
        naming->extension = other ? other : naming->extension;
    }
    return naming->extension;
}

stk_status stki_file_name_of(stki_span cell, const char *root, stki_naming *naming,
                             stki_file_name *name, stki_failure *failure)
{
    if (cell.size == 0) {
        return stki_fail(failure, STK_E_DATA, "the file's name is empty");
    }
    if (cell.size + sizeof ".jpeg" > sizeof name->text || stki_span_has(cell, '\0')) {
        return stki_fail(failure, STK_E_DATA, "\"%s\" cannot be the name of a file",
                         stki_excerpt_of(cell).text);
    }
    /* A list that was made on Windows has backslashes between its folders. */
    bool is_windows = !stki_span_has(cell, '/');
    for (size_t at = 0; at < cell.size; at++) {
        name->text[at] = (char)(is_windows && cell.data[at] == '\\' ? '/' : cell.data[at]);
    }
    name->size = cell.size;
    if (!naming) {
        return STK_OK;
    }
    stki_span whole = {name->text, cell.size};
    if (!naming->is_known) {
        learn(naming, root, whole);
    }
    stki_span rest = shorten(whole, naming);
    rest = rest.size > 0 ? rest : whole;
    const char *extension = choose_extension(naming, root, rest);
    memmove(name->text, rest.data, rest.size);
    name->size = (size_t)(stpcpy(name->text + rest.size, extension) - name->text);
    return STK_OK;
}

/* A few numbers that recur are classes or counts, even if some files are named like them. */
static bool may_hold_ids(const stki_column *column)
{
    return !stki_column_mostly(column, column->numbers) ||
           (!column->has_fraction &&
            (column->highest - column->lowest + 1) * 2 > (double)column->numbers);
}

stk_status stki_column_find_image_ids(stki_sheet *sheet, const char *root, int64_t *column,
                                      stki_failure *failure)
{
    int32_t leads[ID_COLUMNS] = {0};
    size_t count = sheet->width < ID_COLUMNS ? sheet->width : ID_COLUMNS;
    stk_status status = count > 0 ? STK_OK : STK_END;
    stki_sheet_rewind(sheet);
    for (int32_t row = 0; row < ID_ROWS && status == STK_OK; row++) {
        status = stki_sheet_next(sheet, failure);
        for (size_t at = 0; status == STK_OK && at < count && at < sheet->rows.count; at++) {
            bool is_hopeless = !may_hold_ids(&sheet->columns[at]) || leads[at] < row - ID_ROWS;
            leads[at] +=
                !is_hopeless && stki_cell_is_image_id(sheet->rows.cells[at], root) ? 1 : -1;
        }
    }
    stki_sheet_rewind(sheet);
    *column = STKI_NO_COLUMN;
    for (size_t at = count; at-- > 0;) {
        *column = leads[at] > 0 ? (int64_t)at : *column;
    }
    return status == STK_END ? STK_OK : status;
}
