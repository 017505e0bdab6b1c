/* Turns a list of stages into the interpreter's tree. A stage that the docs define by others is
 * replaced by those. */
#include <inttypes.h>

#include "tests/combinations/library.h"
#include "tests/combinations/reference.h"

static node *push(reference *owner, node *input, json_t *stage)
{
    node *link = take(sizeof *link);
    *link = (node){string_of(stage, "stage"), stage, .parts = {input}, .part_count = input != NULL,
                   .owner = owner};
    return link;
}

#define PUSH(input, ...) push((input)->owner, input, parsed(text_of(__VA_ARGS__)))

static void add_part(node *link, node *part)
{
    REQUIRE(link->part_count < MOST_PARTS);
    link->parts[link->part_count++] = part;
}

static node *add_stages(reference *owner, node *top, const json_t *stages);

static node *parse_part(reference *owner, const json_t *stage, int64_t number)
{
    return add_stages(owner, NULL,
                      json_array_get(json_object_get(stage, "datasets"), (size_t)number));
}

static node *add_mix(reference *owner, const json_t *stage)
{
    const char *shuffle =
        text_of("{'stage':'shuffle','seed':%" PRId64 "}", integer_of(stage, "seed"));
    int64_t count = count_of(stage, "datasets");
    double largest = 0;
    double total = 0;
    for (int64_t number = 0; number < count; number++) {
        largest = number_at(stage, "weights", number) > largest
                      ? number_at(stage, "weights", number)
                      : largest;
    }
    for (int64_t number = 0; number < count; number++) {
        total += number_at(stage, "weights", number) / largest;
    }
    node *whole = NULL;
    double share = 0;
    for (int64_t number = 0, begin = 0, end; number < count; number++, begin = end) {
        share += number_at(stage, "weights", number) / largest;
        end = (int64_t)(share / total * (double)integer_of(stage, "length") + 0.5);
        node *part = push(owner, parse_part(owner, stage, number), parsed(shuffle));
        part = PUSH(part, "{'stage':'repeat','epochs':-1}");
        part = PUSH(part, "{'stage':'take_positions','count':%" PRId64 "}", end - begin);
        if (whole) {
            whole = PUSH(whole, "{'stage':'concat'}");
            add_part(whole, part);
        }
        whole = whole ? whole : part;
    }
    return push(owner, whole, parsed(shuffle));
}

static bool is_endless(const node *link)
{
    if (!link || is(link, "take") || is(link, "take_positions")) {
        return false;
    }
    return is(link, "blend") || (is(link, "repeat") && integer_of(link->stage, "epochs") < 0) ||
           is_endless(is(link, "concat") ? link->parts[1] : input_of(link));
}

static node *add_blend(reference *owner, json_t *stage)
{
    node *blend = push(owner, NULL, stage);
    for (int64_t number = 0; number < count_of(stage, "datasets"); number++) {
        node *part = parse_part(owner, stage, number);
        part = PUSH(part, "{'stage':'name_source','number':%" PRId64 "}", number);
        add_part(blend, is_endless(part) ? part : PUSH(part, "{'stage':'repeat','epochs':-1}"));
    }
    return blend->part_count > 1 ? blend : blend->parts[0];
}

static node *before(const node *link)
{
    REQUIRE(link->parts[0]);
    return link->parts[0];
}

static json_t *stages_of(const node *link)
{
    return link->governed ? link->governed : joined(parsed("[]"), link->stage);
}

static node *add_gate(node *top, json_t *stage)
{
    json_t *governed = joined(parsed("[]"), stage);
    for (int64_t left = integer_of(stage, "count"); left > 0; left--, top = before(top)) {
        governed = joined(stages_of(top), governed);
    }
    node *gate = push(top->owner, top, stage);
    gate->governed = governed;
    return gate;
}

