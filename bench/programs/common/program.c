#include "bench/programs/common/program.h"

#include <errno.h>
#include <string.h>

#include "bench/programs/common/plugins.h"
#include "bench/programs/common/terminal.h"

const cli_command *program_command(const cli_program *program, const char *word)
{
    for (const cli_command *listed = program->commands; word && listed->name; listed++) {
        if (strcmp(word, listed->name) == 0) {
            return listed;
        }
    }
    return NULL;
}

const cli_command *program_nearest_command(const cli_program *program, const char *word)
{
    for (const cli_command *listed = program->commands; word && listed->name; listed++) {
        if (cli_slip_distance(word, listed->name) >= 0) {
            return listed;
        }
    }
    return NULL;
}

static void print_help(const cli_program *program, const cli_table *tables,
                       const cli_command *chosen)
{
    int width = 0;
    for (const cli_command *listed = program->commands; listed->name; listed++) {
        width = (int)strlen(listed->usage) > width ? (int)strlen(listed->usage) : width;
    }
    printf("%s %s\n\n", program->name, program->purpose);
    for (const cli_command *listed = program->commands; listed->name; listed++) {
        if (!chosen || listed == chosen) {
            printf("  %s %-*s   %s\n", program->name, width, listed->usage, listed->purpose);
        }
    }
    program->explain(chosen);
    cli_print_flags(tables, chosen ? chosen->takes : (unsigned)ANY_COMMAND);
    puts(
        "\n--help and --version work everywhere. Exit status: 0 success, 1 bad data or a failure,\n"
        "2 wrong usage, 130 interrupted.");
}

bool program_informs(const cli_program *program, const cli_table *tables, char **arguments)
{
    if (cli_has_word(arguments, "--help") || cli_has_word(arguments, "-h")) {
        print_help(program, tables, program_command(program, *arguments));
    } else if (cli_has_word(arguments, "--version")) {
        printf("%s %s\n", program->name, stk_version());
    } else {
        return false;
    }
    return true;
}

int program_finish(int status)
{
    plugins_close();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        return cli_fail("cannot write the output: %s", strerror(errno));
    }
    return status ? status : cli_check_warnings();
}
