"""stoker-train and the training examples, as a user runs them."""

import io
import json
import os
import random
import re
import resource
import signal
import struct
import subprocess
import tarfile
import time

import tap
from training import TrainTest, header_of

SOLVERS = ("sgd", "nesterov", "adagrad", "rmsprop", "adadelta", "adam", "adamw")
FIT_KEYS = {"steps", "train_loss", "valid_accuracy", "valid_samples", "weights_digest", "ranks"}


class Learning(TrainTest):
    def test_fit_has_the_keys_of_run_and_eval_agrees_with_it(self):
        valid = self.points("valid.csv", 21, classes=("bee", "cow"))
        shared = ["--batch", 16, "--epochs", 20, "--digest", "--tail", "drop"]
        fit = self.train(*self.mlp(), *shared, "--valid", valid, "--checkpoint", self.run_folder)
        run = self.json(self.folder / "train.csv", *shared, "--device", "cpu")
        self.assertLessEqual(set(run) | FIT_KEYS, set(fit))
        self.assertEqual(fit["digest"], run["digest"])
        self.assertEqual((fit["steps"], fit["valid_samples"], fit["ranks"]), (100, 21, 1))
        self.assertGreater(fit["valid_accuracy"], 0.95)
        scores = self.train("eval", valid, "--model", "mlp", "--weights", self.weights)
        self.assertEqual((scores["samples"], scores["top5"]), (21, 1))
        self.assertAlmostEqual(scores["loss"], fit["valid_loss"], places=4)
        self.assertEqual(self.train("eval", valid, "--weights", self.run_folder), scores)
        unknown = self.points("unknown.csv", 4, classes=("ant", "elk"))
        self.assertIn("elk", self.refusal(1, "eval", unknown, "--weights", self.weights))

    def test_each_solver_and_schedule_gives_other_weights(self):
        choices = [["--solver", solver] for solver in SOLVERS] + [
            ["--schedule", "step"],
            ["--schedule", "cosine"],
            ["--warmup", 3],
            ["--momentum", 0],
            ["--lr", 0],
            ["--weight-decay", 0.1],
            ["--clip", 0.01],
            ["--clip-value", 0.01],
            ["--accumulate", 2],
            ["--mixup", 1],
            ["--seed", 1],
        ]
        fit = [*self.mlp(), "--batch", 16]
        digests = {self.train(*fit, *choice)["weights_digest"] for choice in choices}
        self.assertEqual(len(digests), len(choices))

    def test_smallnet_learns_and_eval_remembers_the_recipe(self):
        images, labels = self.stripes("train", 64)
        others, other_labels = self.stripes("valid", 20)
        fit = self.train(
            *("fit", images, "--labels", labels, "--model", "smallnet", "--solver", "adam"),
            *("--valid", others, "--valid-labels", other_labels, "--checkpoint", self.run_folder),
            *("--batch", 16, "--epochs", 4, "--pad", 1, "--flip", "--mean", 125, "--std", 80),
        )
        self.assertGreater(fit["valid_accuracy"], 0.9)
        for seed in (1, 2):
            scores = self.train(
                "eval", others, "--labels", other_labels, "--weights", self.weights, "--seed", seed
            )
            self.assertAlmostEqual(scores["loss"], fit["valid_loss"], delta=1e-4 * scores["loss"])

    def test_the_lstm_learns_and_keeps_its_vocabulary(self):
        valid = self.reviews("valid.tsv", 30, longest=7)
        fit = self.train(
            *("fit", self.reviews("train.tsv", 96), "--model", "lstm", "--hidden", 8),
            *("--solver", "adam", "--lr", 0.02, "--batch", 16, "--epochs", 6, "--bucket"),
            *("--valid", valid, "--checkpoint", self.run_folder),
        )
        self.assertGreater(fit["valid_accuracy"], 0.9)
        scores = self.train("eval", valid, "--weights", self.weights)
        self.assertAlmostEqual(scores["loss"], fit["valid_loss"], places=4)

    def test_a_table_is_read_by_the_names_of_the_training_columns(self):
        rows = self.text_file("rows.csv", 'age,"größe, 100%",label\n1,5,cat\n3,4,dog\n')
        turned = self.text_file("turned.csv", 'label,"größe, 100%",age\ncat,5,1\ndog,4,3\n')
        other = self.text_file("other.csv", "age,weight,label\n1,5,cat\n3,4,dog\n")
        fit = ("fit", rows, "--model", "mlp", "--checkpoint", self.run_folder)
        self.assertIn("other.csv: it lacks the column", self.refusal(1, *fit, "--valid", other))
        loss = self.train(*fit, "--valid", rows)["valid_loss"]
        self.assertEqual(self.train(*fit, "--valid", turned)["valid_loss"], loss)
        scores = self.train("eval", turned, "--weights", self.weights)
        self.assertAlmostEqual(scores["loss"], loss, places=5)
        self.assertIn("größe, 100%", self.refusal(1, "eval", other, "--weights", self.weights))

    def test_a_checkpoint_with_only_the_hash_of_a_header_refuses_another_order(self):
        rows = self.text_file("rows.csv", "age,size,label\n1,5,cat\n3,4,dog\n")
        turned = self.text_file("turned.csv", "size,age,label\n5,1,cat\n4,3,dog\n")
        self.train("fit", rows, "--model", "mlp", "--checkpoint", self.run_folder)
        data = self.weights.read_bytes()
        header = header_of(self.weights)
        dropped = ("stoker.setting.source.", "stoker.checksum", "stoker.version")
        kept = {
            key: text for key, text in header["__metadata__"].items() if not key.startswith(dropped)
        }
        header["__metadata__"] = kept | {"stoker.setting.header-hash": "e6b243f57ae0f81f"}
        text = json.dumps(header).encode()
        tensors = data[8 + struct.unpack_from("<Q", data)[0] :]
        self.weights.write_bytes(struct.pack("<Q", len(text)) + text + tensors)
        self.assertEqual(self.train("eval", rows, "--weights", self.weights)["samples"], 2)
        self.assertIn("same order", self.refusal(1, "eval", turned, "--weights", self.weights))

    def test_validation_and_eval_count_libsvm_indices_as_training_did(self):
        rows = "".join(f"{row % 3} {1 + row % 3}:1\n" for row in range(60))
        with_zero = self.text_file("zero.svm", "0 0:0.1 1:1\n" + rows)
        without = self.text_file("without.svm", rows)
        flags = [
            "--model",
            "mlp",
            "--solver",
            "adam",
            "--epochs",
            50,
            "--checkpoint",
            self.run_folder,
        ]
        fit = self.train("fit", with_zero, "--valid", without, *flags)
        self.assertEqual(fit["valid_accuracy"], 1)
        self.assertEqual(fit["valid_notes"], ["indices count from 0 in this data set"])
        self.assertEqual(self.train("eval", without, "--weights", self.weights)["accuracy"], 1)
        text = self.call("fit", without, "--valid", without, *flags, program="STOKER_TRAIN").stdout
        self.assertRegex(text, r"(?s)\nvalid .*without.svm.*count from 1 in this data set")
        for command in (["fit", without, *flags, "--valid"], ["eval", "--weights", self.weights]):
            self.assertIn("zero.svm:1 has the index 0", self.refusal(1, *command, with_zero))

    def test_validation_and_eval_take_the_same_kind_of_tar_member(self):
        texts = {"a.txt": b"It was good", "a.cls": b"1", "b.txt": b"It was bad", "b.cls": b"0"}
        for name, members in (("train", texts), ("valid", {"logo.png": b"A picture", **texts})):
            with tarfile.open(self.folder / f"{name}.tar", "w") as archive:
                for member, data in members.items():
                    info = tarfile.TarInfo(member)
                    info.size = len(data)
                    archive.addfile(info, io.BytesIO(data))
        valid = self.folder / "valid.tar"
        fit = ["fit", self.folder / "train.tar", "--model", "lstm", "--hidden", 2, "--valid", valid]
        self.assertEqual(self.train(*fit, "--checkpoint", self.run_folder)["valid_samples"], 2)
        self.assertEqual(self.train("eval", valid, "--weights", self.run_folder)["samples"], 2)

    def test_the_mlp_learns_from_sparse_rows(self):
        rows = self.text_file("rows.svm", "+1 1:1 3:0.5\n-1 2:1 3:0.5\n" * 8)
        wider = self.text_file("wider.svm", "-1 2:1 9:1\n+1 1:1\n")
        fit = ["fit", rows, "--model", "mlp", "--epochs", 30, "--checkpoint", self.run_folder]
        self.assertEqual(self.train(*fit, "--valid", wider)["valid_accuracy"], 1)
        self.assertEqual(self.train("eval", wider, "--weights", self.weights)["accuracy"], 1)

    def test_the_mlp_learns_from_lists_that_declare_no_length(self):
        def shard(name, tail):
            with tarfile.open(self.folder / name, "w") as archive:
                for row in range(8):
                    numbers = bytes([row % 2, 1 - row % 2]) + tail
                    for kind, data in (("bin", numbers), ("cls", b"%d" % (row % 2))):
                        member = tarfile.TarInfo(f"{row}.{kind}")
                        member.size = len(data)
                        archive.addfile(member, io.BytesIO(data))
            return self.folder / name

        fit = ["fit", shard("train.tar", b"\0"), "--model", "mlp", "--epochs", 30]
        fit += ["--checkpoint", self.run_folder, "--valid", shard("shorter.tar", b"")]
        self.assertEqual(self.train(*fit)["valid_accuracy"], 1)
        self.assertEqual(header_of(self.weights)["fc1.weight"]["shape"][1], 3)
        longer = shard("longer.tar", b"\0\xff")
        self.assertEqual(self.train("eval", longer, "--weights", self.weights)["accuracy"], 1)

    def test_ctrl_c_ends_the_wait_for_a_silent_pipe(self):
        shard = self.folder / "first.tar"
        with tarfile.open(shard, "w") as archive:
            for row in range(2000):
                for kind in ("bin", "cls"):
                    member = tarfile.TarInfo(f"{row}.{kind}")
                    member.size = 1
                    archive.addfile(member, io.BytesIO(b"%d" % (row % 2)))
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)
        fit = [os.environ["STOKER_TRAIN"], "fit", shard, pipe, "--model", "mlp", "--threads", "1"]
        fit += ["--class-count", "2", "--columns", "1"]
        process = subprocess.Popen(fit, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(process.kill)
        # This returns once the run has opened the other end.
        with pipe.open("wb"):
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(30), 130)

    def test_labels_of_a_stream_are_numbers_also_for_a_folder(self):
        photo = next(self.photos(1).rglob("*.jpg"))
        stream = self.folder / "shard.tgz"
        with tarfile.open(stream, "w:gz") as archive:
            for label in (0, 10):
                archive.add(photo, f"{label}.jpg")
                archive.add(self.text_file("label", str(label)), f"{label}.cls")
        fit = ["fit", stream, "--model", "smallnet", "--size", 8, "--checkpoint", self.run_folder]
        self.train(*fit)
        self.assertEqual(header_of(self.weights)["fc2.bias"]["shape"], [11])
        for label in ("0", "10"):
            (self.folder / "numbered" / label).mkdir(parents=True)
            (self.folder / "numbered" / label / "a.jpg").write_bytes(photo.read_bytes())
        sources = (stream, self.folder / "numbered")
        losses = (self.train("eval", each, "--weights", self.weights)["loss"] for each in sources)
        self.assertEqual(*losses)

    def test_fine_tuning_keeps_all_but_the_last_layer(self):
        self.train(*self.mlp(), "--checkpoint", self.run_folder)
        first = self.train(*self.mlp(), "--weights", self.weights, "--steps", 0)
        self.assertEqual(first["weights_digest"], self.train(*self.mlp())["weights_digest"])
        two = self.points("two.csv", 8, classes=("ant", "bee"))
        tuning = ["fit", two, "--model", "mlp", "--weights", self.weights]
        self.assertEqual(self.call(*tuning, program="STOKER_TRAIN").stderr.count("passed over"), 2)

    def test_the_report_has_the_epochs_and_then_the_verdict(self):
        fit = ["fit", self.photos(6), "--model", "smallnet", "--size", 8, "--epochs", 2]
        text = self.call(*fit, program="STOKER_TRAIN").stdout
        self.assertRegex(text, r"(?s)accuracy\n +1 +1 .*\n +2 +2 .*decode.*\nverdict")

    def test_time_gives_a_table_by_layer(self):
        for model, parameters in (("smallnet", 149674), ("lstm", 4761602)):
            hidden = ["--hidden", 256] if model == "lstm" else []
            timed = self.train("time", "--model", model, *hidden, "--batch", 1, "--steps", 1)
            self.assertEqual(timed["parameters"], parameters)
            self.assertEqual(sum(layer["parameters"] for layer in timed["layers"]), parameters)
            self.assertGreater(timed["peak_bytes"], 3 * 4 * parameters)
            parts = [timed[f"{part}_ms"] for part in ("forward", "backward", "update")]
            self.assertTrue(min(parts) > 0 and sum(parts) <= timed["step_ms"] * 1.001)
        text = self.call("time", "--model", "mlp", "--steps", 1, program="STOKER_TRAIN").stdout
        self.assertRegex(text, r"(?s)^layer .* linear .*\nstep ")


