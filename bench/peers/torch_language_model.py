#!/usr/bin/env python3
"""Train lstm-lm with stoker-train and with PyTorch, and compare their perplexity and step time.

Both start from the same weights and see the same batches. It fails if the perplexities differ by
more than 3%, or if Stoker's step is slower. Needs torch, safetensors, numpy, the built programs,
and an otherwise idle machine.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import stoker_net as stk
import torch
from safetensors.torch import load_file
from stoker_net import Net, opts
from torch import Tensor
from torch.nn import functional as F
from torch_speed import STOKER_TRAIN, TUNED_MALLOC

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "examples"))
import torch_modules  # noqa: E402

PIPEBENCH = ROOT / "build/bench/pipebench"
HEADER_BYTES = 1024
RATE, CLIP = 0.003, 1.0
PERPLEXITY_MARGIN = 0.03


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="texts, as pipebench reads them")
    parser.add_argument("valid", type=Path)
    parser.add_argument("tokenizer", type=Path, help="a tokenizer.json, such as GPT-2's")
    parser.add_argument("--steps", type=int, default=80)
    parser.add_argument("--valid-steps", type=int, default=16, help="batches to evaluate on")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--max-length", type=int, default=64)
    parser.add_argument("--hidden", type=int, default=256)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    return parser.parse_args()


def count_words(tokenizer: Path) -> int:
    parts = json.loads(tokenizer.read_bytes())
    added = (token["id"] for token in parts["added_tokens"])
    return 1 + int(max(*parts["model"]["vocab"].values(), *added))


def write_rows(source: Path, batches: int, path: Path, given: argparse.Namespace) -> Tensor:
    """Writes bare ids that fill so many batches, and returns them."""
    packed = path.with_name(f"packed-{path.name}")
    flags = [f"--tokenizer={given.tokenizer}", "--shuffle", "--json", "-o", str(packed)]
    report = json.loads(subprocess.check_output([PIPEBENCH, "pack", source, *flags]))
    width = (packed.stat().st_size - HEADER_BYTES) // report["tokens"]
    wanted = batches * given.batch * given.max_length + 1
    if report["tokens"] < wanted:
        sys.exit(f"{source} has {report['tokens']} tokens, and {wanted} are needed")
    ids = np.fromfile(packed, f"<u{width}", wanted, offset=HEADER_BYTES)
    ids.astype("<u4").tofile(path)
    return torch.tensor(ids.astype(np.int64))


def write_first_weights(folder: Path, words: int, hidden: int) -> None:
    net = Net("lstm-lm", hidden=hidden, vocabulary=words)
    net("plan", 1, opts(stk.PlanOpts, flags=stk.NO_TRAINING))
    net.write("save", folder / "first.safetensors")
    net.write("export", folder / "exported.safetensors")
    net.close()


def fit_stoker(folder: Path, words: int, given: argparse.Namespace) -> tuple[float, float]:
    """The perplexity, and the seconds of a step."""
    settings = {
        "model": "lstm-lm",
        "valid": folder / "valid.bin",
        "weights": folder / "first.safetensors",
        "token-dtype": "u32",
        "vocab-size": words,
        "max-length": given.max_length,
        "batch": given.batch,
        "hidden": given.hidden,
        "threads": given.threads,
        # With no weight decay, this is PyTorch's Adam. Stoker's adam places epsilon as Caffe does.
        "solver": "adamw",
        "lr": RATE,
        "clip": CLIP,
        "device": "cpu",
    }
    flags = [f"--{key}={value}" for key, value in settings.items()]
    command = [str(STOKER_TRAIN), "fit", str(folder / "train.bin"), *flags, "--no-shuffle"]
    report = json.loads(subprocess.check_output([*command, "--json"]))
    (rank,) = report["by_rank"]
    return report["valid_perplexity"], (rank["compute_s"] + rank["stall_s"]) / report["steps"]


def losses(model: Any, ids: Tensor, given: argparse.Namespace) -> Iterator[Tensor]:
    shape = (-1, given.batch, given.max_length)
    for tokens, targets in zip(ids[:-1].view(shape), ids[1:].view(shape), strict=True):
        yield F.cross_entropy(model(tokens).flatten(0, 1), targets.flatten())


def fit_torch(
    model: Any, train: Tensor, valid: Tensor, given: argparse.Namespace
) -> tuple[float, float]:
    """The perplexity, and the seconds of the median step, which leaves the warm-up out."""
    torch.set_num_threads(given.threads)
    torch.set_flush_denormal(True)
    # Stoker's LSTM has one bias, and two would learn twice as fast.
    for lstm in (model.lstm1, model.lstm2):
        lstm.bias_hh_l0.requires_grad_(False)
    optimizer = torch.optim.Adam(model.parameters(), RATE, fused=True)
    moments = [time.perf_counter()]
    for loss in losses(model, train, given):
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP)
        optimizer.step()
        optimizer.zero_grad()
        moments.append(time.perf_counter())
    with torch.no_grad():
        mean_loss = torch.stack(list(losses(model, valid, given))).mean().item()
    return math.exp(mean_loss), float(np.median(np.diff(moments)))


def main() -> int:
    given = parse_arguments()
    # The C library reads these only as a process starts.
    if not TUNED_MALLOC.keys() <= os.environ.keys():
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, **TUNED_MALLOC})
    words = count_words(given.tokenizer)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train = write_rows(given.train, given.steps, folder / "train.bin", given)
        valid = write_rows(given.valid, given.valid_steps, folder / "valid.bin", given)
        write_first_weights(folder, words, given.hidden)
        ours = fit_stoker(folder, words, given)
        model = torch_modules.LSTMLanguageModel(words, given.hidden)
        model.load_state_dict(load_file(folder / "exported.safetensors"), strict=True)
        theirs = fit_torch(model, train, valid, given)
    print(
        f"{given.steps} steps of {given.batch} x {given.max_length} tokens, {words} words, "
        f"{given.hidden} hidden, {given.threads} threads\n{'':8} {'perplexity':>11} {'step, ms':>9}"
    )
    for title, (perplexity, seconds) in (("Stoker", ours), ("PyTorch", theirs)):
        print(f"{title:8} {perplexity:11.2f} {1000 * seconds:9.1f}")
    perplexity_ratio, time_ratio = ours[0] / theirs[0], ours[1] / theirs[1]
    print(f"{'ratio':8} {perplexity_ratio:11.4f} {time_ratio:9.3f}")
    return 0 if abs(perplexity_ratio - 1) <= PERPLEXITY_MARGIN and time_ratio <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
