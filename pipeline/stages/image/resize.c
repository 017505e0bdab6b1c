/* Resizing to a given size, or to a given shorter side. */
#include "lib/base/arith.h"
#include "pipeline/stages/image/operation.h"

typedef struct resize {
    const char *field;
    int64_t height;
    int64_t width;
    int64_t side; /* in place of those two */
    stk_resize_opts opts;
} resize;

/* The longer side is rounded down, as in torchvision. */
static void fit(const resize *given, int64_t *height, int64_t *width)
{
    int64_t shorter = stki_min(*height, *width);
    *height = given->side ? *height * given->side / shorter : given->height;
    *width = given->side ? *width * given->side / shorter : given->width;
}

static stk_status describe(const void *arguments, stki_image *image, stki_failure *failure)
{
    (void)failure;
    const resize *given = arguments;
    if (given->side && (stki_min(image->height, image->width) < 1 ||
                        stki_max(image->height, image->width) > STKI_MAX_SIDE)) {
        image->height = image->width = STK_DIM_ANY;
    } else {
        fit(given, &image->height, &image->width);
    }
    return STK_OK;
}

static stk_status scale(const void *arguments, stki_random *random, stki_geometry *geometry,
                        stki_failure *failure)
{
    (void)random;
    fit(arguments, &geometry->height, &geometry->width);
    if (stki_max(geometry->height, geometry->width) > STKI_MAX_SIDE) {
        return stki_fail(failure, STK_E_DATA,
                         "the image would be resized to %lldx%lld; no side may pass %d",
                         (long long)geometry->width, (long long)geometry->height, STKI_MAX_SIDE);
    }
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const resize *given = arguments;
    const stki_operation operation = {
        .kind = given->side ? "resize_shorter" : "resize",
        .flags = STKI_OP_NEEDS_U8,
        .field = given->field,
        .also = given->opts.also,
        .arguments = given,
        .size = sizeof *given,
        .old_settings = {(uint64_t)(given->side ? given->side : given->height),
                         (uint64_t)(given->side ? given->side : given->width)},
        .describe = describe,
        .geometry = scale,
    };
    return stki_image_add(dataset, &operation, failure);
}

static const stki_param params[] = {
    STKI_IMAGE_FIELD(resize), STKI_IMAGE_SIZE(resize), STKI_IMAGE_ALSO(resize), {0}};

static const stki_param shorter_params[] = {
    STKI_IMAGE_FIELD(resize),
    STKI_IMAGE_SIDE(resize, side, "The shorter side of the result."),
    STKI_IMAGE_ALSO(resize),
    {0},
};

const stki_definition stki_def_resize = {"resize",
                                         "Resizes images with an antialiased bilinear filter.",
                                         params, STKI_ARGUMENTS_WITH_OPTS(resize), .build = build};

const stki_definition stki_def_resize_shorter = {
    "resize_shorter", "Resizes images to a given shorter side, keeping their proportions.",
    shorter_params, STKI_ARGUMENTS_WITH_OPTS(resize), .build = build};

stk_dataset *stk_ds_resize(stk_dataset *dataset, const char *field, int64_t height, int64_t width,
                           const stk_resize_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_resize, &(resize){field, height, .width = width}, opts);
}

stk_dataset *stk_ds_resize_shorter(stk_dataset *dataset, const char *field, int64_t side,
                                   const stk_resize_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_resize_shorter, &(resize){field, .side = side}, opts);
}
