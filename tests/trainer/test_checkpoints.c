/* Checkpoints: exact resumption, foreign files, damage, and writers that fail or die. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/trainer/fixtures.h"

static stk_checkpoint *open_checkpoint(const char *path)
{
    stk_checkpoint *checkpoint;
    stk_error *error;
    if (stk_checkpoint_open(path, &checkpoint, &error) != STK_OK) {
        fail_msg("%s", error->message);
    }
    return checkpoint;
}

static void assert_unreadable(const char *path, stk_status expected, const char *text)
{
    stk_checkpoint *checkpoint;
    stk_error *error;
    stk_status status = stk_checkpoint_open(path, &checkpoint, &error);
    assert_null(checkpoint);
    assert_string_equal(error->origin, path);
    take_error(status, &error, expected, text);
}

/* Starts from `path` if it exists, and saves to it. */
static uint64_t train_in_place(const char *path, int32_t solver, int steps, double *loss)
{
    stk_net *net = small_net(5, true, 1);
    stk_trainer *trainer =
        new_trainer(net, STK_OPTS(stk_trainer_opts, .solver = solver, .accumulate = 2,
                                  .schedule = STK_SCHEDULE_COSINE, .schedule_updates = 9));
    stk_checkpoint *checkpoint = access(path, F_OK) == 0 ? open_checkpoint(path) : NULL;
    assert_true(!checkpoint || stk_trainer_restore(trainer, checkpoint, NULL) == STK_OK);
    stk_save_opts opts = {.struct_size = sizeof opts};
    opts.position = stk_checkpoint_position(checkpoint, &opts.position_size);
    stk_iter *iter = open_points(12, opts.position, opts.position_size);
    train_steps(trainer, iter, steps);
    assert_int_equal(stk_iter_save(iter, &opts.position, &opts.position_size), STK_OK);
    assert_int_equal(stk_trainer_save(trainer, path, &opts, NULL), STK_OK);
    uint64_t digest = stk_net_digest(net);
    *loss = stk_trainer_progress(trainer)->epoch_loss;
    stk_iter_close(iter);
    stk_checkpoint_close(checkpoint);
    stk_trainer_free(trainer);
    stk_net_free(net);
    return digest;
}

static void resuming_after_every_step_changes_nothing(void **state)
{
    (void)state;
    enum {
        STEPS = 13
    };
    for (int32_t solver = STK_SOLVER_SGD; solver <= STK_SOLVER_ADAMW; solver++) {
        double losses[2];
        uint64_t unbroken =
            train_in_place(temporary_path("whole%d", solver), solver, STEPS, losses);
        uint64_t resumed = 0;
        for (int step = 0; step < STEPS; step++) {
            resumed = train_in_place(temporary_path("pieces%d", solver), solver, 1, losses + 1);
        }
        assert_int_equal(resumed, unbroken);
        assert_true(losses[0] == losses[1]);
    }
}

static const char *save_with_everything(const char *path)
{
    stk_net *net = small_net(1, false, 1);
    stk_classes *classes;
    stk_vocab *vocab;
    assert_int_equal(stk_classes_create(NAMES("caf\xe9", "two\nlines"), 2, &classes, NULL), STK_OK);
    assert_int_equal(stk_vocab_create(NAMES("<pad>", "<unk>", "\""), 3, &vocab, NULL), STK_OK);
    const stk_save_opts opts = {sizeof opts, "a\0b", 3,
                                classes,     vocab,  .settings = NAMES("size", "\xc3\xa9\"\n")};
    assert_int_equal(stk_net_save(net, path, &opts, NULL), STK_OK);
    stk_vocab_free(vocab);
    stk_classes_free(classes);
    stk_net_free(net);
    return path;
}

static void all_that_was_given_comes_back(void **state)
{
    (void)state;
    stk_checkpoint *checkpoint = open_checkpoint(save_with_everything(temporary_path("all")));
    size_t size;
    assert_memory_equal(stk_checkpoint_position(checkpoint, &size), "a\0b", 3);
    assert_int_equal(size, 3);
    assert_int_equal(stk_classes_find(stk_checkpoint_classes(checkpoint), "caf\xe9"), 0);
    assert_string_equal(stk_classes_name(stk_checkpoint_classes(checkpoint), 1), "two\nlines");
    assert_int_equal(stk_vocab_find(stk_checkpoint_vocab(checkpoint), "\""), 2);
    assert_string_equal(stk_checkpoint_setting(checkpoint, "size"), "\xc3\xa9\"\n");
    assert_null(stk_checkpoint_setting(checkpoint, "siz"));
    const int64_t *shape;
    assert_int_equal(stk_checkpoint_shape(checkpoint, "scores.weight", &shape), 2);
    assert_int_equal(shape[0], CLUSTERS);
    assert_int_equal(stk_checkpoint_shape(checkpoint, "scores", &shape), -1);
    stk_checkpoint_close(checkpoint);
}

