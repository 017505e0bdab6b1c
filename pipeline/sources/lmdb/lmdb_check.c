#include "pipeline/sources/lmdb/lmdb_check.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/bytes.h"
#include "lib/base/file.h"

#define MAGIC UINT32_C(0xbeefc0de)

/* Version 1 of the file, as 64-bit little-endian machines write it: offsets, sizes and flags. */
enum {
    PAGE_FLAGS = 10,
    PAGE_POINTERS_END = 12,
    PAGE_HEADER_SIZE = 16,
    PAGE_KIND_MASK = 0x6f,
    PAGE_IS_BRANCH = 0x01,
    PAGE_IS_LEAF = 0x02,

    META_MAGIC = 16,
    META_VERSION = 20,
    META_PAGE_SIZE = 40,
    META_FLAGS = 92,
    META_DEPTH = 94,
    META_ENTRIES = 120,
    META_ROOT = 128,
    META_LAST_PAGE = 136,
    META_TRANSACTION = 144,
    META_SIZE = 152,
    META_PAGES = 2,
    FLAG_DUPLICATE_KEYS = 0x04,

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

typedef struct tree_check {
    const char *path;
    int descriptor;
    size_t page_size;
    uint64_t last_page;
    uint64_t visited_pages;
    uint64_t entries;
    int64_t first_key;
    uint8_t *pages; /* one for each level */
} tree_check;

bool stki_lmdb_has_signature(const uint8_t *bytes, size_t size)
{
    return size >= META_VERSION && stki_load_le32(bytes + META_MAGIC) == MAGIC;
}

static stk_status damaged(const tree_check *check, uint64_t page, stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "%s is damaged at page %" PRIu64, check->path, page);
}

static stk_status check_leaf_node(tree_check *check, uint64_t number, const uint8_t *page,
                                  size_t node, stki_failure *failure)
{
    uint16_t flags = stki_load_le16(page + node + NODE_FLAGS);
    size_t key_end = node + NODE_HEADER_SIZE + stki_load_le16(page + node + NODE_KEY_SIZE);
    if (flags == NODE_IS_DATABASE) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s holds named databases, so it is not a Caffe data set", check->path);
    }
    if (flags > NODE_IS_BIG || key_end + (flags ? sizeof(uint64_t) : 0) > check->page_size) {
        return damaged(check, number, failure);
    }
    if (check->entries++ == 0) {
        check->first_key = (int64_t)(number * check->page_size + node + NODE_HEADER_SIZE);
    }
    return STK_OK;
}

/* Leaves have the height 0. */
static stk_status check_page(tree_check *check, uint64_t number, size_t height,
                             stki_failure *failure)
{
    if (number < META_PAGES || number > check->last_page ||
        ++check->visited_pages > check->last_page) {
        return damaged(check, number, failure);
    }
    uint8_t *page = check->pages + height * check->page_size;
    STKI_TRY(stki_file_read_at(check->descriptor, page, check->page_size,
                               (int64_t)(number * check->page_size), check->path, failure));
    size_t end = stki_load_le16(page + PAGE_POINTERS_END);
    size_t fewest_nodes = height > 0 ? 2 : 1;
    int kind = stki_load_le16(page + PAGE_FLAGS) & PAGE_KIND_MASK;
    if (stki_load_le64(page) != number || kind != (height > 0 ? PAGE_IS_BRANCH : PAGE_IS_LEAF) ||
        end < PAGE_HEADER_SIZE + fewest_nodes * sizeof(uint16_t) || end > check->page_size ||
        end % sizeof(uint16_t) != 0) {
        return damaged(check, number, failure);
    }
    for (size_t pointer = PAGE_HEADER_SIZE; pointer < end; pointer += sizeof(uint16_t)) {
        size_t node = stki_load_le16(page + pointer);
        if (node < end || node % sizeof(uint16_t) != 0 ||
            node + NODE_HEADER_SIZE > check->page_size) {
            return damaged(check, number, failure);
        }
        uint64_t child = stki_load_le64(page + node) & ((UINT64_C(1) << NODE_CHILD_BITS) - 1);
        STKI_TRY(height > 0 ? check_page(check, child, height - 1, failure)
                            : check_leaf_node(check, number, page, node, failure));
    }
    return STK_OK;
}

