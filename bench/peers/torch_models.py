"""The built-in models in PyTorch, as functions of a dictionary of tensors with Stoker's names."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

Weights = Mapping[str, Tensor]
INCEPTIONS = (("3a", "3b"), ("4a", "4b", "4c", "4d", "4e"), ("5a", "5b"))


def conv_relu(w: Weights, name: str, x: Tensor, stride: int = 1, padding: int = -1) -> Tensor:
    weight = w[f"{name}.weight"]
    padding = weight.shape[-1] // 2 if padding < 0 else padding
    return F.conv2d(x, weight, w[f"{name}.bias"], stride, padding).relu_()


def linear(w: Weights, name: str, x: Tensor) -> Tensor:
    return F.linear(x.flatten(1), w[f"{name}.weight"], w[f"{name}.bias"])


def halve(x: Tensor, padding: int = 0) -> Tensor:
    return F.max_pool2d(x, 3, 2, padding, ceil_mode=True)


def mlp(w: Weights, x: Tensor, dropout: bool) -> Tensor:
    return linear(w, "fc2", linear(w, "fc1", x).relu_())


def smallnet(w: Weights, x: Tensor, dropout: bool) -> Tensor:
    x = halve(conv_relu(w, "conv1", x), 1)
    for name in ("conv2", "conv3"):
        x = F.avg_pool2d(conv_relu(w, name, x), 3, 2, 1, ceil_mode=True)
    return mlp(w, x, dropout)


def alexnet(w: Weights, x: Tensor, dropout: bool) -> Tensor:
    x = halve(F.local_response_norm(conv_relu(w, "conv1", x, 4, 1), 5))
    x = halve(F.local_response_norm(conv_relu(w, "conv2", x), 5))
    for name in ("conv3", "conv4", "conv5"):
        x = conv_relu(w, name, x)
    x = halve(x)
    for name in ("fc6", "fc7"):
        x = F.dropout(linear(w, name, x).relu_(), 0.5, dropout)
    return linear(w, "fc8", x)


def inception(w: Weights, name: str, x: Tensor) -> Tensor:
    branches = [
        conv_relu(w, f"{name}.conv1", x),
        conv_relu(w, f"{name}.conv3", conv_relu(w, f"{name}.reduce3", x)),
        conv_relu(w, f"{name}.conv5", conv_relu(w, f"{name}.reduce5", x)),
        conv_relu(w, f"{name}.project", F.max_pool2d(x, 3, 1, 1)),
    ]
    return torch.cat(branches, 1)


def googlenet(w: Weights, x: Tensor, dropout: bool) -> Tensor:
    x = halve(conv_relu(w, "conv1", x, 2))
    x = conv_relu(w, "conv2", conv_relu(w, "reduce2", x))
    for stage in INCEPTIONS:
        x = halve(x)
        for block in stage:
            x = inception(w, f"inception{block}", x)
    return linear(w, "fc", F.dropout(x.mean((2, 3)), 0.4, dropout))


def resnet18(w: Weights, x: Tensor, dropout: bool) -> Tensor:
    """torchvision's own, so that the tensors' names are checked too."""
    import torchvision

    model = torchvision.models.resnet18(num_classes=len(w["fc.bias"]))
    missing, unexpected = model.load_state_dict(w, strict=False)
    if unexpected or any(not name.endswith("num_batches_tracked") for name in missing):
        raise KeyError(f"missing {missing}, unexpected {unexpected}")
    return torch.func.functional_call(model, dict(w), x)


def peephole_lstm(w: Weights, name: str, x: Tensor) -> Tensor:
    """PyTorch has no peepholes, so this goes step by step. `x` is [rows, steps, width]."""
    recurrent = w[f"{name}.weight_hh"].t()
    peep_i, peep_f, peep_o = w[f"{name}.peephole"]
    h = cell = x.new_zeros(len(x), len(recurrent))
    outputs = []
    for z in F.linear(x, w[f"{name}.weight_ih"], w[f"{name}.bias"]).unbind(1):
        i, f, g, o = torch.addmm(z, h, recurrent).chunk(4, 1)
        cell = (i + peep_i * cell).sigmoid() * g.tanh() + (f + peep_f * cell).sigmoid() * cell
        h = (o + peep_o * cell).sigmoid() * cell.tanh()
        outputs.append(h)
    return torch.stack(outputs, 1)


def native_lstm(w: Weights, name: str, x: Tensor) -> Tensor:
    """The kernel behind nn.LSTM, which leaves the peepholes out."""
    bias = w[f"{name}.bias"]
    weights = [w[f"{name}.weight_ih"], w[f"{name}.weight_hh"], bias, torch.zeros_like(bias)]
    state = x.new_zeros(1, len(x), len(bias) // 4)
    return torch.lstm(x, (state, state), weights, True, 1, 0.0, True, False, True)[0]


def classifier(layer: Callable[[Weights, str, Tensor], Tensor]) -> "Model":
    def model(w: Weights, tokens: Tensor, dropout: bool) -> Tensor:
        x = F.embedding(tokens, w["embedding.weight"])
        return linear(w, "fc", layer(w, "lstm2", layer(w, "lstm1", x))[:, -1])

    return model


Model = Callable[[Weights, Tensor, bool], Tensor]
MODELS: dict[str, Model] = {
    "mlp": mlp,
    "smallnet": smallnet,
    "alexnet": alexnet,
    "googlenet": googlenet,
    "resnet18": resnet18,
    "lstm": classifier(peephole_lstm),
}
