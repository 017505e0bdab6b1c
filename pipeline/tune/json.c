/* Statistics and searches as JSON. Scripts rely on the names of the keys. */
#include <math.h>

#include "lib/base/c_locale.h"
#include "lib/wording/json_values.h"
#include "pipeline/tune/tuning.h"

/* With no memory a value is NULL, and then so is whatever it is put into. */
static void put(json_t **object, const char *key, json_t *value)
{
    if ((key ? json_object_set_new(*object, key, value) : json_array_append_new(*object, value))) {
        json_decref(*object);
        *object = NULL;
    }
}

static void put_integer(json_t **object, const char *key, int64_t value)
{
    put(object, key, json_integer(value));
}

static void put_number(json_t **object, const char *key, double value)
{
    put(object, key, stki_json_number(value));
}

static void put_text(json_t **object, const char *key, const char *value)
{
    put(object, key, stki_json_text(value));
}

static json_t *stages_value(const stk_stats *stats)
{
    json_t *list = json_array();
    for (int32_t index = 0; index < stats->stage_count; index++) {
        const stk_stage_stats *stage = stats->stages[index];
        json_t *json = json_object();
        put_text(&json, "name", stage->name);
        put_number(&json, "busy_s", stage->busy_seconds);
        put_integer(&json, "samples", stage->samples);
        put_number(&json, "samples_per_s", stage->rate);
        put(&list, NULL, json);
    }
    return list;
}

static void put_feeding(json_t **json, const stk_stats *stats)
{
    bool has_waits = stats->batches > 1;
    put_number(json, "queue_fill", stats->queue_fill);
    put_number(json, "stall", stats->stall);
    put_number(json, "steady_stall", stats->steady_stall);
    put_number(json, "wait_p50_s", has_waits ? stats->median_wait_seconds : NAN);
    put_number(json, "wait_p99_s", has_waits ? stats->p99_wait_seconds : NAN);
    put_number(json, "wait_worst_s", has_waits ? stats->longest_wait_seconds : NAN);
    put_number(json, "overlap", stats->overlap);
    put_number(json, "copy_overlap", stats->uploads > 0 ? stats->copy_overlap : NAN);
    put_integer(json, "uploads", stats->uploads);
    put_integer(json, "upload_bytes", stats->upload_bytes);
    put_number(json, "upload_bytes_per_s",
               stats->uploads > 0 ? stki_per_second(stats->upload_bytes, stats->upload_seconds)
                                  : NAN);
}

static void put_verdict(json_t **json, const stk_stats *stats)
{
    put_text(json, "bottleneck", stats->bottleneck);
    put_text(json, "verdict", stats->verdict);
    put_text(json, "advice", stats->advice);
    put_number(json, "predicted_gain", stats->predicted_gain);
    put_number(json, "loader_samples_per_s", stats->loader_rate);
    put_number(json, "blocked_share", stats->blocked_share);
    put_integer(json, "storage_bytes", stats->storage_bytes);
    put_integer(json, "records_read_ahead", stats->records_read_ahead);
    put_integer(json, "remote_requests", stats->remote_requests);
    put_integer(json, "remote_retries", stats->remote_retries);
    put_integer(json, "remote_bytes", stats->remote_bytes);
    put_integer(json, "disk_cache_hits", stats->disk_cache_hits);
    put_integer(json, "cache_hits", stats->cache_hits);
    put_integer(json, "cache_misses", stats->cache_misses);
    put_integer(json, "cache_bytes", stats->cache_bytes);
    put_number(json, "padding_share",
               stats->packed_tokens ? (double)stats->padding_tokens / (double)stats->packed_tokens
                                    : NAN);
    put(json, "stages", stages_value(stats));
}

static json_t *stats_value(const stk_stats *stats)
{
    json_t *json = json_object();
    put_integer(&json, "samples", stats->samples);
    put_integer(&json, "batches", stats->batches);
    put_number(&json, "seconds", stats->seconds);
    put_number(&json, "samples_per_s", stki_per_second(stats->samples, stats->seconds));
    put_number(&json, "load_cpu_s", stats->cpu_seconds);
    put_number(&json, "first_batch_s", stats->batches > 0 ? stats->first_batch_seconds : NAN);
    put_integer(&json, "buffer_bytes", stats->buffer_bytes);
    put_integer(&json, "threads", stats->threads);
    put_text(&json, "threads_reason", stats->threads_reason);
    put_integer(&json, "prefetch", stats->prefetch);
    put_text(&json, "prefetch_reason", stats->prefetch_reason);
    put(&json, "numa_node", stats->numa_node < 0 ? json_null() : json_integer(stats->numa_node));
    put_integer(&json, "numa_threads", stats->numa_threads);
    put_text(&json, "numa_note", stats->numa_note);
    put_feeding(&json, stats);
    put_verdict(&json, stats);
    put_integer(&json, "copied_bytes", stats->copied_bytes);
    put_integer(&json, "bad_samples", stats->bad_samples);
    return json;
}

