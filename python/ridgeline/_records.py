"""The plain data that Ridgeline reports."""

from typing import Any, NamedTuple

import numpy as np


class TensorInfo(NamedTuple):
    """An input or output as the model declares it."""

    name: str
    dtype: np.dtype[Any] | None
    """None if the model leaves it open."""
    shape: tuple[int | str | None, ...] | None
    """A dynamic axis is its name, or None if it has none. None if even the rank is open."""
    sequence: bool = False
    """Whether the value is a list of arrays, each of that type and shape."""
    optional: bool = False
    """Whether the value may be None."""


class ModelHeader(NamedTuple):
    """The file's descriptive fields, which have no bearing on a run."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int


class NodePlacement(NamedTuple):
    """One node of the optimised graph, and what runs it."""

    op: str
    """The core op, such as "conv"."""
    device: str
    """A device's name, or "host" for views and shape arithmetic."""
    kernel: str
    """The device's name for the code that it chose."""
    nodes: list[str]
    """The ONNX nodes that it stands for."""
    module: str
    """The module path that the exporter recorded, if any."""
    reason: str
    """Why the first device of the chain declined it, if it did."""


class DeviceInfo(NamedTuple):
    """A device that models can run on."""

    name: str
    description: str
    memory_bytes: int = 0
    """Of its own. 0 if it works in the host's."""
    missing: str = ""
    """Why it cannot be used; empty if it can."""


class MemoryStatistics(NamedTuple):
    """The state of a device's caching allocator."""

    used_bytes: int
    peak_used_bytes: int
    cached_bytes: int
    """Given back, and kept for reuse."""
    allocations: int
    """The blocks that the device has supplied."""
    reuses: int
    """Those that the cache has."""


class SupportedOperator(NamedTuple):
    """An ONNX operator that Ridgeline imports."""

    domain: str
    """Empty for ONNX's default domain."""
    type: str
    oldest_opset: int
    """Before this opset the operator meant something else."""


class QueueDeviceInfo(NamedTuple):
    """A queue device's limits and state."""

    chain: str
    max_queue_pairs: int
    max_models: int
    max_depth: int
    queue_pairs: int
    started: bool
    tiles: int
    tile_bytes: int
    """Unless it was given, 0 until the first model starts."""
    page_bytes: int
    used_pages: int


class QueueModelInfo(NamedTuple):
    """A model on a queue device."""

    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    unbatched_reason: str
    """Why its requests are never joined; empty if they are."""
    weight_bytes: int
    scratch_bytes: int
    started: bool


class QueueStatistics(NamedTuple):
    """Counts of requests, over all queue pairs."""

    enqueued: int
    dequeued: int
    refused: int
    """Offered to a queue pair that was full or stopped."""
    errors: int
