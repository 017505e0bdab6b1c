/* What the flags for language models come to. */
#include <string.h>

#include "bench/programs/common/descriptions.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"

enum {
    USUAL_ROW = 1024
};

bool recipe_reads_tokens(const stk_dataset *source)
{
    return strcmp(stk_ds_format(source), "tokens") == 0;
}

bool recipe_packs(const data_flags *flags, const stk_dataset *source)
{
    return flags->pack || !recipe_reads_tokens(source);
}

int recipe_tokenizer(const data_flags *flags, const stk_tokenizer **tokenizer)
{
    static stk_tokenizer *loaded;
    stk_error *error = NULL;
    int status = 0;
    if (flags->tokenizer && !loaded &&
        stk_tokenizer_load(flags->tokenizer, &loaded, &error) != STK_OK) {
        status = cli_fail("%s", error->message);
        stk_error_free(error);
    }
    *tokenizer = loaded;
    return status;
}

int recipe_end_token(const data_flags *flags, int32_t *id)
{
    const stk_tokenizer *tokenizer = NULL;
    int status = flags->end_token < 0 ? recipe_tokenizer(flags, &tokenizer) : 0;
    *id = tokenizer ? stk_tokenizer_end_token(tokenizer) : (int32_t)flags->end_token;
    return status;
}

static json_t *split_names(const char *names)
{
    json_t *list = cli_need(json_array());
    for (size_t length; names && *names; names += length + (names[length] == ',')) {
        length = strcspn(names, ",");
        json_array_append_new(list, json_stringn_nocheck(names, length));
    }
    return list;
}

int recipe_token_values(const data_flags *flags, const stk_dataset *source, json_t *values)
{
    bool packs = recipe_packs(flags, source);
    bool is_stored = recipe_reads_tokens(source);
    if (!is_stored && !stk_ds_field(source, flags->tokenizer ? "text" : "tokens")) {
        return cli_fail_usage(
            "the tokens recipe needs token files, text with --tokenizer, or lists "
            "of ids as --field tokens=KEY:i32");
    }
    /* A chain that encodes has its own tokenizer to ask. */
    int32_t end_token = (int32_t)flags->end_token;
    int status = is_stored ? recipe_end_token(flags, &end_token) : 0;
    json_t *added = cli_need(
        json_pack("{sb sb sb sb sI si sI so}", "packs", packs, "orders", packs, "cuts_rows", !packs,
                  "document_fields", flags->document_fields != NULL, "--max-length",
                  (json_int_t)(flags->max_length ? flags->max_length : USUAL_ROW), "--end-token",
                  end_token, "appended_token", (json_int_t)flags->end_token, "--document-fields",
                  split_names(flags->document_fields)));
    json_object_update(values, added);
    json_decref(added);
    return status;
}
