/* Mixup and CutMix. A stage on each sample adds the label fields, and a batch stage mixes. */
#include <stoker/mixup.h>

#include <stdlib.h>
#include <string.h>

#include <stoker/classes.h>

#include "lib/base/distributions.h"
#include "lib/base/element.h"
#include "pipeline/chain/schema.h"
#include "pipeline/fingerprint.h"
#include "pipeline/stages/batch/mix_rows.h"
#include "pipeline/stages/image/followers.h"

#define OTHER_LABEL "other_label"
#define LABEL_WEIGHT "label_weight"
#define TARGET "target"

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

static stk_status describe_pixels(stki_mixing *mix, const stk_field *field, stki_failure *failure)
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

static void warn_of_annotations(stk_dataset **dataset, const char *kind, const char *image)
{
    const stk_field *follower;
    stki_failure ignored;
    if (stki_find_follower(*dataset, image, NULL, &follower, &ignored) == STK_OK && follower) {
        *dataset = stki_ds_warn(*dataset, "%s mixes \"%s\" but not \"%s\", which will not match it",
                                kind, image, follower->name);
    }
}

static stk_status add_batch_stage(stk_dataset **dataset, const char *kind, const stki_mixing *given,
                                  stki_failure *failure)
{
    STKI_TRY(stki_node_push(dataset, STKI_NODE_BATCH_STAGE, failure));
    stk_dataset *node = *dataset;
    stki_mixing *mix = stki_arena_copy(&node->arena, given, sizeof *mix);
    if (!mix) {
        return stki_fail_memory(failure);
    }
    const stk_field *field;
    STKI_TRY(stki_ds_need_field(node->input, mix->fields[STKI_MIXED_PIXELS], &field, failure));
    STKI_TRY(describe_pixels(mix, field, failure));
    mix->fields[STKI_MIXED_PIXELS] = field->name;
    mix->kernels = stki_augment_kernels_choose();
    node->batch_stage = (stki_batch_stage){kind, mix->fields, stki_mix_rows, mix};
    node->salt = stki_combine_text(0, kind);
    node->settings =
        stki_fingerprint_number(stki_combine_text(node->salt, field->name), mix->blend_alpha);
    node->settings = stki_fingerprint_number(node->settings, mix->cut_alpha);
    node->settings = stki_fingerprint_number(node->settings, mix->skip_probability);
    if (mix->is_for_batch) {
        node->settings = stki_fingerprint_number(node->settings, mix->cut_probability);
    }
    warn_of_annotations(dataset, kind, field->name);
    return STK_OK;
}

typedef struct mix_arguments {
    const char *field;
    double alpha;
    stk_mixup_opts opts;
} mix_arguments;

static stk_status check(const stk_dataset *dataset, const char *label_field,
                        const stk_field **label, stki_failure *failure)
{
    STKI_TRY(stki_ds_need_field(dataset, label_field, label, failure));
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
    return STK_OK;
}

