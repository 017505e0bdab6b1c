#include "pipeline/tune/charts.h"

#include <math.h>
#include <stdbool.h>

#include "lib/wording/sentences.h"
#include "pipeline/tune/html.h"

/* In the units of the drawing, in which a column is 1 wide. */
enum {
    LABEL_WIDTH = 80,
    LABEL_GAP = 8,
    BIN_WIDTH = TIMELINE_COLUMNS / TIMELINE_BINS,
    TEXT_DROP = 4, /* from the middle of a line of text to its base */
    TOP_MARGIN = 8,
    LANE_HEIGHT = 16,
    LANE_PITCH = 20,
    AXIS_HEIGHT = 20,
    QUEUE_HEIGHT = 72,
    MOST_TICKS = 10
};

static void begin_chart(FILE *page, int height, const char *description)
{
    fprintf(page, "<div class=scroll><svg viewBox=\"%d %d %d %d\" role=img aria-label=\"%s\">\n",
            -LABEL_WIDTH, -TOP_MARGIN, LABEL_WIDTH + TIMELINE_COLUMNS,
            TOP_MARGIN + height + AXIS_HEIGHT, description);
}

static void put_label(FILE *page, int middle, const char *text)
{
    fprintf(page, "<text x=%d y=%d text-anchor=end>%s</text>\n", -LABEL_GAP, middle + TEXT_DROP,
            text);
}

static void put_backdrop(FILE *page, int top, int height)
{
    fprintf(page, "<rect class=lane y=%d width=%d height=\"%d\"/>\n", top, TIMELINE_COLUMNS,
            height);
}

/* 1, 2 or 5 times a power of ten. */
static double tick_spacing(double seconds)
{
    double least = seconds / MOST_TICKS;
    double power = pow(10, floor(log10(least)));
    return power * (least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void end_chart(FILE *page, int height, double seconds)
{
    const double room_for_label = 20;
    double spacing = tick_spacing(seconds);
    for (int tick = 0; tick <= MOST_TICKS; tick++) {
        double x = tick * spacing / seconds * TIMELINE_COLUMNS;
        if (x < TIMELINE_COLUMNS - room_for_label) {
            fprintf(page,
                    "<path class=rule d=\"M%.0f %dv4\"/>"
                    "<text x=%.0f y=%d text-anchor=middle>%s</text>\n",
                    x, height, x, height + AXIS_HEIGHT - TEXT_DROP,
                    tick == 0 ? "0" : stki_say_duration(tick * spacing).text);
        }
    }
    fputs("</svg></div>\n", page);
}

static void put_lane(FILE *page, const unsigned char *kinds, int top, const char *label)
{
    put_label(page, top + LANE_HEIGHT / 2, label);
    put_backdrop(page, top, LANE_HEIGHT);
    for (int kind = 0; kind < KIND_IDLE; kind++) {
        bool has_begun = false;
        for (int start = 0, end = 0; start < TIMELINE_COLUMNS; start = end) {
            while (end < TIMELINE_COLUMNS && kinds[end] == kinds[start]) {
                end++;
            }
            if (kinds[start] != kind) {
                continue;
            }
            if (!has_begun) {
                fprintf(page, "<path class=k%d d=\"", kind);
            }
            has_begun = true;
            fprintf(page, "M%d %dH%dv%dH%dz", start, top, end, LANE_HEIGHT, start);
        }
        fputs(has_begun ? "\"/>\n" : "", page);
    }
}

void stki_chart_lanes(FILE *page, const timeline *drawn, const stk_stats *stats)
{
    int workers = (int)fmin(fmax((double)drawn->workers, 1), TIMELINE_WORKERS);
    bool has_copies = stats->uploads > 0;
    int height = (workers + has_copies + 1) * LANE_PITCH;
    begin_chart(page, height, "What each thread did, over time");
    for (int worker = 0; worker < workers; worker++) {
        put_lane(page, drawn->kinds[worker], worker * LANE_PITCH,
                 stki_say("worker %d", worker).text);
    }
    if (has_copies) {
        put_lane(page, drawn->kinds[LANE_COPY], workers * LANE_PITCH, "copy");
    }
    put_lane(page, drawn->kinds[LANE_COMPUTE], height - LANE_PITCH,
             has_copies ? "device" : "consumer");
    end_chart(page, height, drawn->window_seconds);
    if (drawn->workers > workers) {
        fprintf(page, "<p class=note>The first %d of %lld workers.</p>\n", workers,
                (long long)drawn->workers);
    }
}

static void put_key_entry(FILE *page, int kind, const char *name)
{
    fprintf(page, "<span><i class=k%d></i>", kind);
    stki_html_text(page, name);
    fputs("</span> ", page);
}

void stki_chart_lanes_key(FILE *page, const stk_stats *stats)
{
    fputs("<p class=\"key note\">", page);
    for (int32_t index = 0; index < stats->stage_count; index++) {
        const stk_stage_stats *stage = stats->stages[index];
        if (stage->samples > 0) {
            put_key_entry(page, stki_kind_of_stage(stats, stage->name), stage->name);
        }
    }
    put_key_entry(page, KIND_STEP, "computing");
    put_key_entry(page, KIND_WAIT, "waiting for data");
    fputs("</p>\n", page);
}

/* A step for each bin, up from `base`. An area is closed along the base. */
static void put_steps(FILE *page, const char *class, const double *bins, int base, double scale,
                      bool is_area)
{
    fprintf(page, "<path class=%s d=\"M0 %.1f", class, is_area ? base : base - bins[0] * scale);
    for (int bin = 0; bin < TIMELINE_BINS; bin++) {
        fprintf(page, "V%.1fh%d", base - bins[bin] * scale, BIN_WIDTH);
    }
    fprintf(page, "%s\"/>\n", is_area ? stki_say("V%dz", base).text : "");
}

void stki_chart_queue(FILE *page, const timeline *drawn)
{
    const double rounding_error = 1e-6;
    double most = 1;
    for (int bin = 0; bin < TIMELINE_BINS; bin++) {
        most = fmax(most, ceil(fmax(drawn->ready[bin], drawn->depth[bin]) - rounding_error));
    }
    const int waits_top = QUEUE_HEIGHT + LANE_HEIGHT / 2;
    const int height = waits_top + LANE_PITCH;
    begin_chart(page, height, "Batches that were ready, over time");
    put_backdrop(page, 0, QUEUE_HEIGHT);
    put_label(page, 0, stki_say_count(most).text);
    put_label(page, QUEUE_HEIGHT / 2, "batches");
    put_label(page, QUEUE_HEIGHT - TEXT_DROP, "0");
    put_steps(page, "ready", drawn->ready, QUEUE_HEIGHT, QUEUE_HEIGHT / most, true);
    put_steps(page, "depth", drawn->depth, QUEUE_HEIGHT, QUEUE_HEIGHT / most, false);
    put_label(page, waits_top + LANE_HEIGHT / 2, "waits");
    put_backdrop(page, waits_top, LANE_HEIGHT);
    put_steps(page, stki_say("k%d", KIND_WAIT).text, drawn->waiting, waits_top + LANE_HEIGHT,
              LANE_HEIGHT, true);
    end_chart(page, height, drawn->seconds);
    fputs("<p class=\"key note\"><span><i class=ready></i>ready</span> "
          "<span><i class=depth></i>prefetch depth</span> ",
          page);
    put_key_entry(page, KIND_WAIT, "the consumer waits");
    fputs("</p>\n", page);
}
