#include "bench/programs/common/pipeline_file.h"

#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/outputs.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/seeking.h"
#include "bench/programs/common/stages.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "lib/wording/json_load.h"

#define DECODERS "decode_image decode_random_crop"
#define ORDERS                                                                                     \
    "on_bad_sample shuffle shuffle_window sample_weighted sample_balanced shard repeat "           \
    "repeat_augment"

enum {
    LARGEST_FILE = 64 << 20
};

static pipeline_file *latest;

pipeline_file *pipeline_keep(const char *name, json_t *stages, bool is_for_scoring)
{
    pipeline_file *file = cli_need(malloc(sizeof *file));
    *file = (pipeline_file){name, stages, is_for_scoring, .earlier = latest};
    return latest = file;
}

/* The place of the first such stage, or else the number of stages. */
static size_t place_of(const pipeline_file *file, const char *name)
{
    size_t place = 0;
    while (place < json_array_size(file->stages) &&
           !stage_is(json_array_get(file->stages, place), name)) {
        place++;
    }
    return place;
}

static const json_t *parameter(const pipeline_file *file, const char *stage, const char *name)
{
    return json_object_get(json_array_get(file->stages, place_of(file, stage)), name);
}

bool pipeline_has(const pipeline_file *file, const char *stage)
{
    return file && place_of(file, stage) < json_array_size(file->stages);
}

const char *pipeline_text(const pipeline_file *file, const char *stage, const char *name)
{
    return file ? json_string_value(parameter(file, stage, name)) : NULL;
}

void pipeline_end_at(pipeline_file *file, const char *stage)
{
    for (size_t place = place_of(file, stage); place < json_array_size(file->stages);) {
        json_array_remove(file->stages, place);
    }
}

int64_t pipeline_depth(const pipeline_file *file)
{
    const json_t *depth = parameter(file, "decode_random_crop", "depth");
    return json_integer_value(depth ? depth : parameter(file, "decode_image", "depth"));
}

/* ---- Loading ---- */

/* A URL's secrets must not reach a report or a checkpoint. */
static void conceal_urls(json_t *value)
{
    const char *text = json_string_value(value);
    const char *shown = text ? cli_need((void *)stk_conceal_url(text)) : NULL;
    if (shown != text) {
        json_string_set(value, shown);
    }
    for (size_t index = 0; index < json_array_size(value); index++) {
        conceal_urls(json_array_get(value, index));
    }
    const char *key;
    json_t *inner;
    json_object_foreach(value, key, inner)
    {
        if (strcmp(key, "vocab") != 0 && strcmp(key, "classes") != 0) {
            conceal_urls(inner);
        }
    }
}

static int parse(data_flags *flags, const char *name, const char *text, bool is_for_scoring)
{
    static const char mark[] = "\xEF\xBB\xBF";
    const char *start = strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : text;
    json_t *root = stki_json_load(start, strlen(start), JSON_REJECT_DUPLICATES, NULL);
    json_t *stages = NULL;
    json_int_t version = 0;
    if (json_unpack(root, "{sI so !}", "stoker_pipeline", &version, "stages", &stages) == 0 &&
        version == 1 && json_array_size(stages) > 0) {
        conceal_urls(stages);
        flags->file = pipeline_keep(name, json_incref(stages), is_for_scoring);
        json_decref(root);
        return 0;
    }
    json_decref(root);
    /* The library says what is wrong with it. */
    stk_dataset *refused = stk_ds_from_json(text, STK_OPTS(stk_json_opts, .name = name));
    const stk_error *error = stk_ds_error(refused);
    int status = error ? cli_fail("%s", error->message)
                       : cli_fail("%s is of a later version than this program", name);
    stk_ds_release(refused);
    return status;
}

/* Gathers the paths of all sources, and checks every text that might name an input. `key` is that
 * of the parameter in which `value` lies. */
