#include "lib/storage/remote/client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/base/random.h"
#include "lib/base/thread.h"
#include "lib/storage/remote/attempt.h"

#define MS INT64_C(1000000)

enum {
    MOST_ACTIVE = 512,
    EVENTS_AT_ONCE = 64,
    /* An epoch has millions of requests, so AWS's three attempts would often not be enough. */
    DEFAULT_ATTEMPTS = 10,
    /* While no server has ever answered, the cause is most likely a wrong address. */
    FIRST_CONTACT_ATTEMPTS = 3,
    FIRST_PAUSE_MS = 50,
    FIRST_THROTTLED_PAUSE_MS = 200,
    LONGEST_PAUSE_MS = 20000,
    LONGEST_SILENCE_MS = 30000,
    /* A straggler takes this many times as long as is usual, and at least this long. */
    STRAGGLER_FACTOR = 4,
    QUICKEST_STRAGGLER_MS = 250,
    FIRST_USUAL_MS = 500,
    REQUESTS_IN_MEAN = 16,
    /* For a larger request, only silence counts. */
    SMALL_REQUEST = 1 << 20,
    /* Second attempts are earned, so that they add little to a server that is slow for all. */
    REQUESTS_PER_HEDGE = 25,
    MOST_SAVED_HEDGES = 16
};

typedef TAILQ_HEAD(, stki_request) request_list;

typedef struct client {
    pthread_t thread;
    CURLM *transfers;
    int poller;
    int bell;
    int64_t most_active;
    int64_t most_attempts;
    char ca_bundle[PATH_MAX];

    /* Under the lock. */
    request_list inbox;

    request_list waiting;
    request_list active;
    int64_t active_count;
    int64_t timer_ns; /* when libcurl wants to be called */
    int64_t sweep_ns;
    int64_t usual_ns;
    int64_t hedge_credit;
    bool has_been_answered;
    stki_random random;
} client;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static client *running;
static bool has_stopped;

/* ---- Requests ---- */

static void drop_attempt(client *self, stki_attempt **attempt)
{
    if (*attempt) {
        stki_remote.curl_multi_remove_handle(self->transfers, (*attempt)->transfer);
        stki_attempt_free(*attempt);
        *attempt = NULL;
    }
}

static void finish(client *self, stki_request *request, stk_status status,
                   const stki_failure *failure)
{
    for (int index = 0; index < STKI_PARALLEL_ATTEMPTS; index++) {
        drop_attempt(self, &request->attempts[index]);
    }
    TAILQ_REMOVE(&self->active, request, link);
    self->active_count--;
    request->finish(request, status, failure);
}

static void start_attempt(client *self, stki_request *request)
{
    stki_failure failure;
    stki_attempt **attempt = &request->attempts[request->attempts[0] != NULL];
    stk_status status = stki_attempt_new(request, self->ca_bundle, attempt, &failure);
    if (status == STK_OK &&
        stki_remote.curl_multi_add_handle(self->transfers, (*attempt)->transfer) != CURLM_OK) {
        status = stki_fail_memory(&failure);
    }
    request->fetch->traffic.requests++;
    if (status != STK_OK) {
        finish(self, request, status, &failure);
    }
}

static void note_success(client *self, const stki_attempt *attempt)
{
    stki_fetch *fetch = attempt->request->fetch;
    int64_t now_ns = stki_now_ns();
    fetch->traffic.answers++;
    fetch->traffic.latency_ns += attempt->answered_ns - attempt->started_ns;
    fetch->traffic.receiving_ns += now_ns - attempt->answered_ns;
    int64_t taken_ns =
        (fetch->size <= SMALL_REQUEST ? now_ns : attempt->answered_ns) - attempt->started_ns;
    self->usual_ns += (taken_ns - self->usual_ns) / REQUESTS_IN_MEAN;
    self->hedge_credit =
        stki_min(self->hedge_credit + 1, (int64_t)MOST_SAVED_HEDGES * REQUESTS_PER_HEDGE);
}

