"""Runs ONNX neural networks.

net = ridgeline.Inferencer("model.onnx")
logits = net.run({"image": image})["logits"]
"""

from ridgeline._core import (
    Comparison,
    Error,
    Inferencer,
    InvalidError,
    Profile,
    QuantizeReport,
    UnsupportedError,
    __version__,
    compare,
    devices,
    keygen,
    operators,
    pack,
    peak,
    quantize,
)
from ridgeline._records import DeviceInfo, ModelHeader, NodePlacement, SupportedOperator, TensorInfo

__all__ = [
    "Comparison",
    "DeviceInfo",
    "Error",
    "Inferencer",
    "InvalidError",
    "ModelHeader",
    "NodePlacement",
    "Profile",
    "QuantizeReport",
    "SupportedOperator",
    "TensorInfo",
    "UnsupportedError",
    "__version__",
    "compare",
    "devices",
    "keygen",
    "operators",
    "pack",
    "peak",
    "quantize",
]
