/* Random flips. */
#include <math.h>

#include "pipeline/stages/image/operation.h"

typedef struct flip {
    const char *field;
    int32_t direction;
    double probability;
    stki_list keypoint_pairs;
    stk_flip_opts opts;
} flip;

static stk_status draw(const void *arguments, stki_random *random, stki_geometry *geometry,
                       stki_failure *failure)
{
    (void)failure;
    const flip *given = arguments;
    if (stki_random_uniform(random) < given->probability) {
        geometry->flips_rows = given->direction == STK_FLIP_VERTICAL;
        geometry->flips_columns = given->direction == STK_FLIP_HORIZONTAL;
    }
    return STK_OK;
}

static stk_status check_pairs(stki_list pairs, stki_failure *failure)
{
    const double *points = pairs.items;
    bool is_sound = pairs.count % 2 == 0;
    for (int64_t index = 0; is_sound && index < pairs.count; index++) {
        double point = points[index];
        is_sound = point >= 0 && point < STKI_MAX_SIDE && point == trunc(point);
    }
    return is_sound ? STK_OK
                    : stki_fail(failure, STK_E_INVALID,
                                "keypoint_pairs must be pairs of whole numbers, counted from 0");
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const flip *given = arguments;
    STKI_TRY(check_pairs(given->keypoint_pairs, failure));
    const stki_operation operation = {
        .kind = "random_flip",
        .flags = STKI_OP_RANDOM | STKI_OP_ONLY_PICKS,
        .field = given->field,
        .also = given->opts.also,
        .keypoint_pairs = given->keypoint_pairs,
        .arguments = given,
        .size = sizeof *given,
        .old_settings = {[3] = (uint64_t)given->direction, stki_bits_of(given->probability)},
        .geometry = draw,
    };
    return stki_image_add(dataset, &operation, failure);
}

static const stki_choice directions[] = {
    {"horizontal", STK_FLIP_HORIZONTAL}, {"vertical", STK_FLIP_VERTICAL}, {0}};

static const stki_param params[] = {
    STKI_IMAGE_FIELD(flip),
    {STKI_PARAM(flip, direction, CHOICE), "A horizontal flip turns left into right.",
     .number = STK_FLIP_HORIZONTAL, .choices = directions},
    {STKI_PARAM(flip, probability, NUMBER), "The chance of a flip.", .number = 0.5, .most = 1},
    {STKI_PARAM(flip, keypoint_pairs, NUMBERS),
     "Keypoints that change places in a flip, two by two, such as the left eye and the right."},
    STKI_IMAGE_ALSO(flip),
    {0},
};

const stki_definition stki_def_random_flip = {"random_flip", "Mirrors images at random.", params,
                                              STKI_ARGUMENTS_WITH_OPTS(flip), .build = build};

stk_dataset *stk_ds_random_flip(stk_dataset *dataset, const char *field, int32_t direction,
                                double probability, const stk_flip_opts *opts)
{
    flip given = {field, direction, .probability = probability};
    return stki_ds_build(dataset, &stki_def_random_flip, &given, opts);
}
