/* Token files of every kind, and what is wrong with them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/tokens/widen.h"
#include "lib/base/cpu.h"
#include "lib/base/random.h"
#include "tests/tokens/rows.h"

enum {
    LLMC_WORDS = 256,
    VOCABULARY = 30000
};

static int32_t token_at(int64_t place)
{
    return (int32_t)(stki_combine(2, (uint64_t)place) % VOCABULARY);
}

static void put(FILE *file, int64_t value, size_t size)
{
    assert_int_equal(fwrite(&value, size, 1, file), 1);
}

static const char *write_tokens(const char *name, const void *header, size_t header_size,
                                int64_t first, int64_t count, size_t size)
{
    const char *path = temporary_path("%s", name);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(header, 1, header_size, file) == header_size);
    for (int64_t place = first; place < first + count; place++) {
        put(file, token_at(place), size);
    }
    fclose(file);
    return path;
}

static const char *write_llmc(const char *name, int64_t first, int64_t count, size_t size)
{
    const int32_t header[LLMC_WORDS] = {size == 2 ? 20240520 : 20240801, size == 2 ? 1 : 7,
                                        (int32_t)count};
    return write_tokens(name, header, sizeof header, first, count, size);
}

static const char *write_npy(const char *type, const char *shape, int64_t count, size_t size)
{
    char header[128] = "\x93NUMPY\1";
    int length = sprintf(header + 10, "{'descr': '%s', 'fortran_order': False, 'shape': (%s)}\n",
                         type, shape);
    header[8] = (char)length;
    return write_tokens("flat.npy", header, 10 + (size_t)length, 0, count, size);
}

/* Five sequences, of which the second document has two and the third none. */
static const char *write_megatron(int code, size_t size)
{
    static const int64_t lengths[] = {30, 5, 15, 1, 49};
    static const int64_t bounds[] = {0, 1, 3, 3, 4, 5};
    FILE *file = fopen(temporary_path("pair/text.idx"), "wb");
    REQUIRE(file && fwrite("MMIDIDX\0", 9, 1, file) == 1);
    put(file, 1, 8);
    put(file, code, 1);
    put(file, COUNT(lengths), 8);
    put(file, COUNT(bounds), 8);
    for (size_t index = 0; index < COUNT(lengths); index++) {
        put(file, lengths[index], 4);
    }
    for (size_t index = 0, offset = 0; index < COUNT(lengths);
         offset += (size_t)lengths[index++] * size) {
        put(file, (int64_t)offset, 8);
    }
    for (size_t index = 0; index < COUNT(bounds); index++) {
        put(file, bounds[index], 8);
    }
    fclose(file);
    return write_tokens("pair/text.bin", "", 0, 0, 100, size);
}

static void patch(const char *path, long offset, int64_t value, size_t size)
{
    FILE *file = fopen(path, "r+b");
    REQUIRE(file && fseek(file, offset, SEEK_SET) == 0);
    put(file, value, size);
    fclose(file);
}

/* Every row of the 100 tokens, at lengths on both sides of a vector's. */
static void assert_rows(stk_dataset *files)
{
    assert_null(stk_ds_error(files));
    assert_null(stk_ds_warning(files, 0));
    for (int64_t length = 1; length < LONGEST_ROW; length += 8) {
        delivery got = {0};
        stk_dataset *rows =
            stk_ds_shuffle(stk_ds_token_rows(stk_ds_ref(files), length, NULL), NULL);
        deliver(&got, batched(rows, 4), NULL, INT32_MAX, NULL);
        assert_int_equal(got.count, 99 / length);
        for (const row *each = got.rows; each < got.rows + got.count; each++) {
            for (int64_t place = 0; place < length; place++) {
                assert_int_equal(each->tokens[place], token_at(each->index * length + place));
                assert_int_equal(each->targets[place], token_at(each->index * length + place + 1));
            }
        }
        free(got.rows);
    }
    stk_ds_release(files);
}

#define AS_TOKENS STK_OPTS(stk_files_opts, .format = "tokens")

