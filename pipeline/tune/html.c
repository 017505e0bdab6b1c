#include "pipeline/tune/html.h"

#include <string.h>

#include "lib/wording/sentences.h"

/* The classes k0 to k8 are the kinds of timeline.h. */
static const char STYLE[] =
    ":root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--ink:#1b2330;--dim:#5c6878;"
    "--line:#dfe3e9;--lane:#eef0f4;--good:#17794a;--fed:#e1f4e9;--poor:#fbe9e6;--queue:#3b7dd8}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#11151b;--card:#1a2029;--ink:#e5e9ef;"
    "--dim:#9aa6b6;--line:#303946;--lane:#242c37;--good:#5fd39a;--fed:#183a2b;--poor:#3d2423;"
    "--queue:#5b9bf0}}\n"
    ".k0{color:#e9a820}.k1{color:#3b7dd8}.k2{color:#8cc4f2}.k3{color:#9a6fd6}.k4{color:#d879b0}"
    ".k5{color:#8b95a3}.k6{color:#e8792b}.k7{color:#2a9d78}.k8{color:#e0524a}"
    ".ready{color:var(--queue)}.depth{color:var(--ink)}\n"
    "*{box-sizing:border-box}\n"
    "body{margin:0 auto;padding:24px 20px;max-width:1000px;background:var(--page);"
    "color:var(--ink);font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{font-size:24px;line-height:1.25;margin:4px 0}h2{font-size:15px;margin:0 0 2px}"
    "h3{font-size:13px;margin:10px 0 2px}p{margin:0 0 6px}\n"
    ".note,th,dt,small{color:var(--dim);font-weight:400}.note,small{font-size:12.5px}\n"
    "section,.tiles>div{background:var(--card);border:1px solid var(--line);border-radius:8px}\n"
    "section{padding:14px 18px;margin-top:12px}\n"
    ".tiles{display:flex;flex-wrap:wrap;gap:12px;margin-top:14px}"
    ".tiles>div{flex:1 1 150px;padding:10px 18px}.tiles b{display:block;font-size:22px}\n"
    ".split{display:flex;flex-wrap:wrap;gap:8px 28px;align-items:start}"
    ".split>*{flex:1 1 400px;min-width:0;overflow-x:auto}\n"
    "table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums;"
    "white-space:nowrap}td,th{padding:2px 0 2px 14px;text-align:right}"
    "tr>:first-child{text-align:left;padding-left:0}\n"
    ".grid{border-collapse:separate;border-spacing:3px}"
    ".grid td,.grid th{text-align:center;padding:5px 8px;border-radius:5px}"
    ".grid small{display:block}.grid .tried{background:var(--lane)}"
    ".grid .fed{background:var(--fed)}.grid .poor{background:var(--poor)}"
    ".grid .pick{box-shadow:inset 0 0 0 2px var(--good);font-weight:700}\n"
    "code{display:block;margin:0 0 6px;padding:5px 10px;border-radius:5px;background:var(--lane);"
    "font:12.5px/1.45 ui-monospace,monospace;user-select:all}\n"
    ".wide{width:45%}.bar{height:12px;min-width:1px;border-radius:2px;background:currentColor}\n"
    ".scroll{overflow-x:auto}svg{display:block;width:100%;min-width:640px}"
    "svg text{fill:var(--dim);font-size:12px}svg path{fill:currentColor}"
    "svg .lane{fill:var(--lane)}svg .rule{stroke:var(--line)}"
    "svg .depth{fill:none;stroke:currentColor;stroke-dasharray:5 4}\n"
    ".key{margin:4px 0 0}.key span{margin-right:14px;white-space:nowrap}"
    ".key i{display:inline-block;width:10px;height:10px;margin-right:5px;border-radius:2px;"
    "background:currentColor}.key .depth{height:0;border-top:2px dashed;border-radius:0;"
    "background:none;vertical-align:middle}\n"
    "dl{display:grid;grid-template-columns:max-content 1fr;gap:2px 18px;margin:6px 0 0}"
    "dd{margin:0;grid-column:2}\n";

void stki_html_text(FILE *page, const char *text)
{
    while (*text) {
        int length = stki_printable_length(text);
        if (length == 0) {
            fprintf(page, "\\x%02x", (unsigned char)*text);
        } else if (strchr("<>&\"'", *text)) {
            fprintf(page, "&#%d;", *text);
        } else {
            fwrite(text, 1, (size_t)length, page);
        }
        text += length > 0 ? length : 1;
    }
}

void stki_html_element(FILE *page, const char *opening, const char *text)
{
    fprintf(page, "<%s>", opening);
    stki_html_text(page, text);
    fprintf(page, "</%.*s>\n", (int)strcspn(opening, " "), opening);
}

void stki_html_begin(FILE *page, const char *title)
{
    fputs(STKI_PAGE_OPENING
          "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n",
          page);
    stki_html_element(page, "title", title);
    fprintf(page, "<style>\n%s</style>\n</head>\n<body>\n", STYLE);
}

void stki_html_end(FILE *page)
{
    fputs("</body>\n</html>\n", page);
}
