#include "pipeline/plan/zip.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/chain/reorder.h"
#include "pipeline/stages/image/alignment.h"

enum {
    SIDES = 2,
    /* Each source in a zip adds steps to one program. */
    MOST_ZIPPED = 256
};

/* The source's state, in the node's arena. */
typedef struct zip_state {
    const stki_order *orders[SIDES];
    const stki_source *sources[SIDES];
    int labelled; /* the side with the label */
} zip_state;

static int64_t record_at(const stki_order *order, int64_t position)
{
    stki_sample_ids ids;
    ids.position[0] = position;
    ids.pass[0] = 0;
    stki_order_resolve(order, &ids, 0, 1);
    return ids.position[0];
}

int64_t stki_zip_record(const stki_zip_side *side, int64_t position)
{
    return record_at(side->order, side->outer ? stki_zip_record(side->outer, position) : position);
}

const stki_order *stki_zip_order(const stk_dataset *zip, int side)
{
    return ((const zip_state *)zip->source.stage.state)->orders[side];
}

/* ---- What the pipeline asks of a source, passed on to both sides ---- */

static void describe(void *state, int64_t position, char *text, size_t size)
{
    const zip_state *zip = state;
    text[0] = '\0';
    for (int side = 0; side < SIDES; side++) {
        const stki_source *source = zip->sources[side];
        int64_t record = record_at(zip->orders[side], position);
        size_t used = strlen(text);
        if (source->describe) {
            source->describe(source->stage.state, record, text + used, size - used);
        } else {
            snprintf(text + used, size - used, "record %" PRId64, record);
        }
        used = strlen(text);
        snprintf(text + used, size - used, "%s", side == 0 ? " with " : "");
    }
}

static uint64_t fingerprint(void *state)
{
    const zip_state *zip = state;
    uint64_t hash = 0;
    for (int side = 0; side < SIDES; side++) {
        const stki_source *source = zip->sources[side];
        hash = stki_combine(hash, (uint64_t)source->length);
        hash =
            stki_combine(hash, source->fingerprint ? source->fingerprint(source->stage.state) : 0);
    }
    return hash;
}

static int64_t label_of(void *state, int64_t position)
{
    const zip_state *zip = state;
    const stki_source *source = zip->sources[zip->labelled];
    return source->label_of(source->stage.state, record_at(zip->orders[zip->labelled], position));
}

static int64_t will_need(void *state, int64_t position, stki_reads *reads)
{
    const zip_state *zip = state;
    int64_t bytes = 0;
    for (int side = 0; side < SIDES; side++) {
        const stki_source *source = zip->sources[side];
        if (source->will_need) {
            bytes += source->will_need(source->stage.state, record_at(zip->orders[side], position),
                                       reads);
        }
    }
    return bytes;
}

static stk_status check_files(void *state, stki_failure *failure)
{
    const zip_state *zip = state;
    for (int side = 0; side < SIDES; side++) {
        const stki_source *source = zip->sources[side];
        STKI_TRY(source->check_files ? source->check_files(source->stage.state, failure) : STK_OK);
    }
    return STK_OK;
}

/* ---- Building ---- */

static stk_status check_side(const stk_dataset *side, stki_failure *failure)
{
    STKI_TRY(stki_need_stable_order(side, failure));
    for (const stk_dataset *node = side; node; node = node->input) {
        const char *misplaced = node->cache ? "a cache" : NULL;
        misplaced = node->source.stage.flags & STKI_STAGE_DROPS ? "a filter" : misplaced;
        misplaced = node->kind == STKI_NODE_POLICY ? "on_bad_sample" : misplaced;
        misplaced = node->kind == STKI_NODE_CONCAT ? "concat" : misplaced;
        misplaced = node->kind == STKI_NODE_SHARD ? "shard" : misplaced;
        misplaced = node->kind == STKI_NODE_COLLATE ? "pad_to_longest or ragged" : misplaced;
        if (misplaced) {
            return stki_fail(failure, STK_E_UNSUPPORTED, "put it before %s", misplaced);
        }
    }
    return STK_OK;
}

static stk_status check_sides(const stk_dataset *first, const stk_dataset *second,
                              stki_failure *failure)
{
    STKI_TRY(check_side(first, failure));
    STKI_TRY(check_side(second, failure));
    if (first->traits.positions != second->traits.positions) {
        return stki_fail(failure, STK_E_INVALID,
                         "the datasets have %" PRId64 " and %" PRId64
                         " samples, and must be equally long",
                         first->traits.positions, second->traits.positions);
    }
    for (int32_t index = 0; index + 1 < second->field_count; index++) {
        if (stk_ds_field(first, second->fields[index].name)) {
            return stki_fail(
                failure, STK_E_INVALID,
                "both datasets have a field \"%s\"; rename one, or drop it with select",
                second->fields[index].name);
        }
    }
    if (first->traits.zips + second->traits.zips + SIDES > MOST_ZIPPED) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "at most %d sources may be zipped",
                         MOST_ZIPPED);
    }
    return STK_OK;
}

