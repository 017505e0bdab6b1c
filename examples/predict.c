/* Predicts with a checkpoint of `stoker-train fit`, which holds all that is needed.
 *
 *     cc predict.c $(pkg-config --cflags --libs stoker-train) -o predict
 *     ./predict run/model.safetensors new.csv
 */
#include <stdio.h>

#include <stoker/predict.h>

static void print(const stk_prediction *prediction)
{
    printf("%s:", prediction->origin);
    if (prediction->problem) {
        printf(" bad: %s", prediction->problem);
    }
    for (int64_t at = 0; at < prediction->label_count; at++) {
        printf(" %s %.9g", prediction->names[at], prediction->values[prediction->labels[at]]);
    }
    /* A regression has values alone. */
    for (int64_t at = 0; prediction->label_count == 0 && at < prediction->value_count; at++) {
        printf(" %.9g", prediction->values[at]);
    }
    putchar('\n');
}

int main(int count, char **arguments)
{
    if (count < 3) {
        fprintf(stderr, "usage: %s CHECKPOINT SOURCE...\n", arguments[0]);
        return 2;
    }
    stk_predictor *predictor;
    const stk_prediction *prediction;
    stk_error *error = NULL;
    stk_status status =
        stk_predictor_open(arguments[1], (const char *const *)arguments + 2, count - 2,
                           STK_OPTS(stk_predictor_opts, .top = 1), &predictor, &error);
    while (status == STK_OK &&
           (status = stk_predictor_next(predictor, &prediction, &error)) == STK_OK) {
        print(prediction);
    }
    stk_predictor_close(predictor);
    if (status != STK_END) {
        fprintf(stderr, "%s\n", error->message);
        stk_error_free(error);
    }
    return status != STK_END;
}
