"""What pipebench and the examples deliver."""

import struct
import zlib

import tap
from harness import ProgramTest, write_npy


def flat(batches):
    return [value for _, values in batches for value in values]


class Delivery(ProgramTest):
    def test_run_reports_every_key(self):
        report = self.json(self.photos(10), "--batch", 4, "--epochs", 2, "--device", "cpu")
        self.assertEqual((report["samples"], report["batches"]), (20, 6))
        self.assertEqual((report["recipe"], report["device"]), ("train", "cpu"))
        self.assertEqual((report["copy_overlap"], report["digest"]), (None, None))
        self.assertAlmostEqual(report["samples_per_s"] * report["seconds"], 20, places=3)
        for key in ("cpu_s", "first_batch_s", "peak_rss_bytes", "threads", "prefetch"):
            self.assertGreater(report[key], 0)
        for key in ("queue_fill", "stall", "overlap"):
            self.assertTrue(0 <= report[key] <= 1)
        stages = {stage["name"]: stage["samples"] for stage in report["stages"]}
        self.assertEqual((stages["read"], stages["decode"]), (20, 20))
        self.assertIn(report["bottleneck"], [*stages, "consumer"])

    def test_no_source_is_called_synthetic(self):
        self.assertIn("synthetic", self.call("--steps", 1, "--batch", 2).stdout)

    def test_the_digest_follows_the_seed_and_not_the_machine(self):
        common = (self.photos(20), "--size", 16, "--batch", 3, "--epochs", 2, "--digest")
        machines = [(1, 1), (3, 8), (16, 1), ("auto", "auto")]
        digests = {
            self.json(*common, "--threads", threads, "--prefetch", depth)["digest"]
            for threads, depth in machines
        }
        self.assertEqual(len(digests), 1)
        self.assertNotIn(self.json(*common, "--seed", 1)["digest"], digests)

    def test_a_seek_index_changes_nothing_and_can_be_kept(self):
        common = (self.photos(10), "--size", 16, "--epochs", 2, "--digest", "--threads", 1)
        digest = self.json(*common)["digest"]
        kept = self.folder / "kept.seek"

        def hits(*flags):
            report = self.json(*common, *flags)
            self.assertEqual(report["digest"], digest)
            self.assertEqual(report["seek_hits"] + report["seek_misses"], 20)
            return report["seek_hits"]

        self.assertEqual(hits("--seek-index"), 10)
        self.call("check", common[0], "--seek-file", kept)
        self.assertEqual(hits("--seek-file", kept), 20)
        kept.write_bytes(kept.read_bytes()[:-1])
        self.assertIn("damaged", self.call(*common, "--seek-file", kept).stderr)
        self.assertEqual(hits("--seek-file", kept), 20)
        kept.write_text("somebody's notes")
        self.assertIn("not a seek index", self.call(*common, "--seek-file", kept, status=1).stderr)
        self.assertEqual(kept.read_text(), "somebody's notes")

    def test_a_new_process_resumes_at_another_world_size(self):
        common = (self.photos(26), "--size", 4, "--epochs", 2)
        state = self.folder / "state"
        whole = self.dump(*common, "--batch", 8)
        self.call(*common, "--batch", 2, "--shard", "3/4", "--steps", 3, "--save-state", state)
        rest = self.dump(*common, "--batch", 8, "--load-state", state, "--threads", 5)
        self.assertEqual(rest["image"], whole["image"][3:])
        for rank in range(2):
            part = self.dump(*common, "--batch", 4, "--shard", f"{rank}/2", "--load-state", state)
            expected = [(values[rank::2] + [-1] * 4)[:4] for _, values in whole["index"][3:]]
            self.assertEqual([values for _, values in part["index"]], expected)
        refused = self.call(*common, "--batch", 8, "--seed", 1, "--load-state", state, status=1)
        self.assertIn(f"{state}: the state was saved with seed 0", refused.stderr)
        common += ("--on-bad", "skip")
        self.call(*common, "--batch", 2, "--shard", "0/4", "--steps", 1, "--save-state", state)
        refused = self.call(
            *common, "--batch", 4, "--shard", "0/2", "--load-state", state, status=1
        )
        self.assertIn("world size 4, not 2, and that cannot change because", refused.stderr)

    def test_bad_files_fail_by_name_or_are_passed(self):
        photos = self.photos(10)
        (photos / "cat/004.jpg").write_bytes((photos / "cat/004.jpg").read_bytes()[:700])
        (photos / "dog/\x1b[2J\udcff.jpg").write_bytes(b"")
        (photos / "dog/notes.txt").write_text("left out")
        common = (photos, "--size", 8, "--no-shuffle", "--epochs", 1)
        self.assertIn("cat/004.jpg: decode:", self.call(*common, status=1).stderr)
        for policy, samples in (("skip", 9), ("replace", 11)):
            report = self.json(*common, "--on-bad", policy)
            self.assertEqual((report["samples"], report["bad_samples"]), (samples, 2))
        report = self.json("check", photos, status=1)
        self.assertEqual((report["samples"], report["classes"], report["exif_rotated"]), (11, 2, 1))
        self.assertEqual([row["samples"] for row in report["class_counts"]], [4, 5])
        self.assertEqual(report["left_out"], [f"{photos}/dog/notes.txt"])
        self.assertEqual(
            [bad["origin"] for bad in report["bad"]],
            [f"{photos}/cat/004.jpg", f"{photos}/dog/\x1b[2J\\xff.jpg"],
        )
        self.assertIn("dog/\\x1b[2J\\xff.jpg", self.call("check", photos, status=1).stdout)

    def test_raw_pixels_are_normalised_as_asked(self):
        images = write_npy(self.folder / "images.npy", "|u1", (1, 5, 6, 3), bytes(range(90)))
        self.assertEqual(self.dump(images, "--recipe", "plain")["image"][0][1], list(range(90)))
        flags = ("--mean", "0,1,2", "--std", 2, "--channel-order", "bgr", "--dtype", "f16")
        shape, values = self.dump(images, *flags)["image"][0]
        self.assertEqual(shape, (1, 3, 5, 6))
        expected = [(3 * place + 2 - 2 * plane) / 2 for plane in range(3) for place in range(30)]
        self.assertEqual(values, expected)

    def test_sparse_rows_are_csr(self):
        rows = self.text_file("rows", "+1 1:0.5 3:2\n-1 2:4\n")
        fields = self.dump(rows, "--no-shuffle", "--batch", 3, "--tail", "pad")
        self.assertEqual(flat(fields["data_values"]), [0.5, 2, 4])
        self.assertEqual(flat(fields["data_indices"]), [0, 2, 1])
        self.assertEqual(flat(fields["data_offsets"]), [0, 2, 3, 3])
        self.assertEqual((flat(fields["label"]), flat(fields["index"])), ([1, 0, 0], [0, 1, -1]))

    def test_flags_settle_what_the_values_leave_open(self):
        rows = self.text_file("rows.svm", "3 1:1 4:2\n7 2:3\n")
        fields = self.dump(rows, "--no-shuffle", "--zero-based", "--label-dtype", "f32")
        self.assertEqual(flat(fields["data_indices"]), [1, 4, 2])
        self.assertEqual(repr(flat(fields["label"])), "[3.0, 7.0]")

    def test_text_is_padded_and_its_vocabulary_reused(self):
        train = self.text_file("train.tsv", "1\tgood good film\n0\tgood bad\n")
        words = self.folder / "words"
        fields = self.dump(train, "--no-shuffle", "--save-vocab", words)
        self.assertEqual(fields["tokens"], [((2, 3), [2, 2, 4, 2, 3, 0])])
        test = self.text_file("test.tsv", "1\tbad new film here\n0\tfilm\n")
        fields = self.dump(test, "--no-shuffle", "--vocab", words, "--max-length", 2)
        self.assertEqual((flat(fields["tokens"]), flat(fields["length"])), ([3, 1, 4, 0], [2, 1]))

    def test_peek_draws_the_batch(self):
        images = write_npy(self.folder / "images.npy", "|u1", (4, 96, 96), bytes([200]) * 36864)
        sheet = self.folder / "sheet.png"
        self.call("peek", images, "-o", sheet)
        data = sheet.read_bytes()
        self.assertEqual(struct.unpack_from(">II", data, 16), (204, 204))
        self.assertEqual(zlib.decompress(data[41:-16]).count(200), 3 * 36864)

    def test_the_trainer_example_resumes(self):
        arguments = (self.photos(34), self.folder / "state")
        lines = self.call(*arguments, program="EXAMPLE_TRAINER").stdout.splitlines()
        steps = [f"epoch {epoch}: {rows} images" for epoch in (0, 1) for rows in (32, 2)]
        self.assertEqual([line.split(",")[0] for line in lines], steps)
        self.assertEqual(self.call(*arguments, program="EXAMPLE_TRAINER").stdout, "")

    def test_the_custom_source_example_finds_its_line(self):
        self.assertEqual(self.call(program="EXAMPLE_CUSTOM_SOURCE").stdout, "y = 3.0 x + 2.0\n")


if __name__ == "__main__":
    tap.main()
