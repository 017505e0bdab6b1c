/* The format "jsonl": turns lines into samples, by the index or in sequence. */
#include "pipeline/sources/jsonl/jsonl.h"

#include <stdio.h>

#include "lib/text/encoding.h"
#include "pipeline/sources/common/settled.h"

enum {
    OPTIONS = STKI_SHARD_OPTIONS | STKI_OPTION_ROOT
};

/* ---- From a line to outputs ---- */

stk_status stki_jsonl_to_utf8(const stki_jsonl *source, stki_span *line, stki_line_memory *memory,
                              stki_failure *failure)
{
    const stki_encoding encoding = {.name = source->shards.fields.encoding};
    if (!encoding.name) {
        return STK_OK;
    }
    const stki_span stored = *line;
    char *converted = stki_line_memory_take(memory, stki_encoding_bound(stored.size), failure);
    line->data = converted;
    return converted ? stki_encoding_convert(encoding, stored, converted, &line->size, failure)
                     : STK_E_NOMEM;
}

static stk_status read_value(const stki_line_members *members, const char *key,
                             stki_line_memory *memory, stki_stored *value, stki_failure *failure)
{
    stki_span text;
    return stki_line_find_among(members, key, &text, failure) == STK_OK
               ? stki_line_decode(text, memory, value, failure)
               : STK_E_DATA;
}

stk_status stki_jsonl_spell(const stki_source_field *field, stki_span line,
                            stki_line_memory *memory, char names[STKI_NAMES_SIZE],
                            stki_failure *failure)
{
    stki_stored value;
    STKI_TRY(read_value(&(stki_line_members){.line = line}, field->key, memory, &value, failure));
    return stki_field_spell(field, &value, names, failure);
}

stk_status stki_jsonl_find_file(const stki_jsonl *source, const char *path,
                                const stki_stored *value, stki_jsonl_file *file,
                                stki_failure *failure)
{
    if (value->dtype != 0 || value->count != 1) {
        return stki_fail(failure, STK_E_DATA, "the value is not the name of one file");
    }
    size_t length = source->root ? strlen(source->root) : (size_t)(stki_path_name(path) - path);
    snprintf(file->root, sizeof file->root, "%.*s", (int)length,
             source->root ? source->root : path);
    return stki_file_name_of(*(const stki_span *)value->items, file->root, NULL, &file->name,
                             failure);
}

static stk_status output_file(stk_call *call, const stki_jsonl *source, int32_t index,
                              const stki_stored *value, const char *path)
{
    const stki_field_list *fields = &source->shards.fields;
    stki_jsonl_file file;
    if (stki_jsonl_find_file(source, path, value, &file, stki_call_failure(call)) != STK_OK) {
        return stki_field_fail(fields, &fields->items[index], stki_call_failure(call));
    }
    return stki_named_file_output(call, fields, index, file.root,
                                  (stki_span){file.name.text, file.name.size},
                                  source->shards.max_record_bytes);
}

/* `path` is that of the line's file, and `entry` is NULL in a stream. */
static stk_status output_line(stk_call *call, const stki_jsonl *source, stki_span line,
                              const char *path, const stki_shard_entry *entry)
{
    const stki_field_list *fields = &source->shards.fields;
    stki_failure *failure = stki_call_failure(call);
    stki_line_memory memory = {.call = call};
    stki_line_members members;
    STKI_TRY(stki_jsonl_to_utf8(source, &line, &memory, failure));
    STKI_TRY(stki_line_split(line, fields, &memory, &members, failure));
    for (int32_t index = 0; index < fields->count; index++) {
        const stki_source_field *field = &fields->items[index];
        if (index == fields->label && entry && entry->label >= 0) {
            STKI_TRY(stki_shards_output_label(call, &source->shards, entry));
            continue;
        }
        stki_stored value;
        stk_status status = read_value(&members, field->key, &memory, &value, failure);
        if (status != STK_OK) {
            return status == STK_E_DATA ? stki_field_fail(fields, field, failure) : status;
        }
        STKI_TRY(stki_field_is_file(field) ? output_file(call, source, index, &value, path)
                                           : stki_field_output(call, fields, index, &value));
    }
    return STK_OK;
}

