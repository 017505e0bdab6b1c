#include "lib/storage/remote/aws_settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lib/base/arith.h"
#include "lib/storage/file.h"
#include "lib/storage/local/command.h"
#include "lib/storage/url.h"

enum {
    LARGEST_FILE = 16 << 20,
    OUTPUT_ROOM = 16384,
    /* Keys are renewed this long before they expire, or halfway if they last less. */
    MARGIN_SECONDS = 600,
    RETRY_SECONDS = 10
};

typedef struct known_bucket {
    struct known_bucket *next;
    stki_aws_profile settings;
    bool is_forgotten;
    int64_t renew_at;
    char name[];
} known_bucket;

/* `loading` comes first, and is held while a process runs; the network's thread never takes it. */
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static known_bucket *buckets;

/* ---- Reading them ---- */

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static stk_status read_opened(const stki_file *file, bool is_config, const char *name,
                              stki_aws_profile *profile, stki_failure *failure)
{
    if (file->info.size > LARGEST_FILE) {
        return stki_fail(failure, STK_E_INVALID, "%s has over %d MiB, too much for AWS settings",
                         file->name, LARGEST_FILE >> 20);
    }
    size_t size = (size_t)file->info.size;
    char *text = malloc(size + 1);
    stk_status status = !text      ? stki_fail_memory(failure)
                        : size > 0 ? stki_file_read(file, text, size, 0, NULL, failure)
                                   : STK_OK;
    if (status == STK_OK &&
        stki_aws_read_profile(text, size, is_config, name, profile, failure) != STK_OK) {
        status = stki_fail(failure, STK_E_INVALID, "%s: %s", file->name, failure->cause);
    }
    free(text);
    return status;
}

static stk_status read_file(bool is_config, const char *name, stki_aws_profile *profile,
                            stki_failure *failure)
{
    const char *given = variable(is_config ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    given = given ? given : is_config ? "~/.aws/config" : "~/.aws/credentials";
    const char *home = strncmp(given, "~/", 2) == 0 ? variable("HOME") : NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", home ? home : "", given + (home != NULL));
    if (stki_is_remote(path)) {
        return stki_fail(failure, STK_E_INVALID, "AWS settings cannot come from %s", path);
    }
    stki_file file;
    if (stki_file_open(&file, path, path, NULL, failure) != STK_OK) {
        return failure->os_error == ENOENT || failure->os_error == ENOTDIR ? STK_OK
                                                                           : failure->status;
    }
    stk_status status = read_opened(&file, is_config, name, profile, failure);
    stki_file_close(&file);
    return status;
}

#define TAKE_VARIABLE(name, member) take_variable((name), (member), sizeof(member), failure)

static stk_status take_variable(const char *name, char *target, size_t room, stki_failure *failure)
{
    const char *value = variable(name);
    return !value || stki_aws_copy_value(target, room, value, strlen(value))
               ? STK_OK
               : stki_fail(failure, STK_E_INVALID, "%s is too long, or has a line break", name);
}

/* Of two that set the same thing, the later wins. */
static stk_status read_variables(stki_aws_profile *profile, stki_failure *failure)
{
    if (variable("AWS_ACCESS_KEY_ID")) {
        profile->keys = (stki_aws_keys){0};
        profile->needs_sign_in = false;
        *profile->process = '\0';
        STKI_TRY(TAKE_VARIABLE("AWS_ACCESS_KEY_ID", profile->keys.key_id));
        STKI_TRY(TAKE_VARIABLE("AWS_SECRET_ACCESS_KEY", profile->keys.secret));
        STKI_TRY(TAKE_VARIABLE("AWS_SESSION_TOKEN", profile->keys.token));
    }
    STKI_TRY(TAKE_VARIABLE("AWS_DEFAULT_REGION", profile->region));
    STKI_TRY(TAKE_VARIABLE("AWS_REGION", profile->region));
    STKI_TRY(TAKE_VARIABLE("AWS_ENDPOINT_URL", profile->endpoint));
    STKI_TRY(TAKE_VARIABLE("AWS_ENDPOINT_URL_S3", profile->endpoint));
    return TAKE_VARIABLE("AWS_CA_BUNDLE", profile->ca_bundle);
}

/* It becomes part of a host's name. */
static bool is_region(const char *text)
{
    return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                       "0123456789-_")];
}

static stk_status check(const char *name, const stki_aws_profile *profile, stki_failure *failure)
{
    stki_url url;
    if (*profile->endpoint && (!stki_url_split(profile->endpoint, &url) || url.host.size == 0 ||
                               url.user.size + url.query.size > 0)) {
        return stki_fail(failure, STK_E_INVALID,
                         "the S3 endpoint must be http:// or https:// and a host, with no user "
                         "and no query");
    }
    if (!is_region(profile->region)) {
        return stki_fail(failure, STK_E_INVALID, "the AWS region must be a name like eu-west-1");
    }
    if (profile->needs_sign_in && !*profile->process) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "the AWS profile \"%s\" needs a role or a sign-on; use another that has "
                         "credential_process = aws configure export-credentials --profile %s",
                         name, name);
    }
    return !*profile->keys.key_id == !*profile->keys.secret
               ? STK_OK
               : stki_fail(failure, STK_E_INVALID,
                           "an AWS access key needs both its id and its secret");
}

