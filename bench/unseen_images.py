"""Detectors, segmenters and generators that no installed library defines."""

from collections.abc import Callable
from itertools import pairwise

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate, max_pool2d, relu

Activation = Callable[[], nn.Module]


def unit(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    stride: int = 1,
    groups: int = 1,
    activation: Activation = nn.ReLU,
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


def doubling(inputs: int, outputs: int, kernel: int) -> nn.Module:
    convolution = nn.ConvTranspose2d(inputs, outputs, kernel, 2, 1, kernel % 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def silu_unit(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    return unit(inputs, outputs, kernel, stride, activation=nn.SiLU)


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        result: Tensor = input + super().forward(input)  # type: ignore[no-untyped-call]
        return result


class CrossStage(nn.Module):
    """Half of the channels pass through a chain of blocks, and all that it makes is joined."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        block = Residual if residual else nn.Sequential
        self.first = silu_unit(inputs, outputs)
        self.chain = nn.ModuleList(
            block(silu_unit(half, half, 3), silu_unit(half, half, 3)) for _ in range(depth)
        )
        self.last = silu_unit((2 + depth) * half, outputs)

    def forward(self, features: Tensor) -> Tensor:
        first = self.first(features)
        parts = list(first.split(first.shape[1] // 2, dim=1))
        for block in self.chain:
            parts.append(block(parts[-1]))
        result: Tensor = self.last(torch.cat(parts, dim=1))
        return result


class Yolo(nn.Module):
    """Gives each anchor's distances to the four sides of its box, and its 80 class scores."""

    BINS = 16

    def __init__(self) -> None:
        super().__init__()
        self.stem = silu_unit(3, 16, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(silu_unit(width // 2, width, 3, 2), CrossStage(width, width, depth, True))
            for width, depth in ((32, 1), (64, 2), (128, 2), (256, 1))
        )
        self.before_pools, self.after_pools = silu_unit(256, 128), silu_unit(512, 256)
        self.rising = nn.ModuleList([CrossStage(384, 128), CrossStage(192, 64)])
        self.halving = nn.ModuleList(silu_unit(width, width, 3, 2) for width in (64, 128))
        self.falling = nn.ModuleList([CrossStage(192, 128), CrossStage(384, 256)])
        self.boxes = nn.ModuleList(self.head(width, 4 * self.BINS) for width in (64, 128, 256))
        self.classes = nn.ModuleList(self.head(width, 80) for width in (64, 128, 256))
        self.expectation = nn.Conv2d(self.BINS, 1, 1, bias=False)

    @staticmethod
    def head(inputs: int, width: int) -> nn.Module:
        layers = silu_unit(inputs, width, 3), silu_unit(width, width, 3)
        return nn.Sequential(*layers, nn.Conv2d(width, width, 1))

    def pyramid(self, image: Tensor) -> list[Tensor]:
        levels = [self.stem(image)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        pools = [self.before_pools(levels.pop())]
        for _ in range(3):
            pools.append(max_pool2d(pools[-1], 5, 1, 2))
        risen = [self.after_pools(torch.cat(pools, 1))]
        for merge in self.rising:
            doubled = interpolate(risen[-1], scale_factor=2)
            risen.append(merge(torch.cat([doubled, levels.pop()], 1)))
        fallen = [risen.pop()]
        for halve, merge in zip(self.halving, self.falling, strict=True):
            fallen.append(merge(torch.cat([halve(fallen[-1]), risen.pop()], 1)))
        return fallen

    def forward(self, image: Tensor) -> Tensor:
        heads = zip(self.pyramid(image), self.boxes, self.classes, strict=True)
        levels = [torch.cat([box(x), kind(x)], 1).flatten(2) for x, box, kind in heads]
        bins, classes = torch.cat(levels, 2).split([4 * self.BINS, 80], 1)
        chances = bins.unflatten(1, (4, self.BINS)).transpose(1, 2).softmax(1)
        return torch.cat([self.expectation(chances).flatten(1, 2), classes.sigmoid()], 1)


class SplitShuffle(nn.Module):
    """Each half of the channels takes 3 x 1 and 1 x 3 convolutions; then the halves interleave."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(self.branch(width // 2, dilation, axis) for axis in (0, 1))

    @staticmethod
    def branch(width: int, dilation: int, first_axis: int) -> nn.Module:
        layers: list[nn.Module] = []
        for step in (1, dilation):
            for axis in (first_axis, 1 - first_axis):
                kernel, padding = ((1, 3), (0, step)) if axis else ((3, 1), (step, 0))
                layers += [nn.Conv2d(width, width, kernel, 1, padding, step), nn.ReLU()]
            layers.insert(-1, nn.BatchNorm2d(width))
        return nn.Sequential(*layers)

    def forward(self, features: Tensor) -> Tensor:
        halves = zip(self.branches, features.chunk(2, dim=1), strict=True)
        joined = relu(features + torch.cat([branch(half) for branch, half in halves], 1))
        batch, _, height, width = joined.shape
        return joined.view(batch, 2, -1, height, width).transpose(1, 2).flatten(1, 2)


class PoolBeside(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs - inputs, 3, 2, 1)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return relu(self.norm(torch.cat([self.convolution(features), max_pool2d(features, 2)], 1)))


def lednet() -> nn.Module:
    layers: list[nn.Module] = []
    stages = (3, 32, [1] * 3), (32, 64, [1] * 2), (64, 128, [1, 2, 5, 9, 2, 5, 9, 17])
    for inputs, width, dilations in stages:
        layers += [PoolBeside(inputs, width), *(SplitShuffle(width, step) for step in dilations)]
    enlarge = nn.Upsample(scale_factor=8, mode="bilinear", align_corners=True)
    return nn.Sequential(*layers, nn.Conv2d(128, 19, 1), enlarge)


class LinkNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = timm.create_model("resnet18", features_only=True, out_indices=(1, 2, 3, 4))
        self.decoders = nn.ModuleList(
            nn.Sequential(unit(n, n // 4), doubling(n // 4, n // 4, 3), unit(n // 4, outputs))
            for n, outputs in pairwise((512, 256, 128, 64, 64))
        )
        self.head = nn.Sequential(doubling(64, 32, 3), unit(32, 32, 3), nn.Conv2d(32, 5, 3, 1, 1))

    def forward(self, image: Tensor) -> Tensor:
        skips = self.encoder(image)
        features = skips.pop()
        for decoder in self.decoders:
            features = decoder(features) + skips.pop() if skips else decoder(features)
        logits: Tensor = self.head(features)
        return logits


def separable(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(unit(inputs, inputs, 3, stride, inputs), unit(inputs, outputs))


def inverted_stage(inputs: int, outputs: int, stride: int) -> nn.Module:
    def layers(width: int, stride: int) -> list[nn.Module]:
        wide = 6 * width
        narrow = unit(wide, outputs, activation=nn.Identity)
        return [unit(width, wide), unit(wide, wide, 3, stride, wide), narrow]

    repeats = (Residual(*layers(outputs, 1)) for _ in range(2))
    return nn.Sequential(*layers(inputs, stride), *repeats)


class FastScnn(nn.Module):
    """Gives the logits of two classes, at the image's size."""

    def __init__(self) -> None:
        super().__init__()
        self.shrink = nn.Sequential(unit(3, 32, 3, 2), separable(32, 48, 2), separable(48, 64, 2))
        stages = (64, 64, 2), (64, 96, 2), (96, 128, 1)
        self.context = nn.Sequential(*(inverted_stage(*stage) for stage in stages))
        self.pooled = nn.ModuleList(nn.Conv2d(128, 32, 1) for _ in range(4))
        self.merge = unit(256, 128)
        self.coarse = separable(128, 128)
        self.fine = unit(64, 128, activation=nn.Identity)
        self.head = nn.Sequential(separable(128, 128), separable(128, 128), nn.Conv2d(128, 2, 1))

    def forward(self, image: Tensor) -> Tensor:
        def enlarged(features: Tensor, like: Tensor) -> Tensor:
            result: Tensor = interpolate(features, like.shape[2:], None, "bilinear", True)
            return result

        fine = self.shrink(image)
        coarse = self.context(fine)
        pools = [
            enlarged(relu(layer(adaptive_avg_pool2d(coarse, 2**level))), coarse)
            for level, layer in enumerate(self.pooled)
        ]
        coarse = self.coarse(enlarged(self.merge(torch.cat([coarse, *pools], 1)), fine))
        return enlarged(self.head(relu(self.fine(fine) + coarse)), image)


def dcgan() -> nn.Module:
    first = nn.ConvTranspose2d(100, 512, 4, bias=False), nn.BatchNorm2d(512), nn.ReLU()
    middle = (doubling(*pair, 4) for pair in pairwise((512, 256, 128, 64)))
    return nn.Sequential(*first, *middle, nn.ConvTranspose2d(64, 3, 4, 2, 1), nn.Tanh())
