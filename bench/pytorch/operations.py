"""Single operations and training steps, as functions that run once on a device."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Maker = Callable[[str], Callable[[], Any]]
SQUARE = (4096, 4096)  # 64 MiB.


def applied(function: Callable[..., Any], *shapes: tuple[int, ...]) -> Maker:
    def make(device: str) -> Callable[[], Any]:
        operands = [torch.randn(shape).to(device) for shape in shapes]
        return lambda: function(*operands)

    return make


def copied(uploads: bool) -> Maker:
    def make(device: str) -> Callable[[], Any]:
        host, remote = torch.randn(SQUARE), torch.randn(SQUARE).to(device)
        return lambda: remote.copy_(host) if uploads else host.copy_(remote)

    return make


def trained(build: Callable[[], nn.Module], shape: tuple[int, ...], optimizer: Any) -> Maker:
    def make(device: str) -> Callable[[], Any]:
        torch.manual_seed(0)
        network, x = build().to(device), torch.randn(shape).to(device)
        labels = torch.randint(10, shape[:1]).to(device)
        # So slowly that the gradients never vanish into denormals.
        stepper = optimizer(network.parameters(), lr=1e-7)

        def step() -> float:
            stepper.zero_grad()
            loss = functional.cross_entropy(network(x), labels)
            loss.backward()
            stepper.step()
            return loss.item()

        return step

    return make


def mlp(batch: int, widths: list[int], optimizer: Any) -> Maker:
    def build() -> nn.Module:
        layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
        return nn.Sequential(*layers[:-1])

    return trained(build, (batch, widths[0]), optimizer)


def transformer() -> nn.Module:
    layers = [nn.TransformerEncoderLayer(256, 4, 1024, 0, batch_first=True) for _ in range(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 256, 10))


def cnn() -> nn.Module:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]

    return nn.Sequential(*block(1, 32), *block(32, 64), nn.Flatten(), nn.Linear(3136, 10))


OPERATIONS: dict[str, Maker] = {
    "mm 1024": applied(torch.mm, (1024, 1024), (1024, 1024)),
    "mm 4096": applied(torch.mm, SQUARE, SQUARE),
    "bmm 32x512x64x512": applied(torch.bmm, (32, 512, 64), (32, 64, 512)),
    "copy 64 MiB in": copied(uploads=True),
    "copy 64 MiB out": copied(uploads=False),
    "add 4096²": applied(torch.add, SQUARE, SQUARE),
    "relu 4096²": applied(torch.relu, SQUARE),
    "gelu 4096²": applied(functional.gelu, SQUARE),
    "softmax 4096²": applied(lambda x: x.softmax(-1), SQUARE),
    "sum 4096²": applied(torch.sum, SQUARE),
    "add 8²": applied(torch.add, (8, 8), (8, 8)),
    "mm 64": applied(torch.mm, (64, 64), (64, 64)),
    "MLP 784-1024-1024-10, batch 256, SGD": mlp(256, [784, 1024, 1024, 10], torch.optim.SGD),
    "MLP 784-512-256-10, batch 128, Adam": mlp(128, [784, 512, 256, 10], torch.optim.Adam),
    "MLP 784-256-10, batch 64, SGD": mlp(64, [784, 256, 10], torch.optim.SGD),
    "MLP 64-64-64-10, batch 32, SGD": mlp(32, [64, 64, 64, 10], torch.optim.SGD),
    "Transformer 2x256, 16x64 tokens, Adam": trained(transformer, (16, 64, 256), torch.optim.Adam),
    "CNN 28², batch 64, SGD": trained(cnn, (64, 1, 28, 28), torch.optim.SGD),
}
