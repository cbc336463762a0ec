"""The models of `unseen_cases.py` as PyTorch modules."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import timm
import torch
import transformers
from torch import Tensor, nn

from bench.unseen_cases import DEBERTA_VOCABULARY, DLRM_ROWS, DLRM_TABLES
from bench.unseen_images import FastScnn, LinkNet, Residual, Yolo, dcgan, lednet, unit


class Encoder(nn.Module):
    def __init__(self, architecture: str, **settings: object) -> None:
        super().__init__()
        config = transformers.AutoConfig.for_model(architecture, **settings)
        self.model = transformers.AutoModel.from_config(config)  # type: ignore[no-untyped-call]

    def forward(self, *inputs: Tensor) -> Tensor:
        hidden: Tensor = self.model(*inputs).last_hidden_state
        return hidden


def deberta() -> nn.Module:
    return Encoder(
        "deberta-v2",
        vocab_size=DEBERTA_VOCABULARY,
        hidden_size=384,
        intermediate_size=1536,
        num_attention_heads=6,
        num_hidden_layers=6,
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        norm_rel_ebd="layer_norm",
        position_biased_input=False,
    )


class Tagger(nn.Module):
    """Two recurrent layers, and logits at every step."""

    def __init__(self, cell: type[nn.LSTM | nn.GRU], inputs: int, directions: int) -> None:
        super().__init__()
        self.layers = cell(inputs, 256, 2, batch_first=True, bidirectional=directions == 2)
        self.head = nn.Linear(256 * directions, 37)

    def forward(self, steps: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layers(steps)[0])
        return logits


class Crnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        square, tall = partial(nn.MaxPool2d, 2), partial(nn.MaxPool2d, 2, (2, 1), (0, 1))
        self.features = nn.Sequential(
            *(unit(1, 64, 3), square(), unit(64, 128, 3), square()),
            *(unit(128, 256, 3), unit(256, 256, 3), tall()),
            *(unit(256, 512, 3), unit(512, 512, 3), tall()),
            *(nn.Conv2d(512, 512, 2), nn.ReLU()),
        )
        self.tagger = Tagger(nn.LSTM, 512, directions=2)

    def forward(self, image: Tensor) -> Tensor:
        logits: Tensor = self.tagger(self.features(image).flatten(1, 2).transpose(1, 2))
        return logits


class CausalConvolution(nn.Conv1d):
    """Pads both ends, and drops the outputs that would see the future."""

    def __init__(self, width: int, kernel: int, dilation: int) -> None:
        super().__init__(width, width, kernel, 1, (kernel - 1) * dilation, dilation)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input)[..., : -int(self.padding[0])].relu()


def tcn(width: int = 75) -> nn.Module:
    layers: list[nn.Module] = [nn.Conv1d(9, width, 1)]
    for level in range(8):
        layers += [Residual(*(CausalConvolution(width, 4, 2**level) for _ in range(2))), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv1d(width, 6, 1))


def perceptron(*widths: int) -> nn.Module:
    return nn.Sequential(*(nn.Sequential(nn.Linear(*pair), nn.ReLU()) for pair in pairwise(widths)))


class Dlrm(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(DLRM_ROWS, width) for _ in range(DLRM_TABLES))
        self.pairs = torch.tril_indices(DLRM_TABLES + 1, DLRM_TABLES + 1, -1)
        self.bottom = perceptron(13, 512, 256, width)
        self.top = perceptron(width + self.pairs.shape[1], 512, 256)
        self.head = nn.Linear(256, 1)

    def forward(self, counts: Tensor, ids: Tensor) -> Tensor:
        dense = self.bottom(counts)
        rows = torch.stack([dense, *(table(ids[:, i]) for i, table in enumerate(self.tables))], 1)
        products = (rows @ rows.transpose(1, 2))[:, self.pairs[0], self.pairs[1]]
        logits: Tensor = self.head(self.top(torch.cat([dense, products], 1)))
        return logits


def from_timm(name: str) -> Callable[[], nn.Module]:
    return partial(timm.create_model, name, exportable=True)


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "yolo": Yolo,
    "ghostnet": from_timm("ghostnet_100"),
    "hrnet": from_timm("hrnet_w18_small_v2"),
    "dpn": from_timm("dpn68"),
    "lednet": lednet,
    "linknet": LinkNet,
    "fast_scnn": FastScnn,
    "dcgan": dcgan,
    "maxvit": from_timm("maxvit_pico_rw_256"),
    "wav2vec2": partial(Encoder, "wav2vec2", num_hidden_layers=4),
    "deberta": deberta,
    "crnn": Crnn,
    "lstm": partial(Tagger, nn.LSTM, 128, directions=2),
    "gru": partial(Tagger, nn.GRU, 40, directions=1),
    "tcn": tcn,
    "dlrm": Dlrm,
}
