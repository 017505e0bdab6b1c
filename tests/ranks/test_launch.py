"""One short job under mpirun, and what stoker-train does under a launcher that it cannot use."""

import os
import shlex
import shutil
import subprocess
import time
from functools import partial

import tap
from harness import BINARIES
from launching import HANG_SECONDS, LaunchTest, needs_mpi


class Launch(LaunchTest):
    @needs_mpi
    def test_two_ranks_train_validate_and_report_once(self):
        images = self.stripes(26)
        fit = ["fit", *images, "--model", "smallnet", "--batch", 6, "--epochs", 2, "--threads", 2]
        fit += ["--valid", images[0], "--valid-labels", images[2], "--device", "cpu"]
        result = self.launch((2, *fit, "--checkpoint", self.folder / "run"))
        # Six steps teach it nothing, and one rank says so.
        self.assertRegex(result.stderr, r"\Astoker-train: warning: .* commonest class.*\n\Z")
        self.assertEqual(result.stdout.count("valid accuracy"), 1)
        self.assertIn("together 52 samples", result.stdout)
        self.assertRegex(result.stdout, r"straggler +rank [01] on ")
        self.assertRegex(result.stdout, r"stall +compute +communication +host\n +0 .*\n +1 .*\n$")

    def test_the_program_itself_links_no_mpi(self):
        linked = subprocess.check_output(["readelf", "-d", BINARIES["STOKER_TRAIN"]], text=True)
        self.assertIn("libstoker-train", linked)
        self.assertNotIn("libmpi", linked)

    def copy_without_mpi(self):
        """The program where it finds no module, and the environment that it needs there."""
        if os.path.exists(os.environ["INSTALLED_MPI_MODULE"]):
            self.skipTest("an installed module would be found")
        built = os.environ["STOKER_TRAIN"]
        root = os.path.join(os.path.dirname(built), "../..")
        libraries = {**os.environ, "LD_LIBRARY_PATH": f"{root}:{root}/lib/train"}
        return shutil.copy(built, self.folder), libraries

    def test_without_mpi_a_launcher_is_refused_unless_it_starts_one_rank(self):
        program, libraries = self.copy_without_mpi()
        fit = [program, "fit", *self.stripes(4), "--model", "mlp"]
        for name, count in (
            ("OMPI_COMM_WORLD_SIZE", 4),
            ("SLURM_STEP_NUM_TASKS", 2),
            ("MV2_COMM_WORLD_SIZE", 3),
            ("PMI_SIZE", 1),
        ):
            environment = {**libraries, name: str(count)}
            result = subprocess.run(
                fit, env=environment, capture_output=True, text=True, check=False
            )
            self.assertEqual(result.returncode, int(count > 1), result.stderr)
            self.assertEqual(f"{count} ranks, but this" in result.stderr, count > 1)

    def alone(self, *flags):
        return ["fit", *self.stripes(4), "--model", "mlp", "--hidden", 4, "--device", "cpu", *flags]

    def test_launchers_without_mpi_are_refused_unless_told_otherwise(self):
        torchrun = {"TORCHELASTIC_RUN_ID": "none", "RANK": "1", "WORLD_SIZE": "2"}
        for variables, is_refused in (
            (torchrun, True),
            ({**torchrun, "SLURM_STEP_NUM_TASKS": "4"}, True),
            ({"RANK": "0", "WORLD_SIZE": "2", "SLURM_STEP_NUM_TASKS": "1"}, True),
            ({"HOROVOD_RANK": "0", "HOROVOD_SIZE": "2"}, True),
            ({**torchrun, "WORLD_SIZE": "1", "SLURM_STEP_NUM_TASKS": "4"}, False),
            ({**torchrun, "STOKER_ALONE": "1"}, False),
            ({"SLURM_STEP_NUM_TASKS": "4", "STOKER_ALONE": "1"}, False),
            ({"WORLD_SIZE": "2"}, False),
        ):
            options = {"env": {**os.environ, **variables}, "status": int(is_refused)}
            errors = self.call(*self.alone(), program="STOKER_TRAIN", **options).stderr
            self.assertEqual("has started 2 processes" in errors, is_refused, variables)
            self.assertEqual("STOKER_ALONE=1" in errors, is_refused, variables)

    def test_a_command_typed_into_srun_runs_alone_and_a_script_does_not(self):
        """As `srun --pty -n 4` does, this gives a shell a session and a terminal of its own."""
        program, libraries = self.copy_without_mpi()
        environment = {**libraries, "SLURM_STEP_NUM_TASKS": "4", "PMI_SIZE": "4"}
        line = shlex.join(map(str, [program, *self.alone()])) + " 2>&1; exit $?"
        for job_control, variables, status in (
            ("-m", {"SLURM_PTY_PORT": "1"}, 0),
            ("+m", {"SLURM_PTY_PORT": "1"}, 1),
            ("-m", {}, 1),
        ):
            master, terminal = os.openpty()
            self.addCleanup(os.close, master)
            self.addCleanup(os.close, terminal)
            result = subprocess.run(
                ["setsid", "--wait", "--ctty", "bash", job_control, "-c", line],
                env={**environment, **variables},
                stdin=terminal,
                stdout=subprocess.PIPE,
                stderr=terminal,
                text=True,
                check=False,
            )
            self.assertEqual(result.returncode, status, result.stdout)
            self.assertEqual("has started 4 ranks" in result.stdout, status == 1)

    def test_two_live_runs_never_share_a_checkpoint_folder(self):
        folder = self.folder / "run"
        fit = self.alone("--checkpoint", folder, "--threads", 1)
        second = partial(self.call, *fit, "--resume", "--steps", 1, program="STOKER_TRAIN")
        endless = [os.environ["STOKER_TRAIN"], *fit, "--seconds", 1e6, "--checkpoint-steps", 1]
        with subprocess.Popen(list(map(str, endless)), stdout=subprocess.DEVNULL) as first:
            try:
                deadline = time.monotonic() + HANG_SECONDS
                while not (folder / "model.safetensors").exists():
                    self.assertTrue(first.poll() is None and time.monotonic() < deadline)
                    time.sleep(0.02)
                for _ in range(2):
                    self.assertIn(f"another run is still using {folder}", second(status=1).stderr)
            finally:
                first.kill()
        second()
        self.assertEqual(list(folder.glob("*.lock")), [])


if __name__ == "__main__":
    tap.main()
