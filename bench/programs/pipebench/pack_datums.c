/* Turns each image into a Caffe Datum. Every image is decoded, so that no bad one is packed. */
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/pipebench/pack.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FIELDS(...) ((const stk_field *const[]){__VA_ARGS__, NULL})

/* A field's number and wire type. */
enum {
    TAG_CHANNELS = 0x08,
    TAG_HEIGHT = 0x10,
    TAG_WIDTH = 0x18,
    TAG_DATA = 0x22,
    TAG_LABEL = 0x28,
    TAG_ENCODED = 0x38
};

enum {
    RGB = 3,
    HEADER_ROOM = 64,
    LARGEST_DATA = INT32_MAX - 2 * HEADER_ROOM, /* protobuf's limit */
    DEFAULT_QUALITY = 90,
    BEST_QUALITY = 100
};

/* The inputs of make_datum(). Where a field is not needed, another stands in for it. */
enum {
    INPUT_PIXELS,
    INPUT_FILE,
    INPUT_SHRUNK,
    INPUT_LABEL
};

static stk_status copy_input(stk_call *call, void *user)
{
    (void)user;
    const stk_tensor *input = stk_call_input(call, 0);
    void *output = stk_call_output(call, 0, input->shape);
    if (!output) {
        return STK_E_NOMEM;
    }
    memcpy(output, input->data, input->bytes);
    return STK_OK;
}

static bool is_too_large(const pack_form *form, const stk_tensor *pixels)
{
    return form->shorter_side > 0 && pixels->shape[0] > form->shorter_side &&
           pixels->shape[1] > form->shorter_side;
}

/* Resizing would enlarge the others, so it gets a single pixel of those. */
static stk_status copy_if_too_large(stk_call *call, void *user)
{
    const pack_form *form = user;
    if (is_too_large(form, stk_call_input(call, 0))) {
        return copy_input(call, NULL);
    }
    void *pixel = stk_call_output(call, 0, (const int64_t[]){1, 1, form->channels});
    if (!pixel) {
        return STK_E_NOMEM;
    }
    memset(pixel, 0, (size_t)form->channels);
    return STK_OK;
}

static void add_up(const stk_tensor *pixels, size_t channels, pack_sums *sums)
{
    const uint8_t *bytes = pixels->data;
    sums->pixels = (double)(pixels->shape[0] * pixels->shape[1]);
    for (size_t channel = 0; channel < channels; channel++) {
        uint64_t values = 0;
        uint64_t squares = 0;
        for (size_t offset = channel; offset < pixels->bytes; offset += channels) {
            uint64_t value = bytes[offset];
            values += value;
            squares += value * value;
        }
        sums->values[channel] = (double)values;
        sums->squares[channel] = (double)squares;
    }
}

static uint8_t *put_field(uint8_t *out, uint8_t tag, int64_t number)
{
    const unsigned more = 0x80;
    uint64_t rest = (uint64_t)number;
    for (*out++ = tag; rest >= more; rest >>= 7) {
        *out++ = (uint8_t)(rest | more);
    }
    *out++ = (uint8_t)rest;
    return out;
}

/* Writes all of the Datum but its `size` bytes of data, and says where those go. `raw` is the
 * pixels, or NULL for a file. */
static stk_status frame_datum(stk_call *call, const pack_form *form, const stk_tensor *raw,
                              size_t size, uint8_t **data)
{
    int64_t label =
        form->has_labels ? *(const int64_t *)stk_call_input(call, INPUT_LABEL)->data : 0;
    if (size > LARGEST_DATA || label < 0 || label > INT32_MAX) {
        return stk_call_fail(call, STK_E_DATA, "a Datum holds under 2 GB, and a label below 2^31");
    }
    uint8_t header[HEADER_ROOM];
    uint8_t *end = header;
    if (raw) {
        end = put_field(end, TAG_CHANNELS, form->channels);
        end = put_field(end, TAG_HEIGHT, raw->shape[0]);
        end = put_field(end, TAG_WIDTH, raw->shape[1]);
    }
    /* The data goes last, so that the rest shares the value's first page. */
    end = form->has_labels ? put_field(end, TAG_LABEL, label) : end;
    end = put_field(put_field(end, TAG_ENCODED, !raw), TAG_DATA, (int64_t)size);
    uint8_t *datum = stk_call_output(call, 0, (const int64_t[]){end - header + (int64_t)size});
    *data = datum ? mempcpy(datum, header, (size_t)(end - header)) : NULL;
    return datum ? STK_OK : STK_E_NOMEM;
}

