"""Pipeline files, plugins and warnings in pipebench."""

import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import tap
from harness import BINARIES, ProgramTest, write_npy

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/plugin.json"
PLUGIN = BINARIES.get("EXAMPLE_PLUGIN")


class PipelineTest(ProgramTest):
    def described(self, *arguments, name="p.json"):
        return self.text_file(name, self.call("describe", *arguments).stdout)

    def written(self, *stages, name="p.json"):
        text = json.dumps({"stoker_pipeline": 1, "stages": stages}, default=str)
        return self.text_file(name, text)

    def digest(self, *arguments):
        return self.json(*arguments, "--digest", "--epochs", 2, "--seed", 3)["digest"]

    def rows(self, count=10, name="rows.csv"):
        lines = "".join(f"{row},{row % 3}.5,{'ab'[row % 2]}\n" for row in range(count))
        return self.text_file(name, "x,y,label\n" + lines)

    def texts(self):
        lines = (f"{row % 2}\t{'good bad film '[: 4 + row]} wörd{row}\n" for row in range(9))
        return self.text_file("lines.tsv", "".join(lines))


class Describing(PipelineTest):
    def test_a_file_means_what_its_flags_mean(self):
        photos, stored = self.photos(7), ROOT / "tests/compat/stored/1.0"
        pixels = write_npy(self.folder / "p.npy", "|u1", (7, 6, 5, 3), bytes(range(210)) * 3)
        sparse = self.text_file("s.svm", "1 1:2 4:1\n0 2:3\n1 3:1\n0 1:1 2:2\n")
        state = self.folder / "state"
        for source, flags in [
            (photos, "--size 8 --jitter 0.2 --erase 0.5 --mixup 0.2 --cutmix 1 --cache 1M"),
            (photos, "--size 8 --recipe eval --dct-scaling --exif --dtype f16 --tail drop"),
            (photos, "--size 8 --recipe crop --pad 2 --balance --seek-index --on-bad skip"),
            (pixels, "--channel-order bgr --mean 1.1,2,3 --layout hwc --tail keep"),
            (stored / "pack", "--size 4 --cutmix 1"),
            (stored / "shard.tar.gz", "--size 4"),
            (self.texts(), "--bucket --max-length 3"),
            (self.rows(), "--shuffle-window 4"),
            (sparse, "--no-shuffle"),
        ]:
            given = [source, *flags.split(), "--batch", 3]
            file = ["--pipeline", self.described(*given)]
            for run in [], ["--shard", "1/2"]:
                with self.subTest(source=source.name, flags=flags, run=run):
                    self.assertEqual(self.digest(*file, *run), self.digest(*given, *run))
                    self.call(*given, *run, "--seed", 3, "--steps", 1, "--save-state", state)
                    rest = [*run, "--load-state", state]
                    self.assertEqual(self.digest(*file, *rest), self.digest(*given, *rest))

    def test_describe_gives_the_file_back(self):
        file = self.described(self.rows(), "--batch", 4)
        self.assertEqual(self.call("describe", "--pipeline", file).stdout, file.read_text())
        report = self.json("describe", self.rows(), "--batch", 4)
        self.assertEqual(report["pipeline"], json.loads(file.read_text()))

    def test_a_description_keeps_every_digit(self):
        flags = [self.photos(2), "--recipe", "deit"]
        text = self.call("describe", *flags).stdout
        self.assertIn("1.33333333333", text)
        self.assertEqual(self.json("describe", *flags)["pipeline"], json.loads(text))

    def test_the_reference_is_up_to_date(self):
        page = self.folder / "stages.md"
        subprocess.check_call(
            [sys.executable, ROOT / "docs/write-stages", os.environ["PIPEBENCH"], page]
        )
        self.assertTrue(
            page.read_text() == (ROOT / "docs/stages.md").read_text(),
            "docs/stages.md is stale; run docs/write-stages",
        )
        listing = self.call("stages").stdout
        for stage in self.json("stages")["stages"]:
            self.assertRegex(listing, rf"(?m)^{stage['name']}\b.*: ")
        self.assertRegex(listing, r'tail +keep\|drop\|pad, default "keep"')


