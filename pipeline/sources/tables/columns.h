/* Which column of a sheet holds what. docs/text.md states these rules. */
#ifndef STOKER_PIPELINE_SOURCES_TABLES_COLUMNS_H
#define STOKER_PIPELINE_SOURCES_TABLES_COLUMNS_H

#include "pipeline/sources/tables/sheet.h"

typedef struct stki_column_choice {
    /* Or STKI_NO_COLUMN. */
    int64_t column;
    /* Why, for a note. */
    const char *reason;
    /* Neither an option nor a name decided. */
    bool is_guess;
} stki_column_choice;

/* `wanted` is the value of the option called `option`: a name, or a number from 0. */
stk_status stki_column_find(const stki_sheet *sheet, const char *option, const char *wanted,
                            int64_t *column, stki_failure *failure);

/* The column with the earliest of `names`, or STKI_NO_COLUMN. */
int64_t stki_column_named(const stki_sheet *sheet, const char *const *names);

/* Whether it only numbers the rows, as pandas and R write under an empty name, or is named "id". */
bool stki_column_is_row_id(const stki_sheet *sheet, int64_t column);

/* Whether it is one of the first two, has a name such as "PassengerId" or "order_id", and its first
 * values all differ. */
stk_status stki_column_holds_keys(stki_sheet *sheet, int64_t column, bool *result,
                                  stki_failure *failure);

bool stki_column_holds_dates(const stki_column *column);

/* How many distinct words it holds, if each is there twice on average; else 0. The second looks at
 * no more than `rows` rows. */
stk_status stki_column_count_categories(stki_sheet *sheet, int64_t column, int64_t *count,
                                        stki_failure *failure);
stk_status stki_column_sample_categories(stki_sheet *sheet, int64_t column, int64_t rows,
                                         int64_t *count, stki_failure *failure);

/* `wanted` is `label_column`, or NULL. `taken` is the column with the sample, or STKI_NO_COLUMN. */
stk_status stki_column_choose_label(stki_sheet *sheet, const char *wanted, int64_t taken,
                                    stki_column_choice *choice, stki_failure *failure);

/* Whether its name says that it splits the data set or keeps its books, as "split" or "fold". */
bool stki_column_is_bookkeeping(const stki_sheet *sheet, int64_t column);

/* Whether its whole numbers go up by one from each row to the next. */
bool stki_column_counts_rows(const stki_column *column);

/* Whether its numbers are few enough, and start low enough, to be classes. */
bool stki_column_has_class_numbers(const stki_sheet *sheet, int64_t column);

enum {
    STKI_MOST_RIVALS = 4
};

typedef struct stki_label_rivals {
    /* The first few other columns that have as good a claim. */
    int64_t columns[STKI_MOST_RIVALS];
    int32_t count;
    /* If they differ: the label is among these columns, of which each row has a 1 in exactly one.
     */
    int64_t first_hot;
    int64_t last_hot;
} stki_label_rivals;

/* `taken` is as above. */
stk_status stki_column_find_rivals(stki_sheet *sheet, const stki_column_choice *label,
                                   int64_t taken, stki_label_rivals *rivals, stki_failure *failure);

#endif
