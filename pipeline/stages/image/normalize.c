/* Normalising, whose constants are laid out here as the kernels want them. */
#include <math.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "pipeline/stages/image/operation.h"
#include "pipeline/stages/image/render.h"

typedef struct normalize {
    const char *field;
    int32_t channels;
    stki_list mean;
    stki_list stddev;
    int32_t dtype;
    int32_t layout;
    stki_list mean_image;
    stk_normalize_opts opts;
} normalize;

static float mean_of(const normalize *given, size_t channel)
{
    return given->mean.items ? ((const float *)given->mean.items)[channel] : 0;
}

static float scale_of(const normalize *given, size_t channel)
{
    return given->stddev.items ? 1.0F / ((const float *)given->stddev.items)[channel] : 1;
}

static stk_status check_formats(const normalize *given, const stki_pixel_format *from,
                                stki_failure *failure)
{
    bool to_float = given->dtype == STK_F32 || given->dtype == STK_F16 || given->dtype == STK_BF16;
    if (!(from->dtype == STK_U8 && given->dtype == STK_U8) &&
        !(stki_can_filter(from->dtype) && to_float)) {
        return stki_fail(failure, STK_E_INVALID,
                         "cannot make %s from %s; u8, u16 and f32 can become f32, f16 or bf16, and "
                         "u8 can stay",
                         stk_dtype_name(given->dtype), stk_dtype_name(from->dtype));
    }
    if (given->channels != from->channels) {
        return stki_fail(failure, STK_E_INVALID, "field \"%s\" has %lld channels, not %d",
                         given->field, (long long)from->channels, given->channels);
    }
    return STK_OK;
}

/* In C it comes as an option, whose length follows from its sides. */
static stk_status take_mean_image(normalize *given, const stki_image *input, stki_failure *failure)
{
    const stk_normalize_opts *opts = &given->opts;
    if (given->mean.items) {
        return stki_fail(failure, STK_E_INVALID, "give a mean or a mean image, not both");
    }
    if (stki_min(opts->mean_height, opts->mean_width) < 1 ||
        stki_max(opts->mean_height, opts->mean_width) > STKI_MAX_SIDE) {
        return stki_fail(failure, STK_E_INVALID, "mean_height and mean_width must be from 1 to %d",
                         STKI_MAX_SIDE);
    }
    if ((input->height != STK_DIM_ANY && input->height != opts->mean_height) ||
        (input->width != STK_DIM_ANY && input->width != opts->mean_width)) {
        return stki_fail(failure, STK_E_INVALID,
                         "the mean image is %lldx%lld, which is not the size of the images",
                         (long long)opts->mean_width, (long long)opts->mean_height);
    }
    int64_t count = opts->mean_height * opts->mean_width * given->channels;
    if (opts->mean_image) {
        given->mean_image = (stki_list){opts->mean_image, count};
        given->opts.mean_image = NULL;
    } else if (given->mean_image.count != count) {
        return stki_fail(failure, STK_E_INVALID, "mean_image has %lld values, and needs %lld",
                         (long long)given->mean_image.count, (long long)count);
    }
    for (size_t index = 0; index < (size_t)count; index++) {
        if (!isfinite(((const float *)given->mean_image.items)[index])) {
            return stki_fail(failure, STK_E_INVALID, "value %zu of the mean image is not finite",
                             index);
        }
    }
    return STK_OK;
}

static stk_status check_constants(const normalize *given, stki_failure *failure)
{
    if ((given->mean.items && given->mean.count != given->channels) ||
        (given->stddev.items && given->stddev.count != given->channels)) {
        return stki_fail(failure, STK_E_INVALID,
                         "mean and stddev need a value for each of the %d channels",
                         given->channels);
    }
    for (size_t channel = 0; channel < (size_t)given->channels; channel++) {
        float scale = scale_of(given, channel);
        if (!isfinite(mean_of(given, channel)) || !isnormal(scale) || scale < 0) {
            return stki_fail(failure, STK_E_INVALID,
                             "channel %zu needs a finite mean and a finite, positive stddev",
                             channel);
        }
    }
    return STK_OK;
}

/* One block holds it and its tables. NULL with no memory. */
static stki_normalization *lay_out(const normalize *given, const stki_pixel_format *from)
{
    const stki_pixel_format to = {
        .dtype = given->dtype, .layout = given->layout, .channels = given->channels};
    size_t interleaved = stki_interleaved_count(&to);
    size_t period = STKI_FAST_PERIOD % interleaved == 0 ? STKI_FAST_PERIOD : interleaved;
    size_t entries = stki_plane_count(&to) * period;
    stki_normalization *made =
        malloc(sizeof *made + (2 * entries + (size_t)given->mean_image.count) * sizeof(float));
    if (!made) {
        return NULL;
    }
    float *means = (float *)(made + 1);
    float *scales = means + entries;
    *made = (stki_normalization){.format = to, .period = period, .means = means, .scales = scales};
    for (size_t index = 0; index < entries; index++) {
        size_t channel = index / period + index % interleaved;
        means[index] = mean_of(given, channel);
        scales[index] = scale_of(given, channel);
    }
    if (given->mean_image.items) {
        stki_image stored = {(uint8_t *)given->mean_image.items, given->opts.mean_height,
                             given->opts.mean_width, *from, 0};
        stored.format.dtype = STK_F32;
        made->mean_image =
            (stki_image){(uint8_t *)(scales + entries), stored.height, stored.width, to, 0};
        made->mean_image.format.dtype = STK_F32;
        stki_image_kernels kernels = stki_image_kernels_choose();
        stki_image_rearrange(&made->mean_image, &stored, &kernels);
    }
    return made;
}

