"""Who owns a batch's memory, and DLPack."""

import numpy as np
import pytest
import stoker

IMAGES = np.random.default_rng(0).integers(0, 256, (400, 64, 64, 3), np.uint8)
BATCHES = stoker.from_arrays(image=IMAGES, label=np.arange(400)).shuffle().batch(8)


def test_kept_tensors_outlive_their_loader():
    loader = stoker.Loader(BATCHES, fields=("image", "label"))
    kept = [*loader, *loader]
    del loader
    assert len(kept) == 100
    for images, labels in kept:
        assert np.array_equal(images, IMAGES[labels])


def test_images_are_not_copied_and_may_be_changed():
    images = next(iter(stoker.Loader(BATCHES)))["image"]
    assert not images.flags.owndata and images.flags.writeable and images.flags.c_contiguous


@pytest.mark.parametrize("name", ["label", "index", "image"])
def test_only_a_large_field_keeps_its_batch(name):
    loader = stoker.Loader(BATCHES.prefetch(1), threads=1)
    kept = [batch[name] for batch in loader]
    assert len(kept) == 50
    assert (loader.stats()["buffer_bytes"] >= IMAGES.nbytes) == (name == "image")


def test_keeping_more_than_the_memory_limit_is_an_error():
    loader = stoker.Loader(BATCHES, memory_limit=IMAGES.nbytes // 4)
    assert sum(len(batch["image"]) for batch in loader) == 400
    with pytest.raises(stoker.Error, match="held fill the memory limit"):
        list(loader)


def test_a_missing_field_is_named(rows):
    with pytest.raises(stoker.Error, match='no field "lable"; it has data, label, index'):
        list(stoker.Loader(rows.batch(2), fields=("data", "lable")))


def test_what_numpy_cannot_hold_goes_through_dlpack():
    loader = stoker.Loader(BATCHES.prefetch(1), threads=1, framework="dlpack")
    assert np.from_dlpack(next(iter(loader))["image"]).shape == (8, 64, 64, 3)
    data = stoker.from_arrays(image=IMAGES).cast("image", "bf16").batch(8).prefetch(1)
    loader = stoker.Loader(data, threads=1, framework="dlpack")
    for batch in loader:
        tensor = batch["image"]
        assert '"dltensor"' in repr(tensor.__dlpack__())
        assert '"dltensor_versioned"' in repr(tensor.__dlpack__(max_version=(1, 0)))
    assert (tensor.shape, tensor.dtype, tensor.__dlpack_device__()) == (
        (8, 64, 64, 3),
        "bf16",
        (1, 0),
    )
    # Capsules that nobody used have given their batches back.
    assert loader.stats()["buffer_bytes"] < IMAGES.nbytes
    with pytest.raises(BufferError):
        tensor.__dlpack__(copy=True)


def test_a_gpu_that_is_not_there_is_an_error(rows):
    with pytest.raises(stoker.Error, match="CUDA"):
        list(stoker.Loader(rows.batch(2), device="cuda:99"))