/* Takes the fields, warnings, settings and flags of a side into the zip. */
static stk_status add_side(stk_dataset *node, zip_state *zip, int side, stk_field *fields,
                           stki_failure *failure)
{
    const stk_dataset *top = node->sides[side];
    zip->sources[side] = stki_ds_first_source(top);
    zip->orders[side] = stki_order_compile(top, 0, &node->arena);
    zip->labelled = stk_ds_field(top, "label") ? side : zip->labelled;
    /* `index` comes last, and so gives way to the next side's fields. */
    node->field_count -= side;
    memcpy(fields + node->field_count, top->fields, (size_t)top->field_count * sizeof *fields);
    node->field_count += top->field_count;
    node->traits.zips += top->traits.zips;
    node->traits.has_groups |= top->traits.has_groups;
    node->traits.depth = (int32_t)stki_max(node->traits.depth, top->traits.depth + 1);
    node->settings = stki_combine_text(node->settings, "zip");
    for (const stk_dataset *each = top; each; each = each->input) {
        node->settings =
            each->settings ? stki_combine(node->settings, each->settings) : node->settings;
        node->source.stage.flags |= each->source.stage.flags & STKI_STAGE_RANDOM;
    }
    for (int32_t index = 0; index < top->warning_count; index++) {
        STKI_TRY(stki_node_add_warning(node, top->warnings[index], failure));
    }
    return zip->orders[side] ? STK_OK : stki_fail_memory(failure);
}

/* Questions about the first source go on being answered by the first side's. */
static void fill_source(stk_dataset *node, zip_state *zip)
{
    const stki_source *first = zip->sources[0];
    const stki_source *second = zip->sources[1];
    const stki_source *labelled = zip->sources[zip->labelled];
    stki_source *source = &node->source;
    uint32_t flags = source->stage.flags;
    *source = *first;
    source->stage = (stki_stage){.kind = "zip", .name = "read", .flags = flags, .state = zip};
    source->length = node->traits.positions;
    source->groups = (stki_record_groups){0}; /* they count a side's records, not the pairs */
    source->describe = describe;
    source->records_are_files = false;
    source->fingerprint = fingerprint;
    source->classes = labelled->classes;
    source->label_of = labelled->label_of ? label_of : NULL;
    source->will_need = first->will_need || second->will_need ? will_need : NULL;
    source->check_files = first->check_files || second->check_files ? check_files : NULL;
    source->reads_scans_ahead = first->reads_scans_ahead && second->reads_scans_ahead;
    source->is_remote = first->is_remote || second->is_remote;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    stk_dataset *first = *dataset;
    stk_dataset *second = ((stki_join_arguments *)arguments)->second;
    STKI_TRY(check_sides(first, second, failure));
    STKI_TRY(stki_node_push(dataset, STKI_NODE_SOURCE, failure));
    stk_dataset *node = *dataset;
    node->sides[0] = first;
    node->sides[1] = stk_ds_ref(second);
    int64_t length = first->traits.positions;
    node->traits =
        (stki_traits){.positions = length, .records = length, .source_count = 1, .zips = 1};
    zip_state *zip = stki_arena_zeroed(&node->arena, 1, sizeof *zip);
    stk_field *fields = stki_arena_zeroed(
        &node->arena, (size_t)first->field_count + (size_t)second->field_count, sizeof *fields);
    if (!zip || !fields) {
        return stki_fail_memory(failure);
    }
    node->fields = fields;
    for (int side = 0; side < SIDES; side++) {
        STKI_TRY(add_side(node, zip, side, fields, failure));
    }
    fill_source(node, zip);
    *dataset = stki_warn_if_sides_are_unaligned(node);
    return STK_OK;
}

const stki_definition stki_def_zip = {
    "zip",
    "Gives each sample the fields of the one at the same position of a second dataset",
    (const stki_param[]){
        {STKI_PARAM(stki_join_arguments, second, PIPELINE),
         "An indexed dataset of the same length, with other field names", .is_required = true},
        {0},
    },
    STKI_ARGUMENTS(stki_join_arguments),
    .build = build,
};

stk_dataset *stk_ds_zip(stk_dataset *first, stk_dataset *second)
{
    return stki_ds_join(first, &stki_def_zip, second);
}
