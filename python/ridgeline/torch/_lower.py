"""Which operators are native, and each as a model for the arguments that the adapter meets."""

import dataclasses
import functools
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ridgeline._aten.graph import Graph, Number, UnsupportedError, Value, require
from ridgeline._aten.registry import LOWERINGS, Lowering, flattened, is_complex

# As in the adapter's call.h and signature.h.
NONE, RANDOM = -1, -2
KIND, OUTLINE, WHOLE = range(3)
# In the order of c10::ScalarType. Python cannot read that.
SCALAR_TYPES = {
    0: torch.uint8, 1: torch.int8, 2: torch.int16, 3: torch.int32, 4: torch.int64,
    5: torch.float16, 6: torch.float32, 7: torch.float64, 9: torch.complex64, 11: torch.bool,
    15: torch.bfloat16, 28: torch.uint32,
}  # fmt: skip
TYPE_NUMBERS = {dtype: number for number, dtype in SCALAR_TYPES.items()}


@dataclasses.dataclass(frozen=True)
class NativeOp:
    schema: Any
    lowering: Lowering
    argument_count: int  # That the lowering takes. Any others are `out` arguments.

    def details(self) -> list[int]:
        def detail(argument: Any) -> int:
            kind = str(argument.type).removeprefix("Optional[").removesuffix("]")
            if argument.name in self.lowering.fixed:
                return WHOLE
            if "Tensor" in kind:
                return KIND if self.lowering.is_pointwise else OUTLINE
            return KIND if kind in ("number", "float") else WHOLE

        return [detail(argument) for argument in self.schema.arguments]


def forms_of(name: str) -> Iterator[tuple[Any, int]]:
    """The schemas of an operator and of its in-place and `out` forms, with its argument count."""

    def inputs(op: Any) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in op._schema.arguments if not x.is_out]

    family, _, overload = name.partition(".")
    own = getattr(getattr(torch.ops.aten, family), overload or "default")
    is_mutable = own._schema.is_mutable
    for packet in (getattr(torch.ops.aten, family + end, None) for end in ("", "_")):
        for op in (getattr(packet, each) for each in packet.overloads()) if packet else ():
            is_form = not is_mutable and op._schema.is_mutable and inputs(op) == inputs(own)
            # A composite operator reaches the device as others, and has their gradients.
            if (op is own or is_form) and not op._can_decompose():
                yield op._schema, len(own._schema.arguments)


@functools.cache
def native_ops() -> dict[str, NativeOp]:
    return {
        f"{schema.name}.{schema.overload_name}".rstrip("."): NativeOp(schema, lowering, count)
        for name, lowering in LOWERINGS.items()
        if lowering.on_device
        for schema, count in forms_of(name)
        if torch._C._dispatch_has_kernel(f"{schema.name}.{schema.overload_name}".rstrip("."))
    }


class Lowerer:
    """It shows the lowering no more of the arguments than the adapter's Signature holds."""

    def __init__(self, op: NativeOp, arguments: Sequence[Any]) -> None:
        self.op, self.arguments = op, arguments
        self.graph = Graph(validated=False)
        self.graph.random_word = self.random_word
        self.sources: dict[str, tuple[int, int, int]] = {}
        given = flattened(arguments[: op.argument_count])
        self.rank = max((x.dim() for x in given if isinstance(x, torch.Tensor)), default=0)
        self.reorders = op.lowering.is_pointwise and not any(
            x.is_complex() if isinstance(x, torch.Tensor) else is_complex(x) for x in given
        )

    def read(self, argument: int, item: int, dtype: torch.dtype, rank: int = 0) -> Value:
        value = self.graph.input(dtype, [None] * rank)
        self.sources[value.name] = (argument, item, TYPE_NUMBERS[dtype])
        return value

    def random_word(self) -> Value:
        names = [argument.name for argument in self.op.schema.arguments]
        generator = names.index("generator") if "generator" in names else NONE
        return self.read(generator, RANDOM, torch.uint32)

    def convert(self, x: Any, detail: int, argument: int, item: int = NONE) -> Any:
        if isinstance(x, list):
            return [self.convert(each, detail, argument, index) for index, each in enumerate(x)]
        if isinstance(x, torch.Tensor):
            rank = self.rank if self.reorders and x.dim() else x.dim()
            value = self.read(argument, item, x.dtype, rank)
            sizes = tuple(size if size < 2 or detail == WHOLE else None for size in x.shape)
            return dataclasses.replace(value, sizes=() if detail == KIND else sizes)
        if isinstance(x, int) and "ScalarType" in str(self.op.schema.arguments[argument].real_type):
            require(x in SCALAR_TYPES)
            return SCALAR_TYPES[x]
        if detail == WHOLE or not isinstance(x, int | float | complex):
            return x
        # A number in a tensor's place stands for a tensor, which a lowering cannot do without.
        require(self.op.lowering.is_pointwise or detail == KIND)
        if x in (0, 1) and math.copysign(1, x.real) > 0:
            return x
        return Number(type(x), functools.partial(self.read, argument, item))

    def lower(self) -> tuple[list[int], bool, list[int], list[int]]:
        pairs = zip(self.arguments[: self.op.argument_count], self.op.details(), strict=False)
        values = [self.convert(x, detail, index) for index, (x, detail) in enumerate(pairs)]
        results = self.op.lowering(self.graph, values)
        written = [
            (index, argument.is_out)
            for index, argument in enumerate(self.op.schema.arguments)
            if argument.alias_info and argument.alias_info.is_write
        ]
        places: list[int] = []
        for position, result in enumerate(results):
            index, resizes = written[position] if written else (NONE, False)
            require(not written or (result and result.dtype == self.arguments[index].dtype))
            if result is not None:
                places += [position, index, resizes, TYPE_NUMBERS[result.dtype]]
        model = self.graph.model([result for result in results if result is not None])
        sources = [word for info in model.graph.input for word in self.sources[info.name]]
        return list(model.SerializeToString()), self.reorders, sources, places


def lower_or_decline(name: str, arguments: Sequence[Any]) -> tuple[Any, ...]:
    try:
        with torch._C.DisableTorchFunction():
            return Lowerer(native_ops()[name], arguments).lower()
    except UnsupportedError:
        return [], False, [], []


def lower(name: str, arguments: Sequence[Any]) -> tuple[Any, ...]:
    # torch.compile would trace it as part of the caller's function.
    is_traced = "torch._dynamo" in sys.modules
    function: Any = torch.compiler.disable(lower_or_decline) if is_traced else lower_or_decline
    return tuple(function(name, arguments))


def register(library: torch.library.Library) -> None:
    library.define("lower(str name, Any[] arguments) -> (int[], bool, int[], int[])")
    library.impl("lower", lower, "CompositeExplicitAutograd")
    for op in native_ops().values():
        torch.ops.ridge.add_native_op(op.schema.name, op.schema.overload_name, op.details())