class Resuming(TrainTest):
    def test_pieces_on_other_threads_equal_an_unbroken_run(self):
        fit = [*self.mlp(), "--batch", 20, "--epochs", 3]
        solver = ["--solver", "adam", "--lr", 0.01, "--schedule", "cosine", "--accumulate", 2]
        whole = self.train(*fit, *solver)
        fit += ["--checkpoint", self.run_folder, "--resume"]
        self.train(*fit, *solver, "--steps", 3)
        for threads, steps in ((1, 2), (3, 6), (2, 100), (2, 100)):
            last = self.train(*fit, "--steps", steps, "--threads", threads)
        self.assertEqual((last["steps"], last["batches"]), (15, 0))
        for key in ("weights_digest", "train_loss"):
            self.assertEqual(last[key], whole[key])

    def start(self, fit):
        """Returns once the run has written a checkpoint of its own."""
        before = self.weights.read_bytes() if self.weights.exists() else None
        command = [os.environ["STOKER_TRAIN"], *map(str, fit), "--json"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        while not self.weights.exists() or self.weights.read_bytes() == before:
            self.assertIsNone(process.poll())
            time.sleep(0.002)
        return process

    def test_kills_and_ctrl_c_at_any_moment_lose_nothing(self):
        fit = [*self.mlp(), "--batch", 8, "--solver", "adam"]
        saving = [*fit, "--checkpoint", self.run_folder, "--resume"]
        endless = [*saving, "--epochs", 10**9, "--checkpoint-steps", 1]
        draw = random.Random(0)
        for _ in range(8):
            process = self.start(endless)
            time.sleep(draw.uniform(0, 0.02))
            process.kill()
            process.wait()
        process = self.start(endless)
        process.send_signal(signal.SIGINT)
        steps = json.loads(process.stdout.read())["steps"]
        self.assertEqual(process.wait(), 130)
        self.assertEqual(header_of(self.weights)["__metadata__"]["stoker.steps"], str(steps))
        self.assertEqual(
            self.train(*saving, "--steps", 5)["weights_digest"],
            self.train(*fit, "--steps", steps + 5)["weights_digest"],
        )
        self.assertEqual(list(self.run_folder.iterdir()), [self.weights])

    def test_no_failure_harms_the_checkpoint(self):
        fit = [*self.mlp(), "--checkpoint", self.run_folder]
        self.train(*fit)
        good = self.weights.read_bytes()
        fit += ["--resume", "--epochs", 3]

        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        self.assertIn("File too large", self.refusal(1, *fit, preexec_fn=limit_files))
        for cause, flags in {
            "not finite at step": ["--lr", 1e30, "--batch", 64, "--epochs", 2],
            "not finite after step": ["--lr", 1e30, "--steps", 1],
            "solver is sgd, not adam": ["--solver", "adam"],
            "seed": ["--seed", 5],
            "in the file": ["--hidden", 4],
        }.items():
            self.assertIn(cause, self.refusal(1, *fit, *flags))
        self.assertEqual(self.weights.read_bytes(), good)
        self.assertEqual(list(self.run_folder.iterdir()), [self.weights])
        self.weights.write_bytes(good[:-1])
        self.assertIn("model.safetensors: the file is cut short", self.refusal(1, *fit))

    def test_forgetting_to_resume_loses_no_checkpoint(self):
        fit = ["fit", self.points("train.csv", 30), "--model", "mlp"]
        saved = []
        for epochs in (3, 2, 1):
            self.train(*fit, "--checkpoint", self.run_folder, "--epochs", epochs)
            saved.append(self.weights.read_bytes())
        self.assertEqual(len(set(saved)), 3)
        self.assertEqual([file.read_bytes() for file in sorted(self.run_folder.iterdir())], saved)

    def test_a_bad_sample_ends_the_run_but_keeps_its_work(self):
        photos = self.photos(8)
        (photos / "dog/007.jpg").write_bytes(b"\xff\xd8\xff")
        fit = ["fit", photos, "--model", "smallnet", "--size", 8, "--batch", 2, "--no-shuffle"]
        self.assertIn("007.jpg", self.refusal(1, *fit, "--checkpoint", self.run_folder))
        self.assertEqual(header_of(self.weights)["__metadata__"]["stoker.steps"], "3")
        fit += ["--on-bad", "skip", "--valid", photos]
        self.assertRegex(self.refusal(1, *fit), "(?s)007.jpg.*--valid-on-bad skip")
        self.assertEqual(self.train(*fit, "--valid-on-bad", "skip")["valid_samples"], 7)

    def stopped_run(self):
        """A run that a bad photo has stopped after three steps, and that photo."""
        photos = self.photos(8)
        (photos / "dog/007.jpg").write_bytes(b"\xff\xd8\xff")
        fit = ["fit", photos, "--model", "mlp", "--hidden", 4, "--size", 8, "--batch", 2]
        fit += ["--no-shuffle", "--epochs", 2]
        self.assertIn("--on-bad", self.refusal(1, *fit, "--checkpoint", self.run_folder))
        return fit, photos / "dog/007.jpg"

    def test_the_advice_after_a_bad_sample_can_be_followed(self):
        fit, _ = self.stopped_run()
        stopped = self.weights.read_bytes()
        for policy in ("skip", "replace"):
            self.weights.write_bytes(stopped)
            whole = self.train(*fit, "--on-bad", policy)
            rest = self.train(*fit, "--on-bad", policy, "--checkpoint", self.run_folder, "--resume")
            self.assertEqual(
                (rest["batches"], rest["weights_digest"]), (5, whole["weights_digest"])
            )

    def test_eval_heeds_the_policy_that_it_advises(self):
        fit, bad = self.stopped_run()
        scoring = ["eval", fit[1], "--weights", self.weights]
        self.assertIn("--on-bad skip", self.refusal(1, *scoring))
        scores = [self.train(*scoring, "--on-bad", policy) for policy in ("skip", "replace")]
        bad.unlink()
        for score in scores:
            self.assertIn(f"skipped {bad}", score["warnings"][-1])
            self.assertEqual(score | {"bad_samples": 0, "warnings": []}, self.train(*scoring))
            self.assertEqual(score["bad_samples"], 1)

    def test_restarting_the_epoch_goes_on_with_repaired_data(self):
        fit, bad = self.stopped_run()
        fit += ["--checkpoint", self.run_folder, "--resume"]
        bad.unlink()
        self.assertIn("--restart-epoch", self.refusal(1, *fit))
        first = self.train(*fit, "--restart-epoch", "--steps", 5)
        self.assertEqual((first["steps"], first["samples"]), (8, 9))
        self.assertEqual(self.train(*fit)["steps"], 11)
        # The second epoch has ended, so only the third is left.
        self.assertEqual(self.train(*fit, "--restart-epoch")["batches"], 0)
        self.assertEqual(
            self.train(*fit, "--restart-epoch", "--epochs", 3, "--steps", 1)["steps"], 12
        )
        self.assertEqual(self.train(*fit, "--epochs", 3)["steps"], 15)

    def test_a_restarted_epoch_is_scored_from_the_restart(self):
        fit = [*self.mlp(), "--batch", 16, "--epochs", 1, "--lr", 0]
        whole = self.train(*fit)
        fit += ["--checkpoint", self.run_folder, "--resume"]
        self.train(*fit, "--steps", 1)
        restarted = self.train(*fit, "--restart-epoch")
        self.assertEqual(restarted["steps"], whole["steps"] + 1)
        for key in ("train_loss", "train_accuracy"):
            self.assertEqual(restarted[key], whole[key])

    def test_a_restart_keeps_the_solver_the_order_and_the_classes(self):
        fit = [*self.mlp(), "--batch", 16, "--solver", "adam"]
        whole = self.train(*fit, "--epochs", 20)
        fit += ["--checkpoint", self.run_folder, "--resume", "--restart-epoch"]
        self.train(*fit, "--epochs", 2)
        self.assertEqual(
            self.train(*fit, "--epochs", 20)["weights_digest"], whole["weights_digest"]
        )
        self.points("train.csv", 40, classes=("bee", "cow"))
        self.assertGreater(self.train(*fit, "--epochs", 21, "--lr", 0)["train_accuracy"], 0.9)
        self.points("train.csv", 40, classes=("bee", "elk"))
        self.assertIn("elk", self.refusal(1, *fit, "--epochs", 22))


class Usage(TrainTest):
    def test_wrong_usage_exits_with_2(self):
        fit = self.mlp()
        for text, arguments in {
            "a command must come first": [],
            "did you mean fit": ["fti"],
            "needs a SOURCE": ["fit", "--model", "mlp"],
            "needs --model": fit[:2],
            "smallnet|alexnet": [*fit, "--model", "vgg"],
            "did you mean --solver": [*fit, "--sovler", "sgd"],
            "--resume needs --checkpoint": [*fit, "--resume"],
            "--restart-epoch needs --resume": [*fit, "--restart-epoch"],
            "rmsprop has no momentum": [*fit, "--solver", "rmsprop", "--momentum", 0.5],
            "--schedule-updates": [*fit, "--schedule", "cosine", "--seconds", 1],
            "needs --schedule step": [*fit, "--schedule-updates", 3],
            "lstm needs text": [*fit, "--model", "lstm"],
            "needs images": [*fit[:2], "--model", "alexnet"],
            "needs --weights": ["eval", fit[1], "--model", "mlp"],
            "eval does not take --lr": ["eval", fit[1], "--lr", 1],
            "takes no SOURCE": ["time", fit[1], "--model", "mlp"],
            "--device needs": [*fit, "--device", "gpu"],
        }.items():
            self.assertIn(text, self.refusal(2, *arguments))

    def test_what_cannot_be_trained_exits_with_1(self):
        fit = self.mlp()
        prices = self.text_file("prices.csv", "a,label\n1,0.5\n2,1.25\n")
        numbers = self.text_file("numbers.csv", "a,label\n1,0\n2,1\n")
        more = self.text_file("more.csv", "a,label\n1,0\n2,7\n")
        for text, arguments in {
            "--device cuda:999: ": [*fit, "--device", "cuda:999"],
            "gives no batch": [*fit, "--batch", 100, "--tail", "drop"],
            "absent.csv": ["fit", self.folder / "absent.csv", *fit[2:]],
            "regression targets": ["fit", prices, *fit[2:], "--task", "classes"],
            "has no labels": ["fit", numbers, *fit[2:], "--label-column", "none"],
            "the label 7": ["fit", numbers, *fit[2:], "--valid", more],
            "cannot make the folder": [*fit, "--checkpoint", prices],
            "not a safetensors file": ["eval", fit[1], "--weights", prices],
        }.items():
            self.assertIn(text, self.refusal(1, *arguments))

    def test_help_and_version(self):
        text = self.call("fit", "--help", program="STOKER_TRAIN").stdout
        self.assertTrue("Examples" in text and "--solver" in text and "--recipe" in text)
        self.assertNotIn("--recipe", self.call("time", "-h", program="STOKER_TRAIN").stdout)
        self.assertRegex(self.call("--version", program="STOKER_TRAIN").stdout, r"^stoker-train \d")


class Examples(TrainTest):
    def test_the_image_trainer_resumes(self):
        def train(name, epochs):
            arguments = (self.folder / "photos", self.folder / name, epochs)
            return self.call(*arguments, program="EXAMPLE_TRAIN_IMAGES").stdout

        self.photos(18)
        self.assertEqual(train("pieces", 1) + train("pieces", 3), train("whole", 3))
        self.assertEqual(*((self.folder / name).read_bytes() for name in ("pieces", "whole")))

    def test_the_text_trainer_learns(self):
        text = self.call(self.reviews("all.tsv", 200), 5, program="EXAMPLE_TRAIN_TEXT").stdout
        self.assertGreater(float(re.fullmatch(r"(.*)% of 20 held-out texts\n", text)[1]), 90)


if __name__ == "__main__":
    tap.main()
