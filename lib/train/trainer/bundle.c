/* Putting a checkpoint together. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "lib/base/options.h"
#include "lib/train/trainer/checkpoint.h"

void stki_bundle_tensor(stki_bundle *bundle, stki_stored_tensor tensor)
{
    stki_safetensors *file = &bundle->file;
    if (tensor.name && tensor.shape && tensor.data &&
        STKI_RESERVE(file->tensors, bundle->tensor_capacity, file->tensor_count + 1)) {
        file->tensors[file->tensor_count++] = tensor;
    } else {
        bundle->lacks_memory = true;
    }
}

void stki_bundle_text(stki_bundle *bundle, const char *key, const char *value)
{
    stki_safetensors *file = &bundle->file;
    if (key && value && STKI_RESERVE(file->texts, bundle->text_capacity, file->text_count + 1)) {
        file->texts[file->text_count++] = (stki_stored_text){key, value};
    } else {
        bundle->lacks_memory = true;
    }
}

static void add_bytes(stki_bundle *bundle, const char *name, const void *data, size_t size)
{
    int64_t count = (int64_t)size;
    const int64_t *shape = stki_arena_copy(&bundle->arena, &count, sizeof count);
    stki_bundle_tensor(bundle, (stki_stored_tensor){name, "U8", shape, 1, count, .data = data});
}

static const char *class_at(const stk_save_opts *opts, int32_t index)
{
    return stk_classes_name(opts->classes, index);
}

static const char *token_at(const stk_save_opts *opts, int32_t index)
{
    return stk_vocab_token(opts->vocab, index);
}

/* As bytes with a zero after each name, since a class named after a folder need not be UTF-8. */
static void add_names(stki_bundle *bundle, const char *key, const stk_save_opts *opts,
                      const char *(*name_at)(const stk_save_opts *opts, int32_t index))
{
    size_t size = 0;
    for (int32_t index = 0; name_at(opts, index); index++) {
        size += strlen(name_at(opts, index)) + 1;
    }
    if (size == 0) {
        return;
    }
    char *bytes = stki_arena_take(&bundle->arena, size);
    char *end = bytes;
    for (int32_t index = 0; bytes && name_at(opts, index); index++) {
        end = stpcpy(end, name_at(opts, index)) + 1;
    }
    add_bytes(bundle, key, bytes, size);
}

static stk_status add_settings(stki_bundle *bundle, const char *const *settings,
                               stki_failure *failure)
{
    for (const char *const *pair = settings; pair && *pair; pair += 2) {
        if (!pair[1]) {
            return stki_fail(failure, STK_E_INVALID, "the setting %.200s has no value", *pair);
        }
        const char *key = stki_arena_format(&bundle->arena, STKI_KEY_SETTING "%s", *pair);
        for (size_t at = 0; key && at < bundle->file.text_count; at++) {
            if (strcmp(bundle->file.texts[at].key, key) == 0) {
                return stki_fail(failure, STK_E_INVALID, "the setting %.200s is given twice",
                                 *pair);
            }
        }
        stki_bundle_text(bundle, key, pair[1]);
    }
    return STK_OK;
}

stk_status stki_bundle_save(stki_bundle *bundle, const char *path, const stk_save_opts *opts,
                            stki_failure *failure)
{
    stk_save_opts loaded;
    STKI_TRY(STKI_LOAD_OPTIONS(&loaded, opts, failure));
    if (!path || (loaded.position_size > 0 && !loaded.position)) {
        return stki_fail(failure, STK_E_INVALID, "`path` or `position` is NULL");
    }
    if (loaded.position_size > 0) {
        add_bytes(bundle, STKI_KEY_POSITION, loaded.position, loaded.position_size);
    }
    if (bundle->rank_positions) {
        add_bytes(bundle, STKI_KEY_RANK_POSITIONS, bundle->rank_positions,
                  bundle->rank_positions_size);
    }
    add_names(bundle, STKI_KEY_CLASSES, &loaded, class_at);
    add_names(bundle, STKI_KEY_VOCABULARY, &loaded, token_at);
    STKI_TRY(stki_bundle_reading(bundle, loaded.files, failure));
    STKI_TRY(add_settings(bundle, loaded.settings, failure));
    stki_bundle_text(bundle, STKI_KEY_VERSION, STKI_CHECKPOINT_VERSION);
    char checksum[STKI_CHECKSUM_SIZE];
    STKI_TRY(stki_checksum(&bundle->file, checksum, failure));
    stki_bundle_text(bundle, STKI_KEY_CHECKSUM, stki_arena_text(&bundle->arena, checksum));
    return bundle->lacks_memory ? stki_fail_memory(failure)
                                : stki_safetensors_write(path, &bundle->file, failure);
}

void stki_bundle_free(stki_bundle *bundle)
{
    free(bundle->file.tensors);
    free(bundle->file.texts);
    stki_arena_free(&bundle->arena);
}
