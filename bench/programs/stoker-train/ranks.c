#include "bench/programs/stoker-train/ranks.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/launcher.h"
#include "bench/programs/stoker-train/ranks_mpi.h"

static const mpi_module *mpi;
static stk_comm world = {.size = 1};
static stk_place place = {.struct_size = sizeof place, .local_size = 1};
static ranks_ballot *ballots;
static bool gives_warnings;
static char *held_error;
static char *held_hint;

/* ---- Messages ---- */

static bool take_message(cli_message_kind kind, const char *message)
{
    if (kind != MESSAGE_WARNING) {
        char **held = kind == MESSAGE_ERROR ? &held_error : &held_hint;
        *held = *held ? *held : cli_need(strdup(message));
    } else if (world.rank == 0) {
        return false;
    } else if (gives_warnings) {
        cli_divert(NULL);
        cli_warn("rank %d: %s", world.rank, message);
        cli_divert(take_message);
    }
    return true;
}

static void forget_error(void)
{
    free(held_error);
    free(held_hint);
    held_error = held_hint = NULL;
}

static void print_error(bool names_rank)
{
    cli_divert(NULL);
    char host[HOST_NAME_MAX + 1] = "";
    if (held_error && names_rank && place.local_size < world.size) {
        gethostname(host, HOST_NAME_MAX);
        cli_fail("rank %d on %s: %s", world.rank, host, held_error);
    } else if (held_error && names_rank) {
        cli_fail("rank %d: %s", world.rank, held_error);
    } else if (held_error) {
        cli_fail("%s", held_error);
    }
    if (held_hint) {
        cli_hint("%s", held_hint);
    }
    cli_divert(take_message);
    forget_error();
}

static void print_own_error(void)
{
    print_error(true);
}

void ranks_allow_warnings(void)
{
    gives_warnings = true;
}

/* ---- Starting and ending ---- */

/* Beside the program, as in a build folder, or else where it is installed. */
static void find_module(char path[PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof MPI_MODULE_FILE);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (slash) {
        memcpy(slash + 1, MPI_MODULE_FILE, sizeof MPI_MODULE_FILE);
    }
    if (!slash || access(path, F_OK) != 0) {
        snprintf(path, PATH_MAX, "%s/%s", MODULE_FOLDER, MPI_MODULE_FILE);
    }
}

static int load_module(long count)
{
    char path[PATH_MAX];
    find_module(path);
    if (!HAS_MPI || access(path, F_OK) != 0) {
        return cli_fail("a launcher has started %ld ranks, but this stoker-train has no MPI, and "
                        "each would train alone. Install Open MPI and build with -Dmpi=enabled",
                        count);
    }
    /* MPI's own plug-ins look for its symbols in the global scope. */
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    mpi = module ? dlsym(module, MPI_MODULE_SYMBOL) : NULL;
    return mpi ? 0 : cli_fail("cannot load MPI: %s", dlerror());
}

static int join_world(long count)
{
    int status = load_module(count);
    const char *cause = status == 0 ? mpi->open(&world) : NULL;
    if (cause) {
        return cli_fail("%s", cause);
    }
    if (status == 0 && world.size != count) {
        return cli_fail("a launcher has started %ld ranks, and MPI sees %d: they do not belong "
                        "together. Use this MPI's own mpirun, or srun --mpi=pmix",
                        count, world.size);
    }
    stk_error *error;
    if (status == 0 && stk_comm_locate(&world, &place, &error) != STK_OK) {
        return recipe_fail(error);
    }
    return status;
}

static int refuse_launcher(launcher started)
{
    return cli_fail("%s says that a launcher such as torchrun has started %ld processes, but only "
                    "MPI joins them, and each would train alone. Use mpirun, or srun --mpi=pmix",
                    started.variable, started.count);
}

int ranks_start(void)
{
    launcher started = launcher_find();
    long count = started.count;
    if (count > 0) {
        /* mpirun gives its ranks a terminal even when its own output is a file. */
        setenv("NO_COLOR", "1", 1);
    }
    if (count <= 1) {
        place.cores = stk_cpu_budget();
        place.is_pinned = count == 1 && place.cores == 1 && sysconf(_SC_NPROCESSORS_ONLN) > 1;
        return 0;
    }
    int status = started.starts_mpi ? join_world(count) : refuse_launcher(started);
    if (status != 0) {
        cli_hint("To run this process by itself, set " ALONE_VARIABLE "=1.");
    }
    if (status == 0 && world.rank != 0 && !freopen("/dev/null", "w", stdout)) {
        status = cli_fail("cannot open /dev/null");
    }
    if (status != 0) {
        ranks_abandon(status);
        return status;
    }
    ballots = cli_need(calloc((size_t)world.size, sizeof *ballots));
    cli_divert(take_message);
    atexit(print_own_error);
    return 0;
}

int ranks_finish(int status)
{
    status = ranks_agree(status);
    if (world.size > 1) {
        free(ballots);
        mpi->close();
    }
    return status;
}

void ranks_abandon(int status)
{
    if (world.size > 1) {
        print_own_error();
        mpi->abort(status);
        _exit(status);
    }
}

const stk_comm *ranks_comm(void)
{
    return world.size > 1 ? &world : NULL;
}

int32_t ranks_own(void)
{
    return world.rank;
}

int32_t ranks_count(void)
{
    return world.size;
}

const stk_place *ranks_place(void)
{
    return &place;
}

/* ---- Agreeing ---- */

static void gather(const void *own, void *all, size_t size)
{
    if (world.gather(world.user, own, all, size) != STK_OK) {
        ranks_abandon(cli_fail("the other ranks cannot be reached"));
    }
}

static bool is_failure(int status)
{
    return status != 0 && status != EXIT_INTERRUPTED;
}

ranks_ballot ranks_vote(ranks_ballot own)
{
    if (world.size == 1) {
        return own;
    }
    gather(&own, ballots, sizeof own);
    ranks_ballot result = {.least = INT64_MAX};
    int32_t first_failed = -1;
    int32_t failed_count = 0;
    for (int32_t rank = 0; rank < world.size; rank++) {
        const ranks_ballot *ballot = &ballots[rank];
        result.least = ballot->least < result.least ? ballot->least : result.least;
        result.flags |= ballot->flags;
        if (failed_count == 0 && ballot->status != 0) {
            result.status = ballot->status;
            first_failed = rank;
        }
        failed_count += is_failure(ballot->status);
    }
    if (first_failed == world.rank) {
        print_error(failed_count < world.size);
    }
    forget_error();
    return result;
}

int ranks_agree(int status)
{
    return ranks_vote((ranks_ballot){.status = status}).status;
}

void *ranks_gather(const void *own, size_t size)
{
    void *all = cli_need(calloc((size_t)world.size, size));
    if (world.size == 1) {
        return memcpy(all, own, size);
    }
    gather(own, all, size);
    return all;
}

void ranks_merge_scores(stk_scores *scores)
{
    stk_error *error;
    if (world.size > 1 && stk_scores_merge(scores, &world, &error) != STK_OK) {
        ranks_abandon(recipe_fail(error));
    }
}
