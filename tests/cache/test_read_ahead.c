/* Reading ahead: what is asked for, of a source that sleeps; and what then comes from storage. */
#include <fcntl.h>
#include <lmdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pipeline/source.h"
#include "tests/records/fixtures.h"

enum {
    RECORDS = 120,
    BATCH = 10,
    RECORD_BYTES = 200 * 1000,
    STORED = 40,
    BLOCK_BYTES = 512
};

/* ---- What is asked for ---- */

typedef struct ledger {
    atomic_int asked[RECORDS];
    atomic_int read[RECORDS];
    atomic_int farthest_lead; /* in records that were asked for and not yet read */
} ledger;

static int64_t note_request(void *state, int64_t record, stki_reads *reads)
{
    (void)reads;
    ((ledger *)state)->asked[record]++;
    return 1;
}

static stk_status read_slowly(stk_call *call, void *state)
{
    ledger *counts = state;
    counts->read[stk_call_record(call)]++;
    int lead = 0;
    for (int record = 0; record < RECORDS; record++) {
        lead += counts->asked[record] > counts->read[record];
    }
    counts->farthest_lead = lead > counts->farthest_lead ? lead : counts->farthest_lead;
    usleep(300);
    return STK_OK;
}

static stk_dataset *slow_source(ledger *counts)
{
    return stki_ds_source(&(stki_source){
        .stage = {.kind = "slow", .name = "read", .state = counts, .run = read_slowly},
        .length = RECORDS,
        .will_need = note_request,
    });
}

static stk_dataset *shuffled_batches(stk_dataset *dataset)
{
    return stk_ds_batch(stk_ds_shuffle(dataset, NULL), BATCH, STK_TAIL_KEEP, NULL);
}

static void drain(stk_dataset *dataset, const stk_iter_opts *opts)
{
    stk_iter *iter = open_iter(dataset, opts);
    for (stk_batch *batch; (batch = next_batch(iter));) {
        stk_batch_release(batch);
    }
    stk_iter_close(iter);
}

static void assert_asked_well(const ledger *counts)
{
    assert_true(counts->farthest_lead >= 8);
    for (int record = 0; record < RECORDS; record++) {
        assert_true(counts->asked[record] <= counts->read[record]);
    }
}

static void only_what_will_be_read_is_asked_for(void **unused)
{
    (void)unused;
    const stk_iter_opts opts = {sizeof opts, .threads = 3, .first_epoch = 5};
    for (int32_t policy = STK_BAD_FAIL; policy <= STK_BAD_SKIP; policy++) {
        ledger counts = {0};
        stk_dataset *samples = stk_ds_on_bad_sample(slow_source(&counts), policy, NULL);
        samples = stk_ds_shard(stk_ds_shuffle(samples, NULL), 1, 7, STK_TAIL_PAD, NULL);
        drain(stk_ds_repeat(stk_ds_batch(samples, BATCH, STK_TAIL_KEEP, NULL), 6), &opts);
        assert_asked_well(&counts);
    }
    ledger counts = {0};
    drain(stk_ds_take(stk_ds_skip(shuffled_batches(slow_source(&counts)), 2), 7), &opts);
    assert_asked_well(&counts);
    ledger repeated = {0};
    drain(stk_ds_take(stk_ds_repeat(shuffled_batches(slow_source(&repeated)), 9), 15), &opts);
    assert_asked_well(&repeated);
}

static void a_resume_asks_for_nothing_that_was_consumed(void **unused)
{
    (void)unused;
    ledger before = {0};
    stk_iter *iter = open_iter(shuffled_batches(slow_source(&before)), NULL);
    for (int step = 0; step < 4; step++) {
        stk_batch_release(next_batch(iter));
    }
    stk_iter_opts opts = {sizeof opts, .threads = 2};
    assert_int_equal(stk_iter_save(iter, &opts.state, &opts.state_size), STK_OK);
    ledger after = {0};
    drain(shuffled_batches(slow_source(&after)), &opts);
    stk_iter_close(iter);
    assert_asked_well(&after);
}

static void cached_records_are_not_asked_for(void **unused)
{
    (void)unused;
    ledger counts = {0};
    stk_dataset *cached = stk_ds_cache(slow_source(&counts), 1 << 20, NULL);
    drain(shuffled_batches(stk_ds_take(stk_ds_ref(cached), RECORDS / 3)), NULL);
    drain(shuffled_batches(cached), NULL);
    assert_asked_well(&counts);
}

/* ---- What comes from storage ---- */

static uint8_t content[RECORD_BYTES] = {0xff, 0xd8, 0xff, 0xe0};

static int64_t storage_bytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_inblock * BLOCK_BYTES;
}

static void evict(const char *path)
{
    int descriptor = open(path, O_RDONLY);
    REQUIRE(descriptor >= 0);
    fsync(descriptor);
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    close(descriptor);
}

