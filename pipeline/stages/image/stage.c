#include "pipeline/stages/image/stage.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/fingerprint.h"
#include "pipeline/stages/image/render.h"
#include "pipeline/stages/image/split.h"

enum {
    /* An axis this short is taken for the channels when nothing else says which they are. */
    MOST_INFERRED_CHANNELS = 4,
    MOST_CHANNELS = 1 << 12
};

/* ---- Shapes ---- */

static stki_image image_of(const stki_pixel_format *format, const int64_t *shape, void *data)
{
    const int64_t *sides = format->layout == STK_CHW && !format->flat ? shape + 1 : shape;
    return (stki_image){.data = data, .height = sides[0], .width = sides[1], .format = *format};
}

/* A flat image uses only the first two. */
static void shape_of(const stki_image *image, int64_t shape[3])
{
    bool channels_first = image->format.layout == STK_CHW && !image->format.flat;
    shape[channels_first ? 0 : 2] = image->format.channels;
    shape[channels_first ? 1 : 0] = image->height;
    shape[channels_first ? 2 : 1] = image->width;
}

/* ---- Running ---- */

static uint8_t *take_scratch(const stki_image *image, stk_call *call)
{
    int64_t each = image->format.channels * (int64_t)stk_dtype_size(image->format.dtype);
    return stk_call_scratch(call, (size_t)stki_multiply_capped(image->height * image->width, each));
}

static stk_status run_passes(stk_call *call, const stki_augment *state, bool is_split)
{
    const stki_value *input = stki_call_value(call, 0);
    stki_image image = image_of(&state->input, input->shape, input->data);
    image.row_stride = input->row_stride;
    if (stki_min(image.height, image.width) < 1 ||
        stki_max(image.height, image.width) > STKI_MAX_SIDE) {
        return stki_fail(stki_call_failure(call), STK_E_DATA,
                         "the image is %lldx%lld; each side must be from 1 to %d",
                         (long long)image.width, (long long)image.height, STKI_MAX_SIDE);
    }
    const stki_operation *next = state->operations;
    const stki_operation *end = next + state->count;
    do {
        stki_pass pass;
        STKI_TRY(stki_pass_resolve(&pass, image.height, image.width, &next, end, call));
        if (is_split && pass.normalization) {
            return stki_pass_write_unfinished(&pass, &image, &state->kernels, call);
        }
        const stki_operation *retouched = next;
        while (retouched < end && stki_operation_retouches(retouched)) {
            retouched++;
        }
        stki_image result = {
            .height = pass.view.rows.size,
            .width = pass.view.columns.size,
            .format = pass.normalization ? pass.normalization->format : image.format,
        };
        int64_t shape[3];
        shape_of(&result, shape);
        result.data =
            retouched == end ? stk_call_output(call, 0, shape) : take_scratch(&result, call);
        if (!result.data) {
            return STK_E_NOMEM;
        }
        STKI_TRY(stki_pass_render(&pass, &image, &result, next == end, &state->kernels, call));
        for (; next < retouched; next++) {
            stki_image_retouch(&result, next, call);
        }
        image = result;
    } while (next < end);
    return STK_OK;
}

static stk_status run(stk_call *call, void *state)
{
    return run_passes(call, state, false);
}

static stk_status run_first_part(stk_call *call, void *state)
{
    return run_passes(call, state, true);
}

/* ---- Building ---- */

static bool split(const void *state, const stk_field *output, stki_finish *finish)
{
    const stki_pixel_format format = {.layout = output->content, .flat = output->ndim == 2};
    const stki_image result = image_of(&format, output->shape, NULL);
    return stki_augment_split(state, &result, finish);
}

const stki_augment *stki_augment_of(const stki_stage *stage)
{
    return stage && stage->run == run ? stage->state : NULL;
}

static stk_status describe(const stk_field *field, int32_t layout, uint32_t flags,
                           stki_image *image, stki_failure *failure)
{
    bool flat = field->ndim == 2;
    stki_pixel_format format = {
        .dtype = field->dtype,
        .layout = layout,
        .channels = flat ? 1 : field->shape[layout == STK_CHW ? 0 : 2],
        .flat = flat,
    };
    if (format.channels < 1 || format.channels > MOST_CHANNELS) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" needs a fixed number of channels, from 1 to %d", field->name,
                         MOST_CHANNELS);
    }
    format.bgr = (flags & STK_FIELD_BGR) && format.channels >= STKI_RGB;
    *image = image_of(&format, field->shape, NULL);
    return STK_OK;
}

static stk_status need_pixels(const stk_dataset *dataset, const char *name, const stk_field **field,
                              stki_failure *failure)
{
    STKI_TRY(stki_ds_need_field(dataset, name, field, failure));
    if ((*field)->content == STK_CONTENT_ENCODED_IMAGE) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" holds image files; decode them with stk_ds_decode_image()",
                         name);
    }
    if ((*field)->content == STK_CONTENT_TEXT || (*field)->ndim < 2 || (*field)->ndim > 3) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" does not hold pixels, which have two or three axes", name);
    }
    return STK_OK;
}

stk_status stki_augment_input(const stk_dataset *dataset, const char *field, stki_image *image,
                              stki_failure *failure)
{
    const stk_field *found;
    STKI_TRY(need_pixels(dataset, field, &found, failure));
    int32_t layout = found->content == STK_CHW ? STK_CHW : STK_HWC;
    if (found->content == STK_CONTENT_PLAIN && found->ndim == 3) {
        bool first = found->shape[0] >= 1 && found->shape[0] <= MOST_INFERRED_CHANNELS;
        bool last = found->shape[2] >= 1 && found->shape[2] <= MOST_INFERRED_CHANNELS;
        if (first == last) {
            return stki_fail(failure, STK_E_INVALID,
                             "the shape of field \"%s\" does not show which axis holds the "
                             "channels; declare that with stk_ds_as_image()",
                             field);
        }
        layout = first ? STK_CHW : STK_HWC;
    }
    return describe(found, layout, found->flags, image, failure);
}

