#include "pipeline/sources/labels/labels.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arena.h"
#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/base/hash_table.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/labels/class_map.h"

enum {
    LONGEST_QUOTE = 200,
    INTEGER_ROOM = 24,
    NO_LABEL = -1,
    /* Ratings run from -3 to 3 at most. Other negative labels are more likely quantities. */
    LOWEST_ON_SCALE = -3,
    /* A folder with a higher number is called after a date or the like. */
    MOST_NUMBERED_CLASSES = 1 << 20
};

/* One distinct text. */
typedef struct spelling {
    long double number;
    const char *text;
    size_t length;
    int64_t value;
    bool is_number;
} spelling;

struct stki_labels {
    stki_arena arena;
    spelling *spellings;
    size_t count;
    size_t capacity;
    stki_hash_table ids;
    stk_classes *classes;
    bool are_names;
    stki_label_remark remark;
};

static bool is_integer(long double number)
{
    return number >= -0x1p63L && number < 0x1p63L && number == (long double)(int64_t)number;
}

static int quoted_length(size_t length)
{
    return length < LONGEST_QUOTE ? (int)length : LONGEST_QUOTE;
}

static stk_status refuse_class(const stk_classes *given, const char *text, size_t length,
                               long double number, stki_failure *failure)
{
    int32_t first = stki_classes_first_place(given);
    int64_t count = stk_classes_count(given);
    if (first != STKI_BY_NAME && !isnan(number)) {
        return stki_fail(failure, STK_E_DATA,
                         "the label %.*s is no place in the class map, whose places are %" PRId32
                         " to %" PRId64 "%s",
                         quoted_length(length), text, first, first + count - 1,
                         number == count ? "; if the labels count from 1, pass --labels-from-one"
                                         : "");
    }
    bool may_be_place = is_integer(number) && number >= 0 && number <= count;
    return stki_fail(failure, STK_E_DATA, "the class \"%.*s\" is not in the given class map%s",
                     quoted_length(length), text,
                     !may_be_place    ? ""
                     : number < count ? "; if the labels are places in it, counted from 0, pass "
                                        "--labels-as-places"
                                      : "; if the labels are places in it, counted from 1, pass "
                                        "--labels-from-one");
}

/* NaN if it is none. */
static long double number_of(const char *text, size_t length)
{
    long double number;
    return stki_label_number(text, length, &number) ? number : NAN;
}

/* A -1 that the map lacks gives NO_LABEL. */
static stk_status look_up(const stk_classes *given, const char *text, size_t length, bool is_name,
                          int64_t *label, stki_failure *failure)
{
    *label = stki_classes_find_text(given, text, length);
    if (*label >= 0 && stki_classes_first_place(given) == STKI_BY_NAME) {
        return STK_OK;
    }
    long double number = is_name ? NAN : number_of(text, length);
    *label = isnan(number) ? *label : stki_classes_find_number(given, number);
    return *label >= 0 || number == NO_LABEL ? STK_OK
                                             : refuse_class(given, text, length, number, failure);
}

stki_label_rule stki_label_rule_of(const stk_files_opts *opts)
{
    return (stki_label_rule){opts->minus_one, opts->labels_from_one != 0,
                             .is_as_stored = opts->labels_as_stored != 0};
}

stk_status stki_label_parse(const stk_classes *given, const char *text, size_t length,
                            int64_t *label, stki_failure *failure)
{
    if (length == 0) {
        return stki_fail(failure, STK_E_DATA, "the label is empty");
    }
    if (given) {
        STKI_TRY(look_up(given, text, length, false, label, failure));
        return *label >= 0 ? STK_OK : stki_fail(failure, STK_E_DATA, STKI_UNLABELLED);
    }
    long double number = number_of(text, length);
    if (number == NO_LABEL) {
        return stki_fail(failure, STK_E_DATA, STKI_UNLABELLED ", or in a pipe give a class map");
    }
    if (number < 0 || !is_integer(number)) {
        return stki_fail(failure, STK_E_DATA,
                         "the label \"%.*s\" is not a whole number from 0; give a class map",
                         quoted_length(length), text);
    }
    *label = (int64_t)number;
    return STK_OK;
}

stk_status stki_label_from_integer(const stk_classes *given, int64_t stored, int64_t *label,
                                   stki_failure *failure)
{
    *label = given ? stki_classes_find_number(given, stored) : stored;
    if (*label >= 0) {
        return STK_OK;
    }
    char text[INTEGER_ROOM];
    int length = snprintf(text, sizeof text, "%" PRId64, stored);
    return stki_label_parse(given, text, (size_t)length, label, failure);
}

