/* Vocabularies and their files: a line with the version, a line for each token, and a last line
 * that shows that the file is whole. */
#include "pipeline/stages/text/vocab.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/storage/file.h"
#include "lib/text/reader.h"

#define SIGNATURE "stoker-vocabulary "
#define VERSION "1"
#define LAST_LINE "<end>"

static const char *const reserved[STKI_RESERVED_TOKENS] = {
    [STK_TOKEN_PAD] = "<pad>",
    [STK_TOKEN_UNKNOWN] = "<unk>",
};

stk_status stki_vocab_new(stk_vocab **vocab, stki_failure *failure)
{
    *vocab = calloc(1, sizeof **vocab);
    if (!*vocab) {
        return stki_fail_memory(failure);
    }
    atomic_init(&(*vocab)->references, 1);
    for (int32_t place = 0; place < STKI_RESERVED_TOKENS; place++) {
        int32_t id;
        STKI_TRY(
            stki_string_table_add(&(*vocab)->tokens, stki_span_of(reserved[place]), &id, failure));
    }
    return STK_OK;
}

stk_status stki_vocab_hand_over(stk_status status, stk_vocab *made, stk_vocab **vocab,
                                const stki_failure *failure, stk_error **error)
{
    if (status != STK_OK) {
        stk_vocab_free(made);
        made = NULL;
    }
    if (vocab) {
        *vocab = made;
    }
    return stki_error_hand_over(status, failure, error);
}

