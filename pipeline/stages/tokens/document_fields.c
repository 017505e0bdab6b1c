/* The stage that tells a model where the documents in a row of tokens end. */
#include <stdlib.h>
#include <string.h>

#include <stoker/pad.h>
#include <stoker/tokens.h>

#include "pipeline/chain/node.h"

typedef enum output_kind {
    SEGMENTS,
    POSITIONS,
    CU_SEQLENS,
    LOSS_MASK,
    LABELS,
    KINDS
} output_kind;

static const struct {
    const char *name;
    stk_dtype dtype;
} kinds[KINDS] = {{"segments", STK_I32},
                  {"positions", STK_I32},
                  {"cu_seqlens", STK_I32},
                  {"loss_mask", STK_F32},
                  {"labels", STK_I64}};

typedef struct settings {
    output_kind outputs[KINDS];
    int32_t output_count;
    int32_t end_token; /* or negative */
    int32_t length;
    bool has_segments;
    bool has_targets; /* which show the padding of packed rows that have lost their segments */
} settings;

/* One row. Its segments count from 1, and padding, which comes last, has 0. */
typedef struct row {
    const int32_t *tokens;
    const int32_t *segments;
    int32_t length;
    int32_t end_token;
} row;

static bool starts_document(const row *given, int32_t place)
{
    return place > 0 && given->segments[place] != 0 &&
           given->segments[place] != given->segments[place - 1];
}

static void write_positions(const row *given, int32_t *positions)
{
    for (int32_t place = 0, start = 0; place < given->length; place++) {
        start = starts_document(given, place) ? place : start;
        positions[place] = given->segments[place] != 0 ? place - start : 0;
    }
}

/* Counts them, and writes them unless `bounds` is NULL. Padding joins the last document. */
static int64_t write_bounds(const row *given, int32_t *bounds)
{
    int64_t count = 0;
    for (int32_t place = 0; place <= given->length; place++) {
        if (place == 0 || place == given->length || starts_document(given, place)) {
            if (bounds) {
                bounds[count] = place;
            }
            count++;
        }
    }
    return count;
}

/* A target counts if it is of the token's own document. */
static void write_loss_mask(const row *given, float *mask)
{
    const int32_t *segments = given->segments;
    int32_t last = given->length - 1;
    for (int32_t place = 0; place < last; place++) {
        mask[place] = (float)(segments[place] != 0 && segments[place] == segments[place + 1]);
    }
    mask[last] = (float)(segments[last] != 0 && given->tokens[last] != given->end_token);
}

static void write_labels(const row *given, int64_t *labels)
{
    for (int32_t place = 0; place < given->length; place++) {
        bool is_ignored = given->segments[place] == 0 || starts_document(given, place);
        labels[place] = is_ignored ? STK_IGNORED_TARGET : given->tokens[place];
    }
}

static stk_status write_output(stk_call *call, int32_t index, output_kind kind, const row *given)
{
    int64_t length = kind == CU_SEQLENS ? write_bounds(given, NULL) : given->length;
    void *output = stk_call_output(call, index, &length);
    if (!output) {
        return STK_E_NOMEM;
    }
    if (kind == SEGMENTS) {
        memcpy(output, given->segments, (size_t)length * sizeof *given->segments);
    } else if (kind == POSITIONS) {
        write_positions(given, output);
    } else if (kind == CU_SEQLENS) {
        write_bounds(given, output);
    } else if (kind == LOSS_MASK) {
        write_loss_mask(given, output);
    } else {
        write_labels(given, output);
    }
    return STK_OK;
}

/* Padding follows the last token, whose target is the first that is ignored. */
static int32_t count_filled(const int32_t *targets, int32_t length)
{
    while (length > 1 && targets[length - 1] == STK_IGNORED_TARGET &&
           targets[length - 2] == STK_IGNORED_TARGET) {
        length--;
    }
    return length;
}

static const int32_t *find_segments(stk_call *call, const settings *chosen, const row *given)
{
    int32_t filled = chosen->has_targets
                         ? count_filled(stki_call_value(call, 1)->data, given->length)
                         : given->length;
    int32_t *segments = stk_call_scratch(call, (size_t)given->length * sizeof *segments);
    for (int32_t place = 0, number = 1; segments && place < given->length; place++) {
        segments[place] = place < filled ? number : 0;
        number += given->tokens[place] == given->end_token;
    }
    return segments;
}

static stk_status run(stk_call *call, void *state)
{
    const settings *chosen = state;
    row given = {stki_call_value(call, 0)->data, NULL, chosen->length, chosen->end_token};
    given.segments =
        chosen->has_segments ? stki_call_value(call, 1)->data : find_segments(call, chosen, &given);
    for (int32_t index = 0; given.segments && index < chosen->output_count; index++) {
        STKI_TRY(write_output(call, index, chosen->outputs[index], &given));
    }
    return given.segments ? STK_OK : STK_E_NOMEM;
}

typedef struct fields_arguments {
    const char *const *names;
    int32_t end_token;
    stk_document_fields_opts opts;
} fields_arguments;

