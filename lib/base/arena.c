#include "lib/base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"

/* Under AddressSanitizer, pieces get gaps between them, so that an overrun is still reported. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WITH_ASAN
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(WITH_ASAN)
#include <sanitizer/asan_interface.h>
#define GAP 32
#define FORBID(address, size) ASAN_POISON_MEMORY_REGION(address, size)
#define ALLOW(address, size) ASAN_UNPOISON_MEMORY_REGION(address, size)
#else
#define GAP 0
#define FORBID(address, size) ((void)(address), (void)(size))
#define ALLOW(address, size) ((void)(address), (void)(size))
#endif

enum {
    ALIGNMENT = 16,
    SMALLEST_BLOCK = 256,
    /* Blocks double up to this, so that a huge piece is not followed by a block twice its size. */
    LARGEST_STEP = 256 * 1024,
    /* A larger block is not kept for work that uses only a small part of it. */
    LARGE_BLOCK = 8 * 1024 * 1024,
    SMALL_PART = 8
};

typedef struct stki_arena_block {
    struct stki_arena_block *older;
    size_t used;
    size_t capacity;
    _Alignas(ALIGNMENT) unsigned char bytes[];
} block;

static block *add_block(stki_arena *arena, size_t needed)
{
    size_t capacity = arena->newest ? 2 * arena->newest->capacity : SMALLEST_BLOCK;
    capacity = capacity < LARGEST_STEP ? capacity : LARGEST_STEP;
    capacity = capacity > arena->next_capacity ? capacity : arena->next_capacity;
    capacity = capacity > needed ? capacity : needed;
    arena->next_capacity = 0;
    block *added = malloc(sizeof *added + capacity);
    if (!added) {
        return NULL;
    }
    added->older = arena->newest;
    added->used = 0;
    added->capacity = capacity;
    FORBID(added->bytes, capacity);
    arena->newest = added;
    return added;
}

void *stki_arena_take(stki_arena *arena, size_t size)
{
    if (size > PTRDIFF_MAX / 4) {
        return NULL;
    }
    size_t needed = stki_align_up(size + GAP, ALIGNMENT);
    block *current = arena->newest;
    if (!current || current->capacity - current->used < needed) {
        current = add_block(arena, needed);
        if (!current) {
            return NULL;
        }
    }
    void *piece = current->bytes + current->used;
    current->used += needed;
    ALLOW(piece, size);
    return piece;
}

void *stki_arena_zeroed(stki_arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) {
        return NULL;
    }
    void *piece = stki_arena_take(arena, total);
    return piece ? memset(piece, 0, total) : NULL;
}

void *stki_arena_copy(stki_arena *arena, const void *data, size_t size)
{
    void *piece = stki_arena_take(arena, size);
    return piece && size > 0 ? memcpy(piece, data, size) : piece;
}

char *stki_arena_text(stki_arena *arena, const char *text)
{
    return stki_arena_copy(arena, text, strlen(text) + 1);
}

char *stki_arena_format(stki_arena *arena, const char *format, ...)
{
    char text[STKI_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return stki_arena_text(arena, text);
}

static void free_blocks(block *first)
{
    while (first) {
        block *older = first->older;
        free(first);
        first = older;
    }
}

size_t stki_arena_capacity(const stki_arena *arena)
{
    size_t capacity = arena->next_capacity;
    for (const block *each = arena->newest; each; each = each->older) {
        capacity += each->capacity;
    }
    return capacity;
}

void stki_arena_reset(stki_arena *arena)
{
    block *kept = arena->newest;
    if (kept && kept->older) {
        /* One block with some headroom replaces them, so the sizes soon settle. */
        size_t used = 0;
        for (const block *each = kept; each; each = each->older) {
            used += each->used;
        }
        stki_arena_free(arena);
        arena->next_capacity = used + used / 2;
    } else if (kept && kept->capacity > LARGE_BLOCK && kept->used < kept->capacity / SMALL_PART) {
        stki_arena_free(arena);
    } else if (kept) {
        FORBID(kept->bytes, kept->used);
        kept->used = 0;
    }
}

void stki_arena_free(stki_arena *arena)
{
    free_blocks(arena->newest);
    *arena = (stki_arena){0};
}
