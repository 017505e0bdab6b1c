"""Runs the commands for well-known data sets in docs/formats.md, on small copies of their layouts.

Each row of that table needs a function here, which makes the files and returns the labels."""

import re
import subprocess
from pathlib import Path

import tap
from harness import ProgramTest, read_npy, tar_of, tfrecord_of

PAGE = Path(__file__).parents[2] / "docs/formats.md"
COPIES = {}
SYNSETS = ["n00000010", "n00000020", "n00000030"]
SIX = range(6)
THREE_CLASSES = [index % 3 for index in SIX]


def copy_of(name):
    def register(function):
        COPIES[name] = function
        return function

    return register


def documented_commands():
    section = PAGE.read_text().split("## Well-known data sets")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (.+?) \| `(.+)` \|$", section, re.MULTILINE)
    return {name: command.replace("\\|", "|") for name, command in rows}


class Copy:
    def __init__(self, folder, photo):
        self.folder = folder
        self.photo = photo

    def put(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)

    def lines(self, name, lines, end="\n"):
        self.put(name, "".join(line + end for line in lines).encode())

    def images(self, folder, names):
        for name in names:
            self.put(f"{folder}/{name}", self.photo)


def class_tars(copy):
    for synset in SYNSETS:
        yield f"{synset}.tar", tar_of((f"{synset}_{i}.JPEG", copy.photo) for i in (7, 10))


@copy_of("ImageNet, training, not unpacked")
def imagenet_download(copy):
    copy.put("ILSVRC2012_img_train.tar", tar_of(class_tars(copy)))
    return [0, 0, 1, 1, 2, 2]


@copy_of("ImageNet, training, as a tar for each class")
def imagenet_class_tars(copy):
    for name, content in class_tars(copy):
        copy.put(name, content)
    return [0, 0, 1, 1, 2, 2]


@copy_of("Tiny-ImageNet, training")
def tiny_training(copy):
    for synset in SYNSETS:
        copy.images(f"train/{synset}/images", [f"{synset}_{i}.JPEG" for i in range(2)])
        copy.lines(f"train/{synset}/{synset}_boxes.txt", [f"{synset}_0.JPEG\t0\t9\t63\t58"])
    return [0, 0, 1, 1, 2, 2]


@copy_of("Tiny-ImageNet, validation")
def tiny_validation(copy):
    copy.images("val/images", [f"val_{i}.JPEG" for i in SIX])
    rows = [f"val_{i}.JPEG\t{SYNSETS[i % 3]}\t{i % 2}\t{i}\t{40 + i}\t63" for i in SIX]
    copy.lines("val/val_annotations.txt", rows)
    return THREE_CLASSES


@copy_of("img2dataset's WebDataset shards, with a saved column `label`")
def img2dataset(copy):
    for shard in range(2):
        members = []
        for number in range(3):
            key = f"{shard:05}{number:04}"
            members += [(f"{key}.jpg", copy.photo), (f"{key}.txt", b"a photo")]
            members += [(f"{key}.json", b'{"label": %d, "error_message": null}' % number)]
        copy.put(f"{shard:05}.tar", tar_of(members))
        copy.put(f"{shard:05}.parquet", b"PAR1\x15" + bytes(20))
        copy.put(f"{shard:05}_stats.json", b"{}")
    return THREE_CLASSES


@copy_of("TFDS, such as its Beans")
def tfds(copy):
    rows = [{"image": copy.photo, "label": label} for label in range(3)]
    for split, shard in (("train", 0), ("train", 1), ("test", 0)):
        copy.put(f"beans-{split}.tfrecord-{shard:05}-of-00002", tfrecord_of(rows))
    copy.lines("label.labels.txt", ["angular_leaf_spot", "bean_rust", "healthy"])
    return THREE_CLASSES


@copy_of("Places365, training")
def places_training(copy):
    scenes = ["a/airfield", "a/apartment_building/outdoor", "b/beach"]
    names = [f"/{scenes[index // 2]}/{index:08}.jpg" for index in SIX]
    copy.images("data_256", names)
    copy.lines("places365_train_standard.txt", [f"{names[i]} {i // 2}" for i in SIX])
    return [0, 0, 1, 1, 2, 2]


@copy_of("Places365, validation")
def places_validation(copy):
    names = [f"Places365_val_{index:08}.jpg" for index in SIX]
    labels = [165, 358, 93, 0, 289, 1]
    copy.images("val_256", names)
    copy.lines("places365_val.txt", [f"{names[i]} {labels[i]}" for i in SIX])
    return labels


