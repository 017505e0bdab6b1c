#include "lib/storage/remote/signature.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/storage/remote/libraries.h"
#include "lib/storage/url.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
/* The SHA-256 of no bytes. */
#define EMPTY_PAYLOAD "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

enum {
    HASH_SIZE = 32,
    HEX_ROOM = 2 * HASH_SIZE + 1
};

void stki_s3_url(const stki_aws_profile *settings, const char *bucket, const char *key,
                 const char *query, stki_line *url)
{
    const char *region = settings->region;
    const char *domain = strncmp(region, "cn-", 3) == 0 ? "amazonaws.com.cn" : "amazonaws.com";
    if (*settings->endpoint) {
        stki_line_add(url, "%s%s%s/", settings->endpoint, stki_path_separator(settings->endpoint),
                      bucket);
    } else if (bucket[strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-")]) {
        /* Amazon's certificate covers no name with a further dot. */
        stki_line_add(url, "https://s3.%s.%s/%s/", region, domain, bucket);
    } else {
        stki_line_add(url, "https://%s.s3.%s.%s/", bucket, region, domain);
    }
    stki_line_encode(url, key, strlen(key), "/");
    if (query) {
        stki_line_add(url, "?%s", query);
    }
}

static void write_hex(const uint8_t hash[HASH_SIZE], char hex[HEX_ROOM])
{
    for (int index = 0; index < 2 * HASH_SIZE; index++) {
        hex[index] = "0123456789abcdef"[hash[index / 2] >> (index % 2 ? 0 : 4) & 15];
    }
    hex[HEX_ROOM - 1] = '\0';
}

/* The secret passes through an HMAC with each text in turn. */
static bool chain_hmacs(const char *secret, const char *const *texts, size_t count,
                        char hex[HEX_ROOM])
{
    char key[sizeof "AWS4" + sizeof((stki_aws_keys *)NULL)->secret];
    int size = snprintf(key, sizeof key, "AWS4%s", secret);
    uint8_t hash[HASH_SIZE] = {0};
    for (size_t index = 0; index < count; index++, size = HASH_SIZE) {
        if (!stki_remote.HMAC(stki_remote.EVP_sha256(), key, size, (const uint8_t *)texts[index],
                              strlen(texts[index]), hash, NULL)) {
            return false;
        }
        memcpy(key, hash, HASH_SIZE);
    }
    write_hex(hash, hex);
    return true;
}

static bool hash_request(const stki_url *url, const char *headers, const char *names,
                         char hex[HEX_ROOM])
{
    stki_line request;
    stki_line_clear(&request);
    stki_line_add(&request, "GET\n%.*s\n%s\n%s\n%s\n" EMPTY_PAYLOAD, STKI_SPAN_ARGUMENTS(url->path),
                  url->query.data + (url->query.size > 0), headers, names);
    uint8_t hash[HASH_SIZE];
    if (request.is_cut || !stki_remote.EVP_Digest(request.text, request.length, hash, NULL,
                                                  stki_remote.EVP_sha256(), NULL)) {
        return false;
    }
    write_hex(hash, hex);
    return true;
}

bool stki_s3_sign(const stki_aws_profile *settings, time_t now, stki_target *target)
{
    const stki_aws_keys *keys = &settings->keys;
    stki_url url;
    struct tm parts;
    if (!stki_url_split(target->url.text, &url) || !gmtime_r(&now, &parts)) {
        return false;
    }
    char day[sizeof "20300102"];
    char moment[sizeof "20300102T030405Z"];
    strftime(day, sizeof day, "%Y%m%d", &parts);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &parts);

    /* They are sent just as they are signed. */
    stki_line *headers = &target->headers;
    stki_line_add(headers, "host:%.*s\nx-amz-content-sha256:" EMPTY_PAYLOAD "\nx-amz-date:%s\n",
                  STKI_SPAN_ARGUMENTS(url.host), moment);
    const char *names = "host;x-amz-content-sha256;x-amz-date";
    if (*keys->token) {
        stki_line_add(headers, "x-amz-security-token:%s\n", keys->token);
        names = "host;x-amz-content-sha256;x-amz-date;x-amz-security-token";
    }
    char hex[HEX_ROOM];
    if (!hash_request(&url, headers->text, names, hex)) {
        return false;
    }
    char scope[sizeof day + STKI_REGION_ROOM + sizeof "/s3/aws4_request"];
    char signed_text[sizeof ALGORITHM + sizeof moment + sizeof scope + sizeof hex];
    snprintf(scope, sizeof scope, "%s/%s/s3/aws4_request", day, settings->region);
    snprintf(signed_text, sizeof signed_text, ALGORITHM "\n%s\n%s\n%s", moment, scope, hex);
    const char *const texts[] = {day, settings->region, "s3", "aws4_request", signed_text};
    if (!chain_hmacs(keys->secret, texts, STKI_COUNT(texts), hex)) {
        return false;
    }
    stki_line_add(headers,
                  "Authorization: " ALGORITHM " Credential=%s/%s,SignedHeaders=%s,Signature=%s\n",
                  keys->key_id, scope, names, hex);
    return true;
}