stki_labels *stki_labels_new(const stk_classes *given, bool are_names)
{
    stki_labels *labels = calloc(1, sizeof *labels);
    if (!labels) {
        return NULL;
    }
    labels->are_names = are_names;
    labels->classes = given ? stki_classes_copy(given) : NULL;
    if (given && !labels->classes) {
        free(labels);
        return NULL;
    }
    return labels;
}

void stki_labels_free(stki_labels *labels)
{
    if (labels) {
        stk_classes_free(labels->classes);
        stki_arena_free(&labels->arena);
        free(labels->spellings);
        free(labels->ids.slots);
        free(labels);
    }
}

static stki_hash_cursor search(const stki_labels *labels, const char *text, size_t length)
{
    stki_hash_cursor cursor = {.hash = (uint32_t)stki_fingerprint_bytes(0, text, length)};
    while (stki_hash_next(&labels->ids, &cursor)) {
        const spelling *known = &labels->spellings[cursor.id];
        if (known->length == length && memcmp(known->text, text, length) == 0) {
            break;
        }
    }
    return cursor;
}

static stk_status add_spelling(stki_labels *labels, const char *text, size_t length,
                               const stki_hash_cursor *place, stki_failure *failure)
{
    if (memchr(text, 0, length)) {
        return stki_fail(failure, STK_E_DATA, "the label holds a zero byte");
    }
    spelling added = {.length = length};
    if (labels->classes) {
        STKI_TRY(look_up(labels->classes, text, length, labels->are_names, &added.value, failure));
    }
    char *copy = stki_arena_zeroed(&labels->arena, length + 1, 1);
    if (!copy || !STKI_RESERVE(labels->spellings, labels->capacity, labels->count + 1) ||
        !stki_hash_put(&labels->ids, place, labels->count)) {
        return stki_fail_memory(failure);
    }
    added.text = memcpy(copy, text, length);
    added.is_number = !labels->are_names && stki_label_number(text, length, &added.number);
    labels->spellings[labels->count++] = added;
    return STK_OK;
}

stk_status stki_labels_add(stki_labels *labels, const char *text, size_t length, int32_t *id,
                           stki_failure *failure)
{
    if (length == 0) {
        return stki_fail(failure, STK_E_DATA, "the label is empty");
    }
    stki_hash_cursor found = search(labels, text, length);
    if (found.id < 0) {
        STKI_TRY(add_spelling(labels, text, length, &found, failure));
        found.id = (int32_t)labels->count - 1;
    }
    *id = found.id;
    return STK_OK;
}

stk_status stki_labels_add_lines(stki_labels *labels, const char *lines, stki_failure *failure)
{
    for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
        length = strcspn(lines, "\n");
        STKI_TRY(length ? stki_labels_add(labels, lines, length, &(int32_t){0}, failure) : STK_OK);
    }
    return STK_OK;
}

stk_status stki_labels_add_integer(stki_labels *labels, int64_t label, int32_t *id,
                                   stki_failure *failure)
{
    char text[INTEGER_ROOM];
    int length = snprintf(text, sizeof text, "%" PRId64, label);
    return stki_labels_add(labels, text, (size_t)length, id, failure);
}

static int compare_by_bytes(const void *left, const void *right)
{
    return strcmp((*(spelling *const *)left)->text, (*(spelling *const *)right)->text);
}

/* Numbers come first. */
static int compare_by_value(const void *left_address, const void *right_address)
{
    const spelling *left = *(spelling *const *)left_address;
    const spelling *right = *(spelling *const *)right_address;
    if (left->is_number != right->is_number) {
        return left->is_number ? -1 : 1;
    }
    if (left->is_number && left->number != right->number) {
        return left->number < right->number ? -1 : 1;
    }
    return strcmp(left->text, right->text);
}

/* Gives the spellings of each number one text. In `sorted`, they are neighbours. */
static bool unify_numbers(stki_labels *labels, spelling **sorted, size_t count,
                          bool are_all_numbers)
{
    for (size_t index = 0; index < count && sorted[index]->is_number; index++) {
        spelling *label = sorted[index];
        if (index > 0 && sorted[index - 1]->number == label->number) {
            label->text = sorted[index - 1]->text;
        } else if (are_all_numbers && is_integer(label->number)) {
            label->text = stki_arena_format(&labels->arena, "%" PRId64, (int64_t)label->number);
            if (!label->text) {
                return false;
            }
        }
    }
    return true;
}

