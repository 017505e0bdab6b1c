/* Reads a sheet with the columns that were chosen in another, and says which were chosen here.
 *
 * A choice is a number that counts in `column_names`. Where both sheets have a header, the column
 * is found by its name. Where one has none, it is found by its place, so the widths must agree. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "lib/text/string_table.h"
#include "pipeline/sources/tables/text_formats.h"

typedef struct known_columns {
    const stki_sheet *sheet;
    /* NULL if numbers count in the sheet itself. */
    const char *const *names;
    size_t count;
    bool has_header;
    /* How far the last column had moved. The next has most likely moved as far. */
    size_t shift;
    /* The label's columns, if the sheet lacks them. */
    size_t gap;
    size_t gap_width;
} known_columns;

static known_columns know_columns(const stki_sheet *sheet, const char *const *names)
{
    known_columns known = {.sheet = sheet, .names = names, .count = names ? 0 : sheet->width};
    for (; names && names[known.count]; known.count++) {
        known.has_header |= *names[known.count] != '\0';
    }
    return known;
}

static stk_status find_place(known_columns *known, size_t number, size_t *place,
                             stki_failure *failure)
{
    const stki_sheet *sheet = known->sheet;
    if (number >= known->count) {
        return stki_fail(failure, STK_E_INVALID, "there is no column %zu among the %zu", number,
                         known->count);
    }
    if (!known->has_header || sheet->header_line == 0) {
        *place = number - (number >= known->gap + known->gap_width ? known->gap_width : 0);
        return sheet->width + known->gap_width == known->count
                   ? STK_OK
                   : stki_fail(failure, STK_E_DATA,
                               "it has %zu columns, but the data that it is read like has %zu",
                               sheet->width, known->count);
    }
    const char *name = known->names[number];
    for (size_t step = 0; step < sheet->width; step++) {
        *place = (number + known->shift + step) % sheet->width;
        if (stki_span_equals(sheet->columns[*place].name, stki_span_of(name))) {
            known->shift += step;
            return STK_OK;
        }
    }
    int64_t similar =
        *name ? stki_column_named(sheet, (const char *const[]){name, NULL}) : STKI_NO_COLUMN;
    *place = (size_t)similar;
    return similar != STKI_NO_COLUMN
               ? STK_OK
               : stki_fail(failure, STK_E_DATA,
                           "it lacks the column \"%s\" of the data that it is read like",
                           stki_excerpt_of(stki_span_of(name)).text);
}

/* A known name that this sheet has more often could mean either column. */
static stk_status refuse_twins(const known_columns *known, stki_failure *failure)
{
    const stki_sheet *sheet = known->sheet;
    if (!known->has_header || sheet->header_line == 0) {
        return STK_OK;
    }
    stki_string_table names = {0};
    size_t *unmatched = calloc(known->count, sizeof *unmatched);
    stk_status status = unmatched ? STK_OK : stki_fail_memory(failure);
    int32_t id;
    for (size_t at = 0; status == STK_OK && at < known->count; at++) {
        status = stki_string_table_add(&names, stki_span_of(known->names[at]), &id, failure);
        if (status == STK_OK) {
            unmatched[id]++;
        }
    }
    for (size_t at = 0; status == STK_OK && at < sheet->width; at++) {
        stki_span name = sheet->columns[at].name;
        id = name.size > 0 ? stki_string_table_find(&names, name) : -1;
        if (id >= 0 && unmatched[id]-- == 0) {
            status =
                stki_fail(failure, STK_E_DATA,
                          "it has more columns called \"%s\" than the data that it is read like",
                          stki_excerpt_of(name).text);
        }
    }
    free(unmatched);
    stki_string_table_free(&names);
    return status;
}

static bool take_number(const char **text, size_t *number)
{
    char *end;
    if (!stki_is_digit(**text)) {
        return false;
    }
    *number = strtoull(*text, &end, 10);
    *text = end;
    return true;
}

/* Makes `*option` say where `wanted` is in this sheet. A name or "none" needs no change. */
static stk_status move_option(known_columns *known, const char *wanted, char room[STKI_PLACE_ROOM],
                              const char **option, stki_failure *failure)
{
    size_t place;
    const char *rest = *option = wanted;
    if (wanted && take_number(&rest, &place) && !*rest) {
        known->shift = 0;
        STKI_TRY(find_place(known, place, &place, failure));
        snprintf(room, STKI_PLACE_ROOM, "%zu", place);
        *option = room;
    }
    return STK_OK;
}

