/* Datasets: chains of stages on top of a source. docs/semantics.md defines each stage.
 *
 * A function that returns a dataset consumes its dataset arguments, also when it fails; to branch,
 * take another reference first. It never returns NULL. A failure gives a dataset that carries the
 * error, later builders pass that on, and an iterator over it reports it. So one check is enough.
 *
 * Datasets never change, and any number of threads and iterators may share one.
 */
#ifndef STOKER_DATASET_H
#define STOKER_DATASET_H

#include <stoker/call.h>
#include <stoker/core.h>

STK_BEGIN_DECLS

/* ---- References and questions ---- */

/** Adds a reference, and returns `dataset`. */
STK_API STK_USE stk_dataset *stk_ds_ref(stk_dataset *dataset);

/** Drops a reference. An open iterator holds its own. NULL is fine. */
STK_API void stk_ds_release(stk_dataset *dataset);

/** The first failure in building the chain, or NULL. It lasts as long as the dataset. */
STK_API const stk_error *stk_ds_error(const stk_dataset *dataset);

/** What may be wrong with any source or stage of the chain, for a person to read: from index 0, and
 *  NULL past the last. A note says what was chosen; a warning, that the choice deserves a look.
 * They last as long as the dataset. Since 1.1. */
STK_API const char *stk_ds_warning(const stk_dataset *dataset, int64_t index);

enum {
    STK_LENGTH_UNKNOWN = -1,
    STK_LENGTH_ENDLESS = -2
};

/** The number of samples, padding included, or of batches after stk_ds_batch(); or STK_LENGTH_*. */
STK_API int64_t stk_ds_length(const stk_dataset *dataset);

/** The fields of one sample. They last as long as the dataset; NULL if there is no such field. */
STK_API int32_t stk_ds_field_count(const stk_dataset *dataset);
STK_API const stk_field *stk_ds_field_at(const stk_dataset *dataset, int32_t index);
STK_API const stk_field *stk_ds_field(const stk_dataset *dataset, const char *name);

/** Non-zero if any sample can be reached by its position, as stk_ds_shuffle() needs. */
STK_API int32_t stk_ds_is_indexed(const stk_dataset *dataset);

/* ---- Stages on each sample ---- */

typedef stk_status (*stk_map_fn)(stk_call *call, void *user);
typedef stk_status (*stk_filter_fn)(stk_call *call, void *user, int32_t *keep);

/** Computes `outputs` from the fields named in `inputs`, in parallel. Both lists end with NULL. An
 *  output replaces a field of the same name; all other fields pass through untouched. */
STK_API STK_USE stk_dataset *stk_ds_map(stk_dataset *dataset, const char *const *inputs,
                                        const stk_field *const *outputs, stk_map_fn map, void *user,
                                        const stk_fn_opts *opts);

/** Drops the samples for which `filter` leaves `*keep` at zero. The rest keep their order. */
STK_API STK_USE stk_dataset *stk_ds_filter(stk_dataset *dataset, const char *const *inputs,
                                           stk_filter_fn filter, void *user,
                                           const stk_fn_opts *opts);

/** Keeps only the fields in `names`, which ends with NULL. `index` is always kept. */
STK_API STK_USE stk_dataset *stk_ds_select(stk_dataset *dataset, const char *const *names);

/** Calls the field `field` by the new name `to`, at no cost. Since 1.1. */
STK_API STK_USE stk_dataset *stk_ds_rename(stk_dataset *dataset, const char *field, const char *to);

typedef struct stk_cast_opts {
    size_t struct_size;
} stk_cast_opts;

/** Converts the numbers of `field` to `dtype`. A floating-point type takes the nearest value. A
 *  sample is bad if it has a finite number beyond the range of `dtype`, or one that an integer type
 *  cannot hold exactly. Since 1.1. */
STK_API STK_USE stk_dataset *stk_ds_cast(stk_dataset *dataset, const char *field, stk_dtype dtype,
                                         const stk_cast_opts *opts);

typedef struct stk_cache_opts {
    size_t struct_size;
} stk_cache_opts;

/** Keeps samples in memory, in up to `budget` bytes. For one that is kept, the source and the
 * earlier stages do not run again. Once it is full it admits no more. It changes no output, belongs
 * to the dataset and so serves all its iterators, and counts against their `memory_limit`. Refused
 * on a stream, and after a random stage or a shuffle. */
STK_API STK_USE stk_dataset *stk_ds_cache(stk_dataset *dataset, uint64_t budget,
                                          const stk_cache_opts *opts);

enum {
    STK_BAD_FAIL = 1,   /**< end with the error; the same as setting no policy */
    STK_BAD_SKIP = 2,   /**< drop the sample */
    STK_BAD_REPLACE = 3 /**< use another sample of this dataset, so that batches stay full */
};

typedef struct stk_bad_opts {
    size_t struct_size;
    /** Replacements to try for one position before its error stands. Default 64. */
    int64_t max_attempts;
} stk_bad_opts;

/** Says what happens to a sample that fails with STK_E_DATA in the source or in a stage before this
 *  one. Replacing needs a finite, indexed `dataset`. See also `on_bad_sample` in stk_iter_opts. */
STK_API STK_USE stk_dataset *stk_ds_on_bad_sample(stk_dataset *dataset, int32_t policy,
                                                  const stk_bad_opts *opts);

/* ---- Order. These move no data. ---- */

