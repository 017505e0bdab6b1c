"""What a run says of itself: the verdict, --trace and --report."""

import itertools
import json
import os
import re
import resource

import tap
from harness import ProgramTest, write_npy
from page import Page

HOSTILE = "<script>alert('&amp;\")<\x1b[2J\udcff"
SHOWN = "<script>alert('&amp;\")<\\x1b[2J\\xff"


def evict(paths):
    """Whether reading the files now has to go to storage."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_inblock
    for path in [paths[0], *paths]:
        with path.open("rb") as file:
            file.read()
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock > before


def covered(path):
    """The columns that a lane's path fills."""
    return sum(int(end) - int(start) for start, end in re.findall(r"M(\d+) \d+H(\d+)", path["d"]))


class Reports(ProgramTest):
    def rows(self):
        return self.text_file("rows.csv", "a,b,label\n1,2,0\n3,4,1\n")

    def test_the_report_is_short_and_narrow(self):
        text = self.call("--steps", 3, "--batch", 4, "--size", 32).stdout
        self.assertLessEqual(max(map(len, text.splitlines())), 80)
        self.assertLessEqual(len(text.splitlines()), 32)
        self.assertRegex(text, r"\nthreads +\d+, tuned: \w")
        self.assertRegex(text, r"\ndecode .*% .* [\d,]+ samples/s\n")
        self.assertRegex(text, r"\nwaits +\w.*after the first batch\n")
        self.assertRegex(text, r"(?s)\nbottleneck +\w+\nverdict +\w.*\nadvice +\w")

    def test_a_slow_consumer_is_the_limit_and_nothing_is_promised(self):
        arguments = [self.rows(), "--steps", 3, "--step-ms", 100, "--threads", 1]
        report = self.json(*arguments)
        self.assertEqual((report["bottleneck"], report["predicted_gain"]), ("consumer", 1))
        self.assertIn("consumer is the limit", report["verdict"])
        self.assertEqual(report["threads_reason"], "as set")
        self.assertNotIn("Predicted", self.call(*arguments).stdout)

    def test_with_no_prefetch_every_batch_is_waited_for(self):
        arguments = ["--steps", 4, "--batch", 8, "--size", 32, "--threads", 1, "--prefetch", "none"]
        report = self.json(*arguments)
        waits = [report[f"wait_{which}_s"] for which in ("p50", "p99", "worst")]
        self.assertEqual(report["prefetch"], 0)
        self.assertTrue(0 < waits[0] <= waits[1] <= waits[2] <= report["seconds"], waits)
        for stage in report["stages"]:
            self.assertGreaterEqual(stage["samples_per_s"], report["loader_samples_per_s"])
        self.assertGreater(report["predicted_gain"], 1)
        self.assertRegex(self.call(*arguments).stdout, r"\nprefetch +none, as set\n")

    def test_cold_reads_are_told_from_cached_ones(self):
        photos = self.photos(40)
        arguments = [photos, "--threads", 1, "--seconds", 0.3, "--size", 32]
        if not evict(sorted(photos.glob("*/*"))):
            self.skipTest("the temporary folder has no storage behind it")
        self.assertRegex(self.call(*arguments).stdout, r"\nreads +cold: ")
        self.call("check", photos)
        self.assertRegex(self.call(*arguments).stdout, r"\nreads +cached: ")

    def test_the_trace_has_named_tracks_whose_spans_do_not_overlap(self):
        path = self.folder / "trace.json"
        arguments = ["--steps", 4, "--batch", 4, "--size", 32, "--step-ms", 5, "--threads", 2]
        report = self.json(*arguments, "--trace", path)
        events = json.loads(path.read_text())["traceEvents"]
        names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        tracks = {}
        for event in events:
            if event["ph"] == "X":
                tracks.setdefault(names[event["tid"]], []).append(event)
        for spans in tracks.values():
            for earlier, later in itertools.pairwise(spans):
                self.assertLessEqual(earlier["ts"] + earlier["dur"], later["ts"] + 0.002)
        steps = [span for span in tracks.pop("consumer") if span["name"] == "step"]
        self.assertGreaterEqual(sum(span["dur"] >= 5000 for span in steps), 3)
        stages = {span["name"] for spans in tracks.values() for span in spans}
        self.assertIn("decode", stages)
        self.assertLessEqual(stages, {stage["name"] for stage in report["stages"]})
        self.assertIn("queue", {event["name"] for event in events if event["ph"] == "C"})

    def test_an_output_that_cannot_be_written_fails_before_the_run(self):
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)
        for command in ("run", "tune"):
            for flag, path in [
                ("--trace", self.folder / "missing/trace.json"),
                ("--trace", pipe),
                ("--report", self.folder / "missing/page.html"),
                ("--report", self.folder),
            ]:
                result = self.call(command, "--seconds", 1e6, flag, path, status=1)
                self.assertIn(f"cannot write {path}", result.stderr)
        self.call("--trace", pipe, "--report", pipe, status=2)
        self.assertEqual(list(self.folder.iterdir()), [pipe])

    def test_the_page_has_the_verdict_and_the_charts(self):
        path = self.folder / "page.html"
        arguments = ["--steps", 6, "--batch", 4, "--size", 32, "--step-ms", 10, "--threads", 1]
        report = self.json(*arguments, "--prefetch", "none", "--report", path)
        page = Page(path)
        self.assertIn(report["verdict"], page.texts("p"))
        self.assertIn(report["advice"], page.texts("b"))
        self.assertEqual([s["id"] for s in page.find("section")][:2], ["timeline", "queue"])
        self.assertIn("decode", page.texts("td", "stages"))
        # With no prefetch, the worker is busy only while the consumer waits.
        lanes = [path for path in page.find("path", "timeline") if path["class"] != "rule"]
        widths = {path["class"]: covered(path) for path in lanes}
        stepping, waiting = widths.pop("k7"), widths.pop("k8")
        self.assertTrue(0 < sum(widths.values()) <= waiting + 12, (widths, waiting))
        self.assertTrue(0 < stepping <= 840 - waiting)

    def test_the_page_stays_small_for_a_long_trace(self):
        page, trace = self.folder / "page.html", self.folder / "trace.json"
        # A batch this large is handed over alone, so each leaves its own events.
        rows = write_npy(self.folder / "rows.npy", "|u1", (2, 1 << 20), bytes(2 << 20))
        self.call(rows, "--steps", 2000, "--batch", 1, "--report", page, "--trace", trace)
        self.assertGreater(trace.stat().st_size, 200_000)
        self.assertLess(page.stat().st_size, 100_000)
        self.assertEqual(len(Page(page).find("svg")), 2)

    def test_a_run_of_no_batches_still_gives_a_page(self):
        page = self.folder / "page.html"
        self.call(self.rows(), "--steps", 0, "--report", page)
        self.assertEqual(Page(page).texts("h1"), ["No batch was delivered"])

    def test_a_hostile_name_stays_text(self):
        photos = self.photos(4).rename(self.folder / HOSTILE)
        path = self.folder / f"{HOSTILE}.html"
        for command in ("run", "tune"):
            result = self.call(command, photos, "--steps", 2, "--size", 16, "--report", path)
            self.assertEqual(result.stdout.count(SHOWN), 2)
            self.assertNotIn("\x1b", result.stdout)
            page = Page(path)
            self.assertIn(f"{self.folder}/{SHOWN}", page.texts("dd"))
            self.assertIn(SHOWN, page.texts("title")[0])


if __name__ == "__main__":
    tap.main()
