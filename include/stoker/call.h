/* What a user's callback sees: its inputs, its outputs, scratch memory and random numbers.
 *
 * A map, a filter or an indexed source must be a function of its inputs and of stk_call_random().
 * It may run on any thread, several times at once, in any order, more than once for a sample, and
 * for samples that are never delivered.
 */
#ifndef STOKER_CALL_H
#define STOKER_CALL_H

#include <stoker/core.h>

STK_BEGIN_DECLS

/** One callback's work on one sample. It and everything it returns last until the callback ends. */
typedef struct stk_call stk_call;

enum {
    STK_FN_RANDOM = 1, /**< the callback draws random numbers */
    /** One call serves up to STK_LONGEST_STRIP samples, for code that is costly to enter; see
     *  stk_call_select(). A filter sets `keep[i]` for each. A sample's result must not depend on
     *  the others. After a failure each is tried alone. Not for a generator. Since 1.1. */
    STK_FN_STRIPS = 2
};

enum {
    STK_LONGEST_STRIP = 64
};

typedef struct stk_fn_opts {
    size_t struct_size;
    /** Names the stage in errors and statistics, and is part of saved state's fingerprint. */
    const char *name;
    uint64_t flags; /**< STK_FN_* */
    /** Runs once, when nothing needs `user` any more, also if the builder fails. */
    void (*destroy)(void *user);
    /** Makes the state that stk_call_local() returns: one for each worker, before its first call.
     *  A failure ends the iteration. */
    stk_status (*worker_init)(void *user, void **local);
    /** Undoes each successful `worker_init`, at the latest in stk_iter_close(). */
    void (*worker_fini)(void *user, void *local);
    /** Identifies what a source reads, such as a hash of its files' names and sizes; or the version
     *  of a map or a filter. State that was saved with another value is refused. */
    uint64_t fingerprint;
} stk_fn_opts;

/** The samples that this call serves: 1, except with STK_FN_STRIPS. Since 1.1. */
STK_API int32_t stk_call_count(const stk_call *call);

/** Turns the functions below to that sample, counted from 0, and starts its random sequence anew.
 *  The memory of inputs and outputs stays valid, but an input's stk_tensor does not. Since 1.1. */
STK_API void stk_call_select(stk_call *call, int32_t sample);

/** The input at `index` in the declared list, or NULL if there is none. Do not write to it. */
STK_API const stk_tensor *stk_call_input(stk_call *call, int32_t index);

/** Uninitialised memory for the output at `index`, which the callback must fill completely. Where
 *  it can be, this is the sample's row in the batch. `shape` may be NULL if the declared shape is
 *  fixed. Returns NULL for a wrong index or shape, or with no memory: the call has then failed,
 *  whatever the callback returns. */
STK_API void *stk_call_output(stk_call *call, int32_t index, const int64_t *shape);

/** Temporary memory, aligned for any type. NULL means that the call has failed, as above. */
STK_API void *stk_call_scratch(stk_call *call, size_t bytes);

/** What `worker_init` made for this worker, or NULL. */
STK_API void *stk_call_local(stk_call *call);

/** The sample's number in its source. */
STK_API int64_t stk_call_record(const stk_call *call);

/** Writes what an error would call the sample, such as its path, cut to `size`. Since 1.1. */
STK_API void stk_call_origin(const stk_call *call, char *origin, size_t size);

/** The next 64 random bits of a sequence that depends only on the seed, the stage, the record and
 *  the epoch. The call fails unless the callback was declared with STK_FN_RANDOM. */
STK_API uint64_t stk_call_random(stk_call *call);

/** The next draw as a number in [0, 1). */
STK_API double stk_call_uniform(stk_call *call);

/** Non-zero once the iterator is being cancelled or closed. A callback that waits should poll this,
 *  because closing waits for it. */
STK_API int32_t stk_call_cancelled(const stk_call *call);

/** Gives the cause of a failure, and returns `status`: `return stk_call_fail(call, ...)`.
 *  Use STK_E_DATA for a bad sample. */
STK_API stk_status stk_call_fail(stk_call *call, stk_status status, const char *cause);

STK_END_DECLS
#endif