class Files(PipelineTest):
    def test_flags_that_describe_data_are_refused(self):
        file = self.described(self.rows())
        for rival in ["--batch", 64], ["--label-column", "x"], ["--flip"], ["--cache", "1M"]:
            self.assertIn(rival[0], self.call("--pipeline", file, *rival, status=2).stderr)
        self.assertIn("SOURCE", self.call("--pipeline", file, self.rows(), status=2).stderr)
        sharded = self.described(self.rows(), "--shard", "0/2")
        self.assertIn("twice", self.call("--pipeline", sharded, "--shard", "0/2", status=2).stderr)

    def test_a_mistake_has_its_place(self):
        source = {"stage": "files", "paths": self.rows()}
        for stages, words in [
            ([source, {"stage": "shuffle"}, {"stage": "batch", "sise": 2}], r'stage 3.*"size"'),
            ([source, {"stage": "shufle"}], r'stage 2.*"shuffle"'),
            ([source, 7], "stage 2.*an object"),
            ([{"stage": "batch", "size": 2}], "stage 1.*starts with a source"),
            ([source, {"stage": "batch", "size": 2, "tail": "dorp"}], r'"drop"'),
            ([source], "no batch stage"),
            ([], "list of stages"),
        ]:
            result = self.call("--pipeline", self.written(*stages), status=1)
            self.assertRegex(result.stderr, f"p.json.*{words}")
        for text, words in [
            ("{", "line 1"),
            ('{"stoker_pipeline": 2}', "later"),
            ("\0", "no pipe"),
        ]:
            file = self.text_file("p.json", text)
            self.assertIn(words, self.call("--pipeline", file, status=1).stderr)
        self.assertIn("absent.json", self.call("--pipeline", "absent.json", status=1).stderr)

    def test_its_ending_gives_defaults(self):
        file = self.written(
            {"stage": "files", "paths": self.rows()},
            {"stage": "batch", "size": 5},
            {"stage": "repeat", "epochs": 3},
            {"stage": "prefetch", "batches": 7},
        )
        report = self.json("--pipeline", file)
        self.assertEqual((report["batches"], report["prefetch"]), (6, 7))
        report = self.json("--pipeline", file, "--epochs", 1, "--prefetch", 2)
        self.assertEqual((report["batches"], report["prefetch"]), (2, 2))
        self.assertEqual(self.json("check", "--pipeline", file)["samples"], 10)

    def test_every_command_takes_one(self):
        photos = self.photos(4)
        given = [photos, "--size", 8, "--batch", 4]
        file = ["--pipeline", self.described(*given)]
        self.assertEqual(self.dump(*file), self.dump(*given))
        self.call("peek", *given, "-o", self.folder / "a.png")
        self.call("peek", *file, "-o", self.folder / "b.png")
        self.assertEqual((self.folder / "a.png").read_bytes(), (self.folder / "b.png").read_bytes())
        self.json("tune", *file, "--steps", 2)
        self.text_file("photos/cat/bad.jpg", "not a picture")
        self.assertEqual(self.json("check", *file, status=1), self.json("check", photos, status=1))

    def joined(self, first, second):
        """A file for each way in which a pipeline can have `second` as a further source."""
        first, second = ([{"stage": "files", "paths": path}] for path in (first, second))
        aside = [{"stage": "select", "names": []}]
        for stages in [
            [*first, {"stage": "concat", "second": second}],
            [{"stage": "mix", "datasets": [first, second], "weights": [1, 1]}],
            [*first, {"stage": "zip", "second": second + aside}],
            [
                *first,
                {
                    "stage": "zip",
                    "second": [*first, *aside, {"stage": "zip", "second": second + aside}],
                },
            ],
        ]:
            yield self.written(*stages, {"stage": "batch", "size": 4})

    def test_no_output_replaces_a_file_of_any_source(self):
        first = write_npy(self.folder / "first.npy", "<f4", (2,), struct.pack("<2f", 1, 2))
        self.call("dump", first, "-o", self.folder / "out")
        for file in self.joined(first, self.folder / "out/data_{000000..000000}.npy"):
            result = self.call("dump", "--pipeline", file, "-o", self.folder / "out", status=2)
            self.assertIn("which this run reads", result.stderr)

    def test_no_output_replaces_a_sample_of_any_source(self):
        photos = self.photos(2)
        others = shutil.copytree(photos, self.folder / "others")
        victim = next(others.glob("cat/*"))
        victim.write_bytes(b"")
        for file in self.joined(photos, others):
            for command in "describe", "check":
                result = self.call(command, "--pipeline", file, "--save-classes", victim, status=2)
                self.assertIn("which this run reads", result.stderr)
                self.assertEqual(victim.read_bytes(), b"")

    def test_no_output_replaces_the_file_or_a_plugin(self):
        file = self.described(self.rows())
        plugin = shutil.copy(PLUGIN, self.folder)
        for victim in file, Path(plugin):
            before = victim.read_bytes()
            for flag in "--seek-file", "--save-state":
                self.call("--pipeline", file, "--plugin", plugin, flag, victim, status=2)
            self.assertEqual(victim.read_bytes(), before)


