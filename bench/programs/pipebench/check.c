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
    BATCH_SIZE = 256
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
    return status ? status : recipe_transform(&flags, dataset, &job->vocabulary);
}

static int build_chain(bench_job *job, stk_dataset **dataset)
{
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
    const char *kept[3] = {stk_ds_field(*dataset, "measures") ? "measures" : NULL};
    const stk_field *label = stk_ds_field(*dataset, "label");
    if (label && label->dtype == STK_I64 && label->ndim == 0) {
        kept[kept[0] != NULL] = "label";
    }
    *dataset = stk_ds_on_bad_sample(stk_ds_select(*dataset, kept), STK_BAD_SKIP, NULL);
    *dataset = stk_ds_batch(*dataset, BATCH_SIZE, STK_TAIL_KEEP, NULL);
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
    feed.status = build_chain(job, &dataset);
    if (feed.status == 0) {
        feed_open(&feed, dataset);
    }
    stk_ds_release(dataset);
    int64_t records = stk_ds_length(job->source);
    feed.total_batches = records < 0 ? records : (records + BATCH_SIZE - 1) / BATCH_SIZE;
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
        (job->json ? findings_json : findings_print)(job, &found);
    }
    status = status == 0 && found.bad_count > 0 ? EXIT_FAILURE : status;
    free_findings(&found);
    return status;
}
