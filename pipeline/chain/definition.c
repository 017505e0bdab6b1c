/* Builds from a definition: fills in defaults, checks ranges, and keeps the arguments. */
#include "pipeline/chain/definition.h"

#include <math.h>
#include <string.h>

#include "lib/base/options.h"
#include "pipeline/chain/node.h"

const stki_choice stki_dtype_choices[] = {
    {"u8", STK_U8},     {"i8", STK_I8},
    {"u16", STK_U16},   {"i16", STK_I16},
    {"u32", STK_U32},   {"i32", STK_I32},
    {"u64", STK_U64},   {"i64", STK_I64},
    {"f16", STK_F16},   {"bf16", STK_BF16},
    {"f32", STK_F32},   {"f64", STK_F64},
    {"bool", STK_BOOL}, {0},
};

const stki_choice stki_tail_choices[] = {
    {"keep", STK_TAIL_KEEP}, {"drop", STK_TAIL_DROP}, {"pad", STK_TAIL_PAD}, {0}};

const char *stki_choice_name(const stki_choice *choices, int64_t value)
{
    while (choices->name && choices->value != value) {
        choices++;
    }
    return choices->name;
}

int64_t stki_param_integer(const stki_param *param, const void *arguments)
{
    const void *member = (const char *)arguments + param->offset;
    return param->size == sizeof(int32_t) ? *(const int32_t *)member : *(const int64_t *)member;
}

void stki_param_set_integer(const stki_param *param, void *arguments, int64_t value)
{
    void *member = (char *)arguments + param->offset;
    if (param->size == sizeof(int32_t)) {
        *(int32_t *)member = (int32_t)value;
    } else {
        *(int64_t *)member = value;
    }
}

static void set_default(const stki_param *param, void *arguments)
{
    void *member = (char *)arguments + param->offset;
    if (param->text && !*(const char **)member) {
        *(const char **)member = param->text;
    } else if (param->number == 0) {
        return;
    } else if (param->type == STKI_PARAM_NUMBER) {
        *(double *)member = *(double *)member == 0 ? param->number : *(double *)member;
    } else if (stki_param_integer(param, arguments) == 0) {
        stki_param_set_integer(param, arguments, (int64_t)param->number);
    }
}

void stki_params_default(const stki_param *params, void *arguments, size_t offset, size_t size)
{
    for (const stki_param *param = params; param->name; param++) {
        if (param->offset >= offset && param->offset - offset < size) {
            set_default(param, arguments);
        }
    }
}

static stk_status check_range(const stki_param *param, double value, stki_failure *failure)
{
    if (param->most <= param->least || (value >= param->least && value <= param->most)) {
        return STK_OK;
    }
    if (isinf(param->most)) {
        return stki_fail(failure, STK_E_INVALID, "%s must be at least %.15g, and is %.15g",
                         param->name, param->least, value);
    }
    return stki_fail(failure, STK_E_INVALID, "%s must be from %.15g to %.15g, and is %.15g",
                     param->name, param->least, param->most, value);
}

static stk_status check_choice(const stki_param *param, int64_t value, stki_failure *failure)
{
    /* Zero is allowed where it is the default, and leaves the choice to the stage. */
    bool is_unset = value == 0 && param->number == 0 && !param->is_required;
    return is_unset || stki_choice_name(param->choices, value) ? STK_OK
                                                               : stki_fail_choice(param, failure);
}

stk_status stki_fail_choice(const stki_param *param, stki_failure *failure)
{
    stk_status status = stki_fail(failure, STK_E_INVALID, "%s must be one of", param->name);
    for (const stki_choice *choice = param->choices; choice->name; choice++) {
        status = stki_fail(failure, STK_E_INVALID, "%s%s %s", failure->cause,
                           choice == param->choices ? "" : ",", choice->name);
    }
    return status;
}

