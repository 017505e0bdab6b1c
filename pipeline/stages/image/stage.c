/* Adds an operation on pixels to a chain, as a stage that also does the work of the one before. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/chain/node.h"
#include "pipeline/stages/image/fused.h"
#include "pipeline/stages/image/split.h"

const stki_choice stki_layout_choices[] = {{"hwc", STK_HWC}, {"chw", STK_CHW}, {0}};

/* A stage in the making. The operation's own fields have the first places. */
typedef struct draft {
    stki_stage stage;
    stki_fused *state;
    const char **names;
    const stk_field **outputs;
} draft;

static void destroy(void *opaque)
{
    stki_fused *state = opaque;
    stki_arena_free(&state->arena);
    free(state->owned);
    free(state);
}

static const stki_fused *state_of(const stki_stage *stage)
{
    return stage && stage->run == stki_fused_run ? stage->state : NULL;
}

static int32_t find_field(const stki_fused *state, const char *name)
{
    int32_t index = state->field_count - 1;
    while (index >= 0 && !(name && strcmp(state->fields[index].name, name) == 0)) {
        index--;
    }
    return index;
}

static int32_t count_fields(const stki_operation *operation)
{
    int32_t count = 1;
    while (operation->also && operation->also[count - 1]) {
        count++;
    }
    return count;
}

static const char *field_name(const stki_operation *operation, int32_t place)
{
    return place == 0 ? operation->field : operation->also[place - 1];
}

/* The stage before, if it has one of the operation's fields and the chain still has all of its. */
static const stki_stage *find_fusable(const stk_dataset *dataset, const stki_operation *operation)
{
    const stki_stage *previous = stki_ds_previous_stage(dataset);
    const stki_fused *earlier = state_of(previous);
    for (int32_t index = 0; earlier && index < earlier->field_count; index++) {
        if (!stk_ds_field(dataset, earlier->fields[index].name)) {
            return NULL;
        }
    }
    for (int32_t place = 0; earlier && place < count_fields(operation); place++) {
        if (find_field(earlier, field_name(operation, place)) >= 0) {
            return previous;
        }
    }
    return NULL;
}

static bool split(const void *opaque, const stk_field *output, stki_finish *finish)
{
    const stki_fused *state = opaque;
    const stki_fused_field *field = &state->fields[find_field(state, output->name)];
    if (!field->first_normalization || field->is_changed_after_normalizing ||
        !stki_finish_describe(finish, &field->input, field->first_normalization, output)) {
        return false;
    }
    finish->erases = field->last_erasure != NULL;
    return true;
}

/* Starts with the fields and steps of `previous`, which may be NULL. */
static stk_status start(draft *made, const stki_stage *previous, int32_t own_count,
                        stki_failure *failure)
{
    static const stki_fused nothing;
    const stki_fused *earlier = previous ? previous->state : &nothing;
    stki_fused *state = made->state;
    size_t room = (size_t)earlier->field_count + (size_t)own_count + 1;
    made->names = stki_arena_zeroed(&state->arena, room, sizeof *made->names);
    made->outputs = stki_arena_zeroed(&state->arena, room, sizeof *made->outputs);
    state->fields = stki_arena_zeroed(&state->arena, room, sizeof *state->fields);
    state->steps =
        stki_arena_zeroed(&state->arena, (size_t)earlier->step_count + 1, sizeof *state->steps);
    if (!made->names || !made->outputs || !state->fields || !state->steps) {
        return stki_fail_memory(failure);
    }
    state->kernels = stki_image_kernels_choose();
    state->augment_kernels = stki_augment_kernels_choose();
    for (; state->field_count < earlier->field_count; state->field_count++) {
        state->fields[state->field_count] = earlier->fields[state->field_count];
        state->fields[state->field_count].place = -1;
    }
    for (; state->step_count < earlier->step_count; state->step_count++) {
        state->steps[state->step_count] = earlier->steps[state->step_count];
    }
    if (previous) {
        made->stage.flags = STKI_STAGE_ABSORBS_PREVIOUS | (previous->flags & STKI_STAGE_RANDOM);
    }
    return STK_OK;
}

static uint64_t hash_format(uint64_t hash, const stki_pixel_format *format)
{
    return stki_combine(stki_combine(hash, (uint64_t)format->layout), format->bgr);
}

