/* The negative of an image. */
#include "kernels/image/color.h"
#include "pipeline/stages/image/operation.h"

typedef struct invert {
    const char *field;
} invert;

static stk_status edit(const void *arguments, stki_random *random, const stki_image *image,
                       stk_call *call)
{
    (void)arguments;
    (void)random;
    (void)call;
    stki_invert(image->data, (size_t)(image->height * image->width * image->format.channels));
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const invert *given = arguments;
    const stki_operation operation = {
        .kind = "invert", .flags = STKI_OP_NEEDS_U8, .field = given->field, .edit = edit};
    return stki_image_add(dataset, &operation, failure);
}

static const stki_param params[] = {STKI_IMAGE_FIELD(invert), {0}};

const stki_definition stki_def_invert = {"invert", "Turns each value v of u8 pixels into 255 - v.",
                                         params, STKI_ARGUMENTS(invert), .build = build};
