/* Random erasing. */
#include "pipeline/stages/image/operation.h"

enum {
    ZEROS,
    NOISE
};

typedef struct erase {
    const char *field;
    double probability;
    int32_t fill;
    stk_erase_opts opts;
} erase;

static stki_erasure draw(const void *arguments, stki_random *random, int64_t height, int64_t width)
{
    const erase *given = arguments;
    if (stki_random_uniform(random) >= given->probability) {
        return (stki_erasure){0};
    }
    const stki_region patch =
        stki_draw_erasure(random, &STKI_LIMITS_OF(given->opts), height, width);
    return (stki_erasure){
        {(int32_t)patch.top, (int32_t)patch.left, (int32_t)patch.height, (int32_t)patch.width},
        given->fill == NOISE ? (uint32_t)(1 + stki_random_below(random, UINT32_MAX)) : 0};
}

static stk_status check(const void *arguments, stki_image *image, stki_failure *failure)
{
    const erase *given = arguments;
    stk_dtype dtype = image->format.dtype;
    if (given->fill == NOISE && dtype != STK_F32 && dtype != STK_F16 && dtype != STK_BF16) {
        return stki_fail(failure, STK_E_INVALID,
                         "noise needs f32, f16 or bf16, and field \"%s\" holds %s; put this after "
                         "normalize",
                         given->field, stk_dtype_name(dtype));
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
        .settings = (uint64_t)given->fill,
        .old_settings = {[4] = stki_bits_of(given->probability)},
        .describe = check,
        .erasure = draw,
    };
    memcpy(&operation.old_settings[9], &limits, sizeof limits);
    return stki_image_add(dataset, &operation, failure);
}

static const stki_choice fills[] = {{"zeros", ZEROS}, {"noise", NOISE}, {0}};

static const stki_param params[] = {
    STKI_IMAGE_FIELD(erase),
    {STKI_PARAM(erase, probability, NUMBER), "The chance of erasing.", .number = 0.5, .most = 1},
    {STKI_OPTION(erase, min_area, NUMBER), "The least share of the image.", .number = 0.02},
    {STKI_OPTION(erase, max_area, NUMBER), "The greatest share of the image.", .number = 0.33},
    {STKI_OPTION(erase, min_ratio, NUMBER), "The least height over width.", .number = 0.3},
    {STKI_OPTION(erase, max_ratio, NUMBER), "The greatest height over width.", .number = 3.3},
    {STKI_PARAM(erase, fill, CHOICE), "Zeros, or for each value a draw from N(0, 1).",
     .choices = fills},
    {0},
};

const stki_definition stki_def_random_erase = {
    "random_erase", "Sets a random rectangle of each image to zeros or to noise.", params,
    STKI_ARGUMENTS_WITH_OPTS(erase), .build = build};

stk_dataset *stk_ds_random_erase(stk_dataset *dataset, const char *field, double probability,
                                 const stk_erase_opts *opts)
{
    erase given = {field, .probability = probability};
    return stki_ds_build(dataset, &stki_def_random_erase, &given, opts);
}
