/* A net's tensors, as the state_dict of the matching PyTorch module has them. */
#include "lib/base/options.h"
#include "lib/train/trainer/checkpoint.h"
#include "lib/train/trainer/trainer.h"

static const char *name_in(stki_bundle *bundle, const stki_layer *layer, const char *tensor)
{
    const char *name = stki_arena_format(&bundle->arena, "%s.%s", layer->info.name, tensor);
    bundle->lacks_memory |= !name;
    return name;
}

/* PyTorch reads this counter only if the momentum is None. */
static void add_counter(stki_bundle *bundle, const stki_layer *layer)
{
    static const int64_t zero = 0;
    stki_bundle_tensor(bundle, (stki_stored_tensor){name_in(bundle, layer, "num_batches_tracked"),
                                                    "I64", &zero, 0, sizeof zero, .data = &zero});
}

static void rename_tensor(stki_bundle *bundle, const stki_layer *layer, int place, const char *name)
{
    for (size_t index = 0; index < bundle->file.tensor_count; index++) {
        stki_stored_tensor *stored = &bundle->file.tensors[index];
        if (stored->shape == layer->tensors[place]->shape) {
            stored->name = name_in(bundle, layer, name);
        }
    }
}

/* nn.LSTM has the same order of gates, and adds up two biases. */
static void convert_lstm(stki_bundle *bundle, const stki_layer *layer)
{
    const stk_tensor *bias = &layer->tensors[STKI_BIAS]->tensor;
    rename_tensor(bundle, layer, STKI_WEIGHT, "weight_ih_l0");
    rename_tensor(bundle, layer, STKI_RECURRENT, "weight_hh_l0");
    rename_tensor(bundle, layer, STKI_BIAS, "bias_ih_l0");
    const void *zeros = stki_arena_zeroed(&bundle->arena, 1, bias->bytes);
    stki_bundle_tensor(bundle,
                       (stki_stored_tensor){name_in(bundle, layer, "bias_hh_l0"), "F32",
                                            bias->shape, 1, (int64_t)bias->bytes, .data = zeros});
}

static stk_status export_bundle(stk_net *net, stki_bundle *bundle, const char *path,
                                const stk_export_opts *given, stki_failure *failure)
{
    stk_export_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given, failure));
    STKI_TRY(stki_need_planned(net, failure));
    if (!path || opts.flags) {
        return stki_fail(failure, STK_E_INVALID, "`path` is NULL, or `flags` is not 0");
    }
    /* The counters are the widest, so they go first. */
    for (int32_t index = 0; index < net->layer_count; index++) {
        if (net->layers[index]->kind == STKI_BATCH_NORM) {
            add_counter(bundle, net->layers[index]);
        }
    }
    STKI_TRY(stki_set_bundle(net, STKI_NET_TENSORS, bundle, failure));
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_layer *layer = net->layers[index];
        /* With peepholes the names stay, so that nn.LSTM refuses what it would get wrong. */
        if (layer->kind == STKI_LSTM && !layer->tensors[STKI_PEEPHOLE]) {
            convert_lstm(bundle, layer);
        }
    }
    stki_bundle_text(bundle, "format", "pt");
    return bundle->lacks_memory ? stki_fail_memory(failure)
                                : stki_safetensors_write(path, &bundle->file, failure);
}

stk_status stk_net_export(stk_net *net, const char *path, const stk_export_opts *opts,
                          stk_error **error)
{
    stki_failure failure;
    stki_bundle bundle = {0};
    stk_status status = export_bundle(net, &bundle, path, opts, &failure);
    stki_bundle_free(&bundle);
    return stki_file_error(status, &failure, path, error);
}