typedef struct stk_shuffle_opts {
    size_t struct_size;
    /** Mixed into the iterator's seed, to change this order and leave the random draws alone. */
    uint64_t seed;
} stk_shuffle_opts;

/** A new permutation of the whole dataset in each epoch, from the iterator's seed. Needs a finite,
 *  indexed dataset. Compressed Parquet is shuffled by row groups; see docs/parquet.md. */
STK_API STK_USE stk_dataset *stk_ds_shuffle(stk_dataset *dataset, const stk_shuffle_opts *opts);

/** Permutes each run of `window` samples within itself. Works on streams too. */
STK_API STK_USE stk_dataset *stk_ds_shuffle_window(stk_dataset *dataset, int64_t window,
                                                   const stk_shuffle_opts *opts);

enum {
    STK_FOREVER = -1
};

/** Goes through the dataset `epochs` times, or STK_FOREVER. Before stk_ds_batch(), batches run
 *  across the ends of epochs; after it, each epoch has its own last batch. */
STK_API STK_USE stk_dataset *stk_ds_repeat(stk_dataset *dataset, int64_t epochs);

/** The first `count` samples, or batches after stk_ds_batch(); all of them if there are fewer. */
STK_API STK_USE stk_dataset *stk_ds_take(stk_dataset *dataset, int64_t count);

/** All but the first `count` samples, or batches after stk_ds_batch(). */
STK_API STK_USE stk_dataset *stk_ds_skip(stk_dataset *dataset, int64_t count);

typedef struct stk_split_opts {
    size_t struct_size;
} stk_split_opts;

/** The part from `begin` to `end` (0 to 1) of a permutation that depends only on `seed`. So with
 *  one seed, [0, 0.8) and [0.8, 1) never overlap, in any epoch. It must come before any shuffle. */
STK_API STK_USE stk_dataset *stk_ds_random_split(stk_dataset *dataset, double begin, double end,
                                                 uint64_t seed, const stk_split_opts *opts);

/** All of `first`, then all of `second`. They need the same fields; shapes may differ. */
STK_API STK_USE stk_dataset *stk_ds_concat(stk_dataset *first, stk_dataset *second);

/** Samples with the fields of both datasets, which are indexed, equally long, and share no field's
 *  name. Each may have stages, take, skip, random_split and zip; any other order, and any filter,
 *  cache or policy, comes after the zip. `index` is the position in it. Since 1.1. */
STK_API STK_USE stk_dataset *stk_ds_zip(stk_dataset *first, stk_dataset *second);

/** What happens to samples that do not fill a last batch, or a last round of shards. */
enum {
    STK_TAIL_KEEP = 1, /**< deliver them as they are: a short batch, or uneven shards */
    STK_TAIL_DROP = 2,
    STK_TAIL_PAD = 3 /**< fill up with rows of zeros whose `index` is -1 */
};

typedef struct stk_shard_opts {
    size_t struct_size;
} stk_shard_opts;

/** Every `count`-th sample, starting at `index`. All ranks must use the same seed. */
STK_API STK_USE stk_dataset *stk_ds_shard(stk_dataset *dataset, int64_t index, int64_t count,
                                          int32_t tail, const stk_shard_opts *opts);

/** One rank's part of a chain that is complete: the same chain, with stk_ds_shard() before its
 *  batch stage, or else at its end. It pads, unless that batch stage drops its tail. Refused if
 *  the chain has a shard already. Since 1.1. */
STK_API STK_USE stk_dataset *stk_ds_for_rank(stk_dataset *dataset, int64_t rank,
                                             int64_t world_size);

/** Non-zero if the chain has a stk_ds_shard(). Since 1.1. */
STK_API int32_t stk_ds_is_sharded(const stk_dataset *dataset);

/* ---- Batches ---- */

typedef struct stk_batch_opts {
    size_t struct_size;
    /** Batches samples of like length, to waste little on padding: each window of samples is sorted
     *  by the first axis of this field and cut into batches, which come in random order. */
    const char *bucket_by;
    /** The window, in batches. Default 64. */
    int64_t bucket_window;
    /** With buckets, also ends a batch before its rows times its longest length would pass this. */
    int64_t max_elements;
} stk_batch_opts;

/** Stacks `size` samples along a new first axis. Only repeat, take, skip, prefetch and the stages
 *  that mix rows may follow. A field whose shape varies must have one shape within each batch,
 *  unless it is padded. */
STK_API STK_USE stk_dataset *stk_ds_batch(stk_dataset *dataset, int64_t size, int32_t tail,
                                          const stk_batch_opts *opts);

/** The `size` of the chain's stk_ds_batch(), or 0 if it has none. Since 1.1. */
STK_API int64_t stk_ds_batch_size(const stk_dataset *dataset);

/** The chain up to its stk_ds_batch(), or all of it. It lasts as long as `dataset`. Since 1.1. */
STK_API stk_dataset *stk_ds_samples(stk_dataset *dataset);

enum {
    STK_AUTO = 0,
    STK_PREFETCH_NONE = -1 /**< load only while the consumer waits, to see what overlap gains */
};

/** Keeps at least `batches` ready ahead of the consumer, or STK_AUTO, which is the default
 *  and lets the tuner choose. */
STK_API STK_USE stk_dataset *stk_ds_prefetch(stk_dataset *dataset, int64_t batches);

STK_END_DECLS
#endif
