/* Talking to a person: messages, colour, progress, and text that cannot take over a terminal. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_TERMINAL_H
#define STOKER_BENCH_PROGRAMS_COMMON_TERMINAL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "lib/wording/figures.h"

#define CLI_PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

enum {
    EXIT_USAGE = 2,
    EXIT_INTERRUPTED = 130
};

/* One line on standard error. They return the exit status that goes with them. */
int cli_fail(const char *format, ...) CLI_PRINTF(1);
int cli_fail_usage(const char *format, ...) CLI_PRINTF(1);

/* Says nothing, and returns false, if it has given this warning before. */
bool cli_warn(const char *format, ...) CLI_PRINTF(1);

/* The same for what a flag such as --on-bad skip has allowed, which --strict lets pass. */
bool cli_warn_as_asked(const char *format, ...) CLI_PRINTF(1);

/* For --strict. From then on, the second fails if there has been a warning. Call it before work
 * starts; the end of the program does too. */
void cli_be_strict(void);
int cli_check_warnings(void);

/* The warnings so far, from index 0, with NULL past the last. */
const char *cli_warning(size_t index);

/* A line of advice that follows an error. */
void cli_hint(const char *format, ...) CLI_PRINTF(1);

typedef enum cli_message_kind {
    MESSAGE_ERROR,
    MESSAGE_WARNING,
    MESSAGE_HINT
} cli_message_kind;

/* From now on `take`, unless it is NULL, is offered each of those lines. It returns false to have
 * the line printed as usual. */
void cli_divert(bool (*take)(cli_message_kind kind, const char *message));

/* A program that has no memory ends, with a message. */
void *cli_need(void *memory);

/* Writes control characters, and bytes that are not UTF-8, as \xNN. Returns how many
 * characters that made. */
int cli_put_escaped(const char *text, FILE *stream);

/* How wide a report may be: the terminal's width, within what reads well. */
int cli_columns(void);

typedef enum cli_style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_YELLOW,
    STYLE_GREEN
} cli_style;

/* The escape sequence, or "" where colour is not wanted. */
const char *cli_styled(FILE *stream, cli_style style);

/* The programs' names for what they share with the library's page. */
typedef stki_figure cli_text;
#define cli_count stki_say_count
#define cli_counted stki_say_counted
#define cli_bytes stki_say_bytes
#define cli_duration stki_say_duration

cli_text cli_bar(double share);

/* Whether it is time to redraw the progress line, which is only ever so on a terminal. */
bool cli_progress_due(double now);
/* `share` is negative if it is not known. */
void cli_progress(double share, double elapsed, const char *format, ...) CLI_PRINTF(3);
void cli_progress_clear(void);

/* From now on, a first Ctrl-C or SIGTERM only sets the flag. */
void cli_catch_interrupts(void);
bool cli_is_interrupted(void);

/* Sets that flag, for a signal that another process has had. */
void cli_interrupt(void);

#endif
