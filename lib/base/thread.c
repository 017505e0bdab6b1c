#include "lib/base/thread.h"

#include <errno.h>
#include <signal.h>

#include "lib/base/clock.h"

stk_status stki_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                             void *argument, stki_failure *failure)
{
    sigset_t blocked;
    sigset_t original;
    sigfillset(&blocked);
    /* A fault in a callback must still reach the program's crash handler, and a profiler's ticks
     * must still land where the time goes. */
    static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF};
    for (size_t index = 0; index < sizeof synchronous / sizeof *synchronous; index++) {
        sigdelset(&blocked, synchronous[index]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &original);
    int result = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    if (result != 0) {
        stki_failure_set(failure, STK_E_NOMEM, result, "cannot start a thread");
        return STK_E_NOMEM;
    }
    pthread_setname_np(*thread, name);
    return STK_OK;
}

void stki_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool stki_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns)
{
    if (deadline_ns == STKI_NO_DEADLINE) {
        pthread_cond_wait(condition, mutex);
        return true;
    }
    struct timespec deadline = {deadline_ns / STKI_NS_PER_SECOND, deadline_ns % STKI_NS_PER_SECOND};
    return pthread_cond_timedwait(condition, mutex, &deadline) != ETIMEDOUT;
}
