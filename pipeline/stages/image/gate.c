/* with_probability and one_of, which let chance decide about the image stages before them. Each is
 * a step that does nothing itself, and puts a gate on those steps. */
#include <math.h>

#include "pipeline/chain/node.h"
#include "pipeline/stages/image/fused.h"

enum {
    MOST_GOVERNED = 1024
};

typedef struct chance {
    int32_t count;
    double probability;
    stki_list weights;
} chance;

bool stki_step_runs(const stki_fused_step *step, const stk_call *call)
{
    for (const stki_gate *gate = step->gate; gate; gate = gate->inner) {
        stki_random random = stki_call_random_for(call, gate->salt);
        double draw = stki_random_uniform(&random);
        if (draw < gate->low || draw >= gate->high) {
            return false;
        }
    }
    return true;
}

/* A stage counts as one with all that it governs. This is the first step of the one that ends just
 * before step `end`. */
static int32_t start_of(const stki_fused *state, int32_t end)
{
    return end - 1 - state->steps[end - 1].governed_count;
}

static stk_status find_governed(const stk_dataset *dataset, int32_t count, const stki_fused **state,
                                int32_t *first, stki_failure *failure)
{
    const stki_stage *previous = stki_ds_previous_stage(dataset);
    *state = stki_fused_of(previous);
    *first = *state ? (*state)->step_count : 0;
    int32_t found = 0;
    for (; found<count && * first> 0; found++) {
        *first = start_of(*state, *first);
    }
    if (!*state || found < count) {
        return stki_fail(failure, STK_E_INVALID,
                         "it must come directly after %d %s on the pixels of one field, and "
                         "there %s %d",
                         count, count == 1 ? "stage" : "stages", found == 1 ? "is" : "are", found);
    }
    for (int32_t index = *first; index < (*state)->step_count; index++) {
        const stki_operation *operation = (*state)->steps[index].operation;
        if (operation->normalization || (operation->flags & STKI_OP_DECODER_CROPS)) {
            return stki_fail(failure, STK_E_INVALID, "%s cannot be left to chance",
                             operation->normalization ? operation->kind : "decoding");
        }
    }
    return STK_OK;
}

/* The dataset as it was before its last `count` stages. */
static const stk_dataset *before_stages(const stk_dataset *node, int32_t count)
{
    for (; count > 0; node = node->input) {
        count -= node->kind == STKI_NODE_STAGE;
    }
    return node;
}

static bool fits(int64_t side, int64_t declared)
{
    return declared == STK_DIM_ANY || side == declared;
}

/* Fails unless the steps from `begin` to `end`, by themselves, turn that field of `input` into
 * what the chain declares after all the governed steps. */
static stk_status check_size(const stk_dataset *input, const stk_dataset *output,
                             const stki_fused *state, int32_t field, int32_t begin, int32_t end,
                             stki_failure *failure)
{
    const char *name = state->fields[field].name;
    stki_image image;
    stki_image declared;
    STKI_TRY(stki_image_of_field(input, name, &image, failure));
    STKI_TRY(stki_image_of_field(output, name, &declared, failure));
    for (const stki_fused_step *step = &state->steps[begin]; step < &state->steps[end]; step++) {
        const stki_operation *operation = step->operation;
        for (int32_t place = 0; operation->geometry && place < step->field_count; place++) {
            if (step->fields[place] == field && operation->describe) {
                STKI_TRY(operation->describe(operation->arguments, &image, failure));
            }
        }
    }
    if (!fits(image.height, declared.height) || !fits(image.width, declared.width)) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" is to be %lldx%lld, and would be so only by chance", name,
                         (long long)declared.width, (long long)declared.height);
    }
    return STK_OK;
}

/* Lets the steps from `begin` to `end` of the dataset's newest stage run if `gate` opens. */
static stk_status add_gate(const stk_dataset *dataset, int32_t begin, int32_t end, stki_gate gate,
                           stki_failure *failure)
{
    /* Nobody else has this stage yet, so it may still change. */
    stki_fused *state = dataset->source.stage.state;
    const stki_fused_step *own = &state->steps[state->step_count - 1];
    const stk_dataset *input = before_stages(dataset, own->governed_count + 1);
    for (const stki_fused_step *step = own - own->governed_count; step < own; step++) {
        /* A run of steps on one field needs one check. */
        if (step + 1 == own || step[1].fields[0] != step->fields[0]) {
            STKI_TRY(check_size(input, dataset, state, step->fields[0], begin, end, failure));
        }
    }
    gate.salt = own->operation->salt;
    for (stki_fused_step *step = &state->steps[begin]; step < &state->steps[end]; step++) {
        gate.inner = step->gate;
        step->gate = stki_arena_copy(&state->arena, &gate, sizeof gate);
        if (!step->gate) {
            return stki_fail_memory(failure);
        }
    }
    return STK_OK;
}

