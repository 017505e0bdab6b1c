/* What a stage can do while it runs: call.h, and the running part of stage.h. */
#include <stdio.h>
#include <string.h>

#include "pipeline/chain/schema.h"
#include "pipeline/exec/budget.h"
#include "pipeline/exec/fetcher.h"
#include "pipeline/exec/worker.h"

/* For failures that stand whatever the stage goes on to return. The first one wins. */
#define BREAK_CALL(call, status, ...)                                                              \
    do {                                                                                           \
        if (!(call)->has_failed) {                                                                 \
            stki_failure_set(&(call)->failure, (status), 0, __VA_ARGS__);                          \
            (call)->has_failed = true;                                                             \
        }                                                                                          \
    } while (0)

void stki_call_begin_step(stk_call *call, const stki_program *program, const stki_step *step)
{
    stki_worker *worker = call->worker;
    call->program = program;
    call->step = step;
    call->local = NULL;
    atomic_store_explicit(&worker->group, step->group, memory_order_relaxed);
    atomic_store_explicit(&worker->source, (int)(program - worker->plan->programs),
                          memory_order_relaxed);
}

/* Others would tell the consumer something untrue, such as that it may call again. */
static bool may_stage_return(stk_status status)
{
    return status <= STK_E_INVALID && status >= STK_E_STATE;
}

stk_status stki_call_end(stk_call *call, stk_status status)
{
    stki_failure *failure = &call->failure;
    if (status != STK_OK || call->has_failed) {
        if (failure->status == STK_OK) {
            stki_failure_set(failure, status, 0, "the callback returned %s",
                             stk_status_name(status));
        }
        if (!may_stage_return(failure->status)) {
            failure->status = STK_E_CALLBACK;
        }
        return failure->status;
    }
    const stki_step *step = call->step;
    for (int32_t index = 0; index < step->output_count; index++) {
        if (!call->sample->values[step->first_output + index].data &&
            call->sample->outcome == STKI_ALIVE) {
            return stki_fail(failure, STK_E_CALLBACK, "the callback gave no output for \"%s\"",
                             step->stage->outputs[index]->name);
        }
    }
    return STK_OK;
}

static stk_status claim(stk_call *call, size_t bytes)
{
    /* Smaller pieces are not worth taking the lock for. */
    const size_t large = 64 * 1024;
    if (bytes < large || call->worker->budget->limit == STKI_NO_LIMIT || call->has_failed) {
        return STK_OK;
    }
    stk_status status = stki_worker_claim(
        call->worker, bytes < INT64_MAX ? (int64_t)bytes : INT64_MAX, &call->failure);
    call->has_failed = status != STK_OK;
    return status;
}

stk_status stki_call_reserve(stk_call *call, size_t own_bytes, size_t output_bytes)
{
    stki_worker *worker = call->worker;
    int64_t before = worker->claimed;
    STKI_TRY(claim(call, own_bytes + output_bytes));
    worker->reserved += worker->claimed > before ? (int64_t)output_bytes : 0;
    return STK_OK;
}

static void *take(stk_call *call, stki_arena *arena, size_t bytes)
{
    if (claim(call, bytes) != STK_OK) {
        return NULL;
    }
    void *memory = stki_arena_take(arena, bytes);
    if (!memory) {
        BREAK_CALL(call, STK_E_NOMEM, "out of memory for %zu bytes", bytes);
    }
    return memory;
}

void *stk_call_scratch(stk_call *call, size_t bytes)
{
    return take(call, &call->worker->scratch, bytes);
}

const stki_value *stki_call_value(const stk_call *call, int32_t index)
{
    return &call->sample->values[call->step->inputs[index]];
}

const void *stki_call_next_data(const stk_call *call, int32_t index)
{
    const stki_sample *next = call->sample + 1;
    return next < call->strip_end && next->outcome == STKI_ALIVE
               ? next->values[call->step->inputs[index]].data
               : NULL;
}

const stk_tensor *stk_call_input(stk_call *call, int32_t index)
{
    if (index < 0 || index >= call->step->input_count) {
        return NULL;
    }
    const stk_field *field = call->program->values[call->step->inputs[index]].field;
    const stki_value *value = stki_call_value(call, index);
    const int64_t *shape = field->ndim > 0 ? value->shape : field->shape;
    int64_t *strides = call->input_strides + (ptrdiff_t)index * call->worker->plan->most_axes;
    stki_shape_strides(shape, field->ndim, strides);
    call->inputs[index] = (stk_tensor){
        .struct_size = sizeof(stk_tensor),
        .name = field->name,
        .data = value->data,
        .shape = shape,
        .strides = strides,
        .bytes = (size_t)stki_shape_bytes(field, shape),
        .ndim = field->ndim,
        .dtype = field->dtype,
    };
    return &call->inputs[index];
}