static int survey(data_flags *flags, const char *key, json_t *value)
{
    pipeline_file *file = flags->file;
    const char *text = json_string_value(value);
    if (text && strcmp(key, "paths") == 0) {
        file->paths = cli_need(
            reallocarray((void *)file->paths, (size_t)flags->path_count + 1, sizeof *file->paths));
        file->paths[flags->path_count++] = text;
    }
    flags->seeks |= strcmp(key, "seek_index") == 0 && json_is_true(value);
    if (strcmp(key, "vocab") == 0 || strcmp(key, "classes") == 0 || strcmp(key, "stage") == 0) {
        return 0;
    }
    int status = outputs_check_input(text, NULL);
    for (size_t index = 0; status == 0 && index < json_array_size(value); index++) {
        status = survey(flags, key, json_array_get(value, index));
    }
    json_t *inner;
    json_object_foreach(value, key, inner)
    {
        status = status ? status : survey(flags, key, inner);
    }
    return status;
}

static int64_t number(const pipeline_file *file, const char *stage, const char *name)
{
    double value = json_number_value(parameter(file, stage, name));
    return value > -0x1p62 && value < 0x1p62 ? (int64_t)value : 0;
}

/* A value that is wrong is left for the stage to refuse. */
static void take_choice(data_flags *flags, const char *flag, const json_t *value)
{
    data_flags tried = *flags;
    const cli_table tables[] = {{data_flag_table, &tried}, {0}};
    if (json_is_string(value) && cli_set_flag(tables, flag, json_string_value(value)) == 0) {
        *flags = tried;
    }
}

/* The programs repeat and prefetch by themselves, so those stages at the end become defaults. */
static void take_ending(data_flags *flags)
{
    json_t *stages = flags->file->stages;
    size_t batch = place_of(flags->file, "batch");
    for (size_t last; (last = json_array_size(stages) - 1) > batch;) {
        const json_t *stage = json_array_get(stages, last);
        const json_t *count =
            json_object_get(stage, stage_is(stage, "repeat") ? "epochs" : "batches");
        size_t own_keys = count ? 2 : 1;
        if (!stage_is(stage, "repeat prefetch") || json_object_size(stage) != own_keys ||
            (count && (!json_is_integer(count) || json_integer_value(count) < -1))) {
            return;
        }
        if (count && stage_is(stage, "repeat") && flags->epochs < 0) {
            flags->epochs = json_integer_value(count);
        } else if (stage_is(stage, "prefetch") && !cli_was_given("--prefetch")) {
            flags->prefetch = json_integer_value(count);
        }
        json_array_remove(stages, last);
    }
}

static void take_flags(data_flags *flags)
{
    const pipeline_file *file = flags->file;
    flags->paths = flags->path_count > 0 ? file->paths : &flags->file->name;
    flags->path_count += flags->path_count == 0;
    /* These hold for a validation set too. */
    flags->files.root = json_string_value(parameter(file, "files", "root"));
    flags->files.index_cache = json_string_value(parameter(file, "files", "index_cache"));
    flags->files.max_record_bytes = number(file, "files", "max_record_bytes");
    flags->files.max_line_bytes = number(file, "files", "max_line_bytes");
    flags->batch = pipeline_has(file, "batch") ? number(file, "batch", "size") : flags->batch;
    flags->max_length = number(file, "tokenize", "max_length");
    flags->cache = number(file, "cache", "budget") + number(file, DECODERS, "cache_bytes");
    flags->exif = json_is_true(parameter(file, DECODERS, "exif"));
    take_choice(flags, "--tail", parameter(file, "batch", "tail"));
    take_choice(flags, "--on-bad", parameter(file, "on_bad_sample", "policy"));
    take_ending(flags);
}

