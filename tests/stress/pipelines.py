"""Pipeline files that have every stage between them. They read the files of sources.py."""

import json
import shutil
import struct

from harness import tar_of
from sources import CORPUS

SIZE = {"height": 8, "width": 8}
BATCH = {"stage": "batch", "size": 2}
SKIP = {"stage": "on_bad_sample", "policy": "skip"}


def stage(name, **parameters):
    return {"stage": name, **parameters}


def values(files):
    factors = ("adjust_brightness", "adjust_contrast", "adjust_saturation", "adjust_sharpness")
    plain = ("invert", "grayscale", "equalize", "autocontrast", "gaussian_blur")
    return [
        files("photos"),
        stage("take", count=2),
        stage("decode_random_crop", **SIZE),
        *(stage(name, factor=[0.5, 1.5]) for name in factors),
        stage("color_jitter", brightness=0.4, hue=0.1),
        stage("one_of", count=2),
        stage("solarize", threshold=128),
        stage("solarize_add", amount=10),
        stage("with_probability", probability=0.5),
        stage("posterize", bits=4),
        *map(stage, (*plain, "rand_augment", "timm_rand_augment", "trivial_augment", "normalize")),
        stage("random_erase", probability=1),
        SKIP,
        BATCH,
        stage("timm_mixup", classes=2),
    ]


def geometry(files):
    keys = ["image=file_name", "mask=category_map", "masks=segmentation"]
    return [
        files("objects.json", fields=[*keys, "boxes=bbox", "keypoints=keypoints"]),
        stage("decode_image"),
        stage("resize_shorter", side=12),
        stage("resize_longer", side=14),
        stage("random_resize_shorter", min_side=9, max_side=12),
        stage("random_scale", min_scale=0.9, max_scale=1.2),
        stage("pad_if_needed", height=16, width=16),
        stage("random_crop", height=14, width=14),
        stage("affine", degrees=[-10, 10]),
        stage("center_crop", height=12, width=12),
        stage("random_resized_crop", height=10, width=10),
        stage("crop_or_pad", height=9, width=11),
        stage("random_flip", keypoint_pairs=[0, 1]),
        stage("letterbox", **SIZE),
        stage("ragged", fields=["boxes", "keypoints", "masks"], offsets="offsets"),
        SKIP,
        BATCH,
    ]


def marks(files):
    fields = ["image=image:u8le[2,2,1]", "mask=mask:u8le[2,2]"]
    fields += ["boxes=boxes:f32le[1,4]", "points=points:f32le[1,3]"]
    return [
        files("marks.tar", fields=fields),
        stage("as_image", layout="hwc"),
        stage("as_mask"),
        stage("as_boxes"),
        stage("as_keypoints", field="points"),
        stage("resize", **SIZE),
        SKIP,
        BATCH,
    ]


def views(files):
    return [
        files("kinds", masks=files("kinds-masks")["paths"]),
        stage("decode_image", field="mask"),
        stage("decode_image"),
        stage("resize", **SIZE),
        stage("view", to="small"),
        stage("resize", field="small", height=4, width=4),
        stage("more_views", to=["smaller"]),
        stage("cache", budget=1 << 20),
        SKIP,
        BATCH,
        stage("repeat", epochs=2),
    ]


def orders(files):
    table = files("table.csv")
    second = [table, stage("select", names=["data"]), stage("rename", field="data", to="other")]
    part = [table, stage("zip", second=second), stage("drop", names=["other"])]
    part += [stage("random_split", begin=0, end=0.5)]
    return [
        stage("mix", datasets=[part, [table, stage("sample_balanced")]], weights=[1, 2]),
        stage("concat", second=[table, stage("sample_weighted", weights=[1, 2])]),
        stage("repeat_augment", repeats=2, multiple=1),
        stage("skip", count=1),
        stage("take", count=2),
        stage("cast", field="data", dtype="f32"),
        stage("shard", index=0, count=1),
        BATCH,
        stage("mixup", field="data"),
        stage("prefetch", batches=1),
    ]