static void every_cut_and_every_changed_byte_is_noticed(void **state)
{
    (void)state;
    size_t size;
    char *bytes = read_file(save_with_everything(temporary_path("sound")), &size);
    const char *path = temporary_path("damaged");
    for (size_t at = 0; at < size; at++) {
        assert_unreadable(write_file(path, bytes, at), STK_E_DATA, "");
        /* Writing over a file makes some file systems wait for the disk. */
        unlink(path);
        char sound = bytes[at];
        bytes[at] = (char)(sound ^ 1 << at % 7);
        stk_checkpoint *checkpoint;
        stk_status status = stk_checkpoint_open(write_file(path, bytes, size), &checkpoint, NULL);
        /* Only the white space that pads the header is free to change. */
        assert_true(status == STK_E_DATA || status == STK_E_UNSUPPORTED || sound == ' ' ||
                    at < sizeof(uint64_t));
        stk_checkpoint_close(checkpoint);
        unlink(path);
        bytes[at] = sound;
    }
    assert_unreadable(write_file(path, bytes, size + 1), STK_E_DATA, "too long");
    free(bytes);
}

static const char *write_container(const char *header, const void *data, size_t size)
{
    char bytes[1024];
    uint64_t length = strlen(header);
    char *end =
        mempcpy(mempcpy(mempcpy(bytes, &length, sizeof length), header, length), data, size);
    return write_file(temporary_path("foreign.safetensors"), bytes, (size_t)(end - bytes));
}

#define ENTRY(name, dtype, shape, offsets)                                                         \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static void wrong_headers_are_refused_with_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{\"a\":", "not JSON"},
        {"{\"a\":1}", "entry for a"},
        {"{" ENTRY("a", "U8", "-4", "0,4") "}", "entry for a"},
        {"{" ENTRY("a", "U8", "4", "4,0") "}", "entry for a"},
        {"{" ENTRY("a", "U8", "1e30", "0,4") "}", "entry for a"},
        {"{" ENTRY("a", "F32", "2", "0,4") "}", "shape of a"},
        {"{" ENTRY("a", "U8", "4294967296,4294967296", "0,0") "}", "shape of a"},
        {"{" ENTRY("a", "U8", "3", "1,4") "}", "gap"},
        {"{" ENTRY("a", "U8", "4", "0,4") "," ENTRY("b", "U8", "2", "2,4") "}", "overlaps"},
        {"{" ENTRY("a", "U8", "2", "0,2") "," ENTRY("a", "U8", "2", "2,4") "}", "a twice"},
        {"{\"a long name with a \\\" in it\":1,\"a long name with a \\\" in it\":1}",
         "lists a long name with a \\\" in it twice"},
        {"{\"__metadata__\":{\"key\":\"a\",\"key\":\"b\"}}", "lists key twice"},
        {"{\"__metadata__\":{},\"__metadata__\":{}}", "lists __metadata__ twice"},
        {"{\"__metadata__\":{\"loss\":NaN}}", "not JSON (invalid token near 'NaN')"},
        {"{" ENTRY("a", "U8", "18446744073709551615", "0,4") "}", "entry for a"},
        {"{" ENTRY("a", "U8", "null", "0,0") "}", "entry for a"},
        {"{" ENTRY("a", "U8", "400", "0,400") "}", "cut short"},
        {"{\"__metadata__\":{\"a\":1}}", "not text"},
        {"{" ENTRY("stoker.classes", "U8", "4", "0,4") "}", "zero byte"},
        {"{" ENTRY("stoker.position", "F32", "", "0,4") "}", "wrong type"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_unreadable(write_container(cases[index][0], "abcd", 4), STK_E_DATA, cases[index][1]);
    }
    assert_unreadable(write_container("{\"__metadata__\":{\"stoker.version\":\"2\"}}", "", 0),
                      STK_E_UNSUPPORTED, "version 2");
    assert_unreadable(write_text(temporary_path("zip"), "PK\3\4 and so on"), STK_E_DATA,
                      "not a safetensors file");
    assert_unreadable(temporary_path("absent"), STK_E_IO, "No such file");
    const char *pipe = temporary_path("pipe");
    assert_int_equal(mkfifo(pipe, 0600), 0);
    assert_unreadable(pipe, STK_E_DATA, "not a regular file");
}

