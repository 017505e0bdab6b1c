/* Draws a timeline as SVG inside a page. */
#ifndef STOKER_PIPELINE_TUNE_CHARTS_H
#define STOKER_PIPELINE_TUNE_CHARTS_H

#include <stdio.h>

#include "pipeline/tune/timeline.h"

/* A lane for each worker, for the copies if there are any, and for the consumer. */
void stki_chart_lanes(FILE *page, const timeline *drawn, const stk_stats *stats);
void stki_chart_lanes_key(FILE *page, const stk_stats *stats);

void stki_chart_queue(FILE *page, const timeline *drawn);

#endif
