#include "bench/gpu/thread_ranks.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct member {
    thread_ranks *ranks;
    stk_comm comm;
    pthread_t thread;
    void *offer; /* the others may use it between two barriers */
} member;

struct thread_ranks {
    int32_t size;
    pthread_barrier_t barrier;
    void (*body)(const stk_comm *comm, void *user);
    void *user;
    member members[THREAD_RANKS_MOST];
};

static const member *offer(member *self, const void *bytes)
{
    self->offer = (void *)bytes;
    pthread_barrier_wait(&self->ranks->barrier);
    return self->ranks->members;
}

static stk_status withdraw(member *self)
{
    pthread_barrier_wait(&self->ranks->barrier);
    return STK_OK;
}

static stk_status broadcast(void *user, void *bytes, size_t size, int32_t root)
{
    member *self = user;
    const member *members = offer(self, bytes);
    if (self->comm.rank != root) {
        memcpy(bytes, members[root].offer, size);
    }
    return withdraw(self);
}

static stk_status gather(void *user, const void *own, void *all, size_t size)
{
    member *self = user;
    const member *members = offer(self, own);
    for (int32_t rank = 0; rank < self->comm.size; rank++) {
        memcpy((char *)all + (size_t)rank * size, members[rank].offer, size);
    }
    return withdraw(self);
}

/* Each rank sums one slice for all of them. */
static stk_status sum(void *user, float *numbers, size_t count)
{
    member *self = user;
    const member *members = offer(self, numbers);
    size_t size = (size_t)self->comm.size;
    size_t own = (size_t)self->comm.rank;
    for (size_t index = count * own / size; index < count * (own + 1) / size; index++) {
        float total = 0;
        for (size_t rank = 0; rank < size; rank++) {
            total += ((const float *)members[rank].offer)[index];
        }
        for (size_t rank = 0; rank < size; rank++) {
            ((float *)members[rank].offer)[index] = total;
        }
    }
    return withdraw(self);
}

static _Noreturn void give_up(void)
{
    fputs("the ranks cannot be started\n", stderr);
    exit(EXIT_FAILURE);
}

thread_ranks *thread_ranks_new(int32_t size)
{
    thread_ranks *ranks = size <= THREAD_RANKS_MOST ? calloc(1, sizeof *ranks) : NULL;
    if (!ranks || pthread_barrier_init(&ranks->barrier, NULL, (unsigned)size) != 0) {
        give_up();
    }
    ranks->size = size;
    for (int32_t rank = 0; rank < size; rank++) {
        member *self = &ranks->members[rank];
        self->ranks = ranks;
        self->comm = (stk_comm){sizeof self->comm, self, rank, size, broadcast, gather, sum, NULL};
    }
    return ranks;
}

void thread_ranks_free(thread_ranks *ranks)
{
    pthread_barrier_destroy(&ranks->barrier);
    free(ranks);
}

static void *run_member(void *argument)
{
    member *self = argument;
    self->ranks->body(&self->comm, self->ranks->user);
    return NULL;
}

void thread_ranks_run(thread_ranks *ranks, void (*body)(const stk_comm *comm, void *user),
                      void *user)
{
    ranks->body = body;
    ranks->user = user;
    for (member *self = ranks->members; self < ranks->members + ranks->size; self++) {
        if (pthread_create(&self->thread, NULL, run_member, self) != 0) {
            give_up();
        }
    }
    for (member *self = ranks->members; self < ranks->members + ranks->size; self++) {
        pthread_join(self->thread, NULL);
    }
}
