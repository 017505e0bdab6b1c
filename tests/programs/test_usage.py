"""pipebench as a command: help, mistakes, terminals and Ctrl-C."""

import json
import os
import pty
import signal
import subprocess
import time

import tap
from harness import ProgramTest


class Usage(ProgramTest):
    def test_help_and_version(self):
        self.assertIn("Examples", self.call("--help").stdout)
        self.assertNotIn("--step-ms X", self.call("check", "--help").stdout)
        self.assertRegex(self.call("--version").stdout, r"^pipebench \d+\.\d+\.\d+\n$")

    def test_mistakes_exit_with_two_and_say_what_to_do(self):
        rows = self.text_file("rows.csv", "a,b,label\n1,2,0\n")
        for arguments, advice in [
            (["--thraeds", 2], "did you mean --threads?"),
            (["--batch-size=2"], "did you mean --batch?"),
            (["chek", rows], "did you mean check?"),
            (["--batch", 0], "a whole number from 1"),
            (["--batch", "-3"], "a whole number from 1"),
            (["--seconds"], "needs a value"),
            (["--trace", "--json"], "--trace needs a value"),
            (["--digest=1"], "--digest takes no value"),
            (["--thread", 2], "unknown flag --thread; did you mean --threads?"),
            (["--dig"], "unknown flag --dig"),
            (["dump", rows, "-output"], "unknown flag -output"),
            (["--shard", "2/2"], "from 0 to N-1"),
            (["--memory", "2X"], "such as 512M"),
            (["--dtype", "f64"], "f32|f16|bf16|u8"),
            (["--device", "gpu"], "cpu, cuda"),
            (["--format", "rar", rows], "folder"),
            (["--mean", "1,2"], "3 channels"),
            (["dump", rows], "needs -o"),
            (["check"], "needs a SOURCE"),
            (["check", rows, "--epochs", 2], "check does not take --epochs"),
            ([rows, "--recipe", "train"], "needs images"),
        ]:
            result = self.call(*arguments, status=2)
            self.assertIn(advice, result.stderr)
            self.assertEqual(result.stdout, "")

    def test_flags_and_operands_come_in_any_order_and_spelling(self):
        self.text_file("-rows.csv", "a,b,label\n1,2,0\n3,4,1\n")
        strict = {**os.environ, "POSIXLY_CORRECT": "1"}
        for output, arguments in [
            ("a", ["./-rows.csv", "-o", "a", "--batch", 1]),
            ("b", ["-o=b", "./-rows.csv", "--batch=1"]),
            ("-c", ["--output", "-c", "--batch", 2, "--batch", 1, "--", "-rows.csv"]),
            ("--d=", ["--output=--d=", "--batch", 1, "./-rows.csv", "--"]),
        ]:
            self.call("dump", *arguments, cwd=self.folder, env=strict)
            self.assertEqual(len(list((self.folder / output).glob("data_*"))), 2)

    def test_failures_exit_with_one_and_name_the_file(self):
        rows = self.text_file("rows.csv", "a,b,label\n1,2,0\n")
        missing = self.folder / "missing"
        self.assertIn(str(missing), self.call(missing, "--json", status=1).stderr)
        self.assertIn(str(missing), self.call(rows, "--load-state", missing, status=1).stderr)
        self.assertIn(str(rows), self.call("dump", rows, "-o", rows / "out", status=1).stderr)
        self.assertIn("one batch needs", self.call("--memory", "1M", status=1).stderr)

    def test_one_of_a_thing_is_singular_and_an_idle_flag_is_named(self):
        rows = self.text_file("rows.csv", "a,b,label\n1,2,0\n")
        result = self.call("dump", rows, "-o", self.folder / "out", "--seek-index")
        self.assertIn("1 batch (1 sample)", result.stdout)
        self.assertIn("no use for a seek index", result.stderr)
        self.assertIn("1 sample read", self.call("check", rows).stdout)

    def test_no_output_overwrites_the_data(self):
        content = "1\tgood\n0\tbad\n"
        rows = self.text_file("rows.tsv", content)
        for flag in ("--trace", "--report", "--save-state", "--save-classes", "--save-vocab"):
            result = self.call(rows, flag, f"{self.folder}/./rows.tsv", status=2)
            self.assertIn(f"{flag} would overwrite", result.stderr)
        for flag in ("--trace", "--report"):
            self.assertIn("holds something else", self.call(flag, rows, status=2).stderr)
            for _ in range(2):
                self.call(rows, "--steps", 1, flag, self.folder / flag)
        self.assertIn("-o would overwrite", self.call("peek", rows, "-o", rows, status=2).stderr)
        self.assertEqual(rows.read_text(), content)

    def test_a_state_that_cannot_be_saved_fails_before_the_run(self):
        rows = self.text_file("rows.csv", "a,b,label\n1,2,0\n")
        output, state = self.folder / "out", self.folder / "missing/state"
        result = self.call("dump", rows, "-o", output, "--save-state", state, status=1)
        self.assertIn(str(state), result.stderr)
        self.assertEqual(list(output.iterdir()), [])

    def on_terminal(self, **environment):
        rows = self.text_file("rows.csv", "a,b,label\n1,2,0\n")
        ours, theirs = pty.openpty()
        command = [os.environ["PIPEBENCH"], rows, "--steps", "4", "--step-ms", "60"]
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
        with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
            os.close(theirs)
            output = b""
            try:
                while chunk := os.read(ours, 4096):
                    output += chunk
            except OSError:  # Linux's way to say that the other side has closed
                pass
        os.close(ours)
        return output.decode()

    def test_progress_and_colour_are_only_for_terminals(self):
        self.assertRegex(self.on_terminal(), r"(?s)\r\[#+\.*\].*/s  queue +\d+% .* left.*\x1b\[1m")
        self.assertNotIn("\x1b[1m", self.on_terminal(NO_COLOR="1"))
        piped = self.call(self.folder / "rows.csv", "--steps", 4, "--step-ms", 60)
        self.assertEqual(piped.stderr, "")
        self.assertNotIn("\x1b", piped.stdout)

    def test_ctrl_c_reports_and_saves(self):
        rows = self.text_file("rows.csv", "a,b,label\n1,2,0\n")
        output, state = self.folder / "out", self.folder / "state"
        command = ["dump", rows, "-o", output, "--seconds", "100", "--save-state", state, "--json"]
        with subprocess.Popen([os.environ["PIPEBENCH"], *command], stdout=subprocess.PIPE) as run:
            while not (output / "index_000001.npy").exists() and run.poll() is None:
                time.sleep(0.01)
            run.send_signal(signal.SIGINT)
            report = json.load(run.stdout)
        self.assertEqual((run.returncode, report["interrupted"]), (130, True))
        rest = self.json(rows, "--load-state", state, "--epochs", report["batches"] + 3)
        self.assertEqual(rest["batches"], 3)


if __name__ == "__main__":
    tap.main()
