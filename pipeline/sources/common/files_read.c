#include "pipeline/sources/common/files_read.h"

#include <inttypes.h>
#include <stdio.h>

#include "pipeline/chain/node.h"
#include "pipeline/sources/common/settled.h"

stk_dataset *stki_ds_keep_paths(stk_dataset *source, const stki_texts *paths)
{
    if (stk_ds_error(source)) {
        return source;
    }
    stki_source *described = &stki_ds_source_node(source)->source;
    int64_t count = paths->count + described->file_count;
    const char **files = stki_arena_zeroed(&source->arena, (size_t)count, sizeof *files);
    for (int64_t index = 0; files && index < count; index++) {
        files[index] = index < paths->count ? stki_arena_text(&source->arena, paths->items[index])
                                            : described->files[index - paths->count];
        files = files[index] ? files : NULL;
    }
    if (!files) {
        stki_failure failure;
        stki_failure_set(&failure, STK_E_NOMEM, 0, "out of memory");
        return stki_ds_fail(source, NULL, &failure);
    }
    described->files = files;
    described->file_count = count;
    return source;
}

const char *stk_ds_file(const stk_dataset *dataset, int64_t index)
{
    const stki_source *source = stki_ds_first_source(dataset);
    return source && index >= 0 && index < source->file_count ? source->files[index] : NULL;
}

stk_dataset *stki_ds_keep_unused_keys(stk_dataset *source, const stki_texts *keys)
{
    if (stk_ds_error(source) || keys->count == 0) {
        return source;
    }
    const char **copies = stki_arena_zeroed(&source->arena, (size_t)keys->count, sizeof *copies);
    for (int64_t index = 0; copies && index < keys->count; index++) {
        copies[index] = stki_arena_text(&source->arena, keys->items[index]);
        copies = copies[index] ? copies : NULL;
    }
    if (!copies) {
        stki_failure failure;
        stki_failure_set(&failure, STK_E_NOMEM, 0, "out of memory");
        return stki_ds_fail(source, NULL, &failure);
    }
    source->source.unused_keys = copies;
    source->source.unused_key_count = keys->count;
    return source;
}

const char *stk_ds_unused_key(const stk_dataset *dataset, int64_t index)
{
    const stki_source *source = stki_ds_first_source(dataset);
    return source && index >= 0 && index < source->unused_key_count ? source->unused_keys[index]
                                                                    : NULL;
}

int32_t stk_ds_record_file(const stk_dataset *dataset, int64_t record, char *path, size_t size)
{
    const stki_source *source = stki_ds_first_source(dataset);
    if (!source || !source->records_are_files || record < 0 || record >= source->length || !path ||
        size == 0) {
        return 0;
    }
    source->describe(source->stage.state, record, path, size);
    return 1;
}

void stk_ds_record_origin(const stk_dataset *dataset, int64_t record, char *origin, size_t size)
{
    const stki_source *source = stki_ds_first_source(dataset);
    if (!origin || size == 0) {
        return;
    }
    if (source && source->describe && !source->stream && !stk_ds_source_at(dataset, 1) &&
        record >= 0 && record < source->length) {
        source->describe(source->stage.state, record, origin, size);
    } else {
        snprintf(origin, size, "record %" PRId64, record);
    }
}

/* Counts `*index` down by the sources that it passes. A zip stands for the sources of its sides. */
static const stk_dataset *find_source(const stk_dataset *node, int64_t *index)
{
    if (!node || (node->kind == STKI_NODE_SOURCE && !node->sides[0]) ||
        (node->input && node->input->source.is_raw)) {
        return node && (*index)-- == 0 ? node : NULL;
    }
    const stk_dataset *found = find_source(node->sides[0] ? node->sides[0] : node->input, index);
    return found ? found : find_source(node->sides[0] ? node->sides[1] : node->second, index);
}

const stk_dataset *stk_ds_source_at(const stk_dataset *dataset, int64_t index)
{
    return index < 0 ? NULL : find_source(dataset, &index);
}
