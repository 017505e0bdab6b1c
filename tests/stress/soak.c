/* Reads for a long time, and fails if memory, threads or descriptors grow.
 *
 *     soak SECONDS ORIGINALS COPIES NAME...
 *
 * Each source in the folder COPIES must always give what its namesake in ORIGINALS does. One
 * iterator on the first lasts for the whole run. Beside it, each source in turn is opened, read in
 * part, saved, closed, resumed and finished. DISK_CACHE may name a folder for a small disk cache.
 */
#include <glob.h>
#include <limits.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "reading.h"

enum {
    WARM_UP_ROUNDS = 2,
    REPORTS = 10,
    /* The endless iterator's queue follows the machine's load, so it is kept small. */
    QUEUE_BYTES = 1 << 17,
    HEAP_SLACK = 1 << 20
};

typedef struct usage {
    long long heap;
    int threads;
    int descriptors;
    int sockets;
} usage;

typedef struct soak {
    const char *originals;
    const char *copies;
    char **names;
    uint64_t *digests;
    stk_iter *endless;
    stk_iter *endless_original;
    long long rounds;
    long long batches;
} soak;

static int count_entries(const char *pattern, bool counts_sockets)
{
    int count = 0;
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++) {
        struct stat status;
        count +=
            stat(found.gl_pathv[index], &status) == 0 && S_ISSOCK(status.st_mode) == counts_sockets;
    }
    globfree(&found);
    return count;
}

/* The least of several looks, since workers have files open for moments, and take one to end. */
static usage measure(void)
{
    usage least = {INT64_MAX, INT32_MAX, INT32_MAX, count_entries("/proc/self/fd/*", true)};
    for (int look = 0; look < 20; look++, usleep(10000)) {
        const struct mallinfo2 heap = mallinfo2();
        long long bytes = (long long)heap.uordblks + (long long)heap.hblkhd;
        int threads = count_entries("/proc/self/task/*", false);
        int descriptors = count_entries("/proc/self/fd/*", false);
        least.heap = bytes < least.heap ? bytes : least.heap;
        least.threads = threads < least.threads ? threads : least.threads;
        least.descriptors = descriptors < least.descriptors ? descriptors : least.descriptors;
    }
    return least;
}

static stk_dataset *batches_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return batches_of(path);
}

static uint64_t take(soak *run, stk_iter *iter, int64_t batches, uint64_t digest)
{
    stk_batch *batch;
    for (stk_status status; batches-- > 0 && (status = stk_iter_next(iter, &batch)) != STK_END;) {
        if (status != STK_OK) {
            fprintf(stderr, "%s\n", stk_iter_error(iter)->message);
            exit(EXIT_FAILURE);
        }
        digest = add_to_digest(digest, batch);
        stk_batch_release(batch);
        run->batches++;
    }
    return digest;
}

static uint64_t read_in_two_parts(soak *run, const char *folder, int index)
{
    stk_dataset *data = batches_in(folder, run->names[index]);
    stk_iter_opts opts = {sizeof opts, .threads = (int32_t)((run->rounds + index) % 5)};
    stk_iter *first = stk_iter_open(data, &opts);
    uint64_t digest = take(run, first, run->rounds % 3, 0);
    bool is_saved = stk_iter_save(first, &opts.state, &opts.state_size) == STK_OK;
    stk_iter *second = stk_iter_open(data, &opts);
    stk_ds_release(data);
    stk_iter_close(first);
    digest = is_saved ? take(run, second, INT64_MAX, digest) : 0;
    stk_iter_close(second);
    return digest;
}

static bool do_round(soak *run)
{
    for (int index = 0; run->names[index]; index++) {
        if (run->rounds == 0) {
            run->digests[index] = read_in_two_parts(run, run->originals, index);
        }
        uint64_t digest = read_in_two_parts(run, run->copies, index);
        bool is_same = digest != 0 && digest == run->digests[index];
        if (!is_same || take(run, run->endless, 2, 0) != take(run, run->endless_original, 2, 0)) {
            fprintf(stderr, "%s gave other data in round %lld\n",
                    is_same ? "the endless iterator" : run->names[index], run->rounds);
            return false;
        }
    }
    stk_stats_free(stk_iter_stats(run->endless));
    run->rounds++;
    return true;
}

static stk_iter *open_endless(const char *folder, const char *name, int32_t threads)
{
    stk_dataset *data = stk_ds_prefetch(stk_ds_repeat(batches_in(folder, name), STK_FOREVER), 4);
    stk_iter *iter = stk_iter_open(
        data, STK_OPTS(stk_iter_opts, .threads = threads, .memory_limit = QUEUE_BYTES));
    stk_ds_release(data);
    return iter;
}

/* The pool of connections follows the load, so sockets are left to the caller's RLIMIT_NOFILE. */
static bool report_growth(const soak *run, usage first)
{
    const usage now = measure();
    printf("%lld rounds, %lld batches: heap %lld to %lld bytes, threads %d to %d, descriptors %d "
           "to %d, sockets %d to %d\n",
           run->rounds, run->batches, first.heap, now.heap, first.threads, now.threads,
           first.descriptors, now.descriptors, first.sockets, now.sockets);
    fflush(stdout);
    return now.heap < first.heap + HEAP_SLACK && now.threads <= first.threads &&
           now.descriptors <= first.descriptors;
}

int main(int argument_count, char **arguments)
{
    if (argument_count < 5) {
        return 2;
    }
    long seconds = strtol(arguments[1], NULL, 10);
    soak run = {arguments[2], arguments[3], arguments + 4,
                .digests = calloc((size_t)argument_count, sizeof *run.digests)};
    run.endless = open_endless(run.copies, *run.names, 3);
    run.endless_original = open_endless(run.originals, *run.names, STK_THREADS_INLINE);
    bool is_right = run.digests != NULL;
    while (is_right && run.rounds < WARM_UP_ROUNDS) {
        is_right = do_round(&run);
    }
    const usage first = measure();
    time_t start = time(NULL);
    for (long report = seconds < REPORTS ? REPORTS : 1; is_right && report <= REPORTS; report++) {
        while (is_right && time(NULL) - start < seconds * report / REPORTS) {
            is_right = do_round(&run);
        }
        is_right &= report_growth(&run, first);
    }
    stk_iter_close(run.endless);
    stk_iter_close(run.endless_original);
    free(run.digests);
    return !is_right;
}