static stk_status number_classes(stki_labels *labels, stki_failure *failure)
{
    spelling **sorted = stki_arena_zeroed(&labels->arena, labels->count, sizeof *sorted);
    const char **names = stki_arena_zeroed(&labels->arena, labels->count, sizeof *names);
    if (!sorted || !names) {
        return stki_fail_memory(failure);
    }
    size_t count = 0;
    for (spelling *label = labels->spellings; label < labels->spellings + labels->count; label++) {
        if (label->value != NO_LABEL) {
            sorted[count++] = label;
        }
    }
    qsort(sorted, count, sizeof *sorted, compare_by_value);
    bool are_all_numbers = count > 0 && sorted[count - 1]->is_number;
    if (!unify_numbers(labels, sorted, count, are_all_numbers)) {
        return stki_fail_memory(failure);
    }
    if (!are_all_numbers) {
        qsort(sorted, count, sizeof *sorted, compare_by_bytes);
    }
    int64_t class_count = 0;
    for (size_t index = 0; index < count; index++) {
        if (index == 0 || sorted[index]->text != sorted[index - 1]->text) {
            names[class_count++] = sorted[index]->text;
        }
        sorted[index]->value = class_count - 1;
    }
    return stki_classes_new(names, class_count, &labels->classes, failure);
}

/* A map of `count` numbers from `first` on. */
static stk_status number_from(int64_t first, int64_t count, stk_classes **numbers,
                              stki_failure *failure)
{
    stki_arena arena = {0};
    const char **names = stki_arena_zeroed(&arena, (size_t)count, sizeof *names);
    for (int64_t label = 0; names && label < count; label++) {
        names[label] = stki_arena_format(&arena, "%" PRId64, first + label);
        names = names[label] ? names : NULL;
    }
    stk_status status =
        names ? stki_classes_new(names, count, numbers, failure) : stki_fail_memory(failure);
    stki_arena_free(&arena);
    return status;
}

/* The labels apart from -1. */
typedef struct census {
    bool has_minus_one;
    /* Names, and numbers that are not whole. */
    bool has_others;
    /* The spellings of whole numbers, and their range. */
    int64_t wholes;
    long double lowest;
    long double highest;
} census;

static bool is_minus_one(const spelling *label)
{
    return label->is_number && label->number == NO_LABEL;
}

static census take_census(const stki_labels *labels)
{
    census found = {.lowest = INFINITY, .highest = -INFINITY};
    for (size_t id = 0; id < labels->count; id++) {
        const spelling *label = &labels->spellings[id];
        if (is_minus_one(label)) {
            /* A map that lists it has made it a class. */
            found.has_minus_one |= !labels->classes || label->value == NO_LABEL;
        } else if (label->is_number && is_integer(label->number)) {
            found.wholes++;
            found.lowest = fminl(found.lowest, label->number);
            found.highest = fmaxl(found.highest, label->number);
        } else {
            found.has_others = true;
        }
    }
    return found;
}

/* Whether -1, which some sample has, means "no label". */
static bool means_no_label(const census *found, stki_label_rule rule, bool knows_classes)
{
    if (rule.minus_one) {
        return rule.minus_one == STK_MINUS_ONE_UNLABELLED;
    }
    if (knows_classes) {
        return found->has_others || found->lowest != 1 || found->highest != 1;
    }
    return !found->has_others && found->lowest >= 0 && (found->wholes == 0 || found->highest > 1);
}

static stk_status set_minus_one_aside(stki_labels *labels, census *found, stki_label_rule rule,
                                      stki_failure *failure)
{
    bool knows_classes = labels->classes || rule.is_as_stored || rule.counts_from_one;
    if (!means_no_label(found, rule, knows_classes)) {
        return labels->classes
                   ? stki_fail(failure, STK_E_DATA,
                               "the class \"-1\" is not in the given class map; if it means that "
                               "there is no label, pass --minus-one unlabelled")
                   : STK_OK;
    }
    for (spelling *label = labels->spellings; label < labels->spellings + labels->count; label++) {
        label->value = is_minus_one(label) ? NO_LABEL : label->value;
    }
    bool is_guess = !knows_classes && !rule.minus_one;
    if (found->wholes > 0 || found->has_others) {
        labels->remark =
            is_guess ? STKI_REMARK_SOME_TAKEN_AS_UNLABELLED : STKI_REMARK_SOME_UNLABELLED;
    } else {
        labels->remark =
            is_guess ? STKI_REMARK_ALL_TAKEN_AS_UNLABELLED : STKI_REMARK_ALL_UNLABELLED;
    }
    found->has_minus_one = false;
    return STK_OK;
}

/* For labels that have been numbered anew. */
static stki_label_remark remark_on_classes(const stki_labels *labels, const census *found,
                                           stki_label_rule rule)
{
    if (found->has_minus_one && !rule.minus_one && found->lowest >= 0 &&
        (found->has_others || found->lowest == 0)) {
        return found->has_others ? STKI_REMARK_MINUS_ONE_AMONG_NAMES
                                 : STKI_REMARK_MINUS_ONE_ON_SCALE;
    }
    int64_t count = stk_classes_count(labels->classes);
    bool is_scale =
        count <= 2 || (found->lowest >= LOWEST_ON_SCALE && found->highest - found->lowest <= count);
    return rule.may_be_targets && !found->has_others && found->lowest < 0 && !is_scale
               ? STKI_REMARK_LIKE_TARGETS
               : labels->remark;
}

