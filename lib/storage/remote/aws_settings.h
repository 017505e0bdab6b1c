/* How each bucket is reached. The environment and the shared files are read when a data set in it
 * is opened, so data sets in different buckets may have different settings. */
#ifndef STOKER_LIB_STORAGE_REMOTE_AWS_SETTINGS_H
#define STOKER_LIB_STORAGE_REMOTE_AWS_SETTINGS_H

#include "lib/storage/cancel.h"
#include "lib/storage/remote/aws_files.h"

/* Reads the settings unless they are known, and renews keys that expire soon. It may wait. */
stk_status stki_aws_prepare(const char *bucket, const stki_cancel *cancel, stki_failure *failure);

/* The next stki_aws_prepare() reads them again. */
void stki_aws_forget(const char *bucket);

/* Once they have been prepared. The region is always set. */
void stki_aws_get(const char *bucket, stki_aws_profile *settings);

/* False if that is no region's name. */
bool stki_aws_set_region(const char *bucket, const char *region);

#endif
