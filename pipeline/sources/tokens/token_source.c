/* The format "tokens". Its records are Megatron's documents; a file that has no index of those is
 * given in pieces. token_rows.c cuts either kind into rows. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/sources/common/format.h"
#include "pipeline/sources/tokens/token_set.h"

enum {
    PIECE_TOKENS = 1 << 16
};

static const stki_token_file *file_of(const stki_token_set *set, int64_t record)
{
    const stki_token_file *file = set->files;
    for (int64_t count = set->file_count; count > 1; count -= count / 2) {
        file += file[count / 2].first_record <= record ? count / 2 : 0;
    }
    return file;
}

static stk_status read_record(stk_call *call, void *state)
{
    const stki_token_set *set = state;
    stki_failure *failure = stki_call_failure(call);
    const stki_token_file *file = file_of(set, stk_call_record(call));
    int64_t record = stk_call_record(call) - file->first_record;
    int64_t first = record * PIECE_TOKENS;
    int64_t count = stki_min(PIECE_TOKENS, file->count - first);
    if (file->index.path) {
        const stki_reads reads = stki_call_reads(call);
        STKI_TRY(stki_megatron_find_document(file, record, &reads, &first, &count, failure));
    }
    if (count > set->max_record_bytes / file->size) {
        return stki_fail(failure, STK_E_DATA,
                         "it has %" PRId64 " bytes, and max_record_bytes is %" PRId64,
                         count * file->size, set->max_record_bytes);
    }
    int32_t *tokens = stk_call_output(call, 0, &count);
    return tokens ? stki_tokens_read(set, call, file->first_token + first,
                                     (stki_widening){tokens, .count = (size_t)count})
                  : STK_E_NOMEM;
}

static void describe(void *state, int64_t record, char *text, size_t size)
{
    const stki_token_file *file = file_of(state, record);
    snprintf(text, size, "%s, %s %" PRId64, file->file.name,
             file->index.path ? "document" : "piece", record - file->first_record);
}

const stki_token_set *stki_token_set_of(const stki_source *source)
{
    return source->stage.run == read_record ? source->stage.state : NULL;
}

static stk_status count_file(stki_token_set *set, stki_token_file *file, stki_failure *failure)
{
    const stki_token_file *first = set->files;
    if (!file->index.path != !first->index.path) {
        return stki_fail(failure, STK_E_INVALID, "of %s and %s, only one has an .idx",
                         first->file.name, file->file.name);
    }
    file->first_token = set->tokens;
    file->first_record = set->records;
    set->tokens = stki_add_capped(set->tokens, file->count);
    set->records += file->index.path ? file->documents : stki_divide_up(file->count, PIECE_TOKENS);
    return STK_OK;
}

/* Patterns such as "data.*" name both files of a pair, most often one after the other. */
static bool repeats_pair(const char *const *paths, int64_t count, int64_t number)
{
    char tokens[PATH_MAX];
    char index[PATH_MAX];
    if (!stki_has_extension(paths[number], "idx") ||
        !stki_megatron_find_pair(paths[number], tokens, index)) {
        return false;
    }
    for (int64_t back = 1; back < count; back++) {
        if (strcmp(paths[(number + count - back) % count], tokens) == 0) {
            return true;
        }
    }
    return false;
}

static stk_status add_files(stki_token_set *set, const char *const *paths, int64_t count,
                            stk_dtype dtype, stki_failure *failure)
{
    set->files = calloc((size_t)count, sizeof *set->files);
    if (!set->files) {
        return stki_fail_memory(failure);
    }
    bool has_bin = false;
    for (int64_t number = 0; number < count; number++) {
        has_bin |= stki_has_extension(paths[number], "bin");
    }
    for (int64_t number = 0; number < count; number++) {
        if (!has_bin || !repeats_pair(paths, count, number)) {
            STKI_TRY(stki_token_set_add(set, paths[number], dtype, failure));
            STKI_TRY(count_file(set, &set->files[set->file_count - 1], failure));
        }
    }
    if (set->tokens == 0) {
        return stki_fail(failure, STK_E_DATA, "%s holds no tokens", paths[0]);
    }
    STKI_TRY(
        stki_texts_add(&set->notes, failure, "%" PRId64 " tokens of %s, with %s", set->tokens,
                       stk_dtype_name(set->files->dtype),
                       set->files->index.path ? "an index of documents" : "no index of documents"));
    return stki_token_set_map(set, failure);
}

static stk_dataset *open_tokens(const char *const *paths, int64_t count, stki_input *first,
                                const stk_files_opts *opts)
{
    static const int64_t any_length[] = {STK_DIM_ANY};
    stki_failure failure;
    stki_input_close(first);
    stki_token_set *set = calloc(1, sizeof *set);
    if (!set) {
        (void)stki_fail_memory(&failure);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    set->vocabulary_size = opts->vocab_size;
    set->max_record_bytes = opts->max_record_bytes;
    set->widen = stki_widen_ids_choose();
    if (add_files(set, paths, count, opts->token_dtype, &failure) != STK_OK) {
        stki_token_set_free(set);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    /* Another name keeps the pieces from being taken for documents. */
    const stk_field tokens = {sizeof tokens, set->files->index.path ? "tokens" : "piece",
                              any_length, 1, .dtype = STK_I32};
    return stki_ds_source(&(stki_source){
        .stage = {.kind = "tokens",
                  .name = "read",
                  .outputs = (const stk_field *const[]){&tokens, NULL},
                  .state = set,
                  .run = read_record,
                  .destroy = stki_token_set_free},
        .length = set->records,
        .describe = describe,
        .fingerprint = stki_token_set_fingerprint,
        .check_files = stki_token_set_check_files,
        .is_remote = set->is_remote,
        .notes = set->notes.items,
        .note_count = set->notes.count,
        .warnings = set->warnings.items,
        .warning_count = set->warnings.count,
        .files = set->paths.items,
        .file_count = set->files->index.path ? set->paths.count : 0,
    });
}

static bool recognise(const char *path, stki_input *first)
{
    size_t size;
    const uint8_t *bytes = stki_input_peek(first, &size);
    if (stki_llmc_has_signature(bytes, size) || stki_megatron_has_signature(bytes, size)) {
        return true;
    }
    char tokens[PATH_MAX];
    char index[PATH_MAX];
    stki_input *beside = NULL;
    stki_failure unheeded;
    if (!stki_megatron_find_pair(path, tokens, index) ||
        stki_input_open(index, &beside, &unheeded) != STK_OK) {
        return false;
    }
    bytes = stki_input_peek(beside, &size);
    bool is_pair = stki_megatron_has_signature(bytes, size);
    stki_input_close(beside);
    return is_pair;
}

const stki_format stki_format_tokens = {
    .name = "tokens",
    .options = STKI_OPTION_TOKENS,
    .comes_in_shards = true,
    .recognise = recognise,
    .open = open_tokens,
};
