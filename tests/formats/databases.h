/* Caffe LMDB databases for tests, written through liblmdb. */
#ifndef STOKER_TESTS_FORMATS_DATABASES_H
#define STOKER_TESTS_FORMATS_DATABASES_H

#include <lmdb.h>
#include <sys/types.h>

#include "tests/formats/samples.h"

enum {
    LARGEST_VALUE = 256 * 1024
};

typedef struct message {
    uint8_t bytes[LARGEST_VALUE + 64];
    size_t size;
} message;

typedef void (*datum_maker)(message *datum, size_t record);

void put_varint(message *datum, uint64_t value);
void put_number(message *datum, int field, int64_t value);
void put_raw(message *datum, const void *bytes, size_t size);
uint8_t pixel(size_t record, size_t offset);
void put_data(message *datum, size_t record, size_t size);
void put_pixels(message *datum, size_t record, int channels, int height, int width);
void make_raw(message *datum, size_t record);
const char *write_with(const char *path, unsigned flags, size_t map_size, size_t count,
                       datum_maker make);
const char *write_database(const char *name, size_t count, datum_maker make);

/* The number of samples, or -1. It does not assert, so a child process can use it. */
int64_t count_samples(stk_dataset *dataset, int32_t threads);

bool reads(const char *path, int64_t count);
void assert_child_succeeds(pid_t child);
void assert_reads_in_little_address_space(const char *path, int64_t count);

#endif
