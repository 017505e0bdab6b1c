#!/usr/bin/env python3
"""A PyTorch training loop that takes its batches from Stoker, with no copy."""

import argparse
import sys

import stoker
import torch
from torch import nn


def small_net(classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 16, 5, stride=4),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, classes),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="a folder with a sub-folder for each class, or an LMDB")
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()

    device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
    net = small_net(arguments.classes).to(device)
    solver = torch.optim.Adam(net.parameters())
    feed = stoker.batches(arguments.photos, 224, 64, arguments.epochs, device)
    for step, (images, labels) in enumerate(feed):
        loss = nn.functional.cross_entropy(net(images), labels)
        solver.zero_grad()
        loss.backward()
        solver.step()
        print(f"step {step}: {len(images)} images, loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
