/* The seek index of --seek-index and --seek-file, which all of a program's datasets share.
 * Functions return 0, or an exit status after printing why. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_SEEKING_H
#define STOKER_BENCH_PROGRAMS_COMMON_SEEKING_H

#include "bench/programs/common/data_flags.h"

/* Makes the index if the flags ask for one, and loads its file if that exists. */
int seeking_open(const data_flags *flags);

/* NULL if there is none. */
stk_seek_index *seeking_index(void);

/* Zeros if there is none. */
stk_seek_counts seeking_counts(void);

/* Writes the file, if the index has learnt anything since it was loaded or saved. */
int seeking_save(const data_flags *flags);

#endif
