"""Writing an ONNX graph as formulas. A value knows its type and rank; Ridgeline finds its shape."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

TYPES = {
    torch.bool: TensorProto.BOOL,
    torch.uint8: TensorProto.UINT8,
    torch.uint32: TensorProto.UINT32,
    torch.int8: TensorProto.INT8,
    torch.int16: TensorProto.INT16,
    torch.int32: TensorProto.INT32,
    torch.int64: TensorProto.INT64,
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.float32: TensorProto.FLOAT,
    torch.float64: TensorProto.DOUBLE,
    torch.complex64: TensorProto.FLOAT,  # With one more axis, of 2.
}
OPSETS = {"": 23, "ridgeline": 1}


class UnsupportedError(Exception):
    """PyTorch has to run this call, or to say what is wrong with it."""


def require(condition: object) -> None:
    if not condition:
        raise UnsupportedError


def onnx_type(dtype: torch.dtype) -> int:
    require(dtype in TYPES)
    return TYPES[dtype]


@dataclass(frozen=True)
class Number:
    """A Python number that only a run tells. `read` gives it as a scalar of any type."""

    kind: type
    read: Callable[[torch.dtype], "Value"]


@dataclass(frozen=True, eq=False)
class Value:
    graph: "Graph"
    name: str
    dtype: torch.dtype
    rank: int
    sizes: tuple[int | None, ...] = ()  # Only of an operator's arguments. None is 2 or more.

    def __add__(self, other: Any) -> "Value":
        return self.graph.map("Add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return self.graph.map("Sub", self, other)

    def __rsub__(self, other: Any) -> "Value":
        return self.graph.map("Sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return self.graph.map("ComplexMul" if self.dtype.is_complex else "Mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return self.graph.map("ComplexDiv" if self.dtype.is_complex else "Div", self, other)

    def __rtruediv__(self, other: Any) -> "Value":
        return self.graph.scalar(other, self.dtype) / self

    def __neg__(self) -> "Value":
        return self.map("Neg")

    def __lt__(self, other: Any) -> "Value":
        return self.graph.map("Less", self, other, dtype=torch.bool)

    def __le__(self, other: Any) -> "Value":
        return self.graph.map("LessOrEqual", self, other, dtype=torch.bool)

    def __gt__(self, other: Any) -> "Value":
        return self.graph.map("Greater", self, other, dtype=torch.bool)

    def __ge__(self, other: Any) -> "Value":
        return self.graph.map("GreaterOrEqual", self, other, dtype=torch.bool)

    def equals(self, other: Any) -> "Value":
        return self.graph.map("Equal", self, other, dtype=torch.bool)

    def __and__(self, other: Any) -> "Value":
        return self.graph.map("And", self, other)

    def __or__(self, other: Any) -> "Value":
        return self.graph.map("Or", self, other)

    def __invert__(self) -> "Value":
        return self.map("Not")

    def map(self, op: str, **attributes: Any) -> "Value":
        return self.graph.map(op, self, **attributes)

    def then(self, op: str, *others: Any, **attributes: Any) -> "Value":
        """A node of this and other inputs, by default with this value's type and rank."""
        return self.graph.node(op, self, *others, **attributes)

    def choose(self, if_true: Any, if_false: Any) -> "Value":
        dtype = (if_true if isinstance(if_true, Value) else if_false).dtype
        choices = [self.graph.scalar(choice, dtype) for choice in (if_true, if_false)]
        rank = max(x.rank for x in (self, *choices))
        return self.then("Where", *choices, dtype=dtype, rank=rank)

    def to(self, dtype: torch.dtype) -> "Value":
        if dtype == self.dtype:
            return self
        require(not self.dtype.is_complex)
        if dtype.is_complex:
            real = self.to(torch.float32).unsqueeze(-1)
            pads = self.graph.ints([0, 1]), None, self.graph.ints([-1])
            return real.then("Pad", *pads, dtype=dtype, rank=self.rank)
        # PyTorch wraps where a float does not fit a narrow integer.
        wraps = self.dtype.is_floating_point and dtype in (torch.uint8, torch.int8, torch.int16)
        return (self.to(torch.int64) if wraps else self).then(
            "Cast", to=onnx_type(dtype), dtype=dtype
        )

    def widened(self) -> "Value":
        return self.to(working_type(self.dtype))

    def axis(self, dim: int) -> int:
        count = max(self.rank, 1)
        require(-count <= dim < count)
        return dim % count

    def shape(self, start: int = 0, end: int | None = None) -> "Value":
        end = self.rank if end is None else end
        return self.then("Shape", start=start, end=end, dtype=torch.int64, rank=1)

    def size(self, dim: int) -> "Value":
        return self.shape(self.axis(dim), self.axis(dim) + 1)

    def unsqueeze(self, *axes: int) -> "Value":
        return self.then("Unsqueeze", self.graph.ints(axes), rank=self.rank + len(axes))

    def squeeze(self, *axes: int) -> "Value":
        if not axes:
            return self
        return self.then("Squeeze", self.graph.ints(axes), rank=self.rank - len(axes))

    def reshape(self, sizes: Sequence[Any], rank: int | None = None) -> "Value":
        shape = self.graph.ints(sizes)
        return self.then("Reshape", shape, allowzero=1, rank=len(sizes) if rank is None else rank)

    def expand_as(self, other: "Value") -> "Value":
        return self.then("Expand", other.shape(), rank=max(self.rank, other.rank))

    def permute(self, order: Sequence[int]) -> "Value":
        return self if list(order) == sorted(order) else self.then("Transpose", perm=list(order))

    def slice(self, axis: int, start: Any, end: Any, step: Any = 1) -> "Value":
        return self.then("Slice", *(self.graph.ints([x]) for x in (start, end, axis, step)))

    def reduce(self, op: str, axes: Iterable[int], keep: bool = True) -> "Value":
        axes = list(axes)[: self.rank]
        if not axes:
            return self
        rank = self.rank if keep else self.rank - len(axes)
        return self.then(f"Reduce{op}", self.graph.ints(axes), keepdims=int(keep), rank=rank)