static stk_status store_file(stk_call *call, const pack_form *form, const void *file, size_t size)
{
    uint8_t *data = NULL;
    stk_status status = frame_datum(call, form, NULL, size, &data);
    if (data) {
        memcpy(data, file, size);
    }
    return status;
}

/* In planes, and for colour in the order BGR, as Caffe's own converter does. */
static stk_status store_pixels(stk_call *call, const pack_form *form, const stk_tensor *pixels)
{
    uint8_t *data = NULL;
    stk_status status = frame_datum(call, form, pixels, pixels->bytes, &data);
    size_t channels = (size_t)form->channels;
    for (size_t plane = 0; data && plane < channels; plane++) {
        size_t channel = channels == RGB ? RGB - 1 - plane : plane;
        for (size_t offset = channel; offset < pixels->bytes; offset += channels) {
            *data++ = ((const uint8_t *)pixels->data)[offset];
        }
    }
    return status;
}

static stk_status store_as_jpeg(stk_call *call, const pack_form *form, const stk_tensor *pixels)
{
    const stk_tensor *original = stk_call_input(call, INPUT_FILE);
    stk_image_info info = {.struct_size = sizeof info};
    stk_image_probe(original->data, original->bytes, &info);
    unsigned char *file = NULL;
    size_t size = 0;
    stk_status status = pack_encode(call, pixels, form->quality, info.orientation, &file, &size);
    status = status == STK_OK ? store_file(call, form, file, size) : status;
    free(file);
    return status;
}

static stk_status make_datum(stk_call *call, void *user)
{
    const pack_form *form = user;
    bool shrinks = is_too_large(form, stk_call_input(call, INPUT_PIXELS));
    const stk_tensor *pixels = stk_call_input(call, shrinks ? INPUT_SHRUNK : INPUT_PIXELS);
    pack_sums *sums = stk_call_output(call, 1, NULL);
    if (!sums) {
        return STK_E_NOMEM;
    }
    *sums = (pack_sums){.shrunk = shrinks};
    add_up(pixels, (size_t)form->channels, sums);
    if (!form->is_encoded) {
        return store_pixels(call, form, pixels);
    }
    const stk_tensor *file = stk_call_input(call, INPUT_FILE);
    return shrinks ? store_as_jpeg(call, form, pixels)
                   : store_file(call, form, file->data, file->bytes);
}

static void warn_of_other_fields(const stk_dataset *source)
{
    const stk_field *field;
    for (int32_t index = 0; (field = stk_ds_field_at(source, index)); index++) {
        if (strcmp(field->name, "image") != 0 && strcmp(field->name, "label") != 0 &&
            strcmp(field->name, "index") != 0) {
            cli_warn("a Datum holds an image and a label, so the field \"%s\" is left out",
                     field->name);
        }
    }
}

