/* Rows of tokens for language models. docs/tokens.md has the rules. The builders follow the rules
 * of dataset.h. Since 1.1. */
#ifndef STOKER_TOKENS_H
#define STOKER_TOKENS_H

#include <stoker/dataset.h>

STK_BEGIN_DECLS

enum {
    /** The target or label of a place that no loss should count, as PyTorch has it. */
    STK_IGNORED_TARGET = -100
};

/** In place of the id that ends a document. */
enum {
    STK_END_TOKEN_AUTO = -1, /**< stk_ds_end_token() */
    STK_END_TOKEN_NONE = -2
};

/** The id that ends this chain's documents: that of its latest stk_ds_pack(), or else of its
 *  tokenizer. With neither, STK_END_TOKEN_NONE. */
STK_API int32_t stk_ds_end_token(const stk_dataset *dataset);

typedef struct stk_token_rows_opts {
    size_t struct_size;
} stk_token_rows_opts;

/** Cuts token files into rows, and must come directly after stk_from_files(). Row k has the
 *  `length` tokens from k x `length` on as `tokens`, and those one later as `targets`, both i32.
 *  The result is indexed, and takes no memory for its rows. */
STK_API STK_USE stk_dataset *stk_ds_token_rows(stk_dataset *dataset, int64_t length,
                                               const stk_token_rows_opts *opts);

enum {
    STK_PACK_CONCAT = 1, /**< join the documents, and cut them where a row ends */
    STK_PACK_FIT = 2     /**< keep each whole, unless it is longer than a row, and pad */
};

typedef struct stk_pack_opts {
    size_t struct_size;
    /** The field with a document's ids, which are i32. Default "tokens". */
    const char *field;
    /** For STK_PACK_FIT: how many rows' worth of tokens are fitted together. Default 256. */
    int32_t window;
    /** What fills a row. Default 0. */
    int32_t pad_token;
} stk_pack_opts;

/** Turns documents into a stream of rows, with `end_token` after each document. A row has `tokens`,
 *  `targets`, `segments` (from 1; 0 is padding) and `positions`, each i32 [length], and no other
 *  field. Shuffle before it, and put the policy for bad documents there too. */
STK_API STK_USE stk_dataset *stk_ds_pack(stk_dataset *dataset, int64_t length, int32_t method,
                                         int32_t end_token, const stk_pack_opts *opts);

typedef struct stk_document_fields_opts {
    size_t struct_size;
} stk_document_fields_opts;

/** Adds to rows of tokens the fields in `names`, which ends with NULL: any of "segments",
 *  "positions", "cu_seqlens", "loss_mask" and "labels". Documents end where the field `segments`
 *  says, or without one at each `end_token`. */
STK_API STK_USE stk_dataset *stk_ds_document_fields(stk_dataset *dataset, const char *const *names,
                                                    int32_t end_token,
                                                    const stk_document_fields_opts *opts);

typedef struct stk_blend_opts {
    size_t struct_size;
    /** For a schedule: the sample of all ranks at which each phase starts. The first is 0. */
    const double *starts;
    int64_t phase_count;
    /** Non-zero to move in a straight line from each phase's weights to those of the next. */
    int64_t interpolate;
} stk_blend_opts;

/** An endless stream that takes turns among `count` datasets with the same fields, in proportion
 *  to their weights, and repeats each as it runs out. `weights` has `count` numbers for each phase.
 *  It adds the field `source` (i32), the dataset's number. Saved state also opens with other
 *  weights, and each dataset then goes on where it was. Consumes all of `datasets`. */
STK_API STK_USE stk_dataset *stk_ds_blend(stk_dataset *const *datasets, const double *weights,
                                          int32_t count, const stk_blend_opts *opts);

STK_END_DECLS
#endif
