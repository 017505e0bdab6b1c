"""Plain PyTorch, timm, torchvision and SciPy."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.sparse
import stoker
import torch
import torchvision

ROOT = Path(__file__).resolve().parents[3]
PHOTOS = Path(os.environ["PHOTOS"])


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_readme_fine_tunes_a_model(tmp_path):
    (code,) = python_blocks("README.md")
    assert len([line for line in code.splitlines() if line]) <= 10
    (tmp_path / "photos").symlink_to(PHOTOS)
    # The model's new last layer is drawn at random.
    code = "import torch; torch.manual_seed(0)\n" + code
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    losses = [float(line.split()[-1]) for line in output.splitlines()]
    print(losses)
    assert np.mean(losses[-5:]) < 0.95 * np.mean(losses[:5])


def losses_of(example, *arguments):
    command = [sys.executable, ROOT / "examples" / example, *map(str, arguments)]
    output = subprocess.check_output(command, text=True)
    return [float(line.split()[-1]) for line in output.splitlines()]


def test_the_deit_example_learns(tmp_path):
    for name, level in (("dark", 40), ("light", 200)):
        (tmp_path / name).mkdir()
        for number in range(32):
            image = torch.full((3, 40, 40), level + number, dtype=torch.uint8)
            torchvision.io.write_jpeg(image, tmp_path / name / f"{number}.jpg")
    flags = ("--model", "test_resnet", "--epochs", 12, "--batch", 16)
    losses = losses_of("train_deit.py", tmp_path, *flags)
    assert len(losses) == 48 and np.mean(losses[-12:]) < np.mean(losses[:12])


def test_the_segmentation_example_learns(tmp_path):
    subprocess.check_call([sys.executable, ROOT / "bench/peers/shapes.py", tmp_path / "shapes"])
    folders = [tmp_path / "shapes" / name for name in ("images", "masks")]
    losses = losses_of("train_segmentation.py", *folders, "--size", 64, "--epochs", 15)
    assert np.mean(losses[-5:]) < 0.8 * np.mean(losses[:5])


def test_the_language_model_example_learns(tmp_path):
    lines = [json.dumps({"text": f"Crate {n} holds {2 * n} plums."}) + "\n" for n in range(200)]
    (tmp_path / "texts.jsonl").write_text("".join(lines))
    *losses, padding = losses_of(
        "train_language_model.py", tmp_path / "texts.jsonl", "--length", 64, "--steps", 12
    )
    assert len(losses) == 12 and losses[-1] < losses[0] / 2 and padding < 0.2


def test_a_plain_loop_learns_and_resumes_from_a_checkpoint(tmp_path):
    points = torch.randn(256, 4, generator=torch.Generator().manual_seed(0))
    data = stoker.from_arrays(x=points, y=points[:, 0] > 0).cast("y", torch.int64)
    loader = stoker.Loader(data.shuffle().batch(16), fields=("x", "y"))
    model = torch.nn.Linear(4, 2)
    solver = torch.optim.SGD(model.parameters(), 0.5)
    seen = []
    for _ in range(3):
        for x, y in loader:
            solver.zero_grad()
            torch.nn.functional.cross_entropy(model(x), y).backward()
            solver.step()
            seen.append(x)
            if len(seen) == 20:
                torch.save({"loader": loader.state_dict()}, tmp_path / "run.pt")
    assert (model(points).argmax(1) == (points[:, 0] > 0)).float().mean() > 0.95
    loader.load_state_dict(torch.load(tmp_path / "run.pt", weights_only=True)["loader"])
    assert torch.equal(torch.cat([x for _ in range(2) for x, _ in loader]), torch.cat(seen[20:]))


def test_bfloat16_arrives_through_dlpack():
    values = torch.arange(12.0).reshape(4, 3)
    data = stoker.from_arrays(x=values).cast("x", torch.bfloat16).batch(4)
    assert torch.equal(next(iter(stoker.Loader(data)))["x"], values.bfloat16())
    lent = next(iter(stoker.Loader(data, framework="dlpack")))["x"]
    assert torch.from_dlpack(lent).data_ptr() == torch.from_dlpack(lent).data_ptr()


def test_a_torchvision_dataset_is_a_source():
    folder = torchvision.datasets.ImageFolder(PHOTOS)
    theirs = stoker.from_sequence(folder, ("image", "label"))
    assert theirs.fields["image"].shape[2] == 3
    batches = [
        next(iter(stoker.Loader(data.shuffle().resize("image", 32, 32).batch(8))))
        for data in (theirs, stoker.from_path(PHOTOS).decode_image())
    ]
    assert torch.equal(batches[0]["label"], batches[1]["label"])
    assert (batches[0]["image"].int() - batches[1]["image"]).abs().max() <= 1


def test_a_scipy_matrix_arrives_as_csr():
    matrix = scipy.sparse.random_array((40, 9), density=0.2, format="csr", rng=0)
    for batch in stoker.Loader(stoker.from_arrays(m=matrix).shuffle().batch(16)):
        parts = batch["m_offsets"], batch["m_indices"].long(), batch["m_values"]
        rows = torch.sparse_csr_tensor(*parts, (len(batch["index"]), 9), check_invariants=True)
        assert np.array_equal(rows.to_dense(), matrix[batch["index"].numpy()].toarray())


def test_compare_takes_a_dataloader_with_workers(tmp_path):
    (tmp_path / "train.py").write_text(
        "import stoker, torch\n"
        "x, y = torch.ones(64, 3), torch.ones(64)\n"
        "old = torch.utils.data.DataLoader(list(zip(x, y)), 8, num_workers=1)\n"
        "new = stoker.Loader(stoker.from_arrays(x=x, y=y).batch(8))\n"
    )
    command = [sys.executable, "-m", "stoker.compare", "train.py:old", "train.py:new", "--json"]
    output = subprocess.check_output([*command, "--seconds", "0.1", "--rounds", "2"], cwd=tmp_path)
    assert [each["samples_per_s"] > 0 for each in json.loads(output).values()] == [True, True]


def test_the_wheel_brings_pipebench_and_needs_none_of_the_systems_libraries():
    output = subprocess.check_output([Path(sys.executable).with_name("pipebench"), "--version"])
    assert stoker.__version__ in output.decode()
    folder = Path(stoker.__file__).parent
    linked = subprocess.check_output(
        ["ldd", folder / "pipebench", *folder.glob("*.so*")], text=True
    )
    outside = {name for name, at in re.findall(r"(\S+) => (\S+)", linked) if "stoker" not in at}
    assert {name.split(".")[0] for name in outside} <= {"libc", "libm", "libpthread", "libz"}
    (licences,) = folder.parent.glob("stoker-*.dist-info/licenses/bundled")
    assert (licences / "LGPL-2.1").exists()
    notices = (licences / "README").read_text()
    assert all(library.name in notices for library in (folder.parent / "stoker.libs").iterdir())
