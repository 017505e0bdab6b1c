"""pipebench pack."""

import importlib.util
import io
import math
import os
import resource
import shutil
import signal
import subprocess
import tarfile
import time
from functools import partial

import tap
from harness import ProgramTest, write_npy


class Pack(ProgramTest):
    def setUp(self):
        super().setUp()
        self.output = self.folder / "out" / "db"

    def pack(self, source, *flags, **options):
        return self.call("pack", source, "-o", self.output, *flags, **options)

    def digest(self, source, *flags):
        return self.json(source, "--epochs", 1, "--digest", "--size", 8, *flags)["digest"]

    def left_over(self):
        return sorted(path.name for path in self.output.parent.iterdir())

    def test_it_is_lossless_and_keeps_the_classes(self):
        photos = self.photos(70)
        self.pack(photos, "--threads", 3)
        self.assertEqual(self.left_over(), ["db"])
        self.assertEqual(self.digest(self.output), self.digest(photos))
        for source in (self.output, self.output / "data.mdb"):
            counts = self.json("check", source)["class_counts"]
            self.assertEqual(
                [(c["name"], c["samples"]) for c in counts], [("cat", 35), ("dog", 35)]
            )
        other = ("--classes", self.text_file("names.txt", "ant\ndog\ncat\n"))
        self.assertEqual(self.digest(self.output, *other), self.digest(photos, *other))

    def test_a_pipeline_file_is_packed_as_it_is_before_decoding(self):
        photos = self.photos(6)
        described = self.text_file("p.json", self.call("describe", photos).stdout)
        self.call("pack", "--pipeline", described, "-o", self.output)
        self.assertEqual(self.digest(self.output), self.digest(photos))
        described.write_text(self.call("describe", self.output).stdout)
        self.call("pack", "--pipeline", described, "-o", self.output, "--overwrite", status=2)

    def test_raw_pixels_and_their_statistics(self):
        values = [(index * 37) % (90, 170, 256)[index % 3] for index in range(7 * 10 * 12 * 3)]
        pixels = write_npy(self.folder / "x.npy", "|u1", (7, 10, 12, 3), bytes(values))
        report = self.json("pack", pixels, "-o", self.output)
        self.assertEqual(self.digest(self.output), self.digest(pixels))
        for channel in range(3):
            own = values[channel::3]
            mean = sum(own) / len(own)
            deviation = math.sqrt(sum((value - mean) ** 2 for value in own) / len(own))
            self.assertAlmostEqual(report["mean"][channel], mean, 2)
            self.assertAlmostEqual(report["std"][channel], deviation, 2)
        grey = write_npy(self.folder / "g.npy", "|u1", (21, 10, 12), bytes(values))
        self.pack(grey, "--overwrite", "--shorter-side", 5)
        self.assertEqual(self.dump(self.output, "--recipe", "plain")["image"][0][0], (21, 1, 5, 6))

    def test_only_larger_images_shrink_and_they_stay_upright(self):
        photos = self.photos(4)
        self.assertEqual(
            self.json("pack", photos, "-o", self.output, "--shorter-side", 999)["shrunk"], 0
        )
        self.assertEqual(self.digest(self.output), self.digest(photos))
        self.pack(photos, "--overwrite", "--shorter-side", 16, "--quality", 100)
        found = self.json("check", self.output)
        self.assertEqual(min(found["height"]["max"], found["width"]["max"]), 16)
        view = ("--recipe", "eval", "--size", 4, "--dtype", "u8", "--exif", "--no-shuffle")
        small, large = (self.dump(path, *view)["image"][0][1] for path in (self.output, photos))
        self.assertLess(sum(abs(a - b) for a, b in zip(small, large, strict=True)) / len(small), 8)

    def test_py_lmdb_reads_it(self):
        if not importlib.util.find_spec("lmdb"):
            self.skipTest("py-lmdb is not installed")
        photos = self.photos(5)
        self.pack(photos, "--shuffle")
        lmdb = importlib.import_module("lmdb")
        with lmdb.open(str(self.output), readonly=True) as database, database.begin() as reading:
            keys, values = zip(*reading.cursor(), strict=True)
        self.assertEqual(keys, tuple(b"%08d" % number for number in range(5)))
        for file in photos.rglob("*.jpg"):
            (value,) = (value for value in values if value.endswith(file.read_bytes()))
            self.assertEqual(value[:5], bytes([0x28, file.parent.name == "dog", 0x38, 1, 0x22]))

    def test_nothing_is_replaced_unasked(self):
        photos = self.photos(2)
        self.output.mkdir(parents=True)
        self.pack(photos)
        self.assertIn("--overwrite", self.pack(photos, status=1).stderr)
        for place in (photos, photos / "cat" / "000.jpg"):
            self.call("pack", photos, "-o", place, "--overwrite", status=1)
        self.assertEqual(self.json("check", photos)["samples"], 2)

    def test_a_failure_leaves_the_old_database(self):
        photos = self.photos(3)
        self.pack(photos)
        old = (self.output / "data.mdb").read_bytes()
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (9000, 9000))
        self.assertIn(
            "cannot write", self.pack(photos, "--overwrite", status=1, preexec_fn=limit).stderr
        )
        (photos / "dog" / "bad.jpg").write_text("not a picture")
        self.assertIn("bad.jpg", self.pack(photos, "--overwrite", status=1).stderr)
        self.assertEqual(self.left_over(), ["db"])
        self.assertEqual((self.output / "data.mdb").read_bytes(), old)
        report = self.json("pack", photos, "-o", self.output, "--overwrite", "--on-bad", "skip")
        self.assertEqual((report["samples"], report["bad_samples"]), (3, 1))
        self.assertEqual(self.left_over(), ["db"])

    def test_a_signal_leaves_no_database(self):
        photos = self.photos(1)
        label = self.text_file("label", "0")
        stream = io.BytesIO()
        with tarfile.open(fileobj=stream, mode="w", format=tarfile.USTAR_FORMAT) as archive:
            for number in range(600):
                archive.add(photos / "cat" / "000.jpg", f"{number}.jpg")
                archive.add(label, f"{number}.cls")
            unfinished = stream.getvalue()
        for sent, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
            command = [os.environ["PIPEBENCH"], "pack", "-", "-o", self.output]
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as child:
                child.stdin.write(unfinished)
                child.stdin.flush()
                while not (self.output.parent / ".db.packing/unfinished").exists():
                    self.assertIsNone(child.poll())
                    time.sleep(0.01)
                self.assertIn("another pack", self.pack(photos, status=1).stderr)
                child.send_signal(sent)
                self.assertEqual(child.wait(), status)
            self.assertEqual(self.left_over(), [] if sent == signal.SIGINT else [".db.packing"])
        self.pack(photos)
        self.assertEqual(self.left_over(), ["db"])

    def test_what_cannot_be_packed_is_refused(self):
        self.assertIn(
            "needs image", self.pack(self.text_file("t.csv", "1,2\n3,4\n"), status=1).stderr
        )
        self.pack(self.photos(1), "--on-bad", "replace", status=2)
        self.assertFalse(self.output.exists())

    def test_a_stream_is_shuffled_by_packing_twice(self):
        archive = shutil.make_archive(str(self.folder / "photos"), "gztar", self.photos(4))
        first, second = self.folder / "first", self.folder / "second"
        result = self.call("pack", archive, "-o", first, "--shuffle", status=2)
        self.assertIn("pack that database with --shuffle", result.stderr)
        self.call("pack", archive, "-o", first)
        self.assertEqual(self.json("pack", first, "-o", second, "--shuffle")["samples"], 4)


if __name__ == "__main__":
    tap.main()
