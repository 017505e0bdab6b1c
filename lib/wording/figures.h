/* Numbers and names as a person reads them. The programs compile this folder too, so that a
 * terminal and a page say things alike. It follows the thread's locale. */
#ifndef STOKER_LIB_WORDING_FIGURES_H
#define STOKER_LIB_WORDING_FIGURES_H

#include <stdint.h>

/* By value, so that several can go in one call. */
typedef struct stki_figure {
    char text[40];
} stki_figure;

stki_figure stki_say_count(double count); /* 1,234,567 */
/* "1 batch" or "2 batches": `ending` makes the plural. */
stki_figure stki_say_counted(int64_t count, const char *noun, const char *ending);
stki_figure stki_say_bytes(double bytes); /* 12.3 MB */
stki_figure stki_say_duration(double seconds);

/* The length of the well-formed, printable character at `text`, or 0. */
int stki_printable_length(const char *text);

/* Gives 0 where no time has passed. */
static inline double stki_per_second(int64_t count, double seconds)
{
    return seconds > 0 ? (double)count / seconds : 0;
}

#endif
