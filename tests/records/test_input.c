#include <stdlib.h>
#include <string.h>

#ifdef STKI_WITH_ZSTD
#include <zstd.h>
#endif

#include "lib/base/arith.h"
#include "lib/base/random.h"
#include "lib/storage/input.h"
#include "tests/records/fixtures.h"

enum {
    CONTENT_SIZE = 700001,
    SMALL_SIZE = 30000
};

static uint8_t content[CONTENT_SIZE];
static uint8_t scratch[CONTENT_SIZE + 1];
static stki_failure failure;

static stki_input *open_input(const char *path)
{
    stki_input *input;
    REQUIRE(stki_input_open(path, &input, &failure) == STK_OK);
    return input;
}

/* Peeks, then reads and skips in steps of every magnitude. Closes the input. */
static void assert_content(stki_input *input, int64_t size)
{
    size_t got;
    const uint8_t *start = stki_input_peek(input, &got);
    assert_int_equal(got, stki_min(size, STKI_INPUT_PEEK_SIZE));
    assert_memory_equal(start, content, got);
    stki_random random = {(uint64_t)size};
    for (int64_t offset = 0, moved = 0; offset < size; offset += moved) {
        assert_int_equal(stki_input_offset(input), offset);
        int64_t step = stki_random_below(&random, 4 << stki_random_below(&random, 17));
        if (step % 2) {
            assert_int_equal(stki_input_skip(input, step, &moved, &failure), STK_OK);
        } else {
            assert_int_equal(stki_input_read(input, scratch, step, &got, &failure), STK_OK);
            assert_memory_equal(scratch, content + offset, got);
            moved = (int64_t)got;
        }
        assert_int_equal(moved, stki_min(step, size - offset));
    }
    assert_int_equal(stki_input_read(input, scratch, 1, &got, &failure), STK_OK);
    assert_int_equal(got, 0);
    stki_input_close(input);
}

static void plain_and_gzip_files_give_their_content(void **state)
{
    (void)state;
    const int64_t sizes[] = {0, 1, 65535, 65536, 65537, CONTENT_SIZE};
    for (size_t index = 0; index < COUNT(sizes); index++) {
        int64_t size = sizes[index];
        stki_input *input = open_input(write_file(temporary_path("plain"), content, size));
        assert_int_equal(stki_input_size(input), size);
        assert_false(stki_input_is_pipe(input));
        assert_content(input, size);

        blob file = {0};
        append_gzip(&file, content, size / 3);
        append_gzip(&file, content, 0);
        append_gzip(&file, content + size / 3, size - size / 3);
        append(&file, NULL, index * 100);
        input = open_input(save(&file, "members.gz"));
        assert_int_equal(stki_input_size(input), -1);
        assert_content(input, size);
    }
}

static void a_pipe_gives_its_content(void **state)
{
    (void)state;
    for (int gzip = 0; gzip < 2; gzip++) {
        blob file = {0};
        (gzip ? append_gzip : append)(&file, content, SMALL_SIZE);
        stki_input *input = open_input(save_to_pipe(&file));
        assert_true(stki_input_is_pipe(input));
        assert_int_equal(stki_input_size(input), -1);
        assert_content(input, SMALL_SIZE);
    }
}

static void what_was_held_is_given_again(void **state)
{
    (void)state;
    blob file = {0};
    append_gzip(&file, content, CONTENT_SIZE);
    stki_input *input = open_input(save(&file, "held.gz"));
    stki_input_hold(input);
    size_t got;
    int64_t skipped;
    assert_int_equal(stki_input_skip(input, 100000, &skipped, &failure), STK_OK);
    assert_int_equal(stki_input_read(input, scratch, 200000, &got, &failure), STK_OK);
    assert_memory_equal(scratch, content + 100000, 200000);
    stki_input_rewind(input);
    assert_int_equal(
        stki_input_read_growing(input, &file.data, &file.capacity, SIZE_MAX / 2, &got, &failure),
        STK_OK);
    assert_int_equal(got, CONTENT_SIZE);
    assert_memory_equal(file.data, content, CONTENT_SIZE);
    free(file.data);
    stki_input_close(input);
}