static json_t *trial_value(const tuning *tuned, const trial *done)
{
    static const char *const roles[] = {"warm-up", "grid", "confirm", "trace", "no-prefetch"};
    if (!done) {
        return json_null();
    }
    const stk_stats *stats = done->stats;
    const cell *tried = stki_search_find(&tuned->grid, done->setting);
    json_t *json = json_object();
    put_text(&json, "role", roles[done->role]);
    put_integer(&json, "threads", stats->threads);
    put_integer(&json, "prefetch",
                done->setting.prefetch > 0 ? done->setting.prefetch : stats->prefetch);
    put_number(&json, "samples_per_s", done->outcome.rate);
    put_number(&json, "stall", done->outcome.stall);
    put(&json, "fed", tried ? json_boolean(stki_search_is_fed(&tuned->grid, tried)) : json_null());
    put_number(&json, "queue_fill", stats->queue_fill);
    put_text(&json, "bottleneck", stats->bottleneck);
    put_integer(&json, "batches", stats->batches);
    put_number(&json, "seconds", stats->seconds);
    put_integer(&json, "storage_bytes", stats->storage_bytes);
    return json;
}

static void put_pick(json_t **json, const tuning *tuned)
{
    const cell *pick = tuned->pick;
    put_number(json, "threads", pick ? (double)pick->setting.threads : NAN);
    put_number(json, "prefetch", pick ? (double)pick->setting.prefetch : NAN);
    put_number(json, "stall", pick ? pick->outcome.stall : NAN);
    put_number(json, "samples_per_s", pick ? pick->outcome.rate : NAN);
    put_text(json, "bottleneck", pick ? tuned->winner->stats->bottleneck : NULL);
    put(json, "fed", json_boolean(tuned->result.is_fed));
    put(json, "confirmed", json_boolean(tuned->result.is_confirmed));
    put_text(json, "flags", pick ? stki_tuning_flags(tuned).text : NULL);
    put_text(json, "code", pick ? stki_tuning_code(tuned).text : NULL);
    put_text(json, "goal", stki_tuning_goal(tuned).text);
    put_text(json, "reason", pick ? stki_tuning_reason(tuned).text : NULL);
    put_text(json, "confirmation", pick ? stki_tuning_confirmation(tuned).text : NULL);
    put_text(json, "overlap_verdict", pick ? stki_tuning_overlap(tuned).text : NULL);
    put_number(json, "overlap_gain", stki_tuning_gain(tuned));
    put(json, "run", pick ? stats_value(tuned->winner->stats) : json_null());
}

static json_t *tuning_value(const tuning *tuned)
{
    json_t *trials = json_array();
    for (const trial *done = tuned->trials; done < tuned->trials + tuned->trial_count; done++) {
        if (done->role == ROLE_GRID || done->role == ROLE_CONFIRM) {
            put(&trials, NULL, trial_value(tuned, done));
        }
    }
    json_t *json = json_object();
    put_pick(&json, tuned);
    put(&json, "auto", trial_value(tuned, tuned->warm_up));
    put(&json, "no_prefetch", trial_value(tuned, tuned->no_prefetch));
    put(&json, "trials", trials);
    put_text(&json, "warning", tuned->result.warning);
    put(&json, "interrupted", json_boolean(tuned->result.is_cancelled));
    return json;
}

/* Of whichever of the two is given. */
static stk_status dump(const stk_stats *stats, const tuning *tuned, char **text,
                       stki_failure *failure)
{
    if (text) {
        *text = NULL;
    }
    if (!text || (!stats && !tuned)) {
        return stki_fail(failure, STK_E_INVALID, "it needs figures, and a place for the text");
    }
    locale_t callers = stki_locale_enter();
    json_t *json = stats ? stats_value(stats) : tuning_value(tuned);
    /* Not json_dumps(), whose allocator the program may have replaced. */
    size_t size = json_dumpb(json, NULL, 0, STKI_JSON_FORMAT);
    *text = size > 0 ? calloc(size + 1, 1) : NULL;
    if (*text && json_dumpb(json, *text, size, STKI_JSON_FORMAT) != size) {
        free(*text);
        *text = NULL;
    }
    json_decref(json);
    stki_locale_leave(callers);
    return *text ? STK_OK : stki_fail_memory(failure);
}

stk_status stk_stats_to_json(const stk_stats *stats, char **json, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(dump(stats, NULL, json, &failure), &failure, error);
}

stk_status stk_tuning_to_json(const stk_tuning *result, char **json, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(dump(NULL, (const tuning *)result, json, &failure), &failure,
                                error);
}
