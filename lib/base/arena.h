/* Memory that is handed out in pieces and freed all at once. A zeroed arena is an empty one. */
#ifndef STOKER_BASE_ARENA_H
#define STOKER_BASE_ARENA_H

#include <stddef.h>

#include "lib/base/error.h"

typedef struct stki_arena {
    struct stki_arena_block *newest;
    size_t next_capacity;
} stki_arena;

/* All return NULL with no memory. Pieces are aligned for any type, and never move. */
void *stki_arena_take(stki_arena *arena, size_t size);
void *stki_arena_zeroed(stki_arena *arena, size_t count, size_t size);
void *stki_arena_copy(stki_arena *arena, const void *data, size_t size);
char *stki_arena_text(stki_arena *arena, const char *text);
char *stki_arena_format(stki_arena *arena, const char *format, ...) STKI_PRINTF(2, 3);

/* The bytes that it holds, or after a reset is about to take again. */
size_t stki_arena_capacity(const stki_arena *arena);

/* Forgets every piece, but keeps the memory: work of the same size then allocates nothing. After
 * one huge piece, ordinary work gives that memory back. */
void stki_arena_reset(stki_arena *arena);

void stki_arena_free(stki_arena *arena);

#endif
