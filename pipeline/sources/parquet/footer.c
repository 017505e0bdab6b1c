#include "pipeline/sources/parquet/footer.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/base/grow.h"
#include "lib/wording/json_load.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/parquet/thrift.h"

enum {
    MAGIC_SIZE = 4,
    TAIL_SIZE = 8,
    LARGEST_FOOTER = 256 << 20,
    LONGEST_NAME = 1024,
    DEEPEST = 64,
    MOST_LEAVES = 1 << 20,
    /* Each leaf repeats the names of the structs above it, which the footer has only once. */
    MOST_NAME_BYTES = 64 << 20,
    NONE = -1
};

enum {
    BOOLEAN,
    INT32,
    INT64,
    INT96,
    FLOAT,
    DOUBLE,
    BYTE_ARRAY,
    FIXED_LEN_BYTE_ARRAY
};

enum {
    REQUIRED,
    REPEATED = 2
};

/* Converted types. Logical types are brought to these, and one is added. */
enum {
    UTF8 = 0,
    LIST = 3,
    ENUM = 4,
    DECIMAL = 5,
    UINT_8 = 11,
    INT_8 = 15,
    INT_64 = 18,
    JSON = 19,
    FLOAT16 = 100
};

typedef struct element {
    stki_span name;
    int64_t type;
    int64_t width;
    int64_t repetition;
    int64_t children;
    int64_t meaning;
} element;

/* Where the walk through the schema is. */
typedef struct level {
    size_t name_size;
    int depth;
    int lists;
    uint8_t value_level;
    uint8_t item_level;
    bool is_list;
    /* It only wraps a list's item, whose name is then left out. */
    bool wraps_item;
} level;

typedef struct parser {
    stki_thrift reader;
    stki_parquet_footer *footer;
    stki_failure *failure;
    stki_thrift_field element_type;
    int64_t elements_left;
    size_t name_bytes;
    char name[LONGEST_NAME + 1];
} parser;

/* ---- The schema ---- */

static int64_t read_integer_type(stki_thrift *reader, stki_thrift_field from)
{
    int64_t bits = 0;
    bool is_signed = true;
    for (stki_thrift_field field = stki_thrift_enter(reader, from);
         stki_thrift_next(reader, &field);) {
        if (field.id == 1) {
            bits = stki_thrift_count(reader, field, 64);
        } else if (field.id == 2) {
            is_signed = stki_thrift_bool(reader, field);
        } else {
            stki_thrift_skip(reader, field);
        }
    }
    return (is_signed ? INT_8 : UINT_8) + (bits > 8) + (bits > 16) + (bits > 32);
}

static void read_logical_type(stki_thrift *reader, stki_thrift_field from, int64_t *meaning)
{
    static const int64_t pairs[][2] = {{1, UTF8},    {3, LIST},  {4, ENUM},
                                       {5, DECIMAL}, {12, JSON}, {15, FLOAT16}};
    for (stki_thrift_field field = stki_thrift_enter(reader, from);
         stki_thrift_next(reader, &field);) {
        for (size_t index = 0; index < STKI_COUNT(pairs); index++) {
            *meaning = field.id == pairs[index][0] ? pairs[index][1] : *meaning;
        }
        if (field.id == 10) {
            *meaning = read_integer_type(reader, field);
        } else {
            stki_thrift_skip(reader, field);
        }
    }
}

static element read_element(parser *self)
{
    stki_thrift *reader = &self->reader;
    element found = {.name = {"", 0}, .type = NONE, .meaning = NONE};
    int64_t *const numbers[] = {NULL, &found.type,     &found.width,  &found.repetition,
                                NULL, &found.children, &found.meaning};
    reader->has_failed |= self->elements_left-- <= 0;
    for (stki_thrift_field field = stki_thrift_enter(reader, self->element_type);
         stki_thrift_next(reader, &field);) {
        if ((uint64_t)field.id < STKI_COUNT(numbers) && numbers[field.id]) {
            *numbers[field.id] = stki_thrift_count(reader, field, INT32_MAX);
        } else if (field.id == 4) {
            found.name = stki_thrift_bytes(reader, field);
        } else if (field.id == 10) {
            read_logical_type(reader, field, &found.meaning);
        } else {
            stki_thrift_skip(reader, field);
        }
    }
    return found;
}

