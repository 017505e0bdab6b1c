/* Counts the tokens of a dataset, and keeps the most frequent. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/dataset.h>
#include <stoker/iter.h>

#include "lib/base/grow.h"
#include "lib/base/options.h"
#include "pipeline/stages/each_batch.h"
#include "pipeline/stages/text/tokenizer.h"
#include "pipeline/stages/text/vocab.h"

enum {
    DEFAULT_SIZE = 30000
};

typedef struct tally {
    /* NULL until counting ends, because the table moves its strings while it grows. */
    const char *token;
    int64_t count;
} tally;

typedef struct counter {
    const char *field;
    stki_string_table tokens;
    tally *tallies;
    size_t capacity;
    stk_status status;
    stki_failure failure;
    /* The iterator's own error, which names the stage and the sample. */
    stk_error *error;
} counter;

static stk_status count_once(counter *self, stki_span token)
{
    int32_t known = self->tokens.count;
    if (!STKI_RESERVE(self->tallies, self->capacity, (size_t)known + 1)) {
        return stki_fail_memory(&self->failure);
    }
    self->tallies[known] = (tally){0};
    int32_t id;
    STKI_TRY(stki_string_table_add(&self->tokens, token, &id, &self->failure));
    self->tallies[id].count++;
    return STK_OK;
}

static bool count_token(void *user, stki_span token)
{
    counter *self = user;
    self->status = token.size > 0 ? count_once(self, token) : STK_OK;
    return self->status == STK_OK;
}

static stk_status count_sample(void *user, const stk_batch *batch)
{
    counter *self = user;
    const stk_tensor *tensor = stk_batch_field(batch, self->field);
    stki_span text = {tensor->data, tensor->bytes};
    if (!stki_utf8_is_valid(text)) {
        const int64_t *index = stk_batch_field(batch, "index")->data;
        return stki_fail(&self->failure, STK_E_DATA, "the text of record %" PRId64 " is not UTF-8",
                         *index);
    }
    stki_tokenize(text, count_token, self);
    return self->status;
}

static stk_status count_dataset(counter *self, stk_dataset *dataset, const char *field,
                                int32_t threads)
{
    /* Texts differ in length, so each is a batch of its own. */
    dataset = stk_ds_select(stk_ds_ref(dataset), (const char *const[]){field, NULL});
    dataset = stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL);
    self->field = field;
    return stki_each_batch(dataset, STK_OPTS(stk_iter_opts, .threads = threads), count_sample, self,
                           &self->error);
}

static int compare_tallies(const void *left_tally, const void *right_tally)
{
    const tally *left = left_tally;
    const tally *right = right_tally;
    if (left->count != right->count) {
        return left->count > right->count ? -1 : 1;
    }
    return strcmp(left->token, right->token);
}

static stk_status keep_frequent(counter *self, int32_t max_size, stk_vocab **vocab)
{
    STKI_TRY(stki_vocab_new(vocab, &self->failure));
    if (!self->tallies) {
        return STK_OK;
    }
    for (int32_t id = 0; id < self->tokens.count; id++) {
        self->tallies[id].token = stki_string_table_at(&self->tokens, id).data;
    }
    qsort(self->tallies, (size_t)self->tokens.count, sizeof *self->tallies, compare_tallies);
    for (int32_t rank = 0; rank < self->tokens.count && stk_vocab_size(*vocab) < max_size; rank++) {
        int32_t id;
        STKI_TRY(stki_string_table_add(&(*vocab)->tokens, stki_span_of(self->tallies[rank].token),
                                       &id, &self->failure));
    }
    return STK_OK;
}

static stk_status build(counter *self, stk_dataset *dataset, const char *field,
                        const stk_vocab_opts *given, stk_vocab **vocab)
{
    stk_vocab_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given, &self->failure));
    if (opts.max_size != 0 && opts.max_size < STKI_RESERVED_TOKENS) {
        return stki_fail(&self->failure, STK_E_INVALID,
                         "max_size is %d, but two entries are reserved", opts.max_size);
    }
    if (dataset && stk_ds_error(dataset)) {
        self->error = stki_error_copy(stk_ds_error(dataset));
        return self->error->status;
    }
    STKI_TRY(stki_need_text_field(dataset, field, &self->failure));
    if (stk_ds_length(dataset) == STK_LENGTH_ENDLESS) {
        return stki_fail(&self->failure, STK_E_INVALID,
                         "a vocabulary cannot be built from an endless dataset");
    }
    STKI_TRY(count_dataset(self, dataset, field, opts.threads));
    return keep_frequent(self, opts.max_size != 0 ? opts.max_size : DEFAULT_SIZE, vocab);
}

stk_status stk_vocab_build(stk_dataset *dataset, const char *field, const stk_vocab_opts *opts,
                           stk_vocab **vocab, stk_error **error)
{
    counter self = {0};
    stk_vocab *made = NULL;
    stk_status status = vocab ? build(&self, dataset, field, opts, &made)
                              : stki_fail(&self.failure, STK_E_INVALID, "the result is NULL");
    stki_string_table_free(&self.tokens);
    free(self.tallies);
    if (!self.error || !vocab) {
        return stki_vocab_hand_over(status, made, vocab, &self.failure, error);
    }
    *vocab = NULL;
    return stki_error_pass_on(self.error, error);
}