static const stki_value_plan *output_plan(const stk_call *call, int32_t index)
{
    return &call->program->values[call->step->first_output + index];
}

bool stki_call_is_split(const stk_call *call, int32_t index)
{
    return output_plan(call, index)->is_split;
}

static stki_arena *home_of(stk_call *call, const stki_value_plan *planned)
{
    return planned->is_kept || call->keeps_all ? call->kept : &call->worker->scratch;
}

static bool fits_field(const stk_field *field, const int64_t *shape)
{
    for (int32_t axis = 0; axis < field->ndim; axis++) {
        if (field->shape[axis] != STK_DIM_ANY && field->shape[axis] != shape[axis]) {
            return false;
        }
    }
    return stki_shape_bytes(field, shape) >= 0;
}

/* The shape to store for an output, or NULL if the call has failed. */
static const int64_t *accept_shape(stk_call *call, const stki_value_plan *planned,
                                   const int64_t *shape)
{
    const stk_field *field = planned->field;
    bool is_fixed = planned->fixed_bytes >= 0;
    if (shape ? !fits_field(field, shape) : !is_fixed) {
        char declared[STKI_SHAPE_TEXT_SIZE];
        char given[STKI_SHAPE_TEXT_SIZE];
        BREAK_CALL(call, STK_E_CALLBACK, "output \"%s\" is declared as %s, but was given %s",
                   field->name, stki_shape_text(field->shape, field->ndim, declared),
                   shape ? stki_shape_text(shape, field->ndim, given) : "no shape");
        return NULL;
    }
    if (is_fixed) {
        return field->shape;
    }
    size_t bytes = (size_t)field->ndim * sizeof *shape;
    int64_t *copy = take(call, home_of(call, planned), bytes);
    return copy ? memcpy(copy, shape, bytes) : NULL;
}

void *stk_call_output(stk_call *call, int32_t index, const int64_t *shape)
{
    if (index < 0 || index >= call->step->output_count) {
        BREAK_CALL(call, STK_E_CALLBACK, "there is no output %d", index);
        return NULL;
    }
    const stki_value_plan *planned = output_plan(call, index);
    stki_value *value = &call->sample->values[call->step->first_output + index];
    value->shape = accept_shape(call, planned, shape);
    if (!value->shape) {
        return NULL;
    }
    if (call->batch && planned->column >= 0) {
        value->data =
            call->batch->columns[planned->column] + call->sample->row * planned->fixed_bytes;
    } else {
        int64_t bytes = stki_shape_bytes(planned->field, value->shape);
        value->data = take(call, home_of(call, planned), (size_t)bytes);
    }
    return value->data;
}

stk_status stki_call_output_view(stk_call *call, int32_t index, const void *data,
                                 const int64_t *shape)
{
    static const max_align_t nothing;
    const stki_value_plan *planned = output_plan(call, index);
    stki_value *value = &call->sample->values[call->step->first_output + index];
    value->data = (void *)(data ? data : &nothing);
    value->shape = !shape && planned->fixed_bytes >= 0 ? planned->field->shape
                                                       : accept_shape(call, planned, shape);
    return value->shape ? STK_OK : call->failure.status;
}

stk_status stki_call_output_window(stk_call *call, int32_t index, const void *data,
                                   const int64_t *shape, int64_t row_stride)
{
    call->sample->values[call->step->first_output + index].row_stride = row_stride;
    return stki_call_output_view(call, index, data, shape);
}

stk_status stki_call_output_part(stk_call *call, int32_t index, const void *data,
                                 const int64_t *shape, const struct stki_region *part)
{
    call->sample->values[call->step->first_output + index].part = part;
    return stki_call_output_view(call, index, data, shape);
}