/* Gives the next place to the field `name`, which the stage turns from `input` into `result`. */
static stk_status add_field(draft *made, const char *name, const stki_pixel_format *input,
                            const stki_image *result, stki_failure *failure)
{
    stki_fused *state = made->state;
    int32_t index = find_field(state, name);
    if (index < 0) {
        index = state->field_count++;
        state->fields[index] = (stki_fused_field){
            .name = stki_arena_text(&state->arena, name), .place = -1, .input = *input};
    }
    stki_fused_field *field = &state->fields[index];
    if (field->place >= 0) {
        return stki_fail(failure, STK_E_INVALID, "also repeats the field \"%s\"", name);
    }
    struct {
        stk_field field;
        int64_t shape[3];
    } *output = stki_arena_take(&state->arena, sizeof *output);
    if (!field->name || !output) {
        return stki_fail_memory(failure);
    }
    stki_image_shape(result, output->shape);
    output->field = (stk_field){
        .struct_size = sizeof output->field,
        .name = field->name,
        .shape = output->shape,
        .ndim = result->format.flat ? 2 : 3,
        .dtype = result->format.dtype,
        .content = result->format.layout,
        .flags = result->format.bgr ? STK_FIELD_BGR : 0,
    };
    field->is_fixed = result->height != STK_DIM_ANY && result->width != STK_DIM_ANY;
    field->place = made->stage.own_fields++;
    made->outputs[field->place] = &output->field;
    made->stage.settings = hash_format(made->stage.settings, input);
    return STK_OK;
}

static bool differ(int64_t side, int64_t other)
{
    return side != other && side != STK_DIM_ANY && other != STK_DIM_ANY;
}

static stk_status add_fields(draft *made, const stk_dataset *dataset,
                             const stki_operation *operation, stki_failure *failure)
{
    stki_image inputs[2]; /* of the first field, and of the present one */
    for (int32_t place = 0; place < count_fields(operation); place++) {
        const char *name = field_name(operation, place);
        stki_image result;
        STKI_TRY(stki_image_of_field(dataset, name, &result, failure));
        inputs[1] = inputs[place > 0] = result;
        if (differ(inputs[0].height, result.height) || differ(inputs[0].width, result.width)) {
            return stki_fail_unlike(failure, STK_E_INVALID,
                                    (const char *const[]){operation->field, name}, inputs);
        }
        if ((operation->flags & STKI_OP_NEEDS_U8) && result.format.dtype != STK_U8) {
            return stki_fail(failure, STK_E_INVALID,
                             "this needs u8 pixels, and field \"%s\" holds %s", name,
                             stk_dtype_name(result.format.dtype));
        }
        if (operation->describe) {
            STKI_TRY(operation->describe(operation->arguments, &result, failure));
        }
        STKI_TRY(add_field(made, name, &inputs[1].format, &result, failure));
    }
    return STK_OK;
}

/* `operation` is the last of `step_count` steps. */
static void note_step(stki_fused_field *field, const stki_operation *operation, int32_t step_count)
{
    if (operation->geometry || operation->normalization) {
        field->settled_step = step_count;
    } else if (!operation->paint && !operation->erasure) {
        return;
    }
    bool is_normalized = field->first_normalization != NULL;
    bool is_for_a_gpu = operation->erasure || (operation->flags & STKI_OP_ONLY_PICKS);
    field->is_changed_after_normalizing |= is_normalized && (!is_for_a_gpu || field->last_erasure);
    field->last_erasure = is_normalized && operation->erasure ? operation : NULL;
    if (!is_normalized) {
        field->first_normalization = operation->normalization;
    }
}

static stk_status add_step(stki_fused *state, const stk_dataset *dataset,
                           const stki_operation *given, stki_failure *failure)
{
    int32_t count = count_fields(given);
    int32_t *fields = stki_arena_zeroed(&state->arena, (size_t)count, sizeof *fields);
    stki_operation *operation = stki_arena_copy(&state->arena, given, sizeof *given);
    if (!fields || !operation ||
        (given->size > 0 &&
         !(operation->arguments = stki_arena_copy(&state->arena, given->arguments, given->size)))) {
        return stki_fail_memory(failure);
    }
    operation->salt = given->salt ? given->salt : stki_ds_next_salt(dataset, given->kind);
    state->steps[state->step_count++] = (stki_fused_step){operation, fields, .field_count = count};
    for (int32_t place = 0; place < count; place++) {
        fields[place] = find_field(state, field_name(given, place));
        note_step(&state->fields[fields[place]], operation, state->step_count);
    }
    return STK_OK;
}

