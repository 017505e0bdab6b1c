/* `pack --tokenizer`: writes text as llm.c's shards, in which the end token comes before each
 * document. The workers tokenise. All shards stay drafts until the last is whole. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/programs/common/outputs.h"
#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/common/system.h"
#include "bench/programs/pipebench/pipebench.h"

#define EXTENSION ".bin"

enum {
    BATCH_SIZE = 256,
    HEADER_WORDS = 256,
    CHUNK_TOKENS = 4096,
    UNNUMBERED = -1
};

/* The magic number and the version, for ids of 16 and of 32 bits. */
static const uint32_t kinds[2][2] = {{20240520, 1}, {20240801, 7}};

typedef struct shard_writer {
    const bench_job *job;
    bool is_wide;
    int64_t capacity; /* of a shard */
    FILE *stream;     /* of the last, while it has room */
    int64_t filled;
    int64_t shards;
    int64_t tokens;
    int64_t documents;
    int64_t skipped;
} shard_writer;

typedef struct file_name {
    char text[PATH_MAX];
} file_name;

static file_name shard_name(const bench_job *job, int64_t number)
{
    file_name name;
    const char *dot = strrchr(job->output, '.');
    size_t stem =
        dot && strcmp(dot, EXTENSION) == 0 ? (size_t)(dot - job->output) : strlen(job->output);
    if (number == UNNUMBERED) {
        snprintf(name.text, sizeof name.text, "%s", job->output);
    } else {
        snprintf(name.text, sizeof name.text, "%.*s_%06" PRId64 EXTENSION, (int)stem, job->output,
                 number);
    }
    return name;
}

static file_name draft_name(const bench_job *job, int64_t number)
{
    file_name name;
    snprintf(name.text, sizeof name.text, "%s.%d.%" PRId64 ".part", job->output, getpid(), number);
    return name;
}

static bool exists(const bench_job *job, int64_t number)
{
    return access(shard_name(job, number).text, F_OK) == 0;
}

static bool is_shard(const output_head *head)
{
    uint32_t magic = 0;
    memcpy(&magic, head->bytes, head->size < sizeof magic ? 0 : sizeof magic);
    return le32toh(magic) == kinds[0][0] || le32toh(magic) == kinds[1][0];
}

/* An earlier result may have had either form, and any number of shards. */
int pack_claim_shards(const bench_job *job)
{
    static const output_kind kind = {"a shard of tokens", .is_own = is_shard};
    int status = 0;
    for (int64_t number = UNNUMBERED; status == 0 && (number < 0 || exists(job, number));
         number++) {
        const file_name name = shard_name(job, number);
        status = outputs_claim("-o", name.text, &kind);
        if (status == 0 && exists(job, number) && !job->pack.overwrites) {
            status = cli_fail_usage("%s exists; --overwrite replaces it", name.text);
        }
    }
    return status;
}

static int fail_to_write(const shard_writer *writer)
{
    return cli_fail("cannot write %s: %s", writer->job->output, strerror(errno));
}

static void put_header(const shard_writer *writer)
{
    const uint32_t *kind = kinds[writer->is_wide];
    const uint32_t header[HEADER_WORDS] = {htole32(kind[0]), htole32(kind[1]),
                                           htole32((uint32_t)writer->filled)};
    fwrite(header, sizeof header, 1, writer->stream);
}

static int end_shard(shard_writer *writer)
{
    FILE *stream = writer->stream;
    bool is_whole = fseek(stream, 0, SEEK_SET) == 0;
    put_header(writer);
    is_whole = is_whole && fflush(stream) == 0 && !ferror(stream) && fsync(fileno(stream)) == 0;
    writer->stream = NULL;
    writer->filled = 0;
    return fclose(stream) == 0 && is_whole ? 0 : fail_to_write(writer);
}

