"""DALI with every operator on the CPU. Where there is one crop, it decodes only that."""

from collections.abc import Iterator
from typing import Any

import recipes
import serving
import shapes
from nvidia import dali
from nvidia.dali import fn, types
from nvidia.dali.auto_aug import augmentations, rand_augment

SIZE = [recipes.SIDE] * 2
MAGNITUDE = 27  # of 30, as timm's is 9 of 10
HALF_A_TURN = 180


def coin(chance: float = 0.5) -> Any:
    return fn.random.coin_flip(probability=chance)


def around(middle: float, reach: float) -> Any:
    return fn.random.uniform(range=[middle - reach, middle + reach])


def read(files: list[str]) -> Any:
    """Readers of one seed shuffle alike."""
    return fn.readers.file(files=files, random_shuffle=True, initial_fill=64, seed=1)[0]


def finish(image: Any, flips: Any, **padding: Any) -> Any:
    mean, deviation = serving.MEAN.tolist(), serving.DEVIATION.tolist()
    return fn.crop_mirror_normalize(image, mirror=flips, mean=mean, std=deviation, **padding)


def padded_with(fill: list[float]) -> dict[str, Any]:
    corner = {"crop_pos_x": 0, "crop_pos_y": 0}
    return corner | {"crop": SIZE, "out_of_bounds_policy": "pad", "fill_values": fill}


def deit() -> Any:
    image = fn.decoders.image_random_crop(
        read(recipes.PHOTOS),
        device="cpu",
        random_area=serving.AREAS,
        random_aspect_ratio=serving.RATIOS,
        num_attempts=serving.ATTEMPTS,
    )
    image = fn.resize(image, size=SIZE, interp_type=types.INTERP_CUBIC, antialias=True)
    suite = [each for each in rand_augment.get_rand_augment_suite() if each.name != "identity"]
    suite += [augmentations.invert, augmentations.solarize_add]
    for _ in range(2):
        if coin():
            image = rand_augment.apply_rand_augment(
                suite, image, 1, MAGNITUDE, interp_type=types.INTERP_LINEAR
            )
    if coin(recipes.ERASE_CHANCE):
        corner, size = (fn.random.uniform(range=ends, shape=2) for ends in ((0, 0.5), (0.15, 0.6)))
        image = fn.erase(image, anchor=corner, shape=size, axis_names="HW", normalized=True)
    return finish(image, coin())


def make_view(image: Any, view: recipes.View) -> Any:
    image = fn.random_resized_crop(
        image, size=view.side, random_area=view.areas, interp_type=types.INTERP_CUBIC
    )
    if coin(recipes.JITTER_CHANCE):
        brightness, contrast, saturation = (around(1, reach) for reach in recipes.JITTER[:3])
        hue = around(0, 2 * HALF_A_TURN * recipes.JITTER[3])
        image = fn.color_twist(
            image, brightness=brightness, contrast=contrast, saturation=saturation, hue=hue
        )
    if coin(recipes.GREY_CHANCE):
        image = fn.saturation(image, saturation=0)
    if coin(view.blur_chance):
        image = fn.gaussian_blur(image, sigma=fn.random.uniform(range=recipes.SIGMAS))
    if coin(view.solarize_chance):
        levels = list(range(256))
        solarized = [255 - each if each >= recipes.SOLARIZE_THRESHOLD else each for each in levels]
        image = fn.lookup_table(image, keys=levels, values=solarized, dtype=types.UINT8)
    return finish(image, coin())


def dino() -> Any:
    image = fn.decoders.image(read(recipes.PHOTOS), device="cpu")
    return tuple(make_view(image, view) for view in recipes.VIEWS)


class Window:
    """As recipes.draw_window(), in the graph. Each pair is down and then across."""

    def __init__(self, file: Any) -> None:
        sides = fn.peek_image_shape(file, dtype=types.FLOAT)[:2]
        if recipes.RECIPE == "segment":
            scale = fn.random.uniform(range=recipes.SHORTER_SIDES) / fn.reductions.min(sides)
        else:
            scale = fn.random.uniform(range=recipes.SCALES) * SIZE[0] / fn.reductions.max(sides)
        self.kept = dali.math.min(sides, dali.math.floor(SIZE[0] / scale))
        self.start = dali.math.floor((sides - self.kept) * fn.random.uniform(range=(0, 1), shape=2))
        self.size = dali.math.clamp(dali.math.floor(sides * scale), 1, SIZE[0])
        self.flips = coin()

    def cut(self, file: Any, colours: Any, interpolation: Any) -> Any:
        start, kept = (fn.cast(each, dtype=types.INT32) for each in (self.start, self.kept))
        part = fn.decoders.image_slice(
            file,
            start,
            kept,
            axis_names="HW",
            device="cpu",
            output_type=colours,
            adjust_orientation=False,
        )
        antialias = interpolation != types.INTERP_NN
        return fn.resize(part, size=self.size, interp_type=interpolation, antialias=antialias)

    def image(self, file: Any) -> Any:
        black = padded_with((-serving.MEAN / serving.DEVIATION).tolist())
        return finish(self.cut(file, types.RGB, types.INTERP_LINEAR), self.flips, **black)


def segment() -> Any:
    file = read(recipes.PHOTOS)
    window = Window(file)
    mask = window.cut(read(recipes.MASKS), types.GRAY, types.INTERP_NN)
    ignored = padded_with([shapes.IGNORED])
    mask = fn.crop_mirror_normalize(mask, mirror=window.flips, dtype=types.UINT8, **ignored)
    return window.image(file), mask


def detect() -> Any:
    file, boxes, labels = fn.readers.coco(
        annotations_file=str(recipes.OBJECTS),
        file_root=str(serving.FOLDER),
        ltrb=True,
        shuffle_after_epoch=True,
    )
    window = Window(file)
    start, kept, size = (
        fn.stack(pair[1], pair[0], pair[1], pair[0])
        for pair in (window.start, window.kept, window.size)
    )
    shares = dali.math.clamp((boxes - start) / kept, 0.0, 1.0) * size / SIZE[0]
    return (
        window.image(file),
        fn.bb_flip(shares, horizontal=window.flips, ltrb=True) * SIZE[0],
        labels,
    )


def batches() -> Iterator[Any]:
    pipeline = dali.pipeline_def(globals()[recipes.RECIPE], enable_conditionals=True)(
        batch_size=recipes.BATCH, num_threads=serving.WORKERS, device_id=None
    )
    pipeline.build()
    first = pipeline.run()
    if recipes.RECIPE == "detect":
        recipes.check([], [(first[1].at(row), None) for row in range(recipes.BATCH)])
    else:
        recipes.check([each.as_array() for each in first], [])
    yield first[0]
    while True:
        yield pipeline.run()[0]


serving.serve(dali.__version__, batches(), lambda images: images.as_array())
