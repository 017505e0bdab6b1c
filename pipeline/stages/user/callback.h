/* What every stage or source that wraps a user's callback has in common. */
#ifndef STOKER_PIPELINE_STAGES_USER_CALLBACK_H
#define STOKER_PIPELINE_STAGES_USER_CALLBACK_H

#include <stdatomic.h>

#include <stoker/source.h>

#include "pipeline/stage.h"

typedef struct stki_callback {
    stk_fn_opts opts;
    void *user;
    union {
        stk_map_fn map;
        stk_filter_fn filter;
        stk_record_fn read;
        stk_generator generator;
    };
    atomic_bool was_opened;
} stki_callback;

/* Completes `stage`, whose `kind` and default `name` are set, around a copy of `callback`. On
 * failure it has run the user's destroy function. `has_function` says that the function is not
 * NULL. */
stk_status stki_callback_wrap(stki_stage *stage, const stki_callback *callback, bool has_function,
                              const stk_fn_opts *given, stki_failure *failure);

#endif
