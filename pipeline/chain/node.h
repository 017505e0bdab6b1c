/* A dataset is the top node of an immutable tree. Builders check everything that they can, so a
 * node that has not failed is known to be valid. */
#ifndef STOKER_PIPELINE_CHAIN_NODE_H
#define STOKER_PIPELINE_CHAIN_NODE_H

#include <stdatomic.h>

#include "lib/base/arena.h"
#include "lib/base/arith.h"
#include "pipeline/cache/table.h"
#include "pipeline/chain/definition.h"
#include "pipeline/source.h"

#define STKI_INDEX_FIELD "index"

typedef enum stki_node_kind {
    STKI_NODE_FAILED,
    STKI_NODE_SOURCE,
    STKI_NODE_STAGE,
    STKI_NODE_SELECT,
    /* Gives the field `source.stage.inputs[0]` the name of `fields[index]`. */
    STKI_NODE_RENAME,
    STKI_NODE_POLICY,
    STKI_NODE_COLLATE,
    /* Changes only the schedule: batch, prefetch, and a take, skip or repeat that counts survivors
     * or batches instead of positions. */
    STKI_NODE_SCHEDULE,
    STKI_NODE_BATCH_STAGE,
    STKI_NODE_SHUFFLE,
    STKI_NODE_WINDOW,
    STKI_NODE_REPEAT,
    STKI_NODE_TAKE,
    STKI_NODE_SKIP,
    STKI_NODE_SPLIT,
    STKI_NODE_CONCAT,
    STKI_NODE_SHARD,
    STKI_NODE_WEIGHTED,
    /* Gives each position `count` times running, each time in a pass of its own. */
    STKI_NODE_COPIES,
    /* A stream of rows, made from the samples of its input. To later stages it is a source. */
    STKI_NODE_PACK,
    /* A stream that takes turns between `input` and `second`. */
    STKI_NODE_BLEND
} stki_node_kind;

/* What is done to the survivors of the order, serially: in each epoch, pass over `skip` of them and
 * put the next `take` into batches. */
typedef struct stki_schedule {
    int64_t skip;
    int64_t take;
    int64_t epochs;
    int64_t batch_size; /* 0 until the chain is batched */
    int64_t batch_limit;
    int64_t prefetch;
    const char *bucket_field;
    int64_t bucket_batches;
    int64_t bucket_budget;
    int32_t tail;
    bool counts_survivors;
    bool repeated;
    bool batches_span_epochs;
} stki_schedule;

/* What holds for a node and all beneath it. */
typedef struct stki_traits {
    int64_t positions; /* holes and padding included, or STK_LENGTH_* */
    int64_t records;   /* of all the indexed sources */
    int32_t source_count;
    int32_t zips; /* in one chain with no concat */
    int32_t depth;
    bool is_stream;
    bool has_holes;
    bool has_padding;
    bool has_policy;
    bool has_groups;   /* some source has; see stki_record_groups */
    bool is_reordered; /* which record is where depends on the epoch, or records recur */
    /* A stream whose saved state is the same on every rank of a final shard. Saved states of
     * streams that neither pack nor blend have another layout. */
    bool is_elastic_stream;
} stki_traits;

/* How the rows of a field whose shape varies are joined. */
typedef struct stki_collation {
    const char *field;
    const char *offsets_field; /* ragged: rows end to end, and this field says where each starts */
    int64_t multiple;          /* padded: the first axis is rounded up to this */
    unsigned char fill[8];     /* padded: one element */
} stki_collation;

enum {
    STKI_LONGEST_ROW = 1 << 24 /* of tokens */
};

typedef struct stki_packing {
    const char *field;
    int64_t length;
    int64_t window;
    int32_t method;    /* STK_PACK_* */
    int32_t end_token; /* or negative */
    int32_t pad_token;
} stki_packing;

