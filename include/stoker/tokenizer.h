/* Byte-level BPE from a Hugging Face tokenizer.json. docs/tokenizer.md has the rules. */
#ifndef STOKER_TOKENIZER_H
#define STOKER_TOKENIZER_H

#include <stoker/core.h>

STK_BEGIN_DECLS

/** An immutable tokenizer. Any thread may read it. Since 1.1, as is all of this header. */
typedef struct stk_tokenizer stk_tokenizer;

/** Reads a tokenizer.json. A failure sets `*tokenizer` to NULL, and `*error` unless that is NULL;
 *  free it with stk_error_free(). */
STK_API STK_USE stk_status stk_tokenizer_load(const char *path, stk_tokenizer **tokenizer,
                                              stk_error **error);

/** Another reference, for stk_tokenizer_release(). NULL gives NULL. */
STK_API STK_USE stk_tokenizer *stk_tokenizer_ref(const stk_tokenizer *tokenizer);

/** Gives up a reference. NULL is fine. */
STK_API void stk_tokenizer_release(stk_tokenizer *tokenizer);

/** The largest id plus one, added tokens included. */
STK_API int64_t stk_tokenizer_size(const stk_tokenizer *tokenizer);

/** The id of the token that the file spells as `token_text`, or -1. */
STK_API int32_t stk_tokenizer_find(const stk_tokenizer *tokenizer, const char *token_text);

/** The id of the added token that ends a document, such as "<|endoftext|>", "<|end_of_text|>" or
 *  "</s>". It is -1 if there is none, or more than one. */
STK_API int32_t stk_tokenizer_end_token(const stk_tokenizer *tokenizer);

/** The bytes that `id` stands for, or NULL if no token has it. They need not be whole UTF-8
 *  characters, end with a NUL that `*size` does not count, and last as long as the tokenizer.
 *  `size` may be NULL. */
STK_API const char *stk_tokenizer_bytes(const stk_tokenizer *tokenizer, int32_t id, size_t *size);

typedef struct stk_bpe_opts {
    size_t struct_size;
    /** The name of the new field. Default "tokens". */
    const char *to;
    /** If it is not 0, a special token's string in the data is plain text, and not that token. */
    int64_t plain_specials;
} stk_bpe_opts;

/** Replaces the text field `field` by `tokens` (i32, any length): the ids that Hugging Face's
 *  `tokenizers` gives with `add_special_tokens=False`. An empty text gives none, and one that is
 *  not UTF-8 is a bad sample. `tokenizer` is the path of its file, which is read at once. */
STK_API STK_USE stk_dataset *stk_ds_bpe(stk_dataset *dataset, const char *field,
                                        const char *tokenizer, const stk_bpe_opts *opts);

/** The tokenizer of the chain's latest `bpe` stage, or NULL. It lasts as long as `dataset`. */
STK_API const stk_tokenizer *stk_ds_tokenizer(const stk_dataset *dataset);

STK_END_DECLS
#endif
