/* Files that the ranks' hosts do not share: each may have a copy of its own, or none. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/ranks.h"

enum {
    VOTE_FIRST_HAS_IT = 1,
    VOTE_LACKS_IT = 2,
    PIECE_BYTES = 1 << 15
};

/* Rank 0 reads `from`, and the ranks that have a `to` write it. */
static void send_file(FILE *from, FILE *to)
{
    const stk_comm *comm = ranks_comm();
    struct {
        size_t size;
        char bytes[PIECE_BYTES];
    } piece = {0};
    do {
        piece.size = comm->rank == 0 ? fread(piece.bytes, 1, sizeof piece.bytes, from) : 0;
        if (comm->broadcast(comm->user, &piece, sizeof piece, 0) != STK_OK) {
            ranks_abandon(cli_fail("the other ranks cannot be reached"));
        }
        if (to) {
            fwrite(piece.bytes, 1, piece.size, to);
        }
    } while (piece.size > 0);
}

int ranks_lend_file(const char *path, cli_text *copy)
{
    FILE *own = path && ranks_comm() ? fopen(path, "re") : NULL;
    uint32_t vote = !own ? VOTE_LACKS_IT : ranks_own() == 0 ? VOTE_FIRST_HAS_IT : 0;
    int status = 0;
    if (ranks_vote((ranks_ballot){.flags = vote}).flags == (VOTE_FIRST_HAS_IT | VOTE_LACKS_IT)) {
        /* It stays open, and so in being, until the process ends. */
        static FILE *memory;
        memory = own ? NULL : fdopen(memfd_create("lent", MFD_CLOEXEC), "w");
        send_file(own, memory);
        if (memory && fflush(memory) == 0 && !ferror(memory)) {
            snprintf(copy->text, sizeof copy->text, "/proc/self/fd/%d", fileno(memory));
        } else if (!own) {
            status = cli_fail("cannot keep rank 0's checkpoint in memory: %s", strerror(errno));
        }
    }
    if (own) {
        fclose(own);
    }
    return status;
}

int ranks_compare_data(const stk_dataset *batches, const char *name)
{
    stk_error *error;
    if (!ranks_comm() || stk_comm_compare_data(ranks_comm(), batches, &error) == STK_OK) {
        return 0;
    }
    int status = cli_fail("%s: %s", name, error->message);
    if (error->status == STK_E_CALLBACK || error->status == STK_E_NOMEM) {
        ranks_abandon(status);
    }
    stk_error_free(error);
    return ranks_agree(status);
}

int ranks_compare_weights(stk_net *net, const char *path)
{
    uint64_t own = ranks_comm() ? stk_net_digest(net) : 0;
    uint64_t *all = ranks_gather(&own, sizeof own);
    int status = own == all[0] ? 0 : cli_fail("%s differs from rank 0's", path);
    free(all);
    return ranks_agree(status);
}
