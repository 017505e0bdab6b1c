/* A checkpoint remembers flags as settings: the key is the name without its dashes. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/job.h"

/* Unlike the flags in the list, it may be 0. */
#define SETTING_END_TOKEN "end-token"
#define KEY(flag) ((flag) + strlen("--"))

static const struct {
    const char *flag;
    unsigned group;
} remembered[] = {
    {"--model", SETTINGS_SHAPE},
    {"--hidden", SETTINGS_SHAPE},
    {"--task", SETTINGS_SIZES},
    {"--class-count", SETTINGS_SIZES},
    {"--columns", SETTINGS_SIZES},
    {"--recipe", SETTINGS_RECIPE},
    {"--size", SETTINGS_RECIPE},
    {"--pad", SETTINGS_RECIPE},
    {"--filter", SETTINGS_RECIPE},
    {"--crop-pct", SETTINGS_RECIPE},
    {"--dtype", SETTINGS_RECIPE},
    {"--layout", SETTINGS_RECIPE},
    {"--mean", SETTINGS_RECIPE},
    {"--std", SETTINGS_RECIPE},
    {"--channel-order", SETTINGS_RECIPE},
    {"--channels", SETTINGS_RECIPE},
    {"--depth", SETTINGS_RECIPE},
    {"--exif", SETTINGS_RECIPE},
    {"--dct-scaling", SETTINGS_RECIPE},
    {"--max-length", SETTINGS_RECIPE},
    {"--label-column", SETTINGS_RECIPE},
    {"--label-dtype", SETTINGS_RECIPE},
    {"--zero-based", SETTINGS_RECIPE},
    {"--data-key", SETTINGS_RECIPE},
    {"--label-key", SETTINGS_RECIPE},
    {"--minus-one", SETTINGS_RECIPE},
    {"--labels-from-one", SETTINGS_RECIPE},
    {"--labels-as-places", SETTINGS_RECIPE},
    {"--tokenizer", SETTINGS_RECIPE},
    {"--pack", SETTINGS_RECIPE},
    {"--plain-specials", SETTINGS_RECIPE},
    {"--document-fields", SETTINGS_RECIPE},
    {"--keep-best", SETTINGS_SOLVER},
    {"--patience", SETTINGS_SOLVER},
    {"--monitor", SETTINGS_SOLVER},
    {"--solver", SETTINGS_SOLVER},
    {"--lr", SETTINGS_SOLVER},
    {"--momentum", SETTINGS_SOLVER},
    {"--weight-decay", SETTINGS_SOLVER},
    {"--clip", SETTINGS_SOLVER},
    {"--clip-value", SETTINGS_SOLVER},
    {"--accumulate", SETTINGS_SOLVER},
    {"--schedule", SETTINGS_SOLVER},
    {"--warmup", SETTINGS_SOLVER},
    {"--schedule-updates", SETTINGS_SCHEDULE_LENGTH},
};

enum {
    REMEMBERED_COUNT = sizeof remembered / sizeof *remembered
};

static bool is_printable(const char *text)
{
    while (*text && stki_printable_length(text) > 0) {
        text += stki_printable_length(text);
    }
    return !*text;
}

void settings_add(setting_list *settings, const char *key, char *value)
{
    for (size_t index = 0; index < settings->count; index += 2) {
        if (strcmp(settings->texts[index], key) == 0) {
            free(settings->texts[index + 1]);
            settings->texts[index + 1] = cli_need(value);
            return;
        }
    }
    char **texts = cli_need(realloc(settings->texts, (settings->count + 3) * sizeof *texts));
    texts[settings->count++] = cli_need(strdup(key));
    texts[settings->count++] = cli_need(value);
    texts[settings->count] = NULL;
    settings->texts = texts;
}

void settings_add_flags(setting_list *settings, train_job job)
{
    cli_table tables[JOB_TABLES];
    job_tables(&job, (unsigned)ANY_COMMAND, tables);
    job.task = job.task == TASK_NEXT_TOKEN ? 0 : job.task;
    /* So that it is found from another folder too. */
    char *tokenizer = job.data.tokenizer ? realpath(job.data.tokenizer, NULL) : NULL;
    job.data.tokenizer = tokenizer ? tokenizer : stk_conceal_url(job.data.tokenizer);
    for (int index = 0; index < REMEMBERED_COUNT; index++) {
        char *value = cli_flag_value(tables, remembered[index].flag);
        if (value && is_printable(value)) {
            settings_add(settings, KEY(remembered[index].flag), value);
        } else if (value) {
            cli_warn("the checkpoint cannot hold this %s; give it to eval", remembered[index].flag);
            free(value);
        }
    }
    free(tokenizer);
    if (job.data.end_token >= 0) {
        cli_text number;
        snprintf(number.text, sizeof number.text, "%" PRId64, job.data.end_token);
        settings_add(settings, SETTING_END_TOKEN, strdup(number.text));
    }
    if (job.has_schedule_by_epochs) {
        settings_add(settings, SETTING_SCHEDULE_BY_EPOCHS, strdup(""));
    }
}

void settings_free(setting_list *settings)
{
    for (size_t index = 0; index < settings->count; index++) {
        free(settings->texts[index]);
    }
    free(settings->texts);
}

/* A text flag points into the checkpoint afterwards. */
static int recall(const cli_table *tables, const char *flag, const char *stored)
{
    char *given = cli_flag_value(tables, flag);
    bool is_given = given != NULL;
    free(given);
    return is_given ? 0 : cli_set_flag(tables, flag, stored);
}

int settings_recall(train_job *job, const stk_checkpoint *checkpoint, const char *path,
                    unsigned groups)
{
    const char *model = stk_checkpoint_setting(checkpoint, "model");
    if (model && job->model && strcmp(model, model_name(job)) != 0) {
        return cli_fail("%s: the checkpoint's model is %s, not %s", path, model, model_name(job));
    }
    cli_table tables[JOB_TABLES];
    job_tables(job, (unsigned)ANY_COMMAND, tables);
    for (int index = 0; index < REMEMBERED_COUNT; index++) {
        const char *flag = remembered[index].flag;
        const char *stored = stk_checkpoint_setting(checkpoint, KEY(flag));
        if (stored && (remembered[index].group & groups) && recall(tables, flag, stored) != 0) {
            return cli_fail("%s: the checkpoint has '%s' for %s, which this version does not take",
                            path, stored, flag);
        }
    }
    const char *end_token = stk_checkpoint_setting(checkpoint, SETTING_END_TOKEN);
    if (end_token && (groups & SETTINGS_RECIPE) && job->data.end_token < 0) {
        job->data.end_token = strtol(end_token, NULL, 10);
    }
    return 0;
}
