/* The groups are put in a random order, and that is cut into equal stretches, one for each lane.
 * Position p belongs to lane p mod L. A rank takes every Nth position, so if N divides L it has
 * lanes, and with them groups, to itself, though the order knows nothing of N. */
#include "pipeline/plan/lanes.h"

#include <pthread.h>

#include "pipeline/plan/order.h"

enum {
    /* Workers may be in two epochs at once. */
    KEPT_PASSES = 2
};

typedef struct lane {
    /* Where it starts, among the records of the permuted groups. */
    int64_t start;
    /* Neighbours run in opposite directions, and so are in the group they share at one time. */
    int64_t step;
} lane;

/* What follows from a key, kept because it takes a look at every group. */
typedef struct pass_table {
    uint64_t key;
    bool is_filled;
    int64_t *groups;
    int64_t *ends;
} pass_table;

struct stki_lanes {
    const stki_record_groups *stored;
    lane *lanes;
    pthread_mutex_t lock;
    pass_table tables[KEPT_PASSES];
    int latest;
};

/* The low bits are reversed, so that one rank's stretches are neighbours too. */
static int64_t lane_of_stretch(int64_t stretch, int64_t count)
{
    int bits = __builtin_ctzll((uint64_t)count);
    int64_t odd_part = count >> bits;
    int64_t number = stretch % odd_part;
    for (int bit = 0; bit < bits; bit++) {
        number = number << 1 | (stretch / odd_part >> bit & 1);
    }
    return number;
}

stki_lanes *stki_lanes_new(const stki_record_groups *groups, stki_arena *arena)
{
    size_t count = (size_t)groups->count;
    stki_lanes *self = stki_arena_zeroed(arena, 1, sizeof *self);
    lane *lanes = stki_arena_zeroed(arena, (size_t)groups->lanes, sizeof *lanes);
    int64_t *numbers = stki_arena_zeroed(arena, count * 2 * KEPT_PASSES, sizeof *numbers);
    if (!self || !lanes || !numbers) {
        return NULL;
    }
    *self = (stki_lanes){groups, lanes, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t index = 0; index < KEPT_PASSES; index++) {
        self->tables[index].groups = numbers + 2 * index * count;
        self->tables[index].ends = numbers + (2 * index + 1) * count;
    }
    int64_t records = groups->starts[count];
    for (int64_t stretch = 0, start = 0; stretch < groups->lanes; stretch++) {
        int64_t number = lane_of_stretch(stretch, groups->lanes);
        int64_t length = records / groups->lanes + (number < records % groups->lanes);
        lanes[number] = stretch % 2 ? (lane){start + length - 1, -1} : (lane){start, 1};
        start += length;
    }
    return self;
}

static const pass_table *table_for(stki_lanes *self, uint64_t key)
{
    pass_table *table = &self->tables[self->latest];
    if (table->is_filled && table->key == key) {
        return table;
    }
    self->latest = (self->latest + 1) % KEPT_PASSES;
    table = &self->tables[self->latest];
    if (!table->is_filled || table->key != key) {
        const stki_record_groups *stored = self->stored;
        stki_permutation permutation;
        stki_permutation_init(&permutation, key, stored->count);
        for (int64_t place = 0, end = 0; place < stored->count; place++) {
            int64_t group = table->groups[place] = stki_permute(&permutation, place);
            table->ends[place] = end += stored->starts[group + 1] - stored->starts[group];
        }
        table->key = key;
        table->is_filled = true;
    }
    return table;
}

void stki_lanes_permute(stki_lanes *lanes, uint64_t key, int64_t *positions, int count)
{
    const stki_record_groups *stored = lanes->stored;
    int64_t groups[STKI_STRIP];
    pthread_mutex_lock(&lanes->lock);
    const pass_table *table = table_for(lanes, key);
    for (int index = 0; index < count; index++) {
        const lane *own = &lanes->lanes[positions[index] % stored->lanes];
        int64_t along = own->start + own->step * (positions[index] / stored->lanes);
        int64_t place = stki_count_up_to(table->ends, stored->count - 1, along);
        groups[index] = table->groups[place];
        positions[index] = along - (place > 0 ? table->ends[place - 1] : 0);
    }
    pthread_mutex_unlock(&lanes->lock);
    for (int index = 0; index < count; index++) {
        const int64_t *start = &stored->starts[groups[index]];
        stki_permutation permutation;
        stki_permutation_init(&permutation, stki_combine(key, (uint64_t)groups[index]),
                              start[1] - start[0]);
        positions[index] = *start + stki_permute(&permutation, positions[index]);
    }
}
