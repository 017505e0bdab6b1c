"""The recipes deit, dino, segment and detect, the flags of images, and what peek draws."""

import json
import os
import struct
import zlib

import tap
from harness import ProgramTest, grey_png

WIDTH, HEIGHT, COUNT = 60, 40, 6
LABEL, IGNORED, BRIGHT = 7, 255, 200
GAP = 4


def rectangle(box, value, width=WIDTH, height=HEIGHT):
    left, top, across, down = box
    return grey_png(
        [
            [value * (0 <= x - left < across and 0 <= y - top < down) for x in range(width)]
            for y in range(height)
        ]
    )


def box_of(number):
    return [4 + 3 * number, 6 + number, 24, 20]


def read_sheet(path):
    """Rows of RGB triples."""
    data = path.read_bytes()
    stride = 1 + 3 * struct.unpack_from(">I", data, 16)[0]
    pixels = zlib.decompress(data[41:])
    return [
        list(struct.iter_unpack("BBB", pixels[start + 1 : start + stride]))
        for start in range(0, len(pixels), stride)
    ]


class RecipeTest(ProgramTest):
    def annotate(self, paths, sizes):
        """Arguments for the images with masks, and with boxes."""
        masks = self.folder / "masks"
        masks.mkdir()
        images, objects = [], []
        for number, (path, size) in enumerate(zip(paths, sizes, strict=True)):
            (masks / f"{path.stem}.png").write_bytes(rectangle(box_of(number), LABEL, *size))
            images.append({"id": number, "file_name": str(path.relative_to(self.folder))})
            objects.append({"image_id": number, "category_id": LABEL, "bbox": box_of(number)})
        whole = {"images": images, "annotations": objects, "categories": [{"id": LABEL}]}
        coco = self.text_file("objects.json", json.dumps(whole))
        return [paths[0].parents[1], "--masks", masks], [coco]

    def rectangles(self):
        """Each image is black, but for its one object."""
        paths = [self.folder / f"images/all/{number}.png" for number in range(COUNT)]
        paths[0].parent.mkdir(parents=True)
        for number, path in enumerate(paths):
            path.write_bytes(rectangle(box_of(number), BRIGHT))
        return self.annotate(paths, [(WIDTH, HEIGHT)] * COUNT)

    def recipes(self):
        """Arguments for each, on JPEGs."""
        photos = self.photos(COUNT)
        paths = sorted(photos.glob("*/*"), key=lambda path: path.name)
        sizes = [(50 + number % 5, 40 + number % 7) for number in range(1, COUNT + 1)]
        masked, boxed = self.annotate(paths, sizes)
        sources = {"deit": [photos], "dino": [photos], "segment": masked, "detect": boxed}
        sources |= {"train": masked, "eval": boxed}
        return {
            name: [*source, "--recipe", name, "--size", 28, "--batch", 4]
            for name, source in sources.items()
        }

    def stages(self, *arguments):
        stages = json.loads(self.call("describe", *arguments).stdout)["stages"]
        return {stage["stage"]: stage for stage in stages}

    def refusal(self, *arguments, **options):
        return self.call(*arguments, status=2, **options).stderr


class Guarantees(RecipeTest):
    def test_threads_caches_and_a_described_file_change_no_byte(self):
        self.need_png()
        run = ["--digest", "--epochs", 3, "--seed", 5]
        for name, recipe in self.recipes().items():
            with self.subTest(name):
                wanted = self.json(*recipe, *run, "--threads", 1)["digest"]
                cached = self.json(*recipe, *run, "--threads", 2, "--cache", "8M")
                self.assertGreater(cached["cache_hits"], 0)
                sought = self.json(*recipe, *run, "--threads", 5, "--seek-index")
                self.assertGreater(sought["seek_hits"], 0)
                file = self.text_file("p.json", self.call("describe", *recipe).stdout)
                for result in (cached, sought, self.json("--pipeline", file, *run)):
                    self.assertEqual(result["digest"], wanted)

    def test_a_resumed_run_goes_on_with_the_same_batches(self):
        self.need_png()
        for name, recipe in self.recipes().items():
            with self.subTest(name):
                state, run = self.folder / f"{name}.state", [*recipe, "--dtype", "u8"]
                whole = self.dump(*run, "--epochs", 3)
                first = self.dump(*run, "--epochs", 3, "--steps", 3, "--save-state", state)
                rest = self.dump(*run, "--epochs", 3, "--load-state", state, "--threads", 3)
                self.assertEqual({field: first[field] + rest[field] for field in first}, whole)


