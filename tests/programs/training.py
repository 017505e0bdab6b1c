"""What the tests of stoker-train share."""

import json
import random
import struct

from harness import ProgramTest, write_stripes


def header_of(path):
    data = path.read_bytes()
    return json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])


class TrainTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.run_folder = self.folder / "run"
        self.weights = self.run_folder / "model.safetensors"

    def train(self, *arguments, **options):
        return self.json(*arguments, program="STOKER_TRAIN", **options)

    def refusal(self, status, *arguments, **options):
        result = self.call(*arguments, "--json", status=status, program="STOKER_TRAIN", **options)
        self.assertEqual(result.stdout, "")
        return result.stderr

    def points(self, name, count, classes=("ant", "bee", "cow")):
        """A table in which the class is the column that is largest."""
        draw = random.Random(name)
        lines = ["a,b,c,label"]
        for kind in (classes[row % len(classes)] for row in range(count)):
            centre = [kind == each for each in ("ant", "bee", "cow")]
            lines.append(",".join([*(f"{draw.gauss(at, 0.15):.3f}" for at in centre), kind]))
        return self.text_file(name, "\n".join(lines) + "\n")

    def mlp(self, count=90):
        return ["fit", self.points("train.csv", count), "--model", "mlp", "--hidden", 16]

    def reviews(self, name, count, longest=5):
        draw = random.Random(name)
        lines = []
        for row in range(count):
            words = draw.choices(["the", "film", "was", "so"], k=draw.randint(1, longest))
            words.insert(draw.randint(0, len(words)), ("dull", "fine")[row % 2])
            lines.append(f"{row % 2}\t{' '.join(words)}\n")
        return self.text_file(name, "".join(lines))

    def stripes(self, name, count):
        return write_stripes(self.folder, name, count)
