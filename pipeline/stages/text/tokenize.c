/* The stage that turns text into the ids of its tokens. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/chain/definition.h"
#include "pipeline/fingerprint.h"
#include "pipeline/stage.h"
#include "pipeline/stages/text/tokenizer.h"
#include "pipeline/stages/text/vocab.h"

typedef struct tokenize_state {
    stk_vocab *vocab;
    int64_t max_length;
} tokenize_state;

typedef struct id_list {
    const stk_vocab *vocab;
    int32_t *ids;
    int64_t count;
    int64_t room;
} id_list;

static bool append_id(void *user, stki_span token)
{
    id_list *list = user;
    list->ids[list->count++] = stki_vocab_id(list->vocab, token);
    return list->count < list->room;
}

static stk_status run(stk_call *call, void *state)
{
    const tokenize_state *self = state;
    const stki_value *input = stki_call_value(call, 0);
    stki_span text = {input->data, (size_t)input->shape[0]};
    size_t valid = stki_utf8_valid_size(text);
    if (valid < text.size) {
        return stki_fail(stki_call_failure(call), STK_E_DATA, "the text is not UTF-8 at byte %zu",
                         valid);
    }
    id_list list = {
        .vocab = self->vocab,
        .room = stki_clamp(input->shape[0] * STKI_MOST_TOKENS_PER_BYTE, 1, self->max_length),
    };
    list.ids = stk_call_scratch(call, (size_t)list.room * sizeof *list.ids);
    if (!list.ids) {
        return STK_E_NOMEM;
    }
    stki_tokenize(text, append_id, &list);
    /* The bound is ten times the usual count, too much to hold until the batch is formed. */
    int32_t *output = stk_call_output(call, 0, &list.count);
    if (!output) {
        return STK_E_NOMEM;
    }
    memcpy(output, list.ids, (size_t)list.count * sizeof *output);
    return STK_OK;
}

static void destroy(void *state)
{
    tokenize_state *self = state;
    stk_vocab_free(self->vocab);
    free(self);
}

stk_status stki_need_text_field(const stk_dataset *dataset, const char *name, stki_failure *failure)
{
    if (!name) {
        return stki_fail(failure, STK_E_INVALID, "the field's name is NULL");
    }
    const stk_field *field;
    STKI_TRY(stki_ds_need_field(dataset, name, &field, failure));
    if (field->dtype != STK_U8 || field->ndim != 1 ||
        (field->content != STK_CONTENT_TEXT && field->content != STK_CONTENT_PLAIN)) {
        return stki_fail(failure, STK_E_INVALID, "the field \"%s\" does not hold text", name);
    }
    return STK_OK;
}

typedef struct tokenize_arguments {
    const char *field;
    const stk_vocab *vocab;
    const char *vocab_file;
    stk_tokenize_opts opts;
} tokenize_arguments;

static stk_status get_vocab(const tokenize_arguments *given, stk_vocab **vocab,
                            stki_failure *failure)
{
    if (!given->vocab == !given->vocab_file) {
        return stki_fail(failure, STK_E_INVALID, "it needs one vocabulary: vocab or vocab_file");
    }
    if (given->vocab) {
        *vocab = stki_vocab_share(given->vocab);
        return STK_OK;
    }
    stk_error *error;
    return stk_vocab_load(given->vocab_file, vocab, &error) == STK_OK
               ? STK_OK
               : stki_fail_with(failure, error);
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const tokenize_arguments *given = arguments;
    stk_vocab *vocab = NULL;
    STKI_TRY(stki_need_text_field(*dataset, given->field, failure));
    STKI_TRY(get_vocab(given, &vocab, failure));
    tokenize_state *state = malloc(sizeof *state);
    if (!state) {
        stk_vocab_free(vocab);
        return stki_fail_memory(failure);
    }
    *state = (tokenize_state){vocab, given->opts.max_length ? given->opts.max_length : INT64_MAX};
    const stk_field tokens = {
        .struct_size = sizeof tokens,
        .name = "tokens",
        .shape = (const int64_t[]){STK_DIM_ANY},
        .ndim = 1,
        .dtype = STK_I32,
    };
    const stki_stage stage = {
        .kind = "tokenize",
        .name = "tokenize",
        .settings = stki_fingerprint_bytes((uint64_t)state->max_length, vocab->tokens.bytes,
                                           vocab->tokens.byte_count),
        .flags = STKI_STAGE_CONSUMES_INPUTS,
        .inputs = (const char *const[]){given->field, NULL},
        .outputs = (const stk_field *const[]){&tokens, NULL},
        .state = state,
        .run = run,
        .destroy = destroy,
    };
    *dataset = stki_ds_stage(*dataset, &stage);
    return STK_OK;
}

const stki_definition stki_def_tokenize = {
    "tokenize",
    "Replaces a text by the field tokens: the ids of its words and punctuation marks",
    (const stki_param[]){
        {STKI_PARAM(tokenize_arguments, field, TEXT), "The field with the text", .text = "text"},
        {STKI_PARAM(tokenize_arguments, vocab, VOCABULARY),
         "The tokens, in the order of their ids"},
        {STKI_PARAM(tokenize_arguments, vocab_file, TEXT), "A saved vocabulary, in place of vocab"},
        {STKI_OPTION(tokenize_arguments, max_length, INTEGER),
         "Keeps only so many tokens; 0 means all", .most = INFINITY},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(tokenize_arguments),
    .build = build,
};

stk_dataset *stk_ds_tokenize(stk_dataset *dataset, const char *field, const stk_vocab *vocab,
                             const stk_tokenize_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_tokenize,
                         &(tokenize_arguments){.field = field, .vocab = vocab}, opts);
}
