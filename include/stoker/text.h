/* Text: vocabularies, and the stage that turns text into numbers. docs/text.md has the rules. */
#ifndef STOKER_TEXT_H
#define STOKER_TEXT_H

#include <stoker/core.h>

STK_BEGIN_DECLS

/** An immutable list of distinct tokens; a token's id is its place. Any thread may read it. */
typedef struct stk_vocab stk_vocab;

/** The first two entries of every vocabulary. */
enum {
    STK_TOKEN_PAD = 0,    /**< "<pad>": never produced from text */
    STK_TOKEN_UNKNOWN = 1 /**< "<unk>": any token that the vocabulary lacks */
};

typedef struct stk_vocab_opts {
    size_t struct_size;
    /** The most entries, the two reserved ones included. Default 30,000. */
    int32_t max_size;
    /** Workers that read the dataset, as in stk_iter_opts. The result does not depend on it. */
    int32_t threads;
} stk_vocab_opts;

/* These four set `*error` on failure, unless `error` is NULL; free it with stk_error_free(). */

/** Reads all of `dataset`, and keeps the most frequent tokens of its text field `field`; ties go
 *  by bytes. `dataset` is borrowed, and must be finite and not batched. A bad sample is an error
 *  unless the dataset has a policy for it. */
STK_API STK_USE stk_status stk_vocab_build(stk_dataset *dataset, const char *field,
                                           const stk_vocab_opts *opts, stk_vocab **vocab,
                                           stk_error **error);

/** A vocabulary in which `tokens[i]` has the id i. The first two must be the reserved ones. */
STK_API STK_USE stk_status stk_vocab_create(const char *const *tokens, int32_t count,
                                            stk_vocab **vocab, stk_error **error);

/** Reads a file that stk_vocab_save() wrote. */
STK_API STK_USE stk_status stk_vocab_load(const char *path, stk_vocab **vocab, stk_error **error);

/** Writes the vocabulary atomically. */
STK_API STK_USE stk_status stk_vocab_save(const stk_vocab *vocab, const char *path,
                                          stk_error **error);

/** Frees a vocabulary that was built, created or loaded. NULL is fine. */
STK_API void stk_vocab_free(stk_vocab *vocab);

/** The number of entries, the two reserved ones included: every id is below it. */
STK_API int32_t stk_vocab_size(const stk_vocab *vocab);

/** The token with this id, or NULL if it is out of range. It lasts as long as the vocabulary. */
STK_API const char *stk_vocab_token(const stk_vocab *vocab, int32_t id);

/** The id of exactly `token`, which is not normalised first, or STK_TOKEN_UNKNOWN. */
STK_API int32_t stk_vocab_find(const stk_vocab *vocab, const char *token);

typedef struct stk_tokenize_opts {
    size_t struct_size;
    /** Keep only the first so many tokens. By default, all. */
    int64_t max_length;
} stk_tokenize_opts;

/** Replaces the text field `field` by `tokens` (i32, any length): the ids of its words and
 *  punctuation marks, normalised and in lower case. An empty text gives none, and one that is not
 *  UTF-8 is a bad sample. `vocab` is borrowed, and may be freed at once. */
STK_API STK_USE stk_dataset *stk_ds_tokenize(stk_dataset *dataset, const char *field,
                                             const stk_vocab *vocab, const stk_tokenize_opts *opts);

STK_END_DECLS
#endif
