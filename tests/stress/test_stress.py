"""Every kind of source under failing calls, files that shrink or vanish, a full disk, and time.

STOKER_SOAK_SECONDS makes the soak longer.
"""

import gzip
import os
import resource
import shutil
import signal
import struct
import subprocess
import tarfile
import time
import zipfile
from pathlib import Path

import tap
from harness import ProgramTest, tfrecord_of, write_npy

COUNT = 10
PARQUET = Path(__file__).parents[1] / "fuzz/corpus/parquet"


def example_of(number):
    return {"data": [number, 0.5]}


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))


class Stress(ProgramTest):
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
        command = [os.environ["PIPEBENCH"], "check", self.folder / "rows.npz"]
        has_zip = (
            b"no libzip" not in subprocess.run(command, capture_output=True, check=False).stderr
        )
        names = ["nested.tar", "shuffled.tar.gz"] + ["photos.zip", "rows.npz"] * has_zip
        return [self.folder / name for name in names]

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

    def fail_each(self, kind):
        for source in self.sources():
            with self.subTest(source.name):
                self.assertGreater(int(self.call(kind, source, program="FAIL_EACH").stdout), 1)

    def test_each_read_may_fail(self):
        self.fail_each("reads")

    def test_each_allocation_may_fail(self):
        self.fail_each("allocations")

    def harm_while_running(self, source, harm):
        """The run ends by naming the file, and once that is back, goes on from the saved state."""
        state = self.folder / "state"
        victim = next(source.rglob("*.[jm][pd][gb]")) if source.is_dir() else source
        backup = shutil.copy(victim, self.folder / "backup")
        flags = [source, "--batch", "2", "--device", "cpu", "--threads", "2"]
        output = self.folder / "dump"
        command = [os.environ["PIPEBENCH"], "dump", *flags, "--epochs", "99999999", "-o", output]
        with subprocess.Popen([*command, "--save-state", state], stderr=subprocess.PIPE) as run:
            while run.poll() is None and not (output / "index_000003.npy").exists():
                time.sleep(0.005)
            harm(victim)
            errors = run.communicate(timeout=100)[1].decode()
        self.assertEqual(run.returncode, 1, errors)
        self.assertIn(victim.name if source.name == "photos" else source.name, errors)
        shutil.copy(backup, victim)
        steps = len(list(output.glob("index_*")))
        shutil.rmtree(output)
        rest = self.dump(*flags, "--epochs", 99999999, "--steps", 2, "--load-state", state)
        whole = self.dump(*flags, "--epochs", 99999999, "--steps", steps + 2)
        self.assertEqual(rest, {name: batches[steps:] for name, batches in whole.items()})

    def test_a_file_shrinks(self):
        for source in self.read_while_running():
            with self.subTest(source.name):
                self.harm_while_running(source, lambda path: os.truncate(path, 0))

    def test_a_file_vanishes(self):
        self.harm_while_running(self.photos(COUNT), os.unlink)

    def test_a_mapped_file_shrinks_under_busy_workers(self):
        rows = write_npy(self.folder / "rows.npy", "<f4", (4096, 256), bytes(1 << 22))
        command = [os.environ["PIPEBENCH"], rows, "--device", "cpu", "--epochs", "99999999"]
        with subprocess.Popen([*command, "--threads", "4"], stderr=subprocess.PIPE) as run:
            while run.poll() is None and len(os.listdir(f"/proc/{run.pid}/task")) < 5:
                time.sleep(0.005)
            time.sleep(0.05)
            os.truncate(rows, 0)
            errors = run.communicate(timeout=100)[1].decode()
        self.assertEqual(run.returncode, 1, errors)
        self.assertIn("rows.npy has shrunk", errors)

    def test_a_full_disk_keeps_the_old_file(self):
        photos = self.photos(COUNT)
        texts = self.text_file("lines.tsv", "".join(f"{n % 2}\tword{n} more\n" for n in range(30)))
        for source, flag in [
            (photos, "--save-state"),
            (photos, "--trace"),
            (photos, "--report"),
            (photos, "--seek-file"),
            (texts, "--save-vocab"),
        ]:
            with self.subTest(flag):
                path = self.folder / flag
                self.call(
                    source, "--steps", 1, "--batch", 1, "--no-shuffle", "--prefetch", 0, flag, path
                )
                before = path.read_bytes(), sorted(self.folder.iterdir())
                options = {"status": 1, "preexec_fn": limit_file_size}
                self.assertIn(
                    str(path), self.call(source, "--epochs", 2, flag, path, **options).stderr
                )
                self.assertEqual((path.read_bytes(), sorted(self.folder.iterdir())), before)

    def test_a_soak_leaves_nothing_behind(self):
        seconds = os.environ.get("STOKER_SOAK_SECONDS", "2")
        for line in self.call(seconds, *self.sources(), program="SOAK").stdout.splitlines():
            print("#", line)


if __name__ == "__main__":
    tap.main()
