#include "bench/programs/stoker-train/launcher.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct known_launcher {
    const char *count;
    const char *marker; /* must be set too, since the count's name is a common one */
    bool starts_mpi;
    bool is_set_by_srun;
} known_launcher;

/* Launchers nest, as torchrun or mpirun within srun, so the inner ones come first. */
static const known_launcher known[] = {
    {"WORLD_SIZE", .marker = "TORCHELASTIC_RUN_ID"},          /* torchrun */
    {"OMPI_COMM_WORLD_SIZE", .starts_mpi = true},             /* Open MPI */
    {"MV2_COMM_WORLD_SIZE", .starts_mpi = true},              /* MVAPICH */
    {"PMI_SIZE", .starts_mpi = true, .is_set_by_srun = true}, /* MPICH and its kin, Flux */
    {"SLURM_STEP_NUM_TASKS", .starts_mpi = true, .is_set_by_srun = true},
};

/* These count even below a launcher of one process, which may be what started them. */
static const known_launcher without_mpi[] = {
    {"WORLD_SIZE", .marker = "RANK"}, /* DeepSpeed, Accelerate, Kubeflow */
    {"HOROVOD_SIZE", .marker = "HOROVOD_RANK"},
};

/* A command that was typed into `srun --pty bash` inherits the step's variables, but no other task
 * runs it. Only the step's first task has a terminal, and only an interactive shell gives each
 * command a process group of its own. */
static bool is_typed_into_srun(void)
{
    int terminal = getenv("SLURM_PTY_PORT") ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
    if (terminal < 0) {
        return false;
    }
    close(terminal);
    return getpgrp() != getsid(0);
}

static launcher find_among(const known_launcher *list, size_t length)
{
    for (const known_launcher *entry = list; entry < list + length; entry++) {
        const char *count = getenv(entry->count);
        if (count && (!entry->marker || getenv(entry->marker)) &&
            !(entry->is_set_by_srun && is_typed_into_srun())) {
            return (launcher){strtol(count, NULL, 10), entry->count, entry->starts_mpi};
        }
    }
    return (launcher){0};
}

launcher launcher_find(void)
{
    const char *alone = getenv(ALONE_VARIABLE);
    if (alone && strcmp(alone, "1") == 0) {
        return (launcher){0};
    }
    launcher found = find_among(known, sizeof known / sizeof *known);
    launcher other = find_among(without_mpi, sizeof without_mpi / sizeof *without_mpi);
    return found.count <= 1 && other.count > 1 ? other : found;
}
