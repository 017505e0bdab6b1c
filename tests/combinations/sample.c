#include "tests/combinations/sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/random.h"
#include "pipeline/fingerprint.h"

array *new_value(stk_field field, const int64_t *shape)
{
    REQUIRE(field.ndim <= MOST_AXES);
    array *made = take(sizeof *made);
    made->field = field;
    made->field.struct_size = sizeof field;
    made->field.name = copy_of(field.name, strlen(field.name) + 1);
    made->field.shape = copy_of(field.shape, (size_t)field.ndim * sizeof *field.shape);
    for (int32_t axis = 0; axis < field.ndim; axis++) {
        made->shape[axis] = (shape ? shape : field.shape)[axis];
    }
    made->data = take(byte_count(made));
    return made;
}

array *new_scalar(const char *name, stk_dtype dtype)
{
    return new_value((stk_field){.name = name, .dtype = dtype}, NULL);
}

array *new_vector(const char *name, stk_dtype dtype, int64_t length)
{
    return new_value((stk_field){.name = name, .shape = &length, .ndim = 1, .dtype = dtype}, NULL);
}

int64_t element_count(const array *given)
{
    int64_t count = 1;
    for (int32_t axis = 0; axis < given->field.ndim; axis++) {
        count *= given->shape[axis];
    }
    return count;
}

size_t byte_count(const array *given)
{
    return (size_t)element_count(given) * stk_dtype_size(given->field.dtype);
}

bool is_fixed(const stk_field *field)
{
    bool has_any = false;
    for (int32_t axis = 0; axis < field->ndim; axis++) {
        has_any |= field->shape[axis] == STK_DIM_ANY;
    }
    return !has_any;
}

static int place_of(const sample *given, const char *name)
{
    int place = 0;
    while (place < given->count && !is_same(given->values[place]->field.name, name)) {
        place++;
    }
    return place;
}

const array *find_value(const sample *given, const char *name)
{
    int place = place_of(given, name);
    return place < given->count ? given->values[place] : NULL;
}

const array *need_value(const sample *given, const char *name)
{
    const array *found = find_value(given, name);
    REQUIRE(found);
    return found;
}

void put_value(sample *target, const array *added)
{
    int place = place_of(target, added->field.name);
    REQUIRE(place < MOST_FIELDS);
    target->values[place] = added;
    target->count += place == target->count;
}

void remove_value(sample *target, const char *name)
{
    int place = place_of(target, name);
    REQUIRE(place < target->count);
    for (target->count--; place < target->count; place++) {
        target->values[place] = target->values[place + 1];
    }
}

static array *cut_row(const stk_field *field, const stk_batch *batch, int64_t row)
{
    char name[128];
    snprintf(name, sizeof name, "%s_offsets", field->name);
    const stk_tensor *offsets = stk_batch_field(batch, name);
    const stk_tensor *tensor = stk_batch_field(batch, field->name);
    REQUIRE(tensor && tensor->dtype == field->dtype && tensor->ndim == field->ndim + !offsets);
    int64_t shape[MOST_AXES] = {0};
    memcpy(shape, tensor->shape + !offsets, (size_t)field->ndim * sizeof *shape);
    int64_t start = row;
    if (offsets) {
        start = ((const int64_t *)offsets->data)[row];
        shape[0] = ((const int64_t *)offsets->data)[row + 1] - start;
    }
    array *made = new_value(*field, shape);
    if (byte_count(made) > 0) {
        size_t stride = tensor->bytes / (size_t)tensor->shape[0];
        memcpy(made->data, (const char *)tensor->data + (size_t)start * stride, byte_count(made));
    }
    return made;
}

sample row_of(const stk_dataset *dataset, const stk_batch *batch, int64_t row)
{
    sample made = {0};
    for (int32_t index = 0; index < stk_ds_field_count(dataset); index++) {
        const stk_field *field = stk_ds_field_at(dataset, index);
        if (!is_same(field->name, "index")) {
            put_value(&made, cut_row(field, batch, row));
        }
    }
    return made;
}

uint64_t digest_value(const array *given)
{
    uint64_t digest = stki_combine_text((uint64_t)given->field.dtype, given->field.name);
    digest = stki_fingerprint_bytes(digest, given->shape, sizeof given->shape);
    return stki_fingerprint_bytes(digest, given->data, byte_count(given));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(const array *const *)left)->field.name,
                  (*(const array *const *)right)->field.name);
}

static void print_fields(FILE *stream, const sample *rows, int64_t count)
{
    sample sorted = rows[0];
    qsort((void *)sorted.values, (size_t)sorted.count, sizeof(const array *), compare_names);
    for (int field = 0; field < sorted.count; field++) {
        const char *name = sorted.values[field]->field.name;
        uint64_t digest = 0;
        for (int64_t row = 0; row < count; row++) {
            digest = stki_combine(digest, digest_value(need_value(&rows[row], name)));
        }
        fprintf(stream, " %s=%08" PRIx32, name, (uint32_t)digest);
    }
}

/* A field of any shape is padded to suit its batch, so it is left out. */
static uint64_t digest_row(const sample *row, int64_t record)
{
    uint64_t sum = 0;
    for (int field = 0; field < row->count; field++) {
        sum += is_fixed(&row->values[field]->field) ? digest_value(row->values[field]) : 0;
    }
    return stki_combine(sum, (uint64_t)record);
}

static void write_line(transcript *target, const char *line)
{
    REQUIRE(target->count < MOST_LINES);
    target->lines[target->count++] = line;
}

void write_batch(transcript *target, const char *bad, const sample *rows, const int64_t *records,
                 int64_t valid, int64_t all)
{
    char *text;
    size_t size;
    uint64_t sum = 0;
    FILE *stream = open_memstream(&text, &size);
    fprintf(stream, "bad%s; %" PRId64 " rows:", bad, all);
    for (int64_t row = 0; row < valid; row++) {
        fprintf(stream, " %" PRId64, records[row]);
        sum += digest_row(&rows[row], records[row]);
    }
    if (valid > 0) {
        print_fields(stream, rows, valid);
    }
    fclose(stream);
    write_line(target, copy_of(text, size + 1));
    free(text);
    target->row_sums[target->batches++] = sum;
}

void write_end(transcript *target, const char *bad)
{
    write_line(target, text_of("bad%s; end", bad));
    target->has_ended = true;
}

void write_error(transcript *target, int64_t record)
{
    write_line(target, text_of("error at %" PRId64, record));
}
