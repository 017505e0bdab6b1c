"""The plain recipe with Pillow, which is told to keep its memory between images."""

import random
import warnings
from typing import Any

import numpy as np
import PIL
import recipes
import serving
import torch
from PIL import Image
from torch_finishing import finish

KEPT_BLOCKS = 16


def load(number: int, target: Any) -> None:
    image: Any = Image.open(recipes.PHOTOS[number])
    divisor, (top, left, height, width) = serving.draw_scaled_crop(image.height, image.width)
    if divisor > 1:
        image.draft("RGB", (image.width // divisor, image.height // divisor))
    box = (left, top, left + width, top + height)
    image = image.resize((serving.SIDE, serving.SIDE), Image.Resampling.BILINEAR, box)
    image = image if image.mode == "RGB" else image.convert("RGB")
    image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if random.random() < 0.5 else image
    finish([torch.from_numpy(np.asarray(band)) for band in image.split()], target)


warnings.filterwarnings("ignore", "The given NumPy array is not writable")
torch.set_num_threads(1)
Image.core.set_blocks_max(KEPT_BLOCKS)
serving.serve(PIL.__version__, recipes.batches(load))
