"""The benchmark's models and their cases. Adding a model is one row of MODELS."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]
InputMaker = Callable[[np.random.Generator], Tensors]


class Exporter(Enum):
    TORCHSCRIPT = "TorchScript"
    DYNAMO = "dynamo"
    HUB = "hub's file"


@dataclass(frozen=True)
class Model:
    """One ONNX file. `variants` maps a row label's suffix to the inputs that the row is run on."""

    name: str
    title: str
    repository: str | None
    exporter: Exporter
    variants: dict[str, InputMaker]
    dynamic_axes: tuple[str, ...] = ()  # Names for the leading axes of every input.
    external_weights: bool = False
    logits: bool = True
    attention_layers: int = 0
    in_mean: bool = True

    @property
    def trained(self) -> bool:
        """Weights are trained or seeded by the table alone, never by what a download finds."""
        return self.repository is not None

    @property
    def convolutional(self) -> bool:
        takes_image = any(array.ndim == 4 for array in self.cases[0].inputs().values())
        return takes_image and not self.attention_layers

    @property
    def cases(self) -> list["Case"]:
        return [Case(self, variant) for variant in self.variants]


@dataclass(frozen=True)
class Case:
    """One row of the results: a model at one input shape."""

    model: Model = field(repr=False)
    variant: str

    @property
    def name(self) -> str:
        return f"{self.model.name}-{self.variant}" if self.variant else self.model.name

    @property
    def group(self) -> str:
        return self.model.name

    @property
    def label(self) -> str:
        weights = "" if self.model.trained else "(random weights)"
        return " ".join(filter(None, [self.model.title, self.variant, weights]))

    def inputs(self, seed: int = 0) -> Tensors:
        return self.model.variants[self.variant](np.random.default_rng(seed))


def normal(name: str, *shape: int) -> InputMaker:
    return lambda random: {name: random.standard_normal(shape, dtype=np.float32)}


def prompt(batch: int, tokens: int, vocabulary: int) -> InputMaker:
    """Random tokens. Each row after the first is a little shorter, so that its mask matters."""

    def make(random: np.random.Generator) -> Tensors:
        lengths = tokens - np.arange(batch) * tokens // (2 * batch)
        return {
            "input_ids": random.integers(vocabulary, size=(batch, tokens), dtype=np.int64),
            "attention_mask": (np.arange(tokens) < lengths[:, None]).astype(np.int64),
        }

    return make


def sentences(batch: int, tokens: int) -> InputMaker:
    make = prompt(batch, tokens, vocabulary=30522)
    return lambda random: make(random) | {"token_type_ids": np.zeros((batch, tokens), np.int64)}


IMAGE = {"": normal("image", 1, 3, 224, 224)}

MODELS = [
    Model(
        "resnet18", "ResNet-18", "timm/resnet18.a1_in1k", Exporter.TORCHSCRIPT, IMAGE, ("batch",)
    ),
    Model("resnet50", "ResNet-50", "timm/resnet50.a1_in1k", Exporter.DYNAMO, IMAGE, ("batch",)),
    Model(
        "mobilenetv2", "MobileNetV2", "timm/mobilenetv2_100.ra_in1k", Exporter.TORCHSCRIPT, IMAGE
    ),
    Model(
        "efficientnet_b0", "EfficientNet-B0", "timm/efficientnet_b0.ra_in1k", Exporter.DYNAMO, IMAGE
    ),
    Model("convnext_tiny", "ConvNeXt-T", "timm/convnext_tiny.fb_in1k", Exporter.TORCHSCRIPT, IMAGE),
    Model("unet", "U-Net", None, Exporter.TORCHSCRIPT, {"": normal("image", 1, 3, 256, 256)}),
    Model(
        "vit_base",
        "ViT-B/16",
        "google/vit-base-patch16-224",
        Exporter.DYNAMO,
        IMAGE,
        ("batch",),
        external_weights=True,
        attention_layers=12,
    ),
    Model(
        "minilm",
        "MiniLM-L6",
        "Xenova/all-MiniLM-L6-v2",
        Exporter.HUB,
        {"1x16": sentences(1, 16), "1x128": sentences(1, 128), "8x128": sentences(8, 128)},
        logits=False,
        attention_layers=6,
    ),
    Model(
        "distilgpt2",
        "DistilGPT2",
        "distilbert/distilgpt2",
        Exporter.TORCHSCRIPT,
        {"1x128": prompt(1, 128, vocabulary=50257)},
        ("batch", "tokens"),
        attention_layers=6,
    ),
    Model(
        "whisper_encoder",
        "Whisper-tiny encoder",
        "openai/whisper-tiny",
        Exporter.DYNAMO,
        {"": normal("features", 1, 80, 3000)},
        logits=False,
        attention_layers=4,
    ),
    Model(
        "mlp",
        "MLP",
        None,
        Exporter.TORCHSCRIPT,
        {"": normal("x", 1, 64)},
        logits=False,
        in_mean=False,
    ),
]
MODELS_BY_NAME = {model.name: model for model in MODELS}
CASES = [case for model in MODELS for case in model.cases]
