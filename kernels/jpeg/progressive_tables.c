#include "kernels/jpeg/progressive.h"

enum {
    /* Of a value, in bits and after its shift, so that it fits a coefficient. */
    LARGEST_SIZE = 15,
    SIXTEEN_ZEROS = 0xf0
};

static const stki_code bad_code = {.advance = STKI_CODE_IS_BAD};

static stki_code code_for(int length, int symbol, stki_pass_kind kind, int shift)
{
    int zeros = symbol >> 4;
    int size = symbol & 0xf;
    if (size + shift > LARGEST_SIZE || (kind == STKI_REFINE_AC && size > 1)) {
        return bad_code;
    }
    bool ends = kind != STKI_FIRST_DC && size == 0 && symbol != SIXTEEN_ZEROS;
    int extra = ends ? zeros : size;
    return (stki_code){
        .bits = (uint8_t)(length + extra),
        .advance = (uint8_t)(ends ? STKI_CODE_ENDS_BAND : zeros + 1),
        .mask = (uint16_t)((1 << extra) - 1),
    };
}

static stki_code *fill(stki_code *next, ptrdiff_t count, stki_code code)
{
    for (ptrdiff_t index = 0; index < count; index++) {
        next[index] = code;
    }
    return next + count;
}

/* Codes rise with their length, so each takes the prefixes that follow those of the one before. */
bool stki_codebook_build(stki_codebook *book, const uint8_t *counts, const uint8_t *symbols,
                         stki_pass_kind kind, int shift)
{
    stki_code *next = book->by_prefix;
    int32_t code = 0;
    int32_t index = 0;
    for (int length = 1; length <= STKI_CODE_LENGTHS; length++, code *= 2) {
        int32_t end = index + counts[length - 1];
        book->offsets[length] = index - code;
        code += counts[length - 1];
        book->limits[length] = code;
        /* No code may be all ones. */
        if (code >= 1 << length || end > STKI_MOST_CODES) {
            return false;
        }
        for (; index < end; index++) {
            if (kind == STKI_FIRST_DC && symbols[index] > LARGEST_SIZE) {
                return false;
            }
            book->in_order[index] = code_for(length, symbols[index], kind, shift);
            next = fill(next, (1 << STKI_CODE_LOOKAHEAD) >> length, book->in_order[index]);
        }
    }
    fill(next, book->by_prefix + (1 << STKI_CODE_LOOKAHEAD) - next,
         (stki_code){.advance = STKI_CODE_IS_LONG});
    return true;
}

const stki_code *stki_codebook_search(const stki_codebook *book, uint64_t bits)
{
    for (int length = STKI_CODE_LOOKAHEAD + 1; length <= STKI_CODE_LENGTHS; length++) {
        int32_t code = (int32_t)(bits >> (64 - length));
        if (code < book->limits[length]) {
            return &book->in_order[code + book->offsets[length]];
        }
    }
    return &bad_code;
}

void stki_bit_lists_build(stki_bit_lists *lists)
{
    lists->places[0] = 0;
    lists->counts[0] = 0;
    for (size_t top = 0; top < 8; top++) {
        size_t bit = (size_t)1 << top;
        for (size_t rest = 0; rest < bit; rest++) {
            lists->places[bit + rest] = lists->places[rest] | (uint64_t)top
                                                                  << 8 * lists->counts[rest];
            lists->counts[bit + rest] = (uint8_t)(lists->counts[rest] + 1);
        }
    }
}
