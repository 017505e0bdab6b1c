"""The end of a recipe, for the peers that have PyTorch."""

from typing import Any

import recipes
import serving
import torch

SCALE = torch.from_numpy(1 / serving.DEVIATION).view(3, 1, 1)
SHIFT = torch.from_numpy(-serving.MEAN / serving.DEVIATION).view(3, 1, 1)
if recipes.RECIPE == "deit":
    # Only here, since timm takes seconds to import.
    from timm.data.random_erasing import RandomErasing

    ERASE = RandomErasing(recipes.ERASE_CHANCE, mode="pixel", device="cpu")


def finish(planes: Any, target: Any) -> None:
    """Pads and normalises three planes of bytes into the array, and erases for deit."""
    height, width = planes[0].shape
    inside = torch.from_numpy(recipes.pad_round(target, height, width, SHIFT.numpy()))
    for channel, plane in enumerate(planes):
        # A plane at a time, so that it stays in the processor's cache.
        inside[channel].copy_(plane).mul_(SCALE[channel]).add_(SHIFT[channel])
    if recipes.RECIPE == "deit":
        ERASE(inside)