@copy_of("CUB-200-2011, all images")
def birds(copy):
    kinds = ["001.Albatross", "002.Auklet", "003.Blackbird"]
    names = [f"{kinds[index // 2]}/Bird_{index:04}.jpg" for index in SIX]
    copy.images("images", names)
    copy.lines("images.txt", [f"{i + 1} {names[i]}" for i in SIX])
    copy.lines("image_class_labels.txt", [f"{i + 1} {i // 2 + 1}" for i in SIX])
    copy.lines("train_test_split.txt", [f"{i + 1} {int(i not in (0, 3))}" for i in SIX])
    return [0, 0, 1, 1, 2, 2]


@copy_of("CUB-200-2011, training")
def birds_training(copy):
    birds(copy)
    return [0, 1, 2, 2]


@copy_of("CelebA, all attributes")
def faces(copy):
    names = [f"{index + 1:06}.jpg" for index in SIX]
    values = [[1 if index >> bit & 1 else -1 for bit in range(3)] for index in SIX]
    rows = [names[i] + "".join(f" {value:2}" for value in values[i]) for i in SIX]
    copy.images("img_align_celeba", names)
    copy.lines("list_attr_celeba.txt", ["6", "5_o_Clock_Shadow Smiling Young ", *rows], "\r\n")
    return [value for row in values for value in row]


@copy_of("CelebA, one attribute")
def smiles(copy):
    faces(copy)
    return [0, 0, 1, 1, 0, 0]


@copy_of("Kaggle's Dog Breed Identification")
def dogs(copy):
    ids = [f"00{index}bec180eb18c7604dcecc8fe0dba07" for index in SIX]
    breeds = ["dingo", "pekinese", "boston_bull"]
    copy.images("train", [f"{name}.jpg" for name in ids])
    copy.lines("labels.csv", ["id,breed"] + [f"{ids[i]},{breeds[i % 3]}" for i in SIX])
    return [1, 2, 0, 1, 2, 0]


@copy_of("Kaggle's Plant Pathology 2020")
def leaves(copy):
    rows = [f"Train_{i}" + "".join(f",{int(i % 4 == hot)}" for hot in range(4)) for i in SIX]
    copy.images("images", [f"Train_{index}.jpg" for index in SIX])
    copy.lines("train.csv", ["image_id,healthy,multiple_diseases,rust,scab", *rows])
    return [0, 1, 2, 3, 0, 1]


@copy_of("Kaggle's Digit Recognizer")
def digits(copy):
    header = "label" + "".join(f",pixel{place}" for place in range(784))
    rows = [f"{i % 3}" + "".join(f",{i * place % 256}" for place in range(784)) for i in SIX]
    copy.lines("train.csv", [header, *rows])
    return THREE_CLASSES


@copy_of("Kaggle's FER2013")
def emotions(copy):
    pixels = [" ".join(str((index + place) % 256) for place in range(2304)) for index in SIX]
    rows = [f"{i % 3},{pixels[i]},{'Training' if i < 4 else 'PublicTest'}" for i in SIX]
    copy.lines("fer2013.csv", ["emotion,pixels,Usage", *rows])
    return THREE_CLASSES


@copy_of("Kaggle's Titanic")
def passengers(copy):
    header = "PassengerId,Survived,Pclass,Name,Sex,Age,SibSp,Parch,Ticket,Fare,Cabin,Embarked"
    rows = [f'{i + 1},{i % 2},3,"Doe, Mr. {i}",male,,1,0,A/5 {i},7.25,,S' for i in SIX]
    copy.lines("train.csv", [header, *rows])
    return [0, 1, 0, 1, 0, 1]


class DataSets(ProgramTest):
    def test_each_row_has_a_copy(self):
        self.assertEqual(sorted(documented_commands()), sorted(COPIES))

    def test_each_command_gives_the_labels_and_no_warning(self):
        photo = next(self.photos(2).glob("dog/*")).read_bytes()
        for number, (name, command) in enumerate(documented_commands().items()):
            with self.subTest(name):
                folder = self.folder / str(number)
                expected = COPIES[name](Copy(folder, photo))
                output = self.folder / f"dump{number}"
                for verb in ("check", f"dump --no-shuffle -o '{output}'"):
                    line = command.replace("pipebench check", f'"$PIPEBENCH" {verb} --strict')
                    result = subprocess.run(
                        line, shell=True, cwd=folder, capture_output=True, check=False
                    )
                    self.assertEqual((result.returncode, result.stderr), (0, b""))
                self.assertEqual(read_npy(output / "label_000000.npy")[1], expected)


if __name__ == "__main__":
    tap.main()