static void every_kind_gives_the_same_rows(void **state)
{
    (void)state;
    assert_rows(stk_from_path(write_llmc("gpt2.bin", 0, 100, 2), NULL));
    assert_rows(stk_from_path(write_llmc("llama3.bin", 0, 100, 4), NULL));
    assert_rows(stk_from_path(write_tokens("bare.bin", "", 0, 0, 100, 2),
                              STK_OPTS(stk_files_opts, .token_dtype = STK_U16)));
    assert_rows(stk_from_path(write_tokens("bare.u32", "", 0, 0, 100, 4),
                              STK_OPTS(stk_files_opts, .token_dtype = STK_U32)));
    assert_rows(stk_from_path(write_npy("<u2", "100,", 100, 2), AS_TOKENS));
    assert_rows(stk_from_path(write_npy("<i8", "100,", 100, 8), AS_TOKENS));
    assert_rows(stk_from_path(write_megatron(8, 2), NULL));
    const char *tokens = write_megatron(4, 4);
    const char *index = temporary_path("pair/text.idx");
    assert_rows(stk_from_path(index, NULL));
    assert_rows(stk_from_files(NAMES(tokens, index), 2, NULL));
}

static void rows_run_across_shards(void **state)
{
    (void)state;
    const int64_t bounds[] = {0, 33, 33, 34, 36, 100};
    for (size_t shard = 0; shard + 1 < COUNT(bounds); shard++) {
        char name[32];
        snprintf(name, sizeof name, "set/train_%zu.bin", shard);
        write_llmc(name, bounds[shard], bounds[shard + 1] - bounds[shard], shard % 2 ? 4 : 2);
    }
    assert_rows(stk_from_path(temporary_path("set"), NULL));
    write_llmc("set/val_0.bin", 0, 9, 2);
    assert_refused(stk_from_path(temporary_path("set"), NULL), STK_E_INVALID, "more than one set");
}

static void megatrons_documents_are_records(void **state)
{
    (void)state;
    const int64_t starts[] = {0, 30, 50, 50, 51, 100};
    stk_iter *iter = open_iter(batched(stk_from_path(write_megatron(8, 2), NULL), 1), NULL);
    for (size_t document = 0; document + 1 < COUNT(starts); document++) {
        stk_batch *batch = next_batch(iter);
        const stk_tensor *ids = stk_batch_field(batch, "tokens");
        assert_int_equal(ids->shape[1], starts[document + 1] - starts[document]);
        for (int64_t place = 0; place < ids->shape[1]; place++) {
            assert_int_equal(((const int32_t *)ids->data)[place],
                             token_at(starts[document] + place));
        }
        stk_batch_release(batch);
    }
    assert_null(next_batch(iter));
    stk_iter_close(iter);
    stk_dataset *pieces = stk_from_path(write_llmc("gpt2.bin", 0, 100, 2), NULL);
    assert_refused(stk_ds_pack(pieces, 8, STK_PACK_FIT, END, NULL), STK_E_INVALID, "token_rows");
}

static void a_pair_is_read_once(void **state)
{
    (void)state;
    const char *tokens = write_megatron(8, 2);
    const char *index = temporary_path("pair/text.idx");
    assert_rows(stk_from_path(temporary_path("pair"), NULL));
    const char *other = temporary_path("pair/text2.bin");
    const char *other_index = temporary_path("pair/text2.idx");
    REQUIRE(link(tokens, other) == 0 && link(index, other_index) == 0);
    stk_dataset *both = stk_from_files(NAMES(tokens, other, index, other_index), 4, NULL);
    assert_int_equal(stk_ds_length(both), 10);
    stk_ds_release(both);
    REQUIRE(unlink(other) == 0);
    assert_refused(stk_from_path(temporary_path("pair"), NULL), STK_E_INVALID, "text2.idx");
    REQUIRE(unlink(other_index) == 0);
}

