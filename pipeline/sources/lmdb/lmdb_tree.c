#include "pipeline/sources/lmdb/lmdb_tree.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/bytes.h"
#include "lib/base/grow.h"

#define MAGIC UINT32_C(0xbeefc0de)

/* Offsets, sizes and flags, as 64-bit little-endian machines write them. */
enum {
    /* From the end of a page's header. */
    PAGE_FLAGS = -6,
    PAGE_POINTERS_END = -4,
    META_VERSION = 4,
    META_PAGE_SIZE = 24,
    META_FILE_FLAGS = 28,
    META_TREE_FLAGS = 76,
    META_DEPTH = 78,
    META_ENTRIES = 104,
    META_ROOT = 112,
    META_LAST_PAGE = 120,
    META_TRANSACTION = 128,
    META_SIZE = 136,

    LONGEST_HEADER = 24,
    META_PAGES = 2,
    PAGE_KIND_MASK = 0x6f,
    PAGE_IS_BRANCH = 0x01,
    PAGE_IS_LEAF = 0x02,
    FLAG_DUPLICATE_KEYS = 0x04,
    FLAG_ENCRYPTED = 0x2000,

    NODE_FLAGS = 4,
    NODE_KEY_SIZE = 6,
    NODE_HEADER_SIZE = 8,
    NODE_IS_BIG = 0x01,
    NODE_IS_DATABASE = 0x02,
    NODE_CHILD_BITS = 48,

    SMALLEST_PAGE = 512,
    LARGEST_PAGE = 65536,
    DEEPEST_TREE = 31
};

/* All in which the formats differ, for a reader. */
typedef struct file_format {
    uint32_t version;
    size_t header_size;
    size_t origin;      /* from where the offsets in a page count */
    size_t key_padding; /* 1 if keys are padded to an even size */
} file_format;

static const file_format formats[] = {
    {.version = 1, .header_size = 16},                                 /* LMDB 0.9 */
    {.version = 3, .header_size = 24, .origin = 24, .key_padding = 1}, /* LMDB 1.0 */
};

typedef struct tree_walk {
    const char *path;
    stki_file file;
    uint64_t file_size;
    const file_format *format;
    size_t page_size;
    /* The last that was ever allocated. If it was freed at once, the file may end before it. */
    uint64_t last_page;
    uint64_t visited_pages;
    uint8_t *pages; /* one for each level */
    stki_lmdb_index *index;
    size_t extent;
} tree_walk;

static const file_format *find_format(const uint8_t *bytes, size_t size)
{
    for (size_t number = 0; number < sizeof formats / sizeof *formats; number++) {
        size_t start = formats[number].header_size;
        if (size >= start + META_VERSION + sizeof(uint32_t) &&
            stki_load_le32(bytes + start) == MAGIC) {
            return &formats[number];
        }
    }
    return NULL;
}

bool stki_lmdb_has_signature(const uint8_t *bytes, size_t size)
{
    return find_format(bytes, size) != NULL;
}

static stk_status damaged(const tree_walk *walk, uint64_t page, stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "%s is damaged at page %" PRIu64, walk->path, page);
}

/* Notes that the file is needed up to `end`. */
static stk_status reach(tree_walk *walk, uint64_t end, stki_failure *failure)
{
    if (end > walk->file_size) {
        return stki_fail(failure, STK_E_DATA,
                         "%s is cut short: it has %" PRIu64 " bytes, but needs at least %" PRIu64,
                         walk->path, walk->file_size, end);
    }
    walk->extent = end > walk->extent ? end : walk->extent;
    return STK_OK;
}

/* Where a value starts that has pages of its own, or 0 if the database has no such pages. */
static uint64_t find_big_value(const tree_walk *walk, uint64_t first_page, uint32_t size)
{
    uint64_t further_pages = (walk->format->header_size + size - 1) / walk->page_size;
    bool exists = first_page >= META_PAGES && first_page <= walk->last_page &&
                  further_pages <= walk->last_page - first_page;
    return exists ? first_page * walk->page_size + walk->format->header_size : 0;
}

