/* Labels that people typed. One stray label would become a class of its own and renumber all the
 * others, so it is made a bad record before the rule in labels.h sees it. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/element.h"
#include "lib/base/grow.h"
#include "lib/text/reader.h"
#include "pipeline/sources/common/spelling.h"
#include "pipeline/sources/labels/class_map.h"
#include "pipeline/sources/tables/records.h"

#define NOT_WHOLE "is not a whole number like the others; if it is a class, give a class map"

enum {
    LONGEST_LABEL = 1024,
    INTEGER_ROOM = 24,
    /* Beyond this, fractions seldom recur, and looking for each would take most of the time. */
    MANY_SPELLINGS = 4096,
    /* More distinct whole numbers than this, some of them negative, are a quantity. */
    MOST_SIGNED_CLASSES = 32,
    /* A class of one stands out only among classes that are this large on average. */
    USUAL_CLASS_SIZE = 8
};

typedef struct stki_spelling {
    /* NaN for a name. */
    double number;
    int64_t count;
    /* A commoner spelling of the same name, or STKI_NONE. */
    int32_t twin;
    /* From stki_labels_add(), or STKI_NONE. */
    int32_t label_id;
} spelling;

static stk_status keep_spelling(stki_records *records, stki_span text, double number,
                                stki_failure *failure)
{
    int32_t known = records->spellings.count;
    if (!STKI_RESERVE(records->spelling_facts, records->spelling_capacity, (size_t)known + 1)) {
        return stki_fail_memory(failure);
    }
    records->spelling_facts[known] =
        (spelling){.number = number, .twin = STKI_NONE, .label_id = STKI_NONE};
    int32_t *id = &records->items[records->count].label.spelling;
    bool is_target = known > MANY_SPELLINGS && !isnan(number) && !stki_number_is_whole(number);
    STKI_TRY((is_target ? stki_string_table_append : stki_string_table_add)(&records->spellings,
                                                                            text, id, failure));
    records->spelling_facts[*id].count++;
    return STK_OK;
}

static stk_status keep_name(stki_records *records, stki_span name, stki_failure *failure)
{
    if (stki_string_table_find(&records->spellings, name) >= 0) {
        return keep_spelling(records, name, NAN, failure);
    }
    const char *problem = name.size > LONGEST_LABEL   ? "is too long"
                          : !stki_utf8_is_valid(name) ? "is not in the file's encoding"
                                                      : NULL;
    for (size_t at = 0; at < name.size && !problem; at++) {
        problem = (uint8_t)name.data[at] < ' ' ? "holds a control character" : NULL;
    }
    if (problem) {
        return stki_fail(failure, STK_E_DATA, "the label \"%s\" %s", stki_excerpt_of(name).text,
                         problem);
    }
    stki_span composed;
    STKI_TRY(stki_spelling_compose(name, &composed, failure));
    stk_status status = keep_spelling(records, composed, NAN, failure);
    free((void *)composed.data);
    return status;
}

stk_status stki_records_label(stki_records *records, stki_span label, stki_number_style style,
                              stki_failure *failure)
{
    const stk_classes *given = records->opts->classes;
    if (records->labels_are_names ||
        (given && stki_classes_find_text(given, label.data, label.size) >= 0)) {
        return keep_spelling(records, label, NAN, failure);
    }
    int32_t known = records->spellings.count <= MANY_SPELLINGS
                        ? stki_string_table_find(&records->spellings, label)
                        : STKI_NONE;
    /* Another file may write its fractions with another mark. */
    if (known >= 0 && (isnan(records->spelling_facts[known].number) ||
                       stki_number_is_whole(records->spelling_facts[known].number))) {
        records->items[records->count].label.spelling = known;
        records->spelling_facts[known].count++;
        return STK_OK;
    }
    double number;
    if (stki_number_parse(label, style, &number) && fabs(number) <= FLT_MAX) {
        /* The rule for labels knows nothing of decimal commas or thousands marks. */
        char plain[INTEGER_ROOM];
        if (stki_number_is_whole(number)) {
            snprintf(plain, sizeof plain, "%" PRId64, (int64_t)number);
            label = stki_span_of(plain);
        }
        return keep_spelling(records, label, number, failure);
    }
    if (label.size == 0) {
        return stki_fail(failure, STK_E_DATA, "the label is empty");
    }
    if (stki_is_missing_value(label) || stki_number_readings(label, &number)) {
        float unused;
        const char *problem = stki_number_parse_f32(label, style, &unused);
        return stki_fail(failure, STK_E_DATA, "the label \"%s\" %s", stki_excerpt_of(label).text,
                         problem ? problem : "is too large");
    }
    return keep_name(records, label, failure);
}

