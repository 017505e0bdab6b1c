#include "pipeline/spec/registry.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/options.h"
#include "pipeline/chain/node.h"

#define STAGE(name, scoring) extern const stki_definition stki_def_##name;
#include "pipeline/spec/stages.def"
#undef STAGE

#define KEPT "kept"
#define KEPT_IF_FIXED "kept_if_fixed"
#define LEFT_OUT "left_out"
#define NO_RULE NULL
#define STAGE(name, scoring) {&stki_def_##name, scoring},
static const struct {
    const stki_definition *definition;
    const char *scoring;
} built_in[] = {
#include "pipeline/spec/stages.def"
};

enum {
    LARGEST_ARGUMENTS = 1 << 16
};

typedef struct user_stage {
    stki_definition definition; /* first, so that one can be cast to the other */
    stk_stage_def given;
    stk_registry *registry;
    struct user_stage *next;
} user_stage;

typedef struct user_arguments {
    const user_stage *stage;
    max_align_t own[];
} user_arguments;

struct stk_registry {
    atomic_llong references;
    stki_arena arena;
    user_stage *first;
};

const stki_definition *stki_registry_at(const stk_registry *registry, size_t index)
{
    for (const user_stage *stage = registry ? registry->first : NULL; stage; stage = stage->next) {
        if (index-- == 0) {
            return &stage->definition;
        }
    }
    return index < STKI_COUNT(built_in) ? built_in[index].definition : NULL;
}

const char *stki_registry_scoring(const stki_definition *definition)
{
    for (size_t index = 0; index < STKI_COUNT(built_in); index++) {
        if (built_in[index].definition == definition) {
            return built_in[index].scoring;
        }
    }
    return NULL;
}

const stki_definition *stki_registry_find(const stk_registry *registry, const char *name)
{
    const stki_definition *definition;
    for (size_t index = 0; (definition = stki_registry_at(registry, index)); index++) {
        if (strcmp(definition->name, name) == 0) {
            break;
        }
    }
    return definition;
}

static bool is_beneath(const stk_dataset *node, const stk_dataset *sought)
{
    for (; node; node = node->input) {
        if (node == sought || is_beneath(node->second, sought) ||
            is_beneath(node->sides[0], sought) || is_beneath(node->sides[1], sought)) {
            return true;
        }
    }
    return false;
}

static void release_registry(void *registry)
{
    stk_registry_release(registry);
}

static stk_status build_user_stage(stk_dataset **dataset, void *opaque, stki_failure *failure)
{
    const user_arguments *arguments = opaque;
    const user_stage *stage = arguments->stage;
    stk_dataset *input = *dataset;
    *dataset = stage->given.build(stk_ds_ref(input), arguments->own, stage->given.user);
    bool lost_input = input && !stk_ds_error(*dataset) && !is_beneath(*dataset, input);
    stk_ds_release(input);
    if (lost_input) {
        return stki_fail(failure, STK_E_CALLBACK, "its result is not built on its input");
    }
    /* The result may be shared, so its description goes on a node of its own, which does nothing.
     */
    STKI_TRY(stki_node_push(dataset, STKI_NODE_SCHEDULE, failure));
    atomic_fetch_add(&stage->registry->references, 1);
    (*dataset)->source.stage = (stki_stage){.state = stage->registry, .destroy = release_registry};
    return STK_OK;
}

void *stki_default_arguments(const stki_definition *definition, stki_arena *arena)
{
    void *arguments = stki_arena_zeroed(arena, 1, definition->size);
    if (!arguments) {
        return NULL;
    }
    stki_params_default(definition->params, arguments, 0, definition->size);
    if (definition->opts_size > 0) {
        *(size_t *)((char *)arguments + definition->opts_offset) = definition->opts_size;
    }
    if (definition->build == build_user_stage) {
        ((user_arguments *)arguments)->stage = (const user_stage *)definition;
    }
    return arguments;
}

stk_status stk_registry_create(stk_registry **registry, stk_error **error)
{
    stki_failure failure;
    if (!registry) {
        return stki_error_hand_over(stki_fail(&failure, STK_E_INVALID, "registry is NULL"),
                                    &failure, error);
    }
    *registry = calloc(1, sizeof **registry);
    if (*registry) {
        atomic_init(&(*registry)->references, 1);
    }
    return stki_error_hand_over(*registry ? STK_OK : stki_fail_memory(&failure), &failure, error);
}

void stk_registry_release(stk_registry *registry)
{
    if (registry && atomic_fetch_sub(&registry->references, 1) == 1) {
        stki_arena_free(&registry->arena);
        free(registry);
    }
}

static stk_status check_name(const char *name, stki_failure *failure)
{
    const char *allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
    if (!name || !*name || name[strspn(name, allowed)] || strcmp(name, STKI_KEY_STAGE) == 0) {
        return stki_fail(
            failure, STK_E_INVALID,
            "\"%s\" is no name for a stage or a parameter; use letters, digits, _ and .",
            name ? name : "");
    }
    return STK_OK;
}