static stk_status add_record(tree_walk *walk, uint64_t number, const uint8_t *page, size_t node,
                             stki_failure *failure)
{
    uint32_t value_size = stki_load_le32(page + node);
    uint16_t flags = stki_load_le16(page + node + NODE_FLAGS);
    uint16_t key_size = stki_load_le16(page + node + NODE_KEY_SIZE);
    size_t key = node + NODE_HEADER_SIZE;
    size_t data = key + key_size + (key_size & walk->format->key_padding);
    if (flags == NODE_IS_DATABASE) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s holds named databases, so it is not a Caffe data set", walk->path);
    }
    if (flags > NODE_IS_BIG || data + (flags ? sizeof(uint64_t) : 0) > walk->page_size) {
        return damaged(walk, number, failure);
    }
    uint64_t start = number * walk->page_size;
    uint64_t value = 0;
    if (flags == NODE_IS_BIG) {
        value = find_big_value(walk, stki_load_le64(page + data), value_size);
    } else if (value_size <= walk->page_size - data) {
        value = start + data;
    }
    value_size = value ? value_size : 0;
    STKI_TRY(reach(walk, value + value_size, failure));

    stki_lmdb_index *index = walk->index;
    if (!STKI_RESERVE(index->records, index->capacity, index->count + 1)) {
        return stki_fail(failure, STK_E_NOMEM, "out of memory while opening %s", walk->path);
    }
    index->records[index->count++] = (stki_lmdb_record){start + key, value, value_size, key_size,
                                                        (uint16_t)(index->paths.count - 1)};
    return STK_OK;
}

/* Leaves have the height 0. */
static stk_status walk_page(tree_walk *walk, uint64_t number, size_t height, stki_failure *failure)
{
    if (number < META_PAGES || number > walk->last_page) {
        return damaged(walk, number, failure);
    }
    STKI_TRY(reach(walk, (number + 1) * walk->page_size, failure));
    /* Branches that share their children could make the walk endless. */
    if (++walk->visited_pages > walk->extent / walk->page_size) {
        return damaged(walk, number, failure);
    }
    uint8_t *page = walk->pages + height * walk->page_size;
    STKI_TRY(stki_file_read(&walk->file, page, walk->page_size, (int64_t)(number * walk->page_size),
                            NULL, failure));
    size_t start = walk->format->header_size;
    size_t end = walk->format->origin + stki_load_le16(page + start + PAGE_POINTERS_END);
    size_t fewest_nodes = height > 0 ? 2 : 1;
    int kind = stki_load_le16(page + start + PAGE_FLAGS) & PAGE_KIND_MASK;
    if (stki_load_le64(page) != number || kind != (height > 0 ? PAGE_IS_BRANCH : PAGE_IS_LEAF) ||
        end < start + fewest_nodes * sizeof(uint16_t) || end > walk->page_size ||
        end % sizeof(uint16_t) != 0) {
        return damaged(walk, number, failure);
    }
    for (size_t pointer = start; pointer < end; pointer += sizeof(uint16_t)) {
        size_t node = walk->format->origin + stki_load_le16(page + pointer);
        if (node < end || node % sizeof(uint16_t) != 0 ||
            node + NODE_HEADER_SIZE > walk->page_size) {
            return damaged(walk, number, failure);
        }
        uint64_t child = stki_load_le64(page + node) & ((UINT64_C(1) << NODE_CHILD_BITS) - 1);
        STKI_TRY(height > 0 ? walk_page(walk, child, height - 1, failure)
                            : add_record(walk, number, page, node, failure));
    }
    return STK_OK;
}

