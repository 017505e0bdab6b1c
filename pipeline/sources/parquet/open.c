/* The format "parquet": from paths to a source. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/sources/common/settled.h"
#include "pipeline/sources/parquet/parquet.h"

enum {
    OPTIONS = STKI_OPTION_CLASSES | STKI_OPTION_DATA_KEY | STKI_OPTION_LABEL_KEY |
              STKI_OPTION_LABEL_DTYPE | STKI_OPTION_FIELDS | STKI_OPTION_ROOT |
              STKI_OPTION_INDEX_CACHE | STKI_OPTION_SHUFFLE_GROUPS | STKI_OPTION_WORD_COLUMNS,
    MAGIC_SIZE = 4
};

/* A page's header or the footer comes next, and a text would have neither there. */
static bool recognise(const char *path, stki_input *first)
{
    size_t size;
    const uint8_t *bytes = stki_input_peek(first, &size);
    if (size <= MAGIC_SIZE || !stki_has_extension(path, "parquet")) {
        return size > MAGIC_SIZE && memcmp(bytes, "PAR1\x15", MAGIC_SIZE + 1) == 0;
    }
    return memcmp(bytes, "PAR1", MAGIC_SIZE) == 0 || memcmp(bytes, "PARE", MAGIC_SIZE) == 0;
}

static void destroy(void *state)
{
    stki_parquet *source = state;
    stki_parquet_cache_free(&source->cache);
    for (int32_t index = 0; index < source->column_count; index++) {
        stki_parquet_column *column = &source->columns[index];
        for (int64_t group = 0; group < source->group_count; group++) {
            free(column->chunks[group].pages);
        }
        free(column->chunks);
        free(column->segments);
    }
    for (int64_t index = 0; index < source->file_count; index++) {
        stki_file_close(&source->files[index]);
    }
    stki_labels_free(source->labels);
    stki_fields_free(&source->fields);
    stki_texts_free(&source->notes);
    stki_texts_free(&source->warnings);
    stki_texts_free(&source->unused);
    stki_texts_free(&source->column_names);
    stki_texts_free(&source->word_names);
    stki_arena_free(&source->arena);
    free(source);
}

static uint64_t fingerprint(void *state)
{
    const stki_parquet *source = state;
    uint64_t hash = source->hash;
    for (int32_t index = 0; index < source->fields.count; index++) {
        hash = stki_combine_text(hash, source->fields.items[index].key);
    }
    hash = source->has_raw_cells ? stki_combine_text(hash, "raw_cells") : hash;
    const stk_classes *classes = source->fields.classes;
    return stki_places_fingerprint(classes, stki_classes_fingerprint(classes, hash));
}

/* ---- Files ---- */

/* So that the program may change its working folder. */
static const char *absolute(stki_parquet *source, const char *path, const char *ending)
{
    char folder[PATH_MAX] = "";
    if (!stki_path_is_absolute(path)) {
        stki_working_folder(folder);
    }
    return stki_arena_format(&source->arena, "%s%s%s", folder, path, ending);
}

static stk_status use_footer(stki_parquet *source, const stki_file *file,
                             const stki_parquet_footer *footer, const stk_files_opts *opts,
                             stki_failure *failure)
{
    if (file == source->files) {
        STKI_TRY(source->fields.are_named ? STK_OK
                                          : stki_parquet_guess(source, footer, opts, failure));
        STKI_TRY(stki_parquet_choose_columns(source, footer, failure));
        STKI_TRY(stki_parquet_take_names(source, footer, opts, failure));
    }
    source->hash = stki_combine(source->hash, footer->hash);
    STKI_TRY(stki_parquet_check_names(source, file, footer, failure));
    return stki_parquet_add_chunks(source, file, footer, failure);
}

static stk_status add_file(stki_parquet *source, const char *given, const stk_files_opts *opts,
                           stki_failure *failure)
{
    const char *path = absolute(source, given, "");
    const char *name = stki_arena_text(&source->arena, given);
    if (!path || !name) {
        return stki_fail_memory(failure);
    }
    source->file_starts[source->file_count] = source->rows;
    stki_file *file = &source->files[source->file_count++];
    STKI_TRY(stki_file_open(file, path, name, NULL, failure));
    stki_parquet_footer footer = {0};
    stk_status status = stki_parquet_footer_read(file, &footer, failure);
    status = status == STK_OK ? use_footer(source, file, &footer, opts, failure) : status;
    stki_parquet_footer_free(&footer);
    stki_file_keep(file);
    return status;
}

