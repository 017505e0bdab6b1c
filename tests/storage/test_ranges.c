/* Several ranges of a file in as few requests as their places allow. */
#include <string.h>

#include "lib/base/random.h"
#include "lib/storage/storage.h"
#include "tests/storage/far.h"
#include "tests/support/support.h"

enum {
    FILE_SIZE = 300000,
    MOST_RANGES = 70,
    LONGEST_RANGE = 3000,
    ROUNDS = 200,
    SHORT_READ = 777
};

static uint8_t content[FILE_SIZE];
static uint8_t buffers[MOST_RANGES][LONGEST_RANGE];
static stki_failure failure;
static int reads;
static size_t read_limit = SIZE_MAX;

static stki_file open_file(const char *path)
{
    stki_file file;
    REQUIRE(stki_file_open(&file, path, path, NULL, &failure) == STK_OK);
    return file;
}

static const char *write_content(void)
{
    return write_file(temporary_path("content"), content, sizeof content);
}

static stk_status read_and_count(const stki_file *file, const struct iovec *parts, int count,
                                 int64_t offset, size_t *got, stki_failure *cause)
{
    reads++;
    STKI_TRY(stki_storage_of("")->read(file, parts, count, offset, got, cause));
    *got = *got < read_limit ? *got : read_limit;
    return STK_OK;
}

static stki_file open_counted(void)
{
    static stki_storage counting;
    stki_file file = open_file(write_content());
    counting = *file.storage;
    counting.read = read_and_count;
    file.storage = &counting;
    return file;
}

static void assert_read(const stki_file *file, stki_range *ranges, size_t count)
{
    memset(buffers, 0, sizeof buffers);
    for (size_t index = 0; index < count; index++) {
        ranges[index].buffer = buffers[index];
    }
    assert_int_equal(stki_file_read_ranges(file, ranges, count, NULL, &failure), STK_OK);
    for (const stki_range *range = ranges; range < ranges + count; range++) {
        assert_memory_equal(range->buffer, content + range->offset, range->size);
    }
}

static void any_ranges_give_their_bytes(void **state)
{
    (void)state;
    stki_file files[] = {open_counted(), open_file(temporary_path("content")),
                         open_file(far_path(temporary_path("content")))};
    stki_file_close(&files[1]);
    stki_random random = {1};
    read_limit = SHORT_READ;
    for (int round = 0; round < ROUNDS; round++) {
        stki_range ranges[MOST_RANGES];
        size_t count = (size_t)stki_random_below(&random, MOST_RANGES);
        int64_t longest = round % 2 ? LONGEST_RANGE : 3;
        for (size_t index = 0; index < count; index++) {
            ranges[index].offset = stki_random_below(&random, (FILE_SIZE - longest) >> round % 8);
            ranges[index].size = (size_t)stki_random_below(&random, longest);
        }
        assert_read(&files[round % COUNT(files)], ranges, count);
    }
    read_limit = SIZE_MAX;
    stki_file_close(&files[0]);
}

static void near_ranges_take_one_request(void **state)
{
    (void)state;
    stki_range ranges[] = {{20000, 9, NULL}, {1536, 5, NULL}, {0, 1000, NULL}, {200000, 7, NULL}};
    stki_file file = open_counted();
    reads = 0;
    assert_read(&file, ranges, COUNT(ranges));
    assert_int_equal(reads, 3);
    stki_file_close(&file);

    file = open_file(far_path(file.path));
    far_reset(0);
    assert_read(&file, ranges, COUNT(ranges));
    assert_int_equal(far.requests, 2);
}

static void a_range_beyond_the_end_is_an_error(void **state)
{
    (void)state;
    const char *paths[] = {write_content(), far_path(temporary_path("content"))};
    for (size_t index = 0; index < COUNT(paths); index++) {
        stki_file file = open_file(paths[index]);
        assert_int_equal(stki_file_read(&file, buffers, 2, FILE_SIZE - 1, NULL, &failure),
                         STK_E_IO);
        assert_non_null(strstr(failure.cause, "content has shrunk"));
        stki_file_close(&file);
    }
}

int main(void)
{
    for (size_t index = 0; index < FILE_SIZE; index++) {
        content[index] = (uint8_t)stki_mix(index);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_ranges_give_their_bytes),
        cmocka_unit_test(near_ranges_take_one_request),
        cmocka_unit_test(a_range_beyond_the_end_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