/* The classes are called "1", "2" and so on, so that their names are the labels as stored. */
static stk_status number_from_one(stki_labels *labels, const census *found, stki_failure *failure)
{
    if (found->has_others || found->has_minus_one || found->lowest < 1 ||
        found->highest > MOST_NUMBERED_CLASSES) {
        return stki_fail(
            failure, STK_E_DATA,
            "labels_from_one is set, but the labels are not whole numbers from 1 to %d",
            MOST_NUMBERED_CLASSES);
    }
    return number_from(1, (int64_t)found->highest, &labels->classes, failure);
}

stk_status stki_labels_finish_by(stki_labels *labels, stki_label_rule rule, stki_failure *failure)
{
    census found = take_census(labels);
    STKI_TRY(found.has_minus_one ? set_minus_one_aside(labels, &found, rule, failure) : STK_OK);
    if (labels->classes || labels->count == 0 || stki_labels_are_absent(labels->remark)) {
        return STK_OK;
    }
    bool is_lowered = rule.counts_from_one && found.wholes > 0;
    if (is_lowered) {
        STKI_TRY(number_from_one(labels, &found, failure));
    } else if (found.has_others || found.has_minus_one || found.lowest < 0) {
        STKI_TRY(number_classes(labels, failure));
        labels->remark = remark_on_classes(labels, &found, rule);
        return STK_OK;
    } else if (found.lowest == 1 && found.highest > 1 && !labels->remark && !rule.is_as_stored) {
        labels->remark = STKI_REMARK_START_AT_ONE;
    }
    for (spelling *label = labels->spellings; label < labels->spellings + labels->count; label++) {
        label->value = label->value == NO_LABEL ? NO_LABEL : (int64_t)label->number - is_lowered;
    }
    return STK_OK;
}

stk_status stki_labels_finish(stki_labels *labels, stki_failure *failure)
{
    return stki_labels_finish_by(labels, (stki_label_rule){0}, failure);
}

stki_label_remark stki_labels_remark(const stki_labels *labels)
{
    return labels ? labels->remark : STKI_REMARK_NONE;
}

int64_t stki_labels_value(const stki_labels *labels, int32_t id)
{
    return labels->spellings[id].value;
}

const stk_classes *stki_labels_classes(const stki_labels *labels)
{
    return labels->classes;
}

stk_status stki_classes_as_numbers(const stk_classes *named, const char *path,
                                   stk_classes **numbers, stki_failure *failure)
{
    int64_t count = 0;
    for (int64_t index = 0; index < stk_classes_count(named); index++) {
        const char *name = stk_classes_name(named, index);
        int64_t label;
        if (stki_label_parse(NULL, name, strlen(name), &label, failure) != STK_OK ||
            label >= MOST_NUMBERED_CLASSES) {
            return stki_fail(failure, STK_E_DATA,
                             "%s has the class \"%.*s\", where labels are numbers used as stored",
                             path, quoted_length(strlen(name)), name);
        }
        count = label < count ? count : label + 1;
    }
    return number_from(0, count, numbers, failure);
}

stk_status stki_labels_need_map(stki_labels *labels, stki_failure *failure)
{
    if (labels->classes || labels->count == 0) {
        return STK_OK;
    }
    int64_t largest = 0;
    for (size_t id = 0; id < labels->count; id++) {
        largest = stki_max(largest, labels->spellings[id].value);
    }
    return largest < MOST_NUMBERED_CLASSES ? number_from(0, largest + 1, &labels->classes, failure)
                                           : number_classes(labels, failure);
}

uint64_t stki_classes_fingerprint(const stk_classes *classes, uint64_t hash)
{
    int64_t count = stk_classes_count(classes);
    hash = stki_combine(hash, (uint64_t)count);
    for (int64_t label = 0; label < count; label++) {
        hash = stki_combine_text(hash, stk_classes_name(classes, label));
    }
    return hash;
}

uint64_t stki_places_fingerprint(const stk_classes *classes, uint64_t hash)
{
    int32_t first = stki_classes_first_place(classes);
    for (int64_t label = 0; first != STKI_BY_NAME && label < stk_classes_count(classes); label++) {
        /* Places that are also the names change nothing. */
        const char *name = stk_classes_name(classes, label);
        if (number_of(name, strlen(name)) != first + label) {
            return stki_combine(hash, (uint64_t)first);
        }
    }
    return hash;
}

uint64_t stki_labels_fingerprint(const stki_labels *labels, uint64_t hash)
{
    return stki_classes_fingerprint(labels->classes, hash);
}
