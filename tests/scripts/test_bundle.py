"""The logic of the GPU bundle's runner, on mock programs."""

import os
import signal

import tap
from bundles import BundleTest

REPORT = """echo '{"samples_per_s": 100, "step_ms": 2, "batches": 3, "digest": "ab",
"uploads": 2, "upload_bytes": 64}'"""


class Runner(BundleTest):
    def setUp(self):
        super().setUp()
        self.program("pipebench", REPORT)
        self.program("stoker-train", REPORT)
        self.mock("path/python3", f'[ "$1" = -c ] || {REPORT}')
        self.set_gpus(1)

    def set_gpus(self, count):
        self.program("scaling", f"[ $# -gt 0 ] || exec echo {count}\n{REPORT}")

    def test_one_gpu_gets_every_part_in_order_and_none_for_several(self):
        self.assertEqual(self.run_bundle(), 0, self.table())
        steps = list(self.steps())
        landmarks = ["test-staging", "test-training", "memcheck-staging", "memcheck-layers"]
        landmarks += ["full-speed", "same-texts", "torch", "threads-1", "threads-16"]
        landmarks += ["alexnet-64-f32", "torch-alexnet-f32", "alexnet-64-tf32", "text-varying"]
        self.assertEqual([name for name in steps if name in landmarks], landmarks)
        self.assertEqual([name for name in steps if "gpus" in name], [])
        self.assertEqual(self.results()["figures"]["threads_16_per_s"], 100)

    def test_scaling_needs_several_gpus(self):
        self.assertEqual(self.run_bundle("--part", "gpus"), 1)
        self.set_gpus(3)
        self.assertEqual(self.run_bundle("--part", "gpus"), 0)
        steps = [name for name in self.steps() if name.startswith("alexnet")]
        self.assertEqual(steps, [f"alexnet-gpus-{count}" for count in range(4)])

    def test_a_model_that_fails_costs_only_its_own_steps(self):
        self.program("stoker-train", f"case $* in *smallnet*) exit 1 ;; esac\n{REPORT}")
        self.assertEqual(self.run_bundle("--part", "tests", "--part", "f32"), 1)
        expected = {f"smallnet-{rows}-f32": "failed" for rows in (64, 128, 256, 512)}
        self.assertEqual(self.bad_steps(), expected)

    def test_only_steps_that_need_a_failed_one_are_held_back(self):
        self.program("pipebench", f"case $* in *'--seconds 10') exit 1 ;; esac\n{REPORT}")
        self.assertEqual(self.run_bundle("--part", "loader"), 1)
        expected = {"full-speed": "failed", "bare-copy": "not run", "slow-consumer": "not run"}
        self.assertEqual(self.bad_steps(), expected)

    def test_other_bytes_on_the_gpu_fail(self):
        self.program("pipebench", f"case $* in *cuda*) {REPORT} | tr a c ;; *) {REPORT} ;; esac")
        self.run_bundle("--part", "loader")
        self.assertEqual(self.steps()["same-images"], "failed")

    def test_a_failed_count_of_gpus_holds_nothing_back(self):
        self.program("scaling", "[ $# -gt 0 ]")
        self.assertEqual(self.run_bundle("--part", "tests"), 0)

    def test_with_no_gpu_it_fails_but_measures_the_cpu(self):
        self.set_gpus(0)
        self.assertEqual(self.run_bundle("--part", "tests", "--part", "threads"), 1)
        self.assertEqual(self.steps()["test-layers"], "not run")
        self.assertEqual(self.steps()["threads-4"], "ok")

    def test_a_skipped_case_fails_unless_it_needs_a_second_gpu(self):
        self.program("cuda-hardware-layers", "echo 'ok 1 - a'; echo 'not ok 2 # SKIP cudnn'")
        skip = "echo 'not ok 1 # SKIP test_device_one_from_a_fresh_thread'"
        self.program("cuda-hardware-staging", skip)
        self.assertEqual(self.run_bundle("--part", "tests"), 1)
        self.assertEqual(self.bad_steps(), {"test-layers": "not run"})
        self.set_gpus(2)
        self.run_bundle("--part", "tests")
        self.assertEqual(set(self.bad_steps()), {"test-layers", "test-staging"})

    def test_running_out_of_time_fails_and_the_next_part_has_its_own(self):
        self.program("device_export", "exec sleep 100")
        self.assertEqual(
            self.run_bundle("--seconds", "4", "--part", "tests", "--part", "threads"), 1
        )
        self.assertRegex(self.table(), "test-export +not run +no time left")
        self.assertRegex(self.table(), "test-layers +not run +no time left")
        self.assertEqual(self.steps()["write-images"], "ok")

    def test_a_stopped_run_leaves_its_table(self):
        # The step says when it has started, and its end closes the pipe.
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)
        hang = f"case $* in *'--threads 2'*) exec >{pipe}; echo $$; exec sleep 999 ;; esac"
        self.program("pipebench", f"{hang}\n{REPORT}")
        # Under nohup the signal is ignored, and a shell that inherits that cannot catch it.
        self.addCleanup(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_DFL))
        for stop in (signal.SIGTERM, signal.SIGHUP, signal.SIGKILL):
            runner = self.start("--part", "threads", "--part", "training")
            with pipe.open() as started:
                step = int(started.readline())
                runner.send_signal(stop)
                self.assertEqual(runner.wait(), -stop if stop == signal.SIGKILL else 130)
                if stop == signal.SIGKILL:
                    os.kill(step, stop)
                started.read()
            self.assertRegex(self.table(), "--threads 1, images/s +100")
            self.assertEqual(self.steps()["threads-2"], "not run")
            self.assertEqual(self.steps()["adamw"], "not run")

    def test_wrong_usage_runs_nothing(self):
        for arguments in (["--part", "test"], ["--part"], ["--seconds", "x"], ["no-such-folder"]):
            self.assertEqual(self.run_bundle(*arguments), 2)
        self.assertFalse((self.folder / "results").exists())


if __name__ == "__main__":
    tap.main()
