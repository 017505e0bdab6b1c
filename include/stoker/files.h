/* Sources that read files. docs/formats.md gives each format's fields, rules and limits. */
#ifndef STOKER_FILES_H
#define STOKER_FILES_H

#include <stoker/classes.h>
#include <stoker/core.h>

STK_BEGIN_DECLS

/** What the label -1 means. */
enum {
    STK_MINUS_ONE_CLASS = 1,     /**< a class or a target like any other */
    STK_MINUS_ONE_UNLABELLED = 2 /**< the sample has no label, so it is bad */
};

typedef struct stk_files_opts {
    size_t struct_size;
    /** One of stk_format_name(). By default the content decides. */
    const char *format;
    /** The class map to use, such as the training set's. A class that it lacks is an error. */
    const stk_classes *classes;
    /** The file with the labels of an array file, or "none". By default it is found where
     *  conventional. It may hold a brace range. */
    const char *labels;
    /** The label's column in a table: a name, a number from 0, or "none". */
    const char *label_column;
    /** What the names in a list or a COCO file are relative to. By default, that file's folder. */
    const char *root;
    /** The feature (TFRecord), extension (tar) or text column (table) that holds the sample, and
     *  the feature or extension that holds its label. By default they are found by name. A
     *  `label_key` of "none" reads no label. */
    const char *data_key;
    const char *label_key;
    /** A folder in which to keep the indexes of tar, TFRecord and JSON Lines files. By default,
     *  none. */
    const char *index_cache;
    /** The largest record or sample file, in bytes. Default 1 GiB. */
    int64_t max_record_bytes;
    /** The longest line of a text file, in bytes. Default 64 MiB. */
    int64_t max_line_bytes;
    /** For arrays, tables, LIBSVM and texts: STK_I64 if the labels are classes, or STK_F32 if they
     * are regression targets. STK_F64 and STK_F16 are targets too. By default the values decide.
     */
    stk_dtype label_dtype;
    /** Non-zero if a LIBSVM file's indices count from 0 even though none of them is 0. */
    int32_t zero_based;
    /** Non-zero if they count from 1. A file with the index 0 is then refused. */
    int32_t one_based;
    /** Non-zero if the labels are whole numbers from 0, which are never numbered anew. That goes
     *  for the names of class folders too. Files with other labels are refused. */
    int32_t labels_as_stored;
    /** The width of sparse rows. Pairs beyond it are left out. By default, what the files need. */
    int64_t sparse_columns;
    /** The columns that make up a table's `data`, by numbers from 0, as in "0..3,7". By default,
     *  all that hold numbers but the label's. */
    const char *data_columns;
    /** The header in which the numbers in `label_column`, `data_key` and `data_columns` count. It
     *  ends with NULL, and has "" for a column with no name. A file with a header must have the
     *  chosen names, in any order; one with none, as many columns. By default, the file's own. */
    const char *const *column_names;
    /** The stk_ds_files_opts() of a source to read these files like, such as the training set.
     *  Unset options that describe the data set, and not one file, are taken from there. The files
     *  may have another format. Those that cannot be read that way are refused. */
    const struct stk_files_opts *like;
    /** For tar, TFRecord, JSON Lines, Parquet, COCO, tables, lists and text: the fields to deliver,
     * each as "NAME=KEY" or "NAME=KEY:TYPE"; see docs/fields.md. It ends with NULL. By default, a
     * sample and a label are found. */
    const char *const *fields;
    /** The encoding of their texts, as iconv names it. With `fields` the default is UTF-8. */
    const char *encoding;
    /** Which of a tar's members are the samples: "image", "text", "data" or "metadata". By default,
     *  the first of these that a tenth of the keys have. */
    const char *member_kind;
    /** Non-zero to refuse files that would raise a warning; see stk_ds_warning(). */
    int32_t strict;
    /** STK_MINUS_ONE_*. By default the other labels decide; see docs/formats.md. */
    int32_t minus_one;
    /** Non-zero if the labels are whole numbers from 1. Each is lowered by one. */
    int32_t labels_from_one;
    /** Non-zero if the labels are places in `classes`, and not names that it lists. */
    int32_t labels_as_places;
    /** For a folder of images: the folder in which each image's mask is the file of the same stem.
     *  It adds the field `mask`. Since 1.1. */
    const char *masks;
    /** Non-zero if masks and boxes describe each image as its EXIF orientation turns it. Decode
     *  with STK_DECODE_EXIF then. Since 1.1. */
    int64_t exif;
    /** Which folder of an image is its class: "top", "path", "archive", "none", or a number that
     *  counts upwards from 1, the folder that holds it. See docs/formats.md. */
    const char *class_level;
    /** The order of the axes in an LMDB's raw pixels: "chw", which is Caffe's, or "hwc". */
    const char *datum_layout;
    /** Non-zero to read compressed shards in an order that follows the seed and the epoch, and to
     *  give each rank a part of them. Opening then counts their records. See docs/records.md. */
    int64_t shuffle_shards;
    /** STK_U16 or STK_U32, for token files with no header. It implies the format "tokens". */
    stk_dtype token_dtype;
    /** For token files: an id at or above this makes a bad sample. By default, any id is fine. */
    int32_t vocab_size;
    /** For Parquet: how many row groups a shuffle mixes at a time. Make it a multiple of the number
     *  of ranks. By default their size decides; see docs/parquet.md. Since 1.1. */
    int64_t shuffle_groups;
    /** A folder in which to keep what is read from S3 and HTTP. It serves every remote read of the
     *  process from then on, and processes may share it. See docs/remote.md. Since 1.1. */
    const char *disk_cache;
    /** Its size in bytes. By default, what it had before, or 10 GiB. Since 1.1. */
    int64_t disk_cache_size;
    /** Non-zero to read a table or Parquet as it is, for the stages of fitted.h: `data` is f64,
     * with NaN for a missing value, and the text `words` has the other cells, with a NUL between
     * them. Other formats are read as ever. See docs/tables.md. Since 1.1. */
    int64_t raw_cells;
    /** The columns of `words`, as in "sex,port" or "2,5..7", or "none". It implies `raw_cells`. By
     *  default their content decides. Since 1.1. */
    const char *word_columns;
    /** Non-zero for samples that are to be predicted: the files may lack labels, and no label makes
     *  a sample bad. Nothing about labels is taken from `like`. Since 1.1. */
    int64_t ignore_labels;
} stk_files_opts;

