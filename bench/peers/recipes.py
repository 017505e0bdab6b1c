"""What the peers share for the recipes deit, dino, segment and detect, and for other images.

Two things make them faster than their usual scripts. Workers normalise straight into batches in
shared memory, so nothing is collated or sent. And of a scaled image, only the part under the crop
is computed.
"""

import collections
import json
import math
import mmap
import multiprocessing
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import serving
import shapes

RECIPE = serving.WORKLOAD.split()[0]
BATCH, SIDE = serving.BATCH_SHAPES[RECIPE]
SHORTER_SIDES, SCALES = (260, 1040), (0.1, 2.0)
WARP_FILL = (124, 116, 104)
ERASE_CHANCE, ERASE_AREAS, ERASE_RATIOS = 0.25, (0.02, 1 / 3), (0.3, 1 / 0.3)
JITTER, JITTER_CHANCE, GREY_CHANCE, SIGMAS = (0.4, 0.4, 0.2, 0.1), 0.8, 0.2, (0.1, 2.0)
SOLARIZE_THRESHOLD, BLUR_TAPS = 128, 9

PHOTOS = serving.photo_files()
MASKS = [str(serving.FOLDER / f"masks/{Path(photo).stem}.png") for photo in PHOTOS]
OBJECTS = serving.FOLDER / "objects.json"


@dataclass(frozen=True)
class View:
    side: int
    areas: tuple[float, float]
    blur_chance: float
    solarize_chance: float = 0


VIEWS = (View(224, (0.4, 1), 1), View(224, (0.4, 1), 0.1, 0.2), *[View(96, (0.05, 0.4), 0.5)] * 8)


@dataclass(frozen=True)
class Window:
    """The part of an image that the crop keeps, in whole pixels, and its size once scaled."""

    top: int
    left: int
    bottom: int
    right: int
    height: int
    width: int
    flips: bool


def draw_window(height: int, width: int) -> Window:
    if RECIPE == "segment":
        scale = random.randint(*SHORTER_SIDES) / min(height, width)
    else:
        scale = random.uniform(*SCALES) * SIDE / max(height, width)
    kept = [min(side, round(SIDE / scale)) for side in (height, width)]
    top, left = random.randint(0, height - kept[0]), random.randint(0, width - kept[1])
    rows, columns = (max(min(int(side * scale), SIDE), 1) for side in (height, width))
    return Window(top, left, top + kept[0], left + kept[1], rows, columns, random.random() < 0.5)


def read_objects() -> list[Any]:
    """For each photo, rows of x0, y0, x1, y1 and the label."""
    rows: list[list[list[float]]] = [[] for _ in PHOTOS]
    for each in json.loads(OBJECTS.read_text())["annotations"]:
        x, y, width, height = each["bbox"]
        rows[each["image_id"]].append([x, y, x + width, y + height, each["category_id"]])
    return [np.array(each, np.float32) for each in rows]


def move_objects(objects: Any, window: Window) -> tuple[Any, Any]:
    """The boxes that are left, and their labels."""
    start = np.array([window.left, window.top] * 2, np.float32)
    end = np.array([window.right, window.bottom] * 2, np.float32)
    size = np.array([window.width, window.height] * 2, np.float32)
    boxes = ((objects[:, :4] - start) * (size / (end - start))).clip(0, size)
    if window.flips:
        boxes[:, [0, 2]] = window.width - boxes[:, [2, 0]]
    kept = (boxes[:, 2:] > boxes[:, :2]).all(1)
    return boxes[kept], objects[kept, 4].astype(np.int64)


def pad_round(target: Any, height: int, width: int, fill: Any) -> Any:
    """Gives the corner that is not padding. The last two axes are the rows and columns."""
    target[..., height:, :] = fill
    target[..., :height, width:] = fill
    return target[..., :height, :width]


def check(batch: list[Any], objects: list[Any]) -> None:
    """serving.check() sees only the first image."""
    if RECIPE == "segment":
        ids = set(np.unique(batch[1]).tolist())
        if len(ids) < 3 or not ids <= {*range(shapes.CLASSES + 1), shapes.IGNORED}:
            sys.exit(f"the masks have the ids {sorted(ids)}")
    if RECIPE == "detect":
        boxes = np.concatenate([boxes for boxes, _ in objects])
        if not 0 <= boxes.min() < SIDE / 2 < boxes.max() <= SIDE:
            sys.exit(f"the boxes go from {boxes.min()} to {boxes.max()}")


def shared_batch() -> list[Any]:
    def shared(shape: tuple[int, ...], kind: type[Any]) -> Any:
        memory = mmap.mmap(-1, math.prod(shape) * np.dtype(kind).itemsize)
        return np.frombuffer(memory, kind).reshape(shape)

    sides = [view.side for view in VIEWS] if RECIPE == "dino" else [SIDE]
    images = [shared((BATCH, 3, side, side), np.float32) for side in sides]
    return images + ([shared((BATCH, SIDE, SIDE), np.uint8)] if RECIPE == "segment" else [])


def batches(load: Callable[..., Any]) -> Iterator[Any]:
    """`load` gets a photo's number and its row of each field. For detect it gives the objects."""
    slots = [shared_batch() for _ in range(2 * serving.WORKERS)]

    def work(connection: Any) -> None:
        while True:
            slot, order = connection.recv()
            rows = zip(order.tolist(), *slots[slot], strict=True)
            connection.send([load(*row) for row in rows])

    connections = []
    for _ in range(serving.WORKERS):
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=work, args=[theirs], daemon=True).start()
        connections.append(ours)
    pending: collections.deque[int] = collections.deque()
    for number, order in enumerate(serving.endless_batches(len(PHOTOS), BATCH)):
        if len(pending) == len(slots):
            slot = pending.popleft()
            objects = connections[slot % serving.WORKERS].recv()
            if number == len(slots):
                check(slots[slot], objects)
            yield slots[slot][0]
        pending.append(number % len(slots))
        connections[pending[-1] % serving.WORKERS].send((pending[-1], order))
