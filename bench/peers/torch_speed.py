#!/usr/bin/env python3
"""Measure the engine's step against tuned PyTorch, and what it saves by not padding.

Figures are medians of interleaved rounds, with their range. Needs torch and numpy, a built
stoker-train, and an otherwise idle machine.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import stoker_net as stk
from stoker_net import Net, opts

HERE = Path(__file__).resolve().parent
STOKER_TRAIN = HERE.parents[1] / "build/bench/train/stoker-train"
# The batch, and the steps of one round.
RUNS = {"smallnet": (64, 100), "alexnet": (64, 3), "googlenet": (32, 3), "lstm": (64, 15)}
# Without these, PyTorch maps and faults in its large tensors anew at every step.
TUNED_MALLOC = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
    "MALLOC_TOP_PAD_": str(1 << 28),
}
MEGABYTE = 1e6


def interleave(rounds: int, runs: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    series: dict[str, list[float]] = {name: [] for name in runs}
    for number in range(rounds):
        for name in list(runs)[:: -1 if number % 2 else 1]:
            series[name].append(runs[name]())
    return series


def show(title: str, values: list[float]) -> None:
    spread = f"({min(values):.4g} to {max(values):.4g})" if len(values) > 1 else ""
    print(f"  {title:58} {statistics.median(values):9.4g}  {spread}", flush=True)


def ratios(over: list[float], under: list[float]) -> list[float]:
    return [a / b for a, b in zip(over, under, strict=True)]


def stoker_step(spec: Mapping[str, Any]) -> Any:
    flags = [f"--{key}={spec[key]}" for key in ("model", "batch", "steps", "threads")]
    command = [str(STOKER_TRAIN), "time", *flags, "--device=cpu", "--json"]
    return json.loads(subprocess.check_output(command))


def torch_step(spec: Mapping[str, Any], variant: str, malloc: Mapping[str, str]) -> Any:
    command = [
        sys.executable,
        str(HERE / "torch_step.py"),
        json.dumps({**spec, "variant": variant}),
    ]
    return json.loads(subprocess.check_output(command, env={**os.environ, **malloc}))


def torch_ms(spec: Mapping[str, Any], variant: str) -> float:
    return float(torch_step(spec, variant, TUNED_MALLOC)["step_ms"])


def describe(model: str, arguments: argparse.Namespace) -> dict[str, Any]:
    net = Net(model)
    net("plan", 1, None)
    spec = {
        "model": model,
        "batch": arguments.batch or RUNS[model][0],
        "steps": arguments.steps or RUNS[model][1],
        "threads": arguments.threads,
        "input": net.shape(0),
        "classes": net.shape(net("output"))[0],
        "tensors": {name: tensor.shape for name, tensor in net.tensors().items()},
    }
    net.close()
    return spec


def against_torch(model: str, arguments: argparse.Namespace) -> None:
    spec = describe(model, arguments)
    # nn.LSTM has no peepholes, so it does a little less than the model asks.
    variants = ("nn.LSTM", "peepholes") if model == "lstm" else ("channels_last", "channels_first")
    first = stoker_step({**spec, "steps": 1})
    print(f"{model}, batch {spec['batch']}, {spec['threads']} threads, {first['kernels']}")
    runs: dict[str, Callable[[], float]] = {"Stoker": lambda: stoker_step(spec)["step_ms"]}
    runs |= {variant: functools.partial(torch_ms, spec, variant) for variant in variants}
    series = interleave(arguments.rounds, runs)
    for name, values in series.items():
        show(f"ms a step: {name if name == 'Stoker' else f'PyTorch, {name}'}", values)
    best = min(variants, key=lambda variant: statistics.median(series[variant]))
    show("Stoker over PyTorch's best", ratios(series["Stoker"], series[best]))
    show("MB: Stoker's whole process", [first["peak_rss_bytes"] / MEGABYTE])
    theirs = torch_step({**spec, "steps": 1}, best, {})["bytes"]
    show("MB: PyTorch above its idle process, with the usual malloc", [theirs / MEGABYTE])


def variable_lengths(arguments: argparse.Namespace) -> None:
    batch, steps = arguments.batch or RUNS["lstm"][0], arguments.steps or RUNS["lstm"][1]
    net = Net("lstm", length_field=b"length")
    net("plan", batch, opts(stk.PlanOpts, threads=arguments.threads))
    (longest,) = net.shape(0)
    random = np.random.default_rng(0)
    fields = {
        "tokens": random.integers(len(net.tensors()["embedding.weight"]), size=(batch, longest)),
        "label": random.integers(2, size=batch),
    }

    def passes(lengths: stk.Array) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            net.forward({**fields, "length": lengths})
            net("backward", 0)
        return 1000 * (time.perf_counter() - start) / steps

    varied = random.integers(1, longest + 1, size=batch)
    runs = {"own lengths": varied, "padded": np.full(batch, longest)}
    passes(varied)
    series = interleave(
        arguments.rounds, {k: functools.partial(passes, v) for k, v in runs.items()}
    )
    print(f"lstm, batch {batch}, lengths uniform from 1 to {longest}")
    for name, values in series.items():
        show(f"ms forward and backward: {name}", values)
    show("own lengths over padded", ratios(series["own lengths"], series["padded"]))
    show("share of the steps that are not padding", [float(varied.mean()) / longest])
    net.close()


def conv_inputs(model: str, net: Net) -> list[tuple[tuple[int, ...], int]]:
    """The input and padding of each convolution that pads. Each follows its input directly."""
    found = []
    tensors = net.tensors()
    for index, layer in enumerate(net.layers()):
        if layer.kind == b"conv":
            kernel = tensors[f"{layer.name.decode()}.weight"].shape[-1]
            padding = 1 if (model, index) == ("alexnet", 1) else kernel // 2
            found += [(net.shape(index - 1), padding)] if padding else []
    return found


def padded_copies(arguments: argparse.Namespace) -> None:
    print("MB that padded copies would add, from the shapes; and what is planned without them")
    for model in ("smallnet", "alexnet", "googlenet"):
        batch = arguments.batch or RUNS[model][0]
        net = Net(model)
        net("plan", batch, opts(stk.PlanOpts, threads=arguments.threads))
        copies = [
            4 * batch * channels * (height + 2 * padding) * (width + 2 * padding) / MEGABYTE
            for (channels, height, width), padding in conv_inputs(model, net)
        ]
        info = net("describe").contents
        show(f"{model}, batch {batch}: padding layers, kept for backward", [sum(copies)])
        show("  or one reused buffer, for the largest", [max(copies)])
        show("  planned: all values", [info.value_bytes / MEGABYTE])
        show("  planned: the threads' tiles", [info.thread_bytes / MEGABYTE])
        net.close()


def main() -> None:
    benchmarks: dict[str, Callable[[argparse.Namespace], None]] = {
        **{model: functools.partial(against_torch, model) for model in RUNS},
        "lengths": variable_lengths,
        "padding": padded_copies,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=benchmarks, default=list(benchmarks))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--batch", type=int, help="instead of each model's own")
    parser.add_argument("--steps", type=int, help="in a round, instead of each model's own")
    arguments = parser.parse_args()
    for name in arguments.only:
        benchmarks[name](arguments)


if __name__ == "__main__":
    main()
