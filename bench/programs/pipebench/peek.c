/* `peek`: draws the first batch as a contact sheet. */
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "bench/programs/common/outputs.h"
#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/pipebench/pipebench.h"
#include "bench/programs/pipebench/sheet.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

static void put_chunk(FILE *stream, const char *type, const void *data, size_t size)
{
    uint32_t length = htobe32((uint32_t)size);
    uint32_t checksum = htobe32((uint32_t)crc32_z(crc32_z(0, (const Bytef *)type, 4), data, size));
    fwrite(&length, sizeof length, 1, stream);
    fputs(type, stream);
    fwrite(data, 1, size, stream);
    fwrite(&checksum, sizeof checksum, 1, stream);
}

/* By hand, since the PNG library is optional and this is three chunks. */
static int write_png(const char *path, const contact_sheet *picture)
{
    uLong size = (uLong)(picture->stride * picture->height);
    uLongf packed_size = compressBound(size);
    Bytef *packed = cli_need(malloc(packed_size));
    cli_output output;
    int status = EXIT_FAILURE;
    if (packed_size > INT32_MAX ||
        compress2(packed, &packed_size, picture->bytes, size, Z_BEST_SPEED) != Z_OK) {
        cli_fail("the sheet is too large; use a smaller --batch");
    } else if (cli_output_open(&output, path) == 0) {
        /* The size, then 8-bit RGB with no interlacing. */
        uint8_t header[13] = {[8] = 8, [9] = 2};
        const uint32_t sides[] = {htobe32((uint32_t)picture->width),
                                  htobe32((uint32_t)picture->height)};
        memcpy(header, sides, sizeof sides);
        fputs(PNG_SIGNATURE, output.stream);
        put_chunk(output.stream, "IHDR", header, sizeof header);
        put_chunk(output.stream, "IDAT", packed, packed_size);
        put_chunk(output.stream, "IEND", "", 0);
        status = cli_output_close(&output);
    }
    free(packed);
    return status;
}

/* A sheet is told from other pictures by its chunks, and by the margin that it starts with. */
static bool is_sheet(const output_head *head)
{
    const size_t data_at = 41;
    if (head->size <= data_at || memcmp(head->bytes + data_at - 4, "IDAT", 4) != 0) {
        return false;
    }
    Bytef margin[1 + 2 * SHEET_GAP * SHEET_CHANNELS];
    Bytef found[sizeof margin] = {0};
    memset(margin, SHEET_BACKGROUND, sizeof margin);
    margin[0] = 0;
    /* It fails for lack of room, once it has filled what there is. */
    uncompress(found, &(uLongf){sizeof found}, (const Bytef *)head->bytes + data_at,
               head->size - data_at);
    return memcmp(found, margin, sizeof margin) == 0;
}

int peek_claim_output(const bench_job *job)
{
    static const output_kind kind = {"a contact sheet", PNG_SIGNATURE, is_sheet,
                                     .may_be_sample = true};
    return outputs_claim("-o", job->output, &kind);
}

/* The labels, laid out as the tiles are. */
static void print_labels(const bench_job *job, const stk_batch *batch, int64_t columns)
{
    const stk_tensor *tensor = stk_batch_field(batch, "label");
    if (!tensor || tensor->dtype != STK_I64 || tensor->ndim != 1) {
        return;
    }
    const int64_t *labels = consumer_read(job->consumer, tensor);
    const stk_classes *classes = stk_ds_classes(job->source);
    for (int64_t row = 0, rows = stk_batch_valid_rows(batch); row < rows; row++) {
        if (row % columns == 0) {
            report_label(row == 0 ? "labels" : "");
        }
        if (classes) {
            cli_put_escaped(stk_classes_name(classes, labels[row]), stdout);
        } else {
            printf("%" PRId64, labels[row]);
        }
        fputs((row + 1) % columns == 0 || row + 1 == rows ? "\n" : "  ", stdout);
    }
}

