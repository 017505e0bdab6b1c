/* Builders of the layers that read a batch's fields: inputs and losses. */
#include <math.h>

#include "lib/base/arith.h"
#include "lib/train/net/graph.h"

static stk_input_opts begin_input(stki_draft *draft, stk_net *net, stki_layer_kind kind,
                                  const char *field, const stk_input_opts *given)
{
    bool sparse = kind == STKI_SPARSE_INPUT;
    bool has_steps = !sparse && kind != STKI_DENSE_INPUT;
    stk_input_opts opts;
    stki_draft_begin(draft, net, kind, field, NULL, 0, 0);
    STKI_DRAFT_OPTIONS(draft, &opts, given);
    stki_draft_flags(draft, opts.flags,
                     sparse      ? STK_INPUT_IGNORE_UNKNOWN
                     : has_steps ? STK_INPUT_SEGMENTS
                                 : 0);
    stki_draft_field(draft, STKI_FIELD_DATA, field, sparse ? "_values" : "");
    if (opts.length_field) {
        STKI_DEMAND(draft, has_steps, "only tokens and sequences have a length field");
        stki_draft_field(draft, STKI_FIELD_LENGTH, opts.length_field, "");
    }
    if (opts.flags & STK_INPUT_SEGMENTS) {
        stki_draft_field(draft, STKI_FIELD_SEGMENTS, "segments", "");
    }
    return opts;
}

stk_value stk_net_input(stk_net *net, const char *field, int32_t ndim, const int64_t *shape,
                        const stk_input_opts *opts)
{
    stki_draft draft;
    begin_input(&draft, net, STKI_DENSE_INPUT, field, opts);
    if (ndim < 0 || (ndim > 0 && !shape)) {
        STKI_DEMAND(&draft, false, "it needs a shape");
        return stki_draft_end(&draft);
    }
    int64_t count = 1;
    for (int32_t axis = 0; axis < ndim; axis++) {
        stki_draft_size(&draft, "an axis", shape[axis]);
        count = stki_multiply_capped(count, shape[axis]);
    }
    draft.layer->shape = ndim == 3 ? (stki_shape){STKI_IMAGE, shape[0], shape[1], shape[2], NULL}
                                   : (stki_shape){STKI_VECTOR, count, 1, 1, NULL};
    return stki_draft_end(&draft);
}

stk_value stk_net_sparse_input(stk_net *net, const char *name, int64_t columns,
                               const stk_input_opts *opts)
{
    stki_draft draft;
    uint64_t flags = begin_input(&draft, net, STKI_SPARSE_INPUT, name, opts).flags;
    stki_draft_size(&draft, "the columns", columns);
    stki_draft_field(&draft, STKI_FIELD_INDICES, name, "_indices");
    stki_draft_field(&draft, STKI_FIELD_OFFSETS, name, "_offsets");
    draft.layer->ignores_unknown = flags & STK_INPUT_IGNORE_UNKNOWN;
    draft.layer->shape = (stki_shape){STKI_SPARSE, columns, 1, 1, NULL};
    return stki_draft_end(&draft);
}

static stk_value add_steps(stk_net *net, stki_layer_kind kind, const char *field, stki_shape shape,
                           const stk_input_opts *opts)
{
    stki_draft draft;
    begin_input(&draft, net, kind, field, opts);
    stki_draft_size(&draft, "the greatest length", shape.height);
    stki_draft_size(&draft, "the width", shape.channels);
    shape.packing = stki_draft_take(&draft, 1, sizeof *shape.packing);
    draft.layer->shape = shape;
    return stki_draft_end(&draft);
}

stk_value stk_net_token_input(stk_net *net, const char *field, int64_t max_length,
                              const stk_input_opts *opts)
{
    return add_steps(net, STKI_TOKEN_INPUT, field,
                     (stki_shape){STKI_TOKENS, 1, max_length, 1, NULL}, opts);
}

stk_value stk_net_sequence_input(stk_net *net, const char *field, int64_t max_length, int64_t width,
                                 const stk_input_opts *opts)
{
    return add_steps(net, STKI_SEQUENCE_INPUT, field,
                     (stki_shape){STKI_SEQUENCE, width, max_length, 1, NULL}, opts);
}

static void add_loss(stk_net *net, stki_layer_kind kind, const char *name, stk_value input,
                     const char *field, const stk_loss_opts *given)
{
    bool by_step = kind == STKI_TOKEN_LOSS;
    input = by_step ? input : stki_net_flattened(net, input, name);
    stki_draft draft;
    stk_loss_opts opts;
    stki_draft_begin(&draft, net, kind, name, &input, 1, by_step ? STKI_SEQUENCE : STKI_VECTOR);
    STKI_DRAFT_OPTIONS(&draft, &opts, given);
    STKI_DEMAND(&draft, isfinite(opts.weight), "the weight must be finite");
    stki_draft_field(&draft, STKI_FIELD_DATA, field, "");
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_layer *other = net->layers[index];
        STKI_DEMAND(&draft, by_step ? !stki_is_loss(other) : other->kind != STKI_TOKEN_LOSS,
                    "a token loss is a mean over tokens, so it must be the only loss, but the net "
                    "has '%s' already",
                    other->info.name);
    }
    if (kind == STKI_SOFTMAX_LOSS || by_step) {
        STKI_DEMAND(&draft, draft.layer->shape.channels >= 2, "it needs at least two classes");
    }
    if (kind == STKI_SOFTMAX_LOSS) {
        stki_draft_field(&draft, STKI_FIELD_OTHER_LABEL, "other_label", "");
        stki_draft_field(&draft, STKI_FIELD_LABEL_WEIGHT, "label_weight", "");
    }
    draft.layer->loss_weight = opts.weight != 0 ? opts.weight : 1;
    draft.layer->shape = (stki_shape){.form = STKI_NOTHING};
    if (stki_draft_end(&draft) != STK_NO_VALUE && !by_step) {
        stk_net_keep(net, input);
    }
}

void stk_net_softmax_loss(stk_net *net, const char *name, stk_value scores, const char *label_field,
                          const stk_loss_opts *opts)
{
    add_loss(net, STKI_SOFTMAX_LOSS, name, scores, label_field, opts);
}

void stk_net_squared_loss(stk_net *net, const char *name, stk_value prediction,
                          const char *target_field, const stk_loss_opts *opts)
{
    add_loss(net, STKI_SQUARED_LOSS, name, prediction, target_field, opts);
}

void stk_net_sigmoid_loss(stk_net *net, const char *name, stk_value scores,
                          const char *target_field, const stk_loss_opts *opts)
{
    add_loss(net, STKI_SIGMOID_LOSS, name, scores, target_field, opts);
}

void stk_net_token_loss(stk_net *net, const char *name, stk_value scores, const char *target_field,
                        const stk_loss_opts *opts)
{
    add_loss(net, STKI_TOKEN_LOSS, name, scores, target_field, opts);
}