class Plugins(PipelineTest):
    def test_the_example(self):
        given = ["--plugin", PLUGIN, "--pipeline", EXAMPLE, "--device", "cpu"]
        result = self.call(*given, "--epochs", 2, "--json")
        report = json.loads(result.stdout)
        self.assertEqual(report["samples"], 2000)
        self.assertIn("shake", [stage["name"] for stage in report["stages"]])
        self.assertRegex(result.stderr, r"after 40 steps, the weights are \d.* and -\d")
        self.assertIn("steps", self.call("tune", *given, "--steps", 3).stderr)
        self.assertNotIn("weights", self.call(*given, "--steps", 1, "--step-ms", 1).stderr)
        self.assertEqual(
            json.loads(self.call("describe", *given).stdout), json.loads(EXAMPLE.read_text())
        )
        listed = self.json("stages", "--plugin", PLUGIN, "--plugin", PLUGIN)["stages"]
        self.assertEqual([stage["name"] for stage in listed[:3]], ["points", "shake", "files"])

    def test_failures(self):
        copy = shutil.copy(PLUGIN, self.folder / "copy.so")
        for arguments, words in [
            (["--pipeline", EXAMPLE], 'no stage "points"'),
            (["--pipeline", EXAMPLE], "needs --plugin"),
            ([EXAMPLE], "give it with --pipeline"),
            (["--plugin", "absent.so"], "absent.so: No such file"),
            (["--plugin", EXAMPLE], "cannot load the plugin"),
            (["--plugin", BINARIES["EXAMPLE_NO_PLUGIN"]], "exports no stk_plugin_v1"),
            (["--plugin", PLUGIN, "--plugin", copy], 'copy.so: there is a stage "points" already'),
            (["--plugin", PLUGIN, self.texts()], "the step gave"),
        ]:
            self.assertIn(words, self.call(*arguments, status=1).stderr)


