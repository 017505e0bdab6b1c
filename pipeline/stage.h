/* How a stage is described to the pipeline, and what it may do while it runs on a sample. */
#ifndef STOKER_PIPELINE_STAGE_H
#define STOKER_PIPELINE_STAGE_H

#include <stdbool.h>

#include <stoker/call.h>
#include <stoker/dataset.h>

#include "kernels/cuda/finish.h"
#include "lib/base/error.h"
#include "lib/base/random.h"

enum {
    /* It may call stki_call_drop(). */
    STKI_STAGE_DROPS = 1 << 0,
    /* Its inputs leave the sample, even if no output has their name. */
    STKI_STAGE_CONSUMES_INPUTS = 1 << 1,
    /* It also does the work of stki_ds_previous_stage(), which then never runs, and it gets that
     * stage's inputs. Its inputs and outputs must include the names of that stage's. */
    STKI_STAGE_ABSORBS_PREVIOUS = 1 << 2,
    /* stk_call_random() is allowed. */
    STKI_STAGE_RANDOM = 1 << 3,
    /* It runs a user's code, which may sleep. */
    STKI_STAGE_CALLS_USER = 1 << 4,
    /* It adds to a seek index, up to stki_call_index_room(). It must have a `worker_init`. */
    STKI_STAGE_GROWS_INDEX = 1 << 5,
    /* One run serves stk_call_count() samples. */
    STKI_STAGE_TAKES_STRIPS = 1 << 8
};

typedef struct stki_stage {
    /* What it does, such as "flip". It salts the random draws and enters the fingerprint, so it may
     * never change. */
    const char *kind;
    /* What errors and statistics call it, such as "read", "decode" or "augment". */
    const char *name;
    /* A hash, by stki_combine(), of every setting that changes the output. Saved states hold it, so
     * it may never change for the same settings. */
    uint64_t settings;
    uint32_t flags;
    /* Both lists end with NULL, and either may be NULL. They are copied. */
    const char *const *inputs;
    const stk_field *const *outputs;
    /* Unless it is 0, only this many of each list enter the fingerprint. The rest are there for the
     * stages that it absorbs, and fusing must not change a saved state. */
    int32_t own_fields;

    /* What it would like to keep for all its workers together; see stki_call_shared_room(). It
     * must have a `worker_init` then. */
    int64_t shared_bytes;

    /* Shared by all workers of all iterators, so `run` must not change it. */
    void *state;
    /* Gives every output, or fails through stki_call_failure(). */
    stk_status (*run)(stk_call *call, void *state);
    /* These may be NULL. */
    void (*destroy)(void *state);
    stk_status (*worker_init)(void *state, void **local);
    void (*worker_fini)(void *state, void *local);

    /* Describes the last part of making `output`, if a CUDA kernel may do it instead; else returns
     * false. May be NULL. See stki_call_is_split(). */
    bool (*split)(const void *state, const stk_field *output, stki_finish *finish);
} stki_stage;

/* ---- Building. `input` is consumed, and may be NULL or carry an error already. ---- */

/* Adds a stage. It takes over `stage->state`, also when it fails. */
STK_USE stk_dataset *stki_ds_stage(stk_dataset *input, const stki_stage *stage);

/* A dataset that carries the error of `input`, or else `failure`. `builder` is the public
 * function's name without "stk_ds_", or NULL. For a source, `input` is NULL. */
STK_USE stk_dataset *stki_ds_fail(stk_dataset *input, const char *builder,
                                  const stki_failure *failure);

/* Says what may be wrong, for stk_ds_warning(). `dataset` has just been built, or has failed. */
STK_USE stk_dataset *stki_ds_warn(stk_dataset *dataset, const char *format, ...) STKI_PRINTF(2, 3);

/* ---- Questions while building. `input` is borrowed. ---- */

/* The field called `name`. Fails if there is none, listing those that there are, or if `input` is
 * NULL or has failed. Pass the failure to stki_ds_fail(). */