stk_status stki_places_add(stki_places *places, size_t column, stki_failure *failure)
{
    if (!STKI_RESERVE(places->items, places->capacity, places->count + 1)) {
        return stki_fail_memory(failure);
    }
    places->items[places->count++] = column;
    return STK_OK;
}

static stk_status add_range(known_columns *known, size_t first, size_t last, stki_places *places,
                            stki_failure *failure)
{
    for (size_t number = first, place; number <= last; number++) {
        STKI_TRY(find_place(known, number, &place, failure));
        STKI_TRY(stki_places_add(places, place, failure));
    }
    return STK_OK;
}

/* A column that has exactly this name, and is alone in that; or STKI_NO_COLUMN. */
static int64_t find_exactly(const stki_sheet *header, const char *name)
{
    int64_t found = STKI_NO_COLUMN;
    for (size_t at = 0; at < header->width && *name; at++) {
        if (stki_span_equals(header->columns[at].name, stki_span_of(name))) {
            if (found != STKI_NO_COLUMN) {
                return STKI_NO_COLUMN;
            }
            found = (int64_t)at;
        }
    }
    return found;
}

/* A name goes before a number, since a header may have years or wavelengths. */
static stk_status find_end(const stki_sheet *header, const char *name, int64_t *column,
                           stki_failure *failure)
{
    *column = find_exactly(header, name);
    return *column != STKI_NO_COLUMN
               ? STK_OK
               : stki_column_find(header, "its column", name, column, failure);
}

/* `key` is taken apart, but for a name that holds commas or dots. */
static stk_status find_key(const stki_sheet *header, known_columns known, char *key,
                           stki_places *places, stki_failure *failure)
{
    while (key) {
        char *item = strsep(&key, find_exactly(header, key) == STKI_NO_COLUMN ? "," : "");
        char *dots = find_exactly(header, item) == STKI_NO_COLUMN ? strstr(item, "..") : NULL;
        int64_t first;
        int64_t last;
        if (dots) {
            *dots = '\0';
        }
        STKI_TRY(find_end(header, item, &first, failure));
        STKI_TRY(find_end(header, dots ? dots + 2 : item, &last, failure));
        if (last < first) {
            return stki_fail(failure, STK_E_INVALID, "%s comes after %s",
                             stki_sheet_title(header, first).text,
                             stki_sheet_title(header, last).text);
        }
        STKI_TRY(add_range(&known, (size_t)first, (size_t)last, places, failure));
    }
    return STK_OK;
}

/* The known names as a sheet. Its columns are NULL with no memory. */
static stki_sheet header_of(stki_text_job *job, const known_columns *known)
{
    stki_sheet header = {.width = known->count, .header_line = known->has_header};
    header.columns =
        stki_arena_zeroed(&job->arena, known->names ? known->count + 1 : 1, sizeof *header.columns);
    for (size_t at = 0; header.columns && known->names && at < known->count; at++) {
        header.columns[at].name = stki_span_of(known->names[at]);
    }
    return header;
}

/* With `ignore_labels`, a sheet may be narrower by just the label's columns. */
static stk_status find_gap(stki_text_job *job, known_columns *known, stki_failure *failure)
{
    const stk_files_opts *like = job->opts->like;
    if (!job->opts->ignore_labels || !like || !like->label_column || !known->names ||
        job->sheet.width >= known->count) {
        return STK_OK;
    }
    stki_sheet header = header_of(job, known);
    char *key = stki_arena_text(&job->arena, like->label_column);
    if (!header.columns || !key) {
        return stki_fail_memory(failure);
    }
    char *type = strrchr(key, ':');
    *(type ? type : key + strlen(key)) = '\0';
    stki_places label = {0};
    stk_status status = find_key(&header, know_columns(&header, NULL), key, &label, failure);
    if (status == STK_OK && label.count > 0 && label.count == known->count - job->sheet.width &&
        label.items[label.count - 1] + 1 == label.items[0] + label.count) {
        known->gap = label.items[0];
        known->gap_width = label.count;
    }
    free(label.items);
    return status == STK_E_NOMEM ? status : STK_OK;
}

