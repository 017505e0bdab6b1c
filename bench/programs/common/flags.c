#include "bench/programs/common/flags.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <stoker/files.h>

#include "bench/programs/common/terminal.h"

enum {
    LONGEST_WORD = 40,
    HELP_COLUMN = 30
};

static const char **given_names;
static size_t given_count;

static int smaller(int left, int right)
{
    return left < right ? left : right;
}

int cli_slip_distance(const char *typed, const char *known)
{
    int typed_length = (int)strnlen(typed, LONGEST_WORD);
    int known_length = (int)strnlen(known, LONGEST_WORD);
    int costs[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (int row = 0; row <= typed_length; row++) {
        for (int column = 0; column <= known_length; column++) {
            int *cost = &costs[row][column];
            if (row == 0 || column == 0) {
                *cost = row + column;
                continue;
            }
            *cost = smaller(costs[row - 1][column], costs[row][column - 1]) + 1;
            *cost =
                smaller(*cost, costs[row - 1][column - 1] + (typed[row - 1] != known[column - 1]));
            if (row > 1 && column > 1 && typed[row - 1] == known[column - 2] &&
                typed[row - 2] == known[column - 1]) {
                *cost = smaller(*cost, costs[row - 2][column - 2] + 1);
            }
        }
    }
    int distance = costs[typed_length][known_length];
    int shared = smaller(typed_length, known_length);
    bool is_prefix = shared > 4 && strncmp(typed, known, (size_t)shared) == 0;
    return is_prefix || distance <= 1 + (shared > 6) ? distance : -1;
}

/* Reads digits, and nothing else that strtoull() would take. NULL if there are none or too many. */
static const char *read_whole(const char *text, uint64_t largest, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && errno == 0 && *number <= largest ? end : NULL;
}

static bool parse_whole(const char *text, uint64_t smallest, uint64_t largest, void *target)
{
    uint64_t number;
    const char *end = read_whole(text, largest, &number);
    memcpy(target, &number, sizeof number);
    return end && !*end && number >= smallest;
}

static bool parse_choice(const char *text, const char *choices, int *target)
{
    for (*target = 1; *choices; ++*target) {
        size_t length = strcspn(choices, "|");
        if (strlen(text) == length && strncasecmp(text, choices, length) == 0) {
            return true;
        }
        choices += length + (choices[length] == '|');
    }
    return false;
}

/* As in coreutils: K and KiB are 1024, and KB is 1000. */
static bool parse_size(const char *text, int64_t *target)
{
    static const char prefixes[] = "KMGT";
    char *end;
    double size = strtod(text, &end);
    const char *prefix = *end ? strchr(prefixes, toupper((unsigned char)*end)) : NULL;
    end += prefix != NULL;
    bool is_decimal = strcasecmp(end, "B") == 0;
    if (prefix) {
        size *= pow(is_decimal ? 1000 : 1024, (double)(prefix - prefixes + 1));
    }
    if (!(size >= 1 && size < 0x1p62) ||
        (*end && !is_decimal && !(prefix && strcasecmp(end, "iB") == 0))) {
        return false;
    }
    *target = (int64_t)size;
    return true;
}

static bool parse_real(const char *text, double *target)
{
    char *end;
    *target = strtod(text, &end);
    return end != text && !*end && isfinite(*target) && *target >= 0;
}

static bool parse_numbers(const char *text, cli_numbers *target)
{
    for (target->count = 0; target->count < CLI_MOST_NUMBERS;) {
        char *end;
        float number = target->values[target->count++] = strtof(text, &end);
        if (end == text || !isfinite(number) || (*end && *end != ',')) {
            return false;
        }
        if (!*end) {
            return true;
        }
        text = end + 1;
    }
    return false;
}

static bool parse_shard(const char *text, cli_shard *target)
{
    uint64_t index;
    const char *slash = read_whole(text, INT32_MAX, &index);
    target->index = (int64_t)index;
    return slash && *slash == '/' && parse_whole(slash + 1, index + 1, INT32_MAX, &target->count);
}

static bool add_text(const char *text, cli_texts *target)
{
    if (!*text || target->count == CLI_MOST_TEXTS) {
        return false;
    }
    target->items[target->count++] = text;
    return true;
}

/* Returns NULL, or what was expected. */
static const char *parse_value(const cli_flag *flag, const char *text, void *target)
{
    bool offers_auto = strstr(flag->value, "auto") != NULL;
    bool offers_none = strstr(flag->value, "none") != NULL;
    switch (flag->kind) {
    case FLAG_CHOICE:
        return parse_choice(text, flag->value, target) ? NULL : flag->value;
    case FLAG_TEXTS:
        return add_text(text, target) ? NULL : "a value, at most 256 times";
    case FLAG_NATURAL:
        return parse_whole(text, 0, INT64_MAX, target) ? NULL : "a whole number";
    case FLAG_POSITIVE:
        if (offers_auto && strcmp(text, "auto") == 0) {
            *(int64_t *)target = 0;
            return NULL;
        }
        if (offers_none && (strcmp(text, "none") == 0 || strcmp(text, "0") == 0)) {
            *(int64_t *)target = -1;
            return NULL;
        }
        return parse_whole(text, 1, INT32_MAX, target) ? NULL
               : offers_none                           ? "a whole number, auto or none"
               : offers_auto                           ? "a whole number from 1, or auto"
                                                       : "a whole number from 1 to 2147483647";
    case FLAG_SEED:
        return parse_whole(text, 0, UINT64_MAX, target) ? NULL : "a whole number";
    case FLAG_SIZE:
        return parse_size(text, target) ? NULL : "a size such as 512M or 2G";
    case FLAG_REAL:
        return parse_real(text, target) ? NULL : "a number that is not negative";
    case FLAG_NUMBERS:
        return parse_numbers(text, target) ? NULL : "numbers with commas between";
    case FLAG_SHARD:
        return parse_shard(text, target) ? NULL : "I/N with I from 0 to N-1";
    default:
        *(const char **)target = text;
        return *text ? NULL : "a value";
    }
}

static bool applies(const cli_flag *flag, unsigned command)
{
    return flag->commands == 0 || (flag->commands & command);
}

static int fail_unknown(const cli_table *tables, unsigned command, const char *name)
{
    const char *closest = NULL;
    int least = -1;
    for (; tables->flags; tables++) {
        for (const cli_flag *flag = tables->flags; flag->help; flag++) {
            int distance =
                flag->name && applies(flag, command) ? cli_slip_distance(name, flag->name) : -1;
            if (distance >= 0 && (!closest || distance < least)) {
                closest = flag->name;
                least = distance;
            }
        }
    }
    return closest ? cli_fail_usage("unknown flag %s; did you mean %s?", name, closest)
                   : cli_fail_usage("unknown flag %s", name);
}

static const cli_flag *find_flag(const cli_table *tables, const char *name, void **target)
{
    for (; tables->flags; tables++) {
        for (const cli_flag *flag = tables->flags; flag->help; flag++) {
            if (flag->name && strcmp(flag->name, name) == 0) {
                *target = (char *)tables->targets + flag->offset;
                return flag;
            }
        }
    }
    return NULL;
}

/* Takes the flag that getopt_long() found in `word`. Its name must be whole: an abbreviation would
 * stop working when a later flag began the same way. */
/* A URL's secrets must not reach a report. */
static char *concealed(const char *word)
{
    return cli_need((void *)stk_conceal_url(word));
}

static int take_flag(const cli_table *tables, unsigned command, const char *command_name,
                     char *word)
{
    const char *name = strsep(&word, "=");
    const char *value = word ? word : optarg;
    void *target;
    const cli_flag *flag = find_flag(tables, strcmp(name, "--output") == 0 ? "-o" : name, &target);
    if (!flag) {
        return fail_unknown(tables, command, name);
    }
    if (!applies(flag, command)) {
        return cli_fail_usage("%s does not take %s", command_name, name);
    }
    given_names = cli_need(reallocarray((void *)given_names, given_count + 1, sizeof *given_names));
    given_names[given_count++] = flag->name;
    if (flag->kind == FLAG_SWITCH) {
        *(bool *)target = true;
        return value ? cli_fail_usage("%s takes no value", name) : 0;
    }
    if (!word && (!value || strncmp(value, "--", 2) == 0)) {
        return cli_fail_usage("%s needs a value: %s", name, flag->value);
    }
    value = concealed(value);
    const char *expected = parse_value(flag, value, target);
    return expected ? cli_fail_usage("%s needs %s, not '%s'", name, expected, value) : 0;
}

static struct option *long_options(const cli_table *tables)
{
    struct option *options = cli_need(calloc(2, sizeof *options));
    size_t count = 0;
    options[count++] = (struct option){.name = "output", .has_arg = required_argument};
    for (; tables->flags; tables++) {
        for (const cli_flag *flag = tables->flags; flag->help; flag++) {
            if (flag->name && flag->name[1] == '-') {
                options = cli_need(reallocarray(options, count + 2, sizeof *options));
                options[count++] =
                    (struct option){.name = flag->name + 2, .has_arg = flag->kind != FLAG_SWITCH};
                options[count] = (struct option){0};
            }
        }
    }
    return options;
}

int cli_parse(const cli_table *tables, unsigned command, const char *command_name, int *count,
              char **arguments)
{
    char **words = arguments - 1;
    int total = 1;
    while (words[total]) {
        total++;
    }
    struct option *options = long_options(tables);
    int status = 0;
    *count = optind = 0;
    /* With "-:", operands come back in order as 1, whatever the environment, and nothing is
     * printed. */
    for (int at = 1, found;
         !status && (found = getopt_long(total, words, "-:o:", options, NULL)) != -1; at = optind) {
        if (found == 1) {
            arguments[(*count)++] = concealed(optarg);
        } else {
            status = take_flag(tables, command, command_name, words[at]);
        }
    }
    while (!status && optind < total) {
        arguments[(*count)++] = concealed(words[optind++]);
    }
    free(options);
    return status;
}

bool cli_was_given(const char *name)
{
    for (size_t index = 0; index < given_count; index++) {
        if (strcmp(given_names[index], name) == 0) {
            return true;
        }
    }
    return false;
}

void cli_print_flags(const cli_table *tables, unsigned command)
{
    for (; tables->flags; tables++) {
        for (const cli_flag *flag = tables->flags; flag->help; flag++) {
            if (!applies(flag, command)) {
                continue;
            }
            if (flag->kind == FLAG_HEADING) {
                printf("\n%s%s%s\n", cli_styled(stdout, STYLE_BOLD), flag->help,
                       cli_styled(stdout, STYLE_PLAIN));
                continue;
            }
            int used = printf("  %s %s", flag->name, flag->value ? flag->value : "");
            printf("%s%*s%s\n", used < HELP_COLUMN ? "" : "\n",
                   used < HELP_COLUMN ? HELP_COLUMN - used : HELP_COLUMN, "", flag->help);
        }
    }
}

static void write_value(const cli_flag *flag, const void *target, FILE *stream)
{
    const cli_numbers *numbers = target;
    const char *choice = flag->value;
    switch (flag->kind) {
    case FLAG_SWITCH:
        break;
    case FLAG_TEXT:
        fputs(*(const char *const *)target, stream);
        break;
    case FLAG_CHOICE:
        for (int passed = 1; passed < *(const int *)target; passed++) {
            choice += strcspn(choice, "|") + 1;
        }
        fwrite(choice, 1, strcspn(choice, "|"), stream);
        break;
    case FLAG_REAL:
        fprintf(stream, "%.17g", *(const double *)target);
        break;
    case FLAG_NUMBERS:
        for (int index = 0; index < numbers->count; index++) {
            fprintf(stream, "%s%.9g", index > 0 ? "," : "", numbers->values[index]);
        }
        break;
    default:
        fprintf(stream, "%" PRId64, *(const int64_t *)target);
    }
}

static bool is_set(cli_kind kind, const void *target)
{
    switch (kind) {
    case FLAG_SWITCH:
        return *(const bool *)target;
    case FLAG_TEXT:
        return *(const char *const *)target != NULL;
    case FLAG_CHOICE:
        return *(const int *)target != 0;
    case FLAG_REAL:
        return *(const double *)target >= 0;
    case FLAG_NUMBERS:
        return ((const cli_numbers *)target)->count > 0;
    default:
        return *(const int64_t *)target != 0;
    }
}

char *cli_flag_value(const cli_table *tables, const char *name)
{
    void *target;
    const cli_flag *flag = find_flag(tables, name, &target);
    if (!flag || !is_set(flag->kind, target)) {
        return NULL;
    }
    char *text = NULL;
    size_t size;
    FILE *stream = cli_need(open_memstream(&text, &size));
    write_value(flag, target, stream);
    fclose(stream);
    return cli_need(text);
}

int cli_set_flag(const cli_table *tables, const char *name, const char *value)
{
    void *target;
    const cli_flag *flag = find_flag(tables, name, &target);
    if (flag && flag->kind == FLAG_SWITCH) {
        *(bool *)target = true;
        return 0;
    }
    return !flag || parse_value(flag, value, target) != NULL;
}

bool cli_has_word(char **arguments, const char *word)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
        if (strcmp(*arguments, word) == 0) {
            return true;
        }
    }
    return false;
}
