/* Adds an operation on pixels to a chain, as a stage that also does the work of the one before. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/chain/node.h"
#include "pipeline/chain/schema.h"
#include "pipeline/stages/image/alignment.h"
#include "pipeline/stages/image/followers.h"
#include "pipeline/stages/image/members.h"
#include "pipeline/stages/image/split.h"

const stki_choice stki_layout_choices[] = {{"hwc", STK_HWC}, {"chw", STK_CHW}, {0}};

const stki_choice stki_filter_choices[] = {{"bilinear", STK_FILTER_BILINEAR},
                                           {"bicubic", STK_FILTER_BICUBIC},
                                           {"nearest", STK_FILTER_NEAREST},
                                           {0}};

/* A stage in the making. The operation's own fields have the first places. */
typedef struct draft {
    stki_stage stage;
    stki_fused *state;
    const char **names;
    const stk_field **outputs;
    stki_members members;
    bool boxes_have_moved;
} draft;

static void destroy(void *opaque)
{
    stki_fused *state = opaque;
    stki_arena_free(&state->arena);
    free(state->owned);
    free(state);
}

static int32_t find_field(const stki_fused *state, const char *name)
{
    int32_t index = name ? state->field_count - 1 : -1;
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): every field has a name. */
    while (index >= 0 && strcmp(state->fields[index].name, name) != 0) {
        index--;
    }
    return index;
}

/* Whether the chain still has the field as the stage left it, and what it was made from. */
static bool is_intact(const stk_dataset *dataset, const stki_fused_field *field)
{
    const stk_field *now = stk_ds_field(dataset, field->name);
    return now && stk_ds_field(dataset, field->source) &&
           (field->role == STKI_ROLE_SIZE || stki_role_of(now) == field->role);
}

