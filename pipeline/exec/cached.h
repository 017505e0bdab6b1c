/* What the executor needs of the caches in a plan. */
#ifndef STOKER_PIPELINE_EXEC_CACHED_H
#define STOKER_PIPELINE_EXEC_CACHED_H

#include "pipeline/exec/worker.h"

/* Looks up samples of one source. A hit gets its values, and the step at which it starts. */
void stki_cache_recall(stki_worker *worker, const stki_program *program, stki_sample *samples,
                       int64_t count);

bool stki_cache_has(const stki_program *program, int64_t record);

#endif
