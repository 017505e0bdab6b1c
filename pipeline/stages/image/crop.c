/* Crops of a given size, from the centre or from a random place. */
#include "pipeline/stages/image/operation.h"

typedef struct crop {
    const char *field;
    int64_t height;
    int64_t width;
    stk_crop_opts opts;
    stki_fills fills;
    bool is_random;
} crop;

static stk_status describe(const void *arguments, stki_image *image, stki_failure *failure)
{
    (void)failure;
    const crop *given = arguments;
    image->height = given->height;
    image->width = given->width;
    return STK_OK;
}

static int64_t offset(const crop *given, stki_random *random, int64_t spare)
{
    return given->is_random ? stki_random_below(random, spare + 1) : stki_centered(spare);
}

static stk_status place(const void *arguments, stki_random *random, stki_geometry *geometry,
                        stki_failure *failure)
{
    const crop *given = arguments;
    int64_t padding = given->opts.padding;
    int64_t spare_rows = geometry->height + 2 * padding - given->height;
    int64_t spare_columns = geometry->width + 2 * padding - given->width;
    if (spare_rows < 0 || spare_columns < 0) {
        return stki_fail(failure, STK_E_DATA,
                         "the image is %lldx%lld, too small for a crop of %lldx%lld",
                         (long long)geometry->width, (long long)geometry->height,
                         (long long)given->width, (long long)given->height);
    }
    geometry->window.top = offset(given, random, spare_rows) - padding;
    geometry->window.left = offset(given, random, spare_columns) - padding;
    geometry->window.height = geometry->height = given->height;
    geometry->window.width = geometry->width = given->width;
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const crop *given = arguments;
    const stki_operation operation = {
        .kind = given->is_random ? "random_crop" : "center_crop",
        .flags = (given->is_random ? STKI_OP_RANDOM : 0U) |
                 (given->opts.padding == 0 ? STKI_OP_ONLY_PICKS : 0U),
        .field = given->field,
        .also = given->opts.also,
        .fills = given->opts.padding > 0 ? &given->fills : NULL,
        .arguments = given,
        .size = sizeof *given,
        .old_settings = {(uint64_t)given->height, (uint64_t)given->width,
                         (uint64_t)given->opts.padding},
        .describe = describe,
        .geometry = place,
    };
    return stki_image_add(dataset, &operation, failure);
}

static stk_status build_random(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    ((crop *)arguments)->is_random = true;
    return build(dataset, arguments, failure);
}

static const stki_param params[] = {
    STKI_IMAGE_FIELD(crop),
    STKI_IMAGE_SIZE(crop),
    {STKI_OPTION(crop, padding, INTEGER), "Rows and columns to put on each side first.",
     .most = STKI_MAX_SIDE},
    STKI_IMAGE_FILLS(crop),
    STKI_IMAGE_ALSO(crop),
    {0},
};

const stki_definition stki_def_center_crop = {"center_crop", "Cuts out the centre of each image.",
                                              params, STKI_ARGUMENTS_WITH_OPTS(crop),
                                              .build = build};

const stki_definition stki_def_random_crop = {
    "random_crop", "Cuts out a part of each image at a random place.", params,
    STKI_ARGUMENTS_WITH_OPTS(crop), .build = build_random};

stk_dataset *stk_ds_center_crop(stk_dataset *dataset, const char *field, int64_t height,
                                int64_t width, const stk_crop_opts *opts)
{
    crop given = {field, height, .width = width, .fills.mask = STKI_IGNORED_INDEX};
    return stki_ds_build(dataset, &stki_def_center_crop, &given, opts);
}

stk_dataset *stk_ds_random_crop(stk_dataset *dataset, const char *field, int64_t height,
                                int64_t width, const stk_crop_opts *opts)
{
    crop given = {field, height, .width = width, .fills.mask = STKI_IGNORED_INDEX};
    return stki_ds_build(dataset, &stki_def_random_crop, &given, opts);
}
