"""Pillow, with timm's transform for deit and DINO's own steps for dino."""

import random
import warnings
from typing import Any

import numpy as np
import PIL
import recipes
import serving
import shapes
import timm.data
import torch
import torch_finishing
from PIL import Image, ImageFilter
from torchvision import transforms

BICUBIC = transforms.InterpolationMode.BICUBIC


def read(number: int) -> Any:
    image = Image.open(recipes.PHOTOS[number])
    return image if image.mode == "RGB" else image.convert("RGB")


def finish(image: Any, target: Any) -> None:
    torch_finishing.finish([torch.from_numpy(np.asarray(band)) for band in image.split()], target)


def blur(image: Any) -> Any:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(*recipes.SIGMAS)))


def view_steps(view: recipes.View) -> Any:
    return transforms.Compose(
        [
            transforms.RandomResizedCrop(view.side, view.areas, interpolation=BICUBIC),
            transforms.RandomHorizontalFlip(),
            transforms.RandomApply(
                [transforms.ColorJitter(*recipes.JITTER)], recipes.JITTER_CHANCE
            ),
            transforms.RandomGrayscale(recipes.GREY_CHANCE),
            transforms.RandomApply([blur], view.blur_chance),
            transforms.RandomSolarize(recipes.SOLARIZE_THRESHOLD, view.solarize_chance),
        ]
    )


CROP_AND_FLIP, POLICY, _ = timm.data.create_transform(
    recipes.SIDE,
    is_training=True,
    auto_augment="rand-m9-mstd0.5-inc1",
    interpolation="bicubic",
    separate=True,
)
VIEWS = [view_steps(view) for view in recipes.VIEWS]
OBJECTS = recipes.read_objects()


def cut(image: Any, window: recipes.Window, resample: Any) -> Any:
    box = (window.left, window.top, window.right, window.bottom)
    image = image.resize((window.width, window.height), resample, box)
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if window.flips else image


def deit(number: int, target: Any) -> None:
    finish(POLICY(CROP_AND_FLIP(read(number))), target)


def dino(number: int, *targets: Any) -> None:
    image = read(number)
    for steps, target in zip(VIEWS, targets, strict=True):
        finish(steps(image), target)


def scale_and_crop(number: int, target: Any) -> recipes.Window:
    image = read(number)
    window = recipes.draw_window(image.height, image.width)
    finish(cut(image, window, Image.Resampling.BILINEAR), target)
    return window


def segment(number: int, target: Any, mask_target: Any) -> None:
    window = scale_and_crop(number, target)
    mask = cut(Image.open(recipes.MASKS[number]), window, Image.Resampling.NEAREST)
    recipes.pad_round(mask_target, window.height, window.width, shapes.IGNORED)[:] = mask


def detect(number: int, target: Any) -> Any:
    return recipes.move_objects(OBJECTS[number], scale_and_crop(number, target))


warnings.filterwarnings("ignore", "The given NumPy array is not writable")
torch.set_num_threads(1)
serving.serve(f"{PIL.__version__}, {timm.__version__}", recipes.batches(globals()[recipes.RECIPE]))