stk_status stki_layout_find(stki_text_job *job, const char *const *names, const char *key,
                            stki_places *places, stki_failure *failure)
{
    known_columns known = know_columns(&job->sheet, names);
    stki_sheet header = header_of(job, &known);
    char *copy = stki_arena_text(&job->arena, key);
    if (!header.columns || !copy) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(refuse_twins(&known, failure));
    STKI_TRY(find_gap(job, &known, failure));
    return find_key(names ? &header : &job->sheet, known, copy, places, failure);
}

/* `list` is as `data_columns`. */
static stk_status take_numbered(known_columns known, const char *option, const char *list,
                                stki_places *places, stki_failure *failure)
{
    if (strcmp(list, "none") == 0) {
        return STK_OK;
    }
    const char *rest = list;
    do {
        size_t first = 0;
        bool is_sound = take_number(&rest, &first);
        size_t last = first;
        if (is_sound && strncmp(rest, "..", 2) == 0) {
            rest += 2;
            is_sound = take_number(&rest, &last) && last >= first;
        }
        if (!is_sound || (*rest && *rest != ',')) {
            return stki_fail(failure, STK_E_INVALID, "%s is \"%.100s\", and not like \"0..3,7\"",
                             option, list);
        }
        STKI_TRY(add_range(&known, first, last, places, failure));
    } while (*rest++);
    return STK_OK;
}

static stk_status take_features(stki_text_job *job, known_columns known, const char *list,
                                stki_failure *failure)
{
    job->has_given_features = true;
    return take_numbered(known, "data_columns", list, job->places, failure);
}

/* `list` is as `word_columns`. Its numbers count in `known`, and its names are this sheet's. */
static stk_status take_words(stki_text_job *job, known_columns known, const char *list,
                             stki_failure *failure)
{
    job->has_given_words = true;
    if (strcmp(list, "none") == 0 || !list[strspn(list, "0123456789.,")]) {
        return take_numbered(known, "--word-columns", list, &job->words, failure);
    }
    stk_status status = stki_layout_find(job, NULL, list, &job->words, failure);
    return status == STK_E_INVALID
               ? stki_fail(failure, status, "--word-columns: %s", failure->cause)
               : status;
}

/* Whether this sheet says more about itself than the known columns can. */
static bool speaks_for_itself(const known_columns *known, const stki_format *format)
{
    const stki_sheet *sheet = known->sheet;
    if (sheet->header_line > 0) {
        return !known->has_header && stki_column_named(sheet, stki_label_names) != STKI_NO_COLUMN;
    }
    if (format == &stki_format_table) {
        return sheet->width == 0;
    }
    if (stki_sheet_is_spaced_list(sheet) && sheet->width > 2) {
        return sheet->width != known->count;
    }
    /* A line, or a sample beside its label, leaves nothing to choose. */
    return sheet->width < 2 || sheet->has_leading_labels || sheet->rows.separator == STKI_BLANKS ||
           (sheet->width == 2 && (known->has_header || known->count != 2));
}

/* `from` is the job's own options, or those that it is read like. */
static stk_status follow(stki_text_job *job, const stk_files_opts *from, const stki_format *format,
                         stki_failure *failure)
{
    stk_files_opts *opts = &job->own_opts;
    opts->column_names = from->column_names;
    STKI_TRY(stki_text_job_sheet(job, failure));
    known_columns known = know_columns(&job->sheet, from->column_names);
    /* With no label to expect, columns may be sentences with commas. */
    bool may_be_lines = opts->ignore_labels && format == &stki_format_text &&
                        job->sheet.header_line == 0 &&
                        (job->sheet.rows.separator != '\t' || job->sheet.width != known.count);
    if (may_be_lines || speaks_for_itself(&known, format)) {
        return STK_OK;
    }
    STKI_TRY(refuse_twins(&known, failure));
    STKI_TRY(find_gap(job, &known, failure));
    if (from->word_columns && (from == opts || !opts->word_columns)) {
        STKI_TRY(take_words(job, known, from->word_columns, failure));
    }
    if (from->data_columns && (from == opts || !opts->data_columns)) {
        STKI_TRY(take_features(job, known, from->data_columns, failure));
    }
    if (from == opts || !opts->data_key) {
        STKI_TRY(move_option(&known, from->data_key, job->sample_place, &opts->data_key, failure));
    }
    if (from != opts && opts->label_column) {
        return STK_OK;
    }
    job->label_is_inherited = from != opts;
    return move_option(&known, from->label_column, job->label_place, &opts->label_column, failure);
}

