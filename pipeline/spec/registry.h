/* The definitions that a pipeline file can name: a user's own, and those of stages.def. */
#ifndef STOKER_PIPELINE_SPEC_REGISTRY_H
#define STOKER_PIPELINE_SPEC_REGISTRY_H

#include <stoker/pipeline.h>

#include "pipeline/chain/definition.h"

/* The keys of the format. No parameter may be called STKI_KEY_STAGE. */
#define STKI_KEY_VERSION "stoker_pipeline"
#define STKI_KEY_STAGES "stages"
#define STKI_KEY_STAGE "stage"

enum {
    STKI_PIPELINE_VERSION = 1,
    /* Of pipelines within pipelines, as in concat and mix. */
    STKI_DEEPEST_NESTING = 64
};

/* The user's come first, and NULL past the last. `registry` may be NULL. */
const stki_definition *stki_registry_at(const stk_registry *registry, size_t index);

/* The first that is called `name`, or NULL. */
const stki_definition *stki_registry_find(const stk_registry *registry, const char *name);

/* Its rule for scoring in stages.def, in lower case. NULL if it has none, as a user's stage. */
const char *stki_registry_scoring(const stki_definition *definition);

/* Arguments with every default filled in; NULL with no memory. */
void *stki_default_arguments(const stki_definition *definition, stki_arena *arena);

#endif
