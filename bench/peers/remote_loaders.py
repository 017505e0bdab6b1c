"""One epoch from the bucket `photos`, in one process, with the usual recipe on Pillow and NumPy.

remote_loaders.py datasets|webdataset|litdata SHARDS
remote_loaders.py convert COUNT FOLDER PHOTO...       writes LitData's own format
"""

import importlib
import io
import json
import math
import os
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

SIDE = 224
BATCH = 64
BUFFER = 1000
MEAN = np.array([123.675, 116.28, 103.53], "float32")[:, None, None]
SCALE = 1 / np.array([58.395, 57.12, 57.375], "float32")[:, None, None]
ENDPOINT = os.environ["AWS_ENDPOINT_URL"]

Samples = Iterator[tuple[bytes, int]]


def from_datasets(datasets: Any, shards: int) -> Samples:
    files = [f"s3://photos/shards/{number:04}.tar" for number in range(shards)]
    features = datasets.Features(
        {"jpg": datasets.Value("binary"), "cls": datasets.Value("int64")}
        | {name: datasets.Value("string") for name in ("__key__", "__url__")}
    )
    rows = datasets.load_dataset(
        "webdataset",
        data_files=files,
        features=features,
        split="train",
        streaming=True,
        storage_options={"endpoint_url": ENDPOINT},
    )
    return ((row["jpg"], row["cls"]) for row in rows.shuffle(seed=0, buffer_size=BUFFER))


def from_webdataset(webdataset: Any, shards: int) -> Samples:
    """It has no client for S3, and reads the public bucket through curl."""
    urls = [f"{ENDPOINT}/photos/shards/{number:04}.tar" for number in range(shards)]
    rows = webdataset.WebDataset(urls, shardshuffle=shards).shuffle(BUFFER)
    return ((row["jpg"], int(row["cls"])) for row in rows)


def from_litdata(litdata: Any, _shards: int) -> Samples:
    options = {"endpoint_url": ENDPOINT}
    rows = litdata.StreamingDataset("s3://photos/chunks", shuffle=True, storage_options=options)
    return ((row["image"], row["label"]) for row in rows)


def convert(count: int, folder: str, photos: list[str]) -> None:
    from litdata.streaming.cache import Cache

    Path(folder).mkdir()
    cache = Cache(folder, chunk_bytes="64MB")
    for number in range(count):
        cache[number] = {
            "image": Path(photos[number % len(photos)]).read_bytes(),
            "label": number % 10,
        }
    cache.done()
    cache.merge()


def draw_box(width: int, height: int) -> tuple[int, int, int, int]:
    for _ in range(10):
        area = width * height * random.uniform(0.08, 1)
        ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        across, down = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < across <= width and 0 < down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return left, top, left + across, top + down
    return 0, 0, width, height


def prepare(content: bytes, row: Any) -> None:
    opened = Image.open(io.BytesIO(content))
    image = opened if opened.mode == "RGB" else opened.convert("RGB")
    image = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, draw_box(*image.size))
    if random.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    for plane, band in zip(row, image.split(), strict=True):
        plane[...] = np.asarray(band)
    row -= MEAN
    row *= SCALE


def cpu_seconds() -> float:
    """With the children that have ended."""
    return sum(os.times()[:4])


def main() -> None:
    name, number, *rest = sys.argv[1:]
    if name == "convert":
        convert(int(number), rest[0], rest[1:])
        return
    readers = {"datasets": from_datasets, "webdataset": from_webdataset, "litdata": from_litdata}
    clients = {"datasets": ["s3fs"], "litdata": ["boto3", "obstore"]}
    module, *_ = [importlib.import_module(each) for each in (name, *clients.get(name, []))]
    images, labels = np.empty((BATCH, 3, SIDE, SIDE), "float32"), np.empty(BATCH, "int64")
    start, count = cpu_seconds(), 0
    for content, label in readers[name](module, int(number)):
        prepare(content, images[count % BATCH])
        labels[count % BATCH] = label
        count += 1
    print(json.dumps({"samples": count, "cpu_s": cpu_seconds() - start}))


if __name__ == "__main__":
    main()