class Meaning(RecipeTest):
    BYTES = ("--dtype", "u8", "--size", 32, "--epochs", 4, "--filter", "nearest")

    def test_a_mask_stays_on_its_image(self):
        self.need_png()
        masked, _ = self.rectangles()
        for recipe in ("train", "eval", "segment"):
            dump = self.dump(*masked, "--recipe", recipe, *self.BYTES, "--layout", "hwc")
            seen = set()
            for (_, image), (shape, mask) in zip(dump["image"], dump["mask"], strict=True):
                self.assertEqual(shape, (COUNT, 32, 32))
                seen |= set(zip(image[::3], mask, strict=True))
            padding = {(0, IGNORED)} if recipe == "segment" else set()
            self.assertEqual(seen, {(0, 0), (BRIGHT, LABEL)} | padding)

    def test_a_box_stays_on_its_object(self):
        self.need_png()
        _, boxed = self.rectangles()
        dump = self.dump(*boxed, "--recipe", "detect", *self.BYTES, "--batch", 1)
        compared = 0
        for number, (_, image) in enumerate(dump["image"]):
            box, labels = dump["boxes_values"][number][1], dump["labels_values"][number][1]
            self.assertEqual(dump["boxes_offsets"][number][1], [0, len(labels)])
            places = [divmod(at, 32) for at, value in enumerate(image[: 32 * 32]) if value]
            if places:
                ys, xs = zip(*places, strict=True)
                found = [min(xs), min(ys), max(xs) + 1, max(ys) + 1]
                for side, wanted in zip(box, found, strict=True):
                    self.assertAlmostEqual(side, wanted, delta=0.51)
                self.assertEqual(labels, [LABEL])
                compared += 1
        self.assertGreater(compared, 2 * COUNT)

    def test_plain_pads_a_mask_with_the_ignored_index_and_gives_the_true_sizes(self):
        self.need_png()
        masked = self.recipes()["segment"][:3]
        dump = self.dump(*masked, "--recipe", "plain", "--no-shuffle", "--batch", 2)
        self.assertEqual(dump["image_size"][0], ((2, 2), [41, 51, 43, 53]))
        self.assertEqual(dump["mask"][0][1].count(IGNORED), 53 * 43 - 51 * 41)

    def test_dino_gives_ten_different_views(self):
        dump = self.dump(*self.recipes()["dino"])
        views = [dump.pop(f"view{number}")[0] for number in range(10)]
        self.assertEqual([shape for shape, _ in views], [(4, 3, 28, 28)] * 2 + [(4, 3, 12, 12)] * 8)
        self.assertEqual(len({tuple(values) for _, values in views}), 10)
        self.assertEqual(sorted(dump), ["index", "label"])

    def test_the_defaults(self):
        masked, boxed = self.rectangles()
        deit = self.stages(masked[0], "--recipe", "deit")
        self.assertEqual(deit["decode_random_crop"]["filter"], "bicubic")
        self.assertEqual(deit["timm_rand_augment"]["filter"], "bicubic")
        erase = deit["random_erase"]
        self.assertEqual((erase["probability"], erase["fill"]), (0.25, "noise"))
        for size, sides in ([], (260, 1040, 480)), (["--size", 240], (130, 520, 240)):
            stages = self.stages(*masked, "--recipe", "segment", *size)
            resize, crop = stages["random_resize_shorter"], stages["crop_or_pad"]
            self.assertEqual((resize["min_side"], resize["max_side"], crop["width"]), sides)
        scale = self.stages(*boxed, "--recipe", "detect")["random_scale"]
        self.assertEqual((scale["min_scale"], scale["max_scale"], scale["height"]), (0.1, 2, 640))

    def test_the_flags(self):
        photos = self.photos(2)
        flags = ["--recipe", "eval", "--crop-pct", 0.95, "--filter", "bicubic"]
        resize = self.stages(photos, *flags)["resize_shorter"]
        self.assertEqual((resize["side"], resize["filter"]), (235, "bicubic"))
        policy = self.stages(photos, "--randaugment", "3,7.5")["rand_augment"]
        self.assertEqual((policy["count"], policy["magnitude"]), (3, 7.5))
        stages = self.stages(photos, "--recipe", "deit", "--trivial-augment", "--erase", 0)
        self.assertIn("trivial_augment", stages)
        self.assertFalse({"timm_rand_augment", "random_erase"} & set(stages))
        self.assertIn("--crop-pct", self.call("describe", photos, "--crop-pct", 1).stderr)

    def test_what_cannot_be_done_is_refused(self):
        photos = self.photos(2)
        for flags, cause in [
            ("--recipe segment", "--masks"),
            ("--recipe detect", "COCO"),
            ("--recipe dino --mixup 1", "views"),
            ("--randaugment 2", "N,M"),
            ("--randaugment 1.5,9", "N,M"),
            ("--randaugment 2,31", "magnitude"),
            ("--randaugment 2,9 --trivial-augment", "give one"),
            ("--crop-pct 87.5", "share"),
            ("--crop-pct 0", "share"),
        ]:
            self.assertIn(cause, self.refusal(photos, *flags.split()))