class Warnings(PipelineTest):
    def test_every_command_lists_them(self):
        photos = self.photos(2)
        for command in [
            ["run", "--steps", 1],
            ["tune", "--steps", 2],
            ["dump", "-o", self.folder / "dump"],
            ["peek", "-o", self.folder / "sheet.png"],
            ["describe"],
        ]:
            result = self.call(*command, photos, "--size", 8, "--pad", 1, "--json")
            report = json.loads(result.stdout)
            self.assertIn("the train recipe has no use for --pad here", report["warnings"])
            self.assertEqual(result.stderr.count("no use for --pad"), 1)
            self.assertNotIn("--pad", str(report["notes"]))
        for command in ["stages"], ["check", photos], ["pack", photos, "-o", self.folder / "db"]:
            self.assertEqual(self.json(*command)["warnings"], [])

    def test_a_flag_gets_one_only_where_it_does_nothing(self):
        photos, texts = self.photos(2), self.texts()
        pixels = write_npy(self.folder / "p.npy", "|u1", (2, 6, 5, 3), bytes(180))
        for source, used, unused in [
            (photos, "--size 8 --exif --dct-scaling --std 2 --mixup 1", "--channel-order bgr"),
            (photos, "--recipe eval --size 8 --dct-scaling --flip --erase 1", "--pad 1"),
            (photos, "--recipe crop --size 8 --pad 1 --dtype u8", "--mean 3 --dct-scaling"),
            (photos, "--recipe plain --exif --no-flip", "--size 8 --layout hwc --jitter 0.1"),
            (pixels, "--channel-order bgr", "--exif --bucket --vocab-size 9"),
            (texts, "--bucket --max-length 3 --vocab-size 9", "--dtype f16 --flip"),
        ]:
            warnings = self.json("describe", source, *used.split(), *unused.split())["warnings"]
            self.assertEqual(
                [warning.split()[-2] for warning in warnings],
                [word for word in unused.split() if word.startswith("--")],
            )

    def test_those_of_a_chain_and_of_samples(self):
        photos = self.photos(2)
        self.text_file("photos/cat/\x1b[2J.jpg", "not a picture")
        result = self.call(photos, "--size", 8, "--on-bad", "skip", "--epochs", 2, "--json")
        (warning,) = json.loads(result.stdout)["warnings"]
        self.assertIn("\x1b[2J.jpg", warning)
        self.assertIn(r"\x1b[2J.jpg", result.stderr)
        pixels = write_npy(self.folder / "p.npy", "|u1", (2, 6, 5, 3), bytes(180))
        source = {"stage": "files", "paths": pixels}
        second = [source, {"stage": "rename", "field": "image", "to": "depth"}]
        file = self.written(
            source,
            {"stage": "zip", "second": second},
            {"stage": "random_flip"},
            {"stage": "random_flip", "field": "depth"},
            {"stage": "batch", "size": 2},
        )
        (warning,) = self.json("--pipeline", file, "--steps", 1)["warnings"]
        self.assertIn("will not line up", warning)


