/* The reference interpreter of pipeline files: docs/semantics.md and docs/tokens.md as plain serial
 * functions from whole lists to whole lists. It shares only the hash and the permutation with the
 * executor. The library reads each data set for it once, in order, and runs each stage on pixels or
 * text for it alone, on one sample at a time. */
#ifndef STOKER_TESTS_COMBINATIONS_REFERENCE_H
#define STOKER_TESTS_COMBINATIONS_REFERENCE_H

#include "lib/base/random.h"
#include "tests/combinations/sample.h"

enum {
    MOST_PARTS = 4,
    MOST_ZIPS = 8,
    /* No bad record has this number. */
    NO_FAILURE = -2
};

/* A stage, with all that comes before it. */
typedef struct node {
    const char *name;
    json_t *stage;
    json_t *governed; /* of with_probability or one_of: the list of its stages, and then itself */
    /* The input comes first. A zip has its sides here, and is a source. */
    struct node *parts[MOST_PARTS];
    int part_count;
    int first_source;
    int source_count;
    int sides[MOST_ZIPS]; /* on which side of each zip it lies, from the outermost */
    int zip_depth;
    struct reference *owner;

    /* Made when first needed. */
    struct records *records;
    struct list *side_orders[2];
    struct lone_stage *lone_stages;
} node;

typedef struct reference {
    uint64_t seed;
    json_t *datasets; /* the addresses of those to release */
    /* An endless pack got no token, which the library takes a million documents to conclude. */
    bool is_barren;
} reference;

typedef struct position {
    int source;
    int64_t record;
    int64_t stored; /* beneath a zip, the record of that side; otherwise the same */
    uint64_t pass;
    bool is_padding;
    bool is_passed_over; /* by a skip that counts samples */
    const struct list *replacements;
    const struct outcome *row; /* of a pack */
} position;

typedef enum ending {
    ENDS,
    FAILS,
    /* The interpreter stops here: the list is endless, or the docs leave open what comes next. */
    GOES_ON
} ending;

typedef struct list {
    position *items;
    int64_t count;
    ending ending;
    int64_t failure; /* the record, if it fails */
} list;

/* What a position has become at some stage. */
typedef struct outcome {
    sample sample;
    const char *bad; /* " RECORD" for each sample that was skipped or replaced */
    int64_t failure;
    bool is_hole;
    bool is_unknown;
} outcome;

/* Every record of a source of files. */
typedef struct records {
    outcome *items;
    int64_t count;
} records;

/* Writes what the stages deliver, as far as the docs define it. False for a barren pipeline. */
bool reference_run(const json_t *stages, uint64_t seed, int64_t first_epoch, transcript *target);

/* ---- reference_tree.c ---- */

node *parse_stages(reference *owner, const json_t *stages);

static inline bool is(const node *link, const char *name)
{
    return is_same(link->name, name);
}

/* NULL for a source. */
node *input_of(const node *link);

/* The stages of that name before `link`, in all its parts. */
uint64_t count_earlier(const node *link, const char *name);

bool has_holes(const node *link);
bool counts_survivors(const node *link);

/* ---- reference_order.c ---- */

bool changes_order(const node *link);
void add_position(list *target, position added);
list list_positions(node *link, uint64_t pass, bool is_outermost);
uint64_t order_key(const node *link, uint64_t salt);
int64_t permuted(uint64_t key, int64_t length, int64_t place);

/* ---- reference_samples.c ---- */

const records *records_of(node *source);

/* Takes the sample through the stages up to `link`. A replacement changes `at`. */
outcome evaluate(node *link, position *at);

/* ---- reference_fields.c ---- */

/* Runs a stage on fields. False if it is none that the interpreter knows. */
bool apply_known_stage(const node *link, const position *at, outcome *result);

double load_number(const array *given, int64_t index);
/* False if the type cannot hold it. */
bool store_number(array *target, int64_t index, double number);
/* A copy in another shape, whose new places get `fill`. */
array *padded_to(const array *given, const int64_t *shape, double fill);

/* ---- reference_pack.c ---- */

list pack_rows(node *pack, list documents, uint64_t pass);
void add_document_fields(const json_t *stage, sample *row);

/* ---- reference_alone.c ---- */

records *read_records(const json_t *files);
void apply_lone_stage(node *link, const position *at, outcome *result);
void release_lone_stages(reference *owner);

#endif
