/* The methods of libjpeg's memory manager are public, and meant to be replaceable. Those that free
 * stay as they are, and find nothing of ours. Virtual sample arrays serve only colour quantisation,
 * which is never on. */
#include "pipeline/stages/decode/jpeg_memory.h"

#include <string.h>

#include <jerror.h>

#include "lib/base/arith.h"

/* libjpeg-turbo's SIMD code needs this alignment, and runs on past a row's end by up to twice it.
 */
enum {
    ALIGNMENT = 32,
    ROW_ROUNDING = 2 * ALIGNMENT
};

/* Opaque to the rest of libjpeg. Ours is always all in memory. */
struct jvirt_barray_control {
    JBLOCKARRAY rows;
    size_t count;
};

static void *take(j_common_ptr common, int pool, size_t size)
{
    (void)pool;
    void *piece = stki_arena_take(common->client_data, stki_align_up(size, ALIGNMENT) + ALIGNMENT);
    if (!piece) {
        ERREXIT1(common, JERR_OUT_OF_MEMORY, 0);
        __builtin_unreachable();
    }
    return (void *)stki_align_up((uintptr_t)piece, ALIGNMENT);
}

static JSAMPARRAY take_samples(j_common_ptr common, int pool, JDIMENSION width, JDIMENSION count)
{
    size_t stride = stki_align_up(width, ROW_ROUNDING);
    JSAMPARRAY rows = take(common, pool, count * sizeof *rows);
    JSAMPROW samples = take(common, pool, count * stride);
    for (size_t row = 0; row < count; row++) {
        rows[row] = samples + row * stride;
    }
    return rows;
}

static JBLOCKARRAY take_blocks(j_common_ptr common, int pool, JDIMENSION width, JDIMENSION count)
{
    JBLOCKARRAY rows = take(common, pool, count * sizeof *rows);
    JBLOCKROW blocks = take(common, pool, (size_t)count * width * sizeof *blocks);
    for (size_t row = 0; row < count; row++) {
        rows[row] = blocks + row * width;
    }
    return rows;
}

static jvirt_barray_ptr request_blocks(j_common_ptr common, int pool, boolean zeroed,
                                       JDIMENSION width, JDIMENSION count, JDIMENSION most_at_once)
{
    (void)most_at_once;
    jvirt_barray_ptr array = take(common, pool, sizeof *array);
    array->rows = take_blocks(common, pool, width, count);
    array->count = count;
    for (size_t row = 0; zeroed && row < count; row++) {
        memset(array->rows[row], 0, width * sizeof(JBLOCK));
    }
    return array;
}

static JBLOCKARRAY access_blocks(j_common_ptr common, jvirt_barray_ptr array, JDIMENSION first,
                                 JDIMENSION count, boolean writable)
{
    (void)writable;
    if ((size_t)first + count > array->count) {
        ERREXIT(common, JERR_BAD_VIRTUAL_ACCESS);
    }
    return array->rows + first;
}

void stki_jpeg_use_arena(j_decompress_ptr decompressor, stki_arena *arena)
{
    decompressor->client_data = arena;
    decompressor->mem->alloc_small = take;
    decompressor->mem->alloc_large = take;
    decompressor->mem->alloc_sarray = take_samples;
    decompressor->mem->alloc_barray = take_blocks;
    decompressor->mem->request_virt_barray = request_blocks;
    decompressor->mem->access_virt_barray = access_blocks;
}
