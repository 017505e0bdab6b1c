/* The frame and the style of a page that needs no script and no other file. */
#ifndef STOKER_PIPELINE_TUNE_HTML_H
#define STOKER_PIPELINE_TUNE_HTML_H

#include <stdio.h>

void stki_html_begin(FILE *page, const char *title);
void stki_html_end(FILE *page);

/* Whatever comes from outside the library goes through one of these two, and so stays text. */
void stki_html_text(FILE *page, const char *text);

/* `opening` is a tag's name and attributes, such as "p class=note". */
void stki_html_element(FILE *page, const char *opening, const char *text);

#endif