static void truncated_gzip_fails_after_its_sound_bytes(void **state)
{
    (void)state;
    const size_t cuts[] = {1, 8, 5000};
    for (size_t index = 0; index < 2 * COUNT(cuts); index++) {
        size_t size = index % 2 ? SMALL_SIZE : CONTENT_SIZE;
        blob file = {0};
        append_gzip(&file, content, size);
        file.size -= cuts[index / 2];
        stki_input *input = open_input(save(&file, "cut.gz"));
        size_t got;
        assert_int_equal(stki_input_read(input, scratch, size + 1, &got, &failure), STK_E_DATA);
        assert_non_null(strstr(failure.cause, "cut.gz"));
        assert_non_null(strstr(failure.cause, "truncated"));
        assert_true(got > size / 2);
        assert_memory_equal(scratch, content, got);
        stki_input_close(input);
    }
}

static void assert_not_opened(const char *path, stk_status status, const char *text)
{
    stki_input *input;
    assert_int_equal(stki_input_open(path, &input, &failure), status);
    assert_null(input);
    assert_non_null(strstr(failure.cause, path));
    assert_non_null(strstr(failure.cause, text));
}

#ifdef STKI_WITH_ZSTD
static void append_zstd(blob *file, const uint8_t *data, size_t size)
{
    size_t start = file->size;
    append(file, NULL, ZSTD_compressBound(size));
    file->size = start + ZSTD_compress(file->data + start, file->size - start, data, size, 1);
}
#endif

static void zstd_frames_are_joined_and_a_cut_is_seen(void **state)
{
    (void)state;
#ifdef STKI_WITH_ZSTD
    static uint8_t read[sizeof content + 1];
    for (size_t cut = 0; cut < 2; cut++) {
        blob file = {0};
        append_zstd(&file, content, SMALL_SIZE);
        append_zstd(&file, content + SMALL_SIZE, sizeof content - SMALL_SIZE);
        file.size -= cut;
        stki_input *input = open_input(save(&file, "frames.zst"));
        stki_failure cause;
        size_t got;
        assert_int_equal(stki_input_read(input, read, sizeof read, &got, &cause),
                         cut ? STK_E_DATA : STK_OK);
        assert_true(cut ? strstr(cause.cause, "truncated") != NULL : got == sizeof content);
        assert_memory_equal(read, content, got);
        stki_input_close(input);
    }
#else
    skip();
#endif
}

static void what_cannot_be_read_is_refused_by_name(void **state)
{
    (void)state;
    const char *path = temporary_path("refused");
    assert_not_opened(path, STK_E_IO, "cannot open");
    assert_not_opened(temporary_path("."), STK_E_IO, "cannot read");
    assert_not_opened(write_text(path, "BZh91AY&SY.."), STK_E_UNSUPPORTED, "bzip2");
    assert_not_opened(write_file(path, "\3757zXZ\0..", 8), STK_E_UNSUPPORTED, "xz");
#ifdef STKI_WITH_ZSTD
    assert_not_opened(write_text(path, "\x28\xb5\x2f\xfd.."), STK_E_DATA, "damaged zstd");
#else
    assert_not_opened(write_text(path, "\x28\xb5\x2f\xfd.."), STK_E_UNSUPPORTED, "zstd");
#endif
    stki_input_close(open_input(write_text(path, "BZh9 starts this text")));

    blob file = {0};
    append_gzip(&file, content, SMALL_SIZE);
    file.data[file.size - 6] ^= 1;
    assert_not_opened(save(&file, "checksum.gz"), STK_E_DATA, "damaged gzip");
    append_gzip(&file, content, SMALL_SIZE);
    append(&file, "more", 4);
    assert_not_opened(save(&file, "trailing.gz"), STK_E_DATA, "damaged gzip");
}

int main(void)
{
    for (size_t index = 0; index < CONTENT_SIZE; index++) {
        content[index] = (uint8_t)('a' + stki_mix(index) % 26);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_and_gzip_files_give_their_content),
        cmocka_unit_test(a_pipe_gives_its_content),
        cmocka_unit_test(what_was_held_is_given_again),
        cmocka_unit_test(truncated_gzip_fails_after_its_sound_bytes),
        cmocka_unit_test(zstd_frames_are_joined_and_a_cut_is_seen),
        cmocka_unit_test(what_cannot_be_read_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
