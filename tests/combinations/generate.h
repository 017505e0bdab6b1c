/* Draws pipelines that the library accepts. */
#ifndef STOKER_TESTS_COMBINATIONS_GENERATE_H
#define STOKER_TESTS_COMBINATIONS_GENERATE_H

#include "lib/base/random.h"
#include "tests/combinations/scratch.h"

/* Each is a list of stages. */
typedef struct pipeline {
    json_t *samples;
    /* `batch`, and the stages that count batches. */
    json_t *batches;
    /* The same, maybe with buckets or a stage that mixes rows, which the reference lacks. */
    json_t *richer_batches;
} pipeline;

/* Unless `outline` is negative, the pipeline starts with one of `outline_templates`, in turn. */
pipeline generate(stki_random *random, int64_t outline);

#endif
