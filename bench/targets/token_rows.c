/* Shuffled batches from one of llm.c's shards of u16. It prints tokens for each CPU second.
 *
 *     token_rows SHARD BATCH LENGTH SECONDS bare|THREADS
 *
 * `bare` is the loop to compare with. Like llm.c's, it reads one block of the file for a batch, so
 * its rows are neighbours, and widens that to inputs and targets.
 */
#include <stdlib.h>
#include <string.h>

#include <stoker/stoker.h>

#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"

enum {
    HEADER_BYTES = 1024,
    BATCHES_PER_CLOCK = 64,
    /* A prime, so that these steps visit every block in a scattered order. */
    BLOCK_STEP = 1000003
};

static int64_t run_bare(const char *path, int64_t size, double end)
{
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) {
        exit(cli_fail("cannot read %s", path));
    }
    int64_t blocks = ((ftell(file) - HEADER_BYTES) / 2 - 1) / size;
    uint16_t *stored = cli_need(malloc((size_t)(size + 1) * sizeof *stored));
    int32_t *inputs = cli_need(malloc((size_t)size * sizeof *inputs));
    int32_t *targets = cli_need(malloc((size_t)size * sizeof *targets));
    int64_t batches = 0;
    for (; batches % BATCHES_PER_CLOCK != 0 || cli_now() < end; batches++) {
        if (blocks < 1 ||
            fseek(file, HEADER_BYTES + batches * BLOCK_STEP % blocks * size * 2, SEEK_SET) != 0 ||
            fread(stored, sizeof *stored, (size_t)size + 1, file) != (size_t)size + 1) {
            exit(cli_fail("%s is too short", path));
        }
        for (int64_t place = 0; place < size; place++) {
            inputs[place] = stored[place];
            targets[place] = stored[place + 1];
        }
        /* Otherwise the compiler would leave out what nobody reads. */
        __asm__ volatile("" : : "r"(inputs), "r"(targets) : "memory");
    }
    fclose(file);
    free(stored);
    free(inputs);
    free(targets);
    return batches;
}

static int64_t run_stoker(const char *path, int64_t rows, int64_t length, int32_t threads,
                          double end)
{
    stk_dataset *data =
        stk_ds_shuffle(stk_ds_token_rows(stk_from_path(path, NULL), length, NULL), NULL);
    data = stk_ds_repeat(stk_ds_batch(data, rows, STK_TAIL_DROP, NULL), STK_FOREVER);
    stk_iter *iter = stk_iter_open(data, STK_OPTS(stk_iter_opts, .threads = threads));
    stk_ds_release(data);
    int64_t batches = 0;
    for (stk_batch *batch; batches % BATCHES_PER_CLOCK != 0 || cli_now() < end; batches++) {
        if (stk_iter_next(iter, &batch) != STK_OK) {
            exit(cli_fail("%s", stk_iter_error(iter)->message));
        }
        stk_batch_release(batch);
    }
    stk_iter_close(iter);
    return batches;
}

int main(int argument_count, char **arguments)
{
    int64_t rows = argument_count == 6 ? strtoll(arguments[2], NULL, 10) : 0;
    int64_t length = rows > 0 ? strtoll(arguments[3], NULL, 10) : 0;
    if (length < 1) {
        return cli_fail_usage("usage: token_rows SHARD BATCH LENGTH SECONDS bare|THREADS");
    }
    double end = cli_now() + strtod(arguments[4], NULL);
    int64_t batches =
        strcmp(arguments[5], "bare") == 0
            ? run_bare(arguments[1], rows * length, end)
            : run_stoker(arguments[1], rows, length, (int32_t)strtol(arguments[5], NULL, 10), end);
    printf("%.0f\n", (double)(batches * rows * length) / cli_cpu_seconds());
    return 0;
}
