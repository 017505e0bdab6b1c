/* Predictions as rows of CSV, and as JSON. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_PREDICT_OUTPUT_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_PREDICT_OUTPUT_H

#include <stoker/predict.h>

#include "bench/programs/common/json.h"
#include "bench/programs/stoker-train/job.h"

/* How such a file starts. */
#define PREDICTIONS_SIGNATURE "origin,"

void predictions_put_header(FILE *stream, const train_job *job, const stk_predictor *predictor);
void predictions_put_row(FILE *stream, const train_job *job, const stk_prediction *prediction);

/* Adds an object to the list that is open. */
void predictions_put_json(json_writer *json, const train_job *job,
                          const stk_prediction *prediction);

#endif
