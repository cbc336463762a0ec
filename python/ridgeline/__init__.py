"""Runs ONNX neural networks.

net = ridgeline.Inferencer("model.onnx")
logits = net.run({"image": image})["logits"]
"""

from ridgeline._algebra import COMPLEX as complex
from ridgeline._algebra import QUATERNION as quaternion
from ridgeline._core import (
    BusyError,
    CancelledError,
    Comparison,
    DeviceTensor,
    Error,
    Inferencer,
    InvalidError,
    NoRoomError,
    Profile,
    QuantizeReport,
    QueueDevice,
    Request,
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
    QueueDeviceInfo,
    QueueModelInfo,
    QueueStatistics,
    SupportedOperator,
    TensorInfo,
)

__all__ = [
    "BusyError",
    "CancelledError",
    "Comparison",
    "DeviceInfo",
    "DeviceTensor",
    "Error",
    "Inferencer",
    "InvalidError",
    "MemoryStatistics",
    "ModelHeader",
    "NoRoomError",
    "NodePlacement",
    "Profile",
    "QuantizeReport",
    "QueueDevice",
    "QueueDeviceInfo",
    "QueueModelInfo",
    "QueueStatistics",
    "Request",
    "SupportedOperator",
    "TensorInfo",
    "UnsupportedError",
    "__version__",
    "compare",
    "complex",
    "devices",
    "keygen",
    "memory_statistics",
    "operators",
    "pack",
    "peak",
    "quantize",
    "quaternion",
    "release_memory",
    "synchronize",
]
