/* Looks at shards and indexes them, in parallel. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/base/parallel.h"
#include "lib/base/thread.h"
#include "lib/storage/url.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/shards/shards.h"

enum {
    MOST_THREADS = 32,
    /* Each holds a large fetch. */
    MOST_REMOTE_SCANS = 16,
    /* How much of each end of a file enters its stamp. */
    END_SIZE = 4096,
    /* File times move in steps of up to this, on file systems that keep fractions of a second. */
    FINE_TICK_NS = 20 * 1000 * 1000
};

/* One task for each shard. */
typedef struct job {
    stki_shards *shards;
    stk_status (*task)(struct job *work, stki_shard *shard, stki_failure *failure);
    stki_scan_fn scan;
    uint64_t settings;
    stki_failure *failure;

    pthread_mutex_t mutex;
    bool cache_noted;
} job;

static stk_status work_on(void *argument, int64_t number, stki_failure *failure)
{
    job *work = argument;
    return work->task(work, &work->shards->items[number], failure);
}

static stk_status run_job(job *work)
{
    const stki_shards *shards = work->shards;
    int64_t waiting = shards->count > 0 ? stki_path_threads(shards->items->file.path) : 1;
    waiting = work->scan ? stki_min(waiting, MOST_REMOTE_SCANS) : waiting;
    int64_t threads = stki_max(stki_min(stk_cpu_budget(), MOST_THREADS), waiting);
    pthread_mutex_init(&work->mutex, NULL);
    stk_status status = stki_parallel_for(shards->count, threads, work_on, work, work->failure);
    pthread_mutex_destroy(&work->mutex);
    return status;
}

static stk_status stamp_shard(stki_shard *shard, stki_failure *failure)
{
    stki_file *file = &shard->file;
    STKI_TRY(stki_file_open(file, file->path, file->name, NULL, failure));
    uint8_t ends[2 * END_SIZE];
    size_t size = (size_t)stki_min(file->info.size, END_SIZE);
    stki_range ranges[] = {{0, size, ends}, {file->info.size - (int64_t)size, size, ends + size}};
    STKI_TRY(stki_file_read_ranges(file, ranges, STKI_COUNT(ranges), NULL, failure));
    shard->compression = stki_compression_of(ends, size);
    shard->stamp = (stki_index_stamp){
        .content_hash = stki_fingerprint_bytes(0, ends, 2 * size),
        .size = file->info.size,
        .modified_ns = file->info.modified_ns,
        .changed_ns = file->info.changed_ns,
    };
    return STK_OK;
}

static stk_status inspect(job *work, stki_shard *shard, stki_failure *failure)
{
    (void)work;
    /* Opening a pipe only to close it would cut off its writer. */
    stki_file_info info;
    STKI_TRY(stki_stat(shard->file.path, &info, failure));
    shard->is_pipe = info.kind == STKI_ENTRY_OTHER;
    if (info.kind == STKI_ENTRY_FOLDER) {
        return stki_fail_system(failure, EISDIR, "cannot read %s", shard->file.name);
    }
    STKI_TRY(shard->is_pipe ? STK_OK : stamp_shard(shard, failure));
    (shard->compression ? stki_file_close : stki_file_keep)(&shard->file);
    return STK_OK;
}

static bool copy_text(stki_shards *shards, const char *text, const char **copy)
{
    *copy = text && *text ? stki_arena_text(&shards->arena, text) : NULL;
    return *copy || !text || !*text;
}

static bool copy_options(stki_shards *shards, const stk_files_opts *opts)
{
    shards->max_record_bytes = opts->max_record_bytes;
    shards->labels_unwanted = opts->label_key && strcmp(opts->label_key, "none") == 0;
    shards->label_rule = stki_label_rule_of(opts);
    shards->is_like_another = opts->like != NULL;
    shards->given_classes = opts->classes ? stki_classes_copy(opts->classes) : NULL;
    return (shards->given_classes || !opts->classes) &&
           copy_text(shards, opts->data_key, &shards->data_key) &&
           copy_text(shards, shards->labels_unwanted ? NULL : opts->label_key,
                     &shards->label_key) &&
           copy_text(shards, opts->root, &shards->root) &&
           copy_text(shards, opts->index_cache, &shards->index_cache);
}

