/* Safetensors files: opened, loaded into a net, and restored into a trainer. */
#include <stdlib.h>
#include <string.h>

#include <stoker/train.h>

#include "tests/fuzz/fuzz.h"

static void read_message(const char *message, void *user)
{
    *(size_t *)user += strlen(message);
}

static void use(const stk_checkpoint *checkpoint)
{
    stk_net *net = stk_net_new();
    stk_value input = stk_net_input(net, "data", 1, (const int64_t[]){2}, NULL);
    stk_net_softmax_loss(net, NULL, stk_net_linear(net, "fc", input, 2, NULL), "label", NULL);
    stk_trainer *trainer;
    if (stk_net_plan(net, 1, STK_OPTS(stk_plan_opts, .threads = 1)) != STK_OK ||
        stk_trainer_create(net, STK_OPTS(stk_trainer_opts, .solver = STK_SOLVER_ADAM), &trainer,
                           NULL) != STK_OK) {
        abort();
    }
    uint64_t digest = stk_net_digest(net);
    if (stk_trainer_restore(trainer, checkpoint, NULL) != STK_OK && stk_net_digest(net) != digest) {
        abort();
    }
    stk_trainer_flush(trainer);
    size_t told = 0;
    const stk_load_opts partly = {sizeof partly, read_message, &told};
    if (stk_net_load(net, checkpoint, &partly, NULL) != STK_OK ||
        (stk_net_load(net, checkpoint, NULL, NULL) == STK_OK) != (told == 0)) {
        abort();
    }
    stk_trainer_free(trainer);
    stk_net_free(net);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stk_checkpoint *checkpoint;
    stk_status status = stk_checkpoint_open(fuzz_file(data, size), &checkpoint, NULL);
    if (status == STK_OK) {
        use(checkpoint);
        stk_checkpoint_close(checkpoint);
    } else if (status != STK_E_DATA && status != STK_E_UNSUPPORTED) {
        abort();
    }
    return 0;
}
