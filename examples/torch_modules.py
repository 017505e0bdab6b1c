# mypy: allow-subclassing-any
"""Stoker's built-in models as PyTorch modules, which load what stk_net_export() writes.

    model = MLP(inputs=30, outputs=2)
    model.load_state_dict(safetensors.torch.load_file("exported.safetensors"), strict=True)

For resnet18, use torchvision's or timm's own class. Each module gives scores, with no softmax.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def halve(x: Tensor, padding: int = 0) -> Tensor:
    return F.max_pool2d(x, 3, 2, padding, ceil_mode=True)


class MLP(nn.Module):
    """A model that was trained on sparse rows takes them dense."""

    def __init__(self, inputs: int = 784, outputs: int = 10, hidden: int = 256) -> None:
        super().__init__()
        self.fc1 = nn.Linear(inputs, hidden)
        self.fc2 = nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.fc1(x.flatten(1)).relu())


class SmallNet(nn.Module):
    """The first linear layer takes its width, which depends on the image, from the weights."""

    def __init__(self, channels: int = 3, outputs: int = 10) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, 32, 5, padding=2)
        self.conv2 = nn.Conv2d(32, 32, 5, padding=2)
        self.conv3 = nn.Conv2d(32, 64, 3, padding=1)
        self.fc1 = nn.LazyLinear(64)
        self.fc2 = nn.Linear(64, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = halve(self.conv1(x).relu(), 1)
        for conv in (self.conv2, self.conv3):
            x = F.avg_pool2d(conv(x).relu(), 3, 2, 1, ceil_mode=True)
        return self.fc2(self.fc1(x.flatten(1)).relu())


class AlexNet(nn.Module):
    """The first linear layer takes its width, which depends on the image, from the weights."""

    def __init__(self, channels: int = 3, outputs: int = 1000) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, 96, 11, 4, 1)
        self.conv2 = nn.Conv2d(96, 256, 5, padding=2)
        self.conv3 = nn.Conv2d(256, 384, 3, padding=1)
        self.conv4 = nn.Conv2d(384, 384, 3, padding=1)
        self.conv5 = nn.Conv2d(384, 256, 3, padding=1)
        self.fc6 = nn.LazyLinear(4096)
        self.fc7 = nn.Linear(4096, 4096)
        self.fc8 = nn.Linear(4096, outputs)

    def forward(self, x: Tensor) -> Tensor:
        for conv in (self.conv1, self.conv2):
            x = halve(F.local_response_norm(conv(x).relu(), 5))
        for conv in (self.conv3, self.conv4, self.conv5):
            x = conv(x).relu()
        x = halve(x).flatten(1)
        for linear in (self.fc6, self.fc7):
            x = F.dropout(linear(x).relu(), 0.5, self.training)
        return self.fc8(x)


class Inception(nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        single, reduce3, filters3, reduce5, filters5, pooled = widths
        self.conv1 = nn.Conv2d(inputs, single, 1)
        self.reduce3 = nn.Conv2d(inputs, reduce3, 1)
        self.conv3 = nn.Conv2d(reduce3, filters3, 3, padding=1)
        self.reduce5 = nn.Conv2d(inputs, reduce5, 1)
        self.conv5 = nn.Conv2d(reduce5, filters5, 5, padding=2)
        self.project = nn.Conv2d(inputs, pooled, 1)

    def forward(self, x: Tensor) -> Tensor:
        branches = [
            self.conv1(x),
            self.conv3(self.reduce3(x).relu()),
            self.conv5(self.reduce5(x).relu()),
            self.project(F.max_pool2d(x, 3, 1, 1)),
        ]
        return torch.cat(branches, 1).relu()


INCEPTIONS = {
    "inception3a": (192, (64, 96, 128, 16, 32, 32)),
    "inception3b": (256, (128, 128, 192, 32, 96, 64)),
    "inception4a": (480, (192, 96, 208, 16, 48, 64)),
    "inception4b": (512, (160, 112, 224, 24, 64, 64)),
    "inception4c": (512, (128, 128, 256, 24, 64, 64)),
    "inception4d": (512, (112, 144, 288, 32, 64, 64)),
    "inception4e": (528, (256, 160, 320, 32, 128, 128)),
    "inception5a": (832, (256, 160, 320, 32, 128, 128)),
    "inception5b": (832, (384, 192, 384, 48, 128, 128)),
}


class GoogLeNet(nn.Module):
    def __init__(self, channels: int = 3, outputs: int = 1000) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, 64, 7, 2, 3)
        self.reduce2 = nn.Conv2d(64, 64, 1)
        self.conv2 = nn.Conv2d(64, 192, 3, padding=1)
        for name, (inputs, widths) in INCEPTIONS.items():
            self.add_module(name, Inception(inputs, widths))
        self.fc = nn.Linear(1024, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv2(self.reduce2(halve(self.conv1(x).relu())).relu()).relu()
        for name in INCEPTIONS:
            x = self.get_submodule(name)(halve(x) if name.endswith("a") else x)
        return self.fc(F.dropout(x.mean((2, 3)), 0.4, self.training))


class PeepholeLSTM(nn.Module):
    """nn.LSTM has no peepholes, so this goes step by step. It is meant for loaded weights."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.weight_ih = nn.Parameter(torch.zeros(4 * hidden, inputs))
        self.weight_hh = nn.Parameter(torch.zeros(4 * hidden, hidden))
        self.bias = nn.Parameter(torch.zeros(4 * hidden))
        self.peephole = nn.Parameter(torch.zeros(3, hidden))

    def forward(self, x: Tensor) -> Tensor:
        peep_i, peep_f, peep_o = self.peephole
        h = cell = x.new_zeros(len(x), len(peep_i))
        outputs = []
        for z in F.linear(x, self.weight_ih, self.bias).unbind(1):
            i, f, g, o = (z + F.linear(h, self.weight_hh)).chunk(4, 1)
            cell = (i + peep_i * cell).sigmoid() * g.tanh() + (f + peep_f * cell).sigmoid() * cell
            h = (o + peep_o * cell).sigmoid() * cell.tanh()
            outputs.append(h)
        return torch.stack(outputs, 1)


class LSTMClassifier(nn.Module):
    """The model `lstm`. Without `lengths`, every row of `tokens` is full."""

    def __init__(self, vocabulary: int = 30000, outputs: int = 2, hidden: int = 256) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, 128)
        self.lstm1 = PeepholeLSTM(128, hidden)
        self.lstm2 = PeepholeLSTM(hidden, hidden)
        self.fc = nn.Linear(hidden, outputs)

    def forward(self, tokens: Tensor, lengths: Tensor | None = None) -> Tensor:
        x = self.lstm2(self.lstm1(self.embedding(tokens)))
        # A row of length 0 gives the zeros that come before its first step.
        x = F.pad(x, (0, 0, 1, 0))
        return self.fc(x[:, -1] if lengths is None else x[torch.arange(len(x)), lengths])


class LSTMLanguageModel(nn.Module):
    """The model `lstm-lm`, from [rows, steps] to [rows, steps, vocabulary]. Give each document of a
    packed row by itself."""

    def __init__(self, vocabulary: int = 50257, hidden: int = 256) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, 128)
        self.lstm1 = nn.LSTM(128, hidden, batch_first=True)
        self.lstm2 = nn.LSTM(hidden, hidden, batch_first=True)
        self.fc = nn.Linear(hidden, vocabulary)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fc(self.lstm2(self.lstm1(self.embedding(tokens))[0])[0])
