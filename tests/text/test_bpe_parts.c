/* The parts of byte-level BPE, each against a plain way to do the same. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/random.h"
#include "pipeline/stages/bpe/merges.h"
#include "pipeline/stages/bpe/nfc.h"
#include "pipeline/stages/bpe/regex.h"
#include "pipeline/stages/bpe/split.h"
#include "pipeline/stages/bpe/unicode.h"
#include "tests/support/support.h"

enum {
    MOST_PARTS = 200,
    TEXT_SIZE = MOST_PARTS * 16,
    ROUNDS = 1500,
    /* Quadratic work on so many bytes would never end. */
    LONG_RUN = 1 << 20
};

/* In memory of just its size, so that a sanitizer sees any read past the end. */
static stki_span random_text(stki_random *random, const char *const *parts, size_t count)
{
    char text[TEXT_SIZE] = "";
    char *end = text;
    for (int64_t left = 1 + stki_random_below(random, MOST_PARTS); left > 0; left--) {
        end = stpcpy(end, parts[stki_random_below(random, (int64_t)count)]);
    }
    size_t size = (size_t)(end - text);
    char *copy = malloc(size);
    REQUIRE(copy);
    return (stki_span){memcpy(copy, text, size), size};
}

static stki_span long_run(const char *part)
{
    size_t size = LONG_RUN / strlen(part) * strlen(part);
    char *text = malloc(size);
    REQUIRE(text);
    for (size_t at = 0; at < size; at++) {
        text[at] = part[at % strlen(part)];
    }
    return (stki_span){text, size};
}

/* ---- Splitting ---- */

static stki_regex *compile(const char *pattern)
{
    stki_regex *regex;
    stki_failure failure;
    stk_status status = stki_regex_new(stki_span_of(pattern), &regex, &failure);
    if (status != STK_OK && strstr(failure.cause, "needs PCRE2")) {
        skip();
    }
    assert_int_equal(status, STK_OK);
    return regex;
}

typedef struct comparison {
    stki_split_rule rule;
    stki_span text;
    size_t start;
    size_t ends[STKI_SPLIT_ROOM];
    size_t count;
    size_t used;
} comparison;

static stk_status expect_piece(void *user, stki_span piece)
{
    comparison *self = user;
    if (self->used == self->count) {
        self->count = stki_split(self->rule, self->text, self->start, self->ends);
        self->used = 0;
        assert_in_range(self->count, 1, STKI_SPLIT_ROOM);
    }
    size_t end = self->ends[self->used++];
    assert_ptr_equal(piece.data, self->text.data + self->start);
    assert_int_equal(piece.size, end - self->start);
    self->start = end;
    return STK_OK;
}

static void assert_same_pieces(stki_split_rule rule, const stki_regex *regex, stki_span text)
{
    comparison self = {.rule = rule, .text = text};
    stki_failure failure;
    assert_int_equal(stki_regex_split(regex, text, expect_piece, &self, &failure), STK_OK);
    assert_int_equal(self.start, text.size);
    free((void *)text.data);
}

static void each_rule_splits_as_its_pattern(void **state)
{
    (void)state;
    /* U+1C89, U+2EBF0 and U+10D40 are newer than many a PCRE2. */
    static const char *const parts[] = {
        " ",          " ",        " ",          "\t",         "\n",     "\r",          "\v",
        "\x1c",       "\xc2\x85", "\u00a0",     "\u180e",     "\u2028", "'",           "'",
        "s",          "S",        "\u017f",     "t",          "re",     "vE",          "ll",
        "l",          "m",        "D",          "a",          "z",      "Z",           "@",
        "[",          "`",        "{",          "/",          ":",      "wonderfully", "0",
        "9",          "1234",     "\u00b2",     "\u0663",     "\u00e9", "\u0301",      "\u4e2d",
        "\U0001f600", "\u1c89",   "\U0002ebf0", "\U00010d40", "\u0378", "\U0010ffff",
    };
    /* Mostly plain prose, which is split many bytes at a time. */
    static const char *const prose[] = {
        " ",         " ",        " ",  " ",  "a", "z",      "A",     "Z",
        "the",       "film",     "'s", "'",  ".", ",",      "!",     "~",
        "@",         "[",        "`",  "{",  "/", ":",      "\x7f",  " was  not ",
        "(so) good", " - and--", "  ", "\n", "7", "\u00a0", "\u00e9"};
    static const char *const runs[] = {"a", " ", " \n", "\u4e2d", "!"};
    const char *const patterns[] = {stki_split_patterns[0], stki_split_patterns[1],
                                    stki_split_patterns[2], "\\p{N}", "\\p{N}+"};
    stki_random random = {1};
    for (stki_split_rule rule = 0; rule < COUNT(patterns); rule++) {
        stki_regex *regex = compile(patterns[rule]);
        for (int round = 0; round < ROUNDS; round++) {
            assert_same_pieces(rule, regex, random_text(&random, parts, COUNT(parts)));
            assert_same_pieces(rule, regex, random_text(&random, prose, COUNT(prose)));
        }
        for (size_t at = 0; at < COUNT(runs); at++) {
            assert_same_pieces(rule, regex, long_run(runs[at]));
        }
        stki_regex_free(regex);
    }
}

