/* What every program with commands does around them. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_PROGRAM_H
#define STOKER_BENCH_PROGRAMS_COMMON_PROGRAM_H

#include "bench/programs/common/flags.h"

enum {
    ANY_COMMAND = -1
};

/* Each program defines it. */
struct cli_job;

typedef struct cli_command {
    const char *name;
    int (*run)(struct cli_job *job);
    unsigned takes; /* the groups of flags */
    const char *usage;
    const char *purpose;
} cli_command;

typedef struct cli_program {
    const char *name;
    const char *purpose;
    const cli_command *commands; /* ends with one that has no name */
    /* The help between the commands and the flags. `chosen` may be NULL. */
    void (*explain)(const cli_command *chosen);
} cli_program;

/* NULL if `word` is NULL or no command. */
const cli_command *program_command(const cli_program *program, const char *word);

/* A command for which `word` may be a slip, or NULL. */
const cli_command *program_nearest_command(const cli_program *program, const char *word);

/* Answers --help or --version, and tells whether there was one. */
bool program_informs(const cli_program *program, const cli_table *tables, char **arguments);

/* The exit status, once the output is written. */
int program_finish(int status);

#endif
