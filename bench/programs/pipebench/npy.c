/* Writes NumPy's .npy format, version 1.0. */
#include <inttypes.h>
#include <stdlib.h>

#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/pipebench/pipebench.h"

enum {
    PREFIX_BYTES = 10, /* signature, version and the header's length */
    ALIGNMENT = 64
};

/* NumPy has no bfloat16, so its bits are stored as 16-bit unsigned integers. */
static char kind_of(stk_dtype dtype)
{
    if (dtype == STK_BF16) {
        return 'u';
    }
    return stk_dtype_name(dtype)[0];
}

static char *describe(const stk_tensor *tensor, size_t *length)
{
    char *header = NULL;
    FILE *stream = cli_need(open_memstream(&header, length));
    size_t size = stk_dtype_size(tensor->dtype);
    const char *order = size == 1 ? "|" : __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ">" : "<";
    fprintf(stream, "{'descr': '%s%c%zu', 'fortran_order': False, 'shape': (", order,
            kind_of(tensor->dtype), size);
    for (int32_t axis = 0; axis < tensor->ndim; axis++) {
        fprintf(stream, "%s%" PRId64, axis > 0 ? ", " : "", tensor->shape[axis]);
    }
    fputs(tensor->ndim == 1 ? ",), }" : "), }", stream);
    fprintf(stream, "%*s\n", (int)(ALIGNMENT - 1 - (PREFIX_BYTES + ftell(stream)) % ALIGNMENT), "");
    fclose(stream);
    return cli_need(header);
}

int npy_write(const char *path, const stk_tensor *tensor, const void *data)
{
    cli_output output;
    if (cli_output_open(&output, path) != 0) {
        return EXIT_FAILURE;
    }
    size_t length;
    char *header = describe(tensor, &length);
    const uint8_t prefix[PREFIX_BYTES] = {
        0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, (uint8_t)length, (uint8_t)(length >> 8)};
    fwrite(prefix, 1, sizeof prefix, output.stream);
    fwrite(header, 1, length, output.stream);
    fwrite(data, 1, tensor->bytes, output.stream);
    free(header);
    return cli_output_close(&output);
}
