"""Real mpirun jobs: several ranks against one, resuming, and failing."""

import json
import os
import random
import signal
from pathlib import Path

import tap
from launching import HANG_SECONDS, TOLERANCE, LaunchTest, needs_mpi


@needs_mpi
class SameWeights(LaunchTest):
    def compare(self, *arguments):
        """Twenty steps, of which each seventh has two samples for the four ranks."""
        self.fit(0, 8, *arguments, "--steps", 0, "--checkpoint", self.folder / "start")
        reports = {}
        for ranks in (1, 2, 4):
            run = ("--steps", 20, "--checkpoint", self.folder / str(ranks))
            reports[ranks] = report = self.fit(ranks, 8, *arguments, *run)
            self.assertEqual((report["steps"], report["samples"]), (20, 148))
            self.assertLess(self.distance("1", str(ranks)), TOLERANCE)
            self.assertAlmostEqual(report["train_loss"], reports[1]["train_loss"], places=4)
            self.assertEqual(report["valid_accuracy"], reports[1]["valid_accuracy"])
        self.assertGreater(self.distance("1", "start"), 1000 * TOLERANCE)
        return reports[4]

    def test_smallnet_also_when_four_ranks_resume_as_two(self):
        valid = self.stripes(3)
        smallnet = [*self.stripes(50), "--model", "smallnet", "--pad", 1, "--flip"]
        report = self.compare(*smallnet, "--valid", valid[0], "--valid-labels", valid[2])
        self.assertEqual(report["valid_samples"], 3)
        self.assertEqual([rank["samples"] for rank in report["by_rank"]], [38, 38, 36, 36])
        waits = [rank["communication_s"] for rank in report["by_rank"]]
        self.assertEqual(waits[report["straggler"]], min(waits))
        smallnet += ["--checkpoint", self.folder / "resumed", "--resume"]
        self.fit(4, 8, *smallnet, "--steps", 6)
        self.assertEqual(self.fit(2, 8, *smallnet, "--steps", 14)["steps"], 20)
        self.assertLess(self.distance("1", "resumed"), TOLERANCE)

    def test_lstm(self):
        draw = random.Random(1)
        words = (draw.choices(["dull", "film", "so", "fine"], k=1 + row % 5) for row in range(50))
        lines = "".join(f"{int('fine' in text)}\t{' '.join(text)}\n" for text in words)
        texts = self.text_file("texts.tsv", lines)
        report = self.compare(
            texts, "--model", "lstm", "--hidden", 8, "--lr", 0.1, "--valid", texts
        )
        self.assertEqual(report["valid_samples"], 50)

    def test_a_prepared_regression_stops_early_at_the_same_epoch(self):
        draw = random.Random(2)
        for name, count in (("train.csv", 24), ("valid.csv", 11)):
            rows = ((draw.random(), draw.choice("xy"), draw.gauss(0, 20)) for _ in range(count))
            lines = (f"{a},{word},{100 * a + noise}\n" for a, word, noise in rows)
            self.text_file(name, "a,word,target\n" + "".join(lines))
        flags = [self.folder / "train.csv", "--valid", self.folder / "valid.csv", "--prepare"]
        one, two = (
            self.fit(ranks, 8, *flags, "--patience", 2, "--checkpoint", self.folder / str(ranks))
            for ranks in (0, 2)
        )
        self.assertTrue(two["stopped_early"] and (self.folder / "2/best.safetensors").exists())
        for key in ("steps", "best_epoch", "valid_samples", "valid_r2", "valid_mae"):
            self.assertAlmostEqual(two[key], one[key], places=2, msg=key)

    def test_ranks_that_nccl_cannot_connect_give_up_at_the_timeout(self):
        program = self.simulated_program()
        if "SIMULATES_NCCL" not in os.environ:
            self.skipTest("this build has no NCCL")
        fit = ["fit", *self.stripes(20), "--model", "mlp", "--hidden", 8, "--nccl-timeout", 1]
        result = self.launch((2, *fit), program=program, status=1)
        self.assertIn("NCCL did not connect the ranks within its timeout of 1 s", result.stderr)

    def test_three_ranks_on_two_simulated_gpus_sum_through_the_host(self):
        program = self.simulated_program()
        flags = [*self.stripes(20), "--model", "mlp", "--hidden", 8, "--epochs", 2]
        self.fit(0, 6, *flags, "--checkpoint", self.folder / "cpu")
        fit = ["fit", *flags, "--batch", 2, "--checkpoint", self.folder / "gpus", "--json"]
        report = json.loads(self.launch((3, *fit), program=program).stdout)
        devices = [rank["device"] for rank in report["by_rank"]]
        self.assertEqual((devices, report["reduction"]), (["cuda:0", "cuda:1", "cuda:0"], "staged"))
        self.assertLess(self.distance("cpu", "gpus"), TOLERANCE)


