/* Prints the names in a cached shard index. One is tied to its shard's path and times, so a stored
 * one can be loaded only by its own stamp, which is in its header. */
#include <libgen.h>
#include <stdio.h>

#include "lib/base/bytes.h"
#include "pipeline/sources/shards/shard_index.h"

int main(int argument_count, char **arguments)
{
    uint8_t words[7][sizeof(uint64_t)];
    FILE *file = argument_count == 2 ? fopen(arguments[1], "rb") : NULL;
    if (!file) {
        return 1;
    }
    size_t whole = fread(words, sizeof words, 1, file);
    if (fclose(file) != 0 || whole != 1) {
        return 1;
    }
    const stki_index_stamp stamp = {
        stki_load_le64(words[2]),          stki_load_le64(words[3]),
        (int64_t)stki_load_le64(words[4]), (int64_t)stki_load_le64(words[5]),
        (int64_t)stki_load_le64(words[6]),
    };
    stki_shard_index index = {0};
    stki_failure failure;
    stk_status status = stki_index_load(dirname(arguments[1]), &stamp, &index, &failure);
    for (size_t entry = 0; entry < index.count; entry++) {
        puts(stki_entry_name(&index, &index.entries[entry]));
    }
    stki_index_free(&index);
    return status != STK_OK;
}
