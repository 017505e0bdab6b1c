/* Finds the name that somebody probably meant. */
#ifndef STOKER_PIPELINE_SPEC_NEAREST_H
#define STOKER_PIPELINE_SPEC_NEAREST_H

#include <stddef.h>

/* Set `given`, and leave the rest zero. */
typedef struct stki_nearest {
    const char *given;
    const char *best; /* NULL until a name has been offered */
    size_t distance;
} stki_nearest;

void stki_nearest_offer(stki_nearest *nearest, const char *name);

#endif
