/* Mixup and CutMix. A stage on each sample adds the label fields, and a batch stage mixes. */
#include <stoker/mixup.h>

#include <math.h>
#include <string.h>

#include "kernels/image/blend.h"
#include "lib/base/arith.h"
#include "lib/base/beta.h"
#include "pipeline/chain/schema.h"
#include "pipeline/fingerprint.h"

#define OTHER_LABEL "other_label"
#define LABEL_WEIGHT "label_weight"

enum {
    PIXELS,
    OTHER_LABELS,
    WEIGHTS
};

typedef struct mixing {
    const char *fields[STKI_BATCH_STAGE_FIELDS];
    const char *kind;
    double blend_alpha; /* either may be 0, to leave that method out */
    double cut_alpha;
    double skip_probability;
    int64_t planes; /* these describe a row, for cutting */
    int64_t height;
    int64_t width;
} mixing;

static float cut(const mixing *mix, unsigned char *first, unsigned char *second, int64_t bytes,
                 stki_random *random)
{
    double side = sqrt(1 - stki_random_beta(random, mix->cut_alpha));
    int64_t half_height = (int64_t)(side * (double)mix->height) / 2;
    int64_t half_width = (int64_t)(side * (double)mix->width) / 2;
    int64_t centre_y = stki_random_below(random, mix->height);
    int64_t centre_x = stki_random_below(random, mix->width);
    int64_t top = stki_max(centre_y - half_height, 0);
    int64_t left = stki_max(centre_x - half_width, 0);
    int64_t height = stki_min(centre_y + half_height, mix->height) - top;
    int64_t width = stki_min(centre_x + half_width, mix->width) - left;
    int64_t pixel = bytes / (mix->planes * mix->height * mix->width);
    for (int64_t plane = 0; plane < mix->planes; plane++) {
        for (int64_t line = top; line < top + height; line++) {
            int64_t offset = ((plane * mix->height + line) * mix->width + left) * pixel;
            stki_swap_bytes(first + offset, second + offset, (size_t)(width * pixel));
        }
    }
    return (float)(1 - (double)(height * width) / (double)(mix->height * mix->width));
}

static unsigned char *row_of(const stk_tensor *tensor, int64_t row)
{
    return (unsigned char *)tensor->data + (size_t)row * (tensor->bytes / (size_t)tensor->shape[0]);
}

static void mix_rows(const void *settings, const stk_tensor *tensors, int64_t valid_rows,
                     stki_random *random)
{
    const mixing *mix = settings;
    const stk_tensor *pixels = &tensors[PIXELS];
    const stk_tensor *labels = &tensors[OTHER_LABELS];
    size_t bytes = pixels->bytes / (size_t)pixels->shape[0];
    for (int64_t row = 0, partner = valid_rows - 1; row < partner; row++, partner--) {
        bool skips = stki_random_uniform(random) < mix->skip_probability;
        bool prefers_cut = stki_random_below(random, 2);
        if (skips) {
            continue;
        }
        float weight;
        if (mix->cut_alpha > 0 && (prefers_cut || mix->blend_alpha == 0)) {
            weight = cut(mix, row_of(pixels, row), row_of(pixels, partner), (int64_t)bytes, random);
        } else {
            weight = (float)stki_random_beta(random, mix->blend_alpha);
            stki_blend_pair(row_of(pixels, row), row_of(pixels, partner),
                            bytes / stk_dtype_size(pixels->dtype), pixels->dtype, weight);
        }
        stki_swap_bytes(row_of(labels, row), row_of(labels, partner),
                        stk_dtype_size(labels->dtype));
        ((float *)tensors[WEIGHTS].data)[row] = ((float *)tensors[WEIGHTS].data)[partner] = weight;
    }
}

/* Until it is mixed, a row is its own partner. */
static stk_status start_labels(stk_call *call, void *state)
{
    (void)state;
    const stk_tensor *label = stk_call_input(call, 0);
    void *other = stk_call_output(call, 0, NULL);
    float *weight = stk_call_output(call, 1, NULL);
    if (!other || !weight) {
        return STK_E_NOMEM;
    }
    memcpy(other, label->data, label->bytes);
    *weight = 1;
    return STK_OK;
}

static stk_status describe_pixels(mixing *mix, const stk_field *field, stki_failure *failure)
{
    if (!stki_field_is_fixed(field) || stki_shape_bytes(field, field->shape) == 0) {
        return stki_fail(failure, STK_E_INVALID, "field \"%s\" needs a fixed shape", field->name);
    }
    stk_dtype dtype = field->dtype;
    if (mix->blend_alpha > 0 && dtype != STK_U8 && dtype != STK_F16 && dtype != STK_BF16 &&
        dtype != STK_F32) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "%s cannot be blended", stk_dtype_name(dtype));
    }
    if (mix->cut_alpha == 0) {
        return STK_OK;
    }
    bool is_planar = field->ndim == 3 && field->content == STK_CONTENT_IMAGE_CHW;
    if (!is_planar && field->ndim != 2 &&
        !(field->ndim == 3 && field->content == STK_CONTENT_IMAGE_HWC)) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" is not known to be an image; see stk_ds_as_image()",
                         field->name);
    }
    mix->planes = is_planar ? field->shape[0] : 1;
    mix->height = field->shape[is_planar];
    mix->width = field->shape[is_planar + 1];
    return STK_OK;
}

