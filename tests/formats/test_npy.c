/* .npy files. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/formats/array_files.h"

/* Stores a 5x2x3x4 array as the header will say. */
static void arrange(const uint8_t *values, size_t item, bool is_big, bool is_fortran, uint8_t *out)
{
    for (size_t index = 0; index < 120; index++) {
        size_t place = index / 24 + 5 * (index / 12 % 2 + 2 * (index / 4 % 3 + 3 * (index % 4)));
        for (size_t byte = 0; byte < item; byte++) {
            out[(is_fortran ? place : index) * item + byte] =
                values[index * item + (is_big ? item - 1 - byte : byte)];
        }
    }
}

static void test_every_type_and_order(void **state)
{
    (void)state;
    const struct {
        const char *name;
        stk_dtype dtype;
    } types[] = {{"i1", STK_I8},  {"i2", STK_I16}, {"i4", STK_I32}, {"i8", STK_I64},
                 {"u1", STK_U8},  {"u2", STK_U16}, {"u4", STK_U32}, {"u8", STK_U64},
                 {"f2", STK_F16}, {"f4", STK_F32}, {"f8", STK_F64}, {"b1", STK_BOOL}};
    const uint8_t *values = pattern();
    for (size_t type = 0; type < COUNT(types); type++) {
        size_t item = stk_dtype_size(types[type].dtype);
        /* The header's length varies, so that the data is often unaligned. */
        for (int form = 0; form < 8; form++) {
            bool is_big = form & 1;
            bool is_fortran = form & 2;
            char header[128];
            sprintf(header, "{'descr':'%c%s','fortran_order':%s,'shape':(5,2,3,4)}%*s",
                    is_big ? '>' : '<', types[type].name, is_fortran ? "True" : "False", form, "");
            uint8_t stored[120 * sizeof(double)];
            arrange(values, item, is_big, is_fortran, stored);
            size_t size = build_npy(1 + form % 3, header, stored, 120 * item);
            stk_dataset *dataset = stk_from_path(save("typed", file, size), NULL);
            const stk_field *field =
                stk_ds_field(dataset, types[type].dtype == STK_U8 ? "image" : "data");
            REQUIRE(field && field->dtype == types[type].dtype && field->ndim == 3);
            assert_memory_equal(field->shape, SHAPE(2, 3, 4), 3 * sizeof(int64_t));
            assert_rows(dataset, 5, values, 24 * item);
        }
    }
}

static void test_header_of_another_writer(void **state)
{
    (void)state;
    const char *header =
        "{ \"shape\" : ( 2L , 3L, ), \"fortran_order\": False, \"descr\": \"u1\"}\n";
    stk_dataset *dataset =
        stk_from_path(save("old", file, build_npy(1, header, "abcdefg", 7)), NULL);
    assert_note(dataset, "the rest is not read");
    assert_rows(dataset, 2, (const uint8_t *)"abcdef", 3);
}

static void test_shape_decides_the_field(void **state)
{
    (void)state;
    const struct {
        const char *shape;
        size_t size;
        const char *name;
        int32_t content;
    } cases[] = {
        {"1,", 1, "data", STK_CONTENT_PLAIN},
        {"1, 400", 400, "data", STK_CONTENT_PLAIN},
        {"1, 22, 3", 66, "data", STK_CONTENT_PLAIN},
        {"1, 5, 6, 7", 210, "data", STK_CONTENT_PLAIN},
        {"1, 8, 9", 72, "image", STK_CONTENT_IMAGE_HWC},
        {"1, 128, 128, 3", 49152, "image", STK_CONTENT_IMAGE_HWC},
        {"1, 1, 8, 9", 72, "image", STK_CONTENT_IMAGE_CHW},
        {"1, 3, 8, 3", 72, "image", STK_CONTENT_PLAIN},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        stk_dataset *dataset = stk_from_path(
            write_npy("shaped", "|u1", cases[index].shape, pattern(), cases[index].size), NULL);
        assert_field(dataset, cases[index].name, STK_U8, cases[index].content);
        assert_null(stk_ds_field(dataset, "label"));
        assert_rows(dataset, 1, pattern(), cases[index].size);
    }
}

