/* The builder of normalising, which lays the constants out as the kernels want them. */
#include <math.h>
#include <stdlib.h>

#include "lib/base/options.h"
#include "pipeline/fingerprint.h"
#include "pipeline/stages/image/render.h"
#include "pipeline/stages/image/stage.h"

/* The builder's arguments. */
typedef struct request {
    stki_pixel_format format;
    const float *mean;
    const float *stddev;
    stk_normalize_opts opts;
} request;

static float mean_of(const request *asked, size_t channel)
{
    return asked->mean ? asked->mean[channel] : 0;
}

static float scale_of(const request *asked, size_t channel)
{
    return asked->stddev ? 1.0F / asked->stddev[channel] : 1;
}

static size_t mean_image_count(const request *asked)
{
    if (!asked->opts.mean_image) {
        return 0;
    }
    return (size_t)(asked->opts.mean_height * asked->opts.mean_width * asked->format.channels);
}

static stk_status check_formats(const stki_augment_step *step, const stki_pixel_format *to,
                                stki_failure *failure)
{
    const stki_pixel_format *from = &step->input.format;
    if (to->layout != STK_HWC && to->layout != STK_CHW) {
        return stki_fail(failure, STK_E_INVALID, "the layout must be STK_HWC or STK_CHW");
    }
    bool to_float = to->dtype == STK_F32 || to->dtype == STK_F16 || to->dtype == STK_BF16;
    if (!(from->dtype == STK_U8 && to->dtype == STK_U8) &&
        !((from->dtype == STK_U8 || from->dtype == STK_F32) && to_float)) {
        return stki_fail(failure, STK_E_INVALID,
                         "cannot make %s from %s; u8 and f32 can become f32, f16 or bf16, and u8 "
                         "can stay",
                         stk_dtype_name(to->dtype), stk_dtype_name(from->dtype));
    }
    if (to->channels < 1 || to->channels != from->channels) {
        return stki_fail(failure, STK_E_INVALID, "field \"%s\" has %lld channels, not %lld",
                         step->field, (long long)from->channels, (long long)to->channels);
    }
    return STK_OK;
}

static stk_status check_mean_image(const request *asked, const stki_image *input,
                                   stki_failure *failure)
{
    const stk_normalize_opts *opts = &asked->opts;
    if (asked->mean) {
        return stki_fail(failure, STK_E_INVALID, "give a mean or a mean image, not both");
    }
    STKI_TRY(stki_check_sides(opts->mean_height, opts->mean_width, failure));
    if ((input->height != STK_DIM_ANY && input->height != opts->mean_height) ||
        (input->width != STK_DIM_ANY && input->width != opts->mean_width)) {
        return stki_fail(failure, STK_E_INVALID,
                         "the mean image is %lldx%lld, which is not the size of the images",
                         (long long)opts->mean_width, (long long)opts->mean_height);
    }
    for (size_t index = 0; index < mean_image_count(asked); index++) {
        if (!isfinite(opts->mean_image[index])) {
            return stki_fail(failure, STK_E_INVALID, "value %zu of the mean image is not finite",
                             index);
        }
    }
    return STK_OK;
}

static stk_status check_constants(const request *asked, const stki_image *input,
                                  stki_failure *failure)
{
    for (size_t channel = 0; channel < (size_t)asked->format.channels; channel++) {
        bool positive = !asked->stddev || asked->stddev[channel] > 0;
        if (!isfinite(mean_of(asked, channel)) || !positive ||
            !isnormal(scale_of(asked, channel))) {
            return stki_fail(failure, STK_E_INVALID,
                             "channel %zu needs a finite mean and a finite, positive stddev",
                             channel);
        }
    }
    return asked->opts.mean_image ? check_mean_image(asked, input, failure) : STK_OK;
}

/* One block holds it and its tables. NULL with no memory. */
static stki_normalization *lay_out(const request *asked, const stki_pixel_format *from)
{
    size_t interleaved = stki_interleaved_count(&asked->format);
    size_t period = STKI_FAST_PERIOD % interleaved == 0 ? STKI_FAST_PERIOD : interleaved;
    size_t entries = stki_plane_count(&asked->format) * period;
    stki_normalization *made =
        malloc(sizeof *made + (2 * entries + mean_image_count(asked)) * sizeof(float));
    if (!made) {
        return NULL;
    }
    float *means = (float *)(made + 1);
    float *scales = means + entries;
    *made = (stki_normalization){
        .format = asked->format, .period = period, .means = means, .scales = scales};
    for (size_t index = 0; index < entries; index++) {
        size_t channel = index / period + index % interleaved;
        means[index] = mean_of(asked, channel);
        scales[index] = scale_of(asked, channel);
    }
    if (asked->opts.mean_image) {
        stki_image given = {(uint8_t *)asked->opts.mean_image, asked->opts.mean_height,
                            asked->opts.mean_width, *from, 0};
        given.format.dtype = STK_F32;
        made->mean_image = (stki_image){(uint8_t *)(scales + entries), given.height, given.width,
                                        asked->format, 0};
        made->mean_image.format.dtype = STK_F32;
        stki_image_kernels kernels = stki_image_kernels_choose();
        stki_image_rearrange(&made->mean_image, &given, &kernels);
    }
    return made;
}

static uint64_t hash_request(const request *asked)
{
    uint64_t hash = stki_combine((uint64_t)asked->format.dtype, (uint64_t)asked->format.layout);
    for (size_t channel = 0; channel < (size_t)asked->format.channels; channel++) {
        hash = stki_fingerprint_number(hash, mean_of(asked, channel));
        hash = stki_fingerprint_number(hash, scale_of(asked, channel));
    }
    for (size_t index = 0; index < mean_image_count(asked); index++) {
        hash = stki_fingerprint_number(hash, asked->opts.mean_image[index]);
    }
    return hash;
}

static stk_status prepare(const stk_dataset *dataset, stki_augment_step *step, request *asked,
                          const stk_normalize_opts *opts, stki_failure *failure)
{
    STKI_TRY(stki_augment_input(dataset, step->field, &step->input, failure));
    STKI_TRY(STKI_LOAD_OPTIONS(&asked->opts, opts, failure));
    STKI_TRY(check_formats(step, &asked->format, failure));
    if (asked->format.dtype == STK_U8) {
        *asked = (request){.format = asked->format};
    }
    STKI_TRY(check_constants(asked, &step->input, failure));
    step->settings = hash_request(asked);
    step->owned = lay_out(asked, &step->input.format);
    step->operation = (stki_operation){.kind = STKI_OP_NORMALIZE, .normalization = step->owned};
    return step->owned ? STK_OK : stki_fail_memory(failure);
}

stk_dataset *stk_ds_normalize(stk_dataset *dataset, const char *field, int32_t channels,
                              const float *mean, const float *stddev, stk_dtype dtype,
                              int32_t layout, const stk_normalize_opts *opts)
{
    stki_failure failure;
    stki_augment_step step = {.name = "normalize", .field = field};
    request asked = {
        .format = {.dtype = dtype, .layout = layout, .channels = channels},
        .mean = mean,
        .stddev = stddev,
    };
    if (prepare(dataset, &step, &asked, opts, &failure) != STK_OK) {
        return stki_ds_fail(dataset, step.name, &failure);
    }
    return stki_augment_add(dataset, &step);
}
