/* The interpreter's stages that decide which record comes where. */
#include "lib/base/permutation.h"
#include "tests/combinations/corpus.h"
#include "tests/combinations/reference.h"

enum {
    /* How much of an endless list is made. */
    ENDLESS_POSITIONS = 90
};

/* What the later stages tell the earlier ones. */
typedef struct context {
    uint64_t pass;
    bool is_outermost;
    const json_t *dividing_shard; /* gives this rank a stretch of the shuffled files */
} context;

static list run(node *link, context given);

void add_position(list *target, position added)
{
    if ((target->count & (target->count - 1)) == 0) {
        position *larger = take((2 * (size_t)target->count + 1) * sizeof added);
        for (int64_t index = 0; index < target->count; index++) {
            larger[index] = target->items[index];
        }
        target->items = larger;
    }
    REQUIRE(target->items);
    target->items[target->count++] = added;
}

/* An empty list that ends as `other` does. */
static list ending_as(list other)
{
    return (list){.ending = other.ending, .failure = other.failure};
}

static list extended(list first, list second)
{
    list both = ending_as(second);
    for (int64_t index = 0; index < first.count + second.count; index++) {
        add_position(&both,
                     index < first.count ? first.items[index] : second.items[index - first.count]);
    }
    return both;
}

static list stretch_of(list input, int64_t begin, int64_t end)
{
    list output = end <= input.count ? (list){0} : ending_as(input);
    for (int64_t index = begin; index < end && index < input.count; index++) {
        add_position(&output, input.items[index]);
    }
    return output;
}

int64_t permuted(uint64_t key, int64_t length, int64_t place)
{
    stki_permutation permutation;
    stki_permutation_init(&permutation, key, length);
    return stki_permute(&permutation, place);
}

static list shuffled_by(list input, uint64_t key)
{
    list output = {0};
    stki_permutation permutation;
    stki_permutation_init(&permutation, key, input.count > 0 ? input.count : 1);
    for (int64_t place = 0; place < input.count; place++) {
        add_position(&output, input.items[stki_permute(&permutation, place)]);
    }
    return output;
}

uint64_t order_key(const node *link, uint64_t salt)
{
    uint64_t earlier = 0;
    for (const node *other = input_of(link); other; other = input_of(other)) {
        earlier += is(other, link->name) && !is_same(string_of(other->stage, "policy"), "skip");
    }
    uint64_t key = stki_combine(stki_combine(link->owner->seed, salt), earlier);
    return stki_combine(key, (uint64_t)link->first_source);
}

static uint64_t salt_of(const node *link, const char *kind)
{
    return stki_combine(stki_combine_text(0, kind), (uint64_t)integer_of(link->stage, "seed"));
}

static bool is_replacing(const node *link)
{
    return is_same(string_of(link->stage, "policy"), "replace");
}

/* The first stage at or beneath `link` that changes the order, or else the source. */
static node *last_change(node *link)
{
    while (input_of(link) && !changes_order(link) && !is_replacing(link)) {
        link = input_of(link);
    }
    return link;
}

/* ---- Sources ---- */

static bool shuffles_files(const node *link)
{
    return json_is_true(json_object_get(link->stage, "shuffle_shards"));
}

static list in_order(const node *source, int64_t count, uint64_t pass)
{
    list output = {0};
    for (int64_t record = 0; record < count; record++) {
        add_position(&output, (position){source->first_source, record, record, .pass = pass});
    }
    return output;
}

static list source(node *link, context given)
{
    list stored = in_order(link, records_of(link)->count, given.pass);
    if (!shuffles_files(link)) {
        return stored;
    }
    const char *format = string_of(link->stage, "format");
    uint64_t key = stki_combine(order_key(link, salt_of(link, format)), given.pass);
    list output = {0};
    for (int place = 0; place < FILES; place++) {
        const int *start = &file_starts[permuted(key, FILES, place)];
        output = extended(output, stretch_of(stored, start[0], start[1]));
    }
    if (!given.dividing_shard) {
        return output;
    }
    int64_t rank = integer_of(given.dividing_shard, "index");
    int64_t ranks = integer_of(given.dividing_shard, "count");
    int64_t rest = is_same(string_of(given.dividing_shard, "tail"), "drop") ? 0 : RECORDS % ranks;
    int64_t begin = rank * (RECORDS / ranks) + (rank < rest ? rank : rest);
    return stretch_of(output, begin, begin + RECORDS / ranks + (rank < rest));
}

