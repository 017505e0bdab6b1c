/* token_rows: a source that reads the files of another, in rows of one length. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <stoker/tokens.h>

#include "pipeline/chain/node.h"
#include "pipeline/sources/tokens/token_set.h"

typedef struct token_rows {
    stk_dataset *files;
    const stki_token_set *set;
    int64_t length;
} token_rows;

/* It takes a whole strip, so that the waits for the rows' memory overlap. */
static stk_status read_rows(stk_call *call, void *state)
{
    const token_rows *rows = state;
    int32_t count = stk_call_count(call);
    int64_t firsts[STK_LONGEST_STRIP];
    const uint8_t *places[STK_LONGEST_STRIP];
    for (int32_t row = 0; row < count; row++) {
        stk_call_select(call, row);
        firsts[row] = stk_call_record(call) * rows->length;
        places[row] = stki_tokens_prefetch(rows->set, firsts[row], rows->length + 1);
    }
    for (int32_t row = 0; row < count; row++) {
        stk_call_select(call, row);
        const stki_widening job = {
            .target = stk_call_output(call, 0, NULL),
            .next = stk_call_output(call, 1, NULL),
            .count = (size_t)rows->length,
            .following = row + 1 < count ? places[row + 1] : NULL,
        };
        STKI_TRY(job.target && job.next ? stki_tokens_read(rows->set, call, firsts[row], job)
                                        : STK_E_NOMEM);
    }
    return STK_OK;
}

static int64_t will_need(void *state, int64_t record, stki_reads *reads)
{
    const token_rows *rows = state;
    return stki_tokens_request(rows->set, record * rows->length, rows->length + 1, reads);
}

static void describe(void *state, int64_t record, char *text, size_t size)
{
    const token_rows *rows = state;
    const stki_token_file *file = stki_token_file_at(rows->set, record * rows->length);
    snprintf(text, size, "%s, the row at token %" PRId64, file->file.name,
             record * rows->length - file->first_token);
}

static uint64_t fingerprint(void *state)
{
    return stki_token_set_fingerprint((void *)((const token_rows *)state)->set);
}

static stk_status check_files(void *state, stki_failure *failure)
{
    return stki_token_set_check_files((void *)((const token_rows *)state)->set, failure);
}

static void destroy(void *state)
{
    stk_ds_release(((token_rows *)state)->files);
    free(state);
}

typedef struct rows_arguments {
    int64_t length;
    stk_token_rows_opts opts;
} rows_arguments;

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    int64_t length = ((const rows_arguments *)arguments)->length;
    const stki_token_set *set = stki_token_set_of(&(*dataset)->source);
    if (!set) {
        return stki_fail(failure, STK_E_INVALID,
                         "it must come directly after files of the format \"tokens\", which a .npy "
                         "file has only if that is named; for documents, use pack");
    }
    if (set->tokens <= length) {
        return stki_fail(failure, STK_E_INVALID,
                         "a row and its last target need %" PRId64
                         " tokens, and there are %" PRId64,
                         length + 1, set->tokens);
    }
    token_rows *rows = malloc(sizeof *rows);
    if (!rows) {
        return stki_fail_memory(failure);
    }
    *rows = (token_rows){*dataset, set, length};
    const stk_field tokens = {sizeof tokens, "tokens", &length, 1, .dtype = STK_I32};
    const stk_field targets = {sizeof targets, "targets", &length, 1, .dtype = STK_I32};
    /* Questions about the files get the same answers as before. */
    stki_source source = (*dataset)->source;
    source.stage = (stki_stage){.kind = "tokens",
                                .name = "read",
                                .outputs = (const stk_field *const[]){&tokens, &targets, NULL},
                                .state = rows,
                                .flags = STKI_STAGE_TAKES_STRIPS,
                                .run = read_rows,
                                .destroy = destroy};
    source.length = (set->tokens - 1) / length;
    source.describe = describe;
    source.fingerprint = fingerprint;
    source.check_files = check_files;
    source.will_need = will_need;
    source.reads_scans_ahead = true;
    *dataset = stki_ds_source(&source);
    for (int64_t index = 0; !stk_ds_error(*dataset) && index < source.warning_count; index++) {
        STKI_TRY(stki_node_add_warning(*dataset, source.warnings[index], failure));
    }
    return STK_OK;
}

const stki_definition stki_def_token_rows = {
    "token_rows",
    "Cuts token files into rows of tokens, with the targets one later",
    (const stki_param[]){
        {STKI_PARAM(rows_arguments, length, INTEGER), "The tokens in a row", .is_required = true,
         .least = 1, .most = STKI_LONGEST_ROW},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(rows_arguments),
    .build = build,
};

stk_dataset *stk_ds_token_rows(stk_dataset *dataset, int64_t length,
                               const stk_token_rows_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_token_rows, &(rows_arguments){.length = length}, opts);
}
