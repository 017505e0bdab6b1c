#include "pipeline/sources/tables/columns.h"

#include <string.h>

#include "lib/base/arith.h"
#include "lib/text/string_table.h"

enum {
    MOST_CLASSES_GUESSED = 1000,
    /* Fewer rows say nothing about whether values recur. */
    FEW_ROWS = 8,
    MOST_TRIES = 8
};

/* From the weakest sign of a label to the strongest. */
typedef enum evidence {
    UNFIT,
    ANY_VALUES,
    CONSTANT_NUMBER,
    CONSTANT_NAME,
    CLASS_NUMBERS,
    CLASS_NAMES
} evidence;

typedef struct candidate {
    int64_t place;
    evidence weight;
} candidate;

static stk_status refuse_name(const stki_sheet *sheet, const char *option, const char *wanted,
                              stki_failure *failure)
{
    stki_failure_set(failure, STK_E_INVALID, 0, "%s is \"%.100s\", but %s", option, wanted,
                     sheet->header_line > 0 ? "the columns are" : "there is no header");
    for (size_t at = 0; at < sheet->width && at < STKI_SAMPLE_ROWS && sheet->header_line; at++) {
        stki_failure_set(failure, STK_E_INVALID, 0, "%s%s \"%s\"", failure->cause, at ? "," : "",
                         stki_excerpt_of(sheet->columns[at].name).text);
    }
    return STK_E_INVALID;
}

stk_status stki_column_find(const stki_sheet *sheet, const char *option, const char *wanted,
                            int64_t *column, stki_failure *failure)
{
    double number;
    if (stki_is_digit(*wanted) &&
        stki_number_parse(stki_span_of(wanted), STKI_PLAIN_NUMBERS, &number) &&
        stki_number_is_whole(number)) {
        *column = (int64_t)number;
        return number < (double)sheet->width
                   ? STK_OK
                   : stki_fail(failure, STK_E_INVALID, "%s is %.100s, but the columns are 0 to %zu",
                               option, wanted, sheet->width - 1);
    }
    int64_t exact = 0;
    int64_t similar = 0;
    for (size_t at = 0; at < sheet->width && *wanted; at++) {
        bool is_exact = stki_span_equals(sheet->columns[at].name, stki_span_of(wanted));
        if (is_exact || (exact == 0 && stki_span_is(sheet->columns[at].name, wanted))) {
            *column = (int64_t)at;
            exact += is_exact;
            similar++;
        }
    }
    if (similar == 0) {
        return refuse_name(sheet, option, wanted, failure);
    }
    return exact == 1 || similar == 1
               ? STK_OK
               : stki_fail(failure, STK_E_INVALID,
                           "several columns are called \"%.100s\"; give %s as a number", wanted,
                           option);
}

int64_t stki_column_named(const stki_sheet *sheet, const char *const *names)
{
    for (; *names; names++) {
        for (size_t at = 0; at < sheet->width; at++) {
            if (stki_span_is(sheet->columns[at].name, *names)) {
                return (int64_t)at;
            }
        }
    }
    return STKI_NO_COLUMN;
}

bool stki_column_is_row_id(const stki_sheet *sheet, int64_t column)
{
    static const char *const names[] = {"", "Unnamed: 0", "id", NULL};
    return sheet->header_line > 0 && column == 0 && sheet->width > 1 &&
           stki_span_among(sheet->columns[0].name, names) >= 0;
}

/* "Paid" and "LIPID" are no ids. */
static bool ends_with_id(stki_span name)
{
    const size_t size = strlen("id");
    if (name.size <= size || !stki_span_is(stki_span_after(name, name.size - size), "id")) {
        return stki_span_is(name, "id");
    }
    const char *end = name.data + name.size - size;
    return stki_span_has(stki_span_of("_-. "), end[-1]) ||
           (*end == 'I' && end[-1] >= 'a' && end[-1] <= 'z');
}

