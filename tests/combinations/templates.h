/* What random pipelines are made of. A template is a list of stages without its brackets, with '
 * for ", and with these to fill in:
 *
 *   <3..9>     a whole number
 *   <a|b>      one of the choices, which may hold further ones
 *   $NAME      a field that is there, of the kind NAME; one kind means one field in a template
 *   $new       a name, which may be free
 *   $each(x)   x for each number of $dense, with commas between
 *   $all(x)    x for each sample
 *   $paint     any template that changes values, on $pixels
 *
 * The library refuses many of them, and then another is drawn. */
#ifndef STOKER_TESTS_COMBINATIONS_TEMPLATES_H
#define STOKER_TESTS_COMBINATIONS_TEMPLATES_H

#include "lib/base/random.h"
#include "tests/combinations/scratch.h"

/* Each ends with NULL. */
extern const char *const opening_templates[];
extern const char *const packing_templates[];
extern const char *const pixel_templates[];
extern const char *const field_templates[];
extern const char *const order_templates[];

enum {
    OUTLINES = 4
};

/* Starts of pipelines, which have paths of their own in the library and are seldom drawn. */
extern const char *const outline_templates[OUTLINES];

/* NULL if `dataset`, which may be NULL too, has no field that it needs. */
json_t *fill_template(const char *template, const stk_dataset *dataset, stki_random *random);

const char *any_template(const char *const *templates, stki_random *random);

#endif