static stk_status join(void *user, stki_span piece)
{
    char **end = user;
    *end = stpcpy(mempcpy(*end, piece.data, piece.size), "|");
    return STK_OK;
}

static void a_pattern_cuts_around_its_matches(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"x+", "abxxcx", "ab|xx|c|x|"},
        {"x*", "a\u00e9xxc", "a|\u00e9|xx|c|"},
        {"\\p{Lu}\\p{Ll}*", "A\u1c8a\u1c89b", "A\u1c8a|\u1c89b|"},
        {"\\s", "a\u180eb c", "a\u180eb| |c|"},
        {"[\\^$\\[]\\p{L}+", "a$b[c", "a|$b|[c|"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        stki_regex *regex = compile(cases[at][0]);
        char joined[TEXT_SIZE] = "";
        stki_failure failure;
        assert_int_equal(
            stki_regex_split(regex, stki_span_of(cases[at][1]), join, &(char *){joined}, &failure),
            STK_OK);
        assert_string_equal(joined, cases[at][2]);
        stki_regex_free(regex);
    }
}

static stk_status count_piece(void *user, stki_span piece)
{
    (void)piece;
    ++*(int *)user;
    return STK_OK;
}

static void a_repeated_group_outgrows_no_stack(void **state)
{
    (void)state;
    stki_regex *regex = compile("(?:a|b)+");
    stki_span text = long_run("ab");
    text.size /= 8;
    int count = 0;
    stki_failure failure;
    assert_int_equal(stki_regex_split(regex, text, count_piece, &count, &failure), STK_OK);
    assert_int_equal(count, 1);
    free((void *)text.data);
    stki_regex_free(regex);
}