stk_vocab *stki_vocab_share(const stk_vocab *vocab)
{
    stk_vocab *shared = (stk_vocab *)vocab;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void stk_vocab_free(stk_vocab *vocab)
{
    if (vocab && atomic_fetch_sub(&vocab->references, 1) == 1) {
        stki_string_table_free(&vocab->tokens);
        free(vocab);
    }
}

int32_t stk_vocab_size(const stk_vocab *vocab)
{
    return vocab ? vocab->tokens.count : 0;
}

const char *stk_vocab_token(const stk_vocab *vocab, int32_t id)
{
    if (id < 0 || id >= stk_vocab_size(vocab)) {
        return NULL;
    }
    return stki_string_table_at(&vocab->tokens, id).data;
}

int32_t stk_vocab_find(const stk_vocab *vocab, const char *token)
{
    return vocab && token ? stki_vocab_id(vocab, stki_span_of(token)) : STK_TOKEN_UNKNOWN;
}

static stk_status save(const stk_vocab *vocab, const char *path, stki_failure *failure)
{
    static const char head[] = SIGNATURE VERSION "\n";
    static const char tail[] = LAST_LINE "\n";
    if (!vocab || !path) {
        return stki_fail(failure, STK_E_INVALID, "the vocabulary or the path is NULL");
    }
    char *content = malloc(sizeof head + vocab->tokens.byte_count + sizeof tail);
    if (!content) {
        return stki_fail_memory(failure);
    }
    char *end = stpcpy(content, head);
    for (int32_t id = 0; id < vocab->tokens.count; id++) {
        end = stpcpy(end, stk_vocab_token(vocab, id));
        *end++ = '\n';
    }
    end = stpcpy(end, tail);
    stk_status status = stki_write_file(path, content, (size_t)(end - content), failure);
    free(content);
    return status;
}

stk_status stk_vocab_save(const stk_vocab *vocab, const char *path, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(save(vocab, path, &failure), &failure, error);
}

static stk_status add_line(stk_vocab *vocab, stki_span token, int32_t place, stki_failure *failure)
{
    bool is_token = stki_utf8_is_valid(token) && !stki_span_starts_with(token, "\xef\xbb\xbf");
    for (size_t at = 0; at < token.size; at++) {
        is_token = is_token && (uint8_t)token.data[at] > ' ';
    }
    if (!is_token) {
        return stki_fail(failure, STK_E_DATA, "\"%s\" is not a token", stki_excerpt_of(token).text);
    }
    int32_t id;
    STKI_TRY(stki_string_table_add(&vocab->tokens, token, &id, failure));
    if (id != place && place < STKI_RESERVED_TOKENS) {
        return stki_fail(failure, STK_E_DATA, "this entry must be %s", reserved[place]);
    }
    if (id != place) {
        return stki_fail(failure, STK_E_DATA, "\"%s\" is listed twice",
                         stki_excerpt_of(token).text);
    }
    return STK_OK;
}

static stk_status create(const char *const *tokens, int32_t count, stk_vocab **vocab,
                         stki_failure *failure)
{
    STKI_TRY(stki_vocab_new(vocab, failure));
    for (int32_t id = 0; id < count; id++) {
        stk_status status = tokens[id] && *tokens[id] && strcmp(tokens[id], LAST_LINE) != 0
                                ? add_line(*vocab, stki_span_of(tokens[id]), id, failure)
                                : stki_fail(failure, STK_E_DATA, "this is not a token");
        if (status != STK_OK) {
            return stki_fail(failure, status == STK_E_DATA ? STK_E_INVALID : status,
                             "entry %d of the vocabulary: %s", id, failure->cause);
        }
    }
    return STK_OK;
}

stk_status stk_vocab_create(const char *const *tokens, int32_t count, stk_vocab **vocab,
                            stk_error **error)
{
    stki_failure failure;
    stk_vocab *made = NULL;
    stk_status status =
        tokens && vocab && count >= STKI_RESERVED_TOKENS
            ? create(tokens, count, &made, &failure)
            : stki_fail(&failure, STK_E_INVALID,
                        "the tokens or the result is NULL, or the reserved entries are missing");
    return stki_vocab_hand_over(status, made, vocab, &failure, error);
}

static stk_status parse(stk_vocab *vocab, stki_lines *lines, stki_failure *failure)
{
    stki_span line;
    if (!stki_lines_next_filled(lines, &line) || !stki_span_starts_with(line, SIGNATURE)) {
        return stki_fail(failure, STK_E_DATA,
                         "this is no vocabulary, which starts with \"" SIGNATURE VERSION "\"");
    }
    line = stki_span_after(line, strlen(SIGNATURE));
    if (!stki_span_is(line, VERSION)) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "the vocabulary has version %s, and Stoker %s reads version " VERSION,
                         stki_excerpt_of(line).text, stk_version());
    }
    for (int32_t place = 0; stki_lines_next_filled(lines, &line); place++) {
        if (place >= STKI_RESERVED_TOKENS && stki_span_is(line, LAST_LINE)) {
            return stki_lines_next_filled(lines, &line)
                       ? stki_fail(failure, STK_E_DATA, "something follows the line " LAST_LINE)
                       : STK_OK;
        }
        STKI_TRY(add_line(vocab, line, place, failure));
    }
    return stki_fail(failure, STK_E_DATA, "the file is cut short: it lacks the line " LAST_LINE);
}

static stk_status load(const char *path, stk_vocab **vocab, stki_failure *failure)
{
    STKI_TRY(stki_vocab_new(vocab, failure));
    stki_text text;
    STKI_TRY(stki_text_load(path, STKI_DEFAULT_LINE_LIMIT, &text, failure));
    stki_lines lines = stki_lines_of(&text);
    stk_status status = parse(*vocab, &lines, failure);
    stki_text_free(&text);
    return status == STK_OK ? STK_OK : stki_fail_at_line(failure, path, lines.number);
}

stk_status stk_vocab_load(const char *path, stk_vocab **vocab, stk_error **error)
{
    stki_failure failure;
    stk_vocab *made = NULL;
    stk_status status = path && vocab
                            ? load(path, &made, &failure)
                            : stki_fail(&failure, STK_E_INVALID, "the path or the result is NULL");
    return stki_vocab_hand_over(status, made, vocab, &failure, error);
}
