#include "tests/spec/fixtures.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <xxhash.h>

#include "tests/support/jpeg.h"

enum {
    RECORDS = 12,
    LONGEST_JSON = 8192
};

int enter_data_folder(void **state)
{
    (void)state;
    FILE *rows = fopen(temporary_path("data/rows.csv"), "w");
    FILE *lines = fopen(temporary_path("data/lines.tsv"), "w");
    FILE *sparse = fopen(temporary_path("data/sparse.svm"), "w");
    REQUIRE(rows && lines && sparse);
    fprintf(rows, "a,b,label\n");
    for (int record = 0; record < RECORDS; record++) {
        const char *animal = record % 2 ? "dog" : "cat";
        size_t size;
        uint8_t *file = make_jpeg(40 + record, 56 - record, (uint64_t)record, NULL, &size);
        write_file(temporary_path("data/photos/%s/%02d.jpg", animal, record), file, size);
        free(file);
        fprintf(rows, "%d.5,%d.25,%s\n", record, -record, record % 3 ? "dog" : "cat");
        fprintf(lines, "%s\ta good %s%.*s\n", animal, animal, record % 4 * 5, " good good good");
        fprintf(sparse, "%d %d:1 20:0.5\n", record % 2, record + 1);
    }
    return fclose(rows) | fclose(lines) | fclose(sparse) | chdir(temporary_path("data"));
}

const char *json(const char *text)
{
    static char quoted[LONGEST_JSON];
    REQUIRE(snprintf(quoted, sizeof quoted, "%s", text) < LONGEST_JSON);
    for (char *quote = quoted; (quote = strchr(quote, '\''));) {
        *quote = '"';
    }
    return quoted;
}

stk_dataset *pipeline(const char *stages, const stk_json_opts *opts)
{
    char text[LONGEST_JSON];
    snprintf(text, sizeof text, "{'stoker_pipeline': 1, 'stages': [%s]}", stages);
    return stk_ds_from_json(json(text), opts);
}

static uint64_t digest_rest(stk_iter *iter)
{
    uint64_t digest = 0;
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        for (int32_t index = 0; index < stk_batch_field_count(batch); index++) {
            const stk_tensor *field = stk_batch_field_at(batch, index);
            digest = XXH64(field->name, strlen(field->name), digest);
            digest = XXH64(field->shape, (size_t)field->ndim * sizeof *field->shape, digest);
            digest = XXH64(field->data, field->bytes, digest);
        }
    }
    stk_iter_close(iter);
    return digest;
}

static stk_iter *open_at(stk_dataset *dataset, const void *state, size_t size)
{
    return open_iter(stk_ds_ref(dataset), STK_OPTS(stk_iter_opts, .seed = 7, .threads = 2,
                                                   .state = state, .state_size = size));
}

static void assert_resumes(stk_dataset *saver, stk_dataset *loader)
{
    stk_iter *first = open_at(saver, NULL, 0);
    stk_batch_release(next_batch(first));
    const void *state;
    size_t size;
    assert_int_equal(stk_iter_save(first, &state, &size), STK_OK);
    uint64_t resumed = digest_rest(open_at(loader, state, size));
    assert_int_not_equal(resumed, 0);
    assert_int_equal(resumed, digest_rest(first));
}

void assert_same_pipeline(stk_dataset *left, stk_dataset *right)
{
    assert_int_equal(digest_rest(open_at(left, NULL, 0)), digest_rest(open_at(right, NULL, 0)));
    assert_resumes(left, right);
    assert_resumes(right, left);
    stk_ds_release(left);
    stk_ds_release(right);
}

static char *describe(const stk_dataset *dataset)
{
    char *text;
    stk_error *error;
    if (stk_ds_to_json(dataset, &text, &error) != STK_OK) {
        fail_msg("%s", error->message);
    }
    return text;
}

void assert_described_by(stk_dataset *chain, const char *stages, const stk_json_opts *opts)
{
    stk_dataset *written = pipeline(stages, opts);
    char *text = describe(chain);
    char *of_written = describe(written);
    assert_string_equal(text, of_written);
    assert_same_pipeline(stk_ds_ref(chain), stk_ds_from_json(text, opts));
    assert_same_pipeline(chain, written);
    stk_json_free(text);
    stk_json_free(of_written);
}
