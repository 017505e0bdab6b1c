/* Training: solvers, evaluation and checkpoints for the nets of net.h. They are in libstoker-train
 * (pkg-config: stoker-train); docs/training.md is the guide.
 *
 * One thread at a time uses a net and its trainer. A function with an `stk_error **` sets it on
 * failure, unless it is NULL; free the error with stk_error_free().
 */
#ifndef STOKER_TRAIN_H
#define STOKER_TRAIN_H

#include <stoker/classes.h>
#include <stoker/files.h>
#include <stoker/net.h>
#include <stoker/text.h>

STK_BEGIN_DECLS

/* ---- Trainers ---- */

typedef struct stk_trainer stk_trainer;

enum {
    STK_SOLVER_SGD = 1,
    STK_SOLVER_NESTEROV = 2,
    STK_SOLVER_ADAGRAD = 3,
    STK_SOLVER_RMSPROP = 4,
    STK_SOLVER_ADADELTA = 5,
    STK_SOLVER_ADAM = 6,
    STK_SOLVER_ADAMW = 7
};

/** Such as "adam", or NULL if there is no such solver. */
STK_API const char *stk_solver_name(int32_t solver);

enum {
    STK_SCHEDULE_CONSTANT = 1,
    STK_SCHEDULE_STEP = 2,  /**< times `schedule_factor` after every `schedule_updates` */
    STK_SCHEDULE_COSINE = 3 /**< down to `schedule_factor` of the rate at `schedule_updates` */
};

enum {
    STK_NO_MOMENTUM = -1 /**< a momentum of zero, since zero itself means the default */
};

typedef struct stk_trainer_opts {
    size_t struct_size;
    int32_t solver;   /**< default STK_SOLVER_SGD */
    int32_t schedule; /**< default STK_SCHEDULE_CONSTANT */
    /** Default 0.01; RMSProp, Adam and AdamW 0.001; AdaDelta 1. */
    double rate;
    /** Default 0.9. Also Adam's b1 and AdaDelta's decay. AdaGrad and RMSProp refuse it. */
    double momentum;
    /** Of the mean of squares: 0.99 for RMSProp, and 0.999 as Adam's b2. The others refuse it. */
    double square_decay;
    /** Default 1e-8; AdaDelta 1e-6. */
    double epsilon;
    /** Adds this times each weight to its gradient. AdamW shrinks the weights directly instead. */
    double weight_decay;
    /** Adds this times each weight's sign to its gradient. */
    double l1_decay;
    /** Limits on the mean gradient, before decay: on its L2 norm, and then on each element. */
    double clip_norm;
    double clip_value;
    /** Batches to an update, which weighs all their valid rows alike. Default 1. */
    int64_t accumulate;
    /** The rate rises in a straight line over so many first updates. The schedule rules after. */
    int64_t warmup_updates;
    int64_t schedule_updates; /**< counted from the very start; required unless constant */
    double schedule_factor;   /**< default 0.1 for steps, and 0 for the cosine */
} stk_trainer_opts;

/** A trainer for `net`, which must be planned for training and must outlive it. This takes all the
 *  memory that steps need. */
STK_API STK_USE stk_status stk_trainer_create(stk_net *net, const stk_trainer_opts *opts,
                                              stk_trainer **trainer, stk_error **error);

/** NULL is fine. */
STK_API void stk_trainer_free(stk_trainer *trainer);

/** Runs forward and backward on `batch`, which may be released afterwards, and updates the weights
 *  if an update is due. A batch of another epoch than the last is preceded by stk_trainer_flush().
 *
 *  A loss that is not finite is STK_E_DIVERGED and makes no update. From then on, until it is
 *  restored, the trainer refuses to step or save. After any other error it can go on.
 *
 *  With CUDA the step is only queued. Its loss reaches the progress, or is found not to be finite,
 *  in the next step, flush, save or wait. STK_E_DEVICE is final. */
STK_API STK_USE stk_status stk_trainer_step(stk_trainer *trainer, const stk_batch *batch,
                                            stk_error **error);

/** Waits until the device has run all steps, and reports their failure. On the CPU they have. */
STK_API STK_USE stk_status stk_trainer_wait(stk_trainer *trainer, stk_error **error);

/** Updates the weights with the batches that have accumulated, if any. Call it at the data's end.
 */
STK_API void stk_trainer_flush(stk_trainer *trainer);

/** Forgets the epoch's loss and accuracy so far, for an epoch that is begun again. NULL is fine.
 *  Since 1.1. */
STK_API void stk_trainer_restart_epoch(stk_trainer *trainer);

/** Replaces the `rate` that the schedule scales. Here 0 means 0. Checkpoints do not hold it. */
STK_API STK_USE stk_status stk_trainer_set_rate(stk_trainer *trainer, double rate,
                                                stk_error **error);

/** Owned by the library. Counts are from the very start, across checkpoints. */
typedef struct stk_progress {
    size_t struct_size;
    int64_t steps; /**< batches */
    int64_t updates;
    int64_t samples; /**< with a token loss, the tokens that count as targets */
    int64_t epoch;   /**< of the last batch */
    /** Over that epoch so far, as each batch was before it was learned. NaN with no sample. */
    double epoch_loss;
    double epoch_accuracy;
    double loss; /**< the mean of the last batch with a sample, of this process; else NaN */
    double rate; /**< of the next update */
    /** Spent in this process. With CUDA, on queueing, unless the net is timing its layers. */
    double forward_seconds;
    double backward_seconds;
    double update_seconds;
    uint64_t state_bytes; /**< what the solver holds, on top of the net */
    /** After stk_trainer_join(): the time that this process spent on other ranks, waiting for them
     *  included; and how gradients are summed: "host", "nccl", or "staged" through the host. */
    double communication_seconds;
    const char *reduction;
} stk_progress;

