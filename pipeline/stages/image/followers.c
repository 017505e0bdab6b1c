#include "pipeline/stages/image/followers.h"

#include <string.h>

#include <stoker/image.h>

#include "pipeline/chain/node.h"

#define USUAL_IMAGE "image"

bool stki_is_annotation(const stk_field *field)
{
    return field->content == STK_CONTENT_ENCODED_MASK || field->content == STK_CONTENT_MASK ||
           field->content == STK_CONTENT_BOXES || field->content == STK_CONTENT_KEYPOINTS ||
           (field->flags & STK_FIELD_PER_BOX);
}

static bool is_image(const stk_field *field)
{
    return !stki_is_annotation(field) &&
           (field->content == STK_CONTENT_ENCODED_IMAGE ||
            field->content == STK_CONTENT_IMAGE_HWC || field->content == STK_CONTENT_IMAGE_CHW);
}

static bool may_be_image(const stk_field *field)
{
    return is_image(field) || (!stki_is_annotation(field) && field->content == STK_CONTENT_PLAIN &&
                               (field->ndim == 2 || field->ndim == 3));
}

static bool is_among(const char *name, const char *image, const char *const *also)
{
    for (; also && *also; also++) {
        if (strcmp(*also, name) == 0) {
            return true;
        }
    }
    return image && strcmp(image, name) == 0;
}

bool stki_is_named_after(const stk_field *annotation, const char *image)
{
    size_t length = strlen(image);
    return strncmp(annotation->name, image, length) == 0 && annotation->name[length] == '_';
}

const char *stki_image_named_by(const stk_dataset *dataset, const stk_field *annotation)
{
    const stk_field *usual = stk_ds_field(dataset, USUAL_IMAGE);
    const char *found = usual && !stki_is_annotation(usual) ? usual->name : NULL;
    size_t longest = 0;
    for (int32_t index = 0; index < dataset->field_count; index++) {
        const stk_field *field = &dataset->fields[index];
        size_t length = strlen(field->name);
        if (may_be_image(field) && length > longest &&
            stki_is_named_after(annotation, field->name)) {
            found = field->name;
            longest = length;
        }
    }
    return found;
}

stk_status stki_follows(const stk_dataset *dataset, const stk_field *field, const char *image,
                        const char *const *also, bool *follows, stki_failure *failure)
{
    *follows = false;
    if (!stki_is_annotation(field) || is_among(field->name, image, also)) {
        return STK_OK;
    }
    const char *named = stki_image_named_by(dataset, field);
    const stk_field *moved = stk_ds_field(dataset, image);
    if (named || !moved || stki_is_annotation(moved)) {
        *follows = named && is_among(named, image, also);
        return STK_OK;
    }
    for (int32_t index = 0; index < dataset->field_count; index++) {
        const stk_field *rival = &dataset->fields[index];
        if (is_image(rival) && !is_among(rival->name, image, also)) {
            return stki_fail(failure, STK_E_INVALID,
                             "\"%s\" could belong to \"%s\" or to \"%s\"; rename it to say which, "
                             "as in \"%s_%s\"",
                             field->name, image, rival->name, image, field->name);
        }
    }
    *follows = true;
    return STK_OK;
}

stk_status stki_find_follower(const stk_dataset *dataset, const char *image,
                              const char *const *also, const stk_field **follower,
                              stki_failure *failure)
{
    *follower = NULL;
    for (int32_t index = 0; !*follower && index < dataset->field_count; index++) {
        bool follows;
        STKI_TRY(stki_follows(dataset, &dataset->fields[index], image, also, &follows, failure));
        *follower = follows ? &dataset->fields[index] : NULL;
    }
    return STK_OK;
}

stk_status stki_decode_masks(stk_dataset **dataset, const char *image, const char *const *also,
                             stki_failure *failure)
{
    /* Decoding leaves each field in its place. */
    for (int32_t index = 0; index < (*dataset)->field_count; index++) {
        const stk_field *field = &(*dataset)->fields[index];
        bool follows = false;
        if (field->content == STK_CONTENT_ENCODED_MASK) {
            STKI_TRY(stki_follows(*dataset, field, image, also, &follows, failure));
        }
        if (follows) {
            *dataset = stk_ds_decode_image(*dataset, field->name, NULL);
            STKI_TRY(stki_node_check(*dataset, failure));
        }
    }
    return STK_OK;
}
