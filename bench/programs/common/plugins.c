#include "bench/programs/common/plugins.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/plugin.h>

#include "bench/programs/common/terminal.h"

#define ENTRY "stk_plugin_v1"

typedef struct loaded_plugin {
    stk_plugin given;
    const char *path;
    void *library;
    struct loaded_plugin *earlier;
} loaded_plugin;

static stk_registry *registry;
static loaded_plugin *latest;
static loaded_plugin *stepper;

static int start(const char *path, void *library)
{
    __typeof__(stk_plugin_v1) *entry;
    *(void **)&entry = dlsym(library, ENTRY);
    if (!entry) {
        return cli_fail("%s is no plugin: it exports no " ENTRY "(), as <stoker/plugin.h> asks",
                        path);
    }
    if (!registry && stk_registry_create(&registry, NULL) != STK_OK) {
        return cli_fail("out of memory");
    }
    loaded_plugin *plugin = cli_need(malloc(sizeof *plugin));
    *plugin = (loaded_plugin){{sizeof plugin->given, .registry = registry}, path, library, latest};
    latest = plugin;
    stk_error *error = NULL;
    if (entry(&plugin->given, &error) != STK_OK) {
        int status = cli_fail("%s: %s", path, error ? error->message : ENTRY "() failed");
        stk_error_free(error);
        return status;
    }
    if (plugin->given.step && stepper) {
        return cli_fail_usage("%s and %s both have a training step", stepper->path, path);
    }
    stepper = plugin->given.step ? plugin : stepper;
    return 0;
}

int plugins_load(const char *path)
{
    /* For a bare name, dlopen() would search the system's folders and not this one. */
    char *file = realpath(path, NULL);
    if (!file) {
        return cli_fail("cannot load the plugin %s: %s", path, strerror(errno));
    }
    /* It is never unloaded, since a framework in it may have threads of its own. */
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    free(file);
    if (!library) {
        return cli_fail("cannot load the plugin %s: %s", path, dlerror());
    }
    for (const loaded_plugin *plugin = latest; plugin; plugin = plugin->earlier) {
        if (plugin->library == library) {
            return 0;
        }
    }
    return start(path, library);
}

void plugins_close(void)
{
    stk_registry_release(registry);
    while (latest) {
        loaded_plugin *plugin = latest;
        latest = plugin->earlier;
        if (plugin->given.close) {
            plugin->given.close(plugin->given.user);
        }
        free(plugin);
    }
}

const stk_registry *plugins_registry(void)
{
    return registry;
}

bool plugins_have_step(void)
{
    return stepper != NULL;
}

stk_status plugins_step(stk_batch *batch, void *stream)
{
    stepper->given.stream = stream;
    return stepper->given.step(batch, stepper->given.user);
}
