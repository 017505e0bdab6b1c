/* LIBSVM and SVMlight: `label [qid:N] index:value ... [# comment]`. A record's content is its
 * values, then its indices. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/sources/tables/text_formats.h"

typedef struct pair {
    int32_t index;
    float value;
} pair;

typedef struct pair_list {
    pair *items;
    size_t count;
    size_t capacity;
} pair_list;

/* Takes the next line that has more than a comment, without that. */
static bool next_row(stki_lines *lines, stki_span *row)
{
    while (stki_lines_next(lines, row)) {
        const char *comment = memchr(row->data, '#', row->size);
        row->size = comment ? (size_t)(comment - row->data) : row->size;
        *row = stki_span_trim(*row);
        if (row->size > 0) {
            return true;
        }
    }
    return false;
}

static stk_status parse_pair(stki_span word, pair *result, stki_failure *failure)
{
    int64_t index = 0;
    size_t at = 0;
    for (; at < word.size && stki_is_digit(word.data[at]); at++) {
        index = stki_min(index * 10 + (word.data[at] - '0'), INT32_MAX);
    }
    if (at == 0 || at == word.size || word.data[at] != ':') {
        return stki_fail(failure, STK_E_DATA, "\"%s\" is not of the form index:value",
                         stki_excerpt_of(word).text);
    }
    if (index == INT32_MAX) {
        return stki_fail(failure, STK_E_DATA, "the index of \"%s\" is too large",
                         stki_excerpt_of(word).text);
    }
    result->index = (int32_t)index;
    const char *problem =
        stki_number_parse_f32(stki_span_after(word, at + 1), STKI_PLAIN_NUMBERS, &result->value);
    return problem ? stki_fail(failure, STK_E_DATA, "the value of \"%s\" %s",
                               stki_excerpt_of(word).text, problem)
                   : STK_OK;
}

static stk_status fits(stki_text_job *job, bool *result, stki_failure *failure)
{
    stki_lines lines = stki_lines_of(&job->text);
    stki_span row;
    int64_t lead = 0;
    for (int32_t count = 0; count < STKI_SAMPLE_ROWS && next_row(&lines, &row); count++) {
        stki_span label = stki_span_take_word(&row);
        stki_span word = stki_span_take_word(&row);
        pair unused;
        /* A row of zeros is a label alone, which says nothing either way. */
        if (word.size > 0 || !stki_cell_is_number(label)) {
            bool is_pair =
                stki_span_starts_with(word, "qid:") || parse_pair(word, &unused, failure) == STK_OK;
            word = stki_span_take_word(&row);
            lead += is_pair && (word.size == 0 || stki_span_has(word, ':')) ? 1 : -1;
        }
    }
    *result = lead > 0;
    return STK_OK;
}

static int compare_pairs(const void *left, const void *right)
{
    int32_t left_index = ((const pair *)left)->index;
    int32_t right_index = ((const pair *)right)->index;
    return (left_index > right_index) - (left_index < right_index);
}

static stk_status parse_pairs(stki_span row, pair_list *pairs, stki_failure *failure)
{
    bool is_sorted = true;
    pairs->count = 0;
    for (stki_span word; (word = stki_span_take_word(&row)).size > 0;) {
        if (pairs->count == 0 && stki_span_starts_with(word, "qid:")) {
            continue;
        }
        if (!STKI_RESERVE(pairs->items, pairs->capacity, pairs->count + 1)) {
            return stki_fail_memory(failure);
        }
        pair *added = &pairs->items[pairs->count];
        STKI_TRY(parse_pair(word, added, failure));
        is_sorted = is_sorted && (pairs->count == 0 || added[-1].index < added->index);
        pairs->count++;
    }
    if (is_sorted) {
        return STK_OK;
    }
    qsort(pairs->items, pairs->count, sizeof *pairs->items, compare_pairs);
    for (size_t at = 1; at < pairs->count; at++) {
        if (pairs->items[at].index == pairs->items[at - 1].index) {
            return stki_fail(failure, STK_E_DATA, "the index %d occurs twice",
                             pairs->items[at].index);
        }
    }
    return STK_OK;
}

static stk_status parse_row(stki_records *records, stki_span row, pair_list *pairs,
                            stki_failure *failure)
{
    const stki_span whole = row;
    stki_span label = stki_span_take_word(&row);
    if (!records->has_labels) {
        row = stki_span_has(label, ':') ? whole : row;
    } else if (stki_span_has(label, ':')) {
        return stki_fail(failure, STK_E_DATA, "the row has no label");
    } else if (stki_span_has(label, ',')) {
        return stki_fail(failure, STK_E_DATA, "\"%s\" is several labels, and only one can be read",
                         stki_excerpt_of(label).text);
    }
    STKI_TRY(parse_pairs(row, pairs, failure));
    void *content;
    STKI_TRY(stki_records_content(records, pairs->count * sizeof(pair), sizeof(float), &content,
                                  failure));
    float *values = content;
    int32_t *indices = (int32_t *)content + pairs->count;
    for (size_t at = 0; at < pairs->count; at++) {
        values[at] = pairs->items[at].value;
        indices[at] = pairs->items[at].index;
    }
    return records->has_labels ? stki_records_label(records, label, STKI_PLAIN_NUMBERS, failure)
                               : STK_OK;
}

