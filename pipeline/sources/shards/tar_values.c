/* Finds a field's value in a member's content. */
#include <limits.h>

#include <zlib.h>

#include "lib/base/bytes.h"
#include "pipeline/sources/shards/tar.h"

enum {
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    SMALLEST_GZIP = 18,
    HIGHEST_DEFLATE_RATIO = 1032
};

static void *take_scratch(void *opaque, unsigned count, unsigned size)
{
    stki_tar_finder *finder = opaque;
    size_t bytes = (size_t)count * size + 1;
    return finder->call ? stk_call_scratch(finder->call, bytes)
                        : stki_arena_take(&finder->arena, bytes);
}

static void leave_scratch(void *opaque, void *memory)
{
    (void)opaque;
    (void)memory;
}

/* Replaces the content with what it decompresses to, in scratch memory. */
static stk_status gunzip(const stki_tar *tar, stki_tar_finder *finder, stki_span *content,
                         stki_failure *failure)
{
    size_t size = content->size;
    uint32_t claimed = size < SMALLEST_GZIP ? 0 : stki_load_le32(content->data + size - 4);
    if (size <= UINT_MAX && claimed / HIGHEST_DEFLATE_RATIO <= size) {
        STKI_TRY(stki_shards_check_size(&tar->shards, claimed, failure));
        uint8_t *plain = take_scratch(finder, claimed, 1);
        z_stream stream = {.next_in = (Bytef *)content->data,
                           .avail_in = (uInt)size,
                           .next_out = plain,
                           .avail_out = claimed,
                           .zalloc = take_scratch,
                           .zfree = leave_scratch,
                           .opaque = finder};
        if (!plain || inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK) {
            return stki_fail_memory(failure);
        }
        int result = inflate(&stream, Z_FINISH);
        inflateEnd(&stream);
        if (result == Z_MEM_ERROR) {
            return stki_fail_memory(failure);
        }
        if (result == Z_STREAM_END && stream.avail_in == 0) {
            *content = (stki_span){(const char *)plain, stream.total_out};
            return STK_OK;
        }
    }
    return stki_fail(failure, STK_E_DATA, "the member is not one whole gzip stream");
}

stk_status stki_tar_find_value(const stki_tar *tar, stki_tar_finder *finder, int32_t field,
                               const stki_tar_part *part, stki_stored *value, stki_failure *failure)
{
    const char *path = tar->keys ? tar->keys[field].path : NULL;
    if (path && finder->json.root && finder->json_source == part->content.data) {
        return stki_json_document_find(&finder->json, path, value, failure);
    }
    stki_span *string = &finder->string;
    *string = part->content;
    STKI_TRY(part->is_gzipped ? gunzip(tar, finder, string, failure) : STK_OK);
    if (path) {
        stki_json_document_free(&finder->json);
        finder->json_source = part->content.data;
        STKI_TRY(stki_json_document_parse(&finder->json, *string, failure));
        return stki_json_document_find(&finder->json, path, value, failure);
    }
    if (tar->shards.fields.items[field].type == STKI_TYPE_CLASS) {
        char *label = take_scratch(finder, STKI_TAR_LONGEST_LABEL, 1);
        STKI_TRY(label ? stki_tar_parse_label(string->data, (int64_t)string->size, label, failure)
                       : stki_fail_memory(failure));
        *string = stki_span_of(label);
    }
    *value = stki_stored_string(string);
    return STK_OK;
}

void stki_tar_finder_free(stki_tar_finder *finder)
{
    stki_json_document_free(&finder->json);
    stki_arena_free(&finder->arena);
}

stk_status stki_tar_output(stk_call *call, const stki_tar *tar, const stki_tar_part *parts,
                           int32_t count)
{
    const stki_field_list *fields = &tar->shards.fields;
    stki_failure *failure = stki_call_failure(call);
    stki_tar_finder finder = {.call = call};
    stk_status status = STK_OK;
    for (int32_t field = 0; field < count && status == STK_OK; field++) {
        stki_stored value;
        if (!parts[field].is_done) {
            status =
                stki_tar_find_value(tar, &finder, field, &parts[field], &value, failure) == STK_OK
                    ? stki_field_output(call, fields, field, &value)
                    : stki_field_fail(fields, &fields->items[field], failure);
        }
    }
    stki_tar_finder_free(&finder);
    return status;
}
