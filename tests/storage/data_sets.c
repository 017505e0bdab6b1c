#include "tests/storage/data_sets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <zlib.h>

#include "lib/base/random.h"
#include "pipeline/fingerprint.h"

enum {
    CLASSES = 3,
    NPY_HEADER_SIZE = 128
};

/* It starts as a JPEG does, and lasts until the next call. */
static const uint8_t *sample(int number)
{
    static uint8_t bytes[SAMPLE_BYTES] = {0xff, 0xd8, 0xff, 0xe0};
    for (size_t at = 4; at < sizeof bytes; at++) {
        bytes[at] = (uint8_t)stki_mix((uint64_t)number * SAMPLE_BYTES + at);
    }
    return bytes;
}

const char *make_folder(int count)
{
    for (int number = 0; number < count; number++) {
        write_file(temporary_path("folder%d/%d/%03d.jpg", count, number % CLASSES, number),
                   sample(number), SAMPLE_BYTES);
    }
    return temporary_path("folder%d", count);
}

const char *make_list(int count)
{
    make_folder(count);
    blob list = {0};
    for (int number = 0; number < count; number++) {
        char line[64];
        append(&list, line,
               sprintf(line, "folder%d/%d/%03d.jpg %d\n", count, number % CLASSES, number, number));
    }
    return save(&list, "list.txt");
}

const char *make_tar(int count)
{
    for (int shard = 0; shard < 2; shard++) {
        blob tar = {0};
        char name[64];
        for (int number = shard; number < count; number += 2) {
            sprintf(name, "%d.jpg", number);
            tar_member(&tar, '0', name, sample(number), SAMPLE_BYTES - number % 7);
            sprintf(name, "%d.cls=%d", number, number % CLASSES);
            tar_files(&tar, name);
        }
        append(&tar, NULL, 1024);
        sprintf(name, "tar%d/%d.tar", count, shard);
        save(&tar, name);
    }
    return temporary_path("tar%d", count);
}

const char *make_tfrecord(int count)
{
    blob file = {0};
    for (int number = 0; number < count; number++) {
        blob features = {0};
        bytes_feature(&features, "image", sample(number), SAMPLE_BYTES - number % 7);
        integer_feature(&features, "label", number % CLASSES);
        tfrecord_example(&file, &features);
    }
    return save(&file, "examples.tfrecord");
}

const char *make_jsonl(int count)
{
    blob file = {0};
    for (int number = 0; number < count; number++) {
        char line[2 * SAMPLE_BYTES];
        append(&file, line,
               sprintf(line, "{\"text\": \"%0*d\", \"label\": %d}\n", SAMPLE_BYTES - number % 7,
                       number, number % CLASSES));
    }
    return save(&file, "texts.jsonl");
}

void start_npy(blob *file, const char *type, int count, const char *more_axes)
{
    char header[NPY_HEADER_SIZE + 1] = "\x93NUMPY\1\0\x76\0";
    char text[NPY_HEADER_SIZE];
    sprintf(text, "{'descr': '%s', 'fortran_order': False, 'shape': (%d,%s)}", type, count,
            more_axes);
    sprintf(header + 10, "%-117.117s\n", text);
    append(file, header, NPY_HEADER_SIZE);
}

const char *make_array(int count)
{
    blob rows = {0};
    blob labels = {0};
    start_npy(&rows, ">i4", count, "500");
    start_npy(&labels, "|u1", count, "");
    for (int number = 0; number < count; number++) {
        append(&rows, sample(number), SAMPLE_BYTES);
        append(&labels, &(uint8_t){number % CLASSES}, 1);
    }
    save(&labels, "train_labels.npy");
    return save(&rows, "train_images.npy");
}

const char *zip_of(const char *name, const char *const *names)
{
    blob archive = {0};
    blob directory = {0};
    uint16_t count = 0;
    for (; names[count]; count++) {
        size_t size;
        uint8_t *content = read_file(temporary_path("%s", names[count]), &size);
        /* The checksum, both sizes, and the lengths of the name and of the extra field. */
        const uint32_t facts[] = {(uint32_t)crc32_z(0, content, size), (uint32_t)size,
                                  (uint32_t)size, (uint32_t)strlen(names[count])};
        append(&directory, "PK\1\2", 4);
        append(&directory, NULL, 12);
        append(&directory, facts, sizeof facts);
        append(&directory, NULL, 10);
        append(&directory, &(uint32_t){(uint32_t)archive.size}, 4);
        append(&directory, names[count], facts[3]);
        append(&archive, "PK\3\4", 4);
        append(&archive, NULL, 10);
        append(&archive, facts, sizeof facts);
        append(&archive, names[count], facts[3]);
        append(&archive, content, size);
        free(content);
    }
    const uint32_t place[] = {(uint32_t)directory.size, (uint32_t)archive.size};
    append(&archive, directory.data, directory.size);
    append(&archive, "PK\5\6\0\0\0\0", 8);
    append(&archive, (const uint16_t[]){count, count}, 4);
    append(&archive, place, sizeof place);
    append(&archive, NULL, 2);
    free(directory.data);
    return save(&archive, name);
}

stk_dataset *shuffled(stk_dataset *samples, int64_t batch)
{
    return stk_ds_batch(stk_ds_shuffle(samples, NULL), batch, STK_TAIL_KEEP, NULL);
}

uint64_t digest_batches(stk_iter *iter, int64_t batches, uint64_t digest)
{
    for (stk_batch *batch; batches-- > 0 && (batch = next_batch(iter)); stk_batch_release(batch)) {
        for (int32_t field = 0; field < stk_batch_field_count(batch); field++) {
            const stk_tensor *tensor = stk_batch_field_at(batch, field);
            digest = stki_fingerprint_bytes(digest, tensor->data, tensor->bytes);
        }
    }
    return digest;
}

uint64_t digest_of(stk_dataset *batches, const stk_iter_opts *opts)
{
    stk_iter *iter = open_iter(batches, opts);
    uint64_t digest = digest_batches(iter, INT64_MAX, 0);
    stk_iter_close(iter);
    assert_int_not_equal(digest, 0);
    return digest;
}
