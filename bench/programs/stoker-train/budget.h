/* One budget of threads. The loader's tuner takes what keeps the engine fed, and the engine leaves
 * it as many cores as that work comes to. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_BUDGET_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_BUDGET_H

#include <stoker/net.h>

typedef struct thread_budget {
    stk_net *net;
    int32_t total;
    int32_t engine; /* its threads now */
    double engine_core_seconds;
    int64_t rows;
    double next_review;
} thread_budget;

thread_budget budget_start(stk_net *net, int32_t total);

/* The most cores that the loader may keep busy. */
int32_t budget_for_loader(int32_t total);

/* Call it after the engine has worked on `batch` from `started`, by cli_now(). */
void budget_charge(thread_budget *budget, stk_iter *iter, const stk_batch *batch, double started);

#endif
