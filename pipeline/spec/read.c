/* Builds a chain from JSON. */
#include "pipeline/spec/read.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/options.h"
#include "lib/storage/input.h"
#include "lib/wording/json_load.h"
#include "pipeline/chain/node.h"
#include "pipeline/sources/common/settled.h"
#include "pipeline/spec/nearest.h"

enum {
    LARGEST_FILE = 64 << 20
};

/* Adds to the place, and gives the length to cut it back to. */
static size_t enter(stki_json_reader *reader, const char *name, size_t number)
{
    size_t length = strlen(reader->place);
    snprintf(reader->place + length, sizeof reader->place - length, number ? "%s%s %zu" : "%s%s",
             length ? ", " : "", name, number);
    return length;
}

static stk_status find_definition(stki_json_reader *reader, const json_t *stage,
                                  const stki_definition **definition)
{
    stki_nearest nearest = {.given = json_string_value(json_object_get(stage, STKI_KEY_STAGE))};
    if (!nearest.given) {
        return stki_fail(&reader->failure, STK_E_INVALID,
                         "a stage is an object with its name, such as {\"stage\": \"shuffle\"}");
    }
    *definition = stki_registry_find(reader->opts.registry, nearest.given);
    if (*definition) {
        return STK_OK;
    }
    const stki_definition *other;
    for (size_t index = 0; (other = stki_registry_at(reader->opts.registry, index)); index++) {
        stki_nearest_offer(&nearest, other->name);
    }
    return stki_fail(&reader->failure, STK_E_INVALID,
                     "no stage \"%s\" is built in or registered; did you mean \"%s\"?",
                     nearest.given, nearest.best);
}

static stk_status check_key(const char *key, const stki_param *params, stki_failure *failure)
{
    stki_nearest nearest = {.given = key};
    for (const stki_param *param = params; param->name; param++) {
        if (strcmp(param->name, key) == 0) {
            return STK_OK;
        }
        stki_nearest_offer(&nearest, param->name);
    }
    return nearest.best
               ? stki_fail(failure, STK_E_INVALID,
                           "there is no parameter \"%s\"; did you mean \"%s\"?", key, nearest.best)
               : stki_fail(failure, STK_E_INVALID, "there is no parameter \"%s\", nor any other",
                           key);
}

static stk_status read_arguments(stki_json_reader *reader, const json_t *stage,
                                 const stki_param *params, void *arguments)
{
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)stage, key, value)
    {
        if (strcmp(key, STKI_KEY_STAGE) != 0) {
            STKI_TRY(check_key(key, params, &reader->failure));
        }
    }
    for (const stki_param *param = params; param->name; param++) {
        value = json_object_get(stage, param->name);
        if (value && !json_is_null(value)) {
            STKI_TRY(stki_read_value(reader, value, param, arguments));
        } else if (param->is_required) {
            return stki_fail(&reader->failure, STK_E_INVALID, "the parameter \"%s\" is missing",
                             param->name);
        }
    }
    return STK_OK;
}

/* Makes a builder's error the reader's failure, so that it gets its place in the file. */
static stk_status take_error(stki_json_reader *reader, const stk_dataset *dataset)
{
    const stk_error *error = dataset->error;
    if (!error) {
        return STK_OK;
    }
    bool adds_nothing = !*error->origin && strcmp(error->stage, reader->stage) == 0;
    stki_failure_set(&reader->failure, error->status, 0, "%s",
                     adds_nothing ? error->cause : error->message);
    reader->failure.os_error = error->os_error;
    return error->status;
}

static stk_status invoke(stki_json_reader *reader, const stki_definition *definition,
                         const void *arguments, stk_dataset **dataset)
{
    /* A builder may change its arguments, and ours are yet to be released. */
    void *copy = stki_arena_copy(&reader->arena, arguments, definition->size);
    if (!copy) {
        return stki_fail_memory(&reader->failure);
    }
    *dataset = stki_ds_invoke(*dataset, definition, copy);
    return take_error(reader, *dataset);
}