static stk_status add_batch_stage(stk_dataset **dataset, const mixing *given, stki_failure *failure)
{
    STKI_TRY(stki_node_push(dataset, STKI_NODE_BATCH_STAGE, failure));
    stk_dataset *node = *dataset;
    mixing *mix = stki_arena_copy(&node->arena, given, sizeof *mix);
    if (!mix) {
        return stki_fail_memory(failure);
    }
    const stk_field *field;
    STKI_TRY(stki_ds_need_field(node->input, mix->fields[PIXELS], &field, failure));
    STKI_TRY(describe_pixels(mix, field, failure));
    mix->fields[PIXELS] = field->name;
    node->batch_stage = (stki_batch_stage){mix->kind, mix->fields, mix_rows, mix};
    node->salt = stki_combine_text(0, mix->kind);
    node->settings =
        stki_fingerprint_number(stki_combine_text(node->salt, field->name), mix->blend_alpha);
    node->settings = stki_fingerprint_number(node->settings, mix->cut_alpha);
    node->settings = stki_fingerprint_number(node->settings, mix->skip_probability);
    return STK_OK;
}

typedef struct mix_arguments {
    const char *field;
    double alpha;
    stk_mixup_opts opts;
} mix_arguments;

static stk_status check(const stk_dataset *dataset, const mix_arguments *given,
                        const stk_field **label, stki_failure *failure)
{
    STKI_TRY(stki_ds_need_field(dataset, given->opts.label_field, label, failure));
    if (dataset->schedule.batch_size == 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "it pairs the rows of a batch; put it after batch");
    }
    if ((*label)->ndim != 0 || stk_ds_field(dataset, OTHER_LABEL) ||
        stk_ds_field(dataset, LABEL_WEIGHT)) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "it needs a scalar label that is not mixed already; to use both methods, "
                         "set other_alpha");
    }
    return given->alpha > 0 ? STK_OK : stki_fail(failure, STK_E_INVALID, "alpha must be above 0");
}

static stk_status add_mixing(stk_dataset **dataset, bool cuts, const mix_arguments *given,
                             stki_failure *failure)
{
    const char *kind = cuts ? "cutmix" : "mixup";
    const stk_field *label;
    STKI_TRY(check(*dataset, given, &label, failure));
    const stk_field other = {sizeof other, OTHER_LABEL, .dtype = label->dtype};
    const stk_field weight = {sizeof weight, LABEL_WEIGHT, .dtype = STK_F32};
    const stki_stage labels = {
        .kind = kind,
        .name = "batch",
        .inputs = (const char *const[]){label->name, NULL},
        .outputs = (const stk_field *const[]){&other, &weight, NULL},
        .run = start_labels,
    };
    const mixing mix = {
        .fields = {given->field, OTHER_LABEL, LABEL_WEIGHT, NULL},
        .kind = kind,
        .blend_alpha = cuts ? given->opts.other_alpha : given->alpha,
        .cut_alpha = cuts ? given->alpha : given->opts.other_alpha,
        .skip_probability = given->opts.skip_probability,
    };
    *dataset = stki_node_add_stage(*dataset, &labels);
    return add_batch_stage(dataset, &mix, failure);
}

static stk_status build_mixup(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    return add_mixing(dataset, false, arguments, failure);
}

static stk_status build_cutmix(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    return add_mixing(dataset, true, arguments, failure);
}

static const stki_param params[] = {
    {STKI_PARAM(mix_arguments, field, TEXT), "The field to mix", .text = "image"},
    {STKI_PARAM(mix_arguments, alpha, NUMBER), "Weights are drawn from Beta(alpha, alpha)",
     .number = 1, .most = STKI_LARGEST_ALPHA},
    {STKI_OPTION(mix_arguments, label_field, TEXT), "The scalar field with the label",
     .text = "label"},
    {STKI_OPTION(mix_arguments, skip_probability, NUMBER),
     "The chance that a pair is left as it is", .most = 1},
    {STKI_OPTION(mix_arguments, other_alpha, NUMBER),
     "If set, half of the pairs get the other method, with this alpha", .most = STKI_LARGEST_ALPHA},
    {0},
};

const stki_definition stki_def_mixup = {
    "mixup", "Blends pairs of rows of a batch, and adds other_label and label_weight", params,
    STKI_ARGUMENTS_WITH_OPTS(mix_arguments), .build = build_mixup};

const stki_definition stki_def_cutmix = {
    "cutmix",
    "Swaps a rectangle between pairs of rows of a batch, and adds the same fields as mixup", params,
    STKI_ARGUMENTS_WITH_OPTS(mix_arguments), .build = build_cutmix};

stk_dataset *stk_ds_mixup(stk_dataset *dataset, const char *field, double alpha,
                          const stk_mixup_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_mixup, &(mix_arguments){.field = field, .alpha = alpha},
                         opts);
}

stk_dataset *stk_ds_cutmix(stk_dataset *dataset, const char *field, double alpha,
                           const stk_mixup_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_cutmix,
                         &(mix_arguments){.field = field, .alpha = alpha}, opts);
}
