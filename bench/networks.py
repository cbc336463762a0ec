"""The suite's models as PyTorch modules that take plain tensors and return one."""

from collections.abc import Callable
from itertools import pairwise

import timm
import torch
import transformers
from torch import Tensor, nn

from bench.suite import Model
from bench.unseen_networks import NETWORKS


class ImageClassifier(nn.Module):
    def __init__(self, repository: str) -> None:
        super().__init__()
        self.model = transformers.AutoModelForImageClassification.from_pretrained(repository)

    def forward(self, image: Tensor) -> Tensor:
        logits: Tensor = self.model(pixel_values=image).logits
        return logits


class LanguageModel(nn.Module):
    """Logits at every position of a prompt, without a key-value cache."""

    def __init__(self, repository: str) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(repository, use_cache=False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        logits: Tensor = self.model(input_ids=input_ids, attention_mask=attention_mask).logits
        return logits


class SpeechEncoder(nn.Module):
    def __init__(self, repository: str) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(repository).encoder

    def forward(self, features: Tensor) -> Tensor:
        hidden: Tensor = self.encoder(features).last_hidden_state
        return hidden


class SentenceEncoder(nn.Module):
    """The suite's file comes from the hub; these are the weights that it was made from."""

    def __init__(self, _repository: str) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(
            "sentence-transformers/all-MiniLM-L6-v2"
        )

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        hidden: Tensor = self.model(input_ids, attention_mask, token_type_ids).last_hidden_state
        return hidden


def double_convolution(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        convolution = nn.Conv2d(width, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    WIDTHS = (32, 64, 128, 256, 512)
    CLASSES = 2

    def __init__(self) -> None:
        super().__init__()
        rising = list(pairwise(reversed(self.WIDTHS)))
        self.stem = double_convolution(3, self.WIDTHS[0])
        self.down = nn.ModuleList(double_convolution(*pair) for pair in pairwise(self.WIDTHS))
        self.up = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, stride=2) for pair in rising)
        self.merge = nn.ModuleList(double_convolution(*pair) for pair in rising)
        self.head = nn.Conv2d(self.WIDTHS[0], self.CLASSES, 1)

    def forward(self, image: Tensor) -> Tensor:
        features = self.stem(image)
        skips = []
        for down in self.down:
            skips.append(features)
            features = down(nn.functional.max_pool2d(features, 2))
        for up, merge in zip(self.up, self.merge, strict=True):
            features = merge(torch.cat([skips.pop(), up(features)], dim=1))
        logits: Tensor = self.head(features)
        return logits


def mlp(width: int = 64) -> nn.Module:
    first, second, third = (nn.Linear(width, width) for _ in range(3))
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), third)


@torch.no_grad()
def seeded(build: Callable[[], nn.Module], model: Model) -> nn.Module:
    """Build a network in which every layer matters.

    PyTorch's default weights shrink the signal at each layer, until biases alone decide the output.
    These keep its variance, and batch norms get the statistics of the model's random input.
    """
    torch.manual_seed(0)
    network = build()
    for layer in network.modules():
        if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        elif isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.8, 1.2)
            nn.init.normal_(layer.bias, std=0.1)
            layer.momentum = None  # The statistics are the plain average of the batches seen.
    for seed in range(2):
        network.train()(*map(torch.from_numpy, model.cases[0].inputs(seed).values()))
    return network


SEEDED: dict[str, Callable[[], nn.Module]] = {"unet": UNet, "mlp": mlp, **NETWORKS}
TRANSFORMERS: dict[str, Callable[[str], nn.Module]] = {
    "vit_base": ImageClassifier,
    "minilm": SentenceEncoder,
    "distilgpt2": LanguageModel,
    "whisper_encoder": SpeechEncoder,
}


def build_network(model: Model) -> nn.Module:
    if model.repository is None:
        return seeded(SEEDED[model.name], model)
    if model.name in TRANSFORMERS:
        return TRANSFORMERS[model.name](model.repository)
    return timm.create_model(f"hf-hub:{model.repository}", pretrained=True, exportable=True)
