#!/usr/bin/env python3
"""Time PyTorch's eager training step on a classic model, and print milliseconds as JSON.

It gets cuDNN's search, the fused optimiser, and the faster of the two layouts. The LSTM is cuDNN's,
which has no peepholes.
"""

import argparse
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import torch_models
from torch import Tensor, nn
from torch.nn import functional as F

WARM_STEPS = 3


def lstm_layers(shapes: Mapping[str, list[int]]) -> nn.ModuleDict:
    vocabulary, width = shapes["embedding.weight"]
    classes, hidden = shapes["fc.weight"]
    return nn.ModuleDict(
        {
            "embedding": nn.Embedding(vocabulary, width),
            "lstm": nn.LSTM(width, hidden, num_layers=2),
            "fc": nn.Linear(hidden, classes),
        }
    )


def step_ms(spec: Any, batch: int, layout: torch.memory_format, given: argparse.Namespace) -> float:
    def arranged(tensor: Tensor) -> Tensor:
        return tensor.contiguous(memory_format=layout) if tensor.dim() == 4 else tensor

    def first_weight(shape: list[int]) -> Tensor:
        weight = torch.zeros(shape, device=given.device)
        return arranged(nn.init.kaiming_uniform_(weight) if len(shape) > 1 else weight)

    module = lstm_layers(spec["tensors"]).to(given.device) if given.net.startswith("lstm") else None
    weights: Mapping[str, Tensor]
    if module:
        weights = dict(module.named_parameters())
        x = torch.randint(module.embedding.num_embeddings, (spec["input"][0], batch))
    else:
        weights = {k: first_weight(v).requires_grad_() for k, v in spec["tensors"].items()}
        x = arranged(2 * torch.rand(batch, *spec["input"]) - 1)
    x = x.to(given.device)
    labels = torch.randint(spec["classes"], (batch,), device=given.device)
    optimizer = torch.optim.SGD(weights.values(), 1e-6, 0.9, fused=True)

    def run(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            if module:
                scores = module.fc(module.lstm(module.embedding(x))[0][-1])
            else:
                scores = torch_models.MODELS[given.net](weights, x, True)
            F.cross_entropy(scores, labels).backward()
            optimizer.step()
        if given.device == "cuda":
            torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - start) / steps

    run(WARM_STEPS)
    return run(given.steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path, help="what model-shapes prints")
    parser.add_argument("net")
    parser.add_argument("batches", type=int, nargs="+")
    parser.add_argument("--maths", choices=("f32", "tf32"), default="f32")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    given = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = given.maths == "tf32"
    spec = json.loads(given.shapes.read_text())[given.net]
    layouts = [torch.contiguous_format]
    if not given.net.startswith("lstm"):
        layouts.append(torch.channels_last)
    times = {
        f"batch_{batch}": min(step_ms(spec, batch, layout, given) for layout in layouts)
        for batch in given.batches
    }
    print(json.dumps(times))


if __name__ == "__main__":
    main()
