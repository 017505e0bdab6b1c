/* A plugin for qemu-user that prints how many instructions a program ran. Distributions do not
 * install qemu-plugin.h, so the few calls are declared here. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

typedef struct qemu_plugin_tb block;

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t, block *));
void qemu_plugin_register_vcpu_tb_exec_cb(block *code, void (*call)(unsigned, void *), int flags,
                                          void *user);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*call)(uint64_t, void *), void *user);
size_t qemu_plugin_tb_n_insns(const block *code);
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);

/* The version of the interface in qemu 7.2. */
const int qemu_plugin_version = 1;

static _Atomic uint64_t total;

static void count_block(unsigned cpu, void *size)
{
    (void)cpu;
    total += (uintptr_t)size;
}

static void watch_block(uint64_t id, block *code)
{
    (void)id;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it only carries the number. */
    qemu_plugin_register_vcpu_tb_exec_cb(code, count_block, 0,
                                         (void *)qemu_plugin_tb_n_insns(code));
}

static void report(uint64_t id, void *user)
{
    (void)id;
    (void)user;
    (void)fprintf(stderr, "instructions: %" PRIu64 "\n", total);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
    (void)info;
    (void)argc;
    (void)argv;
    qemu_plugin_register_vcpu_tb_trans_cb(id, watch_block);
    qemu_plugin_register_atexit_cb(id, report, NULL);
    return 0;
}
