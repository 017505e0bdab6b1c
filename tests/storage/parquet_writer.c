#include "tests/storage/parquet_writer.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/random.h"

enum {
    I32 = 5,
    I64,
    BYTES = 8,
    LIST,
    STRUCT = 12,
    BYTE_ARRAY = 6,
    GZIP = 2
};

static const char *const columns[] = {"image", "unused"};

static void varint(blob *out, uint64_t value)
{
    for (; value > 127; value >>= 7) {
        append(out, &(uint8_t){(uint8_t)(value | 128)}, 1);
    }
    append(out, &(uint8_t){(uint8_t)value}, 1);
}

/* In the long form, which needs no count of the members so far. */
static void member(blob *out, int id, int type)
{
    varint(out, (uint64_t)type);
    varint(out, 2 * (uint64_t)id);
}

static void number(blob *out, int id, int type, int64_t value)
{
    member(out, id, type);
    varint(out, 2 * (uint64_t)value);
}

static void structs(blob *out, int id, int count)
{
    member(out, id, LIST);
    append(out, &(uint8_t){0xf0 | STRUCT}, 1);
    varint(out, (uint64_t)count);
}

static void stop(blob *out)
{
    append(out, NULL, 1);
}

typedef struct column_cursor {
    stki_random noise;
    parquet_cell_fn append_cell; /* or NULL */
    int column;
    int row;
} column_cursor;

static void write_value(blob *body, parquet_layout layout, column_cursor *cursor)
{
    size_t start = body->size;
    append(body, NULL, sizeof(uint32_t));
    if (cursor->append_cell) {
        cursor->append_cell(body, cursor->column, cursor->row++);
    }
    for (int at = 0; at < layout.value_bytes; at += 8) {
        append(body, &(uint64_t){stki_random_next(&cursor->noise)}, 8);
    }
    const uint32_t size = (uint32_t)(body->size - start - sizeof size);
    memcpy(body->data + start, &size, sizeof size);
}

/* Gives its size when unpacked. */
static int64_t write_page(blob *file, parquet_layout layout, int rows, column_cursor *cursor)
{
    blob body = {0};
    for (int row = 0; row < rows; row++) {
        write_value(&body, layout, cursor);
    }
    int64_t size = (int64_t)body.size;
    size_t start = file->size;
    number(file, 1, I32, 0);
    number(file, 2, I32, size);
    number(file, 3, I32, (int64_t)(layout.is_compressed ? gzipped(&body) : &body)->size);
    member(file, 5, STRUCT);
    number(file, 1, I32, rows);
    stop(file);
    stop(file);
    size += (int64_t)(file->size - start);
    append(file, body.data, body.size);
    free(body.data);
    return size;
}

static int64_t write_chunk(blob *file, blob *footer, parquet_layout layout, int rows,
                           column_cursor *cursor)
{
    int64_t start = (int64_t)file->size;
    int64_t unpacked = 0;
    for (int done = 0; done < rows; done += layout.page_rows) {
        unpacked += write_page(file, layout, (int)stki_min(layout.page_rows, rows - done), cursor);
    }
    member(footer, 3, STRUCT);
    number(footer, 4, I32, layout.is_compressed ? GZIP : 0);
    number(footer, 5, I64, rows);
    number(footer, 6, I64, unpacked);
    number(footer, 7, I64, (int64_t)file->size - start);
    number(footer, 9, I64, start);
    stop(footer);
    stop(footer);
    return (int64_t)file->size - start;
}

static void write_schema(blob *footer)
{
    structs(footer, 2, 1 + COUNT(columns));
    number(footer, 5, I32, COUNT(columns));
    stop(footer);
    for (size_t column = 0; column < COUNT(columns); column++) {
        number(footer, 1, I32, BYTE_ARRAY);
        member(footer, 4, BYTES);
        varint(footer, strlen(columns[column]));
        append(footer, columns[column], strlen(columns[column]));
        stop(footer);
    }
}

static const char *write_file_of(const char *name, parquet_layout layout,
                                 parquet_cell_fn append_cell, int64_t *used_bytes)
{
    blob file = {0};
    blob footer = {0};
    column_cursor cursors[] = {{{1}, append_cell, .column = 0}, {{2}, append_cell, .column = 1}};
    int64_t all_rows = 0;
    *used_bytes = 0;
    append(&file, "PAR1", 4);
    write_schema(&footer);
    structs(&footer, 4, layout.groups);
    for (int group = 0; group < layout.groups; group++) {
        int rows = layout.rows + group * layout.growth;
        structs(&footer, 1, COUNT(columns));
        *used_bytes += write_chunk(&file, &footer, layout, rows, &cursors[0]);
        write_chunk(&file, &footer, layout, rows, &cursors[1]);
        number(&footer, 3, I64, rows);
        stop(&footer);
        all_rows += rows;
    }
    number(&footer, 3, I64, all_rows);
    stop(&footer);
    append(&file, footer.data, footer.size);
    append(&file, &(uint32_t){(uint32_t)footer.size}, 4);
    append(&file, "PAR1", 4);
    free(footer.data);
    return save(&file, name);
}

const char *make_parquet(const char *name, parquet_layout layout, int64_t *used_bytes)
{
    return write_file_of(name, layout, NULL, used_bytes);
}

const char *make_parquet_of(const char *name, parquet_layout layout, parquet_cell_fn append_cell)
{
    return write_file_of(name, layout, append_cell, &(int64_t){0});
}