/* Fills in `params[index]`. */
static stk_status copy_param(stki_param *params, size_t index, const stk_stage_def *stage,
                             stki_arena *arena, stki_failure *failure)
{
    static const stki_param types[] = {
        [STK_PARAM_INTEGER] = {.type = STKI_PARAM_INTEGER, .size = sizeof(int64_t)},
        [STK_PARAM_NUMBER] = {.type = STKI_PARAM_NUMBER, .size = sizeof(double)},
        [STK_PARAM_BOOLEAN] = {.type = STKI_PARAM_BOOLEAN, .size = sizeof(int32_t)},
        [STK_PARAM_TEXT] = {.type = STKI_PARAM_TEXT, .size = sizeof(char *)},
        [STK_PARAM_TEXTS] = {.type = STKI_PARAM_NAMES, .size = sizeof(char **)},
    };
    stk_param given;
    STKI_TRY(STKI_LOAD_OPTIONS(&given, stage->params[index], failure));
    STKI_TRY(check_name(given.name, failure));
    if (given.type < STK_PARAM_INTEGER || given.type > STK_PARAM_TEXTS) {
        return stki_fail(failure, STK_E_INVALID, "parameter \"%s\" has an unknown type",
                         given.name);
    }
    size_t size = types[given.type].size;
    if (given.offset % size != 0 || given.offset > stage->arguments_size ||
        size > stage->arguments_size - given.offset) {
        return stki_fail(
            failure, STK_E_INVALID,
            "parameter \"%s\" has an offset that is not a member's within arguments_size",
            given.name);
    }
    size_t offset = offsetof(user_arguments, own) + given.offset;
    for (const stki_param *earlier = params; earlier < params + index; earlier++) {
        bool overlaps = earlier->offset < offset + size && offset < earlier->offset + earlier->size;
        if (overlaps || strcmp(earlier->name, given.name) == 0) {
            return stki_fail(failure, STK_E_INVALID,
                             "parameters \"%s\" and \"%s\" share a name or an offset",
                             earlier->name, given.name);
        }
    }
    bool has_text = given.type == STK_PARAM_TEXT && given.text;
    params[index] = (stki_param){
        .name = stki_arena_text(arena, given.name),
        .help = stki_arena_text(arena, given.help ? given.help : ""),
        .offset = offset,
        .size = size,
        .type = types[given.type].type,
        .is_required = given.is_required,
        .number = given.type < STK_PARAM_TEXT ? given.number : 0,
        .text = has_text ? stki_arena_text(arena, given.text) : NULL,
        .least = given.least,
        .most = given.most,
    };
    bool is_copied = params[index].name && params[index].help && (params[index].text || !has_text);
    return is_copied ? STK_OK : stki_fail_memory(failure);
}

static stk_status copy_stage(user_stage *stage, stki_arena *arena, stki_failure *failure)
{
    const stk_stage_def *given = &stage->given;
    size_t count = 0;
    while (given->params && given->params[count]) {
        count++;
    }
    stki_param *params = stki_arena_zeroed(arena, count + 1, sizeof *params);
    stage->definition = (stki_definition){
        .name = stki_arena_text(arena, given->name),
        .help = stki_arena_text(arena, given->help ? given->help : ""),
        .params = params,
        .size = offsetof(user_arguments, own) + given->arguments_size,
        .is_source = given->flags & STK_STAGE_SOURCE,
        .build = build_user_stage,
    };
    if (!params || !stage->definition.name || !stage->definition.help) {
        return stki_fail_memory(failure);
    }
    for (size_t index = 0; index < count; index++) {
        STKI_TRY(copy_param(params, index, given, arena, failure));
    }
    return STK_OK;
}

static stk_status add(stk_registry *registry, const stk_stage_def *definition,
                      stki_failure *failure)
{
    stk_stage_def given;
    STKI_TRY(STKI_LOAD_OPTIONS(&given, definition, failure));
    STKI_TRY(check_name(given.name, failure));
    if (!registry || !given.build || given.arguments_size > LARGEST_ARGUMENTS ||
        (given.flags & ~(uint64_t)STK_STAGE_SOURCE)) {
        return stki_fail(failure, STK_E_INVALID,
                         "stage \"%s\" needs a registry, a build function, known flags and at most "
                         "%d bytes of arguments",
                         given.name, LARGEST_ARGUMENTS);
    }
    user_stage **end = &registry->first;
    for (; *end; end = &(*end)->next) {
        if (strcmp((*end)->definition.name, given.name) == 0) {
            return stki_fail(failure, STK_E_INVALID, "there is a stage \"%s\" already", given.name);
        }
    }
    user_stage *stage = stki_arena_take(&registry->arena, sizeof *stage);
    if (!stage) {
        return stki_fail_memory(failure);
    }
    *stage = (user_stage){.given = given, .registry = registry};
    STKI_TRY(copy_stage(stage, &registry->arena, failure));
    *end = stage;
    return STK_OK;
}

stk_status stk_registry_add(stk_registry *registry, const stk_stage_def *stage, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(add(registry, stage, &failure), &failure, error);
}

stk_dataset *stk_ds_refuse(stk_dataset *dataset, stk_status status, const char *cause)
{
    stki_failure failure;
    stki_failure_set(&failure, status < 0 ? status : STK_E_INVALID, 0, "%s", cause ? cause : "");
    return stki_ds_fail(dataset, NULL, &failure);
}
