"""A small source of every kind. reading.c knows by their names how to read them."""

import gzip
import os
import re
import shutil
import struct
import subprocess
import tarfile
import zipfile
from pathlib import Path

from forged import zstd_of
from harness import ProgramTest, tfrecord_of, write_npy

COUNT = 10
CORPUS = Path(__file__).parents[1] / "fuzz/corpus"
PARQUET = CORPUS / "parquet"
# What a build or a machine says that lacks an optional library.
LACKING = r"no libzip|this build (has no|cannot|of Stoker lacks)|needs PCRE2|lib\w+\.so|libcurl"


def example_of(number):
    return {"data": [number, 0.5]}


class Sources(ProgramTest):
    def read_while_running(self):
        """Sources that go on reading their files after they were opened."""
        photos = self.photos(COUNT)
        self.call("pack", photos, "-o", self.folder / "lmdb")
        with tarfile.open(self.folder / "shard.tar", "w") as archive:
            for photo in photos.glob("*/*"):
                archive.add(photo, photo.name)
        packed = gzip.compress((self.folder / "shard.tar").read_bytes())
        (self.folder / "shard.tar.gz").write_bytes(packed)
        (self.folder / "rows.tfrecord").write_bytes(tfrecord_of(map(example_of, range(COUNT))))
        write_npy(self.folder / "rows.npy", "<f4", (COUNT, 1024), bytes(range(128)) * 32 * COUNT)
        names = ["photos", "lmdb", "shard.tar", "shard.tar.gz", "rows.tfrecord", "rows.npy"]
        self.text_file("texts.jsonl", '{"text": "a fine film", "label": "pos", "id": 1}\n' * COUNT)
        shutil.copy(PARQUET / "verbatim", self.folder / "texts.parquet")
        names += ["texts.jsonl", "texts.parquet"]
        return [self.folder / name for name in names]

    def with_named_fields(self):
        """reading.c has their fields."""
        row = write_npy(self.folder / "row.npy", "<f4", (2,), bytes(8))
        members = {"txt": "a cat", "json": '{"score": 1, "tags": ["a"], "odd": NaN}', "cls": "b"}
        with tarfile.open(self.folder / "named.tar", "w") as archive:
            for key in range(2):
                archive.add(row, f"{key}.npy")
                for extension, text in members.items():
                    archive.add(self.text_file("member", text), f"{key}.{extension}")
        packed = gzip.compress((self.folder / "named.tar").read_bytes())
        (self.folder / "named.tar.gz").write_bytes(packed)
        shutil.copy(self.folder / "rows.tfrecord", self.folder / "named.tfrecord")
        self.text_file("named.csv", "path,a,b,tags,row\nphotos/cat/000.jpg,1,2,x,row.npy\n")
        coco = (
            r'{"annotations": [{"id": 1, "image_id": 1, "category_id": 2, "segmentation": '
            r'[[0, 0, 2, 0, 0, 2]]}], "images": [{"id": 1, "file_name": "photos\/cat/000.jpg"}]}'
        )
        self.text_file("named.json", coco)
        (self.folder / "named.json.gz").write_bytes(gzip.compress(coco.encode()))
        line = '{"a": {"b": "c"}, "pair": [1, 2], "tags": ["a"], "label": "b", "row": "row.npy"}\n'
        self.text_file("named.jsonl", line * 2)
        (self.folder / "named.jsonl.gz").write_bytes(gzip.compress(line.encode() * 2))
        shutil.copy(PARQUET / "gzip", self.folder / "named.parquet")
        return sorted(self.folder.glob("named.*"))

    def containers(self):
        """Those that this build can read."""
        with tarfile.open(self.folder / "nested.tar", "w") as archive:
            for name in ("a.tar", "b.tar"):
                archive.add(self.folder / "shard.tar", name)
        shutil.make_archive(str(self.folder / "photos"), "zip", self.folder / "photos")
        with zipfile.ZipFile(self.folder / "rows.npz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(self.folder / "rows.npy", "x.npy")
        shutil.copy(self.folder / "shard.tar.gz", self.folder / "shuffled.tar.gz")
        (self.folder / "texts.jsonl.zst").write_bytes(zstd_of(b'{"text": "a fine film"}\n' * 3))
        names = ["nested.tar", "shuffled.tar.gz", "photos.zip", "rows.npz", "texts.jsonl.zst"]
        for codec in ("snappy", "zstd", "indexed", "pages"):
            names.append(shutil.copy(PARQUET / codec, self.folder / f"{codec}.parquet"))
        paths = (self.folder / name for name in names)
        return [path for path in paths if self.has_libraries_for(path)]

    def has_libraries_for(self, *source):
        command = [os.environ["PIPEBENCH"], *source, "--steps", "1", "--device", "cpu"]
        errors = subprocess.run(command, capture_output=True, text=True, check=False).stderr
        return not re.search(LACKING, errors)

    def tokens(self):
        """reading.c cuts the first into rows, and packs the documents of the others."""
        shard = struct.pack("<256i90H", 20240520, 1, 90, *[0] * 253, *range(90))
        (self.folder / "tokens.bin").write_bytes(shard)
        index = struct.pack(
            "<9sQBQQ3i3q4q", b"MMIDIDX", 1, 8, 3, 4, 20, 5, 25, 0, 40, 50, 0, 1, 2, 3
        )
        for name in ("fit", "concat"):
            (self.folder / f"{name}.idx").write_bytes(index)
            (self.folder / f"{name}.bin").write_bytes(bytes(range(100)))
        return [self.folder / name for name in ("tokens.bin", "fit.idx", "concat.idx")]

    def sources(self):
        texts = {
            "table.csv": "a,b,label\n1,2,cat\n3,4,dog\n",
            "rows.svm": "1 1:0.5 3:2\n-1 2:1\n",
            "lines.tsv": "pos\ta fine film\nneg\ta dull one\n",
            "list": "photos/cat/000.jpg 0\nphotos/dog/001.jpg 1\n",
            "reviews/pos/1.txt": "a fine film",
            "reviews/neg/1.txt": "a dull one",
            "texts.d/1.jsonl": '{"text": "a", "body": "a longer one"}\n',
            "raw.csv": "a,b,town,label\n1,2,Oslo,0\n3,,Rome,1\n5,inf,,1\n7,4,Oslo,0\n9,6,Rome,1\n",
            "scans/1.pgm": "P2 2 1 4095 7 4000",
            "scans-masks/1.pgm": "P2 2 1 3 0 2",
        }
        running = self.read_while_running() + self.with_named_fields() + self.containers()
        running += self.tokens()
        for name, text in texts.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            self.text_file(name, text)
        (self.folder / "digits").write_bytes(struct.pack(">4I", 0x803, 2, 4, 4) + bytes(range(32)))
        (self.folder / "grouped").mkdir()
        for shard in range(2):
            shutil.copy(PARQUET / "plain", self.folder / f"grouped/{shard}.parquet")
        others = [
            "grouped",
            "table.csv",
            "rows.svm",
            "lines.tsv",
            "list",
            "reviews",
            "digits",
            "scans",
            "texts.d",
        ]
        return running + [self.folder / name for name in others]

    def soak(self, root, sources, **options):
        """Reads the copies under `root`, for as long as STOKER_SOAK_SECONDS says."""
        seconds = os.environ.get("STOKER_SOAK_SECONDS", "2")
        names = [source.relative_to(self.folder) for source in sources]
        result = self.call(seconds, self.folder, root, *names, program="SOAK", **options)
        for line in result.stdout.splitlines():
            print("#", line)