/* Adds the step, which governs those from `*first` up to `*end`. */
static stk_status add_step(stk_dataset **dataset, const char *kind, int32_t count,
                           uint64_t settings, int32_t *first, int32_t *end, stki_failure *failure)
{
    const stki_fused *earlier;
    STKI_TRY(find_governed(*dataset, count, &earlier, first, failure));
    *end = earlier->step_count;
    const stki_operation operation = {
        .kind = kind,
        .flags = STKI_OP_RANDOM | STKI_OP_ONLY_PICKS,
        .field = earlier->fields[earlier->steps[*end - 1].fields[0]].name,
        .settings = stki_combine(settings, (uint64_t)count),
    };
    STKI_TRY(stki_image_add(dataset, &operation, failure));
    if ((*dataset)->error) {
        return (*dataset)->error->status;
    }
    stki_fused *state = (*dataset)->source.stage.state;
    if (state->step_count != *end + 1) {
        return stki_fail(failure, STK_E_INVALID, "put it before the select that drops a field");
    }
    state->steps[*end].governed_count = *end - *first;
    return STK_OK;
}

static stk_status build_with_probability(stk_dataset **dataset, void *arguments,
                                         stki_failure *failure)
{
    const chance *given = arguments;
    int32_t first;
    int32_t end;
    STKI_TRY(add_step(dataset, "with_probability", given->count,
                      stki_fingerprint_number(0, given->probability), &first, &end, failure));
    /* An empty run of steps stands for leaving them out, whose result is checked too. */
    STKI_TRY(add_gate(*dataset, end, end, (stki_gate){0}, failure));
    return add_gate(*dataset, first, end, (stki_gate){.high = given->probability}, failure);
}

/* Of the first `count` choices. */
static double total_weight(const chance *given, int32_t count)
{
    const double *weights = given->weights.items;
    double total = 0;
    for (int32_t index = 0; index < count; index++) {
        total += !weights ? 1 : weights[index] >= 0 ? weights[index] : NAN;
    }
    return total;
}

static stk_status build_one_of(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const chance *given = arguments;
    if (given->weights.items && given->weights.count != given->count) {
        return stki_fail(failure, STK_E_INVALID, "there are %lld weights for %d stages",
                         (long long)given->weights.count, given->count);
    }
    const double total = total_weight(given, given->count);
    if (!isnormal(total)) {
        return stki_fail(failure, STK_E_INVALID,
                         "weights must be finite, not negative, and not all zero");
    }
    uint64_t settings = 0;
    for (int32_t choice = 1; choice < given->count; choice++) {
        settings = stki_fingerprint_number(settings, total_weight(given, choice) / total);
    }
    int32_t first;
    int32_t end;
    STKI_TRY(add_step(dataset, "one_of", given->count, settings, &first, &end, failure));
    for (int32_t choice = given->count; choice > 0; choice--) {
        const stki_gate gate = {.low = total_weight(given, choice - 1) / total,
                                .high = total_weight(given, choice) / total};
        int32_t begin = start_of((*dataset)->source.stage.state, end);
        STKI_TRY(add_gate(*dataset, begin, end, gate, failure));
        end = begin;
    }
    return STK_OK;
}

const stki_definition stki_def_with_probability = {
    "with_probability",
    "Applies the image stage before it only by chance.",
    (const stki_param[]){
        {STKI_PARAM(chance, probability, NUMBER), "The chance that it is applied.",
         .is_required = true, .most = 1},
        {STKI_PARAM(chance, count, INTEGER), "How many stages before it are applied or not as one.",
         .number = 1, .least = 1, .most = MOST_GOVERNED},
        {0},
    },
    STKI_ARGUMENTS(chance),
    .build = build_with_probability,
};

const stki_definition stki_def_one_of = {
    "one_of",
    "Applies just one of the image stages before it, drawn at random.",
    (const stki_param[]){
        {STKI_PARAM(chance, count, INTEGER), "How many stages before it are the choices.",
         .is_required = true, .least = 1, .most = MOST_GOVERNED},
        {STKI_PARAM(chance, weights, NUMBERS),
         "How likely each is, in order; by default, equally."},
        {0},
    },
    STKI_ARGUMENTS(chance),
    .build = build_one_of,
};
