#include "bench/programs/common/stages.h"

#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/plugins.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/seeking.h"
#include "bench/programs/common/terminal.h"

const char *stage_name(const json_t *stage)
{
    const char *name = json_string_value(json_object_get(stage, "stage"));
    return name ? name : "";
}

bool stage_is(const json_t *stage, const char *names)
{
    const char *name = stage_name(stage);
    for (size_t length; *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        if (strlen(name) == length && strncmp(name, names, length) == 0) {
            return true;
        }
    }
    return false;
}

int stage_add(const data_flags *flags, const json_t *stage, const char *place,
              stk_dataset **dataset)
{
    if (!json_is_object(stage)) {
        return cli_fail("%s: a stage is an object, such as {\"stage\": \"shuffle\"}", place);
    }
    const stk_json_opts opts = {
        .struct_size = sizeof opts,
        /* A plugin's stage does not stand in for a recipe's. */
        .registry = flags->file ? plugins_registry() : NULL,
        .name = place,
        .seek_index = seeking_index(),
        .vocab = flags->known_vocabulary,
        .like = flags->files.like,
    };
    json_t *whole = *dataset ? json_deep_copy(stage)
                             : json_pack("{si s[O]}", "stoker_pipeline", 1, "stages", stage);
    char *text = cli_need(json_dumps(whole, JSON_ENCODE_ANY));
    *dataset = *dataset ? stk_ds_apply_json(*dataset, text, &opts) : stk_ds_from_json(text, &opts);
    free(text);
    json_decref(whole);
    return recipe_check(flags, *dataset);
}

static bool holds(const json_t *conditions, const json_t *values)
{
    for (size_t index = 0; index < json_array_size(conditions); index++) {
        const json_t *value =
            json_object_get(values, json_string_value(json_array_get(conditions, index)));
        if (!json_is_true(value) && json_number_value(value) == 0) {
            return false;
        }
    }
    return true;
}

static json_t *fill_stage(json_t *described, const json_t *values)
{
    json_t *stage = cli_need(json_object());
    const char *key;
    json_t *value;
    json_object_foreach(described, key, value)
    {
        const char *text = json_string_value(value);
        if (strcmp(key, "if") != 0 && strcmp(key, "each") != 0) {
            /* Setting NULL sets nothing. */
            json_object_set(stage, key,
                            text && *text == '$' ? json_object_get(values, text + 1) : value);
        }
    }
    return stage;
}

json_t *stages_fill(const char *description, json_t *values)
{
    json_t *described = cli_need(json_loads(description, 0, NULL));
    json_t *stages = cli_need(json_array());
    for (size_t index = 0; index < json_array_size(described); index++) {
        json_t *stage = json_array_get(described, index);
        const char *each = json_string_value(json_object_get(stage, "each"));
        const json_t *items = each ? json_object_get(values, each) : NULL;
        size_t count = each ? json_array_size(items) : 1;
        for (size_t at = 0; at < count && holds(json_object_get(stage, "if"), values); at++) {
            json_object_set(values, "each", json_array_get(items, at));
            json_array_append_new(stages, fill_stage(stage, values));
        }
    }
    json_decref(described);
    return stages;
}

int stages_add(const data_flags *flags, const char *description, json_t *values,
               stk_dataset **dataset)
{
    json_t *stages = stages_fill(description, values);
    int status = 0;
    for (size_t index = 0; status == 0 && index < json_array_size(stages); index++) {
        status = stage_add(flags, json_array_get(stages, index), NULL, dataset);
    }
    json_decref(stages);
    return status;
}
