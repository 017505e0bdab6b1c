/* Drawing samples by weight. The builders follow the rules of dataset.h. Each gives an indexed
 * dataset of `length` samples an epoch, new in each epoch, that can be sharded and resumed like any
 * other. A `length` of 0 means as many as the inputs have. */
#ifndef STOKER_SAMPLING_H
#define STOKER_SAMPLING_H

#include <stoker/dataset.h>

STK_BEGIN_DECLS

/** Draws with replacement, position i in proportion to `weights[i]`; `count` must be the dataset's
 *  length. It must come before any shuffle, and needs none after it. */
STK_API STK_USE stk_dataset *stk_ds_sample_weighted(stk_dataset *dataset, const double *weights,
                                                    int64_t count, int64_t length,
                                                    const stk_shuffle_opts *opts);

/** The same with weights that make every class equally likely. The labels are those that the source
 *  stores, which must be a file source or arrays with an integer field "label". */
STK_API STK_USE stk_dataset *stk_ds_sample_balanced(stk_dataset *dataset, int64_t length,
                                                    const stk_shuffle_opts *opts);

/** Shuffles together `count` finite, indexed datasets with the same fields, each with a share of
 *  the epoch in proportion to its weight. A dataset's samples recur only once all have been used.
 *  Consumes all of `datasets`. */
STK_API STK_USE stk_dataset *stk_ds_mix(stk_dataset *const *datasets, const double *weights,
                                        int32_t count, int64_t length,
                                        const stk_shuffle_opts *opts);

STK_END_DECLS
#endif
