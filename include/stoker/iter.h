/* Iterators and the batches that they deliver.
 *
 * One thread at a time consumes an iterator. stk_iter_cancel() and stk_iter_stats() are safe from
 * any thread until it is closed. An iterator does not survive fork(): in the child, its calls fail
 * instead of waiting.
 *
 * A `stream` is a cudaStream_t. NULL is CUDA's default stream; cudaStreamPerThread is refused,
 * since it means another stream on another thread. A stream must outlive the batches used on it.
 */
#ifndef STOKER_ITER_H
#define STOKER_ITER_H

#include <stoker/core.h>

STK_BEGIN_DECLS

typedef struct stk_iter stk_iter;
typedef struct stk_batch stk_batch;

enum {
    STK_THREADS_INLINE = -1 /**< no workers: stk_iter_next() does the work on the calling thread */
};

enum {
    /** On a CUDA device, images are normally uploaded as u8 and normalised there. This leaves it
     *  all to the workers. The batches are the same either way. */
    STK_ITER_FINISH_ON_CPU = 1,
    /** Gives STK_END once after each epoch, and then goes on with the next, which has been loading
     *  meanwhile. It needs stk_ds_repeat() after stk_ds_batch(). Since 1.1. */
    STK_ITER_END_EACH_EPOCH = 2,
    /** Lets `state` come from a run with another global batch (size times ranks). It goes on with
     *  the first sample that was not delivered. The chain must be elastic. Since 1.1. */
    STK_ITER_RESUME_BY_SAMPLE = 4,
    /** For pinned and CUDA batches, workers and pinned memory are normally kept on the GPU's NUMA
     *  node. This leaves them to the system, as STOKER_NUMA=off does. Since 1.1. */
    STK_ITER_NO_NUMA = 8
};

typedef struct stk_iter_opts {
    size_t struct_size;
    /** Decides the order and every random draw. All ranks must use the same one. */
    uint64_t seed;
    /** The number of the first epoch. Reopening with the same one repeats the same order. */
    int64_t first_epoch;
    /** What stk_iter_save() gave, to continue from there. */
    const void *state;
    size_t state_size;
    /** A ceiling in bytes for batches, in flight or held, the samples being worked on, and caches.
     *  docs/tuning.md says what it covers. By default, none. */
    uint64_t memory_limit;
    /** Workers, or STK_THREADS_INLINE. By default the tuner chooses, while it runs. */
    int32_t threads;
    /** How many batches the caller may hold at once. Default 2. */
    int32_t max_held;
    int32_t device; /**< STK_DEVICE_* */
    int32_t device_index;
    /** Told of each sample that was skipped or replaced, in order, from within stk_iter_next(). The
     *  error lasts until it returns. */
    void (*on_bad_sample)(const stk_error *error, void *user);
    void *on_bad_sample_user;
    /** Fail once more samples than this were skipped or replaced, counting from the very start and
     *  across resumes. By default, no limit. */
    int64_t max_bad_samples;
    /** An endless chain fails, instead of spinning, after dropping this many samples in a row.
     *  Default: three times its records, and at least 10,000; a million with a stream. */
    int64_t max_consecutive_drops;
    uint64_t flags; /**< STK_ITER_* */
    /** The cores that the tuner may keep busy. Default stk_cpu_budget(). */
    int32_t cpu_budget;
    /** The most threads that it may use for work that mostly waits. Default 128, or the cores. */
    int32_t max_threads;
    /** Records a trace (trace.h) of up to this many events, 32 bytes each. By default, none. */
    int64_t trace_events;
    /** With no `state`, starts as if this many epochs had been delivered. Unlike `first_epoch`, it
     *  stays the same run, whose states fit each other. It needs stk_ds_repeat() after
     *  stk_ds_batch(). Only where the length is unknown, Mixup and CutMix draw anew. Since 1.1. */
    int64_t skip_epochs;
} stk_iter_opts;

