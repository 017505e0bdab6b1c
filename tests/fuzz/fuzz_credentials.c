/* The texts that hold secrets: AWS's files, the output of a credential_process, and URLs. */
#include <stdlib.h>
#include <string.h>

#include "lib/storage/remote/aws_files.h"
#include "lib/storage/remote/libraries.h"
#include "lib/storage/remote/signature.h"
#include "lib/storage/url.h"
#include "tests/fuzz/fuzz.h"

/* They go into headers. */
static void check_keys(const stki_aws_keys *keys)
{
    if (strpbrk(keys->key_id, "\r\n") || strpbrk(keys->token, "\r\n")) {
        abort();
    }
}

/* Signing takes the URL apart again. Nothing is sent. */
static void sign(stki_aws_profile *profile, const char *key)
{
    stki_failure failure;
    stki_url endpoint;
    static stki_target target;
    if (*profile->endpoint && !stki_url_split(profile->endpoint, &endpoint)) {
        return;
    }
    stki_line_clear(&target.url);
    stki_line_clear(&target.headers);
    stki_s3_url(profile, "bucket", key, NULL, &target.url);
    if (stki_remote_load("nothing", &failure) != STK_OK ||
        (!target.url.is_cut && !stki_s3_sign(profile, 0, &target))) {
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stki_failure failure;
    stki_aws_profile profile = {0};
    for (int is_config = 0; is_config < 2; is_config++) {
        (void)stki_aws_read_profile((const char *)data, size, is_config, "work", &profile,
                                    &failure);
        check_keys(&profile.keys);
    }
    char *text = strndup((const char *)data, size);
    if (stki_aws_read_keys(text, &profile.keys, &failure) == STK_OK) {
        check_keys(&profile.keys);
    }
    sign(&profile, text);
    stki_url url;
    bool is_url = stki_url_split(text, &url) && !strchr(text, ' ');
    stki_redact_urls(text);
    if (is_url && (!stki_url_split(text, &url) || url.user.size + url.query.size > 0)) {
        abort();
    }
    free(text);
    return 0;
}