static stk_status read_stage(stki_json_reader *reader, const json_t *stage, stk_dataset **dataset)
{
    const stki_definition *definition;
    STKI_TRY(find_definition(reader, stage, &definition));
    reader->stage = definition->name;
    if (definition->is_source != !*dataset) {
        return stki_fail(&reader->failure, STK_E_INVALID, "%s",
                         *dataset ? "a source comes first; join sources with concat, zip or mix"
                                  : "a pipeline starts with a source, such as files");
    }
    void *arguments = stki_default_arguments(definition, &reader->arena);
    if (!arguments) {
        return stki_fail_memory(&reader->failure);
    }
    if (definition->params == stki_files_params) {
        ((stki_files_arguments *)arguments)->opts.like = reader->opts.like;
    }
    stk_status status = read_arguments(reader, stage, definition->params, arguments);
    status = status == STK_OK ? invoke(reader, definition, arguments, dataset) : status;
    for (const stki_param *param = definition->params; param->name; param++) {
        stki_release_value(param, arguments);
    }
    return status;
}

static stk_status read_stages(stki_json_reader *reader, const json_t *stages, stk_dataset **dataset)
{
    if (!json_is_array(stages) || (json_array_size(stages) == 0 && !*dataset)) {
        return stki_fail(&reader->failure, STK_E_INVALID,
                         "a pipeline is a list of stages that starts with a source");
    }
    for (size_t index = 0; index < json_array_size(stages); index++) {
        const json_t *stage = json_array_get(stages, index);
        size_t length = enter(reader, STKI_KEY_STAGE, index + 1);
        reader->stage = "";
        STKI_TRY(read_stage(reader, stage, dataset));
        reader->place[length] = '\0';
    }
    return STK_OK;
}

static stk_status take_given(stki_json_reader *reader, json_int_t number, stk_dataset **dataset)
{
    for (json_int_t index = 0; reader->opts.datasets[index]; index++) {
        if (index == number) {
            *dataset = stk_ds_ref(reader->opts.datasets[index]);
            return take_error(reader, *dataset);
        }
    }
    return stki_fail(&reader->failure, STK_E_INVALID, "the program gave no dataset number %lld",
                     (long long)number);
}

stk_status stki_read_pipeline(stki_json_reader *reader, const json_t *stages,
                              const stki_param *param, size_t number, stk_dataset **dataset)
{
    if (json_is_integer(stages) && reader->opts.datasets) {
        return take_given(reader, json_integer_value(stages), dataset);
    }
    if (++reader->depth > STKI_DEEPEST_NESTING) {
        return stki_fail(&reader->failure, STK_E_UNSUPPORTED, "pipelines may be nested %d deep",
                         STKI_DEEPEST_NESTING);
    }
    const char *outer = reader->stage;
    size_t length = enter(reader, param->name, number);
    STKI_TRY(read_stages(reader, stages, dataset));
    reader->place[length] = '\0';
    reader->stage = outer;
    reader->depth--;
    return STK_OK;
}

static stk_status read_document(stki_json_reader *reader, const json_t *root, stk_dataset **dataset)
{
    const json_t *stages = json_object_get(root, STKI_KEY_STAGES);
    json_int_t version = json_integer_value(json_object_get(root, STKI_KEY_VERSION));
    if (version > STKI_PIPELINE_VERSION) {
        return stki_fail(&reader->failure, STK_E_UNSUPPORTED,
                         "this is a pipeline file of version %lld, from a later Stoker than %s",
                         (long long)version, stk_version());
    }
    if (version < 1 || !stages || json_object_size(root) != 2) {
        return stki_fail(&reader->failure, STK_E_INVALID,
                         "a pipeline file has exactly the form {\"" STKI_KEY_VERSION
                         "\": %d, \"" STKI_KEY_STAGES "\": [...]}",
                         STKI_PIPELINE_VERSION);
    }
    return read_stages(reader, stages, dataset);
}

