/* Command lines, parsed and explained from one table. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_FLAGS_H
#define STOKER_BENCH_PROGRAMS_COMMON_FLAGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CLI_MOST_NUMBERS = 64,
    CLI_MOST_TEXTS = 256
};

typedef struct cli_numbers {
    float values[CLI_MOST_NUMBERS];
    int count;
} cli_numbers;

typedef struct cli_texts {
    const char *items[CLI_MOST_TEXTS + 1]; /* it ends with NULL */
    int count;
} cli_texts;

typedef struct cli_shard {
    int64_t index;
    int64_t count;
} cli_shard;

/* Each comment gives the type of the target, which is left alone unless the flag is given. */
typedef enum cli_kind {
    FLAG_HEADING,  /* none: `help` is a title for the flags after it */
    FLAG_SWITCH,   /* bool */
    FLAG_TEXT,     /* const char * */
    FLAG_TEXTS,    /* cli_texts, one for each time that the flag is given */
    FLAG_CHOICE,   /* int: which of the "a|b|c" in `value`, from 1 */
    FLAG_NATURAL,  /* int64_t from 0 */
    FLAG_POSITIVE, /* int64_t from 1 to INT32_MAX; if offered, "auto" is 0 and "none" -1 */
    FLAG_SEED,     /* uint64_t */
    FLAG_SIZE,     /* int64_t from 1, with a suffix such as K, MiB or GB */
    FLAG_REAL,     /* double from 0 */
    FLAG_NUMBERS,  /* cli_numbers, with commas between */
    FLAG_SHARD     /* cli_shard */
} cli_kind;

typedef struct cli_flag {
    const char *name;
    const char *value; /* how the help shows it */
    cli_kind kind;
    size_t offset; /* of the target, in the table's struct */
    const char *help;
    uint64_t commands; /* a mask of those that take it, or 0 for all */
} cli_flag;

/* `flags` ends with one that has no help. */
typedef struct cli_table {
    const cli_flag *flags;
    void *targets;
} cli_table;

/* `tables` ends with one that has no flags. `arguments` is a tail of argv, from argv[1] or later.
 * Moves the operands to its front, and sets `*count` to their number. Returns 0, or an exit status
 * after printing why. */
int cli_parse(const cli_table *tables, unsigned command, const char *command_name, int *count,
              char **arguments);

/* Whether cli_parse() has met the flag `name`. */
bool cli_was_given(const char *name);

void cli_print_flags(const cli_table *tables, unsigned command);

/* The value of the flag `name` as it could be typed, to be freed; "" for a switch that is on. NULL
 * if the target is zero or, for FLAG_REAL, negative. Not for shards, seeds or repeated flags. */
char *cli_flag_value(const cli_table *tables, const char *name);

/* The reverse, which prints nothing and returns non-zero for a wrong value. */
int cli_set_flag(const cli_table *tables, const char *name, const char *value);

/* Whether `word` is among the arguments before any "--". */
bool cli_has_word(char **arguments, const char *word);

/* How many edits apart two words are, if they are close enough for one to be a slip; else -1. */
int cli_slip_distance(const char *typed, const char *known);

#endif
