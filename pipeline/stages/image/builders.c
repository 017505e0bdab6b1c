/* The builders of the operations on pixels, but for normalising. */
#include "lib/base/options.h"
#include "pipeline/stages/image/stage.h"

/* A factor beyond this turns every level but zero to white. */
enum {
    STRONGEST_JITTER = 255
};

static stk_status check_probability(double probability, stki_failure *failure)
{
    if (!(probability >= 0 && probability <= 1)) {
        return stki_fail(failure, STK_E_INVALID, "the probability must be from 0 to 1");
    }
    return STK_OK;
}

static stk_status check_bytes(const stki_augment_step *step, stki_failure *failure)
{
    if (step->input.format.dtype != STK_U8) {
        return stki_fail(failure, STK_E_INVALID, "this needs u8 pixels, and field \"%s\" holds %s",
                         step->field, stk_dtype_name(step->input.format.dtype));
    }
    return STK_OK;
}

static stk_status check_crop(const stki_operation *operation, stki_failure *failure)
{
    if (operation->padding < 0 || operation->padding > STKI_MAX_SIDE) {
        return stki_fail(failure, STK_E_INVALID, "the padding must be from 0 to %d", STKI_MAX_SIDE);
    }
    return stki_check_sides(operation->height, operation->width, failure);
}

static stk_status check_flip(const stki_operation *operation, stki_failure *failure)
{
    if (operation->direction != STK_FLIP_HORIZONTAL && operation->direction != STK_FLIP_VERTICAL) {
        return stki_fail(failure, STK_E_INVALID,
                         "the direction must be STK_FLIP_HORIZONTAL or STK_FLIP_VERTICAL");
    }
    return check_probability(operation->probability, failure);
}

static stk_status check_jitter(const stki_augment_step *step, stki_failure *failure)
{
    for (size_t change = 0; change < STKI_JITTERS; change++) {
        double strength = step->operation.jitter[change];
        if (!(strength >= 0 && strength <= (change == STKI_HUE ? 0.5 : STRONGEST_JITTER))) {
            return stki_fail(failure, STK_E_INVALID,
                             "hue must be from 0 to 0.5, and the others from 0 to %d",
                             STRONGEST_JITTER);
        }
    }
    int64_t channels = step->input.format.channels;
    if (channels != 1 && channels != STKI_RGB) {
        return stki_fail(failure, STK_E_INVALID,
                         "this needs one or three channels, and field \"%s\" has %lld", step->field,
                         (long long)channels);
    }
    return check_bytes(step, failure);
}

static stk_status check(const stk_dataset *dataset, stki_augment_step *step, stki_failure *failure)
{
    STKI_TRY(stki_augment_input(dataset, step->field, &step->input, failure));
    const stki_operation *operation = &step->operation;
    switch (operation->kind) {
    case STKI_OP_CENTER_CROP:
    case STKI_OP_RANDOM_CROP:
        return check_crop(operation, failure);
    case STKI_OP_FLIP:
        return check_flip(operation, failure);
    case STKI_OP_JITTER:
        return check_jitter(step, failure);
    case STKI_OP_ERASE:
        return check_probability(operation->probability, failure);
    default:
        STKI_TRY(stki_check_sides(operation->height, operation->width, failure));
        return check_bytes(step, failure);
    }
}

/* `loaded` tells how loading the options went. */
static stk_dataset *add(stk_dataset *dataset, const char *name, const char *field,
                        stki_operation operation, stk_status loaded, stki_failure *failure)
{
    stki_augment_step step = {.name = name, .field = field, .operation = operation};
    if (loaded != STK_OK || check(dataset, &step, failure) != STK_OK) {
        return stki_ds_fail(dataset, name, failure);
    }
    return stki_augment_add(dataset, &step);
}

