/* A folder that stands for the shards in it. Files whose names differ only in their digits form a
 * family. With one family of shards the meaning is clear; two are usually a training and a test
 * set, which must not be merged. A damaged shard stays in its family, and is reported later. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/storage/folder.h"
#include "pipeline/sources/formats.h"
#include "pipeline/sources/tokens/token_set.h"

#define DIGITS "0123456789"

enum {
    PROBES_PER_FAMILY = 4,
    HASH_SIZE = 16
};

typedef struct shard_search {
    const char *folder;
    const stki_format *wanted;
    /* Each file is a class, so their names have nothing in common. */
    bool are_classes;
    const stki_entry *family;
    size_t family_size;
    const char *loose_image;
    bool has_sub_folder;
} shard_search;

/* Also over the hash with which Hugging Face ends the name of a shard. */
static const char *skip_numbers(const char *name)
{
    name += strspn(name, DIGITS);
    bool is_hash = *name == '-' && strspn(name + 1, DIGITS "abcdef") == HASH_SIZE &&
                   strcmp(name + 1 + HASH_SIZE, ".parquet") == 0;
    return is_hash ? name + 1 + HASH_SIZE : name;
}

static int compare_families(const char *left, const char *right)
{
    for (;; left++, right++) {
        left = skip_numbers(left);
        right = skip_numbers(right);
        if (*left != *right || !*left) {
            return (unsigned char)*left - (unsigned char)*right;
        }
    }
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
    const char *left = ((const stki_entry *)left_entry)->name;
    const char *right = ((const stki_entry *)right_entry)->name;
    int order = compare_families(left, right);
    return order != 0 ? order : strcmp(left, right);
}

/* Megatron's .bin stands for its pair. An .idx that has lost its .bin must not go unseen. */
static bool is_index_of_pair(const char *folder, const char *name)
{
    if (!stki_has_extension(name, "idx")) {
        return false;
    }
    char path[PATH_MAX];
    char tokens[PATH_MAX];
    char index[PATH_MAX];
    snprintf(path, sizeof path, "%s%s%s", folder, stki_path_separator(folder), name);
    return stki_megatron_find_pair(path, tokens, index) && stki_is_file(tokens);
}

/* Drops what is surely no shard, so that a million images or captions are not opened. */
static void keep_candidates(stki_listing *listing, shard_search *search)
{
    size_t kept = 0;
    for (size_t index = 0; index < listing->count; index++) {
        stki_entry entry = listing->entries[index];
        if (entry.kind == STKI_ENTRY_FOLDER) {
            search->has_sub_folder = true;
        } else if (stki_has_image_extension(entry.name)) {
            search->loose_image = entry.name;
        } else if (!stki_has_extension(entry.name, "txt") &&
                   (!stki_has_extension(entry.name, "json") ||
                    search->wanted == &stki_format_jsonl) &&
                   !stki_has_extension(entry.name, "xml") &&
                   !is_index_of_pair(search->folder, entry.name)) {
            listing->entries[kept++] = entry;
        }
    }
    listing->count = kept;
}

/* Such files beside other data describe that, so they count only if they are asked for. */
static bool may_describe_others(const stki_format *format)
{
    return format == &stki_format_jsonl || format == &stki_format_parquet;
}

/* Of all failures only a lack of memory counts: a file that cannot be read may be anything. But
 * those two are looked for last, and then that is the likely reason why nothing is found. */
static stk_status probe(const shard_search *search, const stki_entry *entry, bool *is_shard,
                        stki_failure *failure)
{
    if (entry->kind != STKI_ENTRY_FILE) {
        return STK_OK;
    }
    char path[STKI_TEXT_SIZE];
    snprintf(path, sizeof path, "%s%s%s", search->folder, stki_path_separator(search->folder),
             entry->name);
    stki_input *input = NULL;
    const stki_format *format = NULL;
    stk_status status = stki_input_open(path, &input, failure);
    if (status == STK_OK) {
        status = stki_format_recognise(path, input, &format, failure);
        stki_input_close(input);
    }
    *is_shard = status == STK_OK && format->comes_in_shards &&
                (search->wanted ? search->wanted == format : !may_describe_others(format));
    bool is_last_chance = may_describe_others(search->wanted) && status == STK_E_IO;
    return status == STK_E_NOMEM || is_last_chance ? status : STK_OK;
}

