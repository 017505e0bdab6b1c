/* Warps. Each lane runs on a stack of its own, and stops at a shuffle until the others are there.
 */
#include <stdalign.h>
#include <stdlib.h>

#include <sanitizer/common_interface_defs.h>

#include "internal.h"

enum {
    STACK_WORDS = 8192,
    SAVED_REGISTERS = 6
};

typedef struct fiber {
    void *position;
    const void *bottom;
    size_t bytes;
    bool has_ended;
    int64_t shuffles;
    uint64_t offers[2]; /* by turns, since a lane may be one shuffle ahead of another */
} fiber;

static fiber scheduler;
static fiber lanes[SIM_WARP_LANES];
static fiber *running; /* NULL outside a warp */
static void (*lane_body)(const void *closure);
static const void *lane_closure;

#ifdef __x86_64__
void sim_switch_stacks(void **from, void *to);
__asm__(".pushsection .text\n"
        "sim_switch_stacks:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection");
#else
#error "the simulator's warps need x86-64"
#endif

/* ThreadSanitizer sees one thread, whose calls and returns balance once a warp has ended. */
#define UNTRACED __attribute__((no_sanitize("thread")))

UNTRACED static void switch_to(fiber *from, const fiber *to)
{
#ifdef __SANITIZE_ADDRESS__
    void *hidden_frames;
    __sanitizer_start_switch_fiber(&hidden_frames, to->bottom, to->bytes);
    sim_switch_stacks(&from->position, to->position);
    bool is_lane = from != &scheduler;
    __sanitizer_finish_switch_fiber(hidden_frames, is_lane ? &scheduler.bottom : NULL,
                                    is_lane ? &scheduler.bytes : NULL);
#else
    sim_switch_stacks(&from->position, to->position);
#endif
}

UNTRACED static void serve(void)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(NULL, &scheduler.bottom, &scheduler.bytes);
#endif
    for (;;) {
        lane_body(lane_closure);
        running->has_ended = true;
        switch_to(running, &scheduler);
    }
}

static void prepare(int lane)
{
    static alignas(max_align_t) uintptr_t stacks[SIM_WARP_LANES][STACK_WORDS];
    if (!lanes[lane].position) {
        /* As if serve() had been called, which leaves the stack one word off its alignment. */
        uintptr_t *entry = &stacks[lane][STACK_WORDS - 2];
        *entry = (uintptr_t)serve;
        lanes[lane] = (fiber){entry - SAVED_REGISTERS, stacks[lane], .bytes = sizeof stacks[lane]};
    }
    lanes[lane].has_ended = false;
    lanes[lane].shuffles = 0;
}

void sim_run_warp(void (*body)(const void *closure), const void *closure, bool reversed)
{
    lane_body = body;
    lane_closure = closure;
    for (int lane = 0; lane < SIM_WARP_LANES; lane++) {
        prepare(lane);
    }
    for (int ended = 0; ended < SIM_WARP_LANES;) {
        for (unsigned turn = 0; turn < SIM_WARP_LANES; turn++) {
            threadIdx.x = reversed ? SIM_WARP_LANES - 1 - turn : turn;
            running = &lanes[threadIdx.x];
            if (!running->has_ended) {
                switch_to(&scheduler, running);
                ended += running->has_ended;
            }
        }
        if (ended % SIM_WARP_LANES != 0) {
            sim_violation("some lanes of a warp ended while others shuffled");
        }
    }
    running = NULL;
}

uint64_t sim_shuffle(unsigned mask, uint64_t offer, unsigned from_lane)
{
    if (!running || mask != UINT32_MAX || from_lane >= SIM_WARP_LANES) {
        sim_violation("a shuffle needs all lanes, in a block that is one warp wide");
        return offer;
    }
    int64_t turn = running->shuffles++ % 2;
    running->offers[turn] = offer;
    switch_to(running, &scheduler);
    return lanes[from_lane].offers[turn];
}
