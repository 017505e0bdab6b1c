"""Masks, COCO files and deep images in the programs."""

import json
import struct

import tap
from harness import ProgramTest


def write_pgm(path, width, values, white=255):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = struct.pack(f">{len(values)}{'H' if white > 255 else 'B'}", *values)
    path.write_bytes(f"P5 {width} {len(values) // width} {white}\n".encode() + samples)


class Annotated(ProgramTest):
    def test_a_mask_gets_the_crop_of_its_image(self):
        for number in range(6):
            for folder in ("images", "masks"):
                write_pgm(self.folder / folder / f"{number}.pgm", 8, range(number, number + 64))
        source = (self.folder / "images", "--masks", self.folder / "masks")
        flags = ("--recipe", "crop", "--size", 3, "--flip", "--channels", 1, "--dtype", "u8")
        fields = self.dump(*source, *flags)
        self.assertEqual(fields["mask"][0], ((6, 3, 3), fields["image"][0][1]))

        write_pgm(self.folder / "masks/2.pgm", 4, range(64))
        [bad] = self.json("check", *source, status=1)["bad"]
        self.assertEqual(bad["origin"], f"{self.folder}/images/2.pgm")
        self.assertIn("masks/2.pgm is 4x16", bad["cause"])

    def test_boxes_share_their_offsets(self):
        write_pgm(self.folder / "images/a.pgm", 8, range(64))
        images = [{"id": number, "file_name": "a.pgm"} for number in (5, 6, 7)]
        objects = [
            {"image_id": image, "category_id": image * 10, "bbox": [place, 1, 2, 3]}
            for place, image in enumerate((7, 5, 7))
        ]
        path = self.text_file("set.json", json.dumps({"images": images, "annotations": objects}))
        flags = (path, "--root", self.folder / "images", "--recipe", "plain", "--no-shuffle")
        fields = self.dump(*flags)
        self.assertEqual(fields["boxes_offsets"][0][1], [0, 1, 1, 3])
        self.assertEqual(fields["labels_values"][0][1], [50, 70, 70])
        self.assertEqual(fields["boxes_values"][0][1], [1, 1, 3, 4, 0, 1, 2, 4, 2, 1, 4, 4])
        described = self.text_file("pipeline.json", self.call("describe", *flags).stdout)
        self.assertEqual(self.dump("--pipeline", described), fields)

    def test_check_says_when_depth_is_lost(self):
        scans = self.folder / "scans"
        write_pgm(scans / "a.pgm", 2, [0, 1, 2, 4095], white=4095)
        report = self.json("check", scans)
        self.assertEqual(report["deeper_than_8_bits"], 1)
        self.assertIn("--depth 16", report["warnings"][0])
        self.assertEqual(self.json("check", scans, "--depth", 16)["warnings"], [])

        flags = (scans, "--recipe", "crop", "--channels", 1, "--depth", 16, "--std", 1)
        self.assertEqual(self.dump(*flags)["image"], [((1, 1, 2, 2), [0, 1, 2, 4095])])
        described = self.text_file("pipeline.json", self.call("describe", *flags).stdout)
        self.assertEqual(self.json("check", "--pipeline", described)["warnings"], [])

    def test_newer_formats_among_photos_are_pointed_out(self):
        photos = self.photos(4)
        write_pgm(photos / "cat/scan.pgm", 8, range(64))
        flags = (photos, "--size", 8, "--epochs", 1, "--on-bad", "skip")
        self.assertIn("basic_formats", self.call(*flags).stdout)
        self.assertEqual(self.json(*flags)["samples"], 5)
        self.assertEqual(self.json(*flags, "--basic-formats")["samples"], 4)


if __name__ == "__main__":
    tap.main()
