/* What a shared library defines so that `--plugin` can load it into pipebench and stoker-train.
 * examples/plugin.c is a whole one. Everything here is available since 1.1. */
#ifndef STOKER_PLUGIN_H
#define STOKER_PLUGIN_H

#include <stoker/iter.h>
#include <stoker/pipeline.h>

STK_BEGIN_DECLS

/** The program's, until it calls `close`. The plugin may set the last three members. */
typedef struct stk_plugin {
    size_t struct_size;
    /** For stk_registry_add(). */
    stk_registry *registry;
    /** During `step`: the CUDA stream on which the batch is ready, or NULL on the CPU. */
    void *stream;
    /** Your training step, as for stk_tune(): it uses the batch and releases it. `pipebench run`
     *  and `tune` call it on their main thread. Anything but STK_OK ends the run. */
    stk_status (*step)(stk_batch *batch, void *user);
    /** Runs once, when the program has no dataset left. */
    void (*close)(void *user);
    void *user;
} stk_plugin;

/** A plugin defines this, and the program calls it once. With any result but STK_OK the program
 *  ends; it prints and frees `*error` if that was set, as by stk_registry_add(). The number in the
 *  name is the version of this interface, and later programs go on looking for it. */
__attribute__((visibility("default"))) stk_status stk_plugin_v1(stk_plugin *plugin,
                                                                stk_error **error);

STK_END_DECLS
#endif