static stk_status find_twins(stki_records *records, stki_failure *failure)
{
    spelling *facts = records->spelling_facts;
    int32_t count = records->spellings.count;
    int32_t *commonest = malloc((size_t)count * sizeof *commonest);
    stki_string_table keys = {0};
    stk_status status = commonest ? STK_OK : stki_fail_memory(failure);
    /* `twin` holds the key at first. */
    for (int32_t id = 0; id < count && status == STK_OK; id++) {
        int32_t new_key = keys.count;
        int32_t *key = &facts[id].twin;
        if (isnan(facts[id].number)) {
            status = stki_spelling_key(&keys, stki_string_table_at(&records->spellings, id), key,
                                       failure);
        }
        if (*key != STKI_NONE &&
            (*key == new_key || facts[id].count > facts[commonest[*key]].count)) {
            commonest[*key] = id;
        }
    }
    for (int32_t id = 0; id < count && status == STK_OK; id++) {
        int32_t key = facts[id].twin;
        facts[id].twin = key != STKI_NONE && commonest[key] != id ? commonest[key] : STKI_NONE;
    }
    stki_string_table_free(&keys);
    free(commonest);
    return status;
}

typedef struct label_census {
    int64_t numbers;
    int64_t names;
    int32_t lone_labels;
    /* The first of each, or STKI_NONE. -1 does not count as negative. */
    int32_t fraction;
    int32_t negative;
    int64_t fractions;
} label_census;

static label_census take_census(const stki_records *records)
{
    label_census census = {.fraction = STKI_NONE, .negative = STKI_NONE};
    for (int32_t id = records->spellings.count - 1; id >= 0; id--) {
        const spelling *facts = &records->spelling_facts[id];
        census.lone_labels += facts->count == 1;
        if (isnan(facts->number)) {
            census.names += facts->count;
        } else {
            census.numbers += facts->count;
            census.fraction = stki_number_is_whole(facts->number) ? census.fraction : id;
            census.fractions += stki_number_is_whole(facts->number) ? 0 : facts->count;
            census.negative = facts->number < 0 && facts->number != -1 ? id : census.negative;
        }
    }
    return census;
}

static stk_status check_label(const stki_records *records, const label_census *census,
                              const stki_record *record, stki_failure *failure)
{
    const spelling *facts = &records->spelling_facts[record->label.spelling];
    bool is_name = isnan(facts->number);
    const char *problem = NULL;
    if (records->is_regression) {
        problem = is_name ? "is not a number" : NULL;
    } else if (census->numbers > census->names) {
        bool may_be_score = !is_name && records->expects_classes && !records->opts->label_dtype;
        if (is_name || !stki_number_is_whole(facts->number)) {
            problem = may_be_score ? NOT_WHOLE "; if the labels are scores, pass --label-dtype f32"
                                   : NOT_WHOLE;
        }
    } else if (record == records->items && records->may_start_with_header && is_name &&
               facts->count == 1 && census->lone_labels == 1 &&
               census->names >= (int64_t)records->spellings.count * USUAL_CLASS_SIZE) {
        problem = "occurs only in the first row; if that is a header, name the label's column "
                  "with --label-column, and if not, give a class map";
    }
    if (!problem && facts->twin == STKI_NONE) {
        return STK_OK;
    }
    stki_excerpt label =
        stki_excerpt_of(stki_string_table_at(&records->spellings, record->label.spelling));
    if (problem) {
        return stki_fail(failure, STK_E_DATA, "the label \"%s\" %s", label.text, problem);
    }
    return stki_fail(
        failure, STK_E_DATA,
        "the label \"%s\" is spelt \"%s\" elsewhere; if they are two classes, give a class map",
        label.text, stki_excerpt_of(stki_string_table_at(&records->spellings, facts->twin)).text);
}

/* A label that shows them to be targets, or STKI_NONE. */
static int32_t find_target(const stki_records *records, const label_census *census)
{
    const stk_files_opts *opts = records->opts;
    if (census->numbers <= census->names || opts->classes || opts->label_dtype ||
        opts->labels_as_stored || opts->labels_from_one || opts->fields) {
        return STKI_NONE;
    }
    if (records->expects_classes) {
        return census->fractions * 2 > census->numbers ? census->fraction : STKI_NONE;
    }
    if (census->fraction != STKI_NONE || records->spellings.count <= MOST_SIGNED_CLASSES) {
        return census->fraction;
    }
    return census->negative != STKI_NONE || opts->minus_one != STK_MINUS_ONE_CLASS
               ? census->negative
               : stki_string_table_find(&records->spellings, stki_span_of("-1"));
}

bool stki_records_have_targets(const stki_records *records)
{
    label_census census = take_census(records);
    return stki_dtype_is_real(records->opts->label_dtype) ||
           find_target(records, &census) != STKI_NONE;
}

