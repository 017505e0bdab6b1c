"""Regression, several labels and the next token; and --prepare and the best epoch."""

import csv
import json
import math
import random
import struct

import tap
from harness import write_npy
from test_tokens import END, byte_tokenizer
from training import TrainTest, header_of


def tensor_of(path, name):
    data, (start, end) = path.read_bytes(), header_of(path)[name]["data_offsets"]
    offset = 8 + struct.unpack_from("<Q", data)[0] + start
    return struct.unpack_from(f"<{(end - start) // 4}f", data, offset)


def mean(values):
    values = list(values)
    return sum(values) / len(values)


class TaskTest(TrainTest):
    def fit(self, *arguments):
        return self.train("fit", *arguments, "--checkpoint", self.run_folder)

    def use(self, command, *arguments):
        return self.train(command, *arguments, "--weights", self.run_folder)

    def sheet(self, name, header, rows):
        lines = (",".join(map(str, row)) + "\n" for row in [header.split(), *rows])
        return self.text_file(name, "".join(lines))

    def inputs(self, name, count):
        draw = random.Random(name)
        return [(round(draw.gauss(0, 1), 3), round(draw.gauss(0, 1), 3)) for _ in range(count)]


class Regression(TaskTest):
    def prices(self, name, count, number=float):
        rows = [
            (a, b, number(300_000.5 + 40_000 * a - 9000 * b)) for a, b in self.inputs(name, count)
        ]
        return self.sheet(name, "a b target", rows), rows

    def test_scores_and_predictions_are_in_the_units_of_the_target(self):
        (train, _), (test, rows) = self.prices("train.csv", 200), self.prices("test.csv", 70)
        report = self.fit(train, "--valid", test, "--model", "mlp", "--hidden", 8, "--epochs", 9)
        self.assertEqual((report["task"], report["valid_accuracy"]), ("regression", None))
        self.assertGreater(report["valid_r2"], 0.9)
        values = [row["value"] for row in self.use("predict", test)["predictions"]]
        errors = [value - row[2] for value, row in zip(values, rows, strict=True)]
        centre = mean(row[2] for row in rows)
        expected = {
            "rmse": math.sqrt(mean(error**2 for error in errors)),
            "mae": mean(map(abs, errors)),
            "r2": 1 - mean(error**2 for error in errors) / mean((r[2] - centre) ** 2 for r in rows),
        }
        scores = self.use("eval", test)
        for key, value in expected.items():
            self.assertEqual(scores[key], report[f"valid_{key}"])
            self.assertAlmostEqual(scores[key] / value, 1, places=4)
        line = self.call(self.weights, test, program="EXAMPLE_PREDICT").stdout.splitlines()[0]
        self.assertEqual(float(line.split()[-1]), values[0])

        exported = self.folder / "exported.safetensors"
        self.use("export", "-o", exported)
        names = ["fc1.weight", "fc1.bias", "fc2.weight", "fc2.bias"]
        self.assertEqual(set(header_of(exported)), {"__metadata__", *names})
        first, shifts, second, (shift,) = (tensor_of(exported, name) for name in names)
        a, b, _ = rows[0]
        hidden = [max(0, first[2 * n] * a + first[2 * n + 1] * b + shifts[n]) for n in range(8)]
        by_hand = sum(h * w for h, w in zip(hidden, second, strict=True)) + shift
        self.assertAlmostEqual(by_hand / values[0], 1, places=5)
        self.use("export", "-o", exported)
        self.refusal(2, "export", "--weights", self.run_folder, "-o", self.weights)

    def test_whole_amounts_are_classes_only_with_a_warning(self):
        train, _ = self.prices("train.csv", 60, lambda price: round(price / 1000))
        valid, _ = self.prices("valid.csv", 20, lambda price: price / 1000)
        report = self.train("fit", train, "--model", "mlp", "--steps", 1)
        self.assertEqual(report["task"], "classes")
        self.assertIn("--task regression", report["warnings"][0])
        report = self.train("fit", train, "--prepare", "--valid", valid)
        self.assertIn("--task classes", report["warnings"][0])
        self.assertGreater(report["valid_r2"], 0.95)
        told = self.train("fit", train, "--prepare", "--valid", valid, "--task", "regression")
        self.assertEqual((told["warnings"], told["valid_r2"]), ([], report["valid_r2"]))
        digest = self.train("fit", train, "--prepare", "--epochs", 4, "--batch", 8)[
            "weights_digest"
        ]
        for steps in (("--steps", 11), ()):
            report = self.fit(train, "--prepare", "--epochs", 4, "--batch", 8, "--resume", *steps)
        self.assertEqual(report["weights_digest"], digest)

    def test_other_labels_that_may_be_amounts_get_a_warning(self):
        cases = (
            (lambda n: 2000 + n % 15, "15 whole numbers up to 2014, with gaps, and are taken as c"),
            (lambda n: n % 30, "30 whole numbers up to 29, and are taken as classes"),
            (lambda n: f"${n + 100}", '60 different words in 60 samples, such as "$100"'),
        )
        for label, warning in cases:
            rows = [(a, b, label(n)) for n, (a, b) in enumerate(self.inputs("train", 60))]
            fit = ("fit", self.sheet("train.csv", "a b target", rows), "--prepare", "--steps", 1)
            self.assertIn(warning, "".join(self.train(*fit)["warnings"]))
            self.assertEqual(self.train(*fit, "--task", "classes")["warnings"], [])
        self.assertRegex(self.refusal(1, *fit, "--task", "regression"), r"train.csv:2: .*\$100")

    def test_several_targets_keep_their_names_and_units(self):
        rows = [(a, b, 1000 * a, 5 + b / 100) for a, b in self.inputs("train", 100)]
        train = self.sheet("train.csv", "a b big small", rows)
        self.fit(train, "--field", "data=a,b", "--field", "label=big..small:f32", "--prepare")
        output = self.folder / "out.csv"
        new = self.text_file("new.csv", "0.5,-1\n")
        ((big, small),) = (
            row["value"] for row in self.use("predict", new, "-o", output)["predictions"]
        )
        self.assertAlmostEqual(big, 500, delta=50)
        self.assertAlmostEqual(small, 4.99, delta=0.001)
        (row,) = csv.DictReader(output.read_text().splitlines())
        self.assertEqual((float(row["value_big"]), float(row["value_small"])), (big, small))


