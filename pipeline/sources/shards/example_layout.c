#include "pipeline/sources/shards/example_layout.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/base/grow.h"
#include "pipeline/signature.h"

enum {
    MOST_CHANNELS = 4,
    MOST_LISTED = 40,
    LONGEST_LISTED_NAME = 80
};

/* In each list, an earlier name wins. */
static const char *const sample_names[] = {"image/encoded", "image", "image_raw", "img_raw",
                                           "img",           "text",  "sentence",  "data",
                                           "features",      "x",     NULL};
static const char *const label_names[] = {
    "label", "image/class/label", "labels", "class", "target", "y", NULL};
static const char *const label_endings[] = {"_label", "/label", "_class", "/class", NULL};
static const char *const text_names[] = {"text", "sentence", NULL};
static const char *const height_names[] = {"height", "image/height", "rows", NULL};
static const char *const width_names[] = {"width", "image/width", "cols", NULL};
static const char *const depth_names[] = {"depth", "channels", "image/channels", "image/depth",
                                          NULL};

typedef struct feature_list {
    stki_feature *items;
    size_t count;
    size_t capacity;
    /* Copies of the features chosen so far; a part that has none has no name. */
    stki_feature parts[STKI_PART_COUNT];
} feature_list;

typedef bool (*feature_test)(const stki_feature *feature);

static stk_status list_features(stki_proto payload, feature_list *list, stki_failure *failure)
{
    stki_example example = {.message = payload};
    stki_feature feature;
    stk_status status;
    while ((status = stki_example_next(&example, &feature, failure)) == STK_OK) {
        if (!STKI_RESERVE(list->items, list->capacity, list->count + 1)) {
            return stki_fail_memory(failure);
        }
        list->items[list->count++] = feature;
    }
    if (status == STK_END && list->count == 0) {
        return stki_fail(failure, STK_E_DATA, "the record is not a tf.Example, or has no features");
    }
    return status == STK_END ? STK_OK : status;
}

static int64_t value_count(const stki_feature *feature)
{
    return stki_feature_values(feature, NULL, 0);
}

/* Ends the cause with the features. */
static stk_status refuse(const feature_list *list, stki_failure *failure)
{
    for (size_t index = 0; index < list->count && index < MOST_LISTED; index++) {
        const stki_feature *feature = &list->items[index];
        stki_failure_set(failure, STK_E_INVALID, 0, "%s%s %.*s (%" PRId64 " %s)", failure->cause,
                         index == 0 ? "; the features are" : ",",
                         (int)stki_min((int64_t)feature->name.size, LONGEST_LISTED_NAME),
                         (const char *)feature->name.data, value_count(feature),
                         stki_feature_type_name(feature->type));
    }
    return stki_fail(failure, STK_E_INVALID, "%s%s", failure->cause,
                     list->count > MOST_LISTED ? " and more" : "");
}

static bool is_free(const feature_list *list, const stki_feature *feature)
{
    for (size_t part = 0; part < STKI_PART_COUNT; part++) {
        if (list->parts[part].name.data == feature->name.data) {
            return false;
        }
    }
    return true;
}

/* Gives `part` to the free feature that passes `test` and has the earliest of `names`. */
static bool choose_by_name(feature_list *list, size_t part, const char *const *names,
                           feature_test test)
{
    for (; *names; names++) {
        for (size_t index = list->count; index-- > 0;) {
            const stki_feature *feature = &list->items[index];
            if (stki_feature_is_named(feature, *names) && is_free(list, feature) &&
                (!test || test(feature))) {
                list->parts[part] = *feature;
                return true;
            }
        }
    }
    return false;
}

/* Counts the free features that pass `test`. If there is just one, it gets `part`. */
static size_t choose_only(feature_list *list, size_t part, feature_test test)
{
    size_t count = 0;
    const stki_feature *found = NULL;
    for (size_t index = 0; index < list->count; index++) {
        if (is_free(list, &list->items[index]) && test(&list->items[index])) {
            found = &list->items[index];
            count++;
        }
    }
    if (count == 1) {
        list->parts[part] = *found;
    }
    return count;
}

