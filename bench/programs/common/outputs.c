#include "bench/programs/common/outputs.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"

enum {
    HEAD_SIZE = 4096
};

const output_kind output_state = {"a saved state", .signature = "STKSTATE"};
const output_kind output_classes = {"a saved class map", .signature = "# stoker classes "};
const output_kind output_vocabulary = {"a vocabulary", .signature = "stoker-vocabulary "};
const output_kind output_trace = {"a trace of Stoker's",
                                  .signature = "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"};
const output_kind output_loaded = {0};

typedef struct claim {
    const char *flag;
    char *path;
    char *place; /* the path, with the links among its folders resolved */
    bool exists;
    dev_t device;
    ino_t inode;
} claim;

/* They last as long as the process. */
static claim *claims;
static size_t claim_count;
/* Looking at a million samples takes a while, so that is done only if one could be lost. */
static bool endangers_samples;

static char *place_of(const char *path)
{
    char *for_folder = cli_need(strdup(path));
    char *for_name = cli_need(strdup(path));
    const char *folder = dirname(for_folder);
    char real[PATH_MAX];
    char *place;
    int length =
        asprintf(&place, "%s/%s", realpath(folder, real) ? real : folder, basename(for_name));
    free(for_folder);
    free(for_name);
    return cli_need(length < 0 ? NULL : place);
}

static bool is_file_of(const claim *output, const struct stat *file)
{
    return output->exists && output->device == file->st_dev && output->inode == file->st_ino;
}

static int check_kind(const char *flag, const char *path, const output_kind *kind)
{
    void *bytes = NULL;
    output_head head = {.path = path};
    int status = cli_read_file(path, HEAD_SIZE, &bytes, &head.size);
    head.bytes = bytes;
    size_t length = kind->signature ? strlen(kind->signature) : 0;
    if (status == 0 &&
        (head.size < length || (length > 0 && memcmp(bytes, kind->signature, length) != 0) ||
         (kind->is_own && !kind->is_own(&head)))) {
        status = cli_fail_usage("%s would overwrite %s, which holds something else, not %s", flag,
                                path, kind->name);
    }
    free(bytes);
    return status;
}

int outputs_claim(const char *flag, const char *path, const output_kind *kind)
{
    struct stat file = {0};
    bool exists = path && stat(path, &file) == 0;
    /* A terminal or /dev/null has nothing to lose. */
    if (!path || S_ISCHR(file.st_mode)) {
        return 0;
    }
    claims = cli_need(realloc(claims, (claim_count + 1) * sizeof *claims));
    claim *added = &claims[claim_count++];
    *added =
        (claim){flag, cli_need(strdup(path)), place_of(path), exists, file.st_dev, file.st_ino};
    /* One flag's claims come in a row, and may be many. */
    for (const claim *other = claims; strcmp(other->flag, flag) != 0; other++) {
        if (is_file_of(other, &file) || strcmp(other->place, added->place) == 0) {
            return cli_fail_usage("%s and %s need a file each", other->flag, flag);
        }
    }
    if (!S_ISREG(file.st_mode)) {
        return 0;
    }
    endangers_samples |= file.st_size == 0 || kind->may_be_sample;
    return file.st_size > 0 ? check_kind(flag, path, kind) : 0;
}

int outputs_claim_in(const char *flag, const char *folder, const char *name,
                     const output_kind *kind)
{
    char *path;
    cli_need(asprintf(&path, "%s/%s", folder, name) < 0 ? NULL : path);
    int status = outputs_claim(flag, path, kind);
    free(path);
    return status;
}

int outputs_check_input(const char *path, const char *updater)
{
    struct stat file;
    if (!path || claim_count == 0 ||
        stat(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &file) != 0) {
        return 0;
    }
    for (const claim *output = claims; output < claims + claim_count; output++) {
        if (is_file_of(output, &file) && !(updater && strcmp(output->flag, updater) == 0)) {
            return cli_fail_usage("%s would overwrite %s, which this run reads", output->flag,
                                  output->path);
        }
    }
    return 0;
}

static int check_one_source(const stk_dataset *source)
{
    int status = 0;
    const char *file;
    for (int64_t index = 0; status == 0 && (file = stk_ds_file(source, index)); index++) {
        status = outputs_check_input(file, NULL);
    }
    char path[2 * PATH_MAX];
    for (int64_t record = 0;
         status == 0 && endangers_samples && stk_ds_record_file(source, record, path, sizeof path);
         record++) {
        status = outputs_check_input(path, NULL);
    }
    return status;
}

int outputs_check_source(const stk_dataset *dataset)
{
    int status = 0;
    const stk_dataset *source;
    for (int64_t index = 0; status == 0 && (source = stk_ds_source_at(dataset, index)); index++) {
        status = check_one_source(source);
    }
    return status;
}
