/* Random erasing. */
#include "pipeline/stages/image/operation.h"

typedef struct erase {
    const char *field;
    double probability;
    stk_erase_opts opts;
} erase;

static stk_status edit(const void *arguments, stki_random *random, const stki_image *image,
                       stk_call *call)
{
    (void)call;
    const erase *given = arguments;
    if (stki_random_uniform(random) >= given->probability) {
        return STK_OK;
    }
    const stki_region patch =
        stki_draw_erasure(random, &STKI_LIMITS_OF(given->opts), image->height, image->width);
    int64_t pixel_size = (int64_t)stki_pixel_size(&image->format);
    for (int64_t plane = 0; plane < (int64_t)stki_plane_count(&image->format); plane++) {
        for (int64_t row = patch.top; row < patch.top + patch.height; row++) {
            int64_t first = (plane * image->height + row) * image->width + patch.left;
            memset(image->data + first * pixel_size, 0, (size_t)(patch.width * pixel_size));
        }
    }
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const erase *given = arguments;
    const stki_region_limits limits = STKI_LIMITS_OF(given->opts);
    STKI_TRY(stki_region_limits_check(&limits, failure));
    stki_operation operation = {
        .kind = "random_erase",
        .flags = STKI_OP_RANDOM,
        .field = given->field,
        .arguments = given,
        .size = sizeof *given,
        .old_settings = {[4] = stki_bits_of(given->probability)},
        .edit = edit,
    };
    memcpy(&operation.old_settings[9], &limits, sizeof limits);
    return stki_image_add(dataset, &operation, failure);
}

static const stki_param params[] = {
    STKI_IMAGE_FIELD(erase),
    {STKI_PARAM(erase, probability, NUMBER), "The chance of erasing.", .number = 0.5, .most = 1},
    {STKI_OPTION(erase, min_area, NUMBER), "The least share of the image.", .number = 0.02},
    {STKI_OPTION(erase, max_area, NUMBER), "The greatest share of the image.", .number = 0.33},
    {STKI_OPTION(erase, min_ratio, NUMBER), "The least height over width.", .number = 0.3},
    {STKI_OPTION(erase, max_ratio, NUMBER), "The greatest height over width.", .number = 3.3},
    {0},
};

const stki_definition stki_def_random_erase = {
    "random_erase", "Sets a random rectangle of each image to zero.", params,
    STKI_ARGUMENTS_WITH_OPTS(erase), .build = build};

stk_dataset *stk_ds_random_erase(stk_dataset *dataset, const char *field, double probability,
                                 const stk_erase_opts *opts)
{
    erase given = {field, .probability = probability};
    return stki_ds_build(dataset, &stki_def_random_erase, &given, opts);
}
