#include "tests/tokens/rows.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/random.h"

static const int64_t any_length[] = {STK_DIM_ANY};
static const stk_field tokens = {sizeof tokens, "tokens", any_length, 1, .dtype = STK_I32};

int64_t length_of(const corpus *made_up, int64_t document)
{
    return (int64_t)(stki_combine(1, (uint64_t)document) % (uint64_t)(made_up->longest + 1));
}

bool is_bad(const corpus *made_up, int64_t document)
{
    return made_up->bad_every > 0 && (document + made_up->bad_every - 1) % made_up->bad_every == 0;
}

static stk_status read_document(stk_call *call, void *user, int64_t document)
{
    if (is_bad(user, document)) {
        return stk_call_fail(call, STK_E_DATA, "it is spoiled");
    }
    int64_t length = length_of(user, document);
    int32_t *ids = stk_call_output(call, 0, &length);
    for (int64_t place = 0; ids && place < length; place++) {
        ids[place] = (int32_t)((document + 1) * ID_STEP + place);
    }
    return STK_OK;
}

stk_dataset *documents_of(const corpus *made_up)
{
    return stk_from_callback(FIELDS(&tokens), made_up->count, read_document, (void *)made_up, NULL);
}

typedef struct reader {
    uint64_t next;
    uint64_t turn;
} reader;

static stk_status open_reader(void *user, void **opened)
{
    (void)user;
    return (*opened = calloc(1, sizeof(reader))) ? STK_OK : STK_E_NOMEM;
}

static stk_status begin(void *user, void *opened, uint64_t seed, uint64_t epoch)
{
    (void)user;
    ((reader *)opened)->turn = 10 * seed + epoch;
    return STK_OK;
}

static stk_status read_next(stk_call *call, void *user, void *opened)
{
    reader *place = opened;
    uint64_t count = (uint64_t)((const corpus *)user)->count;
    return place->next == count
               ? STK_END
               : read_document(call, user,
                               (int64_t)((place->turn % count + place->next++) % count));
}

static void close_reader(void *user, void *opened)
{
    (void)user;
    free(opened);
}

static uint64_t tell(void *user, void *opened)
{
    (void)user;
    return ((reader *)opened)->next;
}

static stk_status seek(void *user, void *opened, uint64_t place)
{
    (void)user;
    ((reader *)opened)->next = place;
    return STK_OK;
}

stk_dataset *stream_of(const corpus *made_up)
{
    const stk_generator generator = {
        sizeof generator, open_reader, read_next, close_reader, tell, seek, begin};
    return stk_from_generator(FIELDS(&tokens), &generator, (void *)made_up, NULL);
}

static void copy_field(void *target, const stk_batch *batch, const char *name, int64_t number)
{
    const stk_tensor *field = stk_batch_field(batch, name);
    if (field) {
        size_t size = field->bytes / (size_t)stk_batch_rows(batch);
        REQUIRE(size <= sizeof(int32_t[LONGEST_ROW]));
        memcpy(target, (const char *)field->data + (size_t)number * size, size);
    }
}

static void add_rows(delivery *got, const stk_batch *batch)
{
    row *rows = realloc(got->rows, (size_t)(got->count + stk_batch_rows(batch)) * sizeof *rows);
    REQUIRE(rows);
    got->rows = rows;
    for (int64_t number = 0; number < stk_batch_valid_rows(batch); number++) {
        row *added = memset(&rows[got->count++], 0, sizeof *added);
        copy_field(added->tokens, batch, "tokens", number);
        copy_field(added->targets, batch, "targets", number);
        copy_field(added->segments, batch, "segments", number);
        copy_field(added->positions, batch, "positions", number);
        copy_field(&added->source, batch, "source", number);
        copy_field(&added->index, batch, "index", number);
    }
    got->batches++;
}

static void count_bad_sample(const stk_error *error, void *user)
{
    (void)error;
    ((delivery *)user)->bad_samples++;
}

void deliver(delivery *got, stk_dataset *dataset, const delivery *from, int64_t batches,
             const stk_iter_opts *given)
{
    stk_iter_opts opts = given ? *given : (stk_iter_opts){sizeof opts, .threads = 2};
    opts.state = from ? from->state : NULL;
    opts.state_size = from ? from->state_size : 0;
    opts.on_bad_sample = count_bad_sample;
    opts.on_bad_sample_user = got;
    stk_iter *iter = open_iter(dataset, &opts);
    for (stk_batch *batch; batches-- > 0 && (batch = next_batch(iter));) {
        add_rows(got, batch);
        stk_batch_release(batch);
    }
    const void *state;
    REQUIRE(stk_iter_save(iter, &state, &got->state_size) == STK_OK);
    REQUIRE(got->state_size <= sizeof got->state);
    memcpy(got->state, state, got->state_size);
    stk_iter_close(iter);
}

void assert_same_rows(const delivery *expected, delivery *actual)
{
    assert_int_equal(actual->count, expected->count);
    assert_memory_equal(actual->rows, expected->rows, (size_t)actual->count * sizeof(row));
    assert_int_equal(actual->bad_samples, expected->bad_samples);
    free(actual->rows);
}

void assert_fails(stk_dataset *dataset, const stk_iter_opts *opts, stk_status status,
                  const char *text)
{
    stk_iter *iter = stk_iter_open(dataset, opts);
    stk_ds_release(dataset);
    for (stk_batch *batch; stk_iter_next(iter, &batch) == STK_OK;) {
        stk_batch_release(batch);
    }
    assert_error(stk_iter_error(iter), status, text);
    stk_iter_close(iter);
}