static stk_status parse(stki_text_job *job, stki_failure *failure)
{
    stki_records *records = job->records;
    records->has_labels = !job->opts->ignore_labels;
    stki_lines lines = stki_lines_of(&job->text);
    pair_list pairs = {0};
    stk_status status = STK_OK;
    for (stki_span row; status == STK_OK && next_row(&lines, &row);) {
        status = stki_records_begin(records, lines.number, failure);
        if (status == STK_OK) {
            status = stki_records_end(records, parse_row(records, row, &pairs, failure), failure);
        }
    }
    free(pairs.items);
    return status;
}

static int32_t *indices_of(const stki_records *records, size_t index, size_t *count)
{
    stki_span content = stki_records_content_of(records, index);
    *count = content.size / sizeof(pair);
    return (int32_t *)content.data + *count;
}

/* Finds what the indices count from, and says why unless the options do. */
static stk_status find_base(stki_records *records, int32_t *base, stki_failure *failure)
{
    const stk_files_opts *opts = records->opts;
    const stki_record *zero = NULL;
    for (size_t index = 0; index < records->count && !zero; index++) {
        size_t count;
        const int32_t *indices = indices_of(records, index, &count);
        zero = count > 0 && indices[0] == 0 ? &records->items[index] : NULL;
    }
    *base = !zero && !opts->zero_based;
    if (zero && opts->one_based) {
        return stki_fail(failure, STK_E_DATA,
                         "%s:%" PRId64 " has the index 0, but this data set's indices count from "
                         "1; if they count from 0, read all its files with zero_based",
                         records->paths.items[zero->file], zero->line);
    }
    if (zero) {
        return stki_texts_add(&records->notes, failure,
                              "%s:%" PRId64 " has the index 0, so indices are taken as they are",
                              records->paths.items[zero->file], zero->line);
    }
    if (opts->like && (opts->like->zero_based || opts->like->one_based)) {
        return stki_texts_add(&records->notes, failure, "indices count from %d in this data set",
                              *base);
    }
    return *base && !opts->one_based
               ? stki_texts_add(&records->notes, failure,
                                "no index is 0, so they count from 1, and are lowered by one")
               : STK_OK;
}

/* Makes the indices count from 0, and finds the width. */
static void rebase(stki_records *records, int32_t base)
{
    /* A file with no pairs at all is still sparse. */
    records->sparse_columns = 1;
    for (size_t index = 0; index < records->count; index++) {
        size_t count;
        int32_t *indices = indices_of(records, index, &count);
        for (size_t at = 0; at < count; at++) {
            indices[at] -= base;
            records->sparse_columns = stki_max(records->sparse_columns, indices[at] + 1);
        }
    }
}

/* Leaves out the pairs from column `width` on, and closes the gaps. */
static stk_status narrow(stki_records *records, int64_t width, stki_failure *failure)
{
    size_t start = 0;
    size_t end = 0;
    for (stki_record *row = records->items; row < records->items + records->count; row++) {
        size_t count = (row->end - start) / sizeof(pair);
        const float *values = (const float *)(records->content + start);
        const int32_t *indices = (const int32_t *)(records->content + start) + count;
        while (count > 0 && indices[count - 1] >= width) {
            count--;
        }
        memmove(records->content + end, values, count * sizeof *values);
        memmove(records->content + end + count * sizeof *values, indices, count * sizeof *indices);
        start = row->end;
        row->end = end += count * sizeof(pair);
    }
    records->content_size = end;
    return stki_texts_add(&records->notes, failure,
                          "pairs beyond the data set's %" PRId64 " columns, left out: %zu", width,
                          (start - end) / sizeof(pair));
}

static stk_status settle_columns(stki_text_job *job, stki_failure *failure)
{
    stki_records *records = job->records;
    int32_t base;
    STKI_TRY(find_base(records, &base, failure));
    rebase(records, base);
    int64_t width = job->opts->sparse_columns ? job->opts->sparse_columns : records->sparse_columns;
    if (width < records->sparse_columns) {
        STKI_TRY(narrow(records, width, failure));
    }
    job->found.zero_based = base == 0;
    job->found.one_based = base == 1;
    job->found.sparse_columns = records->sparse_columns = width;
    return STK_OK;
}

static stk_status finish(stki_text_job *job, stk_dataset **dataset, stki_failure *failure)
{
    STKI_TRY(settle_columns(job, failure));
    stki_field_list *fields = &job->records->fields;
    stki_field_set_length(stki_fields_add(fields, "data_values", NULL, STKI_TYPE_NUMBERS, STK_F32),
                          STK_DIM_ANY);
    stki_field_set_length(stki_fields_add(fields, "data_indices", NULL, STKI_TYPE_NUMBERS, STK_I32),
                          STK_DIM_ANY);
    return stki_text_job_finish(job, "libsvm", dataset, failure);
}

int64_t stk_ds_sparse_columns(const stk_dataset *dataset)
{
    const stki_source *source = stki_ds_first_source(dataset);
    return source ? source->sparse_columns : 0;
}

const stki_text_parser stki_libsvm_parser = {&stki_format_libsvm, fits, parse, finish};
