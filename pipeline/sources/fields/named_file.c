#include "pipeline/sources/fields/named_file.h"

#include <errno.h>
#include <stdio.h>

#include "lib/storage/input.h"
#include "pipeline/source.h"

void stki_named_file_path(const char *root, stki_span name, char path[STKI_CELL_PATH_SIZE])
{
    snprintf(path, STKI_CELL_PATH_SIZE, "%.*s", (int)name.size, name.data);
    if (!stki_path_is_absolute(path)) {
        snprintf(path, STKI_CELL_PATH_SIZE, "%s%.*s", root, (int)name.size, name.data);
    }
}

static stk_status output_content(stk_call *call, const stki_field_list *list, int32_t index,
                                 const stki_file *file, const stki_reads *reads)
{
    int64_t size = file->info.size;
    bool is_verbatim = stki_field_is_verbatim(&list->items[index]);
    char *bytes = is_verbatim ? stk_call_output(call, index, &size)
                              : stk_call_scratch(call, (size_t)size + 1);
    STKI_TRY(bytes ? stki_file_read(file, bytes, (size_t)size, 0, reads, stki_call_failure(call))
                   : STK_E_NOMEM);
    const stki_span content = {bytes, (size_t)size};
    const stki_stored value = stki_stored_string(&content);
    return is_verbatim ? STK_OK : stki_field_output(call, list, index, &value);
}

stk_status stki_named_file_output(stk_call *call, const stki_field_list *list, int32_t index,
                                  const char *root, stki_span name, int64_t max_bytes)
{
    stki_failure *failure = stki_call_failure(call);
    char path[STKI_CELL_PATH_SIZE];
    stki_named_file_path(root, name, path);
    const stki_reads reads = stki_call_reads(call);
    stki_file file;
    if (stki_file_open(&file, path, path, &reads, failure) != STK_OK) {
        if ((failure->os_error == ENOENT || failure->os_error == ENOTDIR) && stki_is_folder(root)) {
            stki_failure_set(failure, STK_E_DATA, 0, "%s does not exist", path);
        }
        return stki_field_fail(list, &list->items[index], failure);
    }
    stk_status status;
    if (file.info.kind != STKI_ENTRY_FILE || file.info.size > max_bytes) {
        stki_failure_set(failure, STK_E_DATA, 0,
                         "%s is no regular file, or is over max_record_bytes", path);
        status = stki_field_fail(list, &list->items[index], failure);
    } else {
        status = output_content(call, list, index, &file, &reads);
    }
    stki_file_close(&file);
    return status;
}

stk_status stki_named_file_observe(stki_field_list *list, stki_source_field *field,
                                   const char *root, stki_span name, stki_failure *failure)
{
    char path[STKI_CELL_PATH_SIZE];
    stki_named_file_path(root, name, path);
    if (!stki_is_file(path)) {
        return stki_fail(failure, STK_E_DATA, "%s is no file", path);
    }
    stki_input *input;
    STKI_TRY(stki_input_open(path, &input, failure));
    stki_span start;
    start.data = (const char *)stki_input_peek(input, &start.size);
    const stki_stored value = stki_stored_string(&start);
    stk_status status = stki_field_observe(list, field, &value, failure);
    stki_input_close(input);
    return status;
}