/* ---- By the index ---- */

static stk_status read_record(stk_call *call, void *state)
{
    const stki_jsonl *source = state;
    const stki_shard *shard;
    const stki_shard_entry *entry =
        stki_shards_find(&source->shards, stk_call_record(call), &shard);
    STKI_TRY(stki_shards_check_entry(&source->shards, shard, entry, stki_call_failure(call)));
    size_t size = (size_t)entry->size;
    char *line = stk_call_scratch(call, size + 1);
    STKI_TRY(line ? stki_shard_read(call, shard, &(stki_range){entry->offset, size, line}, 1)
                  : STK_E_NOMEM);
    return output_line(call, source, (stki_span){line, size}, shard->file.path, entry);
}

/* ---- In sequence ---- */

/* A stream is read serially, so it only gives its lines, and a stage parses them in parallel. The
 * path of a line's file comes too if fields name files. No field of a user has '=' in its name. */
enum {
    RAW_LINE,
    RAW_PATH
};

#define RAW_FIELD(called)                                                                          \
    (&(const stk_field){.struct_size = sizeof(stk_field),                                          \
                        .name = (called),                                                          \
                        .dtype = STK_U8,                                                           \
                        .ndim = 1,                                                                 \
                        .shape = (const int64_t[]){STK_DIM_ANY}})

static const stk_field *const raw_line[] = {RAW_FIELD("=line"), NULL};
static const stk_field *const raw_line_and_path[] = {RAW_FIELD("=line"), RAW_FIELD("=path"), NULL};

static void start(const void *state, void *cursor, stki_input *input)
{
    stki_line_reader_start(cursor, input, ((const stki_jsonl *)state)->max_line_bytes);
}

static stk_status advance(const void *shards, void *cursor, stki_failure *failure)
{
    stki_line_reader *reader = cursor;
    STKI_TRY(stki_line_reader_next(reader, failure));
    return stki_shards_check_size(shards, (int64_t)reader->line.size, failure);
}

static const char *locate(const void *cursor, int64_t *line)
{
    *line = ((const stki_line_reader *)cursor)->number;
    return "";
}

static stk_status output_bytes(stk_call *call, int32_t index, const char *bytes, size_t size)
{
    void *output = stk_call_output(call, index, &(int64_t){(int64_t)size});
    if (output) {
        memcpy(output, bytes, size);
    }
    return output ? STK_OK : STK_E_NOMEM;
}

static stk_status deliver(stk_call *call, const void *state, void *cursor)
{
    const stki_shards *shards = state;
    const stki_line_reader *reader = cursor;
    const char *path = stki_input_path(reader->input);
    STKI_TRY(output_bytes(call, RAW_LINE, reader->line.data, reader->line.size));
    return shards->raw_outputs[RAW_PATH] ? output_bytes(call, RAW_PATH, path, strlen(path) + 1)
                                         : STK_OK;
}

static stk_status spell_label(const void *state, void *cursor, char *names, stki_failure *failure)
{
    const stki_field_list *fields = &((const stki_shards *)state)->fields;
    stki_span line = ((const stki_line_reader *)cursor)->line;
    stki_line_memory memory = {0};
    stk_status status = stki_jsonl_to_utf8(state, &line, &memory, failure);
    if (status == STK_OK) {
        status = stki_jsonl_spell(&fields->items[fields->label], line, &memory, names, failure);
    }
    stki_arena_free(&memory.arena);
    return status;
}

static void release(void *cursor)
{
    stki_line_reader_free(cursor);
}

static const stki_cursor_ops cursor_ops = {.size = sizeof(stki_line_reader),
                                           .start = start,
                                           .advance = advance,
                                           .locate = locate,
                                           .deliver = deliver,
                                           .spell_label = spell_label,
                                           .release = release};