static void what_other_writers_add_is_passed_over(void **state)
{
    (void)state;
    stk_checkpoint *checkpoint = open_checkpoint(
        write_container("{\"__metadata__\":{\"loss\":\"NaN\",\"raw\":\"\\u0000\",\"stoker.setting."
                        "x\":\"\\ud83d\\udd25\"},"
                        "\"a\":{\"dtype\":\"U8\",\"shape\":[0,5000000000],\"data_offsets\":[0,0],"
                        "\"hash\":18446744073709551615}}",
                        "", 0));
    const int64_t *shape;
    assert_int_equal(stk_checkpoint_shape(checkpoint, "a", &shape), 2);
    assert_int_equal(shape[1], 5000000000);
    assert_string_equal(stk_checkpoint_setting(checkpoint, "x"), "\xf0\x9f\x94\xa5");
    stk_checkpoint_close(checkpoint);
}

static void a_header_of_endless_depth_is_refused(void **state)
{
    (void)state;
    enum {
        LENGTH = 100000
    };
    static char bytes[sizeof(uint64_t) + LENGTH];
    memset(bytes, '[', sizeof bytes);
    const char start[] = {'{', '"', 'a', '"', ':'};
    memcpy(mempcpy(bytes, &(uint64_t){LENGTH}, sizeof(uint64_t)), start, sizeof start);
    assert_unreadable(write_file(temporary_path("deep"), bytes, sizeof bytes), STK_E_DATA, "depth");
}

static void foreign_files_load_from_any_float_type(void **state)
{
    (void)state;
    const struct {
        uint16_t halves[FEATURES];
        double bias;
        float scores_bias[CLUSTERS];
        uint16_t brains[CLUSTERS];
        uint8_t ignored[6];
    } data = {{0x3c00, 0xc100, 0x0001, 0x7bff}, 0.25, {1, 2, 3}, {0x3f80, 0xc020, 0x3e20}, {0}};
    /* clang-format off */
    const char *path = write_container("{\"__metadata__\": {\"format\": \"pt\"},"
        ENTRY("scores.weight", "BF16", "3,1", "28,34") ","
        ENTRY("hidden.weight", "F16", "1,4", "0,8") ","
        ENTRY("hidden.bias", "F64", "1", "8,16") ","
        ENTRY("scores.bias", "F32", "3", "16,28") ","
        ENTRY("num_batches_tracked", "I32", "", "34,38") ","
        ENTRY("of_the_future", "F4", "4", "38,40") "}  ", &data, sizeof data);
    /* clang-format on */
    stk_checkpoint *checkpoint = open_checkpoint(path);
    stk_net *net = small_net(1, false, 1);
    assert_int_equal(stk_net_load(net, checkpoint, NULL, NULL), STK_OK);
    assert_memory_equal(stk_net_tensor(net, "hidden.weight")->data,
                        ((const float[]){1, -2.5F, 0x1p-24F, 65504}), FEATURES * sizeof(float));
    assert_true(*(float *)stk_net_tensor(net, "hidden.bias")->data == 0.25F);
    assert_memory_equal(stk_net_tensor(net, "scores.weight")->data,
                        ((const float[]){1, -2.5F, 0.15625F}), CLUSTERS * sizeof(float));
    assert_memory_equal(stk_net_tensor(net, "scores.bias")->data, data.scores_bias,
                        sizeof data.scores_bias);
    stk_trainer *trainer = new_trainer(net, NULL);
    stk_error *error;
    take_error(stk_trainer_restore(trainer, checkpoint, &error), &error, STK_E_STATE, "no solver");
    stk_trainer_free(trainer);
    stk_net_free(net);
    stk_checkpoint_close(checkpoint);
}

static void count_mismatch(const char *message, void *user)
{
    assert_non_null(strstr(message, "norm."));
    ++*(int *)user;
}

