/* Finishes uploaded u8 images on the device: crop, flip, channel order, normalise, type, layout. */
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
    /* Of each output channel: (value - mean) * scale. */
    float mean[STKI_FINISH_MAX_CHANNELS];
    float scale[STKI_FINISH_MAX_CHANNELS];
} stki_finish;

/* The size of an uploaded row, which keeps the next one aligned. */
static inline int64_t stki_finish_row_bytes(const stki_finish *finish)
{
    const int64_t header = sizeof(stki_finish_row);
    const int64_t pixels = (int64_t)finish->source_height * finish->source_width * finish->channels;
    return header + (pixels + header - 1) / header * header;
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
