#!/usr/bin/env python3
"""Compare every layer and model of the training engine with PyTorch, in relative L2 error.

Needs torch, torchvision, timm, safetensors and numpy, and a built libstoker-train.
"""

import argparse
import ctypes
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import stoker_net as stk
import timm
import torch
import torch_models
import torchvision
from safetensors.torch import load_file
from stoker_net import Array, Net, opts
from torch import Tensor
from torch.nn import functional as F
from torch_models import Weights

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))
import torch_modules

OUTPUT_LIMIT = 1e-4
LAYER_GRADIENT_LIMIT = 1e-4
# A ReLU or a maximum that falls the other way changes a gradient far more than rounding does.
MODEL_GRADIENT_LIMIT = 2e-2
ROWS = 6
IMAGE = (24, 19, 22)
STEPS = (13, 40)
LENGTHS = np.array([13, 4, 1, 9, 13, 6])
VOCABULARY = 50

random = np.random.default_rng(0)


@dataclass
class Case:
    """A layer named "l" on an input of this form. Its loss is the squared error."""

    name: str
    build: Callable[[Net, int], int]
    expected: Callable[[Weights, Tensor], Tensor]
    form: str = "image"
    mode: int = stk.TRAIN


def conv(kernel: int, stride: int, padding: int, dilation: int = 1, groups: int = 1) -> Case:
    settings = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return Case(
        f"conv {kernel}/{stride}/{padding}, dilation {dilation}, groups {groups}",
        lambda net, x: net("conv", "l", x, 72, kernel, opts(stk.ConvOpts, **settings)),
        lambda w, x: F.conv2d(x, w["l.weight"], w["l.bias"], **settings),
    )


def pool(kind: str, window: int, stride: int, padding: int, up: bool) -> Case:
    settings = opts(stk.PoolOpts, stride=stride, padding=padding, flags=stk.ROUND_UP * up)
    function = F.max_pool2d if kind == "max" else F.avg_pool2d
    return Case(
        f"{kind} pool {window}/{stride}/{padding}, rounding {'up' if up else 'down'}",
        lambda net, x: net(f"{kind}_pool", "l", x, window, settings),
        lambda w, x: function(x, window, stride, padding, ceil_mode=up),
    )


def lrn(beta: float) -> Case:
    return Case(
        f"lrn, beta {beta}",
        lambda net, x: net("lrn", "l", x, 5, opts(stk.LrnOpts, alpha=0.7, beta=beta, k=2)),
        lambda w, x: F.local_response_norm(x, 5, 0.7, beta, 2),
    )


def batch_norm(mode: int) -> Case:
    names = ("l.running_mean", "l.running_var", "l.weight", "l.bias")
    return Case(
        f"batch norm, {'training' if mode == stk.TRAIN else 'evaluating'}",
        lambda net, x: net("batch_norm", "l", x, None),
        lambda w, x: F.batch_norm(x, *(w[name] for name in names), mode == stk.TRAIN),
        mode=mode,
    )


def plain(function: str, expected: Callable[[Tensor], Tensor]) -> Case:
    return Case(function, lambda net, x: net(function, "l", x), lambda w, x: expected(x))


def lstm(name: str, flags: int, layer: Callable[[Weights, str, Tensor], Tensor]) -> Case:
    return Case(
        name,
        lambda net, x: net("lstm", "l", x, 72, opts(stk.LayerOpts, flags=flags)),
        lambda w, x: layer(w, "l", x),
        "sequence",
    )


def dense_linear(form: str) -> Case:
    return Case(
        f"linear, {form}",
        lambda net, x: net("linear", "l", x, 70, None),
        lambda w, x: torch_models.linear(w, "l", x),
        form,
    )


