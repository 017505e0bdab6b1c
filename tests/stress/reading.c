#include "reading.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    SIDE = 16,
    BATCH = 4,
    CACHE_BYTES = 1 << 20
};

/* Files that are called "named" are read with fields. */
static const char *const *fields_of(const char *path)
{
    static const char *const tar[] = {"text=txt",  "score=json.score", "tags=json.tags:multi",
                                      "label=cls", "row=npy:f64",      NULL};
    static const char *const tfrecord[] = {"first=data", "second=data:f16", NULL};
    static const char *const table[] = {"image=path", "pair=a..b:f32", "tags=tags:multi",
                                        "label=tags", "row=row:npy",   NULL};
    static const char *const coco[] = {"image=file_name", "mask=category_map", NULL};
    static const char *const jsonl[] = {"text=a.b",    "pair=pair:f32", "tags=tags:multi",
                                        "label=label", "row=row:npy",   NULL};
    static const char *const parquet[] = {"text=a.b",    "pair=x..y:f32", "tags=tags:multi",
                                          "label=label", "row=row",       NULL};
    return strstr(path, "/named.jsonl")      ? jsonl
           : strstr(path, "/named.parquet")  ? parquet
           : strstr(path, "/named.json")     ? coco
           : strstr(path, "/named.tar")      ? tar
           : strstr(path, "/named.tfrecord") ? tfrecord
           : strstr(path, "/named.csv")      ? table
                                             : NULL;
}

stk_dataset *batches_of(const char *path)
{
    char masks[PATH_MAX];
    snprintf(masks, sizeof masks, "%s-masks", path);
    if (strstr(path, ".pipeline")) {
        return stk_ds_from_json_file(path, NULL);
    }
    stk_dataset *data =
        stk_from_path(path, STK_OPTS(stk_files_opts, .fields = fields_of(path),
                                     .format = strstr(path, "/texts.d")   ? "jsonl"
                                               : strstr(path, "/grouped") ? "parquet"
                                                                          : NULL,
                                     .disk_cache = getenv("DISK_CACHE"),
                                     .disk_cache_size = getenv("DISK_CACHE") ? CACHE_BYTES : 0,
                                     .masks = strstr(path, "/scans") ? masks : NULL,
                                     .shuffle_groups = strstr(path, "/grouped") ? 2 : 0,
                                     .shuffle_shards = strstr(path, "/shuffled.") != NULL));
    const stk_field *image = stk_ds_field(data, "image");
    if (image && image->content == STK_CONTENT_ENCODED_IMAGE) {
        data = stk_ds_decode_random_crop(data, "image", SIDE, SIDE, NULL, NULL);
    } else if (stk_ds_field(data, "text")) {
        data = stk_ds_pad_to_longest(data, "text", NULL);
    } else if (stk_ds_field(data, "data_values")) {
        data = stk_ds_ragged(data, (const char *[]){"data_values", "data_indices", NULL}, "offsets",
                             NULL);
    }
    if (stk_ds_field(data, "piece")) {
        data = stk_ds_token_rows(data, SIDE, NULL);
    } else if (stk_ds_field(data, "tokens")) {
        data = stk_ds_pack(data, SIDE, strstr(path, "/fit.") ? STK_PACK_FIT : STK_PACK_CONCAT, 1,
                           NULL);
        data = stk_ds_document_fields(data, (const char *[]){"cu_seqlens", NULL}, 1, NULL);
        data = stk_ds_take(stk_ds_blend((stk_dataset *[]){stk_ds_ref(data), data},
                                        (const double[]){1, 2}, 2, NULL),
                           SIDE);
    }
    data = stk_ds_on_bad_sample(data, STK_BAD_SKIP, NULL);
    data = stk_ds_is_indexed(data) ? stk_ds_shuffle(data, NULL)
                                   : stk_ds_shuffle_window(data, BATCH, NULL);
    return stk_ds_batch(data, BATCH, STK_TAIL_KEEP, NULL);
}

uint64_t add_to_digest(uint64_t digest, const stk_batch *batch)
{
    for (int32_t index = 0; index < stk_batch_field_count(batch); index++) {
        const stk_tensor *field = stk_batch_field_at(batch, index);
        digest = XXH3_64bits_withSeed(field->data, field->bytes, digest);
    }
    return digest;
}
