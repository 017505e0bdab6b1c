"""A tuned DataLoader: workers that never restart send bytes, which become floats in one buffer."""

import random
from collections.abc import Iterator
from typing import Any

import serving
import torch
from memory import Augmenter
from torchvision import io
from torchvision.transforms.v2 import functional

SIZE = [serving.SIDE, serving.SIDE]


class Photos:
    def __init__(self) -> None:
        self.files = serving.photo_files()

    def __getitem__(self, index: int) -> Any:
        image = io.decode_jpeg(io.read_file(self.files[index]), mode=io.ImageReadMode.RGB)
        crop = serving.draw_crop(*image.shape[1:])
        image = functional.resized_crop_image(image, *crop, SIZE, antialias=True).contiguous()
        return image.flip(-1) if random.random() < 0.5 else image


def photos() -> Iterator[Any]:
    dataset = Photos()
    orders = serving.endless_batches(len(dataset.files), serving.BATCH)
    scale = torch.from_numpy(1 / serving.DEVIATION).view(3, 1, 1)
    shift = torch.from_numpy(-serving.MEAN / serving.DEVIATION).view(3, 1, 1)
    result = torch.empty(serving.BATCH, 3, *SIZE)
    for images in torch.utils.data.DataLoader(
        dataset, batch_sampler=orders, num_workers=serving.WORKERS
    ):
        # An image at a time, so that it stays in the processor's cache.
        for target, image in zip(result, images, strict=True):
            target.copy_(image).mul_(scale).add_(shift)
        yield result


def small() -> Iterator[Any]:
    augmenter = Augmenter()
    augmenter.images = serving.small_images()
    orders = serving.endless_batches(len(augmenter.images), serving.SMALL_BATCH)
    yield from torch.utils.data.DataLoader(
        augmenter, None, sampler=orders, num_workers=serving.WORKERS
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    serving.serve(torch.__version__, small() if serving.WORKLOAD == "small" else photos())
