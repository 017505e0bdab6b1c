#include "pipeline/sources/labels/labels.h"

#include <inttypes.h>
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
};

static bool is_integer(long double number)
{
    return number >= -0x1p63L && number < 0x1p63L && number == (long double)(int64_t)number;
}

static int quoted_length(size_t length)
{
    return length < LONGEST_QUOTE ? (int)length : LONGEST_QUOTE;
}

static stk_status look_up(const stk_classes *given, const char *text, size_t length, bool is_name,
                          int64_t *label, stki_failure *failure)
{
    long double number;
    *label = stki_classes_find_text(given, text, length);
    if (*label < 0 && !is_name && stki_label_number(text, length, &number)) {
        *label = stki_classes_find_number(given, number);
    }
    if (*label < 0) {
        return stki_fail(failure, STK_E_DATA, "the class \"%.*s\" is not in the given class map",
                         quoted_length(length), text);
    }
    return STK_OK;
}

stk_status stki_label_parse(const stk_classes *given, const char *text, size_t length,
                            int64_t *label, stki_failure *failure)
{
    if (length == 0) {
        return stki_fail(failure, STK_E_DATA, "the label is empty");
    }
    if (given) {
        return look_up(given, text, length, false, label, failure);
    }
    long double number;
    if (!stki_label_number(text, length, &number) || number < 0 || !is_integer(number)) {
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
static bool unify_numbers(stki_labels *labels, spelling **sorted, bool are_all_numbers)
{
    for (size_t index = 0; index < labels->count && sorted[index]->is_number; index++) {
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
    for (size_t id = 0; id < labels->count; id++) {
        sorted[id] = &labels->spellings[id];
    }
    qsort(sorted, labels->count, sizeof *sorted, compare_by_value);
    bool are_all_numbers = sorted[labels->count - 1]->is_number;
    if (!unify_numbers(labels, sorted, are_all_numbers)) {
        return stki_fail_memory(failure);
    }
    if (!are_all_numbers) {
        qsort(sorted, labels->count, sizeof *sorted, compare_by_bytes);
    }
    int64_t class_count = 0;
    for (size_t index = 0; index < labels->count; index++) {
        if (index == 0 || sorted[index]->text != sorted[index - 1]->text) {
            names[class_count++] = sorted[index]->text;
        }
        sorted[index]->value = class_count - 1;
    }
    return stki_classes_new(names, class_count, &labels->classes, failure);
}

stk_status stki_labels_finish(stki_labels *labels, stki_failure *failure)
{
    if (labels->classes) {
        return STK_OK;
    }
    for (size_t id = 0; id < labels->count; id++) {
        spelling *label = &labels->spellings[id];
        if (!label->is_number || label->number < 0 || !is_integer(label->number)) {
            return number_classes(labels, failure);
        }
        label->value = (int64_t)label->number;
    }
    return STK_OK;
}

int64_t stki_labels_value(const stki_labels *labels, int32_t id)
{
    return labels->spellings[id].value;
}

const stk_classes *stki_labels_classes(const stki_labels *labels)
{
    return labels->classes;
}

static stk_status number_up_to(int64_t count, stk_classes **numbers, stki_failure *failure)
{
    stki_arena arena = {0};
    const char **names = stki_arena_zeroed(&arena, (size_t)count, sizeof *names);
    for (int64_t label = 0; names && label < count; label++) {
        names[label] = stki_arena_format(&arena, "%" PRId64, label);
        names = names[label] ? names : NULL;
    }
    stk_status status =
        names ? stki_classes_new(names, count, numbers, failure) : stki_fail_memory(failure);
    stki_arena_free(&arena);
    return status;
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
    return number_up_to(count, numbers, failure);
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
    return largest < MOST_NUMBERED_CLASSES ? number_up_to(largest + 1, &labels->classes, failure)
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

uint64_t stki_labels_fingerprint(const stki_labels *labels, uint64_t hash)
{
    return stki_classes_fingerprint(labels->classes, hash);
}
