/* The frame and the style of a page that needs no script and no other file. */
#ifndef STOKER_BENCH_PROGRAMS_PIPEBENCH_HTML_H
#define STOKER_BENCH_PROGRAMS_PIPEBENCH_HTML_H

#include <stdio.h>

/* An earlier report is known by this, so it cannot change. */
#define HTML_OPENING                                                                               \
    "<!DOCTYPE html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n"                              \
    "<meta http-equiv=Content-Security-Policy "                                                    \
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"

void html_begin(FILE *page, const char *title);
void html_end(FILE *page);

/* Whatever comes from outside the program goes through one of these two, and so stays text. */
void html_text(FILE *page, const char *text);

/* `opening` is a tag's name and attributes, such as "p class=note". */
void html_element(FILE *page, const char *opening, const char *text);

#endif