static bool list_shards(stki_shards *shards, const char *const *paths, int64_t count)
{
    char folder[PATH_MAX];
    stki_working_folder(folder);
    shards->items = stki_arena_zeroed(&shards->arena, (size_t)count, sizeof *shards->items);
    for (; shards->items && shards->count < count; shards->count++) {
        const char *name = paths[shards->count];
        const char *start = strcmp(name, "-") == 0 || stki_path_is_absolute(name) ? "" : folder;
        const char *path = stki_arena_format(&shards->arena, "%s%s", start, name);
        if (!path) {
            return false;
        }
        shards->items[shards->count].file = (stki_file){.path = path, .name = path + strlen(start)};
    }
    return shards->items != NULL;
}

static stk_status open_shards(stki_shards *shards, const char *const *paths, int64_t count,
                              const stk_files_opts *opts, stki_failure *failure)
{
    STKI_TRY(stki_fields_parse(&shards->fields, opts, failure));
    if (!copy_options(shards, opts) || !list_shards(shards, paths, count)) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(run_job(&(job){.shards = shards, .task = inspect, .failure = failure}));
    for (int64_t number = 0; number < count; number++) {
        const stki_shard *shard = &shards->items[number];
        shards->has_pipe = shards->has_pipe || shard->is_pipe;
        shards->is_stream = shards->is_stream || shard->is_pipe || shard->compression;
    }
    /* Indexed records can be shuffled one by one. */
    shards->shuffles = opts->shuffle_shards && shards->is_stream;
    if (shards->shuffles && shards->has_pipe) {
        return stki_fail(failure, STK_E_INVALID, "shuffle_shards needs files, and not a pipe");
    }
    return STK_OK;
}

void *stki_shards_open(size_t size, const char *const *paths, int64_t count, stki_input *first,
                       const stk_files_opts *opts, stki_failure *failure)
{
    stki_shards *shards = calloc(1, size);
    if (shards && stki_input_is_pipe(first)) {
        shards->pipe = first;
    } else {
        stki_input_close(first);
    }
    if ((shards ? open_shards(shards, paths, count, opts, failure) : stki_fail_memory(failure)) !=
        STK_OK) {
        stki_shards_destroy(shards);
        return NULL;
    }
    return shards;
}

stk_status stki_shards_probe(stki_shards *shards, stki_look_fn look, stki_failure *failure)
{
    stk_status status = STK_END;
    for (int64_t number = 0; number < shards->count && status == STK_END; number++) {
        if (number == 0 && shards->pipe) {
            stki_input_hold(shards->pipe);
            status = look(shards, shards->pipe, failure);
            stki_input_rewind(shards->pipe);
        } else if (shards->items[number].is_pipe) {
            break;
        } else {
            stki_input *input;
            status = stki_input_open(shards->items[number].file.path, &input, failure);
            if (status == STK_OK) {
                status = look(shards, input, failure);
                stki_input_close(input);
            } else if (status == STK_E_DATA && number + 1 < shards->count) {
                status = STK_END;
            }
        }
    }
    return status;
}

/* A file that is written again within one tick of its clock keeps its times, so an index of it may
 * be cached only if the scan starts after that tick. Waits for that, unless it would be long. */
static bool wait_for_tick(const stki_index_stamp *stamp)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (stamp->changed_ns % STKI_NS_PER_SECOND == 0) {
        return stki_nanoseconds(now) - 2 * STKI_NS_PER_SECOND > stamp->changed_ns;
    }
    if (stki_nanoseconds(now) - FINE_TICK_NS < stamp->changed_ns) {
        struct timespec rest = {.tv_nsec = FINE_TICK_NS};
        while (nanosleep(&rest, &rest) != 0 && errno == EINTR) {
        }
    }
    return true;
}

