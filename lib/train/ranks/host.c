/* Sums through the communicator. */
#include <sched.h>

#include "lib/base/arith.h"
#include "lib/train/ranks/ranks.h"

enum {
    HOST_BUCKET = 64 * 1024
};

/* The communicator may only start the sum. */
static stk_status start_sum(stki_ranks *ranks, float *numbers, int64_t count, stki_failure *failure)
{
    const stk_comm *comm = &ranks->comm;
    for (int64_t done = 0; done < count; done += STKI_PIECE) {
        size_t piece = (size_t)stki_min(STKI_PIECE, count - done);
        STKI_TRY(stki_comm_check(comm->sum(comm->user, numbers + done, piece), "sum", failure));
    }
    return STK_OK;
}

static stk_status poll_sums(const stk_comm *comm)
{
    return comm->poll ? comm->poll(comm->user) : STK_OK;
}

static stk_status advance(stki_ranks *ranks, stki_failure *failure)
{
    stk_status status = poll_sums(&ranks->comm);
    return status == STK_TIMEOUT ? STK_OK : stki_comm_check(status, "poll", failure);
}

/* MPI moves data only while it is polled, so this cannot sleep. It gives way to the loader. */
static stk_status await_sums(stki_ranks *ranks, stki_failure *failure)
{
    stk_status status;
    while ((status = poll_sums(&ranks->comm)) == STK_TIMEOUT) {
        sched_yield();
    }
    return stki_comm_check(status, "poll", failure);
}

const stki_reducer stki_host_reducer = {
    .name = "host",
    .bucket = HOST_BUCKET,
    .start = start_sum,
    .advance = advance,
    .finish = await_sums,
};

static stk_status sum_staged(stki_ranks *ranks, float *numbers, int64_t count,
                             stki_failure *failure)
{
    stk_net *net = ranks->net;
    for (int64_t done = 0; done < count; done += STKI_PIECE) {
        int64_t piece = stki_min(STKI_PIECE, count - done);
        size_t bytes = (size_t)piece * sizeof *numbers;
        net->backend->download(net, ranks->staging, numbers + done, bytes);
        STKI_TRY(start_sum(ranks, ranks->staging, piece, failure));
        STKI_TRY(await_sums(ranks, failure));
        net->backend->upload(net, numbers + done, ranks->staging, bytes);
    }
    return STK_OK;
}

/* A download waits for the device, so it is left until the whole pass has been queued. */
const stki_reducer stki_staged_reducer = {
    .name = "staged",
    .bucket = INT64_MAX,
    .start = sum_staged,
};
