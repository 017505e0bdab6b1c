#include "lib/storage/remote/aws_files.h"

#include <string.h>
#include <time.h>

#include <jansson.h>

#include "lib/base/arith.h"
#include "lib/storage/url.h"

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

static stki_slice trimmed(const char *start, const char *end)
{
    for (; start < end && is_space(*start); start++) {
    }
    for (; start < end && is_space(end[-1]); end--) {
    }
    return (stki_slice){start, (int)(end - start)};
}

bool stki_aws_copy_value(char *target, size_t room, const char *value, size_t length)
{
    stki_slice slice = trimmed(value, value + length);
    for (int index = 0; index < slice.length; index++) {
        if ((unsigned char)slice.start[index] < ' ') {
            return false;
        }
    }
    if ((size_t)slice.length >= room) {
        return false;
    }
    *(char *)mempcpy(target, slice.start, (size_t)slice.length) = '\0';
    return true;
}

/* ---- The shared files ---- */

/* Names of settings may be in either case. */
static bool is_named(stki_slice slice, const char *name)
{
    for (int index = 0; index < slice.length; index++, name++) {
        char letter = slice.start[index];
        if (!*name || (letter >= 'A' && letter <= 'Z' ? letter | ' ' : letter) != *name) {
            return false;
        }
    }
    return !*name;
}

/* The config file says "[profile NAME]", except for the default one. */
static bool is_section_of(stki_slice title, bool is_config, const char *name)
{
    const int word = sizeof "profile" - 1;
    const char *end = title.start + title.length;
    if (is_config && title.length > word && is_space(title.start[word]) &&
        memcmp(title.start, "profile", (size_t)word) == 0) {
        title = trimmed(title.start + word, end);
    } else if (is_config && strcmp(name, "default") != 0) {
        return false;
    }
    if (title.length >= 2 && *title.start == '"' && end[-1] == '"') {
        title = (stki_slice){title.start + 1, title.length - 2};
    }
    return strlen(name) == (size_t)title.length && memcmp(title.start, name, strlen(name)) == 0;
}

static bool take_setting(stki_slice name, stki_slice value, stki_aws_profile *profile)
{
    profile->needs_sign_in |= is_named(name, "role_arn") || is_named(name, "sso_role_name");
    for (size_t index = 0; index < STKI_COUNT(settings); index++) {
        if (is_named(name, settings[index].name)) {
            return stki_aws_copy_value((char *)profile + settings[index].offset,
                                       settings[index].room, value.start, (size_t)value.length);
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
    stki_slice line = trimmed(start, end);
    if (line.length == 0 || *line.start == '#' || *line.start == ';') {
        return true;
    }
    if (*line.start == '[') {
        const char *bracket = memchr(line.start, ']', (size_t)line.length);
        reader->is_inside = bracket && is_section_of(trimmed(line.start + 1, bracket),
                                                     reader->is_config, reader->name);
        reader->profile->is_found |= reader->is_inside;
        reader->indent = -1;
        return bracket != NULL;
    }
    const char *sign = line.start;
    for (; sign < end && *sign != '=' && *sign != ':'; sign++) {
    }
    stki_slice name = trimmed(line.start, sign);
    bool is_nested = reader->indent >= 0 && line.start - start > reader->indent;
    if (!is_nested) {
        reader->indent = line.start - start;
        reader->is_under_s3 = is_named(name, "s3");
    } else if (!reader->is_under_s3 || !is_named(name, "endpoint_url")) {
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
