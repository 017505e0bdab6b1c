"""The part of `store` that covers every source and stage. It writes data/ and runs/.

Each run is a pipeline file, the state after its first batches, and the digest of the next ones.
Pixels are left out of the digests, since their last level is no promise.

usage: store_runs.py PIPEBENCH
"""

import gzip
import json
import re
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from harness import npy_of, tar_of, tfrecord_of, write_npy
from web import read_through_cache

PIPEBENCH = sys.argv[1]
TEXTS = [
    " ".join(["ab", "a", "abb"][(row + n) % 3] for n in range(row % 7 + 1)) for row in range(24)
]
ADJUSTED = ("brightness", "contrast", "saturation", "sharpness")
BATCH = {"stage": "batch", "size": 2, "tail": "drop"}
MARKED = ("image", "mask", "boxes", "keypoints")
PHOTOS = sorted(Path("photos").glob("*/*.jpg"))


def pipebench(*arguments):
    return subprocess.check_output([PIPEBENCH, *map(str, arguments)], text=True)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_texts():
    vocabulary = ["a", "b", "\u0120", "ab", "\u0120ab", "<|endoftext|>"]
    tokenizer = {
        "added_tokens": [{"id": 5, "content": vocabulary[5], "special": True}],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "model": {
            "type": "BPE",
            "vocab": {token: number for number, token in enumerate(vocabulary)},
            "merges": ["a b", "\u0120 ab"],
        },
    }
    write("data/tokenizer.json", json.dumps(tokenizer))
    lines = [json.dumps({"text": text, "label": row % 3}) + "\n" for row, text in enumerate(TEXTS)]
    write("data/texts.jsonl", "".join(lines))
    for part in range(3):
        write(
            f"data/part-{part}.jsonl.gz", gzip.compress("".join(lines[part::3]).encode(), mtime=0)
        )
    pipebench(
        "pack", "data/texts.jsonl", "--tokenizer", "data/tokenizer.json", "-o", "data/tokens.bin"
    )


def marked_members(row):
    """Pixels, a mask, a box and a point, as arrays that the source does not know to be such."""
    arrays = [
        ("|u1", (10, 12, 3), bytes(360)),
        ("|u1", (10, 12), bytes((row + at) % 7 for at in range(120))),
        ("<f4", (1, 4), struct.pack("<4f", row, 2, 5, 6)),
        ("<f4", (1, 2), struct.pack("<2f", row + 3, 4)),
    ]
    for name, array in zip(MARKED, arrays, strict=True):
        yield f"{row}.{name}.npy", npy_of(*array)
    yield f"{row}.cls", b"%d" % (row % 3)


def write_records():
    table = pa.table({"text": TEXTS, "label": [row % 3 for row in range(len(TEXTS))]})
    pq.write_table(table, "data/groups.parquet", compression="gzip", row_group_size=4)
    table = pa.table({"image": [photo.read_bytes() for photo in PHOTOS], "label": [0, 1, 2] * 2})
    pq.write_table(table, "data/verbatim.parquet", compression="none", use_dictionary=False)
    members = []
    for row, text in enumerate(TEXTS[:8]):
        members += [(f"{row}.txt", text.encode()), (f"{row}.json", b'{"score": %d}' % row)]
    write("data/fields.tar", tar_of(members))
    examples = [{"text": text.encode(), "score": row} for row, text in enumerate(TEXTS)]
    write("data/fields.tfrecord", tfrecord_of(examples))
    rows = [
        f"{row if row % 5 else ''},{row % 4},{'xyz'[row % 3]},{row * 2.5}\n" for row in range(24)
    ]
    write("data/table.csv", "age,rooms,town,target\n" + "".join(rows))
    write("data/marked.tar", tar_of(member for row in range(6) for member in marked_members(row)))
    array = write_npy(Path("data/x.npy"), "<i4", (24, 2), struct.pack("<48i", *range(48)))
    with zipfile.ZipFile("data/arrays.npz", "w") as archive:
        archive.writestr(zipfile.ZipInfo("x.npy"), array.read_bytes())


