/* Bringing images to a size by padding: alone, with a crop, or after a resize that fits them in. */
#include "lib/base/arith.h"
#include "pipeline/stages/image/operation.h"

enum {
    AT_START = 1,
    AT_CENTER,
    AT_RANDOM
};

static const stki_choice places[] = {
    {"start", AT_START}, {"center", AT_CENTER}, {"random", AT_RANDOM}, {0}};

typedef struct padding {
    const char *field;
    int64_t height;
    int64_t width;
    int64_t multiple;
    int32_t crop_at;
    int32_t pad_at;
    const char *size_field;
    stki_fills fills;
    stk_resize_opts opts;
} padding;

/* Where a window of `size` starts on a side, which it lies within or reaches beyond. */
static int64_t offset(const padding *given, stki_random *random, int64_t side, int64_t size)
{
    bool crops = side > size;
    int64_t spare = crops ? side - size : size - side;
    int32_t place = crops ? given->crop_at : given->pad_at;
    int64_t distance = 0;
    if (place == AT_RANDOM) {
        distance = stki_random_below(random, spare + 1);
    } else if (place == AT_CENTER) {
        distance = crops ? stki_centered(spare) : spare / 2;
    }
    return crops ? distance : -distance;
}

static void place(const padding *given, stki_random *random, stki_geometry *geometry,
                  int64_t height, int64_t width)
{
    stki_region *window = &geometry->last_window;
    window->top = offset(given, random, geometry->height, height);
    window->left = offset(given, random, geometry->width, width);
    window->height = height;
    window->width = width;
}

/* ---- pad_if_needed ---- */

static int64_t padded(const padding *given, int64_t side, int64_t least)
{
    return side == STK_DIM_ANY
               ? side
               : stki_divide_up(stki_max(side, least), given->multiple) * given->multiple;
}

static stk_status describe_padded(const void *arguments, stki_image *image, stki_failure *failure)
{
    (void)failure;
    const padding *given = arguments;
    image->height = padded(given, image->height, given->height);
    image->width = padded(given, image->width, given->width);
    return STK_OK;
}

static stk_status pad(const void *arguments, stki_random *random, stki_geometry *geometry,
                      stki_failure *failure)
{
    (void)failure;
    const padding *given = arguments;
    place(given, random, geometry, padded(given, geometry->height, given->height),
          padded(given, geometry->width, given->width));
    return STK_OK;
}

/* ---- crop_or_pad and letterbox ---- */

static stk_status describe(const void *arguments, stki_image *image, stki_failure *failure)
{
    (void)failure;
    const padding *given = arguments;
    image->height = given->height;
    image->width = given->width;
    return STK_OK;
}

static stk_status crop_or_pad(const void *arguments, stki_random *random, stki_geometry *geometry,
                              stki_failure *failure)
{
    (void)failure;
    const padding *given = arguments;
    place(given, random, geometry, given->height, given->width);
    return STK_OK;
}

static stk_status letterbox(const void *arguments, stki_random *random, stki_geometry *geometry,
                            stki_failure *failure)
{
    const padding *given = arguments;
    stki_fit_within(&geometry->height, &geometry->width, given->height, given->width);
    return crop_or_pad(arguments, random, geometry, failure);
}

/* ---- Building ---- */

/* Adds `operation`, of which the kind and the functions are given. */
static stk_status add(stk_dataset **dataset, const padding *given, stki_operation operation,
                      stki_failure *failure)
{
    const int64_t settings[] = {given->height,  given->width,  given->multiple,
                                given->crop_at, given->pad_at, given->opts.filter};
    for (size_t index = 0; index < STKI_COUNT(settings); index++) {
        operation.settings = stki_combine(operation.settings, (uint64_t)settings[index]);
    }
    if (given->crop_at == AT_RANDOM || given->pad_at == AT_RANDOM) {
        operation.flags |= STKI_OP_RANDOM;
    }
    operation.field = given->field;
    operation.also = given->opts.also;
    operation.arguments = given;
    operation.size = sizeof *given;
    operation.filter = (int32_t)given->opts.filter;
    operation.fills = &given->fills;
    operation.size_field = given->size_field;
    return stki_image_add(dataset, &operation, failure);
}

static stk_status build_pad(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const stki_operation operation = {
        .kind = "pad_if_needed", .describe = describe_padded, .geometry = pad};
    return add(dataset, arguments, operation, failure);
}

static stk_status build_crop_or_pad(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const stki_operation operation = {
        .kind = "crop_or_pad", .describe = describe, .geometry = crop_or_pad};
    return add(dataset, arguments, operation, failure);
}

static stk_status build_letterbox(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const stki_operation operation = {
        .kind = "letterbox", .flags = STKI_OP_RESIZES, .describe = describe, .geometry = letterbox};
    return add(dataset, arguments, operation, failure);
}

/* clang-format off */
#define PADDING_PARAMS(usual_place)                                                                \
    {STKI_PARAM(padding, pad_at, CHOICE),                                                          \
     "Where the image lies in its padding; start is the top left.", .number = (usual_place),       \
     .choices = places},                                                                           \
    STKI_IMAGE_FILLS(padding),                                                                     \
    {STKI_PARAM(padding, size_field, TEXT),                                                        \
     "A new field for the height and width of what is not padding."},                              \
    STKI_IMAGE_ALSO(padding)
/* clang-format on */

const stki_definition stki_def_pad_if_needed = {
    "pad_if_needed",
    "Pads each side that is shorter than asked for, or is no multiple of a number.",
    (const stki_param[]){
        STKI_IMAGE_FIELD(padding),
        {STKI_PARAM(padding, height, INTEGER), "The least height.", .most = STKI_MAX_SIDE},
        {STKI_PARAM(padding, width, INTEGER), "The least width.", .most = STKI_MAX_SIDE},
        {STKI_PARAM(padding, multiple, INTEGER), "Both sides become multiples of this.",
         .number = 1, .least = 1, .most = STKI_MAX_SIDE},
        PADDING_PARAMS(AT_START),
        {0},
    },
    STKI_ARGUMENTS(padding),
    .build = build_pad,
};

const stki_definition stki_def_crop_or_pad = {
    "crop_or_pad",
    "Crops each side that is too long, and pads each that is too short.",
    (const stki_param[]){
        STKI_IMAGE_FIELD(padding),
        STKI_IMAGE_SIZE(padding),
        {STKI_PARAM(padding, crop_at, CHOICE),
         "Where the crop lies in the image; start is the top left.", .number = AT_CENTER,
         .choices = places},
        PADDING_PARAMS(AT_CENTER),
        {0},
    },
    STKI_ARGUMENTS(padding),
    .build = build_crop_or_pad,
};

const stki_definition stki_def_letterbox = {
    "letterbox",
    "Resizes images to just fit a size, keeping their proportions, and pads the rest.",
    (const stki_param[]){
        STKI_IMAGE_FIELD(padding),
        STKI_IMAGE_SIZE(padding),
        STKI_IMAGE_FILTER(padding),
        PADDING_PARAMS(AT_CENTER),
        {0},
    },
    STKI_ARGUMENTS(padding),
    .build = build_letterbox,
};
