/* The builder of blend. exec/stream.c takes the turns. The weights stay out of the fingerprint, so
 * that they may change at a resume. */
#include <inttypes.h>
#include <math.h>

#include <stoker/tokens.h>

#include "lib/base/options.h"
#include "pipeline/chain/reorder.h"

typedef struct blend_arguments {
    stki_list datasets;
    stki_list weights;
    stki_list starts;
    int64_t interpolate;
} blend_arguments;

static int64_t count_phases(const blend_arguments *given)
{
    return given->starts.items ? given->starts.count : 1;
}

/* The sum of the first `count` weights of a phase. */
static double sum_weights(const blend_arguments *given, int64_t phase, int64_t count)
{
    const double *weights = (const double *)given->weights.items + phase * given->datasets.count;
    double sum = 0;
    for (int64_t part = 0; part < count; part++) {
        sum += weights[part] >= 0 ? weights[part] : NAN;
    }
    return sum;
}

static stk_status check_schedule(const blend_arguments *given, stki_failure *failure)
{
    const double *starts = given->starts.items;
    int64_t count = given->datasets.count;
    if (!given->datasets.items || !given->weights.items || count < 1 || count_phases(given) < 1 ||
        given->weights.count != stki_multiply_capped(count, count_phases(given))) {
        return stki_fail(failure, STK_E_INVALID,
                         "it needs at least one dataset, and in each phase a weight for each");
    }
    for (int64_t phase = 0; phase < count_phases(given); phase++) {
        double total = sum_weights(given, phase, count);
        if (!(total > 0 && isfinite(total))) {
            return stki_fail(failure, STK_E_INVALID,
                             "weights must be finite and not negative, and in each phase one must "
                             "be above zero");
        }
        if (starts && !(phase == 0 ? starts[0] == 0
                                   : starts[phase] > starts[phase - 1] && starts[phase] < 0x1p53 &&
                                         starts[phase] == floor(starts[phase]))) {
            return stki_fail(failure, STK_E_INVALID,
                             "starts must be whole numbers that rise from 0");
        }
    }
    return STK_OK;
}

static stk_status name_source(stk_call *call, void *state)
{
    int32_t *source = stk_call_output(call, 0, NULL);
    if (source) {
        *source = (int32_t)(intptr_t)state;
    }
    return source ? STK_OK : STK_E_NOMEM;
}

/* An endless form of the dataset, whose samples carry its number. */
static stk_dataset *make_part(stk_dataset *dataset, int64_t number)
{
    static const stk_field source = {sizeof source, "source", .dtype = STK_I32};
    const stki_stage stage = {
        .kind = "source",
        .name = "blend",
        .outputs = (const stk_field *const[]){&source, NULL},
        .state = (void *)(intptr_t)number, /* NOLINT(performance-no-int-to-ptr): it is no address */
        .run = name_source,
    };
    stk_dataset *part = stki_ds_stage(stk_ds_ref(dataset), &stage);
    return dataset->traits.positions == STK_LENGTH_ENDLESS ? part
                                                           : stk_ds_repeat(part, STK_FOREVER);
}

static stk_status set_shares(stk_dataset *node, const blend_arguments *given, int64_t number,
                             stki_failure *failure)
{
    int64_t phases = count_phases(given);
    int64_t *starts = stki_arena_zeroed(&node->arena, (size_t)phases, sizeof *starts);
    double *shares = stki_arena_zeroed(&node->arena, 2 * (size_t)phases, sizeof *shares);
    if (!starts || !shares) {
        return stki_fail_memory(failure);
    }
    const double *weights = given->weights.items;
    for (int64_t phase = 0; phase < phases; phase++) {
        double total = sum_weights(given, phase, given->datasets.count);
        starts[phase] = phase > 0 ? (int64_t)((const double *)given->starts.items)[phase] : 0;
        shares[phase] = weights[phase * given->datasets.count + number] / total;
        shares[phases + phase] = sum_weights(given, phase, number) / total;
    }
    node->blending = (stki_blending){
        phases, starts, shares, shares + phases, given->interpolate != 0, number > 1};
    node->traits.is_stream = node->traits.is_elastic_stream = true;
    node->settings = stki_combine_text(0, "blend");
    return STK_OK;
}

