/* Files of token ids, read as one long sequence. */
#ifndef STOKER_PIPELINE_SOURCES_TOKENS_TOKEN_SET_H
#define STOKER_PIPELINE_SOURCES_TOKENS_TOKEN_SET_H

#include "kernels/tokens/widen.h"
#include "lib/storage/mapping.h"
#include "pipeline/source.h"
#include "pipeline/sources/common/texts.h"

typedef struct stki_token_file {
    stki_file file;
    stki_mapping mapping; /* empty if it is read by range */
    stk_dtype dtype;
    int64_t size;   /* of a token */
    int64_t offset; /* of the first */
    int64_t count;
    uint64_t id_limit;

    /* Those of the files before it. */
    int64_t first_token;
    int64_t first_record;

    /* Megatron's .idx, which is closed for other kinds. */
    stki_file index;
    int64_t sequences;
    int64_t documents;
} stki_token_file;

typedef struct stki_token_set {
    stki_token_file *files;
    int64_t file_count;
    int64_t tokens;
    int64_t records;
    int64_t vocabulary_size; /* or 0 */
    int64_t max_record_bytes;
    bool is_remote;
    stki_widen_ids_fn *widen;
    stki_texts paths; /* that the files borrow */
    stki_texts notes;
    stki_texts warnings;
} stki_token_set;

/* ---- token_set.c. `state` is a set, so that these can serve a stki_source. ---- */

/* Maps the files, if they are few and small enough. */
stk_status stki_token_set_map(stki_token_set *set, stki_failure *failure);

/* The file that holds this token of the set. */
const stki_token_file *stki_token_file_at(const stki_token_set *set, int64_t token);

/* Reads `job.count` tokens from `first` on into the job's outputs. It fills in the source. */
stk_status stki_tokens_read(const stki_token_set *set, stk_call *call, int64_t first,
                            stki_widening job);

/* As `will_need` of a source. */
int64_t stki_tokens_request(const stki_token_set *set, int64_t first, int64_t count,
                            stki_reads *reads);

/* Where they start if their file is mapped, or else NULL. The processor starts to fetch them. */
const uint8_t *stki_tokens_prefetch(const stki_token_set *set, int64_t first, int64_t count);

uint64_t stki_token_set_fingerprint(void *state);
stk_status stki_token_set_check_files(void *state, stki_failure *failure);
void stki_token_set_free(void *state);

/* ---- headers.c ---- */

bool stki_llmc_has_signature(const uint8_t *bytes, size_t size);

/* Opens `path` as the next file of the set, which has room for it, and finds its tokens. */
stk_status stki_token_set_add(stki_token_set *set, const char *path, stk_dtype given,
                              stki_failure *failure);

/* ---- megatron.c ---- */

bool stki_megatron_has_signature(const uint8_t *bytes, size_t size);

/* Whether `path` is a .bin or an .idx of such a pair. If so, it names the two. */
bool stki_megatron_find_pair(const char *path, char tokens[PATH_MAX], char index[PATH_MAX]);

/* Both files are open. */
stk_status stki_megatron_read_header(stki_token_file *file, stki_failure *failure);

/* The tokens of a document, counted within the file. */
stk_status stki_megatron_find_document(const stki_token_file *file, int64_t document,
                                       const stki_reads *reads, int64_t *first, int64_t *count,
                                       stki_failure *failure);

/* ---- token_source.c ---- */

/* The set that `source` reads, or NULL if that is no source of token files. */
const stki_token_set *stki_token_set_of(const stki_source *source);

#endif
