#include "pipeline/stages/bpe/steps.h"

static stki_span text_of(const json_t *object, const char *key)
{
    return stki_span_of_json(json_object_get(object, key));
}

static bool has(const json_t *object, const char *key, const char *text)
{
    return stki_span_equals(text_of(object, key), stki_span_of(text));
}

stk_status stki_read_json_flag(const json_t *object, const char *key, bool *flag,
                               stki_failure *failure)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_boolean(value)) {
        *flag = json_is_true(value);
    } else if (value && !json_is_null(value)) {
        return stki_fail(failure, STK_E_DATA, "\"%s\" is neither true nor false", key);
    }
    return STK_OK;
}

typedef stk_status step_reader(stki_steps *steps, const json_t *step, stki_failure *failure);

/* Reads `step`, or each that a Sequence lists under `key`. Jansson limits the depth. */
static stk_status read_each(stki_steps *steps, const json_t *step, const char *key,
                            step_reader *reader, stki_failure *failure)
{
    if (!has(step, "type", "Sequence")) {
        return !step || json_is_null(step) ? STK_OK : reader(steps, step, failure);
    }
    const json_t *list = json_object_get(step, key);
    if (!json_is_array(list)) {
        return stki_fail(failure, STK_E_DATA, "a Sequence has no list \"%s\"", key);
    }
    for (size_t at = 0; at < json_array_size(list); at++) {
        STKI_TRY(read_each(steps, json_array_get(list, at), key, reader, failure));
    }
    return STK_OK;
}

static stk_status read_normalizer(stki_steps *steps, const json_t *step, stki_failure *failure)
{
    if (!has(step, "type", "NFC")) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "the normalizer \"%s\" is not supported; only NFC is",
                         stki_excerpt_of(text_of(step, "type")).text);
    }
    steps->is_nfc = true;
    return STK_OK;
}

static stk_status read_byte_level(stki_steps *steps, const json_t *step, stki_failure *failure)
{
    bool uses_regex = true;
    STKI_TRY(stki_read_json_flag(step, "use_regex", &uses_regex, failure));
    if (!json_is_boolean(json_object_get(step, "add_prefix_space"))) {
        return stki_fail(failure, STK_E_DATA,
                         "ByteLevel needs \"add_prefix_space\", as true or false");
    }
    steps->adds_prefix_space = json_is_true(json_object_get(step, "add_prefix_space"));
    if (steps->adds_prefix_space && steps->splitter_count > 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "add_prefix_space is not supported after another pre-tokenizer");
    }
    if (uses_regex) {
        steps->splitters[steps->splitter_count++].rule = STKI_SPLIT_GPT2;
    }
    steps->is_byte_level = true;
    return STK_OK;
}

static stk_status read_digits(stki_steps *steps, const json_t *step, stki_failure *failure)
{
    bool is_each = false;
    STKI_TRY(stki_read_json_flag(step, "individual_digits", &is_each, failure));
    steps->splitters[steps->splitter_count++].rule =
        is_each ? STKI_SPLIT_EACH_DIGIT : STKI_SPLIT_DIGIT_RUNS;
    return STK_OK;
}

static stk_status read_split(stki_steps *steps, const json_t *step, stki_failure *failure)
{
    const json_t *pattern = json_object_get(step, "pattern");
    if (!json_is_string(json_object_get(pattern, "Regex"))) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "Split is supported only with a Regex as its pattern");
    }
    stki_split_rule rule = 0;
    while (rule < STKI_SPLIT_PATTERN_COUNT && !has(pattern, "Regex", stki_split_patterns[rule])) {
        rule++;
    }
    bool is_known = rule < STKI_SPLIT_PATTERN_COUNT;
    bool inverts = false;
    STKI_TRY(stki_read_json_flag(step, "invert", &inverts, failure));
    /* The known patterns match all of any text, so keeping only their matches loses nothing. */
    if (!has(step, "behavior", "Isolated") &&
        !(is_known && inverts && has(step, "behavior", "Removed"))) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "Split with the behavior \"%s\" is not supported; Isolated is",
                         stki_excerpt_of(text_of(step, "behavior")).text);
    }
    stki_splitter *splitter = &steps->splitters[steps->splitter_count++];
    splitter->rule = rule;
    return is_known ? STK_OK : stki_regex_new(text_of(pattern, "Regex"), &splitter->regex, failure);
}

static stk_status read_pre_tokenizer(stki_steps *steps, const json_t *step, stki_failure *failure)
{
    step_reader *reader = has(step, "type", "ByteLevel") ? read_byte_level
                          : has(step, "type", "Digits")  ? read_digits
                          : has(step, "type", "Split")   ? read_split
                                                         : NULL;
    if (!reader || steps->is_byte_level) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "the pre-tokenizer \"%s\" is not supported%s",
                         stki_excerpt_of(text_of(step, "type")).text,
                         reader ? " after ByteLevel" : "; ByteLevel, Digits and Split are");
    }
    if (steps->splitter_count == STKI_MOST_SPLITTERS) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "there may be %d pre-tokenizers",
                         STKI_MOST_SPLITTERS);
    }
    return reader(steps, step, failure);
}

stk_status stki_steps_read(stki_steps *steps, const json_t *root, stki_failure *failure)
{
    STKI_TRY(read_each(steps, json_object_get(root, "normalizer"), "normalizers", read_normalizer,
                       failure));
    STKI_TRY(read_each(steps, json_object_get(root, "pre_tokenizer"), "pretokenizers",
                       read_pre_tokenizer, failure));
    if (!steps->is_byte_level) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "it has no pre-tokenizer ByteLevel, and only byte-level BPE is supported");
    }
    return STK_OK;
}

void stki_steps_free(stki_steps *steps)
{
    for (int32_t at = 0; at < steps->splitter_count; at++) {
        stki_regex_free(steps->splitters[at].regex);
    }
}
