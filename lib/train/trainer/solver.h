/* From a trainer's options to the constants of each update. */
#ifndef STOKER_TRAIN_SOLVER_H
#define STOKER_TRAIN_SOLVER_H

#include <stoker/train.h>

#include "kernels/solver/solver.h"
#include "lib/base/error.h"

/* Checks `opts`, and replaces its zeros by the defaults. The rest take settled options. */
stk_status stki_solver_settle(stk_trainer_opts *opts, stki_failure *failure);

stki_update_rule stki_solver_rule(const stk_trainer_opts *opts);

/* For the update that follows `updates` others, on gradients that are sums over `rows`. */
double stki_solver_rate(const stk_trainer_opts *opts, int64_t updates);
stki_update stki_solver_update(const stk_trainer_opts *opts, int64_t updates, int64_t rows);

#endif
