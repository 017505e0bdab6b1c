"""DALI with every operator on the CPU."""

from collections.abc import Iterator
from typing import Any

import serving
from nvidia import dali
from nvidia.dali import fn, types


def finish(images: Any) -> Any:
    return fn.crop_mirror_normalize(
        images,
        mirror=fn.random.coin_flip(),
        mean=serving.MEAN.tolist(),
        std=serving.DEVIATION.tolist(),
        dtype=types.FLOAT,
        output_layout="CHW",
    )


def photos() -> Any:
    files, labels = fn.readers.file(files=serving.photo_files(), shuffle_after_epoch=True)
    crops = fn.decoders.image_random_crop(
        files,
        device="cpu",
        random_area=serving.AREAS,
        random_aspect_ratio=serving.RATIOS,
        num_attempts=serving.ATTEMPTS,
    )
    size = (serving.SIDE, serving.SIDE)
    return finish(
        fn.resize(crops, size=size, interp_type=types.INTERP_LINEAR, antialias=True)
    ), labels


def small() -> Any:
    pixels = serving.small_images()
    orders = serving.endless_batches(len(pixels), serving.SMALL_BATCH)
    images = fn.external_source((pixels.take(order, 0) for order in orders), layout="HWC")
    shifts = list(range(-serving.PADDING, serving.PADDING + 1))
    corner = fn.random.uniform(values=shifts, shape=[2], dtype=types.INT32)
    shape = [serving.SMALL_SIDE] * 2
    return finish(
        fn.slice(images, start=corner, shape=shape, axes=[0, 1], out_of_bounds_policy="pad")
    )


def batches() -> Iterator[Any]:
    pipeline = dali.pipeline_def(small if serving.WORKLOAD == "small" else photos)(
        batch_size=serving.ROWS, num_threads=serving.WORKERS, device_id=None
    )
    pipeline.build()
    while True:
        yield pipeline.run()[0]


serving.serve(dali.__version__, batches(), lambda images: images.as_array())
