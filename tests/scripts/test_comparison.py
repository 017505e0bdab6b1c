"""What compare-devices counts as a difference, on mock programs."""

import subprocess

import tap
from mocks import ROOT, ScriptTest

REPORT = '{"digest": "1000000000000000", "train_loss": 0.5, "valid_loss": 0.25}'
ROWS = 'origin,label,probability\\n"a","cat",0.75\\n"b","dog",0.5'


class Comparison(ScriptTest):
    def compare(self, on_gpu, on_cpu="cat"):
        """Gives the status, and the cases that did not pass. Each device's output has a filter."""
        output = f"case $1 in predict) printf '{ROWS}\\n' ;; *) echo '{REPORT}' ;; esac"
        change = f"case $* in *'--device cuda'*) {on_gpu} ;; *) {on_cpu} ;; esac"
        self.mock("program", f"{output} | {change}")
        program = self.folder / "program"
        command = [ROOT / "bench/gpu/compare-devices", "samples", program, program]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        cases = [line for line in done.stdout.splitlines() if line.startswith(("ok", "not ok"))]
        return done.returncode, [case for case in cases if "not ok" in case or "SKIP" in case]

    def test_rounding_passes(self):
        self.assertEqual(self.compare("sed s/0.5/0.5001/"), (0, []))

    def test_each_difference_fails_the_cases_that_it_touches(self):
        kinds = {
            "sed s/1000000000000000/1000000000000001/": {"load", "fit"},
            "sed s/0.25/0.26/": {"fit"},
            "sed s/0.75/nan/": {"predict"},
            "sed s/dog/cat/": {"predict"},
            "sed /dog/d": {"predict"},
            "cat; false": {"load", "fit", "predict"},
        }
        for change, expected in kinds.items():
            status, cases = self.compare(change)
            failed = {case.split(": ")[1] if ": " in case else "load" for case in cases}
            self.assertEqual((status, failed), (1, expected), change)

    def test_a_value_that_both_lack_is_no_agreement(self):
        status, cases = self.compare("sed s/0.25/null/", "sed s/0.25/null/")
        self.assertEqual((status, {case.split(": ")[1] for case in cases}), (1, {"fit"}))

    def test_a_missing_library_is_a_skip_only_on_the_cpu(self):
        missing = "echo cannot load libtiff >&2; false"
        self.assertEqual(self.compare(missing)[0], 1)
        status, cases = self.compare("cat", missing)
        self.assertEqual((status, {"SKIP" in case for case in cases}), (0, {True}))


if __name__ == "__main__":
    tap.main()