int pipeline_load(data_flags *flags, const char *path, bool is_for_scoring)
{
    void *text = NULL;
    size_t size = 0;
    int status = outputs_check_input(path, NULL);
    status = status ? status : cli_read_file(path, LARGEST_FILE + 1, &text, &size);
    if (status == 0 && (size > LARGEST_FILE || memchr(text, '\0', size))) {
        status = cli_fail("%s is no pipeline file, which is JSON in UTF-8 of up to 64 MiB", path);
    } else if (status == 0) {
        ((char *)text)[size] = '\0';
        status = parse(flags, path, text, is_for_scoring);
    }
    free(text);
    flags->path_count = 0;
    flags->replaces_source = false;
    status = status ? status : survey(flags, "", flags->file->stages);
    if (status == 0) {
        take_flags(flags);
    }
    return status;
}

int pipeline_keep_stored_form(data_flags *flags)
{
    pipeline_file *file = flags->file;
    if (parameter(file, "pack document_fields", "end_token")) {
        flags->end_token = number(file, "pack document_fields", "end_token");
    }
    pipeline_end_at(file, DECODERS " batch");
    size_t encoder = place_of(file, "bpe");
    while (json_array_size(file->stages) > encoder + 1) {
        json_array_remove(file->stages, encoder + 1);
    }
    flags->tokenizer = pipeline_text(file, "bpe", "tokenizer");
    return pipeline_has(file, "shard")
               ? cli_fail_usage("%s has a shard stage, and pack stores all samples", file->name)
               : 0;
}

char *pipeline_store(const pipeline_file *file)
{
    /* The checkpoint has the first three anyway, and scoring draws no samples. */
    static const char *const large[] = {"classes", "vocab", "vocab_file", "weights"};
    json_t *stages = cli_need(json_deep_copy(file->stages));
    for (size_t index = 0; index < json_array_size(stages); index++) {
        json_t *stage = json_array_get(stages, index);
        for (size_t key = 0; key < sizeof large / sizeof *large &&
                             stage_is(stage, "files tokenize sample_weighted");
             key++) {
            json_object_del(stage, large[key]);
        }
    }
    json_t *root = cli_need(json_pack("{si so}", "stoker_pipeline", 1, "stages", stages));
    char *text = cli_need(json_dumps(root, JSON_COMPACT | JSON_ENSURE_ASCII));
    json_decref(root);
    return text;
}

int pipeline_recall(data_flags *flags, const char *name, const char *text, bool is_for_scoring)
{
    flags->replaces_source = true;
    int status = parse(flags, name, text, is_for_scoring);
    flags->max_length = status ? 0 : number(flags->file, "tokenize", "max_length");
    return status;
}

int pipeline_vocabulary(const pipeline_file *file, stk_vocab **vocabulary)
{
    const char *path = json_string_value(parameter(file, "tokenize", "vocab_file"));
    const json_t *list = parameter(file, "tokenize", "vocab");
    size_t count = json_array_size(list);
    const char **tokens = cli_need(calloc(count + 1, sizeof *tokens));
    for (size_t index = 0; index < count; index++) {
        tokens[index] = json_string_value(json_array_get(list, index));
    }
    stk_error *error = NULL;
    stk_status result = STK_OK;
    if (path && count == 0) {
        result = stk_vocab_load(path, vocabulary, &error);
    } else if (!path && count > 0) {
        result = stk_vocab_create(tokens, (int32_t)count, vocabulary, &error);
    }
    free((void *)tokens);
    int status = result == STK_OK ? 0 : cli_fail("%s: tokenize: %s", file->name, error->message);
    stk_error_free(error);
    return status;
}

/* ---- Building ---- */

