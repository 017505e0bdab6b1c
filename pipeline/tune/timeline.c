#include "pipeline/tune/timeline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_BATCHES = 8,
    /* A step that is this many columns long ends with a gap, to tell it from the next. */
    LONG_STEP = 10,
    STEP_GAP = 2
};

/* The trace does not resolve less. */
static const double SHORTEST_WINDOW = 0.005;

typedef struct counter {
    double since;
    double value;
} counter;

typedef struct reading {
    const stk_stats *stats;
    int64_t compute_track;
    timeline *result;
    counter ready;
    counter depth;
    double shares[LANES][KINDS][TIMELINE_COLUMNS];
} reading;

int stki_kind_of_stage(const stk_stats *stats, const char *name)
{
    if (stats->uploads > 0 && strcmp(name, "upload") == 0) {
        return KIND_UPLOAD;
    }
    int kind = 0;
    while (kind < STAGE_KINDS - 1 && kind < stats->stage_count &&
           strcmp(stats->stages[kind]->name, name) != 0) {
        kind++;
    }
    return kind;
}

/* Adds `value` to each of the cells, in proportion to how much of it lies between the two. */
static void spread(double *cells, int count, double from, double to, double value)
{
    from = fmax(from, 0);
    to = fmin(to, count);
    for (int index = (int)fmin(from, count); index < to && from < to; index++) {
        cells[index] += value * (fmin(to, index + 1) - fmax(from, index));
    }
}

static void find_end(const stk_trace_event *event, void *user)
{
    double *end = user;
    *end = fmax(*end, event->start + event->seconds);
}

static double bin_at(const timeline *result, double time)
{
    return time / result->seconds * TIMELINE_BINS;
}

static void set_counter(const timeline *result, counter *state, double *bins, double time,
                        double value)
{
    spread(bins, TIMELINE_BINS, bin_at(result, state->since), bin_at(result, time), state->value);
    *state = (counter){fmax(time, state->since), value};
}

static void add_span(reading *state, const stk_trace_event *event)
{
    timeline *result = state->result;
    double scale = TIMELINE_COLUMNS / result->window_seconds;
    double from = (event->start - result->window_start) * scale;
    double to = from + event->seconds * scale;
    if (to < 0 || from >= TIMELINE_COLUMNS) {
        return;
    }
    if (event->track == state->compute_track) {
        int kind = strcmp(event->name, "wait") == 0 ? KIND_WAIT : KIND_STEP;
        to -= kind == KIND_STEP && to - from > LONG_STEP ? STEP_GAP : 0;
        spread(state->shares[LANE_COMPUTE][kind], TIMELINE_COLUMNS, from, to, 1);
    } else if (event->track == STK_TRACK_STAGER) {
        spread(state->shares[LANE_COPY][KIND_UPLOAD], TIMELINE_COLUMNS, from, fmax(to, from + 1),
               1);
    } else if (event->track >= 0) {
        result->workers = event->track >= result->workers ? event->track + 1 : result->workers;
        if (event->track < TIMELINE_WORKERS) {
            int kind = stki_kind_of_stage(state->stats, event->name);
            spread(state->shares[event->track][kind], TIMELINE_COLUMNS, from, to, 1);
        }
    }
}

static void add_event(const stk_trace_event *event, void *user)
{
    reading *state = user;
    timeline *result = state->result;
    if (event->track != STK_TRACK_COUNTERS) {
        add_span(state, event);
    }
    if (event->track == state->compute_track && strcmp(event->name, "wait") == 0) {
        spread(result->waiting, TIMELINE_BINS, bin_at(result, event->start),
               bin_at(result, event->start + event->seconds), 1);
    } else if (event->track == STK_TRACK_COUNTERS && strcmp(event->name, "queue") == 0) {
        set_counter(result, &state->ready, result->ready, event->start, event->value);
    } else if (event->track == STK_TRACK_COUNTERS && strcmp(event->name, "prefetch") == 0) {
        set_counter(result, &state->depth, result->depth, event->start, event->value);
    }
}

/* A column shows one of the kinds that occur in it: the one that is owed the most. So a brief stage
 * gets its true share of the lane, where the largest in each column would hide it. */
static void choose_kinds(double shares[KINDS][TIMELINE_COLUMNS], unsigned char *kinds)
{
    double owed[KINDS] = {0};
    for (int column = 0; column < TIMELINE_COLUMNS; column++) {
        shares[KIND_IDLE][column] = 1;
        for (int kind = 0; kind < KIND_IDLE; kind++) {
            shares[KIND_IDLE][column] -= shares[kind][column];
        }
        int chosen = -1;
        for (int kind = 0; kind < KINDS; kind++) {
            owed[kind] += fmax(shares[kind][column], 0);
            if (shares[kind][column] > 0 && (chosen < 0 || owed[kind] > owed[chosen])) {
                chosen = kind;
            }
        }
        kinds[column] = (unsigned char)(chosen < 0 ? KIND_IDLE : chosen);
        owed[kinds[column]] -= 1;
    }
}

stk_status stki_trace_to_timeline(stk_iter *iter, const stk_stats *stats, double window_seconds,
                                  timeline **drawn, stki_failure *failure)
{
    *drawn = NULL;
    double end = 0;
    stk_iter_read_trace(iter, find_end, &end);
    if (end <= 0) {
        return STK_OK;
    }
    if (window_seconds == 0) {
        window_seconds =
            WINDOW_BATCHES * fmax(stats->seconds, end) / fmax((double)stats->batches, 1);
    }
    timeline *result = calloc(1, sizeof *result);
    reading *state = calloc(1, sizeof *state);
    if (!result || !state) {
        free(result);
        free(state);
        return stki_fail_memory(failure);
    }
    result->seconds = end;
    result->window_seconds = fmin(fmax(window_seconds, SHORTEST_WINDOW), end);
    result->window_start = (end - result->window_seconds) / 2;

    state->stats = stats;
    state->compute_track = stats->uploads > 0 ? STK_TRACK_DEVICE : STK_TRACK_CONSUMER;
    state->result = result;
    state->depth.value = (double)stats->prefetch;
    stk_iter_read_trace(iter, add_event, state);
    set_counter(result, &state->ready, result->ready, end, 0);
    set_counter(result, &state->depth, result->depth, end, 0);
    for (int lane = 0; lane < LANES; lane++) {
        choose_kinds(state->shares[lane], result->kinds[lane]);
    }
    free(state);
    *drawn = result;
    return STK_OK;
}
