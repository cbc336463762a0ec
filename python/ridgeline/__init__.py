"""Runs ONNX neural networks.

net = ridgeline.Inferencer("model.onnx")
logits = net.run({"image": image})["logits"]
"""

from ridgeline._core import (
    Comparison,
    DeviceTensor,
    Error,
    Inferencer,
    InvalidError,
    Profile,
    QuantizeReport,
    UnsupportedError,
    __version__,
    compare,
    keygen,
    memory_statistics,
    operators,
    pack,
    peak,
    quantize,
    release_memory,
    synchronize,
)
from ridgeline._devices import devices
from ridgeline._records import (
    DeviceInfo,
    MemoryStatistics,
    ModelHeader,
    NodePlacement,
    SupportedOperator,
    TensorInfo,
)

__all__ = [
    "Comparison",
    "DeviceInfo",
    "DeviceTensor",
    "Error",
    "Inferencer",
    "InvalidError",
    "MemoryStatistics",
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
    "memory_statistics",
    "operators",
    "pack",
    "peak",
    "quantize",
    "release_memory",
    "synchronize",
]
