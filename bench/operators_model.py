"""How a case of `bench.operators` is written, and the one-node model that it stands for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray

OPSET = 24
Array = NDArray[Any]


@dataclass(frozen=True)
class Operand:
    """Made only when its case runs. A list of arrays is a sequence."""

    make: Callable[[np.random.Generator], Array | list[Array]]
    constant: bool = False

    def fixed(self) -> "Operand":
        """The same values as an initializer."""
        return Operand(self.make, constant=True)


def values(*shape: int, low: float = -3, high: float = 3, dtype: DTypeLike = "f4") -> Operand:
    """Uniform in [low, high). Integers round down, and unsigned ones start at zero or above."""

    def make(random: np.random.Generator) -> Array:
        kind = np.dtype(dtype).kind
        if kind == "f":
            return np.asarray(low + (high - low) * random.random(shape, np.float32), dtype)
        if kind == "b":
            return np.asarray(random.random(shape, np.float32) < 0.5)
        return np.asarray(
            random.integers(int(max(low, 0) if kind == "u" else low), int(high), shape), dtype
        )

    return Operand(make)


def indices(*shape: int, below: int) -> Operand:
    return values(*shape, low=0, high=below, dtype="i8")


def places(*shape: int, below: int) -> Operand:
    """Indices of which no two are equal."""
    return Operand(lambda random: random.choice(below, shape, replace=False))


def weights(*shape: int) -> Operand:
    return values(*shape, low=-0.2, high=0.2).fixed()


def given(value: Any, dtype: DTypeLike = "i8") -> Operand:
    return Operand(lambda _: np.asarray(value, dtype), constant=True)


def fed(value: Any, dtype: DTypeLike = "i8") -> Operand:
    return Operand(lambda _: np.asarray(value, dtype))


def sequence(element: Operand, count: int) -> Operand:
    return Operand(lambda random: [np.asarray(element.make(random)) for _ in range(count)])


def declare(name: str, value: Array | list[Array]) -> onnx.ValueInfoProto:
    is_list = isinstance(value, list)
    example = np.asarray(value[0] if is_list else value)
    kind = onnx.helper.np_dtype_to_tensor_dtype(example.dtype)
    if is_list:
        return onnx.helper.make_tensor_sequence_value_info(name, kind, example.shape)
    return onnx.helper.make_tensor_value_info(name, kind, example.shape)


class Case:
    """`title` is the operator, then a space and the variant, if any. None is an absent operand.

    Operand i is named `xi`. The last `outer` are not the node's inputs, but read by its graphs.
    """

    def __init__(
        self,
        title: str,
        *operands: Operand | None,
        outputs: int = 1,
        outer: int = 0,
        opset: int = OPSET,
        **attributes: Any,
    ):
        self.title = title
        self.domain, _, self.operator = title.split()[0].rpartition(".")
        self.operands = operands
        self.outputs = [f"y{index}" for index in range(outputs)]
        self.outer = outer
        self.opset = opset
        self.attributes = attributes
        if self.operator == "QLinearSoftmax":  # It has an attribute of that name.
            self.attributes["opset"] = opset

    def build(self) -> tuple[bytes, dict[str, Array | list[Array]]]:
        """The model and its feeds, the same on every call."""
        random = np.random.default_rng(0)
        names, feeds, initializers = [], {}, []
        for index, operand in enumerate(self.operands):
            names.append(f"x{index}" if operand else "")
            if operand and operand.constant:
                array = np.asarray(operand.make(random))
                initializers.append(onnx.numpy_helper.from_array(array, names[-1]))
            elif operand:
                feeds[names[-1]] = operand.make(random)
        del names[len(names) - self.outer :]
        helper = onnx.helper
        node = helper.make_node(
            self.operator, names, self.outputs, domain=self.domain, **self.attributes
        )
        inputs = [declare(name, value) for name, value in feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph([node], self.title, inputs, outputs, initializers)
        opsets = [helper.make_opsetid(*entry) for entry in {self.domain: 1, "": self.opset}.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return model.SerializeToString(), feeds