class Peek(RecipeTest):
    def first_tile(self, *arguments):
        """The first image as it is stored, which the sheet shows at twice its size."""
        output = self.folder / "sheet.png"
        self.call("peek", *arguments, "--recipe", "plain", "--no-shuffle", "-o", output)
        rows = read_sheet(output)[GAP : GAP + 2 * HEIGHT]
        return [row[GAP : GAP + 2 * WIDTH] for row in rows]

    def test_it_colours_the_mask_and_the_box(self):
        self.need_png()
        masked, boxed = self.rectangles()
        left, top, across, down = (2 * side for side in box_of(0))

        def inside(margin):
            columns = range(left + margin, left + across - margin)
            return {(x, y) for x in columns for y in range(top + margin, top + down - margin)}

        for source, wanted in (masked, inside(0)), (boxed, inside(0) - inside(2)):
            coloured = {
                (x, y)
                for y, row in enumerate(self.first_tile(*source))
                for x, pixel in enumerate(row)
                if len(set(pixel)) > 1
            }
            self.assertEqual(coloured, wanted)

    def test_it_puts_views_side_by_side(self):
        flags = [self.photos(2), "--recipe", "dino", "--size", 98]
        self.call("peek", *flags, "-o", self.folder / "sheet.png")
        sheet = read_sheet(self.folder / "sheet.png")
        dump = self.dump(*flags, "--dtype", "u8", "--layout", "hwc")
        left = GAP
        for number in range(10):
            (_, side, _, _), values = dump[f"view{number}"][0]
            rows = sheet[GAP : GAP + side]
            drawn = [value for row in rows for pixel in row[left : left + side] for value in pixel]
            self.assertEqual(drawn, values[: len(drawn)])
            left += side + GAP


if "STOKER_TRAIN" in os.environ:

    class Training(RecipeTest):
        def test_scoring_keeps_the_filter_and_the_share_and_augments_nothing(self):
            photos, weights = self.photos(COUNT), self.folder / "weights"
            fit = ["fit", photos, "--model", "mlp", "--size", 16, "--checkpoint", weights]
            fit += ["--recipe", "deit", "--randaugment", "2,9", "--crop-pct", 0.5, "--strict"]
            trained = self.json(*fit, "--valid", photos, program="STOKER_TRAIN")

            def loss(*flags):
                scoring = ["eval", photos, "--weights", weights, *flags]
                return self.json(*scoring, program="STOKER_TRAIN")["loss"]

            self.assertEqual(loss(), trained["valid_loss"])
            self.assertEqual(loss(), loss("--recipe", "eval", "--filter", "bicubic"))
            self.assertNotEqual(loss(), loss("--filter", "bilinear"))
            self.assertNotEqual(loss(), loss("--crop-pct", 1))

        def test_no_model_takes_views(self):
            fit = ["fit", self.photos(2), "--model", "mlp", "--recipe", "dino"]
            self.assertIn("views", self.refusal(*fit, program="STOKER_TRAIN"))


if __name__ == "__main__":
    tap.main()
