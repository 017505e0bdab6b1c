/* What the interpreter asks of the library: the records of a data set, and the work of one stage on
 * pixels or text. Such a stage gets one sample from memory, so nothing is fused, decoded in part or
 * cached. tests/images, tests/augment and tests/text hold each of them to a model of its own. */
#include "pipeline/stage.h"
#include "tests/combinations/library.h"
#include "tests/combinations/reference.h"

enum {
    MOST_RECORDS = 512,
    /* Any record's number is below this. */
    LONE_SOURCE_LENGTH = 1 << 20
};

static stk_iter *open_singly(stk_dataset *dataset, stk_iter_opts opts)
{
    opts.struct_size = sizeof opts;
    opts.threads = STK_THREADS_INLINE;
    return open_iter(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL), &opts);
}

static void add_record(records *all, int64_t record, outcome added)
{
    REQUIRE(record == all->count && record < MOST_RECORDS);
    added.bad = "";
    all->items[all->count++] = added;
}

static void add_bad_record(const stk_error *error, void *all)
{
    add_record(all, error->record, (outcome){.failure = error->record});
}

records *read_records(const json_t *files)
{
    json_t *plain = kept(json_deep_copy(files));
    json_object_del(plain, "shuffle_shards");
    json_object_del(plain, "vocab_size");
    stk_dataset *source = build_stages(NULL, joined(parsed("[]"), plain), 0);
    records *all = take(sizeof *all);
    all->items = take(MOST_RECORDS * sizeof *all->items);
    stk_iter *iter =
        open_singly(stk_ds_on_bad_sample(stk_ds_ref(source), STK_BAD_SKIP, NULL),
                    (stk_iter_opts){.on_bad_sample = add_bad_record, .on_bad_sample_user = all});
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        add_record(all, *(const int64_t *)batch_data(batch, "index"),
                   (outcome){row_of(source, batch, 0), .failure = NO_FAILURE});
    }
    stk_iter_close(iter);
    stk_ds_release(source);
    return all;
}

/* One for each source whose samples reach the stage, since their declared shapes may differ. */
typedef struct lone_stage {
    stk_dataset *dataset;
    sample input;
} lone_stage;

static stk_status give_input(stk_call *call, void *user, int64_t record)
{
    (void)record;
    const sample *input = user;
    for (int field = 0; field < input->count; field++) {
        void *output = stk_call_output(call, field, input->values[field]->shape);
        if (!output) {
            return STK_E_NOMEM;
        }
        memcpy(output, input->values[field]->data, byte_count(input->values[field]));
    }
    return STK_OK;
}

static stk_status do_nothing(stk_call *call, void *state)
{
    (void)call;
    (void)state;
    return STK_OK;
}

/* A stage's draws go by the earlier stages of its kind, its side of each zip and its source's
 * number, so the chain gets empty stand-ins for those. */
static stk_dataset *build_alone(const node *link, int source_number, sample *input)
{
    const stk_field *fields[MOST_FIELDS + 1] = {0};
    for (int field = 0; field < input->count; field++) {
        fields[field] = &input->values[field]->field;
    }
    stk_dataset *source = stk_from_callback(fields, LONE_SOURCE_LENGTH, give_input, input, NULL);
    json_t *stages = joined(parsed("[]"), link->governed ? link->governed : link->stage);
    json_t *seen = parsed("{}");
    stk_dataset *before = stk_ds_ref(source);
    for (size_t index = 0; index < json_array_size(stages); index++) {
        const char *kind = string_of(json_array_get(stages, index), "stage");
        for (uint64_t left = json_object_get(seen, kind) ? 0 : count_earlier(link, kind); left > 0;
             left--) {
            before = stki_ds_stage(before, &(stki_stage){kind, kind, .run = do_nothing});
        }
        json_object_set(seen, kind, json_true());
    }
    stk_dataset *alone = build_stages(before, stages, 0);
    for (int depth = link->zip_depth - 1; depth >= 0; depth--) {
        stk_dataset *other = stk_ds_select(stk_ds_ref(source), NULL);
        alone = link->sides[depth] == 0 ? stk_ds_zip(alone, other) : stk_ds_zip(other, alone);
    }
    stk_dataset *whole = stk_ds_ref(alone);
    for (int number = 0; number < source_number; number++) {
        whole = stk_ds_concat(stk_ds_take(stk_ds_ref(alone), 0), whole);
    }
    stk_ds_release(alone);
    stk_ds_release(before);
    stk_ds_release(source);
    json_array_append_new(link->owner->datasets, json_integer((intptr_t)whole));
    return whole;
}

void apply_lone_stage(node *link, const position *at, outcome *result)
{
    if (!link->lone_stages) {
        link->lone_stages = take((size_t)link->source_count * sizeof *link->lone_stages);
    }
    lone_stage *own = &link->lone_stages[link->zip_depth > 0 ? 0 : at->source - link->first_source];
    own->input = result->sample;
    own->dataset = own->dataset ? own->dataset : build_alone(link, at->source, &own->input);

    /* The pass has 64 bits, so the first epoch and the later ones each give half of it. */
    stk_dataset *one = stk_ds_take(stk_ds_skip(stk_ds_ref(own->dataset), at->record), 1);
    one = stk_ds_take(stk_ds_skip(stk_ds_repeat(one, STK_FOREVER), (int64_t)(at->pass / 2)), 1);
    stk_iter *iter =
        open_singly(one, (stk_iter_opts){.seed = link->owner->seed,
                                         .first_epoch = (int64_t)(at->pass - at->pass / 2)});
    stk_batch *batch;
    if (stk_iter_next(iter, &batch) == STK_OK) {
        result->sample = row_of(own->dataset, batch, 0);
        stk_batch_release(batch);
    } else {
        const stk_error *error = stk_iter_error(iter);
        assert_error(error, STK_E_DATA, "");
        /* Only a chain's first geometry looks for fractions, and a lone stage is always that. */
        result->is_unknown = strstr(error->cause, "fractions") != NULL;
        result->failure = result->is_unknown ? NO_FAILURE : at->record;
    }
    stk_iter_close(iter);
}

void release_lone_stages(reference *owner)
{
    for (size_t index = 0; index < json_array_size(owner->datasets); index++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the list holds addresses. */
        stk_ds_release(
            (stk_dataset *)(intptr_t)json_integer_value(json_array_get(owner->datasets, index)));
    }
}
