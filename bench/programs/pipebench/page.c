/* --report: the library's page, with what only the program knows. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/common/system.h"
#include "bench/programs/pipebench/pipebench.h"

enum {
    MOST_NOTES = 64,
    LARGEST_PAGE = 16 << 20
};

static int save(const bench_job *job, const cli_measurement *measured, stk_iter *iter,
                const stk_tuning *tuning, const char *path)
{
    const data_flags *flags = &job->data;
    const char *source = flags->path_count > 0 ? flags->paths[0] : "generated JPEGs";
    const stki_sentence step = job_describe_step(job);
    char *title;
    int length =
        asprintf(&title, "pipebench %s · %s · %s recipe · batches of %" PRId64 " · %s · %s%s",
                 tuning ? "tune" : "run", source, recipe_name(flags->recipe), flags->batch,
                 *step.text ? step.text : "no step", measured->device,
                 cli_is_interrupted() ? " · interrupted" : "");
    const stki_sentence reads = report_reads(measured);
    const stki_sentence memory = stki_say("%s of buffers; the process peaked at %s",
                                          cli_bytes((double)measured->stats->buffer_bytes).text,
                                          cli_bytes((double)measured->peak_memory).text);
    const stki_sentence summary = report_source_summary(flags, job->source);
    const stki_sentence more = stki_say("and %d more; %s", flags->path_count - 1, summary.text);
    const char *details[2 * (MOST_NOTES + 6)] = {"source", source, "",
                                                 flags->path_count > 1 ? more.text : summary.text};
    const char **next = details + 4;
    const char *note;
    for (int index = 0; index < MOST_NOTES && (note = stk_ds_note(job->source, index)); index++) {
        if (report_has_note(flags, note)) {
            *next++ = "";
            *next++ = note;
        }
    }
    /* A search knows its batches itself. */
    const char *const rest[] = {"reads",
                                reads.text,
                                "memory",
                                memory.text,
                                tuning ? NULL : "batches",
                                *measured->fields ? measured->fields : "none"};
    memcpy(next, rest, sizeof rest);
    const stk_report_opts opts = {sizeof opts, cli_need(length < 0 ? NULL : title), details};
    stk_error *error;
    stk_status status = tuning ? stk_tuning_save_report(tuning, path, &opts, &error)
                               : stk_iter_save_report(iter, measured->stats, path, &opts, &error);
    free(title);
    return status == STK_OK ? 0 : recipe_fail(error);
}

static int copy(const char *from, const char *to)
{
    void *text = NULL;
    size_t size;
    cli_output output;
    int status = cli_read_file(from, LARGEST_PAGE, &text, &size);
    if (status == 0 && (status = cli_output_open(&output, to)) == 0) {
        fwrite(text, 1, size, output.stream);
        status = cli_output_close(&output);
    }
    free(text);
    return status;
}

int page_write(const bench_job *job, const cli_measurement *measured, stk_iter *iter,
               const stk_tuning *tuning)
{
    struct stat info;
    if (lstat(job->report, &info) != 0 || S_ISREG(info.st_mode)) {
        return save(job, measured, iter, tuning, job->report);
    }
    /* The library only replaces files, so a pipe or a device gets a copy. */
    stki_sentence draft =
        stki_say("%s/pipebench-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
    int descriptor = mkstemp(draft.text);
    if (descriptor < 0) {
        return cli_fail("cannot write %s: %s", draft.text, strerror(errno));
    }
    close(descriptor);
    int status = save(job, measured, iter, tuning, draft.text);
    status = status ? status : copy(draft.text, job->report);
    unlink(draft.text);
    return status;
}
