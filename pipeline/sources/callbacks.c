/* The user's own sources: indexed, and sequential. */
#include "lib/base/options.h"
#include "pipeline/source.h"
#include "pipeline/stages/user/callback.h"

static stk_status read_record(stk_call *call, void *state)
{
    const stki_callback *callback = state;
    return callback->read(call, callback->user, stk_call_record(call));
}

static uint64_t fingerprint(void *state)
{
    return ((const stki_callback *)state)->opts.fingerprint;
}

stk_dataset *stk_from_callback(const stk_field *const *fields, int64_t length, stk_record_fn read,
                               void *user, const stk_fn_opts *opts)
{
    stki_failure failure;
    stki_source source = {
        .stage = {.kind = "callback", .name = "read", .outputs = fields, .run = read_record},
        .length = length,
        .fingerprint = fingerprint,
    };
    const stki_callback callback = {.user = user, .read = read};
    if (stki_callback_wrap(&source.stage, &callback, read != NULL, opts, &failure) != STK_OK) {
        return stki_ds_fail(NULL, source.stage.kind, &failure);
    }
    return stki_ds_source(&source);
}

static stk_status judge(stk_status status, const char *function, stki_failure *failure)
{
    if (status == STK_OK) {
        return STK_OK;
    }
    stk_status reported = status == STK_E_NOMEM || status == STK_E_IO ? status : STK_E_CALLBACK;
    return stki_fail(failure, reported, "the generator's %s returned %s", function,
                     stk_status_name(status));
}

static stk_status open_generator(void *state, const stki_cancel *cancel, void **reader,
                                 stki_failure *failure)
{
    (void)cancel; /* a generator asks stk_call_cancelled() */
    stki_callback *callback = state;
    *reader = NULL;
    if (callback->generator.open) {
        return judge(callback->generator.open(callback->user, reader), "open", failure);
    }
    if (atomic_exchange(&callback->was_opened, true)) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "a generator with no open function can be read only once");
    }
    return STK_OK;
}

static stk_status begin_pass(void *state, void *reader, uint64_t seed, uint64_t pass,
                             stki_failure *failure)
{
    const stki_callback *callback = state;
    return callback->generator.begin
               ? judge(callback->generator.begin(callback->user, reader, seed, pass), "begin",
                       failure)
               : STK_OK;
}

static stk_status next_record(stk_call *call, void *state, void *reader)
{
    const stki_callback *callback = state;
    return callback->generator.next(call, callback->user, reader);
}

static void close_generator(void *state, void *reader)
{
    const stki_callback *callback = state;
    if (callback->generator.open && callback->generator.close) {
        callback->generator.close(callback->user, reader);
    }
}

static stki_stream_place tell(void *state, void *reader)
{
    const stki_callback *callback = state;
    return (stki_stream_place){{callback->generator.tell(callback->user, reader)}};
}

static stk_status seek(void *state, void *reader, stki_stream_place place, stki_failure *failure)
{
    const stki_callback *callback = state;
    return judge(callback->generator.seek(callback->user, reader, place.words[0]), "seek", failure);
}

static stk_status check_generator(const stki_stage *stage, const stk_generator *given,
                                  stki_failure *failure)
{
    stk_generator *generator = &((stki_callback *)stage->state)->generator;
    STKI_TRY(STKI_LOAD_OPTIONS(generator, given, failure));
    if (!generator->next || !generator->tell != !generator->seek) {
        return stki_fail(failure, STK_E_INVALID,
                         "it needs next, and both or neither of tell and seek");
    }
    if (stage->flags & STKI_STAGE_TAKES_STRIPS) {
        return stki_fail(failure, STK_E_INVALID, "it gives one record at a time, and no strips");
    }
    if (stage->worker_init) {
        return stki_fail(failure, STK_E_INVALID, "it has a reader in place of worker state");
    }
    return STK_OK;
}

stk_dataset *stk_from_generator(const stk_field *const *fields, const stk_generator *generator,
                                void *user, const stk_fn_opts *opts)
{
    static const stki_stream_ops one_way = {
        .open = open_generator, .begin = begin_pass, .next = next_record, .close = close_generator};
    static const stki_stream_ops seekable = {.open = open_generator,
                                             .begin = begin_pass,
                                             .next = next_record,
                                             .close = close_generator,
                                             .tell = tell,
                                             .seek = seek};
    stki_failure failure;
    stki_source source = {.stage = {.kind = "generator", .name = "read", .outputs = fields},
                          .fingerprint = fingerprint};
    const stki_callback callback = {.user = user};
    if (stki_callback_wrap(&source.stage, &callback, generator != NULL, opts, &failure) != STK_OK) {
        return stki_ds_fail(NULL, source.stage.kind, &failure);
    }
    if (check_generator(&source.stage, generator, &failure) != STK_OK) {
        source.stage.destroy(source.stage.state);
        return stki_ds_fail(NULL, source.stage.kind, &failure);
    }
    source.stream = ((stki_callback *)source.stage.state)->generator.seek ? &seekable : &one_way;
    return stki_ds_source(&source);
}