class SeveralLabels(TaskTest):
    def tags(self, name, count):
        inputs = self.inputs(name, count)
        truth = [
            {tag for tag, has in (("east", a > 0), ("far", abs(a) > 1), ("north", b > 0)) if has}
            or {"home"}
            for a, b in inputs
        ]
        rows = [(*point, "|".join(sorted(tags))) for point, tags in zip(inputs, truth, strict=True)]
        return self.sheet(name, "a b tags", rows), truth

    def test_the_scores_follow_from_the_predictions(self):
        (train, _), (test, truth) = self.tags("train.csv", 100), self.tags("test.csv", 90)
        fields = ("--field", "data=a,b", "--field", "label=tags:multi")
        self.fit(train, *fields, "--model", "mlp", "--hidden", 8, "--epochs", 3)
        scores = self.use("eval", test)
        given = [set(row["label"]) for row in self.use("predict", test)["predictions"]]
        ranked = self.use("predict", test, "--top", 4)["predictions"]
        chances = [{each["label"]: each["probability"] for each in row["top"]} for row in ranked]
        self.assertEqual(given, [{tag for tag in row if row[tag] > 0.5} for row in chances])
        pairs, tags = list(zip(given, truth, strict=True)), list(chances[0])
        hits = [sum(tag in said & true for said, true in pairs) for tag in tags]
        misses = [sum(tag in said ^ true for said, true in pairs) for tag in tags]

        def precision(tag):
            order = sorted(range(90), key=lambda row: -chances[row][tag])
            places = [place for place, row in enumerate(order, 1) if tag in truth[row]]
            return mean(found / place for found, place in enumerate(places, 1))

        expected = {
            "accuracy": mean(said == true for said, true in pairs),
            "micro_f1": 2 * sum(hits) / (2 * sum(hits) + sum(misses)),
            "macro_f1": mean(
                2 * hit / (2 * hit + miss) for hit, miss in zip(hits, misses, strict=True)
            ),
            "map": mean(map(precision, tags)),
        }
        for key, value in expected.items():
            self.assertAlmostEqual(scores[key], value, msg=key)
            self.assertTrue(0 < value < 1, key)

    def test_columns_of_zeros_and_ones(self):
        rows = [(a, b, int(a > 0), int(b > 0)) for a, b in self.inputs("train", 100)]
        train = self.sheet("train.csv", "a b east north", rows)
        fit = (train, "--field", "data=a,b", "--field", "label=east,north:f32", "--prepare")
        self.assertIn("several labels", self.fit(*fit)["warnings"][0])
        new = self.text_file("new.csv", "a,b\n2,1\n-1,1\n-1,-1\n")
        labels = [sorted(row["label"]) for row in self.use("predict", new)["predictions"]]
        self.assertEqual(labels, [["east", "north"], ["north"], []])
        wrong = (train, "--field", "data=east,north", "--field", "label=a,b:f32", "--model", "mlp")
        self.assertIn("beyond 0 and 1", self.refusal(1, "fit", *wrong, "--task", "multi-label"))

    def test_joined_labels_are_no_formula(self):
        train = self.sheet("train.csv", "a b tags", [(1, 0, "-1|x"), (0, 1, "-1")] * 20)
        self.fit(train, "--field", "data=a,b", "--field", "label=tags:multi", "--prepare")
        output = self.folder / "out.csv"
        rows = self.use("predict", train, "-o", output)["predictions"]
        self.assertEqual([row["label"] for row in rows[:2]], [["-1", "x"], ["-1"]])
        rows = list(csv.DictReader(output.read_text().splitlines()))
        self.assertEqual([row["label"] for row in rows[:2]], ["'-1|x", "-1"])

    def test_one_hot_arrays_may_be_classes(self):
        ones = struct.pack("<80f", *([1, 0, 0, 1] * 20))
        data = write_npy(self.folder / "x.npy", "<f4", (40, 2), ones)
        write_npy(self.folder / "y.npy", "<f4", (40, 2), ones)
        self.fit(data, "--task", "classes", "--prepare", "--epochs", 9)
        self.assertEqual(self.use("eval", data)["accuracy"], 1)
        self.assertEqual(
            [row["label"] for row in self.use("predict", data)["predictions"]], [0, 1] * 20
        )