stk_status stki_shards_add_damage(const stki_shards *shards, stki_shard_index *index,
                                  int64_t offset, stki_failure *failure)
{
    stki_shard_entry entry = {.offset = offset, .detail = STKI_DETAIL_PROBLEM};
    for (size_t added = 0; added < stki_entries_per_record(shards); added++) {
        STKI_TRY(stki_index_add(index, entry, "", failure->cause, failure));
    }
    return STK_OK;
}

static stk_status scan_shard(const job *work, stki_shard *shard, stki_failure *failure)
{
    stki_input *input;
    stk_status status = stki_input_open(shard->file.path, &input, failure);
    if (status == STK_OK) {
        status = work->scan(work->shards, input, &shard->index, failure);
        stki_input_close(input);
    } else if (status == STK_E_DATA) {
        status = stki_shards_add_damage(work->shards, &shard->index, 0, failure);
    }
    STKI_TRY(status);
    stki_file_info now;
    STKI_TRY(stki_stat(shard->file.path, &now, failure));
    STKI_TRY(stki_file_check_unchanged(&shard->file, &now, failure));
    return stki_index_trim(&shard->index, failure);
}

static stk_status load_index(const job *work, stki_shard *shard, stki_failure *failure)
{
    char real_path[PATH_MAX];
    /* Version 1.0.0 cached a ZLIB file as one that is damaged. */
    uint64_t settings = work->settings + (shard->compression == STKI_ZLIB);
    /* What stands for a URL's secrets differs from run to run. */
    stki_url url;
    shard->stamp.identity =
        stki_combine_text(settings, stki_url_split(shard->file.path, &url)
                                        ? url.host.data
                                        : stki_path_resolve(shard->file.path, real_path));
    STKI_TRY(stki_index_load(work->shards->index_cache, &shard->stamp, &shard->index, failure));
    bool fits = shard->index.count % stki_entries_per_record(work->shards) == 0;
    for (size_t number = 0; number < shard->index.count && !shard->compression; number++) {
        const stki_shard_entry *entry = &shard->index.entries[number];
        fits = fits && entry->size <= shard->stamp.size - entry->offset;
    }
    if (!fits || (work->shards->is_outdated && work->shards->is_outdated(&shard->index))) {
        stki_index_free(&shard->index);
        return STK_END;
    }
    return stki_index_trim(&shard->index, failure);
}

static stk_status save_index(job *work, const stki_shard *shard, stki_failure *failure)
{
    stki_shards *shards = work->shards;
    stk_status status = stki_index_save(shards->index_cache, &shard->stamp, &shard->index, failure);
    if (status != STK_E_IO) {
        return status;
    }
    status = STK_OK;
    pthread_mutex_lock(&work->mutex);
    if (!work->cache_noted) {
        work->cache_noted = true;
        status =
            stki_texts_add(&shards->notes, failure, "the index is not cached: %s", failure->cause);
    }
    pthread_mutex_unlock(&work->mutex);
    return status;
}

static stk_status index_shard(job *work, stki_shard *shard, stki_failure *failure)
{
    if (!work->shards->index_cache) {
        return scan_shard(work, shard, failure);
    }
    stk_status status = load_index(work, shard, failure);
    if (status != STK_END) {
        return status;
    }
    bool may_cache = wait_for_tick(&shard->stamp);
    STKI_TRY(scan_shard(work, shard, failure));
    return may_cache ? save_index(work, shard, failure) : STK_OK;
}

stk_status stki_shards_index(stki_shards *shards, stki_scan_fn scan, uint64_t settings,
                             stki_failure *failure)
{
    return run_job(&(job){.shards = shards,
                          .task = index_shard,
                          .scan = scan,
                          .settings = settings,
                          .failure = failure});
}
