/* What the kernel says of a worker's time, which tells computing from waiting. */
#ifndef STOKER_PIPELINE_OBSERVE_USAGE_H
#define STOKER_PIPELINE_OBSERVE_USAGE_H

#include <stdint.h>

typedef struct stki_usage {
    int64_t busy_ns; /* in tasks, by the wall clock */
    int64_t cpu_ns;
    int64_t queued_ns; /* able to run, but with no core free */
    int64_t storage_bytes;
} stki_usage;

/* Belongs to one worker. */
typedef struct stki_usage_meter {
    stki_usage last; /* the thread's totals at the last reading */
    int64_t busy_ns; /* since then */
    int64_t period_ns;
} stki_usage_meter;

/* Starts over from the calling thread's present totals. */
void stki_usage_start(stki_usage_meter *meter);

/* Counts a task of the calling thread. Gives what it has used since the last reading, or zeros if a
 * reading is not worth its cost yet. */
stki_usage stki_usage_after_task(stki_usage_meter *meter, int64_t busy_ns);

/* The CPU time of all threads of the process. */
int64_t stki_usage_process_ns(void);

void stki_usage_add(stki_usage *sum, const stki_usage *part, int sign);

/* The share of the time in tasks, less any wait for a core, that went to sleeping. */
double stki_usage_blocked_share(const stki_usage *usage);

#endif
