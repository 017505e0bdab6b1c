#include "pipeline/stages/image/members.h"

#include "lib/base/element.h"
#include "pipeline/stages/image/followers.h"

/* A list in the making. */
typedef struct listing {
    stki_members *members;
    const stk_dataset *dataset;
    const stki_operation *operation;
    stki_arena *arena;
    stki_failure *failure;
    stki_image first_input;
} listing;

stki_role stki_role_of(const stk_field *field)
{
    switch (field->content) {
    case STK_CONTENT_MASK:
        return STKI_ROLE_MASK;
    case STK_CONTENT_BOXES:
        return STKI_ROLE_BOXES;
    case STK_CONTENT_KEYPOINTS:
        return STKI_ROLE_KEYPOINTS;
    default:
        return field->flags & STK_FIELD_PER_BOX ? STKI_ROLE_ENTRIES : STKI_ROLE_PIXELS;
    }
}

/* ---- Pixels and masks ---- */

stk_status stki_member_describe(stki_member *member, const stki_image *result, stki_arena *arena,
                                stki_failure *failure)
{
    int64_t *shape = stki_arena_zeroed(arena, 3, sizeof *shape);
    if (!shape) {
        return stki_fail_memory(failure);
    }
    stki_image_shape(result, shape);
    member->output = (stk_field){
        .struct_size = sizeof member->output,
        .name = member->source,
        .shape = shape,
        .ndim = result->format.flat ? 2 : 3,
        .dtype = result->format.dtype,
        .content = result->format.layout,
        .flags = result->format.bgr ? STK_FIELD_BGR : 0,
    };
    return STK_OK;
}

static bool differ(int64_t side, int64_t other)
{
    return side != other && side != STK_DIM_ANY && other != STK_DIM_ANY;
}

static stk_status check_pixels(const listing *list, const stki_member *member,
                               const stki_image *input)
{
    const stki_operation *operation = list->operation;
    const stki_image *first = &list->first_input;
    stk_dtype dtype = input->format.dtype;
    if (differ(first->height, input->height) || differ(first->width, input->width)) {
        return stki_fail_unlike(list->failure, STK_E_INVALID,
                                (const char *const[]){operation->field, member->source},
                                (const stki_image[]){*first, *input});
    }
    bool only_follows = member->role == STKI_ROLE_MASK && member != list->members->items;
    if ((operation->flags & STKI_OP_NEEDS_U8) && dtype != STK_U8 && !only_follows) {
        return stki_fail(list->failure, STK_E_INVALID,
                         "this needs u8 pixels, and field \"%s\" holds %s", member->source,
                         stk_dtype_name(dtype));
    }
    if ((operation->flags & STKI_OP_RESIZES) && operation->filter != STK_FILTER_NEAREST &&
        member->role != STKI_ROLE_MASK && !stki_can_filter(dtype)) {
        return stki_fail(list->failure, STK_E_INVALID,
                         "this filter needs u8, u16 or f32 pixels, and field \"%s\" holds %s",
                         member->source, stk_dtype_name(dtype));
    }
    return STK_OK;
}

/* `values` are in RGB order. */
static stk_status encode_padding(const listing *list, stki_member *member, const char *option,
                                 const double *values, int64_t count)
{
    const stki_pixel_format *format = &member->input;
    if (count != 1 && count != format->channels) {
        return stki_fail(list->failure, STK_E_INVALID,
                         "%s has %lld values, and needs one, or one for each of the %lld channels",
                         option, (long long)count, (long long)format->channels);
    }
    uint8_t *elements =
        stki_arena_zeroed(list->arena, (size_t)count, stk_dtype_size(format->dtype));
    if (!elements) {
        return stki_fail_memory(list->failure);
    }
    bool is_zero = true;
    for (size_t channel = 0; channel < (size_t)count; channel++) {
        size_t stored = count > 1 ? stki_stored_channel(format, channel) : 0;
        if (!stki_element_store(elements, stored, format->dtype, values[channel])) {
            return stki_fail(list->failure, STK_E_INVALID,
                             "%s is %g, which the %s of field \"%s\" cannot hold", option,
                             values[channel], stk_dtype_name(format->dtype), member->source);
        }
        is_zero &= values[channel] == 0;
    }
    member->padding =
        (stki_padding){elements, is_zero ? 0 : (size_t)count * stk_dtype_size(format->dtype)};
    return STK_OK;
}

