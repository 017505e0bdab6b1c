"""SPDL, in which FFmpeg decodes the whole image, and crops and scales it before converting it."""

import random
from importlib.metadata import version
from typing import Any

import numpy as np
import serving
import spdl.io
from spdl.pipeline import PipelineBuilder

FILES = serving.photo_files()
SCALE = (1 / serving.DEVIATION)[:, None, None]
SHIFT = (-serving.MEAN / serving.DEVIATION)[:, None, None]


def load(path: str) -> Any:
    packets = spdl.io.demux_image(path)
    top, left, height, width = serving.draw_crop(packets.height, packets.width)
    filters = [
        f"crop={width}:{height}:{left}:{top}",
        f"scale={serving.SIDE}:{serving.SIDE}:flags=bilinear",
        "format=rgb24",
        *(["hflip"] if random.random() < 0.5 else []),
    ]
    frames = spdl.io.decode_packets(packets, filter_desc=",".join(filters))
    return spdl.io.to_numpy(spdl.io.convert_frames(frames))


def load_batch(order: Any) -> Any:
    result = np.empty((len(order), 3, serving.SIDE, serving.SIDE), np.float32)
    for target, index in zip(result, order, strict=True):
        target[...] = np.moveaxis(load(FILES[index]), 2, 0)
        np.add(np.multiply(target, SCALE, out=target), SHIFT, out=target)
    return result


builder = PipelineBuilder().add_source(serving.endless_batches(len(FILES), serving.BATCH))
builder = builder.pipe(load_batch, concurrency=serving.WORKERS).add_sink(2)
pipeline = builder.build(num_threads=serving.WORKERS, max_failures=0)
with pipeline.auto_stop():
    serving.serve(version("spdl"), iter(pipeline))
