"""The plain recipe with OpenCV, which antialiases only with its area filter."""

import random
from typing import Any

import cv2
import recipes
import serving

SHIFT = -serving.MEAN / serving.DEVIATION
PHONE_SHAPE = (3024, 4032)
REDUCTIONS = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}


def finish(image: Any, target: Any) -> None:
    inside = recipes.pad_round(target, image.shape[0], image.shape[1], SHIFT[:, None, None])
    for plane, scale, shift, written in zip(
        cv2.split(image), 1 / serving.DEVIATION, SHIFT, inside, strict=True
    ):
        cv2.addWeighted(plane, float(scale), plane, 0, float(shift), written, cv2.CV_32F)


def read(number: int, divisor: int) -> Any:
    # The flags for grey are only the scale, to which the one for colour is added.
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | REDUCTIONS[divisor]
    return cv2.imread(recipes.PHOTOS[number], flags)


def load(number: int, target: Any) -> None:
    if recipes.RECIPE == "phone":
        # The scale must be chosen first, and OpenCV cannot read only a header.
        divisor, (top, left, height, width) = serving.draw_scaled_crop(*PHONE_SHAPE)
        image = read(number, divisor)
    else:
        image = read(number, 1)
        top, left, height, width = serving.draw_crop(*image.shape[:2])
    method = cv2.INTER_AREA if max(height, width) > serving.SIDE else cv2.INTER_LINEAR
    crop = image[top : top + height, left : left + width]
    image = cv2.resize(crop, (serving.SIDE, serving.SIDE), interpolation=method)
    finish(cv2.flip(image, 1) if random.random() < 0.5 else image, target)


if __name__ == "__main__":
    cv2.setNumThreads(0)
    serving.serve(cv2.__version__, recipes.batches(load))