def write_annotations():
    images, annotations = [], []
    for number, photo in enumerate(PHOTOS):
        width, height = size_of(photo)
        images.append({"id": number, "file_name": str(photo), "width": width, "height": height})
        corner = [number + 1, 2]
        annotations.append(
            {
                "id": number,
                "image_id": number,
                "category_id": number % 2 + 1,
                "bbox": [*corner, width // 2, height // 2],
                "segmentation": [[*corner, width // 2, 2, width // 2, height // 2]],
            }
        )
    write("data/coco.json", json.dumps({"images": images, "annotations": annotations}))


def size_of(photo):
    content = photo.read_bytes()
    frame = min(place for mark in (b"\xff\xc0", b"\xff\xc2") if (place := content.find(mark)) > 0)
    return struct.unpack_from(">HH", content, frame + 5)[::-1]


def stage(name, **parameters):
    return {"stage": name, **parameters}


def files(name, **options):
    return stage("files", paths=f"data/{name}", **options)


def order_runs():
    """The stages that choose and order samples."""
    texts = files("texts.jsonl")
    words = stage("tokenize", vocab=["<pad>", "<unk>", "a", "ab"])
    pairs = files("x.npy")
    return {
        "sampled": [
            texts,
            stage("random_split", begin=0.1, end=0.9),
            stage("sample_balanced", length=30),
            stage("skip", count=1),
            stage("take", count=20),
            stage("shard", index=1, count=2),
            words,
            stage("pad_to", field="tokens", length=8),
        ],
        "mixed": [
            stage(
                "mix",
                datasets=[[pairs], [pairs, stage("sample_weighted", weights=list(range(24)))]],
                weights=[1, 2],
            ),
            stage("on_bad_sample", policy="replace"),
        ],
        "twice": [
            texts,
            stage("concat", second=[texts]),
            stage("drop", names="text"),
            stage("cache", budget=1 << 20),
        ],
        "window": [
            files("part-{0..2}.jsonl.gz"),
            stage("shuffle_window", window=5),
            words,
            stage("pad_to_longest", field="tokens"),
            stage("repeat", epochs=2),
            BATCH,
            stage("prefetch", batches=3),
        ],
    }


def runs():
    shuffle = stage("shuffle")
    bpe = stage("bpe", tokenizer="data/tokenizer.json")
    ragged_text = stage("ragged", fields="text", offsets="offsets")
    rows = [files("tokens.bin"), stage("token_rows", length=4), shuffle]
    packed = [files("texts.jsonl"), shuffle, bpe, stage("pack", length=4)]
    coco = [files("coco.json", root=".", fields=["image=file_name", "mask=category_map"]), shuffle]
    photos = [stage("files", paths="photos"), shuffle, stage("decode_image")]
    small = stage("resize", height=8, width=8, filter="bicubic")
    label = stage("select", names="label")
    black = [files("marked.tar", fields=["image=image.npy:npy", "label=cls"]), shuffle]
    black += [stage("as_image", layout="hwc"), stage("normalize")]
    return {
        "token-rows": [*rows, stage("document_fields", names=["segments", "labels"], end_token=5)],
        "concat": packed,
        "fit": [*packed[:-1], stage("pack", length=8, method="fit", window=2)],
        "blend": [
            stage(
                "blend",
                datasets=[rows, [*packed, stage("select", names=["tokens", "targets"])]],
                weights=[3, 1, 1, 1],
                starts=[0, 6],
            )
        ],
        "shards": [files("part-{0..2}.jsonl.gz", shuffle_shards=True), ragged_text],
        "groups": [files("groups.parquet", shuffle_groups=2), shuffle, ragged_text],
        "verbatim": [files("verbatim.parquet"), shuffle, label],
        "tar": [
            files("fields.tar", fields=["text=txt", "score=json.score:f32"]),
            shuffle,
            ragged_text,
        ],
        "tfrecord": [
            files("fields.tfrecord", fields=["text=text", "score=score"]),
            shuffle,
            ragged_text,
        ],
        "libzip/npz": [files("arrays.npz"), shuffle],
        "zip": [
            files("x.npy"),
            stage("rename", field="data", to="pair"),
            stage("cast", field="pair", dtype="f16"),
            stage("zip", second=[files("table.csv", fields=["rooms=rooms:i64"])]),
            shuffle,
            stage("repeat_augment", repeats=2),
        ],
        "fitted": [
            files("table.csv", raw_cells=True),
            stage("fill_missing", field="data", values=[12, 1.5]),
            stage("standardize", field="data", mean=[12, 1.5], stddev=[8, 2]),
            stage("one_hot", field="words", categories=["x", "y", "z"], into="data"),
            shuffle,
        ],
        "masks": [
            *coco,
            stage("decode_image"),
            stage("random_resize_shorter", min_side=20, max_side=30),
            stage("resize_longer", side=24),
            stage("pad_if_needed", height=24, width=24),
            stage("affine", degrees=[-20, 20]),
            stage("random_flip"),
            stage("letterbox", height=12, width=16),
            stage("select", names="mask"),
        ],
        "boxes": [
            files("coco.json", root=".", fields=["image=file_name", "boxes=bbox"]),
            stage("decode_image"),
            stage("random_scale", min_scale=0.5, max_scale=2, height=32, width=32),
            stage("crop_or_pad", height=32, width=32, crop_at="random"),
            stage("select", names="boxes"),
            stage("ragged", fields="boxes", offsets="offsets"),
        ],
        "colours": [
            *photos,
            small,
            *(stage(f"adjust_{what}", factor=[0.5, 1.5]) for what in ADJUSTED),
            *(stage(name) for name in ("invert", "grayscale", "equalize", "autocontrast")),
            stage("one_of", count=4),
            stage("solarize", threshold=128),
            stage("solarize_add", amount=20),
            stage("posterize", bits=4),
            stage("gaussian_blur"),
            stage("with_probability", probability=0.5),
            *(stage(name) for name in ("rand_augment", "timm_rand_augment", "trivial_augment")),
            label,
        ],
        "views": [
            *photos,
            stage("view", to="a"),
            small | {"field": "a"},
            stage("more_views", to="b"),
            label,
        ],
        "marked": [
            files("marked.tar", fields=[f"{name}={name}.npy:npy" for name in MARKED]),
            shuffle,
            stage("as_image", layout="hwc"),
            *(stage(name) for name in ("as_mask", "as_keypoints")),
            stage("as_boxes", format="xywh"),
            stage("resize_shorter", side=20),
            stage("random_crop", height=18, width=18),
            stage("random_resized_crop", height=12, width=12, min_area=0.8),
            stage("center_crop", height=10, width=10),
            stage("select", names=["mask", "boxes", "keypoints"]),
            stage("ragged", fields="boxes", offsets="offsets"),
        ],
        "crops": [
            *photos[:-1],
            stage("decode_random_crop", height=8, width=8),
            stage("color_jitter", brightness=0.4, hue=0.1),
            stage("normalize"),
            stage("random_erase"),
            label,
        ],
        # Black stays black, however the mixing rounds.
        **{name: [*black, BATCH, stage(name)] for name in ("mixup", "cutmix", "timm_mixup")},
        **order_runs(),
    }


def store_run(name, stages):
    path = Path("runs", f"{name}.json")
    whole = stages if BATCH in stages else [*stages, BATCH]
    write(path, json.dumps({"stoker_pipeline": 1, "stages": whole}))
    write(path, pipebench("describe", "--pipeline", path))
    run = ["--pipeline", path, "--seed", 7, "--epochs", 9]
    pipebench(*run, "--steps", 5, "--save-state", path.with_suffix(".state"))
    rest = pipebench(
        *run, "--steps", 9, "--load-state", path.with_suffix(".state"), "--digest", "--json"
    )
    write(path.with_suffix(".digest"), json.loads(rest)["digest"] + "\n")


def check_coverage():
    used = set(re.findall(r'"stage": "(\w+)"', json.dumps(runs())))
    known = {each["name"] for each in json.loads(pipebench("stages", "--json"))["stages"]}
    if known - used:
        sys.exit(f"no run has the stages {', '.join(sorted(known - used))}")


def main():
    check_coverage()
    write_texts()
    write_records()
    write_annotations()
    for name, stages in runs().items():
        store_run(name, stages)
    for source in ("texts.jsonl", "verbatim.parquet"):
        pipebench("check", f"data/{source}", "--index-cache", f"indexes/{source}")
    read_through_cache(PIPEBENCH, Path("data/texts.jsonl"), Path("disk-cache"))
    # It is mostly zeros.
    for cache in list(Path("disk-cache").iterdir()):
        write(f"{cache}.gz", gzip.compress(cache.read_bytes(), mtime=0))
        cache.unlink()


if __name__ == "__main__":
    main()
