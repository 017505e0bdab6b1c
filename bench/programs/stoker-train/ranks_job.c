/* What the flags come to for one rank of several. */
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/ranks.h"

static int check_flags(const train_job *job)
{
    const data_flags *flags = &job->data;
    const data_flags valid = {.paths = &job->valid, .path_count = job->valid != NULL};
    if (flags->shard.count) {
        return cli_fail_usage("each rank takes its own shard, so leave out --shard");
    }
    if (flags->save_state || flags->load_state) {
        return cli_fail_usage("several ranks keep their positions with --checkpoint and --resume, "
                              "not --save-state or --load-state");
    }
    if (recipe_reads_once(flags) || recipe_reads_once(&valid)) {
        return cli_fail_usage("every rank reads the source, so it cannot be a pipe");
    }
    return 0;
}

static void leave_writing_to_first(train_job *job)
{
    data_flags *flags = &job->data;
    flags->seeks |= flags->seek_file != NULL;
    flags->seek_file = flags->save_classes = flags->save_vocabulary = NULL;
    job->trace = NULL;
}

int32_t ranks_gpu(void)
{
    int32_t local_rank = ranks_place()->local_rank;
    int32_t count;
    return local_rank > 0 && stk_cuda_device_count(&count, NULL) == STK_OK ? local_rank % count : 0;
}

int ranks_divide_job(train_job *job)
{
    data_flags *flags = &job->data;
    if (ranks_place()->is_pinned && flags->threads != 1) {
        cli_warn("the launcher has pinned this rank to one core, which its loader and its engine "
                 "must share; mpirun --bind-to none or srun --cpus-per-task gives it more");
    }
    job->threads = flags->threads ? (int32_t)flags->threads : ranks_place()->cores;
    if (ranks_count() == 1) {
        return 0;
    }
    int status = check_flags(job);
    flags->shard = (cli_shard){ranks_own(), ranks_count()};
    /* The same samples, in as many batches on every rank. */
    flags->tail = flags->tail == STK_TAIL_KEEP ? STK_TAIL_PAD : flags->tail;
    flags->evens_steps = true;
    if (ranks_own() != 0) {
        leave_writing_to_first(job);
    }
    return status;
}
