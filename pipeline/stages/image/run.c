/* Takes one sample through the steps of a fused stage. Geometry and normalising pile up in a pass,
 * and pixels are made only when a step cannot do without them. */
#include "lib/base/arith.h"
#include "pipeline/stages/image/erasure.h"
#include "pipeline/stages/image/fused.h"
#include "pipeline/stages/image/render.h"
#include "pipeline/stages/image/split.h"
#include "pipeline/stages/image/warp.h"

/* One field of the sample. */
typedef struct frame {
    const stki_fused_field *field;
    stki_image image;
    stki_pass pass;  /* what is yet to be done to `image` */
    bool is_current; /* nothing is, and `image` is the stage's own to change */
    stki_erasure last_erasure;
} frame;

typedef enum destination {
    TO_SCRATCH,
    TO_OUTPUT_FOR_EDITING,
    TO_OUTPUT
} destination;

static stk_status start(frame *next, const stki_fused_field *field, stk_call *call)
{
    const stki_value *input = stki_call_value(call, field->place);
    const stki_image *image = &next->image;
    next->field = field;
    next->image = stki_image_of(&field->input, input->shape, input->data);
    next->image.row_stride = input->row_stride;
    next->is_current = false;
    next->last_erasure = (stki_erasure){0};
    if (stki_min(image->height, image->width) < 1 ||
        stki_max(image->height, image->width) > STKI_MAX_SIDE) {
        return stki_fail(stki_call_failure(call), STK_E_DATA,
                         "the image is %lldx%lld; each side must be from 1 to %d",
                         (long long)image->width, (long long)image->height, STKI_MAX_SIDE);
    }
    stki_pass_start(&next->pass, image->height, image->width);
    return STK_OK;
}

static stki_image result_of(const frame *from)
{
    const stki_pass *pass = &from->pass;
    return (stki_image){
        .height = pass->view.rows.size,
        .width = pass->view.columns.size,
        .format = pass->normalization ? pass->normalization->format : from->image.format,
    };
}

static uint8_t *take_scratch(const stki_image *image, stk_call *call)
{
    int64_t each = image->format.channels * (int64_t)stk_dtype_size(image->format.dtype);
    return stk_call_scratch(call, (size_t)stki_multiply_capped(image->height * image->width, each));
}