static void a_file_that_does_not_fit_changes_nothing(void **state)
{
    (void)state;
    double loss;
    train_in_place(temporary_path("fits"), STK_SOLVER_ADAM, 4, &loss);
    stk_checkpoint *checkpoint = open_checkpoint(temporary_path("fits"));
    stk_error *error;
    stk_net *wider = small_net(6, true, 1);
    take_error(stk_net_load(wider, checkpoint, NULL, &error), &error, STK_E_STATE,
               "hidden.weight is F32[5, 4] in the file, and F32[6, 4] in the net");
    stk_net_free(wider);

    stk_net *net = small_net(5, false, 1);
    uint64_t digest = stk_net_digest(net);
    take_error(stk_net_load(net, checkpoint, NULL, &error), &error, STK_E_STATE, "no tensor norm.");
    stk_trainer *trainer = new_trainer(net, NULL);
    take_error(stk_trainer_restore(trainer, checkpoint, &error), &error, STK_E_STATE,
               "adam, not sgd");
    assert_int_equal(stk_net_digest(net), digest);
    int mismatches = 0;
    const stk_load_opts partly = {sizeof partly, count_mismatch, &mismatches};
    assert_int_equal(stk_net_load(net, checkpoint, &partly, NULL), STK_OK);
    assert_int_equal(mismatches, 4);
    assert_int_not_equal(stk_net_digest(net), digest);
    stk_trainer_free(trainer);
    stk_net_free(net);
    stk_checkpoint_close(checkpoint);
}

static void a_failed_write_leaves_the_last_checkpoint(void **state)
{
    (void)state;
    const char *path = save_with_everything(temporary_path("kept"));
    stk_net *net = small_net(100, false, 1);
    stk_error *error;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    for (rlim_t room = 0; room < 3000; room += 299) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max});
        stk_status status = stk_net_save(net, path, NULL, &error);
        setrlimit(RLIMIT_FSIZE, &usual);
        take_error(status, &error, STK_E_IO, "kept: cannot write the file: File too large");
        assert_int_not_equal(access(temporary_path("kept.part"), F_OK), 0);
    }
    const char *const *wrong[] = {NAMES("key"), NAMES("a", "1", "a", "2"), NAMES("a", "\xff")};
    for (size_t index = 0; index < COUNT(wrong); index++) {
        const stk_save_opts opts = {sizeof opts, .settings = wrong[index]};
        assert_int_equal(stk_net_save(net, path, &opts, NULL), STK_E_INVALID);
    }
    stk_checkpoint *checkpoint = open_checkpoint(path);
    assert_non_null(stk_checkpoint_vocab(checkpoint));
    stk_checkpoint_close(checkpoint);
    stk_net_free(net);
}

/* Two at once, each with weights of its own size, so that a mixture could not pass. */
static void killed_writers_leave_a_whole_checkpoint(void **state)
{
    (void)state;
    const char *path = save_with_everything(temporary_path("contested"));
    stk_net *nets[] = {small_net(3000, false, 1), small_net(5000, false, 1)};
    unsigned short seed[3] = {4, 5, 6};
    for (int round = 0; round < 25; round++) {
        pid_t writers[COUNT(nets)];
        for (size_t index = 0; index < COUNT(nets); index++) {
            writers[index] = fork();
            REQUIRE(writers[index] >= 0);
            while (writers[index] == 0) {
                if (stk_net_save(nets[index], path, NULL, NULL) != STK_OK) {
                    _exit(1);
                }
            }
        }
        for (size_t index = 0; index < COUNT(nets); index++) {
            usleep((useconds_t)nrand48(seed) % 15000);
            kill(writers[index], SIGKILL);
        }
        for (size_t index = 0; index < COUNT(nets); index++) {
            int outcome;
            assert_true(waitpid(writers[index], &outcome, 0) > 0 && WIFSIGNALED(outcome));
        }
        stk_checkpoint_close(open_checkpoint(path));
    }
    assert_int_equal(stk_net_save(nets[0], path, NULL, NULL), STK_OK);
    assert_int_not_equal(access(temporary_path("contested.part"), F_OK), 0);
    stk_net_free(nets[0]);
    stk_net_free(nets[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resuming_after_every_step_changes_nothing),
        cmocka_unit_test(all_that_was_given_comes_back),
        cmocka_unit_test(every_cut_and_every_changed_byte_is_noticed),
        cmocka_unit_test(wrong_headers_are_refused_with_the_cause),
        cmocka_unit_test(what_other_writers_add_is_passed_over),
        cmocka_unit_test(a_header_of_endless_depth_is_refused),
        cmocka_unit_test(foreign_files_load_from_any_float_type),
        cmocka_unit_test(a_file_that_does_not_fit_changes_nothing),
        cmocka_unit_test(a_failed_write_leaves_the_last_checkpoint),
        cmocka_unit_test(killed_writers_leave_a_whole_checkpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
