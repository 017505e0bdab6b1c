/* Opening a checkpoint, and what it holds besides the net's tensors. */
#include "lib/train/trainer/checkpoint.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "lib/base/arith.h"

enum {
    HASH_BLOCK = 1 << 20
};

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static stk_status hash_tensor(const stki_safetensors *file, const stki_stored_tensor *tensor,
                              char *block, uint64_t *hash, stki_failure *failure)
{
    *hash = hash_text(tensor->dtype, hash_text(tensor->name, 0));
    *hash = XXH3_64bits_withSeed(tensor->shape, (size_t)tensor->ndim * sizeof(int64_t), *hash);
    for (int64_t start = 0; start < tensor->bytes; start += HASH_BLOCK) {
        size_t size = (size_t)stki_min(HASH_BLOCK, tensor->bytes - start);
        if (!tensor->data) {
            STKI_TRY(stki_safetensors_bytes(file, tensor, start, size, block, failure));
        }
        *hash = XXH3_64bits_withSeed(tensor->data ? (const char *)tensor->data + start : block,
                                     size, *hash);
    }
    return STK_OK;
}

stk_status stki_checksum(const stki_safetensors *file, char text[STKI_CHECKSUM_SIZE],
                         stki_failure *failure)
{
    char *block = malloc(HASH_BLOCK);
    stk_status status = block ? STK_OK : stki_fail_memory(failure);
    uint64_t sum = 0;
    for (size_t index = 0; index < file->tensor_count && status == STK_OK; index++) {
        uint64_t hash;
        status = hash_tensor(file, &file->tensors[index], block, &hash, failure);
        sum += hash;
    }
    free(block);
    for (size_t index = 0; index < file->text_count; index++) {
        const stki_stored_text *entry = &file->texts[index];
        if (strcmp(entry->key, STKI_KEY_CHECKSUM) != 0) {
            sum += hash_text(entry->value, hash_text(entry->key, 0));
        }
    }
    snprintf(text, STKI_CHECKSUM_SIZE, "%016" PRIx64, sum);
    return status;
}

stk_status stki_file_error(stk_status status, const stki_failure *failure, const char *path,
                           stk_error **error)
{
    if (error) {
        *error = status < 0 ? stki_error_new(failure, NULL, path, -1) : NULL;
    }
    return status;
}

static stk_status verify(const stki_safetensors *file, stki_failure *failure)
{
    const char *version = stki_safetensors_text(file, "", STKI_KEY_VERSION);
    const char *stored = stki_safetensors_text(file, "", STKI_KEY_CHECKSUM);
    if (!version && !stored) {
        return STK_OK;
    }
    if (version && strcmp(version, STKI_CHECKPOINT_VERSION) != 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "the checkpoint has version %.20s, and Stoker %s reads version %s",
                         version, stk_version(), STKI_CHECKPOINT_VERSION);
    }
    char found[STKI_CHECKSUM_SIZE];
    STKI_TRY(stki_checksum(file, found, failure));
    return stored && strcmp(stored, found) == 0
               ? STK_OK
               : stki_fail(failure, STK_E_DATA,
                           "the checksum is wrong: the file is damaged, or was edited");
}

/* Leaves `*data` alone if there is no such tensor. */
static stk_status read_bytes(const stki_safetensors *file, const char *name, stki_arena *arena,
                             void **data, size_t *size, stki_failure *failure)
{
    const stki_stored_tensor *tensor = stki_safetensors_tensor(file, "", name);
    if (!tensor) {
        return STK_OK;
    }
    if (strcmp(tensor->dtype, "U8") != 0 || tensor->bytes == 0 || tensor->bytes > INT32_MAX) {
        return stki_fail(failure, STK_E_DATA, "%s has the wrong type or size", name);
    }
    *size = (size_t)tensor->bytes;
    *data = stki_arena_take(arena, *size);
    return *data ? stki_safetensors_bytes(file, tensor, 0, *size, *data, failure)
                 : stki_fail_memory(failure);
}

typedef struct name_list {
    const char **names;
    int32_t count; /* 0 if the file has no such list */
} name_list;

static stk_status read_names(const stki_safetensors *file, const char *key, stki_arena *arena,
                             name_list *list, stki_failure *failure)
{
    void *data = NULL;
    size_t size = 0;
    STKI_TRY(read_bytes(file, key, arena, &data, &size, failure));
    const char *text = data;
    if (!text) {
        return STK_OK;
    }
    if (text[size - 1] != '\0') {
        return stki_fail(failure, STK_E_DATA, "%s does not end with a zero byte", key);
    }
    for (size_t at = 0; at < size; at++) {
        list->count += text[at] == '\0';
    }
    list->names = stki_arena_zeroed(arena, (size_t)list->count, sizeof *list->names);
    if (!list->names) {
        return stki_fail_memory(failure);
    }
    for (int32_t index = 0; index < list->count; index++) {
        list->names[index] = text;
        text += strlen(text) + 1;
    }
    return STK_OK;
}

