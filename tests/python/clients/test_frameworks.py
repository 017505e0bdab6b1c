"""Lightning, Accelerate and torchrun. Run as a script, this is one of torchrun's ranks."""

import json
import subprocess
import sys
from pathlib import Path

import accelerate
import lightning
import numpy as np
import pytest
import stoker
import torch

ROWS = stoker.from_arrays(x=np.linspace(0, 1, 45, dtype=np.float32).reshape(45, 1))


def epochs(dataset, count, **options):
    """The records of each batch of that many passes."""
    loader = stoker.Loader(dataset, **options)
    return [batch["index"].tolist() for _ in range(count) for batch in loader]


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.seen, self.validated = torch.nn.Linear(1, 1), [], []

    def training_step(self, batch):
        self.seen.append(batch["index"].tolist())
        return self.layer(batch["x"]).square().mean()

    def validation_step(self, batch):
        if not self.trainer.sanity_checking:
            self.validated += batch["index"].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(dataset, folder, saving=None, checkpoint=None, **options):
    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "{step}", save_top_k=-1, **saving or {}
    )
    trainer = lightning.Trainer(
        max_epochs=3,
        accelerator="cpu",
        logger=False,
        enable_progress_bar=False,
        callbacks=saver,
        **options,
    )
    model = Recorder()
    trainer.fit(model, stoker.Loader(dataset), stoker.Loader(ROWS.batch(8)), ckpt_path=checkpoint)
    return model


# An epoch has five steps.
@pytest.mark.parametrize("step", [2, 5, 7, 10])
def test_lightning_resumes_at_a_step(tmp_path, step):
    data = ROWS.shuffle().batch(10)
    whole = fit(data, tmp_path, {"every_n_train_steps": 1})
    assert whole.seen == epochs(data, 3) and whole.validated == 3 * list(range(45))
    rest = fit(data, tmp_path / "rest", checkpoint=tmp_path / f"step={step}.ckpt")
    assert rest.seen == whole.seen[step:]


def test_lightning_resumes_at_the_end_of_an_epoch(tmp_path):
    data = ROWS.shuffle().batch(10)
    fit(data, tmp_path)
    assert (
        fit(data, tmp_path / "rest", checkpoint=tmp_path / "step=5.ckpt").seen
        == epochs(data, 3)[5:]
    )


def test_lightning_takes_a_loader_of_unknown_length(tmp_path):
    data = ROWS.shuffle().filter(lambda sample: sample["index"] % 3).batch(10)
    assert fit(data, tmp_path).seen == epochs(data, 3)


def test_accelerate_saves_and_loads_the_place(tmp_path):
    data = ROWS.shuffle().batch(10)
    accelerator = accelerate.Accelerator(cpu=True)
    model = torch.nn.Linear(1, 1)
    solver = torch.optim.SGD(model.parameters(), 0.1)
    loader = stoker.Loader(data, device=accelerator.device)
    model, solver, loader = accelerator.prepare(model, solver, loader)
    accelerator.register_for_checkpointing(loader)
    for step, batch in enumerate(loader):
        accelerator.backward(model(batch["x"]).sum())
        solver.step()
        if step == 1:
            accelerator.save_state(tmp_path)
    accelerator.load_state(tmp_path)
    assert [batch["index"].tolist() for _ in range(2) for batch in loader] == epochs(data, 2)[2:]


def run_rank(folder):
    loader = stoker.Loader(ROWS.shuffle().batch(4))
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    seen = []
    for _ in range(2):
        for batch in loader:
            model(batch["x"]).sum().backward()
            seen.append(batch["index"].tolist())
            if len(seen) == 3:
                state = loader.state_dict()
    result = {"seen": seen, "state": state}
    result["lightning"] = fit(ROWS.shuffle().batch(4), folder, devices=2, strategy="ddp").seen
    Path(folder, f"{torch.distributed.get_rank()}.json").write_text(json.dumps(result))


def test_two_ranks_on_gloo_share_each_epoch(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    local = [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    subprocess.run([*torchrun, *local, __file__, tmp_path], check=True, timeout=900)
    ranks = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2)]
    alone = stoker.Loader(ROWS.shuffle().batch(8))
    expected = [sorted(batch) for batch in epochs(ROWS.shuffle().batch(8), 3)]
    for name, count in (("seen", 12), ("lightning", 18)):
        steps = zip(*(rank[name] for rank in ranks), strict=True)
        assert [sorted(set(a + b) - {-1}) for a, b in steps] == expected[:count]
    alone.load_state_dict(ranks[1]["state"])
    assert [sorted(batch["index"].tolist()) for batch in alone] == expected[3:6]


if __name__ == "__main__":
    run_rank(sys.argv[1])