static stk_status choose_outputs(const char *const *names, settings *chosen, stki_failure *failure)
{
    for (; names && *names; names++) {
        output_kind kind = SEGMENTS;
        while (kind < KINDS && strcmp(*names, kinds[kind].name) != 0) {
            kind++;
        }
        if (kind == KINDS || chosen->output_count == KINDS) {
            return stki_fail(failure, STK_E_INVALID,
                             "it cannot add \"%.200s\"; name once each of segments, positions, "
                             "cu_seqlens, loss_mask and labels that you need",
                             *names);
        }
        if (kind != LABELS && !chosen->has_segments && chosen->end_token < 0) {
            return stki_fail(failure, STK_E_INVALID,
                             "for %s it needs the end token, since nothing else shows where "
                             "documents end; give its id as end_token or --end-token",
                             *names);
        }
        chosen->outputs[chosen->output_count++] = kind;
    }
    return chosen->output_count > 0 ? STK_OK : stki_fail(failure, STK_E_INVALID, "it needs a name");
}

static stk_status settle(const stk_dataset *input, const fields_arguments *given, settings *chosen,
                         stki_failure *failure)
{
    const stk_field *tokens;
    STKI_TRY(stki_ds_need_field(input, "tokens", &tokens, failure));
    const stk_field *segments = stk_ds_field(input, "segments");
    segments = segments ? segments : tokens;
    if (tokens->dtype != STK_I32 || segments->dtype != STK_I32 || tokens->ndim != 1 ||
        segments->ndim != 1 || tokens->shape[0] < 1 || tokens->shape[0] > STKI_LONGEST_ROW ||
        segments->shape[0] != tokens->shape[0]) {
        return stki_fail(failure, STK_E_INVALID,
                         "it needs rows of i32 of one length, as token_rows and pack give them");
    }
    const stk_field *targets = stk_ds_field(input, "targets");
    bool is_auto = given->end_token == STK_END_TOKEN_AUTO;
    *chosen =
        (settings){.end_token = is_auto ? stk_ds_end_token(input) : given->end_token,
                   .length = (int32_t)tokens->shape[0],
                   .has_segments = segments != tokens,
                   .has_targets = targets && targets->dtype == STK_I32 && targets->ndim == 1 &&
                                  targets->shape[0] == tokens->shape[0]};
    return choose_outputs(given->names, chosen, failure);
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    settings chosen;
    STKI_TRY(settle(*dataset, arguments, &chosen, failure));
    const int64_t shapes[] = {chosen.length, STK_DIM_ANY};
    stk_field fields[KINDS];
    const stk_field *outputs[KINDS + 1] = {0};
    bool has_bounds = false;
    for (int32_t index = 0; index < chosen.output_count; index++) {
        output_kind kind = chosen.outputs[index];
        fields[index] = (stk_field){sizeof(stk_field), kinds[kind].name,
                                    &shapes[kind == CU_SEQLENS], 1, .dtype = kinds[kind].dtype};
        outputs[index] = &fields[index];
        has_bounds |= kind == CU_SEQLENS;
    }
    settings *state = malloc(sizeof *state);
    if (!state) {
        return stki_fail_memory(failure);
    }
    *state = chosen;
    const char *second = chosen.has_segments ? "segments" : chosen.has_targets ? "targets" : NULL;
    const stki_stage stage = {
        .kind = "document_fields",
        .name = "documents",
        .settings = (uint64_t)chosen.end_token,
        .inputs = (const char *const[]){"tokens", second, NULL},
        .outputs = outputs,
        .state = state,
        .run = run,
        .destroy = free,
    };
    *dataset = stki_ds_stage(*dataset, &stage);
    if (has_bounds) {
        /* Repeating the end adds documents of no length. */
        *dataset = stk_ds_pad_to_longest(
            *dataset, "cu_seqlens",
            STK_OPTS(stk_pad_opts, .length_field = "cu_seqlens_length", .value = chosen.length));
    }
    return STK_OK;
}

const stki_definition stki_def_document_fields = {
    "document_fields",
    "Adds fields to rows of tokens that tell a model where the documents end",
    (const stki_param[]){
        {STKI_PARAM(fields_arguments, names, NAMES),
         "Any of segments, positions, cu_seqlens, loss_mask and labels", .is_required = true},
        {STKI_PARAM(fields_arguments, end_token, INTEGER),
         "The id that ends a document; -1 is that of pack or of the tokenizer, and -2 is none",
         .number = STK_END_TOKEN_AUTO, .least = STK_END_TOKEN_NONE, .most = INT32_MAX},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(fields_arguments),
    .build = build,
};

stk_dataset *stk_ds_document_fields(stk_dataset *dataset, const char *const *names,
                                    int32_t end_token, const stk_document_fields_opts *opts)
{
    fields_arguments arguments = {.names = names, .end_token = end_token};
    return stki_ds_build(dataset, &stki_def_document_fields, &arguments, opts);
}