def layer_cases() -> Iterator[Case]:
    yield from (conv(1, 1, 0), conv(1, 2, 0), conv(3, 1, 1), conv(5, 2, 2), conv(11, 4, 1))
    yield from (conv(3, 1, 2, dilation=2), conv(3, 2, 1, groups=3), conv(3, 1, 0, 3, 24))
    for kind in ("max", "average"):
        for up in (False, True):
            yield from (pool(kind, 3, 2, 1, up), pool(kind, 2, 3, 0, up))
    yield plain("global_average_pool", lambda x: x.mean((2, 3), keepdim=True))
    yield from (lrn(0.75), lrn(0.6), batch_norm(stk.TRAIN), batch_norm(stk.EVALUATE))
    yield from (plain("relu", F.relu), plain("sigmoid", torch.sigmoid), plain("tanh", torch.tanh))
    yield from (dense_linear("image"), dense_linear("sparse"))
    yield Case(
        "concat",
        lambda net, x: net("concat", "l", 2, (ctypes.c_int32 * 2)(net("tanh", None, x), x), None),
        lambda w, x: torch.cat([x.tanh(), x], 1),
    )
    yield Case(
        "add", lambda net, x: net("add", "l", net("tanh", None, x), x), lambda w, x: x.tanh() + x
    )
    yield Case(
        "embedding",
        lambda net, x: net("embedding", "l", x, VOCABULARY, 20, None),
        lambda w, x: F.embedding(x, w["l.weight"]),
        "tokens",
    )
    yield lstm("lstm, against nn.LSTM", 0, torch_models.native_lstm)
    yield lstm("lstm with peepholes", stk.PEEPHOLES, torch_models.peephole_lstm)


def normal(*shape: int) -> Array:
    return random.standard_normal(shape, np.float32)


def add_input(net: Net, form: str) -> tuple[int, Array, dict[str, Array]]:
    """The input layer, its numbers as PyTorch takes them, and its fields."""
    lengths = opts(stk.InputOpts, length_field=b"length")
    if form == "image":
        x = normal(ROWS, *IMAGE)
        return net("input", "x", 3, stk.axes(IMAGE), None), x, {"x": x}
    if form == "sequence":
        x = normal(ROWS, *STEPS)
        return net("sequence_input", "x", *STEPS, lengths), x, {"x": x, "length": LENGTHS}
    if form == "tokens":
        ids = random.integers(VOCABULARY, size=(ROWS, STEPS[0]))
        return net("token_input", "x", STEPS[0], lengths), ids, {"x": ids, "length": LENGTHS}
    x = normal(ROWS, 300) * (random.random((ROWS, 300)) < 0.1)
    fields = {
        "x_values": x[x != 0],
        "x_indices": x.nonzero()[1].astype(np.int32),
        "x_offsets": np.cumsum([0, *(x != 0).sum(1)]),
    }
    return net("sparse_input", "x", x.shape[1], None), x, fields


def distance(ours: Array | float, theirs: Tensor) -> float:
    expected = theirs.detach().double().numpy()
    if np.shape(ours) != expected.shape:
        raise ValueError(f"the shapes are {np.shape(ours)} and {expected.shape}")
    return float(np.linalg.norm(ours - expected) / np.linalg.norm(expected))


def torch_weights(net: Net) -> dict[str, Tensor]:
    learned = net.gradients()
    return {k: torch.tensor(v, requires_grad=k in learned) for k, v in net.tensors().items()}


def errors_in_buffers(net: Net, weights: Weights) -> list[float]:
    return [distance(v, weights[k]) for k, v in net.tensors().items() if "running" in k]


def errors_in_gradients(net: Net, weights: Weights) -> list[float]:
    return [distance(ours, weights[name].grad) for name, ours in net.gradients().items()]


