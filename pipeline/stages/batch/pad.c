/* Padding to a fixed length, which is a stage, and the collations, which the batch carries out. */
#include <stoker/pad.h>

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/fill.h"
#include "pipeline/chain/schema.h"
#include "pipeline/fingerprint.h"
#include "pipeline/stages/image/pixels.h"

typedef struct pad_arguments {
    const char *field;
    int64_t length;
    stk_pad_opts opts;
} pad_arguments;

#define FIELD STKI_PARAM(pad_arguments, field, TEXT), "The field to pad", .is_required = true
#define LENGTH_FIELD                                                                               \
    STKI_OPTION(pad_arguments, length_field, TEXT),                                                \
        "The field that gets each sample's own length", .text = "length"
#define VALUE STKI_OPTION(pad_arguments, value, NUMBER), "What to pad with"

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

static stk_status describe(padding *pad, const stk_dataset *dataset, const pad_arguments *given,
                           stki_failure *failure)
{
    const stk_pad_opts *opts = &given->opts;
    STKI_TRY(need_axis(dataset, given->field, &pad->field, failure));
    if (opts->size_field && stk_ds_field(dataset, opts->size_field)) {
        return stki_fail(failure, STK_E_INVALID, "there is a field \"%s\" already",
                         opts->size_field);
    }
    if (!opts->size_field && stk_ds_field(dataset, opts->length_field)) {
        return stki_fail(failure, STK_E_INVALID,
                         "there is a field \"%s\" already; set length_field", opts->length_field);
    }
    if (!encode_value(opts->value, pad->field->dtype, pad->collation.fill)) {
        return stki_fail(failure, STK_E_INVALID, "the value is not a %s",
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

static stk_status build_pad_to(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const pad_arguments *given = arguments;
    padding pad = {.length = given->length};
    STKI_TRY(describe(&pad, *dataset, given, failure));
    if (given->opts.multiple != 0 || given->opts.size_field) {
        return stki_fail(failure, STK_E_INVALID, "a %s is for pad_to_longest",
                         given->opts.size_field ? "size_field" : "multiple");
    }
    /* The state, and after it the output's shape. */
    padding *state = malloc(sizeof pad + (size_t)pad.field->ndim * sizeof(int64_t));
    if (!state) {
        return stki_fail_memory(failure);
    }
    *state = pad;
    int64_t *shape = memcpy(state + 1, pad.field->shape, (size_t)pad.field->ndim * sizeof *shape);
    shape[0] = pad.length;
    stk_field padded = *pad.field;
    padded.shape = shape;
    const stk_field lengths = {sizeof lengths, given->opts.length_field, .dtype = STK_I64};
    const stki_stage stage = {
        .kind = "pad_to",
        .name = "pad",
        .settings = stki_fingerprint_number(0, given->opts.value),
        .inputs = (const char *const[]){given->field, NULL},
        .outputs = (const stk_field *const[]){&padded, &lengths, NULL},
        .state = state,
        .run = run_pad_to,
        .destroy = free,
    };
    *dataset = stki_ds_stage(*dataset, &stage);
    return STK_OK;
}

const stki_definition stki_def_pad_to = {
    "pad_to",
    "Cuts or pads the first axis of a field, at its end",
    (const stki_param[]){
        {FIELD},
        {STKI_PARAM(pad_arguments, length, INTEGER), "The new length", .is_required = true,
         .least = 1, .most = INFINITY},
        {LENGTH_FIELD},
        {VALUE},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(pad_arguments),
    .build = build_pad_to,
};

stk_dataset *stk_ds_pad_to(stk_dataset *dataset, const char *field, int64_t length,
                           const stk_pad_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_pad_to,
                         &(pad_arguments){.field = field, .length = length}, opts);
}

static stk_status run_length(stk_call *call, void *state)
{
    (void)state;
    return give_length(call, 0, stki_call_value(call, 0)->shape[0]);
}

/* The state is the number of the axis that has the height. */
static stk_status run_size(stk_call *call, void *state)
{
    int64_t *size = stk_call_output(call, 0, NULL);
    if (!size) {
        return STK_E_NOMEM;
    }
    memcpy(size, stki_call_value(call, 0)->shape + *(const int *)state, 2 * sizeof *size);
    return STK_OK;
}

static stk_status add_collation(stk_dataset **dataset, stki_collation given, stki_failure *failure)
{
    const stk_field *field;
    STKI_TRY(need_axis(*dataset, given.field, &field, failure));
    STKI_TRY(stki_node_push(dataset, STKI_NODE_COLLATE, failure));
    stk_dataset *node = *dataset;
    stki_collation *collation = &node->collation;
    *collation = given;
    collation->field = field->name;
    node->settings = stki_combine_text(stki_combine_text(0, "collate"), field->name);
    if (collation->offsets_field) {
        node->settings = stki_combine_text(node->settings, collation->offsets_field);
        collation->offsets_field = stki_arena_text(&node->arena, collation->offsets_field);
        return collation->offsets_field ? STK_OK : stki_fail_memory(failure);
    }
    return STK_OK;
}

static stk_status build_pad_to_longest(stk_dataset **dataset, void *arguments,
                                       stki_failure *failure)
{
    const pad_arguments *given = arguments;
    padding pad = {0};
    STKI_TRY(describe(&pad, *dataset, given, failure));
    stk_field lengths = {sizeof lengths, given->opts.length_field, .dtype = STK_I64};
    stki_stage stage = {
        .kind = "pad_to_longest",
        .name = "pad",
        .settings = stki_fingerprint_number((uint64_t)pad.collation.multiple, given->opts.value),
        .inputs = (const char *const[]){given->field, NULL},
        .outputs = (const stk_field *const[]){&lengths, NULL},
        .run = run_length,
    };
    if (given->opts.size_field) {
        static const int axes[] = {0, 1};
        static const int64_t two_sides[] = {2};
        stki_image image;
        STKI_TRY(stki_image_of_field(*dataset, given->field, &image, failure));
        lengths =
            (stk_field){sizeof lengths, given->opts.size_field, two_sides, 1, .dtype = STK_I64};
        stage.state = (void *)&axes[image.format.layout == STK_CHW && !image.format.flat];
        stage.run = run_size;
    }
    *dataset = stki_ds_stage(*dataset, &stage);
    return add_collation(dataset, pad.collation, failure);
}

const stki_definition stki_def_pad_to_longest = {
    "pad_to_longest",
    "Has each batch pad a field to the largest of its rows",
    (const stki_param[]){
        {FIELD},
        {LENGTH_FIELD},
        {VALUE},
        {STKI_OPTION(pad_arguments, multiple, INTEGER),
         "Rounds the first axis up to a multiple of this", .most = INFINITY},
        {STKI_OPTION(pad_arguments, size_field, TEXT),
         "For pixels, the field that gets each image's height and width, in place of length_field"},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(pad_arguments),
    .build = build_pad_to_longest,
};

stk_dataset *stk_ds_pad_to_longest(stk_dataset *dataset, const char *field,
                                   const stk_pad_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_pad_to_longest, &(pad_arguments){.field = field}, opts);
}

typedef struct ragged_arguments {
    const char *const *fields;
    const char *offsets;
    stk_ragged_opts opts;
} ragged_arguments;

static stk_status build_ragged(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const ragged_arguments *given = arguments;
    if (!given->fields || !*given->fields || !given->offsets || !*given->offsets) {
        return stki_fail(failure, STK_E_INVALID,
                         "it needs at least one field, and a name for the offsets");
    }
    for (const char *const *field = given->fields; *field; field++) {
        const stki_collation collation = {.field = *field, .offsets_field = given->offsets};
        STKI_TRY(add_collation(dataset, collation, failure));
    }
    return STK_OK;
}

const stki_definition stki_def_ragged = {
    "ragged",
    "Has each batch join the rows of fields end to end",
    (const stki_param[]){
        {STKI_PARAM(ragged_arguments, fields, NAMES),
         "Fields that are equally long within a sample", .is_required = true},
        {STKI_PARAM(ragged_arguments, offsets, TEXT), "The field that gets where each row starts",
         .is_required = true},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(ragged_arguments),
    .build = build_ragged,
};

stk_dataset *stk_ds_ragged(stk_dataset *dataset, const char *const *fields, const char *offsets,
                           const stk_ragged_opts *opts)
{
    ragged_arguments arguments = {.fields = fields, .offsets = offsets};
    return stki_ds_build(dataset, &stki_def_ragged, &arguments, opts);
}
