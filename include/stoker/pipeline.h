/* Pipelines as JSON, and a registry through which they can name your own stages. The format is in
 * docs/pipelines.md. Everything here is available since 1.1. */
#ifndef STOKER_PIPELINE_H
#define STOKER_PIPELINE_H

#include <stoker/core.h>
#include <stoker/files.h>
#include <stoker/image.h>
#include <stoker/text.h>

STK_BEGIN_DECLS

/* ---- Your own sources and stages ---- */

/** Sources and stages beyond the built-in ones. Once it is filled, any threads may share it. */
typedef struct stk_registry stk_registry;

/** The type of a parameter, and of the member that gets it. */
enum {
    STK_PARAM_INTEGER = 1, /**< int64_t */
    STK_PARAM_NUMBER = 2,  /**< double */
    STK_PARAM_BOOLEAN = 3, /**< int32_t */
    STK_PARAM_TEXT = 4,    /**< const char * */
    STK_PARAM_TEXTS = 5    /**< const char *const *, which ends with NULL */
};

typedef struct stk_param {
    size_t struct_size;
    const char *name;
    const char *help;
    size_t offset; /**< of its member in the stage's struct of arguments */
    int32_t type;  /**< STK_PARAM_* */
    int32_t is_required;
    /** The default of a number or boolean, and that of a text. */
    double number;
    const char *text;
    /** The range of a number, if `most` is greater than `least`. */
    double least;
    double most;
} stk_param;

enum {
    STK_STAGE_SOURCE = 1 /**< it starts a pipeline, and so gets no dataset */
};

typedef struct stk_stage_def {
    size_t struct_size;
    const char *name;
    const char *help;
    /** Ends with NULL, and may be NULL. */
    const stk_param *const *params;
    size_t arguments_size;
    /** Adds to `dataset` as any builder does, with stk_ds_map() for example. `arguments` and its
     *  texts last only for the call. To refuse them, return stk_ds_refuse(). */
    stk_dataset *(*build)(stk_dataset *dataset, const void *arguments, void *user);
    /** Borrowed for as long as the registry is used to build. */
    void *user;
    uint64_t flags; /**< STK_STAGE_* */
} stk_stage_def;

/** Makes an empty registry. */
STK_API STK_USE stk_status stk_registry_create(stk_registry **registry, stk_error **error);

/** Copies `stage`. Names are made of letters, digits, "_" and ".". One that a later release gives
 *  to a built-in stage goes on meaning yours. */
STK_API STK_USE stk_status stk_registry_add(stk_registry *registry, const stk_stage_def *stage,
                                            stk_error **error);

/** Gives up the caller's reference; datasets that were built with it keep their own. NULL is fine.
 */
STK_API void stk_registry_release(stk_registry *registry);

/** For a builder of your own: consumes `dataset`, which may be NULL, and gives one that has failed
 *  with `status` and `cause`. */
STK_API STK_USE stk_dataset *stk_ds_refuse(stk_dataset *dataset, stk_status status,
                                           const char *cause);

/* ---- From JSON. These are builders, under the rules of dataset.h. They never load code. ---- */

typedef struct stk_json_opts {
    size_t struct_size;
    const stk_registry *registry;
    /** What errors call the text. */
    const char *name;
    /** The index for the stages that ask for one. By default each gets a new one. */
    stk_seek_index *seek_index;
    /** If `world_size` is set, the result goes through stk_ds_for_rank(), so that all ranks can
     * use one file. */
    int64_t rank;
    int64_t world_size;
    /** The vocabulary of the stages that have "vocab": true. */
    const stk_vocab *vocab;
    /** For every `files` source, as in stk_files_opts: so a validation set's file is read as the
     *  training set was. */
    const stk_files_opts *like;
    /** Borrowed, and ends with NULL. Where a stage takes a pipeline, as concat does, the text may
     *  have a number from 0 in this list: so it can join datasets that JSON cannot describe. */
    stk_dataset *const *datasets;
} stk_json_opts;

/** Builds the pipeline that `json` describes, in the form of a pipeline file. */
STK_API STK_USE stk_dataset *stk_ds_from_json(const char *json, const stk_json_opts *opts);

/** The same for the file at `path`. */
STK_API STK_USE stk_dataset *stk_ds_from_json_file(const char *path, const stk_json_opts *opts);

/** Adds one stage, such as {"stage": "invert"}, or a list of them. */
STK_API STK_USE stk_dataset *stk_ds_apply_json(stk_dataset *dataset, const char *json,
                                               const stk_json_opts *opts);

/* ---- To JSON. Free the text with stk_json_free(), and an error with stk_error_free(). ---- */

/** The pipeline file of `dataset`, which is borrowed. Fails with STK_E_UNSUPPORTED if the chain has
 *  arrays or a callback that no registered stage added. */
STK_API STK_USE stk_status stk_ds_to_json(const stk_dataset *dataset, char **json,
                                          stk_error **error);

/** Every source and stage, with its parameters and their defaults. `registry` may be NULL. Where a
 *  stage has "scoring", that says whether a chain for validation has it too: "kept", "left_out", or
 *  "kept_if_fixed" for one that is left out if it draws an amount from a range. */
STK_API STK_USE stk_status stk_stages_to_json(const stk_registry *registry, char **json,
                                              stk_error **error);

/** NULL is fine. */
STK_API void stk_json_free(char *json);

STK_END_DECLS
#endif