static int show(const bench_job *job, const stk_dataset *samples, const stk_batch *batch)
{
    int64_t rows = stk_batch_valid_rows(batch);
    contact_sheet picture = sheet_draw(samples, batch, job->consumer);
    int status = write_png(job->output, &picture);
    free(picture.bytes);
    if (status == 0 && job->json) {
        json_writer json = {.stream = stdout};
        json_open(&json, NULL, '{');
        report_json_source(&job->data, job->source, &json);
        json_put_integer(&json, "samples", rows);
        json_put_integer(&json, "columns", picture.columns);
        json_put_string(&json, "output", job->output);
        json_close(&json);
    } else if (status == 0) {
        report_print_source(&job->data, job->source);
        print_labels(job, batch, picture.columns);
        report_label("wrote");
        printf("%" PRId64 " images of the %s recipe to ", rows, recipe_name(job->data.recipe));
        cli_put_escaped(job->output, stdout);
        putchar('\n');
    }
    return status;
}

static int fail_without_images(void)
{
    return cli_fail(
        "peek draws images, and this source has none; 'pipebench dump' writes any data");
}

static stk_dataset *make_drawable(const data_flags *flags, stk_dataset *dataset,
                                  const stk_field *field)
{
    if (field->dtype != STK_U8 || field->content != STK_CONTENT_IMAGE_HWC || field->ndim != 3 ||
        (field->flags & STK_FIELD_BGR)) {
        json_t *stage = json_pack("{ss ss ss ss}", "stage", "normalize", "field", field->name,
                                  "dtype", "u8", "layout", "hwc");
        char *text = cli_need(json_dumps(stage, 0));
        dataset = stk_ds_apply_json(dataset, text, NULL);
        free(text);
        json_decref(stage);
    }
    field = stk_ds_field(dataset, field->name);
    if (field && !pipeline_has(flags->file, "pad_to_longest") && !recipe_collates(flags, dataset) &&
        (field->shape[0] == STK_DIM_ANY || field->shape[1] == STK_DIM_ANY)) {
        dataset = stk_ds_pad_to_longest(dataset, field->name, NULL);
    }
    return dataset;
}

/* The recipe as it is, but with pixels that can be drawn. */
static int build_drawable(bench_job *job, stk_dataset **dataset)
{
    data_flags *flags = &job->data;
    if (!flags->file && !stk_ds_field(*dataset, "image")) {
        return fail_without_images();
    }
    if (flags->recipe != RECIPE_PLAIN) {
        flags->dtype = DTYPE_U8;
        flags->layout = LAYOUT_HWC;
        flags->mean.count = flags->deviation.count = 0;
    }
    flags->depth = 0;
    flags->is_drawn = true;
    int status = recipe_transform(flags, dataset, &job->vocabulary);
    if (status != 0) {
        return status;
    }
    stk_dataset *before = stk_ds_ref(*dataset);
    bool has_picture = false;
    const stk_field *field;
    for (int32_t index = 0; (field = stk_ds_field_at(before, index)); index++) {
        if (strcmp(field->name, "image") == 0 || sheet_draws(field)) {
            *dataset = make_drawable(flags, *dataset, field);
            has_picture = true;
        }
    }
    stk_ds_release(before);
    return has_picture ? recipe_check(flags, *dataset) : fail_without_images();
}

int command_peek(bench_job *job)
{
    if (peek_prints_tokens(job)) {
        return peek_tokens(job);
    }
    if (!job->output) {
        return cli_fail_usage("peek needs -o: pipebench peek SOURCE -o F.png");
    }
    stk_dataset *dataset = stk_ds_ref(job->source);
    cli_feed feed = {.flags = &job->data, .consumer = job->consumer};
    feed.status = build_drawable(job, &dataset);
    stk_dataset *samples = stk_ds_ref(dataset);
    feed.status = feed.status ? feed.status : recipe_batch(&job->data, &dataset);
    feed.status = feed.status ? feed.status : job_save_maps(job);
    if (feed.status == 0) {
        feed_open(&feed, dataset);
    }
    stk_ds_release(dataset);
    stk_batch *batch = feed_next(&feed);
    if (batch && stk_batch_valid_rows(batch) > 0) {
        feed.status = show(job, samples, batch);
    } else if (feed.status == 0 && !cli_is_interrupted()) {
        feed.status = cli_fail("there is no batch to draw");
    }
    stk_batch_release(batch);
    stk_ds_release(samples);
    return feed_close(&feed);
}
