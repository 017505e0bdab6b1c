/* Declares that a field holds masks, boxes or keypoints, which then follow their image. */
#include <string.h>

#include "pipeline/chain/schema.h"
#include "pipeline/stages/image/alignment.h"

enum {
    CORNERS,
    CORNER_AND_SIZE,
    CENTER_AND_SIZE
};

enum {
    MOST_AXES = 8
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

/* Gives the input with a last axis of `width`, which a flat list gains. `count` is the number of
 * such rows. Returns NULL if the call has failed. */
static float *copy_as_rows(stk_call *call, int64_t width, int64_t *count)
{
    const stk_tensor *input = stk_call_input(call, 0);
    int32_t last = input->ndim > 1 ? input->ndim - 1 : 1;
    int64_t numbers = (int64_t)(input->bytes / sizeof(float));
    int64_t length = input->shape[input->ndim - 1];
    *count = numbers / width;
    if (input->ndim == 1 ? numbers % width != 0 : numbers > 0 && length != width) {
        stki_failure_set(stki_call_failure(call), STK_E_DATA, 0,
                         "field \"%s\" has %lld numbers%s %lld", input->name, (long long)length,
                         input->ndim == 1 ? ", which is not a multiple of" : " in a row, and not",
                         (long long)width);
        return NULL;
    }
    int64_t shape[MOST_AXES] = {*count};
    memcpy(shape, input->shape, (size_t)(input->ndim - 1) * sizeof *shape);
    shape[last] = width;
    if (length == 0) {
        shape[last - 1] = 0;
    }
    float *rows = stk_call_output(call, 0, shape);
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

static bool may_have_rows(const stk_field *field, int64_t width)
{
    if (field->ndim < 2 || field->ndim > MOST_AXES) {
        return field->ndim == 1;
    }
    int64_t length = field->shape[field->ndim - 1];
    return length == width || length == STK_DIM_ANY;
}

/* Adds `stage`, which turns `field` into rows of `width` numbers with `content`. */
static void add_rows(stk_dataset **dataset, stki_stage stage, const stk_field *field, int64_t width,
                     int32_t content)
{
    stk_field rows = *field;
    int64_t shape[MOST_AXES] = {0};
    memcpy(shape, field->shape, (size_t)field->ndim * sizeof *shape);
    if (field->ndim == 1) {
        rows.ndim = 2;
        shape[0] = shape[0] == STK_DIM_ANY ? STK_DIM_ANY : shape[0] / width;
    }
    shape[rows.ndim - 1] = width;
    rows.shape = shape;
    rows.content = content;
    stage.name = "augment";
    stage.inputs = (const char *const[]){field->name, NULL};
    stage.outputs = (const stk_field *const[]){&rows, NULL};
    *dataset = stki_warn_if_marked_late(stki_ds_stage(*dataset, &stage));
}

static stk_status build_boxes(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const annotation *given = arguments;
    const stk_field *field;
    STKI_TRY(cast_to_f32(dataset, given->field, &field, failure));
    if (field->ndim > 2 || !may_have_rows(field, 4)) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" must have rows of four numbers, or be a list of them",
                         given->field);
    }
    if (field->content == STK_CONTENT_BOXES && given->format != CORNERS) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" is marked as boxes, and so holds corners already, as those "
                         "read from COCO do; leave out the format",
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
    int64_t values = given->values;
    if (values == 0 && field->ndim >= 2) {
        values = field->shape[field->ndim - 1];
    }
    if ((values != 2 && values != 3) || !may_have_rows(field, values)) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" needs a last axis of 2 or 3; for a flat list, or an axis of "
                         "any length, set values to one of those",
                         given->field);
    }
    const stki_stage stage = {
        .kind = "as_keypoints", .state = (void *)&widths[values], .run = run_keypoints};
    add_rows(dataset, stage, field, values, STK_CONTENT_KEYPOINTS);
    return STK_OK;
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
         "2 if a point is x and y, or 3 if its visibility follows; 0 to go by the last axis.",
         .most = 3},
        {0},
    },
    STKI_ARGUMENTS(annotation),
    .build = build_keypoints,
};
