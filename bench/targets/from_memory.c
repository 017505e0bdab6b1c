/* Shuffled batches from arrays in memory, through the C API. It prints samples a second.
 *
 *     from_memory rows|images|waiting BATCH THREADS SECONDS [DEPTH]
 *
 * Rows are 100 f32. Images are 32x32x3, and are padded by 4, cropped, flipped and normalised.
 * With `waiting`, rows pass a map that sleeps for 5 ms, like a call to a server.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stoker/stoker.h>

#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"

enum {
    ROWS = 200000,
    COLUMNS = 100,
    IMAGES = 50000,
    SIDE = 32,
    WAIT_MICROSECONDS = 5000,
    HUGE_PAGE = 2 * 1024 * 1024
};

/* On huge pages, as numpy's large arrays are. */
static stk_dataset *from_array(const stk_field *field, int64_t length, size_t row_bytes)
{
    size_t size = ((size_t)length * row_bytes / HUGE_PAGE + 1) * HUGE_PAGE;
    unsigned char *bytes = cli_need(aligned_alloc(HUGE_PAGE, size));
    madvise(bytes, size, MADV_HUGEPAGE);
    for (size_t index = 0; index < size; index++) {
        bytes[index] = (unsigned char)(index * 37 >> 3);
    }
    return stk_from_arrays((const stk_field *[]){field, NULL}, (const void *[]){bytes}, length,
                           STK_OPTS(stk_arrays_opts, .destroy = free, .user = bytes));
}

static stk_dataset *rows(void)
{
    const stk_field field = {sizeof field, "data", (const int64_t[]){COLUMNS}, 1, .dtype = STK_F32};
    return from_array(&field, ROWS, COLUMNS * sizeof(float));
}

static stk_dataset *images(void)
{
    static const float mean[] = {123.675F, 116.28F, 103.53F};
    static const float deviation[] = {58.395F, 57.12F, 57.375F};
    const stk_field field = {sizeof field, "image", (const int64_t[]){SIDE, SIDE, 3}, 3,
                             .dtype = STK_U8};
    stk_dataset *dataset = from_array(&field, IMAGES, SIDE * SIDE * 3);
    dataset =
        stk_ds_random_crop(dataset, "image", SIDE, SIDE, STK_OPTS(stk_crop_opts, .padding = 4));
    dataset = stk_ds_random_flip(dataset, "image", STK_FLIP_HORIZONTAL, 0.5, NULL);
    return stk_ds_normalize(dataset, "image", 3, mean, deviation, STK_F32, STK_CHW, NULL);
}

static stk_status wait_for_answer(stk_call *call, void *user)
{
    (void)user;
    usleep(WAIT_MICROSECONDS);
    int64_t *answer = stk_call_output(call, 0, NULL);
    if (answer) {
        *answer = stk_call_record(call);
    }
    return answer ? STK_OK : STK_E_NOMEM;
}

static stk_dataset *dataset_named(const char *name)
{
    if (strcmp(name, "waiting") != 0) {
        return strcmp(name, "rows") == 0 ? rows() : images();
    }
    const stk_field answer = {sizeof answer, "answer", .dtype = STK_I64};
    return stk_ds_map(rows(), (const char *[]){NULL}, (const stk_field *[]){&answer, NULL},
                      wait_for_answer, NULL, NULL);
}

/* Negative on an error. */
static double measure(stk_iter *iter, double seconds)
{
    double start = cli_now();
    int64_t samples = 0;
    while (cli_now() < start + seconds) {
        stk_batch *batch;
        if (stk_iter_next(iter, &batch) != STK_OK) {
            return -1;
        }
        samples += stk_batch_rows(batch);
        stk_batch_release(batch);
    }
    return (double)samples / (cli_now() - start);
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 5 && argument_count != 6) {
        return cli_fail("usage: from_memory rows|images|waiting BATCH THREADS SECONDS [DEPTH]");
    }
    stk_dataset *dataset = stk_ds_shuffle(dataset_named(arguments[1]), NULL);
    dataset = stk_ds_repeat(
        stk_ds_batch(dataset, strtol(arguments[2], NULL, 10), STK_TAIL_DROP, NULL), STK_FOREVER);
    dataset =
        stk_ds_prefetch(dataset, argument_count == 6 ? strtol(arguments[5], NULL, 10) : STK_AUTO);
    stk_iter *iter = stk_iter_open(
        dataset, STK_OPTS(stk_iter_opts, .threads = (int32_t)strtol(arguments[3], NULL, 10)));
    stk_ds_release(dataset);
    double rate = measure(iter, strtod(arguments[4], NULL));
    int status = rate < 0 ? cli_fail("%s", stk_iter_error(iter)->message) : 0;
    printf("%.0f\n", rate);
    stk_iter_close(iter);
    return status;
}
