/* Finding the threads and prefetch depth that feed your own training step, and reporting on a run
 * as JSON or as an HTML page. docs/tuning.md has an example. Everything here is available
 * since 1.1.
 *
 * A failure sets `*error`, unless `error` is NULL; free it with stk_error_free(). */
#ifndef STOKER_TUNE_H
#define STOKER_TUNE_H

#include <stoker/stats.h>

STK_BEGIN_DECLS

/** How far the present trial has got. The number of trials is not known beforehand. */
typedef struct stk_tune_progress {
    size_t struct_size;
    const char *doing; /**< for a person to read, such as "trying threads 2, prefetch 4" */
    int64_t trial;     /**< from 0 */
    int64_t samples;
    double seconds;
    double share; /**< from 0 to 1 */
} stk_tune_progress;

enum {
    /** Gives each trial its own seed, and does not first bring its samples into the page cache. For
     *  data that will not fit there. */
    STK_TUNE_NO_WARM_UP = 1
};

typedef struct stk_tune_opts {
    size_t struct_size;
    /** For each trial's iterator. `threads`, if it is set, is kept and not searched. `trace_events`
     *  gives the page its timelines. Only the first trial calls `on_bad_sample`. No `state`. */
    const stk_iter_opts *iter;
    /** The body of your loop: it uses the batch and releases it. Anything but STK_OK fails the
     *  search. With none, the search is for the best rate alone. */
    stk_status (*step)(stk_batch *batch, void *user);
    /** Called as each trial starts and ends, and about 20 times a second between steps, also while
     * no batch comes. Anything but STK_OK cancels the search. */
    stk_status (*progress)(const stk_tune_progress *progress, void *user);
    void *user;
    /** The CUDA stream on which `step` queues its work, as for stk_iter_next_on(). */
    void *stream;
    /** If it is set, this depth is kept and not searched. */
    int64_t prefetch;
    /** A trial ends at the first of these that is set. By default it lasts for both a second and 12
     *  batches, and the warm-up and a confirmation for twice that. */
    int64_t batches;
    int64_t epochs;
    double seconds;
    /** Where to save the pick's trace, as stk_iter_save_trace() does. It needs `trace_events`. */
    const char *trace_path;
    uint64_t flags; /**< STK_TUNE_* */
} stk_tune_opts;

/** The pick: the fewest threads, then the least prefetch, that kept the step fed; or, if none did,
 *  that came close to the best rate. stk_tuning_to_json() has every trial. */
typedef struct stk_tuning {
    size_t struct_size;
    /** Of the pick's last run. NULL, and there is no pick, if a cancel came before any. */
    const stk_stats *stats;
    double rate;      /**< samples a second, after the first batch */
    int64_t prefetch; /**< for stk_ds_prefetch() */
    int32_t threads;  /**< for stk_iter_opts */
    int32_t is_fed;
    int32_t is_confirmed; /**< by a second run */
    int32_t is_cancelled; /**< so the pick is only the best so far */
    const char *warning;  /**< why the figures may mislead, or NULL */
} stk_tuning;

/** Runs `dataset` many times, repeating it as needed, and calls the callbacks on this thread.
 *  `dataset` is batched, and borrowed. A cancel is no failure: it gives what was found by then. */
STK_API STK_USE stk_status stk_tune(const stk_dataset *dataset, const stk_tune_opts *opts,
                                    stk_tuning **tuning, stk_error **error);

/** NULL is fine. */
STK_API void stk_tuning_free(stk_tuning *tuning);

/* ---- JSON, with the keys of `pipebench run` and `pipebench tune`. Free it with stk_json_free().
 */

STK_API STK_USE stk_status stk_stats_to_json(const stk_stats *stats, char **json,
                                             stk_error **error);
STK_API STK_USE stk_status stk_tuning_to_json(const stk_tuning *tuning, char **json,
                                              stk_error **error);

/* ---- One HTML page that needs no other file, written atomically. Your texts stay text. ---- */

typedef struct stk_report_opts {
    size_t struct_size;
    const char *title;
    /** More entries for the list at the page's end: a label, its text, the next label, and so on,
     *  ending with NULL. An empty label continues the entry before. One that the page has already
     *  replaces that entry. */
    const char *const *details;
} stk_report_opts;

/** The page of a running iterator, with timelines if it has `trace_events`. `stats` is a snapshot
 *  of it, or NULL for one taken now. Any thread may call it until the iterator is closed. */
STK_API STK_USE stk_status stk_iter_save_report(stk_iter *iter, const stk_stats *stats,
                                                const char *path, const stk_report_opts *opts,
                                                stk_error **error);

/** The page of the pick, with the grid of all that was tried. */
STK_API STK_USE stk_status stk_tuning_save_report(const stk_tuning *tuning, const char *path,
                                                  const stk_report_opts *opts, stk_error **error);

STK_END_DECLS
#endif
