"""The table of lowerings, and the type rules that they share.

A lowering takes the Graph and every argument of the operator's schema, in order. A tensor is a
Value, and a scalar that is not known yet a Number. It returns what the operator does, with None
for an absent result, or raises UnsupportedError.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from ridgeline._aten.graph import Graph, Number, Value, require, working_type

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Lowering:
    function: Callable[..., Any]
    is_pointwise: bool = False
    takes_complex: bool = False
    on_device: bool = True
    in_graphs: bool = True
    # The scalars that it needs as Python numbers, and the tensors whose sizes it needs.
    fixed: Sequence[str] = ()

    def __call__(self, graph: Graph, arguments: Sequence[Any]) -> list[Value | None]:
        require(self.takes_complex or not any(map(is_complex, flattened(arguments))))
        results = self.function(graph, *arguments)
        return list(results) if isinstance(results, list | tuple) else [results]


LOWERINGS: dict[str, Lowering] = {}  # By names such as "add.Tensor" and "relu".


def flattened(arguments: Sequence[Any]) -> list[Any]:
    return [x for item in arguments for x in (item if isinstance(item, list | tuple) else [item])]


def lowers(names: str, **traits: Any) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        LOWERINGS.update(dict.fromkeys(names.split(), Lowering(function, **traits)))
        return function

    return register


def type_of(x: Any) -> torch.dtype:
    if isinstance(x, Value):
        return x.dtype
    real = torch.get_default_dtype()
    types = {bool: torch.bool, int: torch.int64, float: real}
    kind = x.kind if isinstance(x, Number) else type(x)
    return types.get(kind) or torch.promote_types(real, torch.complex64)


def is_complex(x: Any) -> bool:
    return isinstance(x, Value | Number | complex) and type_of(x).is_complex


def category(dtype: torch.dtype) -> int:
    return 3 if dtype.is_complex else 2 if dtype.is_floating_point else int(dtype != torch.bool)


def promoted(operands: Sequence[Any]) -> torch.dtype:
    """Tensors with axes decide, then those without, then numbers: each only if of a higher kind."""
    result = None
    for priority in range(3):
        types = [
            type_of(x)
            for x in operands
            if priority == (2 if not isinstance(x, Value) else int(x.rank == 0))
        ]
        require(torch.uint32 not in types)
        if not types:
            continue
        dtype = functools.reduce(torch.promote_types, types)
        if result is None or category(dtype) > category(result):
            # A complex number takes the precision of a real tensor.
            keeps_precision = result is not None and result.is_floating_point
            require(not keeps_precision or result == torch.float32)
            result = torch.complex64 if keeps_precision else dtype
    assert result is not None
    return result


def pointwise(
    names: str, operands: int = 1, *, types: str = "numbers", **traits: Any
) -> Callable[[Function], Function]:
    """Registers a formula, which gets its first `operands` arguments as values of one type.

    `types` is "numbers", "floats", "any", or "to floats" for an operator that converts integers.
    Halves are computed in float32.
    """

    def register(formula: Function) -> Function:
        def lower(graph: Graph, *arguments: Any) -> Value:
            dtype = promoted([x for x in arguments[:operands] if x is not None])
            if types == "to floats" and category(dtype) < 2:
                dtype = torch.get_default_dtype()
            require(category(dtype) >= {"numbers": 1, "floats": 2}.get(types, 0))
            for x in arguments[operands:]:
                if isinstance(x, Number | float | complex):
                    require(category(type_of(x)) <= category(dtype))
            values = [
                graph.scalar(x, working_type(dtype))
                if x is not None and (index < operands or isinstance(x, Number))
                else x
                for index, x in enumerate(arguments)
            ]
            result: Value = formula(*values)
            return result.to(dtype) if result.dtype == working_type(dtype) else result

        lowers(names, is_pointwise=True, **traits)(lower)
        return formula

    return register


def of_floats(names: str, **traits: Any) -> Callable[[Function], Function]:
    """Registers a lowering whose floats must have one type. Halves are computed in float32."""

    def register(function: Function) -> Function:
        def lower(graph: Graph, *arguments: Any) -> list[Value | None]:
            def is_float(x: Any) -> bool:
                return isinstance(x, Value) and x.dtype.is_floating_point

            types = {x.dtype for x in arguments if is_float(x)}
            require(len(types) == 1 and is_float(arguments[0]))
            (dtype,) = types
            results = function(graph, *(widened(x) if is_float(x) else x for x in arguments))
            results = results if isinstance(results, tuple) else (results,)
            return [result.to(dtype) if is_float(result) else result for result in results]

        lowers(names, **traits)(lower)
        return function

    return register


def widened(x: Value) -> Value:
    wide = x.widened()
    return Value(x.graph, wide.name, wide.dtype, x.rank, x.sizes)
