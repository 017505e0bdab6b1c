#include "tests/formats/databases.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

void put_varint(message *datum, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        datum->bytes[datum->size++] = (uint8_t)(value | 0x80);
    }
    datum->bytes[datum->size++] = (uint8_t)value;
}

void put_number(message *datum, int field, int64_t value)
{
    put_varint(datum, (uint64_t)field << 3);
    put_varint(datum, (uint64_t)value);
}

void put_raw(message *datum, const void *bytes, size_t size)
{
    memcpy(datum->bytes + datum->size, bytes, size);
    datum->size += size;
}

uint8_t pixel(size_t record, size_t offset)
{
    return (uint8_t)(record * 7 + offset);
}

void put_data(message *datum, size_t record, size_t size)
{
    put_varint(datum, 0x22);
    put_varint(datum, size);
    for (size_t offset = 0; offset < size; offset++) {
        datum->bytes[datum->size++] = pixel(record, offset);
    }
}

void put_pixels(message *datum, size_t record, int channels, int height, int width)
{
    put_number(datum, 1, channels);
    put_number(datum, 2, height);
    put_number(datum, 3, width);
    put_data(datum, record, (size_t)channels * height * width);
}

void make_raw(message *datum, size_t record)
{
    put_pixels(datum, record, 3, 2 + (int)(record % 3), 5);
    put_number(datum, 5, (int64_t)record % 4);
}

const char *write_with(const char *path, unsigned flags, size_t map_size, size_t count,
                       datum_maker make)
{
    static message datum;
    MDB_env *environment;
    MDB_txn *transaction;
    MDB_dbi database;
    REQUIRE(mdb_env_create(&environment) == 0 && mdb_env_set_mapsize(environment, map_size) == 0);
    REQUIRE(mdb_env_open(environment, path, flags | MDB_NOSYNC, 0644) == 0);
    REQUIRE(mdb_txn_begin(environment, NULL, 0, &transaction) == 0);
    REQUIRE(mdb_dbi_open(transaction, NULL, 0, &database) == 0);
    for (size_t record = 0; record < count; record++) {
        char name[64];
        MDB_val key = {(size_t)sprintf(name, "%08zu_x.jpg", record), name};
        datum.size = 0;
        make(&datum, record);
        REQUIRE(mdb_put(transaction, database, &key, &(MDB_val){datum.size, datum.bytes}, 0) == 0);
    }
    REQUIRE(mdb_txn_commit(transaction) == 0);
    mdb_env_close(environment);
    return path;
}

const char *write_database(const char *name, size_t count, datum_maker make)
{
    temporary_path("%s/", name);
    return write_with(temporary_path("%s", name), MDB_NOLOCK, 1 << 26, count, make);
}

int64_t count_samples(stk_dataset *dataset, int32_t threads)
{
    dataset = stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL);
    stk_iter *iter = stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .threads = threads));
    stk_ds_release(dataset);
    int64_t count = 0;
    stk_batch *batch;
    stk_status status;
    for (; (status = stk_iter_next(iter, &batch)) == STK_OK; count++) {
        stk_batch_release(batch);
    }
    stk_iter_close(iter);
    return status == STK_END ? count : -1;
}

bool reads(const char *path, int64_t count)
{
    return count_samples(stk_from_path(path, NULL), STK_THREADS_INLINE) == count;
}

void assert_child_succeeds(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    assert_int_equal(status, 0);
}

void assert_reads_in_little_address_space(const char *path, int64_t count)
{
    FILE *usage = fopen("/proc/self/statm", "r");
    unsigned long pages;
    REQUIRE(usage && fscanf(usage, "%lu", &pages) == 1);
    fclose(usage);
    pid_t child = fork();
    if (child == 0) {
        rlim_t limit = pages * (rlim_t)getpagesize() + ((rlim_t)1 << 30);
        _exit(!(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0 && reads(path, count)));
    }
    assert_child_succeeds(child);
}