static void set_type(stki_parquet_leaf *leaf, const element *from)
{
    static const stk_dtype stored[FIXED_LEN_BYTE_ARRAY + 1] = {
        [BOOLEAN] = STK_BOOL, [INT32] = STK_I32,  [INT64] = STK_I64,
        [FLOAT] = STK_F32,    [DOUBLE] = STK_F64,
    };
    static const stk_dtype integers[] = {STK_U8, STK_U16, STK_U32, STK_U64,
                                         STK_I8, STK_I16, STK_I32, STK_I64};
    bool is_fixed = from->type == FIXED_LEN_BYTE_ARRAY;
    if (from->type == INT96 || from->meaning == DECIMAL) {
        leaf->unsupported = from->type == INT96 ? "INT96 timestamps" : "decimals";
    } else if (from->type > FIXED_LEN_BYTE_ARRAY || (is_fixed && from->width == 0)) {
        leaf->unsupported = "values of an unknown type";
    } else {
        bool is_half = is_fixed && from->meaning == FLOAT16 && from->width == 2;
        leaf->own_dtype = leaf->dtype = is_half ? STK_F16 : stored[from->type];
    }
    if ((from->type == INT32 || from->type == INT64) && from->meaning >= UINT_8 &&
        from->meaning <= INT_64) {
        leaf->own_dtype = integers[from->meaning - UINT_8];
        bool is_as_wide = stk_dtype_size(leaf->own_dtype) == stk_dtype_size(leaf->dtype);
        leaf->dtype = is_as_wide ? leaf->own_dtype : leaf->dtype;
    }
    leaf->width = is_fixed                ? (int32_t)from->width
                  : from->type == BOOLEAN ? 0
                                          : (int32_t)stk_dtype_size(leaf->dtype);
    leaf->is_text = from->type == BYTE_ARRAY &&
                    (from->meaning == UTF8 || from->meaning == ENUM || from->meaning == JSON);
}

static stk_status add_leaf(parser *self, const element *from, level at)
{
    stki_parquet_footer *footer = self->footer;
    self->name_bytes += at.name_size;
    if (footer->leaf_count == MOST_LEAVES || self->name_bytes > MOST_NAME_BYTES) {
        return stki_fail(self->failure, STK_E_UNSUPPORTED,
                         "it has over %d columns, or their names take over %d MiB", MOST_LEAVES,
                         MOST_NAME_BYTES >> 20);
    }
    self->name[at.name_size] = '\0';
    stki_parquet_leaf leaf = {.name = stki_arena_text(&footer->arena, self->name),
                              .value_level = at.value_level,
                              .item_level = at.item_level};
    set_type(&leaf, from);
    leaf.unsupported = at.lists > 1 ? "lists within lists" : leaf.unsupported;
    if (!leaf.name ||
        !STKI_RESERVE(footer->leaves, footer->leaf_capacity, footer->leaf_count + 1)) {
        return stki_fail_memory(self->failure);
    }
    footer->leaves[footer->leaf_count++] = leaf;
    return STK_OK;
}

static stk_status read_subtree(parser *self, level parent)
{
    const element found = read_element(self);
    level at = parent;
    bool repeats = found.repetition == REPEATED;
    bool is_named = !parent.wraps_item && !(parent.is_list && repeats);
    if (++at.depth > DEEPEST || at.name_size + found.name.size >= LONGEST_NAME) {
        return stki_fail(self->failure, STK_E_UNSUPPORTED,
                         "a column has over %d levels, or a name of over %d bytes", DEEPEST,
                         LONGEST_NAME);
    }
    if (is_named) {
        self->name[at.name_size] = '.';
        at.name_size += parent.depth > 0;
        memcpy(self->name + at.name_size, found.name.data, found.name.size);
        at.name_size += found.name.size;
    }
    at.value_level = (uint8_t)(at.value_level + (found.repetition != REQUIRED));
    at.item_level = repeats ? at.value_level : at.item_level;
    at.lists += repeats;
    at.is_list = found.meaning == LIST;
    /* In old files, a repeated group of that name is the item itself. */
    at.wraps_item =
        parent.is_list && repeats && found.children == 1 && !stki_span_is(found.name, "array");
    for (int64_t child = 0; child < found.children && !self->reader.has_failed; child++) {
        STKI_TRY(read_subtree(self, at));
    }
    return found.children == 0 && found.type != NONE ? add_leaf(self, &found, at) : STK_OK;
}

static stk_status read_schema(parser *self, stki_thrift_field from)
{
    self->reader.has_failed |= self->footer->leaf_count > 0 || self->footer->group_count > 0;
    self->elements_left = stki_thrift_list(&self->reader, from, &self->element_type);
    for (int64_t left = read_element(self).children; left > 0 && !self->reader.has_failed; left--) {
        STKI_TRY(read_subtree(self, (level){0}));
    }
    self->reader.has_failed |= self->elements_left != 0;
    return STK_OK;
}

/* ---- Row groups ---- */

