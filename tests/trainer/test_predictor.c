/* Predictions from C. tests/programs/test_predict.py has those from stoker-train's checkpoints. The
 * linker sends the libraries' allocations here. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/predict.h>

#include "tests/support/allocations.h"
#include "tests/trainer/fixtures.h"

#define DESCRIPTION(shape, stages)                                                                 \
    "{\"model\":\"mlp\",\"shape\":" shape                                                          \
    ",\"classes\":2,\"hidden\":3,\"vocabulary\":0,\"flags\":0,\"stages\":" stages "}"

static void an_own_net_agrees_with_its_evaluation(void **state)
{
    (void)state;
    stk_net *net = small_net(4, true, 1);
    stk_dataset *batches = stk_ds_batch(points(-1), 7, STK_TAIL_PAD, NULL);
    stk_iter *iter = open_iter(stk_ds_ref(batches), NULL);
    stk_scores scores = {.struct_size = sizeof scores};
    assert_int_equal(stk_net_evaluate(net, iter, NULL, &scores, NULL), STK_OK);
    stk_iter_close(iter);
    stk_predictor *predictor;
    assert_int_equal(stk_predictor_create(net, NULL, batches, NULL, &predictor, NULL), STK_OK);
    stk_ds_release(batches);
    const stk_prediction *one;
    double hits = 0;
    double loss = 0;
    for (int64_t record = 0; record < POINTS; record++) {
        assert_int_equal(stk_predictor_next(predictor, &one, NULL), STK_OK);
        assert_true(one->record == record && one->label_count == 1 && !one->problem);
        assert_int_equal(*one->names[0], '0' + one->labels[0]);
        hits += one->labels[0] == record % CLUSTERS;
        loss -= log(one->values[record % CLUSTERS]);
    }
    assert_string_equal(one->origin, "record 49");
    assert_int_equal(stk_predictor_next(predictor, &one, NULL), STK_END);
    assert_true(hits / POINTS == scores.accuracy && fabs(loss / POINTS - scores.loss) < 1e-6);
    stk_predictor_close(predictor);
    stk_net_free(net);
}

static void ties_go_to_the_lower_label_and_nan_is_a_problem(void **state)
{
    (void)state;
    stk_net *net = small_net(4, false, 1);
    const stk_tensor *weights = stk_net_tensor(net, "scores.weight");
    memset(weights->data, 0, weights->bytes);
    memcpy(stk_net_tensor(net, "scores.bias")->data, (const float[]){1, 2, 2}, 3 * sizeof(float));
    stk_dataset *batches = stk_ds_batch(points(1), 4, STK_TAIL_KEEP, NULL);
    stk_predictor *predictor;
    assert_int_equal(stk_predictor_create(net, NULL, batches,
                                          STK_OPTS(stk_predictor_opts, .top = 9), &predictor, NULL),
                     STK_OK);
    const stk_prediction *one;
    assert_int_equal(stk_predictor_next(predictor, &one, NULL), STK_OK);
    assert_int_equal(one->label_count, CLUSTERS);
    assert_memory_equal(one->labels, SHAPE(1, 2, 0), CLUSTERS * sizeof(int64_t));
    assert_int_equal(stk_predictor_next(predictor, &one, NULL), STK_OK);
    assert_true(one->problem && one->label_count == 0 && one->value_count == 0);
    stk_predictor_close(predictor);
    stk_ds_release(batches);
    stk_net_free(net);
}

/* Of an MLP for a table whose columns have awkward names. */
static const char *checkpoint_with(const char *description)
{
    const char *path = temporary_path("model.safetensors");
    stk_dataset *train = stk_from_path(
        write_text(temporary_path("train.csv"), "\"a,1\",label,b%\n1,cat,2\n3,dog,4\n"), NULL);
    stk_net *net = stk_net_model(
        "mlp", STK_OPTS(stk_model_opts, .shape = SHAPE(2), .ndim = 1, .classes = 2, .hidden = 3));
    assert_int_equal(stk_net_plan(net, 1, STK_OPTS(stk_plan_opts, .threads = 1)), STK_OK);
    const stk_save_opts *opts =
        STK_OPTS(stk_save_opts, .classes = stk_ds_classes(train), .files = stk_ds_files_opts(train),
                 .settings = NAMES("predictor", description));
    assert_int_equal(stk_net_save(net, path, opts, NULL), STK_OK);
    stk_net_free(net);
    stk_ds_release(train);
    return path;
}

/* The predictions, as a 'p' for each, or an 'x' for a problem. */
static stk_status predict(const char *checkpoint, const char *source, char *marks,
                          stk_error **error)
{
    stk_predictor *predictor;
    const stk_prediction *one;
    const stk_predictor_opts *opts =
        STK_OPTS(stk_predictor_opts, .batch = 2, .plan = STK_OPTS(stk_plan_opts, .threads = 1),
                 .iter = STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    stk_status status = stk_predictor_open(checkpoint, &source, 1, opts, &predictor, error);
    while (status == STK_OK && (status = stk_predictor_next(predictor, &one, error)) == STK_OK) {
        *marks++ = one->problem ? 'x' : 'p';
    }
    *marks = '\0';
    stk_predictor_close(predictor);
    return status;
}

static const char *new_rows(void)
{
    return write_text(temporary_path("new.csv"), "b%,\"a,1\"\n1,2\n3,x\n5,6\n7,8\n9\n");
}

static void a_damaged_description_is_refused(void **state)
{
    (void)state;
    static const struct {
        const char *description;
        stk_status status;
        const char *text;
    } cases[] = {
        {"{", STK_E_DATA, "cannot read the description"},
        {"{\"model\":\"mlp\"}", STK_E_UNSUPPORTED, "does not describe"},
        {"{\"stages\":[]}", STK_E_DATA, "cannot read the description"},
        {DESCRIPTION("[-4]", "[]"), STK_E_INVALID, "data"},
        {DESCRIPTION("[3]", "[]"), STK_E_STATE, "fc1.weight"},
        {DESCRIPTION("[500000000]", "[]"), STK_E_DATA, "too small for the layer fc1"},
        {DESCRIPTION("[2]", "[{\"stage\":\"guess\"}]"), STK_E_INVALID, "guess"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        char marks[8];
        stk_error *error;
        take_error(predict(checkpoint_with(cases[index].description), new_rows(), marks, &error),
                   &error, cases[index].status, cases[index].text);
    }
}

static void no_failed_allocation_loses_a_row(void **state)
{
    (void)state;
    const char *checkpoint = checkpoint_with(DESCRIPTION("[2]", "[]"));
    const char *source = new_rows();
    bool has_failed = true;
    for (long long failing = 0; has_failed; failing++) {
        char marks[8];
        allocations = 0;
        failing_allocation = failing;
        stk_status status = predict(checkpoint, source, marks, NULL);
        has_failed = allocations > failing;
        failing_allocation = -1;
        if (status != STK_E_NOMEM || !has_failed) {
            assert_int_equal(status, STK_END);
            assert_string_equal(marks, "pxppx");
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_own_net_agrees_with_its_evaluation),
        cmocka_unit_test(ties_go_to_the_lower_label_and_nan_is_a_problem),
        cmocka_unit_test(a_damaged_description_is_refused),
        cmocka_unit_test(no_failed_allocation_loses_a_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
