/* The negative of an image. */
#include "pipeline/stages/image/operation.h"

typedef struct invert {
    const char *field;
} invert;

static stk_status paint(const void *arguments, stki_random *random, stki_canvas *canvas)
{
    (void)arguments;
    (void)random;
    uint8_t table[STKI_LEVELS];
    for (size_t level = 0; level < STKI_LEVELS; level++) {
        table[level] = (uint8_t)(UINT8_MAX - level);
    }
    stki_canvas_map(canvas, table);
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const invert *given = arguments;
    const stki_operation operation = {
        .kind = "invert", .flags = STKI_OP_NEEDS_U8, .field = given->field, .paint = paint};
    return stki_image_add(dataset, &operation, failure);
}

static const stki_param params[] = {STKI_IMAGE_FIELD(invert), {0}};

const stki_definition stki_def_invert = {"invert", "Turns each value v of u8 pixels into 255 - v.",
                                         params, STKI_ARGUMENTS(invert), .build = build};
