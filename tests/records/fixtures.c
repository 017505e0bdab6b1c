#include "tests/records/fixtures.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <zlib.h>

#include "lib/base/bytes.h"
#include "lib/base/crc32c.h"
#include "lib/base/grow.h"

void append(blob *target, const void *data, size_t size)
{
    REQUIRE(STKI_RESERVE(target->data, target->capacity, target->size + size + 1) && target->data);
    if (data) {
        memcpy(target->data + target->size, data, size);
    } else {
        memset(target->data + target->size, 0, size);
    }
    target->size += size;
}

static void append_deflated(blob *target, const void *data, size_t size, int window_bits)
{
    z_stream stream = {.next_in = (Bytef *)data, .avail_in = (uInt)size};
    REQUIRE(deflateInit2(&stream, 1, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, size);
    append(target, NULL, stream.avail_out);
    stream.next_out = target->data + target->size - stream.avail_out;
    REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    target->size -= stream.avail_out;
    deflateEnd(&stream);
}

void append_gzip(blob *target, const void *data, size_t size)
{
    append_deflated(target, data, size, 16 + MAX_WBITS);
}

void append_zlib(blob *target, const void *data, size_t size)
{
    append_deflated(target, data, size, MAX_WBITS);
}

const char *save(blob *source, const char *name)
{
    append(source, NULL, 0);
    const char *path = write_file(temporary_path("%s", name), source->data, source->size);
    free(source->data);
    *source = (blob){0};
    return path;
}

const char *save_to_pipe(blob *source)
{
    static char path[32];
    static int reading_end = -1;
    if (reading_end >= 0) {
        close(reading_end);
    }
    int ends[2];
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    assert_int_equal(write(ends[1], source->data, source->size), source->size);
    close(ends[1]);
    reading_end = ends[0];
    free(source->data);
    *source = (blob){0};
    snprintf(path, sizeof path, "/proc/self/fd/%d", reading_end);
    return path;
}

blob *gzipped(blob *source)
{
    blob packed = {0};
    append_gzip(&packed, source->data, source->size);
    free(source->data);
    *source = packed;
    return source;
}

/* ---- Tar ---- */

void tar_seal(uint8_t *header)
{
    memset(header + 148, ' ', 8);
    unsigned sum = 0;
    for (size_t at = 0; at < 512; at++) {
        sum += header[at];
    }
    snprintf((char *)header + 148, 8, "%06o", sum);
}

void tar_header(blob *tar, char type, const char *name, size_t size, const char *link)
{
    char header[512] = {[156] = type, [257] = 'u', 's', 't', 'a', 'r', 0, '0', '0'};
    memcpy(header, name, strnlen(name, 100));
    snprintf(header + 124, 12, "%011o", (unsigned)size);
    snprintf(header + 157, 100, "%s", link ? link : "");
    tar_seal((uint8_t *)header);
    append(tar, header, sizeof header);
}

void tar_member(blob *tar, char type, const char *name, const void *data, size_t size)
{
    tar_header(tar, type, name, size, NULL);
    append(tar, data, size);
    append(tar, NULL, -size % 512);
}

void tar_files(blob *tar, const char *files)
{
    char *copy = strdup(files);
    for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
        char *content = strpbrk(name, "=>");
        REQUIRE(content);
        bool is_link = *content == '>';
        *content++ = '\0';
        if (is_link) {
            tar_header(tar, '1', name, 0, content);
        } else {
            tar_member(tar, '0', name, content, strlen(content));
        }
    }
    free(copy);
}

blob *tar_of(const char *files)
{
    static blob tar;
    tar_files(&tar, files);
    append(&tar, NULL, 1024);
    return &tar;
}

/* ---- TFRecord ---- */

static void append_varint(blob *target, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        append(target, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    }
    append(target, &(uint8_t){(uint8_t)value}, 1);
}

static void append_field(blob *target, unsigned number, const void *data, size_t size)
{
    append_varint(target, number << 3 | 2);
    append_varint(target, size);
    append(target, data, size);
}

/* Empties `inner`. */
static void nest(blob *target, unsigned number, blob *inner)
{
    append_field(target, number, inner->data, inner->size);
    free(inner->data);
    *inner = (blob){0};
}

static void add_feature(blob *features, const char *name, unsigned type, blob *values, bool wrap)
{
    blob list = {0};
    blob feature = {0};
    blob entry = {0};
    if (wrap) {
        nest(&list, 1, values);
    }
    nest(&feature, type, wrap ? &list : values);
    append_field(&entry, 1, name, strlen(name));
    nest(&entry, 2, &feature);
    nest(features, 1, &entry);
}

void bytes_feature(blob *features, const char *name, const void *data, size_t size)
{
    blob values = {0};
    append(&values, data, size);
    add_feature(features, name, 1, &values, true);
}

void text_feature(blob *features, const char *name, const char *text)
{
    bytes_feature(features, name, text, strlen(text));
}

void integer_feature(blob *features, const char *name, int64_t value)
{
    integers_feature(features, name, &value, 1, true);
}

