/* The libraries that --plugin names. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_PLUGINS_H
#define STOKER_BENCH_PROGRAMS_COMMON_PLUGINS_H

#include <stdbool.h>

#include <stoker/stoker.h>

/* Returns 0, or an exit status after printing why. */
int plugins_load(const char *path);

/* Once every dataset is released. */
void plugins_close(void);

/* NULL if there is no plugin. */
const stk_registry *plugins_registry(void);

bool plugins_have_step(void);

/* Takes over `batch`. */
stk_status plugins_step(stk_batch *batch, void *stream);

#endif
