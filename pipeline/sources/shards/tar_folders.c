/* Classes for a tar of images that has no label members. */
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/labels/class_map.h"
#include "pipeline/sources/shards/tar.h"

/* ImageNet's classes are called "n" and so many digits. */
enum {
    SYNSET_DIGITS = 8
};

static bool is_synset(stki_span name)
{
    return name.size == 1 + SYNSET_DIGITS && *name.data == 'n' &&
           strspn(name.data + 1, "0123456789") == SYNSET_DIGITS;
}

bool stki_tar_files_are_classes(const stki_tar *tar)
{
    const stki_shards *shards = &tar->shards;
    if (tar->is_nested || tar->level.is_given || shards->has_pipe) {
        return tar->level.kind == STKI_LEVEL_ARCHIVE;
    }
    const stk_classes *given = shards->given_classes;
    for (int64_t number = 0; number < shards->count; number++) {
        stki_span stem = stki_tar_stem(shards->items[number].file.name);
        if (given ? stki_classes_find_text(given, stem.data, stem.size) < 0 : !is_synset(stem)) {
            return false;
        }
    }
    return shards->count > 1 || given;
}

static stk_status list_members(const stki_shards *shards, stki_tree *tree, stki_failure *failure)
{
    for (int64_t number = 0; number < shards->count; number++) {
        const stki_shard_index *index = &shards->items[number].index;
        for (size_t place = 0; place < index->count; place++) {
            const stki_shard_entry *entry = &index->entries[place];
            const char *name = stki_entry_name(index, entry);
            STKI_TRY(*name ? stki_tree_add(tree, name, entry->kind == STKI_ROLE_IMAGE, failure)
                           : STK_OK);
        }
    }
    return STK_OK;
}

/* As in cat.tar with cat_0.jpg. Shards with no labels may be named in that way too. */
static bool members_repeat_stem(const stki_shards *shards, const char *first_image)
{
    stki_span stem = stki_tar_stem(shards->items[0].file.name);
    return shards->count > 1 && strncmp(first_image, stem.data, stem.size) == 0 &&
           (first_image[stem.size] == '_' || first_image[stem.size] == '/');
}

static stk_status warn_of_rivals(stki_tar *tar, stki_tree *tree, stki_failure *failure)
{
    stki_shards *shards = &tar->shards;
    if (tar->level.kind == STKI_LEVEL_NONE && members_repeat_stem(shards, tree->samples.items[0])) {
        return stki_warn_of_rival(&shards->warnings, failure, "each file as a class",
                                  "--class-level archive", "%s: the images have no labels",
                                  tree->path);
    }
    if (tree->empty_classes.count == 0) {
        return STK_OK;
    }
    /* Version 1.0.0 gave them no numbers in a tar. */
    tree->empty_classes.count = 0;
    return stki_warn_of_rival(&shards->warnings, failure, "the numbers of the unpacked folder",
                              "--class-level top", "%s: the empty folder %s is not a class",
                              tree->path, tree->empty_classes.items[0]);
}

stk_status stki_tar_find_folders(stki_tar *tar, stki_tree *tree, stki_failure *failure)
{
    stki_shards *shards = &tar->shards;
    *tree = (stki_tree){.path = shards->items[0].file.name,
                        .is_archive = true,
                        .given_classes = shards->given_classes};
    if (stki_tar_files_are_classes(tar)) {
        tar->level.kind = STKI_LEVEL_ARCHIVE;
        tar->labels = STKI_TAR_BY_FOLDER;
        return stki_texts_add(&shards->notes, failure, "the classes are the files' names");
    }
    STKI_TRY(list_members(shards, tree, failure));
    /* A cached index may hold images that have no names. */
    if (tree->samples.count == 0) {
        tar->labels = STKI_TAR_UNLABELLED;
        return STK_OK;
    }
    STKI_TRY(stki_tree_settle(tree, &tar->level, &shards->notes, &shards->warnings, failure));
    tar->labels = tar->level.kind == STKI_LEVEL_NONE ? STKI_TAR_UNLABELLED : STKI_TAR_BY_FOLDER;
    return tar->level.is_given ? STK_OK : warn_of_rivals(tar, tree, failure);
}