/** Starts loading. `dataset` must be batched; it is borrowed, and may be released at once. Never
 *  returns NULL: a failure gives an iterator whose calls return the error. */
STK_API STK_USE stk_iter *stk_iter_open(const stk_dataset *dataset, const stk_iter_opts *opts);

/** Waits for the next batch, whose data is then complete. Otherwise sets `*batch` to NULL and
 *  returns STK_END or an error. All batches before a failing sample are delivered first. Every
 *  error is final, except STK_E_BUSY and a wrong argument to this call. */
STK_API STK_USE stk_status stk_iter_next(stk_iter *iter, stk_batch **batch);

/** The same, but the data is ready only for work queued on `stream` from now on: the host does not
 *  wait for the upload. Releasing the batch is ordered on that stream too. For pinned batches only
 *  that applies, and for host batches the stream is ignored. */
STK_API STK_USE stk_status stk_iter_next_on(stk_iter *iter, void *stream, stk_batch **batch);

/** Returns STK_OK as soon as the next call would not wait for loading, or STK_TIMEOUT. After a
 *  timeout, stk_iter_error() names the stage and the record that are holding things up. */
STK_API STK_USE stk_status stk_iter_wait(stk_iter *iter, int64_t timeout_ns);

/** The position after the last batch delivered, also after an error or a cancel. The bytes last
 *  until the next call of this function, or until the iterator is closed. The first call also
 *  samples the data for its fingerprint, so make it early if the files may be lost. */
STK_API STK_USE stk_status stk_iter_save(stk_iter *iter, const void **state, size_t *size);

/** Why the last call that failed or timed out did so, or why opening failed; else NULL. It lasts
 *  until the consumer's next call. */
STK_API const stk_error *stk_iter_error(const stk_iter *iter);

/** Makes the present and all later waits return STK_E_CANCELLED. Not for a signal handler. */
STK_API void stk_iter_cancel(stk_iter *iter);

/** Stops the workers, waiting for callbacks under way. Held batches stay valid. NULL is fine. */
STK_API void stk_iter_close(stk_iter *iter);

/** What the chain can promise. Each reason is NULL if the promise holds, or says why not. */
typedef struct stk_promises {
    size_t struct_size;
    const char *unequal_steps; /**< promise: every shard gets as many batches */
    const char *no_resume;     /**< promise: the position can be saved */
    const char *no_elastic;    /**< promise: saved state opens at another world size */
    const char *extra_copy;    /**< promise: computed fields are written straight into the batch */
    /** Promise: the memory limit holds the Parquet rows that a shuffle mixes. Since 1.1. */
    const char *extra_unpacking;
} stk_promises;

/** Lasts until the iterator is closed. NULL if opening failed. */
STK_API const stk_promises *stk_iter_promises(const stk_iter *iter);

/* ---- Batches. A batch is the caller's alone, and writable, until it is released. ---- */

/** A field, with the rows as its first axis, or NULL. `index` is always in host memory. */
STK_API const stk_tensor *stk_batch_field(const stk_batch *batch, const char *name);
STK_API int32_t stk_batch_field_count(const stk_batch *batch);
STK_API const stk_tensor *stk_batch_field_at(const stk_batch *batch, int32_t index);

/** All rows, and those that hold samples. Padding rows come last. */
STK_API int64_t stk_batch_rows(const stk_batch *batch);
STK_API int64_t stk_batch_valid_rows(const stk_batch *batch);

/** The number of the epoch, where stk_ds_repeat() follows stk_ds_batch(); else `first_epoch`. */
STK_API int64_t stk_batch_epoch(const stk_batch *batch);

/** Gives the batch back. Any thread may call it, in any order, also after the iterator was closed.
 *  The memory is reused only after the work queued so far on the batch's streams; with no stream,
 *  the call means that all use has ended. It does not wait for that work while the iterator is
 *  open; afterwards it may, and so may closing. NULL is fine. */
STK_API void stk_batch_release(stk_batch *batch);

STK_END_DECLS
#endif
