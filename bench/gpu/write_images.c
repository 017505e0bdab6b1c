/* Writes pipebench's generated JPEGs as an image folder, so that other loaders can read them too.
 *
 * Usage: write-images FOLDER
 */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/pipebench/pipebench.h"

static int write_image(const char *folder, const stk_batch *batch)
{
    int64_t label = *(int64_t *)stk_batch_field(batch, "label")->data;
    int64_t index = *(int64_t *)stk_batch_field(batch, "index")->data;
    const stk_tensor *image = stk_batch_field(batch, "image");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%02" PRId64, folder, label);
    int status = cli_make_folders(path);
    snprintf(path, sizeof path, "%s/%02" PRId64 "/%04" PRId64 ".jpg", folder, label, index);
    cli_output output;
    if (status != 0 || (status = cli_output_open(&output, path)) != 0) {
        return status;
    }
    fwrite(image->data, 1, image->bytes, output.stream);
    return cli_output_close(&output);
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 2) {
        return cli_fail("usage: write-images FOLDER");
    }
    stk_dataset *images = stk_ds_batch(synthetic_source(), 1, STK_TAIL_KEEP, NULL);
    stk_iter *iter = stk_iter_open(images, NULL);
    stk_ds_release(images);
    int status = 0;
    for (stk_batch *batch; status == 0 && stk_iter_next(iter, &batch) == STK_OK;) {
        status = write_image(arguments[1], batch);
        stk_batch_release(batch);
    }
    if (stk_iter_error(iter)) {
        status = cli_fail("%s", stk_iter_error(iter)->message);
    }
    stk_iter_close(iter);
    return status;
}
