/* Padding to a fixed length, which is a stage, and the collations, which the batch carries out. */
#include <stoker/pad.h>

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/options.h"
#include "pipeline/chain/schema.h"
#include "pipeline/fingerprint.h"
#include "pipeline/stages/fill.h"

typedef struct padding {
    stki_collation collation;
    const stk_field *field; /* of the input, which outlives the stage */
    int64_t length;
} padding;

static bool encode_integer(double value, stk_dtype dtype, unsigned char *element)
{
    size_t size = stk_dtype_size(dtype);
    bool is_signed = dtype == STK_I8 || dtype == STK_I16 || dtype == STK_I32 || dtype == STK_I64;
    /* Beyond 2^53 a double no longer says which integer was meant. */
    int bits = dtype == STK_BOOL ? 1 : (int)stki_min((int64_t)size * 8 - is_signed, DBL_MANT_DIG);
    double limit = (double)(INT64_C(1) << bits);
    if (!(value < limit && value >= (is_signed ? -limit : 0)) || value != trunc(value)) {
        return false;
    }
    int64_t whole = (int64_t)value;
    size_t skipped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof whole - size : 0;
    memcpy(element, (const unsigned char *)&whole + skipped, size);
    return true;
}

static bool encode_value(double value, stk_dtype dtype, unsigned char *element)
{
    if (dtype == STK_F64) {
        memcpy(element, &value, sizeof value);
    } else if (dtype == STK_F32) {
        float narrow = (float)value;
        memcpy(element, &narrow, sizeof narrow);
    } else if (dtype == STK_F16 || dtype == STK_BF16) {
        return value == 0;
    } else {
        return encode_integer(value, dtype, element);
    }
    return true;
}

static stk_status need_axis(const stk_dataset *dataset, const char *name, const stk_field **field,
                            stki_failure *failure)
{
    STKI_TRY(stki_node_check_samples(dataset, failure));
    STKI_TRY(stki_ds_need_field(dataset, name, field, failure));
    return (*field)->ndim > 0 ? STK_OK
                              : stki_fail(failure, STK_E_INVALID, "field \"%s\" is a scalar", name);
}

static stk_status describe(padding *pad, stk_pad_opts *opts, const stk_dataset *dataset,
                           const char *name, const stk_pad_opts *given, stki_failure *failure)
{
    STKI_TRY(STKI_LOAD_OPTIONS(opts, given, failure));
    STKI_TRY(need_axis(dataset, name, &pad->field, failure));
    opts->length_field = opts->length_field ? opts->length_field : "length";
    if (stk_ds_field(dataset, opts->length_field)) {
        return stki_fail(failure, STK_E_INVALID,
                         "there is a field \"%s\" already; set length_field", opts->length_field);
    }
    if (opts->multiple < 0 || !encode_value(opts->value, pad->field->dtype, pad->collation.fill)) {
        return stki_fail(failure, STK_E_INVALID,
                         "the multiple is negative, or the value is not a %s",
                         stk_dtype_name(pad->field->dtype));
    }
    pad->collation.field = pad->field->name;
    pad->collation.multiple = stki_max(opts->multiple, 1);
    return STK_OK;
}

static stk_status give_length(stk_call *call, int32_t output, int64_t length)
{
    int64_t *target = stk_call_output(call, output, NULL);
    if (!target) {
        return STK_E_NOMEM;
    }
    *target = length;
    return STK_OK;
}

static stk_status run_pad_to(stk_call *call, void *state)
{
    const padding *pad = state;
    const stki_value *input = stki_call_value(call, 0);
    size_t shape_bytes = (size_t)pad->field->ndim * sizeof *input->shape;
    int64_t *shape = stk_call_scratch(call, shape_bytes);
    if (!shape) {
        return STK_E_NOMEM;
    }
    memcpy(shape, input->shape, shape_bytes);
    int64_t kept = shape[0] = stki_min(shape[0], pad->length);
    size_t kept_bytes = (size_t)stki_shape_bytes(pad->field, shape);
    shape[0] = pad->length;
    unsigned char *output = stk_call_output(call, 0, shape);
    if (!output) {
        return STK_E_NOMEM;
    }
    size_t element = stk_dtype_size(pad->field->dtype);
    size_t missing_bytes = (size_t)stki_shape_bytes(pad->field, shape) - kept_bytes;
    stki_fill(mempcpy(output, input->data, kept_bytes), pad->collation.fill, element,
              missing_bytes / element);
    return give_length(call, 1, kept);
}

