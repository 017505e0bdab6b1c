"""tf.data, which decodes only the crop, and delivers channels last."""

from functools import partial
from typing import Any

import numpy as np
import serving
import tensorflow as tf

tf.config.threading.set_intra_op_parallelism_threads(1)
SIDE = serving.SMALL_SIDE if serving.WORKLOAD == "small" else serving.SIDE
# As large as an image, since broadcasting over a last axis of three is slow.
SCALE = tf.constant(np.tile(1 / serving.DEVIATION, (SIDE, SIDE, 1)))
SHIFT = tf.constant(np.tile(-serving.MEAN / serving.DEVIATION, (SIDE, SIDE, 1)))


def load(path: Any) -> Any:
    file = tf.io.read_file(path)
    corner, size, _ = tf.image.sample_distorted_bounding_box(
        tf.image.extract_jpeg_shape(file),
        tf.zeros([1, 0, 4]),
        min_object_covered=0,
        area_range=serving.AREAS,
        aspect_ratio_range=serving.RATIOS,
        max_attempts=serving.ATTEMPTS,
        use_image_if_no_bounding_boxes=True,
    )
    window = tf.concat([corner[:2], size[:2]], 0)
    crop = tf.io.decode_and_crop_jpeg(file, window, channels=3, dct_method="INTEGER_ACCURATE")
    resized = tf.image.resize(crop, (SIDE, SIDE), antialias=True)
    return tf.image.random_flip_left_right(resized) * SCALE + SHIFT


def photos() -> Any:
    files = serving.photo_files()
    paths = tf.data.Dataset.from_tensor_slices(files).shuffle(len(files)).repeat()
    return paths.map(load, serving.WORKERS).batch(serving.BATCH, drop_remainder=True)


def augment_batch(rows: Any, order: Any) -> Any:
    """One gather crops and flips all of the batch."""
    count, margin = serving.SMALL_BATCH, serving.PADDING
    framed_side = SIDE + 2 * margin
    framed = tf.pad(tf.gather(rows, order), [[0, 0], [margin] * 2, [3 * margin] * 2])
    tops, lefts = tf.unstack(tf.random.uniform((2, count, 1), 0, 2 * margin + 1, tf.int32))
    steps = tf.range(SIDE)
    down = framed_side * tf.range(count)[:, None] + tops + steps
    across = lefts + tf.where(tf.random.uniform((count, 1)) < 0.5, steps, steps[::-1])
    places = framed_side * down[:, :, None] + across[:, None, :]
    return tf.cast(tf.gather(tf.reshape(framed, (-1, 3)), places), tf.float32) * SCALE + SHIFT


def small() -> Any:
    rows = tf.constant(serving.small_images().reshape(-1, SIDE, 3 * SIDE))
    whole = len(rows) - len(rows) % serving.SMALL_BATCH

    def epoch(_: Any) -> Any:
        order = tf.random.shuffle(tf.range(len(rows)))[:whole]
        return tf.data.Dataset.from_tensor_slices(tf.reshape(order, (-1, serving.SMALL_BATCH)))

    orders = tf.data.Dataset.counter().flat_map(epoch)
    return orders.map(partial(augment_batch, rows), serving.WORKERS)


options = tf.data.Options()
options.deterministic = False
options.threading.private_threadpool_size = serving.WORKERS
options.threading.max_intra_op_parallelism = 1
dataset = small() if serving.WORKLOAD == "small" else photos()
serving.serve(tf.__version__, iter(dataset.prefetch(2).with_options(options)))