static stk_status parse_line(stk_call *call, void *state)
{
    const stki_jsonl *source = state;
    const stki_value *line = stki_call_value(call, RAW_LINE);
    const char *path =
        source->shards.raw_outputs[RAW_PATH] ? stki_call_value(call, RAW_PATH)->data : "";
    return output_line(call, source, (stki_span){line->data, (size_t)line->shape[0]}, path, NULL);
}

/* The state belongs to the source, which outlives the stage. */
static stk_dataset *add_parser(stk_dataset *lines, stki_jsonl *source)
{
    const stk_field *const *raw = source->shards.raw_outputs;
    const char *inputs[] = {raw[RAW_LINE]->name, raw[RAW_PATH] ? raw[RAW_PATH]->name : NULL, NULL};
    return stki_ds_stage(lines, &(stki_stage){.kind = "parse_json_line",
                                              .name = "parse",
                                              .flags = STKI_STAGE_CONSUMES_INPUTS,
                                              .inputs = inputs,
                                              .outputs = source->shards.fields.outputs,
                                              .state = source,
                                              .run = parse_line});
}

/* ---- Opening ---- */

/* It is made absolute, so that the program may change its working folder. */
static stk_status take_root(stki_jsonl *source, stki_failure *failure)
{
    const char *root = source->shards.root;
    if (!root && strcmp(source->shards.items[0].file.name, "-") != 0) {
        return STK_OK;
    }
    if (root && !stki_is_folder(root)) {
        return stki_fail(failure, STK_E_INVALID, "the root %s is not a folder", root);
    }
    root = root ? root : ".";
    char folder[PATH_MAX];
    stki_working_folder(folder);
    source->root = stki_arena_format(&source->shards.arena, "%s%s%s",
                                     stki_path_is_absolute(root) ? "" : folder, root,
                                     stki_path_separator(root));
    /* Where the files lie is no part of the data, and must not enter the fingerprint. */
    source->shards.root = NULL;
    return source->root ? STK_OK : stki_fail_memory(failure);
}

static stk_status prepare(stki_jsonl *source, const stk_files_opts *opts, stki_failure *failure)
{
    stki_shards *shards = &source->shards;
    source->max_line_bytes = opts->max_line_bytes;
    shards->cursor_ops = &cursor_ops;
    shards->line_of = stki_jsonl_line_of;
    if (shards->is_stream) {
        shards->raw_outputs =
            stki_fields_name_files(&shards->fields) ? raw_line_and_path : raw_line;
    }
    STKI_TRY(take_root(source, failure));
    STKI_TRY(stki_jsonl_choose_fields(source, failure));
    return !shards->is_stream || source->indexes_classes ? stki_jsonl_index(source, failure)
                                                         : STK_OK;
}

static stk_dataset *open_jsonl(const char *const *paths, int64_t count, stki_input *first,
                               const stk_files_opts *opts)
{
    stki_failure failure;
    stki_jsonl *source = stki_shards_open(sizeof *source, paths, count, first, opts, &failure);
    if (!source || prepare(source, opts, &failure) != STK_OK) {
        stki_shards_destroy(source);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    stk_dataset *dataset = stki_shards_source(&source->shards, "jsonl", read_record);
    if (stk_ds_error(dataset)) {
        return dataset;
    }
    const stki_field_list *fields = &source->shards.fields;
    if (!fields->are_named) {
        const stk_files_opts found = {
            .data_key = fields->items[0].key,
            .label_key = fields->label == STKI_NO_FIELD ? NULL : fields->items[fields->label].key};
        dataset = stki_ds_settle(dataset, &found, OPTIONS);
    }
    return !stk_ds_error(dataset) && source->shards.is_stream ? add_parser(dataset, source)
                                                              : dataset;
}

const stki_format stki_format_jsonl = {
    .name = "jsonl",
    .options = OPTIONS,
    .comes_in_shards = true,
    .recognise = stki_jsonl_recognise,
    .open = open_jsonl,
};
