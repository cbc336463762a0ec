"""Nodes of an ATen graph, as one ONNX graph."""

import dataclasses
import functools
import operator
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._sympy import functions

from ridgeline._aten.graph import Graph, Number, UnsupportedError, Value, require
from ridgeline._aten.registry import LOWERINGS

SIZE_FUNCTIONS = {
    sympy.Add: "Add",
    sympy.Mul: "Mul",
    sympy.Pow: "Pow",
    sympy.Max: "Max",
    sympy.Min: "Min",
    functions.Max: "Max",
    functions.Min: "Min",
    functions.PowByNatural: "Pow",
    functions.Mod: "Mod",
    functions.PythonMod: "Mod",
}

Symbols = dict[Any, tuple[Node, int | None]]  # An input that has each, and on which axis.


def example(node: Node) -> Any:
    return node.meta.get("val")


def name_of(op: Any) -> str:
    return str(op).removeprefix("aten.").removesuffix(".default")


def find_symbols(graph: torch.fx.Graph) -> Symbols:
    """A tensor's size is best, since Ridgeline's passes can follow it."""
    symbols: Symbols = {}
    for node in graph.find_nodes(op="placeholder"):
        value = example(node)
        if isinstance(value, torch.SymInt):
            symbols.setdefault(value.node.expr, (node, None))
        for axis, size in enumerate(value.shape if isinstance(value, torch.Tensor) else ()):
            if isinstance(size, torch.SymInt) and symbols.get(size.node.expr, (0, None))[1] is None:
                symbols[size.node.expr] = (node, axis)
    return symbols


def known_sizes(tensor: Any) -> tuple[int | None, ...]:
    is_plain = type(tensor).__name__ == "FakeTensor" and tensor.layout == torch.strided
    require(is_plain and tensor.is_cpu and not tensor.is_complex() and not tensor.is_neg())
    sizes = [size if isinstance(size, int) else size.node.expr for size in tensor.shape]
    # A size that depends on the data may be 0 or 1, which lowerings would have to know.
    require(not torch.fx.experimental.symbolic_shapes.free_unbacked_symbols(tensor))
    return tuple(int(size) if isinstance(size, int | sympy.Integer) else None for size in sizes)


class Translation:
    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.graph = Graph(validated=True)
        self.values: dict[Node, Any] = {}
        self.sources: dict[str, Node] = {}  # Of the graph's inputs.

    def input(self, node: Node) -> Any:
        if node not in self.values:
            value = example(node)
            if isinstance(value, torch.SymInt):
                self.values[node] = self.graph.input(torch.int64, [])
            else:
                sizes = known_sizes(value)
                self.values[node] = self.graph.input(value.dtype, sizes)
            self.sources[self.values[node].name] = node
        return self.values[node]

    def size(self, expression: Any) -> Value:
        """As a list of one."""
        if expression.is_Integer:
            return self.graph.ints([int(expression)])
        if expression in self.symbols:
            node, axis = self.symbols[expression]
            source: Value = self.input(node)
            return source.unsqueeze(0) if axis is None else source.size(axis)
        parts = [self.size(part) for part in expression.args]
        if isinstance(expression, functions.FloorDiv):
            rest = 0 if expression.args[0].is_nonnegative else self.graph.map("Mod", *parts)
            return (parts[0] - rest if rest else parts[0]) / parts[1]
        require(expression.func in SIZE_FUNCTIONS and expression.is_integer)
        combine = functools.partial(self.graph.map, SIZE_FUNCTIONS[expression.func])
        return functools.reduce(combine, parts)

    def argument(self, node: Node) -> Any:
        value = example(node)
        if not isinstance(value, torch.SymInt):
            return value if isinstance(value, int) else self.input(node)
        expression = value.node.expr
        if expression.is_Integer:
            return int(expression)
        return Number(int, self.size(expression).squeeze(0).to)

    def add(self, node: Node) -> None:
        if node.target is operator.getitem:
            whole, index = node.args
            assert isinstance(whole, Node)
            self.values[node] = self.values[whole][index]
            return
        require(isinstance(node.target, torch._ops.OpOverload))
        lowering = LOWERINGS.get(name_of(node.target))
        if lowering is None or not lowering.in_graphs:
            raise UnsupportedError
        schema: Any = getattr(node.target, "_schema")  # noqa: B009
        given = [node.kwargs.get(x.name, x.default_value) for x in schema.arguments]
        given[: len(node.args)] = node.args
        results = lowering(self.graph, map_arg(given, self.argument))
        expected = example(node)
        is_list = isinstance(expected, list | tuple)
        for index in {user.args[1] for user in node.users} if is_list else {0}:
            assert isinstance(index, int)
            tensor, result = expected[index] if is_list else expected, results[index]
            sizes = known_sizes(tensor)
            if result is None or (result.dtype, result.rank) != (tensor.dtype, len(sizes)):
                raise UnsupportedError
            results[index] = dataclasses.replace(result, sizes=sizes)
        self.values[node] = results if is_list else results[0]
