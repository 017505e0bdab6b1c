"""No output of either program replaces a file that the run reads, or one of another kind."""

import io
import os
import shutil
import struct
import tarfile
import unittest
import zlib

import tap
from harness import ProgramTest, write_npy

TEXTS = "pos\tIt was good\nneg\tIt was bad\n"
FLAGS = ("--save-state", "--save-classes", "--save-vocab", "--trace", "--report")


def png(shade):
    """With the three chunks and the compression that a contact sheet has."""

    def chunk(kind, data):
        return (
            struct.pack(">I4s", len(data), kind) + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 100, 100, 8, 2, 0, 0, 0))
    pixels = zlib.compress((b"\0" + bytes([shade]) * 300) * 100, 1)
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


class OutputTest(ProgramTest):
    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def assert_refused(self, reason, *arguments, **options):
        """And that no file has changed, come or gone."""
        before = self.files()
        result = self.call(*arguments, status=2, cwd=self.folder, **options)
        self.assertIn(reason, result.stderr)
        self.assertEqual(self.files(), before)

    def run_here(self, *arguments, **options):
        self.call(*arguments, cwd=self.folder, **options)

    def shard(self, name):
        with tarfile.open(self.folder / name, "w") as archive:
            for member, data in (("a.txt", b"Some words"), ("a.cls", b"pos")):
                info = tarfile.TarInfo(member)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))


class Pipebench(OutputTest):
    def test_a_file_of_another_kind_stays(self):
        self.text_file("rows.tsv", TEXTS)
        self.text_file("notes.json", '{"mine": 1}')
        self.text_file("page.html", "<!DOCTYPE html>\n<p>Mine")
        for flag in FLAGS:
            for name in ("notes.json", "page.html"):
                self.assert_refused("something else", "rows.tsv", "--steps", 1, flag, name)
        self.assert_refused("something else", "run", "--steps", 1, "--save-state", "rows.tsv")
        (self.folder / "mine.png").write_bytes(png(200))
        self.assert_refused("something else", "peek", self.photos(2), "-o", "mine.png")

    def test_an_empty_file_and_an_earlier_output_are_replaced(self):
        self.text_file("rows.tsv", TEXTS)
        run = ["rows.tsv", "--steps", 1]
        for flag in (*FLAGS, "--seek-file"):
            output = self.text_file(flag[2:], "")
            for _ in range(2):
                self.run_here(*run, flag, output)
                self.assertGreater(output.stat().st_size, 0)
        before = (self.folder / "save-state").read_bytes()
        self.run_here(*run, "--load-state", "save-state", "--save-state", "save-state")
        self.assertNotEqual((self.folder / "save-state").read_bytes(), before)
        self.assert_refused("something else", *run, "--save-vocab", "save-state")
        photos = self.photos(2)
        for _ in range(2):
            self.run_here("peek", photos, "-o", "sheet.png")
            self.run_here("dump", photos, "--size", 4, "-o", "out")
        self.run_here(*run, "--save-state", os.devnull, "--report", os.devnull)

    def test_two_outputs_need_two_files(self):
        self.text_file("rows.tsv", TEXTS)
        self.assert_refused(
            "a file each", "rows.tsv", "--save-state", "new", "--save-vocab", "./new"
        )

    def test_an_input_stays_however_it_was_found(self):
        self.shard("s-0.tar")
        self.shard("s-1.tar")
        self.assert_refused("overwrite", "s-{0..1}.tar", "--steps", 1, "--save-state", "s-1.tar")
        self.text_file("r-0.tsv", TEXTS)
        empty = self.text_file("r-1.tsv", "")
        (self.folder / "soft").symlink_to(empty)
        os.link(empty, self.folder / "hard")
        for name in ("r-1.tsv", "soft", "hard"):
            self.assert_refused("reads", "r-{0..1}.tsv", "--steps", 1, "--save-state", name)
        run = ["r-0.tsv", "--steps", 1]
        self.run_here(*run, "--save-classes", "classes", "--save-vocab", "vocab")
        for name in ("classes", "vocab"):
            self.assert_refused("reads", *run, f"--{name}", name, f"--save-{name}", name)

    def test_a_sample_stays_even_if_it_was_an_output(self):
        photos = self.photos(2)
        self.assert_refused("overwrite", "peek", photos, "-o", "photos/cat/000.jpg")
        self.run_here("peek", photos, "-o", "sheet.png")
        self.text_file("list.txt", "photos/cat/000.jpg 0\nsheet.png 1\n")
        self.assert_refused("reads", "peek", "list.txt", "-o", "sheet.png")
        (photos / "dog/link.png").symlink_to(self.folder / "sheet.png")
        self.assert_refused("reads", "peek", photos, "-o", "sheet.png")
        self.text_file("photos/dog/empty.jpg", "")
        self.assert_refused("reads", photos, "--steps", 1, "--trace", "photos/dog/empty.jpg")

    def test_a_dump_replaces_only_a_dump_that_it_does_not_read(self):
        self.text_file("rows.csv", "a,b,label\n1,2,0\n3,4,1\n")
        self.run_here("dump", "rows.csv", "-o", "out")
        self.assert_refused("reads", "dump", "out/data_000000.npy", "-o", "out")
        # These labels are found by their name.
        (self.folder / "out/data_000000.npy").rename(self.folder / "out/image_000000.npy")
        self.assert_refused("reads", "dump", "out/image_000000.npy", "-o", "out")
        (self.folder / "mine").mkdir()
        write_npy(self.folder / "mine/other_000000.npy", "|u1", (1,), b"\1")
        self.run_here("dump", "rows.csv", "-o", "mine")
        self.text_file("rows.svm", "1 1:1\n0 2:1\n")
        write_npy(self.folder / "mine/data_offsets_000001.npy", "|u1", (1,), b"\1")
        self.assert_refused("something else", "dump", "rows.svm", "--batch", 1, "-o", "mine")

    def test_no_map_is_saved_before_a_dump_is_refused(self):
        self.text_file("rows.tsv", TEXTS)
        (self.folder / "mine").mkdir()
        mine = self.text_file("mine/label_000000.npy", "Something of mine")
        dump = ["dump", "rows.tsv", "-o", "mine", "--save-classes", "map", "--save-vocab", "vocab"]
        self.assert_refused("something else", *dump)
        mine.unlink()
        self.run_here(*dump)
        self.assertIn("pos", (self.folder / "map").read_text())
        self.assertIn("good", (self.folder / "vocab").read_text())

    def test_every_command_saves_the_class_map(self):
        photos = self.photos(2)
        for command in ("run --steps 1", "check", "describe", "peek -o sheet.png", "pack -o db"):
            self.run_here(*command.split(), photos, "--save-classes", "map")
            self.assertIn("cat", (self.folder / "map").read_text())
            (self.folder / "map").unlink()

    def test_the_index_cache_replaces_only_an_index(self):
        self.shard("s.tar")
        run = ["s.tar", "--steps", 1, "--index-cache", "indexes"]
        self.run_here(*run)
        (index,) = (self.folder / "indexes").iterdir()
        mine = self.text_file("mine.txt", "Something of mine, which is long enough for a header")
        for target in (mine, self.folder / "s.tar"):
            index.unlink()
            index.symlink_to(target)
            before = self.files()
            self.assertIn("not an index", self.call(*run, "--json", cwd=self.folder).stdout)
            self.assertEqual(self.files(), before)

    def test_a_pack_replaces_only_a_database_that_it_does_not_read(self):
        photos = self.photos(2)
        self.run_here("pack", photos, "-o", "db")
        (self.folder / "link").symlink_to("db")
        for source in ("db", "link", "db/data.mdb"):
            self.assert_refused(
                "reads", "pack", source, "-o", "db", "--overwrite", "--shorter-side", 4
            )
        self.assert_refused("reads", "check", "db", "--save-classes", "db/stoker-classes.txt")
        for name in ("data.mdb", "stoker-classes.txt", "unfinished"):
            shutil.rmtree(self.folder / "db")
            (self.folder / "db").mkdir()
            self.text_file(f"db/{name}", "Something of mine, which is long enough for a header")
            self.assert_refused("something else", "pack", photos, "-o", "db", "--overwrite")


