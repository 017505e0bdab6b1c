/* How the fields that a recipe does not know get into a batch. */
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/descriptions.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"

enum {
    IGNORED_INDEX = 255
};

static bool varies_from(const stk_field *field, int32_t axis)
{
    while (axis < field->ndim && field->shape[axis] != STK_DIM_ANY) {
        axis++;
    }
    return axis < field->ndim;
}

static bool is_collated(const data_flags *flags, const json_t *values, const char *name)
{
    const char *padded = json_string_value(json_array_get(json_object_get(values, "padded"), 0));
    const char *own = flags->recipe == RECIPE_TEXT    ? "tokens"
                      : flags->recipe == RECIPE_PLAIN ? padded
                                                      : NULL;
    return own && strcmp(name, own) == 0;
}

static char *suffixed(const char *name, const char *suffix)
{
    char *text;
    return cli_need(asprintf(&text, "%s_%s", name, suffix) < 0 ? NULL : text);
}

/* Images are padded at their far edges, so they stay on each other. */
static stk_dataset *collate(stk_dataset *dataset, const stk_field *field)
{
    bool is_padded = varies_from(field, 1);
    bool is_mask = field->content == STK_CONTENT_MASK;
    bool has_pixels = (is_mask && field->ndim == 2) || field->content == STK_CONTENT_IMAGE_HWC;
    char *extent = suffixed(field->name, !is_padded ? "offsets" : has_pixels ? "size" : "length");
    char *values = suffixed(field->name, "values");
    if (is_padded) {
        const stk_pad_opts opts = {
            .struct_size = sizeof opts,
            .length_field = has_pixels ? NULL : extent,
            .size_field = has_pixels ? extent : NULL,
            .value = is_mask && has_pixels && field->dtype == STK_U8 ? IGNORED_INDEX : 0,
        };
        dataset = stk_ds_pad_to_longest(dataset, field->name, &opts);
    } else {
        dataset = stk_ds_rename(dataset, field->name, values);
        dataset = stk_ds_ragged(dataset, (const char *const[]){values, NULL}, extent, NULL);
    }
    free(values);
    free(extent);
    return dataset;
}

static bool is_annotation(const stk_field *field)
{
    return field->content == STK_CONTENT_MASK || field->content == STK_CONTENT_BOXES ||
           (field->flags & STK_FIELD_PER_BOX);
}

static bool has_row_for_each_box(const stk_field *field)
{
    return is_annotation(field) && field->content != STK_CONTENT_MASK && varies_from(field, 0) &&
           !varies_from(field, 1);
}

/* Boxes and what belongs to them share one field of offsets, which is named after the boxes. */
static stk_dataset *collate_boxes(stk_dataset *dataset, const stk_dataset *before)
{
    int32_t field_count = stk_ds_field_count(before);
    char **values = cli_need(calloc((size_t)field_count + 1, sizeof *values));
    size_t count = 0;
    const char *boxes = NULL;
    for (int32_t index = 0; index < field_count; index++) {
        const stk_field *field = stk_ds_field_at(before, index);
        if (has_row_for_each_box(field)) {
            boxes = !boxes || field->content == STK_CONTENT_BOXES ? field->name : boxes;
            values[count] = suffixed(field->name, "values");
            dataset = stk_ds_rename(dataset, field->name, values[count++]);
        }
    }
    if (boxes) {
        char *offsets = suffixed(boxes, "offsets");
        dataset = stk_ds_ragged(dataset, (const char *const *)values, offsets, NULL);
        free(offsets);
    }
    while (count > 0) {
        free(values[--count]);
    }
    free(values);
    return dataset;
}

bool recipe_collates(const data_flags *flags, const stk_dataset *samples)
{
    if (flags->recipe == RECIPE_TOKENS) {
        return false;
    }
    bool collates = recipe_has_named_fields(flags) || stk_ds_field(samples, "words") ||
                    (strcmp(stk_ds_format(samples), "parquet") == 0 &&
                     flags->recipe == RECIPE_PLAIN && stk_ds_field(samples, "tokens"));
    const stk_field *field;
    for (int32_t index = 0; (field = stk_ds_field_at(samples, index)); index++) {
        collates |= is_annotation(field);
    }
    return collates && !flags->file;
}

int recipe_collate_rest(const data_flags *flags, const json_t *values, stk_dataset **dataset)
{
    stk_dataset *before = stk_ds_ref(*dataset);
    const stk_field *field;
    bool collates = recipe_collates(flags, before);
    for (int32_t index = 0; collates && (field = stk_ds_field_at(before, index)); index++) {
        if (varies_from(field, 0) && !has_row_for_each_box(field) &&
            !is_collated(flags, values, field->name)) {
            *dataset = collate(*dataset, field);
        }
    }
    *dataset = collate_boxes(*dataset, before);
    stk_ds_release(before);
    return recipe_check(flags, *dataset);
}