static int put_chunk(shard_writer *writer, const int32_t *ids, size_t count)
{
    union {
        uint16_t narrow[CHUNK_TOKENS];
        uint32_t wide[CHUNK_TOKENS];
    } chunk;
    if (!writer->stream) {
        writer->stream = fopen(draft_name(writer->job, writer->shards++).text, "wbe");
        if (!writer->stream) {
            return fail_to_write(writer);
        }
        put_header(writer);
    }
    for (size_t place = 0; place < count; place++) {
        if (writer->is_wide) {
            chunk.wide[place] = htole32((uint32_t)ids[place]);
        } else {
            chunk.narrow[place] = htole16((uint16_t)ids[place]);
        }
    }
    size_t size = writer->is_wide ? sizeof *chunk.wide : sizeof *chunk.narrow;
    if (fwrite(&chunk, size, count, writer->stream) != count) {
        return fail_to_write(writer);
    }
    writer->filled += (int64_t)count;
    writer->tokens += (int64_t)count;
    return writer->filled == writer->capacity ? end_shard(writer) : 0;
}

static int put_tokens(shard_writer *writer, const int32_t *ids, int64_t count)
{
    int status = 0;
    for (int64_t done = 0, part; status == 0 && done < count; done += part) {
        int64_t room = writer->capacity - writer->filled;
        part = count - done < CHUNK_TOKENS ? count - done : CHUNK_TOKENS;
        part = part < room ? part : room;
        status = put_chunk(writer, ids + done, (size_t)part);
    }
    return status;
}

static int put_batch(shard_writer *writer, const stk_batch *batch, int32_t end_token)
{
    const int32_t *ids = stk_batch_field(batch, "tokens")->data;
    const int64_t *offsets = stk_batch_field(batch, "offsets")->data;
    int status = 0;
    for (int64_t row = 0; status == 0 && row < stk_batch_rows(batch); row++) {
        status = put_tokens(writer, &end_token, 1);
        status = status ? status
                        : put_tokens(writer, ids + offsets[row], offsets[row + 1] - offsets[row]);
        writer->documents++;
    }
    return status;
}

static int write_drafts(shard_writer *writer, stk_dataset *batches, int32_t end_token)
{
    const bench_job *job = writer->job;
    cli_feed feed = {.flags = &job->data, .consumer = job->consumer};
    feed_open(&feed, batches);
    int64_t records = stk_ds_length(job->source);
    feed.total_batches = records < 0 ? records : (records + BATCH_SIZE - 1) / BATCH_SIZE;
    for (stk_batch *batch; (batch = feed_next(&feed));) {
        feed.status = put_batch(writer, batch, end_token);
        stk_batch_release(batch);
    }
    stk_stats *stats = feed.status == 0 ? cli_need(stk_iter_stats(feed.iter)) : NULL;
    writer->skipped = stats ? stats->bad_samples : 0;
    stk_stats_free(stats);
    int status = feed_close(&feed);
    if (status == 0 && writer->stream) {
        return end_shard(writer);
    }
    return status == 0 && writer->documents == 0 ? cli_fail("the source has no sound text")
                                                 : status;
}

static int64_t number_of(const shard_writer *writer, int64_t shard)
{
    return writer->shards > 1 || writer->job->pack.shard_tokens ? shard : UNNUMBERED;
}

/* What an earlier result has beyond this one goes, or it would be read with it. */
static int publish(const shard_writer *writer)
{
    const bench_job *job = writer->job;
    for (int64_t shard = 0; shard < writer->shards; shard++) {
        if (!job->pack.overwrites && exists(job, number_of(writer, shard))) {
            return cli_fail("%s exists; --overwrite replaces it",
                            shard_name(job, number_of(writer, shard)).text);
        }
    }
    int64_t stale = number_of(writer, writer->shards - 1) + 1;
    for (int64_t number = stale;
         job->pack.overwrites && unlink(shard_name(job, number).text) == 0;) {
        number++;
    }
    if (stale > 0 && job->pack.overwrites) {
        unlink(job->output);
    }
    for (int64_t shard = 0; shard < writer->shards; shard++) {
        if (rename(draft_name(job, shard).text, shard_name(job, number_of(writer, shard)).text) !=
            0) {
            return fail_to_write(writer);
        }
    }
    return 0;
}

