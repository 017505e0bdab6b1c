#include "pipeline/observe/usage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"

enum {
    /* A reading takes some tens of microseconds. The first ones come sooner, for short runs. */
    FIRST_PERIOD_NS = 500 * 1000,
    LONGEST_PERIOD_NS = 20 * 1000 * 1000,
    BLOCK_BYTES = 512
};

/* The second number in the file. A kernel without it gives 0, and contention then looks like sleep.
 */
static int64_t read_queued_ns(void)
{
    char text[96] = "";
    int descriptor = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return 0;
    }
    const char *space = read(descriptor, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(descriptor);
    return space ? strtoll(space, NULL, 10) : 0;
}

static stki_usage read_thread(void)
{
    struct timespec cpu = {0};
    struct rusage resources = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    getrusage(RUSAGE_THREAD, &resources);
    return (stki_usage){
        .cpu_ns = cpu.tv_sec * STKI_NS_PER_SECOND + cpu.tv_nsec,
        .queued_ns = read_queued_ns(),
        .storage_bytes = resources.ru_inblock * BLOCK_BYTES,
    };
}

int64_t stki_usage_process_ns(void)
{
    struct timespec cpu = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    return stki_nanoseconds(cpu);
}

void stki_usage_start(stki_usage_meter *meter)
{
    *meter = (stki_usage_meter){.last = read_thread(), .period_ns = FIRST_PERIOD_NS};
}

stki_usage stki_usage_after_task(stki_usage_meter *meter, int64_t busy_ns)
{
    meter->busy_ns += busy_ns;
    if (meter->busy_ns < meter->period_ns) {
        return (stki_usage){0};
    }
    const stki_usage_meter before = *meter;
    stki_usage_start(meter);
    meter->period_ns = stki_min(2 * before.period_ns, LONGEST_PERIOD_NS);
    stki_usage used = meter->last;
    stki_usage_add(&used, &before.last, -1);
    used.busy_ns = before.busy_ns;
    /* The kernel's figures also cover the gaps between tasks. */
    used.cpu_ns = stki_clamp(used.cpu_ns, 0, used.busy_ns);
    used.queued_ns = stki_clamp(used.queued_ns, 0, used.busy_ns - used.cpu_ns);
    return used;
}

void stki_usage_add(stki_usage *sum, const stki_usage *part, int sign)
{
    sum->busy_ns += sign * part->busy_ns;
    sum->cpu_ns += sign * part->cpu_ns;
    sum->queued_ns += sign * part->queued_ns;
    sum->storage_bytes += sign * part->storage_bytes;
}

double stki_usage_blocked_share(const stki_usage *usage)
{
    int64_t own_ns = usage->busy_ns - usage->queued_ns;
    return stki_share(own_ns - usage->cpu_ns, own_ns);
}
