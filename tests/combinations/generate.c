#include "tests/combinations/generate.h"

#include <inttypes.h>

#include "tests/combinations/corpus.h"
#include "tests/combinations/library.h"
#include "tests/combinations/templates.h"

enum {
    DEEPEST = 2,
    ATTEMPTS = 6,
    /* Padding may give each field a second one. */
    MOST_DRAWN_FIELDS = MOST_FIELDS / 2 - 4,
    LONGEST = 400
};

/* Stages so far, and what the library has made of them. */
typedef struct draft {
    stki_random *random;
    json_t *stages;
    stk_dataset *built;
    family family;
    int depth;
    int most_fields;
    bool will_be_zipped;
} draft;

static bool one_in(const draft *self, int64_t odds)
{
    return stki_random_below(self->random, odds) == 0;
}

static bool can_be_zipped(stk_dataset *side)
{
    stk_dataset *pairs = stk_ds_zip(stk_ds_ref(side), stk_ds_select(stk_ds_ref(side), NULL));
    bool can = !stk_ds_error(pairs);
    stk_ds_release(pairs);
    return can;
}

/* Adds the stages unless the library refuses them. If they start with a source, they replace all.
 */
static bool offer(draft *self, json_t *stages, bool has_source)
{
    if (!stages) {
        return false;
    }
    stk_dataset *longer = try_stages(has_source ? NULL : self->built, stages, CACHED);
    bool fits = !stk_ds_error(longer) && stk_ds_length(longer) <= LONGEST &&
                stk_ds_field_count(longer) <= self->most_fields &&
                (!self->will_be_zipped || can_be_zipped(longer));
    stk_ds_release(fits ? self->built : longer);
    self->built = fits ? longer : self->built;
    self->stages = !fits ? self->stages : has_source ? stages : joined(self->stages, stages);
    return fits;
}

static bool add(draft *self, const char *template)
{
    return offer(self, fill_template(template, self->built, self->random), false);
}

static bool add_any(draft *self, const char *const *templates, int attempts)
{
    while (attempts-- > 0) {
        if (add(self, any_template(templates, self->random))) {
            return true;
        }
    }
    return false;
}

static void add_policy(draft *self)
{
    add_any(self,
            NAMES("{'stage':'on_bad_sample','policy':'skip'}",
                  "{'stage':'on_bad_sample','policy':'replace','max_attempts':<1|3|64>}"),
            2);
}

static draft start_with(stki_random *random, const char *template)
{
    draft self = {random, fill_template(template, NULL, random), .most_fields = MOST_DRAWN_FIELDS};
    self.built = build_stages(NULL, self.stages, CACHED);
    return self;
}

static draft start(stki_random *random, family wanted, int depth)
{
    int64_t count = 0;
    const data_set *chosen = NULL;
    for (const data_set *each = data_sets; each->format; each++) {
        if (is_built(each->format) && each->family == wanted &&
            stki_random_below(random, ++count) == 0) {
            chosen = each;
        }
    }
    REQUIRE(chosen);
    draft self = start_with(
        random, text_of("{'stage':'files','format':'%s',%s}", chosen->format, chosen->parameters));
    self.family = wanted;
    self.depth = depth;
    return self;
}

static family any_family(stki_random *random)
{
    /* Most stages are for images. */
    int64_t drawn = stki_random_below(random, FAMILIES + 2);
    return drawn < FAMILIES ? (family)drawn : IMAGES;
}

static void grow(draft *self, int64_t steps);

/* ---- Joining datasets ---- */

/* Often the stages so far with more after them, since those have the same fields. */
static draft draw_partner(const draft *self)
{
    draft other = *self;
    other.depth++;
    if (one_in(self, 3)) {
        other.built = stk_ds_ref(other.built);
        add_any(&other, order_templates, 1);
    } else {
        other = start(self->random, self->family, self->depth + 1);
        grow(&other, stki_random_below(self->random, 4));
    }
    return other;
}