static stk_status choose_padding(const listing *list, stki_member *member)
{
    const stki_fills *fills = list->operation->fills;
    /* An object's own mask only says where the object is, and that is never in the padding. */
    if (stk_ds_field(list->dataset, member->source)->flags & STK_FIELD_PER_BOX) {
        return STK_OK;
    }
    if (fills && member->role == STKI_ROLE_MASK) {
        return encode_padding(list, member, "mask_fill", &fills->mask, 1);
    }
    if (fills && member == list->members->items && fills->image.count > 0) {
        return encode_padding(list, member, "fill", fills->image.items, fills->image.count);
    }
    return STK_OK;
}

static stk_status add_pixels(listing *list, const char *name)
{
    const stki_operation *operation = list->operation;
    stki_image image;
    STKI_TRY(stki_image_of_field(list->dataset, name, &image, list->failure));
    const stk_field *field = stk_ds_field(list->dataset, name);
    bool is_mask = field->content == STK_CONTENT_MASK;
    if (list->members->count == 0) {
        list->first_input = image;
    }
    stki_member *member = &list->members->items[list->members->count++];
    *member = (stki_member){field->name, is_mask ? STKI_ROLE_MASK : STKI_ROLE_PIXELS, image.format,
                            .boxes = -1};
    if (image.format.channels == STK_DIM_ANY && member == list->members->items &&
        !operation->geometry) {
        return stki_fail(list->failure, STK_E_INVALID,
                         "field \"%s\" needs a fixed number of channels", name);
    }
    STKI_TRY(check_pixels(list, member, &image));
    STKI_TRY(choose_padding(list, member));
    /* What a painter asks of its pixels does not hold for those that only follow its warps. */
    if (operation->describe && (operation->geometry || member == list->members->items)) {
        STKI_TRY(operation->describe(operation->arguments, &image, list->failure));
    }
    STKI_TRY(stki_member_describe(member, &image, list->arena, list->failure));
    if (is_mask && !operation->normalization) {
        member->output.content = STK_CONTENT_MASK;
        member->output.flags = field->flags;
    }
    return STK_OK;
}

/* ---- Boxes, and what goes with them ---- */

static stk_status add_objects(const listing *list, const stk_field *field)
{
    stki_role role = stki_role_of(field);
    int64_t values =
        field->ndim >= 2 && field->dtype == STK_F32 ? field->shape[field->ndim - 1] : 0;
    const char *needed = NULL;
    if (role == STKI_ROLE_BOXES && (field->ndim != 2 || values != 4)) {
        needed = "boxes, which are f32 [count, 4]";
    } else if (role == STKI_ROLE_KEYPOINTS && values != 2 && values != 3) {
        needed = "keypoints, which are f32 with a last axis of 2 or 3";
    } else if (field->ndim == 0) {
        needed = "having an entry for each box, which takes an axis";
    }
    if (needed) {
        return stki_fail(list->failure, STK_E_INVALID, "field \"%s\" is marked as %s", field->name,
                         needed);
    }
    list->members->items[list->members->count++] =
        (stki_member){field->name, role, .boxes = -1, .output = *field};
    return STK_OK;
}

static stk_status find_boxes(const listing *list, int32_t *boxes)
{
    const stki_member *items = list->members->items;
    *boxes = -1;
    for (int32_t place = 0; place < list->members->count; place++) {
        if (items[place].role != STKI_ROLE_BOXES ||
            (items[place].output.flags & STK_FIELD_PER_BOX)) {
            continue;
        }
        if (*boxes >= 0) {
            return stki_fail(list->failure, STK_E_INVALID,
                             "the image has two fields of boxes, \"%s\" and \"%s\"; name one in "
                             "per_box of the other's as_boxes",
                             items[*boxes].source, items[place].source);
        }
        *boxes = place;
    }
    return STK_OK;
}

