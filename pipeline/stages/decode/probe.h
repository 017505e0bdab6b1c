/* Tells an image's format from its content, and reads its header. */
#ifndef STOKER_PIPELINE_DECODE_PROBE_H
#define STOKER_PIPELINE_DECODE_PROBE_H

#include <stdbool.h>

#include <stoker/image.h>

#include "lib/base/error.h"

/* stk_image_probe(), with the cause of a failure. */
stk_status stki_image_probe(const void *bytes, size_t size, stk_image_info *info,
                            stki_failure *failure);

/* Refuses a file that is too short for the size that its header gives. */
stk_status stki_image_check_length(const void *bytes, size_t size, stki_failure *failure);

/* Whether its orientation swaps its height and width, as those from 5 on do. */
static inline bool stki_image_is_sideways(const stk_image_info *info)
{
    return info->orientation >= 5;
}

#endif
