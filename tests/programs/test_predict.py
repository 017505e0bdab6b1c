"""stoker-train predict, and the same from C."""

import csv
import gzip
import io
import json
import math
import shutil
import struct

import tap
from harness import tar_of, tfrecord_of
from training import TrainTest, header_of

LEARN = ("--solver", "adam", "--lr", 0.02, "--epochs", 4, "--batch", 16)


def verdicts(rows):
    return [(row["label"], row["probability"]) for row in rows]


class Predicting(TrainTest):
    def fit(self, *arguments):
        return self.train("fit", *arguments, "--checkpoint", self.run_folder)

    def predict(self, *arguments, **options):
        return self.train("predict", *arguments, "--weights", self.run_folder, **options)[
            "predictions"
        ]

    def alone(self, *arguments, **options):
        """OpenBLAS rounds a row by its place in the batch, so each gets a batch of its own."""
        return verdicts(self.predict(*arguments, "--batch", 1, **options))

    def table(self, *arguments):
        result = self.call("predict", *arguments, "--weights", self.weights, program="STOKER_TRAIN")
        return list(csv.reader(io.StringIO(result.stdout)))

    def assert_c_agrees(self, *paths):
        lines = self.call(self.weights, *paths, program="EXAMPLE_PREDICT").stdout.splitlines()
        expected = [
            f"{row['origin']}: bad: {row['error']}"
            if "error" in row
            else f"{row['origin']}: {row['label']} {row['probability']:.9g}"
            for row in self.predict(*paths)
        ]
        self.assertEqual(lines, expected)

    def test_it_agrees_with_eval_in_the_order_of_the_source(self):
        self.fit(self.points("train.csv", 30), "--model", "mlp", "--hidden", 4, "--steps", 2)
        test = self.points("test.csv", 150)
        truth = [line.split(",")[3] for line in test.read_text().splitlines()[1:]]
        rows = self.predict(test, "--top", 7)
        scores = self.train("eval", test, "--weights", self.weights)
        self.assertEqual([row["origin"] for row in rows], [f"{test}:{n}" for n in range(2, 152)])
        hits = sum(row["label"] == label for row, label in zip(rows, truth, strict=True))
        self.assertEqual(hits, round(150 * scores["accuracy"]))
        self.assertTrue(0 < hits < 150)
        chances = [{each["label"]: each["probability"] for each in row["top"]} for row in rows]
        loss = (
            -sum(math.log(chance[label]) for chance, label in zip(chances, truth, strict=True))
            / 150
        )
        self.assertAlmostEqual(loss, scores["loss"], places=5)
        for chance in chances:
            self.assertEqual(list(chance.values()), sorted(chance.values(), reverse=True))
        self.assert_c_agrees(test)

    def test_a_table_may_have_any_labels_or_none(self):
        self.fit(self.points("train.csv", 60), "--model", "mlp", *LEARN)
        forms = {
            "labelled": "a,b,c,label\n1,0,0.1,ant\n0,0.1,1,cow\n",
            "strange": "a,b,c,label\n1,0,0.1,?\n0,0.1,1,yak\n",
            "blank": "a,b,c,label\n1,0,0.1,\n0,0.1,1,\n",
            "absent": "a,b,c\n1,0,0.1\n0,0.1,1\n",
            "reordered": "id;c;a;b\n7;0,1;1;0\n8;1;0;0,1\n",
            "bare": "1,0,0.1\n0,0.1,1\n",
            "bare-labelled": "1,0,0.1,ant\n0,0.1,1,cow\n",
        }
        paths = [self.text_file(f"{name}.csv", text) for name, text in forms.items()]
        expected = verdicts(self.predict(paths[0]))
        self.assertEqual([label for label, _ in expected], ["ant", "cow"])
        for path in paths:
            with self.subTest(path.name):
                self.assertEqual(verdicts(self.predict(path)), expected)
        singly = self.alone(paths[0])
        self.assertEqual([label for label, _ in singly], ["ant", "cow"])
        self.assertEqual(self.alone("-", input="1,0,0.1\n"), singly[:1])
        self.assertEqual(self.alone(paths[3], paths[3]), singly * 2)
        lacking = self.text_file("lacking.csv", "a,c\n1,0\n0,1\n")
        self.assertIn('"b"', self.refusal(1, "predict", lacking, "--weights", self.weights))
        twins = self.text_file("twins.csv", "a,b,c,a\n1,0,0,0\n0,1,0,1\n")
        self.assertIn('called "a"', self.refusal(1, "predict", twins, "--weights", self.weights))

    def test_named_fields_do_without_their_label(self):
        lines = self.points("points.csv", 60).read_text().splitlines()
        moved = "".join(",".join(line.split(",")[::-1]) + "\n" for line in lines)
        fields = ("--field", "data=c..a:f32", "--field", "label=label")
        self.fit(self.text_file("train.csv", moved), *fields, "--model", "mlp", *LEARN)
        for text in ("a,b,c\n1,0,0\n0,1,0\n", "0,0,1\n0,1,0\n", "x,0,0,1\ny,0,1,0\n"):
            new = self.text_file("new.csv", text)
            self.assertEqual([row["label"] for row in self.predict(new)], ["ant", "bee"], text)
        self.assert_c_agrees(new)

    def test_bad_samples_keep_their_places(self):
        self.fit(*self.mlp()[1:], *LEARN)
        bad = {0, 3, 4, 5, 6, 10, 11}
        text = "a,b,c\n" + "".join("1,x,0\n" if n in bad else "1,0,0\n" for n in range(12))
        new = self.text_file("new.csv", text)
        for flags in (("--batch", 2), ("--batch", 64, "--threads", 1)):
            rows = self.predict(new, *flags)
            self.assertEqual([row["origin"] for row in rows], [f"{new}:{n}" for n in range(2, 14)])
            self.assertEqual({n for n, row in enumerate(rows) if row["label"] is None}, bad)
        self.assertIn('"x" in column 1', rows[0]["error"])
        self.assertEqual(self.table(new)[1][1:], ["", "", rows[0]["error"]])
        self.assert_c_agrees(new)
        command = ("predict", new, "--weights", self.weights, "-o", self.folder / "out.csv")
        self.assertIn("new.csv:2", self.refusal(1, *command, "--on-bad", "fail"))
        self.assertEqual(list(self.folder.glob("out.csv*")), [])

    def test_a_spreadsheet_runs_nothing(self):
        names = ["=1+1", '@say "hi", all', "-2+3", "-1"]
        text = io.StringIO()
        csv.writer(text).writerows(
            [["a", "b", "c", "d", "label"]]
            + [[*(int(at == n % 4) for at in range(4)), names[n % 4]] for n in range(64)]
        )
        train = self.text_file("train.csv", text.getvalue())
        classes = self.text_file("classes.txt", "\n".join(names))
        self.fit(train, "--classes", classes, "--model", "mlp", *LEARN)
        rows = self.table(train, "--top", 2)
        self.assertEqual(
            rows[0], ["origin", "label", "probability", "label_2", "probability_2", "error"]
        )
        self.assertEqual([row[1] for row in rows[1:5]], [*("'" + n for n in names[:3]), "-1"])
        self.assertEqual([row["label"] for row in self.predict(train)[:4]], names)

    def test_the_output_replaces_only_predictions(self):
        self.fit(*self.mlp()[1:], "--steps", 1)
        source, output = self.folder / "train.csv", self.folder / "out.csv"
        for _ in range(2):
            self.predict(source, "-o", output)
        self.assertEqual(list(csv.reader(io.StringIO(output.read_text()))), self.table(source))
        for precious in (source, self.weights):
            self.refusal(2, "predict", source, "--weights", self.weights, "-o", precious)

    def test_photos_in_any_container(self):
        photos = self.photos(6)
        self.fit(photos, "--model", "smallnet", "--size", 16, "--steps", 1)
        files = sorted(photos.glob("*/*.jpg"))
        rows = self.predict(photos)
        self.assertEqual([row["origin"] for row in rows], list(map(str, files)))
        hits = sum(row["label"] == path.parent.name for row, path in zip(rows, files, strict=True))
        self.assertAlmostEqual(
            hits / 6, self.train("eval", photos, "--weights", self.weights)["accuracy"]
        )
        flat = self.folder / "flat"
        flat.mkdir()
        for number, path in enumerate(files):
            shutil.copy(path, flat / f"{number}.jpg")
        archive = tar_of((f"{n}.jpg", path.read_bytes()) for n, path in enumerate(files))
        (self.folder / "new.tar").write_bytes(archive)
        (self.folder / "new.tar.gz").write_bytes(gzip.compress(archive))
        (self.folder / "new.tfrecord").write_bytes(
            tfrecord_of({"image": path.read_bytes()} for path in files)
        )
        self.text_file("names.txt", "".join(f"{path}\n" for path in files))
        self.text_file("labelled.txt", "".join(f"{path} yak\n" for path in files))
        names = ("flat", "new.tar", "new.tar.gz", "new.tfrecord", "names.txt", "labelled.txt")
        for paths in (files, *([self.folder / name] for name in names)):
            with self.subTest(paths[0].name):
                self.assertEqual(verdicts(self.predict(*paths)), verdicts(rows))
        origins = [row["origin"] for row in self.predict(self.folder / "new.tar.gz")]
        self.assertRegex(origins[5], r"new.tar.gz\b.*\b5\b")
        self.assert_c_agrees(self.folder / "new.tar.gz")
        self.assertEqual(self.predict(files[4])[0]["label"], rows[4]["label"])
        (flat / "2.jpg").write_bytes(b"no photo")
        self.assertEqual(["error" in row for row in self.predict(flat)], [n == 2 for n in range(6)])
        self.assert_c_agrees(flat)

    def test_arrays_give_numbers_unless_classes_names_them(self):
        images, labels = self.stripes("stripes", 32)
        self.fit(images, "--labels", labels, "--model", "mlp", "--no-flip", *LEARN)
        self.assertEqual([row["label"] for row in self.predict(images)], [0, 1] * 16)
        names = self.text_file("names.txt", "across\ndown\n")
        self.assertEqual(self.predict(images, "--classes", names)[1]["label"], "down")
        self.assert_c_agrees(images)

    def test_a_format_that_always_has_labels(self):
        cifar = self.folder / "test_batch.bin"
        cifar.write_bytes(b"".join(bytes([n]) * 3073 for n in range(3)))
        self.fit(cifar, "--model", "mlp", "--hidden", 2)
        self.assertEqual(len(self.predict(cifar)), 3)

    def test_sparse_rows_count_their_indices_as_in_training(self):
        train = self.text_file("train.svm", "-1 0:1\n+1 2:1\n" * 20)
        self.fit(train, "--model", "mlp", *LEARN)
        for text in ("2:1\n2:1 9:5\n", "7 2:1\n1,2 2:1 9:5\n"):
            new = self.text_file("new.svm", text)
            first, second = self.alone(new)
            self.assertEqual((first, float(first[0])), (second, 1))
        self.assert_c_agrees(new)

    def test_texts_may_be_lines_with_commas_and_of_any_length(self):
        self.fit(self.reviews("train.tsv", 120), "--model", "lstm", "--hidden", 8, *LEARN)
        texts = ["fine film, so so", "dull film, so so", "the film was " * 9 + "so, so fine"]
        labelled = self.text_file("labelled.tsv", "".join(f"0\t{text}\n" for text in texts))
        expected = verdicts(self.predict(labelled))
        self.assertEqual([label for label, _ in expected], [1, 0, 1])
        forms = {
            "lines.txt": "".join(f"{text}\n" for text in texts),
            "column.csv": "text\n" + "".join(f'"{text}"\n' for text in texts),
            "lines.jsonl": "".join(json.dumps({"text": text}) + "\n" for text in texts),
        }
        for name, text in forms.items():
            with self.subTest(name):
                self.assertEqual(verdicts(self.predict(self.text_file(name, text))), expected)
        (self.folder / "texts").mkdir()
        for number, text in enumerate(texts):
            self.text_file(f"texts/{number}.txt", text)
        self.assertEqual(verdicts(self.predict(self.folder / "texts")), expected)
        self.assert_c_agrees(labelled)

    def test_a_comma_parts_a_label_from_its_text_only_if_it_is_one(self):
        lines = self.reviews("r.tsv", 40).read_text().replace("0\t", "neg,").replace("1\t", "pos,")
        self.fit(self.text_file("train.csv", lines), "--model", "lstm", "--hidden", 4, *LEARN)
        both = self.alone("-", input='text\n"fine, so so"\nso so\n')
        self.assertNotEqual(*both)
        self.assertEqual(self.alone("-", input="fine, so so\n"), both[:1])
        self.assertEqual(self.alone("-", input="pos,so so\n"), both[1:])

    def test_a_table_of_texts_that_was_cut_to_one_column(self):
        lines = self.reviews("r.tsv", 40).read_text().replace("0\t", "neg,").replace("1\t", "pos,")
        train = self.text_file("train.csv", f"label,Phrase\n{lines}")
        self.fit(train, "--model", "lstm", "--hidden", 4, "--steps", 2)
        self.assertEqual(
            verdicts(self.predict("-", input='Phrase\n"so so"\nfine\n')),
            verdicts(self.predict("-", input="so so\nfine\n")),
        )
        command = ("predict", "-", "--weights", self.weights)
        for text in ("label\npos\nneg\n", '"label"\r\n"pos"\r\n'):
            self.assertIn('lacks the column "Phrase"', self.refusal(1, *command, input=text))
        warnings = self.train(*command, input="pos\nneg\npos\n")["warnings"]
        self.assertIn("they name classes", warnings[0])

    def test_a_table_with_gaps_and_words_points_to_prepare_and_can_be_dumped(self):
        table = self.text_file("t.csv", "a,city,label\n1,Oslo,0\n,Bergen,1\n")
        self.assertIn("--prepare fills", self.refusal(1, "fit", table, "--model", "mlp"))
        self.call("dump", table, "--word-columns", "city", "--no-shuffle", "-o", self.folder / "d")
        words = (self.folder / "d" / "words_values_000000.npy").read_bytes()
        self.assertTrue(words.endswith(b"OsloBergen"))

    def test_a_row_of_totals_is_not_predicted(self):
        new = self.text_file("new.csv", "a,b,c\n" + "1,0,0.5\n0,2,1\n" * 3 + "3,6,4.5\n")
        self.fit(self.points("train.csv", 30), "--model", "mlp", "--steps", 2)
        self.assertIn("row of totals", self.predict(new)[6]["error"])
        self.assert_c_agrees(new)
        shutil.rmtree(self.run_folder)
        self.fit(self.points("train.csv", 30), "--prepare", "--steps", 2)
        report = self.train("predict", new, "--weights", self.weights)
        self.assertEqual(report["samples"], 6)
        self.assertIn("new.csv:8: the row is taken for totals", report["warnings"][0])

    def test_a_pipeline_file_loses_what_it_does_to_labels(self):
        train = self.points("train.csv", 60)
        stages = [
            {"stage": "files", "paths": [str(train)]},
            {"stage": "standardize", "field": "data", "mean": [5, 0, 0], "stddev": [1, 2, 3]},
            {"stage": "select", "names": ["data", "label"]},
            {"stage": "shuffle"},
            {"stage": "batch", "size": 16},
        ]
        file = self.text_file("p.json", json.dumps({"stoker_pipeline": 1, "stages": stages}))
        self.fit("--pipeline", file, "--model", "mlp", "--solver", "adam", "--epochs", 3)
        rows = self.predict(train)
        self.assertEqual(self.predict("--pipeline", file), rows)
        hits = sum(row["label"] == ("ant", "bee", "cow")[n % 3] for n, row in enumerate(rows))
        scores = self.train("eval", train, "--weights", self.weights)
        self.assertAlmostEqual(hits / 60, scores["accuracy"])
        self.assert_c_agrees(train)

    def keep_settings(self, *keys):
        """Release 1.0 wrote only these."""
        header, data = header_of(self.weights), self.weights.read_bytes()
        kept = [f"stoker.setting.{key}" for key in ("model", "class-count", "recipe", *keys)]
        header["__metadata__"] = {key: header["__metadata__"][key] for key in kept}
        text, start = json.dumps(header).encode(), 8 + struct.unpack_from("<Q", data)[0]
        self.weights.write_bytes(struct.pack("<Q", len(text)) + text + data[start:])

    def test_a_checkpoint_that_does_not_say_that_it_read_text(self):
        self.fit(self.reviews("train.tsv", 8), "--model", "lstm", "--hidden", 4, "--max-length", 9)
        expected = verdicts(self.predict("-", input="the film, so fine\n"))
        self.keep_settings("hidden", "max-length")
        self.assertEqual(verdicts(self.predict("-", input="the film, so fine\n")), expected)

    def test_a_checkpoint_that_does_not_say_how_its_table_was_read(self):
        train = self.text_file("train.csv", "a,b,label\n" + "1,0,0\n0,1,1\n" * 20)
        self.fit(train, "--model", "mlp", *LEARN)
        expected = self.alone(train)[:2]
        self.keep_settings()
        self.assertEqual(self.alone(train)[:2], expected)
        new = self.text_file("new.csv", "a,b\n1,0\n0,1\n")
        self.assertEqual(self.alone(new), expected)
        refused = self.call(self.weights, new, program="EXAMPLE_PREDICT", status=1)
        self.assertIn("does not describe its model", refused.stderr)


if __name__ == "__main__":
    tap.main()