static stk_status find_family(const stki_listing *listing, shard_search *search,
                              stki_failure *failure)
{
    size_t size;
    for (size_t start = 0; start < listing->count; start += size) {
        const stki_entry *family = &listing->entries[start];
        bool is_shard = false;
        for (size = 0; start + size < listing->count &&
                       compare_families(family->name, family[size].name) == 0;
             size++) {
            if (!is_shard && size < PROBES_PER_FAMILY) {
                STKI_TRY(probe(search, &family[size], &is_shard, failure));
            }
        }
        if (is_shard && search->family) {
            return stki_fail(failure, STK_E_INVALID,
                             "%s holds more than one set of files, such as %s and %s; pass those "
                             "of one set, for example as a range like name-{0..9}%s",
                             search->folder, search->family->name, family->name,
                             stki_has_extension(family->name, "bin")
                                 ? ""
                                 : "; or, if each is a class, pass --class-level archive");
        }
        if (is_shard) {
            search->family = family;
            search->family_size = size;
        }
    }
    return STK_OK;
}

static stk_status add_path(const shard_search *search, const stki_entry *entry, stki_texts *paths,
                           stki_failure *failure)
{
    return stki_texts_add(paths, failure, "%s%s%s", search->folder,
                          stki_path_separator(search->folder), entry->name);
}

static stk_status add_classes(const stki_listing *listing, const shard_search *search,
                              stki_texts *paths, stki_failure *failure)
{
    for (size_t index = 0; index < listing->count; index++) {
        const stki_entry *entry = &listing->entries[index];
        bool is_shard = stki_has_extension(entry->name, "tar");
        STKI_TRY(is_shard ? STK_OK : probe(search, entry, &is_shard, failure));
        STKI_TRY(is_shard ? add_path(search, entry, paths, failure) : STK_OK);
    }
    return STK_OK;
}

static stk_status add_shards(stki_listing *listing, shard_search *search, stki_texts *paths,
                             stki_failure *failure)
{
    keep_candidates(listing, search);
    if (listing->count == 0) {
        return STK_OK;
    }
    /* Archives beside class folders are most likely what those were unpacked from. */
    if (search->has_sub_folder && !search->wanted) {
        bool has_classes;
        STKI_TRY(stki_folder_has_image(search->folder, true, &has_classes, failure));
        if (has_classes) {
            return STK_OK;
        }
    }
    if (search->are_classes) {
        return add_classes(listing, search, paths, failure);
    }
    qsort(listing->entries, listing->count, sizeof *listing->entries, compare_entries);
    STKI_TRY(find_family(listing, search, failure));
    if (search->family && search->loose_image && !search->wanted) {
        return stki_fail(failure, STK_E_INVALID,
                         "%s holds both images and shards, such as %s and %s; name the format",
                         search->folder, search->loose_image, search->family->name);
    }
    for (size_t index = 0; search->family && index < search->family_size; index++) {
        STKI_TRY(add_path(search, &search->family[index], paths, failure));
    }
    return STK_OK;
}

stk_status stki_find_shards(const char *folder, const stki_format *wanted, bool are_classes,
                            stki_texts *paths, stki_failure *failure)
{
    if (wanted && !wanted->comes_in_shards) {
        return STK_OK;
    }
    stki_listing listing;
    stk_status status = stki_folder_list(folder, &listing, failure);
    if (status == STK_OK) {
        shard_search search = {.folder = folder, .wanted = wanted, .are_classes = are_classes};
        status = add_shards(&listing, &search, paths, failure);
    }
    stki_listing_free(&listing);
    return status;
}
