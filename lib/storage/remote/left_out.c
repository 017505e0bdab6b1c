/* In a build without them, a URL gets a better answer than that no such file exists. */
#include "lib/storage/storage.h"

static stk_status refuse(const char *path, stki_failure *failure)
{
    return stki_fail(failure, STK_E_UNSUPPORTED,
                     "cannot read %s: this build has no remote storage, which needs the headers of "
                     "libcurl, OpenSSL and Expat",
                     path);
}

static stk_status stat_path(const char *path, stki_file_info *info, stki_failure *failure)
{
    (void)info;
    return refuse(path, failure);
}

static stk_status list_folder(const char *path, stki_listing *listing, stki_failure *failure)
{
    (void)listing;
    return refuse(path, failure);
}

static void submit(stki_fetch *fetch)
{
    stki_failure failure;
    stki_fetch_finish(fetch, refuse(fetch->file.path, &failure), &failure);
}

#define LEFT_OUT(start)                                                                            \
    {                                                                                              \
        .prefix = (start), .stat = stat_path, .list = list_folder, .submit = submit                \
    }

const stki_storage stki_storage_s3 = LEFT_OUT("s3://");
const stki_storage stki_storage_http = LEFT_OUT("http://");
const stki_storage stki_storage_https = LEFT_OUT("https://");