stk_dataset *stk_ds_pad_to(stk_dataset *dataset, const char *field, int64_t length,
                           const stk_pad_opts *given)
{
    stki_failure failure;
    stk_pad_opts opts;
    padding pad = {.length = length};
    stk_status status = describe(&pad, &opts, dataset, field, given, &failure);
    if (status == STK_OK && (length < 1 || opts.multiple > 0)) {
        status =
            stki_fail(&failure, STK_E_INVALID, "it needs a length of at least 1, and no multiple");
    }
    /* The state, and after it the output's shape. */
    padding *state =
        status == STK_OK ? malloc(sizeof pad + (size_t)pad.field->ndim * sizeof(int64_t)) : NULL;
    if (!state) {
        (void)(status == STK_OK ? stki_fail_memory(&failure) : status);
        return stki_ds_fail(dataset, "pad_to", &failure);
    }
    *state = pad;
    int64_t *shape = memcpy(state + 1, pad.field->shape, (size_t)pad.field->ndim * sizeof *shape);
    shape[0] = length;
    stk_field padded = *pad.field;
    padded.shape = shape;
    const stk_field lengths = {sizeof lengths, opts.length_field, .dtype = STK_I64};
    const stki_stage stage = {
        .kind = "pad_to",
        .name = "pad",
        .settings = stki_fingerprint_number(0, opts.value),
        .inputs = (const char *const[]){field, NULL},
        .outputs = (const stk_field *const[]){&padded, &lengths, NULL},
        .state = state,
        .run = run_pad_to,
        .destroy = free,
    };
    return stki_ds_stage(dataset, &stage);
}

static stk_status run_length(stk_call *call, void *state)
{
    (void)state;
    return give_length(call, 0, stki_call_value(call, 0)->shape[0]);
}

static stk_status build_collation(stk_dataset *node, const void *arguments, stki_failure *failure)
{
    stki_collation *collation = &node->collation;
    const stk_field *field;
    *collation = *(const stki_collation *)arguments;
    STKI_TRY(need_axis(node->input, collation->field, &field, failure));
    collation->field = field->name;
    node->settings = stki_combine_text(stki_combine_text(0, "collate"), field->name);
    if (collation->offsets_field) {
        node->settings = stki_combine_text(node->settings, collation->offsets_field);
        collation->offsets_field = stki_arena_text(&node->arena, collation->offsets_field);
        return collation->offsets_field ? STK_OK : stki_fail_memory(failure);
    }
    return STK_OK;
}

stk_dataset *stk_ds_pad_to_longest(stk_dataset *dataset, const char *field,
                                   const stk_pad_opts *given)
{
    stki_failure failure;
    stk_pad_opts opts;
    padding pad = {0};
    if (describe(&pad, &opts, dataset, field, given, &failure) != STK_OK) {
        return stki_ds_fail(dataset, "pad_to_longest", &failure);
    }
    const stk_field lengths = {sizeof lengths, opts.length_field, .dtype = STK_I64};
    const stki_stage stage = {
        .kind = "pad_to_longest",
        .name = "pad",
        .settings = stki_fingerprint_number((uint64_t)pad.collation.multiple, opts.value),
        .inputs = (const char *const[]){field, NULL},
        .outputs = (const stk_field *const[]){&lengths, NULL},
        .run = run_length,
    };
    return stki_node_build(stki_ds_stage(dataset, &stage), STKI_NODE_COLLATE, stage.kind,
                           build_collation, &pad.collation);
}

stk_dataset *stk_ds_ragged(stk_dataset *dataset, const char *const *fields, const char *offsets,
                           const stk_ragged_opts *opts)
{
    stki_failure failure;
    stk_ragged_opts loaded;
    if (STKI_LOAD_OPTIONS(&loaded, opts, &failure) != STK_OK) {
        return stki_ds_fail(dataset, "ragged", &failure);
    }
    if (!fields || !*fields || !offsets || !*offsets) {
        stki_failure_set(&failure, STK_E_INVALID, 0,
                         "it needs at least one field, and a name for the offsets");
        return stki_ds_fail(dataset, "ragged", &failure);
    }
    for (; *fields; fields++) {
        const stki_collation collation = {.field = *fields, .offsets_field = offsets};
        dataset =
            stki_node_build(dataset, STKI_NODE_COLLATE, "ragged", build_collation, &collation);
    }
    return dataset;
}