static int64_t count_dictionary_users(stki_thrift *reader, stki_thrift_field from)
{
    int64_t users = 0;
    stki_thrift_field item;
    for (int64_t left = stki_thrift_list(reader, from, &item); left > 0; left--) {
        /* The kind of page, its encoding, and how many there are. */
        int64_t members[4] = {0};
        for (stki_thrift_field field = stki_thrift_enter(reader, item);
             stki_thrift_next(reader, &field);) {
            if ((uint64_t)field.id < STKI_COUNT(members)) {
                members[field.id] = stki_thrift_count(reader, field, INT32_MAX);
            } else {
                stki_thrift_skip(reader, field);
            }
        }
        users += members[1] != 2 && members[2] != STKI_PARQUET_PLAIN ? members[3] : 0;
    }
    return users;
}

static void read_column_metadata(stki_thrift *reader, stki_thrift_field from,
                                 stki_parquet_extent *extent)
{
    int64_t dictionary = 0;
    int64_t *const numbers[] = {[5] = &extent->values,
                                [6] = &extent->unpacked_size,
                                [7] = &extent->size,
                                [9] = &extent->offset,
                                [11] = &dictionary};
    extent->dictionary_users = STKI_NO_LIMIT;
    for (stki_thrift_field field = stki_thrift_enter(reader, from), item;
         stki_thrift_next(reader, &field);) {
        if ((uint64_t)field.id < STKI_COUNT(numbers) && numbers[field.id]) {
            *numbers[field.id] = stki_thrift_count(reader, field, INT64_MAX);
        } else if (field.id == 2) {
            for (int64_t left = stki_thrift_list(reader, field, &item); left > 0; left--) {
                extent->encodings |= 1U << stki_min(stki_thrift_count(reader, item, INT32_MAX), 31);
            }
        } else if (field.id == 4) {
            extent->codec = (int32_t)stki_thrift_count(reader, field, INT32_MAX);
        } else if (field.id == 13) {
            extent->dictionary_users = count_dictionary_users(reader, field);
        } else {
            stki_thrift_skip(reader, field);
        }
    }
    /* Some writers put 0 for no dictionary. */
    extent->offset = dictionary > 0 ? stki_min(dictionary, extent->offset) : extent->offset;
}

static void read_column(stki_thrift *reader, stki_thrift_field from, stki_parquet_extent *extent)
{
    bool has_metadata = false;
    for (stki_thrift_field field = stki_thrift_enter(reader, from);
         stki_thrift_next(reader, &field);) {
        if (field.id == 1) {
            extent->is_foreign |= stki_thrift_bytes(reader, field).size > 0;
        } else if (field.id == 3) {
            read_column_metadata(reader, field, extent);
            has_metadata = true;
        } else if (field.id == 4 || field.id == 5) {
            *(field.id == 4 ? &extent->index_offset : &extent->index_size) =
                stki_thrift_count(reader, field, INT64_MAX);
        } else {
            extent->is_foreign |= field.id == 8;
            stki_thrift_skip(reader, field);
        }
    }
    reader->has_failed |= !has_metadata && !extent->is_foreign;
}

static stk_status read_group(parser *self, stki_thrift_field from)
{
    stki_thrift *reader = &self->reader;
    stki_parquet_footer *footer = self->footer;
    stki_parquet_group group = {0};
    for (stki_thrift_field field = stki_thrift_enter(reader, from), item;
         stki_thrift_next(reader, &field);) {
        if (field.id == 1) {
            reader->has_failed |= stki_thrift_list(reader, field, &item) != footer->leaf_count;
            group.columns = stki_arena_zeroed(&footer->arena, (size_t)footer->leaf_count + 1,
                                              sizeof *group.columns);
            STKI_TRY(group.columns ? STK_OK : stki_fail_memory(self->failure));
            for (int32_t leaf = 0; leaf < footer->leaf_count; leaf++) {
                read_column(reader, item, &group.columns[leaf]);
            }
        } else if (field.id == 3) {
            group.rows = stki_thrift_count(reader, field, INT32_MAX);
        } else {
            stki_thrift_skip(reader, field);
        }
    }
    reader->has_failed |= !group.columns;
    if (!STKI_RESERVE(footer->groups, footer->group_capacity, footer->group_count + 1)) {
        return stki_fail_memory(self->failure);
    }
    footer->groups[footer->group_count++] = group;
    return STK_OK;
}

/* ---- The whole ---- */

static stk_status read_key_value(parser *self, stki_thrift_field from)
{
    stki_thrift *reader = &self->reader;
    stki_span pair[2] = {{"", 0}, {"", 0}};
    for (stki_thrift_field field = stki_thrift_enter(reader, from);
         stki_thrift_next(reader, &field);) {
        if (field.id == 1 || field.id == 2) {
            pair[field.id - 1] = stki_thrift_bytes(reader, field);
        } else {
            stki_thrift_skip(reader, field);
        }
    }
    if (!stki_span_is(pair[0], "huggingface") || self->footer->features) {
        return STK_OK;
    }
    /* Jansson reports some failed allocations as bad syntax, and overlooks others. */
    errno = 0;
    json_t *root = stki_json_load(pair[1].data, pair[1].size, 0, NULL);
    bool lacks_memory = errno == ENOMEM;
    self->footer->features =
        json_incref(json_object_get(json_object_get(root, "info"), "features"));
    reader->has_failed |= !root;
    json_decref(root);
    return lacks_memory ? stki_fail_memory(self->failure) : STK_OK;
}

