/* Reads for a long time, and fails if memory, threads or descriptors grow.
 *
 *     soak SECONDS PATH...
 *
 * One iterator on the first source lasts for the whole run. Beside it, each source in turn is
 * opened, read in part, saved, closed, resumed and finished, and must give its first digest. */
#include <dirent.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "reading.h"

enum {
    MOST_SOURCES = 32,
    WARM_UP_ROUNDS = 10,
    REPORTS = 10,
    /* The endless iterator's queue follows the machine's load, so it is kept small. */
    QUEUE_BYTES = 1 << 17,
    HEAP_SLACK = 1 << 20
};

typedef struct usage {
    long long heap;
    int threads;
    int descriptors;
} usage;

static int count_entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        count += entry->d_name[0] != '.';
    }
    if (folder) {
        closedir(folder);
    }
    return count;
}

/* The least of several looks, since workers have files open for moments, and take one to end. */
static usage measure(void)
{
    usage least = {INT64_MAX, INT32_MAX, INT32_MAX};
    for (int look = 0; look < 20; look++, usleep(10000)) {
        const struct mallinfo2 heap = mallinfo2();
        long long bytes = (long long)heap.uordblks + (long long)heap.hblkhd;
        int threads = count_entries("/proc/self/task");
        int descriptors = count_entries("/proc/self/fd");
        least.heap = bytes < least.heap ? bytes : least.heap;
        least.threads = threads < least.threads ? threads : least.threads;
        least.descriptors = descriptors < least.descriptors ? descriptors : least.descriptors;
    }
    return least;
}

static uint64_t take(stk_iter *iter, int64_t batches, uint64_t digest)
{
    stk_batch *batch;
    for (stk_status status; batches-- > 0 && (status = stk_iter_next(iter, &batch)) != STK_END;) {
        if (status != STK_OK) {
            fprintf(stderr, "%s\n", stk_iter_error(iter)->message);
            exit(EXIT_FAILURE);
        }
        digest = add_to_digest(digest, batch);
        stk_batch_release(batch);
    }
    return digest;
}

static uint64_t read_in_two_parts(const char *path, int64_t round)
{
    stk_dataset *data = batches_of(path);
    stk_iter_opts opts = {sizeof opts, .threads = (int32_t)(round % 5)};
    stk_iter *first = stk_iter_open(data, &opts);
    uint64_t digest = take(first, round % 3, 0);
    bool is_saved = stk_iter_save(first, &opts.state, &opts.state_size) == STK_OK;
    stk_iter *second = stk_iter_open(data, &opts);
    stk_ds_release(data);
    stk_iter_close(first);
    digest = is_saved ? take(second, INT64_MAX, digest) : 0;
    stk_iter_close(second);
    return digest;
}

static bool do_round(stk_iter *endless, char **paths, int64_t round)
{
    static uint64_t digests[MOST_SOURCES];
    for (int index = 0; index < MOST_SOURCES && paths[index]; index++) {
        uint64_t digest = read_in_two_parts(paths[index], round);
        digests[index] = round == 0 ? digest : digests[index];
        if (digest == 0 || digest != digests[index]) {
            fprintf(stderr, "%s gave other data in round %lld\n", paths[index], (long long)round);
            return false;
        }
        take(endless, 2, 0);
    }
    stk_stats_free(stk_iter_stats(endless));
    return true;
}

int main(int argument_count, char **arguments)
{
    if (argument_count < 3) {
        return 2;
    }
    long seconds = strtol(arguments[1], NULL, 10);
    stk_dataset *data = stk_ds_prefetch(stk_ds_repeat(batches_of(arguments[2]), STK_FOREVER), 4);
    stk_iter *endless =
        stk_iter_open(data, STK_OPTS(stk_iter_opts, .threads = 3, .memory_limit = QUEUE_BYTES));
    stk_ds_release(data);
    int64_t round = 0;
    bool is_right = true;
    while (is_right && round < WARM_UP_ROUNDS) {
        is_right = do_round(endless, arguments + 2, round++);
    }
    const usage first = measure();
    time_t start = time(NULL);
    for (long report = seconds < REPORTS ? REPORTS : 1; is_right && report <= REPORTS; report++) {
        while (is_right && time(NULL) - start < seconds * report / REPORTS) {
            is_right = do_round(endless, arguments + 2, round++);
        }
        const usage now = measure();
        printf("%lld rounds: heap %lld to %lld bytes, threads %d to %d, descriptors %d to %d\n",
               (long long)round, first.heap, now.heap, first.threads, now.threads,
               first.descriptors, now.descriptors);
        fflush(stdout);
        is_right &= now.heap < first.heap + HEAP_SLACK && now.threads <= first.threads &&
                    now.descriptors <= first.descriptors;
    }
    stk_iter_close(endless);
    return !is_right;
}
