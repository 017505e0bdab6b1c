/* The interpreter's rows of tokens: pack and document_fields. */
#include <stdlib.h>

#include "tests/combinations/reference.h"

enum {
    IGNORED = -100
};

typedef struct token {
    int32_t id;
    int64_t document;
    /* The reports of bad documents between the token before and this one. */
    const char *bad;
} token;

/* All documents end to end. One more token stands after them, for the last reports. */
typedef struct text {
    token *tokens;
    int64_t count;
    list end; /* empty, and ends as the documents do */
} text;

/* A stretch of the text, within one document. */
typedef struct piece {
    int64_t start;
    int64_t length;
    int64_t row;
} piece;

static void add_token(text *all, token added)
{
    if ((all->count & (all->count - 1)) == 0) {
        token *larger = take((2 * (size_t)all->count + 1) * sizeof added);
        for (int64_t index = 0; index < all->count; index++) {
            larger[index] = all->tokens[index];
        }
        all->tokens = larger;
    }
    REQUIRE(all->tokens);
    all->tokens[all->count++] = added;
}

static text join_documents(node *pack, list documents)
{
    const int64_t end_token = integer_of(pack->stage, "end_token");
    text all = {.end = {.ending = documents.ending, .failure = documents.failure}};
    const char *bad = "";
    for (int64_t number = 0; number < documents.count; number++) {
        position at = documents.items[number];
        if (at.is_padding) {
            continue;
        }
        outcome document = evaluate(pack->parts[0], &at);
        if (document.failure != NO_FAILURE || document.is_unknown) {
            all.end = (list){.ending = document.is_unknown ? GOES_ON : FAILS,
                             .failure = document.failure};
            break;
        }
        bad = *document.bad ? text_of("%s%s", bad, document.bad) : bad;
        const array *ids = find_value(&document.sample, string_of(pack->stage, "field"));
        for (int64_t place = 0; !document.is_hole && place < ids->shape[0] + (end_token >= 0);
             place++, bad = "") {
            int64_t id = place < ids->shape[0] ? ((const int32_t *)ids->data)[place] : end_token;
            add_token(&all, (token){(int32_t)id, number, bad});
        }
    }
    add_token(&all, (token){IGNORED, -1, bad});
    all.count--;
    return all;
}

/* Takes the reports up to those before token `last`. */
static const char *take_reports(const text *all, int64_t first, int64_t last)
{
    const char *bad = "";
    for (token *each = all->tokens + first; each <= all->tokens + last; each++) {
        bad = *each->bad ? text_of("%s%s", bad, each->bad) : bad;
        each->bad = "";
    }
    return bad;
}

/* The row of those `pieces` that have the number `row`. */
static outcome *make_row(const node *pack, const text *all, const piece *pieces, int64_t count,
                         int64_t row)
{
    int64_t length = integer_of(pack->stage, "length");
    outcome *made = take(sizeof *made);
    *made = (outcome){.bad = "", .failure = NO_FAILURE};
    int32_t *fields[4];
    const char *const names[] = {"tokens", "targets", "segments", "positions"};
    for (size_t field = 0; field < COUNT(fields); field++) {
        put_value(&made->sample, new_vector(names[field], STK_I32, length));
        fields[field] = made->sample.values[field]->data;
    }
    int64_t filled = 0;
    int32_t segment = 0;
    int32_t last_target = IGNORED;
    for (const piece *each = pieces; each < pieces + count; each++) {
        segment += each->row == row;
        for (int32_t place = 0; each->row == row && place < each->length; place++, filled++) {
            const token *own = &all->tokens[each->start + place];
            fields[0][filled] = own->id;
            fields[2][filled] = segment;
            fields[3][filled] = place;
            bool is_joined = is_same(string_of(pack->stage, "method"), "concat");
            last_target = is_joined || own[1].document == own->document ? own[1].id : IGNORED;
        }
    }
    for (int64_t place = 0; place < length; place++) {
        fields[1][place] = place + 1 < filled    ? fields[0][place + 1]
                           : place + 1 == filled ? last_target
                                                 : IGNORED;
    }
    for (int64_t place = filled; place < length; place++) {
        fields[0][place] = (int32_t)integer_of(pack->stage, "pad_token");
    }
    return made;
}

/* Cuts at the end of each document, and after `longest` tokens. */
static int64_t cut_pieces(const text *all, int64_t begin, int64_t end, int64_t longest,
                          piece *pieces)
{
    int64_t count = 0;
    for (int64_t place = begin; place < end; place++) {
        if (place == begin || all->tokens[place].document != all->tokens[place - 1].document ||
            pieces[count - 1].length == longest) {
            pieces[count++] = (piece){.start = place};
        }
        pieces[count - 1].length++;
    }
    return count;
}

static int longest_first(const void *left_piece, const void *right_piece)
{
    const piece *left = left_piece;
    const piece *right = right_piece;
    return (int)(left->length != right->length ? right->length - left->length
                                               : left->start - right->start);
}

/* Gives the number of rows. Of equally tight rows, the one that was added to last wins. */
static int64_t fit(piece *pieces, int64_t count, int64_t length)
{
    qsort(pieces, (size_t)count, sizeof *pieces, longest_first);
    int64_t *filled = take((size_t)count * sizeof *filled);
    int64_t rows = 0;
    for (int64_t number = 0; number < count; number++) {
        int64_t best = rows;
        for (int64_t earlier = number - 1; earlier >= 0; earlier--) {
            int64_t row = pieces[earlier].row;
            best = filled[row] + pieces[number].length <= length && filled[row] > filled[best]
                       ? row
                       : best;
        }
        pieces[number].row = best;
        filled[best] += pieces[number].length;
        rows += best == rows;
    }
    return rows;
}

