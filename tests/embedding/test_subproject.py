"""Stoker as a subproject of a meson project that sets no options."""

import json
import re
import shutil
import unittest
from pathlib import Path

import tap
from outside import EXAMPLES, ROOT, Outside

PARENT = """project('parent', 'c')
executable('trainer', 'trainer.c', dependencies: dependency('stoker'))
"""
WRAP = "[wrap-file]\ndirectory = stoker\n[provide]\ndependency_names = stoker, stoker-train\n"

outside = Outside()
(outside.folder / "subprojects").mkdir()
(outside.folder / "subprojects/stoker.wrap").write_text(WRAP)
(outside.folder / "meson.build").write_text(PARENT)
shutil.copy(EXAMPLES / "trainer.c", outside.folder)
(outside.folder / "subprojects/stoker").symlink_to(ROOT)

# From 1.8.5 on, a subproject has a level of its own.
HAS_OWN_LEVEL = tuple(map(int, outside.run("meson", "--version").split(".")[:3])) >= (1, 8, 5)


def configure(build, *options):
    outside.run("meson", "setup", build, "--force-fallback-for=stoker", "--prefix=/usr", *options)
    return build


def introspect(build, subject):
    return json.loads((outside.folder / build / f"meson-info/intro-{subject}.json").read_text())


def optimisations(build):
    """The flags that take effect: the parent's, and those of Stoker's files."""
    levels = {True: set(), False: set()}
    for entry in json.loads((outside.folder / build / "compile_commands.json").read_text()):
        last = ["-O0", *re.findall(r" (-O\w*)", entry["command"])][-1]
        levels[entry["output"].startswith("trainer")].add(last)
    return levels[True], levels[False]


def installed_names(build):
    return {Path(path).name for path in introspect(build, "installed").values()}


class Subproject(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.default = configure("default")

    def test_it_is_optimised_and_the_parent_is_left_alone(self):
        self.assertEqual(optimisations(self.default), ({"-O0"}, {"-O3"}))

    def test_a_level_that_was_asked_for_is_kept(self):
        level = "-Dstoker:buildtype=debugoptimized" if HAS_OWN_LEVEL else "-Doptimization=2"
        for number, option in enumerate((level, "-Dc_args=-O2")):
            build = configure(f"asked-{number}", option, "-Dstoker:cuda=disabled")
            self.assertEqual(optimisations(build)[1], {"-O2"})

    def test_only_libraries_are_built_and_installed(self):
        targets = introspect(self.default, "targets")
        programs = [target["name"] for target in targets if target["type"] == "executable"]
        self.assertEqual(programs, ["trainer"])
        self.assertEqual(introspect(self.default, "tests"), [])
        for path in introspect(self.default, "installed").values():
            self.assertRegex(path, r"^(/usr/(lib|include)|libstoker)")
        expected = {"libstoker.so.1", "libstoker.a", "stoker", "stoker.pc", "stoker-config.cmake"}
        self.assertLessEqual(expected, installed_names(self.default))

    def test_the_programs_come_on_request(self):
        build = configure("programs", "-Dstoker:programs=enabled")
        self.assertLessEqual({"pipebench", "pipebench.1"}, installed_names(build))

    def test_the_chips_reach_every_kernel(self):
        build = configure("chips", "-Dstoker:gpu_chips=89")
        commands = outside.run("ninja", "-C", build, "-t", "commands").splitlines()
        chips = [set(re.findall(r"sm_\d+", line)) for line in commands if "-gencode" in line]
        if not chips:
            self.skipTest("there is no CUDA toolkit")
        self.assertEqual(chips, [{"sm_89"}] * len(list(ROOT.glob("kernels/**/*.cu"))))

    def test_the_parent_links_and_runs(self):
        # The options that compile soonest.
        level = "buildtype=debug" if HAS_OWN_LEVEL else "optimize_subproject=false"
        build = configure("quick", f"-Dstoker:{level}", "-Ddebug=false", "-Dstoker:cuda=disabled")
        self.assertEqual(optimisations(build), ({"-O0"}, {"-O0"}))
        outside.run("ninja", "-C", build, "trainer")
        self.assertIn("epoch 1: 2 images", outside.run(f"{build}/trainer", "photos"))


if __name__ == "__main__":
    tap.main()