static stk_dataset *add_resize(stk_dataset *dataset, const char *name, const char *field,
                               stki_operation resize, const stk_resize_opts *given)
{
    stki_failure failure;
    stk_resize_opts opts;
    return add(dataset, name, field, resize, STKI_LOAD_OPTIONS(&opts, given, &failure), &failure);
}

stk_dataset *stk_ds_resize(stk_dataset *dataset, const char *field, int64_t height, int64_t width,
                           const stk_resize_opts *opts)
{
    stki_operation resize = {.kind = STKI_OP_RESIZE, .height = height, .width = width};
    return add_resize(dataset, "resize", field, resize, opts);
}

stk_dataset *stk_ds_resize_shorter(stk_dataset *dataset, const char *field, int64_t side,
                                   const stk_resize_opts *opts)
{
    stki_operation resize = {.kind = STKI_OP_RESIZE_SHORTER, .height = side, .width = side};
    return add_resize(dataset, "resize_shorter", field, resize, opts);
}

stk_dataset *stk_ds_random_resized_crop(stk_dataset *dataset, const char *field, int64_t height,
                                        int64_t width, const stk_resized_crop_opts *opts)
{
    stki_failure failure;
    stki_operation crop = {.kind = STKI_OP_RESIZED_CROP, .height = height, .width = width};
    stk_status loaded = stki_load_crop_limits(&crop.limits, opts, &failure);
    return add(dataset, STKI_KIND_RESIZED_CROP, field, crop, loaded, &failure);
}

static stk_dataset *add_crop(stk_dataset *dataset, const char *name, const char *field,
                             stki_operation crop, const stk_crop_opts *given)
{
    stki_failure failure;
    stk_crop_opts opts;
    stk_status loaded = STKI_LOAD_OPTIONS(&opts, given, &failure);
    crop.padding = opts.padding;
    return add(dataset, name, field, crop, loaded, &failure);
}

stk_dataset *stk_ds_center_crop(stk_dataset *dataset, const char *field, int64_t height,
                                int64_t width, const stk_crop_opts *opts)
{
    stki_operation crop = {.kind = STKI_OP_CENTER_CROP, .height = height, .width = width};
    return add_crop(dataset, "center_crop", field, crop, opts);
}

stk_dataset *stk_ds_random_crop(stk_dataset *dataset, const char *field, int64_t height,
                                int64_t width, const stk_crop_opts *opts)
{
    stki_operation crop = {.kind = STKI_OP_RANDOM_CROP, .height = height, .width = width};
    return add_crop(dataset, "random_crop", field, crop, opts);
}

stk_dataset *stk_ds_random_flip(stk_dataset *dataset, const char *field, int32_t direction,
                                double probability, const stk_flip_opts *opts)
{
    stki_failure failure;
    stk_flip_opts known;
    stki_operation flip = {
        .kind = STKI_OP_FLIP, .direction = direction, .probability = probability};
    stk_status loaded = STKI_LOAD_OPTIONS(&known, opts, &failure);
    return add(dataset, "random_flip", field, flip, loaded, &failure);
}

stk_dataset *stk_ds_color_jitter(stk_dataset *dataset, const char *field, double brightness,
                                 double contrast, double saturation, double hue,
                                 const stk_jitter_opts *opts)
{
    stki_failure failure;
    stk_jitter_opts known;
    stki_operation jitter = {.kind = STKI_OP_JITTER,
                             .jitter = {brightness, contrast, saturation, hue}};
    stk_status loaded = STKI_LOAD_OPTIONS(&known, opts, &failure);
    return add(dataset, "color_jitter", field, jitter, loaded, &failure);
}

stk_dataset *stk_ds_random_erase(stk_dataset *dataset, const char *field, double probability,
                                 const stk_erase_opts *opts)
{
    stki_failure failure;
    stki_operation erase = {.kind = STKI_OP_ERASE, .probability = probability};
    stk_status loaded = stki_load_erase_limits(&erase.limits, opts, &failure);
    return add(dataset, "random_erase", field, erase, loaded, &failure);
}