bool stki_call_visit_readers(stk_call *call, int32_t index,
                             bool (*visit)(stk_call *call, const stki_stage *stage, int32_t input,
                                           void *context),
                             void *context)
{
    const stki_program *program = call->program;
    const stki_step *writer = call->step;
    int32_t value = writer->first_output + index;
    bool goes_on = true;
    for (int32_t column = 0; column < call->worker->plan->field_count; column++) {
        goes_on &= program->column_values[column] != value;
    }
    for (call->step++; call->step < program->steps + program->step_count; call->step++) {
        for (int32_t input = 0; goes_on && input < call->step->input_count; input++) {
            goes_on = call->step->inputs[input] != value ||
                      visit(call, call->step->stage, input, context);
        }
    }
    call->step = writer;
    return goes_on;
}

void *stki_call_output_space(stk_call *call, int32_t index, size_t bytes)
{
    return take(call, home_of(call, output_plan(call, index)), bytes);
}

void stki_call_drop(stk_call *call)
{
    call->sample->outcome = STKI_DROPPED;
}

int32_t stk_call_count(const stk_call *call)
{
    return call->served ? call->served_count : 1;
}

void stk_call_select(stk_call *call, int32_t sample)
{
    if (sample < 0 || sample >= stk_call_count(call)) {
        BREAK_CALL(call, STK_E_CALLBACK, "there is no sample %d in this call", sample);
        return;
    }
    call->sample = call->served ? call->served[sample] : call->sample;
    call->has_random = false;
}

void *stk_call_local(stk_call *call)
{
    return call->local;
}

int64_t stk_call_record(const stk_call *call)
{
    int64_t record = call->sample->id.record;
    return call->step->side ? stki_zip_record(call->step->side, record) : record;
}

void stk_call_origin(const stk_call *call, char *origin, size_t size)
{
    const stki_sample *sample = call->sample;
    const char *kept = sample->packet ? sample->packet->origin : NULL;
    char described[STKI_TEXT_SIZE];
    if (!kept) {
        stki_plan_describe(call->worker->plan, sample->id.source, sample->id.record, described);
    }
    snprintf(origin, origin ? size : 0, "%s", kept ? kept : described);
}

stki_random stki_call_random_for(const stk_call *call, uint64_t salt)
{
    const stki_sample_id *id = &call->sample->id;
    salt += call->step->side ? call->step->side->salt : 0;
    uint64_t key = stki_combine(stki_combine(call->worker->plan->seed, salt), (uint64_t)id->source);
    return (stki_random){stki_combine(stki_combine(key, (uint64_t)id->record), id->pass)};
}

static stki_random *own_random(stk_call *call)
{
    if (!call->has_random) {
        if (!(call->step->stage->flags & STKI_STAGE_RANDOM)) {
            BREAK_CALL(call, STK_E_CALLBACK,
                       "a callback that draws random numbers needs STK_FN_RANDOM");
        }
        call->random = stki_call_random_for(call, call->step->salt);
        call->has_random = true;
    }
    return &call->random;
}

uint64_t stk_call_random(stk_call *call)
{
    return stki_random_next(own_random(call));
}

double stk_call_uniform(stk_call *call)
{
    return stki_random_uniform(own_random(call));
}

int32_t stk_call_cancelled(const stk_call *call)
{
    return stki_is_cancelled(call->worker->monitor);
}

stki_failure *stki_call_failure(stk_call *call)
{
    return &call->failure;
}

stk_status stk_call_fail(stk_call *call, stk_status status, const char *cause)
{
    BREAK_CALL(call, status < 0 ? status : STK_E_CALLBACK, "%s",
               cause ? cause : "the callback failed");
    return status;
}

void stki_call_set_origin(stk_call *call, const char *format, ...)
{
    stki_packet *packet = call->sample->packet;
    char text[STKI_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    packet->origin = stki_arena_text(&packet->arena, text);
    if (!packet->origin) {
        BREAK_CALL(call, STK_E_NOMEM, "out of memory");
    }
}

stki_reads stki_call_reads(const stk_call *call)
{
    /* Samples are read in order, but one that replaces a bad one was not foreseen. */
    stki_worker *worker = call->worker;
    const stki_sample_id *id = &call->sample->id;
    const stki_fetched *item = worker->fetched;
    while (item && (item->record != id->record || item->source != id->source)) {
        item = item->next;
    }
    worker->fetched = item ? item : worker->fetched;
    return (stki_reads){&worker->monitor->is_cancelled, item ? item->reads.fetches : NULL};
}

int64_t stki_call_watch_since(const stk_call *call, int64_t files)
{
    const int64_t ns_for_each = 50 * 1000;
    return call->worker->task_start_ns - (files - 1) * ns_for_each;
}
