#include "tests/text/render.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_bad(const stk_error *error, void *stream)
{
    const char *slash = strrchr(error->origin, '/');
    fprintf(stream, "!%s %s\n", slash ? slash + 1 : error->origin, error->cause);
}

static void print_tensor(FILE *stream, const stk_tensor *tensor)
{
    for (size_t at = 0; at < tensor->bytes / stk_dtype_size(tensor->dtype); at++) {
        const char *gap = at > 0 ? " " : "";
        if (tensor->dtype == STK_U8) {
            char byte = ((const char *)tensor->data)[at];
            fputc(byte ? byte : '~', stream);
        } else if (tensor->dtype == STK_F32) {
            fprintf(stream, "%s%.7g", gap, ((const float *)tensor->data)[at]);
        } else if (tensor->dtype == STK_F64) {
            fprintf(stream, "%s%.15g", gap, ((const double *)tensor->data)[at]);
        } else if (tensor->dtype == STK_I32) {
            fprintf(stream, "%s%d", gap, ((const int32_t *)tensor->data)[at]);
        } else {
            fprintf(stream, "%s%" PRId64, gap, ((const int64_t *)tensor->data)[at]);
        }
    }
}

static void print_sample(FILE *stream, const stk_batch *batch)
{
    const char *gap = "";
    for (int32_t place = 0; place < stk_batch_field_count(batch); place++) {
        const stk_tensor *tensor = stk_batch_field_at(batch, place);
        if (strcmp(tensor->name, "index") != 0 && strcmp(tensor->name, "label") != 0) {
            fputs(gap, stream);
            print_tensor(stream, tensor);
            gap = "|";
        }
    }
    if (stk_batch_field(batch, "label")) {
        fputs(gap, stream);
        print_tensor(stream, stk_batch_field(batch, "label"));
    }
    fputc('\n', stream);
}

const char *render(stk_dataset *dataset)
{
    static char *text;
    free(text);
    text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    REQUIRE(stream);
    dataset = stk_ds_on_bad_sample(dataset, STK_BAD_SKIP, NULL);
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL),
                               STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE,
                                        .on_bad_sample = print_bad, .on_bad_sample_user = stream));
    for (stk_batch *batch; (batch = next_batch(iter)) != NULL; stk_batch_release(batch)) {
        print_sample(stream, batch);
    }
    stk_iter_close(iter);
    fclose(stream);
    return text;
}

stk_dataset *open_content(const char *content, const stk_files_opts *opts)
{
    return stk_from_path(write_text(temporary_path("f"), content), opts);
}

void assert_reads(const char *format, const char *content, const stk_files_opts *opts,
                  const char *expected)
{
    stk_dataset *dataset = open_content(content, opts);
    if (stk_ds_error(dataset)) {
        fail_msg("%s\nis refused: %s", content, stk_ds_error(dataset)->message);
    }
    if (strcmp(stk_ds_format(dataset), format) != 0) {
        fail_msg("%s\nis taken for %s", content, stk_ds_format(dataset));
    }
    const char *result = render(dataset);
    if (strcmp(result, expected) != 0) {
        fail_msg("%s\ngives\n%s\nand not\n%s", content, result, expected);
    }
}

stk_dataset *assert_note(stk_dataset *dataset, const char *text)
{
    for (int64_t index = 0; stk_ds_note(dataset, index); index++) {
        if (strstr(stk_ds_note(dataset, index), text)) {
            return dataset;
        }
    }
    fail_msg("no note says \"%s\"", text);
    return dataset;
}

stk_dataset *assert_classes(stk_dataset *dataset, const char *const *names)
{
    const stk_classes *classes = stk_ds_classes(dataset);
    REQUIRE(classes);
    int64_t count = 0;
    for (; names[count]; count++) {
        assert_int_equal(stk_classes_find(classes, names[count]), count);
    }
    assert_int_equal(stk_classes_count(classes), count);
    return dataset;
}
