"""Sources, and the stages that come from the registry."""

import ast
import http.server
import inspect
import json
import os
import pickle
import tarfile
import threading
import types
from pathlib import Path

import numpy as np
import pytest
import stoker
from reading import assert_same, column, dump, pipebench, read

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def training(source, size):
    data = stoker.from_path(source).shuffle().decode_random_crop("image", size, size)
    return data.random_flip("image").normalize("image", mean=MEAN, std=STD).batch(5)


def assert_equals_dump(source, size, folder):
    loader = stoker.Loader(training(source, size), seed=7)
    flags = ["--seed", 7, "--size", size, "--batch", 5, "--epochs", 2]
    assert_same([*loader, *loader], dump(folder, source, *flags))


def test_two_passes_equal_two_epochs_of_pipebench(photos, tmp_path):
    assert_equals_dump(photos, 24, tmp_path / "dump")


@pytest.mark.skipif("STOKER_TEST_DATA" not in os.environ, reason="STOKER_TEST_DATA is not set")
def test_real_photos_equal_those_of_pipebench(tmp_path):
    assert_equals_dump(Path(os.environ["STOKER_TEST_DATA"], "photos"), 64, tmp_path / "dump")


def test_a_recipe_is_that_of_pipebench(photos, tmp_path):
    data = stoker.from_recipe(photos, "eval", size=16, batch=5, mean=(1, 2, 3), exif=True)
    flags = ["--recipe", "eval", "--size", 16, "--batch", 5, "--mean", "1,2,3", "--exif"]
    assert_same(list(stoker.Loader(data)), dump(tmp_path / "dump", photos, *flags))
    described = stoker.from_json(pipebench("describe", photos, "--recipe", "deit"))
    stages = [
        json.loads(each.to_json())["stages"][1:]
        for each in (described, stoker.from_recipe(photos, "deit"))
    ]
    assert stages[0] == stages[1]


def stage_names(dataset):
    return [stage["stage"] for stage in json.loads(dataset.to_json())["stages"]]


def test_no_keyword_of_a_recipe_is_lost(photos):
    usual = stage_names(stoker.from_recipe(photos, "train", exif=False, size=None, shuffle=True))
    bare = stage_names(stoker.from_recipe(photos, "train", flip=False, shuffle=False))
    assert set(usual) - set(bare) == {"random_flip", "shuffle"}
    listed = stoker.from_recipe(photos, "eval", mean=[1, 2, 3], std=np.ones(3), dtype=np.float16)
    spelled = stoker.from_recipe(photos, "eval", mean="1,2,3", std="1,1,1", dtype="f16")
    assert listed.to_json() == spelled.to_json()
    with pytest.raises(TypeError, match="give the Loader seed="):
        stoker.from_recipe(photos, "train", seed=1)
    with pytest.raises(TypeError, match="give the Loader memory_limit="):
        stoker.from_recipe(photos, "train", memory_limit=1)
    with pytest.raises(TypeError, match=r"call \.prefetch"):
        stoker.from_recipe(photos, "train", prefetch=3)
    with pytest.raises(TypeError, match="seek_index=True"):
        stoker.from_recipe(photos, "train", seek_file="index")
    with pytest.warns(stoker.DataWarning, match="no use for --max-length"):
        stoker.from_recipe(photos, "train", max_length=5)
    with pytest.raises(stoker.Error, match=r"^unknown flag --sise; did you mean --size\?$"):
        stoker.from_recipe(photos, "eval", sise=16)
    with pytest.raises(stoker.Error, match="from_path"):
        stoker.from_recipe("-", "train")


@pytest.fixture
def shard(photos, tmp_path):
    """Each record has two images, so it can be read only with named fields."""
    with tarfile.open(tmp_path / "shard.tar", "w") as archive:
        for number in range(3):
            archive.add(photos / f"cat/{number}.jpg", f"{number}.left.jpg")
            archive.add(photos / f"dog/{number}.jpg", f"{number}.right.jpg")
    return tmp_path / "shard.tar"


def test_a_recipe_takes_named_fields_and_inherits_them(shard):
    train = stoker.from_recipe(
        shard, "eval", size=8, fields=("image=right.jpg", "raw=left.jpg:bytes")
    )
    valid = stoker.from_recipe(shard, "eval", size=8, like=train)
    assert "raw_values" in valid.fields
    assert_same(list(stoker.Loader(valid)), list(stoker.Loader(train)))


