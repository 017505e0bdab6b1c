#include "pipeline/sources/labels/class_map.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arena.h"
#include "pipeline/sources/labels/labels.h"

enum {
    LONGEST_NUMBER = 63
};

typedef struct named_class {
    const char *name;
    size_t length;
    int64_t label;
} named_class;

typedef struct numbered_class {
    long double number;
    int64_t label;
} numbered_class;

struct stk_classes {
    stki_arena arena;
    int64_t count;
    const char **names;
    named_class *by_name;
    numbered_class *by_number;
    size_t number_count;
    int32_t first_place;
};

bool stki_label_number(const char *text, size_t length, long double *number)
{
    char digits[LONGEST_NUMBER + 1];
    if (length == 0 || length > LONGEST_NUMBER) {
        return false;
    }
    memcpy(digits, text, length);
    digits[length] = '\0';
    /* strtold() would also take spaces, "inf", "nan" and hexadecimal. */
    if (strspn(digits, "0123456789+-.eE") != length) {
        return false;
    }
    /* The "C" locale is built in, so this neither allocates nor fails. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;
    *number = strtold_l(digits, &end, plain);
    freelocale(plain);
    return end == digits + length && isfinite(*number);
}

static int compare_names(const void *left_class, const void *right_class)
{
    const named_class *left = left_class;
    const named_class *right = right_class;
    size_t shared = left->length < right->length ? left->length : right->length;
    int order = memcmp(left->name, right->name, shared);
    return order != 0 ? order : (left->length > right->length) - (left->length < right->length);
}

static int compare_numbers(const void *left_class, const void *right_class)
{
    const numbered_class *left = left_class;
    const numbered_class *right = right_class;
    return (left->number > right->number) - (left->number < right->number);
}

static stk_status fill(stk_classes *classes, const char *const *names, stki_failure *failure)
{
    size_t count = (size_t)classes->count;
    classes->names = stki_arena_zeroed(&classes->arena, count, sizeof *classes->names);
    classes->by_name = stki_arena_zeroed(&classes->arena, count, sizeof *classes->by_name);
    classes->by_number = stki_arena_zeroed(&classes->arena, count, sizeof *classes->by_number);
    if (!classes->names || !classes->by_name || !classes->by_number) {
        return stki_fail_memory(failure);
    }
    for (int64_t label = 0; label < classes->count; label++) {
        if (!names[label] || !*names[label]) {
            return stki_fail(failure, STK_E_INVALID, "class %" PRId64 " has no name", label);
        }
        const char *name = stki_arena_text(&classes->arena, names[label]);
        if (!name) {
            return stki_fail_memory(failure);
        }
        classes->names[label] = name;
        classes->by_name[label] = (named_class){name, strlen(name), label};
        long double number;
        if (stki_label_number(name, strlen(name), &number)) {
            classes->by_number[classes->number_count++] = (numbered_class){number, label};
        }
    }
    qsort(classes->by_name, count, sizeof *classes->by_name, compare_names);
    qsort(classes->by_number, classes->number_count, sizeof *classes->by_number, compare_numbers);
    for (size_t index = 1; index < count; index++) {
        if (compare_names(&classes->by_name[index - 1], &classes->by_name[index]) == 0) {
            return stki_fail(failure, STK_E_INVALID, "the class \"%s\" is named twice",
                             classes->by_name[index].name);
        }
    }
    return STK_OK;
}

stk_status stki_classes_new(const char *const *names, int64_t count, stk_classes **classes,
                            stki_failure *failure)
{
    *classes = NULL;
    if (!names || count <= 0) {
        return stki_fail(failure, STK_E_INVALID, "a class map needs at least one name");
    }
    stk_classes *made = calloc(1, sizeof *made);
    if (!made) {
        return stki_fail_memory(failure);
    }
    made->count = count;
    made->first_place = STKI_BY_NAME;
    stk_status status = fill(made, names, failure);
    if (status != STK_OK) {
        stk_classes_free(made);
        return status;
    }
    *classes = made;
    return STK_OK;
}

stk_classes *stki_classes_with_places(const stk_classes *classes, int32_t first)
{
    stki_failure failure;
    stk_classes *copy;
    if (stki_classes_new(classes->names, classes->count, &copy, &failure) == STK_OK) {
        copy->first_place = first;
    }
    return copy;
}

stk_classes *stki_classes_copy(const stk_classes *classes)
{
    return stki_classes_with_places(classes, classes->first_place);
}

int32_t stki_classes_first_place(const stk_classes *classes)
{
    return classes ? classes->first_place : STKI_BY_NAME;
}

int64_t stki_classes_find_text(const stk_classes *classes, const char *text, size_t length)
{
    const named_class *found = bsearch(&(named_class){text, length, 0}, classes->by_name,
                                       (size_t)classes->count, sizeof *found, compare_names);
    return found ? found->label : -1;
}

int64_t stki_classes_find_number(const stk_classes *classes, long double number)
{
    if (classes->first_place != STKI_BY_NAME) {
        long double place = number - classes->first_place;
        return place >= 0 && place < classes->count && place == floorl(place) ? (int64_t)place : -1;
    }
    const numbered_class *first = classes->by_number;
    const numbered_class *found = bsearch(&(numbered_class){number, 0}, first,
                                          classes->number_count, sizeof *found, compare_numbers);
    if (!found) {
        return -1;
    }
    /* A map with both "1" and "01" cannot say which of them "1.0" means. */
    bool is_ambiguous = (found > first && found[-1].number == number) ||
                        (found + 1 < first + classes->number_count && found[1].number == number);
    return is_ambiguous ? -1 : found->label;
}

stk_status stk_classes_create(const char *const *names, int64_t count, stk_classes **classes,
                              stk_error **error)
{
    stki_failure failure;
    stk_status status = classes ? stki_classes_new(names, count, classes, &failure)
                                : stki_fail(&failure, STK_E_INVALID, "`classes` is NULL");
    return stki_error_hand_over(status, &failure, error);
}

int64_t stk_classes_count(const stk_classes *classes)
{
    return classes ? classes->count : 0;
}

const char *stk_classes_name(const stk_classes *classes, int64_t label)
{
    return label >= 0 && label < stk_classes_count(classes) ? classes->names[label] : NULL;
}

int64_t stk_classes_find(const stk_classes *classes, const char *name)
{
    return classes && name ? stki_classes_find_text(classes, name, strlen(name)) : -1;
}

void stk_classes_free(stk_classes *classes)
{
    if (classes) {
        stki_arena_free(&classes->arena);
        free(classes);
    }
}