def compare_layer(case: Case, plan: object) -> tuple[float, float]:
    net = Net()
    source, numbers, fields = add_input(net, case.form)
    differentiable = case.form in ("image", "sequence")
    if differentiable:
        net("keep", source)
    output = case.build(net, source)
    has_steps = "length" in fields
    net("keep", output)
    net("squared_loss", None, net("last_step", None, output) if has_steps else output, "y", None)
    net("plan", ROWS, plan)
    for name, tensor in net.tensors().items():
        tensor[...] = (
            random.uniform(0.5, 2, tensor.shape) if "_var" in name else 0.2 * normal(*tensor.shape)
        )
    weights = torch_weights(net)

    x = torch.tensor(numbers, requires_grad=differentiable)
    expected = case.expected(weights, x)
    last = expected[range(ROWS), LENGTHS - 1] if has_steps else expected
    if has_steps:
        expected = expected * torch.tensor(np.arange(STEPS[0]) < LENGTHS[:, None])[..., None]
    target = normal(*last.shape)
    loss = (last - torch.tensor(target)).square().sum() / 2
    outputs = [distance(net.forward({**fields, "y": target}, case.mode), loss)]
    outputs += [distance(net.read(output), expected), *errors_in_buffers(net, weights)]
    if case.mode != stk.TRAIN:
        return max(outputs), 0
    loss.backward()
    net("backward", 0)
    gradients = errors_in_gradients(net, weights)
    if differentiable:
        gradients.append(distance(net.read(source, "read_gradient"), x.grad))
    net.close()
    return max(outputs), max(gradients)


def compare_loss(kind: str, labels: Array, plan: object) -> tuple[float, float]:
    scores = 3 * normal(ROWS, VOCABULARY)
    net = Net()
    source = net("input", "x", 1, stk.axes([VOCABULARY]), None)
    net(f"{kind}_loss", None, source, "y", None)
    net("plan", ROWS, plan)
    x = torch.tensor(scores, requires_grad=True)
    function = F.cross_entropy if kind == "softmax" else F.binary_cross_entropy_with_logits
    loss = function(x, torch.tensor(labels), reduction="sum")
    loss.backward()
    output = distance(net.forward({"x": scores, "y": labels}), loss)
    net("backward", 0)
    return output, distance(net.read(source, "read_gradient"), x.grad)


def compare_model(name: str, plan: object) -> tuple[float, float]:
    net = Net(name, input_field=b"x", flags=stk.NO_DROPOUT)
    net("plan", ROWS, plan)
    for tensor_name, tensor in net.tensors().items():
        if tensor_name.endswith((".bias", ".peephole")):
            tensor[...] += 0.05 * normal(*tensor.shape)
    weights = torch_weights(net)
    shape = (ROWS, *net.shape(0))
    x = random.integers(30000, size=shape) if name == "lstm" else normal(*shape)
    labels = random.integers(net.shape(net("output"))[0], size=ROWS)
    scores = torch_models.MODELS[name](weights, torch.tensor(x), False)
    loss = F.cross_entropy(scores, torch.tensor(labels), reduction="sum")
    loss.backward()
    outputs = [distance(net.forward({"x": x, "label": labels}), loss)]
    outputs += [distance(net.read(net("output")), scores), *errors_in_buffers(net, weights)]
    net("backward", 0)
    gradient = max(errors_in_gradients(net, weights))
    net.close()
    return max(outputs), gradient


def exported_into(module: Any, net: Net) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        net.write("export", Path(folder, "weights"))
        module.load_state_dict(load_file(Path(folder, "weights")), strict=True)
    return module


def vary_weights(net: Net) -> None:
    """So that no tensor is all zeros or all ones, which could hide a mix-up."""
    for tensor in net.tensors().values():
        if tensor.min() == 0 or tensor.min() == 1:
            tensor[...] += 0.05 * normal(*tensor.shape)