/* The boxes, and all that has an entry for each, may come out shorter. */
static stk_status tie_to_boxes(const listing *list)
{
    int32_t boxes;
    STKI_TRY(find_boxes(list, &boxes));
    for (int32_t place = 0; boxes >= 0 && place < list->members->count; place++) {
        stki_member *member = &list->members->items[place];
        stk_field *output = &member->output;
        if (place != boxes && !(output->flags & STK_FIELD_PER_BOX)) {
            continue;
        }
        if (member->role == STKI_ROLE_MASK && output->ndim != 3) {
            return stki_fail(list->failure, STK_E_INVALID,
                             "field \"%s\" has a mask for each box, and so needs three axes",
                             member->source);
        }
        int64_t *shape =
            stki_arena_copy(list->arena, output->shape, (size_t)output->ndim * sizeof *shape);
        if (!shape) {
            return stki_fail_memory(list->failure);
        }
        shape[0] = STK_DIM_ANY;
        output->shape = shape;
        member->boxes = boxes;
    }
    return STK_OK;
}

static stk_status add_followers(listing *list)
{
    const stki_operation *operation = list->operation;
    for (int32_t index = 0; index < stk_ds_field_count(list->dataset); index++) {
        const stk_field *field = stk_ds_field_at(list->dataset, index);
        bool follows;
        STKI_TRY(stki_follows(list->dataset, field, operation->field, operation->also, &follows,
                              list->failure));
        if (follows) {
            STKI_TRY(field->content == STK_CONTENT_MASK ? add_pixels(list, field->name)
                                                        : add_objects(list, field));
        }
    }
    return tie_to_boxes(list);
}

/* ---- New fields ---- */

static stk_status name_output(const listing *list, stki_member *member, const char *name)
{
    if (!name) {
        return stki_fail_memory(list->failure);
    }
    if (stk_ds_field(list->dataset, name)) {
        return stki_fail(list->failure, STK_E_INVALID, "there is a field \"%s\" already", name);
    }
    member->output.name = name;
    return STK_OK;
}

/* The annotations of a view get names that tie them to it. */
static stk_status name_view(const listing *list)
{
    const char *view = list->operation->view;
    const char *image = list->operation->field;
    size_t length = strlen(image);
    stki_member *items = list->members->items;
    STKI_TRY(name_output(list, &items[0], stki_arena_text(list->arena, view)));
    for (int32_t place = 1; place < list->members->count; place++) {
        const char *name = items[place].source;
        name += strncmp(name, image, length) == 0 && name[length] == '_' ? length + 1 : 0;
        STKI_TRY(
            name_output(list, &items[place], stki_arena_format(list->arena, "%s_%s", view, name)));
    }
    return STK_OK;
}

/* Every output needs an input, so this one has the image, which it never reads. */
static stk_status add_size(const listing *list)
{
    static const int64_t two_sides[] = {2};
    stki_member *items = list->members->items;
    stki_member *member = &items[list->members->count++];
    *member = (stki_member){
        items[0].source, STKI_ROLE_SIZE, .boxes = -1,
        .output = {sizeof member->output, .shape = two_sides, .ndim = 1, .dtype = STK_I64}};
    return name_output(list, member, stki_arena_text(list->arena, list->operation->size_field));
}

stk_status stki_members_list(stki_members *members, const stk_dataset *dataset,
                             const stki_operation *operation, stki_arena *arena,
                             stki_failure *failure)
{
    size_t named = 0;
    while (operation->also && operation->also[named]) {
        named++;
    }
    size_t room = named + (size_t)stk_ds_field_count(dataset) + 1;
    *members = (stki_members){.items = stki_arena_zeroed(arena, room, sizeof *members->items)};
    if (!members->items) {
        return stki_fail_memory(failure);
    }
    listing list = {members, dataset, operation, arena, .failure = failure};
    STKI_TRY(add_pixels(&list, operation->field));
    for (size_t index = 0; index < named; index++) {
        STKI_TRY(add_pixels(&list, operation->also[index]));
    }
    STKI_TRY(stki_operation_moves(operation) ? add_followers(&list) : STK_OK);
    STKI_TRY(operation->view ? name_view(&list) : STK_OK);
    return operation->size_field ? add_size(&list) : STK_OK;
}
