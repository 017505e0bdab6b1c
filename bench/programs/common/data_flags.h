/* The flags that describe the data, which every program shares. A choice is 0 until it is given. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_DATA_FLAGS_H
#define STOKER_BENCH_PROGRAMS_COMMON_DATA_FLAGS_H

#include <stoker/stoker.h>

#include "bench/programs/common/flags.h"

/* Which groups of flags a command takes. Its own bits start at COMMAND_FIRST_OWN. */
enum {
    COMMAND_TRANSFORMS = 1 << 0,
    COMMAND_ITERATES = 1 << 1,
    COMMAND_PACKS = 1 << 2,
    COMMAND_TAKES_FILE = 1 << 3,
    COMMAND_FIRST_OWN = 1 << 4
};

/* descriptions.c has a row for each. */
#define RECIPE_CHOICES "train|eval|crop|plain|text|deit|dino|segment|detect|tokens"
enum {
    RECIPE_TRAIN = 1,
    RECIPE_EVAL,
    RECIPE_CROP,
    RECIPE_PLAIN,
    RECIPE_TEXT,
    RECIPE_DEIT,
    RECIPE_DINO,
    RECIPE_SEGMENT,
    RECIPE_DETECT,
    RECIPE_TOKENS,
    RECIPE_PIPELINE /* a file's stages, which --recipe does not offer */
};

enum {
    FILTER_BILINEAR = 1,
    FILTER_BICUBIC,
    FILTER_NEAREST
};

enum {
    ORDER_RGB = 1,
    ORDER_BGR
};

enum {
    DTYPE_F32 = 1,
    DTYPE_F16,
    DTYPE_BF16,
    DTYPE_U8
};

enum {
    LAYOUT_CHW = 1,
    LAYOUT_HWC
};

enum {
    TOKENS_U16 = 1,
    TOKENS_U32
};

enum {
    LABELS_CLASSES = 1,
    LABELS_TARGETS
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): a run has few, grouped by subject */
typedef struct data_flags {
    const char *const *paths;
    int path_count;
    const char *pipeline;
    cli_texts plugins;
    stk_files_opts files;
    cli_texts fields;
    const char *classes;
    const char *save_classes;
    stk_decode_opts decode;
    int label_dtype;
    bool zero_based;
    int minus_one; /* STK_MINUS_ONE_* */
    bool labels_from_one;
    bool labels_as_places;
    bool is_strict;
    bool shuffle_shards;

    int64_t size;
    int64_t pad;
    int64_t channels;
    int64_t depth;
    int recipe;
    int filter;
    double crop_share; /* negative until it is given */
    int dtype;
    int layout;
    int channel_order;
    cli_numbers mean;
    cli_numbers deviation;
    bool flip;
    bool no_flip;
    bool exif;
    bool basic_formats;
    bool dct_scaling;
    bool centres;       /* in the fixed form; no flag sets it */
    bool is_scored_too; /* the program also runs the fixed form; no flag sets it */
    cli_numbers rand_augment;
    bool trivial_augment;
    double jitter;
    double erase;
    double mixup;
    double cutmix;

    int64_t max_length;
    const char *vocabulary;
    const char *save_vocabulary;
    int64_t vocabulary_size;
    bool bucket;
    const char *tokenizer;
    const char *document_fields;
    int64_t end_token; /* negative until it is given */
    int token_dtype;
    int pack; /* STK_PACK_* */
    bool plain_specials;
    bool is_packed; /* by recipe_transform(); no flag sets it */

    int64_t batch;
    uint64_t seed;
    int64_t shuffle_window;
    bool no_shuffle;
    bool balance;
    bool evens_steps; /* the program copes with shards of unequal length; no flag sets it */
    cli_shard shard;
    int tail;   /* STK_TAIL_* */
    int on_bad; /* STK_BAD_* */

    int64_t epochs; /* these three are negative until they are given */
    int64_t steps;
    double seconds;
    const char *save_state;
    const char *load_state;
    bool resumes_by_sample;

    int64_t threads;
    int64_t prefetch;
    int64_t memory;
    int64_t cache;
    bool seeks;
    const char *seek_file;
    const char *device;

    /* No flag sets this; a program may. `files.classes` likewise stands in for --classes. */
    const stk_vocab *known_vocabulary;

    /* The stages of --pipeline, or NULL, and how a program adapts them. */
    struct pipeline_file *file;
    bool replaces_source; /* `paths` stand in for the file's source */
    bool is_drawn;        /* images stay u8, with their channels last */
    bool has_padded_data; /* the field `data` has its fixed length already */
} data_flags;

extern const cli_flag data_flag_table[];

data_flags data_flags_default(void);

/* Checks what no one flag can, claims these flags' outputs, and loads the plugins, the pipeline
 * file and the seek index. A program claims its own outputs before. Returns 0, or an exit status
 * after printing why. */
int data_flags_check(data_flags *flags);

/* The flags under that heading of the help start here, and end at one with no name. */
const cli_flag *data_flags_under(const char *heading);

/* The first flag under that heading of the help which was given and describes data, or NULL. */
const char *data_flags_given(const char *heading);

#endif
