"""What labels mean, and the warnings of guesses that have a rival, whose flags must work."""

import gzip
import io
import json
import os
import re
import shlex
import struct
import tarfile
import unittest

import tap
from harness import ProgramTest, write_npy

ROWS = range(24)
ONE_PIXEL_BMP = b"BM" + struct.pack("<IIIIiiHH28x", 58, 0, 54, 40, 1, 1, 1, 24)
NUMBERED = ("table", "text", "libsvm", "list", "npy", "tar", "tar.gz", "tfrecord", "lmdb")


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def tfrecord(labels):
    records = b""
    for label in labels:
        features = {
            b"text": nested(1, nested(1, b"a b")),
            b"label": nested(3, nested(1, varint(label))),
        }
        entries = (nested(1, nested(1, key) + nested(2, value)) for key, value in features.items())
        example = nested(1, b"".join(entries))
        size = struct.pack("<Q", len(example))
        records += size + checksum(size) + example + checksum(example)
    return records


def tar(labels):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for index, label in enumerate(labels):
            for extension, content in (("bin", b"x"), ("cls", b"%d" % label)):
                member = tarfile.TarInfo(f"{index}.{extension}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def database(labels):
    """An LMDB 0.9 file of two meta pages and one leaf, with a Datum of one pixel for each label."""
    page = 4096
    leaf, places = b"", []
    for index, label in enumerate(labels):
        datum = b"\x08\x01\x10\x01\x18\x01" + nested(4, b"x") + b"\x28" + varint(label)
        node = struct.pack("<IHH", len(datum), 0, 4) + b"%04d" % index + datum
        leaf = node + bytes(len(node) % 2) + leaf
        places.append(page - len(leaf))
    pointers = struct.pack(f"<{len(places)}H", *places)
    start = struct.pack("<QHHHH", 2, 0, 2, 16 + len(pointers), places[-1]) + pointers
    free = struct.pack("<IHH4Qq", page, 8, 0, 0, 0, 0, 0, -1)
    main = struct.pack("<IHH4Qq", 0, 0, 1, 0, 1, 0, len(labels), 2)
    meta = struct.pack("<IIQQ", 0xBEEFC0DE, 1, 0, 1 << 20) + free + main + struct.pack("<QQ", 2, 1)
    metas = (struct.pack("<QHHHH", number, 0, 8, 0, 0) + meta for number in range(2))
    return (
        b"".join(each.ljust(page, b"\0") for each in metas)
        + start.ljust(page - len(leaf), b"\0")
        + leaf
    )


class LabelTest(ProgramTest):
    def lines(self, name, lines):
        return self.text_file(name, "".join(f"{line}\n" for line in lines))

    def images(self, names):
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(ONE_PIXEL_BMP)
        return names

    def values(self, *arguments, field="label"):
        """None if there is no such field."""
        batches = self.dump(*arguments, "--no-shuffle", "--recipe", "plain").get(field)
        return batches and batches[0][1]

    def warnings(self, *arguments):
        described = self.json("describe", *arguments, "--on-bad", "skip")
        return [each for each in described["warnings"] if not each.startswith("skipped")]

    def rival(self, *arguments):
        """The arguments with the flags of their only warning, which --strict refuses."""
        (warning,) = self.warnings(*arguments)
        self.assertIn(warning, self.call("describe", *arguments, "--strict", status=1).stderr)
        return [*arguments, *shlex.split(warning.rsplit(", pass ", 1)[1])]


class Numbers(LabelTest):
    def each_format(self, labels, kinds=NUMBERED):
        self.images(["a.jpg"])
        texts = {
            "table": ["size,label", *(f"0.5,{label}" for label in labels)],
            "text": [f"{label}\ta fine film" for label in labels],
            "libsvm": [f"{label} 1:0.5" for label in labels],
            "list": [f"a.jpg {label}" for label in labels],
        }
        makers = {
            "tar": tar,
            "tar.gz": lambda each: gzip.compress(tar(each)),
            "tfrecord": tfrecord,
            "lmdb": database,
        }
        for kind in kinds:
            path = self.folder / f"data.{kind}"
            if kind in texts:
                self.lines(path.name, texts[kind])
            elif kind in makers:
                path.write_bytes(makers[kind](labels))
            else:
                count = len(labels)
                write_npy(path, "<f4", (count, 1), bytes(4 * count))
                write_npy(
                    self.folder / "labels.npy", "<i8", (count,), struct.pack(f"<{count}q", *labels)
                )
            yield path

    def test_minus_one_among_classes_is_a_bad_sample(self):
        for labels in ([-1, 0, 1, 2, 0], [0, 1, 2, 0, -1]):
            for path in self.each_format(labels):
                with self.subTest(path.name, labels=labels):
                    self.assertEqual(self.values(path, "--on-bad", "skip"), [0, 1, 2, 0])
                    (bad,) = self.json("check", path, status=1)["bad"]
                    self.assertIn("--minus-one class", bad["cause"])
                    shifted = [label + 1 for label in labels]
                    self.assertEqual(self.values(*self.rival(path), "--strict"), shifted)

    def test_a_class_map_decides_what_minus_one_is(self):
        lacking, listing = self.lines("a", [1, 0]), self.lines("b", [-1, 0, 1])
        for path in self.each_format([0, -1, 1]):
            with self.subTest(path.name):
                skips = ("--on-bad", "skip", "--strict")
                self.assertEqual(self.values(path, "--classes", lacking, *skips), [1, 0])
                self.assertEqual(self.values(path, "--classes", listing, *skips), [1, 0, 2])

    def test_a_split_of_only_minus_one_has_no_labels(self):
        for path in self.each_format([-1, -1, -1]):
            with self.subTest(path.name):
                self.assertIsNone(self.values(path))
                self.assertEqual(self.values(*self.rival(path)), [0, 0, 0])

    def test_signs_and_scales_keep_their_meaning(self):
        for labels, expected in (([1, -1, 1], [1, 0, 1]), ([1, -1, 0], [2, 0, 1])):
            for path in self.each_format(labels):
                with self.subTest(path.name, labels=labels):
                    self.assertEqual(self.values(path, "--strict"), expected)
        for path in self.each_format([1, -1, 0]):
            told = ("--minus-one", "unlabelled", "--on-bad", "skip", "--strict")
            self.assertEqual(self.values(path, *told), [1, 0])

    def test_minus_one_does_not_turn_many_classes_into_targets(self):
        (path,) = self.each_format([*range(40), -1], ["table"])
        self.assertEqual(self.values(path, "--on-bad", "skip"), list(range(40)))
        self.assertEqual(self.json("check", path, status=1)["classes"], 40)

    def test_minus_one_among_names(self):
        path = self.lines("a.csv", ["size,label", *(f"0.5,{name}" for name in ("cat", -1, "dog"))])
        self.assertEqual(self.values(path), [1, 0, 2])
        self.assertEqual(self.values(*self.rival(path), "--on-bad", "skip"), [0, 1])

    def test_labels_from_one_and_places(self):
        names = self.lines("names", ["zebra", "ant", "cat", "dog"])
        for path in self.each_format([3, 1, 3]):
            with self.subTest(path.name):
                self.assertEqual(self.values(path, "--strict"), [3, 1, 3])
                has_note = "--labels-from-one" in str(self.json("describe", path)["notes"])
                self.assertEqual(has_note, path.suffix not in (".gz", ".lmdb"))
                self.assertEqual(self.values(path, "--labels-from-one"), [2, 0, 2])
                refusal = self.call("check", path, "--classes", names, status=1)
                self.assertIn("--labels-as-places", refusal.stderr + refusal.stdout)
                self.assertEqual(
                    self.values(path, "--classes", names, "--labels-as-places"), [3, 1, 3]
                )
                self.assertEqual(
                    self.values(path, "--classes", names, "--labels-from-one"), [2, 0, 2]
                )
        for path in self.each_format([0, 1]):
            self.assertIn("from 1", self.call("check", path, "--labels-from-one", status=1).stderr)

    def test_angles_may_be_targets(self):
        angles = [-30, 25, 0, -5]
        for path in self.each_format(angles, ["table", "text", "libsvm", "list", "npy"]):
            with self.subTest(path.name):
                self.assertEqual(self.values(path), [0, 3, 2, 1])
                self.assertEqual(self.values(*self.rival(path), "--strict"), angles)

    @unittest.skipUnless("STOKER_TRAIN" in os.environ, "the engine is not built")
    def test_the_trainer_keeps_the_meaning(self):
        def train(*arguments, **options):
            return self.call(*arguments, program="STOKER_TRAIN", **options)

        small = ("--model", "mlp", "--size", 4, "--epochs", 1)
        valid = self.lines("val.txt", ["photos/dog/001.jpg 1", "photos/cat/000.jpg 0"])
        fit = ("fit", self.photos(2), "--valid", valid, *small)
        self.assertIn("--labels-as-places", train(*fit, status=1).stderr)
        train(*fit, "--labels-as-places", "--strict", "--checkpoint", self.folder / "places")
        train("eval", valid, "--weights", self.folder / "places")

        rows = [f"photos/cat/000.jpg,{row % 2},{row // 2}" for row in range(4)]
        fit = ("fit", self.folder / "photos", "--valid", self.lines("val.csv", ["path,a,b", *rows]))
        self.assertIn("--label-column a", train(*fit, *small, "--labels-as-places").stderr)

        (path,) = self.each_format([0, 1, 2, -1], ["table"])
        fit = ("fit", path, "--model", "mlp", "--checkpoint", self.folder / "run")
        self.assertIn("--minus-one", train(*fit, "--on-bad", "skip", "--strict", status=1).stderr)
        train(*fit, "--minus-one", "class", "--epochs", 1)
        train(*fit, "--resume", "--epochs", 2, "--strict")


class Columns(LabelTest):
    def setUp(self):
        super().setUp()
        self.names = self.images([f"{row}.jpg" for row in ROWS])
        self.classes = [row % 3 for row in ROWS]

    def sheet(self, header, row_of):
        return self.lines("a.csv", [header] * bool(header) + [row_of(row) for row in ROWS])

    def test_another_column_could_be_the_label(self):
        for header, row_of in [
            ("path,kind,split", lambda i: f"{i}.jpg,{i % 3},{'train' if i < 20 else 'val'}"),
            ("id,file,y,fold,place", lambda i: f"{i},{i}.jpg,{i % 3},{i // 9},{i % 2}"),
            ("a,it's a $(b),c", lambda i: f"0.{i},{i % 3},{i % 2}"),
            ("text,category,class", lambda i: f"a fine film,{i % 3},{i % 2}"),
            ("", lambda i: f"{i}.jpg,{i % 3},{i % 2}"),
        ]:
            with self.subTest(header):
                path = self.sheet(header, row_of)
                self.assertNotEqual(self.values(path), self.classes)
                self.assertEqual(self.values(*self.rival(path), "--strict"), self.classes)
                confirming = re.search(r"as (--.*) would confirm", self.warnings(path)[0])[1]
                self.assertEqual(
                    self.values(path, *shlex.split(confirming), "--strict"), self.values(path)
                )

    def test_clean_sheets_raise_no_warning(self):
        for header, row_of in [
            ("size,fold,kind", lambda i: f"0.{i},{i // 12},{i % 3}"),
            ("id,rooms,size,label", lambda i: f"{i + 50},{i % 2},0.{i},{i % 3}"),
            ("", lambda i: f"{i % 5},{i % 7},{i % 2},{i % 3}"),
            ("", lambda i: f"{i}.jpg\tn0{i % 3}\t{i % 5}\t{i % 7}\t{40 + i}\t{60 - i}"),
        ]:
            with self.subTest(row_of(1)):
                self.assertEqual(self.values(self.sheet(header, row_of), "--strict"), self.classes)

    def test_a_split_is_no_label(self):
        path = self.sheet("path,split", lambda i: f"{i}.jpg,{'train' if i < 20 else 'val'}")
        self.assertIsNone(self.values(*self.rival(path), "--strict"))

    def test_one_hot_columns(self):
        def hot(row):
            return "".join(f",{int(row % 3 == column)}" for column in range(3))

        for header, sample in (
            ("file,fox,cat,dog", "{}.jpg"),
            ("a,b,fox,cat,dog", "0.{},1"),
            ("", "{}.jpg"),
        ):
            with self.subTest(header):
                path = self.sheet(header, lambda i, sample=sample: sample.format(i) + hot(i))
                self.assertEqual(self.values(*self.rival(path), "--strict"), self.classes)
        path = self.lines("b.csv", ["a,fox,cat", "1.5,0,1", "1.5,1,1", "1.5,0,0", "1.5,2,0"])
        report = self.json("check", path, "--field", "label=fox..cat", status=1)
        self.assertEqual([each["name"] for each in report["class_counts"]], ["fox", "cat"])
        for bad, cause in zip(
            report["bad"], ("2 of its", "0 of its", "neither 0 nor 1"), strict=True
        ):
            self.assertIn(cause, bad["cause"])

    def test_masks_and_joined_classes(self):
        for header, form in (
            ("image,label", "{0}.jpg,{0}.png"),
            ("id,a,b", "{0},{0}.jpg,{0}.png"),
            ("", "{0}.jpg {0}.png"),
        ):
            arguments = self.rival(self.sheet(header, form.format))
            self.assertEqual([each.split("=")[0] for each in arguments[2::2]], ["image", "mask"])
        for header, mark in (("image,tags", ","), ("", " ")):
            path = self.sheet(header, lambda i, mark=mark: f"{i}.jpg{mark}{('a|b', 'b')[i % 2]}")
            self.assertEqual(self.values(*self.rival(path), "--strict"), [1, 1, 0, 1] * 12)

    def test_codes_dates_and_counters(self):
        path = self.sheet(
            "index,code,joined,größe,label",
            lambda i: f"{i + 50},{1000 + 37 * i}-QXZ,2021-03-{i + 1:02},{i / 4},{i / 2}",
        )
        path.write_bytes(path.read_text().encode("cp1252"))
        self.assertEqual(self.json("check", path)["unused_keys"], ["code", "joined"])
        arguments = self.rival(path)
        self.assertEqual(
            self.dump(*arguments, "--no-shuffle")["data"], [((24, 1), [i / 4 for i in ROWS])]
        )
        self.assertEqual(self.values(*arguments, "--strict"), [i / 2 for i in ROWS])
        self.assertRegex(
            self.call("check", *arguments).stdout, r"unused +index\n +code\n +joined\n"
        )

    def test_numbers_in_one_cell(self):
        for form in ("{}", '"[{}]"'):
            mark = " " if form == "{}" else ", "
            cells = [form.format(mark.join(map(str, range(row, row + 9)))) for row in (1, 2, 3)]
            rows = ["0,1 2 3,0.5", *(f"1,{cell},0.5" for cell in cells)]
            path = self.lines("a.csv", ["label,pixels,size", *rows])
            expected = [value for row in (1, 2, 3) for value in (*range(row, row + 9), 0.5)]
            self.assertEqual(self.values(path, "--on-bad", "skip", field="data"), expected)
            self.assertIn("holds 3 numbers, but 9", self.call("check", path, status=1).stdout)

    def test_a_long_table_is_read_to_its_end(self):
        rows = [f"{row / 8},2021-03-04,{row % 7 - 3},{row + 0.5}" for row in range(6000)]
        rows[5000] = "1.2.3,2021-03-04,1,0.5"
        rows[5001] = "1.5,2021-03-04,1,high"
        path = self.lines("a.csv", ["a,day,b,target", *rows])
        fields = self.dump(path, "--no-shuffle", "--on-bad", "skip", "--batch", 6000, "--strict")
        sound = [row for row in range(6000) if row not in (5000, 5001)]
        self.assertEqual(
            fields["data"][0][1], [value for row in sound for value in (row / 8, row % 7 - 3)]
        )
        self.assertEqual(fields["label"][0][1], [row + 0.5 for row in sound])

    def test_forms_of_names(self):
        self.images(["set/a/1.jpg", "set/a/2.JPEG", "set/3 a/4.jpg"])
        for first, second in [
            ("/a/1.jpg", "/a/2.JPEG"),
            ("a/1", "a/2"),
            ("1 a/1.jpg", "2 a/2.JPEG"),
            ("3 a/4.jpg", "a/1.jpg"),
            (self.folder / "set/a/1.jpg", self.folder / "0.jpg"),
        ]:
            with self.subTest(first):
                path = self.lines("a.txt", [f"{first} 2", f"{second} 0"])
                self.assertEqual(
                    self.values(path, "--root", self.folder / "set", "--strict"), [2, 0]
                )
        path = self.lines("a.txt", ["gone 1", "/a/1 2", "/a/2 0"])
        fields = ("--root", self.folder / "set", "--on-bad", "skip", "--format", "list")
        self.assertEqual(self.values(path, *fields), [2, 0])

    def test_a_number_before_a_name_may_be_a_label(self):
        path = self.sheet("", lambda i: f"{i % 3} {i}.jpg")
        self.assertEqual(self.values(*self.rival(path), "--strict"), self.classes)

    def test_ids_may_name_images(self):
        self.images([f"b/x{row}.png" for row in ROWS])
        beside = self.sheet("image,level", lambda i: f"{i},{i % 3}")
        beneath = self.lines("b.csv", ["id,label", *(f"x{i},{i % 3}" for i in ROWS)])
        for path in (beside, beneath):
            self.assertEqual(self.json("check", *self.rival(path), "--strict")["format"], "list")
            self.assertEqual(self.values(*self.rival(path)), self.classes)

    def test_scores_in_a_list(self):
        self.assertEqual(
            self.values(self.sheet("", lambda i: f"{i}.jpg {i + 0.5}")), [i + 0.5 for i in ROWS]
        )
        path = self.sheet("", lambda i: f"{i}.jpg {i / 2:g}")
        self.assertIn("pass --label-dtype f32", self.call("check", path, status=1).stdout)
        self.assertEqual(self.values(path, "--label-dtype", "f32"), [i / 2 for i in ROWS])

    def test_strict_in_a_pipeline_file_and_for_other_warnings(self):
        path = self.sheet("a,b,c", lambda i: f"0.{i},{i % 3},{i % 2}")
        described = json.loads(self.call("describe", path).stdout)
        lenient = self.text_file("lenient.json", json.dumps(described))
        described["stages"][0]["strict"] = True
        strict = self.text_file("strict.json", json.dumps(described))
        self.call("run", "--pipeline", lenient, "--steps", 1)
        for arguments in ((strict,), (lenient, "--strict")):
            refusal = self.call("run", "--steps", 1, "--pipeline", *arguments, status=1)
            self.assertIn("--label-column b", refusal.stderr)
        idle = ("run", path, "--label-column", "b", "--steps", 1, "--flip")
        self.call(*idle)
        self.assertEqual(self.call(*idle, "--strict", status=1).stdout, "")


if __name__ == "__main__":
    tap.main()
