#include "tests/formats/samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "pipeline/source.h"

static void note_bad_sample(const stk_error *error, void *user)
{
    sample_set *samples = user;
    size_t length = strlen(samples->bad);
    snprintf(samples->bad + length, sizeof samples->bad - length, "%s\n", error->message);
    samples->bad_count++;
}

static sample copy_sample(const stk_batch *batch)
{
    const stk_tensor *data = stk_batch_field(batch, "image");
    data = data ? data : stk_batch_field(batch, "data");
    REQUIRE(data);
    sample copy = {.bytes = malloc(data->bytes + 1), .size = data->bytes, .label = -1};
    REQUIRE(copy.bytes && data->ndim <= (int32_t)COUNT(copy.shape) + 1);
    if (data->bytes > 0) {
        memcpy(copy.bytes, data->data, data->bytes);
    }
    memcpy(copy.shape, data->shape + 1, (size_t)(data->ndim - 1) * sizeof *copy.shape);
    const stk_tensor *label = stk_batch_field(batch, "label");
    if (label && label->dtype == STK_I64) {
        copy.label = *(const int64_t *)label->data;
    }
    copy.index = *(const int64_t *)batch_data(batch, "index");
    return copy;
}

sample_set read_samples(stk_dataset *dataset)
{
    sample_set samples = {0};
    size_t capacity = 0;
    dataset = stk_ds_on_bad_sample(dataset, STK_BAD_SKIP, NULL);
    stk_iter *iter =
        open_iter(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL),
                  STK_OPTS(stk_iter_opts, .threads = 2, .on_bad_sample = note_bad_sample,
                           .on_bad_sample_user = &samples));
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        REQUIRE(STKI_RESERVE(samples.items, capacity, samples.count + 1));
        samples.items[samples.count++] = copy_sample(batch);
    }
    stk_iter_close(iter);
    return samples;
}

void free_samples(sample_set *samples)
{
    for (size_t index = 0; index < samples->count; index++) {
        free(samples->items[index].bytes);
    }
    free(samples->items);
}

static const stki_source *source_of(const stk_dataset *dataset)
{
    if (stk_ds_error(dataset)) {
        fail_msg("%s", stk_ds_error(dataset)->message);
    }
    return stki_ds_first_source(dataset);
}

void assert_labels(stk_dataset *dataset, const int64_t *labels, size_t count)
{
    const stki_source *source = source_of(dataset);
    sample_set samples = read_samples(stk_ds_ref(dataset));
    REQUIRE(samples.count == count && source->label_of);
    for (size_t index = 0; index < count; index++) {
        assert_int_equal(samples.items[index].label, labels[index]);
        assert_int_equal(source->label_of(source->stage.state, samples.items[index].index),
                         labels[index]);
    }
    free_samples(&samples);
    stk_ds_release(dataset);
}

void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part)) {
        fail_msg("\"%s\" is not in \"%s\"", part, text ? text : "(null)");
    }
}

void assert_note(const stk_dataset *dataset, const char *text)
{
    source_of(dataset);
    for (int64_t index = 0; stk_ds_note(dataset, index); index++) {
        if (strstr(stk_ds_note(dataset, index), text)) {
            return;
        }
    }
    fail_msg("no note says \"%s\"", text);
}

const stk_field *assert_field(const stk_dataset *dataset, const char *name, stk_dtype dtype,
                              int32_t content)
{
    source_of(dataset);
    const stk_field *field = stk_ds_field(dataset, name);
    REQUIRE(field);
    assert_int_equal(field->dtype, dtype);
    assert_int_equal(field->content, content);
    return field;
}

uint64_t fingerprint_of(stk_dataset *dataset)
{
    const stki_source *source = source_of(dataset);
    uint64_t fingerprint = source->fingerprint(source->stage.state);
    stk_ds_release(dataset);
    return fingerprint;
}

stk_classes *make_classes(const char *const *names)
{
    int64_t count = 0;
    while (names[count]) {
        count++;
    }
    stk_classes *classes;
    REQUIRE(stk_classes_create(names, count, &classes, NULL) == STK_OK);
    return classes;
}
