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
        const stk_dataset *const branches[] = {node->second, node->sides[0], node->sides[1]};
        for (size_t index = 0; index < STKI_COUNT(branches); index++) {
            const stki_stage *found = find_separate_draw(branches[index], stage);
            if (found) {
                return found;
            }
        }
        const stki_stage *other = &node->source.stage;
        if (draws_geometry(other) && !shares_a_field(stage, other) &&
            !is_view(node, other->outputs[0]->name)) {
            return other;
        }
    }
    return NULL;
}

static stk_dataset *warn_of_pair(stk_dataset *top, const char *one, const char *other)
{
    return stki_ds_warn(top,
                        "\"%s\" and \"%s\" get separate random crops or flips, and so will not "
                        "line up; if they should, name one in the option `also` of the other's, or "
                        "declare a mask with as_mask",
                        one, other);
}

static stk_dataset *warn_of_separate_draws(stk_dataset *top)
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
    return warn_of_pair(top, other->outputs[0]->name, moved->name);
}

/* ---- Annotations that stay behind ---- */

static bool writes(const stki_stage *stage, const char *name)
{
    for (const stk_field *const *output = stage->outputs; *output; output++) {
        if (strcmp((*output)->name, name) == 0) {
            return true;
        }
    }
    return false;
}

static bool has_geometry(const stki_stage *stage)
{
    const stki_operation *operation = own_operation(stage);
    return operation && stki_operation_moves(operation);
}

/* Whether it had a mark before a callback replaced it, or has a name that asks for one. */
static bool lacks_mark(const stk_dataset *top, const stk_field *field)
{
    if (stki_is_annotation(field)) {
        return false;
    }
    const stk_field *earlier;
    for (const stk_dataset *node = top; node && (earlier = stk_ds_field(node, field->name));
         node = node->input) {
        if (stki_is_annotation(earlier)) {
            return true;
        }
    }
    return field->ndim > 0 &&
           (strcmp(field->name, "boxes") == 0 || strcmp(field->name, "keypoints") == 0);
}

/* Whether its name ties it to a name that `image` has lost. */
static bool has_old_name(const stk_dataset *node, const stk_field *field, const char *image)
{
    for (; node && stki_is_annotation(field); node = node->input) {
        if (node->kind == STKI_NODE_RENAME && strcmp(node->fields[node->index].name, image) == 0) {
            image = node->source.stage.inputs[0];
            if (stki_is_named_after(field, image)) {
                return true;
            }
        }
    }
    return false;
}

static stk_dataset *warn_of_those_left(stk_dataset *top)
{
    const stki_stage *stage = &top->source.stage;
    if (top->error || !has_geometry(stage) || stki_is_annotation(stage->outputs[0])) {
        return top;
    }
    const char *image = stage->outputs[0]->name;
    for (int32_t index = 0; !top->error && index < top->field_count; index++) {
        const stk_field *field = &top->fields[index];
        if (moves(stage, field->name) || own_operation(stage)->view) {
            continue;
        }
        if (lacks_mark(top, field)) {
            top =
                stki_ds_warn(top,
                             "\"%s\" has no mark, and so does not follow its image; first declare "
                             "it with as_mask, as_boxes, its per_box, or as_keypoints",
                             field->name);
        } else if (has_old_name(top, field, image)) {
            top = stki_ds_warn(top,
                               "\"%s\" does not follow \"%s\" since that was renamed; rename "
                               "it to match",
                               field->name, image);
        }
    }
    return top;
}

stk_dataset *stki_warn_if_unaligned(stk_dataset *top)
{
    return warn_of_those_left(warn_of_separate_draws(top));
}

/* An image that has moved at or beneath `node` since a callback, if any, made the field `name`,
 * which may then well describe the image as it was by that time. NULL if there is none. */
static const char *find_moved(const stk_dataset *node, const char *name,
                              bool (*counts)(const stki_stage *stage))
{
    for (; node; node = node->input) {
        const stki_stage *stage = &node->source.stage;
        if (name && (stage->flags & STKI_STAGE_CALLS_USER) && writes(stage, name)) {
            break;
        }
        if (counts(stage) && !is_view(node, stage->outputs[0]->name)) {
            return stage->outputs[0]->name;
        }
        if (node->sides[0]) {
            const char *image = find_moved(node->sides[0], name, counts);
            return image ? image : find_moved(node->sides[1], name, counts);
        }
    }
    return NULL;
}

stk_dataset *stki_warn_if_marked_late(stk_dataset *top)
{
    if (top->error) {
        return top;
    }
    const stk_field *field = stk_ds_field(top->input, top->source.stage.inputs[0]);
    const char *image =
        stki_is_annotation(field) ? NULL : find_moved(top, field->name, has_geometry);
    return !image ? top
                  : stki_ds_warn(top,
                                 "\"%s\" is declared after \"%s\" was cropped, resized or flipped, "
                                 "and has not followed that; declare it first",
                                 field->name, image);
}

static stk_dataset *warn_if_joined_late(stk_dataset *top, const stk_dataset *side,
                                        const stk_dataset *other)
{
    const char *image = find_moved(other, NULL, has_geometry);
    if (!image || find_moved(side, NULL, has_geometry)) {
        return top;
    }
    for (int32_t index = 0; index < side->field_count; index++) {
        const stk_field *field = &side->fields[index];
        if (stki_is_annotation(field) && !stki_image_named_by(side, field)) {
            return stki_ds_warn(top,
                                "\"%s\" joins \"%s\" after that was cropped, resized or flipped, "
                                "and has not followed it; zip them first",
                                field->name, image);
        }
    }
    return top;
}

stk_dataset *stki_warn_if_sides_are_unaligned(stk_dataset *top)
{
    const stk_dataset *first = top->sides[0];
    const stk_dataset *second = top->sides[1];
    const char *one = find_moved(first, NULL, draws_geometry);
    const char *other = find_moved(second, NULL, draws_geometry);
    if (one && other) {
        return warn_of_pair(top, one, other);
    }
    top = warn_if_joined_late(top, first, second);
    return top->error ? top : warn_if_joined_late(top, second, first);
}

/* ---- Boxes as they were read ---- */

bool stki_boxes_have_moved(const stk_dataset *node)
{
    for (; node; node = node->input) {
        const stki_fused *state = stki_fused_of(&node->source.stage);
        for (int32_t index = 0; state && index < state->field_count; index++) {
            if (state->fields[index].role == STKI_ROLE_BOXES) {
                return true;
            }
        }
        if (stki_boxes_have_moved(node->second) || stki_boxes_have_moved(node->sides[0]) ||
            stki_boxes_have_moved(node->sides[1])) {
            return true;
        }
    }
    return false;
}
