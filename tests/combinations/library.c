#include "tests/combinations/library.h"

#include <inttypes.h>

#include "tests/combinations/own_stages.h"
#include "tests/storage/far.h"

static void remove_from(json_t *stages, const char *name)
{
    for (size_t index = json_array_size(stages); index-- > 0;) {
        if (is_stage(json_array_get(stages, index), name)) {
            json_array_remove(stages, index);
        }
    }
}

static void remove_from_parts(json_t *stage, void *name)
{
    remove_from(json_object_get(stage, "second"), name);
    for (int64_t part = 0; part < count_of(stage, "datasets"); part++) {
        remove_from(json_array_get(json_object_get(stage, "datasets"), (size_t)part), name);
    }
}

json_t *without_stage(const json_t *stages, const char *name)
{
    json_t *copy = kept(json_deep_copy(stages));
    remove_from(copy, name);
    visit_stages(copy, remove_from_parts, (void *)name);
    return copy;
}

static void remove_cache_options(json_t *stage, void *unused)
{
    (void)unused;
    json_object_del(stage, "cache_bytes");
    json_object_del(stage, "seek_index");
    json_object_del(stage, "index_cache");
}

json_t *without_caches(const json_t *stages)
{
    json_t *copy = without_stage(stages, "cache");
    visit_stages(copy, remove_cache_options, NULL);
    return copy;
}

static const char *with_folder(const char *text, const char *folder)
{
    for (const char *mark; (mark = strrchr(text, '@'));) {
        text = text_of("%.*s%s%s", (int)(mark - text), text, folder, mark + 1);
    }
    return text;
}

static stk_dataset *from_text(stk_dataset *input, const char *text)
{
    stk_registry *registry = register_own_stages();
    const stk_json_opts opts = {sizeof opts, .registry = registry};
    stk_dataset *built =
        input ? stk_ds_apply_json(stk_ds_ref(input), text, &opts) : stk_ds_from_json(text, &opts);
    stk_registry_release(registry);
    return built;
}

stk_dataset *try_stages(stk_dataset *input, const json_t *stages, int way)
{
    const char *text = dumped(way & CACHED ? stages : without_caches(stages));
    text = with_folder(text, way & REMOTE ? far_path(".") : ".");
    return from_text(input, input ? text : text_of("{\"stoker_pipeline\":1,\"stages\":%s}", text));
}

static stk_dataset *need_built(stk_dataset *dataset)
{
    if (stk_ds_error(dataset)) {
        fail_msg("%s", stk_ds_error(dataset)->message);
    }
    return dataset;
}

stk_dataset *build_stages(stk_dataset *input, const json_t *stages, int way)
{
    return need_built(try_stages(input, stages, way));
}

stk_dataset *build_description(const stk_dataset *dataset)
{
    char *text;
    assert_int_equal(stk_ds_to_json(dataset, &text, NULL), STK_OK);
    stk_dataset *built = from_text(NULL, text);
    stk_json_free(text);
    return need_built(built);
}

static void note_bad_sample(const stk_error *error, void *user)
{
    reader *self = user;
    self->bad = text_of("%s %" PRId64, self->bad, error->record);
}

reader *open_reader(stk_dataset *dataset, stk_iter_opts opts)
{
    /* More than the reference ever looks at, and soon reached if an endless pipeline drops all. */
    const int64_t most_drops = 1000;
    reader *self = take(sizeof *self);
    opts.struct_size = sizeof opts;
    opts.on_bad_sample = note_bad_sample;
    opts.on_bad_sample_user = self;
    opts.max_consecutive_drops = most_drops;
    *self = (reader){stk_ds_ref(dataset), stk_iter_open(dataset, &opts), ""};
    return self;
}

stk_iter_opts resuming(reader *from, stk_iter_opts opts)
{
    assert_int_equal(stk_iter_save(from->iter, &opts.state, &opts.state_size), STK_OK);
    opts.state = copy_of(opts.state, opts.state_size);
    return opts;
}

static void assert_zeros(const sample *row)
{
    for (int field = 0; field < row->count; field++) {
        size_t size = byte_count(row->values[field]);
        if (memcmp(row->values[field]->data, take(size), size) != 0) {
            fail_msg("a padding row of %s is not zeros", row->values[field]->field.name);
        }
    }
}

static void note_batch(const reader *from, const stk_batch *batch, transcript *target)
{
    const int64_t *records = batch_data(batch, "index");
    sample *rows = take((size_t)stk_batch_rows(batch) * sizeof *rows);
    for (int64_t row = 0; row < stk_batch_rows(batch); row++) {
        rows[row] = row_of(from->dataset, batch, row);
        if (row >= stk_batch_valid_rows(batch)) {
            assert_int_equal(records[row], -1);
            assert_zeros(&rows[row]);
        }
    }
    write_batch(target, from->bad, rows, records, stk_batch_valid_rows(batch),
                stk_batch_rows(batch));
}

bool read_lines(reader *from, int lines, transcript *target)
{
    stk_status status = STK_OK;
    while (status == STK_OK && target->count < lines) {
        stk_batch *batch;
        from->bad = "";
        status = stk_iter_next(from->iter, &batch);
        if (status == STK_OK) {
            note_batch(from, batch, target);
            stk_batch_release(batch);
        } else if (status == STK_END) {
            write_end(target, from->bad);
        } else if (status == STK_E_DATA) {
            write_error(target, stk_iter_error(from->iter)->record);
        } else {
            fail_msg("%s", stk_iter_error(from->iter)->message);
        }
    }
    return status == STK_OK;
}

void close_reader(reader *from)
{
    stk_iter_close(from->iter);
    stk_ds_release(from->dataset);
}