/** Lasts until the next call on the trainer. */
STK_API const stk_progress *stk_trainer_progress(stk_trainer *trainer);

/* ---- Evaluation ---- */

/** The caller's; set `struct_size`. The means are NaN with no sample. */
typedef struct stk_scores {
    size_t struct_size;
    int64_t samples; /**< with a token loss, the tokens that count as targets */
    double loss;
    double accuracy;
    double top5;
} stk_scores;

typedef struct stk_evaluate_opts {
    size_t struct_size;
} stk_evaluate_opts;

/** Scores the net on all that `iter` has left to give. It changes no weight or buffer. */
STK_API STK_USE stk_status stk_net_evaluate(stk_net *net, stk_iter *iter,
                                            const stk_evaluate_opts *opts, stk_scores *scores,
                                            stk_error **error);

/** A hash of a planned net's parameters and buffers, to tell whether two are the same. */
STK_API uint64_t stk_net_digest(stk_net *net);

/* ---- Writing checkpoints. They are safetensors files. ---- */

/** What else the file is to hold. */
typedef struct stk_save_opts {
    size_t struct_size;
    /** What stk_iter_save() gave after the last batch that was trained on. */
    const void *position;
    size_t position_size;
    const stk_classes *classes;
    const stk_vocab *vocab;
    /** The caller's own: a key, its value, and so on, then NULL. All in UTF-8. */
    const char *const *settings;
    /** The training set's stk_ds_files_opts(), for stk_checkpoint_files(). Since 1.1. */
    const stk_files_opts *files;
} stk_save_opts;

/** Writes the parameters and buffers, by way of PATH.part. Whatever happens, `path` is either as it
 *  was or complete, and on success it has reached the disk. A number that is not finite is
 *  STK_E_DIVERGED, and nothing is written. */
STK_API STK_USE stk_status stk_net_save(stk_net *net, const char *path, const stk_save_opts *opts,
                                        stk_error **error);

/** The same, with all that the trainer needs to go on exactly as it would have. */
STK_API STK_USE stk_status stk_trainer_save(stk_trainer *trainer, const char *path,
                                            const stk_save_opts *opts, stk_error **error);

/* ---- Reading them, and safetensors files from elsewhere ---- */

/** Immutable; any thread may read it. It keeps the file open, so that may be replaced meanwhile. */
typedef struct stk_checkpoint stk_checkpoint;

/** Checks the file's structure, and the checksum of one that Stoker wrote. Damage is STK_E_DATA. */
STK_API STK_USE stk_status stk_checkpoint_open(const char *path, stk_checkpoint **checkpoint,
                                               stk_error **error);

/** NULL is fine. */
STK_API void stk_checkpoint_close(stk_checkpoint *checkpoint);

/** What stk_save_opts gave, or NULL. All last as long as the checkpoint. */
STK_API const void *stk_checkpoint_position(const stk_checkpoint *checkpoint, size_t *size);
STK_API const stk_classes *stk_checkpoint_classes(const stk_checkpoint *checkpoint);
STK_API const stk_vocab *stk_checkpoint_vocab(const stk_checkpoint *checkpoint);
STK_API const char *stk_checkpoint_setting(const stk_checkpoint *checkpoint, const char *key);

/** How the training set was read, with the class map, for `like` in stk_files_opts. What the
 *  checkpoint does not say is unset. It lasts as long as the checkpoint. Since 1.1. */
STK_API const stk_files_opts *stk_checkpoint_files(const stk_checkpoint *checkpoint);

/** Sets `*shape` to that of a stored tensor and returns its number of axes, or -1 with no such. */
STK_API int32_t stk_checkpoint_shape(const stk_checkpoint *checkpoint, const char *name,
                                     const int64_t **shape);

typedef struct stk_load_opts {
    size_t struct_size;
    /** For fine-tuning. If set, it is told of each tensor that the file or the net lacks, or whose
     *  shapes differ, and that tensor is passed over. Without it, each is an error. */
    void (*on_mismatch)(const char *message, void *user);
    void *on_mismatch_user;
} stk_load_opts;

/** Sets a planned net's parameters and buffers by their names, from F16, BF16, F32 or F64. Stored
 *  tensors of other types, such as PyTorch's num_batches_tracked, are ignored. A file that does
 *  not fit is STK_E_STATE, and leaves the net as it was. */
STK_API STK_USE stk_status stk_net_load(stk_net *net, const stk_checkpoint *checkpoint,
                                        const stk_load_opts *opts, stk_error **error);

/** Loads the net, the solver's state and the counts from what stk_trainer_save() wrote. The solver
 *  must be the same; its constants stay the trainer's own. */
STK_API STK_USE stk_status stk_trainer_restore(stk_trainer *trainer,
                                               const stk_checkpoint *checkpoint, stk_error **error);

STK_END_DECLS
#endif
