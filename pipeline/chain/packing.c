/* The builder of pack. exec/packer.c does the work. */
#include <string.h>

#include <stoker/tokenizer.h>
#include <stoker/tokens.h>

#include "pipeline/chain/reorder.h"

enum {
    WIDEST_WINDOW = 1 << 16
};

typedef struct pack_arguments {
    int64_t length;
    int32_t method;
    int32_t end_token;
    stk_pack_opts opts;
} pack_arguments;

int32_t stk_ds_end_token(const stk_dataset *dataset)
{
    const stk_dataset *node = dataset;
    while (node && node->kind != STKI_NODE_PACK) {
        node = node->input;
    }
    const stk_tokenizer *tokenizer = stk_ds_tokenizer(dataset);
    int32_t id = node        ? node->packing.end_token
                 : tokenizer ? stk_tokenizer_end_token(tokenizer)
                             : -1;
    return id >= 0 ? id : STK_END_TOKEN_NONE;
}

static bool has_node(const stk_dataset *node, bool (*is_sought)(const stk_dataset *node))
{
    for (; node; node = node->input) {
        if (is_sought(node) || has_node(node->second, is_sought)) {
            return true;
        }
    }
    return false;
}

static bool divides(const stk_dataset *node)
{
    return node->kind == STKI_NODE_SHARD && node->count > 1;
}

static bool weighs_samples(const stk_dataset *node)
{
    const stki_definition *made_by = node->invocation.definition;
    return node->kind == STKI_NODE_BLEND || (made_by && strcmp(made_by->name, "mix") == 0);
}

bool stki_pack_is_uneven(const stk_dataset *pack)
{
    return pack->traits.positions != STK_LENGTH_ENDLESS && has_node(pack->input, divides);
}

static stk_status settle(const stk_dataset *input, const pack_arguments *given,
                         stki_packing *packing, stki_failure *failure)
{
    const stk_field *field;
    if (stk_ds_field(input, "piece") && !stk_ds_field(input, given->opts.field)) {
        return stki_fail(failure, STK_E_INVALID,
                         "these token files have no index of documents; cut them with token_rows");
    }
    STKI_TRY(stki_ds_need_field(input, given->opts.field, &field, failure));
    if (field->dtype != STK_I32 || field->ndim != 1) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" must be a list of i32; tokenise it, or cast it",
                         field->name);
    }
    bool is_auto = given->end_token == STK_END_TOKEN_AUTO;
    int32_t end_token = is_auto ? stk_ds_end_token(input) : given->end_token;
    if (is_auto && end_token < 0 && stk_ds_tokenizer(input)) {
        return stki_fail(failure, STK_E_INVALID,
                         "the tokenizer does not tell which token ends a text; give the end token");
    }
    *packing = (stki_packing){field->name,   given->length, given->opts.window,
                              given->method, end_token,     given->opts.pad_token};
    return STK_OK;
}

static uint64_t hash_settings(const stki_packing *packing)
{
    uint64_t hash = stki_combine(stki_combine_text(0, packing->field), (uint64_t)packing->method);
    hash = stki_combine(hash, packing->method == STK_PACK_FIT ? (uint64_t)packing->window : 0);
    return stki_combine(stki_combine(hash, (uint64_t)packing->end_token),
                        (uint64_t)packing->pad_token);
}

static stk_dataset *warn_of_input(stk_dataset *pack)
{
    bool is_uneven = stki_pack_is_uneven(pack);
    if (has_node(pack->input, weighs_samples)) {
        pack = stki_ds_warn(pack, "weights before pack are shares of the documents, not of the "
                                  "tokens; for those, pack each dataset and then blend them");
    }
    return !is_uneven ? pack
                      : stki_ds_warn(pack, "ranks will end at different steps, since each packs "
                                           "other documents; shard after pack, or repeat the "
                                           "documents for ever before it");
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    stki_packing packing;
    STKI_TRY(stki_need_positions(*dataset, failure));
    STKI_TRY(settle(*dataset, arguments, &packing, failure));
    STKI_TRY(stki_node_push(dataset, STKI_NODE_PACK, failure));
    stk_dataset *node = *dataset;
    node->packing = packing;
    node->traits = (stki_traits){
        .positions =
            node->traits.positions == STK_LENGTH_ENDLESS ? STK_LENGTH_ENDLESS : STK_LENGTH_UNKNOWN,
        .records = node->traits.records,
        .source_count = node->traits.source_count + 1,
        .depth = node->traits.depth,
        .is_stream = true,
        .is_reordered = true,
        .is_elastic_stream = true,
    };
#define ROW_OF(name)                                                                               \
    &(const stk_field)                                                                             \
    {                                                                                              \
        sizeof(stk_field), name, &packing.length, 1, .dtype = STK_I32                              \
    }
    const stki_stage rows = {
        .kind = "pack",
        .name = "pack",
        .settings = hash_settings(&packing),
        .outputs = (const stk_field *const[]){ROW_OF("tokens"), ROW_OF("targets"),
                                              ROW_OF("segments"), ROW_OF("positions"), NULL},
    };
    STKI_TRY(stki_node_become_source(node, &rows, failure));
    *dataset = warn_of_input(node);
    return STK_OK;
}

static const stki_choice methods[] = {{"concat", STK_PACK_CONCAT}, {"fit", STK_PACK_FIT}, {0}};

const stki_definition stki_def_pack = {
    "pack",
    "Puts documents into rows of one length, with the fields tokens, targets, segments and "
    "positions",
    (const stki_param[]){
        {STKI_PARAM(pack_arguments, length, INTEGER), "The tokens in a row", .is_required = true,
         .least = 1, .most = STKI_LONGEST_ROW},
        {STKI_PARAM(pack_arguments, method, CHOICE),
         "Join the documents and cut them, or keep them whole and pad", .number = STK_PACK_CONCAT,
         .choices = methods},
        {STKI_PARAM(pack_arguments, end_token, INTEGER),
         "The id to put after each document; -1 is the tokenizer's if there is one, and -2 is none",
         .number = STK_END_TOKEN_AUTO, .least = STK_END_TOKEN_NONE, .most = INT32_MAX},
        {STKI_OPTION(pack_arguments, field, TEXT), "The field with a document's ids",
         .text = "tokens"},
        {STKI_OPTION(pack_arguments, window, INTEGER),
         "For fit, how many rows' worth of tokens are fitted together", .number = 256, .least = 1,
         .most = WIDEST_WINDOW},
        {STKI_OPTION(pack_arguments, pad_token, INTEGER), "What fills a row"},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(pack_arguments),
    .build = build,
};

stk_dataset *stk_ds_pack(stk_dataset *dataset, int64_t length, int32_t method, int32_t end_token,
                         const stk_pack_opts *opts)
{
    pack_arguments arguments = {.length = length, .method = method, .end_token = end_token};
    return stki_ds_build(dataset, &stki_def_pack, &arguments, opts);
}
