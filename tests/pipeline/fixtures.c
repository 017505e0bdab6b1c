#include "tests/pipeline/fixtures.h"

#include <stdlib.h>
#include <string.h>

const stk_field value_field = {sizeof(stk_field), "value", .dtype = STK_I64};

static stk_status read_number(stk_call *call, void *user, int64_t record)
{
    numbers *source = user;
    atomic_fetch_add(&source->reads, 1);
    long long lowest = atomic_load(&source->lowest_read);
    while (record < lowest &&
           !atomic_compare_exchange_weak(&source->lowest_read, &lowest, record)) {
    }
    if (source->is_bad && source->is_bad(record)) {
        return stk_call_fail(call, STK_E_DATA, "planted");
    }
    int64_t *value = stk_call_output(call, 0, NULL);
    if (value) {
        *value = record + 1000;
    }
    return STK_OK;
}

stk_dataset *from_numbers(numbers *source)
{
    return stk_from_callback(FIELDS(&value_field), source->length, read_number, source, NULL);
}

stk_dataset *range(int64_t length)
{
    static numbers shared;
    return stk_from_callback(FIELDS(&value_field), length, read_number, &shared, NULL);
}

static stk_status open_reader(void *user, void **reader)
{
    (void)user;
    *reader = calloc(1, sizeof(int64_t));
    return *reader ? STK_OK : STK_E_NOMEM;
}

static stk_status read_next(stk_call *call, void *user, void *reader)
{
    int64_t *next = reader;
    return *next < ((numbers *)user)->length ? read_number(call, user, (*next)++) : STK_END;
}

static void close_reader(void *user, void *reader)
{
    (void)user;
    free(reader);
}

static uint64_t tell(void *user, void *reader)
{
    (void)user;
    return *(uint64_t *)reader;
}

static stk_status seek(void *user, void *reader, uint64_t place)
{
    (void)user;
    *(uint64_t *)reader = place;
    return STK_OK;
}

const stk_generator counting_generator = {
    sizeof(stk_generator), open_reader, read_next, close_reader, tell, seek, NULL};

stk_dataset *stream_of(numbers *source, bool can_seek)
{
    stk_generator generator = counting_generator;
    if (!can_seek) {
        generator.tell = NULL;
        generator.seek = NULL;
    }
    return stk_from_generator(FIELDS(&value_field), &generator, source, NULL);
}

static stk_status draw_value(stk_call *call, void *user)
{
    (void)user;
    int64_t *value = stk_call_output(call, 0, NULL);
    if (value) {
        *value = (int64_t)(stk_call_random(call) & INT64_MAX);
    }
    return STK_OK;
}

stk_dataset *randomise(stk_dataset *dataset)
{
    return stk_ds_map(dataset, NULL, FIELDS(&value_field), draw_value, NULL,
                      STK_OPTS(stk_fn_opts, .flags = STK_FN_RANDOM));
}

stk_dataset *batched(stk_dataset *dataset, int64_t size, int32_t tail)
{
    return stk_ds_batch(dataset, size, tail, NULL);
}

stk_status read_batches(stk_iter *iter, int64_t batches, delivered *rows)
{
    stk_status status = STK_OK;
    for (stk_batch *batch; batches > 0 && (status = stk_iter_next(iter, &batch)) == STK_OK;
         batches--) {
        int64_t valid = stk_batch_valid_rows(batch);
        REQUIRE(rows->count + valid <= MOST_ROWS);
        memcpy(rows->index + rows->count, batch_data(batch, "index"),
               (size_t)valid * sizeof(int64_t));
        memcpy(rows->value + rows->count, batch_data(batch, "value"),
               (size_t)valid * sizeof(int64_t));
        rows->count += valid;
        rows->all_rows += stk_batch_rows(batch);
        rows->batches++;
        stk_batch_release(batch);
    }
    return status;
}

const delivered *read_all(stk_dataset *dataset, const stk_iter_opts *opts)
{
    static delivered rows;
    memset(&rows, 0, sizeof rows);
    stk_iter *iter = open_iter(dataset, opts);
    if (read_batches(iter, INT64_MAX, &rows) != STK_END) {
        fail_msg("%s", stk_iter_error(iter)->message);
    }
    stk_iter_close(iter);
    return &rows;
}
