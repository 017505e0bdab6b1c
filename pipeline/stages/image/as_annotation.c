/* Declares that a field holds masks, boxes or keypoints, which then follow their image. */
#include <string.h>

#include "pipeline/chain/schema.h"

enum {
    CORNERS,
    CORNER_AND_SIZE,
    CENTER_AND_SIZE
};

static const stki_choice box_formats[] = {
    {"xyxy", CORNERS}, {"xywh", CORNER_AND_SIZE}, {"cxcywh", CENTER_AND_SIZE}, {0}};

typedef struct annotation {
    const char *field;
    const char *const *per_box;
    int32_t format;
    int64_t values; /* of one keypoint */
} annotation;

/* ---- Masks ---- */

static stk_status build_mask(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const char *name = ((const annotation *)arguments)->field;
    const stk_field *field;
    STKI_TRY(stki_ds_need_field(*dataset, name, &field, failure));
    bool is_file = field->ndim == 1 && field->dtype == STK_U8 && field->content != STK_CONTENT_TEXT;
    if (!is_file && field->ndim != 2 && field->ndim != 3) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" holds neither image files nor pixels, which have two or "
                         "three axes",
                         name);
    }
    if (field->ndim == 3 &&
        (field->content == STK_CONTENT_IMAGE_HWC || field->content == STK_CONTENT_IMAGE_CHW) &&
        field->shape[field->content == STK_CONTENT_IMAGE_CHW ? 0 : 2] != 1) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" holds colours; declare it a mask before it is decoded, so "
                         "that it decodes to its indices",
                         name);
    }
    return stki_schema_mark(dataset, name, is_file ? STK_CONTENT_ENCODED_MASK : STK_CONTENT_MASK,
                            field->flags & STK_FIELD_PER_BOX, failure);
}

/* ---- Coordinates ---- */

/* Gives the input as rows of `width` numbers. Returns NULL if the call has failed. */
static float *copy_as_rows(stk_call *call, int64_t width, int64_t *count)
{
    const stk_tensor *input = stk_call_input(call, 0);
    int64_t numbers = (int64_t)(input->bytes / sizeof(float));
    *count = numbers / width;
    if (numbers % width != 0) {
        stki_failure_set(stki_call_failure(call), STK_E_DATA, 0,
                         "field \"%s\" has %lld numbers, which is not a multiple of %lld",
                         input->name, (long long)numbers, (long long)width);
        return NULL;
    }
    float *rows = stk_call_output(call, 0, (int64_t[]){*count, width});
    return rows ? memcpy(rows, input->data, input->bytes) : NULL;
}

static stk_status run_boxes(stk_call *call, void *state)
{
    int32_t format = ((const stki_choice *)state)->value;
    int64_t count;
    float *box = copy_as_rows(call, 4, &count);
    if (!box) {
        return stki_call_failure(call)->status;
    }
    for (; format != CORNERS && count > 0; count--, box += 4) {
        for (int axis = 0; axis < 2; axis++) {
            float start = box[axis];
            float size = box[axis + 2];
            box[axis] = format == CENTER_AND_SIZE ? start - size / 2 : start;
            box[axis + 2] = start + (format == CENTER_AND_SIZE ? size / 2 : size);
        }
    }
    return STK_OK;
}

static stk_status run_keypoints(stk_call *call, void *state)
{
    int64_t count;
    return copy_as_rows(call, *(const int64_t *)state, &count) ? STK_OK
                                                               : stki_call_failure(call)->status;
}

static stk_status cast_to_f32(stk_dataset **dataset, const char *name, const stk_field **field,
                              stki_failure *failure)
{
    STKI_TRY(stki_ds_need_field(*dataset, name, field, failure));
    if ((*field)->dtype != STK_F32) {
        *dataset = stk_ds_cast(*dataset, name, STK_F32, NULL);
    }
    return stki_ds_need_field(*dataset, name, field, failure);
}

