/* The settings from which stk_predictor_open() builds a net, a source and its stages. The input has
 * a line KEY=VALUE for each, and goes into the checkpoint of a small MLP. */
#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stoker/predict.h>

#include "tests/fuzz/fuzz.h"

enum {
    TENSOR_BYTES = 48,
    LARGEST_SIZE = 9999
};

static const char tensors[] =
    "{\"fc1.weight\":{\"dtype\":\"F32\",\"shape\":[2,2],\"data_offsets\":[0,16]},"
    "\"fc1.bias\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[16,24]},"
    "\"fc2.weight\":{\"dtype\":\"F32\",\"shape\":[2,2],\"data_offsets\":[24,40]},"
    "\"fc2.bias\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[40,48]}}";

static const char *table_path(void)
{
    static const char rows[] = "a,b,town,label\n1,2,Oslo,0\n3,,Rome,1\nx\n5,6e30,,1\n";
    static char path[64];
    if (!*path) {
        int descriptor = memfd_create("table", MFD_CLOEXEC);
        if (descriptor < 0 || write(descriptor, rows, strlen(rows)) != (ssize_t)strlen(rows)) {
            abort();
        }
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    return path;
}

/* No input may reach the file system, or ask for long rows, which rightly take much memory. */
static bool is_harmless(const char *text)
{
    if (strpbrk(text, "/\\") || strstr(text, "file") || strstr(text, "tokenizer")) {
        return false;
    }
    const char *at = strstr(text, "lstm") ? text : strstr(text, "stages");
    while (at && (at = strpbrk(at, "0123456789"))) {
        if (strtod(at++, NULL) > LARGEST_SIZE) {
            return false;
        }
    }
    return true;
}

/* Takes `lines` apart. */
static const char *write_checkpoint(char *lines)
{
    json_t *header = json_loads(tensors, 0, NULL);
    json_t *settings = json_object();
    json_object_set_new(header, "__metadata__", settings);
    for (char *value; (value = strsep(&lines, "\n"));) {
        char key[128];
        snprintf(key, sizeof key, "stoker.setting.%s", strsep(&value, "="));
        json_object_set_new(settings, key, json_string(value));
    }
    uint64_t size = json_dumpb(header, NULL, 0, JSON_COMPACT);
    uint8_t *bytes = calloc(sizeof size + size + TENSOR_BYTES, 1);
    if (!bytes) {
        abort();
    }
    memcpy(bytes, &size, sizeof size);
    json_dumpb(header, (char *)bytes + sizeof size, size, JSON_COMPACT);
    const char *path = fuzz_file(bytes, sizeof size + size + TENSOR_BYTES);
    free(bytes);
    json_decref(header);
    return path;
}

static void check(const stk_predictor *predictor, const stk_prediction *one)
{
    if (!one->origin || (one->problem != NULL) == (one->value_count > 0)) {
        abort();
    }
    for (int64_t place = 0; place < one->label_count; place++) {
        int64_t label = one->labels[place];
        if (strcmp(one->names[place], stk_predictor_output_name(predictor, label)) != 0 ||
            !isfinite(one->values[label])) {
            abort();
        }
    }
}

static void predict(const char *checkpoint)
{
    const char *table = table_path();
    const stk_predictor_opts *opts =
        STK_OPTS(stk_predictor_opts, .batch = 2, .plan = STK_OPTS(stk_plan_opts, .threads = 1),
                 .iter = STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    stk_predictor *predictor;
    stk_error *error;
    stk_status status = stk_predictor_open(checkpoint, &table, 1, opts, &predictor, &error);
    /* The stages may repeat for ever. */
    for (int count = 0; status == STK_OK && count < 16; count++) {
        const stk_prediction *one;
        if ((status = stk_predictor_next(predictor, &one, &error)) == STK_OK) {
            check(predictor, one);
        }
    }
    if (status < 0) {
        if (!*error->cause) {
            abort();
        }
        stk_error_free(error);
    }
    stk_predictor_close(predictor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    if (is_harmless(text)) {
        predict(write_checkpoint(text));
    }
    free(text);
    return 0;
}