static bool is_one_integer(const stki_feature *feature)
{
    return feature->type == STKI_FEATURE_INTEGERS && value_count(feature) == 1;
}

static bool get_string(const stki_feature *feature, stki_span *string)
{
    return feature->type == STKI_FEATURE_BYTES && stki_feature_values(feature, string, 1) == 1;
}

static bool is_encoded_image(const stki_feature *feature)
{
    stki_span string;
    if (!get_string(feature, &string)) {
        return false;
    }
    /* A BMP file's two letters are followed by its size. */
    return stki_sure_image_format((const uint8_t *)string.data, string.size) ||
           (string.size > 6 && memcmp(string.data, "BM", 2) == 0 &&
            stki_load_le32(string.data + 2) == string.size);
}

static bool is_label(const stki_feature *feature)
{
    char label[STKI_NAMES_SIZE];
    stki_failure unheeded;
    return stki_feature_label(feature, label, &unheeded) == STK_OK;
}

/* A detection set's image/object/class/label has one value only by chance. */
static bool is_label_by_ending(const stki_feature *feature)
{
    stki_proto name = feature->name;
    for (const char *const *ending = label_endings; *ending; ending++) {
        size_t length = strlen(*ending);
        if (name.size > length && memcmp(name.data + name.size - length, *ending, length) == 0) {
            return !memmem(name.data, name.size, "object", strlen("object")) && is_label(feature);
        }
    }
    return false;
}

static bool is_sample(const stki_feature *feature)
{
    return feature->type == STKI_FEATURE_BYTES ? value_count(feature) == 1
                                               : feature->type != STKI_FEATURE_EMPTY;
}

static bool is_more_than_a_number(const stki_feature *feature)
{
    return is_sample(feature) && (feature->type == STKI_FEATURE_BYTES || value_count(feature) > 1);
}

static stk_status choose_named(feature_list *list, size_t part, const char *name,
                               stki_failure *failure)
{
    if (name && !choose_by_name(list, part, (const char *const[]){name, NULL}, NULL)) {
        stki_failure_set(failure, STK_E_INVALID, 0, "there is no feature \"%.200s\"", name);
        return refuse(list, failure);
    }
    return STK_OK;
}

static bool choose_sample(feature_list *list)
{
    if (choose_by_name(list, STKI_PART_SAMPLE, sample_names, is_encoded_image)) {
        return true;
    }
    /* A usual name comes first, as the only encoded image may be the mask of a raw one. */
    return choose_by_name(list, STKI_PART_SAMPLE, sample_names, is_more_than_a_number) ||
           choose_only(list, STKI_PART_SAMPLE, is_encoded_image) == 1 ||
           choose_only(list, STKI_PART_SAMPLE, is_more_than_a_number) == 1;
}

static stk_status choose_parts(const stki_shards *shards, feature_list *list, stki_failure *failure)
{
    STKI_TRY(choose_named(list, STKI_PART_SAMPLE, shards->data_key, failure));
    STKI_TRY(choose_named(list, STKI_PART_LABEL, shards->label_key, failure));
    /* An unwanted label is looked for too, so that it is not taken for the sample. */
    if (!shards->label_key && !choose_by_name(list, STKI_PART_LABEL, label_names, is_label) &&
        choose_only(list, STKI_PART_LABEL, is_label_by_ending) > 1 && !shards->labels_unwanted) {
        stki_failure_set(failure, STK_E_INVALID, 0,
                         "cannot tell which feature is the label: name it with label_key");
        return refuse(list, failure);
    }
    choose_by_name(list, STKI_PART_HEIGHT, height_names, is_one_integer);
    choose_by_name(list, STKI_PART_WIDTH, width_names, is_one_integer);
    choose_by_name(list, STKI_PART_DEPTH, depth_names, is_one_integer);
    if (!shards->data_key && !choose_sample(list)) {
        stki_failure_set(failure, STK_E_INVALID, 0,
                         "cannot tell which feature is the sample: name it with --data-key");
        return refuse(list, failure);
    }
    if (!is_sample(&list->parts[STKI_PART_SAMPLE])) {
        stki_failure_set(failure, STK_E_INVALID, 0,
                         "the sample must be one byte string, or a list of numbers");
        return refuse(list, failure);
    }
    return STK_OK;
}

