"""A cross-build delivers the same bytes as the pipebench that NATIVE_PIPEBENCH names."""

import os
import unittest

import tap
from harness import ProgramTest

PIPELINES = (
    "--recipe train --size 37",
    "--recipe train --size 16 --jitter 0.4 --erase 0.5 --dtype bf16 --layout hwc --mixup 0.8",
    "--recipe eval --size 24 --filter bicubic --dtype f16",
    "--recipe eval --size 40 --filter nearest --dtype u8",
    "--recipe train --size 20 --depth 16",
    "--recipe train --size 33 --channels 1 --trivial-augment --seek-index",
    "--recipe crop --size 32",
    "--recipe deit --size 48 --dtype f16 --mixup 0.8 --cutmix 1",
    "--recipe dino --size 56",
)


@unittest.skipUnless("NATIVE_PIPEBENCH" in os.environ, "NATIVE_PIPEBENCH is not set")
class Architectures(ProgramTest):
    def test_whole_pipelines_give_the_same_digest(self):
        common = (self.photos(24), "--batch", 4, "--epochs", 2, "--device", "cpu", "--digest")
        seen = set()
        for flags in PIPELINES:
            arguments = (*common, *flags.split())
            expected = self.json(*arguments, program="NATIVE_PIPEBENCH")["digest"]
            seen.add(expected)
            for level in ("c", ""):
                found = self.json(*arguments, env={**os.environ, "STOKER_CPU": level})["digest"]
                self.assertEqual(found, expected, f"{flags} with STOKER_CPU={level}")
        self.assertEqual(len(seen), len(PIPELINES))


if __name__ == "__main__":
    tap.main()
