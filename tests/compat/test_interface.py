"""Nothing in interface.txt may go or change. STOKER_RECORD=1 adds what is new to it."""

import json
import os
import shutil
from pathlib import Path

import interface
import tap
from harness import ProgramTest

RECORD = Path(__file__).with_name("interface.txt")


class Interface(ProgramTest):
    def check(self, present, *starts):
        recorded = set(RECORD.read_text().splitlines())
        if os.environ.get("STOKER_RECORD"):
            recorded |= present
            RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded)))
        promised = {line for line in recorded if line.startswith(starts)}
        self.assertEqual(sorted(promised - present), [], "these were removed or changed")
        self.assertEqual(sorted(present - promised), [], "these are new; record them")

    def keys(self, program, *arguments):
        name = f"{Path(os.environ[program]).name} {arguments[0]}"
        status = int(arguments[0] == "check")
        return interface.of_json(name, self.json(*arguments, program=program, status=status))

    def test_headers(self):
        kinds = ("header", "macro", "function", "typedef", "constant", "member")
        self.check(interface.of_headers(), *kinds)

    def test_a_change_to_a_header_is_seen(self):
        before = interface.of_headers()
        for old, new, is_break in [
            ("    int32_t max_held;", "", True),
            ("uint64_t seed;", "int64_t seed;", True),
            ("STK_THREADS_INLINE = -1", "STK_THREADS_INLINE = -2", True),
            ("int64_t timeout_ns", "int32_t timeout_ns", True),
            ("int64_t timeout_ns", "int64_t nanoseconds", False),
            ("} stk_iter_opts;", "    int64_t added;\n} stk_iter_opts;", False),
        ]:
            include = shutil.copytree(
                interface.ROOT / "include", self.folder / "i", dirs_exist_ok=True
            )
            header = include / "stoker/iter.h"
            self.assertIn(old, header.read_text())
            header.write_text(header.read_text().replace(old, new))
            self.assertEqual(bool(before - interface.of_headers(include)), is_break, old)

    def test_the_loader(self):
        photos = self.photos(4)
        commands = ["run", "tune", "dump", "check", "peek", "pack", "describe", "stages"]
        present = interface.of_library(os.environ["LIBSTOKER"])
        present |= interface.of_program(os.environ["PIPEBENCH"], commands)
        brief = [photos, "--size", 8, "--device", "cpu", "--steps", 2]
        present |= self.keys(
            "PIPEBENCH", "run", *brief, "--digest", "--cache", "1M", "--seek-index"
        )
        present |= self.keys("PIPEBENCH", "tune", *brief)
        present |= self.keys("PIPEBENCH", "dump", *brief, "-o", self.folder / "dump")
        present |= self.keys("PIPEBENCH", "peek", photos, "-o", self.folder / "sheet.png")
        present |= self.keys("PIPEBENCH", "pack", photos, "-o", self.folder / "pack")
        present |= self.keys("PIPEBENCH", "describe", photos)
        present |= self.keys("PIPEBENCH", "stages")
        self.text_file("photos/cat/bad.jpg", "not a picture")
        present |= self.keys("PIPEBENCH", "check", photos)
        self.check(present, "symbol libstoker.", "flag pipebench", "key pipebench")

    def test_stages(self):
        present = set()
        for stage in self.json("stages")["stages"]:
            present.add(f"stage {stage['name']}")
            for parameter in stage["parameters"]:
                default = json.dumps(parameter.get("default"))
                present.add(f"stage {stage['name']}.{parameter['name']} = {default}")
        self.check(present, "stage ")

    def test_python(self):
        if "PACKAGE_PYTHON" not in os.environ:
            self.skipTest("this build has no Python package")
        script = Path(__file__).with_name("python_names.py")
        present = interface.output(os.environ["PACKAGE_PYTHON"], script).splitlines()
        self.check(set(present), "python ")

    def test_the_engine(self):
        if "STOKER_TRAIN" not in os.environ:
            self.skipTest("this build has no training engine")
        rows = self.text_file("rows.csv", "a,b,label\n1,2,cat\n3,4,dog\n")
        present = interface.of_library(os.environ["LIBSTOKER_TRAIN"])
        commands = ["fit", "eval", "predict", "export", "time"]
        present |= interface.of_program(os.environ["STOKER_TRAIN"], commands)
        model = ["--model", "mlp", "--device", "cpu"]
        present |= self.keys("STOKER_TRAIN", "fit", rows, *model, "--checkpoint", self.folder)
        weights = self.folder / "model.safetensors"
        present |= self.keys("STOKER_TRAIN", "eval", rows, *model, "--weights", weights)
        present |= self.keys("STOKER_TRAIN", "predict", rows, *model, "--weights", weights)
        present |= self.keys("STOKER_TRAIN", "time", *model, "--steps", 1)
        self.check(present, "symbol libstoker-train.", "flag stoker-train", "key stoker-train")


if __name__ == "__main__":
    tap.main()
