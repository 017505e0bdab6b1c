#include "pipeline/chain/schema.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/options.h"

/* Far above any real value, and low enough that sums of such sizes cannot overflow. */
#define LARGEST_VALUE (INT64_C(1) << 48)

int32_t stki_schema_find(const stk_dataset *node, const char *name)
{
    for (int32_t index = 0; index < node->field_count; index++) {
        if (strcmp(node->fields[index].name, name) == 0) {
            return index;
        }
    }
    return -1;
}

stk_status stki_ds_need_field(const stk_dataset *input, const char *name, const stk_field **field,
                              stki_failure *failure)
{
    STKI_TRY(stki_node_check(input, failure));
    *field = stk_ds_field(input, name);
    if (*field) {
        return STK_OK;
    }
    stk_status status = stki_fail(failure, STK_E_INVALID, "there is no field \"%s\"; there are",
                                  name ? name : "(null)");
    for (int32_t index = 0; index < input->field_count; index++) {
        status = stki_fail(failure, STK_E_INVALID, "%s%s \"%s\"", failure->cause,
                           index > 0 ? "," : "", input->fields[index].name);
    }
    return status;
}

bool stki_field_is_fixed(const stk_field *field)
{
    for (int32_t axis = 0; axis < field->ndim; axis++) {
        if (field->shape[axis] == STK_DIM_ANY) {
            return false;
        }
    }
    return true;
}

int64_t stki_shape_bytes(const stk_field *field, const int64_t *shape)
{
    /* Empty axes count as one for the limit, so that strides cannot overflow either. */
    int64_t bound = (int64_t)stk_dtype_size(field->dtype);
    bool is_empty = false;
    for (int32_t axis = 0; axis < field->ndim; axis++) {
        if (shape[axis] < 0) {
            return -1;
        }
        is_empty |= shape[axis] == 0;
        bound = stki_multiply_capped(bound, stki_max(shape[axis], 1));
    }
    if (bound > LARGEST_VALUE) {
        return -1;
    }
    return is_empty ? 0 : bound;
}

void stki_shape_strides(const int64_t *shape, int32_t ndim, int64_t *strides)
{
    int64_t stride = 1;
    for (int32_t axis = ndim - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride = stki_multiply_capped(stride, stki_max(shape[axis], 1));
    }
}

const char *stki_shape_text(const int64_t *shape, int32_t ndim, char text[STKI_SHAPE_TEXT_SIZE])
{
    const int longest_axis = 24;
    char *end = stpcpy(text, "[");
    for (int32_t axis = 0; axis < ndim && end + longest_axis < text + STKI_SHAPE_TEXT_SIZE;
         axis++) {
        end = stpcpy(end, axis > 0 ? ", " : "");
        if (shape[axis] == STK_DIM_ANY) {
            end = stpcpy(end, "any");
        } else {
            end += sprintf(end, "%" PRId64, shape[axis]);
        }
    }
    stpcpy(end, "]");
    return text;
}

static stk_status check_field(const stk_field *field, stki_failure *failure)
{
    if (!field->name || !*field->name) {
        return stki_fail(failure, STK_E_INVALID, "a field has no name");
    }
    const char *problem = NULL;
    if (strcmp(field->name, STKI_INDEX_FIELD) == 0) {
        problem = "has a name that is kept for the record's number";
    } else if (stk_dtype_size(field->dtype) == 0) {
        problem = "has an unknown dtype";
    } else if (field->content < STK_CONTENT_PLAIN || field->content > STK_CONTENT_KEYPOINTS ||
               (field->flags & ~(uint32_t)(STK_FIELD_BGR | STK_FIELD_PER_BOX))) {
        problem = "has an unknown content or flag";
    } else if (field->ndim < 0 || (field->ndim > 0 && !field->shape)) {
        problem = "has no shape for its ndim";
    } else if (stki_field_is_fixed(field) && stki_shape_bytes(field, field->shape) < 0) {
        problem = "has a negative or huge shape";
    }
    for (int32_t axis = 0; !problem && axis < field->ndim; axis++) {
        if (field->shape[axis] < STK_DIM_ANY) {
            problem = "has a negative dimension";
        }
    }
    return problem ? stki_fail(failure, STK_E_INVALID, "field \"%s\" %s", field->name, problem)
                   : STK_OK;
}

stk_status stki_schema_mark(stk_dataset **dataset, const char *name, int32_t content,
                            uint32_t flags, stki_failure *failure)
{
    const stk_field *field;
    STKI_TRY(stki_node_check_samples(*dataset, failure));
    STKI_TRY(stki_ds_need_field(*dataset, name, &field, failure));
    STKI_TRY(check_field(field, failure));
    STKI_TRY(stki_node_push(dataset, STKI_NODE_SCHEDULE, failure));
    stk_dataset *node = *dataset;
    stk_field *fields =
        stki_arena_copy(&node->arena, node->fields, (size_t)node->field_count * sizeof *fields);
    if (!fields) {
        return stki_fail_memory(failure);
    }
    stk_field *marked = &fields[field - node->fields];
    marked->content = content;
    marked->flags = flags;
    node->fields = fields;
    node->settings = stki_combine_text(stki_combine((uint64_t)content, flags), name);
    return STK_OK;
}

stk_status stki_field_copy(stk_field *copy, const stk_field *given, stki_arena *arena,
                           stki_failure *failure)
{
    STKI_TRY(STKI_LOAD_OPTIONS(copy, given, failure));
    STKI_TRY(check_field(copy, failure));
    copy->name = stki_arena_text(arena, copy->name);
    copy->shape = stki_arena_copy(arena, copy->shape, (size_t)copy->ndim * sizeof *copy->shape);
    return copy->name && copy->shape ? STK_OK : stki_fail_memory(failure);
}

static stk_status unite_field(stk_field *field, const stk_field *other, stki_arena *arena,
                              stki_failure *failure)
{
    if (field->dtype != other->dtype || field->ndim != other->ndim) {
        return stki_fail(
            failure, STK_E_INVALID,
            "field \"%s\" is %s with %d axes in one dataset, and %s with %d in the other",
            field->name, stk_dtype_name(field->dtype), field->ndim, stk_dtype_name(other->dtype),
            other->ndim);
    }
    if (field->content != other->content || field->flags != other->flags) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" differs in its content, layout or channel order",
                         field->name);
    }
    int64_t *shape = stki_arena_zeroed(arena, (size_t)field->ndim, sizeof *shape);
    if (!shape) {
        return stki_fail_memory(failure);
    }
    for (int32_t axis = 0; axis < field->ndim; axis++) {
        shape[axis] = field->shape[axis] == other->shape[axis] ? other->shape[axis] : STK_DIM_ANY;
    }
    field->shape = shape;
    return STK_OK;
}

stk_status stki_schema_unite(stk_dataset *node, stki_failure *failure)
{
    const stk_field *other;
    for (int32_t index = 0; index < node->second->field_count; index++) {
        STKI_TRY(
            stki_ds_need_field(node->input, node->second->fields[index].name, &other, failure));
    }
    stk_field *fields =
        stki_arena_copy(&node->arena, node->fields, (size_t)node->field_count * sizeof *fields);
    if (!fields) {
        return stki_fail_memory(failure);
    }
    for (int32_t index = 0; index < node->field_count; index++) {
        STKI_TRY(stki_ds_need_field(node->second, fields[index].name, &other, failure));
        STKI_TRY(unite_field(&fields[index], other, &node->arena, failure));
    }
    node->fields = fields;
    return STK_OK;
}
