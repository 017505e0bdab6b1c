#include "pipeline/stages/bpe/unicode.h"

#include <stdlib.h>

#include "lib/base/arith.h"

#define IS(category) UTF8PROC_CATEGORY_##category

typedef struct code_range {
    int32_t first;
    int32_t last;
    utf8proc_category_t category;
} code_range;

/* What Unicode 15.1 and 16 added, which utf8proc lacks before its version 2.10. */
static const code_range added_by_16[] = {
    {0x00897, 0x00897, IS(MN)}, {0x01B4E, 0x01B4F, IS(PO)}, {0x01B7F, 0x01B7F, IS(PO)},
    {0x01C89, 0x01C89, IS(LU)}, {0x01C8A, 0x01C8A, IS(LL)}, {0x02427, 0x02429, IS(SO)},
    {0x02FFC, 0x02FFF, IS(SO)}, {0x031E4, 0x031E5, IS(SO)}, {0x031EF, 0x031EF, IS(SO)},
    {0x0A7CB, 0x0A7CC, IS(LU)}, {0x0A7CD, 0x0A7CD, IS(LL)}, {0x0A7DA, 0x0A7DA, IS(LU)},
    {0x0A7DB, 0x0A7DB, IS(LL)}, {0x0A7DC, 0x0A7DC, IS(LU)}, {0x105C0, 0x105F3, IS(LO)},
    {0x10D40, 0x10D49, IS(ND)}, {0x10D4A, 0x10D4D, IS(LO)}, {0x10D4E, 0x10D4E, IS(LM)},
    {0x10D4F, 0x10D4F, IS(LO)}, {0x10D50, 0x10D65, IS(LU)}, {0x10D69, 0x10D6D, IS(MN)},
    {0x10D6E, 0x10D6E, IS(PD)}, {0x10D6F, 0x10D6F, IS(LM)}, {0x10D70, 0x10D85, IS(LL)},
    {0x10D8E, 0x10D8F, IS(SM)}, {0x10EC2, 0x10EC4, IS(LO)}, {0x10EFC, 0x10EFC, IS(MN)},
    {0x11380, 0x11389, IS(LO)}, {0x1138B, 0x1138B, IS(LO)}, {0x1138E, 0x1138E, IS(LO)},
    {0x11390, 0x113B5, IS(LO)}, {0x113B7, 0x113B7, IS(LO)}, {0x113B8, 0x113BA, IS(MC)},
    {0x113BB, 0x113C0, IS(MN)}, {0x113C2, 0x113C2, IS(MC)}, {0x113C5, 0x113C5, IS(MC)},
    {0x113C7, 0x113CA, IS(MC)}, {0x113CC, 0x113CD, IS(MC)}, {0x113CE, 0x113CE, IS(MN)},
    {0x113CF, 0x113CF, IS(MC)}, {0x113D0, 0x113D0, IS(MN)}, {0x113D1, 0x113D1, IS(LO)},
    {0x113D2, 0x113D2, IS(MN)}, {0x113D3, 0x113D3, IS(LO)}, {0x113D4, 0x113D5, IS(PO)},
    {0x113D7, 0x113D8, IS(PO)}, {0x113E1, 0x113E2, IS(MN)}, {0x116D0, 0x116E3, IS(ND)},
    {0x11BC0, 0x11BE0, IS(LO)}, {0x11BE1, 0x11BE1, IS(PO)}, {0x11BF0, 0x11BF9, IS(ND)},
    {0x11F5A, 0x11F5A, IS(MN)}, {0x13460, 0x143FA, IS(LO)}, {0x16100, 0x1611D, IS(LO)},
    {0x1611E, 0x16129, IS(MN)}, {0x1612A, 0x1612C, IS(MC)}, {0x1612D, 0x1612F, IS(MN)},
    {0x16130, 0x16139, IS(ND)}, {0x16D40, 0x16D42, IS(LM)}, {0x16D43, 0x16D6A, IS(LO)},
    {0x16D6B, 0x16D6C, IS(LM)}, {0x16D6D, 0x16D6F, IS(PO)}, {0x16D70, 0x16D79, IS(ND)},
    {0x18CFF, 0x18CFF, IS(LO)}, {0x1CC00, 0x1CCEF, IS(SO)}, {0x1CCF0, 0x1CCF9, IS(ND)},
    {0x1CD00, 0x1CEB3, IS(SO)}, {0x1E5D0, 0x1E5ED, IS(LO)}, {0x1E5EE, 0x1E5EF, IS(MN)},
    {0x1E5F0, 0x1E5F0, IS(LO)}, {0x1E5F1, 0x1E5FA, IS(ND)}, {0x1E5FF, 0x1E5FF, IS(PO)},
    {0x1F8B2, 0x1F8BB, IS(SO)}, {0x1F8C0, 0x1F8C1, IS(SO)}, {0x1FA89, 0x1FA89, IS(SO)},
    {0x1FA8F, 0x1FA8F, IS(SO)}, {0x1FABE, 0x1FABE, IS(SO)}, {0x1FAC6, 0x1FAC6, IS(SO)},
    {0x1FADC, 0x1FADC, IS(SO)}, {0x1FADF, 0x1FADF, IS(SO)}, {0x1FAE9, 0x1FAE9, IS(SO)},
    {0x1FBCB, 0x1FBEF, IS(SO)}, {0x2EBF0, 0x2EE5D, IS(LO)},
};