/* Random, so that those that failed together do not return together. */
static int64_t choose_pause(client *self, const stki_request *request, stki_outcome outcome,
                            int64_t asked_seconds)
{
    int64_t first_ms = outcome == STKI_THROTTLED ? FIRST_THROTTLED_PAUSE_MS : FIRST_PAUSE_MS;
    int64_t longest_ms =
        stki_min(first_ms << stki_min(request->failures - 1, 16), LONGEST_PAUSE_MS);
    return stki_max(stki_random_below(&self->random, longest_ms * MS),
                    stki_clamp(asked_seconds, 0, LONGEST_PAUSE_MS / 1000) * STKI_NS_PER_SECOND);
}

static void retry_later(client *self, stki_request *request, stki_outcome outcome,
                        int64_t asked_seconds, stki_failure *failure)
{
    /* An attempt that got further starts the count again. */
    request->failures = request->done > request->done_at_failure ? 1 : request->failures + 1;
    request->done_at_failure = request->done;
    bool is_hopeless = outcome == STKI_UNREACHABLE && !self->has_been_answered &&
                       request->failures >= FIRST_CONTACT_ATTEMPTS;
    if (is_hopeless || request->failures >= self->most_attempts) {
        int32_t os_error = failure->os_error;
        stki_failure_set(failure, STK_E_IO, 0, "%s, after %d attempt%s", failure->cause,
                         request->failures, request->failures == 1 ? "" : "s");
        failure->os_error = os_error != 0 ? os_error : EIO;
        finish(self, request, STK_E_IO, failure);
        return;
    }
    int64_t pause_ns = choose_pause(self, request, outcome, asked_seconds);
    request->fetch->traffic.retries++;
    request->fetch->traffic.throttled += outcome == STKI_THROTTLED;
    request->retry_at_ns = stki_now_ns() + pause_ns;
    request->is_hedged = false;
}

static void end_attempt(client *self, stki_attempt *attempt, CURLcode result)
{
    stki_failure failure;
    stki_request *request = attempt->request;
    stki_outcome outcome = stki_attempt_judge(attempt, result, &failure);
    int64_t asked_seconds = attempt->reply.retry_after_seconds;
    self->has_been_answered |= attempt->answered_ns != 0;
    if (outcome == STKI_SUCCEEDED) {
        note_success(self, attempt);
    }
    if (outcome == STKI_SUCCEEDED || outcome == STKI_FAILED_FOR_GOOD) {
        finish(self, request, outcome == STKI_SUCCEEDED ? STK_OK : failure.status, &failure);
        return;
    }
    /* One that is left becomes the first, and decides alone. */
    stki_attempt *other = request->attempts[request->attempts[0] == attempt];
    drop_attempt(self, &attempt);
    request->attempts[0] = other;
    request->attempts[1] = NULL;
    if (outcome == STKI_REDIRECTED) {
        drop_attempt(self, &request->attempts[0]);
        start_attempt(self, request);
    } else if (!other) {
        retry_later(self, request, outcome, asked_seconds, &failure);
    }
}

static bool is_straggler(const client *self, const stki_attempt *attempt, int64_t now_ns)
{
    bool is_small =
        !attempt->request->is_accepted || attempt->request->fetch->size <= SMALL_REQUEST;
    return now_ns -
               (is_small && !attempt->request->query ? attempt->started_ns : attempt->heard_ns) >
           stki_max(STRAGGLER_FACTOR * self->usual_ns, QUICKEST_STRAGGLER_MS * MS);
}

static void look_after(client *self, stki_request *request, int64_t now_ns)
{
    stki_failure failure;
    stki_attempt *attempt = request->attempts[0];
    if (stki_cancel_check(request->fetch->cancel, &failure) != STK_OK) {
        finish(self, request, failure.status, &failure);
    } else if (!attempt) {
        if (now_ns >= request->retry_at_ns) {
            start_attempt(self, request);
        }
    } else if (now_ns - attempt->heard_ns > LONGEST_SILENCE_MS * MS) {
        end_attempt(self, attempt, CURLE_OPERATION_TIMEDOUT);
    } else if (!request->is_hedged && self->hedge_credit >= REQUESTS_PER_HEDGE &&
               is_straggler(self, attempt, now_ns)) {
        self->hedge_credit -= REQUESTS_PER_HEDGE;
        request->is_hedged = true;
        request->fetch->traffic.retries++;
        start_attempt(self, request);
    }
}

static void activate(client *self, stki_request *request)
{
    TAILQ_REMOVE(&self->waiting, request, link);
    TAILQ_INSERT_TAIL(&self->active, request, link);
    self->active_count++;
}

