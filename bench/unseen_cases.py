"""More architectures, apart from the suite, to show how far its results carry over.

All have seeded random weights. Adding one is a row here, and one in `unseen_networks.py`.
"""

import numpy as np

from bench.suite import IMAGE, Exporter, InputMaker, Model, Tensors, normal, prompt

DLRM_TABLES, DLRM_ROWS = 26, 2000
DEBERTA_VOCABULARY = 8000


def clicks(batch: int) -> InputMaker:
    def make(random: np.random.Generator) -> Tensors:
        ids = random.integers(DLRM_ROWS, size=(batch, DLRM_TABLES), dtype=np.int64)
        return normal("counts", batch, 13)(random) | {"ids": ids}

    return make


def model(
    name: str,
    title: str,
    variants: dict[str, InputMaker],
    exporter: Exporter = Exporter.TORCHSCRIPT,
) -> Model:
    axes = ("batch",) if len(variants) > 1 else ()
    return Model(name, title, None, exporter, variants, axes, logits=False)


def image(batch: int, channels: int, height: int, width: int) -> dict[str, InputMaker]:
    return {f"{batch}x{height}x{width}": normal("image", batch, channels, height, width)}


MODELS = [
    model("yolo", "YOLOv8n-style detector", image(1, 3, 640, 640)),
    model("ghostnet", "GhostNet", IMAGE, Exporter.DYNAMO),
    model("hrnet", "HRNet-W18-small", IMAGE),
    model("dpn", "DPN-68", IMAGE),
    model("lednet", "LEDNet-style encoder", image(1, 3, 256, 512)),
    model("linknet", "LinkNet", image(1, 3, 256, 256)),
    model("fast_scnn", "Fast-SCNN", image(1, 3, 1024, 1024)),
    model("dcgan", "DCGAN generator", {"batch32": normal("noise", 32, 100, 1, 1)}),
    model("maxvit", "MaxViT-pico", image(1, 3, 256, 256)),
    model("wav2vec2", "wav2vec 2.0, 4 layers", {"2s": normal("samples", 1, 32000)}),
    model("deberta", "DeBERTa-v3, 6 layers", {"1x128": prompt(1, 128, DEBERTA_VOCABULARY)}),
    model("crnn", "CRNN", image(1, 1, 32, 256)),
    model("lstm", "Two-way LSTM", {f"{n}x50": normal("x", n, 50, 128) for n in (1, 32)}),
    model("gru", "GRU", {f"{n}x100": normal("x", n, 100, 40) for n in (1, 32)}),
    model("tcn", "TCN", {"1x4000": normal("x", 1, 9, 4000)}),
    model("dlrm", "DLRM", {"batch32": clicks(32)}),
]
CASES = [case for model in MODELS for case in model.cases]
