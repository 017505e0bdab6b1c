/* Where each rank's time went, and which of them held the others up. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_RANKS_REPORT_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_RANKS_REPORT_H

#include "bench/programs/common/json.h"
#include "bench/programs/common/terminal.h"

enum {
    HOST_NAME_SIZE = 65
};

typedef struct rank_figures {
    char host[HOST_NAME_SIZE];
    cli_text device;
    int64_t threads;
    int64_t samples;
    int64_t bad_samples;
    double seconds;
    double stall;
    double stall_seconds;
    double compute_seconds;
    double communication_seconds; /* waiting for the others included */
    uint64_t weights_digest;
    uint64_t data_digest;
} rank_figures;

/* Samples are summed, as are the digests of the data; the time is the longest. */
rank_figures ranks_total(const rank_figures *all, int32_t count);

/* `reduction` is that of stk_progress. */
void ranks_print(const rank_figures *all, int32_t count, const char *reduction);
void ranks_print_json(const rank_figures *all, int32_t count, const char *reduction,
                      json_writer *json);

#endif
