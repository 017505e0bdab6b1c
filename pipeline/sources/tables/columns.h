/* Which column of a sheet holds what. docs/text.md states these rules. */
#ifndef STOKER_PIPELINE_SOURCES_TABLES_COLUMNS_H
#define STOKER_PIPELINE_SOURCES_TABLES_COLUMNS_H

#include "pipeline/sources/tables/sheet.h"

typedef struct stki_column_choice {
    /* Or STKI_NO_COLUMN. */
    int64_t column;
    /* Why, for a note. */
    const char *reason;
} stki_column_choice;

/* `wanted` is the value of the option called `option`: a name, or a number from 0. */
stk_status stki_column_find(const stki_sheet *sheet, const char *option, const char *wanted,
                            int64_t *column, stki_failure *failure);

/* The column with the earliest of `names`, or STKI_NO_COLUMN. */
int64_t stki_column_named(const stki_sheet *sheet, const char *const *names);

/* Whether it only numbers the rows, as pandas and R write under an empty name, or is named "id". */
bool stki_column_is_row_id(const stki_sheet *sheet, int64_t column);

/* How many distinct words it holds, if each is there twice on average; else 0. */
stk_status stki_column_count_categories(stki_sheet *sheet, int64_t column, int64_t *count,
                                        stki_failure *failure);

/* `wanted` is `label_column`, or NULL. `taken` is the column with the sample, or STKI_NO_COLUMN. */
stk_status stki_column_choose_label(stki_sheet *sheet, const char *wanted, int64_t taken,
                                    stki_column_choice *choice, stki_failure *failure);

#endif
