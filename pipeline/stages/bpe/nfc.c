#include "pipeline/stages/bpe/nfc.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "pipeline/stages/bpe/unicode.h"

enum {
    /* The first byte of U+0300. Characters below that are normal, and join none before them. */
    FIRST_MARK_LEAD = 0xCC,
    LONGEST_DECOMPOSITION = 4,
    /* utf8proc 2.8 takes this vowel for an empty final consonant, and drops it after a syllable. */
    HANGUL_O_YAE = 0x11A7,
    CODE_BITS = 21,
    CLASS_SHIFT = 56
};

static int combining_class(int32_t code)
{
    return utf8proc_get_property(code)->combining_class;
}

static int compare(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

/* A stable sort by class. That of utf8proc_map() swaps neighbours, which takes quadratic time. */
static bool sort_marks(int32_t *marks, size_t count)
{
    uint64_t *keys = malloc(count * sizeof *keys);
    if (!keys) {
        return false;
    }
    for (size_t at = 0; at < count; at++) {
        keys[at] = (uint64_t)combining_class(marks[at]) << CLASS_SHIFT | (uint64_t)at << CODE_BITS |
                   (uint64_t)marks[at];
    }
    qsort(keys, count, sizeof *keys, compare);
    for (size_t at = 0; at < count; at++) {
        marks[at] = (int32_t)(keys[at] & ((1 << CODE_BITS) - 1));
    }
    free(keys);
    return true;
}

static bool order_marks(int32_t *codes, size_t count)
{
    for (size_t start = 0; start < count;) {
        size_t end = start;
        while (end < count && combining_class(codes[end]) > 0) {
            end++;
        }
        if (end - start > 1 && !sort_marks(codes + start, end - start)) {
            return false;
        }
        start = end + 1;
    }
    return true;
}

static bool append(stki_nfc *nfc, const void *bytes, size_t size)
{
    if (!STKI_RESERVE(nfc->bytes, nfc->byte_capacity, nfc->byte_count + size + 1)) {
        return false;
    }
    memcpy(nfc->bytes + nfc->byte_count, bytes, size);
    nfc->byte_count += size;
    return true;
}

/* Normalises from `*at` up to the next character that joins none before it. */
static bool append_composed(stki_nfc *nfc, stki_span text, size_t *at)
{
    size_t count = 0;
    do {
        size_t next = *at;
        int32_t code = stki_char_next(text, &next);
        if (code == HANGUL_O_YAE && count > 0) {
            break;
        }
        /* One more, for the terminator that utf8proc_reencode() writes. */
        if (!STKI_RESERVE(nfc->codes, nfc->code_capacity, count + LONGEST_DECOMPOSITION + 1)) {
            return false;
        }
        count += (size_t)utf8proc_decompose_char(code, nfc->codes + count, LONGEST_DECOMPOSITION,
                                                 UTF8PROC_DECOMPOSE, NULL);
        *at = next;
    } while (*at < text.size && (uint8_t)text.data[*at] >= FIRST_MARK_LEAD);
    if (!order_marks(nfc->codes, count)) {
        return false;
    }
    utf8proc_ssize_t size =
        utf8proc_reencode(nfc->codes, (utf8proc_ssize_t)count, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    return append(nfc, nfc->codes, (size_t)size);
}

bool stki_nfc_apply(stki_nfc *nfc, stki_span *text)
{
    const stki_span input = *text;
    nfc->byte_count = 0;
    size_t done = 0;
    for (size_t at = 0; at < input.size;) {
        if ((uint8_t)input.data[at] < FIRST_MARK_LEAD) {
            at++;
            continue;
        }
        size_t start = at > done ? stki_char_start(input, at) : at;
        if (!append(nfc, input.data + done, start - done) || !append_composed(nfc, input, &start)) {
            return false;
        }
        at = done = start;
    }
    if (done > 0) {
        if (!append(nfc, input.data + done, input.size - done)) {
            return false;
        }
        *text = (stki_span){nfc->bytes, nfc->byte_count};
    }
    return true;
}

void stki_nfc_free(stki_nfc *nfc)
{
    free(nfc->bytes);
    free(nfc->codes);
    *nfc = (stki_nfc){0};
}
