/* The keys of a run's JSON object. Scripts rely on their names. */
#include <math.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"

void report_json_notes(const char *key, const data_flags *flags, const stk_dataset *source,
                       json_writer *json)
{
    json_open(json, key, '[');
    const char *note;
    for (int64_t index = 0; (note = stk_ds_note(source, index)); index++) {
        if (report_has_note(flags, note)) {
            json_string(json, NULL, note);
        }
    }
    json_close(json, ']');
}

void report_json_source(const data_flags *flags, const stk_dataset *source, json_writer *json)
{
    json_string(json, "format", report_format(flags, source));
    report_json_notes("notes", flags, source, json);
}

static void put_feeding(const stk_stats *stats, json_writer *json)
{
    bool has_waits = stats->batches > 1;
    json_number(json, "queue_fill", stats->queue_fill);
    json_number(json, "stall", stats->stall);
    json_number(json, "steady_stall", stats->steady_stall);
    json_number(json, "wait_p50_s", has_waits ? stats->median_wait_seconds : NAN);
    json_number(json, "wait_p99_s", has_waits ? stats->p99_wait_seconds : NAN);
    json_number(json, "wait_worst_s", has_waits ? stats->longest_wait_seconds : NAN);
    json_number(json, "overlap", stats->overlap);
    json_number(json, "copy_overlap", stats->uploads > 0 ? stats->copy_overlap : NAN);
    json_integer(json, "uploads", stats->uploads);
    json_integer(json, "upload_bytes", stats->upload_bytes);
    json_number(json, "upload_bytes_per_s",
                stats->uploads > 0 ? per_second(stats->upload_bytes, stats->upload_seconds) : NAN);
}

static void put_verdict(const stk_stats *stats, json_writer *json)
{
    json_string(json, "bottleneck", stats->bottleneck);
    json_string(json, "verdict", stats->verdict);
    json_string(json, "advice", stats->advice);
    json_number(json, "predicted_gain", stats->predicted_gain);
    json_number(json, "loader_samples_per_s", stats->loader_rate);
    json_number(json, "blocked_share", stats->blocked_share);
    json_integer(json, "storage_bytes", stats->storage_bytes);
    json_integer(json, "records_read_ahead", stats->records_read_ahead);
    json_integer(json, "cache_hits", stats->cache_hits);
    json_integer(json, "cache_misses", stats->cache_misses);
    json_integer(json, "cache_bytes", stats->cache_bytes);
    json_open(json, "stages", '[');
    for (int32_t index = 0; index < stats->stage_count; index++) {
        const stk_stage_stats *stage = stats->stages[index];
        json_open(json, NULL, '{');
        json_string(json, "name", stage->name);
        json_number(json, "busy_s", stage->busy_seconds);
        json_integer(json, "samples", stage->samples);
        json_number(json, "samples_per_s", stage->rate);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void report_json_run(const cli_measurement *measured, json_writer *json)
{
    const stk_stats *stats = measured->stats;
    json_string(json, "recipe", recipe_name(measured->flags->recipe));
    json_integer(json, "samples", stats->samples);
    json_integer(json, "batches", stats->batches);
    json_number(json, "seconds", stats->seconds);
    json_number(json, "samples_per_s", per_second(stats->samples, stats->seconds));
    json_number(json, "cpu_s", measured->cpu_seconds);
    json_number(json, "load_cpu_s", measured->load_cpu_seconds);
    json_number(json, "first_batch_s", measured->first_batch_seconds);
    json_integer(json, "peak_rss_bytes", measured->peak_memory);
    json_integer(json, "buffer_bytes", stats->buffer_bytes);
    json_integer(json, "threads", stats->threads);
    json_string(json, "threads_reason", stats->threads_reason);
    json_integer(json, "prefetch", stats->prefetch);
    json_string(json, "prefetch_reason", stats->prefetch_reason);
    json_string(json, "device", measured->device);
    put_feeding(stats, json);
    put_verdict(stats, json);
    json_integer(json, "seek_hits", measured->seeks.sought);
    json_integer(json, "seek_misses", measured->seeks.not_sought);
    json_integer(json, "seek_entries", measured->seeks.entries);
    json_integer(json, "seek_bytes", measured->seeks.bytes);
    json_integer(json, "copied_bytes", stats->copied_bytes);
    json_integer(json, "bad_samples", stats->bad_samples);
    json_string(json, "digest", *measured->digest ? measured->digest : NULL);
    json_boolean(json, "interrupted", cli_is_interrupted());
}
