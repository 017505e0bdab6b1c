/* The texts that hold AWS settings: the two shared files, and what a credential_process prints. */
#ifndef STOKER_LIB_STORAGE_REMOTE_AWS_FILES_H
#define STOKER_LIB_STORAGE_REMOTE_AWS_FILES_H

#include <limits.h>

#include "lib/base/error.h"
#include "lib/storage/remote/reply.h"

/* With an empty `key_id`, requests are not signed. */
typedef struct stki_aws_keys {
    char key_id[256];
    char secret[256];
    char token[8192];
    /* In seconds since 1970, or 0 for never. */
    int64_t expiry;
} stki_aws_keys;

/* What is not set is empty. */
typedef struct stki_aws_profile {
    stki_aws_keys keys;
    char process[PATH_MAX];
    char region[STKI_REGION_ROOM];
    char endpoint[512];
    char ca_bundle[PATH_MAX];
    bool is_found;
    /* It gets its keys by assuming a role or by single sign-on. */
    bool needs_sign_in;
} stki_aws_profile;

/* Sets in `profile` what the file has under `name`. Failures give a line, and never quote it. */
stk_status stki_aws_read_profile(const char *text, size_t size, bool is_config, const char *name,
                                 stki_aws_profile *profile, stki_failure *failure);

stk_status stki_aws_read_keys(const char *json, stki_aws_keys *keys, stki_failure *failure);

/* Copies a setting without the spaces around it. False if it is too long or has control characters,
 * with which it could add to a request. */
bool stki_aws_copy_value(char *target, size_t room, const char *value, size_t length);

#endif