stk_status stki_ds_need_field(const stk_dataset *input, const char *name, const stk_field **field,
                              stki_failure *failure);

/* The stage that a new one would directly follow, if the new one may absorb it; else NULL. */
const stki_stage *stki_ds_previous_stage(const stk_dataset *input);

/* The salt of the next stage of `kind` on top of `input`: from the kind, and from how many of that
 * kind come before. So adding a stage of another kind changes no draws. */
uint64_t stki_ds_next_salt(const stk_dataset *input, const char *kind);

/* ---- Running. The functions of call.h work too. ---- */

/* One field of one sample, row-major. */
typedef struct stki_value {
    void *data;
    const int64_t *shape;
    int64_t row_stride; /* in bytes; 0, for dense, unless it is from stki_call_output_window() */
    const struct stki_region *part; /* NULL, unless it is from stki_call_output_part() */
} stki_value;

/* A cheaper stk_call_input(). */
const stki_value *stki_call_value(const stk_call *call, int32_t index);

/* Where that input of the sample that comes next lies, only to prefetch it; or NULL. */
const void *stki_call_next_data(const stk_call *call, int32_t index);

/* Whether a kernel finishes that output, as `split` offered. It is then stki_finish_row_bytes()
 * bytes, from which the kernel makes the very same result. */
bool stki_call_is_split(const stk_call *call, int32_t index);

/* Where to describe a failure. The pipeline adds the stage and the sample's origin. */
stki_failure *stki_call_failure(stk_call *call);

/* The random sequence of this sample for `salt`, for a stage that does the work of several. */
stki_random stki_call_random_for(const stk_call *call, uint64_t salt);

/* Gives an output without copying it. `data` is aligned for the type, and either lasts as long as
 * the stage's state or comes from stki_call_output_space(); never from an input or scratch. `shape`
 * is copied, and may be NULL if it is fixed. */
stk_status stki_call_output_view(stk_call *call, int32_t index, const void *data,
                                 const int64_t *shape);

/* The same for a part of an image. Only the stage on pixels reads that, so it must come next. */
stk_status stki_call_output_window(stk_call *call, int32_t index, const void *data,
                                   const int64_t *shape, int64_t row_stride);

/* The same for an image of which `data` holds only `part`, which lives as long as `data`. Only the
 * stage on pixels reads that. */
stk_status stki_call_output_part(stk_call *call, int32_t index, const void *data,
                                 const int64_t *shape, const struct stki_region *part);

/* Calls `visit` for each input of a later stage that is this output. During it, `call` gives that
 * stage's draws. Returns false as soon as `visit` does, and if the batch gets the output too. */
bool stki_call_visit_readers(stk_call *call, int32_t index,
                             bool (*visit)(stk_call *call, const stki_stage *stage, int32_t input,
                                           void *context),
                             void *context);

/* Memory for stki_call_output_view(), when only an upper bound of the size is known at first. NULL
 * means that the call has failed, with STK_E_NOMEM. */
void *stki_call_output_space(stk_call *call, int32_t index, size_t bytes);

/* Counts memory that the stage is about to allocate by itself against the memory limit, until it
 * has finished this sample. It may wait for room, so it takes that for the output in the same step:
 * workers that each held half of their needs would wait for one another. */
stk_status stki_call_reserve(stk_call *call, size_t own_bytes, size_t output_bytes);

/* How much a worker may keep for the stage between samples, given the memory limit. */
size_t stki_call_kept_memory(const stk_call *call);

/* The part of the memory limit that is set aside for a seek index. */
int64_t stki_call_index_room(const stk_call *call);

/* The part of `shared_bytes` that the memory limit allows. */
int64_t stki_call_shared_room(const stk_call *call);

/* Drops the sample, which needs no outputs then. */
void stki_call_drop(stk_call *call);

#endif
