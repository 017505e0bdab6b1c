/* Draws depend only on the sample and on sizes, so a stage's geometry can be run ahead of its time,
 * up to the first step that needs pixels. */
#include "pipeline/stages/image/reach.h"

#include "lib/base/arith.h"
#include "pipeline/stages/image/frame.h"

typedef struct search {
    int64_t height;
    int64_t width;
    stki_region reach; /* of the readers so far */
} search;

static stki_region around(stki_region one, stki_region other)
{
    if (one.height == 0 || other.height == 0) {
        return one.height == 0 ? other : one;
    }
    stki_region both = {.top = stki_min(one.top, other.top),
                        .left = stki_min(one.left, other.left)};
    both.height = stki_max(one.top + one.height, other.top + other.height) - both.top;
    both.width = stki_max(one.left + one.width, other.left + other.width) - both.left;
    return both;
}

/* False at a step that needs pixels, or that will fail. */
static bool rehearse(stki_frame *frame, const stki_fused_step *step, const stki_fused *state,
                     const stk_call *call)
{
    int32_t place = step->field_count - 1;
    while (place >= 0 && &state->fields[step->fields[place]] != frame->field) {
        place--;
    }
    if (place < 0 || stki_step_is_skipped(step, call)) {
        return true;
    }
    stki_geometry geometry;
    stki_failure ignored;
    return step->operation->geometry &&
           stki_step_draw(step, &frame->pass, call, &geometry, &ignored) == STK_OK &&
           stki_frame_move(frame, step, place, &geometry, state, NULL) == STK_OK;
}

static bool add_reader(stk_call *call, const stki_stage *stage, int32_t input, void *context)
{
    search *found = context;
    const stki_fused *state = stki_fused_of(stage);
    if (!state) {
        return false;
    }
    stki_frame frame = {.field = state->fields};
    while (frame.field->place != input) {
        frame.field++;
    }
    if (frame.field->role != STKI_ROLE_SIZE) {
        stki_pass_start(&frame.pass, found->height, found->width);
        int32_t step = 0;
        while (step < state->step_count && rehearse(&frame, &state->steps[step], state, call)) {
            step++;
        }
        found->reach = around(found->reach, stki_pass_reach(&frame.pass));
    }
    return true;
}

stki_region stki_image_reach(stk_call *call, int32_t output, int64_t height, int64_t width)
{
    search found = {height, .width = width};
    if (!stki_call_visit_readers(call, output, add_reader, &found)) {
        return (stki_region){.height = height, .width = width};
    }
    return found.reach.height > 0 ? found.reach : (stki_region){.height = 1, .width = 1};
}