static list zip(node *link, context given)
{
    for (int side = 0; side < 2 && !link->side_orders[side]; side++) {
        list order = run(link->parts[side], (context){0});
        link->side_orders[side] = copy_of(&order, sizeof order);
    }
    return in_order(link, link->side_orders[0]->count, given.pass);
}

/* ---- Shuffles ---- */

static int64_t reversed_bits(int64_t number, int bits)
{
    int64_t reversed = 0;
    for (int bit = 0; bit < bits; bit++) {
        reversed |= (number >> bit & 1) << (bits - 1 - bit);
    }
    return reversed;
}

static list shuffled_by_groups(list input, uint64_t key, int64_t lanes)
{
    list line = {0};
    for (int place = 0; place < ROW_GROUPS; place++) {
        int64_t group = permuted(key, ROW_GROUPS, place);
        int64_t begin = group * FIRST_GROUP_ROWS + group * (group - 1) / 2;
        list rows = stretch_of(input, begin, begin + FIRST_GROUP_ROWS + group);
        line = extended(line, shuffled_by(rows, stki_combine(key, (uint64_t)group)));
    }
    int bits = __builtin_ctzll((uint64_t)lanes);
    int64_t odd = lanes >> bits;
    list output = extended(line, (list){0});
    for (int64_t stretch = 0, begin = 0; stretch < lanes; stretch++) {
        int64_t lane = (stretch % odd << bits) + reversed_bits(stretch / odd, bits);
        int64_t length = (line.count - lane + lanes - 1) / lanes;
        for (int64_t turn = 0; turn < length; turn++) {
            output.items[lane + turn * lanes] =
                line.items[begin + (stretch % 2 ? length - 1 - turn : turn)];
        }
        begin += length;
    }
    return output;
}

static list shuffle(node *link, context given)
{
    list input = run(link->parts[0], (context){.pass = given.pass});
    uint64_t key = stki_combine(order_key(link, salt_of(link, "shuffle")), given.pass);
    const node *below = link->parts[0];
    while (input_of(below) && !changes_order(below)) {
        below = input_of(below);
    }
    int64_t lanes = integer_of(below->stage, "shuffle_groups");
    return input.ending != ENDS ? ending_as(input)
           : lanes > 0          ? shuffled_by_groups(input, key, lanes)
                                : shuffled_by(input, key);
}

static list shuffle_window(node *link, context given)
{
    given.is_outermost = false;
    list input = run(link->parts[0], given);
    uint64_t key = stki_combine(order_key(link, salt_of(link, "window")), given.pass);
    int64_t size = integer_of(link->stage, "window");
    list output = {0};
    for (int64_t number = 0;; number++) {
        list window = stretch_of(input, number * size, (number + 1) * size);
        if (window.count == 0 || window.ending != ENDS) {
            return extended(output, ending_as(input));
        }
        window = shuffled_by(window, stki_combine(key, (uint64_t)number));
        for (int64_t index = 0; index < window.count; index++) {
            add_position(&output, window.items[index]);
        }
    }
}

static list random_split(node *link, context given)
{
    list input = run(link->parts[0], (context){.pass = given.pass});
    double begin = json_number_value(json_object_get(link->stage, "begin"));
    double end = json_number_value(json_object_get(link->stage, "end"));
    return input.ending != ENDS ? ending_as(input)
                                : stretch_of(shuffled_by(input, salt_of(link, "split")),
                                             (int64_t)(begin * (double)input.count + 0.5),
                                             (int64_t)(end * (double)input.count + 0.5));
}

/* ---- Sampling ---- */

/* Negative if the interpreter cannot tell, as for a record that cannot be read. */
static int64_t label_of(node *link, const position *at)
{
    while (input_of(link)) {
        bool is_second = link->part_count > 1 && at->source >= link->parts[1]->first_source;
        link = link->parts[is_second];
    }
    const array *label =
        is(link, "zip") ? NULL : find_value(&records_of(link)->items[at->record].sample, "label");
    return label ? (int64_t)load_number(label, 0) : -1;
}

/* NULL if they are not known. */
static double *weigh(node *link, list input)
{
    double *weights = take((size_t)input.count * sizeof *weights);
    int64_t *labels = take((size_t)input.count * sizeof *labels);
    for (int64_t index = 0; index < input.count; index++) {
        weights[index] = number_at(link->stage, "weights", index);
        if (is(link, "sample_balanced") &&
            (labels[index] = label_of(link, &input.items[index])) < 0) {
            return NULL;
        }
    }
    for (int64_t index = 0; is(link, "sample_balanced") && index < input.count; index++) {
        int alike = 0;
        for (int64_t other = 0; other < input.count; other++) {
            alike += labels[other] == labels[index];
        }
        weights[index] = 1 / (double)alike;
    }
    return weights;
}

