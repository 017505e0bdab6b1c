"""Python sequences, maps and filters."""

import threading
import traceback

import numpy as np
import pytest
import stoker
from reading import column, read


def add_noise(sample, rng):
    return {"data": sample["data"] + rng.random(3, np.float32)}


def add_noise_to_strip(strip, generators):
    return {"data": strip["data"] + [rng.random(3, np.float32) for rng in generators]}


def test_a_map_adds_fields_and_leaves_the_others(rows):
    data = rows.map(lambda sample: {"sum": sample["data"].sum(), "even": sample["index"] % 2 == 0})
    assert (data.fields["sum"], data.fields["even"]) == (stoker.Field("f32"), stoker.Field("bool"))
    assert read(data, "sum") == [9 * row + 3 for row in range(50)]
    assert read(data, "label") == read(rows, "label")


def test_a_map_may_follow_a_policy_but_not_a_batch(rows):
    assert read(rows.on_bad_sample("replace").map(add_noise)) == list(range(50))
    with pytest.raises(stoker.Error, match="^map: .* before batch"):
        rows.batch(2).map(add_noise)


def test_a_map_may_change_and_keep_its_inputs(rows):
    kept = []

    def double(sample):
        sample["data"] *= 2
        kept.append(sample)
        return sample

    assert read(rows.map(double), "data")[49] == [294, 296, 298]
    assert read(rows, "data")[49] == [147, 148, 149]
    assert all(sample["data"][0] == 6 * sample["index"] for sample in kept)


def test_draws_depend_only_on_the_seed_the_record_and_the_epoch(rows):
    expected = read(rows.map(add_noise), "data", threads=0)
    assert len({row[0] % 1 for row in expected}) == 50
    assert read(rows.map(add_noise), "data", threads=3) == expected
    assert read(rows.map(add_noise_to_strip, strips=True), "data", threads=2) == expected
    assert sorted(read(rows.shuffle().map(add_noise), "data")) == expected
    assert read(rows.map(add_noise), "data", seed=1) != expected
    loader = stoker.Loader(rows.map(add_noise).batch(7))
    assert column(loader, "data") == expected != column(loader, "data")


def test_a_strip_has_stacked_arrays_and_lists():
    lengths = []

    def count(strip):
        assert isinstance(strip["data"], list) and strip["label"].shape == (len(strip["data"]),)
        lengths.append(len(strip["data"]))
        return {"size": [len(item) for item in strip["data"]]}

    data = stoker.from_sequence([([7] * (n % 4), n) for n in range(200)]).map(count, strips=True)
    assert read(data.select("size"), "size") == [n % 4 for n in range(200)]
    assert 1 < max(lengths) <= 64


@pytest.mark.parametrize("strips", [False, True])
def test_a_filter_keeps_the_order(rows, strips):
    data = rows.filter(lambda sample: sample["label"] == 2, inputs="label", strips=strips)
    assert read(data, threads=2) == list(range(2, 50, 5))
    with pytest.raises(TypeError, match="drops samples"):
        len(data)


def test_items_may_be_dicts_tuples_or_values():
    items = [{"text": "né", "file": b"\0\1", "score": 1}, {"text": "", "file": b"", "score": 0.5}]
    data = stoker.from_sequence(items)
    assert repr(data).endswith("text text, file u8[?], score f64, index i64>")
    seen = data.map(lambda sample: {"letters": len(sample["text"])}).select("letters")
    assert read(seen, "letters") == [2, 0]
    assert read(stoker.from_sequence([(1, 2, 3)], ("a", "b", "c")), "c") == [3]
    assert read(stoker.from_sequence(range(3)), "data") == [0, 1, 2]
    with pytest.raises(ValueError, match="name each"):
        stoker.from_sequence([(1, 2, 3)])


def test_images_of_a_sequence_go_on_to_the_librarys_stages(photos):
    files = [path.read_bytes() for path in sorted(photos.glob("*/*"))]
    ours = stoker.from_sequence(files, "image").decode_image().map(lambda sample: sample)
    theirs = stoker.from_path(photos).decode_image()
    assert ours.fields["image"] == theirs.fields["image"]
    assert read(ours.resize("image", 4, 4), "image") == read(theirs.resize("image", 4, 4), "image")


