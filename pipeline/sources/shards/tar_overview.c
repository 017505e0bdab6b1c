/* What the first members of a tar show: which kinds there are, and whether they are archives. */
#include <stdio.h>

#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/shards/tar.h"

enum {
    MOST_MEMBERS = 128,
    /* So many are looked at however large they are, unless a pipe would have to hold them. */
    FEWEST_MEMBERS = 4
};

/* The folder that each of CIFAR's downloads unpacks to starts with this. */
#define CIFAR_FOLDER "cifar-10"

typedef struct overview {
    int64_t archives;
    int64_t samples;
} overview;

static bool is_cifar_batch(const char *name)
{
    const char *last = stki_path_name(name);
    return strncmp(name, CIFAR_FOLDER, strlen(CIFAR_FOLDER)) == 0 &&
           (strstr(last, "_batch") ||
            stki_span_among((stki_span){last, strcspn(last, ".")},
                            (const char *const[]){"train", "test", NULL}) >= 0) &&
           (!strchr(last, '.') || stki_has_extension(last, "bin"));
}

static stk_status see_member(stki_tar *tar, const stki_tar_member *member, overview *seen,
                             stki_failure *failure)
{
    stki_shards *shards = &tar->shards;
    const char *name = member->name;
    stki_tar_role role = stki_tar_role_of(shards, name);
    if (role == STKI_ROLE_HIDDEN) {
        return STK_OK;
    }
    if (is_cifar_batch(name) && !shards->data_key && !shards->fields.are_named) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s is CIFAR as it is downloaded; unpack the binary version, and pass its "
                         "files, such as data_batch_{1..5}.bin",
                         shards->items[0].file.name);
    }
    bool is_archive = stki_tar_is_inner(member);
    seen->archives += is_archive;
    seen->samples += !is_archive &&
                     (role == STKI_ROLE_DATA || role == STKI_ROLE_IMAGE || role == STKI_ROLE_LABEL);
    const char *extension = name + stki_tar_key_length(name);
    return *extension ? stki_shards_see_key(shards, stki_span_of(extension + 1), failure) : STK_OK;
}

static bool wants_archives(const stki_shards *shards)
{
    bool is_wanted = shards->data_key && stki_tar_has_extension("key.tar", shards->data_key);
    for (int32_t field = 0; field < shards->fields.count; field++) {
        is_wanted |= stki_tar_has_extension("key.tar", shards->fields.items[field].key);
    }
    return is_wanted;
}

static stk_status look(void *state, stki_input *input, stki_failure *failure)
{
    stki_tar *tar = state;
    stki_tar_reader reader = {0};
    const stki_tar_member *member = &reader.member;
    overview seen = {0};
    stki_tar_start(&reader, input);
    reader.descends = tar->is_nested;
    stk_status status = STK_OK;
    for (int count = 1; count <= MOST_MEMBERS && status == STK_OK; count++) {
        status = stki_tar_next(&reader, failure);
        status = status == STK_OK ? see_member(tar, member, &seen, failure) : status;
        if (member->offset + member->size > STKI_TAR_START_BYTES &&
            (count >= FEWEST_MEMBERS || stki_input_is_pipe(input))) {
            break;
        }
    }
    stki_tar_release(&reader);
    tar->is_nested |= seen.archives > 0 && seen.samples == 0 && !wants_archives(&tar->shards);
    /* Damage is left for those who read the samples. */
    return status < 0 && status != STK_E_DATA ? status : STK_OK;
}

stk_status stki_tar_take_overview(stki_tar *tar, stki_failure *failure)
{
    stk_status status = stki_shards_probe(&tar->shards, look, failure);
    if (status == STK_OK && tar->is_nested) {
        stki_string_table_free(&tar->shards.seen_keys);
        tar->shards.seen_keys = (stki_string_table){0};
        status = stki_shards_probe(&tar->shards, look, failure);
    }
    return status < 0 && status != STK_E_DATA ? status : STK_OK;
}

static bool is_delivered(const void *state, const char *extension)
{
    const stki_tar *tar = state;
    if (!tar->keys) {
        stki_tar_role role = stki_tar_role_of_extension(&tar->shards, extension);
        return role == tar->sample_role || role == STKI_ROLE_LABEL;
    }
    char name[STKI_TAR_NAME_SIZE];
    snprintf(name, sizeof name, "key.%s", extension);
    bool is_named = false;
    for (int32_t field = 0; field < tar->shards.fields.count; field++) {
        is_named |= stki_tar_has_extension(name, tar->keys[field].extension);
    }
    return is_named;
}

stk_status stki_tar_list_unused(stki_tar *tar, stki_failure *failure)
{
    return stki_shards_list_unused(&tar->shards, is_delivered, failure);
}

static const char *label_extension(const stki_tar *tar)
{
    const stki_string_table *seen = &tar->shards.seen_keys;
    for (int32_t id = 0; id < seen->count; id++) {
        const char *extension = stki_string_table_at(seen, id).data;
        if (stki_tar_role_of_extension(&tar->shards, extension) == STKI_ROLE_LABEL) {
            return extension;
        }
    }
    return tar->shards.label_key ? tar->shards.label_key : "cls";
}

stk_status stki_tar_warn_of_form(stki_tar *tar, const char *name, stki_failure *failure)
{
    stki_shards *shards = &tar->shards;
    const char *path = shards->items[0].file.name;
    const char *extension = name + stki_tar_key_length(name);
    bool has_labels = tar->labels != STKI_TAR_UNLABELLED;
    if (strstr(extension, ".npy")) {
        char flags[STKI_TEXT_SIZE];
        snprintf(flags, sizeof flags, "--field %.1000s%s%.1000s",
                 stki_word("data=%s:npy", extension + 1).text, has_labels ? " --field " : "",
                 has_labels ? stki_word("label=%s", label_extension(tar)).text : "");
        return stki_warn_of_rival(&shards->warnings, failure, "the arrays in them", flags,
                                  "%s: members such as %s are delivered as bytes, headers included",
                                  path, name);
    }
    if (!has_labels && !shards->data_key &&
        (strstr(extension, ".tar") || stki_has_extension(name, "tgz") ||
         stki_has_extension(name, "zip"))) {
        return stki_texts_add(&shards->warnings, failure,
                              "%s: archives such as %s are delivered as bytes; for what they hold, "
                              "unpack the outer one and pass them",
                              path, name);
    }
    return STK_OK;
}
