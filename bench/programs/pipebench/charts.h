/* Draws a timeline as SVG inside a page. */
#ifndef STOKER_BENCH_PROGRAMS_PIPEBENCH_CHARTS_H
#define STOKER_BENCH_PROGRAMS_PIPEBENCH_CHARTS_H

#include <stdio.h>

#include "bench/programs/pipebench/timeline.h"

/* A lane for each worker, for the copies if there are any, and for the consumer. */
void chart_lanes(FILE *page, const timeline *drawn, const stk_stats *stats);
void chart_lanes_key(FILE *page, const stk_stats *stats);

void chart_queue(FILE *page, const timeline *drawn);

#endif
