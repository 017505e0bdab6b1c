/* Added tokens, which are cut out of a text before the rest is split and merged. */
#ifndef STOKER_PIPELINE_STAGES_BPE_ADDED_H
#define STOKER_PIPELINE_STAGES_BPE_ADDED_H

#include "lib/text/utf8.h"

enum {
    /* It bounds the work for each byte of a text. */
    STKI_LONGEST_ADDED = 1024
};

typedef struct stki_added_token {
    int32_t id;
    bool is_special;
    bool is_single_word;
    bool strips_left;
    bool strips_right;
} stki_added_token;

/* A trie, which starts as zeros. Free `nodes` when done. */
typedef struct stki_added {
    /* Nodes count from 1, so that 0 means none. */
    uint32_t roots[UINT8_MAX + 1];
    struct stki_added_node *nodes;
    size_t count;
    size_t capacity;
    /* How many bytes start a token, and the latest of those. */
    int root_count;
    uint8_t last_root;
} stki_added;

/* `content` is valid UTF-8, and not empty. False with no memory. */
bool stki_added_put(stki_added *added, stki_span content, stki_added_token token);

typedef struct stki_added_match {
    /* With the spaces that the token strips. Both are the text's size if there is no match. */
    size_t start;
    size_t end;
    int32_t id;
} stki_added_match;

/* The first token from `from` on, and the longest of those that start there. */
stki_added_match stki_added_find(const stki_added *added, stki_span text, size_t from,
                                 bool skips_specials);

#endif