@unittest.skipUnless("STOKER_TRAIN" in os.environ, "stoker-train is not built")
class StokerTrain(OutputTest):
    def call(self, *arguments, program="STOKER_TRAIN", **options):
        return super().call(*arguments, program=program, **options)

    def test_no_flag_replaces_another_file(self):
        self.text_file("rows.tsv", TEXTS)
        self.text_file("valid.tsv", TEXTS)
        fit = ["fit", "rows.tsv", "--model", "lstm", "--hidden", 2, "--valid", "valid.tsv"]
        for flag in FLAGS[:4]:
            self.assert_refused("overwrite", *fit, flag, "valid.tsv")
        self.run_here(*fit, "--checkpoint", "run", "--save-vocab", "vocab", "--trace", "trace")
        weights = "run/model.safetensors"
        self.assert_refused(
            "overwrite", "eval", "rows.tsv", "--weights", "run", "--save-classes", weights
        )
        self.assert_refused(
            "a file each", *fit, "--checkpoint", "new", "--trace", "new/model.safetensors"
        )
        for name in (f"{weights}.part", weights):
            self.text_file(name, "Something of mine")
            self.assert_refused("something else", *fit, "--checkpoint", "run")
            (self.folder / name).unlink()

    def test_nothing_is_written_before_the_validation_set_is_known(self):
        photos = self.photos(2)
        self.run_here("pack", photos, "-o", "db", program="PIPEBENCH")
        fit = ["fit", photos, "--model", "mlp", "--size", 4, "--valid", "db"]
        self.assert_refused("reads", *fit, "--save-classes", "db/stoker-classes.txt")
        self.run_here(*fit, "--save-classes", "classes")
        self.assertIn("cat", (self.folder / "classes").read_text())


if __name__ == "__main__":
    tap.main()
