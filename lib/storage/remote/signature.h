/* The URL of an S3 request, and version 4 of its signature. libcurl's own signing gets some keys
 * and queries wrong. */
#ifndef STOKER_LIB_STORAGE_REMOTE_SIGNATURE_H
#define STOKER_LIB_STORAGE_REMOTE_SIGNATURE_H

#include <time.h>

#include "lib/storage/remote/aws_files.h"
#include "lib/storage/remote/target.h"

/* `query` is NULL, or sorted and encoded. */
void stki_s3_url(const stki_aws_profile *settings, const char *bucket, const char *key,
                 const char *query, stki_line *url);

/* Adds the headers that sign a GET of the target's URL. False if the hashes cannot be had. */
bool stki_s3_sign(const stki_aws_profile *settings, time_t now, stki_target *target);

#endif
