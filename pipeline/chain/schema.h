/* Fields and shapes. */
#ifndef STOKER_PIPELINE_CHAIN_SCHEMA_H
#define STOKER_PIPELINE_CHAIN_SCHEMA_H

#include "pipeline/chain/node.h"

enum {
    STKI_SHAPE_TEXT_SIZE = 128
};

/* The field's place in the node's list, or -1. */
int32_t stki_schema_find(const stk_dataset *node, const char *name);

/* Checks a caller's field, and copies it with its name and shape. */
stk_status stki_field_copy(stk_field *copy, const stk_field *given, stki_arena *arena,
                           stki_failure *failure);

/* Gives a field another content and other flags, by a node that runs nothing. */
stk_status stki_schema_mark(stk_dataset **dataset, const char *name, int32_t content,
                            uint32_t flags, stki_failure *failure);

bool stki_field_is_fixed(const stk_field *field);

/* The size of one value of `field` with `shape`; -1 if that is negative or absurdly large. */
int64_t stki_shape_bytes(const stk_field *field, const int64_t *shape);

/* Fills in dense, row-major strides. */
void stki_shape_strides(const int64_t *shape, int32_t ndim, int64_t *strides);

/* Writes "[3, any, any]" into `text`, and returns it. */
const char *stki_shape_text(const int64_t *shape, int32_t ndim, char text[STKI_SHAPE_TEXT_SIZE]);

/* Gives `node` the fields that cover samples of both its inputs. */
stk_status stki_schema_unite(stk_dataset *node, stki_failure *failure);

#endif
