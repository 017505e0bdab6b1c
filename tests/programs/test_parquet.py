"""Parquet files as pyarrow writes them, under many settings, and with damage."""

import itertools
import json
import os
import random
import re
import struct
import subprocess
import unittest
from pathlib import Path

import tap
from harness import FORMATS, ProgramTest

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError:
    pa = None

FORMATS.update({"<f8": "d", "|i1": "b", "<u4": "I", "<u8": "Q"})
VERBATIM = {"compression": "none", "use_dictionary": False}
SMALL_PAGES = {"data_page_size": 1, "write_batch_size": 10}


def flags(*fields):
    return [word for field in fields for word in ("--field", field)]


def classes(*names):
    return {"_type": "ClassLabel", "names": names}


@unittest.skipUnless(pa, "pyarrow is not installed")
class Parquet(ProgramTest):
    def write(self, columns, name="rows.parquet", features=None, **settings):
        table = pa.table(columns)
        if features:
            described = json.dumps({"info": {"features": features}})
            table = table.replace_schema_metadata({"huggingface": described})
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        pq.write_table(table, path, **settings)
        return path

    def rows(self, *arguments):
        """For each field, its value in each row that is not bad."""
        plain = ["--recipe", "plain", "--no-shuffle", "--batch", 1 << 14, "--on-bad", "skip"]
        dump = {name: batches[0] for name, batches in self.dump(*arguments, *plain).items()}
        fields = {}
        for name, (shape, values) in dump.items():
            if name.endswith("_values"):
                stem = name.removesuffix("_values")
                ends = dump[stem + "_offsets"][1]
                fields[stem] = [values[a:b] for a, b in itertools.pairwise(ends)]
            elif len(shape) > 1:
                fields[name] = [
                    values[at : at + shape[1]] for at in range(0, len(values), shape[1])
                ]
            elif not name.endswith("_offsets"):
                fields[name] = values
        return fields

    def refusal(self, *arguments):
        result = self.call("run", *arguments, "--device", "cpu", "--no-shuffle", status=1)
        return result.stderr

    def codecs(self):
        path = self.write({"text": ["a"]}, compression="zstd")
        result = subprocess.run(
            [os.environ["PIPEBENCH"], "check", path], capture_output=True, check=False
        )
        return ["none", "snappy", "gzip"] + ["zstd"] * (b"lacks" not in result.stderr)

    def test_every_setting_gives_what_was_written(self):
        draw = random.Random(1)

        def column(make):
            return [None if draw.random() < 0.02 else make() for _ in range(300)]

        columns = {
            "flag": column(lambda: draw.random() < 0.5),
            "tiny": pa.array(column(lambda: draw.randint(-128, 127)), pa.int8()),
            "wide": pa.array(column(lambda: draw.getrandbits(32)), pa.uint32()),
            "huge": pa.array(column(lambda: draw.getrandbits(64)), pa.uint64()),
            "half": pa.array(column(lambda: draw.randint(0, 99) / 4)).cast(pa.float16()),
            "real": column(draw.random),
            "word": column(lambda: "é" * draw.randint(0, 9)),
            "blob": column(lambda: draw.randbytes(draw.choice((0, 9, 4000)))),
            "code": pa.array(column(lambda: draw.randbytes(3)), pa.binary(3)),
            "ids": column(lambda: [draw.randrange(999) for _ in range(draw.randrange(30))]),
            "gaps": column(lambda: [1.5, None][: draw.choice((0, 1, 1, 1, 1, 1, 1, 2))]),
            "a": column(lambda: {"b": {"c": draw.randrange(5)}}),
            "boxes": column(lambda: [{"x": 1, "y": y} for y in range(draw.randrange(3))]),
        }
        expected = pa.table(columns).to_pydict()
        expected["a"] = [value and value["b"]["c"] for value in expected["a"]]
        expected["boxes"] = [value and [box["y"] for box in value] for value in expected["boxes"]]
        expected["word"] = [value and value.encode() for value in expected["word"]]
        expected["gaps"] = [
            None if value and None in value else value for value in expected["gaps"]
        ]
        sound = [row for row in range(300) if all(v[row] is not None for v in expected.values())]
        for name, values in expected.items():
            is_flat = isinstance(values[sound[0]], int | float)
            expected[name] = [values[row] if is_flat else list(values[row]) for row in sound]
        keys = {"a": "a.b.c", "boxes": "boxes.y"}
        named = flags(*(f"{name}={keys.get(name, name)}" for name in columns))
        layouts = [
            {},
            {"row_group_size": 70, "write_page_index": True, **SMALL_PAGES},
            {"dictionary_pagesize_limit": 64, "use_compliant_nested_type": False, **SMALL_PAGES},
            {"write_page_checksum": True, "write_statistics": False, "row_group_size": 299},
        ]
        for setting in itertools.product(self.codecs(), ("1.0", "2.0"), (True, False), layouts):
            with self.subTest(setting):
                codec, version, has_dictionary, layout = setting
                path = self.write(
                    columns,
                    compression=codec,
                    data_page_version=version,
                    use_dictionary=has_dictionary,
                    **layout,
                )
                self.assertEqual(self.rows(path, *named), {**expected, "index": sound})

    def test_required_columns_and_vectors(self):
        types = {"a": pa.int32(), "b": pa.float32(), "c": pa.int64(), "d,e": pa.int64()}
        schema = pa.schema(pa.field(name, kind, nullable=False) for name, kind in types.items())
        path = self.folder / "table.parquet"
        pq.write_table(pa.table([[1, 2], [0.5, 1.5], [1 << 60, 4], [5, 6]], schema=schema), path)
        got = self.rows(path, *flags("x=b,a:f32", "y=c..3", "z=d,e", "w=0..1"))
        self.assertEqual(got["x"], [[0.5, 1], [1.5, 2]])
        self.assertEqual((got["y"], got["z"]), ([[1 << 60, 5], [4, 6]], [5, 6]))
        self.assertEqual(got["w"], [[1, 0.5], [2, 1.5]])
        self.assertIn("the columns are a, b, c, d,e", self.refusal(path, *flags("x=f")))
        self.assertIn("does not fit the type u8", self.refusal(path, *flags("x=c:u8")))

    def test_large_row_groups_are_cut_at_pages(self):
        texts = [f"{row:04}" * 2000 for row in range(2500)]
        columns = {"text": texts, "ids": [[row % 7] * (row % 5) for row in range(2500)]}
        named = [
            *flags("text=text", "ids=ids"),
            "--recipe",
            "plain",
            "--device",
            "cpu",
            "--epochs",
            1,
        ]
        whole = self.write(columns, row_group_size=100)
        expected = self.json("run", whole, *named, "--no-shuffle", "--digest")["digest"]
        for version, has_index in itertools.product(("1.0", "2.0"), (True, False)):
            path = self.write(
                columns,
                data_page_version=version,
                write_page_index=has_index,
                write_batch_size=50,
                max_rows_per_page=60,
            )
            report = self.json("run", path, *named, "--no-shuffle", "--digest")
            self.assertEqual(report["digest"], expected)
            limited = self.json("run", path, *named, "--no-shuffle", "--digest", "--memory", "24M")
            self.assertEqual(limited["digest"], expected)
            self.assertIn("a shuffle goes by 3 groups of rows, and mixes 2", str(report["notes"]))
        many = self.json("run", path, *named, "--steps", 1, "--shuffle-groups", 48)
        self.assertIn("a shuffle goes by 3 groups of rows, and mixes 3", str(many["notes"]))

    def bytes_read(self, *arguments):
        """The kernel adds what a child has read to its parent's count."""

        def total():
            return int(Path("/proc/self/io").read_text().split()[1])

        before = total()
        self.call("run", *arguments, "--recipe", "plain", "--device", "cpu", "--epochs", 1)
        return total() - before

    def test_a_shuffle_reads_each_group_once(self):
        """These unpack to more than their footers suggest, unless care is taken."""
        draw = random.Random(1)
        cases = [
            ([draw.randbytes(4).hex() for _ in range(12000)], "1.0"),
            ([draw.randbytes(200).hex() for _ in range(3000)], "2.0"),
            ([[draw.getrandbits(40) for _ in range(20)] for _ in range(3000)], "1.0"),
        ]
        for values, version in cases:
            size = len(values) // 60
            path = self.write({"x": values}, row_group_size=size, data_page_version=version)
            in_order = self.bytes_read(path, "--field", "x=x", "--no-shuffle")
            self.assertGreater(in_order, path.stat().st_size)
            shuffled = self.bytes_read(path, "--field", "x=x")
            self.assertLess(shuffled - in_order, path.stat().st_size)

    def test_too_little_memory_for_the_shuffle_is_warned_of(self):
        path = self.write({"text": [f"{row:04}" * 500 for row in range(2000)]}, row_group_size=100)
        run = ["run", path, "--recipe", "plain", "--device", "cpu", "--batch", 4, "--steps", 1]
        (warning,) = self.json(*run, "--memory", "4M")["warnings"]
        enough = re.search(r"raise it to (\d+) MiB", warning)[1]
        self.assertEqual(self.json(*run, "--memory", enough + "M")["warnings"], [])

    def test_photos_give_what_their_folder_does(self):
        photos = self.photos(12)
        files = sorted(photos.glob("*/*"))
        # What follows the end of a JPEG is ignored, and makes these large enough to be verbatim.
        images = [{"bytes": path.read_bytes() + bytes(1024), "path": path.name} for path in files]
        features = {"photo": {"_type": "Image"}, "animal": classes("cat", "dog")}
        expected = self.dump(photos, "--size", 8)
        for name, settings in {"old": {}, "new": {"write_page_index": True, **VERBATIM}}.items():
            for shard, digest in enumerate(("0123456789abcdef", "fedcba9876543210")):
                columns = {"photo": images[6 * shard :][:6], "animal": [shard] * 6}
                file = f"{name}/train-0000{shard}-of-00002-{digest}.parquet"
                self.write(columns, file, features, row_group_size=4, **settings)
            self.assertEqual(self.dump(self.folder / name, "--size", 8), expected)
            report = self.json("check", self.folder / name, "--strict")
            self.assertEqual([each["name"] for each in report["class_counts"]], ["cat", "dog"])
            described = self.call("describe", self.folder / name, "--size", 8).stdout
            self.assertEqual(self.dump("--pipeline", self.text_file("p.json", described)), expected)
        names = [str(path.relative_to(self.folder)) for path in files]
        listed = self.write({"file": names, "kind": [path.parent.name for path in files]})
        self.assertEqual(
            self.dump(listed, "--size", 8, *flags("image=file", "label=kind")), expected
        )

    def test_tokens_are_packed_with_no_fields(self):
        documents = [[5, 6, 7], [8], [9, 10, 11, 12, 13]]
        for shard in range(2):
            columns = {"input_ids": documents, "attention_mask": [[1] * len(d) for d in documents]}
            self.write(columns, f"{shard}.parquet")
        self.assertEqual(self.rows(self.folder)["tokens"], documents * 2)
        packing = ["--pack", "concat", "--max-length", 4, "--end-token", 0, "--no-shuffle"]
        dump = self.dump(self.folder / "{0..1}.parquet", *packing, "--strict")
        self.assertEqual(
            dump["tokens"][0][1][:16], [5, 6, 7, 0, 8, 0, 9, 10, 11, 12, 13, 0, 5, 6, 7, 0]
        )

    def test_guesses_and_their_rivals(self):
        prose = [f"a rather long sentence, number {row}" for row in range(50)]
        numbers = list(range(50))
        for columns, note, warning in [
            ({"idx": numbers, "sentence": prose}, "text is column sentence", None),
            ({"premise": prose, "claim": [p[5:] for p in prose]}, "premise", "--data-key claim"),
            ({"text": prose, "input_ids": [[1]] * 50}, "input_ids", "--data-key text"),
            ({"a": numbers, "b": numbers, "label": numbers, "c": numbers}, "column a..b,c,", None),
            (
                {"text": prose, "target": numbers, "label": numbers},
                "is label",
                "--label-key target",
            ),
        ]:
            with self.subTest(note):
                path = self.write(columns)
                report = self.json("check", path)
                self.assertIn(note, report["notes"][0])
                self.assertEqual(
                    [text.split(", pass ")[-1] for text in report["warnings"]],
                    [warning] * bool(warning),
                )
                if warning:
                    self.assertEqual(self.json("check", path, *warning.split())["warnings"], [])
        targets = self.write({"x": [1, 2], "y": [3, 4], "target": [0.5, 2]})
        self.assertEqual(self.rows(targets)["label"], [0.5, 2])

    def test_labels(self):
        def labels(values, *arguments, features=None):
            path = self.write({"x": [0.5] * len(values), "label": values}, features=features)
            return self.rows(path, *arguments).get("label")

        named = {"label": classes("pos", "neg")}
        self.assertEqual(labels([1, -1, 0, None, 2], features=named), [1, 0])
        self.assertIsNone(labels([-1, -1], features=named))
        self.assertEqual(labels([0, -1, 5]), [0, 5])
        self.assertEqual(labels([1, -1]), [1, 0])
        self.assertEqual(labels([1, -1, 0], "--minus-one", "class", features=named), [2, 0, 1])
        self.assertEqual(labels(["pos", "neg", None]), [1, 0])
        self.assertEqual(labels([2, 0], features={"label": classes("a", "b", "a")}), [2, 0])
        sorted_names = self.text_file("classes.txt", "neg\npos\n")
        self.assertEqual(labels([0, 0, 1], "--classes", sorted_names, features=named), [1, 1, 0])
        tags = {"tags": {"_type": "List", "feature": classes("a", "b", "c")}}
        path = self.write({"tags": [[2, 0], []]}, features=tags)
        self.assertEqual(self.rows(path, *flags("t=tags:multi"))["t"], [[1, 0, 1], [0, 0, 0]])
        first = self.write({"x": [1], "label": [0]}, "1.parquet", named)
        second = self.write({"x": [1], "label": [0]}, "2.parquet", {"label": classes("neg", "pos")})
        self.assertIn("has other classes than in", self.refusal(first, second))

    def test_the_rest_is_refused_by_name(self):
        numbers = {"x": [1, 2]}
        plain = {"use_dictionary": False}
        for columns, settings, cause in [
            (numbers, {"compression": "brotli"}, "compressed with Brotli"),
            (numbers, {"compression": "lz4"}, "compressed with LZ4"),
            (numbers, {"column_encoding": "DELTA_BINARY_PACKED", **plain}, "DELTA_BINARY_PACKED"),
            ({"x": [0.5]}, {"use_byte_stream_split": True, **plain}, "BYTE_STREAM_SPLIT"),
            ({"x": [[[1]]]}, {}, "lists within lists"),
            ({"x": pa.array([1], pa.decimal128(20))}, {}, "decimals"),
            (
                {"x": pa.array([1], pa.timestamp("s"))},
                {"use_deprecated_int96_timestamps": True},
                "INT96",
            ),
            ({"x": pa.array([], pa.int64())}, {}, "holds no rows"),
            ({"x": [1, None]}, {}, "rows.parquet, row 1"),
        ]:
            with self.subTest(cause):
                errors = self.refusal(self.write(columns, **settings), *flags("x=x"))
                self.assertIn(cause, errors)
                self.assertIn("rows.parquet", errors)
        mixed = self.write({"x": [[[1]]], "y": [7]}, compression={"x": "brotli", "y": "none"})
        self.assertEqual(self.rows(mixed, *flags("y=y"))["y"], [7])
        other = self.write({"y": ["a"]}, "other.parquet")
        self.assertIn("another type", self.refusal(mixed, other, *flags("y=y")))
        content = other.read_bytes()
        for broken, cause in [
            (content[:-9], "cut short"),
            (content[:-8] + struct.pack("<I", 1 << 31) + b"PAR1", "footer is damaged"),
            (b"PARE" + content[4:-4] + b"PARE", "encrypted"),
        ]:
            other.write_bytes(broken)
            self.assertIn(cause, self.refusal(other))

    def damage(self, path, mark, shift=0):
        content = bytearray(path.read_bytes())
        content[content.index(mark) + shift] ^= 0x40
        path.write_bytes(content)

    def test_a_damaged_page_spoils_its_own_rows(self):
        settings = {"write_statistics": False, "max_rows_per_page": 10, **VERBATIM}
        texts = [f"<{row}>".ljust(2000) for row in range(40)]
        others = [*range(10), *range(20, 40)]
        for version, has_checksum in itertools.product(("1.0", "2.0"), (True, False)):
            path = self.write(
                {"text": texts},
                data_page_version=version,
                write_page_checksum=has_checksum,
                **settings,
            )
            # Without a checksum, only damage to a length can be seen.
            self.damage(path, b"<13>", 9 if has_checksum else -4)
            got = self.rows(path)
            self.assertEqual(got["index"], others)
            self.assertEqual(got["text"], [list(texts[row].encode()) for row in others])
            self.assertRegex(self.refusal(path), r"row 10.*the page at byte \d+ is damaged")
        lists = [[1000 + row] * (1 + row % 3) for row in range(40)]
        # Version 1 does not say whether the row before the page goes on in it.
        for version, sound in (("1.0", others[:9] + others[10:]), ("2.0", others)):
            path = self.write(
                {"ids": lists}, data_page_version=version, write_page_checksum=True, **settings
            )
            self.damage(path, struct.pack("<q", 1013))
            expected = {"ids": [lists[row] for row in sound], "index": sound}
            self.assertEqual(self.rows(path, *flags("ids=ids")), expected)

    def test_a_wrong_count_of_rows_never_shifts_a_column(self):
        for width, count in itertools.product((9, 2000), (0, 8, 12, 20, 63)):
            texts = [f"<{row}>".ljust(width) for row in range(50)]
            path = self.write(
                {"text": texts, "x": range(50)},
                data_page_version="1.0",
                max_rows_per_page=10,
                write_statistics=False,
                **VERBATIM,
            )
            content = bytearray(path.read_bytes())
            # The start of a data page's own header, with 10 values.
            content[content.rindex(b"\x2c\x15\x14", 0, content.index(b"<10>")) + 2] = 2 * count
            path.write_bytes(content)
            sound = self.write({"text": texts, "x": range(50)}, "sound.parquet")
            got = self.rows(path, sound, *flags("text=text", "x=x"))
            self.assertEqual(got["text"], [list(texts[row].encode()) for row in got["x"]])
            self.assertFalse(set(got["index"]) & set(range(10, 20)))

    def test_a_damaged_dictionary_spoils_its_row_group(self):
        columns = {"text": [f"<{row}>" for row in range(30)]}
        path = self.write(columns, compression="none", row_group_size=10, write_page_checksum=True)
        self.damage(path, b"<13>")
        self.assertEqual(self.rows(path)["index"], [*range(10), *range(20, 30)])
        self.assertIn("dictionary is missing or damaged", self.refusal(path))


if __name__ == "__main__":
    tap.main()
