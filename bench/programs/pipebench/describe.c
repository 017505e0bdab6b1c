/* `describe` and `stages`: a pipeline as a file, and what such a file can name. */
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/plugins.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/pipebench/pipebench.h"

enum {
    SHOWN_DIGITS = 15
};

/* Without --tail, the last batch is kept or padded as the run is whole or a shard. A file leaves
 * that open by naming no tail. */
static void leave_tail_open(char *text)
{
    static const char kept[] = ", \"tail\": \"keep\"";
    char *batch = strstr(text, "{\"stage\": \"batch\"");
    char *found = batch ? strstr(batch, kept) : NULL;
    if (found) {
        memmove(found, found + strlen(kept), strlen(found + strlen(kept)) + 1);
    }
}

int command_describe(bench_job *job)
{
    stk_dataset *epoch;
    char *text = NULL;
    stk_error *error;
    int status = job_build_epoch(job, &epoch);
    status = status ? status : job_save_maps(job);
    if (status == 0 && stk_ds_to_json(epoch, &text, &error) != STK_OK) {
        status = recipe_fail(error);
    }
    stk_ds_release(epoch);
    if (status != 0) {
        return status;
    }
    if (!job->data.tail) {
        leave_tail_open(text);
    }
    if (job->json) {
        json_writer json = {.stream = stdout, .is_exact = true};
        json_open(&json, NULL, '{');
        report_json_source(&job->data, job->source, &json);
        json_put(&json, "pipeline", json_loads(text, 0, NULL));
        json_close(&json);
    } else {
        fputs(text, stdout);
    }
    stk_json_free(text);
    return 0;
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_parameter(const json_t *parameter)
{
    const json_t *choices = json_object_get(parameter, "choices");
    const json_t *preset = json_object_get(parameter, "default");
    printf("  %-18s %s", text_of(parameter, "name"), choices ? "" : text_of(parameter, "type"));
    for (size_t index = 0; index < json_array_size(choices); index++) {
        printf("%s%s", index > 0 ? "|" : "", json_string_value(json_array_get(choices, index)));
    }
    if (!preset) {
        fputs(", required", stdout);
    } else if (!json_is_null(preset)) {
        char *text =
            cli_need(json_dumps(preset, JSON_ENCODE_ANY | JSON_REAL_PRECISION(SHOWN_DIGITS)));
        fputs(", default ", stdout);
        cli_put_escaped(text, stdout);
        free(text);
    }
    fputs("\n      ", stdout);
    cli_put_escaped(text_of(parameter, "help"), stdout);
    putchar('\n');
}

static void print_stages(const char *text)
{
    json_t *root = cli_need(json_loads(text, 0, NULL));
    const json_t *stages = json_object_get(root, "stages");
    for (size_t index = 0; index < json_array_size(stages); index++) {
        const json_t *stage = json_array_get(stages, index);
        const json_t *parameters = json_object_get(stage, "parameters");
        printf("%s%s%s%s%s: ", index > 0 ? "\n" : "", cli_styled(stdout, STYLE_BOLD),
               text_of(stage, "name"), cli_styled(stdout, STYLE_PLAIN),
               json_is_true(json_object_get(stage, "source")) ? " (a source)" : "");
        cli_put_escaped(text_of(stage, "help"), stdout);
        putchar('\n');
        for (size_t at = 0; at < json_array_size(parameters); at++) {
            print_parameter(json_array_get(parameters, at));
        }
    }
    json_decref(root);
}

int command_stages(bench_job *job)
{
    char *text;
    stk_error *error;
    if (stk_stages_to_json(plugins_registry(), &text, &error) != STK_OK) {
        return recipe_fail(error);
    }
    if (job->json) {
        json_writer json = {.stream = stdout, .is_exact = true};
        json_open(&json, NULL, '{');
        json_put_members(&json, text);
        report_json_warnings(&json);
        json_close(&json);
    } else {
        print_stages(text);
    }
    stk_json_free(text);
    return 0;
}
