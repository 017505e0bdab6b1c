/* .npy, IDX and CIFAR files. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "tests/formats/samples.h"

#define VALUES(type, ...) (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})

enum {
    CIFAR_IMAGE = 3072,
    FILE_ROOM = 128 * 1024
};

/* ---- Fixtures ---- */

static uint8_t file[FILE_ROOM];

/* Bytes that seldom repeat, and are none of them small. */
static const uint8_t *pattern(void)
{
    static uint8_t bytes[FILE_ROOM];
    for (size_t offset = 0; offset < sizeof bytes; offset++) {
        bytes[offset] = (uint8_t)(23 + offset % 229);
    }
    return bytes;
}

/* Gzips the file if its name says so. */
static const char *save(const char *name, const void *bytes, size_t size)
{
    const char *path = temporary_path("%s", name);
    if (!strstr(name, ".gz")) {
        return write_file(path, bytes, size);
    }
    gzFile stream = gzopen(path, "wb");
    REQUIRE(stream && gzwrite(stream, bytes, (unsigned)size) == (int)size && gzclose(stream) == 0);
    return path;
}

/* Builds a .npy in `file`, and returns its size. */
static size_t build_npy(int version, const char *header, const void *data, size_t size)
{
    uint32_t length = (uint32_t)strlen(header);
    uint8_t *end = mempcpy(file, (const uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y', version, 0}, 8);
    end = mempcpy(end, &length, version == 1 ? 2 : 4);
    end = mempcpy(mempcpy(end, header, length), data, size);
    return (size_t)(end - file);
}

static const char *write_npy(const char *name, const char *type, const char *shape,
                             const void *data, size_t size)
{
    char header[128];
    int length =
        sprintf(header, "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", type, shape);
    sprintf(header + length, "%*s", 118 - length, "\n");
    return save(name, file, build_npy(1, header, data, size));
}

/* Fails unless the samples, end to end, are `bytes`. Releases `dataset`. */
static void assert_rows(stk_dataset *dataset, size_t rows, const uint8_t *bytes, size_t row_size)
{
    sample_set samples = read_samples(dataset);
    REQUIRE(samples.count == rows);
    for (size_t row = 0; row < rows; row++) {
        assert_int_equal(samples.items[row].size, row_size);
        assert_memory_equal(samples.items[row].bytes, bytes + row * row_size, row_size);
    }
    free_samples(&samples);
}

/* ---- .npy ---- */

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

/* ---- Labels ---- */

static const char *write_three_rows(const char *name)
{
    return write_npy(name, "<f4", "3,", pattern(), 12);
}

static void test_labels_are_found_by_name(void **state)
{
    (void)state;
    const char *const pairs[][2] = {
        {"0/x_train.npy", "0/y_train.npy"},         {"1/X_test.npy", "1/y_test.npy"},
        {"2/images.npy", "2/labels.npy.gz"},        {"3/trainX.npy", "3/trainY.npy"},
        {"4/mix_32x32_x.npy", "4/mix_32x32_y.npy"}, {"5/val_data.npy", "5/val_labels.npy"},
        {"x/train.npy", "x/train_labels.npy"},      {"7/Xtrain.npy", "7/ytrain.npy"},
    };
    for (size_t index = 0; index < COUNT(pairs); index++) {
        write_npy(pairs[index][1], "<i8", "3,", VALUES(int64_t, 4, 0, 2));
        stk_dataset *dataset = stk_from_path(write_three_rows(pairs[index][0]), NULL);
        assert_note(dataset, pairs[index][1]);
        assert_null(stk_ds_classes(dataset));
        ASSERT_LABELS(dataset, 4, 0, 2);
    }
    write_three_rows("may.npy");
    stk_dataset *const unlabelled[] = {
        stk_from_path(write_three_rows("max.npy"), NULL),
        stk_from_path(temporary_path("0/x_train.npy"), FILES_OPTS(.labels = "none")),
    };
    for (size_t index = 0; index < COUNT(unlabelled); index++) {
        assert_null(stk_ds_field(unlabelled[index], "label"));
        assert_rows(unlabelled[index], 3, pattern(), 4);
    }
}

static stk_dataset *with_labels(const stk_classes *classes, const char *type, const char *shape,
                                const void *values, size_t size)
{
    const char *labels = write_npy("given", type, shape, values, size);
    return stk_from_path(write_three_rows("rows"),
                         FILES_OPTS(.labels = labels, .classes = classes));
}

static void test_a_half_precision_nan_target_stays_nan(void **state)
{
    (void)state;
    const char *labels = write_npy("halves", "<f2", "3,", VALUES(uint16_t, 0x7e00, 0x7c00, 0x3800));
    stk_dataset *dataset = stk_from_path(write_three_rows("rows"),
                                         FILES_OPTS(.labels = labels, .label_dtype = STK_F32));
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 3, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    const float *targets = batch_data(batch, "label");
    assert_true(isnan(targets[0]) && isinf(targets[1]) && targets[2] == 0.5F);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void test_labels_become_classes(void **state)
{
    (void)state;
    ASSERT_LABELS(with_labels(NULL, "|u1", "3, 1", VALUES(uint8_t, 255, 0, 1)), 255, 0, 1);
    ASSERT_LABELS(with_labels(NULL, ">u2", "3,", VALUES(uint8_t, 1, 0, 0, 1, 0, 0)), 256, 1, 0);
    ASSERT_LABELS(with_labels(NULL, "<f8", "3,", VALUES(double, 2, 0, 7)), 2, 0, 7);
    ASSERT_LABELS(with_labels(NULL, "<f2", "3,", VALUES(uint16_t, 0x3c00, 0, 0x4900)), 1, 0, 10);
    ASSERT_LABELS(with_labels(NULL, "|i1", "3,", VALUES(int8_t, 1, -1, 1)), 1, 0, 1);
    ASSERT_LABELS(with_labels(NULL, "|S3", "3,", "dogox\0cat", 9), 1, 2, 0);
    stk_dataset *dataset =
        with_labels(NULL, "<U2", "3,", VALUES(uint32_t, 0xe9, 0x732b, 'a', 0, 0x1f408, 0));
    assert_string_equal(stk_classes_name(stk_ds_classes(dataset), 1), "\xc3\xa9\xe7\x8c\xab");
    assert_string_equal(stk_classes_name(stk_ds_classes(dataset), 2), "\xf0\x9f\x90\x88");
    ASSERT_LABELS(dataset, 1, 0, 2);

    stk_classes *classes = make_classes(NAMES("7", "3"));
    ASSERT_LABELS(with_labels(classes, "<i4", "3,", VALUES(int32_t, 3, 3, 7)), 1, 1, 0);
    assert_refused(with_labels(classes, "<i4", "3,", VALUES(int32_t, 3, 5, 7)), STK_E_DATA,
                   "given, row 1: the class \"5\"");
    assert_refused(with_labels(classes, "<f4", "3,", VALUES(float, 3, 0.5F, 7)), STK_E_INVALID,
                   "a class map was given");
    assert_refused(with_labels(NULL, "<i4", "2,", VALUES(int32_t, 3, 5)), STK_E_DATA, "2 labels");
    stk_classes_free(classes);
}

static void test_targets_stay_as_stored(void **state)
{
    (void)state;
    const float targets[] = {1, -0.25F, 3, 4, 5, 6};
    for (size_t width = 1; width <= 2; width++) {
        size_t size = 3 * width * sizeof(float);
        stk_dataset *dataset = with_labels(NULL, "<f4", width == 1 ? "3," : "3, 2", targets, size);
        assert_int_equal(assert_field(dataset, "label", STK_F32, STK_CONTENT_PLAIN)->ndim,
                         width - 1);
        stk_iter *iter = open_iter(stk_ds_batch(dataset, 3, STK_TAIL_KEEP, NULL), NULL);
        stk_batch *batch = next_batch(iter);
        assert_memory_equal(batch_data(batch, "label"), targets, size);
        stk_batch_release(batch);
        stk_iter_close(iter);
    }
}

static void test_label_dtype(void **state)
{
    (void)state;
    const char *rows = write_three_rows("whole");
    const char *labels = write_npy("targets", "<i2", "3,", VALUES(int16_t, -4, 0, 300));
    stk_dataset *dataset =
        stk_from_path(rows, FILES_OPTS(.labels = labels, .label_dtype = STK_F32));
    assert_field(dataset, "label", STK_F32, STK_CONTENT_PLAIN);
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 3, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    const float targets[] = {-4, 0, 300};
    assert_memory_equal(batch_data(batch, "label"), targets, sizeof targets);
    stk_batch_release(batch);
    stk_iter_close(iter);

    write_npy("targets", "<f4", "3,", VALUES(float, 1, 0.5F, 2));
    assert_refused(stk_from_path(rows, FILES_OPTS(.labels = labels, .label_dtype = STK_I64)),
                   STK_E_INVALID, "one whole number");
    assert_refused(stk_from_path(rows, FILES_OPTS(.label_dtype = STK_F32)), STK_E_INVALID,
                   "has no labels");
}

static stk_dataset *open_like(const stk_dataset *training, const char *type, const void *values,
                              size_t size)
{
    const char *labels = write_npy("valid_y", type, "3,", values, size);
    return stk_from_path(write_three_rows("valid_x"),
                         FILES_OPTS(.labels = labels, .like = stk_ds_files_opts(training)));
}

/* Releases `dataset`. */
static void assert_targets(stk_dataset *dataset, stk_dtype dtype, const void *values, size_t size)
{
    assert_field(dataset, "label", dtype, STK_CONTENT_PLAIN);
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 3, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    assert_memory_equal(batch_data(batch, "label"), values, size);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void test_validation_inherits_the_type_of_targets(void **state)
{
    (void)state;
    /* Alone, these whole numbers would be classes, and be numbered anew. */
    stk_dataset *training = with_labels(NULL, "<f8", "3,", VALUES(double, 0.1, 2, 3));
    assert_targets(open_like(training, "<f8", VALUES(double, -4, 0, 16777217)), STK_F64,
                   VALUES(double, -4, 0, 16777217));
    assert_refused(open_like(training, "|S1", "abc", 3), STK_E_INVALID, "are classes");
    const char *table =
        write_text(temporary_path("valid.csv"), "a,label\n1,0.1\n2,1.5\n3,16777217\n");
    assert_targets(stk_from_path(table, FILES_OPTS(.like = stk_ds_files_opts(training))), STK_F64,
                   VALUES(double, 0.1, 1.5, 16777217));
    stk_dataset *narrow = stk_from_path(
        table, FILES_OPTS(.like = stk_ds_files_opts(training), .label_dtype = STK_F32));
    assert_field(narrow, "label", STK_F32, STK_CONTENT_PLAIN);
    stk_ds_release(narrow);
    stk_ds_release(training);

    training = with_labels(NULL, "<f2", "3,", VALUES(uint16_t, 0x3800, 0, 0));
    assert_targets(open_like(training, "<i4", VALUES(int32_t, 1, 0, 10)), STK_F16,
                   VALUES(uint16_t, 0x3c00, 0, 0x4900));
    assert_refused(open_like(training, "<i4", VALUES(int32_t, 1, 0, 70000)), STK_E_DATA,
                   "row 2: the target is too large for f16");
    stk_ds_release(training);
}

static void test_fingerprint(void **state)
{
    (void)state;
    uint64_t original = fingerprint_of(with_labels(NULL, "|u1", "3,", "\1\2\3", 3));
    assert_int_not_equal(fingerprint_of(with_labels(NULL, "|u1", "3,", "\1\2\4", 3)), original);
    original = fingerprint_of(stk_from_path(write_three_rows("here"), NULL));
    assert_int_equal(fingerprint_of(stk_from_path(write_three_rows("there.gz"), NULL)), original);
    assert_int_not_equal(
        fingerprint_of(stk_from_path(write_npy("here", "<f4", "3,", pattern() + 1, 12), NULL)),
        original);
}

/* ---- IDX ---- */

static void test_idx(void **state)
{
    (void)state;
    static const char images[] = "\0\0\x08\3\0\0\0\2\0\0\0\2\0\0\0\3abcdefghijkl";
    static const char labels[] = "\0\0\x08\1\0\0\0\2\7\1";
    const char *const pairs[][2] = {
        {"a-images-idx3-ubyte", "a-labels-idx1-ubyte"},
        {"b-images-idx3-ubyte.gz", "b-labels-idx1-ubyte.gz"},
        {"c-images.idx3-ubyte.gz", "c-labels.idx1-ubyte"},
    };
    for (size_t index = 0; index < COUNT(pairs); index++) {
        save(pairs[index][1], labels, sizeof labels - 1);
        stk_dataset *dataset =
            stk_from_path(save(pairs[index][0], images, sizeof images - 1), NULL);
        assert_int_equal(assert_field(dataset, "image", STK_U8, STK_CONTENT_IMAGE_HWC)->ndim, 2);
        assert_true(stk_ds_is_indexed(dataset));
        assert_rows(stk_ds_ref(dataset), 2, (const uint8_t *)"abcdefghijkl", 6);
        ASSERT_LABELS(dataset, 7, 1);
    }
    for (size_t cut = 4; cut < sizeof images - 1; cut++) {
        assert_refused(stk_from_path(save("cut", images, cut), NULL), STK_E_DATA, "cut short");
    }
    static const char floats[] = "\0\0\x0d\1\0\0\0\1\x3f\xc0\0\0";
    stk_dataset *dataset = stk_from_path(save("floats", floats, sizeof floats - 1), NULL);
    assert_field(dataset, "data", STK_F32, STK_CONTENT_PLAIN);
    assert_rows(dataset, 1, (const uint8_t *)&(float){1.5F}, sizeof(float));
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

/* ---- CIFAR ---- */

/* Record i has the label i % 10, or the coarse label i % 20 and the fine label 99 - i. */
static size_t build_cifar(size_t records, bool is_hundred)
{
    uint8_t *end = file;
    const uint8_t *pixels = pattern();
    for (size_t record = 0; record < records; record++) {
        *end++ = (uint8_t)(record % (is_hundred ? 20 : 10));
        if (is_hundred) {
            *end++ = (uint8_t)(99 - record);
        }
        end = mempcpy(end, pixels + record * CIFAR_IMAGE, CIFAR_IMAGE);
    }
    return (size_t)(end - file);
}

static void test_cifar(void **state)
{
    (void)state;
    for (int form = 0; form < 4; form++) {
        stk_dataset *dataset = stk_from_path(
            save(form & 2 ? "cifar.gz" : "cifar", file, build_cifar(30, form & 1)), NULL);
        assert_int_equal(assert_field(dataset, "image", STK_U8, STK_CONTENT_IMAGE_CHW)->flags, 0);
        assert_string_equal(stk_ds_format(dataset), "cifar");
        assert_rows(dataset, 30, pattern(), CIFAR_IMAGE);
    }
    const char *ten = save("ten", file, build_cifar(3, false));
    const char *hundred = save("hundred", file, build_cifar(3, true));
    ASSERT_LABELS(stk_from_path(ten, NULL), 0, 1, 2);
    ASSERT_LABELS(stk_from_path(hundred, NULL), 99, 98, 97);
    ASSERT_LABELS(stk_from_path(hundred, FILES_OPTS(.label_key = "coarse")), 0, 1, 2);
    assert_refused(stk_from_path(ten, FILES_OPTS(.label_key = "fine")), STK_E_INVALID, "CIFAR-100");
    assert_refused(stk_from_files(NAMES(ten, hundred), 2, NULL), STK_E_INVALID, "is CIFAR-100");
}

static void test_untidy_cifar(void **state)
{
    (void)state;
    size_t size = build_cifar(30, false);
    assert_refused(stk_from_path(save("cut", file, size - 9), NULL), STK_E_DATA, "cut short");
    /* It now starts like an IDX file. */
    memcpy(file, (const uint8_t[]){0, 0, 8, 1}, 4);
    file[2 * (CIFAR_IMAGE + 1)] = 10;
    sample_set samples = read_samples(stk_from_path(save("damaged", file, size), NULL));
    assert_int_equal(samples.count, 29);
    assert_contains(samples.bad, "damaged, row 2: read: the label is not below 10");
    free_samples(&samples);
}

static void test_folder_of_shards(void **state)
{
    (void)state;
    const char *folder = temporary_path("shards");
    save("shards/data_batch_2.bin", file, build_cifar(1, false));
    save("shards/data_batch_1.bin", file, build_cifar(2, false));
    write_text(temporary_path("shards/batches.meta.txt"), "airplane\n");
    write_text(temporary_path("shards/readme.html"), "<p>");
    ASSERT_LABELS(stk_from_path(folder, NULL), 0, 1, 0);

    const char *image = write_text(temporary_path("shards/preview.png"), "");
    assert_refused(stk_from_path(folder, NULL), STK_E_INVALID, "name the format");
    ASSERT_LABELS(stk_from_path(folder, FILES_OPTS(.format = "cifar")), 0, 1, 0);
    unlink(image);

    const char *damaged = write_text(temporary_path("shards/data_batch_3.bin"), "");
    assert_refused(stk_from_path(folder, NULL), STK_E_DATA, "data_batch_3.bin");
    unlink(damaged);

    save("shards/test_batch.bin", file, build_cifar(1, false));
    assert_refused(stk_from_path(folder, NULL), STK_E_INVALID,
                   "data_batch_1.bin and test_batch.bin");

    write_text(temporary_path("shards/unpacked/1.png"), "x");
    ASSERT_LABELS(stk_from_path(folder, NULL), 0);
}

/* ---- Real files ---- */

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

static void test_fashion_mnist(void **state)
{
    (void)state;
    const char *path = "/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz";
    if (access(path, R_OK) != 0) {
        print_message("# the package dataset-fashion-mnist is not installed\n");
        skip();
    }
    sample_set samples = read_samples(stk_from_path(path, NULL));
    size_t counts[10] = {0};
    for (size_t index = 0; index < samples.count; index++) {
        REQUIRE(samples.items[index].size == 28 * 28 && samples.items[index].label >= 0 &&
                samples.items[index].label < 10);
        counts[samples.items[index].label]++;
    }
    for (size_t label = 0; label < COUNT(counts); label++) {
        assert_int_equal(counts[label], 1000);
    }
    free_samples(&samples);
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
        cmocka_unit_test(test_labels_are_found_by_name),
        cmocka_unit_test(test_labels_become_classes),
        cmocka_unit_test(test_a_half_precision_nan_target_stays_nan),
        cmocka_unit_test(test_targets_stay_as_stored),
        cmocka_unit_test(test_label_dtype),
        cmocka_unit_test(test_validation_inherits_the_type_of_targets),
        cmocka_unit_test(test_fingerprint),
        cmocka_unit_test(test_idx),
        cmocka_unit_test(test_gzip_checksum_is_verified),
        cmocka_unit_test(test_cifar),
        cmocka_unit_test(test_untidy_cifar),
        cmocka_unit_test(test_folder_of_shards),
        cmocka_unit_test(test_real_npy),
        cmocka_unit_test(test_fashion_mnist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
