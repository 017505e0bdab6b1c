/* Warns of the rivals to what was guessed about a sheet, each with the flags that choose it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/storage/path.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/common/settled.h"
#include "pipeline/sources/tables/text_formats.h"

typedef struct phrase {
    char text[sizeof(stki_shell_word)];
} phrase;

static void append(phrase *target, const char *format, ...) STKI_PRINTF(2, 3);

static void append(phrase *target, const char *format, ...)
{
    size_t used = strlen(target->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(target->text + used, sizeof target->text - used, format, arguments);
    va_end(arguments);
}

/* ---- Flags ---- */

/* The column's name if every option takes that as it stands, and else its number. */
static phrase key_of(const stki_text_job *job, int64_t column)
{
    phrase key = {""};
    stki_span name = job->width > 0 ? job->sheet.columns[column].name : (stki_span){0};
    if (stki_cell_starts_with_letter(name) && !stki_span_is(name, "none")) {
        append(&key, "%s", stki_excerpt_of(name).text);
    }
    int64_t found;
    stki_failure unheeded;
    if (*key.text && !strpbrk(key.text, ",:") && !strstr(key.text, "..") &&
        stki_column_find(&job->sheet, "", key.text, &found, &unheeded) == STK_OK &&
        found == column) {
        return key;
    }
    snprintf(key.text, sizeof key.text, "%" PRId64, column);
    return key;
}

static void append_range(phrase *keys, const stki_text_job *job, int64_t first, int64_t last)
{
    append(keys, "%s%s", *keys->text ? "," : "", key_of(job, first).text);
    if (last > first) {
        append(keys, "..%s", key_of(job, last).text);
    }
}

/* A table's features, without the columns from `first_out` to `last_out`. */
static phrase feature_keys(const stki_text_job *job, int64_t first_out, int64_t last_out)
{
    phrase keys = {""};
    int64_t first = STKI_NO_COLUMN;
    for (size_t at = 0; at < job->places->count; at++) {
        int64_t column = (int64_t)job->places->items[at];
        if (column >= first_out && column <= last_out) {
            continue;
        }
        first = first == STKI_NO_COLUMN ? column : first;
        if (at + 1 == job->places->count || (int64_t)job->places->items[at + 1] != column + 1 ||
            column + 1 == first_out) {
            append_range(&keys, job, first, column);
            first = STKI_NO_COLUMN;
        }
    }
    return keys;
}

/* The flags that name the sample as it is now, but for some features. A list with no columns has
 * its names first. */
static phrase sample_flags(const stki_text_job *job, int64_t first_out, int64_t last_out)
{
    phrase flags = {""};
    const stki_source_field *sample = job->records->fields.items;
    /* Named fields turn off its detection. */
    if (job->text.encoding && !job->opts->encoding) {
        append(&flags, "--encoding %s ", stki_word("%s", job->text.encoding).text);
    }
    for (size_t at = 0; at < job->words.count; at++) {
        int64_t column = (int64_t)job->words.items[at];
        append(&flags, "--field %s%s",
               stki_word("words%zu=%s:text", at, key_of(job, column).text).text,
               at + 1 < job->words.count || job->places->count > 0 ? " " : "");
    }
    if (job->words.count > 0 && job->places->count == 0) {
        return flags;
    }
    if (sample->type != STKI_TYPE_NUMBERS) {
        phrase key = key_of(job, stki_max(job->sample_column, 0));
        append(&flags, "--field %s", stki_word("%s=%s", sample->output.name, key.text).text);
        return flags;
    }
    /* One column would else be a number, and no vector. */
    phrase keys = feature_keys(job, first_out, last_out);
    bool are_several = strchr(keys.text, ',') || strstr(keys.text, "..");
    append(&flags, "--field %s",
           stki_word("data=%s:%s%s", keys.text, stk_dtype_name(sample->output.dtype),
                     are_several ? "" : "[]")
               .text);
    return flags;
}

static phrase flags_with(const stki_text_job *job, const char *name, int64_t column,
                         const char *type)
{
    phrase flags = sample_flags(job, column, column);
    append(&flags, " --field %s", stki_word("%s=%s%s", name, key_of(job, column).text, type).text);
    return flags;
}

