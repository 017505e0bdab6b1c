#include "lib/base/parallel.h"

#include "lib/base/arith.h"
#include "lib/base/thread.h"

typedef struct loop {
    stki_round_fn round;
    void *user;
    stki_failure *failure;
    pthread_mutex_t mutex;
    int64_t next;
    /* The number of rounds, or of the first that failed. */
    int64_t end;
    stk_status status;
} loop;

static void *work_on(void *argument)
{
    loop *work = argument;
    stki_failure failure;
    pthread_mutex_lock(&work->mutex);
    while (work->next < work->end) {
        int64_t number = work->next++;
        pthread_mutex_unlock(&work->mutex);
        stk_status status = work->round(work->user, number, &failure);
        pthread_mutex_lock(&work->mutex);
        if (status != STK_OK && number < work->end) {
            work->end = number;
            work->status = status;
            *work->failure = failure;
        }
    }
    pthread_mutex_unlock(&work->mutex);
    return NULL;
}

stk_status stki_parallel_for(int64_t count, int64_t threads, stki_round_fn round, void *user,
                             stki_failure *failure)
{
    loop work = {round, user, failure, PTHREAD_MUTEX_INITIALIZER, .end = count};
    pthread_t helpers[STKI_MOST_LOOP_THREADS];
    int64_t wanted = stki_min(stki_min(threads, STKI_MOST_LOOP_THREADS), count) - 1;
    int64_t started = 0;
    /* With fewer threads it only takes longer. */
    stki_failure unheeded;
    while (started < wanted && stki_thread_start(&helpers[started], "stoker-index", work_on, &work,
                                                 &unheeded) == STK_OK) {
        started++;
    }
    work_on(&work);
    while (started > 0) {
        pthread_join(helpers[--started], NULL);
    }
    pthread_mutex_destroy(&work.mutex);
    return work.status;
}
