/* The form of a pipeline file for scoring. */
#include <math.h>
#include <string.h>

#include "bench/programs/common/descriptions.h"
#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/plugins.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"

#define GATES "with_probability one_of"
#define NO_PIXELS "cache on_bad_sample sample_weighted sample_balanced repeat repeat_augment"
#define SHUFFLES "shuffle shuffle_window"
/* These choose among the samples of the file's own source. */
#define CHOOSING "take skip random_split shard concat"

/* clang-format off */
static const char centred[] = JSON([
    {"if": ["$decodes"], "stage": "decode_image", "field": "$field", "exif": "$exif",
     "dct_min_side": "$dct_min_side", "max_pixels": "$max_pixels", "max_scans": "$max_scans",
     "seek_index": "$seek_index", "channels": "$channels", "depth": "$depth",
     "basic_formats": "$basic_formats"},
    {"if": ["$side"], "stage": "resize_shorter", "field": "$field", "side": "$side",
     "filter": "$filter", "also": "$also"},
    {"stage": "center_crop", "field": "$field", "height": "$height", "width": "$width",
     "padding": "$padding", "fill": "$fill", "mask_fill": "$mask_fill", "also": "$also"}
]);
/* clang-format on */

/* Whether the registry gives the stage one of these `rules` for scoring. */
static bool has_rule(const json_t *stage, const char *rules)
{
    char *text = NULL;
    stk_status status = stk_stages_to_json(plugins_registry(), &text, NULL);
    json_t *root = cli_need(status == STK_OK ? json_loads(text, 0, NULL) : NULL);
    const json_t *definitions = json_object_get(root, "stages");
    bool has_one = false;
    for (size_t index = 0; index < json_array_size(definitions); index++) {
        const json_t *definition = json_array_get(definitions, index);
        const char *name = json_string_value(json_object_get(definition, "name"));
        const char *rule = json_string_value(json_object_get(definition, "scoring"));
        has_one |= rule && strcmp(name, stage_name(stage)) == 0 && is_among(rule, rules);
    }
    json_decref(root);
    stk_json_free(text);
    return has_one;
}

static void widen(json_t *values, const char *name, double side)
{
    int64_t shorter = recipe_shorter_side((int64_t)fmin(fmax(side, 0), INT32_MAX), 0);
    json_object_set_new(values, name, json_integer(shorter));
}

/* As the eval recipe stands to the train recipe. */
static void add_centred(json_t *fixed, json_t *stage)
{
    json_t *values = cli_need(json_copy(stage));
    json_object_set(values, "decodes", json_boolean(stage_is(stage, "decode_random_crop")));
    if (!stage_is(stage, "random_crop")) {
        widen(values, "side",
              fmax(json_number_value(json_object_get(stage, "height")),
                   json_number_value(json_object_get(stage, "width"))));
        widen(values, "dct_min_side", json_number_value(json_object_get(stage, "dct_min_side")));
    }
    json_t *stages = stages_fill(centred, values);
    json_array_extend(fixed, stages);
    json_decref(stages);
    json_decref(values);
}

static json_t *fix_stages(const data_flags *flags, const json_t *stages);

/* A copy of `value` in which every pipeline is fixed. */
static json_t *fix_nested(const data_flags *flags, json_t *value)
{
    if (*stage_name(json_array_get(value, 0))) {
        return fix_stages(flags, value);
    }
    json_t *copy = cli_need(json_copy(value));
    for (size_t index = 0; index < json_array_size(copy); index++) {
        json_array_set_new(copy, index, fix_nested(flags, json_array_get(value, index)));
    }
    const char *key;
    json_t *inner;
    json_object_foreach(value, key, inner)
    {
        json_object_set_new(copy, key, fix_nested(flags, inner));
    }
    return copy;
}

static bool is_counted_after(const json_t *stages, size_t place)
{
    for (; place < json_array_size(stages); place++) {
        if (stage_is(json_array_get(stages, place), "take skip")) {
            return true;
        }
    }
    return false;
}

static bool draws_an_amount(json_t *stage)
{
    const json_t *sigma = json_object_get(stage, "sigma");
    bool has_range =
        stage_is(stage, "gaussian_blur") && !json_is_number(sigma) && !json_is_array(sigma);
    const char *key;
    json_t *value;
    json_object_foreach(stage, key, value)
    {
        has_range |= json_array_size(value) == 2 && json_number_value(json_array_get(value, 0)) <
                                                        json_number_value(json_array_get(value, 1));
    }
    return has_range && has_rule(stage, "kept_if_fixed");
}

/* Whether a gate after it decides if the stage at `place` is applied. */
static bool is_left_to_chance(const json_t *stages, size_t place)
{
    double owed = 0; /* how many more stages the gates that were passed govern */
    for (size_t later = json_array_size(stages) - 1; later > place; later--) {
        const json_t *stage = json_array_get(stages, later);
        owed -= owed > 0 && !stage_is(stage, NO_PIXELS " " SHUFFLES " " CHOOSING " select drop");
        if (stage_is(stage, GATES)) {
            owed += fmax(json_number_value(json_object_get(stage, "count")), 1);
        }
    }
    return owed > 0 &&
           !stage_is(json_array_get(stages, place), SHUFFLES " " CHOOSING " select drop");
}

/* Returns `stage`, in which what was placed at random is centred. */
static json_t *centre_places(json_t *stage)
{
    const char *key;
    json_t *value;
    json_object_foreach(stage, key, value)
    {
        if (is_among(key, "crop_at pad_at") && json_is_string(value) &&
            strcmp(json_string_value(value), "random") == 0) {
            json_object_set_new(stage, key, json_string("center"));
        }
    }
    return stage;
}

/* Those before the batch. */
static json_t *fix_stages(const data_flags *flags, const json_t *stages)
{
    json_t *fixed = cli_need(json_array());
    json_t *stage;
    for (size_t place = 0; (stage = json_array_get(stages, place)) && !stage_is(stage, "batch");
         place++) {
        if (is_left_to_chance(stages, place) || draws_an_amount(stage)) {
            continue;
        }
        /* A shuffle before a take decides which samples there are. */
        bool is_left_out = has_rule(stage, "left_out") ||
                           (flags->replaces_source
                                ? stage_is(stage, CHOOSING " " SHUFFLES)
                                : stage_is(stage, SHUFFLES) && !is_counted_after(stages, place));
        if (stage_is(stage, "decode_random_crop random_resized_crop random_crop")) {
            add_centred(fixed, stage);
        } else if (!is_left_out) {
            json_array_append_new(fixed, centre_places(fix_nested(flags, stage)));
        }
    }
    return fixed;
}

/* The first stage that may not suit other samples than the file's own, or NULL. */
static const json_t *find_unknown(const json_t *fixed, bool is_for_scoring)
{
    const json_t *stage;
    for (size_t place = 0; (stage = json_array_get(fixed, place)); place++) {
        if (!has_rule(stage, "kept kept_if_fixed") && (place == 0 || !is_for_scoring)) {
            return stage;
        }
    }
    return NULL;
}

static bool is_label(const json_t *name)
{
    return json_is_string(name) && strcmp(json_string_value(name), "label") == 0;
}

static void remove_labels(json_t *stages)
{
    for (size_t place = json_array_size(stages); place-- > 1;) {
        const json_t *stage = json_array_get(stages, place);
        json_t *names = stage_is(stage, "select drop") ? json_object_get(stage, "names") : NULL;
        for (size_t at = json_array_size(names); at-- > 0;) {
            if (is_label(json_array_get(names, at))) {
                json_array_remove(names, at);
            }
        }
        if (is_label(json_object_get(stage, "field")) || is_label(json_object_get(stage, "to")) ||
            (json_is_array(names) && json_array_size(names) == 0)) {
            json_array_remove(stages, place);
        }
    }
}

void pipeline_ignore_labels(pipeline_file *file)
{
    remove_labels(file->stages);
}

json_t *pipeline_predicting_stages(const data_flags *flags)
{
    data_flags others = *flags;
    others.replaces_source = true;
    json_t *fixed = fix_stages(&others, flags->file->stages);
    if (find_unknown(fixed, false)) {
        json_decref(fixed);
        return NULL;
    }
    remove_labels(fixed);
    json_array_remove(fixed, 0);
    return fixed;
}

int pipeline_fix(data_flags *flags)
{
    const pipeline_file *file = flags->file;
    json_t *fixed = fix_stages(flags, file->stages);
    flags->file = pipeline_keep(file->name, fixed, file->is_for_scoring);
    const json_t *unknown =
        flags->replaces_source ? find_unknown(fixed, file->is_for_scoring) : NULL;
    if (unknown) {
        return cli_fail_usage("%s: nothing tells what \"%s\" is to do with samples that are "
                              "scored; describe those with fit's --valid-pipeline or eval's "
                              "--pipeline",
                              file->name, stage_name(unknown));
    }
    if (flags->on_bad != STK_BAD_FAIL) {
        json_array_append_new(fixed,
                              json_pack("{ss ss}", "stage", "on_bad_sample", "policy", "skip"));
    }
    json_array_append_new(fixed,
                          json_pack("{ss sI}", "stage", "batch", "size", (json_int_t)flags->batch));
    return 0;
}