def test_a_recipe_inherits_the_vocabulary(tmp_path):
    (tmp_path / "train.tsv").write_text("label\ttext\npos\tgood good film\nneg\tbad film good\n")
    (tmp_path / "valid.tsv").write_text("label\ttext\nneg\tbad film good\n")
    train = stoker.from_recipe(tmp_path / "train.tsv", "text", shuffle=False)
    valid = stoker.from_recipe(tmp_path / "valid.tsv", "text", like=train)
    assert column(stoker.Loader(valid), "tokens") == column(stoker.Loader(train), "tokens")[1:]
    with pytest.raises(stoker.Error, match="no vocabulary"):
        stoker.from_recipe(
            tmp_path / "valid.tsv", "text", like=stoker.from_path(tmp_path / "train.tsv")
        )


def test_a_recipe_keeps_the_secrets_of_a_url(shard, monkeypatch):
    class Signed(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            return super().send_head() if self.path.endswith("?key=1") else self.send_error(403)

        def log_message(self, *arguments):
            pass

    monkeypatch.chdir(shard.parent)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    flags = {"size": 8, "fields": ["image=left.jpg"]}
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Signed) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/shard.tar?key=1"
            far = stoker.from_recipe(url, "eval", **flags)
            batches = list(stoker.Loader(far))
        except stoker.Error as error:
            if "this build has no remote storage" in str(error):
                pytest.skip("the build has no remote storage")
            raise
        finally:
            server.shutdown()
    assert "key=1" not in far.to_json()
    assert_same(batches, list(stoker.Loader(stoker.from_recipe(shard, "eval", **flags))))


def test_a_url_in_a_path_object_is_refused():
    with pytest.raises(TypeError, match="give a URL as a str"):
        stoker.from_path(Path("s3://bucket/photos"))


def test_constants_for_pixels_up_to_one_are_warned_of(photos):
    pixels = stoker.from_path(photos).decode_image()
    unit = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
    with pytest.warns(stoker.DataWarning, match="multiply them by 255"):
        pixels.normalize(**unit)
    assert not pixels.normalize(mean=(0.5,) * 3, std=(255,) * 3).warnings
    assert not pixels.normalize(std=(255,) * 3).normalize(**unit).warnings


def test_the_whole_registry_has_signatures_docstrings_and_stubs():
    stubs = "".join(path.read_text() for path in Path(stoker.__file__).parent.glob("_s*.pyi"))
    stubbed = {node.name for node in ast.walk(ast.parse(stubs)) if hasattr(node, "returns")}
    entries = json.loads(pipebench("stages", "--json"))["stages"]
    assert len(entries) > 30
    for entry in entries:
        owner, name = stoker if entry["source"] else stoker.Dataset, entry["name"]
        function = getattr(owner, name, None) or getattr(owner, "from_" + name)
        assert function.__name__ in stubbed and entry["help"] in function.__doc__
        assert "..\n" not in function.__doc__
        names = [name.rstrip("_") for name in inspect.signature(function).parameters]
        names = [name for name in names if name not in ("self", "like")]
        assert names == [each["name"].replace("stddev", "std") for each in entry["parameters"]]


def test_defaults_are_those_of_pipeline_files(photos):
    data = stoker.from_path(photos).decode_image().resize("image", 8, 8).random_erase().batch(2)
    stages = [{"stage": "files", "paths": str(photos)}, {"stage": "decode_image"}]
    stages += [{"stage": "resize", "height": 8, "width": 8}, {"stage": "random_erase"}]
    text = json.dumps({"stoker_pipeline": 1, "stages": [*stages, {"stage": "batch", "size": 2}]})
    assert data.to_json() == stoker.from_json(text).to_json()


def test_a_dataset_survives_a_file_and_pickling(photos, tmp_path):
    data = training(photos, 16)
    (tmp_path / "p.json").write_text(data.to_json())
    for copy in (stoker.from_pipeline(tmp_path / "p.json"), pickle.loads(pickle.dumps(data))):
        assert_same(list(stoker.Loader(copy)), list(stoker.Loader(data)))


def test_a_dataset_tells_of_itself(photos):
    data = stoker.from_path(photos).decode_image()
    assert (len(data), data.classes, data.class_count) == (12, ["cat", "dog"], 2)
    assert data.fields["image"].shape == (None, None, 3)
    assert repr(data) == "<stoker.Dataset: 12 samples with image u8[?, ?, 3], label i64, index i64>"
    with pytest.raises(TypeError, match="never ends"):
        len(data.repeat())


def test_a_validation_set_is_read_like_the_training_set(tmp_path):
    (tmp_path / "train.csv").write_text("a,b,label\n1,2,ant\n3,4,bee\n")
    (tmp_path / "valid.csv").write_text("b,a,label\n6,5,bee\n")
    valid = stoker.from_path(tmp_path / "valid.csv", like=stoker.from_path(tmp_path / "train.csv"))
    assert (read(valid, "label"), read(valid, "data")) == ([1], [[5, 6]])


