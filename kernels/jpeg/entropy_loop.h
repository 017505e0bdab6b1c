/* The loop of entropy decoding, for compiling once for each instruction set. */
#ifndef STOKER_KERNELS_JPEG_ENTROPY_LOOP_H
#define STOKER_KERNELS_JPEG_ENTROPY_LOOP_H

#include "kernels/jpeg/kernels.h"
#include "lib/base/bytes.h"

#define STKI_LOOP_INLINE static inline __attribute__((always_inline))

enum {
    STKI_LAST_PLACE = STKI_BLOCK_SIZE - 1
};

/* A step's stores past the block's end land on its DC coefficient, which is written last. */
static const uint8_t stki_natural_order[256] = {
    0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
    41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
    30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
};

/* A step's look-up uses `ahead`, which comes from the load of the step before. So the load of
 * `window` runs beside the look-up, and not before it. */
typedef struct stki_bit_reader {
    const uint8_t *data;
    size_t position;
    uint64_t window; /* 57 bits or more, from the start of the last step */
    uint64_t ahead;  /* 26 bits or more, from `position` */
    size_t taken;    /* the bits of the last step */
} stki_bit_reader;

STKI_LOOP_INLINE uint64_t stki_bits_at(const stki_bit_reader *reader)
{
    return __builtin_bswap64(stki_load_le64(reader->data + reader->position / 8))
           << reader->position % 8;
}

/* The result may be `spare`. */
STKI_LOOP_INLINE const stki_huffman_step *stki_take_step(stki_bit_reader *reader,
                                                         const stki_huffman *table, int window,
                                                         stki_huffman_step *spare)
{
    const stki_huffman_step *step = &table->steps[reader->ahead >> (64 - window)];
    reader->window = stki_bits_at(reader);
    reader->taken = step->bits;
    if (__builtin_expect(reader->taken == 0, 0)) {
        *spare = stki_huffman_long_step(table, reader->window);
        step = spare;
        reader->taken = step->bits;
    }
    reader->ahead = reader->window << reader->taken;
    reader->position += reader->taken;
    return step;
}

STKI_LOOP_INLINE uint64_t stki_bits_taken(const stki_bit_reader *reader)
{
    return reader->window >> (-reader->taken & 63);
}

/* Its only branch that is hard to predict is the end of the loop. */
STKI_LOOP_INLINE bool stki_take_block(stki_bit_reader *reader, const stki_unit_block *kind,
                                      int32_t *prediction, int16_t *block, bool stores)
{
    const stki_huffman *ac = kind->ac;
    stki_huffman_step spare;
    const stki_huffman_step *step = stki_take_step(reader, kind->dc, STKI_DC_WINDOW, &spare);
    int32_t dc = *prediction + stki_huffman_value((uint32_t)stki_bits_taken(reader), step->mask);
    *prediction = dc;
    if (step->advance == STKI_ADVANCE_BAD_CODE || dc != (int16_t)dc) {
        return false;
    }
    size_t place = 0;
    size_t first_place;
    do {
        step = stki_take_step(reader, ac, STKI_AC_WINDOW, &spare);
        first_place = place + step->first_advance;
        place += step->advance;
        if (stores) {
            size_t mask = step->mask;
            int16_t value = ac->values[mask + (stki_bits_taken(reader) & mask)];
            block[stki_natural_order[first_place]] = step->first_value;
            block[stki_natural_order[place]] = value;
        }
    } while (place < STKI_LAST_PLACE);
    if (stores) {
        block[0] = (int16_t)dc;
    }
    /* If the first symbol filled the block, what looked like a second belongs to the next. */
    size_t excess = step->second_bits & -(size_t)(first_place == STKI_LAST_PLACE);
    reader->position -= excess;
    reader->ahead = reader->window << (reader->taken - excess);
    size_t overrun = place - STKI_BLOCK_SIZE < STKI_ADVANCE_END - STKI_BLOCK_SIZE;
    return ((first_place / STKI_BLOCK_SIZE) | (overrun & (excess == 0))) == 0;
}

STKI_LOOP_INLINE bool stki_take_units(stki_scan *scan, size_t first, size_t count, bool stores)
{
    stki_bit_reader reader = {.data = scan->data, .position = scan->position};
    reader.ahead = stki_bits_at(&reader);
    const stki_unit_block *end = scan->blocks + scan->block_count;
    for (size_t unit = first; unit < first + count; unit++) {
        for (const stki_unit_block *kind = scan->blocks; kind < end; kind++) {
            int16_t *block = stores ? kind->target + unit * kind->step : NULL;
            if (!stki_take_block(&reader, kind, &scan->predictions[kind->component], block,
                                 stores)) {
                return false;
            }
        }
        if (reader.position > scan->end) {
            return false;
        }
    }
    scan->position = reader.position;
    return true;
}

#endif