def test_a_sequence_may_read_strips():
    class Table(list):
        def __getitems__(self, records):
            return [-record for record in records]

    assert read(stoker.from_sequence(Table(range(4)), strips=True), "data") == [0, -1, -2, -3]


@pytest.mark.parametrize("odd", [[1, 2], 1.5, 2**40])
def test_a_value_that_does_not_fit_its_field_is_refused(odd):
    data = stoker.from_sequence([1, odd], {"data": "i32"})
    with pytest.raises(ValueError, match=r'"data" is .* does not fit its field, i32; declare'):
        read(data)


def test_a_map_cannot_lose_a_result(rows):
    data = rows.map(lambda sample: {"a": 1, "b": 2}, outputs={"a": "i64"})
    with pytest.raises(ValueError, match=r"\['b'\] are not among"):
        read(data)
    with pytest.raises(TypeError, match="must return a dict"):
        rows.map(lambda sample: sample["data"])


@pytest.mark.parametrize("threads", [0, 3])
@pytest.mark.parametrize("strips", [False, True])
def test_an_exception_arrives_in_order_with_its_traceback(rows, threads, strips):
    def fussy(sample):
        if np.any(sample["index"] >= 30):
            raise KeyError(np.min(sample["index"]).item())
        return sample

    seen = []
    data = rows.map(fussy, strips=strips, outputs={"label": "i64"})
    with pytest.raises(KeyError, match="30") as raised:
        for batch in stoker.Loader(data.batch(7), threads=threads):
            seen += batch["index"].tolist()
    assert seen == list(range(28))
    assert traceback.extract_tb(raised.value.__traceback__)[-1].name == "fussy"


def test_a_stop_iteration_does_not_end_the_epoch(rows):
    with pytest.raises(stoker.Error, match="StopIteration"):
        read(rows.filter(lambda sample: next(iter([]))))


def test_a_bad_sample_is_named_or_skipped(rows):
    def check(sample):
        if sample["index"] in (0, 20):
            raise stoker.BadSample("too dark")
        return {"label": sample["label"]}

    with pytest.raises(stoker.BadSample, match="too dark") as raised:
        read(rows.map(check))
    assert (raised.value.stage, raised.value.record) == ("check", 0)
    assert isinstance(raised.value.__cause__, stoker.BadSample)
    with pytest.warns(stoker.DataWarning, match="too dark") as given:
        assert len(read(rows.map(check).on_bad_sample("skip"))) == 48
    assert len(given) == 2 and given[0].filename.endswith("reading.py")


def test_each_worker_keeps_its_thread_local_values(rows):
    local, opened = threading.local(), []

    def use_handle(sample):
        if not hasattr(local, "handle"):
            local.handle = opened.append(1)
        return True

    assert len(read(rows.filter(use_handle), threads=2)) == 50
    assert 1 <= len(opened) <= 2


def test_another_fingerprint_refuses_saved_state(rows):
    state = stoker.Loader(rows.map(add_noise).batch(5)).state_dict()
    with pytest.raises(stoker.Error, match="other stages"):
        stoker.Loader(rows.map(add_noise, fingerprint=1).batch(5)).load_state_dict(state)


@pytest.mark.parametrize(
    "outputs", [None, {"boxes": ("f32", (None, 4)), "labels": ("i64", (None,))}]
)
def test_boxes_that_a_map_thins_out_still_follow_their_image(outputs):
    boxes = [[0, 0, 9, 9], [0, 0, 2, 2], [4, 4, 7, 8]]
    scenes = stoker.from_arrays(
        image=np.zeros((2, 10, 10, 3), np.uint8),
        boxes=np.array([boxes, boxes], np.float32),
        labels=np.array([[1, 2, 3], [1, 2, 3]]),
    )
    data = (
        scenes.as_image("image", "hwc")
        .as_boxes(per_box=["labels"])
        .map(lambda s: {"boxes": s["boxes"][1:], "labels": s["labels"][1:]}, outputs=outputs)
        .center_crop("image", 4, 4)
        .ragged(["boxes", "labels"], "offsets")
    )
    [batch] = stoker.Loader(data.batch(2), framework="numpy")
    assert batch["boxes"].tolist() == [[1, 1, 4, 4]] * 2
    assert batch["labels"].tolist() == [3, 3]
