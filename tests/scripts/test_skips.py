"""tests/run-in holds skips against a list, on the log of a mock meson."""

import json
import os
import subprocess
import sys

import tap
from mocks import ROOT, ScriptTest

LOG = [
    ("stoker:images+unthreaded / direct", "OK", "ok 1 - a\nok 2 # SKIP real_files_match\n"),
    ("stoker:programs / pack", "OK", "ok 1 - test_py_lmdb # SKIP not installed\nok 2 - ON_SKIP\n"),
    ("stoker:cuda-sim / script", "OK", "ok - unnumbered # SKIP why\n"),
    ("stoker:cuda-hardware / example", "SKIP", ""),
]
NAMES = [
    "images/direct/real_files_match",
    "programs/pack/test_py_lmdb",
    "cuda-sim/script/unnumbered",
    "cuda-hardware/example/all",
]


class Skips(ScriptTest):
    def run_in(self, entries, data="", status=0):
        programs = [dict(zip(("name", "result", "stdout"), row, strict=True)) for row in LOG]
        (self.folder / "log").write_text("".join(json.dumps(row) + "\n" for row in programs))
        (self.folder / "build-x/meson-logs").mkdir(parents=True, exist_ok=True)
        self.mock("bin/meson", f"cp log build-x/meson-logs/testlog.json; exit {status}")
        environment = {"PATH": f"{self.folder}/bin:{os.defpath}", "STOKER_TEST_DATA": data}
        if entries is not None:
            (self.folder / "list").write_text("\n".join(entries))
            environment["STOKER_EXPECTED_SKIPS"] = "list"
        command = [sys.executable, ROOT / "tests/run-in", "build-x"]
        return subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )

    def test_with_no_list_skips_are_only_reported(self):
        result = self.run_in(None)
        self.assertEqual(result.returncode, 0)
        self.assertIn("2 passed, 0 failed, 4 skipped", result.stdout)

    def test_a_skip_that_is_not_listed_fails_and_is_named(self):
        entries = [f"always {name} A reason." for name in NAMES]
        self.assertEqual(self.run_in(entries).returncode, 0)
        for index, name in enumerate(NAMES):
            result = self.run_in(entries[:index] + entries[index + 1 :])
            self.assertEqual(result.returncode, 1)
            self.assertIn(f"{name} was skipped", result.stdout)

    def test_an_entry_holds_only_under_its_condition(self):
        self.assertEqual(self.run_in(["no-data * A reason."]).returncode, 0)
        self.assertEqual(self.run_in(["no-data * A reason."], data="data").returncode, 1)
        self.assertEqual(self.run_in(["build-x * A reason."]).returncode, 0)
        self.assertEqual(self.run_in(["build * A reason."]).returncode, 1)

    def test_an_entry_needs_a_reason(self):
        result = self.run_in(["# A comment.", "always *"])
        self.assertEqual(result.returncode, 1)
        self.assertIn("list:2:", result.stderr)

    def test_failed_tests_still_fail(self):
        self.assertEqual(self.run_in(["always * A reason."], status=3).returncode, 3)

    def test_the_list_of_ci_is_well_formed(self):
        result = self.run_in((ROOT / ".ci/expected-skips").read_text().splitlines())
        self.assertEqual(result.stderr, "")


if __name__ == "__main__":
    tap.main()
