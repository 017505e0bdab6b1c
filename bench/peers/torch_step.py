#!/usr/bin/env python3
"""Time PyTorch's training step on one of Stoker's models, and print the result as JSON."""

import argparse
import json
import re
import time
from pathlib import Path

import torch
import torch_models
from torch import Tensor
from torch.nn import functional as F

WARM_STEPS = 2


def memory(key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def first_weight(shape: list[int]) -> Tensor:
    weight = torch.zeros(shape)
    return torch.nn.init.kaiming_uniform_(weight) if len(shape) > 1 else weight


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=json.loads, help="JSON, as torch_speed.py writes it")
    spec = parser.parse_args().spec
    torch.set_num_threads(spec["threads"])
    torch.set_flush_denormal(True)
    # Making an optimiser imports much of PyTorch, which is no part of the net's memory.
    torch.optim.SGD([torch.zeros(1, requires_grad=True)])
    idle_bytes = memory("VmRSS")

    def arranged(tensor: Tensor) -> Tensor:
        wanted = spec["variant"] == "channels_last" and tensor.dim() == 4
        return tensor.contiguous(memory_format=torch.channels_last) if wanted else tensor

    weights = {k: arranged(first_weight(v)).requires_grad_() for k, v in spec["tensors"].items()}
    model = torch_models.MODELS[spec["model"]]
    if spec["variant"] == "nn.LSTM":
        model = torch_models.classifier(torch_models.native_lstm)
    shape = (spec["batch"], *spec["input"])
    if spec["model"] == "lstm":
        x = torch.randint(len(weights["embedding.weight"]), shape)
    else:
        x = arranged(2 * torch.rand(shape) - 1)
    labels = torch.randint(spec["classes"], shape[:1])
    optimizer = torch.optim.SGD(weights.values(), 1e-6, 0.9, fused=True)

    def run(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            F.cross_entropy(model(weights, x, True), labels).backward()
            optimizer.step()
        return 1000 * (time.perf_counter() - start) / steps

    run(WARM_STEPS)
    print(json.dumps({"step_ms": run(spec["steps"]), "bytes": memory("VmHWM") - idle_bytes}))


if __name__ == "__main__":
    main()
