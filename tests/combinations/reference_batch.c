/* The interpreter's batches, and the stages that count them. */
#include "tests/combinations/reference.h"

enum {
    /* The interpreter stops after so many, to save time. */
    MOST_SAMPLES = 100
};

typedef struct batcher {
    node *batch;
    transcript *target;
    int64_t skipped; /* batches of each epoch */
    int64_t taken;   /* of those that follow */
    int64_t samples;
    const char *bad;
} batcher;

typedef struct gathered {
    sample *rows;
    int64_t *records;
    int64_t valid;
    int64_t count;    /* with padding */
    int64_t failure;  /* the first */
    bool is_troubled; /* a row has failed, or has reports */
} gathered;

/* The latest stage that says how the rows of a field are joined, or NULL. */
static const node *find_collation(const node *link, const char *name)
{
    if (is(link, "pack") || !input_of(link)) {
        return NULL;
    }
    const char *fields = is(link, "ragged") ? dumped(json_object_get(link->stage, "fields")) : "";
    if (strstr(fields, text_of("\"%s\"", name)) ||
        (is(link, "pad_to_longest") && is_same(string_of(link->stage, "field"), name)) ||
        (is(link, "document_fields") && is_same(name, "cu_seqlens"))) {
        return link;
    }
    return find_collation(input_of(link), name);
}

static void pad_rows(const node *collation, const char *name, const gathered *batch)
{
    int64_t largest[MOST_AXES] = {0};
    for (int64_t row = 0; row < batch->valid; row++) {
        for (int axis = 0; axis < MOST_AXES; axis++) {
            int64_t length = need_value(&batch->rows[row], name)->shape[axis];
            largest[axis] = length > largest[axis] ? length : largest[axis];
        }
    }
    int64_t multiple = integer_of(collation->stage, "multiple");
    largest[0] += multiple > 0 ? (multiple - largest[0] % multiple) % multiple : 0;
    for (int64_t row = 0; row < batch->valid; row++) {
        const array *given = need_value(&batch->rows[row], name);
        double fill = is(collation, "document_fields")
                          ? load_number(given, given->shape[0] - 1)
                          : (double)integer_of(collation->stage, "value");
        put_value(&batch->rows[row], padded_to(given, largest, fill));
    }
}

/* False if that was the last line. */
static bool deliver(batcher *self, const gathered *batch)
{
    if (batch->failure != NO_FAILURE) {
        write_error(self->target, batch->failure);
        return false;
    }
    for (int field = 0; batch->valid > 0 && field < batch->rows->count; field++) {
        const char *name = batch->rows->values[field]->field.name;
        const node *collation = find_collation(self->batch, name);
        if (collation && !is(collation, "ragged")) {
            pad_rows(collation, name, batch);
        }
    }
    bool pads = is_same(string_of(self->batch->stage, "tail"), "pad");
    write_batch(self->target, self->bad, batch->rows, batch->records, batch->valid,
                pads ? integer_of(self->batch->stage, "size") : batch->count);
    self->bad = "";
    return self->target->count < MOST_LINES;
}

/* Fills `batch` from the positions at `*next`. False where the interpreter cannot go on. */
static bool gather(batcher *self, list input, int64_t *next, gathered *batch)
{
    int64_t size = integer_of(self->batch->stage, "size");
    *batch = (gathered){take((size_t)size * sizeof *batch->rows),
                        take((size_t)size * sizeof *batch->records), .failure = NO_FAILURE};
    while (batch->count < size && *next < input.count) {
        position at = input.items[(*next)++];
        if (at.is_padding) {
            batch->count += !at.is_passed_over;
            continue;
        }
        bool is_passed_over = at.is_passed_over;
        outcome result = evaluate(self->batch->parts[0], &at);
        bool is_troubled = !result.is_hole && (*result.bad || result.failure != NO_FAILURE);
        if (result.is_unknown || (is_passed_over && is_troubled)) {
            return false;
        }
        self->bad = *result.bad ? text_of("%s%s", self->bad, result.bad) : self->bad;
        if (!result.is_hole && !is_passed_over) {
            batch->rows[batch->valid] = result.sample;
            batch->records[batch->valid++] = at.record;
            batch->count++;
            batch->failure = batch->failure == NO_FAILURE ? result.failure : batch->failure;
            batch->is_troubled |= is_troubled;
        }
        self->samples++;
    }
    return true;
}

/* Whether a fault in a sample that is never delivered is seen depends on the stage that has it, so
 * the interpreter stops there. False if it has stopped, or the run has failed. */
static bool run_epoch(batcher *self, list input)
{
    int64_t size = integer_of(self->batch->stage, "size");
    bool drops = is_same(string_of(self->batch->stage, "tail"), "drop");
    gathered batch;
    for (int64_t number = 0, next = 0; number - self->skipped < self->taken; number++) {
        if (self->samples > MOST_SAMPLES || !gather(self, input, &next, &batch)) {
            return false;
        }
        if (batch.count < size && input.ending != ENDS) {
            if (input.ending == FAILS && batch.failure == NO_FAILURE) {
                write_error(self->target, input.failure);
            }
            return false;
        }
        bool is_delivered = number >= self->skipped && batch.count >= (drops ? size : 1);
        if (is_delivered ? !deliver(self, &batch) : batch.is_troubled) {
            return false;
        }
        if (batch.count < size) {
            break;
        }
    }
    return true;
}

bool reference_run(const json_t *stages, uint64_t seed, int64_t first_epoch, transcript *target)
{
    reference self = {seed, .datasets = parsed("[]")};
    batcher batches = {parse_stages(&self, stages), target, .taken = INT64_MAX, .bad = ""};
    int64_t epochs = 1;
    bool is_repeated = false;
    /* After `batch` may come one each of skip, take and repeat, in that order. */
    for (; !is(batches.batch, "batch"); batches.batch = batches.batch->parts[0]) {
        const json_t *stage = batches.batch->stage;
        is_repeated |= is_stage(stage, "repeat");
        epochs = is_stage(stage, "repeat") ? integer_of(stage, "epochs") : epochs;
        batches.skipped = is_stage(stage, "skip") ? integer_of(stage, "count") : batches.skipped;
        batches.taken = is_stage(stage, "take") ? integer_of(stage, "count") : batches.taken;
    }
    bool goes_on = true;
    for (int64_t epoch = 0; goes_on && epoch < epochs; epoch++) {
        goes_on =
            run_epoch(&batches, list_positions(batches.batch->parts[0],
                                               (uint64_t)(first_epoch + epoch), !is_repeated));
    }
    if (goes_on) {
        write_end(target, batches.bad);
    }
    release_lone_stages(&self);
    return !self.is_barren;
}
