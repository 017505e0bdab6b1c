"""What the peers' scripts share. Each is run as SCRIPT WORKLOAD WORKERS FOLDER.

It prints its version once it has a batch, and from then on how many samples it has delivered.
"""

import math
import random
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

SIDE, BATCH = 224, 64
SMALL_SIDE, SMALL_BATCH, PADDING = 32, 128, 4
AREAS, RATIOS, ATTEMPTS = (0.08, 1.0), (3 / 4, 4 / 3), 10
MEAN = np.array([123.675, 116.28, 103.53], np.float32)
DEVIATION = np.array([58.395, 57.12, 57.375], np.float32)
REPORT_SECONDS = 0.05
# Rows and side. Other workloads have BATCH and SIDE.
BATCH_SHAPES = {
    "small": (SMALL_BATCH, SMALL_SIDE),
    "plain": (32, SIDE),
    "phone": (4, SIDE),
    "deit": (32, 224),
    "dino": (32, 224),
    "segment": (32, 480),
    "detect": (32, 640),
}

WORKLOAD, WORKERS, FOLDER = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])

ROWS, OUTPUT_SIDE = BATCH_SHAPES.get(WORKLOAD.split()[0], (BATCH, SIDE))


def photo_files() -> list[str]:
    return sorted(map(str, FOLDER.glob("photos/*/*")))


def small_images() -> Any:
    return np.load(FOLDER / "small.npy")


def endless_batches(length: int, size: int) -> Iterator[Any]:
    """Positions, shuffled anew in each epoch, with no pause between epochs."""
    generator = np.random.default_rng(0)
    epochs = math.ceil(100 * size / length)
    while True:
        order = np.concatenate([generator.permutation(length) for _ in range(epochs)])
        yield from order[: len(order) - len(order) % size].reshape(-1, size)


def draw_crop(height: int, width: int) -> tuple[int, int, int, int]:
    """Top, left, height and width."""
    for _ in range(ATTEMPTS):
        area = height * width * random.uniform(*AREAS)
        ratio = math.exp(random.uniform(*map(math.log, RATIOS)))
        rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
        if 0 < rows <= height and 0 < columns <= width:
            return (
                random.randint(0, height - rows),
                random.randint(0, width - columns),
                rows,
                columns,
            )
    side = min(height, width)
    return (height - side) // 2, (width - side) // 2, side, side


def draw_scaled_crop(height: int, width: int) -> tuple[int, tuple[int, ...]]:
    """What the decoder may divide a JPEG's sides by, and the crop at that scale."""
    crop = draw_crop(height, width)
    divisors = (8, 4, 2) if WORKLOAD.endswith("scaled") else ()
    divisor = next((each for each in divisors if min(crop[2:]) >= each * SIDE), 1)
    return divisor, tuple(length // divisor for length in crop)


def check(images: Any) -> None:
    """A batch must be normalised float32 of the right size, in either layout."""
    if images.dtype != np.float32 or images.shape not in (
        (ROWS, 3, OUTPUT_SIDE, OUTPUT_SIDE),
        (ROWS, OUTPUT_SIDE, OUTPUT_SIDE, 3),
    ):
        sys.exit(f"the batch is {images.dtype} {images.shape}")
    least, most = (-7, 7) if WORKLOAD == "deit" else (-2.2, 2.7)  # It erases with noise.
    if not least < images.min() < 0 < images.max() < most:
        sys.exit(f"the values go from {images.min()} to {images.max()}, so are not normalised")
    print(f"the first batch has a deviation of {images.std():.3f}", file=sys.stderr)


def serve(
    version: str, batches: Iterator[Any], as_array: Callable[[Any], Any] = np.asarray
) -> None:
    first = next(batches)
    print(version, flush=True)
    check(as_array(first))
    rows, due = len(first), 0.0
    for count, _ in enumerate(batches, 1):
        # Workers that each make whole batches deliver them in bursts.
        if count % max(WORKERS, 1) == 0 and time.monotonic() > due:
            print(count * rows, flush=True)
            due = time.monotonic() + REPORT_SECONDS
