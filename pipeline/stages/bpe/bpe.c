/* The stage that turns text into the ids of a byte-level BPE tokenizer. */
#include <stdlib.h>

#include "pipeline/chain/node.h"
#include "pipeline/stages/bpe/encoder.h"
#include "pipeline/stages/text/vocab.h"

typedef struct bpe_state {
    stk_tokenizer *tokenizer;
    bool has_plain_specials;
} bpe_state;

static stk_status give_ids(stk_call *call, const stki_encoder *encoder)
{
    int32_t *output = stk_call_output(call, 0, (const int64_t[]){(int64_t)encoder->count});
    if (!output) {
        return STK_E_NOMEM;
    }
    if (encoder->count > 0) {
        memcpy(output, encoder->ids, encoder->count * sizeof *output);
    }
    return STK_OK;
}

static stk_status run(stk_call *call, void *state)
{
    (void)state;
    stki_encoder *encoder = stk_call_local(call);
    const stki_value *input = stki_call_value(call, 0);
    stki_span text = {input->data, (size_t)input->shape[0]};
    stk_status status = stki_encode(encoder, text, stki_call_failure(call));
    if (status == STK_OK) {
        status = give_ids(call, encoder);
    }
    stki_encoder_trim(encoder, stki_call_kept_memory(call));
    return status;
}

static stk_status worker_init(void *state, void **local)
{
    const bpe_state *self = state;
    stki_encoder *encoder = malloc(sizeof *encoder);
    if (!encoder) {
        return STK_E_NOMEM;
    }
    *encoder = (stki_encoder){.tokenizer = self->tokenizer,
                              .has_plain_specials = self->has_plain_specials};
    *local = encoder;
    return STK_OK;
}

static void worker_fini(void *state, void *local)
{
    (void)state;
    stki_encoder_free(local);
    free(local);
}

static void destroy(void *state)
{
    bpe_state *self = state;
    stk_tokenizer_release(self->tokenizer);
    free(self);
}

typedef struct bpe_arguments {
    const char *field;
    const char *tokenizer;
    stk_bpe_opts opts;
} bpe_arguments;

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const bpe_arguments *given = arguments;
    STKI_TRY(stki_need_text_field(*dataset, given->field, failure));
    bpe_state *state = malloc(sizeof *state);
    if (!state) {
        return stki_fail_memory(failure);
    }
    state->has_plain_specials = given->opts.plain_specials != 0;
    stk_status status = stki_tokenizer_load(given->tokenizer, &state->tokenizer, failure);
    if (status != STK_OK) {
        free(state);
        return status;
    }
    const stk_field tokens = {
        .struct_size = sizeof tokens,
        .name = given->opts.to,
        .shape = (const int64_t[]){STK_DIM_ANY},
        .ndim = 1,
        .dtype = STK_I32,
    };
    const stki_stage stage = {
        .kind = "bpe",
        .name = "tokenize",
        .settings = stki_combine(state->tokenizer->fingerprint, state->has_plain_specials),
        .flags = STKI_STAGE_CONSUMES_INPUTS,
        .inputs = (const char *const[]){given->field, NULL},
        .outputs = (const stk_field *const[]){&tokens, NULL},
        .state = state,
        .run = run,
        .destroy = destroy,
        .worker_init = worker_init,
        .worker_fini = worker_fini,
    };
    *dataset = stki_ds_stage(*dataset, &stage);
    return STK_OK;
}

const stki_definition stki_def_bpe = {
    "bpe",
    "Replaces a text by its ids under a byte-level BPE tokenizer, with nothing added",
    (const stki_param[]){
        {STKI_PARAM(bpe_arguments, field, TEXT), "The field with the text", .text = "text"},
        {STKI_PARAM(bpe_arguments, tokenizer, TEXT), "The path of a Hugging Face tokenizer.json",
         .is_required = true},
        {STKI_OPTION(bpe_arguments, to, TEXT), "The field for the ids", .text = "tokens"},
        {STKI_OPTION(bpe_arguments, plain_specials, BOOLEAN),
         "Treats the strings of special tokens in the data as plain text"},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(bpe_arguments),
    .build = build,
};

stk_dataset *stk_ds_bpe(stk_dataset *dataset, const char *field, const char *tokenizer,
                        const stk_bpe_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_bpe,
                         &(bpe_arguments){.field = field, .tokenizer = tokenizer}, opts);
}

const stk_tokenizer *stk_ds_tokenizer(const stk_dataset *dataset)
{
    for (; dataset; dataset = dataset->input) {
        if (dataset->kind == STKI_NODE_STAGE && dataset->source.stage.run == run) {
            return ((const bpe_state *)dataset->source.stage.state)->tokenizer;
        }
    }
    return NULL;
}
