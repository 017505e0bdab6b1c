/* The parts of `pack`. Functions that give an int return 0, or an exit status after printing why.
 */
#ifndef STOKER_BENCH_PROGRAMS_PIPEBENCH_PACK_H
#define STOKER_BENCH_PROGRAMS_PIPEBENCH_PACK_H

#include "bench/programs/pipebench/pipebench.h"

/* ---- Samples to Datums, in parallel ---- */

enum {
    PACK_MOST_CHANNELS = 4
};

/* Of one image or of many, by channel in RGB order. */
typedef struct pack_sums {
    double pixels;
    double shrunk; /* images */
    double values[PACK_MOST_CHANNELS];
    double squares[PACK_MOST_CHANNELS];
} pack_sums;

typedef struct pack_form {
    int64_t shorter_side; /* or 0 */
    int quality;
    int channels;
    bool is_encoded;
    bool has_labels;
} pack_form;

/* Gives samples with the fields "datum" and "sums". It fills in `form`, which must outlast them.
 * Release `*datums` also after a failure. */
int pack_build_datums(const bench_job *job, pack_form *form, stk_dataset **datums);

/* Dense RGB as a JPEG file with an EXIF orientation, unless that is 0 or 1. free() `*file`, also
 * after a failure. */
stk_status pack_encode(stk_call *call, const stk_tensor *pixels, int quality, int64_t orientation,
                       unsigned char **file, size_t *size);

/* ---- A database that appears only once it is whole ---- */

typedef struct pack_database pack_database;

/* Close `*opened` also after a failure. */
int pack_database_open(const char *path, bool overwrites, pack_database **opened);

/* Appends the values that lie between `count` + 1 offsets. */
int pack_database_add(pack_database *database, const uint8_t *values, const int64_t *offsets,
                      int64_t count);

/* Moves it into place, and gives its size. `classes` may be NULL. */
int pack_database_finish(pack_database *database, const stk_classes *classes, int64_t *bytes);

/* Removes whatever is unfinished. */
void pack_database_close(pack_database *database);

#endif
