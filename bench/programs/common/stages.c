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

bool is_among(const char *word, const char *words)
{
    for (size_t length; words && *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (strlen(word) == length && strncmp(word, words, length) == 0) {
            return true;
        }
    }
    return false;
}

bool stage_is(const json_t *stage, const char *names)
{
    return is_among(stage_name(stage), names);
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
    int status = recipe_check(flags, *dataset);
    const stk_error *error = stk_ds_error(*dataset);
    if (error && !opts.registry && strstr(error->message, "or registered")) {
        cli_hint("A stage of your own needs --plugin, since a pipeline file loads no code.");
    }
    return status;
}

/* What `value` stands for: itself, a member of `values`, or NULL. */
static json_t *look_up(json_t *value, const json_t *values)
{
    const char *text = json_string_value(value);
    return text && (*text == '$' || *text == '-') ? json_object_get(values, text + (*text == '$'))
                                                  : value;
}

bool value_holds(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) != 0
                                 : value && !json_is_false(value) && !json_is_null(value);
}

static bool holds(const json_t *conditions, const json_t *values)
{
    for (size_t index = 0; index < json_array_size(conditions); index++) {
        if (!value_holds(look_up(json_array_get(conditions, index), values))) {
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
        if (strcmp(key, "if") != 0 && strcmp(key, "each") != 0) {
            /* Setting NULL sets nothing. */
            json_object_set(stage, key, look_up(value, values));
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
        json_t *each = json_object_get(stage, "each");
        const json_t *items = look_up(each, values);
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
