/* The pixels of one field. Geometry and normalising pile up in a pass, and pixels are made only
 * when a step cannot do without them. */
#include "pipeline/stages/image/frame.h"

#include "lib/base/arith.h"
#include "pipeline/stages/image/erasure.h"
#include "pipeline/stages/image/render.h"
#include "pipeline/stages/image/split.h"

typedef enum destination {
    TO_SCRATCH,
    TO_OUTPUT_FOR_EDITING,
    TO_OUTPUT
} destination;

stk_status stki_frame_start(stki_frame *frame, stk_call *call)
{
    const stki_value *input = stki_call_value(call, frame->field->place);
    stki_image *image = &frame->image;
    *image = stki_image_of(&frame->field->input, input->shape, input->data);
    image->row_stride = input->row_stride;
    if (image->format.channels == STK_DIM_ANY) {
        image->format.channels = input->shape[0];
    }
    frame->is_current = false;
    frame->last_erasure = (stki_erasure){0};
    if (stki_min(image->height, image->width) < 1 ||
        stki_max(image->height, image->width) > STKI_MAX_SIDE) {
        return stki_fail(stki_call_failure(call), STK_E_DATA,
                         "the image is %lldx%lld; each side must be from 1 to %d",
                         (long long)image->width, (long long)image->height, STKI_MAX_SIDE);
    }
    stki_pass_start(&frame->pass, image->height, image->width);
    if (input->part) {
        frame->pass.view.rows.source_start = -input->part->top;
        frame->pass.view.columns.source_start = -input->part->left;
        image->height = input->part->height;
        image->width = input->part->width;
    }
    return STK_OK;
}

stki_image stki_frame_result(const stki_frame *frame)
{
    const stki_pass *pass = &frame->pass;
    return (stki_image){
        .height = pass->view.rows.size,
        .width = pass->view.columns.size,
        .format = pass->normalization ? pass->normalization->format : frame->image.format,
    };
}

static uint8_t *take_scratch(const stki_image *image, stk_call *call)
{
    int64_t each = image->format.channels * (int64_t)stk_dtype_size(image->format.dtype);
    int64_t count = stki_multiply_capped(image->height, image->width);
    return stk_call_scratch(call, (size_t)stki_multiply_capped(count, each));
}

static stk_status render(stki_frame *from, destination to, const stki_fused *state, stk_call *call)
{
    int32_t place = from->field->place;
    stki_image result = stki_frame_result(from);
    int64_t shape[3];
    stki_image_shape(&result, shape);
    result.data = to == TO_SCRATCH
                      ? take_scratch(&result, call)
                      : stk_call_output(call, place, from->field->is_fixed ? NULL : shape);
    if (!result.data) {
        return STK_E_NOMEM;
    }
    STKI_TRY(stki_pass_render(&from->pass, &from->image, &result, to == TO_OUTPUT, &state->kernels,
                              call, place));
    from->image = result;
    if (to != TO_OUTPUT) {
        stki_pass_start(&from->pass, result.height, result.width);
    }
    return STK_OK;
}

stk_status stki_frame_flush(stki_frame *frame, const stki_fused *state, stk_call *call)
{
    return call ? render(frame, TO_SCRATCH, state, call) : STK_END;
}

stk_status stki_frame_make_current(stki_frame *frame, int32_t index, const stki_fused *state,
                                   stk_call *call)
{
    if (!frame->is_current) {
        bool is_settled = index >= frame->field->settled_step && frame->field->boxes < 0;
        STKI_TRY(render(frame, is_settled ? TO_OUTPUT_FOR_EDITING : TO_SCRATCH, state, call));
        frame->is_current = true;
    }
    return STK_OK;
}

static stk_status crop(stki_frame *frame, const stki_region *window, const stki_padding *padding,
                       const stki_fused *state, stk_call *call)
{
    stki_pass *pass = &frame->pass;
    bool is_whole = window->top == 0 && window->left == 0 &&
                    window->height == pass->view.rows.size &&
                    window->width == pass->view.columns.size;
    if (!is_whole && !stki_pass_crop(pass, window, padding)) {
        STKI_TRY(stki_frame_flush(frame, state, call));
        (void)stki_pass_crop(pass, window, padding);
    }
    return STK_OK;
}

stk_status stki_frame_move(stki_frame *frame, const stki_fused_step *step, int32_t place,
                           const stki_geometry *geometry, const stki_fused *state, stk_call *call)
{
    const stki_region *window = &geometry->window;
    int32_t filter =
        frame->field->role == STKI_ROLE_MASK ? STK_FILTER_NEAREST : step->operation->filter;
    frame->is_current = false;
    STKI_TRY(crop(frame, window, &step->paddings[place], state, call));
    if ((geometry->height != window->height || geometry->width != window->width) &&
        !stki_pass_resize(&frame->pass, geometry->height, geometry->width, filter)) {
        STKI_TRY(stki_frame_flush(frame, state, call));
        (void)stki_pass_resize(&frame->pass, geometry->height, geometry->width, filter);
    }
    if (geometry->last_window.height > 0) {
        STKI_TRY(crop(frame, &geometry->last_window, &step->paddings[place], state, call));
    }
    if (geometry->flips_rows || geometry->flips_columns) {
        stki_pass_flip(&frame->pass, geometry->flips_rows, geometry->flips_columns);
    }
    return STK_OK;
}

stk_status stki_frame_finish(stki_frame *frame, const stki_fused *state, stk_call *call)
{
    int32_t place = frame->field->place;
    if (!frame->is_current && stki_call_is_split(call, place)) {
        return stki_pass_write_unfinished(&frame->pass, &frame->image,
                                          frame->field->last_erasure ? &frame->last_erasure : NULL,
                                          &state->kernels, call, place);
    }
    if (!frame->is_current) {
        STKI_TRY(render(frame, TO_OUTPUT, state, call));
    }
    if (frame->last_erasure.patch.height > 0) {
        stki_erase(&frame->image, &frame->last_erasure, state->augment_kernels);
    }
    return STK_OK;
}
