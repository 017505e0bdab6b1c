"""FFCV, on a file of its own with re-encoded JPEGs or with raw pixels; channels come last.

The workload is "jpg" or "raw". The first run for each only writes that file.
"""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import cv2
import numpy as np
import serving
from ffcv.fields import IntField, RGBImageField
from ffcv.fields.decoders import IntDecoder, RandomResizedCropRGBImageDecoder
from ffcv.loader import Loader, OrderOption
from ffcv.transforms import NormalizeImage, RandomHorizontalFlip
from ffcv.writer import DatasetWriter

FILES = serving.photo_files()
PATH = serving.FOLDER / f"{serving.WORKLOAD}.beton"
# Its threads stop at the end of an epoch, so a small data set is gone through several times in one.
SAMPLES_AN_EPOCH = 20_000


class Photos:
    def __len__(self) -> int:
        return len(FILES)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return cv2.cvtColor(cv2.imread(FILES[index]), cv2.COLOR_BGR2RGB), index


def convert() -> None:
    fields = {"image": RGBImageField(write_mode=serving.WORKLOAD), "label": IntField()}
    writer = DatasetWriter(str(PATH), fields, page_size=1 << 27, num_workers=serving.WORKERS)
    writer.from_indexed_dataset(Photos())


def batches() -> Iterator[Any]:
    stages = [
        RandomResizedCropRGBImageDecoder((serving.SIDE, serving.SIDE)),
        RandomHorizontalFlip(),
        NormalizeImage(serving.MEAN, serving.DEVIATION, np.float32),
    ]
    loader = Loader(
        str(PATH),
        serving.BATCH,
        serving.WORKERS,
        order=OrderOption.RANDOM,
        indices=np.arange(SAMPLES_AN_EPOCH) % len(FILES),
        pipelines={"image": stages, "label": [IntDecoder()]},
    )
    while True:
        yield from (images for images, _ in loader)


if __name__ == "__main__":
    if PATH.exists():
        serving.serve(version("ffcv"), batches())
    else:
        convert()