/* Spoils the records whose labels do not fit with the rest, and sets `is_regression`. */
static stk_status vet_labels(stki_records *records, stki_failure *failure)
{
    label_census census = take_census(records);
    int32_t target = find_target(records, &census);
    records->is_regression = stki_dtype_is_real(records->opts->label_dtype) || target != STKI_NONE;
    if (records->opts->classes || records->labels_are_names || records->spellings.count == 0) {
        return STK_OK;
    }
    if (target != STKI_NONE) {
        STKI_TRY(stki_texts_add(
            &records->notes, failure,
            "the labels are f32 targets, not classes, because of values such as %s",
            stki_excerpt_of(stki_string_table_at(&records->spellings, target)).text));
    }
    if (records->is_regression && census.names == 0) {
        return STK_OK;
    }
    STKI_TRY(find_twins(records, failure));
    for (stki_record *record = records->items; record < records->items + records->count; record++) {
        if (record->cause == STKI_NONE &&
            check_label(records, &census, record, failure) != STK_OK) {
            STKI_TRY(stki_records_spoil(records, record, failure));
        }
    }
    return STK_OK;
}

static stk_status number_classes(stki_records *records, stki_failure *failure)
{
    stki_record *end = records->items + (records->has_labels ? records->count : 0);
    if (!records->labels) {
        records->labels = stki_labels_new(records->opts->classes, records->labels_are_names);
    }
    if (!records->labels) {
        return stki_fail_memory(failure);
    }
    for (stki_record *record = records->items; record < end; record++) {
        if (record->cause != STKI_NONE) {
            continue;
        }
        int32_t *id = &records->spelling_facts[record->label.spelling].label_id;
        stki_span text = stki_string_table_at(&records->spellings, record->label.spelling);
        if (*id == STKI_NONE &&
            stki_labels_add(records->labels, text.data, text.size, id, failure) != STK_OK) {
            return stki_fail_at_line(failure, records->paths.items[record->file], record->line);
        }
        record->label.spelling = *id;
    }
    stki_label_rule rule = stki_label_rule_of(records->opts);
    rule.may_be_targets = !records->opts->label_dtype && !records->opts->fields;
    if (stki_labels_finish_by(records->labels, rule, failure) != STK_OK) {
        return stki_fail_at_line(failure, records->paths.items[0], 0);
    }
    if (stki_fields_have(&records->fields, STKI_TYPE_MULTI)) {
        STKI_TRY(stki_labels_need_map(records->labels, failure));
    }
    if (stki_labels_are_absent(stki_labels_remark(records->labels)) && !records->opts->fields) {
        records->has_labels = false;
        return STK_OK;
    }
    for (stki_record *record = records->items; record < end; record++) {
        if (record->cause == STKI_NONE) {
            record->label.number = stki_labels_value(records->labels, record->label.spelling);
        }
        if (record->cause == STKI_NONE && record->label.number < 0) {
            stki_failure_set(failure, STK_E_DATA, 0, STKI_UNLABELLED);
            STKI_TRY(stki_records_spoil(records, record, failure));
        }
    }
    return STK_OK;
}

static stk_status store_targets(stki_records *records, stki_failure *failure)
{
    const stk_dtype dtype = records->opts->label_dtype ? records->opts->label_dtype : STK_F32;
    records->target_dtype = dtype;
    for (stki_record *record = records->items; record < records->items + records->count; record++) {
        if (record->cause != STKI_NONE) {
            continue;
        }
        double number = records->spelling_facts[record->label.spelling].number;
        if (!stki_element_store(&record->label, 0, dtype, number)) {
            stki_failure_set(failure, STK_E_DATA, 0, "the label %g is too large for %s", number,
                             stk_dtype_name(dtype));
            STKI_TRY(stki_records_spoil(records, record, failure));
        }
    }
    return STK_OK;
}

const stk_classes *stki_records_classes(const stki_records *records)
{
    bool has_classes = records->has_labels || records->fields.are_named;
    return records->labels && has_classes ? stki_labels_classes(records->labels) : NULL;
}

stk_status stki_records_finish_labels(stki_records *records, stki_failure *failure)
{
    const stk_files_opts *opts = records->opts;
    if (!records->has_labels && !records->labels) {
        return opts->classes ? stki_fail(failure, STK_E_INVALID,
                                         "a class map was given, but %s has no labels",
                                         records->paths.items[0])
                             : STK_OK;
    }
    if (stki_dtype_is_real(opts->label_dtype) && (opts->classes || records->labels_are_names)) {
        return stki_fail(failure, STK_E_INVALID, "label_dtype is %s, but the labels are classes",
                         stk_dtype_name(opts->label_dtype));
    }
    STKI_TRY(vet_labels(records, failure));
    STKI_TRY((records->is_regression ? store_targets : number_classes)(records, failure));
    stki_string_table_free(&records->spellings);
    free(records->spelling_facts);
    records->spelling_facts = NULL;
    return STK_OK;
}
