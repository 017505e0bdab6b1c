#include "pipeline/stages/bpe/added.h"

#include <string.h>

#include "lib/base/grow.h"
#include "pipeline/stages/bpe/unicode.h"

typedef struct stki_added_node {
    uint32_t child;
    uint32_t sibling;
    char byte;
    bool ends_token;
    stki_added_token token;
} node;

bool stki_added_put(stki_added *added, stki_span content, stki_added_token token)
{
    if (!STKI_RESERVE(added->nodes, added->capacity, added->count + content.size + 1)) {
        return false;
    }
    added->last_root = (uint8_t)content.data[0];
    uint32_t *link = &added->roots[added->last_root];
    added->root_count += *link == 0;
    for (size_t at = 0;; at++) {
        while (*link && added->nodes[*link].byte != content.data[at]) {
            link = &added->nodes[*link].sibling;
        }
        if (!*link) {
            *link = (uint32_t)++added->count;
            added->nodes[*link] = (node){.byte = content.data[at]};
        }
        node *reached = &added->nodes[*link];
        if (at + 1 == content.size) {
            reached->ends_token = true;
            reached->token = token;
            return true;
        }
        link = &reached->child;
    }
}

static size_t next_start(const stki_added *added, stki_span text, size_t at)
{
    if (added->root_count == 1) {
        const char *found = memchr(text.data + at, added->last_root, text.size - at);
        return found ? (size_t)(found - text.data) : text.size;
    }
    while (at < text.size && !added->roots[(uint8_t)text.data[at]]) {
        at++;
    }
    return at;
}

static const stki_added_token *longest_at(const stki_added *added, stki_span text, size_t at,
                                          size_t *end)
{
    const stki_added_token *longest = NULL;
    for (uint32_t index = added->roots[(uint8_t)text.data[at]]; index && at < text.size;) {
        const node *next = &added->nodes[index];
        if (next->byte != text.data[at]) {
            index = next->sibling;
            continue;
        }
        at++;
        index = next->child;
        if (next->ends_token) {
            longest = &next->token;
            *end = at;
        }
    }
    return longest;
}

static int32_t code_at(stki_span text, size_t at)
{
    return stki_char_next(text, &at);
}

static bool touches_word(stki_span text, size_t start, size_t end)
{
    return (start > 0 && stki_char_is_word(code_at(text, stki_char_start(text, start)))) ||
           (end < text.size && stki_char_is_word(code_at(text, end)));
}

static bool is_space_at(stki_span text, size_t at)
{
    return stki_char_class_of(code_at(text, at)) == STKI_CHAR_SPACE;
}

static stki_added_match strip(const stki_added_token *token, stki_span text, size_t from,
                              size_t start, size_t end)
{
    while (token->strips_left && start > from && is_space_at(text, stki_char_start(text, start))) {
        start = stki_char_start(text, start);
    }
    while (token->strips_right && end < text.size && is_space_at(text, end)) {
        stki_char_next(text, &end);
    }
    return (stki_added_match){start, end, token->id};
}

stki_added_match stki_added_find(const stki_added *added, stki_span text, size_t from,
                                 bool skips_specials)
{
    size_t at = added->count > 0 ? next_start(added, text, from) : text.size;
    for (; at < text.size; at = next_start(added, text, at)) {
        size_t end = 0;
        const stki_added_token *token = longest_at(added, text, at, &end);
        if (token && token->is_special && skips_specials) {
            at = end;
        } else if (!token || (token->is_single_word && touches_word(text, at, end))) {
            at++;
        } else {
            return strip(token, text, from, at, end);
        }
    }
    return (stki_added_match){text.size, text.size, -1};
}