static stk_status read_settings(stki_aws_profile *profile, stki_failure *failure)
{
    const char *chosen = variable("AWS_PROFILE");
    const char *name = chosen ? chosen : "default";
    *profile = (stki_aws_profile){.region = "us-east-1"};
    STKI_TRY(read_file(true, name, profile, failure));
    /* A process comes before the config file's keys, and after those of the other file. */
    stki_aws_keys last_choice = profile->keys;
    profile->keys = (stki_aws_keys){0};
    STKI_TRY(read_file(false, name, profile, failure));
    if (*profile->keys.key_id) {
        *profile->process = '\0';
    } else if (!*profile->process) {
        profile->keys = last_choice;
    }
    if (chosen && !profile->is_found) {
        return stki_fail(failure, STK_E_INVALID, "neither AWS file has the profile \"%s\"", name);
    }
    STKI_TRY(read_variables(profile, failure));
    return check(name, profile, failure);
}

static stk_status run_process(stki_aws_profile *profile, const stki_cancel *cancel,
                              stki_failure *failure)
{
    char output[OUTPUT_ROOM];
    stki_aws_keys keys;
    STKI_TRY(stki_command_output(profile->process, "the credential_process", cancel, output,
                                 sizeof output, failure));
    STKI_TRY(stki_aws_read_keys(output, &keys, failure));
    profile->keys = keys;
    return STK_OK;
}

/* ---- Keeping them ---- */

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void let_go(void)
{
    pthread_mutex_unlock(&lock);
}

static void start_child(void)
{
    pthread_mutex_init(&loading, NULL);
    let_go();
}

static void guard_forks(void)
{
    pthread_atfork(take_lock, let_go, start_child);
}

/* Takes the lock, and leaves it to the caller. */
static known_bucket *lock_bucket(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    take_lock();
    known_bucket *bucket = buckets;
    while (bucket && strcmp(bucket->name, name) != 0) {
        bucket = bucket->next;
    }
    return bucket;
}

static bool is_ready(const char *name)
{
    const known_bucket *bucket = lock_bucket(name);
    bool is_fresh = bucket && !bucket->is_forgotten && time(NULL) < bucket->renew_at;
    let_go();
    return is_fresh;
}

static stk_status keep(const char *name, const stki_aws_profile *settings, int64_t renew_at,
                       stki_failure *failure)
{
    known_bucket *bucket = lock_bucket(name);
    if (!bucket && (bucket = malloc(sizeof *bucket + strlen(name) + 1))) {
        stpcpy(bucket->name, name);
        bucket->next = buckets;
        buckets = bucket;
    }
    if (bucket) {
        bucket->settings = *settings;
        bucket->is_forgotten = false;
        bucket->renew_at = renew_at;
    }
    let_go();
    return bucket ? STK_OK : stki_fail_memory(failure);
}

static stk_status load(const char *name, const stki_cancel *cancel, stki_failure *failure)
{
    stki_aws_profile settings;
    const known_bucket *bucket = lock_bucket(name);
    bool is_known = bucket && !bucket->is_forgotten;
    if (is_known) {
        settings = bucket->settings;
    }
    let_go();
    STKI_TRY(is_known ? STK_OK : read_settings(&settings, failure));
    stk_status status = *settings.process ? run_process(&settings, cancel, failure) : STK_OK;
    int64_t now = time(NULL);
    int64_t left = settings.keys.expiry - now;
    /* The old keys serve while they last. */
    if (status != STK_OK) {
        return left > 0 ? keep(name, &settings, now + stki_min(left, RETRY_SECONDS), failure)
                        : status;
    }
    int64_t wait = stki_max(stki_max(left - MARGIN_SECONDS, left / 2), 1);
    return keep(name, &settings, settings.keys.expiry ? now + wait : INT64_MAX, failure);
}

stk_status stki_aws_prepare(const char *bucket, const stki_cancel *cancel, stki_failure *failure)
{
    while (!is_ready(bucket)) {
        STKI_TRY(stki_cancel_check(cancel, failure));
        if (pthread_mutex_trylock(&loading) == 0) {
            stk_status status = is_ready(bucket) ? STK_OK : load(bucket, cancel, failure);
            pthread_mutex_unlock(&loading);
            return status;
        }
        nanosleep(&(struct timespec){.tv_nsec = STKI_CANCEL_POLL_MS * 1000000L}, NULL);
    }
    return STK_OK;
}

void stki_aws_forget(const char *bucket)
{
    known_bucket *known = lock_bucket(bucket);
    if (known) {
        known->is_forgotten = true;
    }
    let_go();
}

void stki_aws_get(const char *bucket, stki_aws_profile *settings)
{
    const known_bucket *known = lock_bucket(bucket);
    *settings = known ? known->settings : (stki_aws_profile){0};
    let_go();
}

bool stki_aws_set_region(const char *bucket, const char *region)
{
    known_bucket *known = lock_bucket(bucket);
    bool is_set = known && is_region(region) &&
                  stki_aws_copy_value(known->settings.region, sizeof known->settings.region, region,
                                      strlen(region));
    let_go();
    return is_set;
}
