/* What the tests of named fields have in common. */
#ifndef STOKER_TESTS_FIELDS_CHECKS_H
#define STOKER_TESTS_FIELDS_CHECKS_H

#include <stdio.h>
#include <string.h>

#include <stoker/pipeline.h>

#include "tests/storage/data_sets.h"
#include "tests/storage/far.h"
#include "tests/text/render.h"

#define OPEN_FIELDS(path, ...) OPEN(path, .fields = NAMES(__VA_ARGS__))
#define LIKE(dataset) .like = stk_ds_files_opts(dataset)
#define assert_renders(dataset, expected) assert_string_equal(render(dataset), expected)

/* Fails unless `text` is part of what `dataset` renders as. */
static inline void assert_shows(stk_dataset *dataset, const char *text)
{
    const char *rendered = render(dataset);
    if (!strstr(rendered, text)) {
        fail_msg("\"%s\" is not in\n%s", text, rendered);
    }
}

/* `length` is that of the first axis, if there is one. */
static inline void assert_field(const stk_dataset *dataset, const char *name, stk_dtype dtype,
                                int32_t ndim, int64_t length, int32_t content)
{
    const stk_field *field = stk_ds_field(dataset, name);
    REQUIRE(field);
    assert_int_equal(field->dtype, dtype);
    assert_int_equal(field->ndim, ndim);
    assert_int_equal(ndim > 0 ? field->shape[0] : 0, length);
    assert_int_equal(field->content, content);
}

/* Whether `second` opens with a state that `first` has saved. Releases both. */
static inline bool shares_state(stk_dataset *first, stk_dataset *second)
{
    assert_null(stk_ds_error(second));
    stk_iter *saver = open_iter(stk_ds_batch(first, 1, STK_TAIL_KEEP, NULL), NULL);
    stk_batch_release(next_batch(saver));
    stk_iter_opts opts = {.struct_size = sizeof opts};
    assert_int_equal(stk_iter_save(saver, &opts.state, &opts.state_size), STK_OK);
    second = stk_ds_batch(second, 1, STK_TAIL_KEEP, NULL);
    stk_iter *resumed = stk_iter_open(second, &opts);
    bool opens = !stk_iter_error(resumed);
    stk_iter_close(resumed);
    stk_iter_close(saver);
    stk_ds_release(second);
    return opens;
}

/* The dataset that the pipeline file of `dataset` describes. Releases `dataset`. */
static inline stk_dataset *through_json(stk_dataset *dataset)
{
    char *json;
    assert_int_equal(stk_ds_to_json(dataset, &json, NULL), STK_OK);
    stk_ds_release(dataset);
    dataset = stk_ds_from_json(json, NULL);
    stk_json_free(json);
    return dataset;
}

/* A .npy file of `count` i32 that count up from 1. */
static inline blob *npy_of(blob *file, const char *shape, int32_t count)
{
    char header[128];
    int size = snprintf(header, sizeof header,
                        "{'descr': '<i4', 'fortran_order': False, 'shape': (%s), }\n", shape);
    append(file, "\x93NUMPY\1\0", 8);
    append(file, (uint8_t[]){(uint8_t)size, 0}, 2);
    append(file, header, (size_t)size);
    for (int32_t number = 1; number <= count; number++) {
        append(file, (uint8_t[]){(uint8_t)number, 0, 0, 0}, 4);
    }
    return file;
}

#endif
