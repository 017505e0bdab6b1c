#include "pipeline/sources/common/settled.h"

#include <math.h>
#include <string.h>

#include "lib/base/element.h"
#include "pipeline/chain/node.h"

/* A parameter's tags are the STKI_OPTION_* that a format needs to take it, and one of these if it
 * is handed down. With neither, it says where one file's parts are, or how much of it to trust. */
enum {
    /* It holds for every file of the data set that has the same format, or any format. */
    OF_FORMAT = 1 << 29,
    OF_DATA_SET = 1 << 30,
    OPTIONS = OF_FORMAT - 1
};

#define OPTION(name, type) STKI_OPTION(stki_files_arguments, name, type)

static const stki_choice label_types[] = {
    {"i64", STK_I64}, {"f32", STK_F32}, {"f64", STK_F64}, {"f16", STK_F16}, {0}};

static const stki_choice token_types[] = {{"u16", STK_U16}, {"u32", STK_U32}, {0}};

static const stki_choice minus_one_meanings[] = {
    {"class", STK_MINUS_ONE_CLASS}, {"unlabelled", STK_MINUS_ONE_UNLABELLED}, {0}};

/* A table's columns are handed down by tables/layout.c, which has to see the header. */
const stki_param stki_files_params[] = {
    {STKI_PARAM(stki_files_arguments, paths, TEXTS),
     "Files or folders of one format; a path may hold a brace range", .is_required = true},
    {STKI_PARAM(stki_files_arguments, classes_file, TEXT),
     "A saved class map, in place of classes"},
    {OPTION(format, TEXT), "The format's name; by default the content decides"},
    {OPTION(classes, CLASSES), "The names of the classes, in the order of their labels",
     .tags = OF_DATA_SET | STKI_OPTION_CLASSES},
    {OPTION(labels, TEXT), "The file with the labels of an array file, or none",
     .tags = STKI_OPTION_LABELS},
    {OPTION(label_column, TEXT), "A table's label column: a name, a number from 0, or none",
     .tags = STKI_OPTION_LABEL_COLUMN},
    {OPTION(root, TEXT), "What the names in a list or a COCO file are relative to",
     .tags = STKI_OPTION_ROOT},
    {OPTION(data_key, TEXT), "The feature, extension or text column that holds the sample",
     .tags = OF_FORMAT | STKI_OPTION_DATA_KEY},
    {OPTION(label_key, TEXT), "The feature or extension that holds the label, or none",
     .tags = OF_FORMAT | STKI_OPTION_LABEL_KEY},
    {OPTION(index_cache, TEXT),
     "A folder in which to keep the indexes of tar, TFRecord, JSON Lines and Parquet files",
     .tags = STKI_OPTION_INDEX_CACHE},
    {OPTION(max_record_bytes, INTEGER), "The largest record or sample file", .number = 1 << 30,
     .least = 1, .most = INFINITY},
    {OPTION(max_line_bytes, INTEGER), "The longest line of a text file", .number = 64 << 20,
     .least = 1, .most = INFINITY},
    {OPTION(label_dtype, CHOICE),
     "i64 for classes, or a float type for regression targets; by default the values decide",
     .choices = label_types, .tags = OF_DATA_SET | STKI_OPTION_LABEL_DTYPE},
    {OPTION(zero_based, BOOLEAN), "LIBSVM's indices count from 0",
     .tags = OF_DATA_SET | STKI_OPTION_SPARSE},
    {OPTION(one_based, BOOLEAN), "LIBSVM's indices count from 1",
     .tags = OF_DATA_SET | STKI_OPTION_SPARSE},
    {OPTION(labels_as_stored, BOOLEAN),
     "The labels are whole numbers from 0, and are never numbered anew", .tags = OF_DATA_SET},
    {OPTION(sparse_columns, INTEGER), "The width of sparse rows; 0 means what the files need",
     .most = INFINITY, .tags = OF_DATA_SET | STKI_OPTION_SPARSE},
    {OPTION(data_columns, TEXT), "The columns of a table's data, by numbers from 0, as in 0..3,7",
     .tags = STKI_OPTION_DATA_COLUMNS},
    {OPTION(column_names, NAMES), "The header in which the numbers of columns count",
     .tags = STKI_OPTION_LABEL_COLUMN},
    {OPTION(fields, NAMES), "The fields to deliver, each as NAME=KEY or NAME=KEY:TYPE",
     .tags = OF_DATA_SET | STKI_OPTION_FIELDS},
    {OPTION(encoding, TEXT), "The encoding of texts and tables, as iconv names it",
     .tags = STKI_OPTION_FIELDS},
    {OPTION(member_kind, TEXT), "Which members of a tar are samples: image, text, data or metadata",
     .tags = OF_FORMAT | STKI_OPTION_MEMBER_KIND},
    {OPTION(strict, BOOLEAN), "Refuse files that would raise a warning", .tags = OF_DATA_SET},
    {OPTION(minus_one, CHOICE), "What the label -1 means; by default the other labels decide",
     .choices = minus_one_meanings, .tags = OF_DATA_SET},
    {OPTION(labels_from_one, BOOLEAN), "The labels count from 1, and are lowered by one",
     .tags = OF_DATA_SET},
    {OPTION(labels_as_places, BOOLEAN), "The labels are places in the class map, and not its names",
     .tags = OF_DATA_SET},
    {OPTION(masks, TEXT), "For a folder of images: the folder of their masks, by the same stems",
     .tags = STKI_OPTION_MASKS},
    {OPTION(exif, BOOLEAN),
     "Masks and boxes describe the images as their EXIF orientation turns them",
     .tags = OF_DATA_SET},
    {OPTION(class_level, TEXT),
     "Which folder of an image is its class: top, path, archive, none, or a number upwards from 1",
     .tags = OF_DATA_SET | STKI_OPTION_CLASS_LEVEL},
    {OPTION(datum_layout, TEXT), "The order of the axes in an LMDB's raw pixels: chw or hwc",
     .tags = OF_FORMAT | STKI_OPTION_DATUM_LAYOUT},
    {OPTION(shuffle_shards, BOOLEAN),
     "Shuffle compressed shards by seed and epoch, and split them among ranks",
     .tags = STKI_OPTION_INDEX_CACHE},
    {OPTION(token_dtype, CHOICE), "The type of the ids in token files that have no header",
     .choices = token_types, .tags = OF_FORMAT | STKI_OPTION_TOKENS},
    {OPTION(vocab_size, INTEGER), "What every id in token files must be below; 0 allows any",
     .most = INT32_MAX, .tags = OF_FORMAT | STKI_OPTION_TOKENS},
    {OPTION(shuffle_groups, INTEGER),
     "How many of a Parquet source's row groups a shuffle mixes at a time; 0 goes by their size",
     .most = 1 << 16, .tags = STKI_OPTION_SHUFFLE_GROUPS},
    {OPTION(disk_cache, TEXT), "A folder in which to keep what is read from S3 and HTTP"},
    {OPTION(disk_cache_size, INTEGER), "Its size in bytes; 0 means what it had before, or 10 GiB",
     .most = INFINITY},
    {OPTION(raw_cells, BOOLEAN),
     "Read a table as it is: data is f64 with NaN where missing, and words has the other cells",
     .tags = OF_DATA_SET},
    {OPTION(word_columns, TEXT), "The columns of words, or none; it implies raw_cells",
     .tags = OF_FORMAT | STKI_OPTION_WORD_COLUMNS},
    {OPTION(ignore_labels, BOOLEAN), "The files may lack labels, and no label makes a sample bad"},
    {0},
};

