/* The built-in definitions are complete, and users can add their own. */
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "pipeline/spec/registry.h"
#include "tests/spec/fixtures.h"

static bool has_param_at(const stki_definition *definition, size_t offset)
{
    for (const stki_param *param = definition->params; param->name; param++) {
        if (offset - param->offset < param->size) {
            return true;
        }
    }
    return false;
}

/* Members that a stage refuses, or describes by other parameters. */
static bool is_exempt(const char *stage, size_t offset)
{
    return (strcmp(stage, "files") == 0 && offset == offsetof(stk_files_opts, like)) ||
           (strcmp(stage, "normalize") == 0 &&
            offset == offsetof(stk_normalize_opts, mean_image)) ||
           (strcmp(stage, "pad_to") == 0 && (offset == offsetof(stk_pad_opts, multiple) ||
                                             offset == offsetof(stk_pad_opts, size_field)));
}

/* An option with no parameter would silently be missing from a chain's description. */
static void every_option_has_a_parameter(void **state)
{
    (void)state;
    const stki_definition *definition;
    for (size_t index = 0; (definition = stki_registry_at(NULL, index)); index++) {
        assert_ptr_equal(stki_registry_find(NULL, definition->name), definition);
        for (size_t offset = sizeof(size_t); offset < definition->opts_size;
             offset += sizeof(int32_t)) {
            if (!has_param_at(definition, definition->opts_offset + offset) &&
                !is_exempt(definition->name, offset / 8 * 8)) {
                fail_msg("%s has no parameter for byte %zu of its options", definition->name,
                         offset);
            }
        }
    }
}

static void every_parameter_suits_its_member(void **state)
{
    (void)state;
    const stki_definition *definition;
    for (size_t index = 0; (definition = stki_registry_at(NULL, index)); index++) {
        for (const stki_param *param = definition->params; param->name; param++) {
            stki_param_type type = param->type;
            bool is_list = type == STKI_PARAM_TEXTS || type == STKI_PARAM_NUMBERS ||
                           type == STKI_PARAM_FLOATS || type == STKI_PARAM_PIPELINES;
            bool may_be_short = type == STKI_PARAM_INTEGER || type == STKI_PARAM_BOOLEAN ||
                                type == STKI_PARAM_CHOICE;
            bool fits = param->size == (is_list ? sizeof(stki_list) : 8) ||
                        (may_be_short && param->size == 4);
            bool has_sound_default =
                param->is_required || param->most <= param->least ||
                (param->number >= param->least && param->number <= param->most);
            if (!fits || !has_sound_default || !*param->help ||
                !param->choices != (type != STKI_PARAM_CHOICE)) {
                fail_msg("%s of %s", param->name, definition->name);
            }
        }
    }
}

typedef struct count_arguments {
    int64_t length;
    double step;
    const char *field;
    int32_t descends;
} count_arguments;

static stk_status read_count(stk_call *call, void *user, int64_t record)
{
    const count_arguments *given = user;
    double *value = stk_call_output(call, 0, NULL);
    *value = (double)(given->descends ? -record : record) * given->step;
    return STK_OK;
}

static stk_dataset *build_count(stk_dataset *dataset, const void *arguments, void *user)
{
    count_arguments *kept = user;
    *kept = *(const count_arguments *)arguments;
    if (kept->length == 13) {
        return stk_ds_refuse(dataset, STK_E_INVALID, "that is unlucky");
    }
    const stk_field field = {sizeof field, kept->field, .dtype = STK_F64};
    return stk_from_callback(FIELDS(&field), kept->length, read_count, kept, NULL);
}

static stk_dataset *build_nothing(stk_dataset *dataset, const void *arguments, void *other)
{
    (void)arguments;
    if (other) {
        stk_ds_release(dataset);
    }
    return other ? stk_ds_ref(other) : dataset;
}