static void a_wrong_size_header_or_type_is_named(void **state)
{
    (void)state;
    const char *path = write_llmc("gpt2.bin", 0, 100, 2);
    assert_refused(stk_from_path(path, STK_OPTS(stk_files_opts, .token_dtype = STK_U32)),
                   STK_E_INVALID, "are u16, not u32");
    assert_refused(stk_ds_token_rows(stk_from_path(path, NULL), 100, NULL), STK_E_INVALID,
                   "need 101 tokens");
    patch(path, 8, 101, 4);
    assert_refused(stk_from_path(path, NULL), STK_E_DATA, "gpt2.bin is cut short");
    patch(path, 8, 99, 4);
    assert_refused(stk_from_path(path, NULL), STK_E_DATA, "gpt2.bin is too long");
    patch(path, 4, 2, 4);
    assert_refused(stk_from_path(path, NULL), STK_E_UNSUPPORTED, "version 2");

    path = write_tokens("bare.bin", "", 0, 0, 4001, 2);
    assert_refused(stk_from_path(path, NULL), STK_E_UNSUPPORTED, "--token-dtype");
    assert_refused(stk_from_path(path, STK_OPTS(stk_files_opts, .token_dtype = STK_U32)),
                   STK_E_DATA, "no whole number");
    for (size_t size = 2; size <= 4; size += 2) {
        const stk_files_opts wrong = {sizeof wrong, .token_dtype = size == 2 ? STK_U32 : STK_U16,
                                      .strict = 1};
        stk_dataset *refused = stk_from_path(write_tokens("bare.bin", "", 0, 0, 100, size), &wrong);
        REQUIRE(stk_ds_error(refused));
        assert_non_null(strstr(stk_ds_error(refused)->message,
                               size == 2 ? "--token-dtype u16" : "--token-dtype u32"));
        stk_ds_release(refused);
    }
    assert_refused(stk_from_path(write_npy("<f4", "100,", 100, 4), AS_TOKENS), STK_E_UNSUPPORTED,
                   "whole numbers");
    assert_refused(stk_from_path(write_npy(">u2", "100,", 100, 2), AS_TOKENS), STK_E_UNSUPPORTED,
                   "big-endian");
    assert_refused(stk_from_path(write_npy("<u2", "10, 10", 100, 2), AS_TOKENS), STK_E_UNSUPPORTED,
                   "more than one axis");
}

static void a_damaged_index_is_named(void **state)
{
    (void)state;
    const char *index = temporary_path("pair/text.idx");
    assert_refused(stk_from_path(write_megatron(7, 4), NULL), STK_E_UNSUPPORTED, "type code 7");
    const char *path = write_megatron(8, 2);
    patch(index, 18, INT64_MAX, 8);
    assert_refused(stk_from_path(path, NULL), STK_E_DATA, "text.idx is damaged");
    write_megatron(8, 2);
    patch(index, 34 + 5 * 4 + 8, 1001, 8);
    assert_fails(batched(stk_from_path(path, NULL), 1), NULL, STK_E_DATA, "document 0");
    REQUIRE(truncate(path, 150) == 0);
    assert_refused(stk_from_path(path, NULL), STK_E_DATA, "text.bin is cut short");
}

static void an_id_beyond_the_vocabulary_is_named(void **state)
{
    (void)state;
    const char *path = write_llmc("gpt2.bin", 0, 100, 2);
    const stk_files_opts opts = {sizeof opts, .vocab_size = VOCABULARY};
    /* The very last target. */
    patch(path, sizeof(int32_t[LLMC_WORDS]) + 2 * 96, VOCABULARY, 2);
    assert_fails(batched(stk_ds_token_rows(stk_from_path(path, &opts), 32, NULL), 1), NULL,
                 STK_E_DATA, "has the id 30000, and the vocabulary has only 30000");
    path = write_npy("<i2", "100,", 100, 2);
    size_t size;
    free(read_file(path, &size));
    patch(path, (long)size - 2 * 60, -1, 2);
    assert_fails(batched(stk_from_path(path, AS_TOKENS), 1), NULL, STK_E_DATA, "token 40 of");
}

/* Sparse files, which are too large to be mapped. */
static void a_huge_set_resumes_where_it_was(void **state)
{
    (void)state;
    const int64_t tokens = 2000000000;
    const char *paths[3];
    for (size_t shard = 0; shard < COUNT(paths); shard++) {
        char name[32];
        snprintf(name, sizeof name, "huge_%zu.bin", shard);
        paths[shard] = write_llmc(name, (int64_t)shard * tokens, 100, 2);
        patch(paths[shard], 8, tokens, 4);
        REQUIRE(truncate(paths[shard], (off_t)sizeof(int32_t[LLMC_WORDS]) + 2 * tokens) == 0);
    }
    stk_dataset *rows = stk_ds_token_rows(stk_from_files(paths, COUNT(paths), NULL), 50, NULL);
    assert_int_equal(stk_ds_length(rows), 3 * tokens / 50 - 1);
    stk_dataset *last = batched(stk_ds_skip(rows, 2 * tokens / 50 - 1), 1);
    delivery got = {0};
    deliver(&got, stk_ds_ref(last), NULL, 1, NULL);
    deliver(&got, last, &got, 1, NULL);
    assert_int_equal(got.rows[0].targets[49], token_at(2 * tokens));
    assert_int_equal(got.rows[1].tokens[49], token_at(2 * tokens + 49));
    free(got.rows);
}