/* The parameters that are members of stk_files_opts. */
static const stki_param *const members = stki_files_params + 2;

static const void *value_in(const stk_files_opts *opts, const stki_param *which)
{
    return (const char *)opts + which->offset;
}

static bool is_same(const stk_files_opts *left, const stk_files_opts *right,
                    const stki_param *which)
{
    return memcmp(value_in(left, which), value_in(right, which), which->size) == 0;
}

static bool is_set(const stk_files_opts *opts, const stki_param *which)
{
    static const stk_files_opts unset;
    return !is_same(opts, &unset, which);
}

/* Each format has its own way to say that no labels are wanted, and overlooks the others. */
static const char no_labels[] = "none";

static bool only_ignores_labels(const stk_files_opts *opts, const stki_param *which)
{
    const char *const text = no_labels;
    return which->size == sizeof text && memcmp(value_in(opts, which), &text, sizeof text) == 0;
}

stk_status stki_format_check_options(const stki_format *format, const stk_files_opts *opts,
                                     const char *subject, stki_failure *failure)
{
    for (const stki_param *each = members; each->name; each++) {
        if (is_set(opts, each) && (each->tags & OPTIONS & ~format->options) &&
            !(opts->like && is_same(opts, opts->like, each)) && !only_ignores_labels(opts, each)) {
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

bool stki_options_choose_parts(const stk_files_opts *opts)
{
    return opts->data_key || opts->label_key || opts->label_column || opts->data_columns ||
           opts->label_dtype || opts->member_kind || opts->word_columns;
}

/* `opts->like`, without what the caller's own options speak against. */
static stk_files_opts offered_to(const stk_files_opts *opts, const stki_format *format)
{
    stk_files_opts like = *opts->like;
    if (opts->zero_based || opts->one_based) {
        like.zero_based = like.one_based = 0;
    }
    if (opts->classes || opts->labels_as_stored ||
        (opts->label_dtype &&
         stki_dtype_is_real(opts->label_dtype) != stki_dtype_is_real(like.label_dtype)) ||
        is_none(opts->labels) || is_none(opts->label_column) || is_none(opts->label_key)) {
        like.classes = NULL;
        like.label_dtype = 0;
        like.labels_as_stored = 0;
    }
    if (opts->labels_from_one) {
        like.labels_as_stored = 0;
    }
    if (opts->labels_as_places || opts->labels_as_stored) {
        like.labels_from_one = 0;
    }
    if (stki_options_choose_parts(opts) || !(format->options & STKI_OPTION_FIELDS)) {
        like.fields = NULL;
    }
    if (opts->fields || like.fields) {
        like.data_key = like.label_key = like.word_columns = NULL;
        like.label_dtype = 0;
    }
    if (opts->fields || like.fields || opts->data_key) {
        like.member_kind = NULL;
    }
    /* In a sheet these are columns. */
    like.data_key = like.column_names ? NULL : like.data_key;
    like.word_columns = like.column_names ? NULL : like.word_columns;
    return like;
}

/* Whether `settled` is `given` with the types filled in. */
static bool are_same_fields(const char *const *given, const char *const *settled)
{
    for (; *given && *settled; given++, settled++) {
        size_t length = strlen(*given);
        if (strncmp(*given, *settled, length) != 0 || !strchr(":[", (*settled)[length])) {
            return false;
        }
    }
    return !*given && !*settled;
}

void stki_options_inherit(stk_files_opts *opts, const stki_format *format)
{
    const stk_files_opts like = offered_to(opts, format);
    if (opts->fields && like.fields && are_same_fields(opts->fields, like.fields)) {
        opts->fields = like.fields;
    }
    bool is_same_format = like.format && strcmp(like.format, format->name) == 0;
    for (const stki_param *each = members; each->name; each++) {
        if (!is_set(opts, each) &&
            (each->tags & (OF_DATA_SET | (is_same_format ? OF_FORMAT : 0)))) {
            memcpy((char *)opts + each->offset, value_in(&like, each), each->size);
        }
    }
    if (!opts->labels && is_none(like.labels)) {
        opts->labels = like.labels;
    }
}

void stki_options_ignore_labels(stk_files_opts *opts, stk_files_opts *like, const char **room)
{
    opts->classes = NULL;
    opts->label_dtype = opts->labels_as_stored = opts->minus_one = 0;
    opts->labels_from_one = opts->labels_as_places = 0;
    if (!opts->fields) {
        opts->labels = opts->label_key = opts->label_column = opts->class_level = no_labels;
        return;
    }
    const char **kept = room;
    bool is_inherited = like->fields == opts->fields;
    for (const char *const *field = opts->fields; *field; field++) {
        if (strncmp(*field, "label=", strlen("label=")) != 0) {
            *kept++ = *field;
        } else if (is_inherited) {
            like->label_column = *field + strlen("label=");
        }
    }
    *kept = NULL;
    opts->fields = room;
    like->fields = is_inherited ? room : like->fields;
}

/* False with no memory. */
static bool keep(stk_dataset *source, const stk_files_opts *found, const stki_param *which)
{
    stk_files_opts *settled = &source->source.settled;
    memcpy((char *)settled + which->offset, value_in(found, which), which->size);
    /* The caller's map may be freed, and the source has an equal one. */
    settled->classes = settled->classes ? source->source.classes : NULL;
    return stki_param_keep(which, settled, &source->arena);
}

stk_dataset *stki_ds_source_node(stk_dataset *source)
{
    return source->input && source->input->source.is_raw ? source->input : source;
}

stk_dataset *stki_ds_settle(stk_dataset *source, const stk_files_opts *found, uint32_t options)
{
    if (stk_ds_error(source)) {
        return source;
    }
    stk_dataset *node = stki_ds_source_node(source);
    stk_files_opts *settled = &node->source.settled;
    settled->struct_size = sizeof *settled;
    for (const stki_param *each = members; each->name; each++) {
        if (is_set(found, each) && !is_set(settled, each) && !(each->tags & OPTIONS & ~options) &&
            !keep(node, found, each)) {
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
