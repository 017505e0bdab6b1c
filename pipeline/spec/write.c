/* Writes a chain, or the list of stages, as JSON. Jansson writes each value, and the layout is
 * ours: a line for each stage is what makes a pipeline easy to read and to edit. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/text.h>

#include "lib/storage/url.h"
#include "pipeline/chain/node.h"
#include "pipeline/spec/registry.h"

typedef struct json_writer {
    FILE *out;
    stki_arena arena;
    int depth;
    /* The first failure stays, and what is written after it is thrown away. */
    stki_failure failure;
} json_writer;

#define FAIL(writer, ...)                                                                          \
    ((writer)->failure.status ? (void)0 : (void)stki_fail(&(writer)->failure, __VA_ARGS__))

static void put(json_writer *writer, const char *format, ...) STKI_PRINTF(2, 3);
static void write_pipeline(json_writer *writer, const stk_dataset *dataset);

static void put(json_writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (vfprintf(writer->out, format, arguments) < 0) {
        FAIL(writer, STK_E_NOMEM, "out of memory");
    }
    va_end(arguments);
}

static void dump(json_writer *writer, json_t *value, size_t flags)
{
    if (!value || json_dumpf(value, writer->out, flags | JSON_ENCODE_ANY) != 0) {
        FAIL(writer, STK_E_NOMEM, "out of memory");
    }
    json_decref(value);
}

static void write_text(json_writer *writer, const char *text)
{
    json_error_t error;
    json_t *value = json_pack_ex(&error, 0, "s?", text);
    if (!value && json_error_code(&error) == json_error_invalid_utf8) {
        FAIL(writer, STK_E_UNSUPPORTED, "JSON cannot hold \"%s\", which is not UTF-8", text);
    }
    dump(writer, value, 0);
}

/* A parameter's text may be a URL with secrets. */
static void write_concealed(json_writer *writer, const char *text)
{
    const char *shown = text ? stki_url_conceal(text) : NULL;
    if (text && !shown) {
        FAIL(writer, STK_E_NOMEM, "out of memory");
    }
    write_text(writer, shown);
}

