/* An operation on pixels. Each has a file of its own in this folder, with its stki_definition,
 * whose `build` passes a stki_operation to stki_image_add(). */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_OPERATION_H
#define STOKER_PIPELINE_STAGES_IMAGE_OPERATION_H

#include <string.h>

#include "kernels/image/filter.h"
#include "pipeline/chain/definition.h"
#include "pipeline/fingerprint.h"
#include "pipeline/stage.h"
#include "pipeline/stages/image/canvas.h"
#include "pipeline/stages/image/pixels.h"
#include "pipeline/stages/region.h"

/* Where the pixels of a result come from: `window` of the input, resized to `height` by `width`,
 * then `last_window` of that, and then flipped. What a window has outside its image is padding. It
 * is drawn once for a sample, and any number of fields take it. */
typedef struct stki_geometry {
    stki_region window;
    int64_t height;
    int64_t width;
    stki_region last_window; /* all of the resized image, if it is empty */
    bool flips_rows;
    bool flips_columns;
} stki_geometry;

/* The part of the resized image that the result is. */
static inline stki_region stki_geometry_result(const stki_geometry *geometry)
{
    return geometry->last_window.height > 0
               ? geometry->last_window
               : (stki_region){.height = geometry->height, .width = geometry->width};
}

/* What padding holds. */
typedef struct stki_fills {
    stki_list image; /* of `field`: no double for zeros, one, or one for each channel */
    double mask;
} stki_fills;

enum {
    /* It draws. The others are given a sequence that is the same for every sample. */
    STKI_OP_RANDOM = 1 << 0,
    STKI_OP_NEEDS_U8 = 1 << 1,
    /* Its geometry never resizes or pads, so it may follow a normalisation that a GPU does. */
    STKI_OP_ONLY_PICKS = 1 << 2,
    /* A decoder has made its draws already, with `salt`. */
    STKI_OP_DECODER_CROPS = 1 << 3,
    /* Its `paint` may call the canvas's `warp`. */
    STKI_OP_WARPS = 1 << 4,
    /* Its geometry may resize, with `filter`. */
    STKI_OP_RESIZES = 1 << 5
};

enum {
    STKI_OLD_SETTINGS = 13,
    /* The default of a parameter for which 0 is no way to say that it is not given. */
    STKI_UNSET = -1,
    /* The index that losses usually ignore, and so what the padding of masks holds by default. */
    STKI_IGNORED_INDEX = 255
};

typedef struct stki_operation {
    const char *kind; /* see stki_stage.kind */
    uint32_t flags;
    const char *field;
    /* Further fields that take the geometry; may be NULL. Masks, boxes and keypoints take it
     * without being named. */
    const char *const *also;
    const char *view;       /* if set, the result is this new field, and `field` stays */
    const char *size_field; /* if set, a new field for how much of `last_window` is no padding */

    int32_t filter; /* STK_FILTER_*; masks always take the nearest pixel */
    /* These two enter the fingerprint by themselves. */
    const stki_fills *fills;  /* NULL if it never pads */
    stki_list keypoint_pairs; /* doubles: the points that a mirror exchanges, two by two */

    /* What the functions below are given. `size` bytes are copied, but not what they point to. */
    const void *arguments;
    size_t size;
    /* A hash of the arguments that change the result. Saved states hold it, so an argument that is
     * added later may enter it only when it does not have its default. */
    uint64_t settings;
    /* The operations of 1.0.0 hashed these words, each using its own few. New ones leave them. */
    uint64_t old_settings[STKI_OLD_SETTINGS];
    uint64_t salt; /* 0 for that of `kind` */

    /* Refuses a field, or changes its size and format to those of the result. Sides may be
     * STK_DIM_ANY. NULL if they stay. */
    stk_status (*describe)(const void *arguments, stki_image *image, stki_failure *failure);

    /* An operation has at most one of these. The first two touch no pixel themselves, so that
     * neighbours can be done in one pass. */

    /* Changes `geometry`, which starts as the whole input, or fails for a bad sample. */
    stk_status (*geometry)(const void *arguments, stki_random *random, stki_geometry *geometry,
                           stki_failure *failure);
    stki_normalization *normalization; /* taken over for free(), also on failure */
    /* Changes the u8 pixels of `field` in place. Those of `also` follow only its warps. */
    stk_status (*paint)(const void *arguments, stki_random *random, stki_canvas *canvas);
    /* Says what to erase in an image of this size, which a GPU can then do. */
    stki_erasure (*erasure)(const void *arguments, stki_random *random, int64_t height,
                            int64_t width);
} stki_operation;

/* Whether masks, boxes and keypoints follow it. */
static inline bool stki_operation_moves(const stki_operation *operation)
{
    return operation->geometry || (operation->flags & STKI_OP_WARPS);
}

/* Adds a stage to `*dataset`, fused with an image stage before it that has a field in common. */
stk_status stki_image_add(stk_dataset **dataset, const stki_operation *operation,
                          stki_failure *failure);

/* Adds a stage that only copies `field`, which it takes to hold `image`. */
stk_status stki_image_declare(stk_dataset **dataset, const char *field, const stki_image *image,
                              stki_failure *failure);

/* Parameters that many operations have. */
/* clang-format off */
#define STKI_IMAGE_FIELD(arguments)                                                                \
    {STKI_PARAM(arguments, field, TEXT), "The field of images.", .text = "image"}
#define STKI_IMAGE_SIDE(arguments, member, help)                                                   \
    {STKI_PARAM(arguments, member, INTEGER), help, .is_required = true, .least = 1,                \
     .most = STKI_MAX_SIDE}
#define STKI_IMAGE_SIZE(arguments)                                                                 \
    STKI_IMAGE_SIDE(arguments, height, "The height of the result."),                               \
    STKI_IMAGE_SIDE(arguments, width, "The width of the result.")
#define STKI_IMAGE_ALSO(arguments)                                                                 \
    {STKI_OPTION(arguments, also, NAMES),                                                          \
     "Further fields of pixels, of the same size, that get the very same geometry."}
#define STKI_IMAGE_FILTER(arguments)                                                               \
    {STKI_OPTION(arguments, filter, CHOICE), "How to resize; masks take the nearest pixel.",       \
     .choices = stki_filter_choices}
#define STKI_IMAGE_MASK_FILL(arguments)                                                            \
    {STKI_PARAM_AT("mask_fill", arguments, fills.mask, NUMBER), "What masks are padded with.",     \
     .number = STKI_IGNORED_INDEX}
#define STKI_IMAGE_FILLS(arguments)                                                                \
    {STKI_PARAM_AT("fill", arguments, fills.image, NUMBERS),                                       \
     "What to pad with: one value, or one for each channel in RGB order; by default, zeros."},     \
    STKI_IMAGE_MASK_FILL(arguments)
/* clang-format on */

/* A number as one of `old_settings`. */
static inline uint64_t stki_bits_of(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

extern const stki_choice stki_layout_choices[];
extern const stki_choice stki_filter_choices[];

#endif