static void report(const shard_writer *writer)
{
    const bench_job *job = writer->job;
    if (!job->json) {
        report_print_source(&job->data, job->source);
        report_line("packed", "%s, %s of %s, in %s%s%s",
                    cli_counted(writer->documents, "document", "s").text,
                    cli_counted(writer->tokens, "token", "s").text, writer->is_wide ? "u32" : "u16",
                    shard_name(job, number_of(writer, 0)).text, writer->shards > 1 ? " to " : "",
                    writer->shards > 1 ? shard_name(job, writer->shards - 1).text : "");
        if (writer->skipped > 0) {
            report_line("bad", "%s skipped", cli_counted(writer->skipped, "sample", "s").text);
        }
        return;
    }
    json_writer json = {.stream = stdout};
    json_open(&json, NULL, '{');
    report_json_source(&job->data, job->source, &json);
    json_put_string(&json, "output", job->output);
    json_put_integer(&json, "samples", writer->documents);
    json_put_integer(&json, "bad_samples", writer->skipped);
    json_put_integer(&json, "tokens", writer->tokens);
    json_open(&json, "shards", '[');
    for (int64_t shard = 0; shard < writer->shards; shard++) {
        json_put_string(&json, NULL, shard_name(job, number_of(writer, shard)).text);
    }
    json_close(&json);
    json_close(&json);
}

/* Leaves the ids in the field `tokens`. */
static int encode(const data_flags *flags, stk_dataset **dataset)
{
    if (flags->file) {
        const char *ids = pipeline_text(flags->file, "bpe", "to");
        ids = ids ? ids : "tokens";
        *dataset = stk_ds_select(*dataset, (const char *const[]){ids, NULL});
        *dataset = strcmp(ids, "tokens") == 0 ? *dataset : stk_ds_rename(*dataset, ids, "tokens");
        return 0;
    }
    if (!stk_ds_field(*dataset, "text")) {
        return cli_fail_usage("--tokenizer needs text, and this source has none");
    }
    *dataset = stk_ds_select(*dataset, (const char *const[]){"text", NULL});
    return recipe_decode(flags, dataset);
}

static int build_batches(const bench_job *job, stk_dataset **dataset, int32_t *end_token)
{
    const data_flags *flags = &job->data;
    const char *const fields[] = {"tokens", NULL};
    int status = encode(flags, dataset);
    *end_token = flags->end_token >= 0 ? (int32_t)flags->end_token : stk_ds_end_token(*dataset);
    if (status == 0 && *end_token < 0) {
        return cli_fail_usage("the tokenizer does not tell which token ends a text; give %s",
                              flags->file ? "end_token in a pack stage" : "--end-token");
    }
    *dataset = stk_ds_on_bad_sample(*dataset, flags->on_bad, NULL);
    *dataset = job->pack.shuffles ? stk_ds_shuffle(*dataset, NULL) : *dataset;
    *dataset = stk_ds_batch(stk_ds_ragged(*dataset, fields, "offsets", NULL), BATCH_SIZE,
                            STK_TAIL_KEEP, NULL);
    return status ? status : recipe_check(flags, *dataset);
}

int pack_tokens(bench_job *job)
{
    shard_writer writer = {job,
                           .capacity = job->pack.shard_tokens ? job->pack.shard_tokens : INT32_MAX};
    stk_dataset *dataset = stk_ds_ref(job->source);
    int32_t end_token = 0;
    int status = cli_check_writable(job->output);
    status = status ? status : build_batches(job, &dataset, &end_token);
    if (status == 0) {
        writer.is_wide = stk_tokenizer_size(stk_ds_tokenizer(dataset)) > UINT16_MAX + 1 ||
                         end_token > UINT16_MAX;
        status = write_drafts(&writer, dataset, end_token);
    }
    stk_ds_release(dataset);
    if (writer.stream) {
        fclose(writer.stream);
    }
    status = status ? status : publish(&writer);
    for (int64_t shard = 0; status != 0 && shard < writer.shards; shard++) {
        unlink(draft_name(job, shard).text);
    }
    if (status == EXIT_INTERRUPTED) {
        cli_warn("interrupted; %s was not written", job->output);
    } else if (status == 0) {
        report(&writer);
    }
    return status;
}
