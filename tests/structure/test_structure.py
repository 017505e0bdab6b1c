"""The rules of docs/design.md that can be checked on the tree and on the shared library."""

import os
import re
import subprocess
import unittest
from pathlib import Path

import tap

ROOT = Path(__file__).resolve().parents[2]
HEADERS = sorted((ROOT / "include/stoker").glob("*.h"))
# Those of libstoker-train, which stoker.h leaves out.
TRAIN_HEADERS = ("mpi.h", "net.h", "predict.h", "ranks.h", "train.h")

# What each folder may include, besides the public headers.
ALLOWED = {
    "lib/base": ("lib/base/",),
    "lib/device": ("lib/base/", "lib/device/"),
    "lib/python": ("lib/python/",),
    "lib/storage": ("lib/base/", "lib/storage/"),
    "lib/text": ("lib/base/", "lib/storage/", "lib/text/"),
    "lib/wording": ("lib/wording/",),
    "lib/train": ("lib/", "kernels/nn/", "kernels/solver/", "kernels/cuda/net/"),
    "kernels": ("kernels/", "lib/base/"),
    "pipeline": (
        "pipeline/",
        "kernels/augment/",
        "kernels/image/",
        "kernels/jpeg/",
        "kernels/png/",
        "kernels/tokens/",
        "kernels/cuda/",
        "lib/base/",
        "lib/device/",
        "lib/storage/",
        "lib/text/",
        "lib/wording/",
    ),
    "examples": (),
    "bench/programs/common": ("bench/programs/common/", "lib/wording/"),
    "bench/programs/pipebench": ("bench/programs/common/", "bench/programs/pipebench/"),
    "bench/programs/stoker-train": ("bench/programs/common/", "bench/programs/stoker-train/"),
}

FILE_ACCESS = re.compile(
    r"(?<![\w.>])(f?(?:re|d)?open|openat|creat|[fl]?stat(?:at|x|v?fs)?|f?access(?:at)?|mmap"
    r"|(?:fd)?opendir|readdir|scandir|glob|n?ftw|p?readv?2?|fread|p?writev?2?|lseek|posix_fadvise"
    r"|realpath|readlink|getcwd|rename(?:at2?)?|mkdir|mko?stemp|unlink|remove|fsync)(?:64)? ?\("
)
# The calls outside lib/storage/local that reach no data.
NO_DATA_ACCESS = {
    "lib/base/budget.c": {"fopen"},  # the cgroup's limits, in /proc and /sys
    "lib/device/numa.c": {"fopen", "access"},  # the NUMA nodes, in /sys
    "lib/train/ranks/place.c": {"fopen"},  # the boot id, in /proc
    "pipeline/observe/usage.c": {"open", "read"},  # /proc/thread-self/schedstat
    "lib/storage/path.c": {"getcwd"},
    "lib/storage/watch.c": {"mmap"},  # zeros in the place of a file that has shrunk
}


def symbols(library, which):
    listing = subprocess.check_output(["nm", "-D", which, library], text=True)
    lines = [line for line in listing.splitlines() if " A " not in line]
    return {line.split()[-1].split("@")[0] for line in lines}


def code_of(folder):
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".c", ".h", ".cu", ".cuh"):
            yield path, re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)


def declared_functions(train):
    declared = set()
    for path, code in code_of("include"):
        if (path.name in TRAIN_HEADERS) == train:
            declared.update(re.findall(r"^STK_API [^(;]*?(\w+)\(", code, re.MULTILINE))
    return declared


class Structure(unittest.TestCase):
    def test_dependencies_point_one_way(self):
        for folder, allowed in ALLOWED.items():
            self.assertTrue(list(code_of(folder)))
            for path, code in code_of(folder):
                for included in re.findall(r'#include "(.*)"', code):
                    self.assertTrue(included.startswith(allowed), f"{path} includes {included}")

    def test_only_the_local_storage_touches_files(self):
        found = {}
        for folder in ("lib", "kernels", "pipeline"):
            for path, code in code_of(folder):
                calls = set(FILE_ACCESS.findall(re.sub(r'"(\\.|[^"\\\n])*"', "", code)))
                if calls and path.parent != ROOT / "lib/storage/local":
                    found[str(path.relative_to(ROOT))] = calls
        self.assertEqual(found, NO_DATA_ACCESS)

    def test_the_library_never_prints_exits_or_aborts(self):
        # The CUDA runtime is linked in, so the library's imports would not tell.
        calls = r"\b(printf|puts|putchar|perror|exit|_exit|abort|assert) ?\(|\bstd(out|err)\b"
        for folder in ("lib", "kernels", "pipeline"):
            for path, code in code_of(folder):
                self.assertNotRegex(code.replace("format(printf", ""), calls, path)

    def test_exports_are_exactly_the_public_functions(self):
        exported = symbols(os.environ["LIBSTOKER"], "--defined-only")
        self.assertEqual(exported, declared_functions(train=False))

    @unittest.skipUnless("LIBSTOKER_TRAIN" in os.environ, "the engine was not built")
    def test_the_engine_exports_exactly_its_public_functions(self):
        exported = symbols(os.environ["LIBSTOKER_TRAIN"], "--defined-only")
        self.assertEqual(exported, declared_functions(train=True))

    def test_the_loader_needs_no_blas(self):
        linked = subprocess.check_output(["readelf", "-d", os.environ["LIBSTOKER"]], text=True)
        self.assertIn("libjpeg", linked)
        self.assertNotIn("blas", linked)

    def test_no_library_links_mpi_or_one_of_nvidias(self):
        for name in {"LIBSTOKER", "LIBSTOKER_TRAIN"} & os.environ.keys():
            linked = subprocess.check_output(["readelf", "-d", os.environ[name]], text=True)
            self.assertNotRegex(linked, "libmpi|libnccl|libcublas|libcudnn")

    def test_each_header_stands_alone_with_no_padding(self):
        strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wpadded", "-Werror", "-fsyntax-only"]
        umbrella = (ROOT / "include/stoker/stoker.h").read_text()
        # mpi.h needs MPI's own header; the example compiles it.
        alone = [header for header in HEADERS if header.name != "mpi.h"]
        for compiler in (["cc", "-std=c99", "-xc"], ["c++", "-std=c++11", "-xc++"]):
            subprocess.run([*compiler, *strict, "-I", ROOT / "include", *alone], check=True)
        for header in HEADERS:
            apart = header.name in ("stoker.h", *TRAIN_HEADERS)
            self.assertNotEqual(f"<stoker/{header.name}>" in umbrella, apart, header)


if __name__ == "__main__":
    tap.main()
