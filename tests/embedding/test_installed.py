"""This build, installed, and linked in each of the ways that docs/guide.md gives."""

import os
import shutil
import struct
import unittest
from pathlib import Path

import tap
from outside import EXAMPLES, Outside

BUILD = Path(os.environ["BUILD"])
outside = Outside()
PREFIX = outside.folder / "root" / Path(os.environ["PREFIX"]).relative_to("/")


def install():
    # `ninja uninstall` goes by this log, so it must go on describing the user's own installation.
    log = BUILD / "meson-logs/install-log.txt"
    earlier = log.read_bytes() if log.exists() else b""
    command = ("meson", "install", "-C", BUILD, "--no-rebuild", "--tags", "runtime,devel")
    try:
        outside.run(*command, "--destdir", outside.folder / "root")
    finally:
        log.write_bytes(earlier)
    for path in PREFIX.rglob("*.pc"):
        text = path.read_text()
        path.write_text(text.replace(f"prefix={os.environ['PREFIX']}", f"prefix={PREFIX}", 1))
    for path in PREFIX.rglob("*.cmake"):
        path.write_text(path.read_text().replace(f'"{os.environ["PREFIX"]}/', f'"{PREFIX}/'))
    return next(PREFIX.rglob("libstoker.so")).parent


LIBRARIES = install()
# For each library: an example, its arguments, and what it prints.
LOADER = ("stoker", "trainer.c", ["photos"], "epoch 1: 2 images")
ENGINE = ("stoker-train", "train_images.c", ["photos", "checkpoint", "1"], "epoch 1: loss")
LLM_C = """#include "llmc_loader.h"
int main(void) {
    DataLoader loader;
    dataloader_init(&loader, "shard_*.bin", 1, 2, 1, 2, 0);
    for (int step = 0; step < 3; step++) {
        dataloader_next_batch(&loader);
        printf("%d %d ", loader.inputs[0], loader.targets[1]);
    }
    dataloader_free(&loader);
}
"""

needs_engine = unittest.skipUnless((LIBRARIES / "libstoker-train.so").exists(), "no engine")
# OpenBLAS's pkg-config file names it for static linking, but its package does not bring it.
needs_fortran = unittest.skipUnless(
    "/" in outside.run("cc", "-print-file-name=libgfortran.a"), "libgfortran-dev is not installed"
)
needs_cmake = unittest.skipUnless(shutil.which("cmake"), "CMake is not installed")


def pkg_config(*arguments):
    path = f"{LIBRARIES}/pkgconfig:{os.environ.get('PKG_CONFIG_PATH', '')}"
    return outside.run("pkg-config", *arguments, PKG_CONFIG_PATH=path).split()


class Installed(unittest.TestCase):
    def check(self, program, arguments, expected, is_static):
        needed = outside.run("readelf", "--dynamic", program)
        self.assertEqual("[libstoker" not in needed, is_static, needed)
        variables = {} if is_static else {"LD_LIBRARY_PATH": str(LIBRARIES)}
        (outside.folder / "checkpoint").unlink(missing_ok=True)
        self.assertIn(expected, outside.run(program, *arguments, **variables))

    def link(self, example, query, *flags):
        package, source, arguments, expected = example
        found = pkg_config(*query, "--cflags", "--libs", package)
        outside.run("cc", *flags, "-o", "program", EXAMPLES / source, *found)
        self.check("./program", arguments, expected, is_static="--static" in query)

    def link_fully_static(self, example):
        self.link(example, ["--static"], "-static")
        self.assertNotIn("INTERP", outside.run("readelf", "--segments", "program"))

    def cmake(self, source, build, *options):
        outside.run("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={PREFIX}", *options)
        outside.run("cmake", "--build", build)

    def test_pkg_config_gives_the_shared_library(self):
        self.link(LOADER, [])

    def test_pkg_config_static_gives_the_archive(self):
        # Some compilers drop a shared library that went unused, and others do not.
        self.link(LOADER, ["--static"], "-Wl,--no-as-needed")

    def test_a_fully_static_program(self):
        self.link_fully_static(LOADER)

    def stand_in_for_llm_c(self, compiler, extension, *flags):
        shard = struct.pack("<256i9H", 20240520, 1, 9, *[0] * 253, *range(9))
        (outside.folder / "shard_0.bin").write_bytes(shard)
        (outside.folder / f"llm.{extension}").write_text(LLM_C)
        found = pkg_config("--cflags", "--libs", "stoker")
        outside.run(compiler, *flags, f"-I{EXAMPLES}", "-o", "llm", f"llm.{extension}", *found)
        self.check("./llm", [], "2 4 6 8 2 4 ", is_static=False)

    def test_the_stand_in_for_llm_c_is_short_and_compiles_as_c_and_cpp(self):
        self.assertLess(len((EXAMPLES / "llmc_loader.h").read_text().splitlines()), 40)
        self.stand_in_for_llm_c("cc", "c", "-Wall", "-Wextra", "-Werror")
        self.stand_in_for_llm_c("c++", "cpp", "-Wall", "-Wextra", "-Werror")

    @unittest.skipUnless("NVCC" in os.environ, "the CUDA toolkit is not installed")
    def test_the_stand_in_for_llm_c_compiles_as_cuda(self):
        self.stand_in_for_llm_c(os.environ["NVCC"], "cu", "-Werror=all-warnings")

    @needs_engine
    def test_the_shared_engine(self):
        self.link(ENGINE, [])

    @needs_engine
    @needs_fortran
    def test_a_static_engine(self):
        self.link(ENGINE, ["--static"], "-Wl,--no-as-needed")
        self.link_fully_static(ENGINE)

    @needs_cmake
    def test_cmake_links_both_ways(self):
        self.cmake(EXAMPLES / "cmake", "example", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror")
        self.check("example/count_labels", ["photos"], "class 0: 1", is_static=False)
        self.check("example/count_labels_static", ["photos"], "class 0: 1", is_static=True)

    @needs_cmake
    @needs_engine
    @needs_fortran
    def test_cmake_links_the_engine_both_ways(self):
        _, source, arguments, expected = ENGINE
        lines = ["cmake_minimum_required(VERSION 3.16)", "project(p C)", "find_package(Stoker)"]
        for target in ("train", "train_static"):
            lines.append(f'add_executable({target} "{EXAMPLES / source}")')
            lines.append(f"target_link_libraries({target} Stoker::{target})")
        (outside.folder / "CMakeLists.txt").write_text("\n".join(lines))
        self.cmake(".", "engine")
        self.check("engine/train", arguments, expected, is_static=False)
        self.check("engine/train_static", arguments, expected, is_static=True)


if __name__ == "__main__":
    tap.main()