class Preparing(TaskTest):
    def people(self, name, count):
        """The class needs the small column and the words, and the large column is noise."""
        draw = random.Random(name)
        rows = []
        for _ in range(count):
            small, town = draw.choice([0.001, 0.003]), draw.choice(["Oslo", "Rome"])
            large = "" if draw.random() < 0.1 else draw.randrange(10**5, 10**6)
            rows.append((large, town, small, ("no", "yes")[(small > 0.002) == (town == "Oslo")]))
        return self.sheet(name, "large town small label", rows)

    def test_a_table_as_it_is(self):
        train, test = self.people("train.csv", 150), self.people("test.csv", 50)
        report = self.fit(train, "--prepare", "--valid", test)
        self.assertEqual((report["valid_accuracy"], report["valid_samples"]), (1, 50))
        self.assertEqual(report["warnings"], [])
        self.assertEqual(self.use("eval", test)["loss"], report["valid_loss"])
        rows = (line.split(",")[::-1] for line in test.read_text().splitlines())
        turned = self.text_file("turned.csv", "".join(",".join(row) + "\n" for row in rows))
        tuned = self.use("fit", turned, "--model", "mlp", "--lr", 0, "--epochs", 1)
        self.assertAlmostEqual(tuned["train_loss"], report["valid_loss"])
        forms = (
            "small,town,large\n0.003,Oslo,\n0.003,Rome,NA\n0.001,Lima,5\n",
            ",Oslo,0.003\nNA,Rome,0.003\n5,Lima,0.001\n",
        )
        for text in forms:
            new = self.text_file("new.csv", text)
            report = self.use("predict", new)
            rows, (warning,) = report["predictions"], report["warnings"]
            self.assertIn(f'{rows[2]["origin"]}: the category in "town" is none', warning)
            self.assertEqual([row["label"] for row in rows[:2]], ["yes", "no"])
            self.assertNotIn("error", rows[2])
        lines = self.call(self.weights, new, program="EXAMPLE_PREDICT").stdout.splitlines()
        self.assertEqual(
            [float(line.split()[-1]) for line in lines], [r["probability"] for r in rows]
        )

    def test_a_table_of_words_alone_is_read_by_its_header(self):
        rows = [("red", "flat", "yes"), ("blue", "flat", "no"), ("red", "tall", "yes")] * 20
        train = self.sheet("train.csv", "colour form edible", rows)
        self.fit(train, "--prepare", "--label-column", "edible")
        for text in (
            "form,colour\nflat,red\nflat,blue\n",
            "Colour,Form\nred,flat\nblue,flat\n",
            "who,colour,form\nann,red,flat\nbo,blue,flat\n",
            "edible,form,colour\nno,flat,red\nno,flat,blue\n",
            "red,flat\nblue,flat\n",
        ):
            report = self.use("predict", self.text_file("new.csv", text))
            self.assertEqual([row["label"] for row in report["predictions"]], ["yes", "no"], text)
            self.assertEqual(report["warnings"], [])

    def test_the_number_of_categories_has_a_flag(self):
        rows = [(n % 7, f"name{n}", n % 2) for n in range(40)]
        fit = ("fit", self.sheet("train.csv", "a who label", rows), "--hidden", 1, "--steps", 1)
        without = self.train(*fit, "--prepare")
        self.assertIn("pass --max-categories", without["warnings"][0])
        report = self.fit(*fit[1:], "--prepare", "--max-categories", 40)
        self.assertEqual(report["parameters"], without["parameters"] + 40)
        self.assertEqual(report["warnings"], [])
        self.fit(*fit[1:], "--prepare", "--max-categories", 40, "--resume")
        tuned = (*fit, "--prepare", "--weights", self.run_folder, "--max-categories", 9)
        self.assertIn("has its categories already", self.refusal(2, *tuned))
        for flag in (("--max-categories", 9), ("--word-columns", "who")):
            self.assertIn("needs --prepare", self.refusal(2, *fit, "--model", "mlp", *flag))

    def test_without_it_there_are_warnings(self):
        fit = ("fit", self.people("train.csv", 150), "--on-bad", "skip", "--model", "mlp")
        warnings = "\n".join(self.train(*fit, "--lr", 0)["warnings"])
        self.assertRegex(warnings, r'scales differ widely.*"small".*"large".*--prepare')
        self.assertIn("no better than always guessing the commonest class", warnings)
        self.assertEqual(self.train(*self.mlp(), "--epochs", 30)["warnings"], [])

    def test_only_a_whole_last_epoch_is_compared_with_guessing(self):
        rows = "".join(f"1,{int(row in (5, 9))}\n" for row in range(12))
        fit = [self.text_file("few.csv", "x,label\n" + rows), "--model", "mlp", "--lr", 0]
        fit += ["--batch", 4, "--no-shuffle", "--resume"]
        self.fit(*fit, "--steps", 2)
        self.assertNotIn("guessing", str(self.fit(*fit, "--epochs", 1)["warnings"]))
        self.fit(*fit, "--steps", 2)
        self.assertIn("commonest class, 83.3%", str(self.fit(*fit, "--epochs", 3)["warnings"]))

    def test_what_it_is_not_for(self):
        self.assertIn("for tables", self.refusal(2, "fit", self.photos(2), "--prepare"))
        self.fit(*self.mlp()[1:])
        again = (*self.mlp(), "--checkpoint", self.run_folder, "--resume", "--prepare")
        self.assertIn("trained without --prepare", self.refusal(2, *again))


