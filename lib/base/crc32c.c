#include "lib/base/crc32c.h"

#include "lib/base/bytes.h"
#include "lib/base/cpu.h"

uint32_t stki_crc32c_plain(const uint8_t *data, size_t size)
{
    /* Each value of four bits, times x^4. */
    static const uint32_t table[16] = {0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1,
                                       0x417b1dbc, 0x5125dad3, 0x61c69362, 0x7198540d,
                                       0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
                                       0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75};
    uint32_t crc = UINT32_MAX;
    for (size_t index = 0; index < size; index++) {
        crc ^= data[index];
        crc = (crc >> 4) ^ table[crc & 15];
        crc = (crc >> 4) ^ table[crc & 15];
    }
    return ~crc;
}

#ifdef __x86_64__

#include <nmmintrin.h>

enum {
    LANE_SIZE = 4096
};

/* Polynomials are reflected: the top bit stands for x^0. */
#define POLYNOMIAL UINT32_C(0x82f63b78)

static uint32_t times_x(uint32_t value)
{
    return (value >> 1) ^ (POLYNOMIAL & -(value & 1));
}

/* x^(8 * LANE_SIZE), modulo the polynomial. */
#define LANE_FACTOR UINT32_C(0x35d73a62)

/* What `crc` becomes after a lane of zeros. */
static uint32_t pass_lane(uint32_t crc)
{
    uint32_t product = 0;
    for (uint32_t factor = LANE_FACTOR; crc != 0; crc <<= 1, factor = times_x(factor)) {
        product ^= factor & -(crc >> 31);
    }
    return product;
}

__attribute__((target("sse4.2"))) static uint32_t crc32c_sse42(const uint8_t *data, size_t size)
{
    uint64_t crc = UINT32_MAX;
    /* The instruction takes three cycles, but one can start in each: so run three lanes at once. */
    for (; size >= 3 * LANE_SIZE; data += 3 * LANE_SIZE, size -= 3 * LANE_SIZE) {
        uint64_t second = 0;
        uint64_t third = 0;
        for (size_t offset = 0; offset < LANE_SIZE; offset += sizeof crc) {
            crc = _mm_crc32_u64(crc, stki_load_le64(data + offset));
            second = _mm_crc32_u64(second, stki_load_le64(data + LANE_SIZE + offset));
            third = _mm_crc32_u64(third, stki_load_le64(data + 2 * LANE_SIZE + offset));
        }
        crc = pass_lane(pass_lane((uint32_t)crc) ^ (uint32_t)second) ^ third;
    }
    for (; size >= sizeof crc; data += sizeof crc, size -= sizeof crc) {
        crc = _mm_crc32_u64(crc, stki_load_le64(data));
    }
    for (; size > 0; data++, size--) {
        crc = _mm_crc32_u8((uint32_t)crc, *data);
    }
    return ~(uint32_t)crc;
}

#endif

uint32_t stki_crc32c(const uint8_t *data, size_t size)
{
#ifdef __x86_64__
    if (stki_cpu_flags() & STKI_CPU_SSE42) {
        return crc32c_sse42(data, size);
    }
#endif
    return stki_crc32c_plain(data, size);
}