def cut_images(files):
    crop = stage("decode_random_crop", **SIZE, depth=16, channels=1)
    return [files("kinds"), crop, stage("normalize", channels=1, mean=0, stddev=9), SKIP, BATCH]


def mixed_images(files):
    crop = stage("decode_random_crop", **SIZE, cache_bytes=1 << 20)
    return [
        files("photos"),
        stage("take", count=2),
        crop,
        stage("normalize"),
        BATCH,
        stage("cutmix"),
    ]


def fitted(files):
    saved = json.loads((CORPUS / "fitted/table").read_text())["stages"]
    return [files("raw.csv", raw_cells=True, label_dtype="f32"), *saved, SKIP, BATCH]


def words(files):
    return [
        files("texts.jsonl", index_cache=files("indexes")["paths"]),
        stage("tokenize", vocab=["<pad>", "<unk>", "film"]),
        stage("pad_to", field="tokens", length=4),
        stage("shuffle"),
        SKIP,
        BATCH,
    ]


def kept_places(files):
    source = files("texts.parquet", index_cache=files("indexes")["paths"])
    return [source, stage("pad_to_longest", field="text"), SKIP, BATCH]


def packed(tokenizer):
    def stages(files):
        texts = [files("texts.jsonl"), stage("bpe", tokenizer=files(tokenizer)["paths"]), SKIP]
        texts += [stage("select", names=["tokens"])]
        packs = [
            [*texts, stage("pack", length=8, method=m, end_token=1)] for m in ("fit", "concat")
        ]
        return [
            stage("blend", datasets=packs, weights=[1, 2]),
            stage("document_fields", names=["labels", "positions"], end_token=1),
            stage("take", count=4),
            stage("shuffle_window", window=2),
            BATCH,
        ]

    return stages


def bare_tokens(files):
    return [files("bare.bin", token_dtype="u16"), stage("token_rows", length=8), SKIP, BATCH]


def write_files(folder):
    shape = {"id": 1, "image_id": 1, "category_id": 2, "bbox": [1, 1, 9, 9]}
    shape |= {"keypoints": [1, 2, 2, 3, 4, 2], "segmentation": [[0, 0, 9, 0, 0, 9]]}
    coco = {"images": [{"id": 1, "file_name": "photos/dog/001.jpg"}], "annotations": [shape]}
    (folder / "objects.json").write_text(json.dumps(coco))
    members = {"image": b"abcd", "mask": b"\0\1\1\0", "boxes": struct.pack("<4f", 0, 0, 1, 1)}
    members["points"] = struct.pack("<3f", 1, 1, 2)
    (folder / "marks.tar").write_bytes(tar_of((f"0.{key}", each) for key, each in members.items()))
    for kind in ("kinds", "kinds-masks"):
        (folder / kind).mkdir(exist_ok=True)
    for number, name in enumerate(("plain.png", "deep.png", "deep.tif", "cmyk.tif")):
        mask = f"palette{name[-4:]}"
        shutil.copy(CORPUS / "image" / name, folder / f"kinds/{number}{name[-4:]}")
        shutil.copy(CORPUS / "image" / mask, folder / f"kinds-masks/{number}{name[-4:]}")
    for name in ("gpt2", "pattern"):
        (folder / f"{name}.json").write_bytes((CORPUS / "bpe" / name).read_bytes().split(b"\0")[0])
    (folder / "bare.bin").write_bytes(struct.pack("<40H", *range(40)))


def write_pipelines(folder):
    def files(name, **options):
        return stage("files", paths=str(folder / name), **options)

    write_files(folder)
    makers = (values, geometry, marks, views, orders, cut_images, mixed_images, fitted, words)
    named = {make.__name__: make for make in (*makers, kept_places, bare_tokens)}
    named |= {name: packed(f"{name}.json") for name in ("gpt2", "pattern")}
    for name, make in named.items():
        text = json.dumps({"stoker_pipeline": 1, "stages": make(files)})
        (folder / f"{name}.pipeline").write_text(text)
    return [folder / f"{name}.pipeline" for name in named]
