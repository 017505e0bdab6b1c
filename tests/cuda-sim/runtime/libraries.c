#include "libraries.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *soname;
    const sim_function *functions;
} libraries[] = {
    {"libcublas.so.13", sim_cublas},
};

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
void *__wrap_dlopen(const char *soname, int flags);
void *__wrap_dlsym(void *library, const char *name);

void *__wrap_dlopen(const char *soname, int flags)
{
    (void)flags;
    for (size_t index = 0; soname && index < sizeof libraries / sizeof *libraries; index++) {
        if (strcmp(soname, libraries[index].soname) == 0 && !getenv(SIM_NO_LIBRARIES)) {
            return (void *)libraries[index].functions;
        }
    }
    return NULL;
}

void *__wrap_dlsym(void *library, const char *name)
{
    const sim_function *function = library;
    while (function && function->name && strcmp(function->name, name) != 0) {
        function++;
    }
    return function ? function->address : NULL;
}
// NOLINTEND(bugprone-reserved-identifier)