static stk_status add_files(stki_parquet *source, const char *const *paths, int64_t count,
                            const stk_files_opts *opts, stki_failure *failure)
{
    source->files = stki_arena_zeroed(&source->arena, (size_t)count, sizeof *source->files);
    source->file_starts = stki_arena_zeroed(&source->arena, (size_t)count, sizeof(int64_t));
    source->root =
        opts->root ? absolute(source, opts->root, stki_path_separator(opts->root)) : NULL;
    if (!source->files || !source->file_starts || (opts->root && !source->root)) {
        return stki_fail_memory(failure);
    }
    for (int64_t index = 0; index < count; index++) {
        STKI_TRY(add_file(source, paths[index], opts, failure));
    }
    return source->rows > 0 ? STK_OK : stki_fail(failure, STK_E_DATA, "%s holds no rows", *paths);
}

/* ---- Types and shapes ---- */

static stk_status observe_rows(stki_parquet *source, stki_source_field *field,
                               const stki_parquet_segment *segment, stki_failure *failure)
{
    stki_parquet_unpacked unpacked = {0};
    stk_status status = stki_parquet_load(segment, NULL, &unpacked, failure);
    for (int64_t row = 0;
         status == STK_OK && row < segment->rows && field->observed < STKI_OBSERVED_VALUES; row++) {
        stki_stored value;
        if (stki_parquet_value(segment, &unpacked, row, &value, failure) == STK_OK) {
            status = stki_field_observe(&source->fields, field, &value, failure);
        }
    }
    stki_parquet_unpacked_free(&unpacked);
    return status;
}

/* The schema tells all but the shapes of lists and of arrays. */
static stk_status observe(stki_parquet *source, int32_t index, stki_failure *failure)
{
    stki_source_field *field = &source->fields.items[index];
    const stki_parquet_key *key = &source->keys[index];
    const stki_parquet_column *column = stki_parquet_column_of(source, index);
    const stki_parquet_leaf *leaf = &column->leaf;
    if (key->has_raw_words) {
        return STK_OK;
    }
    bool holds_arrays =
        !leaf->dtype && (field->type == STKI_TYPE_NPY || field->type == STKI_TYPE_NUMBERS);
    if (field->type == STKI_TYPE_UNSET && leaf->dtype) {
        stki_field_set_type(&source->fields, field, STKI_TYPE_NUMBERS,
                            key->count > 1 ? key->dtype : leaf->own_dtype);
    }
    if (field->type != STKI_TYPE_NUMBERS && leaf->item_level) {
        return stki_fail(failure, STK_E_DATA, "a list suits only numbers, or the type multi");
    }
    if (field->type == STKI_TYPE_NPY && leaf->is_text) {
        return stki_fail(failure, STK_E_DATA, "the type npy needs a column of bytes");
    }
    if (!holds_arrays && (!leaf->item_level || field->has_any_shape)) {
        const stki_stored value = {key->dtype, &(stki_span){"", 0}, key->count,
                                   .is_utf8 = leaf->is_text};
        return stki_field_observe(&source->fields, field, &value, failure);
    }
    for (int64_t at = 0; at < stki_min(column->segment_count, STKI_OBSERVED_VALUES) &&
                         field->observed < STKI_OBSERVED_VALUES;
         at++) {
        STKI_TRY(observe_rows(source, field, &column->segments[at], failure));
    }
    /* Otherwise the failure says what was wrong with the last row. */
    return field->observed > 0 ? STK_OK : STK_E_DATA;
}

static stk_status settle_fields(stki_parquet *source, const stk_files_opts *opts,
                                stki_failure *failure)
{
    stki_field_list *fields = &source->fields;
    for (int32_t index = 0; index < fields->count; index++) {
        const stki_source_field *field = &fields->items[index];
        stk_status status =
            stki_field_has_classes(field) ? STK_OK : observe(source, index, failure);
        if (status == STK_E_DATA) {
            return stki_fail(failure, status, "%s: field \"%s\": %s", source->files->name,
                             field->output.name, failure->cause);
        }
        STKI_TRY(status);
    }
    if (!stki_fields_have_classes(fields)) {
        return stki_fields_finish(fields, NULL, failure);
    }
    STKI_TRY(stki_parquet_read_classes(source, opts, failure));
    if (!fields->are_named && stki_labels_are_absent(stki_labels_remark(source->labels))) {
        fields->count--;
        fields->label = STKI_NO_FIELD;
        return stki_fields_finish(fields, NULL, failure);
    }
    return stki_fields_finish(fields, stki_labels_classes(source->labels), failure);
}

