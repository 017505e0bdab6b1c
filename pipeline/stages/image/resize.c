/* Resizing whole images: to a size, to a shorter or a longer side, or by chance. */
#include "lib/base/arith.h"
#include "pipeline/stages/image/operation.h"

typedef struct resize {
    const char *field;
    int64_t height;
    int64_t width;
    int64_t side;
    int64_t max_side; /* the greatest that is drawn, when `side` is the least */
    int64_t step;
    int64_t max_longer;
    double min_scale;
    double max_scale;
    stk_resize_opts opts;
} resize;

/* Both sides are rounded down, as in torchvision. */
static void fit_shorter(int64_t side, int64_t max_longer, int64_t *height, int64_t *width)
{
    int64_t *shorter = *height < *width ? height : width;
    int64_t *longer = *height < *width ? width : height;
    *longer = *longer * side / *shorter;
    *shorter = side;
    if (max_longer > 0 && *longer > max_longer) {
        *shorter = stki_max(1, max_longer * side / *longer);
        *longer = max_longer;
    }
}

static stk_status to_size(const void *arguments, stki_random *random, stki_geometry *geometry,
                          stki_failure *failure)
{
    (void)random;
    (void)failure;
    const resize *given = arguments;
    geometry->height = given->height;
    geometry->width = given->width;
    return STK_OK;
}

static stk_status to_shorter(const void *arguments, stki_random *random, stki_geometry *geometry,
                             stki_failure *failure)
{
    (void)failure;
    const resize *given = arguments;
    int64_t side = given->side;
    if (given->step > 0) {
        side += given->step * stki_random_below(random, (given->max_side - side) / given->step + 1);
    }
    fit_shorter(side, given->max_longer, &geometry->height, &geometry->width);
    return STK_OK;
}

static stk_status to_longer(const void *arguments, stki_random *random, stki_geometry *geometry,
                            stki_failure *failure)
{
    (void)random;
    (void)failure;
    const resize *given = arguments;
    stki_fit_within(&geometry->height, &geometry->width, given->side, given->side);
    return STK_OK;
}

/* torchvision's ScaleJitter, if a size is given. */
static stk_status to_scale(const void *arguments, stki_random *random, stki_geometry *geometry,
                           stki_failure *failure)
{
    (void)failure;
    const resize *given = arguments;
    double height = (double)geometry->height;
    double width = (double)geometry->width;
    double scale =
        given->min_scale + stki_random_uniform(random) * (given->max_scale - given->min_scale);
    if (given->height > 0) {
        /* Dividing last keeps the side that fits exact, which rounding down would shorten. */
        bool is_tall = geometry->height * given->width >= geometry->width * given->height;
        double from = is_tall ? height : width;
        double to = (double)(is_tall ? given->height : given->width);
        height = height * to / from;
        width = width * to / from;
    }
    geometry->height = stki_max(1, (int64_t)(height * scale));
    geometry->width = stki_max(1, (int64_t)(width * scale));
    return STK_OK;
}

/* ---- Sizes that are known while building ---- */

static bool is_known(const stki_image *image)
{
    return stki_min(image->height, image->width) >= 1 &&
           stki_max(image->height, image->width) <= STKI_MAX_SIDE;
}

static stk_status describe_size(const void *arguments, stki_image *image, stki_failure *failure)
{
    (void)failure;
    const resize *given = arguments;
    image->height = given->height;
    image->width = given->width;
    return STK_OK;
}

static stk_status describe_any(const void *arguments, stki_image *image, stki_failure *failure)
{
    (void)arguments;
    (void)failure;
    image->height = image->width = STK_DIM_ANY;
    return STK_OK;
}

static stk_status describe_shorter(const void *arguments, stki_image *image, stki_failure *failure)
{
    const resize *given = arguments;
    if (!is_known(image)) {
        return describe_any(arguments, image, failure);
    }
    fit_shorter(given->side, given->max_longer, &image->height, &image->width);
    return STK_OK;
}

static stk_status describe_longer(const void *arguments, stki_image *image, stki_failure *failure)
{
    const resize *given = arguments;
    if (!is_known(image)) {
        return describe_any(arguments, image, failure);
    }
    stki_fit_within(&image->height, &image->width, given->side, given->side);
    return STK_OK;
}

/* ---- Building ---- */

/* Adds `operation`, of which the kind and the functions are given. */
static stk_status add(stk_dataset **dataset, const resize *given, stki_operation operation,
                      stki_failure *failure)
{
    operation.flags |= STKI_OP_RESIZES;
    operation.field = given->field;
    operation.also = given->opts.also;
    operation.arguments = given;
    operation.size = sizeof *given;
    operation.filter = (int32_t)given->opts.filter;
    operation.settings = (uint64_t)given->opts.filter;
    const uint64_t words[] = {
        (uint64_t)(given->side ? given->side : given->height),
        (uint64_t)(given->side ? given->side : given->width),
        (uint64_t)given->max_side,
        (uint64_t)given->step,
        (uint64_t)given->max_longer,
        stki_bits_of(given->min_scale),
        stki_bits_of(given->max_scale),
    };
    memcpy(operation.old_settings, words, sizeof words);
    return stki_image_add(dataset, &operation, failure);
}

