#include "pipeline/sources/common/braces.h"

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/storage/path.h"

#include "lib/base/arith.h"

#define DIGITS "0123456789"

enum {
    MOST_DIGITS = 18,
    MOST_PATHS = 1 << 20
};

typedef struct brace_range {
    const char *start; /* the opening brace */
    const char *end;   /* after the closing one */
    int64_t first;
    int64_t count;
    int64_t step;
    int width;
} brace_range;

static bool parse_range(const char *brace, brace_range *range)
{
    const char *first = brace + 1;
    size_t first_digits = strspn(first, DIGITS);
    if (first_digits == 0 || first_digits > MOST_DIGITS ||
        strncmp(first + first_digits, "..", 2) != 0) {
        return false;
    }
    const char *last = first + first_digits + 2;
    size_t last_digits = strspn(last, DIGITS);
    if (last_digits == 0 || last_digits > MOST_DIGITS || last[last_digits] != '}') {
        return false;
    }
    bool is_padded = (*first == '0' && first_digits > 1) || (*last == '0' && last_digits > 1);
    int64_t from = strtoll(first, NULL, 10);
    int64_t to = strtoll(last, NULL, 10);
    *range = (brace_range){
        .start = brace,
        .end = last + last_digits + 1,
        .first = from,
        .count = llabs(to - from) + 1,
        .step = to < from ? -1 : 1,
        .width = is_padded ? (int)stki_max((int64_t)first_digits, (int64_t)last_digits) : 0,
    };
    return true;
}

static bool find_range(const char *text, brace_range *range)
{
    for (const char *brace = strchr(text, '{'); brace; brace = strchr(brace + 1, '{')) {
        if (parse_range(brace, range)) {
            return true;
        }
    }
    return false;
}

/* Writes path number `index` of `total`. No path is longer than its pattern. */
static void write_path(const char *pattern, int64_t index, int64_t total, char *path)
{
    for (brace_range range; find_range(pattern, &range); pattern = range.end) {
        total /= range.count;
        int64_t number = range.first + range.step * (index / total % range.count);
        path = mempcpy(path, pattern, (size_t)(range.start - pattern));
        path += sprintf(path, "%0*" PRId64, range.width, number);
    }
    stpcpy(path, pattern);
}

stk_status stki_expand_braces(const char *pattern, int64_t limit, stki_texts *paths,
                              stki_failure *failure)
{
    char path[PATH_MAX];
    if (strlen(pattern) >= sizeof path) {
        return stki_fail(failure, STK_E_INVALID, "the path %.200s... is too long", pattern);
    }
    int64_t total = 1;
    brace_range range;
    for (const char *rest = pattern; find_range(rest, &range); rest = range.end) {
        total = stki_multiply_capped(total, range.count);
    }
    if (total > 1 && total > limit - paths->count) {
        return stki_fail(failure, STK_E_INVALID, "%s stands for more than %" PRId64 " paths",
                         pattern, limit);
    }
    for (int64_t index = 0; index < total; index++) {
        write_path(pattern, index, total, path);
        STKI_TRY(stki_texts_add(paths, failure, "%s", path));
    }
    return STK_OK;
}

stk_status stki_expand_path(const char *pattern, stki_texts *paths, stki_failure *failure)
{
    if (strchr(pattern, '{') && stki_exists(pattern)) {
        return stki_texts_add(paths, failure, "%s", pattern);
    }
    return stki_expand_braces(pattern, MOST_PATHS, paths, failure);
}