stk_status stki_column_holds_keys(stki_sheet *sheet, int64_t column, bool *result,
                                  stki_failure *failure)
{
    const stki_column *counts = &sheet->columns[column];
    *result = column < 2 && counts->filled >= FEW_ROWS && !counts->has_fraction &&
              ends_with_id(counts->name);
    stki_string_table seen = {0};
    stk_status status = STK_OK;
    stki_sheet_rewind(sheet);
    for (int32_t row = 0; *result && row < STKI_SAMPLE_ROWS && status == STK_OK; row++) {
        status = stki_sheet_next(sheet, failure);
        if (status == STK_OK && stki_sheet_has_full_row(sheet) &&
            sheet->rows.cells[column].size > 0) {
            int32_t id;
            int32_t before = seen.count;
            status = stki_string_table_add(&seen, sheet->rows.cells[column], &id, failure);
            *result = seen.count > before;
        }
    }
    stki_string_table_free(&seen);
    stki_sheet_rewind(sheet);
    return status == STK_END ? STK_OK : status;
}

bool stki_column_holds_dates(const stki_column *column)
{
    return column->dates * 2 > stki_min(column->filled, STKI_SAMPLE_ROWS);
}

stk_status stki_column_sample_categories(stki_sheet *sheet, int64_t column, int64_t rows,
                                         int64_t *count, stki_failure *failure)
{
    const stki_column *counts = &sheet->columns[column];
    bool recur = counts->filled > 0 && !stki_column_mostly(counts, counts->numbers);
    stki_string_table seen = {0};
    stk_status status = STK_OK;
    stki_sheet_rewind(sheet);
    const int64_t most = stki_min(counts->filled, rows) / 2;
    while (recur && rows-- > 0 && status == STK_OK &&
           (status = stki_sheet_next(sheet, failure)) == STK_OK) {
        int32_t id;
        if (sheet->rows.count >= sheet->width && sheet->rows.cells[column].size > 0) {
            status = stki_string_table_add(&seen, sheet->rows.cells[column], &id, failure);
        }
        recur = seen.count <= most;
    }
    *count = recur ? seen.count : 0;
    stki_string_table_free(&seen);
    stki_sheet_rewind(sheet);
    return status == STK_END ? STK_OK : status;
}

stk_status stki_column_count_categories(stki_sheet *sheet, int64_t column, int64_t *count,
                                        stki_failure *failure)
{
    return stki_column_sample_categories(sheet, column, INT64_MAX, count, failure);
}

static double range_of(const stki_column *column)
{
    return column->highest - column->lowest;
}

bool stki_column_has_class_numbers(const stki_sheet *sheet, int64_t column)
{
    const stki_column *counts = &sheet->columns[column];
    int64_t most = stki_clamp(sheet->row_count / 2, 3, MOST_CLASSES_GUESSED);
    return stki_column_mostly(counts, counts->numbers) && !counts->has_fraction &&
           counts->lowest >= -1 && counts->lowest <= 1 && range_of(counts) < (double)most;
}

bool stki_column_counts_rows(const stki_column *column)
{
    return column->numbers >= FEW_ROWS && !column->has_fraction &&
           column->steps == column->numbers - 1;
}

static stk_status weigh(stki_sheet *sheet, int64_t place, evidence *weight, stki_failure *failure)
{
    const stki_column *column = &sheet->columns[place];
    *weight = UNFIT;
    if (column->filled == 0 || stki_column_is_row_id(sheet, place)) {
        return STK_OK;
    }
    if (stki_column_mostly(column, column->numbers)) {
        bool is_classes = stki_column_has_class_numbers(sheet, place);
        *weight = !is_classes ? ANY_VALUES : range_of(column) > 0 ? CLASS_NUMBERS : CONSTANT_NUMBER;
        return STK_OK;
    }
    int64_t categories;
    STKI_TRY(stki_column_count_categories(sheet, place, &categories, failure));
    if (categories == 1) {
        *weight = CONSTANT_NAME;
    } else if (categories > 1 ||
               (sheet->row_count < FEW_ROWS && !stki_column_mostly(column, column->phrases))) {
        *weight = CLASS_NAMES;
    }
    return STK_OK;
}

/* The nearest column from `start` on that could be the label. */
static stk_status find_candidate(stki_sheet *sheet, int64_t taken, int64_t start, int64_t step,
                                 candidate *found, stki_failure *failure)
{
    /* Each try may read the whole file. */
    for (int64_t place = start, tries = 0;
         place >= 0 && place < (int64_t)sheet->width && tries < MOST_TRIES;
         place += step, tries++) {
        *found = (candidate){place, UNFIT};
        if (place != taken) {
            STKI_TRY(weigh(sheet, place, &found->weight, failure));
        }
        if (found->weight != UNFIT) {
            return STK_OK;
        }
    }
    *found = (candidate){STKI_NO_COLUMN, UNFIT};
    return STK_OK;
}

