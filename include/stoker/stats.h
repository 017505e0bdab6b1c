/* Where an iterator's time goes. Counts by stage include read-ahead, so they vary between runs.
 * "Since opening" also means since stk_iter_reset_stats(). */
#ifndef STOKER_STATS_H
#define STOKER_STATS_H

#include <stoker/iter.h>

STK_BEGIN_DECLS

/** Stages that are fused, or that have one name, report as one. */
typedef struct stk_stage_stats {
    size_t struct_size;
    const char *name;
    int64_t samples;
    int64_t dropped; /**< by a filter */
    int64_t failed;
    double busy_seconds; /**< wall time, summed over the workers */
    double rate;         /**< samples a second that it alone could sustain, on the threads in use */
} stk_stage_stats;

typedef struct stk_stats {
    size_t struct_size;
    int64_t samples; /**< valid rows delivered since opening */
    int64_t batches;
    int64_t bad_samples;  /**< skipped or replaced since opening */
    int64_t copied_bytes; /**< moved into batches by plain copying */
    double seconds;       /**< since opening, until now or until the data ended */
    double first_batch_seconds;
    double wait_seconds; /**< that the consumer waited for data */
    double stall;        /**< `wait_seconds` as a share of `seconds` */
    double steady_stall; /**< the same, from the first batch on, and without the pauses */
    double queue_fill;   /**< mean share of the prefetch depth that was ready when asked for */
    double overlap; /**< share of the time with loading under way that the consumer did not wait */
    const char *bottleneck; /**< "consumer", or the name of the limiting stage */
    const stk_stage_stats *const *stages;
    int32_t stage_count;
    int32_t threads; /**< 0 when inline */
    int64_t prefetch;
    /** The rest is 0 unless batches go to a CUDA device. There the host runs ahead, and its waiting
     *  says nothing. So `wait_seconds`, the stalls, `queue_fill`, `overlap` and `bottleneck` follow
     *  the consumer's stream, and the stalls are shares of that stream's time. These figures come
     *  from CUDA events, and cover the batches that the stream has reached. */
    int64_t uploads;
    int64_t upload_bytes;
    double upload_seconds;
    double copy_overlap; /**< share of `upload_seconds` in which the consumer did not wait */

    /** Of the waits for each batch after the first; accurate to about 6%. */
    double median_wait_seconds;
    double p99_wait_seconds;
    double longest_wait_seconds;
    double
        loader_rate; /**< samples a second that the threads in use could sustain on their cores */
    double blocked_share;  /**< of the workers' busy time, spent asleep or waiting for a read */
    int64_t storage_bytes; /**< that the workers read from storage, and not from the page cache */
    int64_t buffer_bytes;  /**< of batches, prepared samples and remote reads, now */
    int64_t dropped_trace_events;

    /** For a person to read; the wording may change. The reasons follow "because". */
    const char *threads_reason;
    const char *prefetch_reason;
    const char *verdict;   /**< what limits the run */
    const char *advice;    /**< the one change that would help most */
    double predicted_gain; /**< the factor by which that should raise the rate; a model's figure */

    int64_t records_read_ahead; /**< that storage was asked for before a worker needed them */
    int64_t cache_hits;         /**< samples, since opening */
    int64_t cache_misses;
    int64_t cache_bytes; /**< that the dataset's caches hold now */
    int64_t cache_room;  /**< their budgets, or as much of them as the memory limit allows */

    /** Rare steps of the consumer that were far longer than its others, such as for validation.
     *  The verdict and its prediction leave them out, and the time before the first request. */
    int64_t pauses;
    double paused_seconds;

    double cpu_seconds; /**< of the whole process, since opening */

    /** The places in the rows that stk_ds_pack() has made, and those of them that are padding. */
    int64_t packed_tokens;
    int64_t padding_tokens;

    /** Of the reads from S3 and HTTP for samples, without those that opened the source. */
    int64_t remote_requests;
    int64_t remote_retries; /**< those of them that repeated a failed or a slow one */
    int64_t remote_bytes;
    int64_t disk_cache_hits; /**< reads whose bytes came from the disk cache */

    /** Where the workers and the pinned memory are kept (docs/cuda.md). */
    int32_t numa_node;     /**< the GPU's, or -1 if nothing is placed */
    int32_t numa_threads;  /**< those of `threads` that stay on it */
    const char *numa_note; /**< for a person to read; NULL for host batches */
} stk_stats;

/** A snapshot, to be freed with stk_stats_free(). NULL with no memory, or if opening failed. */
STK_API STK_USE stk_stats *stk_iter_stats(stk_iter *iter);

STK_API void stk_stats_free(stk_stats *stats);

/** Starts the statistics afresh, as if the iterator had just been opened: to leave out a warm-up,
 * or to judge each epoch alone. Only the consumer may call it. NULL is fine. Since 1.1. */
STK_API void stk_iter_reset_stats(stk_iter *iter);

STK_END_DECLS
#endif