static void destroy(void *opaque)
{
    stki_augment *state = opaque;
    free(state->owned);
    free(state);
}

static stk_dataset *fail_memory(stk_dataset *dataset, const char *builder)
{
    stki_failure failure;
    (void)stki_fail_memory(&failure);
    return stki_ds_fail(dataset, builder, &failure);
}

/* `stage` has its kind, settings, flags and state. */
static stk_dataset *add_stage(stk_dataset *dataset, stki_stage stage, const char *field,
                              const stki_image *result)
{
    int64_t shape[3];
    shape_of(result, shape);
    const stk_field output = {
        .struct_size = sizeof output,
        .name = field,
        .shape = shape,
        .ndim = result->format.flat ? 2 : 3,
        .dtype = result->format.dtype,
        .content = result->format.layout,
        .flags = result->format.bgr ? STK_FIELD_BGR : 0,
    };
    stage.name = "augment";
    stage.inputs = (const char *const[]){field, NULL};
    stage.outputs = (const stk_field *const[]){&output, NULL};
    stage.run = run;
    stage.destroy = destroy;
    stage.split = split;
    stage.run_first_part = run_first_part;
    return stki_ds_stage(dataset, &stage);
}

static stki_augment *new_state(const stki_pixel_format *input, size_t count)
{
    stki_augment *state = malloc(sizeof *state + count * sizeof *state->operations);
    if (state) {
        *state =
            (stki_augment){.kernels = stki_image_kernels_choose(), .input = *input, .count = count};
    }
    return state;
}

static uint64_t hash_format(uint64_t hash, const stki_pixel_format *format)
{
    return stki_combine(stki_combine(hash, (uint64_t)format->layout), format->bgr);
}

static uint64_t hash_step(const stki_augment_step *step)
{
    const stki_operation *operation = &step->operation;
    uint64_t hash = hash_format(step->settings, &step->input.format);
    hash = stki_combine(hash, (uint64_t)operation->height);
    hash = stki_combine(hash, (uint64_t)operation->width);
    hash = stki_combine(hash, (uint64_t)operation->padding);
    hash = stki_combine(hash, (uint64_t)operation->direction);
    hash = stki_fingerprint_number(hash, operation->probability);
    for (size_t change = 0; change < STKI_JITTERS; change++) {
        hash = stki_fingerprint_number(hash, operation->jitter[change]);
    }
    return stki_region_limits_hash(hash, &operation->limits);
}

static bool draws(const stki_operation *operation)
{
    return operation->kind == STKI_OP_RESIZED_CROP || operation->kind == STKI_OP_RANDOM_CROP ||
           operation->kind == STKI_OP_FLIP || stki_operation_retouches(operation);
}

stk_dataset *stki_augment_add(stk_dataset *dataset, const stki_augment_step *step)
{
    const stki_stage *previous = stki_ds_previous_stage(dataset);
    const stki_augment *earlier = stki_augment_of(previous);
    if (earlier && strcmp(previous->inputs[0], step->field) != 0) {
        earlier = NULL;
    }
    size_t inherited = earlier ? earlier->count : 0;
    stki_augment *state = new_state(earlier ? &earlier->input : &step->input.format, inherited + 1);
    if (!state) {
        free(step->owned);
        return fail_memory(dataset, step->name);
    }
    stki_stage stage = {.kind = step->name,
                        .settings = hash_step(step),
                        .flags = draws(&step->operation) ? STKI_STAGE_RANDOM : 0,
                        .state = state};
    if (earlier) {
        stage.flags |= STKI_STAGE_ABSORBS_PREVIOUS | (previous->flags & STKI_STAGE_RANDOM);
        memcpy(state->operations, earlier->operations, inherited * sizeof *state->operations);
    }
    state->operations[inherited] = step->operation;
    state->operations[inherited].salt = stki_ds_next_salt(dataset, step->name);
    state->owned = step->owned;
    stki_image result = step->input;
    stki_operation_describe(&step->operation, &result);
    return add_stage(dataset, stage, step->field, &result);
}

static stk_status check_declaration(const stk_dataset *dataset, const char *name, int32_t layout,
                                    uint32_t flags, stki_image *image, stki_failure *failure)
{
    const stk_field *field;
    STKI_TRY(need_pixels(dataset, name, &field, failure));
    if (layout != STK_HWC && layout != STK_CHW) {
        return stki_fail(failure, STK_E_INVALID, "the layout must be STK_HWC or STK_CHW");
    }
    if (flags & ~(uint32_t)STK_FIELD_BGR) {
        return stki_fail(failure, STK_E_INVALID, "unknown flags");
    }
    return describe(field, layout, flags, image, failure);
}

/* A stage with no operations, which those that follow absorb. */
stk_dataset *stk_ds_as_image(stk_dataset *dataset, const char *field, int32_t layout,
                             uint32_t flags)
{
    stki_failure failure;
    stki_image image;
    if (check_declaration(dataset, field, layout, flags, &image, &failure) != STK_OK) {
        return stki_ds_fail(dataset, "as_image", &failure);
    }
    stki_stage stage = {.kind = "as_image", .settings = hash_format(0, &image.format)};
    stage.state = new_state(&image.format, 0);
    return stage.state ? add_stage(dataset, stage, field, &image)
                       : fail_memory(dataset, stage.kind);
}
