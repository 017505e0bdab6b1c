"""The plain recipe with torchvision's decoders, on tensors of bytes."""

import random
from typing import Any

import recipes
import serving
import torch
import torchvision
from torch_finishing import finish
from torchvision import io
from torchvision.transforms.v2 import functional


def load(number: int, target: Any) -> None:
    image = io.decode_image(recipes.PHOTOS[number], io.ImageReadMode.RGB)
    crop = serving.draw_crop(*image.shape[1:])
    size = [serving.SIDE, serving.SIDE]
    image = functional.resized_crop_image(image, *crop, size, antialias=True).contiguous()
    finish(image.flip(-1) if random.random() < 0.5 else image, target)


torch.set_num_threads(1)
serving.serve(torchvision.__version__, recipes.batches(load))
