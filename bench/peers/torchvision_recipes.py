"""torchvision's transforms v2, on tensors of bytes as it recommends."""

from typing import Any

import recipes
import serving
import shapes
import torch
import torchvision
from torch_finishing import finish
from torchvision import io, tv_tensors
from torchvision.transforms import InterpolationMode, v2

MAGNITUDE = 27  # of 30, as timm's is 9 of 10


def read(number: int) -> Any:
    return io.decode_jpeg(io.read_file(recipes.PHOTOS[number]), mode=io.ImageReadMode.RGB)


def crop_and_flip(side: int, areas: tuple[float, float]) -> list[Any]:
    crop = v2.RandomResizedCrop(side, areas, interpolation=InterpolationMode.BICUBIC)
    # The resize leaves the channels last, and the steps after it are faster on planes.
    return [crop, v2.Lambda(torch.Tensor.contiguous), v2.RandomHorizontalFlip()]


def view_steps(view: recipes.View) -> Any:
    return v2.Compose(
        [
            *crop_and_flip(view.side, view.areas),
            v2.RandomApply([v2.ColorJitter(*recipes.JITTER)], recipes.JITTER_CHANCE),
            v2.RandomGrayscale(recipes.GREY_CHANCE),
            v2.RandomApply([v2.GaussianBlur(recipes.BLUR_TAPS, recipes.SIGMAS)], view.blur_chance),
            v2.RandomSolarize(recipes.SOLARIZE_THRESHOLD, view.solarize_chance),
        ]
    )


CHANGE = v2.RandAugment(
    1, MAGNITUDE, interpolation=InterpolationMode.BILINEAR, fill=recipes.WARP_FILL
)
DEIT = v2.Compose([*crop_and_flip(recipes.SIDE, serving.AREAS), *[v2.RandomApply([CHANGE])] * 2])
VIEWS = [view_steps(view) for view in recipes.VIEWS]
OBJECTS = recipes.read_objects()
CROP_OR_PAD = v2.RandomCrop(
    recipes.SIDE, pad_if_needed=True, fill={tv_tensors.Mask: shapes.IGNORED, "others": 0}
)
STOCK_SEGMENT = v2.Compose(
    [v2.RandomResize(*recipes.SHORTER_SIDES), v2.RandomHorizontalFlip(), CROP_OR_PAD]
)
STOCK_DETECT = v2.Compose(
    [
        v2.RandomHorizontalFlip(),
        v2.ScaleJitter((recipes.SIDE, recipes.SIDE), recipes.SCALES),
        CROP_OR_PAD,
        v2.SanitizeBoundingBoxes(),
    ]
)


def cut(image: Any, window: recipes.Window, mode: Any) -> Any:
    part = image[:, window.top : window.bottom, window.left : window.right]
    image = v2.functional.resize_image(part, [window.height, window.width], mode).contiguous()
    return image.flip(-1) if window.flips else image


def deit(number: int, target: Any) -> None:
    finish(DEIT(read(number)), target)


def dino(number: int, *targets: Any) -> None:
    image = read(number)
    for steps, target in zip(VIEWS, targets, strict=True):
        finish(steps(image), target)


def scale_and_crop(number: int, target: Any) -> recipes.Window:
    image = read(number)
    window = recipes.draw_window(*image.shape[1:])
    finish(cut(image, window, InterpolationMode.BILINEAR), target)
    return window


def segment(number: int, target: Any, mask_target: Any) -> None:
    window = scale_and_crop(number, target)
    mask = cut(io.decode_image(recipes.MASKS[number]), window, InterpolationMode.NEAREST_EXACT)
    recipes.pad_round(mask_target, window.height, window.width, shapes.IGNORED)[:] = mask[0].numpy()


def detect(number: int, target: Any) -> Any:
    return recipes.move_objects(OBJECTS[number], scale_and_crop(number, target))


def segment_stock(number: int, target: Any, mask_target: Any) -> None:
    mask = tv_tensors.Mask(io.decode_image(recipes.MASKS[number]))
    image, mask = STOCK_SEGMENT(read(number), mask)
    finish(image, target)
    mask_target[:] = mask[0].numpy()


def detect_stock(number: int, target: Any) -> Any:
    image, objects = read(number), torch.from_numpy(OBJECTS[number])
    boxes = tv_tensors.BoundingBoxes(objects[:, :4], format="XYXY", canvas_size=image.shape[1:])
    image, left = STOCK_DETECT(image, {"boxes": boxes, "labels": objects[:, 4].long()})
    finish(image, target)
    return left["boxes"].numpy(), left["labels"].numpy()


torch.set_num_threads(1)
serving.serve(
    torchvision.__version__, recipes.batches(globals()[serving.WORKLOAD.replace(" ", "_")])
)
