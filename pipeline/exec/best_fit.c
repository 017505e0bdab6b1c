#include "pipeline/exec/best_fit.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"

static int compare_pieces(const void *left_piece, const void *right_piece)
{
    const stki_piece *left = left_piece;
    const stki_piece *right = right_piece;
    return left->length != right->length
               ? right->length - left->length
               : (left->start > right->start) - (left->start < right->start);
}

/* The first of the open rows that has this much room. */
static int64_t find_room(const stki_open_row *open, int64_t count, int32_t room)
{
    int64_t low = 0;
    while (low < count) {
        int64_t middle = low + (count - low) / 2;
        if (open[middle].room < room) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

bool stki_best_fit(stki_fitting *fitting, int32_t row_length)
{
    stki_piece *pieces = fitting->pieces;
    fitting->row_count = 0;
    if (fitting->piece_count > 1) {
        qsort(pieces, (size_t)fitting->piece_count, sizeof *pieces, compare_pieces);
    }
    int64_t open_count = 0;
    for (int64_t number = 0; number < fitting->piece_count; number++) {
        int32_t length = pieces[number].length;
        int64_t place = find_room(fitting->open, open_count, length);
        if (place < open_count) {
            pieces[fitting->open[place].last].next = number;
        } else if (STKI_RESERVE(fitting->rows, fitting->row_capacity, fitting->row_count + 1) &&
                   STKI_RESERVE(fitting->open, fitting->open_capacity, open_count + 1)) {
            fitting->rows[fitting->row_count++] = number;
            fitting->open[place].room = row_length;
            /* The many whole rows of a long document need not be searched. */
            open_count += length < row_length;
        } else {
            return false;
        }
        pieces[number].next = -1;
        const stki_open_row row = {number, fitting->open[place].room - length};
        if (length < row_length) {
            int64_t earlier = find_room(fitting->open, place, row.room);
            memmove(fitting->open + earlier + 1, fitting->open + earlier,
                    (size_t)(place - earlier) * sizeof row);
            fitting->open[earlier] = row;
        }
    }
    return true;
}

void stki_fitting_free(stki_fitting *fitting)
{
    free(fitting->pieces);
    free(fitting->rows);
    free(fitting->open);
}
