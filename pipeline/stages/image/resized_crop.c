#include "pipeline/stages/image/resized_crop.h"

static stk_status describe(const void *arguments, stki_image *image, stki_failure *failure)
{
    const stki_resized_crop *given = arguments;
    image->height = given->height;
    image->width = given->width;
    return stki_region_limits_check(&STKI_LIMITS_OF(given->opts), failure);
}

static stk_status resize(const void *arguments, stki_random *random, stki_geometry *geometry,
                         stki_failure *failure)
{
    (void)random;
    (void)failure;
    const stki_resized_crop *given = arguments;
    geometry->height = given->height;
    geometry->width = given->width;
    return STK_OK;
}

static stk_status draw(const void *arguments, stki_random *random, stki_geometry *geometry,
                       stki_failure *failure)
{
    const stki_resized_crop *given = arguments;
    geometry->window =
        stki_draw_crop(random, &STKI_LIMITS_OF(given->opts), geometry->height, geometry->width);
    return resize(arguments, random, geometry, failure);
}

static stki_operation operation_of(const stki_resized_crop *given)
{
    return (stki_operation){
        .kind = STKI_KIND_RESIZED_CROP,
        .flags = STKI_OP_RANDOM | STKI_OP_RESIZES,
        .field = given->field,
        .also = given->opts.also,
        .filter = (int32_t)given->opts.filter,
        .settings = (uint64_t)given->opts.filter,
        .arguments = given,
        .size = sizeof *given,
        .old_settings = {(uint64_t)given->height, (uint64_t)given->width},
        .describe = describe,
        .geometry = draw,
    };
}

/* Saved states know this as a resize, after a decoder that has hashed the limits. */
stk_status stki_resized_crop_finish(stk_dataset **dataset, const stki_resized_crop *crop,
                                    uint64_t salt, bool is_cut_out, stki_failure *failure)
{
    stki_operation operation = operation_of(crop);
    operation.kind = "resize";
    operation.flags |= STKI_OP_DECODER_CROPS;
    operation.salt = salt;
    operation.geometry = is_cut_out ? resize : draw;
    return stki_image_add(dataset, &operation, failure);
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const stki_resized_crop *given = arguments;
    stki_operation operation = operation_of(given);
    memcpy(&operation.old_settings[9], &STKI_LIMITS_OF(given->opts), sizeof(stki_region_limits));
    return stki_image_add(dataset, &operation, failure);
}

static const stki_param params[] = {
    STKI_IMAGE_FIELD(stki_resized_crop), STKI_RESIZED_CROP_PARAMS, {0}};

const stki_definition stki_def_random_resized_crop = {
    "random_resized_crop", "Cuts out a part with a random area, ratio and place, and resizes it.",
    params, STKI_ARGUMENTS_WITH_OPTS(stki_resized_crop), .build = build};

stk_dataset *stk_ds_random_resized_crop(stk_dataset *dataset, const char *field, int64_t height,
                                        int64_t width, const stk_resized_crop_opts *opts)
{
    stki_resized_crop given = {field, height, .width = width};
    return stki_ds_build(dataset, &stki_def_random_resized_crop, &given, opts);
}
