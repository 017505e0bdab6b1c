/* Puts pieces into few rows: the longest first, each into the row that it leaves tightest. */
#ifndef STOKER_PIPELINE_EXEC_BEST_FIT_H
#define STOKER_PIPELINE_EXEC_BEST_FIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A document, or a part of one that is too long for a row. */
typedef struct stki_piece {
    int64_t start; /* among the window's tokens */
    int64_t next;  /* piece of its row, or -1 */
    int32_t length;
    bool goes_on; /* the token after it is of the same document */
} stki_piece;

typedef struct stki_open_row {
    int64_t last; /* piece */
    int32_t room;
} stki_open_row;

/* A zeroed one is empty. The caller adds the pieces. */
typedef struct stki_fitting {
    stki_piece *pieces;
    int64_t piece_count;
    size_t piece_capacity;
    int64_t *rows; /* the first piece of each */
    int64_t row_count;
    size_t row_capacity;
    stki_open_row *open; /* by rising room */
    size_t open_capacity;
} stki_fitting;

/* Sorts the pieces, and fills in the rows. False with no memory. */
bool stki_best_fit(stki_fitting *fitting, int32_t row_length);

void stki_fitting_free(stki_fitting *fitting);

#endif
