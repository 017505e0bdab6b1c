#include "pipeline/stages/image/pixels.h"

#include "kernels/image/kernels.h"
#include "pipeline/stage.h"

enum {
    /* An axis this short is taken for the channels when nothing else says which they are. */
    MOST_INFERRED_CHANNELS = 4,
    MOST_CHANNELS = 1 << 12
};

static stk_status describe(const stk_field *field, int32_t layout, uint32_t flags,
                           stki_image *image, stki_failure *failure)
{
    bool flat = field->ndim == 2;
    stki_pixel_format format = {
        .dtype = field->dtype,
        .layout = layout,
        .channels = flat ? 1 : field->shape[layout == STK_CHW ? 0 : 2],
        .flat = flat,
    };
    if (format.channels < 1 || format.channels > MOST_CHANNELS) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" needs a fixed number of channels, from 1 to %d", field->name,
                         MOST_CHANNELS);
    }
    format.bgr = (flags & STK_FIELD_BGR) && format.channels >= STKI_RGB;
    *image = stki_image_of(&format, field->shape, NULL);
    return STK_OK;
}

static stk_status need_pixels(const stk_dataset *dataset, const char *name, const stk_field **field,
                              stki_failure *failure)
{
    STKI_TRY(stki_ds_need_field(dataset, name, field, failure));
    if ((*field)->content == STK_CONTENT_ENCODED_IMAGE ||
        (*field)->content == STK_CONTENT_ENCODED_MASK) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" holds image files; decode them with stk_ds_decode_image()",
                         name);
    }
    if ((*field)->content == STK_CONTENT_BOXES || (*field)->content == STK_CONTENT_KEYPOINTS) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" holds coordinates, which follow their image by themselves",
                         name);
    }
    if ((*field)->content == STK_CONTENT_TEXT || (*field)->ndim < 2 || (*field)->ndim > 3) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" does not hold pixels, which have two or three axes", name);
    }
    return STK_OK;
}

/* Otherwise a mask of three axes is a stack of masks, whose number may vary. */
static bool has_channels_last(const stk_field *mask)
{
    return !(mask->flags & STK_FIELD_PER_BOX) && mask->shape[0] != 1 && mask->shape[2] >= 1 &&
           mask->shape[2] <= MOST_INFERRED_CHANNELS;
}

stk_status stki_image_of_field(const stk_dataset *dataset, const char *name, stki_image *image,
                               stki_failure *failure)
{
    const stk_field *found;
    STKI_TRY(need_pixels(dataset, name, &found, failure));
    if (found->content == STK_CONTENT_MASK && found->ndim == 3 && !has_channels_last(found)) {
        const stki_pixel_format planes = {found->dtype, STK_CHW, .channels = found->shape[0]};
        *image = stki_image_of(&planes, found->shape, NULL);
        return STK_OK;
    }
    int32_t layout = found->content == STK_CHW ? STK_CHW : STK_HWC;
    if (found->content == STK_CONTENT_PLAIN && found->ndim == 3) {
        bool first = found->shape[0] >= 1 && found->shape[0] <= MOST_INFERRED_CHANNELS;
        bool last = found->shape[2] >= 1 && found->shape[2] <= MOST_INFERRED_CHANNELS;
        if (first == last) {
            return stki_fail(failure, STK_E_INVALID,
                             "the shape of field \"%s\" does not show which axis holds the "
                             "channels; declare that with stk_ds_as_image()",
                             name);
        }
        layout = first ? STK_CHW : STK_HWC;
    }
    return describe(found, layout, found->flags, image, failure);
}

stk_status stki_image_as_declared(const stk_dataset *dataset, const char *name, int32_t layout,
                                  uint32_t flags, stki_image *image, stki_failure *failure)
{
    const stk_field *field;
    STKI_TRY(need_pixels(dataset, name, &field, failure));
    return describe(field, layout, flags, image, failure);
}

stk_status stki_fail_unlike(stki_failure *failure, stk_status status, const char *const names[2],
                            const stki_image images[2])
{
    return stki_fail(failure, status,
                     "\"%s\" is %lldx%lld and \"%s\" is %lldx%lld, but fields that share a crop, "
                     "flip or resize must be of one size",
                     names[0], (long long)images[0].width, (long long)images[0].height, names[1],
                     (long long)images[1].width, (long long)images[1].height);
}
