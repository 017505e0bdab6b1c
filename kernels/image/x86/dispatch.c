#include "kernels/image/x86/x86.h"

void stki_image_kernels_x86(stki_image_kernels *kernels)
{
    unsigned flags = stki_cpu_flags();
    if (flags & STKI_CPU_AVX2) {
        kernels->resize_vertical = stki_resize_vertical_avx2;
        kernels->resize_horizontal = stki_resize_horizontal_avx2;
        kernels->resize_wide_vertical = stki_resize_wide_vertical_avx2;
        kernels->resize_wide_horizontal = stki_resize_wide_horizontal_avx2;
        kernels->resize_blocks = stki_resize_blocks_avx2;
        kernels->resize_blocks_room = stki_resize_blocks_room_avx2;
        kernels->pick = stki_pick_avx2;
        kernels->mirror = stki_mirror_avx2;
        kernels->split = stki_split_avx2;
        kernels->merge = stki_merge_avx2;
        kernels->normalize = stki_normalize_avx2;
        kernels->gather = stki_gather_avx2;
        kernels->end_streaming = stki_end_streaming_avx2;
    }
    if (flags & STKI_CPU_AVX512_ICL) {
        kernels->resize_vertical = stki_resize_vertical_avx512;
        kernels->resize_horizontal = stki_resize_horizontal_avx512;
        kernels->resize_wide_vertical = stki_resize_wide_vertical_avx512;
        kernels->resize_wide_horizontal = stki_resize_wide_horizontal_avx512;
        kernels->pick = stki_pick_avx512;
        kernels->gather = stki_gather_avx512;
    }
}