/* Where the row or the window that starts at `begin` ends. */
static int64_t find_end(const text *all, int64_t begin, int64_t tokens, bool keeps_documents)
{
    int64_t end = begin + tokens < all->count ? begin + tokens : all->count;
    while (keeps_documents && all->tokens[end].document == all->tokens[end - 1].document) {
        end++;
    }
    return end;
}

list pack_rows(node *pack, list documents, uint64_t pass)
{
    const bool fits = is_same(string_of(pack->stage, "method"), "fit");
    const int64_t length = integer_of(pack->stage, "length");
    const int64_t tokens = length * (fits ? integer_of(pack->stage, "window") : 1);
    const uint64_t salt = stki_combine(stki_combine_text(0, "pack"), 0);
    const text all = join_documents(pack, documents);
    list rows = all.end;
    pack->owner->is_barren |= all.count == 0 && rows.ending == GOES_ON;
    if (all.count == 0 && *all.tokens->bad && rows.ending == ENDS) {
        return (list){.ending = FAILS, .failure = -1};
    }
    for (int64_t begin = 0, end, window = 0; begin < all.count; begin = end, window++) {
        end = find_end(&all, begin, tokens, fits);
        /* A row is made only once the token after it is known. */
        if (end == all.count && rows.ending != ENDS) {
            break;
        }
        piece *pieces = take((size_t)(end - begin) * sizeof *pieces);
        int64_t count = cut_pieces(&all, begin, end, length, pieces);
        int64_t row_count = fits ? fit(pieces, count, length) : 1;
        uint64_t key = stki_combine(stki_combine(order_key(pack, salt), pass), (uint64_t)window);
        for (int64_t place = 0; place < row_count; place++) {
            outcome *row = make_row(pack, &all, pieces, count, permuted(key, row_count, place));
            row->bad = take_reports(&all, begin, end);
            add_position(&rows, (position){pack->first_source + pack->source_count - 1, rows.count,
                                           .pass = pass, .row = row});
        }
    }
    return rows;
}

/* ---- Where documents end ---- */

static const int32_t *row_like(const sample *row, const char *name, const array *tokens)
{
    const array *found = find_value(row, name);
    return found && found->field.dtype == STK_I32 && found->field.ndim == 1 &&
                   found->field.shape[0] == tokens->shape[0]
               ? found->data
               : NULL;
}

static const int32_t *find_segments(const sample *row, const array *tokens, int64_t end_token)
{
    if (row_like(row, "segments", tokens)) {
        return row_like(row, "segments", tokens);
    }
    const int32_t *targets = row_like(row, "targets", tokens);
    int32_t *segments = take(byte_count(tokens));
    for (int32_t place = 0, number = 1; place < tokens->shape[0]; place++) {
        bool is_padding = targets && place > 0;
        for (int64_t later = place - 1; is_padding && later < tokens->shape[0]; later++) {
            is_padding = targets[later] == IGNORED;
        }
        segments[place] = is_padding ? 0 : number;
        number += ((const int32_t *)tokens->data)[place] == end_token;
    }
    return segments;
}

void add_document_fields(const json_t *stage, sample *row)
{
    const array *tokens = need_value(row, "tokens");
    const int64_t length = tokens->shape[0];
    const int64_t end_token = integer_of(stage, "end_token");
    const int32_t *ids = tokens->data;
    const int32_t *segments = find_segments(row, tokens, end_token);
    array *made[] = {
        new_vector("segments", STK_I32, length), new_vector("positions", STK_I32, length),
        new_vector("loss_mask", STK_F32, length), new_vector("labels", STK_I64, length),
        new_vector("cu_seqlens", STK_I32, length + 1)};
    int32_t *bounds = made[4]->data;
    int64_t last = 0;
    for (int32_t place = 0; place < length; place++) {
        bool is_padding = segments[place] == 0;
        bool starts = place > 0 && !is_padding && segments[place] != segments[place - 1];
        bool goes_on =
            place + 1 < length ? segments[place + 1] == segments[place] : ids[place] != end_token;
        if (starts) {
            bounds[++last] = place;
        }
        store_number(made[0], place, segments[place]);
        store_number(made[1], place, is_padding ? 0 : place - bounds[last]);
        store_number(made[2], place, !is_padding && goes_on);
        store_number(made[3], place, is_padding || starts ? IGNORED : ids[place]);
    }
    bounds[++last] = (int32_t)length;
    made[4]->shape[0] = last + 1;
    made[4]->field.shape = copy_of(SHAPE(STK_DIM_ANY), sizeof(int64_t));
    const char *names = dumped(json_object_get(stage, "names"));
    for (size_t index = 0; index < COUNT(made); index++) {
        if (strstr(names, made[index]->field.name)) {
            put_value(row, made[index]);
        }
    }
    if (strstr(names, "cu_seqlens")) {
        array *count = new_scalar("cu_seqlens_length", STK_I64);
        store_number(count, 0, (double)last + 1);
        put_value(row, count);
    }
}
