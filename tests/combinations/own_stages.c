#include "tests/combinations/own_stages.h"

#include <stdlib.h>

typedef struct own_arguments {
    const char *to;
    int64_t one_in;
} own_arguments;

static stk_status stamp(stk_call *call, void *one_in)
{
    int32_t *output = stk_call_output(call, 0, NULL);
    if (!output) {
        return STK_E_NOMEM;
    }
    uint64_t draw = stk_call_random(call);
    *output = stamp_of(draw);
    return is_bad_draw(draw, *(int64_t *)one_in) ? stk_call_fail(call, STK_E_DATA, "planted")
                                                 : STK_OK;
}

static stk_status thin(stk_call *call, void *one_in, int32_t *keep)
{
    *keep = !is_thinned(*(const int64_t *)stk_call_input(call, 0)->data, *(int64_t *)one_in);
    return STK_OK;
}

static int64_t *keep_odds(const own_arguments *given)
{
    int64_t *one_in = malloc(sizeof *one_in);
    REQUIRE(one_in);
    *one_in = given->one_in;
    return one_in;
}

static stk_dataset *build_stamp(stk_dataset *dataset, const void *arguments, void *user)
{
    (void)user;
    const own_arguments *given = arguments;
    const stk_field field = {sizeof field, given->to, .dtype = STK_I32};
    return stk_ds_map(dataset, NULL, FIELDS(&field), stamp, keep_odds(given),
                      STK_OPTS(stk_fn_opts, .flags = STK_FN_RANDOM, .destroy = free));
}

static stk_dataset *build_thin(stk_dataset *dataset, const void *arguments, void *user)
{
    (void)user;
    return stk_ds_filter(dataset, NAMES("index"), thin, keep_odds(arguments),
                         STK_OPTS(stk_fn_opts, .destroy = free));
}

#define PARAM(label, kind, member)                                                                 \
    STK_OPTS(stk_param, .name = (label), .type = (kind), .offset = offsetof(own_arguments, member))

stk_registry *register_own_stages(void)
{
    const stk_stage_def stages[] = {
        {sizeof *stages, "stamp", .arguments_size = sizeof(own_arguments), .build = build_stamp,
         .params = (const stk_param *[]){PARAM("to", STK_PARAM_TEXT, to),
                                         PARAM("bad_one_in", STK_PARAM_INTEGER, one_in), NULL}},
        {sizeof *stages, "thin", .arguments_size = sizeof(own_arguments), .build = build_thin,
         .params = (const stk_param *[]){PARAM("one_in", STK_PARAM_INTEGER, one_in), NULL}},
    };
    stk_registry *registry;
    assert_int_equal(stk_registry_create(&registry, NULL), STK_OK);
    for (size_t index = 0; index < COUNT(stages); index++) {
        assert_int_equal(stk_registry_add(registry, &stages[index], NULL), STK_OK);
    }
    return registry;
}
