/* What the rule for labels needs from a class map. */
#ifndef STOKER_PIPELINE_SOURCES_LABELS_CLASS_MAP_H
#define STOKER_PIPELINE_SOURCES_LABELS_CLASS_MAP_H

#include <stdbool.h>

#include <stoker/classes.h>

#include "lib/base/error.h"

/* A decimal number such as "-1", "+1" or "2.5e0", in any locale. A long double holds every i64. */
bool stki_label_number(const char *text, size_t length, long double *number);

stk_status stki_classes_new(const char *const *names, int64_t count, stk_classes **classes,
                            stki_failure *failure);

/* The label of the name, or of a name that spells the number; else -1. */
int64_t stki_classes_find_text(const stk_classes *classes, const char *text, size_t length);
int64_t stki_classes_find_number(const stk_classes *classes, long double number);

/* See stki_classes_with_places(). */
int32_t stki_classes_first_place(const stk_classes *classes);

#endif
