/* Shards that can only be read in sequence, one after another. */
#include <stdlib.h>

#include "lib/base/permutation.h"
#include "pipeline/sources/shards/shards.h"

typedef struct pass {
    /* These two are the saved position: a file, and how many of its records have been taken. */
    int64_t file;
    uint64_t taken;
    /* NULL until the file is opened. */
    stki_input *input;
    const stki_cancel *cancel;
    /* If the files are shuffled, `file` is a place in this order. */
    stki_permutation order;
    max_align_t cursor[];
} pass;

static const stki_shard *shard_at(const stki_shards *shards, const pass *self, int64_t place)
{
    return &shards->items[shards->shuffles ? stki_permute(&self->order, place) : place];
}

static stk_status open_pass(void *state, const stki_cancel *cancel, void **reader,
                            stki_failure *failure)
{
    stki_shards *shards = state;
    pass *self = calloc(1, sizeof *self + shards->cursor_ops->size);
    if (!self) {
        return stki_fail_memory(failure);
    }
    if (shards->has_pipe && atomic_exchange(&shards->pipes_used, true)) {
        free(self);
        return stki_fail(failure, STK_E_INVALID,
                         "a pipe can be read only once: save it to a file to go through it again");
    }
    self->cancel = cancel;
    *reader = self;
    return STK_OK;
}

static void close_pass(void *state, void *reader)
{
    const stki_shards *shards = state;
    pass *self = reader;
    shards->cursor_ops->release(self->cursor);
    stki_input_close(self->input);
    free(self);
}

static stk_status open_file(stki_shards *shards, pass *self, stki_failure *failure)
{
    if (self->file == 0 && shards->pipe) {
        self->input = shards->pipe;
        shards->pipe = NULL;
        stki_input_set_cancel(self->input, self->cancel);
    } else {
        STKI_TRY(stki_input_open_cancellable(shard_at(shards, self, self->file)->file.path,
                                             self->cancel, &self->input, failure));
    }
    shards->cursor_ops->start(shards, self->cursor, self->input);
    return STK_OK;
}

static void leave_file(pass *self)
{
    stki_input_close(self->input);
    self->input = NULL;
    self->file++;
    self->taken = 0;
}

static stk_status next(stk_call *call, void *state, void *reader)
{
    stki_shards *shards = state;
    pass *self = reader;
    stki_failure *failure = stki_call_failure(call);
    for (; self->file < shards->count; leave_file(self)) {
        const stki_shard *shard = shard_at(shards, self, self->file);
        stk_status status = self->input ? STK_OK : open_file(shards, self, failure);
        if (status != STK_OK) {
            stki_call_set_origin(call, "%s", shard->file.name);
            leave_file(self);
            return status;
        }
        status = shards->cursor_ops->advance(state, self->cursor, failure);
        if (shards->shuffles && (status >= 0 || status == STK_E_DATA) &&
            (status == STK_END) != (self->taken == (uint64_t)shard->record_count)) {
            return stki_fail(failure, STK_E_IO, "%s has changed since its records were counted",
                             shard->file.name);
        }
        if (status != STK_END) {
            self->taken++;
            int64_t offset;
            const char *name = shards->cursor_ops->locate(self->cursor, &offset);
            char origin[STKI_TEXT_SIZE];
            stki_shards_describe(shards, shard, name, offset, origin, sizeof origin);
            stki_call_set_origin(call, "%s", origin);
            return status == STK_OK ? shards->cursor_ops->deliver(call, state, self->cursor)
                                    : status;
        }
    }
    return STK_END;
}

static stki_stream_place tell(void *state, void *reader)
{
    (void)state;
    const pass *self = reader;
    return (stki_stream_place){{(uint64_t)self->file, self->taken}};
}

static stk_status fail_place(stki_failure *failure)
{
    return stki_fail(failure, STK_E_STATE, "the saved position lies outside these files");
}

/* Compressed data has to be decompressed from its start in any case. */
static stk_status seek(void *state, void *reader, stki_stream_place place, stki_failure *failure)
{
    stki_shards *shards = state;
    pass *self = reader;
    uint64_t count = (uint64_t)shards->count;
    if (place.words[0] > count || (place.words[0] == count && place.words[1] > 0)) {
        return fail_place(failure);
    }
    self->file = (int64_t)place.words[0];
    if (place.words[1] > 0) {
        STKI_TRY(open_file(shards, self, failure));
    }
    for (; self->taken < place.words[1]; self->taken++) {
        stk_status status = shards->cursor_ops->advance(state, self->cursor, failure);
        if (status != STK_OK && status != STK_E_DATA) {
            return status == STK_END ? fail_place(failure) : status;
        }
    }
    return STK_OK;
}

static stk_status go_to(void *state, void *reader, uint64_t key, int64_t position,
                        stki_failure *failure)
{
    const stki_shards *shards = state;
    pass *self = reader;
    stki_permutation_init(&self->order, key, shards->count);
    int64_t place = 0;
    for (; place < shards->count && position >= shard_at(shards, self, place)->record_count;
         place++) {
        position -= shard_at(shards, self, place)->record_count;
    }
    return seek(state, reader, (stki_stream_place){{(uint64_t)place, (uint64_t)position}}, failure);
}

static int64_t next_record(void *state, void *reader)
{
    const stki_shards *shards = state;
    const pass *self = reader;
    int64_t taken = (int64_t)self->taken;
    for (int64_t place = self->file; place < shards->count; place++, taken = 0) {
        const stki_shard *shard = shard_at(shards, self, place);
        if (taken < shard->record_count) {
            return shard->first_record + taken;
        }
    }
    return 0;
}

const stki_stream_ops stki_shard_shuffled_stream = {
    .open = open_pass, .next = next, .close = close_pass, .go_to = go_to, .record = next_record};

const stki_stream_ops stki_shard_file_stream = {
    .open = open_pass, .next = next, .close = close_pass, .tell = tell, .seek = seek};

const stki_stream_ops stki_shard_pipe_stream = {
    .open = open_pass, .next = next, .close = close_pass};
