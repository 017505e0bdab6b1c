#include "tests/formats/array_files.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

uint8_t file[FILE_ROOM];

const uint8_t *pattern(void)
{
    static uint8_t bytes[FILE_ROOM];
    for (size_t offset = 0; offset < sizeof bytes; offset++) {
        bytes[offset] = (uint8_t)(23 + offset % 229);
    }
    return bytes;
}

const char *save(const char *name, const void *bytes, size_t size)
{
    const char *path = temporary_path("%s", name);
    if (!strstr(name, ".gz")) {
        return write_file(path, bytes, size);
    }
    gzFile stream = gzopen(path, "wb");
    REQUIRE(stream && gzwrite(stream, bytes, (unsigned)size) == (int)size && gzclose(stream) == 0);
    return path;
}

size_t build_npy(int version, const char *header, const void *data, size_t size)
{
    uint32_t length = (uint32_t)strlen(header);
    uint8_t *end = mempcpy(file, (const uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y', version, 0}, 8);
    end = mempcpy(end, &length, version == 1 ? 2 : 4);
    end = mempcpy(mempcpy(end, header, length), data, size);
    return (size_t)(end - file);
}

const char *write_npy(const char *name, const char *type, const char *shape, const void *data,
                      size_t size)
{
    char header[128];
    int length =
        sprintf(header, "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", type, shape);
    sprintf(header + length, "%*s", 118 - length, "\n");
    return save(name, file, build_npy(1, header, data, size));
}

void assert_rows(stk_dataset *dataset, size_t rows, const uint8_t *bytes, size_t row_size)
{
    sample_set samples = read_samples(dataset);
    REQUIRE(samples.count == rows);
    for (size_t row = 0; row < rows; row++) {
        assert_int_equal(samples.items[row].size, row_size);
        assert_memory_equal(samples.items[row].bytes, bytes + row * row_size, row_size);
    }
    free_samples(&samples);
}

const char *write_three_rows(const char *name)
{
    return write_npy(name, "<f4", "3,", pattern(), 12);
}
