/* The clock, the process's use of the machine, and small files. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_SYSTEM_H
#define STOKER_BENCH_PROGRAMS_COMMON_SYSTEM_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Seconds since the process started. */
double cli_now(void);
double cli_cpu_seconds(void);
int64_t cli_peak_memory(void);

/* Ends early on Ctrl-C. */
void cli_sleep(double seconds);

/* The rest return 0, or an exit status after printing why. */

/* Free `*data`. */
int cli_read_file(const char *path, size_t largest, void **data, size_t *size);

int cli_make_folders(const char *path);

/* A file that replaces `path` only once it is complete. */
typedef struct cli_output {
    FILE *stream;
    const char *path;
    char *temporary; /* NULL when `path` is a device or a pipe, which is written directly */
} cli_output;

int cli_output_open(cli_output *output, const char *path);
int cli_output_close(cli_output *output);
/* In place of closing: leaves `path` as it was. */
void cli_output_abandon(cli_output *output);

/* Finds out, before a long run, whether its result could be written. Leaves nothing behind. */
int cli_check_writable(const char *path);

#endif
