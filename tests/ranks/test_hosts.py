"""mpirun jobs over TCP, between hosts that are namespaces of this machine."""

import json
import os
import shutil
import signal
import tempfile
import time
import unittest
import uuid
from pathlib import Path

import tap
from hosts import Cluster, isolate
from launching import HANG_SECONDS, TOLERANCE, LaunchTest, needs_mpi

OBSTACLE = isolate() if "MPIRUN" in os.environ else None
MLP = ["--model", "mlp", "--hidden", 256, "--lr", 0.003]
GRADIENT_BYTES = 4 * 64 * 256  # of its first layer alone


@needs_mpi
@unittest.skipIf(OBSTACLE, OBSTACLE)
class Hosts(LaunchTest):
    cluster = None

    def setUp(self):
        super().setUp()
        if not Hosts.cluster:
            Hosts.home = tempfile.TemporaryDirectory()
            Hosts.cluster = Cluster(Path(Hosts.home.name), ["ash", "birch", "cedar"])
        self.hosts = self.cluster.hosts
        self.local = self.cluster.local
        for host in self.hosts.values():
            for entry in host.disk.iterdir():
                (shutil.rmtree if entry.is_dir() else os.remove)(entry)

    def use(self, **slots):
        """Later jobs fill these hosts, in this order. Returns the count of their ranks."""
        self.slots = slots
        return sum(slots.values())

    def mpirun(self):
        hosts = ",".join(f"{name}:{count}" for name, count in self.slots.items())
        return [*self.cluster.mpirun(os.environ["MPIRUN"], next(iter(self.slots))), "--host", hosts]

    def copy_to(self, path, *names):
        """Returns the path at which each of those hosts sees its copy."""
        for name in names:
            shutil.copy(path, self.hosts[name].disk)
        return self.local / path.name

    def test_three_hosts_learn_what_one_process_does_and_resume_as_two(self):
        valid = self.stripes(7)
        flags = [*self.stripes(50), *MLP, "--valid", valid[0], "--valid-labels", valid[2]]
        alone = self.fit(0, 12, *flags, "--steps", 40, "--checkpoint", self.folder / "alone")
        halfway = self.fit(0, 12, *flags, "--steps", 22, "--checkpoint", self.folder / "halfway")
        self.assertGreater(self.distance("alone", "halfway"), 100 * TOLERANCE)

        flags += ["--checkpoint", self.folder / "run", "--resume"]
        before = {host: host.received() for host in self.hosts.values()}
        report = self.fit(self.use(ash=2, birch=1, cedar=1), 12, *flags, "--steps", 22)
        for host, received in before.items():
            self.assertGreater(host.received() - received, 22 * GRADIENT_BYTES)
        cores = self.fit(0, 12, *flags[:-3], "--steps", 0)["by_rank"][0]["threads"]
        self.assertEqual(
            [(rank["host"], rank["threads"]) for rank in report["by_rank"]],
            [("ash", max(cores // 2, 1))] * 2 + [("birch", cores), ("cedar", cores)],
        )
        self.assert_same_learning(report, halfway, "halfway")
        report = self.fit(self.use(cedar=1, birch=1), 12, *flags, "--steps", 18)
        self.assert_same_learning(report, alone, "alone")

    def assert_same_learning(self, report, expected, folder):
        self.assertEqual((report["steps"], report["valid_samples"]), (expected["steps"], 7))
        for key in ("train_loss", "valid_loss"):
            self.assertAlmostEqual(report[key], expected[key], places=4)
        self.assertLess(self.distance("run", folder), TOLERANCE)

    def test_hosts_with_other_cpus_hold_the_same_bits(self):
        fit = [os.environ["STOKER_TRAIN"], "fit", *self.stripes(50), *MLP, "--solver", "adam"]
        fit += ["--clip", 0.1, "--batch", 4, "--device", "cpu", "--json"]
        older = '[ "$(hostname)" = ash ] || export STOKER_CPU=c; exec "$@"'
        result = self.launch((self.use(ash=1, birch=1), "-c", older, "sh", *fit), program="sh")
        first, second = json.loads(result.stdout)["by_rank"]
        self.assertEqual(
            (second["host"], second["weights_digest"]), ("birch", first["weights_digest"])
        )

    def test_each_host_counts_its_own_gpus_even_if_their_names_are_alike(self):
        fit = [self.simulated_program(), "fit", *self.stripes(20), *MLP, "--batch", 2, "--json"]
        # Clones of one image differ only in their boot ids.
        for host in self.hosts.values():
            (host.disk / "boot_id").write_text(f"{uuid.uuid4()}\n")
        clone = 'hostname clone; mount --bind "$0" /proc/sys/kernel/random/boot_id; exec "$@"'
        as_clones = ["unshare", "--uts", "--mount", "sh", "-ec", clone, self.local / "boot_id"]
        ranks = self.use(ash=3, birch=2)
        for prefix in ([], as_clones):
            report = json.loads(self.launch((ranks, *prefix, *fit), program="env").stdout)
            devices = [rank["device"] for rank in report["by_rank"]]
            self.assertEqual(devices, [f"cuda:{number}" for number in (0, 1, 0, 0, 1)])

    def test_a_rank_that_is_killed_ends_the_job_and_leaves_the_checkpoint_whole(self):
        self.assertNotEqual(self.kill_and_resume("cedar", "stoker-train"), 0)

    def test_the_host_that_writes_the_checkpoint_may_die_as_a_whole(self):
        # Open MPI 5 gives the status 0 when its daemon is killed too.
        self.kill_and_resume("birch", "")

    def kill_and_resume(self, victim, name):
        """Kills the processes on `victim` whose names start with `name`, while all steps save."""
        flags = [*self.stripes(50), *MLP]
        run = ["--checkpoint", self.folder / "run"]
        endless = ["fit", *flags, *run, "--batch", 4, "--seconds", 1e6, "--checkpoint-steps", 1]
        # As on a login node, the launcher's own host has no rank.
        ranks = self.use(birch=2, cedar=1)
        command = self.command((ranks, *endless, "--device", "cpu", "--json"), notices=True)
        command[: len(self.hosts["ash"].enter)] = self.hosts["ash"].enter
        with self.running(command, self.folder / "run") as job:
            for process, found in self.hosts[victim].processes().items():
                if found.startswith(name):
                    os.kill(process, signal.SIGKILL)
            output, _ = job.communicate(timeout=HANG_SECONDS)
        self.assertNotIn("weights_digest", output)
        deadline = time.monotonic() + HANG_SECONDS
        while left := [host.processes() for host in self.hosts.values() if host.processes()]:
            self.assertLess(time.monotonic(), deadline, left)
            time.sleep(0.02)
        steps = self.fit(self.use(ash=2), 12, *flags, *run, "--resume", "--steps", 3)["steps"]
        self.assertGreater(steps, 3)
        self.fit(0, 12, *flags, "--steps", steps, "--checkpoint", self.folder / "alone")
        self.assertLess(self.distance("run", "alone"), TOLERANCE)
        return job.returncode

    def test_only_the_first_host_needs_the_checkpoint_folder(self):
        flags = [*self.stripes(50), *MLP]
        ranks = self.use(ash=1, birch=1, cedar=1)
        whole = self.fit(ranks, 12, *flags, "--steps", 9)
        (self.hosts["cedar"].disk / "runs").write_text("no folder can be made here")
        flags += ["--checkpoint", self.local / "runs/first", "--resume"]
        self.fit(ranks, 12, *flags, "--steps", 6)
        resumed = self.fit(ranks, 12, *flags, "--steps", 3)
        self.assertEqual(resumed["weights_digest"], whole["weights_digest"])
        self.assertEqual(list(self.hosts["birch"].disk.iterdir()), [])
        # To start afresh here would throw that work away.
        result = self.launch((self.use(birch=1, ash=1), "fit", *flags, "--batch", 6), status=1)
        self.assertRegex(result.stderr, "error: rank 1 on ash: .* is missing or older")

    def test_copies_that_differ_between_hosts_are_refused(self):
        images, _, labels = self.stripes(20)
        self.fit(0, 4, images, "--labels", labels, *MLP, "--checkpoint", self.folder)
        weights = self.folder / "model.safetensors"
        own_images = self.copy_to(images, "ash", "birch")
        own_weights = self.copy_to(weights, "ash", "birch")
        ranks = self.use(ash=1, birch=1)
        scoring = ["eval", own_images, "--labels", labels, "--weights", own_weights, "--json"]
        self.assertEqual(json.loads(self.launch((ranks, *scoring)).stdout)["samples"], 20)

        def assert_refused(text, *arguments):
            result = self.launch((ranks, *arguments), status=1)
            self.assertEqual((result.stdout, result.stderr.count("error:")), ("", 1))
            self.assertRegex(result.stderr, text)

        self.fit(0, 4, images, "--labels", labels, *MLP, "--seed", 1, "--checkpoint", self.folder)
        self.copy_to(weights, "birch")
        assert_refused("rank 1 on birch: .*model.safetensors differs from rank 0's", *scoring)

        self.copy_to(weights, "ash")
        content = images.read_bytes()
        (self.hosts["birch"].disk / images.name).write_bytes(
            content[:-1] + bytes([content[-1] ^ 1])
        )
        other_data = "rank 1: its data set differs from rank 0's.* birch"
        fit = ["fit", "--labels", labels, *MLP]
        assert_refused(other_data, *fit, own_images)
        assert_refused(
            f"20.npy: {other_data}", *fit, images, "--valid", own_images, "--valid-labels", labels
        )
        assert_refused(other_data, *scoring)

        (self.hosts["birch"].disk / images.name).unlink()
        assert_refused("rank 1 on birch: .*20.npy", *fit, own_images)


if __name__ == "__main__":
    tap.main()