/* With the fewest digits that read back the same. */
static void write_number(json_writer *writer, double number, bool is_float)
{
    if (!isfinite(number)) {
        write_text(writer, isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
        return;
    }
    const int exact_digits = 17;
    int digits = is_float ? 6 : 15;
    for (; digits < exact_digits; digits++) {
        char text[32];
        snprintf(text, sizeof text, "%.*g", digits, number);
        double read_back = strtod(text, NULL);
        if ((is_float ? (float)read_back : read_back) == number) {
            break;
        }
    }
    dump(writer, json_real(number), (size_t)JSON_REAL_PRECISION(digits));
}

static int64_t count_items(stki_param_type type, const void *member)
{
    const void *pointer = *(const void *const *)member;
    int64_t count = 0;
    switch (type) {
    case STKI_PARAM_NAMES:
        while (((const char *const *)pointer)[count]) {
            count++;
        }
        return count;
    case STKI_PARAM_CLASSES:
        return stk_classes_count(pointer);
    case STKI_PARAM_VOCABULARY:
        return stk_vocab_size(pointer);
    default:
        return ((const stki_list *)member)->count;
    }
}

static void write_item(json_writer *writer, stki_param_type type, const void *items, int64_t index)
{
    switch (type) {
    case STKI_PARAM_NUMBERS:
        write_number(writer, ((const double *)items)[index], false);
        break;
    case STKI_PARAM_FLOATS:
        write_number(writer, ((const float *)items)[index], true);
        break;
    case STKI_PARAM_PIPELINES:
        write_pipeline(writer, ((stk_dataset *const *)items)[index]);
        break;
    case STKI_PARAM_CLASSES:
        write_text(writer, stk_classes_name(items, index));
        break;
    case STKI_PARAM_VOCABULARY:
        write_text(writer, stk_vocab_token(items, (int32_t)index));
        break;
    case STKI_PARAM_TEXTS:
        write_concealed(writer, ((const char *const *)items)[index]);
        break;
    default:
        write_text(writer, ((const char *const *)items)[index]);
    }
}

/* Every kind of list starts with its pointer. */
static void write_list(json_writer *writer, stki_param_type type, const void *member)
{
    const void *items = *(const void *const *)member;
    int64_t count = items ? count_items(type, member) : 0;
    put(writer, items ? "[" : "null");
    for (int64_t index = 0; index < count; index++) {
        put(writer, "%s", index > 0 ? ", " : "");
        write_item(writer, type, items, index);
    }
    put(writer, "%s", items ? "]" : "");
}

static bool is_true(const stki_param *param, const void *arguments)
{
    return (uint64_t)stki_param_integer(param, arguments) & (param->bit ? param->bit : UINT64_MAX);
}

static void write_value(json_writer *writer, const stki_param *param, const void *arguments)
{
    const void *member = (const char *)arguments + param->offset;
    switch (param->type) {
    case STKI_PARAM_INTEGER:
        put(writer, "%" PRId64, stki_param_integer(param, arguments));
        break;
    case STKI_PARAM_UNSIGNED:
        /* In quotes if a program that reads numbers as doubles would round it. */
        put(writer, *(const uint64_t *)member >> 53 ? "\"%" PRIu64 "\"" : "%" PRIu64,
            *(const uint64_t *)member);
        break;
    case STKI_PARAM_NUMBER:
        write_number(writer, *(const double *)member, false);
        break;
    case STKI_PARAM_BOOLEAN:
        put(writer, is_true(param, arguments) ? "true" : "false");
        break;
    case STKI_PARAM_SEEK_INDEX:
        put(writer, *(const void *const *)member ? "true" : "false");
        break;
    case STKI_PARAM_CHOICE:
        write_text(writer, stki_choice_name(param->choices, stki_param_integer(param, arguments)));
        break;
    case STKI_PARAM_TEXT:
        write_concealed(writer, *(const char *const *)member);
        break;
    case STKI_PARAM_PIPELINE:
        write_pipeline(writer, *(stk_dataset *const *)member);
        break;
    default:
        write_list(writer, param->type, member);
    }
}

static bool is_default(const stki_param *param, const void *arguments)
{
    const void *member = (const char *)arguments + param->offset;
    const char *const *text = member;
    switch (param->type) {
    case STKI_PARAM_INTEGER:
    case STKI_PARAM_UNSIGNED:
    case STKI_PARAM_CHOICE:
        return stki_param_integer(param, arguments) == (int64_t)param->number;
    case STKI_PARAM_NUMBER:
        /* Negative zero pads with other bytes than zero does. */
        return *(const double *)member == param->number &&
               !signbit(*(const double *)member) == !signbit(param->number);
    case STKI_PARAM_BOOLEAN:
        return is_true(param, arguments) == (param->number != 0);
    case STKI_PARAM_TEXT:
        return !*text || (param->text && strcmp(*text, param->text) == 0);
    default:
        return !*(const void *const *)member;
    }
}

/* A default is left out if it is an option's, or if it means nothing. */
static bool is_worth_writing(const stki_definition *definition, const stki_param *param,
                             const void *arguments)
{
    bool is_option = param->offset - definition->opts_offset < definition->opts_size;
    return param->is_required || !is_default(param, arguments) ||
           (!is_option && (param->number != 0 || param->text));
}

static void write_stage(json_writer *writer, const stki_invocation *invocation)
{
    const stki_definition *definition = invocation->definition;
    put(writer, "{\"" STKI_KEY_STAGE "\": \"%s\"", definition->name);
    for (const stki_param *param = definition->params; param->name; param++) {
        if (is_worth_writing(definition, param, invocation->arguments)) {
            put(writer, ", \"%s\": ", param->name);
            write_value(writer, param, invocation->arguments);
        }
    }
    put(writer, "}");
}

static void write_stages(json_writer *writer, const stk_dataset *dataset)
{
    const stki_invocation *invocation = &dataset->invocation;
    if (!invocation->definition) {
        const stki_stage *stage = &dataset->source.stage;
        FAIL(writer, STK_E_UNSUPPORTED,
             "\"%s\" is the program's own code or data, which JSON can name only through "
             "stk_registry_add()",
             dataset->input ? stage->name : stage->kind);
        return;
    }
    if (writer->failure.status) {
        return;
    }
    if (invocation->input) {
        write_stages(writer, invocation->input);
        put(writer, ",");
    }
    put(writer, "\n%*s", 2 * writer->depth, "");
    write_stage(writer, invocation);
}

static void write_pipeline(json_writer *writer, const stk_dataset *dataset)
{
    if (writer->depth++ > STKI_DEEPEST_NESTING) {
        FAIL(writer, STK_E_UNSUPPORTED, "pipelines may be nested %d deep", STKI_DEEPEST_NESTING);
    }
    put(writer, "[");
    write_stages(writer, dataset);
    put(writer, "\n%*s]", 2 * --writer->depth, "");
}

static void write_document(json_writer *writer, const void *dataset)
{
    if (stki_node_check(dataset, &writer->failure) == STK_OK) {
        put(writer,
            "{\"" STKI_KEY_VERSION "\": %d, \"" STKI_KEY_STAGES "\": ", STKI_PIPELINE_VERSION);
        write_pipeline(writer, dataset);
        put(writer, "}\n");
    }
}

static void list_param(json_writer *writer, const stki_param *param, const void *defaults)
{
    static const char *const types[] = {
        [STKI_PARAM_INTEGER] = "integer",    [STKI_PARAM_UNSIGNED] = "integer",
        [STKI_PARAM_NUMBER] = "number",      [STKI_PARAM_BOOLEAN] = "boolean",
        [STKI_PARAM_CHOICE] = "choice",      [STKI_PARAM_TEXT] = "text",
        [STKI_PARAM_NAMES] = "texts",        [STKI_PARAM_TEXTS] = "texts",
        [STKI_PARAM_NUMBERS] = "numbers",    [STKI_PARAM_FLOATS] = "numbers",
        [STKI_PARAM_PIPELINE] = "pipeline",  [STKI_PARAM_PIPELINES] = "pipelines",
        [STKI_PARAM_CLASSES] = "texts",      [STKI_PARAM_VOCABULARY] = "texts",
        [STKI_PARAM_SEEK_INDEX] = "boolean",
    };
    put(writer, "\n    {\"name\": \"%s\", \"type\": \"%s\", \"required\": %s", param->name,
        types[param->type], param->is_required ? "true" : "false");
    if (!param->is_required) {
        put(writer, ", \"default\": ");
        write_value(writer, param, defaults);
    }
    if (param->most > param->least) {
        put(writer, ", \"least\": ");
        write_number(writer, param->least, false);
        put(writer, ", \"most\": ");
        write_number(writer, param->most, false);
    }
    for (const stki_choice *choice = param->choices; choice && choice->name; choice++) {
        put(writer, "%s\"%s\"%s", choice == param->choices ? ", \"choices\": [" : ", ",
            choice->name, choice[1].name ? "" : "]");
    }
    put(writer, ", \"help\": ");
    write_text(writer, param->help);
    put(writer, "}");
}

static void list_stage(json_writer *writer, const stki_definition *definition)
{
    const void *defaults = stki_default_arguments(definition, &writer->arena);
    if (!defaults) {
        FAIL(writer, STK_E_NOMEM, "out of memory");
        return;
    }
    put(writer, "\n  {\"name\": \"%s\", \"source\": %s, \"help\": ", definition->name,
        definition->is_source ? "true" : "false");
    write_text(writer, definition->help);
    const char *scoring = stki_registry_scoring(definition);
    if (scoring) {
        put(writer, ", \"scoring\": \"%s\"", scoring);
    }
    put(writer, ", \"parameters\": [");
    for (const stki_param *param = definition->params; param->name; param++) {
        put(writer, "%s", param == definition->params ? "" : ",");
        list_param(writer, param, defaults);
    }
    put(writer, "]}");
}

static void list_stages(json_writer *writer, const void *registry)
{
    const stki_definition *definition;
    put(writer, "{\"" STKI_KEY_STAGES "\": [");
    for (size_t index = 0; (definition = stki_registry_at(registry, index)); index++) {
        if (stki_registry_find(registry, definition->name) == definition) {
            put(writer, "%s", index > 0 ? "," : "");
            list_stage(writer, definition);
        }
    }
    put(writer, "\n]}\n");
}

static stk_status write_json(void (*fill)(json_writer *, const void *), const void *subject,
                             char **json, stk_error **error)
{
    json_writer writer = {0};
    char *text = NULL;
    size_t size;
    if (!json) {
        FAIL(&writer, STK_E_INVALID, "json is NULL");
        return stki_error_hand_over(writer.failure.status, &writer.failure, error);
    }
    writer.out = open_memstream(&text, &size);
    if (writer.out) {
        fill(&writer, subject);
    }
    if (!writer.out || fclose(writer.out) != 0 || !text) {
        FAIL(&writer, STK_E_NOMEM, "out of memory");
    }
    stki_arena_free(&writer.arena);
    if (writer.failure.status) {
        free(text);
        text = NULL;
    }
    *json = text;
    return stki_error_hand_over(writer.failure.status, &writer.failure, error);
}

stk_status stk_ds_to_json(const stk_dataset *dataset, char **json, stk_error **error)
{
    return write_json(write_document, dataset, json, error);
}

stk_status stk_stages_to_json(const stk_registry *registry, char **json, stk_error **error)
{
    return write_json(list_stages, registry, json, error);
}

void stk_json_free(char *json)
{
    free(json);
}