static stk_status build_size(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const stki_operation operation = {
        .kind = "resize", .describe = describe_size, .geometry = to_size};
    return add(dataset, arguments, operation, failure);
}

static stk_status build_shorter(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const stki_operation operation = {
        .kind = "resize_shorter", .describe = describe_shorter, .geometry = to_shorter};
    return add(dataset, arguments, operation, failure);
}

static stk_status build_longer(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const stki_operation operation = {
        .kind = "resize_longer", .describe = describe_longer, .geometry = to_longer};
    return add(dataset, arguments, operation, failure);
}

static stk_status build_random_shorter(stk_dataset **dataset, void *arguments,
                                       stki_failure *failure)
{
    const resize *given = arguments;
    if (given->side > given->max_side) {
        return stki_fail(failure, STK_E_INVALID, "min_side must be at most max_side");
    }
    const stki_operation operation = {.kind = "random_resize_shorter",
                                      .flags = STKI_OP_RANDOM,
                                      .describe = describe_any,
                                      .geometry = to_shorter};
    return add(dataset, given, operation, failure);
}

static stk_status build_scale(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const resize *given = arguments;
    if (given->min_scale <= 0 || given->min_scale > given->max_scale) {
        return stki_fail(failure, STK_E_INVALID, "the scales must have 0 < min_scale <= max_scale");
    }
    if ((given->height > 0) != (given->width > 0)) {
        return stki_fail(failure, STK_E_INVALID, "give both height and width, or neither");
    }
    const stki_operation operation = {.kind = "random_scale",
                                      .flags = STKI_OP_RANDOM,
                                      .describe = describe_any,
                                      .geometry = to_scale};
    return add(dataset, given, operation, failure);
}

/* clang-format off */
#define MAX_LONGER                                                                                 \
    {STKI_PARAM(resize, max_longer, INTEGER),                                                      \
     "An image whose longer side would pass this is made smaller; 0 for no limit.",                \
     .most = STKI_MAX_SIDE}
#define LAST_PARAMS STKI_IMAGE_FILTER(resize), STKI_IMAGE_ALSO(resize), {0}
/* clang-format on */

const stki_definition stki_def_resize = {
    "resize",
    "Resizes images to a given size.",
    (const stki_param[]){STKI_IMAGE_FIELD(resize), STKI_IMAGE_SIZE(resize), LAST_PARAMS},
    STKI_ARGUMENTS_WITH_OPTS(resize),
    .build = build_size,
};

const stki_definition stki_def_resize_shorter = {
    "resize_shorter",
    "Resizes images to a given shorter side, keeping their proportions.",
    (const stki_param[]){
        STKI_IMAGE_FIELD(resize),
        STKI_IMAGE_SIDE(resize, side, "The shorter side of the result."),
        MAX_LONGER,
        LAST_PARAMS,
    },
    STKI_ARGUMENTS_WITH_OPTS(resize),
    .build = build_shorter,
};

const stki_definition stki_def_resize_longer = {
    "resize_longer",
    "Resizes images to a given longer side, keeping their proportions.",
    (const stki_param[]){
        STKI_IMAGE_FIELD(resize),
        STKI_IMAGE_SIDE(resize, side, "The longer side of the result."),
        LAST_PARAMS,
    },
    STKI_ARGUMENTS_WITH_OPTS(resize),
    .build = build_longer,
};

const stki_definition stki_def_random_resize_shorter = {
    "random_resize_shorter",
    "Resizes images to a random shorter side, keeping their proportions.",
    (const stki_param[]){
        STKI_IMAGE_FIELD(resize),
        {STKI_PARAM_AT("min_side", resize, side, INTEGER), "The least shorter side.",
         .is_required = true, .least = 1, .most = STKI_MAX_SIDE},
        STKI_IMAGE_SIDE(resize, max_side, "The greatest shorter side."),
        {STKI_PARAM(resize, step, INTEGER), "How far apart the sides are that can be drawn.",
         .number = 1, .least = 1, .most = STKI_MAX_SIDE},
        MAX_LONGER,
        LAST_PARAMS,
    },
    STKI_ARGUMENTS_WITH_OPTS(resize),
    .build = build_random_shorter,
};

const stki_definition stki_def_random_scale = {
    "random_scale",
    "Resizes images by a random factor, keeping their proportions.",
    (const stki_param[]){
        STKI_IMAGE_FIELD(resize),
        {STKI_PARAM(resize, min_scale, NUMBER), "The least factor.", .is_required = true,
         .most = STKI_MAX_SIDE},
        {STKI_PARAM(resize, max_scale, NUMBER), "The greatest factor.", .is_required = true,
         .most = STKI_MAX_SIDE},
        {STKI_PARAM(resize, height, INTEGER),
         "With width, a size that the image just fits at a factor of 1; 0 for its own.",
         .most = STKI_MAX_SIDE},
        {STKI_PARAM(resize, width, INTEGER), "The width of that size.", .most = STKI_MAX_SIDE},
        LAST_PARAMS,
    },
    STKI_ARGUMENTS_WITH_OPTS(resize),
    .build = build_scale,
};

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
