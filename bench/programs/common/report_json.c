/* The keys of a run's JSON object. Scripts rely on their names. */
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"

void report_json_notes(const char *key, const data_flags *flags, const stk_dataset *source,
                       json_writer *json)
{
    json_open(json, key, '[');
    const char *note;
    for (int64_t index = 0; (note = stk_ds_note(source, index)); index++) {
        if (report_has_note(flags, note)) {
            json_put_string(json, NULL, note);
        }
    }
    json_close(json);
}

void report_json_warnings(json_writer *json)
{
    json_open(json, "warnings", '[');
    for (size_t index = 0; cli_warning(index); index++) {
        json_put_string(json, NULL, cli_warning(index));
    }
    json_close(json);
}

void report_json_source(const data_flags *flags, const stk_dataset *source, json_writer *json)
{
    json_put_string(json, "format", report_format(flags, source));
    report_json_notes("notes", flags, source, json);
    report_json_warnings(json);
}

void report_json_process(const cli_measurement *measured, json_writer *json)
{
    json_put_string(json, "recipe", recipe_name(measured->flags->recipe));
    json_put_string(json, "device", measured->device);
    json_put_number(json, "cpu_s", measured->cpu_seconds);
    json_put_number(json, "first_batch_s", measured->first_batch_seconds);
    json_put_integer(json, "peak_rss_bytes", measured->peak_memory);
    json_put_integer(json, "tokens", measured->tokens);
    json_put_number(json, "tokens_per_s",
                    stki_per_second(measured->tokens, measured->stats->seconds));
    json_put_integer(json, "seek_hits", measured->seeks.sought);
    json_put_integer(json, "seek_misses", measured->seeks.not_sought);
    json_put_integer(json, "seek_entries", measured->seeks.entries);
    json_put_integer(json, "seek_bytes", measured->seeks.bytes);
    json_put_string(json, "digest", *measured->digest ? measured->digest : NULL);
    json_put_boolean(json, "interrupted", cli_is_interrupted());
}

void report_json_run(const cli_measurement *measured, json_writer *json)
{
    char *text;
    json_put_members(json, stk_stats_to_json(measured->stats, &text, NULL) == STK_OK ? text : NULL);
    stk_json_free(text);
    report_json_process(measured, json);
}
