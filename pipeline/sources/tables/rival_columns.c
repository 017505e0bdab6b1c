/* The columns that have as good a claim to be the label as the one that was taken. They never
 * change the choice, and serve only to warn of it. */
#include "lib/base/arith.h"
#include "pipeline/sources/tables/columns.h"

enum {
    /* A warning is not worth a pass over a large file. */
    SURVEYED_ROWS = 4096,
    MOST_WORD_COLUMNS = 16,
    /* "label", "labels" and "target" leave no doubt, unlike "class" or "category". */
    SURE_LABEL_NAMES = 3
};

bool stki_column_is_bookkeeping(const stki_sheet *sheet, int64_t column)
{
    static const char *const names[] = {"split",    "set",      "subset", "partition",
                                        "usage",    "fold",     "kfold",  "is_valid",
                                        "is_train", "data set", NULL};
    return stki_span_among(sheet->columns[column].name, names) >= 0;
}

static bool is_zero_or_one(const stki_sheet *sheet, int64_t place)
{
    if (place < 0 || place >= (int64_t)sheet->width) {
        return false;
    }
    const stki_column *column = &sheet->columns[place];
    return stki_column_mostly(column, column->numbers) && !column->has_fraction &&
           column->lowest >= 0 && column->highest <= 1;
}

static bool is_hot(const stki_sheet *sheet, int64_t place)
{
    double value;
    stki_span cell = sheet->rows.cells[place];
    return stki_number_readings(cell, &value) ? value == 1 : stki_cell_truth(cell) == 1;
}

/* Walks from the label over 0/1 columns, by `step`. They are one-hot up to the farthest first 1 of
 * any row, if every row has one and no second 1 comes that early. */
static stk_status find_one_hot(stki_sheet *sheet, int64_t label, int64_t step,
                               stki_label_rivals *rivals, stki_failure *failure)
{
    int64_t run = 0;
    while (is_zero_or_one(sheet, label + run * step)) {
        run++;
    }
    int64_t farthest_first = 0;
    int64_t nearest_second = run;
    stk_status status = run > 1 ? STK_OK : STK_END;
    stki_sheet_rewind(sheet);
    for (int32_t row = 0; row < SURVEYED_ROWS && farthest_first < nearest_second &&
                          status == STK_OK && (status = stki_sheet_next(sheet, failure)) == STK_OK;
         row++) {
        if (sheet->rows.count < sheet->width) {
            continue;
        }
        int64_t first = 0;
        while (first < run && !is_hot(sheet, label + first * step)) {
            first++;
        }
        farthest_first = stki_max(farthest_first, first);
        for (int64_t later = first + 1; later < nearest_second; later++) {
            nearest_second = is_hot(sheet, label + later * step) ? later : nearest_second;
        }
    }
    if (farthest_first > 0 && farthest_first < nearest_second) {
        /* Classes that the first rows lack belong to it too. */
        int64_t end = label + (nearest_second - 1) * step;
        rivals->first_hot = stki_min(label, end);
        rivals->last_hot = stki_max(label, end);
    }
    return status == STK_END ? STK_OK : status;
}

static bool has_varying_classes(const stki_sheet *sheet, int64_t place)
{
    const stki_column *column = &sheet->columns[place];
    return stki_column_has_class_numbers(sheet, place) && column->highest > column->lowest;
}

/* With no header, a table's small whole numbers are features if the label is names, or if most
 * columns are like that, as pixels and counts are. Those after a file and its class are a box. */
static bool may_numbers_be_labels(const stki_sheet *sheet, int64_t label, int64_t taken)
{
    const stki_column *own = &sheet->columns[label];
    if (sheet->header_line > 0) {
        return true;
    }
    if (taken != STKI_NO_COLUMN) {
        return label != taken + 1 || !stki_column_mostly(own, own->words);
    }
    size_t alike = 0;
    for (int64_t place = 0; place < (int64_t)sheet->width; place++) {
        alike += stki_column_has_class_numbers(sheet, place);
    }
    return stki_column_has_class_numbers(sheet, label) && alike * 2 <= sheet->width;
}

static stk_status find_by_content(stki_sheet *sheet, int64_t label, int64_t taken,
                                  stki_label_rivals *rivals, stki_failure *failure)
{
    const stki_column *own = &sheet->columns[label];
    bool numbers_count = may_numbers_be_labels(sheet, label, taken);
    /* Beside an image or a text, other numbers cannot be features. */
    bool targets_count = taken != STKI_NO_COLUMN && stki_column_mostly(own, own->numbers) &&
                         !stki_column_has_class_numbers(sheet, label);
    int32_t word_columns = 0;
    for (int64_t place = 0; place < (int64_t)sheet->width && rivals->count < STKI_MOST_RIVALS;
         place++) {
        const stki_column *column = &sheet->columns[place];
        if (place == label || place == taken || stki_column_is_row_id(sheet, place) ||
            stki_column_is_bookkeeping(sheet, place) || stki_column_counts_rows(column)) {
            continue;
        }
        int64_t categories = 0;
        if (stki_column_mostly(column, column->words) && word_columns++ < MOST_WORD_COLUMNS) {
            STKI_TRY(
                stki_column_sample_categories(sheet, place, SURVEYED_ROWS, &categories, failure));
        }
        if (categories > 1 || (numbers_count && has_varying_classes(sheet, place)) ||
            (targets_count && stki_column_mostly(column, column->numbers))) {
            rivals->columns[rivals->count++] = place;
        }
    }
    return STK_OK;
}

static void find_by_name(const stki_sheet *sheet, int64_t label, int64_t taken,
                         stki_label_rivals *rivals)
{
    int32_t rank = stki_span_among(sheet->columns[label].name, stki_label_names);
    for (int64_t place = 0; place < (int64_t)sheet->width && rank >= SURE_LABEL_NAMES &&
                            rivals->count < STKI_MOST_RIVALS;
         place++) {
        if (place != label && place != taken &&
            stki_span_among(sheet->columns[place].name, stki_label_names) >= 0) {
            rivals->columns[rivals->count++] = place;
        }
    }
}

stk_status stki_column_find_rivals(stki_sheet *sheet, const stki_column_choice *label,
                                   int64_t taken, stki_label_rivals *rivals, stki_failure *failure)
{
    *rivals = (stki_label_rivals){0};
    if (!label->is_guess) {
        find_by_name(sheet, label->column, taken, rivals);
        return STK_OK;
    }
    int64_t step = is_zero_or_one(sheet, label->column - 1) ? -1 : 1;
    STKI_TRY(find_one_hot(sheet, label->column, step, rivals, failure));
    return find_by_content(sheet, label->column, taken, rivals, failure);
}
