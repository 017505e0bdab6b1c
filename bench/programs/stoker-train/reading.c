/* A setting's key is "source." and the option's name. Its value is a list with commas between, in
 * which commas, percent signs and all but printable ASCII are written as %XX. */
#include "bench/programs/stoker-train/reading.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "bench/programs/common/terminal.h"

#define KEY_NAMES "source.column_names"
#define KEY_FIELDS "source.fields"
#define KEY_BASE "source.index_base"
#define TEXT(member)                                                                               \
    {                                                                                              \
        "source." #member, offsetof(stk_files_opts, member)                                        \
    }

static const struct {
    const char *key;
    size_t offset;
} texts[READING_TEXTS - 1] = {TEXT(format),      TEXT(label_column), TEXT(data_key),
                              TEXT(label_key),   TEXT(data_columns), TEXT(member_kind),
                              TEXT(class_level), TEXT(datum_layout)};

static char *join(const char *const *list)
{
    char *text = NULL;
    size_t size;
    FILE *stream = cli_need(open_memstream(&text, &size));
    for (const char *const *item = list; *item; item++) {
        fputs(item > list ? "," : "", stream);
        for (const unsigned char *byte = (const unsigned char *)*item; *byte; byte++) {
            bool is_plain = *byte >= ' ' && *byte <= '~' && *byte != ',' && *byte != '%';
            fprintf(stream, is_plain ? "%c" : "%%%02X", *byte);
        }
    }
    fclose(stream);
    return text;
}

/* The list ends with NULL, and is one allocation with its items. */
static char **split(const char *text)
{
    size_t count = 1;
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++) {
        count++;
    }
    char **list = cli_need(calloc(1, (count + 1) * sizeof *list + strlen(text) + 1));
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

void reading_store(setting_list *settings, const stk_files_opts *settled)
{
    for (int index = 0; index < READING_TEXTS - 1; index++) {
        const char *value = *(const char *const *)((const char *)settled + texts[index].offset);
        if (value) {
            settings_add(settings, texts[index].key, join((const char *const[]){value, NULL}));
        }
    }
    if (settled->column_names) {
        settings_add(settings, KEY_NAMES, join(settled->column_names));
    }
    if (settled->fields) {
        settings_add(settings, KEY_FIELDS, join(settled->fields));
    }
    if (settled->zero_based || settled->one_based) {
        settings_add(settings, KEY_BASE, strdup(settled->one_based ? "1" : "0"));
    }
}

void reading_recall(stored_reading *reading, const stk_checkpoint *checkpoint, const train_job *job)
{
    const char *base = stk_checkpoint_setting(checkpoint, KEY_BASE);
    const stk_classes *classes = stk_checkpoint_classes(checkpoint);
    reading->like = (stk_files_opts){
        .struct_size = sizeof reading->like,
        .classes = classes,
        /* Weights from elsewhere have no settings, and say nothing about their labels. */
        .labels_as_stored = !classes && stk_checkpoint_setting(checkpoint, "class-count"),
        .zero_based = base && strcmp(base, "0") == 0,
        .one_based = base && strcmp(base, "1") == 0,
        .sparse_columns = job->columns,
    };
    for (int index = 0; index < READING_TEXTS - 1; index++) {
        const char *stored = stk_checkpoint_setting(checkpoint, texts[index].key);
        if (stored) {
            reading->lists[index] = split(stored);
            *(const char **)((char *)&reading->like + texts[index].offset) = *reading->lists[index];
        }
    }
    const char *names = stk_checkpoint_setting(checkpoint, KEY_NAMES);
    reading->lists[READING_TEXTS - 1] = names ? split(names) : NULL;
    reading->like.column_names = (const char *const *)reading->lists[READING_TEXTS - 1];
    const char *fields = stk_checkpoint_setting(checkpoint, KEY_FIELDS);
    reading->fields = fields ? split(fields) : NULL;
    reading->like.fields = (const char *const *)reading->fields;
}

void reading_free(stored_reading *reading)
{
    for (int index = 0; index < READING_TEXTS; index++) {
        free(reading->lists[index]);
    }
    free(reading->fields);
}

int reading_check_header(const stk_checkpoint *checkpoint, const stk_dataset *source,
                         const char *path)
{
    const char *stored = stk_checkpoint_setting(checkpoint, "header-hash");
    uint64_t hash = 0;
    int64_t count = 0;
    for (const char *name; (name = stk_ds_column_name(source, count)); count++) {
        hash = XXH3_64bits_withSeed(name, strlen(name), hash);
    }
    if (stored && count > 0 && strtoull(stored, NULL, 16) != hash) {
        return cli_fail("%s: its columns are not the training set's, or not in the same order",
                        path);
    }
    return 0;
}
