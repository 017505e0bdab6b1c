"""Albumentations. To scale only the part under a crop, it calls OpenCV, as Albumentations does.

OpenCV antialiases only with its area filter, so that is used wherever an image shrinks.
"""

import os
from typing import Any

# It would otherwise ask the network for its latest version.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as steps
import cv2
import numpy as np
import recipes
import serving
import shapes
from opencv_plain import finish

# timm's amounts at a magnitude of 9.
DEGREES, SHEAR_DEGREES, SHARE, FACTOR, SOLARIZE, ADDED = 27, 15, 0.405, 0.81, 0.1, 99
LEVELS = np.arange(256)
ADD_TO_DARK = np.where(LEVELS < 128, LEVELS + ADDED, LEVELS).astype(np.uint8)


def read(number: int) -> Any:
    return cv2.imread(recipes.PHOTOS[number], cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)


def crop_and_flip(side: int, areas: tuple[float, float]) -> list[Any]:
    crop = steps.RandomResizedCrop(
        (side, side), areas, interpolation=cv2.INTER_CUBIC, area_for_downscale="image"
    )
    return [crop, steps.HorizontalFlip()]


def change() -> Any:
    """It has no RandAugment, so these are timm's fifteen changes, of which one is drawn."""
    warps: list[dict[str, Any]] = [{"rotate": (-DEGREES, DEGREES)}]
    for axis, other in ("xy", "yx"):
        warps.append({"shear": {axis: (-SHEAR_DEGREES, SHEAR_DEGREES), other: (0, 0)}})
        warps.append({"translate_percent": {axis: (-SHARE, SHARE), other: (0, 0)}})
    return steps.OneOf(
        [
            *(
                steps.Affine(**warp, interpolation=cv2.INTER_CUBIC, fill=recipes.WARP_FILL, p=1)
                for warp in warps
            ),
            steps.RandomBrightnessContrast(FACTOR, 0, p=1),
            steps.RandomBrightnessContrast(0, FACTOR, p=1),
            steps.ColorJitter(0, 0, FACTOR, 0, p=1),
            steps.Sharpen(p=1),
            steps.Posterize(1, p=1),
            steps.Solarize((SOLARIZE, SOLARIZE), p=1),
            steps.AutoContrast(method="pil", p=1),
            steps.Equalize(p=1),
            steps.InvertImg(p=1),
            steps.Lambda(add_to_dark, p=1),
        ]
    )


def add_to_dark(image: Any, **_: Any) -> Any:
    return cv2.LUT(image, ADD_TO_DARK)


def view_steps(view: recipes.View) -> Any:
    return steps.Compose(
        [
            *crop_and_flip(view.side, view.areas),
            steps.ColorJitter(*recipes.JITTER, p=recipes.JITTER_CHANCE),
            steps.ToGray(p=recipes.GREY_CHANCE),
            steps.GaussianBlur(sigma_limit=recipes.SIGMAS, p=view.blur_chance),
            steps.Solarize(p=view.solarize_chance),
        ]
    )


ERASE = steps.Erasing(recipes.ERASE_AREAS, recipes.ERASE_RATIOS, "random", p=recipes.ERASE_CHANCE)
DEIT = steps.Compose([*crop_and_flip(recipes.SIDE, serving.AREAS), change(), change(), ERASE])
VIEWS = [view_steps(view) for view in recipes.VIEWS]
OBJECTS = recipes.read_objects()


def cut(image: Any, window: recipes.Window, interpolation: int) -> Any:
    part = image[window.top : window.bottom, window.left : window.right]
    image = cv2.resize(part, (window.width, window.height), interpolation=interpolation)
    return cv2.flip(image, 1) if window.flips else image


def deit(number: int, target: Any) -> None:
    finish(DEIT(image=read(number))["image"], target)


def dino(number: int, *targets: Any) -> None:
    image = read(number)
    for view, target in zip(VIEWS, targets, strict=True):
        finish(view(image=image)["image"], target)


def scale_and_crop(number: int, target: Any) -> recipes.Window:
    image = read(number)
    window = recipes.draw_window(*image.shape[:2])
    shrinks = window.width < window.right - window.left
    finish(cut(image, window, cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR), target)
    return window


def segment(number: int, target: Any, mask_target: Any) -> None:
    window = scale_and_crop(number, target)
    mask = cut(cv2.imread(recipes.MASKS[number], cv2.IMREAD_GRAYSCALE), window, cv2.INTER_NEAREST)
    recipes.pad_round(mask_target, window.height, window.width, shapes.IGNORED)[:] = mask


def detect(number: int, target: Any) -> Any:
    return recipes.move_objects(OBJECTS[number], scale_and_crop(number, target))


cv2.setNumThreads(0)
serving.serve(steps.__version__, recipes.batches(globals()[recipes.RECIPE]))