static node *add_more_views(node *top, const json_t *stage)
{
    json_t *model = parsed("[]");
    const node *start = top;
    for (; !is(start, "view"); start = before(start)) {
        model = joined(stages_of(start), model);
    }
    for (int64_t number = 0; number < count_of(stage, "to"); number++) {
        json_t *name = json_array_get(json_object_get(stage, "to"), (size_t)number);
        json_t *copy = kept(json_deep_copy(joined(stages_of(start), model)));
        for (size_t index = 0; index < json_array_size(copy); index++) {
            json_object_set(json_array_get(copy, index), index == 0 ? "to" : "field", name);
        }
        top = add_stages(top->owner, top, copy);
    }
    return top;
}

/* Decodes all of the image, and checks all of it. */
static node *add_decoding(node *top, const json_t *stage)
{
    json_t *crop = kept(json_deep_copy(stage));
    json_t *decode = parsed("{'stage':'decode_image'}");
    const char *const *keys = NAMES("field", "channels", "depth");
    for (const char *const *key = keys; *key; key++) {
        if (json_object_get(stage, *key)) {
            json_object_set(decode, *key, json_object_get(stage, *key));
        }
    }
    json_object_del(crop, "channels");
    json_object_del(crop, "depth");
    json_object_set_new(crop, "stage", json_string("random_resized_crop"));
    top = push(top->owner, top, decode);
    return is_stage(stage, "decode_image") ? top : push(top->owner, top, crop);
}

static node *add_stage(reference *owner, node *top, json_t *stage)
{
    if (!top) {
        return is_stage(stage, "files") ? push(owner, NULL, stage)
               : is_stage(stage, "mix") ? add_mix(owner, stage)
                                        : add_blend(owner, stage);
    }
    if (is_stage(stage, "with_probability") || is_stage(stage, "one_of")) {
        return add_gate(top, stage);
    }
    if (is_stage(stage, "more_views")) {
        return add_more_views(top, stage);
    }
    if (is_stage(stage, "decode_image") || is_stage(stage, "decode_random_crop")) {
        return add_decoding(top, stage);
    }
    node *link = push(owner, top, stage);
    if (json_object_get(stage, "second")) {
        add_part(link, add_stages(owner, NULL, json_object_get(stage, "second")));
    }
    return link;
}

static node *add_stages(reference *owner, node *top, const json_t *stages)
{
    for (size_t index = 0; index < json_array_size(stages); index++) {
        top = add_stage(owner, top, json_array_get(stages, index));
    }
    REQUIRE(top);
    return top;
}

static void number_sources(node *link, int first)
{
    link->first_source = first;
    for (int number = 0; number < link->part_count; number++) {
        node *part = link->parts[number];
        REQUIRE(link->zip_depth < MOST_ZIPS);
        memcpy(part->sides, link->sides, sizeof link->sides);
        part->sides[link->zip_depth] = number;
        part->zip_depth = link->zip_depth + is(link, "zip");
        number_sources(part, first + link->source_count);
        link->source_count += is(link, "zip") ? 0 : part->source_count;
    }
    link->source_count += is(link, "files") || is(link, "zip") || is(link, "pack");
}

node *parse_stages(reference *owner, const json_t *stages)
{
    node *top = add_stages(owner, NULL, without_caches(stages));
    number_sources(top, 0);
    return top;
}

node *input_of(const node *link)
{
    return is(link, "zip") ? NULL : link->parts[0];
}

uint64_t count_earlier(const node *link, const char *name)
{
    uint64_t count = 0;
    for (int number = 0; input_of(link) && number < link->part_count; number++) {
        const node *part = link->parts[number];
        count += count_earlier(part, name) + (!part->governed && is(part, name));
        for (size_t index = 0; index < json_array_size(part->governed); index++) {
            count += is_stage(json_array_get(part->governed, index), name);
        }
    }
    return count;
}

bool has_holes(const node *link)
{
    bool has = is(link, "thin") || is_same(string_of(link->stage, "policy"), "skip");
    for (int number = 0; !is(link, "pack") && number < link->part_count; number++) {
        has |= has_holes(link->parts[number]);
    }
    return has;
}

bool counts_survivors(const node *link)
{
    return link && (((is(link, "take") || is(link, "skip")) && has_holes(link)) ||
                    counts_survivors(input_of(link)));
}
