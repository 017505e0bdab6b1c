#include "virtual_time.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "lib/base/clock.h"

#define NEVER INT64_MAX

typedef struct waiter {
    struct waiter *next;
    const void *condition;
    int64_t deadline_ns;
    pthread_cond_t wakes;
    bool is_woken;
    bool has_timed_out;
} waiter;

typedef struct thread_start {
    void *(*body)(void *);
    void *argument;
} thread_start;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static waiter *waiters; /* the oldest first */
static int running_threads = 1;
static atomic_llong now_ns = STKI_NS_PER_SECOND;
static _Thread_local int64_t cpu_ns;
static _Thread_local long blocks_read;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
#define WRAPPED(name, ...)                                                                         \
    int __real_##name(__VA_ARGS__);                                                                \
    int __wrap_##name(__VA_ARGS__)

WRAPPED(clock_gettime, clockid_t clock, struct timespec *time);
WRAPPED(getrusage, int who, struct rusage *usage);
WRAPPED(open64, const char *path, int flags, int mode);
WRAPPED(pthread_cond_broadcast, pthread_cond_t *condition);
WRAPPED(pthread_cond_signal, pthread_cond_t *condition);
WRAPPED(pthread_cond_timedwait, pthread_cond_t *condition, pthread_mutex_t *mutex,
        const struct timespec *deadline);
WRAPPED(pthread_cond_wait, pthread_cond_t *condition, pthread_mutex_t *mutex);
WRAPPED(pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
        void *argument);
WRAPPED(pthread_join, pthread_t thread, void **result);

static void wake(waiter **link)
{
    waiter *woken = *link;
    *link = woken->next;
    woken->is_woken = true;
    running_threads++;
    __real_pthread_cond_signal(&woken->wakes);
}

/* If this was the last thread running, time moves on. */
static void stop_running(void)
{
    if (--running_threads > 0) {
        return;
    }
    waiter **earliest = NULL;
    for (waiter **link = &waiters; *link; link = &(*link)->next) {
        if ((*link)->deadline_ns < (earliest ? (*earliest)->deadline_ns : NEVER)) {
            earliest = link;
        }
    }
    if (earliest) {
        now_ns = (*earliest)->deadline_ns > now_ns ? (*earliest)->deadline_ns : now_ns;
        (*earliest)->has_timed_out = true;
        wake(earliest);
    }
}

static int wait_until(const void *condition, pthread_mutex_t *mutex, int64_t deadline_ns)
{
    waiter self = {NULL, condition, deadline_ns, PTHREAD_COND_INITIALIZER, false, false};
    pthread_mutex_lock(&lock);
    if (mutex) {
        pthread_mutex_unlock(mutex);
    }
    waiter **last = &waiters;
    while (*last) {
        last = &(*last)->next;
    }
    *last = &self;
    stop_running();
    while (!self.is_woken) {
        __real_pthread_cond_wait(&self.wakes, &lock);
    }
    pthread_mutex_unlock(&lock);
    pthread_cond_destroy(&self.wakes);
    if (mutex) {
        pthread_mutex_lock(mutex);
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): waking it took it off the list. */
    return self.has_timed_out ? ETIMEDOUT : 0;
}

static int wake_waiters(const void *condition, int most)
{
    pthread_mutex_lock(&lock);
    for (waiter **link = &waiters; *link && most > 0;) {
        if ((*link)->condition == condition) {
            wake(link);
            most--;
        } else {
            link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

static void count_running(bool is_running)
{
    pthread_mutex_lock(&lock);
    if (is_running) {
        running_threads++;
    } else {
        stop_running();
    }
    pthread_mutex_unlock(&lock);
}

static void *run_thread(void *argument)
{
    const thread_start start = *(thread_start *)argument;
    free(argument);
    void *result = start.body(start.argument);
    count_running(false);
    return result;
}

void virtual_sleep(int64_t nanoseconds)
{
    if (nanoseconds > 0) {
        wait_until(NULL, NULL, now_ns + nanoseconds);
    }
}

void virtual_compute(int64_t nanoseconds)
{
    cpu_ns += nanoseconds;
    virtual_sleep(nanoseconds);
}

void virtual_read_storage(int64_t nanoseconds)
{
    blocks_read++;
    virtual_sleep(nanoseconds);
}

int __wrap_getrusage(int who, struct rusage *usage)
{
    (void)who;
    *usage = (struct rusage){.ru_inblock = blocks_read};
    return 0;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int64_t nanoseconds = clock == CLOCK_THREAD_CPUTIME_ID ? cpu_ns : now_ns;
    *time = (struct timespec){nanoseconds / STKI_NS_PER_SECOND, nanoseconds % STKI_NS_PER_SECOND};
    return 0;
}

/* The kernel's record of waiting for a core is in real time. */
int __wrap_open64(const char *path, int flags, int mode)
{
    return strstr(path, "schedstat") ? -1 : __real_open64(path, flags, mode);
}

int __wrap_pthread_cond_broadcast(pthread_cond_t *condition)
{
    return wake_waiters(condition, INT32_MAX);
}

int __wrap_pthread_cond_signal(pthread_cond_t *condition)
{
    return wake_waiters(condition, 1);
}

int __wrap_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *deadline)
{
    return wait_until(condition, mutex, deadline->tv_sec * STKI_NS_PER_SECOND + deadline->tv_nsec);
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return wait_until(condition, mutex, NEVER);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *argument)
{
    thread_start *start = malloc(sizeof *start);
    if (!start) {
        return EAGAIN;
    }
    *start = (thread_start){body, argument};
    count_running(true);
    int result = __real_pthread_create(thread, attributes, run_thread, start);
    if (result != 0) {
        free(start);
        count_running(false);
    }
    return result;
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
    count_running(false);
    int status = __real_pthread_join(thread, result);
    count_running(true);
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */
