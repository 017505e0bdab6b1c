/* --report: a run, and the tuning that led to it, as one HTML page. */
#ifndef STOKER_BENCH_PROGRAMS_PIPEBENCH_PAGE_H
#define STOKER_BENCH_PROGRAMS_PIPEBENCH_PAGE_H

#include "bench/programs/pipebench/tune.h"

/* `drawn` and `tuned` may be NULL. Returns 0, or an exit status after printing why. */
int page_write(const bench_job *job, const cli_measurement *measured, const timeline *drawn,
               const tuning *tuned);

#endif