class Training(PipelineTest):
    def setUp(self):
        super().setUp()
        if "STOKER_TRAIN" not in os.environ:
            self.skipTest("this build has no training engine")

    def train(self, *arguments, **options):
        return self.json(
            *arguments, "--device", "cpu", "--threads", 1, program="STOKER_TRAIN", **options
        )

    def refusal(self, *arguments):
        return self.call(*arguments, program="STOKER_TRAIN", status=2).stderr

    def test_a_file_trains_and_scores_as_its_flags_do(self):
        photos = self.photos(6)
        dogs = self.folder / "dogs"
        shutil.copytree(photos / "dog", dogs / "dog")
        for index, (model, valid, given) in enumerate(
            [
                ("mlp", dogs, [photos, "--size", 8, "--jitter", 0.4, "--erase", 1, "--mixup", 1]),
                ("mlp", dogs, [photos, "--size", 8, "--recipe", "crop", "--flip", "--balance"]),
                ("lstm", self.text_file("v.tsv", "1\tbad new film\n"), [self.texts(), "--bucket"]),
            ]
        ):
            given += ["--batch", 4]
            file = ["--pipeline", self.described(*given)]
            scored = ["--valid-pipeline", self.described(valid, *given[1:], name="v.json")]
            runs = [self.folder / f"{name}{index}" for name in "abc"]
            fit = ["fit", "--model", model, "--hidden", 4, "--epochs", 2, "--checkpoint"]
            expected = self.train(*fit, runs[0], *given, "--valid", valid)
            # The flags' checkpoint is one that the file goes on from.
            self.train(*fit, runs[1], *given, "--steps", 1)
            for report in (
                self.train(*fit, runs[1], *file, "--valid", valid, "--resume"),
                self.train(*fit, runs[2], *file, *scored),
            ):
                for key in "weights_digest", "valid_loss", "valid_samples":
                    self.assertEqual(report[key], expected[key], (given, key))
            for run in runs:
                for source in [valid], ["--pipeline", scored[1]]:
                    loss = self.train("eval", *source, "--weights", run)["loss"]
                    self.assertAlmostEqual(loss, expected["valid_loss"], 5, (given, run, source))
        self.assertIn("--size", self.refusal("eval", valid, "--weights", runs[1], "--size", 9))

    def test_augmentation_is_left_out_of_scoring_and_can_be_drawn(self):
        photos = self.photos(6)
        start = [
            {"stage": "files", "paths": photos},
            {"stage": "decode_image"},
            {"stage": "resize", "height": 8, "width": 8},
            {"stage": "solarize", "threshold": 99},
        ]
        changes = [
            {"stage": "timm_rand_augment"},
            {"stage": "gaussian_blur"},
            {"stage": "adjust_contrast", "factor": [0, 0.5]},
            {"stage": "invert"},
            {"stage": "grayscale"},
            {"stage": "with_probability", "probability": 0.9},
            {"stage": "one_of", "count": 2},
        ]
        normalize = {"stage": "normalize", "stddev": [255, 255, 255]}
        batch = {"stage": "batch", "size": 4}
        order = [{"stage": "shuffle"}, {"stage": "repeat_augment"}, batch, {"stage": "timm_mixup"}]
        erase = {"stage": "random_erase", "fill": "noise"}
        file = ["--pipeline", self.written(*start, *changes, normalize, erase, *order)]
        plain = self.written(*start, normalize, batch, name="plain.json")
        fit = ["fit", "--model", "mlp", "--hidden", 4, *file]
        derived = self.train(*fit, "--valid", photos)["valid_loss"]
        self.assertEqual(derived, self.train(*fit, "--valid-pipeline", plain)["valid_loss"])
        self.json("peek", *file, "-o", self.folder / "sheet.png")
        self.assertTrue((self.folder / "sheet.png").exists())

    def test_scoring_keeps_the_pixels_that_training_saw(self):
        photos = self.photos(6)
        source = {"stage": "files", "paths": photos}
        pixels = {"channels": 1, "depth": 16}
        size = {"height": 8, "width": 8}
        crop = {"stage": "decode_random_crop", "filter": "nearest", **size, **pixels}
        centred = [
            {"stage": "decode_image", **pixels},
            {"stage": "resize_shorter", "side": 9, "filter": "nearest"},
            {"stage": "center_crop", **size},
        ]
        box = {"stage": "letterbox", "height": 8, "width": 16}
        end = [{"stage": "normalize", "stddev": [65535]}, {"stage": "batch", "size": 4}]
        file = self.written(source, crop, {**box, "pad_at": "random"}, *end)
        plain = self.written(source, *centred, box, *end, name="plain.json")
        fit = ["fit", "--model", "mlp", "--hidden", 4, "--pipeline", file]
        derived = self.train(*fit, "--valid", photos)["valid_loss"]
        self.assertEqual(derived, self.train(*fit, "--valid-pipeline", plain)["valid_loss"])

    def test_a_split_is_scored_on_its_own_part(self):
        def part(name, begin, end):
            source = {"stage": "files", "paths": self.rows(20)}
            split = {"stage": "random_split", "begin": begin, "end": end}
            return self.written(source, split, {"stage": "batch", "size": 4}, name=name)

        fit = ["fit", "--model", "mlp", "--pipeline", part("t.json", 0, 0.75)]
        report = self.train(*fit, "--valid-pipeline", part("v.json", 0.75, 1))
        self.assertEqual((report["samples"], report["valid_samples"]), (15, 5))
        self.assertEqual(self.train(*fit, "--valid", self.rows(8, "v.csv"))["valid_samples"], 8)

    def test_a_plugin_is_not_assumed_to_leave_samples_alone(self):
        given = ["--plugin", PLUGIN, "--pipeline", EXAMPLE, "--model", "mlp"]
        self.assertIn("--valid-pipeline", self.refusal("fit", *given, "--valid", self.rows()))
        still = self.written({"stage": "points", "count": 99}, {"stage": "batch", "size": 9})
        run = self.folder / "run"
        fit = self.train("fit", *given, "--valid-pipeline", still, "--checkpoint", run)
        self.assertGreater(fit["valid_accuracy"], 0.8)
        scores = self.train("eval", "--plugin", PLUGIN, "--pipeline", still, "--weights", run)
        self.assertEqual((scores["accuracy"], scores["warnings"]), (fit["valid_accuracy"], []))
        timed = self.train("time", *given, "--steps", 1)
        self.assertEqual((timed["batch"], timed["parameters"]), (50, fit["parameters"]))
        self.assertEqual(timed["warnings"], [])


if __name__ == "__main__":
    tap.main()
