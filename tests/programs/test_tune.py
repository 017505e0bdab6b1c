"""pipebench tune. Which setting wins depends on the machine, so test_search.c covers the choice."""

import json
import os
import pty
import re
import signal
import subprocess

import tap
from harness import ProgramTest
from page import Page

QUICK = ["--steps", 4, "--batch", 2, "--size", 16]


def pick_from(trials, has_step):
    """The rule as the manual gives it."""
    runs = {}
    for trial in trials:
        runs.setdefault((trial["threads"], trial["prefetch"]), []).append(trial)
    fed = [key for key in runs if has_step and all(run["stall"] < 0.02 for run in runs[key])]
    rates = {key: runs[key][-1]["samples_per_s"] for key in runs}
    pick = min(fed or [key for key in runs if rates[key] >= 0.97 * max(rates.values())])
    return pick, bool(fed), runs[pick]


class Tune(ProgramTest):
    def test_the_pick_follows_from_the_trials(self):
        photos = self.photos(8)
        for step in (0, 4):
            report = self.json("tune", photos, *QUICK, "--step-ms", step)
            (threads, prefetch), is_fed, runs = pick_from(report["trials"], step > 0)
            self.assertEqual((report["threads"], report["prefetch"]), (threads, prefetch))
            self.assertEqual((report["fed"], report["confirmed"]), (is_fed, len(runs) == 2))
            self.assertEqual(report["stall"], runs[-1]["stall"])
            self.assertEqual(report["bottleneck"], runs[-1]["bottleneck"])
            self.assertEqual({trial["batches"] for trial in report["trials"]}, {4})
            self.assertLessEqual({1, 2, 4}, {trial["prefetch"] for trial in report["trials"]})
            serial = report["no_prefetch"]
            self.assertEqual((serial["threads"], serial["prefetch"]), (threads, 0))
            gain = report["samples_per_s"] / serial["samples_per_s"]
            self.assertAlmostEqual(report["overlap_gain"] / gain, 1)
            self.assertIn(f"{prefetch}); opts.threads = {threads};", report["code"])
            again = self.json(photos, *QUICK, *report["flags"].split())
            self.assertEqual((again["threads"], again["prefetch"]), (threads, prefetch))

    def test_the_grid_is_printed_and_a_fixed_flag_is_kept(self):
        text = self.call("tune", self.photos(8), *QUICK, "--threads", 3).stdout
        self.assertRegex(text, r"prefetch 1 +prefetch 2 +prefetch 4.*\n3 threads .*%\*.*\n(\n|rej)")
        self.assertRegex(text, r"\nuse +--threads 3 --prefetch \d+\nin C +dataset = stk_ds_pre")
        self.assertRegex(text, r"\noverlap +Prefetching gives [\d.]+x")

    def test_with_no_limit_it_chooses_the_length_of_the_trials(self):
        rows = self.text_file("rows.csv", "a,b,label\n1,2,0\n")
        report = self.json("tune", rows, "--threads", 1, "--prefetch", 1, "--step-ms", 1)
        first, second = report["trials"]
        self.assertEqual((first["role"], second["role"]), ("grid", "confirm"))
        self.assertTrue(first["batches"] >= 12 and first["seconds"] > 0.99, first)
        self.assertTrue(second["batches"] >= 24 and second["seconds"] > 1.99, second)

    def test_the_page_and_the_trace_are_of_the_pick(self):
        path, trace = self.folder / "page.html", self.folder / "trace.json"
        report = self.json("tune", *QUICK, "--step-ms", 2, "--report", path, "--trace", trace)
        page = Page(path)
        cells = [cell for cell in page.find("td", "tuning") if "class" in cell]
        tried = {(trial["threads"], trial["prefetch"]) for trial in report["trials"]}
        self.assertEqual(len(cells), len(tried))
        self.assertEqual(sum("pick" in cell["class"] for cell in cells), 1)
        self.assertEqual(page.texts("code"), [report["flags"], report["code"]])
        self.assertEqual(len(page.find("svg", "timeline")), 2)
        for counter in ("threads", "prefetch"):
            events = json.loads(trace.read_text())["traceEvents"]
            values = {event["args"]["value"] for event in events if event["name"] == counter}
            self.assertEqual(values, {report[counter]})

    def test_a_bad_sample_is_one_warning_or_an_error(self):
        photos = self.photos(4)
        (photos / "dog/001.jpg").write_bytes(b"\xff\xd8\xff")
        self.assertIn("001.jpg", self.call("tune", photos, *QUICK, status=1).stderr)
        result = self.call("tune", photos, *QUICK, "--on-bad", "skip")
        self.assertEqual(result.stderr.count("001.jpg"), 1)

    def test_what_cannot_be_tuned_is_refused(self):
        rows = self.text_file("rows.csv", "a,b,label\n1,2,0\n")
        os.mkfifo(self.folder / "pipe")
        for arguments, status, advice in [
            (["-"], 2, "a pipe can be read only once"),
            ([self.folder / "pipe"], 2, "a pipe can be read only once"),
            ([rows, "--save-state", self.folder / "state"], 2, "no --save-state"),
            ([rows, "--prefetch", "none"], 2, "leave out --prefetch"),
            ([rows, "--epochs", 1], 1, "at least 2 batches"),
        ]:
            result = self.call("tune", *arguments, status=status, input="")
            self.assertIn(advice, result.stderr)
            self.assertEqual(result.stdout, "")

    def test_it_shows_progress_and_stops_on_ctrl_c(self):
        rows = self.text_file("rows.csv", "a,b,label\n1,2,0\n")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        command = [os.environ["PIPEBENCH"], "tune", rows, "--seconds", "1e6", "--json"]
        environment = {**os.environ, "TERM": "xterm"}
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=theirs, env=environment
        ) as run:
            os.close(theirs)
            shown = b""
            while not re.search(rb"warming up +[1-9]", shown):
                shown += os.read(ours, 4096)
            run.send_signal(signal.SIGINT)
            report = json.load(run.stdout)
        self.assertEqual((run.returncode, report["interrupted"]), (130, True))
        self.assertEqual((report["threads"], report["trials"]), (None, []))


if __name__ == "__main__":
    tap.main()
