#include "lib/storage/watch.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <stoker/files.h>

#include "lib/base/clock.h"

struct stki_watch {
    struct stki_watch *next;
    char *path;
    uint64_t device;
    uint64_t inode;
    void *start;
    size_t size;
    atomic_llong looked_ns;
    atomic_bool has_shrunk;
};

/* A handler may take this: no thread touches a mapped file while it holds it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static stki_watch *watches;
static atomic_int alarms;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void let_go(void)
{
    pthread_mutex_unlock(&lock);
}

/* The child of a fork may open files of its own, so it must not inherit a lock that is held. */
static void guard_forks(void)
{
    pthread_atfork(take_lock, let_go, let_go);
}

stki_watch *stki_watch_new(const stki_file *file, void *start, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    stki_watch *watch = malloc(sizeof *watch);
    /* A later chdir() must do no harm. */
    char room[PATH_MAX];
    char *resolved = watch ? strdup(stki_path_resolve(file->path, room)) : NULL;
    if (!resolved) {
        free(watch);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    *watch =
        (stki_watch){watches, resolved, file->info.device, file->info.inode, start, .size = size};
    watches = watch;
    pthread_mutex_unlock(&lock);
    return watch;
}

void stki_watch_free(stki_watch *watch)
{
    pthread_mutex_lock(&lock);
    stki_watch **link = &watches;
    while (*link != watch) {
        link = &(*link)->next;
    }
    *link = watch->next;
    pthread_mutex_unlock(&lock);
    alarms -= watch->has_shrunk;
    free(watch->path);
    free(watch);
}

static void raise_alarm(stki_watch *watch)
{
    alarms++;
    alarms -= atomic_exchange(&watch->has_shrunk, true);
}

/* A file that was deleted, or replaced by renaming, stays whole for those who have it mapped. */
static void look(stki_watch *watch)
{
    stki_file_info now;
    stki_failure unheeded;
    atomic_store_explicit(&watch->looked_ns, stki_now_ns(), memory_order_relaxed);
    if (stki_stat(watch->path, &now, &unheeded) == STK_OK && now.device == watch->device &&
        now.inode == watch->inode && (size_t)now.size < watch->size) {
        raise_alarm(watch);
    }
}

stk_status stki_watch_check(stki_watch *watch, int64_t since_ns, stki_failure *failure)
{
    if (!watch) {
        return STK_OK;
    }
    if (atomic_load_explicit(&watch->looked_ns, memory_order_relaxed) < since_ns) {
        look(watch);
    }
    return atomic_load_explicit(&watch->has_shrunk, memory_order_relaxed)
               ? stki_fail(failure, STK_E_IO,
                           "%s has shrunk since it was opened, or cannot be read", watch->path)
               : STK_OK;
}

bool stki_watch_has_alarm(void)
{
    return atomic_load_explicit(&alarms, memory_order_acquire) > 0;
}

/* Readers go on over zeros, and the alarm keeps what they make from being delivered. */
int32_t stk_recover_from_fault(const void *address)
{
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    stki_watch *watch = watches;
    while (watch && (uintptr_t)address - (uintptr_t)watch->start >= watch->size) {
        watch = watch->next;
    }
    bool is_recovered = false;
    if (watch) {
        raise_alarm(watch);
        is_recovered = mmap(watch->start, watch->size, PROT_READ,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return is_recovered;
}
