/* A small built-in model with its trainer and a pipeline of random rows, on either back end. */
#ifndef STOKER_TESTS_CUDA_TRAIN_SESSION_H
#define STOKER_TESTS_CUDA_TRAIN_SESSION_H

#include <stoker/train.h>

#include "tests/cuda-sim/train/compare.h"

enum {
    SESSION_BATCH = 4,
    SESSION_CLASSES = 7,
    SESSION_RECORDS = 15 /* so that an epoch ends with a short batch */
};

typedef struct session_spec {
    const char *model;
    int64_t shape[3];
    int32_t ndim;
    bool has_lengths;
    stk_trainer_opts solver;
    uint64_t flags;
    uint64_t seed;      /* of the weights and of dropout */
    int64_t nan_record; /* unless 0, this one holds NaN */
    int64_t bad_record; /* unless 0, this one has no class */
} session_spec;

typedef struct session {
    const session_spec *spec;
    int32_t device;
    stk_net *net;
    stk_trainer *trainer;
    stk_iter *iter;
} session;

/* On CUDA, with the last of the devices. Close it also after a failure. */
stk_status session_try(const session_spec *spec, int32_t device, session *opened);
session session_open(const session_spec *spec, int32_t device);
void session_close(session *self);

stk_iter *session_iterate(const session *self, int64_t epochs);

/* A step on the next batch. */
stk_status session_step(session *self, stk_error **error);
void session_train(session *self, int steps);

/* A net on the CPU that holds the weights which a session starts with. */
stk_net *session_first_weights(const session_spec *spec);

/* The distance between the two nets' tensor, as a share of how far the expected one is from that of
 * `start`, a net on the CPU. Infinite if it has not moved, or is NaN. */
double moves_apart(const session *got, const session *expected, const stk_net *start,
                   int32_t index);

/* Each tensor must have moved as the other net's has, to within that share of the move. */
void expect_same_moves(const session *got, const session *expected, double tolerance);

#endif
