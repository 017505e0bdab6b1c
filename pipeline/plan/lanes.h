/* The shuffle of a source whose records are stored in groups. docs/semantics.md defines it. */
#ifndef STOKER_PIPELINE_PLAN_LANES_H
#define STOKER_PIPELINE_PLAN_LANES_H

#include "lib/base/arena.h"
#include "pipeline/source.h"

typedef struct stki_lanes stki_lanes;

/* NULL with no memory. `groups` is borrowed. */
stki_lanes *stki_lanes_new(const stki_record_groups *groups, stki_arena *arena);

/* Turns up to a strip of positions into records. Any thread may call it. */
void stki_lanes_permute(stki_lanes *lanes, uint64_t key, int64_t *positions, int count);

#endif