static stk_status render(frame *from, destination to, const stki_fused *state, stk_call *call)
{
    int32_t place = from->field->place;
    stki_image result = result_of(from);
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

static stk_status take_geometry(frame *moved, const stki_geometry *geometry,
                                const stki_fused *state, stk_call *call)
{
    const stki_region *window = &geometry->window;
    stki_pass *pass = &moved->pass;
    moved->is_current = false;
    bool is_whole = window->top == 0 && window->left == 0 &&
                    window->height == pass->view.rows.size &&
                    window->width == pass->view.columns.size;
    if (!is_whole && !stki_pass_crop(pass, window)) {
        STKI_TRY(render(moved, TO_SCRATCH, state, call));
        (void)stki_pass_crop(pass, window);
    }
    if ((geometry->height != window->height || geometry->width != window->width) &&
        !stki_pass_resize(pass, geometry->height, geometry->width)) {
        STKI_TRY(render(moved, TO_SCRATCH, state, call));
        (void)stki_pass_resize(pass, geometry->height, geometry->width);
    }
    if (geometry->flips_rows || geometry->flips_columns) {
        stki_pass_flip(pass, geometry->flips_rows, geometry->flips_columns);
    }
    return STK_OK;
}

static stki_region whole(const frame *of)
{
    return (stki_region){.height = of->pass.view.rows.size, .width = of->pass.view.columns.size};
}

static stk_status check_alike(const frame *one, const frame *other, stk_call *call)
{
    if (whole(one).height != whole(other).height || whole(one).width != whole(other).width) {
        return stki_fail_unlike(stki_call_failure(call), STK_E_DATA,
                                (const char *const[]){one->field->name, other->field->name},
                                (stki_image[]){result_of(one), result_of(other)});
    }
    return STK_OK;
}

/* Draws for the last field: all have its size, unless a decoder has cropped the first. */
static stk_status move(frame *frames, const stki_fused_step *step, stki_random *random,
                       const stki_fused *state, stk_call *call)
{
    const stki_operation *operation = step->operation;
    const frame *last = &frames[step->fields[step->field_count - 1]];
    const stki_region input = whole(last);
    stki_geometry geometry = {.window = input, .height = input.height, .width = input.width};
    STKI_TRY(operation->geometry(operation->arguments, random, &geometry, stki_call_failure(call)));
    int32_t index = 0;
    if (operation->flags & STKI_OP_DECODER_CROPS) {
        frame *cropped = &frames[step->fields[index++]];
        stki_geometry rest = geometry;
        rest.window = whole(cropped);
        STKI_TRY(take_geometry(cropped, &rest, state, call));
    }
    for (; index < step->field_count; index++) {
        frame *moved = &frames[step->fields[index]];
        STKI_TRY(check_alike(moved, last, call));
        STKI_TRY(take_geometry(moved, &geometry, state, call));
    }
    return STK_OK;
}

/* Makes the pixels, so that step `index` can change them in place. */
static stk_status make_current(frame *edited, int32_t index, const stki_fused *state,
                               stk_call *call)
{
    if (!edited->is_current) {
        bool is_settled = index >= edited->field->settled_step;
        STKI_TRY(render(edited, is_settled ? TO_OUTPUT_FOR_EDITING : TO_SCRATCH, state, call));
        edited->is_current = true;
    }
    return STK_OK;
}

/* The sample's one canvas. It stays on a field for as long as steps paint that. */
typedef struct painter {
    stki_canvas canvas;
    const stki_fused *state;
    frame *frames;
    const frame *painted; /* or NULL */
    int32_t step;
} painter;

static void stop_painting(painter *brush)
{
    if (brush->painted) {
        stki_canvas_settle(&brush->canvas);
        brush->painted = NULL;
    }
}

static stk_status follow_warp(stki_canvas *canvas, const stki_warp *warp)
{
    const painter *brush = canvas->owner;
    const stki_fused_step *step = &brush->state->steps[brush->step];
    for (int32_t place = 1; place < step->field_count; place++) {
        frame *moved = &brush->frames[step->fields[place]];
        STKI_TRY(make_current(moved, brush->step, brush->state, canvas->call));
        STKI_TRY(stki_warp_image(canvas, &moved->image, warp));
    }
    return STK_OK;
}

static stk_status paint(painter *brush, int32_t index, stki_random *random, stk_call *call)
{
    const stki_fused_step *step = &brush->state->steps[index];
    frame *first = &brush->frames[step->fields[0]];
    for (int32_t place = 1; place < step->field_count; place++) {
        STKI_TRY(check_alike(first, &brush->frames[step->fields[place]], call));
    }
    if (brush->painted != first) {
        stop_painting(brush);
        STKI_TRY(make_current(first, index, brush->state, call));
        STKI_TRY(stki_canvas_open(&brush->canvas, &first->image));
        brush->painted = first;
    }
    brush->step = index;
    return step->operation->paint(step->operation->arguments, random, &brush->canvas);
}

/* The last one waits until the pixels are in the output, or is left to a GPU. */
static stk_status erase(frame *erased, int32_t index, stki_random *random, const stki_fused *state,
                        stk_call *call)
{
    const stki_operation *operation = state->steps[index].operation;
    const stki_erasure erasure =
        operation->erasure(operation->arguments, random, whole(erased).height, whole(erased).width);
    if (operation == erased->field->last_erasure) {
        erased->last_erasure = erasure;
    } else if (erasure.patch.height > 0) {
        STKI_TRY(make_current(erased, index, state, call));
        stki_erase(&erased->image, &erasure, state->augment_kernels);
    }
    return STK_OK;
}

/* A field may be in scratch memory on account of geometry that was to come. */
static void skip_step(painter *brush, const stki_fused_step *step)
{
    for (int32_t place = 0; step->operation->geometry && place < step->field_count; place++) {
        stop_painting(brush);
        brush->frames[step->fields[place]].is_current = false;
    }
}

static stk_status run_step(painter *brush, int32_t index, stk_call *call)
{
    const stki_fused *state = brush->state;
    const stki_fused_step *step = &state->steps[index];
    const stki_operation *operation = step->operation;
    if (step->governed_count > 0 || (step->gate && !stki_step_runs(step, call))) {
        skip_step(brush, step);
        return STK_OK;
    }
    stki_random random = {0};
    if (operation->flags & STKI_OP_RANDOM) {
        random = stki_call_random_for(call, operation->salt);
    }
    if (operation->paint) {
        return paint(brush, index, &random, call);
    }
    stop_painting(brush);
    if (operation->geometry) {
        return move(brush->frames, step, &random, state, call);
    }
    frame *first = &brush->frames[step->fields[0]];
    if (operation->erasure) {
        return erase(first, index, &random, state, call);
    }
    if (first->pass.normalization) {
        STKI_TRY(render(first, TO_SCRATCH, state, call));
    }
    first->is_current = false;
    return stki_pass_normalize(&first->pass, operation->normalization, call);
}

static stk_status finish(frame *done, const stki_fused *state, stk_call *call)
{
    int32_t place = done->field->place;
    if (!done->is_current && stki_call_is_split(call, place)) {
        return stki_pass_write_unfinished(&done->pass, &done->image,
                                          done->field->last_erasure ? &done->last_erasure : NULL,
                                          &state->kernels, call, place);
    }
    if (!done->is_current) {
        STKI_TRY(render(done, TO_OUTPUT, state, call));
    }
    if (done->last_erasure.patch.height > 0) {
        stki_erase(&done->image, &done->last_erasure, state->augment_kernels);
    }
    return STK_OK;
}

stk_status stki_fused_run(stk_call *call, void *opaque)
{
    const stki_fused *state = opaque;
    int32_t count = state->field_count;
    frame only;
    frame *frames = count == 1 ? &only : stk_call_scratch(call, (size_t)count * sizeof *frames);
    if (!frames) {
        return STK_E_NOMEM;
    }
    for (int32_t field = 0; field < count; field++) {
        STKI_TRY(start(&frames[field], &state->fields[field], call));
    }
    painter brush = {{call, state->augment_kernels, &state->kernels, follow_warp, .owner = &brush},
                     state,
                     .frames = frames};
    for (int32_t step = 0; step < state->step_count; step++) {
        STKI_TRY(run_step(&brush, step, call));
    }
    stop_painting(&brush);
    for (int32_t field = 0; field < count; field++) {
        STKI_TRY(finish(&frames[field], state, call));
    }
    return STK_OK;
}
