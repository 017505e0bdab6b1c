/* A dataset compiled for one iterator: the order, a program of steps for each source, and the
 * columns of a batch. It does not change once it is built. */
#ifndef STOKER_PIPELINE_PLAN_PLAN_H
#define STOKER_PIPELINE_PLAN_PLAN_H

#include <stoker/iter.h>

#include "pipeline/plan/zip.h"

/* Each output of each step is a numbered value. Value 0 is the sample's `index`. */
typedef struct stki_value_plan {
    const stk_field *field;
    const char *name;    /* the field's, until it is renamed */
    int64_t fixed_bytes; /* -1 if the shape varies */
    int32_t writer;      /* the step that makes it */
    int32_t column;      /* the column into whose row it is written directly, or -1 */
    bool is_kept;        /* it is made while preparing, and needed while writing */
    bool is_split;       /* a CUDA kernel finishes it */
} stki_value_plan;

typedef struct stki_step {
    const stki_stage *stage;
    const int32_t *inputs;
    int32_t input_count;
    int32_t first_output;
    int32_t output_count;
    int32_t local; /* which of a worker's local states it uses, or -1 */
    int32_t group; /* where it is counted in the statistics */
    uint64_t salt;
    const stki_zip_side *side; /* NULL unless it lies beneath a zip */
    /* With a cache, the last `cached_count` inputs are not the stage's but the values to keep. */
    stki_cache *cache;
    int32_t cached_count;
    int64_t first_slot; /* of this source's records */
} stki_step;

/* What happens to the samples of one source. Step 0 reads the record. */
typedef struct stki_program {
    const stki_source *source;
    stki_step *steps;
    int32_t step_count;
    int32_t read_count; /* the steps up to the last that reads a record; 1 unless it is a zip */
    /* The steps up to the last that can drop a sample or decide its size. They must run before the
     * sample can be given a row. */
    int32_t prepare_count;
    int32_t last_cache_step; /* or 0 */
    stki_value_plan *values;
    int32_t value_count;
    int32_t *column_values;
    /* Beneath a pack, the value that it takes; the program then has no columns. Otherwise 0. */
    int32_t document_value;

    int32_t policy;        /* STK_BAD_* */
    int32_t covered_count; /* the steps to which the policy applies */
    const stki_order *replacements;
} stki_program;

typedef enum stki_column_kind {
    STKI_COLUMN_FIXED,
    STKI_COLUMN_STACKED, /* varies, but not within a batch */
    STKI_COLUMN_PADDED,
    STKI_COLUMN_RAGGED,
    STKI_COLUMN_OFFSETS /* where the rows of ragged columns start; no sample has it */
} stki_column_kind;

/* One field of a batch. */
typedef struct stki_column {
    stk_field field; /* owned by the plan, since a batch can outlive the dataset */
    stki_column_kind kind;
    int64_t row_bytes;  /* if fixed */
    int32_t partner;    /* of a ragged column, its offsets; of those, their first ragged column */
    int32_t first_axis; /* where its axes start in a list of all columns' axes */
    stki_collation collation;
    /* If set, `field` is the raw bytes from which this kernel makes the batch's field. */
    const stki_finish *finish;
} stki_column;

/* The rest of an epoch that goes on with another global batch, and so starts in the middle of one.
 * Reading a saved state sets it, before any worker runs. */
typedef struct stki_resumed_epoch {
    bool is_set;
    int64_t epoch;
    int64_t length; /* in place of the order's */
    int64_t shift;  /* from this rank's position times the ranks, to the global position */
} stki_resumed_epoch;

typedef struct stki_plan {
    stki_arena arena;
    stk_dataset *dataset;
    stki_schedule schedule;
    uint64_t seed;
    int64_t first_epoch;

    const stki_order *order;
    stki_program *programs;
    int32_t program_count;
    /* The most values in a program, inputs of a step, and axes of an input. */
    int32_t most_values;
    int32_t most_inputs;
    int32_t most_axes;

    stki_column *columns;
    int32_t column_count; /* the first dataset->field_count match the dataset's fields */
    int32_t field_count;
    int32_t axis_count;
    int32_t bucket_column; /* or -1 */
    bool is_fixed;         /* every batch of as many rows has the same layout */
    bool takes_strips;     /* some stage is slow to enter, so tasks are never shorter */
    bool calls_user;       /* in some stage or source */
    /* A position alone gives the row, so nothing is prepared. */
    bool is_direct;
    bool can_read_ahead;
    bool packs;
    bool fetches; /* it reads ahead from a remote source */

    stki_cache **caches;
    int32_t cache_count;
    int64_t cache_budget; /* of them all */

    const stk_dataset *batch_stage; /* or NULL */
    int32_t batch_stage_columns[STKI_BATCH_STAGE_FIELDS];

    const stki_stage **locals; /* the stages that keep state for each worker */
    int32_t local_count;
    const char **groups;
    int32_t group_count;
    int32_t copy_group;
    int32_t batch_stage_group;

    stk_promises promises;
    stki_resumed_epoch resumed;
} stki_plan;

/* `plan` starts zeroed, and needs stki_plan_free() also after a failure. */
stk_status stki_plan_compile(stki_plan *plan, const stk_dataset *dataset, const stk_iter_opts *opts,
                             stki_failure *failure);
void stki_plan_free(stki_plan *plan);

/* The parts of compiling. */
stk_status stki_plan_columns(stki_plan *plan, stki_failure *failure);
stk_status stki_plan_programs(stki_plan *plan, stki_failure *failure);
stk_status stki_plan_finishing(stki_plan *plan, stki_failure *failure);
void stki_plan_promises(stki_plan *plan);

/* The promise `no_elastic` that the plan would have with such holes and such a final shard. */
const char *stki_plan_why_not_elastic(const stki_plan *plan, bool has_holes,
                                      const stki_order *final_shard);

/* The number of the statistics group `name`, which is added if new; -1 with no memory. */
int32_t stki_plan_group(stki_plan *plan, const char *name);

enum {
    STKI_READ_GROUP = 0 /* the first source's */
};

/* Whether the group has a source or a user's callback, which may wait for something. */
bool stki_plan_group_may_wait(const stki_plan *plan, int32_t group);

/* Where the positions of an epoch end; STKI_NO_LIMIT if that is not known. */
static inline int64_t stki_plan_epoch_length(const stki_plan *plan, int64_t epoch)
{
    bool is_resumed = plan->resumed.is_set && epoch == plan->resumed.epoch;
    int64_t length = is_resumed ? plan->resumed.length : stki_order_length(plan->order);
    return length < 0 ? STKI_NO_LIMIT : length;
}

/* The shard that is the last thing done to the order, or NULL. */
const stki_order *stki_plan_final_shard(const stki_plan *plan);

/* Writes where a record of source `number` is from: its path or key, or else its number. */
void stki_plan_describe(const stki_plan *plan, int32_t number, int64_t record,
                        char text[STKI_TEXT_SIZE]);

#endif
