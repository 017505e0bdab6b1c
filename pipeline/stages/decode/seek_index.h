/* The table behind stk_seek_index. An entry is found by the content of its file, so none can be
 * stale, and it never changes or moves. All of this is safe from any thread. */
#ifndef STOKER_PIPELINE_DECODE_SEEK_INDEX_H
#define STOKER_PIPELINE_DECODE_SEEK_INDEX_H

#include <stdbool.h>
#include <sys/uio.h>

#include <stoker/image.h>

/* Little-endian numbers of 64 bits: the two halves of the file's XXH3 hash, the file's size, and
 * the size of its seek points. An entry is its key, the points, and the XXH3 hash of those two. */
typedef struct stki_seek_key {
    uint8_t bytes[4 * sizeof(uint64_t)];
} stki_seek_key;

stki_seek_key stki_seek_key_of(const void *file, size_t file_size, size_t points_size);
uint64_t stki_seek_key_points_size(const stki_seek_key *key);

stk_seek_index *stki_seek_index_ref(stk_seek_index *index);

/* The file's points. Or NULL, and then `*has_room` tells whether the index, with them, would stay
 * within both its own ceiling and `most_bytes`. */
const uint8_t *stki_seek_index_find(stk_seek_index *index, const stki_seek_key *key,
                                    int64_t most_bytes, bool *has_room);

/* Copies the points, unless they are there already or there is no room or no memory. */
void stki_seek_index_add(stk_seek_index *index, const stki_seek_key *key, const uint8_t *points,
                         int64_t most_bytes);

/* Counts one decoded image. */
void stki_seek_index_count(stk_seek_index *index, bool was_sought);

/* An array to free(), of `spare` unset items and then `*count` entries. NULL with no memory. */
struct iovec *stki_seek_index_list(stk_seek_index *index, size_t spare, size_t *count);

#endif