class BestEpoch(TaskTest):
    def setUp(self):
        super().setUp()
        self.best = self.run_folder / "best.safetensors"
        # Every fifth label is wrong, so the loss falls and then rises as the net grows sure.
        lines = self.points("valid.csv", 60).read_text().splitlines()
        lines[1::5] = [
            line[:-3] + ("cow" if line.endswith("ant") else "ant") for line in lines[1::5]
        ]
        self.valid = self.text_file("valid.csv", "\n".join(lines))
        self.flags = (*self.mlp(48)[1:], "--valid", self.valid, "--batch", 16, "--lr", 0.05)
        self.flags += ("--epochs", 40)

    def test_it_stops_and_keeps_the_best(self):
        report = self.fit(*self.flags, "--patience", 3)
        self.assertTrue(report["stopped_early"])
        self.assertGreater(report["best_epoch"], 2)
        self.assertEqual(report["steps"], 3 * (report["best_epoch"] + 3))
        self.assertLess(report["best_score"], report["valid_loss"])
        self.assertEqual(self.use("eval", self.valid)["loss"], report["best_score"])
        self.fit(*self.flags, "--steps", 1)
        self.assertFalse(self.best.exists())
        self.assertTrue((self.run_folder / "earlier-best-1.safetensors").exists())

    def test_resuming_anywhere_changes_nothing(self):
        keys = ("weights_digest", "steps", "best_epoch", "best_score", "stopped_early")
        whole = self.train("fit", *self.flags, "--patience", 3)
        report = self.fit(*self.flags, "--patience", 3, "--steps", 2)
        for _ in range(whole["steps"] // 2 + 1):
            report = self.fit(*self.flags, "--resume", "--steps", 2)
        self.assertEqual(report["batches"], 1)
        self.assertEqual([report[key] for key in keys], [whole[key] for key in keys])
        self.assertEqual(self.use("eval", self.valid)["loss"], whole["best_score"])
        longer = self.fit(*self.flags, "--resume", "--patience", 5)
        self.assertEqual(longer["steps"], whole["steps"] + 6)

    def test_another_score_may_decide(self):
        report = self.fit(*self.flags, "--keep-best", "--monitor", "accuracy")
        self.assertEqual((report["stopped_early"], report["steps"]), (False, 120))
        self.assertEqual(self.use("eval", self.valid)["accuracy"], report["best_score"])
        self.refusal(2, "fit", *self.flags, "--patience", 1, "--monitor", "r2")
        self.assertIn("needs --valid", self.refusal(2, *self.mlp(), "--patience", 1))


class LanguageModel(TaskTest):
    LEARN = ("--model", "lstm-lm", "--hidden", 16, "--solver", "adam", "--lr", 0.03, "--batch", 4)

    def test_token_files(self):
        train, valid = self.folder / "train.bin", self.folder / "valid.bin"
        train.write_bytes(struct.pack("<800H", *[0, 1, 2, 3, 4] * 160))
        valid.write_bytes(struct.pack("<41H", *[0, 1, 2, 3, 4] * 8, 6))
        rows = ("--token-dtype", "u16", "--max-length", 8)
        report = self.fit(train, *rows, *self.LEARN, "--valid", valid)
        self.assertEqual((report["valid_samples"], report["valid_tokens"]), (5, 40))
        self.assertAlmostEqual(report["valid_perplexity"], math.exp(report["valid_loss"]), places=5)
        self.assertLess(report["valid_perplexity"], 2)
        self.assertEqual(self.use("eval", valid)["perplexity"], report["valid_perplexity"])
        self.refusal(2, "predict", valid, "--weights", self.weights)
        self.use("export", "-o", self.folder / "out.safetensors")
        self.assertEqual(header_of(self.folder / "out.safetensors")["fc.weight"]["shape"], [7, 16])
        tuned = self.use("fit", train, *rows, *self.LEARN, "--lr", 0)
        self.assertEqual(tuned["weights_digest"], report["weights_digest"])

    def test_packed_text_resumes_and_eval_remembers_the_tokenizer(self):
        lines = (json.dumps({"text": "abc" * (1 + n % 4)}) + "\n" for n in range(60))
        texts = self.text_file("texts.jsonl", "".join(lines))
        tokenizer = self.text_file("t.json", json.dumps(byte_tokenizer(END)))
        flags = (texts, "--tokenizer", tokenizer, "--pack", "fit", "--max-length", 16, *self.LEARN)
        flags += ("--valid", texts, "--epochs", 3)
        whole = self.train("fit", *flags)
        # Each token and end of text is a target, but for the first of each row.
        self.assertEqual(whole["valid_tokens"], 15 * (4 + 7 + 10 + 13) - whole["valid_samples"])
        self.assertLess(whole["valid_perplexity"], 5)
        self.fit(*flags, "--steps", 5)
        self.assertEqual(self.fit(*flags, "--resume")["weights_digest"], whole["weights_digest"])
        self.assertEqual(self.use("eval", texts, "--batch", 4)["loss"], whole["valid_loss"])

    def test_time_and_refusals(self):
        sizes = ("--class-count", 50, "--max-length", 6, "--steps", 1)
        self.assertEqual(
            self.train("time", *self.LEARN, *sizes)["layers"][-1]["kind"], "token_loss"
        )
        for task, loss in (("regression", "squared_loss"), ("multi-label", "sigmoid_loss")):
            report = self.train("time", "--model", "mlp", "--task", task, "--steps", 1)
            self.assertEqual(report["layers"][-1]["kind"], loss)
        self.assertIn("--tokenizer", self.refusal(2, "fit", self.reviews("r.tsv", 9), *self.LEARN))


if __name__ == "__main__":
    tap.main()
