/* JSON Lines as a file and through a pipe, with and without named fields. */
#include <stdlib.h>

#include "pipeline/sources/jsonl/line_value.h"
#include "tests/fuzz/fuzz.h"

/* Finding many values in one walk must give what a walk for each does. */
static void compare_finding(stki_span line)
{
    static stki_source_field items[] = {{.key = "a.b"}, {.key = "a"},  {.key = "c"},
                                        {.key = "d.0"}, {.key = ".e"}, {.key = "a.b.c"},
                                        {.key = "f."}};
    const stki_field_list fields = {items, .count = sizeof items / sizeof *items};
    stki_line_memory memory = {0};
    stki_line_members members;
    stki_failure failure;
    if (stki_line_split(line, &fields, &memory, &members, &failure) != STK_OK) {
        abort();
    }
    for (int32_t index = 0; index < fields.count; index++) {
        stki_span one;
        stki_span other;
        stk_status status = stki_line_find(line, items[index].key, &one, &failure);
        if (stki_line_find_among(&members, items[index].key, &other, &failure) != status ||
            (status == STK_OK && (one.data != other.data || one.size != other.size))) {
            abort();
        }
    }
    stki_arena_free(&memory.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const fields[] = {"text=a.b",     "ids=c:i32", "any=d.0",
                                         "tags=e:multi", "label=f",   NULL};
    compare_finding((stki_span){(const char *)data, size});
    fuzz_format("jsonl", data, size);
    fuzz_format_in_pipe("jsonl", data, size);
    fuzz_fields("jsonl", fields, data, size);
    return 0;
}
