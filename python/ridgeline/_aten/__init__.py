"""PyTorch's ATen operators as ONNX nodes, for both the `ridge` device and the compile backend."""

from ridgeline._aten import (  # noqa: F401
    activations,
    arithmetic,
    indexing,
    layers,
    products,
    randomness,
    reductions,
    shapes,
)
