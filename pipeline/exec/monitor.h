/* The one lock of an executor, and the conditions that its threads sleep on. The lock guards all in
 * the executor's parts that is not atomic, constant or marked otherwise. It is taken about once a
 * task, and tasks are sized by time, so it stays cheap however small the samples are. */
#ifndef STOKER_PIPELINE_EXEC_MONITOR_H
#define STOKER_PIPELINE_EXEC_MONITOR_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

typedef struct stki_monitor {
    pthread_mutex_t lock;
    pthread_cond_t workers_wake;
    pthread_cond_t consumer_wakes;
    pthread_cond_t parked_wake; /* for workers beyond the present count */
    int sleeping_workers;
    bool is_inline; /* the consumer does the work */
    atomic_bool is_cancelled;
    pid_t process;
} stki_monitor;

/* There may be new work. Needs the lock. */
static inline void stki_wake_worker(stki_monitor *monitor)
{
    if (monitor->sleeping_workers > 0) {
        pthread_cond_signal(&monitor->workers_wake);
    } else if (monitor->is_inline) {
        pthread_cond_broadcast(&monitor->consumer_wakes);
    }
}

static inline bool stki_is_cancelled(const stki_monitor *monitor)
{
    return atomic_load_explicit(&monitor->is_cancelled, memory_order_relaxed);
}

/* In the child of a fork the workers do not exist, and the lock may be taken for good. */
static inline bool stki_has_forked(const stki_monitor *monitor)
{
    return getpid() != monitor->process;
}

#endif
