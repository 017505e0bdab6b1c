#include "libraries.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *soname;
    const sim_function *functions;
} libraries[] = {
    {"libcublas.so.13", sim_cublas},
#if SIM_HAS_CUDNN
    {"libcudnn.so.9", sim_cudnn},         {"libcudnn_cnn.so.9", sim_cudnn},
    {"libcudnn_graph.so.9", sim_cudnn},   {"libcudnn_ops.so.9", sim_cudnn},
#endif
#if SIM_HAS_NCCL
    {"libnccl.so.2", sim_nccl_functions},
#endif
};

static void *real_module;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
void *__real_dlopen(const char *soname, int flags);
void *__real_dlsym(void *library, const char *name);
void *__wrap_dlopen(const char *soname, int flags);
void *__wrap_dlsym(void *library, const char *name);

void *__wrap_dlopen(const char *soname, int flags)
{
    if (soname && *soname == '/') {
        return real_module = __real_dlopen(soname, flags);
    }
    const char *hidden = getenv(SIM_NO_LIBRARIES);
    for (size_t index = 0; soname && index < sizeof libraries / sizeof *libraries; index++) {
        if (strcmp(soname, libraries[index].soname) == 0 && !(hidden && strstr(soname, hidden))) {
            return (void *)libraries[index].functions;
        }
    }
    return NULL;
}

void *__wrap_dlsym(void *library, const char *name)
{
    if (library && library == real_module) {
        return __real_dlsym(library, name);
    }
    const sim_function *function = library;
    while (function && function->name && strcmp(function->name, name) != 0) {
        function++;
    }
    return function ? function->address : NULL;
}
// NOLINTEND(bugprone-reserved-identifier)
