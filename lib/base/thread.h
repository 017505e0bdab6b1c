/* Threads that stay out of the host program's way. */
#ifndef STOKER_BASE_THREAD_H
#define STOKER_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>

#include "lib/base/error.h"

#define STKI_NO_DEADLINE INT64_MAX

/* The thread blocks asynchronous signals, so the program's handlers run on the program's threads.
 * `name` has at most 15 characters. */
stk_status stki_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                             void *argument, stki_failure *failure);

/* A condition variable that measures deadlines by stki_now_ns(). */
void stki_condition_init(pthread_cond_t *condition);

/* Returns false once the deadline has passed. */
bool stki_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns);

#endif
