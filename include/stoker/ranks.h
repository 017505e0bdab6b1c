/* Data-parallel training: several ranks train one model, each on its shard. This is in
 * libstoker-train (pkg-config: stoker-train); docs/distributed.md is the guide.
 *
 * A call that is "collective" must be made by every rank, in the same order. When it fails on one
 * rank it fails on all, with that rank's number and message. The exceptions are a wrong `comm` or
 * NULL handle, a failure of the communicator or of a device, and no memory for a few words a rank:
 * then the others may be left waiting, so end the job.
 */
#ifndef STOKER_RANKS_H
#define STOKER_RANKS_H

#include <stoker/train.h>

STK_BEGIN_DECLS

/** How ranks reach each other; mpi.h fills one in. Every function is collective, is called on the
 *  thread that called the library, and gets host memory and a count below 2^31. An error becomes
 *  STK_E_CALLBACK. All ranks have one byte order. */
typedef struct stk_comm {
    size_t struct_size;
    void *user; /**< borrowed */
    int32_t rank;
    int32_t size;
    /** Gives every rank the bytes of `root`. */
    stk_status (*broadcast)(void *user, void *bytes, size_t size, int32_t root);
    /** Gives every rank the `size` bytes of each, in the order of the ranks. */
    stk_status (*gather)(void *user, const void *own, void *all, size_t size);
    /** Replaces each number by its sum over the ranks, with the same bits on all of them. */
    stk_status (*sum)(void *user, float *numbers, size_t count);
    /** Optional, and not collective. With it, `sum` need only start its work. It moves all sums on
     *  without waiting, and gives STK_OK if they are complete, else STK_TIMEOUT. Until they are,
     *  the library calls only these two. */
    stk_status (*poll)(void *user);
} stk_comm;

/** Where a rank runs. The caller's; set `struct_size`. */
typedef struct stk_place {
    size_t struct_size;
    int32_t local_rank; /**< among the ranks of this host, for choosing a GPU */
    int32_t local_size;
    int32_t cores;     /**< its share of those that it may use; at least 1 */
    int32_t is_pinned; /**< 1 if it may use only one of the host's several cores */
} stk_place;

/** Collective. */
STK_API STK_USE stk_status stk_comm_locate(const stk_comm *comm, stk_place *place,
                                           stk_error **error);

enum {
    STK_JOIN_NO_NCCL = 1 /**< sum a GPU's gradients through host memory and the communicator */
};

typedef struct stk_join_opts {
    size_t struct_size;
    /** The iterator that this rank will train on. Ranks are then refused unless they have the same
     *  data, seed and batch size, and each has its own shard. Nothing is taken from it. */
    stk_iter *iter;
    uint64_t flags; /**< STK_JOIN_* */
    /** The longest that any one wait for NCCL may take; then it is STK_E_DEVICE, which is final.
     *  Default 600; INFINITY for no limit. */
    double nccl_timeout_seconds;
} stk_join_opts;

/** Collective, and once for a trainer. Makes the ranks' trainers into one: all get the weights, the
 *  solver's state and the counts of rank 0. Ranks whose net, seed, solver or kind of device differ
 *  are refused with STK_E_STATE. `comm` is copied; its `user` must last while the trainer steps.
 *
 *  From then on, stk_trainer_step(), _flush() and _save() are collective, and every rank must make
 *  the same calls of _set_rate() and _restore(). With NCCL, _free() may wait for the host's others.
 *  - A step learns from the valid rows of all ranks, and the progress counts them all. Its epoch is
 *    the earliest of their batches'. A step that fails also drops what had accumulated.
 *  - A rank whose data has ended steps with a NULL batch. When all do, the result is STK_END.
 *  - Rank 0 alone writes a checkpoint. It holds every rank's position. */
STK_API STK_USE stk_status stk_trainer_join(stk_trainer *trainer, const stk_comm *comm,
                                            const stk_join_opts *opts, stk_error **error);

/** The position for this rank to resume from: its own, or rank 0's if it was not among those that
 *  saved. An iterator refuses it if the world size has changed and its chain cannot follow. */
STK_API const void *stk_checkpoint_rank_position(const stk_checkpoint *checkpoint, int32_t rank,
                                                 size_t *size);

/** Collective. STK_E_STATE unless every rank's batched `dataset` reads the same data, by the
 *  fingerprint that saved states have. stk_trainer_join() checks the training data; this is for the
 *  data that is scored. Chains that cannot be saved are not compared. Since 1.1. */
STK_API STK_USE stk_status stk_comm_compare_data(const stk_comm *comm, const stk_dataset *dataset,
                                                 stk_error **error);

/** Collective. Turns each rank's scores of its shard into those of all the samples. */
STK_API STK_USE stk_status stk_scores_merge(stk_scores *scores, const stk_comm *comm,
                                            stk_error **error);

STK_END_DECLS
#endif