/* Adds the stage if `status` is good, and else destroys what there is of it. */
static stk_status finish(draft *made, stk_dataset **dataset, stk_status status)
{
    stki_fused *state = made->state;
    if (status != STK_OK) {
        destroy(state);
        return status;
    }
    stki_stage *stage = &made->stage;
    for (int32_t index = 0, place = stage->own_fields; index < state->field_count; index++) {
        stki_fused_field *field = &state->fields[index];
        if (field->place < 0) {
            field->place = place++;
            made->outputs[field->place] = stk_ds_field(*dataset, field->name);
        }
        made->names[field->place] = field->name;
    }
    stage->name = "augment";
    stage->inputs = made->names;
    stage->outputs = made->outputs;
    stage->state = state;
    stage->run = stki_fused_run;
    stage->destroy = destroy;
    stage->split = split;
    *dataset = stki_ds_stage(*dataset, stage);
    return STK_OK;
}

/* ---- Separate draws ---- */

static bool draws_geometry(const stki_operation *operation)
{
    return (operation->geometry || (operation->flags & STKI_OP_WARPS)) &&
           (operation->flags & STKI_OP_RANDOM);
}

static bool shares_a_field(const stki_stage *stage, const stki_stage *other)
{
    for (int32_t place = 0; place < stage->own_fields; place++) {
        int32_t index = find_field(other->state, stage->inputs[place]);
        if (index >= 0 && state_of(other)->fields[index].place < other->own_fields) {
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
        const stki_fused *state = state_of(other);
        if (state && state->step_count > 0 &&
            draws_geometry(state->steps[state->step_count - 1].operation) &&
            !shares_a_field(stage, other)) {
            return other;
        }
    }
    return NULL;
}

static stk_dataset *warn_of_separate_draws(stk_dataset *top)
{
    const stki_stage *stage = &top->source.stage;
    const stki_stage *other = top->error ? NULL : find_separate_draw(top->input, stage);
    if (!other || !stk_ds_field(top, other->inputs[0])) {
        return top;
    }
    return stki_ds_warn(top,
                        "\"%s\" and \"%s\" get separate random crops or flips, and so will not "
                        "line up; if they should, name one in the option `also` of the other's",
                        other->inputs[0], stage->inputs[0]);
}

stk_status stki_image_add(stk_dataset **dataset, const stki_operation *operation,
                          stki_failure *failure)
{
    draft made = {.stage = {.kind = operation->kind, .settings = operation->settings},
                  .state = calloc(1, sizeof *made.state)};
    if (!made.state) {
        free(operation->normalization);
        return stki_fail_memory(failure);
    }
    made.state->owned = operation->normalization;
    stk_status status =
        start(&made, find_fusable(*dataset, operation), count_fields(operation), failure);
    status = status == STK_OK ? add_fields(&made, *dataset, operation, failure) : status;
    status = status == STK_OK ? add_step(made.state, *dataset, operation, failure) : status;
    for (size_t word = 0; word < STKI_OLD_SETTINGS; word++) {
        made.stage.settings = stki_combine(made.stage.settings, operation->old_settings[word]);
    }
    made.stage.flags |= operation->flags & STKI_OP_RANDOM ? STKI_STAGE_RANDOM : 0U;
    STKI_TRY(finish(&made, dataset, status));
    if (draws_geometry(operation)) {
        *dataset = warn_of_separate_draws(*dataset);
    }
    return STK_OK;
}

stk_status stki_image_declare(stk_dataset **dataset, const char *field, const stki_image *image,
                              stki_failure *failure)
{
    draft made = {.stage = {.kind = "as_image"}, .state = calloc(1, sizeof *made.state)};
    if (!made.state) {
        return stki_fail_memory(failure);
    }
    stk_status status = start(&made, NULL, 1, failure);
    status = status == STK_OK ? add_field(&made, field, &image->format, image, failure) : status;
    return finish(&made, dataset, status);
}