/* The height, the width, and the depth if there is one. */
static bool read_sizes(const stki_feature parts[STKI_PART_COUNT], int64_t shape[3])
{
    for (int axis = 0; axis < 2 + (parts[STKI_PART_DEPTH].name.data != NULL); axis++) {
        const stki_feature *feature = &parts[STKI_PART_HEIGHT + axis];
        if (feature->type != STKI_FEATURE_INTEGERS ||
            stki_feature_values(feature, &shape[axis], 1) != 1 || shape[axis] <= 0) {
            return false;
        }
    }
    return true;
}

bool stki_example_image_shape(const stki_feature parts[STKI_PART_COUNT], size_t size,
                              int64_t shape[3])
{
    bool has_depth = parts[STKI_PART_DEPTH].name.data != NULL;
    if (!read_sizes(parts, shape)) {
        return false;
    }
    int64_t pixels = stki_multiply_capped(shape[0], shape[1]);
    if (!has_depth) {
        /* Four bytes a pixel could as well be one float. */
        shape[2] = (int64_t)size == pixels ? 1 : 3;
    }
    return shape[2] <= MOST_CHANNELS && stki_multiply_capped(pixels, shape[2]) == (int64_t)size;
}

static void choose_content(const feature_list *list, stki_example_layout *layout)
{
    const stki_feature *sample = &list->parts[STKI_PART_SAMPLE];
    stki_span string;
    int64_t shape[3];
    if (!get_string(sample, &string)) {
        layout->content =
            sample->type == STKI_FEATURE_FLOATS ? STKI_EXAMPLE_FLOATS : STKI_EXAMPLE_INTEGERS;
    } else if (is_encoded_image(sample)) {
        layout->content = STKI_EXAMPLE_ENCODED_IMAGE;
    } else if (stki_example_image_shape(list->parts, string.size, shape)) {
        layout->content = STKI_EXAMPLE_RAW_IMAGE;
        layout->channels = shape[2];
    } else {
        for (const char *const *name = text_names; *name; name++) {
            if (stki_feature_is_named(sample, *name)) {
                layout->content = STKI_EXAMPLE_TEXT;
            }
        }
    }
}

static stk_status find_wide_type(stki_shards *shards, const feature_list *list,
                                 stki_example_layout *layout, stki_failure *failure)
{
    static const char *const types[] = {[2] = "u16", [4] = "f32", [8] = "f64"};
    stki_span string;
    int64_t shape[3] = {0};
    if (!get_string(&list->parts[STKI_PART_SAMPLE], &string) || !read_sizes(list->parts, shape)) {
        return STK_OK;
    }
    int64_t size = (int64_t)string.size;
    int64_t pixels = stki_multiply_capped(shape[0], shape[1]);
    shape[2] = shape[2] ? shape[2] : size / pixels % 3 == 0 ? 3 : 1;
    int64_t count = stki_multiply_capped(pixels, shape[2]);
    if (size % count != 0 || (size_t)(size / count) >= STKI_COUNT(types) || !types[size / count]) {
        return STK_OK;
    }
    layout->wide_type =
        stki_arena_format(&shards->arena, "%sle[%" PRId64 ",%" PRId64 ",%" PRId64 "]",
                          types[size / count], shape[0], shape[1], shape[2]);
    return layout->wide_type ? STK_OK : stki_fail_memory(failure);
}

