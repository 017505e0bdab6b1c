/* `peek` on tokens: prints the rows of the first batch, as text if there is a tokenizer. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/pipebench/pipebench.h"

bool peek_prints_tokens(const bench_job *job)
{
    const data_flags *flags = &job->data;
    return flags->tokenizer || recipe_choose(flags, job->source) == RECIPE_TOKENS ||
           (flags->file && stk_ds_field(job->source, "tokens")) ||
           pipeline_has(flags->file, "bpe pack token_rows");
}

/* Without its padding. */
static int64_t length_of(const stk_batch *batch, int64_t row)
{
    const stk_tensor *segments = stk_batch_field(batch, "segments");
    const stk_tensor *lengths = stk_batch_field(batch, "length");
    const stk_tensor *tokens = stk_batch_field(batch, "tokens");
    int64_t width = tokens->shape[1];
    if (lengths && lengths->dtype == STK_I64 && lengths->ndim == 1) {
        int64_t length = ((const int64_t *)lengths->data)[row];
        return length < width ? length : width;
    }
    int64_t length = width;
    while (segments && segments->dtype == STK_I32 && segments->bytes == tokens->bytes &&
           length > 0 && ((const int32_t *)segments->data)[row * width + length - 1] == 0) {
        length--;
    }
    return length;
}

/* To be freed. */
static char *decode(const stk_tokenizer *tokenizer, const int32_t *ids, int64_t count)
{
    char *text;
    size_t text_size;
    FILE *stream = cli_need(open_memstream(&text, &text_size));
    for (int64_t place = 0; place < count; place++) {
        size_t size = 0;
        const char *bytes = tokenizer ? stk_tokenizer_bytes(tokenizer, ids[place], &size) : NULL;
        if (bytes && strlen(bytes) == size) {
            fputs(bytes, stream);
        } else {
            fprintf(stream, tokenizer ? "<%s%" PRId32 ">" : "%s%" PRId32,
                    place > 0 && !tokenizer ? " " : "", ids[place]);
        }
    }
    return cli_need(fclose(stream) == 0 ? text : NULL);
}

static void show(const bench_job *job, const stk_tokenizer *tokenizer, const stk_batch *batch)
{
    const stk_tensor *tokens = stk_batch_field(batch, "tokens");
    json_writer json = {.stream = stdout};
    if (job->json) {
        json_open(&json, NULL, '{');
        report_json_source(&job->data, job->source, &json);
        json_put_integer(&json, "samples", stk_batch_valid_rows(batch));
        json_open(&json, "rows", '[');
    } else {
        report_print_source(&job->data, job->source);
    }
    for (int64_t row = 0; row < stk_batch_valid_rows(batch); row++) {
        char *text = decode(tokenizer, (const int32_t *)tokens->data + row * tokens->shape[1],
                            length_of(batch, row));
        if (job->json) {
            json_put_string(&json, NULL, text);
        } else {
            report_label(stki_say("row %" PRId64, row).text);
            cli_put_escaped(text, stdout);
            putchar('\n');
        }
        free(text);
    }
    if (job->json) {
        json_close(&json);
        json_close(&json);
    }
}

int peek_tokens(bench_job *job)
{
    if (job->output) {
        cli_warn("rows of tokens are printed, so %s is not written", job->output);
    }
    stk_dataset *epoch;
    cli_feed feed = {.flags = &job->data, .consumer = job->consumer};
    feed.status = job_build_epoch(job, &epoch);
    const stk_tokenizer *tokenizer = stk_ds_tokenizer(epoch);
    if (feed.status == 0 && !tokenizer) {
        feed.status = recipe_tokenizer(&job->data, &tokenizer);
    }
    if (feed.status == 0) {
        feed_open(&feed, epoch);
    }
    stk_batch *batch = feed_next(&feed);
    const stk_tensor *tokens = batch ? stk_batch_field(batch, "tokens") : NULL;
    if (tokens && tokens->dtype == STK_I32 && tokens->ndim == 2 &&
        tokens->device != STK_DEVICE_CUDA) {
        show(job, tokenizer, batch);
    } else if (feed.status == 0 && !cli_is_interrupted()) {
        feed.status = cli_fail("there is no batch with rows of i32 tokens on the host to print");
    }
    stk_batch_release(batch);
    stk_ds_release(epoch);
    return feed_close(&feed);
}