/* The numerals of Unicode 17 and 18. */
static const code_range later_numerals[] = {
    {0x11DE0, 0x11DE9, IS(ND)}, {0x1246F, 0x1246F, IS(NL)}, {0x12475, 0x1247F, IS(NL)},
    {0x12550, 0x12686, IS(NL)}, {0x16FF4, 0x16FF6, IS(NL)},
};

/* The joiners, and the letters in circles and squares. */
static const code_range other_word_parts[] = {
    {0x0200C, 0x0200D, IS(CF)}, {0x024B6, 0x024E9, IS(SO)}, {0x1F130, 0x1F149, IS(SO)},
    {0x1F150, 0x1F169, IS(SO)}, {0x1F170, 0x1F189, IS(SO)},
};

enum {
    NEXT_LINE = 0x85
};

static int compare(const void *key, const void *item)
{
    int32_t code = *(const int32_t *)key;
    const code_range *range = item;
    return (code > range->last) - (code < range->first);
}

#define FIND(code, ranges) bsearch(&(code), (ranges), STKI_COUNT(ranges), sizeof *(ranges), compare)

utf8proc_category_t stki_char_category(int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);
    const code_range *range = category == IS(CN) ? FIND(code, added_by_16) : NULL;
    return range ? range->category : category;
}

stki_char_class stki_char_class_of(int32_t code)
{
    utf8proc_category_t category = stki_char_category(code);
    if (category >= IS(LU) && category <= IS(LO)) {
        return STKI_CHAR_LETTER;
    }
    if (category >= IS(ND) && category <= IS(NO)) {
        return STKI_CHAR_NUMBER;
    }
    bool is_separator = category >= IS(ZS) && category <= IS(ZP);
    return is_separator || (code >= '\t' && code <= '\r') || code == NEXT_LINE ? STKI_CHAR_SPACE
                                                                               : STKI_CHAR_OTHER;
}

bool stki_char_is_numeral(int32_t code)
{
    return stki_char_class_of(code) == STKI_CHAR_NUMBER || FIND(code, later_numerals);
}

bool stki_char_is_word(int32_t code)
{
    /* The categories from Lu to Nl are letters, marks, digits and numerals that are letters. */
    utf8proc_category_t category = stki_char_category(code);
    return (category >= IS(LU) && category <= IS(NL)) || category == IS(PC) ||
           FIND(code, other_word_parts);
}
