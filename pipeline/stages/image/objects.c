/* The fields of a sample that describe objects in its image: boxes, keypoints, and whatever else
 * has an entry for each box. Dropped boxes are only marked, and left out at the end. */
#include "pipeline/stages/image/frame.h"

static int64_t count_boxes(const stki_frame *frames, const stki_frame *frame, const stk_call *call)
{
    return stki_call_value(call, frames[frame->field->boxes].field->place)->shape[0];
}

stk_status stki_objects_start(stki_frame *frame, const stki_frame *frames, stk_call *call)
{
    const stki_fused_field *field = frame->field;
    const stk_tensor *input = stk_call_input(call, field->place);
    if (field->boxes >= 0 && input->shape[0] != count_boxes(frames, frame, call)) {
        return stki_fail(stki_call_failure(call), STK_E_DATA,
                         "\"%s\" has %lld entries, but \"%s\" has %lld boxes", field->source,
                         (long long)input->shape[0], frames[field->boxes].field->source,
                         (long long)count_boxes(frames, frame, call));
    }
    if (field->role != STKI_ROLE_BOXES && field->role != STKI_ROLE_KEYPOINTS) {
        return STK_OK;
    }
    size_t count = (size_t)input->shape[0];
    frame->points = stk_call_scratch(call, input->bytes);
    frame->is_dropped = stk_call_scratch(call, count);
    if (!frame->points || !frame->is_dropped) {
        return STK_E_NOMEM;
    }
    memcpy(frame->points, input->data, input->bytes);
    memset(frame->is_dropped, 0, count);
    if (field->may_be_fractions && stki_boxes_are_fractions(frame->points, input->shape[0])) {
        return stki_fail(stki_call_failure(call), STK_E_DATA,
                         "the boxes of \"%s\" all lie in the first pixel; if they are fractions "
                         "of the sides, as YOLO's are, multiply them by the image's size",
                         field->source);
    }
    return field->role == STKI_ROLE_BOXES ? stki_boxes_check(frame->points, input->shape[0],
                                                             field->source, stki_call_failure(call))
                                          : STK_OK;
}

stk_status stki_objects_move(stki_frame *frame, const stki_motion *motion, stki_list pairs,
                             stk_call *call)
{
    const stk_tensor *input = stk_call_input(call, frame->field->place);
    if (frame->field->role == STKI_ROLE_BOXES) {
        stki_boxes_move(frame->points, frame->is_dropped, input->shape[0], motion);
    } else if (frame->field->role == STKI_ROLE_KEYPOINTS) {
        int64_t values = input->shape[input->ndim - 1];
        int64_t count = (int64_t)(input->bytes / sizeof(float)) / values;
        stki_keypoints_move(frame->points, count, values, motion);
        if (stki_motion_mirrors(motion)) {
            return stki_keypoints_swap(frame->points, count, values, input->shape[input->ndim - 2],
                                       pairs, stki_call_failure(call));
        }
    }
    return STK_OK;
}

/* Gives the entries of `all` that are not dropped. `is_dropped` may be NULL. */
static stk_status give_entries(const stk_tensor *all, const bool *is_dropped, int32_t place,
                               stk_call *call)
{
    int64_t *shape = stk_call_scratch(call, (size_t)all->ndim * sizeof *shape);
    if (!shape) {
        return STK_E_NOMEM;
    }
    memcpy(shape, all->shape, (size_t)all->ndim * sizeof *shape);
    size_t count = (size_t)shape[0];
    for (size_t entry = 0; is_dropped && entry < count; entry++) {
        shape[0] -= is_dropped[entry];
    }
    uint8_t *output = stk_call_output(call, place, shape);
    if (!output) {
        return STK_E_NOMEM;
    }
    for (size_t entry = 0; entry < count; entry++) {
        size_t size = all->bytes / count;
        if (!is_dropped || !is_dropped[entry]) {
            output = mempcpy(output, (const uint8_t *)all->data + entry * size, size);
        }
    }
    return STK_OK;
}

stk_status stki_objects_finish(stki_frame *frame, const stki_frame *frames, const stki_fused *state,
                               stk_call *call)
{
    const stki_fused_field *field = frame->field;
    stk_tensor all = *stk_call_input(call, field->place);
    int64_t shape[3];
    if (field->role == STKI_ROLE_MASK) {
        const stki_image *masks = &frame->image;
        STKI_TRY(stki_frame_make_current(frame, 0, state, call));
        stki_image_shape(masks, shape);
        all.shape = shape;
        all.data = masks->data;
        all.bytes = (size_t)(shape[0] * shape[1] * shape[2]) * stk_dtype_size(all.dtype);
    } else if (field->role != STKI_ROLE_ENTRIES) {
        all.data = frame->points;
    }
    return give_entries(&all, field->boxes >= 0 ? frames[field->boxes].is_dropped : NULL,
                        field->place, call);
}
