"""Folders, archives and shards as published: the right result, or a warning whose flags give it."""

import gzip
import io
import os
import shlex
import struct
import zipfile
from unittest import mock

import tap
from harness import ProgramTest, tar_of, tfrecord_of, write_npy

SYNSETS = ["n00000010", "n00000020", "n00000030"]
SCENES = ["a/airfield", "a/alley", "a/apartment/outdoor", "b/bakery/shop", "b/beach"]


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members:
            archive.writestr(name + "/" * (content is None), content or b"")
    return buffer.getvalue()


def flat(batches):
    return [value for _, values in batches for value in values]


class Containers(ProgramTest):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        self.jpeg = (self.photos(2) / "dog/001.jpg").read_bytes()

    def put(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.mkdir()
        else:
            path.write_bytes(content)
        return name

    def images(self, names):
        return [(name, self.jpeg) for name in names]

    def unpacked(self, root, members):
        for name, content in members:
            self.put(f"{root}/{name}", content)
        return root

    def reads_zip(self):
        result = self.call("check", self.put("none.zip", zip_of([("a", b"")])), status=1)
        return "no libzip" not in result.stderr

    def need_zip(self):
        if not self.reads_zip():
            self.skipTest("this build has no libzip")

    def every_form(self, members):
        """A folder, and the archives that it may be packed to, with and without its own name."""
        wrapped = [(f"set/{name}", content) for name, content in members]
        dotted = [(".", None), *((f"./{name}", content) for name, content in members)]
        forms = [
            self.unpacked("set", members),
            self.put("dot.tar", tar_of(dotted)),  # as from `tar -C set .`
            self.put("dot.tar.gz", gzip.compress(tar_of(dotted))),
            self.put("bare.tar", tar_of(members)),
            self.put("set.tar", tar_of(wrapped)),
            self.put("set.tar.gz", gzip.compress(tar_of(wrapped))),
        ]
        return forms + [self.put("set.zip", zip_of(reversed(wrapped)))] * self.reads_zip()

    def labels(self, *arguments):
        """None if there are none. With --strict, a warning would fail."""
        fields = self.dump(*arguments, "--strict", "--no-shuffle", *self.smallest(arguments))
        return flat(fields["label"]) if "label" in fields else None

    def smallest(self, arguments):
        has_images = self.json("check", *arguments).get("width")
        return ("--recipe", "eval", "--size", 8) if has_images else ()

    def advice(self, *arguments):
        """The words at the end of the only warning."""
        (warning,) = self.json("check", *arguments)["warnings"]
        return shlex.split(warning.rsplit(", pass ", 1)[1])

    def refusal(self, *arguments):
        return self.call("check", *arguments, status=1).stderr

    def npy(self, descr, shape, payload):
        return write_npy(self.folder / "scratch", descr, shape, payload).read_bytes()


class Levels(Containers):
    def test_clean_sets_raise_no_warning(self):
        members = self.images(["cat/1.jpg", "cat/2.jpg", "cat/more/3.jpg", "dog/1.jpg"])
        members += [("README.txt", b"pets"), ("classes.txt", b"cat\ndog"), ("dog/1.txt", b"a dog")]
        for source in self.every_form(members):
            self.assertEqual(self.labels(source), [0, 0, 0, 1], source)

    def test_captions_are_no_list_of_labels(self):
        members = self.images(["1.jpg", "2.jpg"]) + [("1.txt", b"one"), ("2.txt", b"two")]
        for source in self.every_form(members):
            self.assertIsNone(self.labels(source), source)

    def test_classes_under_letters(self):
        for source in self.every_form(self.images(f"{scene}/0.jpg" for scene in SCENES)):
            self.assertEqual(self.labels(source, *self.advice(source)), [0, 1, 2, 3, 4], source)
            self.assertEqual(self.labels(source, "--class-level", "top"), [0, 0, 0, 1, 1])
            self.assertEqual(self.labels(source, "--class-level", 1), [0, 1, 3, 4, 2])

    def test_a_folder_around_the_classes_is_none_of_them(self):
        for source in self.every_form(self.images(["pets/cat/0.jpg", "pets/dog/0.jpg"])):
            self.assertEqual(self.labels(source), [0, 1], source)
        old_map = self.text_file("map", "other\npets\n")
        self.assertEqual(self.labels("set", "--classes", old_map), [1, 1])

    def assert_one_folder_is_advised(self, members, labels):
        for source in self.every_form(members):
            advice = self.advice(source)
            arguments = advice if source == "set" else [source, *advice]
            self.assertEqual(self.labels(*arguments), labels, source)

    def test_splits_are_no_classes(self):
        names = ["test/cat/0.jpg", "train/cat/0.jpg", "train/dog/0.jpg", "train/dog/1.jpg"]
        self.assert_one_folder_is_advised(self.images(names), [0, 1, 1])

    def test_the_root_of_voc(self):
        members = self.images(["JPEGImages/0.jpg", "SegmentationClass/0.png"])
        self.assert_one_folder_is_advised([("Annotations/0.xml", b"<a/>"), *members], None)

    def test_an_empty_class_keeps_its_number(self):
        members = [("ant", None), *self.images(["cat/0.jpg", "dog/0.jpg"])]
        for source in self.every_form(members):
            flags = self.advice(source) if ".tar" in source else []
            self.assertEqual(self.labels(source, *flags), [1, 2], source)

    def test_most_images_lie_in_no_class(self):
        for source in self.every_form(self.images(["0.jpg", "1.jpg", "2.jpg", "old/3.jpg"])):
            other = None if source == "set" else [0]
            self.assertEqual(self.labels(source, *self.advice(source)), other, source)

    def test_wrong_levels_are_refused(self):
        self.assertIn("no folder at that class_level", self.refusal("photos", "--class-level", 2))
        labelled = self.put("a.tar", tar_of([("cat/0.jpg", self.jpeg), ("cat/0.cls", b"0")]))
        self.assertIn("does not apply", self.refusal(labelled, "--class-level", "top"))
        self.assertIn("top, path, archive, none", self.refusal("photos", "--class-level", "deep"))


class Downloads(Containers):
    def class_tars(self, names=SYNSETS):
        return [(f"{s}.tar", tar_of(self.images(f"{s}_{i}.JPEG" for i in (0, 1)))) for s in names]

    def test_imagenet(self):
        inner = self.class_tars()
        sources = [
            self.put("ILSVRC2012_img_train.tar", tar_of(inner)),
            self.put("whole.tar.gz", gzip.compress(tar_of((f"all/{n}", b) for n, b in inner))),
            self.unpacked("train", inner),
            self.unpacked("zipped", [(n + ".gz", gzip.compress(b)) for n, b in inner]),
        ]
        for source in sources:
            for _ in range(2):
                labels = self.labels(source, "--index-cache", "indexes")
                self.assertEqual(labels, [0, 0, 1, 1, 2, 2], source)
        self.assertEqual(len(self.dump(sources[0], "--balance", "--size", 8)["label"][0][1]), 6)
        self.assertIsNone(self.labels("train", "--class-level", "none"))
        self.assertEqual(self.json("check", sources[0], "--data-key", "tar")["samples"], 3)

    def test_a_cut_inner_tar_loses_only_its_own_rest(self):
        inner = self.class_tars()
        inner[1] = (inner[1][0], inner[1][1][: len(self.jpeg) + 2048])
        report = self.json("check", self.put("cut.tar", tar_of(inner)), status=1)
        (bad,) = report["bad"]
        self.assertIn("n00000020.tar is truncated", bad["cause"])
        fields = self.dump("cut.tar", "--on-bad", "skip", "--no-shuffle", "--size", 8)
        self.assertEqual(flat(fields["label"]), [0, 0, 1, 2, 2])

    def test_other_tars_are_classes_on_request(self):
        self.unpacked("pets", self.class_tars(["cat", "dog"]))
        self.assertIn("--class-level archive", self.refusal("pets"))
        self.assertEqual(self.labels("pets", "--class-level", "archive"), [0, 0, 1, 1])
        self.unpacked("numbered", self.class_tars(["c0", "c1"]))
        self.assertEqual(self.labels("numbered", *self.advice("numbered")), [0, 0, 1, 1])

    def test_tiny_imagenet(self):
        for synset in SYNSETS:
            self.put(f"train/{synset}/images/{synset}_0.JPEG", self.jpeg)
            self.put(f"train/{synset}/{synset}_boxes.txt", b"0 0 1 1")
        self.unpacked("val/images", self.images(f"val_{i}.JPEG" for i in range(4)))
        rows = "".join(f"val_{i}.JPEG\t{SYNSETS[2 - i % 2]}\t0\t1\t33\t63\n" for i in range(4))
        self.put("val/val_annotations.txt", rows.encode())
        self.assertEqual(self.labels("train", "--save-classes", "map.txt"), [0, 1, 2])
        advice = self.advice("val")
        self.assertEqual(advice, ["val/val_annotations.txt", "--root", "val/images"])
        self.assertEqual(self.labels(*advice, "--classes", "map.txt"), [2, 1, 2, 1])

    def test_what_is_not_delivered_is_listed(self):
        members = [("0.jpg", self.jpeg), ("0.txt", b"a photo"), ("0.json", b"{}"), ("0.cls", b"0")]
        source = self.put("0.tar", tar_of(members))
        self.assertEqual(self.json("check", source, "--strict")["unused_keys"], ["txt", "json"])
        flags = ("--field", "image=jpg", "--field", "text=txt")
        self.assertEqual(self.json("check", source, *flags)["unused_keys"], ["json", "cls"])
        source = self.put("0.tfrecord", tfrecord_of([{"id": b"x", "image": self.jpeg, "label": 0}]))
        self.assertEqual(self.json("check", source, "--strict")["unused_keys"], ["id"])

    def test_cifar_must_be_unpacked(self):
        members = [("cifar-10-batches-bin/data_batch_1.bin", bytes(3073))]
        self.assertIn("unpack", self.refusal(self.put("c.tgz", gzip.compress(tar_of(members)))))


class Forms(Containers):
    def test_arrays_in_a_tar(self):
        members = []
        for n in range(2):
            members += [(f"{n}.npy", self.npy("<f4", (2,), struct.pack("<2f", n, 0.5)))]
            members += [(f"{n}.class", b"%d" % n)]
        for source in (
            self.put("a.tar", tar_of(members)),
            self.put("a.tgz", gzip.compress(tar_of(members))),
        ):
            fields = self.dump(source, *self.advice(source), "--strict", "--no-shuffle")
            self.assertEqual(fields["data"], [((2, 2), [0, 0.5, 1, 0.5])])
            self.assertEqual(flat(fields["label"]), [0, 1])

    def test_float_pixels_as_bytes(self):
        values = [number / 2 for number in range(6)]
        row = {"image_raw": struct.pack("<6f", *values), "height": 1, "width": 2, "label": 0}
        for sizes in ({"depth": 3}, {}):
            source = self.put("f.tfrecord", tfrecord_of([row | sizes]))
            fields = self.dump(source, *self.advice(source), "--strict")
            self.assertEqual(fields["data"], [((1, 1, 2, 3), values)])
        self.assertEqual(
            flat(self.dump(source, "--field", "x=image_raw:f32le")["x_values"]), values
        )
        wrong = self.call("check", source, "--field", "x=image_raw:f32le[5]", status=1)
        self.assertIn("24 bytes do not fit f32le[5]", wrong.stdout)
        for shape in ("[0]", "[2,]", "[2", "[1,1,1,1,1,1,1,1,1]", "["):
            self.assertIn(
                "a shape is", self.refusal(source, "--field", f"x=image_raw:f32le{shape}")
            )

    def test_a_text_among_other_members(self):
        source = self.put("a.tar", tar_of([("1.wav", b"1"), ("2.wav", b"2"), ("names.txt", b"x")]))
        self.assertEqual(self.json("check", source, *self.advice(source), "--strict")["samples"], 2)

    def test_keys_that_repeat(self):
        for order in (1, -1):
            members = []
            for n in range(6):
                members += [(f"{n % 2}.bin", bytes([n])), (f"{n % 2}.cls", b"%d" % n)][::order]
            source = self.put("merged.tar", tar_of(members))
            for flags in ((), ("--field", "data=bin", "--field", "label=cls")):
                fields = self.dump(source, *flags, "--no-shuffle")
                data = fields.get("data") or fields["data_values"]
                self.assertEqual((flat(data), flat(fields["label"])), (list(range(6)),) * 2)

    def test_a_repeated_member_among_scattered_keys_is_one_bad_sample(self):
        members = [(f"{n}.{kind}", b"1") for kind in ("bin", "cls") for n in range(4)]
        report = self.json("check", self.put("a.tar", tar_of([*members, members[0]])), status=1)
        self.assertEqual([bad["origin"] for bad in report["bad"]], ["a.tar, member 0.bin"])


class Zip(Containers):
    def setUp(self):
        super().setUp()
        self.need_zip()

    def test_it_gives_the_bytes_of_its_folder(self):
        photos = self.photos(6)
        members = [(str(p.relative_to(photos)), p.read_bytes()) for p in photos.glob("*/*")]
        members += [("__MACOSX/cat/._0.jpg", b"x"), ("cat/.hidden.jpg", b"x")]
        expected = self.dump(photos, "--size", 8, "--seed", 3)
        for method, slash in ((zipfile.ZIP_STORED, "/"), (zipfile.ZIP_DEFLATED, "\\")):
            renamed = [(name.replace("/", slash), content) for name, content in members]
            source = self.put("a.zip", zip_of(renamed, method))
            self.assertEqual(self.dump(source, "--size", 8, "--seed", 3), expected)

    def test_zip64(self):
        """With this limit, sizes and offsets are stored as in an archive of over 4 GiB."""
        with mock.patch("zipfile.ZIP64_LIMIT", 1):
            content = zip_of(self.images(["cat/0.jpg", "dog/0.jpg"]))
        self.assertIn(b"PK\6\6", content)
        self.assertEqual(self.labels(self.put("a.zip", content)), [0, 1])

    def test_damage_is_named(self):
        members = self.images(["cat/0.jpg", "dog/0.jpg"])
        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            content = bytearray(zip_of(members, method))
            self.assertIn("unfinished download", self.refusal(self.put("cut.zip", content[:-30])))
            content[200] ^= 1
            (bad,) = self.json("check", self.put("a.zip", content), status=1)["bad"]
            self.assertEqual(bad["origin"], "a.zip, member cat/0.jpg")
            self.assertRegex(bad["cause"], "checksum|compressed data")
        self.assertIn("Deflate", self.refusal(self.put("a.zip", zip_of(members, zipfile.ZIP_LZMA))))
        self.assertIn("unpack it", self.refusal(self.put("a.zip", zip_of([("t.csv", b"1,2")]))))

    def npz(self, method=zipfile.ZIP_STORED, **arrays):
        return self.put("a.npz", zip_of([(f"{k}.npy", v) for k, v in arrays.items()], method))

    def test_npz(self):
        rows = self.npy("<f4", (2, 2), struct.pack("<4f", 1, 2, 3, 4))
        labels = self.npy("<i8", (2,), struct.pack("<2q", 1, 0))
        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            fields = self.dump(self.npz(method, y=labels, x=rows), "--no-shuffle", "--strict")
            self.assertEqual((flat(fields["data"]), flat(fields["label"])), ([1, 2, 3, 4], [1, 0]))
        source = self.npz(x_train=rows, y_train=labels, x_test=rows, y_test=labels)
        self.assertRegex(
            self.refusal(source), "--data-key x_train.*x_test, x_train, y_test, y_train"
        )
        self.assertEqual(self.labels(source, "--data-key", "x_train"), [1, 0])
        unnamed = (self.npz(arr_0=rows, arr_1=labels), "--data-key", "arr_0")
        self.assertEqual(self.json("check", *unnamed)["unused_keys"], ["arr_1"])
        self.assertEqual(self.labels(*unnamed, *self.advice(*unnamed)), [1, 0])
        self.assertIn("cut short", self.refusal(self.npz(x=rows[:-1])))
        self.assertIn(
            "a label for each", self.refusal(self.npz(x=rows, y=self.npy("|u1", (1,), b"1")))
        )


class ShuffledShards(Containers):
    SIZES = (9, 5, 1, 8)
    COUNT = sum(SIZES)

    def setUp(self):
        super().setUp()
        numbers = iter(range(self.COUNT))
        for shard, size in enumerate(self.SIZES):
            rows = [{"data": bytes([next(numbers), 0]), "label": shard} for _ in range(size)]
            members = []
            for key, row in enumerate(rows):
                members += [(f"{key}.bin", row["data"]), (f"{key}.cls", b"%d" % shard)]
            self.put(f"tar/{shard}.tar.gz", gzip.compress(tar_of(members)))
            self.put(f"tfrecord/{shard}.gz", gzip.compress(tfrecord_of(rows)))

    def read(self, source, *flags):
        """The records' numbers, which must be those that they hold, or -1 for padding."""
        fields = self.dump(source, "--shuffle-shards", "--batch", 1, "--strict", *flags)
        numbers = flat(fields["index"])
        for number, (_, data) in zip(numbers, fields["data"], strict=True):
            self.assertTrue(number < 0 or data[0] == number)
        return numbers

    def test_sorted_shards_are_warned_of(self):
        self.assertEqual(self.advice("tar"), ["--shuffle-shards"])
        self.assertEqual(self.advice("tfrecord"), ["--shuffle-shards"])
        named = ("--field", "x=bin", "--field", "label=cls")
        self.assertEqual(self.advice("tar", *named), ["--shuffle-shards"])
        for shard in range(2):
            rows = [{"data": b"xx", "label": number % 3} for number in range(30)]
            self.put(f"mixed/{shard}.gz", gzip.compress(tfrecord_of(rows)))
        self.call("check", "mixed", "--strict")

    def test_the_order_follows_seed_and_epoch(self):
        flags = ("--no-shuffle", "--epochs", 2, "--index-cache", "indexes")
        orders = [self.read("tar", "--seed", seed, *flags) for seed in (1, 2)]
        epochs = [
            order[start : start + self.COUNT] for order in orders for start in (0, self.COUNT)
        ]
        for epoch in epochs:
            self.assertEqual(sorted(epoch), list(range(self.COUNT)))
        # A seed keeps its meaning.
        starts = [
            [(0, 9, 14, 15).index(n) for n in epoch if n in (0, 9, 14, 15)] for epoch in epochs
        ]
        self.assertEqual(starts, [[1, 0, 3, 2], [0, 3, 1, 2], [2, 0, 3, 1], [0, 3, 1, 2]])
        self.assertEqual(self.read("tar", "--seed", 1, "--threads", 3, *flags), orders[0])

    def test_ranks_take_equal_steps_and_each_record_once(self):
        for tail, length, kept in (("pad", 6, self.COUNT), ("drop", 5, 20)):
            parts = [
                self.read("tfrecord", "--shard", f"{rank}/4", "--tail", tail) for rank in range(4)
            ]
            self.assertEqual({len(part) for part in parts}, {length})
            numbers = [number for part in parts for number in part if number >= 0]
            self.assertEqual((len(numbers), len(set(numbers))), (kept, kept))
            self.assertEqual(parts[3][-1] < 0, tail == "pad")

    def test_a_rank_reads_one_stretch(self):
        parts = [self.read("tar", "--no-shuffle", "--shard", f"{r}/2") for r in (0, 1)]
        self.assertEqual(parts[0] + parts[1], [*self.read("tar", "--no-shuffle"), -1])

    def test_it_resumes(self):
        flags = ("--shard", "1/2", "--shuffle-window", 4, "--epochs", 2, "--seed", 5)
        whole = self.read("tar", *flags)
        for steps in (1, 6, 11, 12, 17):
            head = self.read("tar", *flags, "--steps", steps, "--save-state", "state")
            self.assertEqual(head + self.read("tar", *flags, "--load-state", "state"), whole)
        self.call("run", "tar", "--batch", 1, *flags, "--load-state", "state", status=1)

    def test_damage_counts_as_records(self):
        content = (self.folder / "tar/0.tar.gz").read_bytes()
        self.put("tar/1.tar.gz", content[:12] + bytes(40))
        self.put("tar/3.tar.gz", content[:-30])
        plain, shuffled = (
            self.json("check", "tar", *f, status=1) for f in ((), ("--shuffle-shards",))
        )
        self.assertEqual(plain["samples"], shuffled["samples"])
        self.assertCountEqual(plain["bad"], shuffled["bad"])


if __name__ == "__main__":
    tap.main()
