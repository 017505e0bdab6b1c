/* A cache on a stage. An entry holds the sample's fields as they reach the stage, except those
 * that it replaces, and whatever the stage keeps in their place. On a hit the source and the
 * earlier stages do not run, and the stage has no inputs. */
#ifndef STOKER_PIPELINE_CACHE_CACHE_H
#define STOKER_PIPELINE_CACHE_CACHE_H

#include "pipeline/stage.h"

/* Gives a cache to the stage that was just added. Consumes `dataset`, to which there may be no
 * other reference. Refused on a stream or after a random stage. */
STK_USE stk_dataset *stki_ds_attach_cache(stk_dataset *dataset, const char *builder,
                                          uint64_t budget);

/* ---- While that stage runs ---- */

/* What the stage kept for this sample, if it is a hit; else NULL. */
const void *stki_call_cached(const stk_call *call);

/* An entry that is being filled. */
typedef struct stki_admission {
    void *own; /* the stage's part, aligned for any type */
    void *entry;
    int64_t bytes;
} stki_admission;

/* Starts an entry, or returns false. Filling `own` may take `working_bytes` for a while. */
bool stki_call_admit(stk_call *call, size_t own_bytes, size_t working_bytes,
                     stki_admission *admission);

/* One of these must follow. The first gives the stage's part of the entry that stands, which may be
 * another worker's, or NULL. After the second, the record is never admitted again. */
const void *stki_call_publish(stk_call *call, const stki_admission *admission);
void stki_call_refuse(stk_call *call, const stki_admission *admission);

#endif
