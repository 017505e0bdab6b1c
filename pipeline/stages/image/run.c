/* Takes one sample through the steps of a fused stage. */
#include "lib/base/arith.h"
#include "pipeline/stages/image/erasure.h"
#include "pipeline/stages/image/frame.h"

static stki_random random_of(const stki_operation *operation, const stk_call *call)
{
    return operation->flags & STKI_OP_RANDOM ? stki_call_random_for(call, operation->salt)
                                             : (stki_random){0};
}

static stki_region whole(const stki_pass *pass)
{
    return (stki_region){.height = pass->view.rows.size, .width = pass->view.columns.size};
}

/* Fails unless all the images of a step have one size. */
static stk_status check_alike(const stki_frame *frames, const stki_fused_step *step, stk_call *call)
{
    const stki_frame *first = &frames[step->fields[0]];
    for (int32_t place = 1; place < step->field_count; place++) {
        const stki_frame *other = &frames[step->fields[place]];
        if (stki_has_pixels(other->field) &&
            (whole(&first->pass).height != whole(&other->pass).height ||
             whole(&first->pass).width != whole(&other->pass).width)) {
            return stki_fail_unlike(
                stki_call_failure(call), STK_E_DATA,
                (const char *const[]){first->field->name, other->field->name},
                (stki_image[]){stki_frame_result(first), stki_frame_result(other)});
        }
    }
    return STK_OK;
}

/* ---- Geometry ---- */

stk_status stki_step_draw(const stki_fused_step *step, const stki_pass *pass, const stk_call *call,
                          stki_geometry *geometry, stki_failure *failure)
{
    const stki_operation *operation = step->operation;
    const stki_region input = whole(pass);
    stki_random random = random_of(operation, call);
    *geometry = (stki_geometry){.window = input, .height = input.height, .width = input.width};
    STKI_TRY(operation->geometry(operation->arguments, &random, geometry, failure));
    const stki_region result = stki_geometry_result(geometry);
    if (stki_max(result.height, result.width) > STKI_MAX_SIDE) {
        return stki_fail(failure, STK_E_DATA,
                         "the image would be resized to %lldx%lld; no side may pass %d",
                         (long long)result.width, (long long)result.height, STKI_MAX_SIDE);
    }
    return STK_OK;
}

/* How much of a side of `size` lies in a window. */
static int64_t overlap(int64_t size, int64_t start, int64_t length)
{
    return stki_min(size, start + length) - stki_max(0, start);
}

static stk_status move(stki_frame *frames, const stki_fused_step *step, const stki_fused *state,
                       stk_call *call)
{
    stki_geometry geometry;
    STKI_TRY(check_alike(frames, step, call));
    STKI_TRY(stki_step_draw(step, &frames[step->fields[0]].pass, call, &geometry,
                            stki_call_failure(call)));
    for (int32_t place = 0; place < step->field_count; place++) {
        stki_frame *moved = &frames[step->fields[place]];
        if (stki_has_pixels(moved->field)) {
            STKI_TRY(stki_frame_move(moved, step, place, &geometry, state, call));
        } else if (moved->field->role == STKI_ROLE_SIZE) {
            const stki_region result = stki_geometry_result(&geometry);
            moved->size[0] = overlap(geometry.height, result.top, result.height);
            moved->size[1] = overlap(geometry.width, result.left, result.width);
        } else {
            const stki_motion motion = stki_motion_of_geometry(&geometry);
            STKI_TRY(stki_objects_move(moved, &motion, step->operation->keypoint_pairs, call));
        }
    }
    return STK_OK;
}

/* ---- Values ---- */

/* The sample's one canvas. It stays on a field for as long as steps paint that. */
typedef struct painter {
    stki_canvas canvas;
    const stki_fused *state;
    stki_frame *frames;
    const stki_frame *painted; /* or NULL */
    int32_t step;
} painter;

static void stop_painting(painter *brush)
{
    if (brush->painted) {
        stki_canvas_settle(&brush->canvas);
        brush->painted = NULL;
    }
}

static stk_status warp_fields(stki_canvas *canvas, const stki_warp *warp)
{
    const painter *brush = canvas->owner;
    const stki_fused_step *step = &brush->state->steps[brush->step];
    stki_canvas_settle(canvas);
    for (int32_t place = 0; place < step->field_count; place++) {
        stki_frame *moved = &brush->frames[step->fields[place]];
        if (!stki_has_pixels(moved->field)) {
            const stki_motion motion =
                stki_motion_of_warp(warp, canvas->image.height, canvas->image.width);
            STKI_TRY(stki_objects_move(moved, &motion, (stki_list){0}, canvas->call));
            continue;
        }
        const stki_warp own = {warp->backward,
                               moved->field->role == STKI_ROLE_MASK ? 1 : warp->taps};
        STKI_TRY(stki_frame_make_current(moved, brush->step, brush->state, canvas->call));
        STKI_TRY(stki_warp_image(canvas, &moved->image, &own, &step->paddings[place]));
    }
    return STK_OK;
}

