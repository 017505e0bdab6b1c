/* Figures put into words, for the terminal and for a page alike. */
#include <string.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"

const char *report_format(const data_flags *flags, const stk_dataset *source)
{
    return flags->path_count > 0 ? stk_ds_format(source) : "synthetic";
}

stki_sentence report_source_summary(const data_flags *flags, const stk_dataset *source)
{
    int64_t length = stk_ds_length(source);
    const stk_classes *classes = stk_ds_classes(source);
    return stki_say("%s, %s%s%s", report_format(flags, source),
                    length >= 0 ? cli_counted(length, "record", "s").text : "a stream",
                    classes ? ", " : "",
                    classes ? cli_counted(stk_classes_count(classes), "class", "es").text : "");
}

bool report_has_note(const data_flags *flags, const char *note)
{
    return !(flags->channel_order == ORDER_RGB && strstr(note, "BGR"));
}

stki_sentence report_reads(const cli_measurement *measured)
{
    if (measured->flags->path_count == 0) {
        return stki_say("none: the data is in memory");
    }
    if (recipe_reads_once(measured->flags)) {
        return stki_say("from a pipe");
    }
    return stki_say_reads(measured->stats);
}