/* Whether the first column has as good a claim as the last, which convention prefers. */
static bool rivals_last(const stki_sheet *sheet, candidate first, candidate last)
{
    if (first.weight == CLASS_NUMBERS && last.weight == CLASS_NUMBERS) {
        return range_of(&sheet->columns[first.place]) < range_of(&sheet->columns[last.place]);
    }
    if (first.weight == CONSTANT_NUMBER || first.weight == CONSTANT_NAME) {
        return last.weight == ANY_VALUES;
    }
    return first.weight == CLASS_NAMES && last.weight >= CLASS_NUMBERS && first.place != last.place;
}

/* The column, if any, that makes it unsafe to take `best`. */
static stk_status find_rival(stki_sheet *sheet, int64_t taken, candidate best, int64_t step,
                             int64_t *rival, stki_failure *failure)
{
    /* Labels that are still to be filled in. */
    int64_t end = (int64_t)sheet->width - 1;
    if (best.weight == ANY_VALUES && sheet->columns[end].filled == 0) {
        *rival = end;
    }
    /* A column of remarks beside the label. */
    if (best.weight == CLASS_NAMES || best.weight == CONSTANT_NAME) {
        candidate next;
        STKI_TRY(find_candidate(sheet, taken, best.place + step, step, &next, failure));
        if (next.weight >= (best.weight == CLASS_NAMES ? CLASS_NAMES : CLASS_NUMBERS)) {
            *rival = next.place;
        }
    }
    return STK_OK;
}

static stk_status choose_by_content(stki_sheet *sheet, int64_t taken, stki_column_choice *choice,
                                    stki_failure *failure)
{
    candidate first;
    candidate last;
    STKI_TRY(find_candidate(sheet, taken, 0, 1, &first, failure));
    STKI_TRY(find_candidate(sheet, taken, (int64_t)sheet->width - 1, -1, &last, failure));
    int64_t rival = rivals_last(sheet, first, last) ? first.place : STKI_NO_COLUMN;
    bool first_wins = rival == STKI_NO_COLUMN && first.weight > last.weight;
    candidate best = first_wins ? first : last;
    STKI_TRY(find_rival(sheet, taken, best, first_wins ? 1 : -1, &rival, failure));
    if (rival != STKI_NO_COLUMN) {
        return stki_fail(
            failure, STK_E_INVALID,
            "the label could be %s or %s; say which with --label-column, which also takes \"none\"",
            stki_sheet_title(sheet, stki_min(rival, best.place)).text,
            stki_sheet_title(sheet, stki_max(rival, best.place)).text);
    }
    choice->column = best.place;
    choice->is_guess = true;
    choice->reason =
        best.weight >= CLASS_NUMBERS ? "its values look like classes" : "it is the last";
    return STK_OK;
}

stk_status stki_column_choose_label(stki_sheet *sheet, const char *wanted, int64_t taken,
                                    stki_column_choice *choice, stki_failure *failure)
{
    *choice = (stki_column_choice){STKI_NO_COLUMN, "it was asked for", false};
    if (wanted) {
        if (strcmp(wanted, "none") == 0) {
            return STK_OK;
        }
        STKI_TRY(stki_column_find(sheet, "--label-column", wanted, &choice->column, failure));
        return choice->column != taken
                   ? STK_OK
                   : stki_fail(failure, STK_E_INVALID, "%s cannot be both sample and label",
                               stki_sheet_title(sheet, taken).text);
    }
    if (sheet->width == 1) {
        return STK_OK;
    }
    int64_t named = stki_column_named(sheet, stki_label_names);
    int64_t called_y = stki_column_named(sheet, (const char *const[]){"y", NULL});
    /* In "x,y,z" it is a coordinate. */
    if (named == STKI_NO_COLUMN && (called_y == 0 || called_y == (int64_t)sheet->width - 1)) {
        named = called_y;
    }
    if (named != STKI_NO_COLUMN && named != taken) {
        *choice = (stki_column_choice){named, "of its name", false};
        return STK_OK;
    }
    if (sheet->width == 2 && taken != STKI_NO_COLUMN && !stki_column_is_row_id(sheet, 1 - taken)) {
        *choice = (stki_column_choice){1 - taken, "it is the only other", true};
        return STK_OK;
    }
    return choose_by_content(sheet, taken, choice, failure);
}
