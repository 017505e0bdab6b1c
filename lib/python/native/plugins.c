/* Plugins. They stay until the process ends, as any dataset may need them. */
#include "lib/python/native/native.h"

#include <dlfcn.h>

#include <stoker/plugin.h>

#define ENTRY "stk_plugin_v1"

typedef struct loaded_plugin {
    stk_plugin given;
    struct loaded_plugin *earlier;
} loaded_plugin;

static stk_registry *registry;
static loaded_plugin *latest;

const stk_registry *native_registry(void)
{
    return registry;
}

static PyObject *load_plugin(PyObject *module, PyObject *given_path)
{
    (void)module;
    const char *path = PyBytes_AsString(given_path);
    if (!path) {
        return NULL;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    __typeof__(stk_plugin_v1) *entry;
    *(void **)&entry = library ? dlsym(library, ENTRY) : NULL;
    if (!entry) {
        return PyErr_Format(PyExc_OSError, "cannot load the plugin: %s", dlerror());
    }
    stk_error *error = NULL;
    if (!registry && stk_registry_create(&registry, &error) != STK_OK) {
        return native_raise_and_free(error);
    }
    loaded_plugin *plugin = malloc(sizeof *plugin);
    if (!plugin) {
        return PyErr_NoMemory();
    }
    *plugin = (loaded_plugin){{sizeof plugin->given, .registry = registry}, latest};
    latest = plugin;
    if (entry(&plugin->given, &error) == STK_OK) {
        return Py_NewRef(Py_None);
    }
    return error ? native_raise_and_free(error)
                 : PyErr_Format(PyExc_OSError, "%s: " ENTRY "() failed", path);
}

PyMethodDef native_plugin_functions[] = {
    {"load_plugin", load_plugin, METH_O, NULL},
    {0},
};
