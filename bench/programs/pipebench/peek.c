/* `peek`: draws the first batch as a contact sheet. */
#include <endian.h>
#include <inttypes.h>
#include <math.h>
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

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

enum {
    CHANNELS = 3,
    GAP = 4,
    BACKGROUND = 0x30,
    /* Smaller images are magnified towards this, and larger ones thinned out. */
    SMALLEST_TILE = 96,
    LARGEST_TILE = 512
};

/* RGB rows as PNG has them: each after a zero byte, which means "not filtered". */
typedef struct sheet {
    unsigned char *bytes;
    int64_t width;
    int64_t height;
    int64_t stride;
    int64_t columns;
} sheet;

static void draw_tile(const sheet *target, const stk_tensor *images, const unsigned char *pixels,
                      int64_t row, int64_t height, int64_t width)
{
    int64_t top = GAP + row / target->columns * (height + GAP);
    int64_t left = GAP + row % target->columns * (width + GAP);
    for (int64_t y = 0; y < height; y++) {
        unsigned char *drawn = target->bytes + (top + y) * target->stride + 1 + left * CHANNELS;
        const unsigned char *line =
            pixels + row * images->strides[0] + y * images->shape[1] / height * images->strides[1];
        for (int64_t x = 0; x < width; x++) {
            const unsigned char *pixel = line + x * images->shape[2] / width * images->strides[2];
            for (int channel = 0; channel < CHANNELS; channel++) {
                *drawn++ = pixel[images->shape[3] >= CHANNELS ? channel : 0];
            }
        }
    }
}

static sheet draw_sheet(const stk_tensor *images, const unsigned char *pixels, int64_t rows)
{
    double longer = fmax((double)images->shape[1], (double)images->shape[2]);
    double scale = longer > LARGEST_TILE ? LARGEST_TILE / longer : ceil(SMALLEST_TILE / longer);
    int64_t height = (int64_t)ceil((double)images->shape[1] * scale);
    int64_t width = (int64_t)ceil((double)images->shape[2] * scale);
    sheet result = {.columns = (int64_t)ceil(sqrt((double)rows))};
    result.width = GAP + result.columns * (width + GAP);
    result.height = GAP + (rows + result.columns - 1) / result.columns * (height + GAP);
    result.stride = 1 + result.width * CHANNELS;
    size_t size = (size_t)(result.stride * result.height);
    result.bytes = memset(cli_need(malloc(size)), BACKGROUND, size);
    for (int64_t y = 0; y < result.height; y++) {
        result.bytes[y * result.stride] = 0;
    }
    for (int64_t row = 0; row < rows; row++) {
        draw_tile(&result, images, pixels, row, height, width);
    }
    return result;
}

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
static int write_png(const char *path, const sheet *picture)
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
    Bytef margin[1 + 2 * GAP * CHANNELS];
    Bytef found[sizeof margin] = {0};
    memset(margin, BACKGROUND, sizeof margin);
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

static int show(const bench_job *job, const stk_batch *batch)
{
    const stk_tensor *images = stk_batch_field(batch, "image");
    int64_t rows = stk_batch_valid_rows(batch);
    sheet picture = draw_sheet(images, consumer_read(job->consumer, images), rows);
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
    const stk_field *field = stk_ds_field(*dataset, "image");
    if (status == 0 && !field) {
        return fail_without_images();
    }
    if (status == 0 && (field->dtype != STK_U8 || field->content != STK_CONTENT_IMAGE_HWC ||
                        field->ndim != 3 || (field->flags & STK_FIELD_BGR))) {
        *dataset = stk_ds_apply_json(
            *dataset, "{\"stage\": \"normalize\", \"dtype\": \"u8\", \"layout\": \"hwc\"}", NULL);
    }
    if (status == 0 && !pipeline_has(flags->file, "pad_to_longest") &&
        !recipe_has_named_fields(flags) &&
        (field->shape[0] == STK_DIM_ANY || field->shape[1] == STK_DIM_ANY)) {
        *dataset = stk_ds_pad_to_longest(*dataset, "image", NULL);
    }
    return status ? status : recipe_batch(flags, dataset);
}

int command_peek(bench_job *job)
{
    stk_dataset *dataset = stk_ds_ref(job->source);
    cli_feed feed = {.flags = &job->data, .consumer = job->consumer};
    feed.status = build_drawable(job, &dataset);
    feed.status = feed.status ? feed.status : job_save_maps(job);
    if (feed.status == 0) {
        feed_open(&feed, dataset);
    }
    stk_ds_release(dataset);
    stk_batch *batch = feed_next(&feed);
    if (batch && stk_batch_valid_rows(batch) > 0) {
        feed.status = show(job, batch);
    } else if (feed.status == 0 && !cli_is_interrupted()) {
        feed.status = cli_fail("there is no batch to draw");
    }
    stk_batch_release(batch);
    return feed_close(&feed);
}