static list draw(node *link, context given)
{
    list input = run(link->parts[0], (context){.pass = given.pass});
    double *weights = input.ending == ENDS && input.count > 0 ? weigh(link, input) : NULL;
    if (!weights) {
        return (list){.ending = GOES_ON};
    }
    double largest = 0;
    for (int64_t index = 0; index < input.count; index++) {
        largest = weights[index] > largest ? weights[index] : largest;
    }
    const int64_t unit = (INT64_C(1) << 62) / input.count;
    int64_t total = 0;
    for (int64_t index = 0; index < input.count; index++) {
        total += (int64_t)(weights[index] / largest * (double)unit);
    }
    list output = {0};
    int64_t length = integer_of(link->stage, "length");
    for (int64_t number = 0; number < (length ? length : input.count); number++) {
        uint64_t pass = stki_combine(given.pass, (uint64_t)number);
        stki_random random = {stki_combine(order_key(link, salt_of(link, "weighted")), pass)};
        int64_t index = -1;
        for (int64_t point = stki_random_below(&random, total); point >= 0;) {
            point -= (int64_t)(weights[++index] / largest * (double)unit);
        }
        add_position(&output, input.items[index]);
        output.items[number].pass = pass;
    }
    return output;
}

/* ---- Repeating, joining and cutting ---- */

static list repeat(node *link, context given)
{
    int64_t epochs = integer_of(link->stage, "epochs");
    bool counts_epochs = given.is_outermost || counts_survivors(link);
    list output = {0};
    for (uint64_t epoch = 0; (epochs < 0 || epoch < (uint64_t)epochs) && output.ending == ENDS;
         epoch++) {
        uint64_t pass = counts_epochs ? given.pass + epoch : stki_combine(given.pass, epoch);
        list once = run(link->parts[0], (context){.pass = pass});
        output = extended(output, once);
        if (once.count == 0) {
            break;
        }
        if (epochs < 0 && output.ending == ENDS && output.count >= ENDLESS_POSITIONS) {
            output.ending = GOES_ON;
        }
    }
    return output;
}

static list repeat_augment(node *link, context given)
{
    list input = run(link->parts[0], (context){.pass = given.pass});
    int64_t repeats = integer_of(link->stage, "repeats");
    int64_t multiple = integer_of(link->stage, "multiple");
    int64_t length = input.count - (input.count >= multiple ? input.count % multiple : 0);
    list output = ending_as(input);
    for (int64_t place = 0; place < length && input.ending == ENDS; place++) {
        position copy = input.items[place / repeats];
        copy.pass = stki_combine(copy.pass, (uint64_t)(place % repeats));
        add_position(&output, copy);
    }
    return output;
}

static list concat(node *link, context given)
{
    list first = run(link->parts[0], (context){.pass = given.pass});
    return first.ending != ENDS
               ? first
               : extended(first, run(link->parts[1], (context){.pass = given.pass}));
}

static list slice_survivors(node *link, list input)
{
    int64_t end = 0;
    for (int64_t left = integer_of(link->stage, "count"); left > 0; end++) {
        if (end == input.count) {
            return input;
        }
        position copy = input.items[end];
        if (!copy.is_passed_over && (copy.is_padding || !evaluate(link, &copy).is_hole)) {
            input.items[end].is_passed_over = is(link, "skip");
            left--;
        }
    }
    return is(link, "skip") ? input : stretch_of(input, 0, end);
}

static list slice(node *link, context given)
{
    list input = run(link->parts[0], (context){given.pass, .is_outermost = given.is_outermost});
    int64_t count = integer_of(link->stage, "count");
    if (has_holes(link) && !is(link, "take_positions")) {
        return slice_survivors(link, input);
    }
    return is(link, "skip") ? stretch_of(input, count, INT64_MAX) : stretch_of(input, 0, count);
}

static list shard(node *link, context given)
{
    const position padding = {.is_padding = true};
    const char *tail = string_of(link->stage, "tail");
    int64_t rank = integer_of(link->stage, "index");
    int64_t ranks = integer_of(link->stage, "count");
    node *below = last_change(link->parts[0]);
    while (is(below, "shuffle_window")) {
        below = last_change(below->parts[0]);
    }
    given.dividing_shard = shuffles_files(below) ? link->stage : NULL;
    list input = run(link->parts[0], given);
    if (given.dividing_shard) {
        if (is_same(tail, "pad") && input.count * ranks < RECORDS) {
            add_position(&input, padding);
        }
        return input;
    }
    list output = ending_as(input);
    for (int64_t round = 0; round < input.count; round += ranks) {
        if (round + ranks > input.count && (input.ending != ENDS || is_same(tail, "drop"))) {
            break;
        }
        if (round + rank < input.count || is_same(tail, "pad")) {
            add_position(&output, round + rank < input.count ? input.items[round + rank] : padding);
        }
    }
    return output;
}