/* Adds `stage`, which turns `field` into rows of `width` numbers with `content`. */
static void add_rows(stk_dataset **dataset, stki_stage stage, const stk_field *field, int64_t width,
                     int32_t content)
{
    int64_t count = field->shape[0];
    if (field->ndim == 1 && count != STK_DIM_ANY) {
        count /= width;
    }
    stk_field rows = *field;
    rows.shape = (const int64_t[]){count, width};
    rows.ndim = 2;
    rows.content = content;
    stage.name = "augment";
    stage.inputs = (const char *const[]){field->name, NULL};
    stage.outputs = (const stk_field *const[]){&rows, NULL};
    *dataset = stki_ds_stage(*dataset, &stage);
}

static stk_status build_boxes(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const annotation *given = arguments;
    const stk_field *field;
    STKI_TRY(cast_to_f32(dataset, given->field, &field, failure));
    if (field->ndim != 1 && (field->ndim != 2 || field->shape[1] != 4)) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" must have rows of four numbers, or be a list of them",
                         given->field);
    }
    const stki_stage stage = {.kind = "as_boxes",
                              .settings = (uint64_t)given->format,
                              .state = (void *)&box_formats[given->format],
                              .run = run_boxes};
    add_rows(dataset, stage, field, 4, STK_CONTENT_BOXES);
    for (const char *const *name = given->per_box; name && *name; name++) {
        STKI_TRY(stki_ds_need_field(*dataset, *name, &field, failure));
        if (field->ndim == 0 || strcmp(*name, given->field) == 0) {
            return stki_fail(failure, STK_E_INVALID,
                             "per_box needs other fields with an entry for each box, and \"%s\" is "
                             "%s",
                             *name, field->ndim == 0 ? "a scalar" : "the boxes");
        }
        STKI_TRY(stki_schema_mark(dataset, *name, field->content, field->flags | STK_FIELD_PER_BOX,
                                  failure));
    }
    return STK_OK;
}

static stk_status build_keypoints(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    static const int64_t widths[] = {[2] = 2, [3] = 3};
    const annotation *given = arguments;
    const stk_field *field;
    STKI_TRY(cast_to_f32(dataset, given->field, &field, failure));
    if (field->ndim == 1 && given->values >= 2) {
        const stki_stage stage = {
            .kind = "as_keypoints", .state = (void *)&widths[given->values], .run = run_keypoints};
        add_rows(dataset, stage, field, given->values, STK_CONTENT_KEYPOINTS);
        return STK_OK;
    }
    int64_t values = field->ndim >= 2 ? field->shape[field->ndim - 1] : 0;
    if ((values != 2 && values != 3) || (given->values != 0 && given->values != values)) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" needs a last axis of 2 or 3; for a flat list, set values to "
                         "one of those",
                         given->field);
    }
    return stki_schema_mark(dataset, given->field, STK_CONTENT_KEYPOINTS,
                            field->flags & STK_FIELD_PER_BOX, failure);
}

const stki_definition stki_def_as_mask = {
    "as_mask",
    "Declares that a field holds masks, as files or as pixels, which then follow their image.",
    (const stki_param[]){
        {STKI_PARAM(annotation, field, TEXT), "The field of masks.", .text = "mask"},
        {0},
    },
    STKI_ARGUMENTS(annotation),
    .build = build_mask,
};

const stki_definition stki_def_as_boxes = {
    "as_boxes",
    "Declares that a field holds boxes in pixels, which then follow their image as f32 corners.",
    (const stki_param[]){
        {STKI_PARAM(annotation, field, TEXT), "The field of boxes.", .text = "boxes"},
        {STKI_PARAM(annotation, format, CHOICE),
         "What the four numbers are: two corners, a corner and a size, or the centre and a size.",
         .choices = box_formats},
        {STKI_PARAM(annotation, per_box, NAMES),
         "Fields with an entry for each box, such as labels, which is dropped when the box is."},
        {0},
    },
    STKI_ARGUMENTS(annotation),
    .build = build_boxes,
};

const stki_definition stki_def_as_keypoints = {
    "as_keypoints",
    "Declares that a field holds points in pixels, which then follow their image.",
    (const stki_param[]){
        {STKI_PARAM(annotation, field, TEXT), "The field of points.", .text = "keypoints"},
        {STKI_PARAM(annotation, values, INTEGER),
         "For a flat list: 2 if a point is x and y, or 3 if its visibility follows.", .most = 3},
        {0},
    },
    STKI_ARGUMENTS(annotation),
    .build = build_keypoints,
};