static stk_status parse(parser *self)
{
    stki_thrift *reader = &self->reader;
    int64_t rows = 0;
    for (stki_thrift_field field = {0}, item; stki_thrift_next(reader, &field);) {
        if (field.id == 2) {
            STKI_TRY(read_schema(self, field));
        } else if (field.id == 3) {
            rows = stki_thrift_count(reader, field, INT64_MAX);
        } else if (field.id == 4 || field.id == 5) {
            for (int64_t left = stki_thrift_list(reader, field, &item);
                 left > 0 && !reader->has_failed; left--) {
                STKI_TRY((field.id == 4 ? read_group : read_key_value)(self, item));
            }
        } else {
            stki_thrift_skip(reader, field);
        }
    }
    for (int64_t group = 0; group < self->footer->group_count; group++) {
        rows -= self->footer->groups[group].rows;
    }
    return reader->has_failed || rows != 0
               ? stki_fail(self->failure, STK_E_DATA, "its footer is damaged")
               : STK_OK;
}

static stk_status find_footer(const stki_file *file, int64_t *size, stki_failure *failure)
{
    uint8_t tail[TAIL_SIZE] = {0};
    int64_t room = file->info.size - TAIL_SIZE - MAGIC_SIZE;
    if (room > 0) {
        STKI_TRY(stki_file_read(file, tail, TAIL_SIZE, file->info.size - TAIL_SIZE, NULL, failure));
    }
    *size = stki_load_le32(tail);
    const uint8_t *magic = tail + TAIL_SIZE - MAGIC_SIZE;
    if (memcmp(magic, "PARE", MAGIC_SIZE) == 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "%s is encrypted", file->name);
    }
    if (memcmp(magic, "PAR1", MAGIC_SIZE) != 0) {
        return stki_fail(failure, STK_E_DATA,
                         "%s does not end as a Parquet file does; it may be cut short", file->name);
    }
    if (*size == 0 || *size > stki_min(room, LARGEST_FOOTER)) {
        return stki_fail(failure, STK_E_DATA, "%s: its footer is damaged, or has over %d MiB",
                         file->name, LARGEST_FOOTER >> 20);
    }
    return STK_OK;
}

stk_status stki_parquet_footer_read(const stki_file *file, stki_parquet_footer *footer,
                                    stki_failure *failure)
{
    int64_t size;
    STKI_TRY(find_footer(file, &size, failure));
    uint8_t *bytes = malloc((size_t)size);
    if (!bytes) {
        return stki_fail_memory(failure);
    }
    stk_status status = stki_file_read(file, bytes, (size_t)size,
                                       file->info.size - TAIL_SIZE - size, NULL, failure);
    if (status == STK_OK) {
        footer->hash = stki_fingerprint_bytes((uint64_t)file->info.size, bytes, (size_t)size);
        status = parse(
            &(parser){{.next = bytes, .end = bytes + size}, .footer = footer, .failure = failure});
        status = status ? stki_fail(failure, status, "%s: %s", file->name, failure->cause) : STK_OK;
    }
    free(bytes);
    return status;
}

void stki_parquet_footer_free(stki_parquet_footer *footer)
{
    json_decref(footer->features);
    free(footer->leaves);
    free(footer->groups);
    stki_arena_free(&footer->arena);
}

int32_t stki_parquet_find_leaf(const stki_parquet_footer *footer, stki_span name)
{
    for (int32_t leaf = 0; leaf < footer->leaf_count; leaf++) {
        if (stki_span_equals(stki_span_of(footer->leaves[leaf].name), name)) {
            return leaf;
        }
    }
    return -1;
}

static const json_t *without_lists(const json_t *feature)
{
    const json_t *item = json_object_get(feature, "_type") ? json_object_get(feature, "feature")
                                                           : json_array_get(feature, 0);
    return item ? without_lists(item) : feature;
}

const json_t *stki_parquet_feature(const stki_parquet_footer *footer, const char *name)
{
    const json_t *feature = footer->features;
    /* A name may hold dots of its own. */
    while (feature && !json_object_get(feature, name) && strchr(name, '.')) {
        char outer[LONGEST_NAME + 1] = {0};
        size_t size = strcspn(name, ".");
        memcpy(outer, name, size);
        feature = without_lists(json_object_get(feature, outer));
        name += size + 1;
        /* An image is a struct of its own accord. */
        if (json_is_string(json_object_get(feature, "_type"))) {
            return feature;
        }
    }
    return without_lists(json_object_get(feature, name));
}
