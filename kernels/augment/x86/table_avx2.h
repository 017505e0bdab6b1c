/* Looks bytes up in a table of 256 with AVX2, whose shuffle can choose among only 16. */
#ifndef STOKER_KERNELS_AUGMENT_X86_TABLE_AVX2_H
#define STOKER_KERNELS_AUGMENT_X86_TABLE_AVX2_H

enum {
    SLICE = 16,
    SLICES = STKI_LEVELS / SLICE,
    HALF = SLICES / 2
};

typedef struct vector_table {
    bool is_ramp;
    /* Brightness, contrast and their like are ramps: rounded straight lines, clamped at both ends.
     * Each slice of a ramp is one `shape`, raised or lowered, plus one where rounding differs. That
     * takes under half of the instructions. */
    vector shape;
    vector raised;
    vector lowered;
    vector ones[2]; /* for each half and each place in a slice, a bit for each slice */
    /* For any other table: each slice, as its difference from the one before in its half. */
    vector differences[SLICES];
} vector_table;

HELPER uint8_t least_byte(__m128i bytes)
{
    return (uint8_t)_mm_cvtsi128_si32(
        _mm_minpos_epu16(_mm_min_epu8(bytes, _mm_srli_epi16(bytes, 8))));
}

/* False if the table is no ramp. */
HELPER bool prepare_ramp(vector_table *prepared, const uint8_t table[STKI_LEVELS])
{
    const uint8_t *model = table; /* a slice that is not clamped, if there is one */
    while (model < table + STKI_LEVELS - SLICE &&
           (model[0] == 0 || model[SLICE - 1] == UINT8_MAX)) {
        model += SLICE;
    }
    const __m128i model_bytes = _mm_loadu_si128((const __m128i *)model);
    const __m128i shape = _mm_subs_epu8(model_bytes, _mm_set1_epi8((char)model[0]));
    const __m128i white = _mm_set1_epi8(-1);
    const __m128i one = _mm_set1_epi8(1);
    uint8_t raised[SLICES];
    uint8_t lowered[SLICES];
    __m128i ones[2] = {{0}};
    for (int slice = 0; slice < SLICES; slice++) {
        const __m128i entries = _mm_loadu_si128((const __m128i *)table + slice);
        /* The greatest offset at which the shape passes no entry; it cannot pass a white one. */
        const __m128i is_white = _mm_cmpeq_epi8(entries, white);
        lowered[slice] = (uint8_t)~least_byte(~_mm_subs_epu8(shape, entries));
        raised[slice] = least_byte(_mm_subs_epu8(entries, shape) | is_white);
        const __m128i up = _mm_set1_epi8((char)raised[slice]);
        const __m128i down = _mm_set1_epi8((char)lowered[slice]);
        const __m128i is_without =
            _mm_cmpeq_epi8(entries, _mm_subs_epu8(_mm_adds_epu8(shape, up), down));
        const __m128i is_with = _mm_cmpeq_epi8(
            entries, _mm_subs_epu8(_mm_adds_epu8(_mm_adds_epu8(shape, one), up), down));
        if (!_mm_test_all_ones(is_without | is_with)) {
            return false;
        }
        ones[slice / HALF] |= ~is_without & _mm_set1_epi8((char)(1 << slice % HALF));
    }
    prepared->shape = in_every_lane(&shape);
    prepared->raised = in_every_lane(raised);
    prepared->lowered = in_every_lane(lowered);
    prepared->ones[0] = in_every_lane(&ones[0]);
    prepared->ones[1] = in_every_lane(&ones[1]);
    return true;
}

HELPER void prepare_table(vector_table *prepared, const uint8_t table[STKI_LEVELS])
{
    *prepared = (vector_table){0};
    prepared->is_ramp = prepare_ramp(prepared, table);
    for (size_t slice = 0; slice < SLICES; slice++) {
        prepared->differences[slice] = in_every_lane(table + slice * SLICE);
        if (slice % HALF > 0) {
            prepared->differences[slice] ^= in_every_lane(table + (slice - 1) * SLICE);
        }
    }
}

/* Both of these use that a shuffle gives zero for a negative index. */
HELPER vector entries_of_ramp(const vector_table *table, vector values)
{
    const vector bits = _mm256_set1_epi64x((int64_t)UINT64_C(0x8040201008040201));
    const vector low_bits = _mm256_set1_epi8(SLICE - 1);
    vector slices = _mm256_srli_epi16(values, 4) & low_bits;
    vector ones = _mm256_shuffle_epi8(table->ones[0], values) |
                  _mm256_shuffle_epi8(table->ones[1], values ^ _mm256_set1_epi8(INT8_MIN));
    ones = _mm256_min_epu8(ones & _mm256_shuffle_epi8(bits, slices), _mm256_set1_epi8(1));
    vector entries = _mm256_adds_epu8(_mm256_shuffle_epi8(table->shape, values & low_bits), ones);
    entries = _mm256_adds_epu8(entries, _mm256_shuffle_epi8(table->raised, slices));
    return _mm256_subs_epu8(entries, _mm256_shuffle_epi8(table->lowered, slices));
}

/* The index goes down by 16 for each slice, so just the slices up to its own contribute. */
HELPER vector entries_of_any(const vector_table *table, vector values)
{
    vector index = values & _mm256_set1_epi8(INT8_MAX);
    vector lower = {0};
    vector upper = {0};
#pragma GCC unroll 8
    for (size_t slice = 0; slice < HALF; slice++) {
        lower ^= _mm256_shuffle_epi8(table->differences[slice], index);
        upper ^= _mm256_shuffle_epi8(table->differences[HALF + slice], index);
        index = _mm256_sub_epi8(index, _mm256_set1_epi8(SLICE));
        /* Or else GCC does all the shuffles first, and runs out of registers. */
        __asm__("" : "+x"(lower), "+x"(upper), "+x"(index));
    }
    return _mm256_blendv_epi8(lower, upper, values);
}

HELPER vector entries_of(const vector_table *table, vector values)
{
    return table->is_ramp ? entries_of_ramp(table, values) : entries_of_any(table, values);
}

#endif
