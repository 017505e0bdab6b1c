#include "bench/programs/stoker-train/ranks_report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "bench/programs/common/report.h"

/* Below this share of the run, a straggler is worth no remark. */
static const double NOTABLE_DELAY = 0.05;

rank_figures ranks_total(const rank_figures *all, int32_t count)
{
    rank_figures total = {0};
    for (const rank_figures *rank = all; rank < all + count; rank++) {
        total.samples += rank->samples;
        total.bad_samples += rank->bad_samples;
        total.data_digest += rank->data_digest;
        total.seconds = fmax(total.seconds, rank->seconds);
        total.stall_seconds += rank->stall_seconds;
        total.communication_seconds += rank->communication_seconds;
    }
    return total;
}

/* The rank that the others wait for is the one that waits least for them. */
static int32_t find_straggler(const rank_figures *all, int32_t count)
{
    int32_t straggler = 0;
    for (int32_t rank = 1; rank < count; rank++) {
        if (all[rank].communication_seconds < all[straggler].communication_seconds) {
            straggler = rank;
        }
    }
    return straggler;
}

static void print_straggler(const rank_figures *all, int32_t count)
{
    const rank_figures *slowest = &all[find_straggler(all, count)];
    rank_figures total = ranks_total(all, count);
    double delay =
        (total.communication_seconds - count * slowest->communication_seconds) / (count - 1);
    double extra_stall = (count * slowest->stall_seconds - total.stall_seconds) / (count - 1);
    report_line("straggler", "rank %d on %s: the others each waited %s longer than it did%s",
                (int)(slowest - all), slowest->host, cli_duration(fmax(delay, 0)).text,
                delay < NOTABLE_DELAY * total.seconds ? ", which is little"
                : 2 * extra_stall > delay             ? ", mostly because its data came late"
                                                      : ", mostly because it computed more slowly");
}

static const char *describe_reduction(const char *reduction)
{
    return strcmp(reduction, "nccl") == 0     ? "NCCL"
           : strcmp(reduction, "staged") == 0 ? "MPI, through host memory"
                                              : "MPI";
}

void ranks_print(const rank_figures *all, int32_t count, const char *reduction)
{
    rank_figures total = ranks_total(all, count);
    putchar('\n');
    report_line("ranks", "%d, summing with %s; together %s samples at %s a second", count,
                describe_reduction(reduction), cli_count((double)total.samples).text,
                cli_count(stki_per_second(total.samples, total.seconds)).text);
    print_straggler(all, count);
    printf("\n%s%5s %-8s %11s %9s %9s %14s  %s%s\n", cli_styled(stdout, STYLE_BOLD), "rank",
           "device", "samples", "stall", "compute", "communication", "host",
           cli_styled(stdout, STYLE_PLAIN));
    for (const rank_figures *rank = all; rank < all + count; rank++) {
        printf("%5d %-8s %11s %9s %9s %14s  ", (int)(rank - all), rank->device.text,
               cli_count((double)rank->samples).text, cli_duration(rank->stall_seconds).text,
               cli_duration(rank->compute_seconds).text,
               cli_duration(rank->communication_seconds).text);
        cli_put_escaped(rank->host, stdout);
        putchar('\n');
    }
}

void ranks_print_json(const rank_figures *all, int32_t count, const char *reduction,
                      json_writer *json)
{
    json_put_integer(json, "ranks", count);
    json_put_string(json, "reduction", reduction);
    json_put_number(json, "straggler", count > 1 ? (double)find_straggler(all, count) : NAN);
    json_open(json, "by_rank", '[');
    for (const rank_figures *rank = all; rank < all + count; rank++) {
        char digest[DIGEST_TEXT_SIZE];
        snprintf(digest, sizeof digest, "%016" PRIx64, rank->weights_digest);
        json_open(json, NULL, '{');
        json_put_integer(json, "rank", rank - all);
        json_put_string(json, "host", rank->host);
        json_put_string(json, "device", rank->device.text);
        json_put_integer(json, "threads", rank->threads);
        json_put_integer(json, "samples", rank->samples);
        json_put_number(json, "stall", rank->stall);
        json_put_number(json, "stall_s", rank->stall_seconds);
        json_put_number(json, "compute_s", rank->compute_seconds);
        json_put_number(json, "communication_s", rank->communication_seconds);
        json_put_string(json, "weights_digest", digest);
        json_close(json);
    }
    json_close(json);
}