static stk_status check(const stki_param *params, const void *arguments, stki_failure *failure)
{
    for (const stki_param *param = params; param->name; param++) {
        const void *member = (const char *)arguments + param->offset;
        if (param->type == STKI_PARAM_NUMBER) {
            STKI_TRY(check_range(param, *(const double *)member, failure));
        } else if (param->type == STKI_PARAM_INTEGER) {
            STKI_TRY(check_range(param, (double)stki_param_integer(param, arguments), failure));
        } else if (param->type == STKI_PARAM_CHOICE) {
            STKI_TRY(check_choice(param, stki_param_integer(param, arguments), failure));
        }
    }
    return STK_OK;
}

/* Replaces `*pointer`, unless it is NULL, by a copy in `arena`. False with no memory. */
static bool keep_bytes(const void **pointer, size_t size, stki_arena *arena)
{
    return !*pointer || (*pointer = stki_arena_copy(arena, *pointer, size)) != NULL;
}

static bool keep_texts(const void **list, size_t count, stki_arena *arena)
{
    bool is_kept = keep_bytes(list, count * sizeof(char *), arena);
    const char **texts = (const char **)*list;
    for (size_t index = 0; is_kept && texts && index < count; index++) {
        is_kept = !texts[index] || (texts[index] = stki_arena_text(arena, texts[index])) != NULL;
    }
    return is_kept;
}

bool stki_param_keep(const stki_param *param, void *arguments, stki_arena *arena)
{
    void *member = (char *)arguments + param->offset;
    stki_list *list = member;
    const char **text = member;
    size_t count = 0;
    switch (param->type) {
    case STKI_PARAM_TEXT:
        return !*text || (*text = stki_arena_text(arena, *text)) != NULL;
    case STKI_PARAM_NAMES:
        for (const char *const *names = *(const char *const **)member; names && names[count];) {
            count++;
        }
        return keep_texts(member, count + 1, arena);
    case STKI_PARAM_TEXTS:
        return keep_texts(&list->items, (size_t)list->count, arena);
    case STKI_PARAM_NUMBERS:
        return keep_bytes(&list->items, (size_t)list->count * sizeof(double), arena);
    case STKI_PARAM_FLOATS:
        return keep_bytes(&list->items, (size_t)list->count * sizeof(float), arena);
    case STKI_PARAM_PIPELINES:
        return keep_bytes(&list->items, (size_t)list->count * sizeof(stk_dataset *), arena);
    default:
        return true;
    }
}

/* Nobody else has `top` yet, so it may still change. */
static stk_status remember(stk_dataset *top, stki_invocation invocation, stki_failure *failure)
{
    const stki_definition *definition = invocation.definition;
    char *kept = stki_arena_copy(&top->arena, invocation.arguments, definition->size);
    bool is_kept = kept != NULL;
    for (const stki_param *param = definition->params; is_kept && param->name; param++) {
        is_kept = stki_param_keep(param, kept, &top->arena);
    }
    top->invocation = invocation;
    top->invocation.arguments = kept;
    return is_kept ? STK_OK : stki_fail_memory(failure);
}

stk_dataset *stki_ds_invoke(stk_dataset *input, const stki_definition *definition, void *arguments)
{
    stki_failure failure;
    const stki_invocation invocation = {definition, arguments, input};
    stk_dataset *dataset = input;
    stk_status status = definition->is_source ? STK_OK : stki_node_check(input, &failure);
    status = status == STK_OK ? check(definition->params, arguments, &failure) : status;
    status = status == STK_OK ? definition->build(&dataset, arguments, &failure) : status;
    if (status == STK_OK && !dataset->error) {
        status = remember(dataset, invocation, &failure);
    }
    return status == STK_OK ? dataset : stki_ds_fail(dataset, definition->name, &failure);
}

stk_dataset *stki_ds_build(stk_dataset *input, const stki_definition *definition, void *arguments,
                           const void *opts)
{
    stki_failure failure;
    if (definition->opts_size > 0 &&
        stki_load_options((char *)arguments + definition->opts_offset, definition->opts_size, opts,
                          &failure) != STK_OK) {
        return stki_ds_fail(input, definition->name, &failure);
    }
    stki_params_default(definition->params, arguments, definition->opts_offset,
                        definition->opts_size);
    return stki_ds_invoke(input, definition, arguments);
}
