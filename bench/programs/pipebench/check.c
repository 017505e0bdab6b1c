/* `check`: reads and decodes every sample in parallel, keeping only a few numbers about each. */
#include "bench/programs/pipebench/check.h"

#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"

enum {
    HEIGHT,
    WIDTH,
    ORIENTATION,
    DEPTH,
    MEASURES
};

enum {
    BATCH_SIZE = 256,
    PIECES_IN_BATCH = 16
};

static stk_status measure_image(stk_call *call, void *user)
{
    const stk_field *field = user;
    const stk_tensor *image = stk_call_input(call, 0);
    int64_t *measures = stk_call_output(call, 0, NULL);
    if (!measures) {
        return STK_E_NOMEM;
    }
    stk_image_info info = {.struct_size = sizeof info};
    if (field->content == STK_CONTENT_ENCODED_IMAGE) {
        /* The decoder says better what is wrong with a file. */
        stk_image_probe(image->data, image->bytes, &info);
    } else {
        int axis = image->ndim == 3 && field->content == STK_CONTENT_IMAGE_CHW;
        info.height = image->shape[axis];
        info.width = image->shape[axis + 1];
    }
    measures[HEIGHT] = info.height;
    measures[WIDTH] = info.width;
    measures[ORIENTATION] = info.orientation;
    measures[DEPTH] = info.depth;
    return STK_OK;
}

/* With a pipeline file, a sample is sound if it gets through that file's fixed form. */
static int add_decoding(bench_job *job, stk_dataset **dataset)
{
    data_flags flags = job->data;
    flags.on_bad = STK_BAD_FAIL;
    if (!flags.file) {
        return recipe_decode(&flags, dataset);
    }
    int status = recipe_fix(&flags);
    pipeline_end_at(flags.file, "pack");
    return status ? status : recipe_transform(&flags, dataset, &job->vocabulary);
}

/* The field with a document's ids, or with a piece of a file that has no index of those. */
static const char *find_token_field(const stk_dataset *dataset)
{
    const stk_field *field = stk_ds_field(dataset, "tokens");
    field = field || !recipe_reads_tokens(dataset) ? field : stk_ds_field(dataset, "piece");
    bool is_list =
        field && field->dtype == STK_I32 && field->ndim == 1 && field->shape[0] == STK_DIM_ANY;
    return is_list ? field->name : NULL;
}

static bool has_pieces(const findings *found)
{
    return found->token_field && strcmp(found->token_field, "piece") == 0;
}

static int build_chain(bench_job *job, findings *found, stk_dataset **dataset)
{
    if (stk_ds_length(*dataset) == STK_LENGTH_ENDLESS) {
        return cli_fail_usage("this source never ends; check each of its parts");
    }
    const stk_field *image = stk_ds_field(*dataset, "image");
    /* The two sides of a concat must have the same fields. */
    if (image && !pipeline_has(job->data.file, "concat")) {
        const stk_field measures = {sizeof measures, "measures", (const int64_t[]){MEASURES}, 1,
                                    .dtype = STK_I64};
        *dataset = stk_ds_map(*dataset, (const char *const[]){"image", NULL},
                              (const stk_field *const[]){&measures, NULL}, measure_image,
                              (void *)image, STK_OPTS(stk_fn_opts, .name = "measure"));
    }
    int status = add_decoding(job, dataset);
    const stk_field *label = stk_ds_field(*dataset, "label");
    const char *kept[4] = {NULL};
    size_t count = 0;
    if (stk_ds_field(*dataset, "measures")) {
        kept[count++] = "measures";
    }
    if (label && label->dtype == STK_I64 && label->ndim == 0) {
        kept[count++] = "label";
    }
    kept[count] = found->token_field = find_token_field(*dataset);
    *dataset = stk_ds_on_bad_sample(stk_ds_select(*dataset, kept), STK_BAD_SKIP, NULL);
    if (found->token_field && !stk_ds_error(*dataset)) {
        *dataset = stk_ds_ragged(*dataset, kept + count, "token_offsets", NULL);
    }
    found->token_field = stk_ds_error(*dataset) ? NULL : found->token_field;
    *dataset = stk_ds_batch(*dataset, has_pieces(found) ? PIECES_IN_BATCH : BATCH_SIZE,
                            STK_TAIL_KEEP, NULL);
    status =
        status || !has_pieces(found) ? status : recipe_end_token(&job->data, &found->end_token);
    return status ? status : job_save_maps(job);
}

/* Makes room for one more, doubling whenever the count reaches a power of two. */
static void *grow(void *items, size_t count, size_t size)
{
    return (count & (count - 1)) == 0 ? cli_need(reallocarray(items, count ? 2 * count : 1, size))
                                      : items;
}

static void add_number(numbers *list, int64_t value)
{
    list->values = grow(list->values, list->count, sizeof *list->values);
    list->values[list->count++] = value;
}

static void add_bad_sample(const stk_error *error, void *user)
{
    findings *found = user;
    found->bad = grow(found->bad, found->bad_count, sizeof *found->bad);
    found->bad[found->bad_count++] =
        (bad_sample){cli_need(strdup(error->origin)), cli_need(strdup(error->cause))};
}

