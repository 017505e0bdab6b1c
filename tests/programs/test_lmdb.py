"""Databases that the installed liblmdb cannot write, and those of py-lmdb."""

import importlib.util
import random
from pathlib import Path

import tap
from harness import ProgramTest

CORPUS = Path(__file__).parents[1] / "fuzz/corpus/lmdb"


def datum(side, label):
    """One channel of `side` x `side` pixels, each equal to the label."""
    size = side * side
    length = bytes([size & 0x7F | 0x80, size >> 7])
    sizes = bytes([0x08, 1, 0x10, side, 0x18, side])
    return sizes + b"\x22" + length + bytes([label]) * size + bytes([0x28, label])


class Lmdb(ProgramTest):
    def assert_holds(self, path, labels):
        flags = ("--recipe", "eval", "--size", 1, "--dtype", "u8", "--batch", 1000, "--no-shuffle")
        fields = self.dump(path, *flags, "--epochs", 1)
        self.assertEqual(fields["label"][0][1], labels)
        self.assertEqual(fields["image"][0][1], labels)

    def test_a_file_of_lmdb_1_0(self):
        """LMDB 1.0.2 wrote it: two levels, keys of odd and even sizes, and one large value."""
        self.assert_holds(CORPUS / "format_3", list(range(20)))

    def write_with_deletes(self, lmdb, path, seed, **options):
        draw, count = random.Random(seed), 0
        side = draw.choice([14, 28, 56])
        with lmdb.open(str(path), map_size=1 << 26, sync=False, **options) as database:
            for _ in range(draw.randint(2, 4)):
                with database.begin(write=True) as writing:
                    start, count = count, count + draw.randint(20, 80)
                    for number in range(start, count):
                        writing.put(b"%d" % number, datum(side, number % 100))
                    for number in range(count - draw.randint(1, 10), count):
                        writing.delete(b"%d" % number)
            with database.begin() as reading:
                labels = [value[-1] for _, value in reading.cursor()]
            allocated = (database.info()["last_pgno"] + 1) * database.stat()["psize"]
        return labels, (path / "data.mdb").stat().st_size < allocated

    def test_it_reads_what_py_lmdb_reads(self):
        lmdb = importlib.util.find_spec("lmdb") and importlib.import_module("lmdb")
        if not lmdb or int(lmdb.__version__.split(".")[0]) < 3:
            self.skipTest("py-lmdb 3 is not installed")
        short_files = 0
        for release in (0, 1):
            for seed in range(8):
                path = self.folder / f"db{release}-{seed}"
                labels, is_short = self.write_with_deletes(lmdb, path, seed, lib_version=release)
                short_files += is_short
                self.assert_holds(path, labels)
        self.assertGreater(short_files, 0)


if __name__ == "__main__":
    tap.main()
