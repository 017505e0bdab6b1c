"""STOKER_CPU limits the kernels, and changes nothing that a pipeline delivers."""

import os
import platform
import unittest
from pathlib import Path

import tap
from harness import ProgramTest

IS_X86 = platform.machine() == "x86_64" and "MESON_EXE_WRAPPER" not in os.environ
IS_ARM = "aarch64" in os.environ.get("MESON_EXE_WRAPPER", platform.machine())
LEVELS = ("c", "avx2", "avx512") if IS_X86 else ("c", "neon") if IS_ARM else ("c",)


def limited(level):
    return {**os.environ, "STOKER_CPU": level}


class Levels(ProgramTest):
    def test_every_level_gives_the_same_digest(self):
        common = (self.photos(8), "--size", 48, "--batch", 3, "--epochs", 1, "--digest")
        digests = {self.json(*common, env=limited(level))["digest"] for level in ("", *LEVELS)}
        self.assertEqual(len(digests), 1)
        self.assertNotIn(None, digests)

    def test_an_unknown_level_is_refused(self):
        result = self.call(self.photos(2), status=1, env=limited("avx"))
        self.assertIn("STOKER_CPU must be c", result.stderr)

    @unittest.skipUnless("STOKER_TRAIN" in os.environ, "the engine is not built")
    def test_the_engine_keeps_to_the_level(self):
        command = ("time", "--model", "smallnet", "--batch", 1, "--steps", 1, "--device", "cpu")

        def kernels(level):
            return self.json(*command, program="STOKER_TRAIN", env=limited(level))["kernels"]

        self.assertRegex(kernels("c"), "^portable")
        if IS_X86 and "avx2" in Path("/proc/cpuinfo").read_text().split():
            self.assertRegex(kernels("avx2"), "^avx2")
        result = self.call(*command, status=2, program="STOKER_TRAIN", env=limited("fast"))
        self.assertIn("STOKER_CPU", result.stderr)


if __name__ == "__main__":
    tap.main()