/* ---- Streams of rows ---- */

static list pack(node *link, context given)
{
    return pack_rows(link, run(link->parts[0], (context){.pass = given.pass}), given.pass);
}

/* The weights of the parts from `begin` up to `end`, as a share of those of all. */
static double share_in_phase(const node *blend, int64_t phase, int begin, int end)
{
    double sum = 0;
    double total = 0;
    for (int part = 0; part < blend->part_count; part++) {
        double weight = number_at(blend->stage, "weights", phase * blend->part_count + part);
        sum += part >= begin && part < end ? weight : 0;
        total += weight;
    }
    return sum / total;
}

static double share_at(const node *blend, int64_t place, int begin, int end)
{
    const json_t *stage = blend->stage;
    int64_t phase = 0;
    while (phase + 1 < count_of(stage, "starts") &&
           number_at(stage, "starts", phase + 1) <= (double)place) {
        phase++;
    }
    double share = share_in_phase(blend, phase, begin, end);
    if (!json_is_true(json_object_get(stage, "interpolate")) ||
        phase + 1 >= count_of(stage, "starts")) {
        return share;
    }
    double start = number_at(stage, "starts", phase);
    double way = ((double)place - start) / (number_at(stage, "starts", phase + 1) - start);
    return share * (1 - way) + share_in_phase(blend, phase + 1, begin, end) * way;
}

static int whose_turn(const node *blend, int64_t place, int64_t *credits)
{
    const int64_t turn = INT64_C(1) << 52;
    for (int part = blend->part_count - 1; part > 0; part--) {
        double own = share_at(blend, place, part, part + 1);
        double earlier = share_at(blend, place, 0, part);
        credits[part] += own > 0 ? (int64_t)(own / (own + earlier) * (double)turn) : 0;
        if (credits[part] >= turn / 2) {
            credits[part] -= turn;
            return part;
        }
    }
    return 0;
}

static list blend(node *link, context given)
{
    list parts[MOST_PARTS] = {0};
    int64_t used[MOST_PARTS] = {0};
    int64_t credits[MOST_PARTS] = {0};
    for (int part = 0; part < link->part_count; part++) {
        parts[part] = run(link->parts[part], (context){.pass = given.pass});
    }
    for (list output = {0};;) {
        int part = whose_turn(link, output.count, credits);
        if (used[part] == parts[part].count) {
            /* Only a part with no samples ends, and that is an error. */
            const list empty = {.ending = FAILS, .failure = -1};
            return extended(output, parts[part].ending == ENDS ? empty : ending_as(parts[part]));
        }
        add_position(&output, parts[part].items[used[part]++]);
    }
}

static const struct {
    const char *name;
    list (*run)(node *link, context given);
} orders[] = {
    {"files", source},
    {"token_rows", source},
    {"zip", zip},
    {"shuffle", shuffle},
    {"shuffle_window", shuffle_window},
    {"random_split", random_split},
    {"sample_weighted", draw},
    {"sample_balanced", draw},
    {"repeat", repeat},
    {"repeat_augment", repeat_augment},
    {"concat", concat},
    {"take", slice},
    {"take_positions", slice},
    {"skip", slice},
    {"shard", shard},
    {"pack", pack},
    {"blend", blend},
};

static size_t find_order(const node *link)
{
    size_t index = 0;
    while (index < COUNT(orders) && !is(link, orders[index].name)) {
        index++;
    }
    return index;
}

bool changes_order(const node *link)
{
    return find_order(link) < COUNT(orders);
}

static list run(node *link, context given)
{
    if (changes_order(link)) {
        return orders[find_order(link)].run(link, given);
    }
    given.is_outermost &= !is_replacing(link);
    list input = run(link->parts[0], given);
    if (!is_replacing(link)) {
        return input;
    }
    const list *replacements = copy_of(&input, sizeof input);
    list output = ending_as(input);
    for (int64_t index = 0; index < input.count && input.ending == ENDS; index++) {
        add_position(&output, input.items[index]);
        output.items[index].replacements = replacements;
    }
    return output;
}

list list_positions(node *link, uint64_t pass, bool is_outermost)
{
    return run(link, (context){pass, .is_outermost = is_outermost});
}
