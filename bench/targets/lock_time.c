/* Preloaded into a program, this prints the share of its CPU time in which it held any mutex. That
 * is the serial share: with n cores, the lock is busy for n times as much of the wall time. The
 * clock's own cost is counted too, so the figure is an upper bound. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

static atomic_llong held_ns;
static _Thread_local long long taken_ns;

static long long read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void let_go(void)
{
    held_ns += taken_ns ? read_clock(CLOCK_MONOTONIC) - taken_ns : 0;
    taken_ns = 0;
}

static int take(int result)
{
    taken_ns = read_clock(CLOCK_MONOTONIC);
    return result;
}

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define FIND_REAL(name)                                                                            \
    static __typeof__(name) *real;                                                                 \
    real = real ? real : (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    FIND_REAL(pthread_mutex_lock);
    return take(real(mutex));
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    FIND_REAL(pthread_mutex_unlock);
    let_go();
    return real(mutex);
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    FIND_REAL(pthread_cond_wait);
    let_go();
    return take(real(condition, mutex));
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           const struct timespec *deadline)
{
    FIND_REAL(pthread_cond_timedwait);
    let_go();
    return take(real(condition, mutex, deadline));
}
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "%.6f\n", (double)held_ns / (double)read_clock(CLOCK_PROCESS_CPUTIME_ID));
}
