/* A plugin with a source, a stage and a training step of one's own:
 *
 *     cc -shared -fPIC plugin.c -o plugin.so $(pkg-config --cflags --libs stoker) -lm
 *     pipebench --plugin plugin.so --pipeline plugin.json --device cpu
 *
 * The source is points on two sides of a line, the stage shakes them, and the step learns the line.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <stoker/stoker.h>

static const stk_field data_field = {sizeof(stk_field), "data", (const int64_t[]){2}, 1,
                                     .dtype = STK_F32};
static const stk_field label_field = {sizeof(stk_field), "label", .dtype = STK_I64};

/* ---- {"stage": "points", "count": 1000} ---- */

typedef struct points_arguments {
    int64_t count;
} points_arguments;

static stk_status read_point(stk_call *call, void *user, int64_t record)
{
    (void)user;
    float *point = stk_call_output(call, 0, NULL);
    int64_t *label = stk_call_output(call, 1, NULL);
    if (!point || !label) {
        return STK_E_NOMEM;
    }
    point[0] = cosf((float)record);
    point[1] = sinf((float)record);
    *label = point[0] > point[1];
    return STK_OK;
}

static stk_dataset *build_points(stk_dataset *none, const void *arguments, void *user)
{
    (void)none;
    (void)user;
    const points_arguments *given = arguments;
    return stk_from_callback((const stk_field *const[]){&data_field, &label_field, NULL},
                             given->count, read_point, NULL,
                             STK_OPTS(stk_fn_opts, .name = "points"));
}

static const stk_param count_param = {sizeof(stk_param),
                                      "count",
                                      "How many points there are.",
                                      offsetof(points_arguments, count),
                                      STK_PARAM_INTEGER,
                                      .is_required = 1};

static const stk_stage_def points = {sizeof points,
                                     "points",
                                     "Points on a circle, labelled by their side of a line.",
                                     (const stk_param *const[]){&count_param, NULL},
                                     sizeof(points_arguments),
                                     build_points,
                                     .flags = STK_STAGE_SOURCE};

/* ---- {"stage": "shake", "distance": 0.1} ---- */

typedef struct shake_arguments {
    double distance;
} shake_arguments;

static stk_status shake_point(stk_call *call, void *user)
{
    const shake_arguments *given = user;
    const float *point = stk_call_input(call, 0)->data;
    float *shaken = stk_call_output(call, 0, NULL);
    for (int axis = 0; shaken && axis < 2; axis++) {
        shaken[axis] = point[axis] + (float)(given->distance * (2 * stk_call_uniform(call) - 1));
    }
    return shaken ? STK_OK : STK_E_NOMEM;
}

static stk_dataset *build_shake(stk_dataset *dataset, const void *arguments, void *user)
{
    (void)user;
    const stk_field *data = stk_ds_field(dataset, "data");
    if (!data || data->dtype != STK_F32 || data->ndim != 1 || data->shape[0] != 2) {
        return stk_ds_refuse(dataset, STK_E_INVALID, "it needs the field data, of two f32");
    }
    /* The arguments last only for this call. */
    shake_arguments *kept = malloc(sizeof *kept);
    if (!kept) {
        return stk_ds_refuse(dataset, STK_E_NOMEM, "out of memory");
    }
    *kept = *(const shake_arguments *)arguments;
    /* With the fingerprint, state that was saved for another distance is refused. */
    return stk_ds_map(dataset, (const char *const[]){"data", NULL},
                      (const stk_field *const[]){&data_field, NULL}, shake_point, kept,
                      STK_OPTS(stk_fn_opts, .name = "shake", .flags = STK_FN_RANDOM,
                               .destroy = free, .fingerprint = (uint64_t)(kept->distance * 1e15)));
}

static const stk_param distance_param = {sizeof(stk_param),
                                         "distance",
                                         "The most that a point moves along each axis.",
                                         offsetof(shake_arguments, distance),
                                         STK_PARAM_NUMBER,
                                         .number = 0.05,
                                         .most = 1};

static const stk_stage_def shake = {sizeof shake,
                                    "shake",
                                    "Moves each point at random.",
                                    (const stk_param *const[]){&distance_param, NULL},
                                    sizeof(shake_arguments),
                                    .build = build_shake};

/* ---- The training step: a perceptron ---- */

typedef struct perceptron {
    float weights[2];
    long long steps;
} perceptron;

static stk_status train(stk_batch *batch, void *user)
{
    perceptron *model = user;
    const stk_tensor *data = stk_batch_field(batch, "data");
    const stk_tensor *label = stk_batch_field(batch, "label");
    int fits = data && data->device == STK_DEVICE_HOST && data->dtype == STK_F32 &&
               data->ndim == 2 && data->shape[1] == 2 && label && label->dtype == STK_I64;
    for (int64_t row = 0; fits && row < stk_batch_valid_rows(batch); row++) {
        const float *point = (const float *)data->data + 2 * row;
        int64_t guess = model->weights[0] * point[0] + model->weights[1] * point[1] > 0;
        float error = (float)(((const int64_t *)label->data)[row] - guess);
        model->weights[0] += error * point[0];
        model->weights[1] += error * point[1];
    }
    model->steps += fits;
    stk_batch_release(batch);
    return fits ? STK_OK : STK_E_INVALID;
}

/* To standard error, since --json has standard output to itself. */
static void report(void *user)
{
    const perceptron *model = user;
    if (model->steps > 0) {
        fprintf(stderr, "after %lld steps, the weights are %.2f and %.2f\n", model->steps,
                model->weights[0], model->weights[1]);
    }
}

stk_status stk_plugin_v1(stk_plugin *plugin, stk_error **error)
{
    static perceptron model;
    plugin->step = train;
    plugin->close = report;
    plugin->user = &model;
    stk_status status = stk_registry_add(plugin->registry, &points, error);
    return status == STK_OK ? stk_registry_add(plugin->registry, &shake, error) : status;
}
