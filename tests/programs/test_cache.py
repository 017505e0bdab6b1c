"""--cache, with every recipe."""

import tap
from harness import ProgramTest, write_npy


class Cache(ProgramTest):
    def test_every_recipe_hits_and_gives_the_same_bytes(self):
        photos = self.photos(6)
        pixels = write_npy(self.folder / "x.npy", "|u1", (6, 5, 8, 3), bytes(range(240)) * 3)
        texts = self.text_file("t.tsv", "label\ttext\n" + "1\tgood film\n0\ta dull film\n" * 3)
        for source, *flags in (
            (photos, "--size", 8),
            (photos, "--size", 8, "--exif", "--dct-scaling"),
            (photos, "--size", 8, "--recipe", "eval", "--flip"),
            (photos, "--size", 8, "--recipe", "crop"),
            (photos, "--batch", 1, "--recipe", "plain"),
            (pixels, "--pad", 2, "--channel-order", "bgr"),
            (pixels, "--size", 4, "--recipe", "train"),
            (texts, "--recipe", "text"),
        ):
            with self.subTest(flags=flags):
                run = (source, *flags, "--epochs", 3, "--digest", "--threads", 1)
                cached = self.json(*run, "--cache", "64M")
                self.assertEqual(cached["digest"], self.json(*run)["digest"])
                self.assertGreaterEqual(cached["cache_hits"], 6)
                self.assertEqual(cached["cache_hits"] + cached["cache_misses"], 18)
                self.assertGreater(cached["cache_bytes"], 0)

    def test_the_report_says_when_the_memory_limit_cuts_it(self):
        flags = ("--size", 8, "--epochs", 1, "--cache", "1G", "--memory", "8M")
        self.assertRegex(self.call(self.photos(2), *flags).stdout, r"cache .*2 misses[^$]*--memory")


if __name__ == "__main__":
    tap.main()
