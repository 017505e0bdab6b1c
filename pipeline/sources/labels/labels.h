/* Turns the labels that a file spells out into numbers, by one rule for every format:
 * - with a class map given, a label is its place in that map, and one that it lacks is an error;
 * - else, labels that are declared to be names are sorted by bytes, and numbered from 0;
 * - else, whole numbers from 0 are used as stored;
 * - else, the distinct labels are sorted, by value if all are numbers and by bytes if not, and
 *   numbered from 0. Spellings of one number ("1", "+1", "1.0") are one class.
 * Before that, -1 is set aside where it means "no label". docs/formats.md says where that is. */
#ifndef STOKER_PIPELINE_SOURCES_LABELS_LABELS_H
#define STOKER_PIPELINE_SOURCES_LABELS_LABELS_H

#include <stdbool.h>

#include <stoker/files.h>

#include "lib/base/error.h"

/* The cause of a bad sample. */
#define STKI_UNLABELLED                                                                            \
    "the label is -1, which means that there is none; if it is a class, pass --minus-one class"

typedef struct stki_labels stki_labels;

/* What the options say about labels that are numbers. Zeros leave it to the values. */
typedef struct stki_label_rule {
    int32_t minus_one;
    bool counts_from_one;
    bool is_as_stored;
    /* `label_dtype` is unset, and the format could deliver targets. */
    bool may_be_targets;
} stki_label_rule;

stki_label_rule stki_label_rule_of(const stk_files_opts *opts);

/* Whether the rule makes a class map, so that a stream must see all its labels first. */
static inline bool stki_label_rule_needs_all(stki_label_rule rule)
{
    return rule.counts_from_one || rule.minus_one == STK_MINUS_ONE_CLASS;
}

/* What a person should be told of the labels. */
typedef enum stki_label_remark {
    STKI_REMARK_NONE,
    STKI_REMARK_SOME_UNLABELLED,
    STKI_REMARK_SOME_TAKEN_AS_UNLABELLED,
    STKI_REMARK_ALL_UNLABELLED,
    STKI_REMARK_ALL_TAKEN_AS_UNLABELLED,
    STKI_REMARK_MINUS_ONE_ON_SCALE,
    STKI_REMARK_MINUS_ONE_AMONG_NAMES,
    STKI_REMARK_LIKE_TARGETS,
    STKI_REMARK_START_AT_ONE
} stki_label_remark;

/* Whether no sample has a label, so that the source should have no such field. */
static inline bool stki_labels_are_absent(stki_label_remark remark)
{
    return remark == STKI_REMARK_ALL_UNLABELLED || remark == STKI_REMARK_ALL_TAKEN_AS_UNLABELLED;
}

/* Gives a source that was just made the note or the warning. Consumes `source`, which may have
 * failed. */
STK_USE stk_dataset *stki_ds_remark_on_labels(stk_dataset *source, stki_label_remark remark,
                                              const char *path);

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
stk_status stki_labels_finish_by(stki_labels *labels, stki_label_rule rule, stki_failure *failure);

/* STKI_REMARK_NONE for NULL. */
stki_label_remark stki_labels_remark(const stki_labels *labels);

/* After that: makes a map even if the labels are used as stored, with "0" as 0 and so on. */
stk_status stki_labels_need_map(stki_labels *labels, stki_failure *failure);

/* -1 if it means "no label". */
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

/* For a source that does not hash each label: adds that they are places in the map, if so. */
uint64_t stki_places_fingerprint(const stk_classes *classes, uint64_t hash);

/* A map in which "0" is 0 and so on, up to the largest name in `named`. Fails, naming `path`, if
 * one of those is no whole number from 0. */
stk_status stki_classes_as_numbers(const stk_classes *named, const char *path,
                                   stk_classes **numbers, stki_failure *failure);

/* NULL with no memory. */
stk_classes *stki_classes_copy(const stk_classes *classes);

/* The same, but a number that is looked up in the copy is a place in it, counted from `first`. With
 * STKI_BY_NAME it is a name, as usual. */
enum {
    STKI_BY_NAME = -1
};
stk_classes *stki_classes_with_places(const stk_classes *classes, int32_t first);

#endif
