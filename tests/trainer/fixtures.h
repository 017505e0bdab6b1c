/* A small problem that a small net can learn: which of three clusters a point is from. */
#ifndef STOKER_TESTS_TRAINER_FIXTURES_H
#define STOKER_TESTS_TRAINER_FIXTURES_H

#include <stoker/train.h>

#include "tests/support/support.h"

enum {
    POINTS = 50,
    FEATURES = 4,
    CLUSTERS = 3
};

/* With `poisoned` from 0, that point holds a NaN. */
stk_dataset *points(int64_t poisoned);

/* Shuffled batches without end, on the caller's thread. */
stk_iter *open_points(int64_t batch, const void *position, size_t position_size);

/* Planned for all the points at once. With `is_noisy`, it has batch norm and dropout. */
stk_net *small_net(int64_t hidden, bool is_noisy, int32_t threads);

stk_trainer *new_trainer(stk_net *net, const stk_trainer_opts *opts);
void train_steps(stk_trainer *trainer, stk_iter *iter, int steps);

/* Fails unless `*error` is as described, and frees it. */
void take_error(stk_status status, stk_error **error, stk_status expected, const char *text);

#endif