static int find_form(const bench_job *job, pack_form *form)
{
    const stk_field *image = stk_ds_field(job->source, "image");
    const stk_field *label = stk_ds_field(job->source, "label");
    if (!image || image->dtype != STK_U8) {
        return cli_fail("pack needs image files or u8 pixels, and this source has none");
    }
    if (label && (label->dtype != STK_I64 || label->ndim > 0)) {
        return cli_fail("a Datum's label is one whole number, and this source's labels are not");
    }
    if (job->pack.quality > BEST_QUALITY) {
        return cli_fail_usage("--quality goes up to %d", BEST_QUALITY);
    }
    if (job->pack.quality && !job->pack.shorter_side) {
        return cli_fail_usage(
            "--quality needs --shorter-side: other images are stored as they are");
    }
    warn_of_other_fields(job->source);
    *form = (pack_form){
        .shorter_side = job->pack.shorter_side,
        .quality = job->pack.quality ? (int)job->pack.quality : DEFAULT_QUALITY,
        .channels = image->ndim == 2 ? 1 : RGB,
        .is_encoded = image->content == STK_CONTENT_ENCODED_IMAGE,
        .has_labels = label != NULL,
    };
    if (image->ndim == 3) {
        form->channels = (int)image->shape[image->content == STK_CHW ? 0 : 2];
    }
    if (form->channels < 1 || form->channels > PACK_MOST_CHANNELS) {
        return cli_fail("pack needs images of 1 to %d channels", PACK_MOST_CHANNELS);
    }
    return 0;
}

/* Makes "image" RGB pixels in rows, and keeps an encoded one as "file". */
static stk_dataset *add_pixels(const bench_job *job, const pack_form *form, stk_dataset *dataset)
{
    const stk_field *image = stk_ds_field(job->source, "image");
    if (form->is_encoded) {
        stk_field file = *image;
        file.name = "file";
        dataset = stk_ds_map(dataset, NAMES("image"), FIELDS(&file), copy_input, NULL,
                             STK_OPTS(stk_fn_opts, .name = "pack"));
        stk_decode_opts opts = job->data.decode;
        opts.flags |= job->data.basic_formats ? STK_DECODE_BASIC_FORMATS : 0;
        return stk_ds_decode_image(dataset, "image", &opts);
    }
    if (job->data.channel_order) {
        dataset = stk_ds_as_image(dataset, "image", image->content == STK_CHW ? STK_CHW : STK_HWC,
                                  job->data.channel_order == ORDER_BGR ? STK_FIELD_BGR : 0);
    }
    return stk_ds_normalize(dataset, "image", form->channels, NULL, NULL, STK_U8, STK_HWC, NULL);
}

int pack_build_datums(const bench_job *job, pack_form *form, stk_dataset **datums)
{
    *datums = stk_ds_ref(job->source);
    int status = find_form(job, form);
    if (status != 0) {
        return status;
    }
    const stk_fn_opts named = {sizeof named, .name = "pack"};
    stk_dataset *dataset = add_pixels(job, form, *datums);
    if (form->shorter_side) {
        const int64_t shape[] = {STK_DIM_ANY, STK_DIM_ANY, form->channels};
        const stk_field shrunk = {sizeof shrunk,   "shrunk",          shape, 3,
                                  .dtype = STK_U8, .content = STK_HWC};
        dataset =
            stk_ds_map(dataset, NAMES("image"), FIELDS(&shrunk), copy_if_too_large, form, &named);
        dataset = stk_ds_resize_shorter(dataset, "shrunk", form->shorter_side, NULL);
    }
    const stk_field datum = {sizeof datum, "datum", (const int64_t[]){STK_DIM_ANY}, 1,
                             .dtype = STK_U8};
    const stk_field sums = {sizeof sums, "sums",
                            (const int64_t[]){sizeof(pack_sums) / sizeof(double)}, 1,
                            .dtype = STK_F64};
    const char *const *inputs =
        NAMES("image", form->is_encoded ? "file" : "image", form->shorter_side ? "shrunk" : "image",
              form->has_labels ? "label" : NULL);
    dataset = stk_ds_map(dataset, inputs, FIELDS(&datum, &sums), make_datum, form, &named);
    *datums = stk_ds_select(dataset, NAMES("datum", "sums"));
    return recipe_check(&job->data, *datums);
}