static stk_status fill_layout(stki_shards *shards, const feature_list *list,
                              stki_example_layout *layout, stki_failure *failure)
{
    *layout = (stki_example_layout){.content = STKI_EXAMPLE_BYTES};
    choose_content(list, layout);
    if (layout->content == STKI_EXAMPLE_BYTES) {
        STKI_TRY(find_wide_type(shards, list, layout, failure));
    }
    size_t count = layout->content == STKI_EXAMPLE_RAW_IMAGE ? STKI_PART_COUNT : STKI_PART_HEIGHT;
    for (size_t part = 0; part < count; part++) {
        stki_proto name = list->parts[part].name;
        if (name.data && !(part == STKI_PART_LABEL && shards->labels_unwanted)) {
            char *copy = stki_arena_zeroed(&shards->arena, name.size + 1, 1);
            if (!copy) {
                return stki_fail_memory(failure);
            }
            layout->names[part] = memcpy(copy, name.data, name.size);
        }
    }
    if (layout->names[STKI_PART_LABEL]) {
        char label[STKI_NAMES_SIZE];
        STKI_TRY(stki_feature_label(&list->parts[STKI_PART_LABEL], label, failure));
        shards->fields.has_class_names |=
            stki_label_parse(NULL, label, strlen(label), &(int64_t){0}, failure) != STK_OK;
    }
    return STK_OK;
}

stk_status stki_example_choose_layout(stki_shards *shards, stki_proto payload,
                                      stki_example_layout *layout, stki_failure *failure)
{
    feature_list list = {0};
    stk_status status = list_features(payload, &list, failure);
    if (status == STK_OK) {
        status = choose_parts(shards, &list, failure);
    }
    if (status == STK_OK) {
        status = fill_layout(shards, &list, layout, failure);
    }
    free(list.items);
    return status;
}

static stk_status observe_field(stki_field_list *fields, stki_source_field *field,
                                const feature_list *list, stki_arena *arena, stki_failure *failure)
{
    for (size_t index = list->count; index-- > 0;) {
        if (stki_feature_is_named(&list->items[index], field->key)) {
            stki_feature_value value;
            STKI_TRY(stki_feature_load(&list->items[index], arena, &value, failure));
            return stki_field_observe(fields, field, &value.stored, failure);
        }
    }
    stki_failure_set(failure, STK_E_INVALID, 0, "there is no feature \"%.200s\"", field->key);
    return refuse(list, failure);
}

stk_status stki_example_observe(stki_field_list *fields, stki_proto payload, stki_failure *failure)
{
    feature_list list = {0};
    stki_arena arena = {0};
    stk_status status = list_features(payload, &list, failure);
    bool is_listed = status == STK_OK;
    for (int32_t index = 0; index < fields->count && is_listed && status != STK_E_NOMEM; index++) {
        stki_source_field *field = &fields->items[index];
        stki_failure cause;
        if (observe_field(fields, field, &list, &arena, &cause) != STK_OK &&
            (cause.status == STK_E_NOMEM || (field->observed == 0 && status == STK_OK))) {
            *failure = cause;
            status =
                cause.status == STK_E_NOMEM ? STK_E_NOMEM : stki_field_fail_key(field, failure);
        }
    }
    stki_arena_free(&arena);
    free(list.items);
    return status;
}

stk_status stki_example_find(stki_proto payload, const char *const *names, size_t count,
                             stki_feature *features, stki_failure *failure)
{
    memset(features, 0, count * sizeof *features);
    stki_example example = {.message = payload};
    stki_feature feature;
    stk_status status;
    while ((status = stki_example_next(&example, &feature, failure)) == STK_OK) {
        for (size_t index = 0; index < count; index++) {
            if (names[index] && stki_feature_is_named(&feature, names[index])) {
                features[index] = feature;
            }
        }
    }
    return status == STK_END ? STK_OK : status;
}
