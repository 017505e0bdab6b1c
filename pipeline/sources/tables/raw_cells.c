/* The option `raw_cells`: a number may be missing, and the columns of words are delivered too. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/common/spelling.h"
#include "pipeline/sources/fields/convert.h"
#include "pipeline/sources/tables/text_formats.h"

enum {
    MOST_WARNED_COLUMNS = 16
};

/* The cells of a column of numbers that hold something else, and the first of them. */
typedef struct stki_strays {
    int64_t count;
    int64_t file;
    int64_t line;
    stki_excerpt cell;
    stki_column_title title;
} stki_strays;

/* ---- Numbers ---- */

static stk_status count_stray(stki_text_job *job, size_t column, stki_span cell,
                              stki_failure *failure)
{
    if (!job->strays) {
        job->strays = stki_arena_zeroed(&job->arena, job->width, sizeof(stki_strays *));
    }
    if (!job->strays) {
        return stki_fail_memory(failure);
    }
    if (!job->strays[column]) {
        const stki_strays first = {0, job->file, job->sheet.rows.line_number, stki_excerpt_of(cell),
                                   stki_sheet_title(&job->sheet, (int64_t)column)};
        if (!(job->strays[column] = stki_arena_copy(&job->arena, &first, sizeof first))) {
            return stki_fail_memory(failure);
        }
    }
    job->strays[column]->count++;
    return STK_OK;
}

stk_status stki_raw_non_number(stki_text_job *job, size_t column, stki_span cell, double *value,
                               stki_failure *failure)
{
    static const char *const infinities[] = {"inf",       "-inf",      "+inf", "infinity",
                                             "-infinity", "+infinity", NULL};
    if (stki_span_among(cell, infinities) >= 0) {
        *value = *cell.data == '-' ? -INFINITY : INFINITY;
        return STK_OK;
    }
    *value = NAN;
    return stki_is_missing_value(cell) ? STK_OK : count_stray(job, column, cell, failure);
}

/* ---- Words ---- */

static bool is_ascii(stki_span cell)
{
    uint8_t bits = 0;
    for (size_t at = 0; at < cell.size; at++) {
        bits |= (uint8_t)cell.data[at];
    }
    return bits < STKI_ASCII_END;
}

static stk_status keep_bytes(stki_records *records, stki_span cell, bool is_first,
                             stki_failure *failure)
{
    void *content;
    STKI_TRY(stki_records_content(records, cell.size + !is_first, 1, &content, failure));
    char *next = content;
    if (!is_first) {
        *next++ = '\0';
    }
    for (size_t at = 0; at < cell.size; at++) {
        next[at] = (char)(cell.data[at] ? cell.data[at] : ' ');
    }
    return STK_OK;
}

/* Accents are composed, as in labels, so that a file from another system has the same words. */
static stk_status keep_word(stki_records *records, stki_span cell, bool is_first,
                            stki_failure *failure)
{
    if (is_ascii(cell)) {
        return keep_bytes(records, cell, is_first, failure);
    }
    STKI_TRY(stki_check_utf8(&records->fields, cell, failure));
    stki_span composed;
    STKI_TRY(stki_spelling_compose(cell, &composed, failure));
    stk_status status = keep_bytes(records, composed, is_first, failure);
    free((void *)composed.data);
    return status;
}

stk_status stki_raw_keep_words(stki_text_job *job, stki_failure *failure)
{
    for (size_t at = 0; at < job->words.count; at++) {
        STKI_TRY(
            keep_word(job->records, job->sheet.rows.cells[job->words.items[at]], at == 0, failure));
    }
    return STK_OK;
}

/* ---- Warnings ---- */

/* The flag that moves `column` into the columns of words, or out of them. */
static stk_status warn_of_other_kind(stki_text_job *job, size_t column, const char *chosen,
                                     stki_failure *failure)
{
    stki_places words = {0};
    stk_status status = STK_OK;
    bool was_word = stki_places_have(&job->words, column);
    for (size_t place = 0; place < job->width && status == STK_OK; place++) {
        if (stki_places_have(&job->words, place) != (place == column)) {
            status = stki_places_add(&words, place, failure);
        }
    }
    const char *list = status == STK_OK ? stki_places_list(&words, &job->arena) : NULL;
    free(words.items);
    const char *flags =
        list ? stki_arena_format(&job->arena, "--word-columns %s", stki_word("%s", list).text)
             : NULL;
    return flags ? stki_warn_of_rival(&job->warnings, failure, was_word ? "numbers" : "categories",
                                      flags, "%s", chosen)
                 : stki_fail_memory(failure);
}

static stk_status doubt_dates(stki_text_job *job, stki_failure *failure)
{
    for (size_t at = 0; at < job->width && job->warnings.count < MOST_WARNED_COLUMNS; at++) {
        if (stki_column_holds_dates(&job->sheet.columns[at]) && (int64_t)at != job->label_column &&
            !job->has_given_features) {
            const char *chosen = stki_arena_format(
                &job->arena, "%s: %s holds dates, which are not parsed, and is left out",
                job->paths[0], stki_sheet_title(&job->sheet, (int64_t)at).text);
            STKI_TRY(chosen ? warn_of_other_kind(job, at, chosen, failure)
                            : stki_fail_memory(failure));
        }
    }
    return STK_OK;
}

stk_status stki_raw_doubt_words(stki_text_job *job, stki_failure *failure)
{
    STKI_TRY(doubt_dates(job, failure));
    for (size_t at = 0; at < job->words.count && job->warnings.count < MOST_WARNED_COLUMNS; at++) {
        size_t place = job->words.items[at];
        const stki_column *column = &job->sheet.columns[place];
        if (column->numbers > 0) {
            const char *chosen =
                stki_arena_format(&job->arena,
                                  "%s: %s is taken as categories, though %" PRId64
                                  " of its %" PRId64 " values are numbers",
                                  job->paths[0], stki_sheet_title(&job->sheet, (int64_t)place).text,
                                  column->numbers, column->filled);
            STKI_TRY(chosen ? warn_of_other_kind(job, place, chosen, failure)
                            : stki_fail_memory(failure));
        }
    }
    return STK_OK;
}

stk_status stki_raw_warn_of_strays(stki_text_job *job, stki_failure *failure)
{
    /* Where the columns were given, there was no guess. */
    const bool has_rival = !job->opts->fields && !job->has_given_words;
    for (size_t column = 0, warned = 0; job->strays && column < job->width; column++) {
        const stki_strays *strays = job->strays[column];
        if (!strays || warned++ >= MOST_WARNED_COLUMNS) {
            continue;
        }
        const char *chosen = stki_arena_format(
            &job->arena,
            "%s:%" PRId64 ": \"%s\" in %s is not a number, and is taken as missing (cells like it: "
            "%" PRId64 ")",
            job->paths[strays->file], strays->line, strays->cell.text, strays->title.text,
            strays->count);
        STKI_TRY(!chosen     ? stki_fail_memory(failure)
                 : has_rival ? warn_of_other_kind(job, column, chosen, failure)
                             : stki_texts_add(&job->warnings, failure, "%s", chosen));
    }
    return STK_OK;
}