static uint64_t hash_settings(const normalize *given)
{
    uint64_t hash = stki_combine((uint64_t)given->dtype, (uint64_t)given->layout);
    for (size_t channel = 0; channel < (size_t)given->channels; channel++) {
        hash = stki_fingerprint_number(hash, mean_of(given, channel));
        hash = stki_fingerprint_number(hash, scale_of(given, channel));
    }
    for (int64_t index = 0; index < given->mean_image.count; index++) {
        hash = stki_fingerprint_number(hash, ((const float *)given->mean_image.items)[index]);
    }
    return hash;
}

static stk_status describe(const void *arguments, stki_image *image, stki_failure *failure)
{
    (void)failure;
    const stki_normalization *how = arguments;
    image->format = how->format;
    if (how->mean_image.data) {
        image->height = how->mean_image.height;
        image->width = how->mean_image.width;
    }
    return STK_OK;
}

/* torchvision and timm give theirs for pixels from 0 to 1. */
static bool has_unit_scale(const normalize *given, const stki_pixel_format *from)
{
    bool is_unit = from->dtype == STK_U8 || from->dtype == STK_U16;
    for (size_t channel = 0; channel < (size_t)given->channels; channel++) {
        float mean = mean_of(given, channel);
        is_unit = is_unit && mean > 0 && mean < 1 && scale_of(given, channel) > 1;
    }
    return is_unit;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    normalize *given = arguments;
    stki_image input;
    STKI_TRY(stki_image_of_field(*dataset, given->field, &input, failure));
    if (given->channels == STKI_UNSET) {
        given->channels = (int32_t)input.format.channels;
    }
    STKI_TRY(check_formats(given, &input.format, failure));
    if (given->dtype == STK_U8) {
        given->mean = given->stddev = given->mean_image = (stki_list){0};
        given->opts.mean_image = NULL;
    }
    STKI_TRY(check_constants(given, failure));
    if (given->mean_image.items || given->opts.mean_image) {
        STKI_TRY(take_mean_image(given, &input, failure));
    }
    stki_normalization *how = lay_out(given, &input.format);
    if (!how) {
        return stki_fail_memory(failure);
    }
    const stki_operation operation = {
        .kind = "normalize",
        .field = given->field,
        .arguments = how,
        .settings = hash_settings(given),
        .describe = describe,
        .normalization = how,
    };
    STKI_TRY(stki_image_add(dataset, &operation, failure));
    if (has_unit_scale(given, &input.format)) {
        *dataset =
            stki_ds_warn(*dataset,
                         "the mean and deviation of \"%s\" are below 1, as if its pixels went "
                         "from 0 to 1; multiply them by %d",
                         given->field, input.format.dtype == STK_U8 ? UINT8_MAX : UINT16_MAX);
    }
    return STK_OK;
}

static const stki_param params[] = {
    STKI_IMAGE_FIELD(normalize),
    {STKI_PARAM(normalize, channels, INTEGER), "How many channels the field must have; -1 for any.",
     .number = STKI_UNSET},
    {STKI_PARAM(normalize, mean, FLOATS),
     "What to subtract from each channel, in RGB order and on the scale of the pixels."},
    {STKI_PARAM(normalize, stddev, FLOATS), "What to divide each channel by."},
    {STKI_PARAM(normalize, dtype, CHOICE),
     "The type of the result: f32, f16, bf16, or u8 to change only the layout.", .number = STK_F32,
     .choices = stki_dtype_choices},
    {STKI_PARAM(normalize, layout, CHOICE), "The order of the result's axes.", .number = STK_CHW,
     .choices = stki_layout_choices},
    {STKI_PARAM(normalize, mean_image, FLOATS),
     "An image to subtract in place of mean, in the field's own layout and channel order."},
    {STKI_OPTION(normalize, mean_height, INTEGER), "The height of mean_image."},
    {STKI_OPTION(normalize, mean_width, INTEGER), "The width of mean_image."},
    {0},
};

const stki_definition stki_def_normalize = {
    "normalize", "Subtracts a mean and divides by a standard deviation, giving RGB order.", params,
    STKI_ARGUMENTS_WITH_OPTS(normalize), .build = build};

stk_dataset *stk_ds_normalize(stk_dataset *dataset, const char *field, int32_t channels,
                              const float *mean, const float *stddev, stk_dtype dtype,
                              int32_t layout, const stk_normalize_opts *opts)
{
    normalize given = {field, channels,        {mean, channels}, {stddev, channels},
                       dtype, .layout = layout};
    return stki_ds_build(dataset, &stki_def_normalize, &given, opts);
}