static void end_document(findings *found)
{
    if (found->open_length > 0) {
        add_number(&found->lengths, found->open_length);
    }
    found->open_length = 0;
}

/* The end token may stand before each document or after it, and counts as no part of one. */
static void add_tokens(const bench_job *job, findings *found, const stk_batch *batch)
{
    const int64_t *offsets = consumer_read(job->consumer, stk_batch_field(batch, "token_offsets"));
    int64_t count = offsets[stk_batch_rows(batch)];
    found->tokens += count;
    for (int64_t row = 0; !has_pieces(found) && row < stk_batch_rows(batch); row++) {
        add_number(&found->lengths, offsets[row + 1] - offsets[row]);
    }
    if (has_pieces(found) && found->end_token >= 0) {
        const int32_t *ids = consumer_read(job->consumer, stk_batch_field(batch, "piece"));
        for (int64_t place = 0; place < count; place++) {
            if (ids[place] == found->end_token) {
                end_document(found);
            } else {
                found->open_length++;
            }
        }
    }
}

static void add_batch(const bench_job *job, findings *found, const stk_batch *batch)
{
    const stk_tensor *tensor = stk_batch_field(batch, "label");
    const int64_t *labels = tensor ? consumer_read(job->consumer, tensor) : NULL;
    for (int64_t row = 0; labels && row < stk_batch_rows(batch); row++) {
        add_number(&found->labels, labels[row]);
    }
    tensor = stk_batch_field(batch, "measures");
    const int64_t *measures = tensor ? consumer_read(job->consumer, tensor) : NULL;
    for (int64_t row = 0; measures && row < stk_batch_rows(batch); row++, measures += MEASURES) {
        add_number(&found->heights, measures[HEIGHT]);
        add_number(&found->widths, measures[WIDTH]);
        found->rotated += measures[ORIENTATION] > 1;
        found->deep += measures[DEPTH] > 8;
    }
    if (found->token_field) {
        add_tokens(job, found, batch);
    }
    found->sound += stk_batch_rows(batch);
}

static int compare_numbers(const void *left, const void *right)
{
    int64_t first = *(const int64_t *)left;
    int64_t second = *(const int64_t *)right;
    return (first > second) - (first < second);
}

static void sort_numbers(numbers *list)
{
    if (list->count > 0) {
        qsort(list->values, list->count, sizeof *list->values, compare_numbers);
    }
}

static void free_findings(findings *found)
{
    for (size_t index = 0; index < found->bad_count; index++) {
        free(found->bad[index].origin);
        free(found->bad[index].cause);
    }
    free(found->bad);
    free(found->labels.values);
    free(found->heights.values);
    free(found->widths.values);
    free(found->lengths.values);
}

static void warn_of_depth(const data_flags *flags, const findings *found)
{
    bool keeps_depth = (flags->file ? pipeline_depth(flags->file) : flags->depth) == 16;
    int64_t shallow = (int64_t)found->widths.count - found->deep;
    if (found->deep > 0 && !keeps_depth) {
        cli_warn("decoding loses depth: it leaves at most 256 levels of %s with more than 8 bits; "
                 "%s keeps them all",
                 cli_counted(found->deep, "image", "s").text,
                 flags->file ? "\"depth\": 16" : "--depth 16");
    } else if (found->deep > 0 && shallow > 0) {
        cli_warn("the depths are mixed: values are kept for %s with more than 8 bits, and scaled "
                 "to 65535 for the rest",
                 cli_counted(found->deep, "image", "s").text);
    }
}

int command_check(bench_job *job)
{
    findings found = {0};
    cli_feed feed = {.flags = &job->data,
                     .consumer = job->consumer,
                     .on_bad_sample = add_bad_sample,
                     .user = &found};
    stk_dataset *dataset = stk_ds_ref(job->source);
    job->data.epochs = 1; /* however often a pipeline file repeats */
    feed.status = build_chain(job, &found, &dataset);
    if (feed.status == 0) {
        feed_open(&feed, dataset);
    }
    int64_t records = stk_ds_length(job->source);
    int64_t rows = stk_ds_batch_size(dataset);
    feed.total_batches =
        records < 0 || rows == 0 ? STK_LENGTH_UNKNOWN : (records + rows - 1) / rows;
    for (stk_batch *batch; (batch = feed_next(&feed));) {
        add_batch(job, &found, batch);
        stk_batch_release(batch);
    }
    int status = feed_close(&feed);
    /* What was found before a failure is still worth having. */
    if (status != EXIT_FAILURE || (found.bad_count > 0 && !job->json)) {
        warn_of_depth(&job->data, &found);
        sort_numbers(&found.labels);
        sort_numbers(&found.heights);
        sort_numbers(&found.widths);
        end_document(&found);
        sort_numbers(&found.lengths);
        (job->json ? findings_json : findings_print)(job, &found);
    }
    status = status == 0 && found.bad_count > 0 ? EXIT_FAILURE : status;
    free_findings(&found);
    stk_ds_release(dataset);
    return status;
}
