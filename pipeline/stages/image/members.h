/* The fields that one operation takes, and what it makes of each. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_MEMBERS_H
#define STOKER_PIPELINE_STAGES_IMAGE_MEMBERS_H

#include "pipeline/stages/image/fused.h"

typedef struct stki_member {
    const char *source; /* the field that it is made from */
    stki_role role;
    stki_pixel_format input; /* of pixels and masks */
    stki_padding padding;
    int32_t boxes; /* the member whose dropped boxes take entries of this one with them, or -1 */
    stk_field output;
} stki_member;

/* The operation's `field` comes first, then its `also`, and then what follows them. */
typedef struct stki_members {
    stki_member *items;
    int32_t count;
} stki_members;

stki_role stki_role_of(const stk_field *field);

/* All that `members` points to is in `arena`, or belongs to `dataset`. */
stk_status stki_members_list(stki_members *members, const stk_dataset *dataset,
                             const stki_operation *operation, stki_arena *arena,
                             stki_failure *failure);

/* Makes `member` a field of pixels that is called as its source, and that ends as `result`. */
stk_status stki_member_describe(stki_member *member, const stki_image *result, stki_arena *arena,
                                stki_failure *failure);

#endif
