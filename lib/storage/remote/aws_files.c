#include "lib/storage/remote/aws_files.h"

#include <string.h>
#include <time.h>

#include <jansson.h>

#include "lib/base/arith.h"
#include "lib/base/span.h"

#define SETTING(name, member)                                                                      \
    {                                                                                              \
        (name), offsetof(stki_aws_profile, member), sizeof((stki_aws_profile *)NULL)->member       \
    }

static const struct {
    const char *name;
    size_t offset;
    size_t room;
} settings[] = {
    SETTING("aws_access_key_id", keys.key_id),
    SETTING("aws_secret_access_key", keys.secret),
    SETTING("aws_session_token", keys.token),
    SETTING("credential_process", process),
    SETTING("region", region),
    SETTING("endpoint_url", endpoint),
    SETTING("ca_bundle", ca_bundle),
};

static bool is_space(char letter)
{
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

static stki_span trimmed(const char *start, const char *end)
{
    for (; start < end && is_space(*start); start++) {
    }
    for (; start < end && is_space(end[-1]); end--) {
    }
    return stki_span_between(start, end);
}

bool stki_aws_copy_value(char *target, size_t room, const char *value, size_t length)
{
    stki_span span = trimmed(value, value + length);
    for (size_t index = 0; index < span.size; index++) {
        if ((unsigned char)span.data[index] < ' ') {
            return false;
        }
    }
    if (span.size >= room) {
        return false;
    }
    *(char *)mempcpy(target, span.data, span.size) = '\0';
    return true;
}

/* ---- The shared files ---- */

/* The config file says "[profile NAME]", except for the default one. */
static bool is_section_of(stki_span title, bool is_config, const char *name)
{
    const size_t word = sizeof "profile" - 1;
    const char *end = title.data + title.size;
    if (is_config && title.size > word && is_space(title.data[word]) &&
        memcmp(title.data, "profile", word) == 0) {
        title = trimmed(title.data + word, end);
    } else if (is_config && strcmp(name, "default") != 0) {
        return false;
    }
    if (title.size >= 2 && *title.data == '"' && end[-1] == '"') {
        title = (stki_span){title.data + 1, title.size - 2};
    }
    return stki_span_equals(title, stki_span_of(name));
}

/* Names of settings may be in either case. */
static bool take_setting(stki_span name, stki_span value, stki_aws_profile *profile)
{
    profile->needs_sign_in |= stki_span_is(name, "role_arn") || stki_span_is(name, "sso_role_name");
    for (size_t index = 0; index < STKI_COUNT(settings); index++) {
        if (stki_span_is(name, settings[index].name)) {
            return stki_aws_copy_value((char *)profile + settings[index].offset,
                                       settings[index].room, value.data, value.size);
        }
    }
    return true;
}

typedef struct profile_reader {
    bool is_config;
    const char *name;
    stki_aws_profile *profile;
    bool is_inside;
    /* Of the latest setting, or -1. What is indented further belongs to that, as under "s3 =". */
    int64_t indent;
    bool is_under_s3;
} profile_reader;

static bool take_line(profile_reader *reader, const char *start, const char *end)
{
    stki_span line = trimmed(start, end);
    if (line.size == 0 || *line.data == '#' || *line.data == ';') {
        return true;
    }
    if (*line.data == '[') {
        const char *bracket = memchr(line.data, ']', line.size);
        reader->is_inside = bracket && is_section_of(trimmed(line.data + 1, bracket),
                                                     reader->is_config, reader->name);
        reader->profile->is_found |= reader->is_inside;
        reader->indent = -1;
        return bracket != NULL;
    }
    const char *sign = line.data;
    for (; sign < end && *sign != '=' && *sign != ':'; sign++) {
    }
    stki_span name = trimmed(line.data, sign);
    bool is_nested = reader->indent >= 0 && line.data - start > reader->indent;
    if (!is_nested) {
        reader->indent = line.data - start;
        reader->is_under_s3 = stki_span_is(name, "s3");
    } else if (!reader->is_under_s3 || !stki_span_is(name, "endpoint_url")) {
        return true;
    }
    return sign < end &&
           (!reader->is_inside || take_setting(name, trimmed(sign + 1, end), reader->profile));
}

stk_status stki_aws_read_profile(const char *text, size_t size, bool is_config, const char *name,
                                 stki_aws_profile *profile, stki_failure *failure)
{
    profile_reader reader = {is_config, name, profile, .indent = -1};
    const char *end = text + size;
    text += size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (int number = 1; text < end; number++) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        const char *next = newline ? newline + 1 : end;
        if (!take_line(&reader, text, next)) {
            return stki_fail(failure, STK_E_INVALID,
                             "line %d is neither a [profile] nor a usable name = value", number);
        }
        text = next;
    }
    return STK_OK;
}

/* ---- A process's output ---- */

/* "2030-01-02T03:04:05Z", perhaps with a fraction, or an offset in the place of the Z. */
static bool read_time(const char *text, int64_t *seconds)
{
    struct tm time = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    rest = rest && *rest == '.' ? rest + 1 + strspn(rest + 1, "0123456789") : rest;
    rest = rest && *rest ? strptime(rest, "%z", &time) : rest;
    long offset = time.tm_gmtoff;
    *seconds = timegm(&time) - offset;
    return rest && !*rest;
}

static bool copy_member(const json_t *object, const char *name, char *target, size_t room)
{
    const char *value = json_string_value(json_object_get(object, name));
    return stki_aws_copy_value(target, room, value ? value : "", value ? strlen(value) : 0);
}

stk_status stki_aws_read_keys(const char *json, stki_aws_keys *keys, stki_failure *failure)
{
    *keys = (stki_aws_keys){0};
    json_t *object = json_loads(json, 0, NULL);
    const char *expiry = json_string_value(json_object_get(object, "Expiration"));
    bool is_sound = json_integer_value(json_object_get(object, "Version")) == 1 &&
                    copy_member(object, "AccessKeyId", keys->key_id, sizeof keys->key_id) &&
                    copy_member(object, "SecretAccessKey", keys->secret, sizeof keys->secret) &&
                    copy_member(object, "SessionToken", keys->token, sizeof keys->token) &&
                    *keys->key_id && *keys->secret && (!expiry || read_time(expiry, &keys->expiry));
    json_decref(object);
    return is_sound ? STK_OK
                    : stki_fail(failure, STK_E_IO,
                                "the credential_process did not print JSON with Version 1, an "
                                "AccessKeyId, a SecretAccessKey and any Expiration in ISO 8601");
}
