"""Data in memory, against numpy and against hand-batched PyTorch."""

import importlib.util
import itertools
import time
from collections.abc import Iterator, Sized
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rounds import Setting, figure, number_from, show, show_ratio

SECONDS = 0.7
IMAGE_BATCH = 128
MEAN = np.array([123.675, 116.28, 103.53], np.float32)[:, None, None]
SCALE = 1 / np.array([58.395, 57.12, 57.375], np.float32)[:, None, None]


def shuffled_batches(length: int, size: int) -> Iterator[NDArray[np.int64]]:
    for seed in itertools.count():
        order = np.random.default_rng(seed).permutation(length)
        yield from order[: length - length % size].reshape(-1, size)


def rate_of(batches: Iterator[Sized]) -> float:
    next(batches)
    start, samples = time.perf_counter(), 0
    while time.perf_counter() < start + SECONDS:
        for _ in range(4):
            samples += len(next(batches))
    return samples / (time.perf_counter() - start)


def rows(setting: Setting) -> None:
    table = np.random.default_rng(0).random((200_000, 100), np.float32)
    path = setting.scratch / "rows.npy"
    np.save(path, table)
    for size in (32, 256, 4096):
        ours = partial(number_from, "from_memory", "rows", size)
        taken = (table.take(order, 0) for order in shuffled_batches(len(table), size))
        series = setting.interleave(
            {
                "numpy": partial(rate_of, taken),
                "arrays": partial(ours, 0, SECONDS),
                "arrays, inline": partial(ours, -1, SECONDS),
                ".npy": partial(figure, "samples_per_s", path, "--batch", size, "--seconds", 1),
            }
        )
        show(f"batch {size}: numpy's take, million rows/s", [r / 1e6 for r in series["numpy"]])
        for name in list(series)[1:]:
            target = "" if "inline" in name else ">= 2"
            show_ratio(f"batch {size}: {name} over numpy", series, name, "numpy", target)


class Augmenter:
    """Pads, crops, flips and normalises a whole batch with array operations."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.images = self.random.integers(0, 256, (50_000, 32, 32, 3), np.uint8)

    def __getitem__(self, order: NDArray[np.int64]) -> NDArray[np.float32]:
        framed = np.zeros((len(order), 3, 40, 40), np.uint8)
        framed[..., 4:-4, 4:-4] = np.moveaxis(self.images[order], 3, 1)
        windows: Any = np.lib.stride_tricks.sliding_window_view(framed, (1, 1, 32, 32))
        tops, lefts = self.random.integers(0, 9, (2, len(order)))
        crops = windows[np.arange(len(order)), :, tops, lefts, 0, 0]
        mirrored = self.random.random(len(order)) < 0.5
        crops[mirrored] = crops[mirrored][..., ::-1]
        values: NDArray[np.float32] = crops.astype(np.float32)
        values -= MEAN
        values *= SCALE
        return values


def loader_rate(augmenter: Augmenter, workers: int) -> float:
    torch: Any = importlib.import_module("torch")
    torch.set_num_threads(1)
    orders = shuffled_batches(len(augmenter.images), IMAGE_BATCH)
    loader = torch.utils.data.DataLoader(augmenter, None, sampler=orders, num_workers=workers)
    return rate_of(iter(loader))


def small_images(setting: Setting) -> None:
    augmenter = Augmenter()
    orders = shuffled_batches(len(augmenter.images), IMAGE_BATCH)
    peers = {"numpy": partial(rate_of, (augmenter[order] for order in orders))}
    if importlib.util.find_spec("torch"):
        peers |= {f"PyTorch, {n} workers": partial(loader_rate, augmenter, n) for n in (0, 2)}
    else:
        print("PyTorch is not installed, so numpy is the only peer")
    ours = partial(number_from, "from_memory", "images", IMAGE_BATCH, 0, SECONDS)
    series = setting.interleave({**peers, "Stoker": ours})
    for name, rates in series.items():
        show(f"32x32 images: {name}, thousand/s", [rate / 1e3 for rate in rates])
    series["best"] = [max(rates) for rates in zip(*(series[name] for name in peers), strict=True)]
    show_ratio("32x32 images: Stoker over the best peer", series, "Stoker", "best", ">= 7")
