/* Finishes uploaded u8 images on the device: crop, flip, channel order, normalise, type, layout,
 * and then erasing and mixing. */
#ifndef STOKER_KERNELS_CUDA_FINISH_H
#define STOKER_KERNELS_CUDA_FINISH_H

#include <stdbool.h>

#include <stoker/core.h>

STK_BEGIN_DECLS

enum {
    STKI_FINISHED_BATCH_AXES = 4,
    STKI_FINISH_MAX_CHANNELS = 8,
    STKI_FINISH_MAX_SIDE = 32768 /* so that a pixel's number fits in 31 bits */
};

typedef struct stki_rectangle {
    int32_t top;
    int32_t left;
    int32_t height;
    int32_t width;
} stki_rectangle;

typedef struct stki_erasure {
    stki_rectangle patch; /* may be empty */
    /* 0 for zeros. Else channel c of pixel p becomes stki_noise(key, p * channels + c). */
    uint32_t noise_key;
} stki_erasure;

/* How a finished row takes in another. */
typedef struct stki_mixture {
    int32_t partner; /* how many rows further on that is; 0 for none */
    /* With an empty `cut`, the row is blended as stki_blend_pair() does. Else it takes that part.
     */
    float weight;
    stki_rectangle cut;
} stki_mixture;

/* Starts each uploaded row, and is followed by its pixels. Output pixel (y, x) is source pixel
 * (first_y + y * step_y, first_x + x * step_x), or zero before normalising if that lies outside the
 * source. */
typedef struct stki_finish_row {
    int32_t first_y;
    int32_t first_x;
    /* 1, or -1 to flip. Both are 0 in a padding row, whose output is all zeros. */
    int32_t step_y;
    int32_t step_x;
} stki_finish_row;

/* What all rows share. */
typedef struct stki_finish {
    int32_t source_height;
    int32_t source_width;
    int32_t height;
    int32_t width;
    int32_t channels;
    stk_dtype dtype; /* STK_F32, STK_F16, STK_BF16, or STK_U8, which is not normalised */
    bool source_is_planar;
    bool target_is_planar;
    bool swaps_red_and_blue;
    /* Whether a stki_erasure follows each row's pixels, and whether the row ends with a
     * stki_mixture. Both count in pixels of the output. */
    bool erases;
    bool mixes;
    /* Of each output channel: (value - mean) * scale. */
    float mean[STKI_FINISH_MAX_CHANNELS];
    float scale[STKI_FINISH_MAX_CHANNELS];
} stki_finish;

/* Each part of a row is padded, which keeps the next one aligned. */
static inline int64_t stki_finish_padded(int64_t bytes)
{
    const int64_t header = sizeof(stki_finish_row);
    return (bytes + header - 1) / header * header;
}

/* Where the erasure lies in a row with that many bytes of pixels. */
static inline int64_t stki_finish_erasure_offset(int64_t pixel_bytes)
{
    return (int64_t)sizeof(stki_finish_row) + stki_finish_padded(pixel_bytes);
}

/* The size of an uploaded row. */
static inline int64_t stki_finish_row_bytes(const stki_finish *finish)
{
    const int64_t pixels = (int64_t)finish->source_height * finish->source_width * finish->channels;
    const size_t extras =
        (finish->erases ? sizeof(stki_erasure) : 0) + (finish->mixes ? sizeof(stki_mixture) : 0);
    return stki_finish_erasure_offset(pixels) + stki_finish_padded((int64_t)extras);
}

/* The size of a finished row. */
static inline int64_t stki_finish_target_bytes(const stki_finish *finish)
{
    return (int64_t)finish->height * finish->width * finish->channels *
           (int64_t)stk_dtype_size(finish->dtype);
}

struct CUstream_st;

/* Queues the work for `count` rows, at least one, on `stream`. `finish` is in host memory, the rest
 * in device memory. Returns a cudaError_t. */
int stki_finish_launch(const stki_finish *finish, const void *rows, int64_t count, void *target,
                       struct CUstream_st *stream);

STK_END_DECLS
#endif