static stk_status add_mixing(stk_dataset **dataset, bool cuts, const mix_arguments *given,
                             stki_failure *failure)
{
    const char *kind = cuts ? "cutmix" : "mixup";
    const stk_field *label;
    STKI_TRY(check(*dataset, given->opts.label_field, &label, failure));
    if (!(given->alpha > 0)) {
        return stki_fail(failure, STK_E_INVALID, "alpha must be above 0");
    }
    const stk_field other = {sizeof other, OTHER_LABEL, .dtype = label->dtype};
    const stk_field weight = {sizeof weight, LABEL_WEIGHT, .dtype = STK_F32};
    const stki_stage labels = {
        .kind = kind,
        .name = "batch",
        .inputs = (const char *const[]){label->name, NULL},
        .outputs = (const stk_field *const[]){&other, &weight, NULL},
        .run = start_labels,
    };
    const stki_mixing mix = {
        .fields = {given->field, OTHER_LABEL, LABEL_WEIGHT, NULL},
        .blend_alpha = cuts ? given->opts.other_alpha : given->alpha,
        .cut_alpha = cuts ? given->alpha : given->opts.other_alpha,
        .skip_probability = given->opts.skip_probability,
    };
    *dataset = stki_node_add_stage(*dataset, &labels);
    return add_batch_stage(dataset, kind, &mix, failure);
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

/* ---- timm's ---- */

enum {
    MOST_CLASSES = 1 << 24
};

typedef struct timm_mixup {
    const char *field;
    const char *label_field;
    int64_t classes;
    double smoothing;
    double mixup_alpha;
    double cutmix_alpha;
    double probability;
    double switch_probability;
} timm_mixup;

typedef struct smoothing {
    int64_t classes;
    float others;
    float own;
} smoothing;

static stk_status start_targets(stk_call *call, void *state)
{
    const smoothing *how = state;
    const stk_tensor *label = stk_call_input(call, 0);
    const double number = (double)stki_element_load(label->data, 0, label->dtype);
    if (!(number >= 0 && number < (double)how->classes) || number != (double)(int64_t)number) {
        return stki_fail(stki_call_failure(call), STK_E_DATA,
                         "the label is %.15g, and with %lld classes it must be a whole number from "
                         "0 to %lld",
                         number, (long long)how->classes, (long long)how->classes - 1);
    }
    float *target = stk_call_output(call, 2, NULL);
    if (!target) {
        return STK_E_NOMEM;
    }
    for (int64_t index = 0; index < how->classes; index++) {
        target[index] = how->others;
    }
    target[(int64_t)number] = how->own;
    return start_labels(call, NULL);
}

static stk_status add_targets(stk_dataset **dataset, const timm_mixup *given, stki_failure *failure)
{
    const stk_field *label;
    STKI_TRY(check(*dataset, given->label_field, &label, failure));
    if (stk_ds_field(*dataset, TARGET)) {
        return stki_fail(failure, STK_E_INVALID,
                         "it adds the field \"" TARGET "\", so rename the one that is there");
    }
    smoothing *how = malloc(sizeof *how);
    if (!how) {
        return stki_fail_memory(failure);
    }
    const double others = given->smoothing / (double)given->classes;
    *how = (smoothing){given->classes, (float)others, (float)(1 - given->smoothing + others)};
    const stk_field other = {sizeof other, OTHER_LABEL, .dtype = label->dtype};
    const stk_field weight = {sizeof weight, LABEL_WEIGHT, .dtype = STK_F32};
    const stk_field target = {sizeof target, TARGET, &given->classes, 1, .dtype = STK_F32};
    const stki_stage targets = {
        .kind = "timm_mixup",
        .name = "batch",
        .settings = stki_fingerprint_number((uint64_t)given->classes, given->smoothing),
        .inputs = (const char *const[]){label->name, NULL},
        .outputs = (const stk_field *const[]){&other, &weight, &target, NULL},
        .state = how,
        .run = start_targets,
        .destroy = free,
    };
    *dataset = stki_node_add_stage(*dataset, &targets);
    return STK_OK;
}

static stk_status build_timm(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    timm_mixup *given = arguments;
    if (given->mixup_alpha == 0 && given->cutmix_alpha == 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "mixup_alpha or cutmix_alpha must be above 0; to have only the smoothed "
                         "targets, set probability to 0");
    }
    given->classes = given->classes ? given->classes : stk_ds_class_count(*dataset);
    if (given->classes < 1) {
        return stki_fail(failure, STK_E_INVALID,
                         "the source does not say how many classes there are; give classes");
    }
    STKI_TRY(add_targets(dataset, given, failure));
    const stki_mixing mix = {
        .fields = {given->field, OTHER_LABEL, LABEL_WEIGHT, TARGET, NULL},
        .blend_alpha = given->mixup_alpha,
        .cut_alpha = given->cutmix_alpha,
        .skip_probability = 1 - given->probability,
        .is_for_batch = true,
        .cut_probability = given->switch_probability,
    };
    return add_batch_stage(dataset, "timm_mixup", &mix, failure);
}

const stki_definition stki_def_timm_mixup = {
    "timm_mixup",
    "Mixes a whole batch with one weight, by MixUp or CutMix, as timm does for DeiT. It adds the "
    "dense field target, and the same fields as mixup",
    (const stki_param[]){
        {STKI_PARAM(timm_mixup, field, TEXT), "The field to mix", .text = "image"},
        {STKI_PARAM(timm_mixup, label_field, TEXT), "The scalar field with the label",
         .text = "label"},
        {STKI_PARAM(timm_mixup, classes, INTEGER),
         "The length of a target; by default, the source's number of classes",
         .most = MOST_CLASSES},
        {STKI_PARAM(timm_mixup, smoothing, NUMBER), "The share of a target that is spread evenly",
         .number = 0.1, .most = 1},
        {STKI_PARAM(timm_mixup, mixup_alpha, NUMBER), "The alpha of MixUp, or 0 for none",
         .number = 0.8, .most = STKI_LARGEST_ALPHA},
        {STKI_PARAM(timm_mixup, cutmix_alpha, NUMBER), "The alpha of CutMix, or 0 for none",
         .number = 1, .most = STKI_LARGEST_ALPHA},
        {STKI_PARAM(timm_mixup, probability, NUMBER), "The chance that a batch is mixed",
         .number = 1, .most = 1},
        {STKI_PARAM(timm_mixup, switch_probability, NUMBER),
         "The chance of CutMix, if both methods are on", .number = 0.5, .most = 1},
        {0},
    },
    STKI_ARGUMENTS(timm_mixup),
    .build = build_timm,
};