Amount = Value | float  # What a formula gets for a scalar argument.


def working_type(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


class Graph:
    def __init__(self, *, validated: bool) -> None:
        self.validated = validated  # Whether PyTorch has checked the arguments' shapes.
        self.nodes: list[NodeProto] = []
        self.inputs: dict[str, ValueInfoProto] = {}
        self.constants: list[TensorProto] = []
        self.random_word: Callable[[], Value]  # Only a device sets it.
        self._count = 0

    def _name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def input(self, dtype: torch.dtype, shape: Sequence[int | None]) -> Value:
        name, parts = self._name(), [2] * dtype.is_complex
        self.inputs[name] = helper.make_tensor_value_info(name, onnx_type(dtype), [*shape, *parts])
        return Value(self, name, dtype, len(shape), tuple(shape))

    def constant(self, values: Any, dtype: torch.dtype) -> Value:
        parts = [values.real, values.imag] if dtype.is_complex else values
        try:
            with np.errstate(over="ignore"):
                array = np.array(parts, helper.tensor_dtype_to_np_dtype(onnx_type(dtype)))
        except (OverflowError, TypeError, ValueError) as error:
            raise UnsupportedError from error
        self.constants.append(numpy_helper.from_array(array, self._name()))
        return Value(self, self.constants[-1].name, dtype, np.ndim(values))

    def scalar(self, x: Any, dtype: torch.dtype) -> Value:
        """A value, a Number or a Python number, in this type."""
        if isinstance(x, Value):
            return x.to(dtype)
        return x.read(dtype) if isinstance(x, Number) else self.constant(x, dtype)

    def ints(self, items: Sequence[Any]) -> Value:
        """A list of integers, Numbers and other such lists, joined."""
        if all(isinstance(item, int) for item in items):
            return self.constant(list(items), torch.int64)
        parts = [self.scalar([x] if isinstance(x, int) else x, torch.int64) for x in items]
        parts = [part if part.rank else part.unsqueeze(0) for part in parts]
        return parts[0] if len(parts) == 1 else self.node("Concat", *parts, axis=0)

    def count_to(self, end: Any) -> Value:
        end = self.ints([end]).squeeze(0)
        return self.constant(0, torch.int64).then("Range", end, self.scalar(1, end.dtype), rank=1)

    def results(self, op: str, inputs: Sequence[Any], count: int, **attributes: Any) -> list[str]:
        names = [self._name() for _ in range(count)]
        sources = ["" if x is None else x.name for x in inputs]
        domain = "ridgeline" if op.startswith("Complex") else ""
        self.nodes.append(helper.make_node(op, sources, names, domain=domain, **attributes))
        return names

    def node(
        self,
        op: str,
        *inputs: Any,
        dtype: torch.dtype | None = None,
        rank: int | None = None,
        **attributes: Any,
    ) -> Value:
        (name,) = self.results(op, inputs, 1, **attributes)
        return Value(self, name, dtype or inputs[0].dtype, inputs[0].rank if rank is None else rank)

    def map(self, op: str, *operands: Any, **attributes: Any) -> Value:
        """An elementwise node. The operands take the type of the first value among them."""
        dtype = next(x.dtype for x in operands if isinstance(x, Value))
        values = [self.scalar(x, dtype) for x in operands]
        return self.node(op, *values, rank=max(x.rank for x in values), **attributes)

    def conform(self, x: Value, *axes: tuple[Value, int]) -> Value:
        """`x`, which a run refuses unless its sizes are those of these axes of other arguments."""
        if self.validated:
            return x
        expected = [source.sizes[axis] for source, axis in axes]
        require(len(expected) == x.rank)
        require(all((a == 1) == (b == 1) for a, b in zip(x.sizes, expected, strict=True)))
        return x.then("Expand", self.ints([source.size(axis) for source, axis in axes]))

    def model(self, results: Sequence[Value]) -> ModelProto:
        """With only the nodes, constants and inputs that the results need."""
        names = [result.map("Identity").name for result in results]
        needed, nodes = set(names), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        graph = helper.make_graph(
            nodes[::-1],
            "aten",
            [info for name, info in self.inputs.items() if name in needed],
            [
                helper.make_tensor_value_info(name, onnx_type(result.dtype), None)
                for name, result in zip(names, results, strict=True)
            ],
            [constant for constant in self.constants if constant.name in needed],
        )
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=11, producer_name="ridgeline.compile"
        )