stk_status stki_pipeline_parse(const char *text, size_t size, json_t **root, stki_failure *failure)
{
    const char mark[] = "\xEF\xBB\xBF"; /* which Windows editors put first */
    size_t skipped =
        size >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    json_error_t error;
    *root = stki_json_load(text + skipped, size - skipped, JSON_REJECT_DUPLICATES, &error);
    if (*root) {
        return STK_OK;
    }
    /* Jansson leaves the text empty after most failures to allocate. */
    if (!*error.text || json_error_code(&error) == json_error_out_of_memory) {
        return stki_fail_memory(failure);
    }
    return stki_fail(failure, STK_E_INVALID, "not valid JSON in UTF-8, at line %d, column %d: %s",
                     error.line, error.column, error.text);
}

/* With a dataset, the text is a stage or a list of them; with none, a whole file. */
static stk_status read_text(stki_json_reader *reader, const char *text, size_t size,
                            stk_dataset **dataset)
{
    json_t *root;
    STKI_TRY(stki_pipeline_parse(text, size, &root, &reader->failure));
    stk_status status;
    if (!*dataset) {
        status = read_document(reader, root, dataset);
    } else if (json_is_array(root)) {
        status = read_stages(reader, root, dataset);
    } else {
        status = read_stage(reader, root, dataset);
    }
    json_decref(root);
    return status;
}

static stk_status read_file(stki_json_reader *reader, const char *path, stk_dataset **dataset)
{
    stki_input *input;
    STKI_TRY(stki_input_open(path, &input, &reader->failure));
    uint8_t *text = NULL;
    size_t capacity = 0;
    size_t size = 0;
    stk_status status =
        stki_input_read_growing(input, &text, &capacity, LARGEST_FILE + 1, &size, &reader->failure);
    stki_input_close(input);
    if (status == STK_OK && !*reader->place) {
        enter(reader, path, 0);
    }
    if (status == STK_OK && size > LARGEST_FILE) {
        status = stki_fail(&reader->failure, STK_E_UNSUPPORTED, "a pipeline file may have %d MiB",
                           LARGEST_FILE >> 20);
    } else if (status == STK_OK) {
        status = read_text(reader, text ? (const char *)text : "", size, dataset);
    }
    free(text);
    return status;
}

static stk_dataset *build(stk_dataset *dataset, const char *text, bool is_path,
                          const stk_json_opts *opts)
{
    stki_json_reader reader = {.stage = ""};
    stk_status status = STKI_LOAD_OPTIONS(&reader.opts, opts, &reader.failure);
    enter(&reader, reader.opts.name ? reader.opts.name : "", 0);
    if (status == STK_OK && !text) {
        status = stki_fail(&reader.failure, STK_E_INVALID, "the pipeline is NULL");
    } else if (status == STK_OK) {
        status = is_path ? read_file(&reader, text, &dataset)
                         : read_text(&reader, text, strlen(text), &dataset);
    }
    if (status == STK_OK && reader.opts.world_size != 0) {
        reader.stage = "shard";
        dataset = stk_ds_for_rank(dataset, reader.opts.rank, reader.opts.world_size);
        status = take_error(&reader, dataset);
    }
    stki_arena_free(&reader.arena);
    if (status == STK_OK) {
        return dataset;
    }
    stk_dataset *failed = stki_ds_failed(reader.place, reader.stage, &reader.failure);
    stk_ds_release(dataset);
    return failed;
}

stk_dataset *stk_ds_from_json(const char *json, const stk_json_opts *opts)
{
    return build(NULL, json, false, opts);
}

stk_dataset *stk_ds_from_json_file(const char *path, const stk_json_opts *opts)
{
    return build(NULL, path, true, opts);
}

stk_dataset *stk_ds_apply_json(stk_dataset *dataset, const char *json, const stk_json_opts *opts)
{
    stki_failure failure;
    if (stki_node_check(dataset, &failure) != STK_OK) {
        return stki_ds_fail(dataset, "apply_json", &failure);
    }
    return build(dataset, json, false, opts);
}