static void other_tokens_refuse_the_state(void **state)
{
    (void)state;
    const char *path = write_llmc("gpt2.bin", 0, 100, 2);
    delivery got = {0};
    deliver(&got, batched(stk_ds_token_rows(stk_from_path(path, NULL), 8, NULL), 1), NULL, 1, NULL);
    write_llmc("gpt2.bin", 1, 100, 2);
    assert_fails(batched(stk_ds_token_rows(stk_from_path(path, NULL), 8, NULL), 1),
                 STK_OPTS(stk_iter_opts, .state = got.state, .state_size = got.state_size),
                 STK_E_STATE, "another data set");
    free(got.rows);
}

static void end_tokens_part_a_row(void **state)
{
    (void)state;
    const uint16_t ids[] = {END, 1, 2, END, 3, END, 4, 5, 6, 1, 2, 3, 4};
    const char *path = write_file(temporary_path("ends.bin"), ids, sizeof ids);
    stk_dataset *rows = stk_ds_token_rows(
        stk_from_path(path, STK_OPTS(stk_files_opts, .token_dtype = STK_U16)), 6, NULL);
    assert_refused(
        stk_ds_document_fields(stk_ds_ref(rows), NAMES("positions"), STK_END_TOKEN_AUTO, NULL),
        STK_E_INVALID, "needs the end token");
    assert_refused(stk_ds_document_fields(stk_ds_ref(rows), NAMES("mask"), END, NULL),
                   STK_E_INVALID, "loss_mask");
    rows = stk_ds_document_fields(
        rows, NAMES("segments", "positions", "cu_seqlens", "loss_mask", "labels"), END, NULL);
    stk_iter *iter = open_iter(batched(rows, 2), NULL);
    stk_batch *batch = next_batch(iter);
#define ASSERT_FIELD(name, type, ...)                                                              \
    assert_memory_equal(batch_data(batch, name), ((const type[]){__VA_ARGS__}),                    \
                        sizeof((const type[]){__VA_ARGS__}))
    ASSERT_FIELD("segments", int32_t, 1, 2, 2, 2, 3, 3, 1, 1, 1, 1, 1, 1);
    ASSERT_FIELD("positions", int32_t, 0, 0, 1, 2, 0, 1, 0, 1, 2, 3, 4, 5);
    ASSERT_FIELD("cu_seqlens", int32_t, 0, 1, 4, 6, 0, 6, 6, 6);
    ASSERT_FIELD("loss_mask", float, 0, 1, 1, 0, 1, 0, 1, 1, 1, 1, 1, 1);
    ASSERT_FIELD("labels", int64_t, END, -100, 2, END, -100, END, 4, 5, 6, 1, 2, 3);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void the_fast_kernel_matches(void **state)
{
    (void)state;
    stki_random dice = {1};
    for (size_t round = 0; round < 2000; round++) {
        size_t size = (size_t)1 << round % 4;
        size_t count = 1 + round / 4 % 50;
        bool has_next = round / 200 % 2;
        uint8_t *source = malloc((count + has_next) * size);
        int32_t outputs[2][2][50] = {0};
        REQUIRE(source);
        for (size_t index = 0; index < (count + has_next) * size; index++) {
            source[index] = (uint8_t)stki_random_next(&dice);
        }
        const stki_widening fast = {
            outputs[0][0], has_next ? outputs[0][1] : NULL, source, count, size, source};
        const stki_widening plain = {
            outputs[1][0], has_next ? outputs[1][1] : NULL, source, count, size, NULL};
        assert_int_equal(stki_widen_ids_choose()(&fast), stki_widen_ids_c(&plain));
        assert_memory_equal(outputs[0], outputs[1], sizeof outputs[0]);
        free(source);
    }
    assert_int_equal(stki_widen_ids_choose() != stki_widen_ids_c,
                     (stki_cpu_flags() & STKI_CPU_AVX2) != 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_gives_the_same_rows),
        cmocka_unit_test(rows_run_across_shards),
        cmocka_unit_test(megatrons_documents_are_records),
        cmocka_unit_test(a_pair_is_read_once),
        cmocka_unit_test(a_wrong_size_header_or_type_is_named),
        cmocka_unit_test(a_damaged_index_is_named),
        cmocka_unit_test(an_id_beyond_the_vocabulary_is_named),
        cmocka_unit_test(a_huge_set_resumes_where_it_was),
        cmocka_unit_test(other_tokens_refuse_the_state),
        cmocka_unit_test(end_tokens_part_a_row),
        cmocka_unit_test(the_fast_kernel_matches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
