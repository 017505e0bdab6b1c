/* A pipe that has fallen silent holds up neither cancelling nor closing. Where one did, the alarm
 * ends the test. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/random.h"
#include "tests/records/fixtures.h"

enum {
    /* More than is read when a pipe is opened, even compressed. */
    RECORDS = 1100,
    RECORD_SIZE = 200,
    GIVE_UP_SECONDS = 60,
    MOMENT_NS = 30 * 1000 * 1000
};

static blob make_shard(bool is_tar, bool is_compressed)
{
    blob file = {0};
    for (int record = 0; record < RECORDS; record++) {
        uint64_t noise[RECORD_SIZE / sizeof(uint64_t)];
        for (size_t word = 0; word < COUNT(noise); word++) {
            noise[word] = stki_mix((uint64_t)record * RECORD_SIZE + word);
        }
        if (is_tar) {
            char name[32];
            snprintf(name, sizeof name, "%d.bin", record);
            tar_member(&file, '0', name, noise, sizeof noise);
        } else {
            blob features = {0};
            bytes_feature(&features, "data", noise, sizeof noise);
            tfrecord_example(&file, &features);
        }
    }
    return is_compressed ? *gzipped(&file) : file;
}

typedef struct writer {
    pthread_t thread;
    int descriptor;
    blob content;
} writer;

static void *write_and_fall_silent(void *argument)
{
    writer *self = argument;
    ssize_t written = write(self->descriptor, self->content.data, self->content.size);
    free(self->content.data);
    return written < 0 ? NULL : self;
}

/* Returns once `dataset` has given all that it can, and waits for more. */
static stk_iter *read_until_silent(stk_dataset *dataset)
{
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL),
                               STK_OPTS(stk_iter_opts, .threads = 2));
    stk_status status;
    while ((status = stk_iter_wait(iter, MOMENT_NS)) == STK_OK) {
        stk_batch *batch = next_batch(iter);
        REQUIRE(batch);
        stk_batch_release(batch);
    }
    assert_int_equal(status, STK_TIMEOUT);
    return iter;
}

static void close_on_silent_pipe(bool is_standard_input, bool is_tar, bool is_compressed)
{
    const char *path = is_standard_input ? "-" : temporary_path("%d%d", is_tar, is_compressed);
    int ends[2];
    if (is_standard_input) {
        REQUIRE(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
        close(ends[0]);
    } else {
        REQUIRE(mkfifo(path, 0600) == 0 && (ends[1] = open(path, O_RDWR)) >= 0);
    }
    writer feed = {.descriptor = ends[1], .content = make_shard(is_tar, is_compressed)};
    REQUIRE(pthread_create(&feed.thread, NULL, write_and_fall_silent, &feed) == 0);
    stk_dataset *dataset = stk_from_path(path, NULL);
    stk_iter *iter = read_until_silent(stk_ds_ref(dataset));
    while (pthread_tryjoin_np(feed.thread, NULL) != 0) {
        if (stk_iter_wait(iter, MOMENT_NS) == STK_OK) {
            stk_batch_release(next_batch(iter));
        }
    }
    stk_iter_close(iter);
    stk_ds_release(dataset);
    close(ends[1]);
}

static void a_silent_pipe_does_not_block_closing(void **state)
{
    (void)state;
    for (int kind = 0; kind < 8; kind++) {
        close_on_silent_pipe(kind & 1, kind & 2, kind & 4);
    }
}

static stk_dataset *file_then_fifo(const char *name)
{
    const char *paths[] = {save(tar_of("a.txt=A"), "first.tar"), temporary_path("%s", name)};
    REQUIRE(mkfifo(paths[1], 0600) == 0);
    return stk_from_files(paths, 2, NULL);
}

static void a_fifo_with_no_writer_does_not_block_closing(void **state)
{
    (void)state;
    stk_iter_close(read_until_silent(file_then_fifo("unwritten")));
}

static void *write_late(void *path)
{
    usleep(MOMENT_NS / 1000);
    blob *tar = tar_of("b.txt=B");
    int descriptor = open(path, O_WRONLY);
    ssize_t written = write(descriptor, tar->data, tar->size);
    close(descriptor);
    free(tar->data);
    *tar = (blob){0};
    return written < 0 ? NULL : path;
}

static void a_writer_that_comes_late_is_waited_for(void **state)
{
    (void)state;
    stk_dataset *dataset = file_then_fifo("late");
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, write_late, (void *)temporary_path("late")) == 0);
    assert_samples(dataset, "A B ");
    pthread_join(thread, NULL);
}

static void *cancel_soon(void *iter)
{
    usleep(MOMENT_NS / 1000);
    stk_iter_cancel(iter);
    return NULL;
}

static void a_consumer_that_reads_for_itself_can_be_cancelled(void **state)
{
    (void)state;
    stk_iter *iter = open_iter(stk_ds_batch(file_then_fifo("inline"), 2, STK_TAIL_KEEP, NULL),
                               STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, cancel_soon, iter) == 0);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_CANCELLED);
    pthread_join(thread, NULL);
    stk_iter_close(iter);
}

int main(void)
{
    alarm(GIVE_UP_SECONDS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_silent_pipe_does_not_block_closing),
        cmocka_unit_test(a_fifo_with_no_writer_does_not_block_closing),
        cmocka_unit_test(a_writer_that_comes_late_is_waited_for),
        cmocka_unit_test(a_consumer_that_reads_for_itself_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