static stk_status read_maps(stk_checkpoint *checkpoint, stki_arena *scratch, stki_failure *failure)
{
    name_list classes = {0};
    name_list tokens = {0};
    STKI_TRY(read_names(&checkpoint->file, STKI_KEY_CLASSES, scratch, &classes, failure));
    STKI_TRY(read_names(&checkpoint->file, STKI_KEY_VOCABULARY, scratch, &tokens, failure));
    stk_error *error = NULL;
    stk_status status = STK_OK;
    if (classes.count > 0) {
        status = stk_classes_create(classes.names, classes.count, &checkpoint->classes, &error);
    }
    if (tokens.count > 0 && status == STK_OK) {
        status = stk_vocab_create(tokens.names, tokens.count, &checkpoint->vocab, &error);
    }
    if (status != STK_OK) {
        status =
            stki_fail(failure, status == STK_E_NOMEM ? status : STK_E_DATA, "%s", error->message);
        stk_error_free(error);
    }
    return status;
}

static stk_status load(stk_checkpoint *checkpoint, const char *path, stki_failure *failure)
{
    stki_safetensors *file = &checkpoint->file;
    checkpoint->path = stki_arena_text(&checkpoint->arena, path);
    if (!checkpoint->path) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_safetensors_read(checkpoint->path, &checkpoint->arena, file, failure));
    STKI_TRY(verify(file, failure));
    STKI_TRY(read_bytes(file, STKI_KEY_POSITION, &checkpoint->arena, &checkpoint->position,
                        &checkpoint->position_size, failure));
    STKI_TRY(read_bytes(file, STKI_KEY_RANK_POSITIONS, &checkpoint->arena,
                        &checkpoint->rank_positions, &checkpoint->rank_positions_size, failure));
    stki_arena scratch = {0};
    stk_status status = read_maps(checkpoint, &scratch, failure);
    stki_arena_free(&scratch);
    return status == STK_OK ? stki_checkpoint_recall_reading(checkpoint, failure) : status;
}

stk_status stk_checkpoint_open(const char *path, stk_checkpoint **checkpoint, stk_error **error)
{
    stki_failure failure;
    stk_checkpoint *opened = NULL;
    stk_status status;
    if (path && checkpoint) {
        opened = calloc(1, sizeof *opened);
        status = opened ? load(opened, path, &failure) : stki_fail_memory(&failure);
    } else {
        status = stki_fail(&failure, STK_E_INVALID, "`path` or `checkpoint` is NULL");
    }
    if (status != STK_OK) {
        stk_checkpoint_close(opened);
        opened = NULL;
    }
    if (checkpoint) {
        *checkpoint = opened;
    }
    return stki_file_error(status, &failure, path, error);
}

void stk_checkpoint_close(stk_checkpoint *checkpoint)
{
    if (!checkpoint) {
        return;
    }
    stki_file_close(&checkpoint->file.source);
    stk_classes_free(checkpoint->classes);
    stk_vocab_free(checkpoint->vocab);
    stki_arena_free(&checkpoint->arena);
    free(checkpoint);
}

const void *stk_checkpoint_position(const stk_checkpoint *checkpoint, size_t *size)
{
    if (size) {
        *size = checkpoint ? checkpoint->position_size : 0;
    }
    return checkpoint ? checkpoint->position : NULL;
}

const void *stk_checkpoint_rank_position(const stk_checkpoint *checkpoint, int32_t rank,
                                         size_t *size)
{
    const void *first = stk_checkpoint_position(checkpoint, size);
    if (!first || checkpoint->position_size == 0 || rank < 0 ||
        (size_t)rank >= checkpoint->rank_positions_size / checkpoint->position_size) {
        return first;
    }
    return (const char *)checkpoint->rank_positions + (size_t)rank * checkpoint->position_size;
}

const stk_classes *stk_checkpoint_classes(const stk_checkpoint *checkpoint)
{
    return checkpoint ? checkpoint->classes : NULL;
}

const stk_vocab *stk_checkpoint_vocab(const stk_checkpoint *checkpoint)
{
    return checkpoint ? checkpoint->vocab : NULL;
}

const char *stk_checkpoint_setting(const stk_checkpoint *checkpoint, const char *key)
{
    return checkpoint && key ? stki_safetensors_text(&checkpoint->file, STKI_KEY_SETTING, key)
                             : NULL;
}

int32_t stk_checkpoint_shape(const stk_checkpoint *checkpoint, const char *name,
                             const int64_t **shape)
{
    const stki_stored_tensor *tensor =
        checkpoint && name ? stki_safetensors_tensor(&checkpoint->file, "", name) : NULL;
    if (shape) {
        *shape = tensor ? tensor->shape : NULL;
    }
    return tensor ? tensor->ndim : -1;
}
