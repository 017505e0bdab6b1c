"""One short job under mpirun, and what stoker-train does under a launcher that it cannot use."""

import os
import shutil
import subprocess

import tap
from harness import BINARIES
from launching import LaunchTest, needs_mpi


class Launch(LaunchTest):
    @needs_mpi
    def test_two_ranks_train_validate_and_report_once(self):
        images = self.stripes(26)
        fit = ["fit", *images, "--model", "smallnet", "--batch", 6, "--epochs", 2, "--threads", 2]
        fit += ["--valid", images[0], "--valid-labels", images[2], "--device", "cpu"]
        result = self.launch((2, *fit, "--checkpoint", self.folder / "run"))
        self.assertEqual(result.stderr, "")
        self.assertEqual(result.stdout.count("valid accuracy"), 1)
        self.assertIn("together 52 samples", result.stdout)
        self.assertRegex(result.stdout, r"straggler +rank [01] on ")
        self.assertRegex(result.stdout, r"stall +compute +communication +host\n +0 .*\n +1 .*\n$")

    def test_the_program_itself_links_no_mpi(self):
        linked = subprocess.check_output(["readelf", "-d", BINARIES["STOKER_TRAIN"]], text=True)
        self.assertIn("libstoker-train", linked)
        self.assertNotIn("libmpi", linked)

    def test_without_mpi_a_launcher_is_refused_unless_it_starts_one_rank(self):
        if os.path.exists(os.environ["INSTALLED_MPI_MODULE"]):
            self.skipTest("an installed module would be found")
        built = os.environ["STOKER_TRAIN"]
        fit = [shutil.copy(built, self.folder), "fit", *self.stripes(4), "--model", "mlp"]
        root = os.path.join(os.path.dirname(built), "../..")
        libraries = {**os.environ, "LD_LIBRARY_PATH": f"{root}:{root}/lib/train"}
        for name, count in (
            ("OMPI_COMM_WORLD_SIZE", 4),
            ("SLURM_STEP_NUM_TASKS", 2),
            ("PMI_SIZE", 1),
        ):
            environment = {**libraries, name: str(count)}
            result = subprocess.run(
                fit, env=environment, capture_output=True, text=True, check=False
            )
            self.assertEqual(result.returncode, int(count > 1), result.stderr)
            self.assertEqual(f"{count} ranks, but this" in result.stderr, count > 1)


if __name__ == "__main__":
    tap.main()
