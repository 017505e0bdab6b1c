/* Warnings about a table's features: unseen categories, and unequal scales. */
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/stages.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/prepare.h"
#include "bench/programs/stoker-train/survey.h"

static const double WIDE_RATIO = 100;

enum {
    SCALE_SAMPLES = 1024,
    MOST_SCALED_COLUMNS = 1 << 14
};

/* A column of categories, as its part of the prepared `data`. */
typedef struct encoded_column {
    const char *name;
    int64_t width;
    int64_t unseen;
    int64_t first_unseen; /* a record */
} encoded_column;

/* They are the end of `data`, in this order. */
typedef struct encoded_columns {
    encoded_column *items;
    size_t count;
} encoded_columns;

static encoded_columns list_encoded(const json_t *stages)
{
    encoded_columns columns = {0};
    const json_t *stage;
    for (size_t place = 0; (stage = json_array_get(stages, place)); place++) {
        const json_t *counts = stage_is(stage, "one_hot") ? json_object_get(stage, "counts") : NULL;
        for (size_t at = 0; at < json_array_size(counts); at++) {
            const json_t *name = json_array_get(json_object_get(stage, "columns"), at);
            columns.items =
                cli_need(reallocarray(columns.items, columns.count + 1, sizeof *columns.items));
            columns.items[columns.count++] =
                (encoded_column){.name = json_string_value(name),
                                 .width = (int64_t)json_number_value(json_array_get(counts, at))};
        }
    }
    return columns;
}

static void count_unseen(const stk_batch *batch, const stk_tensor *data, void *user)
{
    const encoded_columns *columns = user;
    const int64_t *records = stk_batch_field(batch, "index")->data;
    for (int64_t row = 0; row < stk_batch_rows(batch); row++) {
        const float *start = (const float *)data->data + row * data->strides[0];
        const float *value = start + data->strides[0];
        for (size_t at = columns->count; at-- > 0;) {
            encoded_column *column = &columns->items[at];
            bool is_known = column->width == 0;
            for (int64_t left = column->width; left > 0 && value > start; left--) {
                is_known |= *--value != 0;
            }
            if (!is_known && column->unseen++ == 0) {
                column->first_unseen = records[row];
            }
        }
    }
}

int prepare_warn_of_unseen(const sample_set *set, const train_job *job, stk_dataset *prepared)
{
    json_t *root = cli_need(json_loads(stk_fitted_json(job->features), 0, NULL));
    encoded_columns columns = list_encoded(json_object_get(root, "stages"));
    const stk_field *data = stk_ds_field(prepared, "data");
    int status = 0;
    if (columns.count > 0 && data && data->dtype == STK_F32 && stk_ds_is_indexed(prepared)) {
        status = survey_run(set, job, stk_ds_ref(prepared),
                            (field_survey){"data", NULL, count_unseen, &columns});
    }
    for (size_t at = 0; at < columns.count; at++) {
        const encoded_column *column = &columns.items[at];
        char origin[PATH_MAX];
        if (column->unseen > 0) {
            stk_ds_record_origin(prepared, column->first_unseen, origin, sizeof origin);
            cli_warn_as_asked("%s: the category in \"%s\" is none that training has seen, and "
                              "counts as none; rows like this: %s",
                              origin, column->name ? column->name : "a column of words",
                              cli_count((double)column->unseen).text);
        }
    }
    free(columns.items);
    json_decref(root);
    return status;
}

static cli_text column_title(const stk_dataset *source, int64_t index)
{
    cli_text title;
    const char *name = stk_ds_column_name(source, index);
    if (name && *name && strlen(name) + sizeof "\"\"" <= sizeof title.text) {
        snprintf(title.text, sizeof title.text, "\"%s\"", name);
    } else {
        snprintf(title.text, sizeof title.text, "feature %" PRId64, index);
    }
    return title;
}

void prepare_warn_of_scales(const sample_set *set, const train_job *job)
{
    const stk_field *data = stk_ds_field(set->source, "data");
    if (job->model != MODEL_MLP || set->flags.file || !data || data->ndim != 1 ||
        data->shape[0] < 2 || data->shape[0] > MOST_SCALED_COLUMNS ||
        !stk_ds_is_indexed(set->source)) {
        return;
    }
    int64_t count = data->shape[0];
    double *sizes = cli_need(calloc((size_t)count, sizeof *sizes));
    double *deviations = cli_need(calloc((size_t)count, sizeof *deviations));
    int64_t least = -1;
    int64_t most = -1;
    /* A source that cannot be read will say so when training starts. */
    bool has_spread =
        stk_ds_spread(set->source, "data", SCALE_SAMPLES, sizes, deviations, count, NULL) == STK_OK;
    for (int64_t at = 0; has_spread && at < count; at++) {
        sizes[at] = hypot(sizes[at], deviations[at]);
        least = deviations[at] > 0 && (least < 0 || sizes[at] < sizes[least]) ? at : least;
        most = most < 0 || sizes[at] > sizes[most] ? at : most;
    }
    /* A column that is nearly always zero does no harm beside others of about 1. */
    if (least >= 0 && sizes[most] > WIDE_RATIO * sizes[least] && sizes[most] > sqrt(WIDE_RATIO)) {
        cli_warn(
            "%s: the features' scales differ widely, from about %.2g (%s) to %.2g (%s), so the "
            "model may learn little; --prepare scales them",
            set->flags.paths[0], sizes[least], column_title(set->source, least).text, sizes[most],
            column_title(set->source, most).text);
    }
    free(sizes);
    free(deviations);
}