static void keep_common_fields(draft *parts, int count)
{
    json_t *select = parsed("[{'stage':'select','names':['index']}]");
    for (int32_t index = 0; index + 1 < stk_ds_field_count(parts->built); index++) {
        const stk_field *field = stk_ds_field_at(parts->built, index);
        bool is_common = !strstr(field->name, "cu_seqlens");
        for (int part = 1; part < count; part++) {
            const stk_field *other = stk_ds_field(parts[part].built, field->name);
            is_common &= other && other->dtype == field->dtype && other->ndim == field->ndim &&
                         other->content == field->content && other->flags == field->flags;
        }
        if (is_common) {
            json_array_append_new(json_object_get(json_array_get(select, 0), "names"),
                                  json_string(field->name));
        }
    }
    for (int part = 0; part < count; part++) {
        offer(&parts[part], select, false);
    }
}

static json_t *draw_mixture(const draft *self, int count)
{
    const char *weights = count == 1   ? "<1..3>"
                          : count == 2 ? "<0..3>,<1..5>"
                                       : "<1..3>,<0..2>,1.5";
    const char *const templates[] = {
        text_of("{'stage':'mix','weights':[%s],'length':<10..60>,'seed':<0..2>}", weights),
        text_of("{'stage':'blend','weights':[%s]}", weights),
        text_of("{'stage':'blend','weights':[%s,%s,%s],'starts':[0,<1..9>,<10..40>],"
                "'interpolate':<true|false>}",
                weights, weights, weights),
        NULL};
    return fill_template(any_template(templates, self->random), NULL, self->random);
}

static void join_in_turn(draft *self)
{
    bool is_concat = one_in(self, 3);
    int count = is_concat ? 2 : one_in(self, 8) ? 1 : 2 + one_in(self, 3);
    draft parts[3] = {*self};
    parts->built = stk_ds_ref(self->built);
    for (int part = 1; part < count; part++) {
        parts[part] = draw_partner(self);
    }
    keep_common_fields(parts, count);
    json_t *stages = is_concat ? parsed("[{'stage':'concat'}]") : draw_mixture(self, count);
    json_t *datasets = parsed("[]");
    for (int part = 0; part < count; part++) {
        json_array_append(datasets, parts[part].stages);
        stk_ds_release(parts[part].built);
    }
    json_object_set(json_array_get(stages, 0), is_concat ? "second" : "datasets",
                    is_concat ? parts[1].stages : datasets);
    offer(self, is_concat ? joined(parts->stages, stages) : stages, true);
}

static void zip_with_another(draft *self)
{
    draft other = start(self->random, any_family(self->random), self->depth + 1);
    other.will_be_zipped = can_be_zipped(other.built);
    grow(&other, stki_random_below(self->random, 4));
    for (int32_t index = 0; index + 1 < stk_ds_field_count(other.built); index++) {
        const char *name = stk_ds_field_at(other.built, index)->name;
        if (stk_ds_field(self->built, name)) {
            add(&other, text_of("{'stage':'rename','field':'%s','to':'right_%s'}", name, name));
        }
    }
    int64_t lengths[] = {stk_ds_length(self->built), stk_ds_length(other.built)};
    const char *take =
        text_of("{'stage':'take','count':%" PRId64 "}", lengths[lengths[1] < lengths[0]]);
    json_t *stages = parsed(text_of("[%s,{'stage':'zip'}]", take));
    add(&other, take);
    json_object_set(json_array_get(stages, 1), "second", other.stages);
    offer(self, stages, false);
    stk_ds_release(other.built);
}

/* ---- Whole pipelines ---- */

/* The next thing that the samples are for: decoding, augmenting, tokenising or packing. */
static void add_work(draft *self)
{
    bool is_packed = stk_ds_field(self->built, "targets") != NULL;
    if (one_in(self, 5)) {
        add_policy(self);
    }
    if (add_any(self, opening_templates, one_in(self, 4) ? 2 : 2 * ATTEMPTS) ||
        add_any(self, pixel_templates, ATTEMPTS) ||
        ((!is_packed || one_in(self, 8)) && add_any(self, packing_templates, 3))) {
        return;
    }
    add_any(self, field_templates, ATTEMPTS);
}

