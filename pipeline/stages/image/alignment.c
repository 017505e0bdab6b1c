#include "pipeline/stages/image/alignment.h"

#include "pipeline/chain/node.h"
#include "pipeline/stages/image/followers.h"
#include "pipeline/stages/image/fused.h"

/* The operation that this very stage has added, or NULL. */
static const stki_operation *own_operation(const stki_stage *stage)
{
    const stki_fused *state = stki_fused_of(stage);
    return state && state->step_count > 0 ? state->steps[state->step_count - 1].operation : NULL;
}

static bool draws_geometry(const stki_stage *stage)
{
    const stki_operation *operation = own_operation(stage);
    return operation && stki_operation_moves(operation) && (operation->flags & STKI_OP_RANDOM);
}

static bool moves(const stki_stage *stage, const char *name)
{
    for (int32_t place = 0; place < stage->own_fields; place++) {
        if (strcmp(stage->outputs[place]->name, name) == 0) {
            return true;
        }
    }
    return false;
}

static bool shares_a_field(const stki_stage *stage, const stki_stage *other)
{
    for (int32_t place = 0; place < stage->own_fields; place++) {
        if (moves(other, stage->outputs[place]->name)) {
            return true;
        }
    }
    return false;
}

/* Views are meant to differ. */
static bool is_view(const stk_dataset *node, const char *name)
{
    for (; node; node = node->input) {
        const stki_operation *operation = own_operation(&node->source.stage);
        if (operation && operation->view && moves(&node->source.stage, name)) {
            return true;
        }
    }
    return false;
}

/* A stage at or beneath `node` that draws geometry only for other fields than `stage`, or NULL. */
static const stki_stage *find_separate_draw(const stk_dataset *node, const stki_stage *stage)
{
    for (; node; node = node->input) {
        const stki_stage *other = find_separate_draw(node->second, stage);
        if (other) {
            return other;
        }
        other = &node->source.stage;
        if (draws_geometry(other) && !shares_a_field(stage, other) &&
            !is_view(node, other->outputs[0]->name)) {
            return other;
        }
    }
    return NULL;
}

stk_dataset *stki_warn_if_unaligned(stk_dataset *top)
{
    const stki_stage *stage = &top->source.stage;
    if (top->error || !draws_geometry(stage)) {
        return top;
    }
    const stk_field *moved = stage->outputs[0];
    const char *image = stki_is_annotation(moved) ? stki_image_named_by(top, moved) : NULL;
    if (image && !moves(stage, image)) {
        return stki_ds_warn(top,
                            "\"%s\" gets a random crop or flip of its own, and so will not line up "
                            "with \"%s\"; it follows the stages on that field by itself",
                            moved->name, image);
    }
    const stki_stage *other = find_separate_draw(top->input, stage);
    if (!other || !stk_ds_field(top, other->outputs[0]->name) || is_view(top, moved->name)) {
        return top;
    }
    return stki_ds_warn(top,
                        "\"%s\" and \"%s\" get separate random crops or flips, and so will not "
                        "line up; if they should, name one in the option `also` of the other's, or "
                        "declare a mask with as_mask",
                        other->outputs[0]->name, moved->name);
}
