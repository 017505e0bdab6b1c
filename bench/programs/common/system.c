#include "bench/programs/common/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "bench/programs/common/terminal.h"

static double read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double cli_cpu_seconds(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

double cli_now(void)
{
    static double start;
    if (start == 0) {
        /* Before main(), the time went to loading libraries, which is CPU time. */
        start = read_clock(CLOCK_MONOTONIC) - cli_cpu_seconds();
    }
    return read_clock(CLOCK_MONOTONIC) - start;
}

/* getrusage() would count the memory of the process that started this one. */
int64_t cli_peak_memory(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "re");
    int64_t kilobytes = 0;
    char line[256];
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, key, strlen(key)) == 0) {
            kilobytes = strtoll(line + strlen(key), NULL, 10);
        }
    }
    if (status) {
        fclose(status);
    }
    return kilobytes * 1024;
}

void cli_sleep(double seconds)
{
    const double longest = 1e9;
    seconds = seconds < longest ? seconds : longest;
    struct timespec left = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    while (!cli_is_interrupted() && nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

int cli_read_file(const char *path, size_t largest, void **data, size_t *size)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return cli_fail("cannot read %s: %s", path, strerror(errno));
    }
    *data = cli_need(malloc(largest));
    *size = fread(*data, 1, largest, file);
    int status = ferror(file) ? cli_fail("cannot read %s: %s", path, strerror(errno)) : 0;
    fclose(file);
    return status;
}

int cli_make_folders(const char *path)
{
    char *copy = cli_need(strdup(path));
    for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(copy, 0777);
        *slash = '/';
    }
    free(copy);
    struct stat info;
    if (mkdir(path, 0777) == 0 ||
        (errno == EEXIST && stat(path, &info) == 0 && S_ISDIR(info.st_mode))) {
        return 0;
    }
    return cli_fail("cannot make the folder %s: %s", path, strerror(errno));
}

int cli_output_open(cli_output *output, const char *path)
{
    struct stat info;
    *output = (cli_output){.path = path};
    if ((lstat(path, &info) != 0 || S_ISREG(info.st_mode)) &&
        asprintf(&output->temporary, "%s.%d.part", path, getpid()) < 0) {
        return cli_fail("out of memory");
    }
    output->stream = fopen(output->temporary ? output->temporary : path, "wbe");
    if (!output->stream) {
        int status = cli_fail("cannot write %s: %s", path, strerror(errno));
        free(output->temporary);
        output->temporary = NULL;
        return status;
    }
    return 0;
}

int cli_output_close(cli_output *output)
{
    bool has_failed = ferror(output->stream);
    has_failed |= fclose(output->stream) != 0;
    has_failed = has_failed || (output->temporary && rename(output->temporary, output->path) != 0);
    int status = has_failed ? cli_fail("cannot write %s: %s", output->path, strerror(errno)) : 0;
    if (has_failed && output->temporary) {
        unlink(output->temporary);
    }
    free(output->temporary);
    return status;
}

void cli_output_abandon(cli_output *output)
{
    fclose(output->stream);
    if (output->temporary) {
        unlink(output->temporary);
    }
    free(output->temporary);
}

int cli_check_writable(const char *path)
{
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (exists && S_ISDIR(info.st_mode)) {
        return cli_fail("cannot write %s: %s", path, strerror(EISDIR));
    }
    /* Opening a pipe would wait for its reader, and opening a link would empty its target. */
    if (lstat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        return !exists || access(path, W_OK) == 0
                   ? 0
                   : cli_fail("cannot write %s: %s", path, strerror(errno));
    }
    cli_output output;
    if (cli_output_open(&output, path) != 0) {
        return EXIT_FAILURE;
    }
    fclose(output.stream);
    if (output.temporary) {
        unlink(output.temporary);
    }
    free(output.temporary);
    return 0;
}
