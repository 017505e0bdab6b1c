/* Predictions, one for each sample and in the source's order. They are in libstoker-train
 * (pkg-config: stoker-train); docs/prediction.md is the guide. All of this is available since 1.1.
 *
 *     status = stk_predictor_open("run/model.safetensors", &path, 1, NULL, &predictor, &error);
 *     while (status == STK_OK && (status = stk_predictor_next(predictor, &one, &error)) == STK_OK)
 *         printf("%s %s\n", one->origin, one->problem ? one->problem : one->names[0]);
 *     stk_predictor_close(predictor);
 *
 * One thread at a time uses a predictor. A function with an `stk_error **` sets it on failure,
 * unless it is NULL; free the error with stk_error_free().
 */
#ifndef STOKER_PREDICT_H
#define STOKER_PREDICT_H

#include <stoker/train.h>

STK_BEGIN_DECLS

typedef struct stk_predictor stk_predictor;

/** Owned by the library. It lasts until the next call on its predictor. */
typedef struct stk_prediction {
    size_t struct_size;
    /** The sample's path, or its file and its line or key. */
    const char *origin;
    int64_t record;
    /** Why there is no prediction, or NULL. Both counts below are then 0. */
    const char *problem;
    /** Each output of the net: the probability of a class or label, or a regression's value in the
     *  units of its target. */
    const double *values;
    int64_t value_count;
    /** The likeliest labels, best first, with ties going to the lower one. A name is that of the
     *  class map, or else the number. A regression has none. */
    const int64_t *labels;
    const char *const *names;
    int64_t label_count;
} stk_prediction;

typedef struct stk_predictor_opts {
    size_t struct_size;
    /** The labels to give. By default 1; for several labels, those with a probability above 0.5. */
    int64_t top;
    /** The names of the outputs, in place of the checkpoint's. */
    const stk_classes *classes;
    /** For the iterator, whose `on_bad_sample` is the predictor's own. */
    const stk_iter_opts *iter;
    /* The rest is for stk_predictor_open(). */
    int64_t batch; /**< default 64 */
    /** For what the checkpoint cannot know, such as `root`. */
    const stk_files_opts *files;
    /** For the net. On CUDA, `iter` must name the same device. */
    const stk_plan_opts *plan;
} stk_predictor_opts;

/** Predicts the samples of `count` files or folders, which may lack labels. The checkpoint gives
 *  the model, how to read the files, and the stages. It must come from `stoker-train fit` 1.1 or
 *  later; any other is STK_E_UNSUPPORTED. */
STK_API STK_USE stk_status stk_predictor_open(const char *checkpoint, const char *const *paths,
                                              int64_t count, const stk_predictor_opts *opts,
                                              stk_predictor **predictor, stk_error **error);

/** The same for your own planned net, whose last loss says what its outputs mean, and your own
 *  batches. To get a prediction with a `problem` for a bad sample, let the chain skip it.
 *  `checkpoint` gives the names and the targets' units, and may be NULL. All three are borrowed,
 *  and `net` and `checkpoint` must outlive the predictor. */
STK_API STK_USE stk_status stk_predictor_create(stk_net *net, const stk_checkpoint *checkpoint,
                                                stk_dataset *batches,
                                                const stk_predictor_opts *opts,
                                                stk_predictor **predictor, stk_error **error);

/** A builder, as in dataset.h, for the samples of stk_predictor_create(). A stream's have no other
 *  origin than their number, unless this carries it along in the field `origin`. It adds nothing to
 *  an indexed dataset of one source. */
STK_API STK_USE stk_dataset *stk_ds_keep_origins(stk_dataset *samples);

/** Sets `*prediction` to the next one. Otherwise returns STK_END, or an error, which is final. */
STK_API STK_USE stk_status stk_predictor_next(stk_predictor *predictor,
                                              const stk_prediction **prediction, stk_error **error);

/** The name of an output: that of its class or its target's column, or else its number. NULL past
 *  the last. It lasts as long as the predictor. */
STK_API const char *stk_predictor_output_name(const stk_predictor *predictor, int64_t output);

/** NULL is fine. */
STK_API void stk_predictor_close(stk_predictor *predictor);

STK_END_DECLS
#endif
