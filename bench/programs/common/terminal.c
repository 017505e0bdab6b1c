#include "bench/programs/common/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <stoker/files.h>

enum {
    MESSAGE_SIZE = 16384,
    PROGRESS_SIZE = 256,
    BAR_WIDTH = 20,
    SHORTEST_BAR = 5,
    FEWEST_COLUMNS = 80,
    MOST_COLUMNS = 100
};

static const double PROGRESS_PERIOD = 0.1;

static bool (*take_message)(cli_message_kind kind, const char *message);
static char **warnings;
static size_t warning_count;
static bool is_strict;
static bool has_warned;
static bool is_progress_shown;
static volatile sig_atomic_t is_interrupted;

static bool is_terminal(FILE *stream)
{
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *cli_styled(FILE *stream, cli_style style)
{
    static const char *const sequences[] = {"\033[0m",    "\033[1m",    "\033[2m",
                                            "\033[1;31m", "\033[1;33m", "\033[1;32m"};
    const char *no_color = getenv("NO_COLOR");
    return is_terminal(stream) && !(no_color && *no_color) ? sequences[style] : "";
}

int cli_put_escaped(const char *text, FILE *stream)
{
    int written = 0;
    while (*text) {
        int length = stki_printable_length(text);
        if (length > 0) {
            written += fwrite(text, (size_t)length, 1, stream) > 0;
        } else {
            written += fprintf(stream, "\\x%02x", (unsigned char)*text);
        }
        text += length > 0 ? length : 1;
    }
    return written;
}

int cli_columns(void)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    return window.ws_col < FEWEST_COLUMNS ? FEWEST_COLUMNS
           : window.ws_col > MOST_COLUMNS ? MOST_COLUMNS
                                          : window.ws_col;
}

void cli_divert(bool (*take)(cli_message_kind kind, const char *message))
{
    take_message = take;
}

static void say(cli_message_kind kind, const char *message)
{
    if (take_message && take_message(kind, message)) {
        return;
    }
    cli_progress_clear();
    /* In one write, so that the lines of ranks that share the stream do not mingle. */
    char *line = NULL;
    size_t size = 0;
    FILE *draft = open_memstream(&line, &size);
    FILE *stream = draft ? draft : stderr;
    if (kind != MESSAGE_HINT) {
        bool is_error = kind == MESSAGE_ERROR;
        fprintf(stream, "%s: %s%s:%s ", program_invocation_short_name,
                cli_styled(stderr, is_error ? STYLE_RED : STYLE_YELLOW),
                is_error ? "error" : "warning", cli_styled(stderr, STYLE_PLAIN));
    }
    cli_put_escaped(message, stream);
    fputc('\n', stream);
    if (draft && fclose(draft) == 0) {
        fwrite(line, 1, size, stderr);
    }
    free(line);
}

/* Declares `message`, and formats the function's variable arguments into it. */
#define FORMAT(message, format)                                                                    \
    char message[MESSAGE_SIZE];                                                                    \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(message, sizeof(message), format, arguments);                                        \
    va_end(arguments)

int cli_fail(const char *format, ...)
{
    FORMAT(message, format);
    say(MESSAGE_ERROR, message);
    return EXIT_FAILURE;
}

int cli_fail_usage(const char *format, ...)
{
    FORMAT(message, format);
    say(MESSAGE_ERROR, message);
    cli_hint("Try '%s --help'.", program_invocation_short_name);
    return EXIT_USAGE;
}

static bool warn_once(const char *message)
{
    for (size_t index = 0; index < warning_count; index++) {
        if (strcmp(warnings[index], message) == 0) {
            return false;
        }
    }
    warnings = cli_need(reallocarray((void *)warnings, warning_count + 1, sizeof *warnings));
    warnings[warning_count++] = cli_need(strdup(message));
    say(MESSAGE_WARNING, message);
    return true;
}

bool cli_warn(const char *format, ...)
{
    FORMAT(message, format);
    has_warned = true;
    return warn_once(message);
}

bool cli_warn_as_asked(const char *format, ...)
{
    FORMAT(message, format);
    return warn_once(message);
}

void cli_be_strict(void)
{
    is_strict = true;
}

int cli_check_warnings(void)
{
    return is_strict && has_warned ? cli_fail("--strict allows no warning") : 0;
}

const char *cli_warning(size_t index)
{
    return index < warning_count ? warnings[index] : NULL;
}

void cli_hint(const char *format, ...)
{
    FORMAT(message, format);
    say(MESSAGE_HINT, message);
}

void *cli_need(void *memory)
{
    if (!memory) {
        cli_divert(NULL);
        _exit(cli_fail("out of memory"));
    }
    return memory;
}

cli_text cli_bar(double share)
{
    cli_text result = {""};
    for (int index = 0; index < BAR_WIDTH; index++) {
        result.text[index] = index + 0.5 <= share * BAR_WIDTH ? '#' : '.';
    }
    return result;
}

bool cli_progress_due(double now)
{
    static double next_time;
    if (now < next_time) {
        return false;
    }
    next_time = now + PROGRESS_PERIOD;
    return is_terminal(stderr);
}

void cli_progress(double share, double elapsed, const char *format, ...)
{
    char text[PROGRESS_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (share > 0) {
        size_t length = strlen(text);
        snprintf(text + length, sizeof text - length, "  %.0f s left",
                 elapsed * (1 - share) / share);
    }
    /* A line that wraps could not be drawn over. The bar is the first thing to give way. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int room = window.ws_col > 0 ? window.ws_col - 1 : PROGRESS_SIZE;
    int bar_room = room - (int)(strlen(text) + strlen("[] 100%  "));
    int bar_width = bar_room < BAR_WIDTH ? bar_room : BAR_WIDTH;
    char line[2 * PROGRESS_SIZE] = "";
    if (share >= 0 && bar_width >= SHORTEST_BAR) {
        snprintf(line, sizeof line, "[%.*s] ", bar_width,
                 cli_bar(share * bar_width / BAR_WIDTH).text);
    }
    size_t length = strlen(line);
    if (share >= 0) {
        snprintf(line + length, sizeof line - length, "%3.0f%%  %s", 100 * share, text);
    }
    fprintf(stderr, "\r%.*s\033[K", room, share >= 0 ? line : text);
    is_progress_shown = true;
}

void cli_progress_clear(void)
{
    if (is_progress_shown) {
        fputs("\r\033[K", stderr);
    }
    is_progress_shown = false;
}

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    is_interrupted = 1;
}

/* A mapped file was cut short under a worker. Any other fault ends the program as usual. */
static void recover(int signal_number, siginfo_t *fault, void *context)
{
    (void)context;
    if (fault->si_code <= 0 || !stk_recover_from_fault(fault->si_addr)) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}

void cli_catch_interrupts(void)
{
#ifdef __SANITIZE_THREAD__
    /* gcc 12's ThreadSanitizer makes a thread's table of pending signals when the thread first
     * blocks, and drops a signal that comes meanwhile. So block once before any can come. */
    nanosleep(&(struct timespec){0}, NULL);
#endif
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
    const struct sigaction action = {.sa_handler = note_interrupt,
                                     .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

void cli_interrupt(void)
{
    is_interrupted = 1;
}

bool cli_is_interrupted(void)
{
    return is_interrupted;
}