/* ---- The source ---- */

static stk_status prepare(stki_parquet *source, const char *const *paths, int64_t count,
                          const stk_files_opts *opts, stki_failure *failure)
{
    source->max_bytes = opts->max_record_bytes;
    source->index_cache = opts->index_cache;
    source->has_raw_cells = opts->raw_cells != 0;
    STKI_TRY(stki_fields_parse(&source->fields, opts, failure));
    STKI_TRY(add_files(source, paths, count, opts, failure));
    STKI_TRY(stki_parquet_cut_segments(source, failure));
    STKI_TRY(settle_fields(source, opts, failure));
    return stki_parquet_plan_shuffle(source, opts->shuffle_groups, failure);
}

static stk_files_opts find_options(const stki_parquet *source)
{
    const stki_field_list *fields = &source->fields;
    stk_files_opts found = {.fields = fields->texts};
    found.word_columns = source->has_raw_cells && !fields->are_named ? "none" : NULL;
    for (int32_t index = 0; index < fields->count && !fields->are_named; index++) {
        const char *name = fields->items[index].output.name;
        *(strcmp(name, "label") == 0            ? &found.label_key
          : strcmp(name, STKI_WORDS_FIELD) == 0 ? &found.word_columns
                                                : &found.data_key) = fields->items[index].key;
    }
    return found;
}

static stk_dataset *make_source(stki_parquet *source)
{
    const stki_field_list *fields = &source->fields;
    stki_source description = {
        .stage = {.kind = "parquet",
                  .name = "read",
                  .settings = stki_fields_hash(fields, 0),
                  .outputs = fields->outputs,
                  .state = source,
                  .destroy = destroy,
                  .shared_bytes = source->cache.wanted_bytes},
        .length = source->rows,
        .groups = source->shuffled,
        .shuffle_bytes = source->shuffle_bytes,
        .spare_bytes = source->spare_bytes,
        .fingerprint = fingerprint,
        .classes = fields->classes,
        .notes = source->notes.items,
        .note_count = source->notes.count,
        .warnings = source->warnings.items,
        .warning_count = source->warnings.count,
        .unused_keys = source->unused.items,
        .unused_key_count = source->unused.count,
        .column_names = source->column_names.items,
        .column_name_count = source->column_names.count,
        .word_names = source->word_names.items,
        .word_name_count = source->word_names.count,
    };
    for (int64_t index = 0; index < source->file_count; index++) {
        description.is_remote |= stki_is_remote(source->files[index].path);
    }
    stki_parquet_set_readers(&description);
    const stk_files_opts found = find_options(source);
    stki_label_remark remark = stki_labels_remark(source->labels);
    const char *name = source->files->name;
    stk_dataset *dataset = stki_ds_settle(stki_ds_source(&description), &found, OPTIONS);
    return stki_ds_remark_on_labels(dataset, remark, name);
}

static stk_dataset *open_parquet(const char *const *paths, int64_t count, stki_input *first,
                                 const stk_files_opts *opts)
{
    stki_failure failure;
    bool is_plain_file = stki_input_size(first) >= 0;
    stki_input_close(first);
    stki_parquet *source = is_plain_file ? calloc(1, sizeof *source) : NULL;
    if (!is_plain_file) {
        stki_failure_set(&failure, STK_E_UNSUPPORTED, 0,
                         "%s: Parquet is read from its end, so it must be a file that is not "
                         "compressed as a whole",
                         *paths);
    } else if (!source) {
        (void)stki_fail_memory(&failure);
    } else {
        stki_parquet_cache_init(&source->cache);
        if (prepare(source, paths, count, opts, &failure) == STK_OK) {
            return make_source(source);
        }
        destroy(source);
    }
    return stki_ds_fail(NULL, NULL, &failure);
}

const stki_format stki_format_parquet = {
    .name = "parquet",
    .options = OPTIONS,
    .comes_in_shards = true,
    .recognise = recognise,
    .open = open_parquet,
};