static void test_bad_npy(void **state)
{
    (void)state;
    const struct {
        const char *type;
        const char *shape;
        stk_status status;
        const char *text;
    } cases[] = {
        {"|O", "1,", STK_E_UNSUPPORTED, "pickled"},
        {"<c8", "1,", STK_E_UNSUPPORTED, "complex"},
        {"<f16", "1,", STK_E_UNSUPPORTED, "<f16"},
        {"<U2", "1,", STK_E_UNSUPPORTED, "strings"},
        {"<f4", "", STK_E_DATA, "no rows"},
        {"<f4", "9999999999, 0", STK_E_DATA, "no values"},
        {"<f4", "-1,", STK_E_DATA, "damaged"},
        {"<f4", "1 1", STK_E_DATA, "damaged"},
        {"<f4", "3,", STK_E_DATA, "cut short"},
        {"<f8", "4294967296, 4294967296", STK_E_DATA, "cut short"},
    };
    for (size_t index = 0; index < 2 * COUNT(cases); index++) {
        size_t row = index / 2;
        const char *path = write_npy(index % 2 ? "bad.gz" : "bad", cases[row].type,
                                     cases[row].shape, pattern(), 8);
        assert_refused(stk_from_path(path, NULL), cases[row].status, cases[row].text);
    }
    size_t size = build_npy(1, "{'descr': [('a', '<f4')], 'shape': (1,)}", "", 0);
    assert_refused(stk_from_path(save("bad", file, size), NULL), STK_E_UNSUPPORTED, "structured");
    size = build_npy(4, "{}", "", 0);
    assert_refused(stk_from_path(save("bad", file, size), NULL), STK_E_UNSUPPORTED, "version 4");
    size = build_npy(2, "{'descr':'<i2','fortran_order':False,'shape':(1,2)}", "abcd", 4);
    assert_refused(stk_from_path(save("bad", file, size), FILES_OPTS(.max_record_bytes = 3)),
                   STK_E_DATA, "max_record_bytes");
    for (size_t cut = 0; cut < size; cut++) {
        assert_refused(stk_from_path(save("cut", file, cut), FILES_OPTS(.format = "npy")),
                       STK_E_DATA, "/cut");
    }
}

static void test_files_concatenate(void **state)
{
    (void)state;
    const uint8_t *values = pattern();
    const char *const shapes[] = {"0, 2", "2, 2", "0, 2", "1, 2", "3, 2", "0, 2"};
    const size_t starts[] = {0, 0, 2, 2, 3, 6, 6};
    for (size_t part = 0; part < COUNT(shapes); part++) {
        char name[32];
        sprintf(name, "parts/x%zu.npy", part);
        write_npy(name, "<u2", shapes[part], values + 4 * starts[part],
                  4 * (starts[part + 1] - starts[part]));
    }
    const char *parts = temporary_path("parts/x{0..5}.npy");
    assert_rows(stk_from_path(parts, NULL), 6, values, 4);
    const char *all = write_npy("parts/all", "<i4", "6,", VALUES(int32_t, 5, 4, 3, 2, 1, 0));
    ASSERT_LABELS(stk_from_path(parts, FILES_OPTS(.labels = all)), 5, 4, 3, 2, 1, 0);
    assert_refused(stk_from_files(NAMES(parts, all), 2, NULL), STK_E_INVALID, "all are i32[]");

    const char *pair = temporary_path("parts/x{3..4}.npy");
    write_npy("parts/y3.npy", "|u1", "1,", VALUES(uint8_t, 9));
    assert_refused(stk_from_path(pair, NULL), STK_E_INVALID, "but none for");
    write_npy("parts/y4.npy", "<i2", "3,", VALUES(int16_t, 6, 7, 8));
    ASSERT_LABELS(stk_from_path(pair, NULL), 9, 6, 7, 8);
    assert_refused(stk_from_path(pair, FILES_OPTS(.labels = temporary_path("parts/y{4..3}.npy"))),
                   STK_E_DATA, "x3.npy has 1 rows");
}

static void test_pipe(void **state)
{
    (void)state;
    int ends[2];
    size_t size = build_npy(1, "{'descr':'|u1','fortran_order':False,'shape':(2,2)}", "abcd", 4);
    REQUIRE(pipe(ends) == 0 && write(ends[1], file, size) == (ssize_t)size);
    close(ends[1]);
    char path[32];
    sprintf(path, "/proc/self/fd/%d", ends[0]);
    stk_dataset *dataset = stk_from_path(path, NULL);
    close(ends[0]);
    assert_true(stk_ds_is_indexed(dataset));
    assert_rows(dataset, 2, (const uint8_t *)"abcd", 2);
}

static void test_gzip_checksum_is_verified(void **state)
{
    (void)state;
    const char *path = write_npy("sum.gz", "|u1", "100000,", pattern(), 100000);
    size_t size;
    uint8_t *bytes = read_file(path, &size);
    bytes[size - 6] ^= 1;
    assert_refused(stk_from_path(write_file(path, bytes, size), NULL), STK_E_DATA, "sum.gz");
    free(bytes);
}

static void test_real_npy(void **state)
{
    (void)state;
    const struct {
        const char *name;
        size_t rows;
        size_t row_size;
    } files[] = {{"records/dali_input0.npy", 10, 22 * 3},
                 {"records/dali_output0_cmn.npy", 6, 11 * 3 * sizeof(float)},
                 {"records/dali_tiled_roi.npy", 49, 8 * 3}};
    for (size_t index = 0; index < COUNT(files); index++) {
        const char *path = real_data_path(files[index].name);
        size_t size;
        uint8_t *bytes = read_file(path, &size);
        assert_rows(stk_from_path(path, NULL), files[index].rows,
                    bytes + size - files[index].rows * files[index].row_size,
                    files[index].row_size);
        free(bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_type_and_order),
        cmocka_unit_test(test_header_of_another_writer),
        cmocka_unit_test(test_shape_decides_the_field),
        cmocka_unit_test(test_bad_npy),
        cmocka_unit_test(test_files_concatenate),
        cmocka_unit_test(test_pipe),
        cmocka_unit_test(test_gzip_checksum_is_verified),
        cmocka_unit_test(test_real_npy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
