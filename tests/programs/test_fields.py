"""--field and --encoding, in both programs."""

import io
import json
import os
import tarfile

import tap
from harness import ProgramTest, grey_png


def flags(*fields):
    return [word for field in fields for word in ("--field", field)]


class Fields(ProgramTest):
    def tar(self, name, members):
        with tarfile.open(self.folder / name, "w") as archive:
            for member, content in members.items():
                info = tarfile.TarInfo(member)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
        return self.folder / name

    def passengers(self):
        rows = [
            f'{row},"Lee, {row}",{row % 2 * 2 - 1},0.5,{("no", "yes")[row % 2]}'
            for row in range(16)
        ]
        return self.text_file("titanic.csv", "\n".join(["Id,Name,Age,Fare,Survived", *rows]))

    def every_command(self, source, *named, draws=True):
        """Gives the dump, which the pipeline file must give too."""
        shaped = [source, *named, "--no-shuffle", *(["--size", 8] if draws else [])]
        self.assertEqual(self.json("run", *shaped, "--steps", 1)["warnings"], [])
        self.call("check", source, *named)
        self.call("peek", *shaped, "-o", self.folder / "sheet.png", status=int(not draws))
        file = self.text_file("pipeline.json", self.call("describe", *shaped).stdout)
        dump = self.dump(*shaped)
        self.assertEqual(self.dump("--pipeline", file), dump)
        return dump

    def test_images_with_captions(self):
        for shard, photo in enumerate(sorted(self.photos(2).glob("*/*"))):
            members = {"jpg": photo.read_bytes(), "txt": (b" a cat", "é\n".encode())[shard]}
            members["json"] = json.dumps({"score": shard + 0.5}).encode()
            self.tar(f"clip-00{shard}.tar", {f"k.{key}": data for key, data in members.items()})
        dump = self.every_command(
            self.folder / "clip-{000..001}.tar",
            *flags("image=jpg", "caption=txt", "score=json.score:f32"),
        )
        self.assertEqual(
            set(dump), {"image", "caption_values", "caption_offsets", "score", "index"}
        )
        self.assertEqual(dump["image"][0][0], (2, 3, 8, 8))
        self.assertEqual(bytes(dump["caption_values"][0][1]).decode(), " a caté\n")
        self.assertEqual(dump["caption_offsets"][0][1], [0, 6, 9])
        self.assertEqual(dump["score"], [((2,), [0.5, 1.5])])

    def test_images_with_several_targets(self):
        self.photos(2)
        rows = "path,healthy,rust,scab\nphotos/cat/000.jpg,0,1,1\nphotos/dog/001.jpg,1,0,0\n"
        dump = self.every_command(
            self.text_file("train.csv", rows), *flags("image=path", "target=healthy..scab:f32")
        )
        self.assertEqual(set(dump), {"image", "target", "index"})
        self.assertEqual(dump["target"], [((2, 3), [0, 1, 1, 1, 0, 0])])
        named = flags("image=path", "sick=rust")
        report = self.json("pack", self.folder / "train.csv", *named, "-o", self.folder / "lmdb")
        self.assertIn('"sick" is left out', report["warnings"][0])

    def test_some_columns_of_a_table(self):
        dump = self.every_command(
            self.passengers(), *flags("data=Age,Fare:f32", "label=Survived"), draws=False
        )
        self.assertEqual(dump["data"], [((16, 2), [-1, 0.5, 1, 0.5] * 8)])
        self.assertEqual(dump["label"], [((16,), [0, 1] * 8)])

    def test_a_mask_is_decoded_to_its_indices(self):
        self.need_png()
        members = {"a.png": grey_png([[200] * 3] * 2), "a.seg.png": grey_png([[7] * 3] * 2)}
        source = [self.tar("masks.tar", members), *flags("image=png", "parts=seg.png:mask")]
        dump = self.dump(*source, "--recipe", "crop", "--size", 2)
        self.assertEqual(dump["parts"], [((1, 2, 2), [7] * 4)])
        self.assertEqual(self.dump(*source, "--recipe", "plain")["parts"], [((1, 2, 3), [7] * 6)])
        self.tar("masks.tar", members | {"a.seg.png": b"not a picture"})
        self.assertIn("a.", self.call("check", *source, status=1).stdout)

    def test_an_encoding_is_named(self):
        path = self.folder / "old.csv"
        path.write_bytes("name,n\ncafé,1\n".encode("cp1252"))
        source = [path, *flags("name=name:text")]
        self.assertIn("encoding", self.call("check", *source, status=1).stdout)
        dump = self.dump(*source, "--encoding", "cp1252")
        self.assertEqual(bytes(dump["name_values"][0][1]).decode(), "café")

    def test_an_unknown_key_lists_those_there_are(self):
        message = self.call(self.passengers(), *flags("data=Height"), status=1).stderr
        self.assertRegex(message, 'field "data".*Height.*Age.*Fare')

    def test_a_checkpoint_remembers_the_fields(self):
        if "STOKER_TRAIN" not in os.environ:
            self.skipTest("this build has no training engine")
        moved = self.text_file("moved.csv", "Survived,Fare,Age\nyes,0.5,1\nyes,0.5,1\nno,0.5,-1\n")
        run = self.folder / "run"
        train = {"program": "STOKER_TRAIN"}
        fit = ["fit", self.passengers(), "--model", "mlp", "--device", "cpu", "--lr", 0.1]
        fit += [*flags("data=Age,Fare:f32", "label=Survived"), "--checkpoint", run]
        self.call(*fit, "--epochs", 20, "--valid", moved, **train)
        self.call(*fit, "--epochs", 40, "--resume", **train)
        scores = self.json("eval", moved, "--weights", run, "--device", "cpu", **train)
        self.assertEqual((scores["samples"], scores["accuracy"]), (3, 1))


if __name__ == "__main__":
    tap.main()