/* Packed rows have more fields than rows of token files, so this is the usual mistake. */
static stk_status check_fields(const blend_arguments *given, int64_t having, int64_t lacking,
                               stki_failure *failure)
{
    stk_dataset *const *datasets = given->datasets.items;
    for (int32_t at = 0; at < datasets[having]->field_count; at++) {
        const char *name = datasets[having]->fields[at].name;
        if (!stk_ds_field(datasets[lacking], name)) {
            return stki_fail(failure, STK_E_INVALID,
                             "dataset %" PRId64 " has the field \"%s\", and dataset %" PRId64
                             " does not; keep the fields that they share with select",
                             having, name, lacking);
        }
    }
    return STK_OK;
}

static stk_status add_part(stk_dataset **blend, const blend_arguments *given, int64_t number,
                           stki_failure *failure)
{
    stk_dataset *dataset = ((stk_dataset *const *)given->datasets.items)[number];
    STKI_TRY(stki_need_positions(dataset, failure));
    if (dataset->traits.positions == 0) {
        return stki_fail(failure, STK_E_INVALID, "dataset %" PRId64 " is empty", number);
    }
    STKI_TRY(check_fields(given, number, 0, failure));
    STKI_TRY(check_fields(given, 0, number, failure));
    stk_dataset *part = make_part(dataset, number);
    if (number == 0 || part->error) {
        stk_ds_release(*blend);
        *blend = part;
        return stki_node_check(part, failure);
    }
    stk_status status = stki_node_push_pair(blend, STKI_NODE_BLEND, part, failure);
    stk_ds_release(part);
    return status == STK_OK ? set_shares(*blend, given, number, failure) : status;
}

static stk_status build(stk_dataset **blend, void *arguments, stki_failure *failure)
{
    const blend_arguments *given = arguments;
    STKI_TRY(check_schedule(given, failure));
    for (int64_t number = 0; number < given->datasets.count; number++) {
        STKI_TRY(add_part(blend, given, number, failure));
    }
    if (given->datasets.count > 1 && stki_node_has_filter(*blend)) {
        *blend = stki_ds_warn(*blend, "a sample that a filter drops still takes its turn, so that "
                                      "dataset gets less than its weight; filter before pack, or "
                                      "raise the weight");
    }
    const stk_field *tokens = stk_ds_field(*blend, "tokens");
    if (tokens && tokens->ndim > 0 && tokens->shape[0] == STK_DIM_ANY) {
        *blend =
            stki_ds_warn(*blend, "the weights are shares of the samples, whose lengths differ; "
                                 "for shares of the tokens, blend rows of one length");
    }
    return STK_OK;
}

const stki_definition stki_def_blend = {
    "blend",
    "Takes turns among datasets for ever, by weights that may change, and adds the field source",
    (const stki_param[]){
        {STKI_PARAM(blend_arguments, datasets, PIPELINES), "The parts, with the same fields",
         .is_required = true},
        {STKI_PARAM(blend_arguments, weights, NUMBERS),
         "One for each part; with starts, those of each phase in turn", .is_required = true},
        {STKI_PARAM(blend_arguments, starts, NUMBERS),
         "The sample of all ranks at which each phase starts; the first is 0"},
        {STKI_PARAM(blend_arguments, interpolate, BOOLEAN),
         "Move in a straight line from each phase's weights to those of the next"},
        {0},
    },
    STKI_ARGUMENTS(blend_arguments),
    .is_source = true,
    .build = build,
};

stk_dataset *stk_ds_blend(stk_dataset *const *datasets, const double *weights, int32_t count,
                          const stk_blend_opts *given)
{
    stk_blend_opts opts;
    stki_failure failure;
    if (STKI_LOAD_OPTIONS(&opts, given, &failure) != STK_OK) {
        return stki_ds_release_parts(stki_ds_fail(NULL, "blend", &failure), datasets, count);
    }
    blend_arguments arguments = {
        {datasets, count}, {weights, 0}, {opts.starts, opts.phase_count}, opts.interpolate};
    arguments.weights.count =
        stki_multiply_capped(stki_max(count, 0), stki_max(count_phases(&arguments), 0));
    return stki_ds_release_parts(stki_ds_invoke(NULL, &stki_def_blend, &arguments), datasets,
                                 count);
}
