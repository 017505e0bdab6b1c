/* What a member's name and content mean. */
#include <stdio.h>

#include "lib/base/arith.h"
#include "lib/storage/folder.h"
#include "lib/text/encoding.h"
#include "lib/text/utf8.h"
#include "pipeline/sources/labels/class_map.h"
#include "pipeline/sources/shards/tar.h"

#define GZIP_SUFFIX_LENGTH (sizeof ".gz" - 1)

/* It decides which members are samples, and so the record numbers: it may never change. */
static const struct {
    const char *extension;
    stki_tar_role role;
} known_extensions[] = {
    {"cls", STKI_ROLE_LABEL},    {"class", STKI_ROLE_LABEL},  {"label", STKI_ROLE_LABEL},
    {"txt", STKI_ROLE_TEXT},     {"text", STKI_ROLE_TEXT},    {"json", STKI_ROLE_METADATA},
    {"xml", STKI_ROLE_METADATA}, {"yml", STKI_ROLE_METADATA}, {"yaml", STKI_ROLE_METADATA},
    {"csv", STKI_ROLE_METADATA}, {"md", STKI_ROLE_METADATA},
};

size_t stki_tar_key_length(const char *name)
{
    const char *last_part = stki_path_name(name);
    return (size_t)(last_part - name) + strcspn(last_part, ".");
}

/* WebDataset also passes over names such as __meta__/info.json; but __background__ is a class. */
bool stki_member_is_hidden(const char *name)
{
    size_t length = strcspn(name, "/");
    if (length >= 4 && memcmp(name, "__", 2) == 0 && memcmp(name + length - 2, "__", 2) == 0 &&
        !stki_has_image_extension(name)) {
        return true;
    }
    for (const char *part = name, *slash; (slash = strchr(part, '/')); part = slash + 1) {
        bool is_dots = part + strspn(part, ".") == slash;
        if ((*part == '.' && !is_dots) || strncmp(part, "__MACOSX/", strlen("__MACOSX/")) == 0) {
            return true;
        }
    }
    return stki_is_hidden(name);
}

/* What follows `extension` after the key, in any case and with or without its dot; else NULL. */
static const char *after_extension(const char *name, const char *extension)
{
    const char *rest = name + stki_tar_key_length(name);
    rest += *rest == '.';
    extension += *extension == '.';
    return stki_span_starts_with(stki_span_of(rest), extension) ? rest + strlen(extension) : NULL;
}

static bool extension_is(const char *name, const char *extension)
{
    const char *rest = after_extension(name, extension);
    return rest && !*rest;
}

bool stki_tar_has_extension(const char *name, const char *extension)
{
    const char *rest = after_extension(name, extension);
    return rest && (!*rest || stki_span_is(stki_span_of(rest), ".gz"));
}

static stki_tar_role role_by_extension(const char *name)
{
    if (stki_has_image_extension(name)) {
        return STKI_ROLE_IMAGE;
    }
    for (size_t row = 0; row < STKI_COUNT(known_extensions); row++) {
        if (stki_has_extension(name, known_extensions[row].extension)) {
            return known_extensions[row].role;
        }
    }
    return name[stki_tar_key_length(name)] == '.' ? STKI_ROLE_DATA : STKI_ROLE_NONE;
}

stki_tar_role stki_tar_role_of(const stki_shards *shards, const char *name)
{
    if (stki_member_is_hidden(name) || !stki_is_in_root(name, shards->root)) {
        return STKI_ROLE_HIDDEN;
    }
    if (shards->label_key && extension_is(name, shards->label_key)) {
        return STKI_ROLE_LABEL;
    }
    char buffer[STKI_TAR_NAME_SIZE];
    const char *plain_name = name;
    if (stki_has_extension(name, "gz")) {
        snprintf(buffer, sizeof buffer, "%.*s", (int)(strlen(name) - GZIP_SUFFIX_LENGTH), name);
        plain_name = buffer;
    }
    stki_tar_role role = role_by_extension(plain_name);
    const char *wanted = shards->data_key;
    if (wanted && (extension_is(name, wanted) || extension_is(plain_name, wanted))) {
        return role == STKI_ROLE_LABEL || role == STKI_ROLE_NONE ? STKI_ROLE_DATA : role;
    }
    if (role == STKI_ROLE_LABEL) {
        return shards->label_key || shards->labels_unwanted ? STKI_ROLE_NONE : role;
    }
    return wanted ? STKI_ROLE_NONE : role;
}

