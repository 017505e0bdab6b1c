#include "pipeline/stages/image/split.h"

#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/stages/image/render.h"

bool stki_finish_describe(stki_finish *finish, const stki_pixel_format *input,
                          const stki_normalization *how, const stk_field *output)
{
    const stki_image result = stki_image_of(&how->format, output->shape, NULL);
    if (how->mean_image.data || input->dtype != STK_U8 ||
        input->channels > STKI_FINISH_MAX_CHANNELS || stki_min(result.height, result.width) < 1 ||
        stki_max(result.height, result.width) > STKI_FINISH_MAX_SIDE) {
        return false;
    }
    *finish = (stki_finish){
        .source_height = (int32_t)result.height,
        .source_width = (int32_t)result.width,
        .height = (int32_t)result.height,
        .width = (int32_t)result.width,
        .channels = (int32_t)input->channels,
        .dtype = how->format.dtype,
        .source_is_planar = input->layout == STK_CHW,
        .target_is_planar = how->format.layout == STK_CHW,
        .swaps_red_and_blue = input->bgr,
    };
    size_t channel_step = finish->target_is_planar ? how->period : 1;
    for (size_t channel = 0; channel < (size_t)finish->channels; channel++) {
        finish->mean[channel] = how->means[channel * channel_step];
        finish->scale[channel] = how->scales[channel * channel_step];
    }
    return true;
}

/* Takes the flip out of `axis`, and gives it to the kernel. */
static void leave_flip(stki_axis *axis, int32_t *first, int32_t *step)
{
    *first = axis->pixels.mirrored ? (int32_t)axis->size - 1 : 0;
    *step = axis->pixels.mirrored ? -1 : 1;
    if (axis->pixels.mirrored) {
        stki_axis_flip(axis);
    }
}

/* Whether an unflipped, unresized axis is a mere shift of a source as long as itself, and so has
 * zeros only where that ends. */
static bool is_shift(const stki_axis *axis, int64_t source_size, int32_t *shift)
{
    int64_t offset = axis->source_start + axis->pixels.first - axis->before;
    *shift = (int32_t)offset;
    return axis->size == source_size && axis->before == stki_max(-offset, 0) &&
           axis->pixels.count == source_size - stki_max(offset, -offset);
}

stk_status stki_pass_write_unfinished(const stki_pass *pass, const stki_image *source,
                                      const stki_erasure *erasure,
                                      const stki_image_kernels *kernels, stk_call *call,
                                      int32_t place)
{
    uint8_t *output = stk_call_output(call, place, NULL);
    if (!output) {
        return STK_E_NOMEM;
    }
    stki_pass rest = {.view = pass->view};
    stki_finish_row row;
    leave_flip(&rest.view.rows, &row.first_y, &row.step_y);
    leave_flip(&rest.view.columns, &row.first_x, &row.step_x);
    const stki_image pixels = {output + sizeof row, rest.view.rows.size, rest.view.columns.size,
                               source->format, 0};
    int32_t down;
    int32_t across;
    if (!source->row_stride && !stki_view_resizes(&rest.view) && rest.view.padding.size == 0 &&
        is_shift(&rest.view.rows, source->height, &down) &&
        is_shift(&rest.view.columns, source->width, &across)) {
        row.first_y += down;
        row.first_x += across;
        memcpy(pixels.data, source->data,
               (size_t)(source->height * source->width * source->format.channels));
    } else {
        STKI_TRY(stki_pass_render(&rest, source, &pixels, true, kernels, call, place));
    }
    memcpy(output, &row, sizeof row);
    if (erasure) {
        int64_t pixel_bytes = pixels.height * pixels.width * pixels.format.channels;
        memcpy(output + stki_finish_erasure_offset(pixel_bytes), erasure, sizeof *erasure);
    }
    return STK_OK;
}