static void patterns_that_engines_read_differently_are_refused(void **state)
{
    (void)state;
    stki_regex_free(compile("a"));
    static const char *const cases[][2] = {
        {"\\w+", "\"\\w\""},      {"a\\b", "\"\\b\""},    {"\\s+$", "\"$\""},
        {"[[:alpha:]]", "\"[\""}, {"[a-z&&b]", "\"&&\""}, {"a{1,3}+", "\"}+\""},
        {"(a", "not understood"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        stki_regex *regex;
        stki_failure failure;
        assert_int_equal(stki_regex_new(stki_span_of(cases[at][0]), &regex, &failure),
                         STK_E_UNSUPPORTED);
        assert_non_null(strstr(failure.cause, cases[at][1]));
        stki_regex_free(regex);
    }
}

/* ---- Normalising ---- */

static void nfc_equals_normalising_the_whole(void **state)
{
    (void)state;
    static const char *const parts[] = {
        "e",      "A",      " ",      "=",      "\u00e9", "\u01fa",     "\u0301",
        "\u0323", "\u0328", "\u0338", "\u0344", "\u212b", "\u0958",     "\u1112",
        "\u1161", "\u11ab", "\u304b", "\u3099", "\u1f82", "\U0001d160",
    };
    stki_random random = {2};
    stki_nfc nfc = {0};
    for (int round = 0; round < ROUNDS; round++) {
        const stki_span text = random_text(&random, parts, COUNT(parts));
        uint8_t *expected;
        utf8proc_ssize_t size =
            utf8proc_map((const uint8_t *)text.data, (utf8proc_ssize_t)text.size, &expected,
                         UTF8PROC_COMPOSE | UTF8PROC_STABLE);
        stki_span normal = text;
        assert_true(stki_nfc_apply(&nfc, &normal));
        assert_int_equal(normal.size, size);
        assert_memory_equal(normal.data, expected, normal.size);
        free(expected);
        free((void *)text.data);
    }
    stki_span vowel = stki_span_of("\uac00\u11a7");
    assert_true(stki_nfc_apply(&nfc, &vowel));
    assert_true(stki_span_equals(vowel, stki_span_of("\uac00\u11a7")));
    stki_nfc_free(&nfc);
}

static void a_long_run_of_marks_is_sorted(void **state)
{
    (void)state;
    const stki_span text = long_run("\u0301\u0323");
    stki_span normal = text;
    stki_nfc nfc = {0};
    assert_true(stki_nfc_apply(&nfc, &normal));
    assert_int_equal(normal.size, text.size);
    assert_memory_equal(normal.data + normal.size / 2 - 4, "\u0323\u0323\u0301\u0301", 8);
    stki_nfc_free(&nfc);
    free((void *)text.data);
}

/* ---- Merging ---- */

enum {
    LETTERS = 3,
    TOKENS = 12,
    MERGES = 60,
    LONGEST_PIECE = 150
};

typedef struct ranked {
    uint32_t rank;
    int32_t merged;
} ranked;

static int64_t merge_plainly(ranked table[TOKENS][TOKENS], int32_t *ids, int64_t count)
{
    for (;; count--) {
        ranked best = {.rank = UINT32_MAX};
        int64_t place = -1;
        for (int64_t at = 0; at + 1 < count; at++) {
            ranked merge = table[ids[at]][ids[at + 1]];
            if (merge.rank > 0 && merge.rank < best.rank) {
                best = merge;
                place = at;
            }
        }
        if (place < 0) {
            return count;
        }
        ids[place] = best.merged;
        memmove(ids + place + 1, ids + place + 2, (size_t)(count - place - 2) * sizeof *ids);
    }
}

/* The merges are in no sensible order, and some pairs recur. */
static void merging_takes_the_lowest_rank_and_then_the_leftmost(void **state)
{
    (void)state;
    stki_random random = {3};
    for (int round = 0; round < ROUNDS / 2; round++) {
        stki_merges merges = {.byte_ids = {0, 1, 2, -1}};
        ranked table[TOKENS][TOKENS] = {0};
        REQUIRE(stki_merges_init(&merges, MERGES));
        for (uint32_t rank = 1; rank <= MERGES; rank++) {
            stki_merge merge;
            merge.left = (int32_t)stki_random_below(&random, TOKENS);
            merge.right = (int32_t)stki_random_below(&random, TOKENS);
            merge.merged = (int32_t)stki_random_below(&random, TOKENS);
            stki_merges_add(&merges, merge);
            table[merge.left][merge.right] = (ranked){rank, merge.merged};
        }
        char piece[LONGEST_PIECE];
        int32_t expected[LONGEST_PIECE];
        int32_t ids[LONGEST_PIECE];
        size_t size = (size_t)stki_random_below(&random, LONGEST_PIECE + 1);
        int64_t count = 0;
        for (size_t at = 0; at < size; at++) {
            piece[at] = (char)stki_random_below(&random, LETTERS + 1);
            expected[count] = (uint8_t)piece[at];
            count += piece[at] < LETTERS;
        }
        count = merge_plainly(table, expected, count);
        assert_int_equal(stki_merges_apply(&merges, (stki_span){piece, size}, ids), count);
        assert_memory_equal(ids, expected, (size_t)count * sizeof *ids);
        stki_merges_free(&merges);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rule_splits_as_its_pattern),
        cmocka_unit_test(a_pattern_cuts_around_its_matches),
        cmocka_unit_test(a_repeated_group_outgrows_no_stack),
        cmocka_unit_test(patterns_that_engines_read_differently_are_refused),
        cmocka_unit_test(nfc_equals_normalising_the_whole),
        cmocka_unit_test(a_long_run_of_marks_is_sorted),
        cmocka_unit_test(merging_takes_the_lowest_rank_and_then_the_leftmost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