static stk_status paint(painter *brush, int32_t index, stki_random *random, stk_call *call)
{
    const stki_fused_step *step = &brush->state->steps[index];
    stki_frame *first = &brush->frames[step->fields[0]];
    STKI_TRY(check_alike(brush->frames, step, call));
    if (brush->painted != first) {
        stop_painting(brush);
        STKI_TRY(stki_frame_make_current(first, index, brush->state, call));
        STKI_TRY(stki_canvas_open(&brush->canvas, &first->image));
        brush->painted = first;
    }
    brush->step = index;
    return step->operation->paint(step->operation->arguments, random, &brush->canvas);
}

/* The last one waits until the pixels are in the output, or is left to a GPU. */
static stk_status erase(stki_frame *erased, int32_t index, stki_random *random,
                        const stki_fused *state, stk_call *call)
{
    const stki_operation *operation = state->steps[index].operation;
    const stki_erasure erasure = operation->erasure(
        operation->arguments, random, whole(&erased->pass).height, whole(&erased->pass).width);
    if (operation == erased->field->last_erasure) {
        erased->last_erasure = erasure;
    } else if (erasure.patch.height > 0) {
        STKI_TRY(stki_frame_make_current(erased, index, state, call));
        stki_erase(&erased->image, &erasure, state->augment_kernels);
    }
    return STK_OK;
}

/* ---- All steps ---- */

bool stki_step_is_skipped(const stki_fused_step *step, const stk_call *call)
{
    return step->governed_count > 0 || (step->gate && !stki_step_runs(step, call));
}

/* A field may be in scratch memory on account of geometry that was to come. */
static void skip_step(painter *brush, const stki_fused_step *step)
{
    const stki_region all = whole(&brush->frames[step->fields[0]].pass);
    for (int32_t place = 0; step->operation->geometry && place < step->field_count; place++) {
        stki_frame *left = &brush->frames[step->fields[place]];
        stop_painting(brush);
        left->is_current = false;
        left->size[0] = all.height;
        left->size[1] = all.width;
    }
}

static stk_status run_step(painter *brush, int32_t index, stk_call *call)
{
    const stki_fused *state = brush->state;
    const stki_fused_step *step = &state->steps[index];
    const stki_operation *operation = step->operation;
    if (stki_step_is_skipped(step, call)) {
        skip_step(brush, step);
        return STK_OK;
    }
    if (operation->geometry) {
        stop_painting(brush);
        return move(brush->frames, step, state, call);
    }
    stki_random random = random_of(operation, call);
    if (operation->paint) {
        return paint(brush, index, &random, call);
    }
    stop_painting(brush);
    stki_frame *first = &brush->frames[step->fields[0]];
    if (operation->erasure) {
        return erase(first, index, &random, state, call);
    }
    if (first->pass.normalization) {
        STKI_TRY(stki_frame_flush(first, state, call));
    }
    first->is_current = false;
    return stki_pass_normalize(&first->pass, operation->normalization, call);
}

static stk_status start(stki_frame *frame, const stki_frame *frames, stk_call *call)
{
    const stki_fused_field *field = frame->field;
    if (field->role == STKI_ROLE_PIXELS) {
        return stki_frame_start(frame, call);
    }
    STKI_TRY(field->role == STKI_ROLE_MASK ? stki_frame_start(frame, call) : STK_OK);
    return stki_objects_start(frame, frames, call);
}

static stk_status finish(stki_frame *done, const stki_frame *frames, const stki_fused *state,
                         stk_call *call)
{
    const stki_fused_field *field = done->field;
    if (stki_has_pixels(field) && field->boxes < 0) {
        return stki_frame_finish(done, state, call);
    }
    if (field->role != STKI_ROLE_SIZE) {
        return stki_objects_finish(done, frames, state, call);
    }
    int64_t *size = stk_call_output(call, field->place, NULL);
    if (!size) {
        return STK_E_NOMEM;
    }
    memcpy(size, done->size, sizeof done->size);
    return STK_OK;
}

stk_status stki_fused_run(stk_call *call, void *opaque)
{
    const stki_fused *state = opaque;
    int32_t count = state->field_count;
    stki_frame only;
    stki_frame *frames =
        count == 1 ? &only : stk_call_scratch(call, (size_t)count * sizeof *frames);
    if (!frames) {
        return STK_E_NOMEM;
    }
    for (int32_t field = 0; field < count; field++) {
        frames[field].field = &state->fields[field];
    }
    for (int32_t field = 0; field < count; field++) {
        STKI_TRY(start(&frames[field], frames, call));
    }
    painter brush = {{call, state->augment_kernels, &state->kernels, warp_fields, .owner = &brush},
                     state,
                     .frames = frames};
    for (int32_t step = 0; step < state->step_count; step++) {
        STKI_TRY(run_step(&brush, step, call));
    }
    stop_painting(&brush);
    for (int32_t field = 0; field < count; field++) {
        STKI_TRY(finish(&frames[field], frames, state, call));
    }
    return STK_OK;
}
