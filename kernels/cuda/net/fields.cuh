/* Reading the numbers of a field, whatever their type. */
#ifndef STOKER_KERNELS_CUDA_NET_FIELDS_CUH
#define STOKER_KERNELS_CUDA_NET_FIELDS_CUH

#include "kernels/cuda/net/launch.cuh"

__device__ inline float from_bits(uint32_t bits)
{
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

__device__ inline float from_f16(uint32_t bits)
{
    constexpr uint32_t infinity = 0x7c00;
    const uint32_t magnitude = bits & 0x7fff;
    /* The factor makes up for the exponents' biases, for subnormal numbers too. */
    const float size = magnitude >= infinity ? from_bits(magnitude << 13 | 0x7f800000)
                                             : from_bits(magnitude << 13) * 0x1p112F;
    return bits >> 15 ? -size : size;
}

template <typename Stored> __device__ Stored stored_at(const stki_gpu_field &field, int64_t index)
{
    return static_cast<const Stored *>(field.data)[index];
}

template <typename Number> __device__ Number number_at(const stki_gpu_field &field, int64_t index)
{
    switch (field.dtype) {
    case STK_F32:
        return static_cast<Number>(stored_at<float>(field, index));
    case STK_F64:
        return static_cast<Number>(stored_at<double>(field, index));
    case STK_F16:
        return static_cast<Number>(from_f16(stored_at<uint16_t>(field, index)));
    case STK_BF16:
        return static_cast<Number>(from_bits(uint32_t{stored_at<uint16_t>(field, index)} << 16));
    case STK_I8:
        return static_cast<Number>(stored_at<int8_t>(field, index));
    case STK_U16:
        return static_cast<Number>(stored_at<uint16_t>(field, index));
    case STK_I16:
        return static_cast<Number>(stored_at<int16_t>(field, index));
    case STK_U32:
        return static_cast<Number>(stored_at<uint32_t>(field, index));
    case STK_I32:
        return static_cast<Number>(stored_at<int32_t>(field, index));
    case STK_U64:
        return static_cast<Number>(stored_at<uint64_t>(field, index));
    case STK_I64:
        return static_cast<Number>(stored_at<int64_t>(field, index));
    default:
        return static_cast<Number>(stored_at<uint8_t>(field, index));
    }
}

#endif
