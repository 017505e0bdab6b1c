"""Overlap with a step, the tuner against fixed settings, and what observing costs."""

import json
import os
import re
import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterable
from functools import partial

from rounds import BUILD, Setting, figure, number_from, output_of, pipebench, show, show_ratio

BATCH = 64
STEPS = 150
# The functions that only statistics need. The scheduler needs some of the clock readings too.
OBSERVING = re.compile(r"vdso|clock_gettime|getrusage|stki_(worker_charge|usage|clocks|waits)")


def overlap(setting: Setting) -> None:
    stalls, walls, verdicts = [], [], set()
    for _ in range(setting.rounds):
        free = pipebench(setting.photos, "--seconds", 1.5)
        verdicts.add(free["bottleneck"])
        step = 1.3 * BATCH / free["samples_per_s"]
        flags = ("--tail", "drop", "--steps", STEPS, "--step-ms", 1e3 * step)
        report = pipebench(setting.photos, *flags)
        stalls.append(report["steady_stall"])
        walls.append(report["seconds"] / (STEPS * step))
    print(f"with no step, the bottleneck is: {', '.join(verdicts)}")
    show("step of 1.3 loads: stall after the first batch", stalls, "< 0.02")
    show("step of 1.3 loads: wall time over the steps alone", walls, "<= 1.05")
    easy = partial(figure, "threads", setting.photos, "--steps", 20, "--step-ms", 4e3 * step)
    show("step of 5 loads: threads in the end", [easy() for _ in range(setting.rounds)], "1")


def compare(
    setting: Setting, title: str, rate: Callable[[int, int], float], threads: Iterable[int]
) -> None:
    """The best fixed setting is found first and then measured anew, so that luck is not kept."""
    fixed = {f"{n}x{depth}": partial(rate, n, depth) for n in threads for depth in (1, 2, 8)}
    heats = Setting(setting.photos, setting.scratch, 3).interleave(fixed)
    best = max(fixed, key=lambda name: statistics.median(heats[name]))
    series = setting.interleave({"auto": partial(rate, 0, 0), best: fixed[best]})
    show_ratio(
        f"{title}: auto over the best threads x depth, {best}", series, "auto", best, ">= 0.95"
    )


def auto(setting: Setting) -> None:
    def photos(threads: int, depth: int) -> float:
        flags = ("--threads", threads or "auto", "--prefetch", depth or "auto")
        return figure("samples_per_s", setting.photos, "--seconds", 1, *flags)

    def from_memory(kind: str, batch: int, seconds: float, threads: int, depth: int) -> float:
        return number_from("from_memory", kind, batch, threads, seconds, depth)

    compare(setting, "photos", photos, (1, 2, 4))
    compare(setting, "rows, batch 32", partial(from_memory, "rows", 32, 1), (1, 2, 4))
    compare(setting, "a map that waits", partial(from_memory, "waiting", BATCH, 2), (8, 32, 128))


def observing_share(setting: Setting) -> float:
    """By a profile, since the statistics cannot be switched off and cost less than the noise."""
    profile = setting.scratch / "perf.data"
    program = BUILD / "bench/pipebench"
    command = [str(program), str(setting.photos), "--device", "cpu", "--seconds", "3"]
    subprocess.run(["perf", "record", "-go", profile, *command], check=True, capture_output=True)
    script = ["perf", "script", "-i", str(profile), "-F", "ip,sym,dso"]
    stacks = subprocess.check_output(script, text=True).strip().split("\n\n")
    return sum(bool(OBSERVING.search(stack)) for stack in stacks) / len(stacks)


def observing(setting: Setting) -> None:
    rate = partial(figure, "samples_per_s", setting.photos, "--seconds", 2)
    traced = partial(rate, "--trace", setting.scratch / "trace.json")
    series = setting.interleave({"plain": rate, "traced": traced})
    show_ratio("time with a trace over time without", series, "plain", "traced", "<= 1.03")
    if shutil.which("perf"):
        shares = [observing_share(setting) for _ in range(3)]
        show("share of CPU time in statistics", shares, "< 0.01")
    else:
        print("perf is not installed, so the cost of statistics was not measured")


def serial_share(setting: Setting, *flags: str) -> float:
    command = [str(BUILD / "bench/pipebench"), str(setting.photos), "--device", "cpu", *flags]
    environment = {**os.environ, "LD_PRELOAD": str(BUILD / "bench/liblock_time.so")}
    result = subprocess.run(
        [*command, "--seconds", "1"], env=environment, check=True, capture_output=True
    )
    return float(result.stderr.split()[-1])


def many_threads(setting: Setting) -> None:
    rate = partial(figure, "samples_per_s", setting.photos, "--seconds", 1.5, "--threads")
    cores = len(os.sched_getaffinity(0))
    series = setting.interleave({"few": partial(rate, cores), "many": partial(rate, 64)})
    show_ratio(f"64 threads over {cores}", series, "many", "few", ">= 0.9")
    for flags in ((), ("--cache", "4G")):
        shares = [serial_share(setting, *flags) for _ in range(setting.rounds)]
        show(f"share of CPU time under a lock {' '.join(flags)}", shares, "< 1/64 = 0.0156")


def budget(setting: Setting) -> None:
    """The engine and the loader together: the default against each fixed number of threads."""

    def rate(*flags: object) -> float:
        model = ("--model", "smallnet", "--size", 64, "--seconds", 2, "--device", "cpu", "--json")
        report = output_of("train/stoker-train", "fit", setting.photos, *model, *flags)
        return float(json.loads(report)["samples_per_s"])

    cores = len(os.sched_getaffinity(0))
    fixed = {
        str(n): partial(rate, "--threads", n) for n in sorted({1, cores, cores + 1, 2 * cores})
    }
    series = setting.interleave({"default": rate, **fixed})
    best = max(fixed, key=lambda name: statistics.median(series[name]))
    show_ratio(
        f"training: the default over the best --threads, {best}", series, "default", best, ">= 0.9"
    )