/* A blend of many is a chain of nodes, each of which adds one part as its `second`. */
typedef struct stki_blending {
    int64_t phase_count;
    const int64_t *starts;
    /* For each phase: the weights of `second`, and of all that `input` has. */
    const double *own;
    const double *earlier;
    bool interpolates;
    bool continues; /* `input` is such a node of the same blend */
} stki_blending;

/* Work on a whole batch, once its rows are written. */
typedef struct stki_batch_stage {
    const char *kind;
    const char *const *fields;
    /* `tensors` matches `fields`. If the first `is_unfinished`, a GPU is yet to finish its rows,
     * and the stage must end each valid one with a stki_mixture. */
    void (*run)(const void *settings, const stk_tensor *tensors, bool is_unfinished,
                int64_t valid_rows, stki_random *random);
    const void *settings;
} stki_batch_stage;

enum {
    STKI_BATCH_STAGE_FIELDS = 5
};

struct stk_dataset {
    atomic_llong references;
    stki_node_kind kind;
    /* Holds all that the node points to, except what it shares with the nodes beneath it. */
    stki_arena arena;
    stk_error *error;
    stk_dataset *input;
    stk_dataset *second; /* what concat appends */
    /* Of a zip, which is a source and has no input; see plan/zip.h. */
    stk_dataset *sides[2];
    /* Only on the top node of those that one builder added. */
    stki_invocation invocation;

    const stk_field *fields;
    int32_t field_count;
    const char *const *warnings; /* of the whole tree */
    int32_t warning_count;
    stki_traits traits;
    stki_schedule schedule;
    /* What this node adds to the chain's fingerprint; 0 if it does not change the output. */
    uint64_t settings;

    stki_source source; /* a stage uses only `source.stage` */
    int32_t input_count;
    int32_t output_count;
    uint64_t salt;
    stki_cache *cache; /* of a stage, or NULL */

    int64_t count; /* epochs, window, samples, shards or attempts */
    int64_t index; /* of the shard, or where a split starts */
    int32_t mode;  /* STK_TAIL_* or STK_BAD_* */
    const int64_t *cumulative_weights;
    const stki_record_groups *groups; /* of a shuffle that goes by them */
    stki_collation collation;
    stki_batch_stage batch_stage;
    stki_packing packing;
    stki_blending blending;
};

/* A dataset that carries `failure`. Both names may be NULL. */
STK_USE stk_dataset *stki_ds_failed(const char *origin, const char *builder,
                                    const stki_failure *failure);

/* Fails if `input` is NULL or has failed. Pass the failure to stki_ds_fail(). */
stk_status stki_node_check(const stk_dataset *input, stki_failure *failure);

/* The same, and also if `input` is batched. */
stk_status stki_node_check_samples(const stk_dataset *input, stki_failure *failure);

/* Puts a new node on top of `*dataset`, which for a source is NULL. It starts with its input's
 * fields, traits and schedule. After a failure, pass `*dataset` to stki_ds_fail(). */
stk_status stki_node_push(stk_dataset **dataset, stki_node_kind kind, stki_failure *failure);

/* Copies `text`, unless the node has that warning already. */
stk_status stki_node_add_warning(stk_dataset *node, const char *text, stki_failure *failure);

/* The latest collation of `field`, or NULL. */
const stki_collation *stki_node_collation(const stk_dataset *node, const char *field);

/* Whether a filter leaves holes among the positions. A pack closes those beneath it. */
bool stki_node_has_filter(const stk_dataset *node);

/* Whether a pack's documents end, and are shared among ranks. */
bool stki_pack_is_uneven(const stk_dataset *pack);

/* Makes `node` give the outputs of `stage`, which runs nothing, and no other field. */
stk_status stki_node_become_source(stk_dataset *node, const stki_stage *stage,
                                   stki_failure *failure);

/* Adds a stage even to a batched dataset, for a batch stage that needs extra fields. */
STK_USE stk_dataset *stki_node_add_stage(stk_dataset *input, const stki_stage *stage);

#endif
