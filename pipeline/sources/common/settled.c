#include "pipeline/sources/common/settled.h"

#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/chain/node.h"

typedef enum member_kind {
    NUMBER,
    TEXT,
    TEXT_LIST,
    CLASS_MAP
} member_kind;

typedef enum member_scope {
    /* It says where one file's parts are, or how much of it to trust. */
    OF_FILE,
    /* It holds for every file of the data set that has the same format, or any format. */
    OF_FORMAT,
    OF_DATA_SET
} member_scope;

typedef struct member {
    const char *name;
    size_t offset;
    size_t size;
    member_kind kind;
    member_scope scope;
    uint32_t option; /* 0 if it suits every format */
} member;

#define MEMBER(name) #name, offsetof(stk_files_opts, name), sizeof((stk_files_opts){0}.name)

/* A table's columns are handed down by tables/layout.c, which has to see the header. */
static const member members[] = {
    {MEMBER(format), TEXT, OF_FILE, 0},
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the pointer is what is copied. */
    {MEMBER(classes), CLASS_MAP, OF_DATA_SET, STKI_OPTION_CLASSES},
    {MEMBER(labels), TEXT, OF_FILE, STKI_OPTION_LABELS},
    {MEMBER(label_column), TEXT, OF_FILE, STKI_OPTION_LABEL_COLUMN},
    {MEMBER(root), TEXT, OF_FILE, STKI_OPTION_ROOT},
    {MEMBER(data_key), TEXT, OF_FORMAT, STKI_OPTION_DATA_KEY},
    {MEMBER(label_key), TEXT, OF_FORMAT, STKI_OPTION_LABEL_KEY},
    {MEMBER(index_cache), TEXT, OF_FILE, STKI_OPTION_INDEX_CACHE},
    {MEMBER(max_record_bytes), NUMBER, OF_FILE, 0},
    {MEMBER(max_line_bytes), NUMBER, OF_FILE, 0},
    {MEMBER(label_dtype), NUMBER, OF_DATA_SET, STKI_OPTION_LABEL_DTYPE},
    {MEMBER(zero_based), NUMBER, OF_DATA_SET, STKI_OPTION_SPARSE},
    {MEMBER(one_based), NUMBER, OF_DATA_SET, STKI_OPTION_SPARSE},
    {MEMBER(labels_as_stored), NUMBER, OF_DATA_SET, 0},
    {MEMBER(sparse_columns), NUMBER, OF_DATA_SET, STKI_OPTION_SPARSE},
    {MEMBER(data_columns), TEXT, OF_FILE, STKI_OPTION_DATA_COLUMNS},
    {MEMBER(column_names), TEXT_LIST, OF_FILE, STKI_OPTION_LABEL_COLUMN},
};

static const void *value_in(const stk_files_opts *opts, const member *which)
{
    return (const char *)opts + which->offset;
}

static bool is_same(const stk_files_opts *left, const stk_files_opts *right, const member *which)
{
    return memcmp(value_in(left, which), value_in(right, which), which->size) == 0;
}

static bool is_set(const stk_files_opts *opts, const member *which)
{
    static const stk_files_opts unset;
    return !is_same(opts, &unset, which);
}

stk_status stki_format_check_options(const stki_format *format, const stk_files_opts *opts,
                                     const char *subject, stki_failure *failure)
{
    for (const member *each = members; each < members + STKI_COUNT(members); each++) {
        if (is_set(opts, each) && (each->option & ~format->options) &&
            !(opts->like && is_same(opts, opts->like, each))) {
            return stki_fail(failure, STK_E_INVALID,
                             "the option `%s` does not apply to %s, whose format is \"%s\"",
                             each->name, subject, format->name);
        }
    }
    return STK_OK;
}

static bool is_none(const char *option)
{
    return option && strcmp(option, "none") == 0;
}

/* `opts->like`, without what the caller's own options speak against. */
static stk_files_opts offered_to(const stk_files_opts *opts)
{
    stk_files_opts like = *opts->like;
    if (opts->zero_based || opts->one_based) {
        like.zero_based = like.one_based = 0;
    }
    if (opts->classes || opts->labels_as_stored ||
        (opts->label_dtype && (opts->label_dtype == STK_F32) != (like.label_dtype == STK_F32)) ||
        is_none(opts->labels) || is_none(opts->label_column) || is_none(opts->label_key)) {
        like.classes = NULL;
        like.label_dtype = 0;
        like.labels_as_stored = 0;
    }
    /* In a sheet it is a column. */
    like.data_key = like.column_names ? NULL : like.data_key;
    return like;
}

void stki_options_inherit(stk_files_opts *opts, const stki_format *format)
{
    const stk_files_opts like = offered_to(opts);
    bool is_same_format = like.format && strcmp(like.format, format->name) == 0;
    for (const member *each = members; each < members + STKI_COUNT(members); each++) {
        if (!is_set(opts, each) && each->scope >= (is_same_format ? OF_FORMAT : OF_DATA_SET)) {
            memcpy((char *)opts + each->offset, value_in(&like, each), each->size);
        }
    }
    if (!opts->labels && is_none(like.labels)) {
        opts->labels = like.labels;
    }
}

static const char *const *copy_list(stki_arena *arena, const char *const *list)
{
    size_t count = 0;
    while (list[count]) {
        count++;
    }
    const char **copy = stki_arena_zeroed(arena, count + 1, sizeof *copy);
    for (size_t index = 0; copy && index < count; index++) {
        if (!(copy[index] = stki_arena_text(arena, list[index]))) {
            return NULL;
        }
    }
    return copy;
}

/* False with no memory. */
static bool keep(stk_dataset *source, const stk_files_opts *found, const member *which)
{
    void *target = (char *)&source->source.settled + which->offset;
    const void *value = value_in(found, which);
    switch (which->kind) {
    case TEXT:
        *(const char **)target = stki_arena_text(&source->arena, *(const char *const *)value);
        break;
    case TEXT_LIST:
        *(const char *const **)target =
            copy_list(&source->arena, *(const char *const *const *)value);
        break;
    case CLASS_MAP:
        /* The caller's map may be freed, and the source has an equal one. */
        source->source.settled.classes = source->source.classes;
        return true;
    default:
        memcpy(target, value, which->size);
    }
    return is_set(&source->source.settled, which);
}

stk_dataset *stki_ds_settle(stk_dataset *source, const stk_files_opts *found, uint32_t options)
{
    if (stk_ds_error(source)) {
        return source;
    }
    stk_files_opts *settled = &source->source.settled;
    settled->struct_size = sizeof *settled;
    for (const member *each = members; each < members + STKI_COUNT(members); each++) {
        if (is_set(found, each) && !is_set(settled, each) && !(each->option & ~options) &&
            !keep(source, found, each)) {
            stki_failure failure;
            stki_failure_set(&failure, STK_E_NOMEM, 0, "out of memory");
            return stki_ds_fail(source, NULL, &failure);
        }
    }
    return source;
}

const stk_files_opts *stk_ds_files_opts(const stk_dataset *dataset)
{
    const stki_source *source = stki_ds_first_source(dataset);
    return source && source->settled.struct_size ? &source->settled : NULL;
}
