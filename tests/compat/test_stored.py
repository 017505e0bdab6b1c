"""What each release stored, in stored/, still opens and means the same."""

import gzip
import json
import os
import shutil
from pathlib import Path

import tap
from harness import ProgramTest
from web import read_through_cache


class Stored(ProgramTest):
    def releases(self, having="photos"):
        """Copies, since some files are brought up to date when they are used."""
        stored = Path(__file__).with_name("stored")
        folders = sorted(path.parent for path in stored.glob(f"*/{having}"))
        self.assertTrue(folders)
        return [shutil.copytree(folder, self.folder / folder.name) for folder in folders]

    def test_states_resume(self):
        flags = ["--size", 8, "--batch", 2, "--seed", 7, "--epochs", 3]
        for release in self.releases():
            for source in ["photos", "pack", "shard.tar", "shard.tar.gz"]:
                whole = self.dump(release / source, *flags)
                rest = self.dump(
                    release / source, *flags, "--load-state", release / f"{source}.state"
                )
                self.assertEqual(rest, {field: batches[4:] for field, batches in whole.items()})
                self.assertEqual(len(rest["index"]), 5)

    def test_states_resume_under_a_policy_and_are_replaced(self):
        flags = ["--size", 8, "--batch", 2, "--seed", 7, "--epochs", 3]
        for release in self.releases():
            for source, policy in [
                ("photos", "skip"),
                ("pack", "replace"),
                ("shard.tar.gz", "skip"),
            ]:
                state = release / f"{source}.state"
                resuming = [release / source, *flags, "--load-state", state]
                expected = self.dump(*resuming)
                self.assertEqual(
                    self.dump(*resuming, "--on-bad", policy, "--save-state", state), expected
                )

    def test_pipeline_files_mean_the_same(self):
        """Their paths are relative to the folder of release 1.0."""
        files = Path(__file__).resolve().with_name("pipelines")
        release = self.releases()[0]
        run = ["--seed", 7, "--digest", "--epochs"]
        joined = self.json("--pipeline", files / "1/joined.json", *run, 2, cwd=release)
        self.assertEqual((joined["samples"], joined["digest"]), (20, "0cb17a8f4c226c0b"))
        # Pixels may change with the codec, so these are compared with the flags'.
        rest = [*run, 3, "--load-state", "photos.state"]
        by_file = self.json("--pipeline", files / "1/photos.json", *rest, cwd=release)
        by_flags = self.json("photos", "--size", 8, "--batch", 2, *rest, cwd=release)
        self.assertEqual((by_file["batches"], by_file["digest"]), (5, by_flags["digest"]))

    def assert_runs_go_on(self, pattern):
        for release in self.releases("runs"):
            paths = sorted(release.glob(f"runs/{pattern}.json"))
            self.assertTrue(paths)
            for path in paths:
                flags = ["--seed", 7, "--epochs", 9, "--steps", 9, "--digest"]
                state = ["--load-state", path.with_suffix(".state")]
                report = self.json("--pipeline", path, *flags, *state, cwd=release)
                expected = path.with_suffix(".digest").read_text().strip()
                self.assertEqual((report["batches"], report["digest"]), (9, expected), path.name)

    def test_runs_of_pipeline_files_go_on_as_they_did(self):
        self.assert_runs_go_on("*")

    def test_runs_on_zip_archives_go_on_as_they_did(self):
        if "HAS_ZIP" not in os.environ:
            self.skipTest("this build does not read zip archives")
        self.assert_runs_go_on("libzip/*")

    def test_indexes_of_lines_and_rows_load(self):
        for release in self.releases("indexes"):
            for source, records in [("texts.jsonl", 24), ("verbatim.parquet", 6)]:
                (index,) = (release / "indexes" / source).iterdir()
                names = self.call(index, program="LIST_INDEX").stdout.splitlines()
                self.assertEqual(len(names), records)

    def test_disk_caches_are_used(self):
        if "HAS_REMOTE" not in os.environ:
            self.skipTest("this build does not read from HTTP")
        for release in self.releases("disk-cache"):
            (packed,) = (release / "disk-cache").iterdir()
            packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
            reading = [os.environ["PIPEBENCH"], release / "data/texts.jsonl"]
            stored = read_through_cache(*reading, release / "disk-cache")
            fresh = read_through_cache(*reading, release / "empty")
            self.assertEqual(stored["digest"], fresh["digest"])
            self.assertEqual(stored["remote_bytes"], 0)
            self.assertGreater(fresh["remote_bytes"], 0)

    def test_packs_and_class_maps_give_what_the_folder_does(self):
        flags = ["--size", 8, "--no-shuffle"]
        for release in self.releases():
            expected = self.dump(release / "photos", *flags)
            for source in ("pack", "photos"):
                classes = ["--classes", release / "classes.txt"]
                self.assertEqual(self.dump(release / source, *flags, *classes), expected)

    def test_seek_indexes_are_used(self):
        flags = ["--size", 8, "--epochs", 1, "--digest"]
        for release in self.releases():
            report = self.json(release / "photos", *flags, "--seek-file", release / "photos.seek")
            self.assertEqual((report["seek_hits"], report["seek_misses"]), (6, 0))
            self.assertEqual(report["digest"], self.json(release / "photos", *flags)["digest"])

    def test_shard_indexes_load(self):
        for release in self.releases():
            names = self.call(*(release / "index").iterdir(), program="LIST_INDEX").stdout.split()
            self.assertEqual(
                [name[:5] for name in names], ["cat/1", "cat/2", "cat/3", "dog/4", "dog/5", "dog/6"]
            )

    def test_vocabularies_give_the_same_tokens(self):
        for release in self.releases():
            flags = ["--no-shuffle", "--vocab", release / "vocabulary.txt"]
            tokens = self.dump(release / "lines.tsv", *flags)["tokens"]
            self.assertEqual(tokens, [((4, 3), [2, 6, 5, 2, 4, 5, 6, 3, 8, 4, 3, 7])])

    def test_checkpoints_score_the_same_and_resume(self):
        if "STOKER_TRAIN" not in os.environ:
            self.skipTest("this build has no training engine")
        for release in self.releases():
            lines, run = release / "lines.tsv", release / "run"
            scores = self.json(
                "eval", lines, "--weights", run / "model.safetensors", program="STOKER_TRAIN"
            )
            expected = json.loads((run / "scores.json").read_text())
            self.assertAlmostEqual(scores["loss"], expected["loss"], places=4)
            rows = self.json("predict", lines, "--weights", run, program="STOKER_TRAIN")
            truth = [line.split("\t")[0] for line in lines.read_text().splitlines()]
            hits = [
                row["label"] == label for row, label in zip(rows["predictions"], truth, strict=True)
            ]
            self.assertAlmostEqual(sum(hits) / len(truth), expected["accuracy"])
            flags = [
                "--model",
                "lstm",
                "--hidden",
                2,
                "--batch",
                2,
                "--epochs",
                3,
                "--checkpoint",
                run,
            ]
            report = self.json("fit", lines, *flags, "--resume", program="STOKER_TRAIN")
            self.assertEqual((report["batches"], report["steps"], report["solver"]), (3, 6, "adam"))

    def test_prepared_tables_and_language_models_give_the_same(self):
        if "STOKER_TRAIN" not in os.environ:
            self.skipTest("this build has no training engine")
        for release in self.releases("prepared"):
            train = {"program": "STOKER_TRAIN", "cwd": release}
            rows = self.json("predict", "data/table.csv", "--weights", "prepared", **train)
            expected = json.loads((release / "prepared/predictions.json").read_text())
            for row, known in zip(rows["predictions"], expected["predictions"], strict=True):
                self.assertAlmostEqual(row["value"], known["value"], places=3)
            scores = self.json("eval", "data/tokens.bin", "--weights", "language", **train)
            expected = json.loads((release / "language/scores.json").read_text())
            self.assertAlmostEqual(scores["loss"], expected["loss"], places=4)
            flags = ["--model", "lstm-lm", "--hidden", 2, "--vocab-size", 6, "--max-length", 4]
            flags += ["--batch", 2, "--epochs", 2, "--checkpoint", "language", "--resume"]
            report = self.json("fit", "data/tokens.bin", *flags, **train)
            self.assertEqual(report["steps"] - report["batches"], 3)


if __name__ == "__main__":
    tap.main()