/* Gives the newer of the two meta pages. */
static stk_status read_meta(tree_check *check, uint8_t *newest, stki_failure *failure)
{
    struct stat status;
    if (fstat(check->descriptor, &status) != 0) {
        return stki_fail_system(failure, errno, "cannot read %s", check->path);
    }
    for (size_t number = 0; number < META_PAGES; number++) {
        uint8_t meta[META_SIZE];
        int64_t offset = (int64_t)(number * check->page_size);
        if (status.st_size < offset + META_SIZE) {
            return stki_fail(failure, STK_E_DATA, "%s is empty or cut short", check->path);
        }
        STKI_TRY(
            stki_file_read_at(check->descriptor, meta, META_SIZE, offset, check->path, failure));
        if (number == 0 && (!stki_lmdb_has_signature(meta, META_SIZE) ||
                            stki_load_le32(meta + META_VERSION) != 1)) {
            return stki_fail(failure, STK_E_DATA, "%s is not a 64-bit LMDB file of version 1",
                             check->path);
        }
        size_t size = stki_load_le32(meta + META_PAGE_SIZE);
        if (size < SMALLEST_PAGE || size > LARGEST_PAGE || (size & (size - 1)) != 0 ||
            (number > 0 && size != check->page_size)) {
            return damaged(check, number, failure);
        }
        check->page_size = size;
        if (number == 0 ||
            stki_load_le64(meta + META_TRANSACTION) > stki_load_le64(newest + META_TRANSACTION)) {
            memcpy(newest, meta, META_SIZE);
        }
    }
    check->last_page = stki_load_le64(newest + META_LAST_PAGE);
    uint64_t page_count = (uint64_t)status.st_size / check->page_size;
    if (check->last_page >= page_count) {
        return stki_fail(failure, STK_E_DATA,
                         "%s is cut short: it has %" PRIu64 " pages, but uses page %" PRIu64,
                         check->path, page_count, check->last_page);
    }
    return STK_OK;
}

static stk_status check_tree(tree_check *check, stki_failure *failure)
{
    uint8_t meta[META_SIZE] = {0};
    STKI_TRY(read_meta(check, meta, failure));
    if (stki_load_le16(meta + META_FLAGS) & FLAG_DUPLICATE_KEYS) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s allows duplicate keys, so it is not a Caffe data set", check->path);
    }
    uint64_t entries = stki_load_le64(meta + META_ENTRIES);
    size_t depth = stki_load_le16(meta + META_DEPTH);
    if (entries == 0) {
        return STK_OK;
    }
    if (depth == 0 || depth > DEEPEST_TREE) {
        return damaged(check, 0, failure);
    }
    check->pages = malloc(depth * check->page_size);
    if (!check->pages) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(check_page(check, stki_load_le64(meta + META_ROOT), depth - 1, failure));
    if (check->entries != entries) {
        return stki_fail(failure, STK_E_DATA,
                         "%s is damaged: it declares %" PRIu64 " records, but holds %" PRIu64,
                         check->path, entries, check->entries);
    }
    return STK_OK;
}

stk_status stki_lmdb_check(const char *path, stki_lmdb_extent *extent, stki_failure *failure)
{
    tree_check check = {.path = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (check.descriptor < 0) {
        return stki_fail_system(failure, errno, "cannot open %s", path);
    }
    stk_status status = check_tree(&check, failure);
    close(check.descriptor);
    free(check.pages);
    *extent = (stki_lmdb_extent){check.first_key, check.last_page};
    return status;
}

bool stki_lmdb_value_exists(const stki_lmdb_extent *extent, const uint8_t *key, size_t key_size)
{
    return stki_load_le16(key - NODE_HEADER_SIZE + NODE_FLAGS) != NODE_IS_BIG ||
           stki_load_le64(key + key_size) <= extent->last_page;
}