static stk_status warn(stki_text_job *job, const char *chosen, const char *rival, const char *flags,
                       stki_failure *failure)
{
    phrase whole = {""};
    bool replaces = strstr(flags, "--field ") && stki_options_choose_parts(job->records->opts);
    append(&whole, "%s%s", rival,
           replaces ? ", leave out the other flags on columns and labels" : "");
    return stki_warn_of_rival(&job->warnings, failure, whole.text, flags, "%s: %s", job->paths[0],
                              chosen);
}

/* ---- The label ---- */

static stk_status doubt_label_column(stki_text_job *job, stki_failure *failure)
{
    stki_sheet *sheet = &job->sheet;
    stki_label_rivals rivals;
    STKI_TRY(
        stki_column_find_rivals(sheet, &job->label_choice, job->sample_column, &rivals, failure));
    phrase chosen = {""};
    phrase flags = {""};
    append(&chosen, "the label is taken to be %s, as --label-column %s would confirm",
           stki_sheet_title(sheet, job->label_column).text,
           stki_word("%s", key_of(job, job->label_column).text).text);
    if (rivals.last_hot > rivals.first_hot) {
        phrase keys = {""};
        append_range(&keys, job, rivals.first_hot, rivals.last_hot);
        flags = sample_flags(job, rivals.first_hot, rivals.last_hot);
        append(&flags, " --field %s", stki_word("label=%s", keys.text).text);
        append(&chosen, ", but each row has a 1 in exactly one of the columns %s", keys.text);
        return warn(job, chosen.text, "a class for each", flags.text, failure);
    }
    if (rivals.count == 0) {
        return stki_column_is_bookkeeping(sheet, job->label_column)
                   ? warn(job, chosen.text, "no label", "--label-column none", failure)
                   : STK_OK;
    }
    for (int32_t at = 0; at < rivals.count; at++) {
        append(&chosen, "%s %s", at > 0 ? " or" : ", but it could be",
               stki_sheet_title(sheet, rivals.columns[at]).text);
    }
    append(&flags, "--label-column %s", stki_word("%s", key_of(job, *rivals.columns).text).text);
    return warn(job, chosen.text, stki_sheet_title(sheet, *rivals.columns).text, flags.text,
                failure);
}

static stk_status doubt_joined_classes(stki_text_job *job, stki_failure *failure)
{
    const stki_string_table *spellings = &job->records->spellings;
    for (int32_t id = 0; id < spellings->count; id++) {
        stki_span label = stki_string_table_at(spellings, id);
        if (stki_span_has(label, '|')) {
            phrase chosen = {""};
            append(&chosen, "the label \"%s\" is taken as one class", stki_excerpt_of(label).text);
            int64_t column = job->width > 0 ? job->label_column : 1;
            return warn(job, chosen.text, "several classes in a sample",
                        flags_with(job, "label", column, ":multi").text, failure);
        }
    }
    return STK_OK;
}

/* ---- Lists ---- */

/* A second column of images that is the label, or that stands where none is. */
static int64_t find_masks(const stki_text_job *job)
{
    for (int64_t place = 0; place < (int64_t)job->width; place++) {
        const stki_column *column = &job->sheet.columns[place];
        if (place != job->sample_column && stki_column_mostly(column, column->files) &&
            (place == job->label_column ||
             (job->label_column == STKI_NO_COLUMN && !job->opts->label_column))) {
            return place;
        }
    }
    return STKI_NO_COLUMN;
}

static stk_status doubt_masks(stki_text_job *job, int64_t column, stki_failure *failure)
{
    phrase chosen = {""};
    append(&chosen, "%s names image files, %s", stki_sheet_title(&job->sheet, column).text,
           column == job->label_column ? "and each name is taken as a class" : "and is left out");
    return warn(job, chosen.text, "masks", flags_with(job, "mask", column, "").text, failure);
}

/* Ids go up from line to line, and labels do not. */
static bool starts_with_ids(const stki_text *text)
{
    stki_lines lines = stki_lines_of(text);
    stki_span line;
    double last = -1;
    for (int32_t row = 0; row < STKI_SAMPLE_ROWS && stki_lines_next_filled(&lines, &line); row++) {
        double id;
        if (stki_number_parse(stki_span_take_word(&line), STKI_PLAIN_NUMBERS, &id)) {
            if (id <= last) {
                return false;
            }
            last = id;
        }
    }
    return true;
}

