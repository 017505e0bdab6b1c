#include "pipeline/spec/nearest.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/arith.h"

enum {
    LONGEST_NAME = 64 /* the rest of a longer one is not compared */
};

/* Levenshtein's distance, whatever the case, one row of the table at a time. */
static size_t edit_distance(const char *left, const char *right)
{
    int64_t row[LONGEST_NAME + 1];
    size_t rows = strnlen(left, LONGEST_NAME);
    size_t columns = strnlen(right, LONGEST_NAME);
    for (size_t column = 0; column <= columns; column++) {
        row[column] = (int64_t)column;
    }
    for (size_t line = 0; line < rows; line++) {
        int64_t diagonal = row[0]++;
        for (size_t column = 0; column < columns; column++) {
            bool differs =
                tolower((unsigned char)left[line]) != tolower((unsigned char)right[column]);
            int64_t replaced = diagonal + differs;
            diagonal = row[column + 1];
            row[column + 1] = stki_min(replaced, stki_min(row[column], diagonal) + 1);
        }
    }
    return (size_t)row[columns];
}

void stki_nearest_offer(stki_nearest *nearest, const char *name)
{
    size_t distance = edit_distance(nearest->given, name);
    /* "flip" is nearer to "random_flip" than to "skip", though that takes fewer edits. */
    bool is_part = strlen(nearest->given) > 2 && strcasestr(name, nearest->given);
    distance = is_part ? distance : distance * LONGEST_NAME;
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = name;
        nearest->distance = distance;
    }
}