@needs_mpi
class Trouble(LaunchTest):
    def spoiled_photos(self, *numbers):
        photos = self.photos(12)
        for number in numbers:
            next(photos.rglob(f"{number:03}.jpg")).write_bytes(b"no picture")
        return [photos, "--model", "smallnet", "--size", 8, "--no-shuffle"]

    def test_unequal_shards_lose_nothing_and_resume_only_at_their_own_size(self):
        # Cats come first, so these three fall to rank 0.
        flags = [*self.spoiled_photos(0, 4, 8), "--on-bad", "skip", "--epochs", 3]
        whole = self.fit(2, 2, *flags)
        self.assertEqual([rank["samples"] for rank in whole["by_rank"]], [9, 18])
        self.assertEqual((whole["steps"], whole["bad_samples"]), (18, 9))
        flags += ["--checkpoint", self.folder / "run", "--resume"]
        self.fit(2, 2, *flags, "--steps", 4)
        refused = self.call("fit", *flags, "--batch", 2, status=1, program="STOKER_TRAIN")
        self.assertIn("world size 2, not 1, and that cannot change because", refused.stderr)
        self.assertEqual(self.fit(2, 2, *flags)["weights_digest"], whole["weights_digest"])

    def test_a_bad_sample_ends_the_job_with_its_ranks_message_and_a_checkpoint(self):
        flags = [*self.spoiled_photos(3), "--checkpoint", self.folder / "run"]
        result = self.launch((2, "fit", *flags, "--batch", 1, "--json"), status=1)
        self.assertEqual((result.stdout, result.stderr.count("error:")), ("", 1))
        self.assertRegex(result.stderr, r"error: rank 1: .*dog/003.jpg")
        self.assertEqual(self.fit(0, 2, *flags, "--resume", "--steps", 0)["steps"], 3)

    def test_ranks_that_differ_are_refused_once(self):
        fit = ["fit", *self.stripes(8), "--model", "mlp", "--hidden", 4]
        other = ["fit", *self.stripes(9), *fit[4:]]
        for odd, status, text in (
            ([*fit, "--seed", 5], 1, "rank 1: its seed is 5, and rank 0's is 0"),
            (other, 1, "rank 1: its data set differs"),
            ([*fit, "--shard", "0/2"], 2, "rank 1: each rank takes its own shard"),
        ):
            result = self.launch((1, *fit), (1, *odd), status=status)
            self.assertEqual(result.stderr.count("error:"), 1)
            self.assertIn(text, result.stderr)

    def signal_a_rank(self, number):
        """Signals rank 1 of an endless job, and checks that its checkpoint resumes as it should."""
        flags = [*self.stripes(50), "--model", "mlp", "--hidden", 4, "--lr", 0.001]
        flags += ["--checkpoint", self.folder]
        endless = ["fit", *flags, "--batch", 4, "--seconds", 1e6, "--checkpoint-steps", 3]
        with self.running(self.command((2, *endless, "--json"), notices=True), self.folder) as job:
            os.kill(find_rank(job.pid, 1), number)
            output, errors = job.communicate(timeout=HANG_SECONDS)
        resumed = self.fit(2, 8, *flags, "--resume", "--steps", 4)
        self.assertGreater(resumed["steps"], 4)
        whole = self.fit(2, 8, *flags[:-2], "--steps", resumed["steps"])
        self.assertEqual(resumed["weights_digest"], whole["weights_digest"])
        return job.returncode, output, errors, resumed["steps"] - 4

    def test_a_killed_rank_ends_the_job(self):
        status, _, errors, _ = self.signal_a_rank(signal.SIGKILL)
        self.assertNotEqual(status, 0)
        self.assertRegex(errors, r"rank 1 .*\ssignal 9")

    def test_a_rank_that_is_asked_to_stop_has_all_save_and_report(self):
        status, output, _, saved_steps = self.signal_a_rank(signal.SIGTERM)
        report = json.loads(output)
        self.assertEqual((status, report["interrupted"], report["steps"]), (130, True, saved_steps))

    def test_eval_counts_each_sample_once_and_pinning_is_warned_of(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("there is only one core")
        images = self.stripes(9)
        self.fit(0, 4, *images, "--model", "mlp", "--hidden", 4, "--checkpoint", self.folder)
        scoring = ["eval", *images, "--weights", self.folder / "model.safetensors", "--json"]
        alone = json.loads(self.call(*scoring, program="STOKER_TRAIN").stdout)
        result = self.launch((2, *scoring), binding="hwthread:overload-allowed")
        self.assertEqual(result.stderr.count("has pinned this rank to one core"), 1)
        scores = json.loads(result.stdout)
        self.assertEqual((scores["samples"], scores["accuracy"]), (9, alone["accuracy"]))

    def test_the_example_resumes_at_another_size(self):
        photos, path = self.photos(20), self.folder / "model.safetensors"
        for ranks, epochs in ((4, 1), (2, 3)):
            result = self.launch((ranks, photos, epochs, path), program="EXAMPLE_TRAIN_MPI")
            self.assertRegex(result.stdout, rf"^after {epochs} steps: .* of 2 held-out images\n$")


def find_rank(launcher, rank):
    """The process of a rank, among the launcher's own children."""
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            is_child = f"\nPPid:\t{launcher}\n" in status.read_text()
        except OSError:
            continue
        wanted = f"OMPI_COMM_WORLD_RANK={rank}".encode()
        if is_child and wanted in (status.parent / "environ").read_bytes().split(b"\0"):
            return int(status.parent.name)
    raise LookupError(f"the launcher has no rank {rank}")


if __name__ == "__main__":
    tap.main()
