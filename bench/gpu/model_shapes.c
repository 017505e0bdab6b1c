/* Prints the shapes of the classic models as JSON, so that torch_train.py times the very same. */
#include <inttypes.h>
#include <stdio.h>

#include <stoker/net.h>

static const struct {
    const char *name;
    const char *model;
    int64_t hidden;
} nets[] = {
    {"alexnet", "alexnet", 0}, {"smallnet", "smallnet", 0}, {"googlenet", "googlenet", 0},
    {"lstm256", "lstm", 256},  {"lstm512", "lstm", 512},    {"lstm1280", "lstm", 1280},
};

static void print_shape(const char *name, const int64_t *shape, int64_t ndim)
{
    printf("\"%s\": [", name);
    for (int64_t axis = 0; axis < ndim; axis++) {
        printf("%s%" PRId64, axis > 0 ? ", " : "", shape[axis]);
    }
    printf("]");
}

static void print_net(stk_net *net)
{
    const stk_layer_info *input = stk_net_layer_at(net, 0);
    const stk_layer_info *output = stk_net_layer_at(net, stk_net_output(net));
    print_shape("input", input->shape, input->ndim);
    printf(", \"classes\": %" PRId64 ", \"tensors\": {", output->shape[0]);
    for (int32_t index = 0; index < stk_net_tensor_count(net); index++) {
        const stk_tensor *tensor = stk_net_tensor_at(net, index);
        printf("%s", index > 0 ? ", " : "");
        print_shape(tensor->name, tensor->shape, tensor->ndim);
    }
    printf("}");
}

int main(void)
{
    for (size_t index = 0; index < sizeof nets / sizeof *nets; index++) {
        stk_net *net = stk_net_model(nets[index].model,
                                     STK_OPTS(stk_model_opts, .hidden = nets[index].hidden));
        if (stk_net_plan(net, 1, STK_OPTS(stk_plan_opts, .flags = STK_PLAN_NO_TRAINING)) !=
            STK_OK) {
            fprintf(stderr, "model-shapes: %s\n", stk_net_error(net)->message);
            stk_net_free(net);
            return 1;
        }
        printf("%s\"%s\": {", index > 0 ? ",\n" : "{", nets[index].name);
        print_net(net);
        printf("}");
        stk_net_free(net);
    }
    printf("}\n");
    return 0;
}