/* The stage before, if it has one of the operation's fields and the chain still has all of its. */
static const stki_stage *find_fusable(const stk_dataset *dataset, const stki_operation *operation,
                                      const stki_members *members)
{
    const stki_stage *previous = stki_ds_previous_stage(dataset);
    const stki_fused *earlier = stki_fused_of(previous);
    for (int32_t index = 0; earlier && index < earlier->field_count; index++) {
        /* A stage that drops boxes runs before the sample has a place in its batch. Apart from it,
         * the normalised pixels, which are the largest, go straight there. */
        const stki_fused_field *field = &earlier->fields[index];
        if (!is_intact(dataset, field) || (operation->normalization && field->boxes >= 0)) {
            return NULL;
        }
    }
    for (int32_t place = 0; earlier && place < members->count; place++) {
        if (find_field(earlier, members->items[place].output.name) >= 0) {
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
static stk_status start(draft *made, const stki_stage *previous, stki_failure *failure)
{
    static const stki_fused nothing;
    const stki_fused *earlier = previous ? previous->state : &nothing;
    stki_fused *state = made->state;
    size_t room = (size_t)earlier->field_count + (size_t)made->members.count + 1;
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

/* Gives the next place to `member`. */
static stk_status add_field(draft *made, const stki_member *member, stki_failure *failure)
{
    stki_fused *state = made->state;
    const char *name = member->output.name;
    int32_t index = find_field(state, name);
    if (index < 0) {
        /* The field that this one is made from may be new itself, as a view is. */
        int32_t source = find_field(state, member->source);
        index = state->field_count++;
        state->fields[index] = (stki_fused_field){
            .name = name,
            .source = source < 0 ? member->source : state->fields[source].source,
            .role = member->role,
            .boxes = -1,
            .place = -1,
            .input = member->input,
            .may_be_fractions = member->role == STKI_ROLE_BOXES && !made->boxes_have_moved,
        };
    }
    stki_fused_field *field = &state->fields[index];
    if (field->place >= 0) {
        return stki_fail(failure, STK_E_INVALID, "also repeats the field \"%s\"", name);
    }
    field->is_fixed = stki_field_is_fixed(&member->output);
    field->place = made->stage.own_fields++;
    made->outputs[field->place] = &member->output;
    made->stage.settings = hash_format(made->stage.settings, &member->input);
    if (strcmp(member->source, name) != 0) {
        made->stage.settings = stki_combine_text(made->stage.settings, member->source);
    }
    for (size_t byte = 0; byte < member->padding.size; byte++) {
        made->stage.settings = stki_combine(made->stage.settings, member->padding.elements[byte]);
    }
    return STK_OK;
}

static stk_status add_fields(draft *made, stki_failure *failure)
{
    stki_fused *state = made->state;
    const stki_member *members = made->members.items;
    for (int32_t place = 0; place < made->members.count; place++) {
        STKI_TRY(add_field(made, &members[place], failure));
    }
    for (const stki_member *member = members; member < members + made->members.count; member++) {
        if (member->boxes >= 0) {
            state->fields[find_field(state, member->output.name)].boxes =
                find_field(state, members[member->boxes].output.name);
        }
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

/* NULL with no memory. */
static stki_operation *keep_operation(const stki_operation *given, stki_arena *arena)
{
    stki_operation *kept = stki_arena_copy(arena, given, sizeof *given);
    const stki_list *pairs = &given->keypoint_pairs;
    if (!kept ||
        (given->size > 0 &&
         !(kept->arguments = stki_arena_copy(arena, given->arguments, given->size))) ||
        (pairs->count > 0 && !(kept->keypoint_pairs.items = stki_arena_copy(
                                   arena, pairs->items, (size_t)pairs->count * sizeof(double))))) {
        return NULL;
    }
    return kept;
}

static stk_status add_step(const draft *made, const stk_dataset *dataset,
                           const stki_operation *given, stki_failure *failure)
{
    stki_fused *state = made->state;
    int32_t count = made->members.count;
    int32_t *fields = stki_arena_zeroed(&state->arena, (size_t)count, sizeof *fields);
    stki_padding *paddings = stki_arena_zeroed(&state->arena, (size_t)count, sizeof *paddings);
    stki_operation *operation = keep_operation(given, &state->arena);
    if (!fields || !paddings || !operation) {
        return stki_fail_memory(failure);
    }
    operation->salt = given->salt ? given->salt : stki_ds_next_salt(dataset, given->kind);
    state->steps[state->step_count++] =
        (stki_fused_step){operation, fields, paddings, .field_count = count};
    for (int32_t place = 0; place < count; place++) {
        fields[place] = find_field(state, made->members.items[place].output.name);
        paddings[place] = made->members.items[place].padding;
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
        made->names[field->place] = field->source;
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

static stk_status fill_draft(draft *made, stk_dataset **dataset, const stki_operation *operation,
                             stki_failure *failure)
{
    STKI_TRY(stki_decode_masks(dataset, operation->field, operation->also, failure));
    STKI_TRY(stki_members_list(&made->members, *dataset, operation, &made->state->arena, failure));
    STKI_TRY(start(made, find_fusable(*dataset, operation, &made->members), failure));
    made->boxes_have_moved = stki_boxes_have_moved(*dataset);
    STKI_TRY(add_fields(made, failure));
    stki_stage *stage = &made->stage;
    for (size_t word = 0; word < STKI_OLD_SETTINGS; word++) {
        stage->settings = stki_combine(stage->settings, operation->old_settings[word]);
    }
    for (int64_t index = 0; index < operation->keypoint_pairs.count; index++) {
        stage->settings = stki_fingerprint_number(
            stage->settings, ((const double *)operation->keypoint_pairs.items)[index]);
    }
    stage->flags |= operation->flags & STKI_OP_RANDOM ? STKI_STAGE_RANDOM : 0U;
    return add_step(made, *dataset, operation, failure);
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
    STKI_TRY(finish(&made, dataset, fill_draft(&made, dataset, operation, failure)));
    *dataset = stki_warn_if_unaligned(*dataset);
    return STK_OK;
}

stk_status stki_image_declare(stk_dataset **dataset, const char *field, const stki_image *image,
                              stki_failure *failure)
{
    stki_member only = {stk_ds_field(*dataset, field)->name, .input = image->format, .boxes = -1};
    draft made = {.stage = {.kind = "as_image"},
                  .state = calloc(1, sizeof *made.state),
                  .members = {&only, 1}};
    if (!made.state) {
        return stki_fail_memory(failure);
    }
    stk_status status = stki_member_describe(&only, image, &made.state->arena, failure);
    status = status == STK_OK ? start(&made, NULL, failure) : status;
    status = status == STK_OK ? add_fields(&made, failure) : status;
    return finish(&made, dataset, status);
}