#define PARAM(member, kind, ...)                                                                   \
    STK_OPTS(stk_param, .name = #member, .offset = offsetof(count_arguments, member),              \
             .type = STK_PARAM_##kind, __VA_ARGS__)
#define PARAMS(...) ((const stk_param *const[]){__VA_ARGS__, NULL})

static stk_registry *make_registry(void)
{
    static count_arguments kept;
    const stk_stage_def count = {sizeof count,
                                 "count",
                                 "Counts \"up\"",
                                 PARAMS(PARAM(length, INTEGER, .is_required = 1, .most = 100),
                                        PARAM(step, NUMBER, .number = 0.5),
                                        PARAM(field, TEXT, .text = "value"),
                                        PARAM(descends, BOOLEAN, .number = 1)),
                                 sizeof kept,
                                 build_count,
                                 &kept,
                                 STK_STAGE_SOURCE};
    stk_registry *registry;
    assert_int_equal(stk_registry_create(&registry, NULL), STK_OK);
    assert_int_equal(stk_registry_add(registry, &count, NULL), STK_OK);
    assert_int_equal(
        stk_registry_add(registry,
                         STK_OPTS(stk_stage_def, .name = "shuffle", .build = build_nothing), NULL),
        STK_OK);
    return registry;
}

static void own_stages_are_built_and_described(void **state)
{
    (void)state;
    stk_registry *registry = make_registry();
    const stk_json_opts *opts = STK_OPTS(stk_json_opts, .registry = registry);
    assert_refused(pipeline("{'stage': 'count', 'length': 101}", opts), STK_E_INVALID,
                   "count: length must be from 0 to 100");
    assert_refused(pipeline("{'stage': 'count', 'length': 13}", opts), STK_E_INVALID,
                   "stage 1: count: that is unlucky");
    assert_refused(pipeline("{'stage': 'cuont'}", opts), STK_E_INVALID, "mean \"count\"");
    assert_refused(pipeline("{'stage': 'count', 'length': 1}", NULL), STK_E_INVALID, "no stage");
    stk_dataset *chain = pipeline("{'stage': 'count', 'length': 4, 'descends': false}, {'stage': "
                                  "'shuffle'}, {'stage': 'batch', 'size': 4}",
                                  opts);
    stk_registry_release(registry);

    char *text;
    assert_int_equal(stk_ds_to_json(chain, &text, NULL), STK_OK);
    assert_non_null(strstr(text, json("{'stage': 'count', 'length': 4, 'step': 0.5, 'field': "
                                      "'value', 'descends': false},\n  {'stage': 'shuffle'},")));
    stk_json_free(text);
    /* The user's shuffle, which does nothing, is preferred. */
    stk_iter *iter = open_iter(chain, NULL);
    stk_batch *batch = next_batch(iter);
    assert_memory_equal(batch_data(batch, "value"), ((double[]){0, 0.5, 1, 1.5}),
                        4 * sizeof(double));
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void a_stage_must_keep_its_input(void **state)
{
    (void)state;
    stk_registry *registry = make_registry();
    stk_dataset *other = stk_from_path("rows.csv", NULL);
    assert_int_equal(stk_registry_add(registry,
                                      STK_OPTS(stk_stage_def, .name = "swap",
                                               .build = build_nothing, .user = other),
                                      NULL),
                     STK_OK);
    assert_refused(pipeline("{'stage': 'count', 'length': 1}, {'stage': 'swap'}",
                            STK_OPTS(stk_json_opts, .registry = registry)),
                   STK_E_CALLBACK, "not built on its input");
    stk_ds_release(other);
    stk_registry_release(registry);
}

static void wrong_definitions_are_refused(void **state)
{
    (void)state;
#define WITH(size, ...)                                                                            \
    STK_OPTS(stk_stage_def, .name = "a", .build = build_nothing, .arguments_size = (size),         \
             .params = PARAMS(__VA_ARGS__))
    const struct {
        const stk_stage_def *stage;
        const char *message;
    } cases[] = {
        {NULL, "no name"},
        {STK_OPTS(stk_stage_def, .name = "a\"b", .build = build_nothing), "no name"},
        {STK_OPTS(stk_stage_def, .name = "a"), "build function"},
        {STK_OPTS(stk_stage_def, .name = "count", .build = build_nothing), "already"},
        {WITH(8, PARAM(step, NUMBER, .number = 1)), "arguments_size"},
        {WITH(16, PARAM(step, NUMBER, .number = 1), PARAM(step, INTEGER, .number = 1)), "share"},
        {WITH(8, STK_OPTS(stk_param, .name = "x", .type = 99)), "unknown type"},
    };
    stk_registry *registry = make_registry();
    for (size_t index = 0; index < COUNT(cases); index++) {
        stk_error *error;
        assert_int_equal(stk_registry_add(registry, cases[index].stage, &error), STK_E_INVALID);
        assert_error(error, STK_E_INVALID, cases[index].message);
        stk_error_free(error);
    }
    stk_registry_release(registry);
}

static void the_listing_has_every_stage_once(void **state)
{
    (void)state;
    stk_registry *registry = make_registry();
    char *text;
    assert_int_equal(stk_stages_to_json(registry, &text, NULL), STK_OK);
    stk_registry_release(registry);
    json_t *listing = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    stk_json_free(text);
    const json_t *stages = json_object_get(listing, "stages");
    /* One is added, and one replaced. */
    assert_null(stki_registry_at(NULL, json_array_size(stages) - 1));
    assert_non_null(stki_registry_at(NULL, json_array_size(stages) - 2));
    json_t *expected = json_loads(
        json("{'name': 'count', 'source': true, 'help': 'Counts \\'up\\'', 'parameters': ["
             "{'name': 'length', 'type': 'integer', 'required': true, 'least': 0.0, 'most': 100.0, "
             "'help': ''},"
             "{'name': 'step', 'type': 'number', 'required': false, 'default': 0.5, 'help': ''},"
             "{'name': 'field', 'type': 'text', 'required': false, 'default': 'value', 'help': ''},"
             "{'name': 'descends', 'type': 'boolean', 'required': false, 'default': true, 'help': "
             "''}]}"),
        0, NULL);
    assert_true(json_equal(json_array_get(stages, 0), expected));
    json_decref(expected);
    json_decref(listing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_option_has_a_parameter),
        cmocka_unit_test(every_parameter_suits_its_member),
        cmocka_unit_test(own_stages_are_built_and_described),
        cmocka_unit_test(a_stage_must_keep_its_input),
        cmocka_unit_test(wrong_definitions_are_refused),
        cmocka_unit_test(the_listing_has_every_stage_once),
    };
    return cmocka_run_group_tests(tests, enter_data_folder, NULL);
}