def compare_language_model(keeps_scores: bool, plan: object) -> tuple[float, float]:
    """On packed rows, whose documents PyTorch takes one at a time."""
    steps, words = 100, 50257
    net = Net("lstm-lm")
    if keeps_scores:
        net("keep", net("output"))
    net("plan", ROWS, plan)
    vary_weights(net)
    module = exported_into(torch_modules.LSTMLanguageModel(), net)
    tokens, targets = random.integers(words, size=(2, ROWS, steps))
    targets[random.random(targets.shape) < 0.1] = stk.IGNORED_TARGET
    segments = 1 + np.cumsum(random.random(tokens.shape) < 0.03, 1)
    segments[np.arange(steps) >= random.integers(steps // 2, steps, (ROWS, 1))] = 0
    documents = [
        torch.tensor(row[numbers == number])[None]
        for row, numbers in zip(tokens, segments, strict=True)
        for number in np.unique(numbers[numbers > 0])
    ]
    scores = torch.cat([module(document)[0] for document in documents])
    loss = F.cross_entropy(scores, torch.tensor(targets[segments > 0]))
    loss.backward()
    total = net.forward({"tokens": tokens, "targets": targets, "segments": segments})
    counted = net("last_result").contents.rows
    outputs = [distance(total / counted, loss)]
    if keeps_scores:
        outputs.append(distance(net.read(net("output"))[:, :steps][segments > 0], scores))
    net("backward", 0)
    theirs = {
        name.removesuffix("_l0").replace("bias_ih", "bias"): tensor.grad
        for name, tensor in module.named_parameters()
    }
    gradient = max(distance(v / counted, theirs[k]) for k, v in net.gradients().items())
    net.close()
    return max(outputs), gradient


EXPORTS: list[tuple[str, Callable[[], Any]]] = [
    ("mlp", torch_modules.MLP),
    ("smallnet", torch_modules.SmallNet),
    ("alexnet", torch_modules.AlexNet),
    ("googlenet", torch_modules.GoogLeNet),
    ("resnet18", torchvision.models.resnet18),
    ("resnet18", timm.models.resnet18),
    ("lstm", torch_modules.LSTMClassifier),
    ("lstm-lm", torch_modules.LSTMLanguageModel),
]


def compare_export(name: str, module: Any, plan: object) -> tuple[float, float]:
    net = Net(name, input_field=b"x", length_field=b"length" if name == "lstm" else None)
    net("keep", net("output"))
    net("plan", ROWS, plan)
    vary_weights(net)
    shape = (ROWS, *net.shape(0))
    fields = {"x": random.integers(30000, size=shape) if "lstm" in name else normal(*shape)}
    if name == "lstm":
        fields["length"] = LENGTHS - 1
    net.forward(fields, stk.PREDICT)
    with torch.no_grad():
        scores = exported_into(module, net).eval()(*map(torch.tensor, fields.values()))
    error = distance(net.read(net("output")), scores)
    net.close()
    return error, 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blas", action="store_true", help="multiply with OpenBLAS on any CPU")
    plan = opts(stk.PlanOpts, flags=stk.BLAS_ONLY * parser.parse_args().blas)
    print(f"{'worst relative L2 error against PyTorch':44} {'outputs':>9} {'gradients':>9}")

    def show(name: str, errors: tuple[float, float], gradient_limit: float) -> bool:
        good = errors[0] <= OUTPUT_LIMIT and errors[1] <= gradient_limit
        print(
            f"{name:44} {errors[0]:9.1e} {errors[1]:9.1e}{'' if good else '  FAILED'}", flush=True
        )
        return good

    good = [show(c.name, compare_layer(c, plan), LAYER_GRADIENT_LIMIT) for c in layer_cases()]
    labels: dict[str, Array] = {
        "softmax loss": random.integers(VOCABULARY, size=ROWS),
        "softmax loss, soft labels": random.dirichlet([1] * VOCABULARY, ROWS).astype(np.float32),
        "sigmoid loss": random.integers(2, size=(ROWS, VOCABULARY)).astype(np.float32),
    }
    for name, values in labels.items():
        good.append(show(name, compare_loss(name.split()[0], values, plan), LAYER_GRADIENT_LIMIT))
    good += [show(k, compare_model(k, plan), MODEL_GRADIENT_LIMIT) for k in torch_models.MODELS]
    for name, keeps_scores in (("lstm-lm", False), ("lstm-lm, scores kept", True)):
        good.append(show(name, compare_language_model(keeps_scores, plan), LAYER_GRADIENT_LIMIT))
    for name, make in EXPORTS:
        title = f"{name}, exported to {make.__module__.split('.')[0]}"
        good.append(show(title, compare_export(name, make(), plan), 0))
    return 0 if all(good) else 1


if __name__ == "__main__":
    sys.exit(main())