def test_text_is_tokenized_with_a_vocabulary_that_was_built():
    data = stoker.from_sequence(["b a b", "é b"], "text")
    vocab = data.build_vocab()
    assert vocab == ["<pad>", "<unk>", "b", "a", "é"]
    tokens = data.tokenize(vocab=vocab).pad_to_longest("tokens")
    assert read(tokens, "tokens") == [[2, 3, 2], [4, 2, 0]]


def test_arguments_may_be_numpys(rows):
    weights = np.zeros(50, np.float32)
    weights[8] = 1
    assert read(rows.sample_weighted(weights, np.int64(3))) == [8, 8, 8]
    for dtype in ("f16", np.float16, np.dtype("float16")):
        assert rows.cast("data", dtype).fields["data"].dtype == "f16"
    assert read(rows.pad_to("data", 4, value=-np.inf), "data")[0] == [0, 1, 2, -np.inf]
    assert sorted(read(rows.shuffle(2**64 - 1))) == list(range(50))


def test_errors_name_their_cause(rows, tmp_path):
    with pytest.raises(stoker.Error, match="^files: .*missing.csv") as raised:
        stoker.from_path(tmp_path / "missing.csv")
    assert (raised.value.status, raised.value.errno) == ("STK_E_IO", 2)
    assert pickle.loads(pickle.dumps(raised.value)).errno == 2
    with pytest.raises(stoker.Error, match='did you mean "drop"'):
        rows.batch(2, "dorp")
    with pytest.raises(TypeError, match="sise"):
        rows.batch(sise=2)
    with pytest.raises(stoker.Error, match="own code or data"):
        rows.to_json()


def test_a_warning_is_given_once_at_the_callers_line():
    pairs = stoker.from_arrays(a=np.ones((2, 8, 8, 3), np.uint8), b=np.ones((2, 8, 8), np.uint8))
    with pytest.warns(stoker.DataWarning, match="will not line up") as given:
        data = pairs.random_flip("a").random_flip("b").shuffle().batch(2)
    assert [str(each.message) for each in given] == data.warnings
    assert given[0].filename == __file__


def test_arrays_are_shared_and_kept_alive():
    values = np.zeros(4, np.int16)
    data = stoker.from_arrays({"x": values})
    values[2] = 7
    del values
    assert read(data, "x") == [0, 0, 7, 0]


@pytest.mark.parametrize("dtype", ["u1", "i1", ">i2", "u4", "u8", "f2", ">f8", "?"])
def test_arrays_of_any_type_and_order_arrive_as_they_are(dtype):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype).T[::2]
    (batch,) = stoker.Loader(stoker.from_arrays(x=values).batch(2))
    assert batch["x"].dtype == values.dtype.newbyteorder("=") and np.array_equal(batch["x"], values)


def test_wrong_arrays_are_refused():
    with pytest.raises(ValueError, match="equally many rows"):
        stoker.from_arrays(x=np.ones(3), y=np.ones(4))
    with pytest.raises(TypeError, match='"x" must be numbers'):
        stoker.from_arrays(x=np.array(["a", "b"]))


def test_a_csr_matrix_gives_csr_batches():
    parts = {"data": np.float32([5, 6, 7]), "indices": np.int32([1, 0, 2]), "indptr": [0, 1, 1, 3]}
    matrix = types.SimpleNamespace(format="csr", shape=(3, 4), tocsr=None, **parts)
    (batch,) = stoker.Loader(stoker.from_arrays(data=matrix, label=[4, 5, 6]).skip(1).batch(2))
    assert {name: array.tolist() for name, array in batch.items()} == {
        "data_values": [6, 7],
        "data_indices": [0, 2],
        "data_offsets": [0, 0, 2],
        "label": [5, 6],
        "index": [1, 2],
    }
    matrix.indptr = [0, 1, 1, 4]
    with pytest.raises(ValueError, match="beyond its values"):
        stoker.from_arrays(data=matrix)


def test_datasets_of_python_objects_can_be_joined():
    first, second = stoker.from_arrays(data=[1, 2]), stoker.from_sequence([3, 4])
    assert read(first.concat(second), "data") == [1, 2, 3, 4]
    assert read(first.zip(second.rename("data", "other")), "other") == [3, 4]
    assert sorted(read(stoker.mix([first, second], [1, 1]), "data")) == [1, 2, 3, 4]


def test_a_plugins_stages_can_be_named():
    for _ in range(2):
        stoker.load_plugin(os.environ["EXAMPLE_PLUGIN"])
    points = stoker.from_json('{"stoker_pipeline": 1, "stages": [{"stage": "points", "count": 9}]}')
    shaken = column(stoker.Loader(points.apply("shake", distance=0.1).batch(9)), "data")
    assert 0 < np.abs(np.subtract(shaken, read(points, "data"))).max() <= 0.1
    with pytest.raises(OSError, match="nowhere.so"):
        stoker.load_plugin("nowhere.so")