stki_tar_role stki_tar_role_of_extension(const stki_shards *shards, const char *extension)
{
    char name[STKI_TAR_NAME_SIZE];
    snprintf(name, sizeof name, "%s/key.%s", shards->root ? shards->root : ".", extension);
    return stki_tar_role_of(shards, name);
}

stki_span stki_tar_stem(const char *path)
{
    const char *name = stki_path_name(path);
    const char *end = strstr(name, ".tar");
    end = end ? end : strrchr(name, '.');
    return end ? (stki_span){name, (size_t)(end - name)} : stki_span_of(name);
}

const char *stki_tar_class_of(const stki_tar *tar, const char *path, const char *name,
                              size_t *length)
{
    if (tar->level.kind == STKI_LEVEL_ARCHIVE) {
        stki_span stem = stki_tar_stem(path);
        *length = stem.size;
        return stem.data;
    }
    const char *found = stki_class_in(&tar->level, name, length);
    if (!tar->shards.has_pipe || tar->level.kind != STKI_LEVEL_TOP) {
        return found;
    }
    for (const char *part = name, *slash; (slash = strchr(part, '/')); part = slash + 1) {
        size_t part_length = (size_t)(slash - part);
        if (stki_classes_find_text(tar->shards.given_classes, part, part_length) >= 0) {
            found = part;
            *length = part_length;
        }
    }
    return found;
}

stk_status stki_tar_parse_label(const void *content, int64_t size,
                                char label[STKI_TAR_LONGEST_LABEL + 1], stki_failure *failure)
{
    if (size > STKI_TAR_LONGEST_LABEL) {
        return stki_fail(failure, STK_E_DATA, "it has over %d bytes", STKI_TAR_LONGEST_LABEL);
    }
    const char *text = content;
    size_t length = (size_t)size;
    size_t mark = strlen(STKI_UTF8_MARK);
    size_t start = length >= mark && memcmp(text, STKI_UTF8_MARK, mark) == 0 ? mark : 0;
    while (start < length && stki_is_space(text[start])) {
        start++;
    }
    while (start < length && stki_is_space(text[length - 1])) {
        length--;
    }
    if (start == length) {
        return stki_fail(failure, STK_E_DATA, "it is empty");
    }
    /* Taken for names, lists and JSON would make each sample a class of its own. */
    bool is_label = text[start] != '{' && text[start] != '[';
    for (size_t at = start; at < length; at++) {
        is_label = is_label && (uint8_t)text[at] >= ' ';
        *label++ = text[at];
    }
    *label = '\0';
    return is_label ? STK_OK
                    : stki_fail(failure, STK_E_DATA, "it is not one number or name%s",
                                text[start] == '{' ? "; for a value in JSON, name the fields, as "
                                                     "in --field image=jpg --field label=json.label"
                                                   : "");
}

stk_status stki_tar_check_key(const stki_tar *tar, const stki_shard_entry *entry,
                              stki_failure *failure)
{
    const char *where =
        tar->shards.is_stream ? " beside it, where a gzip file or a pipe must have it" : "";
    if (entry->kind != tar->sample_role) {
        return stki_fail(failure, STK_E_DATA, "the label has no sample member%s", where);
    }
    if ((entry->flags & STKI_TAR_RIVALLED) && tar->labels != STKI_TAR_BY_FOLDER) {
        return stki_fail(failure, STK_E_DATA,
                         "several members could be the sample, as they have the same name up to "
                         "its first dot; name one extension with --data-key, or each with "
                         "--field, as in --field image=jpg --field mask=png");
    }
    STKI_TRY(stki_tar_check_readable(entry->flags >> STKI_TAR_OBSTACLE_SHIFT, failure));
    if (tar->labels == STKI_TAR_BY_MEMBER && entry->detail == STKI_DETAIL_NONE) {
        return stki_fail(failure, STK_E_DATA, "the sample has no label member%s", where);
    }
    if (tar->labels != STKI_TAR_BY_MEMBER && entry->detail == STKI_DETAIL_LABEL) {
        return stki_fail(failure, STK_E_DATA,
                         "it has a label, but the first samples of the stream have none; to do "
                         "without labels, set label_key to \"none\"");
    }
    return STK_OK;
}
