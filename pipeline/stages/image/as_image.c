/* Declares that a field holds pixels. */
#include "pipeline/stages/image/operation.h"

typedef struct as_image {
    const char *field;
    int32_t layout;
    uint32_t flags;
} as_image;

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const as_image *given = arguments;
    if (given->flags & ~(uint32_t)STK_FIELD_BGR) {
        return stki_fail(failure, STK_E_INVALID, "unknown flags");
    }
    stki_image image;
    STKI_TRY(stki_image_as_declared(*dataset, given->field, given->layout, given->flags, &image,
                                    failure));
    return stki_image_declare(dataset, given->field, &image, failure);
}

static const stki_param params[] = {
    STKI_IMAGE_FIELD(as_image),
    {STKI_PARAM(as_image, layout, CHOICE), "The order of the field's axes.", .is_required = true,
     .choices = stki_layout_choices},
    {STKI_PARAM_AT("bgr", as_image, flags, BOOLEAN), "The channels are blue, green and red.",
     .bit = STK_FIELD_BGR},
    {0},
};

const stki_definition stki_def_as_image = {
    "as_image", "Declares that a field holds pixels, and in which layout.", params,
    STKI_ARGUMENTS(as_image), .build = build};

stk_dataset *stk_ds_as_image(stk_dataset *dataset, const char *field, int32_t layout,
                             uint32_t flags)
{
    return stki_ds_build(dataset, &stki_def_as_image, &(as_image){field, layout, flags}, NULL);
}
