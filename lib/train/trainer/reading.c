/* How the training set was read, to and from a checkpoint's settings.
 *
 * A setting's key is "source." and the option's name. Texts are a list with commas between, in
 * which commas, percent signs and all but printable ASCII are written as %XX. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/options.h"
#include "lib/train/trainer/checkpoint.h"

#define KEY_BASE STKI_KEY_SETTING "source.index_base"
#define OPTION(member) STKI_KEY_SETTING "source." #member, offsetof(stk_files_opts, member)

typedef enum option_kind {
    TEXT,
    TEXTS,
    NUMBER_32,
    NUMBER_64
} option_kind;

/* The class map is not among them, since the checkpoint has it anyway. */
static const struct {
    const char *key;
    size_t offset;
    option_kind kind;
} options[] = {
    {OPTION(format), TEXT},
    {OPTION(label_column), TEXT},
    {OPTION(data_key), TEXT},
    {OPTION(label_key), TEXT},
    {OPTION(data_columns), TEXT},
    {OPTION(word_columns), TEXT},
    {OPTION(member_kind), TEXT},
    {OPTION(class_level), TEXT},
    {OPTION(datum_layout), TEXT},
    {OPTION(column_names), TEXTS},
    {OPTION(fields), TEXTS},
    {OPTION(label_dtype), NUMBER_32},
    {OPTION(labels_as_stored), NUMBER_32},
    {OPTION(token_dtype), NUMBER_32},
    {OPTION(sparse_columns), NUMBER_64},
    {OPTION(raw_cells), NUMBER_64},
};

/* NULL with no memory. */
static const char *join(stki_arena *arena, const char *const *list)
{
    size_t size = 1;
    for (const char *const *item = list; *item; item++) {
        size += strlen(*item) * strlen("%XX") + 1;
    }
    char *text = stki_arena_zeroed(arena, size, 1);
    char *end = text;
    for (const char *const *item = list; text && *item; item++) {
        end = stpcpy(end, item > list ? "," : "");
        for (const unsigned char *byte = (const unsigned char *)*item; *byte; byte++) {
            bool is_plain = *byte >= ' ' && *byte <= '~' && *byte != ',' && *byte != '%';
            end += snprintf(end, sizeof "%XX", is_plain ? "%c" : "%%%02X", *byte);
        }
    }
    return text;
}

/* The list ends with NULL. It is NULL with no memory. */
static char **split(stki_arena *arena, const char *text)
{
    size_t count = 1;
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++) {
        count++;
    }
    char **list = stki_arena_zeroed(arena, 1, (count + 1) * sizeof *list + strlen(text) + 1);
    if (!list) {
        return NULL;
    }
    char **item = list;
    for (char *end = *item = (char *)(list + count + 1); *text; text++, end++) {
        if (*text == ',') {
            *++item = end + 1;
        } else if (*text == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2])) {
            *end = (char)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        } else {
            *end = *text;
        }
    }
    return list;
}

static void store(stki_bundle *bundle, const char *key, option_kind kind, const void *member)
{
    stki_arena *arena = &bundle->arena;
    int64_t number = kind == NUMBER_32   ? *(const int32_t *)member
                     : kind == NUMBER_64 ? *(const int64_t *)member
                                         : 0;
    if (number != 0) {
        stki_bundle_text(bundle, key, stki_arena_format(arena, "%" PRId64, number));
    } else if (kind == TEXT && *(const char *const *)member) {
        stki_bundle_text(bundle, key,
                         join(arena, (const char *const[]){*(const char *const *)member, NULL}));
    } else if (kind == TEXTS && *(const char *const *const *)member) {
        stki_bundle_text(bundle, key, join(arena, *(const char *const *const *)member));
    }
}

stk_status stki_bundle_reading(stki_bundle *bundle, const stk_files_opts *given,
                               stki_failure *failure)
{
    stk_files_opts files;
    STKI_TRY(STKI_LOAD_OPTIONS(&files, given, failure));
    for (size_t index = 0; index < STKI_COUNT(options); index++) {
        store(bundle, options[index].key, options[index].kind,
              (const char *)&files + options[index].offset);
    }
    if (files.zero_based || files.one_based) {
        stki_bundle_text(bundle, KEY_BASE, files.one_based ? "1" : "0");
    }
    return STK_OK;
}

/* False with no memory. */
static bool recall(stki_arena *arena, const char *stored, option_kind kind, void *member)
{
    if (kind == NUMBER_32) {
        *(int32_t *)member = (int32_t)strtol(stored, NULL, 10);
        return true;
    }
    if (kind == NUMBER_64) {
        *(int64_t *)member = strtoll(stored, NULL, 10);
        return true;
    }
    char **list = split(arena, stored);
    if (list && kind == TEXT) {
        *(const char **)member = *list;
    } else if (list) {
        *(const char *const **)member = (const char *const *)list;
    }
    return list != NULL;
}

stk_status stki_checkpoint_recall_reading(stk_checkpoint *checkpoint, stki_failure *failure)
{
    const char *base = stki_safetensors_text(&checkpoint->file, "", KEY_BASE);
    checkpoint->files = (stk_files_opts){
        .struct_size = sizeof checkpoint->files,
        .classes = checkpoint->classes,
        .zero_based = base && strcmp(base, "0") == 0,
        .one_based = base && strcmp(base, "1") == 0,
    };
    for (size_t index = 0; index < STKI_COUNT(options); index++) {
        const char *stored = stki_safetensors_text(&checkpoint->file, "", options[index].key);
        if (stored && !recall(&checkpoint->arena, stored, options[index].kind,
                              (char *)&checkpoint->files + options[index].offset)) {
            return stki_fail_memory(failure);
        }
    }
    return STK_OK;
}

const stk_files_opts *stk_checkpoint_files(const stk_checkpoint *checkpoint)
{
    return checkpoint ? &checkpoint->files : NULL;
}