void integers_feature(blob *features, const char *name, const int64_t *values, size_t count,
                      bool packed)
{
    blob list = {0};
    for (size_t index = 0; index < count; index++) {
        append(&list, "\x08", !packed);
        append_varint(&list, (uint64_t)values[index]);
    }
    add_feature(features, name, 3, &list, packed);
}

void floats_feature(blob *features, const char *name, const float *values, size_t count,
                    bool packed)
{
    blob list = {0};
    for (size_t index = 0; index < count; index++) {
        uint32_t bits = stki_load_le32(&values[index]);
        append(&list, "\x0d", !packed);
        append(&list, &bits, sizeof bits);
    }
    add_feature(features, name, 2, &list, packed);
}

static void append_checked(blob *file, const void *data, size_t size)
{
    uint32_t crc = stki_crc32c_plain(data, size);
    uint32_t masked = htole32(((crc >> 15) | (crc << 17)) + 0xa282ead8);
    append(file, data, size);
    append(file, &masked, sizeof masked);
}

void tfrecord_frame(blob *file, const void *payload, size_t size)
{
    append_checked(file, &(uint64_t){htole64(size)}, sizeof(uint64_t));
    append_checked(file, payload, size);
}

void tfrecord_example(blob *file, blob *features)
{
    blob example = {0};
    nest(&example, 1, features);
    tfrecord_frame(file, example.data, example.size);
    free(example.data);
}

/* ---- Reading ---- */

static blob samples;
static blob reports;

static void append_text(blob *target, const char *text)
{
    append(target, text, strlen(text));
    target->data[target->size] = '\0';
}

static void note_bad_sample(const stk_error *error, void *user)
{
    (void)user;
    append_text(&samples, "! ");
    append_text(&reports, error->message);
    append_text(&reports, "\n");
}

static void append_sample(const stk_batch *batch)
{
    const stk_tensor *sample = NULL;
    for (const char *const *name = NAMES("image", "text", "data"); *name && !sample; name++) {
        sample = stk_batch_field(batch, *name);
    }
    REQUIRE(sample);
    char text[32];
    for (size_t index = 0; index < sample->bytes / stk_dtype_size(sample->dtype); index++) {
        if (sample->dtype == STK_F32) {
            snprintf(text, sizeof text, "%g,", ((const float *)sample->data)[index]);
        } else if (sample->dtype == STK_I64) {
            snprintf(text, sizeof text, "%" PRId64 ",", ((const int64_t *)sample->data)[index]);
        } else {
            uint8_t byte = ((const uint8_t *)sample->data)[index];
            text[0] = (char)(byte >= ' ' && (byte < 0x7f || *sample->name == 't') ? byte : 0);
            text[1] = '\0';
        }
        append_text(&samples, text);
    }
    if (stk_batch_field(batch, "label")) {
        snprintf(text, sizeof text, "=%" PRId64, *(const int64_t *)batch_data(batch, "label"));
        append_text(&samples, text);
    }
    append_text(&samples, " ");
}

static stk_dataset *one_at_a_time(stk_dataset *dataset)
{
    return stk_ds_batch(stk_ds_on_bad_sample(dataset, STK_BAD_SKIP, NULL), 1, STK_TAIL_KEEP, NULL);
}

/* Returns whether the end came before `limit`. */
static bool append_samples(stk_iter *iter, int64_t limit)
{
    for (int64_t count = 0; count < limit; count++) {
        stk_batch *batch = next_batch(iter);
        if (!batch) {
            return true;
        }
        append_sample(batch);
        stk_batch_release(batch);
    }
    return false;
}

static void forget_samples(void)
{
    samples.size = reports.size = 0;
    append_text(&samples, "");
    append_text(&reports, "");
}

const char *samples_of(stk_dataset *dataset)
{
    forget_samples();
    stk_iter *iter = open_iter(one_at_a_time(dataset), STK_OPTS(stk_iter_opts, .threads = 2,
                                                                .on_bad_sample = note_bad_sample));
    append_samples(iter, INT64_MAX);
    stk_iter_close(iter);
    return (const char *)samples.data;
}

void assert_reported(const char *text)
{
    if (!strstr((const char *)reports.data, text)) {
        fail_msg("\"%s\" is not in: %s", text, reports.data);
    }
}

void assert_resumes(stk_dataset *dataset, const char *expected)
{
    dataset = one_at_a_time(dataset);
    bool ended = false;
    for (int64_t stop = 0; !ended; stop++) {
        forget_samples();
        stk_iter *first = open_iter(stk_ds_ref(dataset), NULL);
        ended = append_samples(first, stop);
        stk_iter_opts opts = {.struct_size = sizeof opts};
        assert_int_equal(stk_iter_save(first, &opts.state, &opts.state_size), STK_OK);
        stk_iter *second = open_iter(stk_ds_ref(dataset), &opts);
        append_samples(second, INT64_MAX);
        stk_iter_close(first);
        stk_iter_close(second);
        assert_string_equal(samples.data, expected);
    }
    stk_ds_release(dataset);
}

bool has_note(const stk_dataset *dataset, const char *text)
{
    for (int64_t index = 0; stk_ds_note(dataset, index); index++) {
        if (strstr(stk_ds_note(dataset, index), text)) {
            return true;
        }
    }
    return false;
}