/* The stage at `place`, with what the program has settled since the file was loaded. */
static json_t *settle(const data_flags *flags, size_t place)
{
    json_t *stage = cli_need(json_copy(json_array_get(flags->file->stages, place)));
    if (stage_is(stage, "batch") && (flags->tail || !json_object_get(stage, "tail"))) {
        json_object_set_new(stage, "tail", json_string(recipe_tail_name(flags)));
    } else if (stage_is(stage, "files") && flags->files.ignore_labels) {
        json_object_set(stage, "ignore_labels", json_true());
    } else if (stage_is(stage, DECODERS) && seeking_index()) {
        json_object_set(stage, "seek_index", json_true());
    } else if (stage_is(stage, "tokenize") && flags->known_vocabulary &&
               place == place_of(flags->file, "tokenize")) {
        json_object_del(stage, "vocab_file");
        json_object_set(stage, "vocab", json_true());
    } else if (stage_is(stage, "normalize") && flags->is_drawn) {
        json_object_set_new(stage, "dtype", json_string("u8"));
        json_object_set_new(stage, "layout", json_string("hwc"));
    } else if (stage_is(stage, "random_erase") && flags->is_drawn) {
        /* Noise needs normalised values, so the picture shows the patch in black. */
        json_object_del(stage, "fill");
    }
    if (stage_is(stage, "decode_image decode_random_crop") && flags->is_drawn) {
        json_object_del(stage, "depth");
    }
    return stage;
}

/* stoker-train pads lists to the model's width, before the file would pad them. */
static bool is_padded_already(const json_t *stage, const data_flags *flags)
{
    const char *field = json_string_value(json_object_get(stage, "field"));
    return flags->has_padded_data && stage_is(stage, "pad_to_longest") && field &&
           strcmp(field, "data") == 0;
}

static int add_stages(const data_flags *flags, size_t from, size_t end, stk_dataset **dataset)
{
    int status = 0;
    for (size_t place = from; status == 0 && place < end; place++) {
        json_t *stage = settle(flags, place);
        char *name;
        /* The library numbers a source itself. The fixed form has lost the file's numbers. */
        int length = asprintf(&name, place > 0 && !flags->centres ? "%s, stage %zu" : "%s",
                              flags->file->name, place + 1);
        cli_need(length < 0 ? NULL : name);
        status = is_padded_already(stage, flags) ? 0 : stage_add(flags, stage, name, dataset);
        free(name);
        json_decref(stage);
    }
    return status;
}

static size_t start_of_order(const pipeline_file *file)
{
    size_t place = place_of(file, "batch");
    while (place > 1 && stage_is(json_array_get(file->stages, place - 1), ORDERS)) {
        place--;
    }
    return place;
}

int pipeline_open_source(const data_flags *flags, stk_dataset **source)
{
    *source = NULL;
    return add_stages(flags, 0, 1, source);
}

int pipeline_transform(const data_flags *flags, stk_dataset **dataset)
{
    int status = add_stages(flags, 1, start_of_order(flags->file), dataset);
    /* A stage such as concat brings sources of its own. */
    return status ? status : outputs_check_source(*dataset);
}

int pipeline_add_all(const data_flags *flags, stk_dataset **dataset)
{
    int status = add_stages(flags, 1, json_array_size(flags->file->stages), dataset);
    return status ? status : outputs_check_source(*dataset);
}

int pipeline_batch(const data_flags *flags, stk_dataset **dataset)
{
    const pipeline_file *file = flags->file;
    size_t batch = place_of(file, "batch");
    if (!pipeline_has(file, "batch")) {
        return cli_fail("%s has no batch stage, such as {\"stage\": \"batch\", \"size\": 64}",
                        file->name);
    }
    if (flags->shard.count && pipeline_has(file, "shard")) {
        return cli_fail_usage("%s has a shard stage, so --shard or ranks would divide it twice",
                              file->name);
    }
    int status = add_stages(flags, start_of_order(file), batch, dataset);
    if (status == 0 && flags->shard.count) {
        *dataset = stk_ds_shard(*dataset, flags->shard.index, flags->shard.count,
                                recipe_tail(flags), NULL);
        status = recipe_check(flags, *dataset);
    }
    return status ? status : add_stages(flags, batch, json_array_size(file->stages), dataset);
}