static stk_status doubt_lines(stki_text_job *job, stki_failure *failure)
{
    if (job->places->naming.has_id && !job->records->has_labels && !job->opts->label_column &&
        !starts_with_ids(&job->text)) {
        return warn(job, "the number before each name is taken as an id, and left out", "a label",
                    "--field image=1 --field label=0", failure);
    }
    stki_lines lines = stki_lines_of(&job->text);
    stki_span line;
    stki_lines_next_filled(&lines, &line);
    stki_span rest = line;
    stki_span first = stki_span_take_word(&rest);
    stki_span second = stki_span_take_word(&rest);
    if (stki_cell_names_image(first) && stki_cell_names_image(second) && rest.size == 0 &&
        !stki_file_is_beneath(job->root, line)) {
        return warn(job, "each line is taken as one name, though it has two", "images with masks",
                    flags_with(job, "mask", 1, "").text, failure);
    }
    return STK_OK;
}

/* ---- Tables and texts ---- */

/* Looks beside the file, and in the folder that has its name, as train/ beside train.csv. */
static stk_status doubt_image_ids(stki_text_job *job, stki_failure *failure)
{
    const char *path = job->paths[0];
    const char *dot = strchr(stki_path_name(path), '.');
    char namesake[PATH_MAX];
    snprintf(namesake, sizeof namesake, "%.*s", dot ? (int)(dot - path) : 0, path);
    bool has_namesake = dot && stki_is_folder(namesake);
    int64_t column = STKI_NO_COLUMN;
    STKI_TRY(has_namesake ? stki_column_find_image_ids(&job->sheet, namesake, &column, failure)
                          : STK_OK);
    phrase flags = {"--format list"};
    if (column != STKI_NO_COLUMN) {
        append(&flags, " --root %s", stki_word("%s", namesake).text);
    } else {
        STKI_TRY(stki_column_find_image_ids(&job->sheet, job->root, &column, failure));
    }
    if (column == STKI_NO_COLUMN) {
        return STK_OK;
    }
    phrase chosen = {""};
    append(&chosen, "no image is read, though %s names some without their extensions",
           stki_sheet_title(&job->sheet, column).text);
    return warn(job, chosen.text, "those images", flags.text, failure);
}

static stk_status doubt_counter(stki_text_job *job, stki_failure *failure)
{
    for (size_t at = 0; at < job->places->count && job->places->count > 1; at++) {
        int64_t column = (int64_t)job->places->items[at];
        if (!stki_column_counts_rows(&job->sheet.columns[column])) {
            continue;
        }
        phrase flags = sample_flags(job, column, column);
        if (job->label_column != STKI_NO_COLUMN) {
            append(&flags, " --field %s",
                   stki_word("label=%s%s", key_of(job, job->label_column).text,
                             stki_records_have_targets(job->records) ? ":f32" : "")
                       .text);
        }
        phrase chosen = {""};
        append(&chosen, "%s counts the rows, but is taken as a feature",
               stki_sheet_title(&job->sheet, column).text);
        return warn(job, chosen.text, "the other features alone", flags.text, failure);
    }
    return STK_OK;
}

stk_status stki_text_job_doubt(stki_text_job *job, const stki_format *format, stki_failure *failure)
{
    const stk_files_opts *opts = job->opts;
    bool is_list = format == &stki_format_list;
    /* The columns that it inherits were warned of where they were chosen. */
    bool inherits =
        opts->like && opts->like->format && strcmp(opts->like->format, format->name) == 0;
    if (opts->fields || (job->width == 0 && !is_list)) {
        return STK_OK;
    }
    int64_t masks = is_list && !opts->classes && !inherits ? find_masks(job) : STKI_NO_COLUMN;
    if (masks != STKI_NO_COLUMN) {
        return doubt_masks(job, masks, failure);
    }
    STKI_TRY(job->width == 0 ? doubt_lines(job, failure) : STK_OK);
    if (!is_list && !opts->format && !inherits && !stki_is_remote(job->paths[0])) {
        STKI_TRY(doubt_image_ids(job, failure));
    }
    if (job->label_column != STKI_NO_COLUMN && !opts->label_column) {
        STKI_TRY(doubt_label_column(job, failure));
    }
    STKI_TRY(opts->classes ? STK_OK : doubt_joined_classes(job, failure));
    return format == &stki_format_table && !opts->data_columns && !inherits
               ? doubt_counter(job, failure)
               : STK_OK;
}