static void need_eviction(void)
{
    const char *path = write_file(temporary_path("probe"), content, sizeof content);
    evict(path);
    int64_t before = storage_bytes();
    size_t size;
    free(read_file(path, &size));
    if (storage_bytes() - before < RECORD_BYTES) {
        print_message("# the temporary folder's file system does not evict, or counts no reads\n");
        skip();
    }
}

/* Releases `dataset`, and gives the bytes that came from storage. */
static int64_t cost_of(stk_dataset *dataset)
{
    int64_t before = storage_bytes();
    drain(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL), STK_OPTS(stk_iter_opts, .threads = 2));
    return storage_bytes() - before;
}

/* `dataset` is cold, and is released. */
static void assert_reads_what_it_needs(stk_dataset *dataset)
{
    const int64_t record = 7;
    const int64_t wanted = STORED / 2;
    const stki_source *source = stki_ds_first_source(dataset);
    REQUIRE(source);
    int64_t before = storage_bytes();
    assert_true(source->will_need(source->stage.state, record, NULL) >= RECORD_BYTES);
    assert_in_range(storage_bytes() - before, RECORD_BYTES * 9 / 10, RECORD_BYTES * 11 / 10);
    assert_int_equal(cost_of(stk_ds_take(stk_ds_skip(stk_ds_ref(dataset), record), 1)), 0);
    assert_in_range(cost_of(stk_ds_take(stk_ds_shuffle(dataset, NULL), wanted)), RECORD_BYTES,
                    wanted * RECORD_BYTES * 5 / 4);
}

static void check_file(const char *path)
{
    evict(path);
    stk_dataset *dataset = stk_from_path(path, NULL);
    evict(path);
    assert_reads_what_it_needs(dataset);
}

static void a_cold_folder(void **unused)
{
    (void)unused;
    need_eviction();
    for (int record = 0; record < STORED; record++) {
        evict(write_file(temporary_path("folder/%02d.jpg", record), content, sizeof content));
    }
    assert_reads_what_it_needs(stk_from_image_folder(temporary_path("folder"), NULL));
}

static void cold_shards(void **unused)
{
    (void)unused;
    need_eviction();
    blob tar = {0};
    blob examples = {0};
    for (int record = 0; record < STORED; record++) {
        char name[32];
        snprintf(name, sizeof name, "%02d.jpg", record);
        tar_member(&tar, '0', name, content, sizeof content);
        blob features = {0};
        bytes_feature(&features, "image", content, sizeof content);
        tfrecord_example(&examples, &features);
    }
    append(&tar, NULL, 2 * BLOCK_BYTES);
    check_file(save(&tar, "cold.tar"));
    check_file(save(&examples, "cold.tfrecord"));
}

static void a_cold_array(void **unused)
{
    (void)unused;
    if (is_emulated()) {
        skip();
    }
    need_eviction();
    blob file = {0};
    const uint8_t idx_header[] = {0, 0, 8, 2, 0, 0, 0, STORED, 0, 0x03, 0x0d, 0x40};
    append(&file, idx_header, sizeof idx_header);
    append(&file, NULL, STORED * RECORD_BYTES);
    check_file(save(&file, "cold.idx"));
}

static void a_cold_database(void **unused)
{
    (void)unused;
    if (is_emulated()) {
        skip();
    }
    need_eviction();
    const uint8_t encoded_with_data[] = {0x38, 1, 0x22, 0xc0, 0x9a, 0x0c};
    blob datum = {0};
    append(&datum, encoded_with_data, sizeof encoded_with_data);
    append(&datum, content, sizeof content);
    const char *path = temporary_path("cold.mdb");
    MDB_env *environment;
    MDB_txn *transaction;
    MDB_dbi database;
    REQUIRE(!mdb_env_create(&environment) && !mdb_env_set_mapsize(environment, 1 << 26) &&
            !mdb_env_open(environment, path, MDB_NOSUBDIR | MDB_NOLOCK, 0600) &&
            !mdb_txn_begin(environment, NULL, 0, &transaction) &&
            !mdb_dbi_open(transaction, NULL, 0, &database));
    for (int record = 0; record < STORED; record++) {
        uint8_t key = (uint8_t)record;
        REQUIRE(!mdb_put(transaction, database, &(MDB_val){1, &key},
                         &(MDB_val){datum.size, datum.data}, 0));
    }
    REQUIRE(!mdb_txn_commit(transaction));
    mdb_env_close(environment);
    free(datum.data);
    check_file(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_will_be_read_is_asked_for),
        cmocka_unit_test(a_resume_asks_for_nothing_that_was_consumed),
        cmocka_unit_test(cached_records_are_not_asked_for),
        cmocka_unit_test(a_cold_folder),
        cmocka_unit_test(cold_shards),
        cmocka_unit_test(a_cold_array),
        cmocka_unit_test(a_cold_database),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