/* Reads what follows the header of a meta page, and learns the format and the page size. */
static stk_status read_meta(tree_walk *walk, size_t number, uint8_t *meta, stki_failure *failure)
{
    uint8_t page[LONGEST_HEADER + META_SIZE];
    size_t offset = number * walk->page_size;
    if (walk->file_size < offset + sizeof page) {
        return stki_fail(failure, STK_E_DATA, "%s is empty or cut short", walk->path);
    }
    STKI_TRY(stki_file_read(&walk->file, page, sizeof page, (int64_t)offset, NULL, failure));
    const file_format *format = find_format(page, sizeof page);
    if (!format) {
        return number > 0 ? damaged(walk, number, failure)
                          : stki_fail(failure, STK_E_DATA,
                                      "%s is not an LMDB file of a 64-bit little-endian machine",
                                      walk->path);
    }
    memcpy(meta, page + format->header_size, META_SIZE);
    uint32_t version = stki_load_le32(meta + META_VERSION);
    if (version != format->version) {
        return stki_fail(failure, STK_E_DATA,
                         "%s has LMDB's data format %" PRIu32 ", and only what LMDB 0.9 and 1.0 "
                         "write on 64-bit machines is read; convert it with mdb_dump and mdb_load",
                         walk->path, version);
    }
    size_t size = stki_load_le32(meta + META_PAGE_SIZE);
    if (size < SMALLEST_PAGE || size > LARGEST_PAGE || (size & (size - 1)) != 0 ||
        (number > 0 && (size != walk->page_size || format != walk->format))) {
        return damaged(walk, number, failure);
    }
    walk->format = format;
    walk->page_size = size;
    return STK_OK;
}

static stk_status walk_tree(tree_walk *walk, const uint8_t *meta, stki_failure *failure)
{
    if (stki_load_le16(meta + META_FILE_FLAGS) & FLAG_ENCRYPTED) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "%s is encrypted", walk->path);
    }
    if (stki_load_le16(meta + META_TREE_FLAGS) & FLAG_DUPLICATE_KEYS) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s allows duplicate keys, so it is not a Caffe data set", walk->path);
    }
    uint64_t entries = stki_load_le64(meta + META_ENTRIES);
    size_t depth = stki_load_le16(meta + META_DEPTH);
    walk->last_page = stki_load_le64(meta + META_LAST_PAGE);
    if (entries == 0) {
        return STK_OK;
    }
    if (depth == 0 || depth > DEEPEST_TREE || walk->last_page >= INT64_MAX / walk->page_size) {
        return damaged(walk, 0, failure);
    }
    walk->pages = malloc(depth * walk->page_size);
    if (!walk->pages) {
        return stki_fail_memory(failure);
    }
    size_t before = walk->index->count;
    STKI_TRY(walk_page(walk, stki_load_le64(meta + META_ROOT), depth - 1, failure));
    if (walk->index->count - before != entries) {
        return stki_fail(failure, STK_E_DATA,
                         "%s is damaged: it declares %" PRIu64 " records, but holds %zu",
                         walk->path, entries, walk->index->count - before);
    }
    return STK_OK;
}

static stk_status walk_newest_tree(tree_walk *walk, stki_failure *failure)
{
    walk->file_size = (uint64_t)walk->file.info.size;
    uint8_t metas[META_PAGES][META_SIZE] = {0};
    for (size_t number = 0; number < META_PAGES; number++) {
        STKI_TRY(read_meta(walk, number, metas[number], failure));
    }
    bool is_second_newer =
        stki_load_le64(metas[1] + META_TRANSACTION) > stki_load_le64(metas[0] + META_TRANSACTION);
    return walk_tree(walk, metas[is_second_newer], failure);
}

stk_status stki_lmdb_walk(const char *path, stki_lmdb_index *index, size_t *extent,
                          stki_failure *failure)
{
    if (!stki_can_map(path)) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s is an LMDB database, which must be mapped: copy it to a disk", path);
    }
    tree_walk walk = {.path = path, .index = index};
    STKI_TRY(stki_file_open(&walk.file, path, path, NULL, failure));
    stk_status status = walk_newest_tree(&walk, failure);
    stki_file_close(&walk.file);
    free(walk.pages);
    *extent = walk.extent;
    return status;
}
