/* Stages for tables that are fitted on a training set: filling missing values, standardising, and
 * encoding categories. docs/tables.md has the rules. Everything here is available since 1.1.
 *
 *     train = stk_from_path("train.csv", STK_OPTS(stk_files_opts, .raw_cells = 1));
 *     like = stk_ds_files_opts(train);
 *     valid = stk_from_path("valid.csv", STK_OPTS(stk_files_opts, .like = like));
 *     status = stk_fitted_build(train, NULL, &fitted, &error);
 *     train = stk_ds_apply_fitted(train, fitted);
 *     valid = stk_ds_apply_fitted(valid, fitted);
 */
#ifndef STOKER_FITTED_H
#define STOKER_FITTED_H

#include <stoker/core.h>

STK_BEGIN_DECLS

/** The stages `fill_missing`, `standardize` and `one_hot`, with what was learnt for them. It never
 *  changes, and any thread may read it. */
typedef struct stk_fitted stk_fitted;

/** The steps, which run in this order. */
enum {
    STK_FIT_FILL_MISSING = 1, /**< replace NaN and infinities */
    STK_FIT_STANDARDIZE = 2, /**< to f32 with mean 0 and deviation 1; sparse rows are only scaled */
    STK_FIT_ONE_HOT = 4      /**< append a 0 or 1 for each category */
};

enum {
    STK_FILL_MEAN = 1,
    STK_FILL_MEDIAN = 2 /**< holds all the numbers in memory while it is fitted */
};

typedef struct stk_fitted_opts {
    size_t struct_size;
    /** STK_FIT_*. By default, all that the fields call for. */
    uint64_t steps;
    /** The field of numbers, to which categories are appended too. Default "data". Sparse rows are
     *  the fields NAME_values and NAME_indices. */
    const char *field;
    /** The fields that hold categories, as texts or integers. It ends with NULL. By default, all
     *  text fields, such as a table's `words`. */
    const char *const *category_fields;
    /** A field of regression targets, such as "label", to standardise too. By default, none. */
    const char *target;
    /** STK_FILL_*. By default, the mean. */
    int32_t fill;
    /** A column keeps so many of its commonest categories. By default 256, and a column whose
     *  values seldom recur, as names and ids, is left out. */
    int32_t max_categories;
    /** Workers that read the dataset, as in stk_iter_opts. The result does not depend on it. */
    int64_t threads;
} stk_fitted_opts;

/* Functions with an `error` set it on failure, unless it is NULL; free it with stk_error_free(). */

/** Reads all of `dataset` once, and fits the steps. `dataset` is borrowed, and must be finite and
 *  not batched. Fit before any shard, so that all ranks learn the same. A bad sample is an error
 *  unless the dataset has a policy for it. */
STK_API STK_USE stk_status stk_fitted_build(stk_dataset *dataset, const stk_fitted_opts *opts,
                                            stk_fitted **fitted, stk_error **error);

/** Adds the stages, as a builder of dataset.h does. The target's is passed over if `dataset` lacks
 *  that field. `fitted` is borrowed, and may be freed at once. */
STK_API STK_USE stk_dataset *stk_ds_apply_fitted(stk_dataset *dataset, const stk_fitted *fitted);

/** The saved form: a pipeline file with no source, on one line of ASCII. It lasts as long as
 *  `fitted`. */
STK_API const char *stk_fitted_json(const stk_fitted *fitted);

/** Reads that form. Any stage but the three is refused. */
STK_API STK_USE stk_status stk_fitted_from_json(const char *json, stk_fitted **fitted,
                                                stk_error **error);

/** Gives what number `index` of `field` is standardised with, so that a prediction `y` stands for
 *  `y * stddev + mean`. Returns 0, with a mean of 0 and a deviation of 1, if it is not. */
STK_API int32_t stk_fitted_scale(const stk_fitted *fitted, const char *field, int64_t index,
                                 double *mean, double *stddev);

/** What fitting did, and what deserves a look: from index 0, with NULL past the last. They last as
 *  long as `fitted`, and are not saved. */
STK_API const char *stk_fitted_note(const stk_fitted *fitted, int64_t index);
STK_API const char *stk_fitted_warning(const stk_fitted *fitted, int64_t index);

/** NULL is fine. */
STK_API void stk_fitted_free(stk_fitted *fitted);

/** A quick look at the scales of a dense `field`, which has `count` numbers: writes the mean and
 *  the standard deviation of each. Either array may be NULL. It reads up to `samples` samples, from
 *  all over a dataset that is indexed. Bad samples, NaN and infinities are passed over, and a
 *  constant has the deviation 0. `dataset` is borrowed, and must not be batched. */
STK_API STK_USE stk_status stk_ds_spread(stk_dataset *dataset, const char *field, int64_t samples,
                                         double *means, double *stddevs, int64_t count,
                                         stk_error **error);

STK_END_DECLS
#endif