/** Opens `count` files or folders of one format as one source. A path may hold a brace range, as in
 *  "train-{000..127}.tar". Listing and indexing happen here, so it may take a while. */
STK_API STK_USE stk_dataset *stk_from_files(const char *const *paths, int64_t count,
                                            const stk_files_opts *opts);

/** stk_from_files() for one path. */
STK_API STK_USE stk_dataset *stk_from_path(const char *path, const stk_files_opts *opts);

/** stk_from_path() for a folder of images with a sub-folder for each class. */
STK_API STK_USE stk_dataset *stk_from_image_folder(const char *root, const stk_files_opts *opts);

/** For a URL with a password or a query, a path without them that opens the same file in this
 *  process, and so may be shown or logged. It lasts as long as the process. Any other path is given
 *  back as it is. NULL with no memory. Sources do this by themselves. Since 1.1. */
STK_API const char *stk_conceal_url(const char *path);

/** The names that `format` accepts, from index 0; NULL past the last. */
STK_API const char *stk_format_name(int32_t index);

/** The format of the dataset's first source, such as "folder", "lmdb" or "arrays". */
STK_API const char *stk_ds_format(const stk_dataset *dataset);

/** The options of the first source, with all that it inferred filled in, and no `like`. On the same
 *  files they give the same samples. They last as long as the dataset. NULL if it reads no files.
 *  Since 1.1. */
STK_API const stk_files_opts *stk_ds_files_opts(const stk_dataset *dataset);

/** The width of the first source's sparse rows: every index is below it. 0 if it has none. */
STK_API int64_t stk_ds_sparse_columns(const stk_dataset *dataset);

/** The header's name for number `index` of a table's `data`; NULL past the last, and if the first
 *  source is no table with a header. Compare them before giving a model another table. */
STK_API const char *stk_ds_column_name(const stk_dataset *dataset, int64_t index);

/** What the first source decided or passed over when it was opened, for a person to read. Both
 *  lists start at index 0, give NULL past the last, and last as long as the dataset. */
STK_API const char *stk_ds_note(const stk_dataset *dataset, int64_t index);
STK_API const char *stk_ds_ignored_file(const stk_dataset *dataset, int64_t index);

/** The members, features or columns that the first source has but does not deliver, from index 0,
 *  with NULL past the last. `fields` can name them. They last as long as the dataset. Since 1.1. */
STK_API const char *stk_ds_unused_key(const stk_dataset *dataset, int64_t index);

/** The paths that the first source reads, from index 0, with NULL past the last: those that were
 *  given, with ranges and folders of shards expanded, and those that it found by itself, such as
 *  labels. They last as long as the dataset. Files that hold one sample are not among them.
 *  Since 1.1. */
STK_API const char *stk_ds_file(const stk_dataset *dataset, int64_t index);

/** For a first source with a file for each sample, as a folder or a list is: writes the record's
 *  path, cut to `size`. For a list's bad line, that is its place in the list. Returns 0 past the
 *  last record, and for any other source. Since 1.1. */
STK_API int32_t stk_ds_record_file(const stk_dataset *dataset, int64_t record, char *path,
                                   size_t size);

/** Writes what an error would call that record, cut to `size`: its path, or its file and its line
 *  or key. For a stream, and for a chain with several sources, that is "record N". Since 1.1. */
STK_API void stk_ds_record_origin(const stk_dataset *dataset, int64_t record, char *origin,
                                  size_t size);

/** The sources of a chain, from index 0, with NULL past the last: those of every concat, mix and
 *  zip, for the calls above that tell only of the first. They last as long as `dataset`.
 *  Since 1.1. */
STK_API const stk_dataset *stk_ds_source_at(const stk_dataset *dataset, int64_t index);

/** For a program's handler of SIGBUS, with `si_addr`. Array files and LMDBs are mapped, and one
 * that is cut short at the moment of a read raises that signal. If this returns non-zero, the
 * handler may return: the iterators on that file then fail with STK_E_IO. Otherwise it is another
 * fault. */
STK_API int32_t stk_recover_from_fault(const void *address);

STK_END_DECLS
#endif