static void grow(draft *self, int64_t steps)
{
    while (steps-- > 0) {
        int64_t choice = stki_random_below(self->random, 20);
        if (choice < 10) {
            add_work(self);
        } else if (choice < 12) {
            add_any(self, field_templates, ATTEMPTS);
        } else if (choice < 14) {
            add(self, "{'stage':'cache','budget':<2000|20000|999999>}");
        } else if (choice < 18) {
            add_any(self, order_templates, 2);
        } else if (self->depth < DEEPEST) {
            (self->will_be_zipped ? zip_with_another : join_in_turn)(self);
        }
    }
}

/* A batch takes a field of any shape only if it is told how. */
static void collate(draft *self)
{
    for (int32_t index = 0; index < stk_ds_field_count(self->built); index++) {
        const stk_field *field = stk_ds_field_at(self->built, index);
        const char *name = text_of("%s", field->name);
        if (is_fixed(field) || is_same(name, "cu_seqlens")) {
            continue;
        }
        const stk_field rest = {.shape = field->shape + 1, .ndim = field->ndim - 1};
        const char *fill = field->dtype == STK_F16 ? "0" : "<0|1>";
        REQUIRE((is_fixed(&rest) && one_in(self, 2) &&
                 add(self, text_of("{'stage':'ragged','fields':['%s'],'offsets':'%s_offsets'}",
                                   name, name))) ||
                add(self, text_of("{'stage':'pad_to_longest','field':'%s','value':%s,"
                                  "'multiple':%s,'length_field':'%s_length'}",
                                  name, fill, field->shape[0] < 0 ? "<0|4>" : "0", name)));
    }
}

static json_t *enrich(draft *self, json_t *batches)
{
    json_t *richer = kept(json_deep_copy(batches));
    const char *template = "{'stage':'<mixup|cutmix>','field':'$pixels'}";
    template = one_in(self, 3) ? "{'stage':'timm_mixup','field':'$pixels','classes':3}" : template;
    json_t *mixing = fill_template(template, self->built, self->random);
    json_t *buckets =
        fill_template("{'bucket_by':'$list','bucket_window':<1..3>}", self->built, self->random);
    if (mixing && !one_in(self, 4)) {
        json_array_insert(richer, 1, json_array_get(mixing, 0));
    } else if (buckets && one_in(self, 3)) {
        json_object_update(json_array_get(richer, 0), json_array_get(buckets, 0));
    }
    stk_dataset *built = try_stages(self->built, richer, CACHED);
    richer = stk_ds_error(built) ? batches : richer;
    stk_ds_release(built);
    return richer;
}

static json_t *draw_batches(draft *self)
{
    for (;;) {
        json_t *batches = fill_template(
            "{'stage':'batch','size':<<1..9>|<2..6>|<10..70>|6|12>,'tail':'<keep|drop|pad>'}"
            "<||||||,{'stage':'skip','count':<1..2>}><||||||,{'stage':'take','count':<1..5>}>"
            "<|,{'stage':'repeat','epochs':<2..3>}>",
            NULL, self->random);
        stk_dataset *built = try_stages(self->built, batches, CACHED);
        bool fits = !stk_ds_error(built);
        stk_ds_release(built);
        if (fits) {
            return batches;
        }
    }
}

static draft start_freely(stki_random *random)
{
    draft self = start(random, any_family(random), 0);
    if (one_in(&self, 5) && can_be_zipped(self.built)) {
        self.will_be_zipped = true;
        grow(&self, stki_random_below(random, 4));
        zip_with_another(&self);
        self.will_be_zipped = false;
    }
    grow(&self, 2 + stki_random_below(random, 9));
    return self;
}

pipeline generate(stki_random *random, int64_t outline)
{
    draft self = outline < 0 ? start_freely(random)
                             : start_with(random, outline_templates[outline % OUTLINES]);
    if (!one_in(&self, 5)) {
        add_policy(&self);
    }
    grow(&self, stki_random_below(random, 3));
    if (!one_in(&self, 4)) {
        add(&self, "{'stage':'stamp','to':'stamp'}");
    }
    self.most_fields = MOST_FIELDS;
    collate(&self);
    pipeline made = {self.stages, .batches = draw_batches(&self)};
    made.richer_batches = enrich(&self, made.batches);
    stk_ds_release(self.built);
    return made;
}
