/* Views: copies of an image that later stages augment each in their own way. A view joins the
 * stages after it, so no pixel is in fact copied. */
#include "pipeline/chain/node.h"
#include "pipeline/stages/image/fused.h"

typedef struct view {
    const char *field;
    const char *to;
} view;

static stk_status keep_all(const void *arguments, stki_random *random, stki_geometry *geometry,
                           stki_failure *failure)
{
    (void)arguments;
    (void)random;
    (void)geometry;
    (void)failure;
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const view *given = arguments;
    const stki_operation operation = {
        .kind = "view", .field = given->field, .view = given->to, .geometry = keep_all};
    return stki_image_add(dataset, &operation, failure);
}

const stki_definition stki_def_view = {
    "view",
    "Starts a view: a new field with the pixels of another, for later stages to augment.",
    (const stki_param[]){
        STKI_IMAGE_FIELD(view),
        {STKI_PARAM(view, to, TEXT), "The new field.", .is_required = true},
        {0},
    },
    STKI_ARGUMENTS(view),
    .build = build,
};

/* ---- More of the same ---- */

typedef struct more_views {
    const char *const *to;
} more_views;

/* The name of the view that the newest stages of `node` have made. */
static stk_status find_view(const stk_dataset *node, const char **name, stki_failure *failure)
{
    const stk_dataset *start = node;
    while (start->invocation.definition && start->invocation.definition != &stki_def_view &&
           stki_fused_of(&start->source.stage)) {
        start = start->invocation.input;
    }
    if (start->invocation.definition != &stki_def_view) {
        return stki_fail(failure, STK_E_INVALID,
                         "it must come directly after a view and the image stages on that view");
    }
    *name = ((const view *)start->invocation.arguments)->to;
    for (; node != start; node = node->invocation.input) {
        const char *field = node->source.stage.outputs[0]->name;
        if (strcmp(field, *name) != 0) {
            return stki_fail(failure, STK_E_INVALID,
                             "%s comes after the view \"%s\", but works on \"%s\"",
                             node->invocation.definition->name, *name, field);
        }
    }
    return STK_OK;
}

/* Adds the stages from the view up to `node` once more, with the name `to` in place of `from`. */
static stk_status repeat(stk_dataset **dataset, const stk_dataset *node, const char *from,
                         const char *to, stki_arena *arena, stki_failure *failure)
{
    const stki_definition *definition = node->invocation.definition;
    if (definition != &stki_def_view) {
        STKI_TRY(repeat(dataset, node->invocation.input, from, to, arena, failure));
    }
    char *arguments = stki_arena_copy(arena, node->invocation.arguments, definition->size);
    if (!arguments) {
        return stki_fail_memory(failure);
    }
    for (const stki_param *param = definition->params; param->name; param++) {
        const char **text = (const char **)(arguments + param->offset);
        if (param->type == STKI_PARAM_TEXT && *text && strcmp(*text, from) == 0) {
            *text = to;
        }
    }
    *dataset = stki_ds_invoke(*dataset, definition, arguments);
    return stki_node_check(*dataset, failure);
}

static stk_status build_more(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const char *const *to = ((const more_views *)arguments)->to;
    const stk_dataset *model = *dataset;
    const char *from;
    STKI_TRY(find_view(model, &from, failure));
    if (!to || !*to) {
        return stki_fail(failure, STK_E_INVALID, "to needs at least one name");
    }
    stki_arena arena = {0};
    stk_status status = STK_OK;
    for (; status == STK_OK && *to; to++) {
        status = repeat(dataset, model, from, *to, &arena, failure);
    }
    stki_arena_free(&arena);
    return status;
}

const stki_definition stki_def_more_views = {
    "more_views",
    "Makes further views as the last one was made, each with draws of its own.",
    (const stki_param[]){
        {STKI_PARAM(more_views, to, NAMES), "The new fields.", .is_required = true},
        {0},
    },
    STKI_ARGUMENTS(more_views),
    .build = build_more,
};