/* Does all that depends on the time or on a flag. */
static void sweep(client *self, int64_t now_ns)
{
    stki_failure unheeded;
    for (stki_request *request = TAILQ_FIRST(&self->waiting), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (stki_cancel_check(request->fetch->cancel, &unheeded) != STK_OK) {
            activate(self, request);
        }
    }
    for (stki_request *request = TAILQ_FIRST(&self->active), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        look_after(self, request, now_ns);
    }
    self->sweep_ns = now_ns + STKI_CANCEL_POLL_MS * MS;
}

/* ---- The loop ---- */

static int watch_socket(CURL *transfer, curl_socket_t socket, int wanted, void *user, void *own)
{
    (void)transfer, (void)own;
    const client *self = user;
    struct epoll_event event = {(wanted & CURL_POLL_IN ? EPOLLIN : 0u) |
                                    (wanted & CURL_POLL_OUT ? EPOLLOUT : 0u),
                                {.fd = socket}};
    /* A socket that cannot be watched stays silent, and its request is tried again. */
    if (wanted == CURL_POLL_REMOVE) {
        epoll_ctl(self->poller, EPOLL_CTL_DEL, socket, NULL);
    } else if (epoll_ctl(self->poller, EPOLL_CTL_ADD, socket, &event) != 0) {
        epoll_ctl(self->poller, EPOLL_CTL_MOD, socket, &event);
    }
    return 0;
}

static int set_timer(CURLM *transfers, long wait_ms, void *user)
{
    (void)transfers;
    ((client *)user)->timer_ns = wait_ms < 0 ? STKI_NO_DEADLINE : stki_now_ns() + wait_ms * MS;
    return 0;
}

static void drive(client *self, curl_socket_t socket)
{
    int count;
    stki_remote.curl_multi_socket_action(self->transfers, socket, 0, &count);
    for (CURLMsg *message; (message = stki_remote.curl_multi_info_read(self->transfers, &count));) {
        char *attempt = NULL;
        stki_remote.curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &attempt);
        end_attempt(self, (stki_attempt *)attempt, message->data.result);
    }
}

static void take_turn(client *self)
{
    while (self->active_count < self->most_active && !TAILQ_EMPTY(&self->waiting)) {
        stki_request *request = TAILQ_FIRST(&self->waiting);
        activate(self, request);
        start_attempt(self, request);
    }
    int64_t left_ns = stki_min(self->timer_ns, self->sweep_ns) - stki_now_ns();
    struct epoll_event events[EVENTS_AT_ONCE];
    int count =
        epoll_wait(self->poller, events, EVENTS_AT_ONCE,
                   self->active_count > 0 ? (int)stki_divide_up(stki_max(left_ns, 0), MS) : -1);
    for (int index = 0; index < count; index++) {
        if (events[index].data.fd == self->bell) {
            eventfd_read(self->bell, &(eventfd_t){0});
        } else {
            drive(self, events[index].data.fd);
        }
    }
    int64_t now_ns = stki_now_ns();
    if (now_ns >= self->timer_ns) {
        self->timer_ns = STKI_NO_DEADLINE;
        drive(self, CURL_SOCKET_TIMEOUT);
    }
    if (now_ns >= self->sweep_ns) {
        sweep(self, now_ns);
    }
}

static stk_status fail_stopped(stki_failure *failure)
{
    return stki_fail(failure, STK_E_CANCELLED, "the process is ending");
}

static void *serve(void *argument)
{
    client *self = argument;
    for (bool goes_on = true; goes_on;) {
        pthread_mutex_lock(&lock);
        TAILQ_CONCAT(&self->waiting, &self->inbox, link);
        goes_on = !has_stopped;
        pthread_mutex_unlock(&lock);
        if (goes_on) {
            take_turn(self);
        }
    }
    stki_failure failure;
    TAILQ_CONCAT(&self->active, &self->waiting, link);
    for (stki_request *request = TAILQ_FIRST(&self->active), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        finish(self, request, fail_stopped(&failure), &failure);
    }
    return NULL;
}

/* ---- Starting and stopping ---- */

static void destroy(client *self)
{
    if (self->transfers) {
        stki_remote.curl_multi_cleanup(self->transfers);
    }
    close(self->poller);
    close(self->bell);
    free(self);
}