stk_status stki_layout_follow(stki_text_job *job, const stki_format *format, stki_failure *failure)
{
    stk_files_opts *opts = &job->own_opts;
    const stk_files_opts *like = opts->like;
    if (like && (!like->format || strcmp(like->format, format->name) != 0)) {
        like = NULL;
    }
    if (like && !opts->label_column && like->label_column &&
        strcmp(like->label_column, "none") == 0) {
        opts->label_column = like->label_column;
    }
    const stk_files_opts *from = like && !opts->column_names ? like : opts;
    if (from->column_names && (format->options & STKI_OPTION_LABEL_COLUMN)) {
        STKI_TRY(follow(job, from, format, failure));
    }
    if (format != &stki_format_table) {
        return STK_OK;
    }
    STKI_TRY(stki_text_job_sheet(job, failure));
    const known_columns own = know_columns(&job->sheet, NULL);
    if (opts->word_columns && !job->has_given_words) {
        STKI_TRY(take_words(job, own, opts->word_columns, failure));
    }
    return opts->data_columns && !job->has_given_features
               ? take_features(job, own, opts->data_columns, failure)
               : STK_OK;
}

bool stki_places_have(const stki_places *places, size_t column)
{
    for (size_t at = 0; at < places->count; at++) {
        if (places->items[at] == column) {
            return true;
        }
    }
    return false;
}

const char *stki_places_list(const stki_places *places, stki_arena *arena)
{
    if (places->count == 0) {
        return "none";
    }
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) {
        return NULL;
    }
    const size_t *columns = places->items;
    for (size_t first = 0, last = 0; first < places->count; first = ++last) {
        while (last + 1 < places->count && columns[last + 1] == columns[last] + 1) {
            last++;
        }
        fprintf(stream, "%s%zu", first > 0 ? "," : "", columns[first]);
        if (last > first) {
            fprintf(stream, "..%zu", columns[last]);
        }
    }
    bool has_failed = ferror(stream);
    has_failed |= fclose(stream) != 0 || !text;
    const char *list = has_failed ? NULL : stki_arena_text(arena, text);
    free(text);
    return list;
}

static const char *place_text(stki_arena *arena, int64_t column)
{
    return stki_arena_format(arena, "%" PRId64, column);
}

stk_status stki_layout_record(stki_text_job *job, stki_failure *failure)
{
    const stki_sheet *sheet = &job->sheet;
    stk_files_opts *found = &job->found;
    if (sheet->has_leading_labels && job->sample_column != STKI_NO_COLUMN && !job->opts->fields) {
        return STK_OK;
    }
    const char **names = stki_arena_zeroed(&job->arena, sheet->width + 1, sizeof *names);
    bool is_whole = names != NULL;
    for (size_t at = 0; is_whole && at < sheet->width; at++) {
        stki_span name = sheet->columns[at].name;
        names[at] =
            name.size > 0 ? stki_arena_format(&job->arena, "%.*s", (int)name.size, name.data) : "";
        is_whole = names[at] != NULL;
    }
    found->column_names = names;
    if (is_whole && job->opts->fields) {
        /* The keys stay as they are, so the header in which they count does too. */
        found->column_names = job->opts->column_names ? job->opts->column_names : names;
        return STK_OK;
    }
    if (is_whole && job->label_column != STKI_NO_COLUMN) {
        is_whole = (found->label_column = place_text(&job->arena, job->label_column)) != NULL;
    }
    if (is_whole && job->sample_column != STKI_NO_COLUMN) {
        is_whole = (found->data_key = place_text(&job->arena, job->sample_column)) != NULL;
    }
    if (is_whole && job->sample_column == STKI_NO_COLUMN) {
        is_whole = (found->data_columns = stki_places_list(job->places, &job->arena)) != NULL;
    }
    if (is_whole && job->sample_column == STKI_NO_COLUMN && job->opts->raw_cells) {
        is_whole = (found->word_columns = stki_places_list(&job->words, &job->arena)) != NULL;
    }
    return is_whole ? STK_OK : stki_fail_memory(failure);
}
