/* Turns the labels that a file spells out into numbers, by one rule for every format:
 * - with a class map given, a label is its place in that map, and one that it lacks is an error;
 * - else, labels that are declared to be names are sorted by bytes, and numbered from 0;
 * - else, whole numbers from 0 are used as stored;
 * - else, the distinct labels are sorted, by value if all are numbers and by bytes if not, and
 *   numbered from 0. Spellings of one number ("1", "+1", "1.0") are one class. */
#ifndef STOKER_PIPELINE_SOURCES_LABELS_LABELS_H
#define STOKER_PIPELINE_SOURCES_LABELS_LABELS_H

#include <stdbool.h>

#include <stoker/classes.h>

#include "lib/base/error.h"

typedef struct stki_labels stki_labels;

/* `given` may be NULL, and is copied. `are_names` is for folder and file names. NULL with no
 * memory. */
stki_labels *stki_labels_new(const stk_classes *given, bool are_names);
void stki_labels_free(stki_labels *labels);

/* Notes a label. Equal texts get one `*id`, and ids count from 0. A label that the given map lacks
 * is STK_E_DATA, as is an empty one; the caller adds the file and line. */
stk_status stki_labels_add(stki_labels *labels, const char *text, size_t length, int32_t *id,
                           stki_failure *failure);

/* The same for each line that is not empty. */
stk_status stki_labels_add_lines(stki_labels *labels, const char *lines, stki_failure *failure);

/* The same for a label that is stored as an integer. */
stk_status stki_labels_add_integer(stki_labels *labels, int64_t label, int32_t *id,
                                   stki_failure *failure);

/* Applies the rule, once all labels are in. The rest may then be called, from any thread. */
stk_status stki_labels_finish(stki_labels *labels, stki_failure *failure);

/* After that: makes a map even if the labels are used as stored, with "0" as 0 and so on. */
stk_status stki_labels_need_map(stki_labels *labels, stki_failure *failure);

int64_t stki_labels_value(const stki_labels *labels, int32_t id);

/* NULL if the labels are used as stored. */
const stk_classes *stki_labels_classes(const stki_labels *labels);

/* Adds the numbering to a fingerprint. */
uint64_t stki_labels_fingerprint(const stki_labels *labels, uint64_t hash);

/* For a stream, whose labels are not known in advance: the place in `given`, or with no map a whole
 * number from 0. Anything else is STK_E_DATA, with advice to give a class map. */
stk_status stki_label_parse(const stk_classes *given, const char *text, size_t length,
                            int64_t *label, stki_failure *failure);
stk_status stki_label_from_integer(const stk_classes *given, int64_t stored, int64_t *label,
                                   stki_failure *failure);

/* Adds a map, or that there is none, to a fingerprint. */
uint64_t stki_classes_fingerprint(const stk_classes *classes, uint64_t hash);

/* A map in which "0" is 0 and so on, up to the largest name in `named`. Fails, naming `path`, if
 * one of those is no whole number from 0. */
stk_status stki_classes_as_numbers(const stk_classes *named, const char *path,
                                   stk_classes **numbers, stki_failure *failure);

/* NULL with no memory. */
stk_classes *stki_classes_copy(const stk_classes *classes);

#endif
