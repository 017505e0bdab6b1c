/* Predictors from the inside. */
#ifndef STOKER_TRAIN_PREDICTOR_H
#define STOKER_TRAIN_PREDICTOR_H

#include <stdbool.h>

#include <stoker/predict.h>

#include "lib/base/arena.h"

/* Settings that stoker-train leaves in a checkpoint. docs/prediction.md describes them. */
#define STKI_SETTING_PREDICTOR "predictor"
#define STKI_SETTING_TARGETS "fitted-targets"
#define STKI_SETTING_OUTPUT_NAMES "output-names"

/* What stk_predictor_open() has made for itself. */
typedef struct stki_stored_model stki_stored_model;

typedef enum stki_output_kind {
    STKI_ONE_CLASS,
    STKI_SEVERAL_LABELS,
    STKI_TARGETS
} stki_output_kind;

struct stk_predictor {
    stki_arena arena;
    stki_stored_model *stored; /* NULL if the net is the caller's */
    stk_net *net;
    stk_dataset *batches;
    stk_iter *iter;
    stki_output_kind kind;
    int64_t top;
    int64_t width;
    const char **output_names;
    double *means;
    double *deviations;

    /* The batch at hand: the net's outputs, and the record of each row. */
    float *scores;
    int64_t *records;
    char *origins; /* NULL unless the batches have them */
    int64_t rows;
    int64_t next_row;
    /* Samples that the iterator has skipped. Each waits for its place among the rows. */
    stk_error **skipped;
    size_t skipped_count;
    size_t skipped_capacity;
    size_t next_skipped;
    /* STK_END or an error, once the iterator has given its last batch. */
    stk_status end;
    stk_error *error;

    stk_prediction prediction;
    double *values;
    int64_t *labels;
    const char **names;
    char origin[STKI_TEXT_SIZE];
};

/* Sets up a zeroed predictor. Close it also after a failure. */
stk_status stki_predictor_start(stk_predictor *predictor, stk_net *net,
                                const stk_checkpoint *checkpoint, stk_dataset *batches,
                                const stk_predictor_opts *opts, stki_failure *failure);

/* Ends either way of making one: gives it to the caller, or closes it. */
stk_status stki_predictor_hand_over(stk_predictor *made, stk_status status,
                                    const stki_failure *failure, stk_predictor **predictor,
                                    stk_error **error);

/* Sets `*net` to one that is planned for texts as long as the batch's. */
stk_status stki_stored_model_fit(stki_stored_model *model, const stk_batch *batch, stk_net **net,
                                 stki_failure *failure);
void stki_stored_model_free(stki_stored_model *model);

#endif