/* It is registered after OpenSSL's own handler, so it runs while that library is still whole. */
static void stop(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&lock);
    client *self = running;
    running = NULL;
    has_stopped = true;
    pthread_mutex_unlock(&lock);
    if (self) {
        eventfd_write(self->bell, 1);
        pthread_join(self->thread, NULL);
        destroy(self);
    }
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void let_go(void)
{
    pthread_mutex_unlock(&lock);
}

/* Cleaning up would close the parent's TLS sessions, so the child only forgets them. */
static void start_child(void)
{
    static client *volatile inherited;
    inherited = running ? running : inherited;
    running = NULL;
    let_go();
}

/* This is what atexit() comes to in a library, but a sanitizer's atexit() would miss an unloading.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier): the names of the C++ ABI */
int __cxa_atexit(void (*handler)(void *), void *argument, void *library);
extern void *__dso_handle __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier) */

static void register_handlers(void)
{
    pthread_atfork(take_lock, let_go, start_child);
    __cxa_atexit(stop, NULL, &__dso_handle);
}

static void read_limits(client *self)
{
    /* Half of the descriptors are left to the program. */
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    self->most_active =
        limit.rlim_cur / 2 < MOST_ACTIVE ? stki_max((int64_t)limit.rlim_cur / 2, 1) : MOST_ACTIVE;
    const char *attempts = getenv("AWS_MAX_ATTEMPTS");
    self->most_attempts = attempts ? strtol(attempts, NULL, 10) : 0;
    self->most_attempts = self->most_attempts > 0 ? self->most_attempts : DEFAULT_ATTEMPTS;
    const char *bundle = getenv("SSL_CERT_FILE");
    snprintf(self->ca_bundle, sizeof self->ca_bundle, "%s", bundle ? bundle : "");
}

static stk_status connect_parts(client *self, stki_failure *failure)
{
    struct epoll_event ring = {EPOLLIN, {.fd = self->bell}};
    if (self->poller < 0 || self->bell < 0 ||
        epoll_ctl(self->poller, EPOLL_CTL_ADD, self->bell, &ring) != 0) {
        return stki_fail_system(failure, errno, "cannot wait for the network");
    }
    self->transfers = stki_remote.curl_multi_init();
    if (!self->transfers) {
        return stki_fail_memory(failure);
    }
    stki_remote.curl_multi_setopt(self->transfers, CURLMOPT_SOCKETFUNCTION, watch_socket);
    stki_remote.curl_multi_setopt(self->transfers, CURLMOPT_SOCKETDATA, self);
    stki_remote.curl_multi_setopt(self->transfers, CURLMOPT_TIMERFUNCTION, set_timer);
    stki_remote.curl_multi_setopt(self->transfers, CURLMOPT_TIMERDATA, self);
    stki_remote.curl_multi_setopt(self->transfers, CURLMOPT_MAXCONNECTS, (long)self->most_active);
    return stki_thread_start(&self->thread, "stoker-network", serve, self, failure);
}

static stk_status start(stki_failure *failure)
{
    client *self = malloc(sizeof *self);
    if (!self) {
        return stki_fail_memory(failure);
    }
    *self = (client){
        .poller = epoll_create1(EPOLL_CLOEXEC),
        .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .timer_ns = STKI_NO_DEADLINE,
        .usual_ns = FIRST_USUAL_MS * MS,
        .hedge_credit = (int64_t)MOST_SAVED_HEDGES * REQUESTS_PER_HEDGE,
        .random = {stki_combine((uint64_t)stki_now_ns(), (uint64_t)getpid())},
    };
    TAILQ_INIT(&self->inbox);
    TAILQ_INIT(&self->waiting);
    TAILQ_INIT(&self->active);
    read_limits(self);
    stk_status status = connect_parts(self, failure);
    if (status == STK_OK) {
        running = self;
    } else {
        destroy(self);
    }
    return status;
}

stk_status stki_client_submit(stki_request *request, stki_failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
    pthread_mutex_lock(&lock);
    stk_status status = has_stopped ? fail_stopped(failure) : running ? STK_OK : start(failure);
    if (status == STK_OK) {
        if (TAILQ_EMPTY(&running->inbox)) {
            eventfd_write(running->bell, 1);
        }
        TAILQ_INSERT_TAIL(&running->inbox, request, link);
    }
    pthread_mutex_unlock(&lock);
    return status;
}
