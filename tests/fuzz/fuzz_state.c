/* Saved state. The input is laid over the position in a sound state, and the checksum is put right,
 * so that any position at all reaches the executor. It is also tried as a whole state. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/bytes.h"
#include "pipeline/fingerprint.h"
#include "tests/fuzz/fuzz.h"

enum {
    RECORDS = 23,
    CHAINS = 4,
    POSITION_OFFSET = 9 * 8, /* the words before it only identify the pipeline */
    LARGEST_STATE = 1024,
    BATCHES = 8
};

static stk_status read_record(stk_call *call, void *user, int64_t record)
{
    (void)user;
    if (record < 0 || record >= RECORDS) {
        abort();
    }
    void *bytes = stk_call_output(call, 0, (const int64_t[]){record % 5});
    return bytes && memset(bytes, 1, (size_t)(record % 5)) ? STK_OK : STK_E_NOMEM;
}

static stk_status open_reader(void *place, void **reader)
{
    *(uint64_t *)(*reader = place) = 0;
    return STK_OK;
}

static stk_status read_next(stk_call *call, void *user, void *reader)
{
    uint64_t *place = reader;
    return *place < RECORDS ? read_record(call, user, (int64_t)(*place)++) : STK_END;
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

static stk_dataset *build(int chain, uint64_t *place)
{
    static const stk_generator generator = {
        sizeof generator, open_reader, read_next, NULL, tell, seek, NULL};
    const stk_field field = {sizeof field, "bytes", (const int64_t[]){STK_DIM_ANY}, 1,
                             .dtype = STK_U8};
    const stk_field *const fields[] = {&field, NULL};
    stk_dataset *dataset =
        stk_ds_shuffle(stk_from_callback(fields, RECORDS, read_record, NULL, NULL), NULL);
    if (chain == 3) {
        dataset = stk_ds_concat(stk_ds_skip(stk_from_generator(fields, &generator, place, NULL), 2),
                                dataset);
    }
    dataset = stk_ds_shuffle_window(stk_ds_repeat(dataset, chain == 0 ? STK_FOREVER : 2), 5, NULL);
    dataset = stk_ds_shard(dataset, 1, 3, STK_TAIL_PAD, NULL);
    dataset = chain < 2 ? stk_ds_pad_to(dataset, "bytes", 2, NULL)
                        : stk_ds_pad_to_longest(dataset, "bytes", NULL);
    dataset = stk_ds_batch(dataset, 2, STK_TAIL_PAD,
                           STK_OPTS(stk_batch_opts, .bucket_by = chain == 2 ? "bytes" : NULL));
    return stk_ds_repeat(dataset, 3);
}

static stk_iter *open_at(const stk_dataset *dataset, const void *state, size_t size)
{
    return stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE,
                                           .state = state, .state_size = size));
}

static void resume(const stk_dataset *dataset, const void *state, size_t size)
{
    stk_iter *iter = open_at(dataset, state, size);
    stk_batch *batch;
    stk_status status = STK_OK;
    for (int step = 0; step < BATCHES && (status = stk_iter_next(iter, &batch)) == STK_OK; step++) {
        stk_batch_release(batch);
    }
    if (status < 0 ? status != STK_E_STATE : stk_iter_save(iter, &state, &size) != STK_OK) {
        abort();
    }
    stk_iter_close(iter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t place;
    stk_dataset *dataset = build((int)(size % CHAINS), &place);
    resume(dataset, data, size);

    unsigned char state[LARGEST_STATE];
    const void *sound;
    size_t state_size;
    stk_iter *iter = open_at(dataset, NULL, 0);
    if (stk_iter_save(iter, &sound, &state_size) != STK_OK || state_size > sizeof state) {
        abort();
    }
    memcpy(state, sound, state_size);
    stk_iter_close(iter);
    size_t body = state_size - sizeof(uint64_t);
    for (size_t index = 0; index < size && POSITION_OFFSET + index < body; index++) {
        state[POSITION_OFFSET + index] = data[index];
    }
    stki_store_le64(state + body, stki_fingerprint_bytes(0, state, body));
    resume(dataset, state, state_size);
    stk_ds_release(dataset);
    return 0;
}
