"""Views, copies and factories. The device leaves all but `arange` to strides, copies and fills."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ridgeline._aten.graph import Graph, Value, require
from ridgeline._aten.registry import Function, lowers, promoted, type_of

TO_THE_END = 2**63 - 1


def in_graphs(names: str) -> Callable[[Function], Function]:
    return lowers(names, on_device=False)


in_graphs("alias detach clone lift_fresh_copy")(lambda graph, x, *_format: x)
in_graphs("view _unsafe_view")(lambda graph, x, sizes: x.reshape(sizes))
in_graphs("unsqueeze")(lambda graph, x, dim: x.unsqueeze(dim))
in_graphs("permute")(lambda graph, x, dims: x.permute([x.axis(dim) for dim in dims]))
in_graphs("repeat")(
    lambda graph, x, counts: (
        x.unsqueeze(*range(len(counts) - x.rank)) if len(counts) > x.rank else x
    ).then("Tile", graph.ints(counts))
)
in_graphs("copy")(lambda graph, x, source, _blocking: source.to(x.dtype).expand_as(x))


@in_graphs("transpose.int t")
def transpose(graph: Graph, x: Value, first: int = 0, second: int = -1) -> Value:
    swapped = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    return x.permute([swapped.get(axis, axis) for axis in range(x.rank)])


@in_graphs("squeeze squeeze.dim squeeze.dims")
def squeeze(graph: Graph, x: Value, dims: Any = None) -> Value:
    dims = range(x.rank) if dims is None else [dims] if isinstance(dims, int) else dims
    return x.squeeze(*[x.axis(dim) for dim in dims if x.rank and x.sizes[dim] == 1])


@in_graphs("expand")
def expand(graph: Graph, x: Value, sizes: Sequence[Any], _implicit: bool) -> Value:
    shape = graph.ints([1 if size == -1 else size for size in sizes])
    return x.then("Expand", shape, rank=len(sizes))


@in_graphs("slice.Tensor")
def part(graph: Graph, x: Value, dim: int, start: Any, end: Any, step: Any) -> Value:
    return x.slice(dim, start or 0, TO_THE_END if end is None else end, step)


@in_graphs("select.int")
def select(graph: Graph, x: Value, dim: int, index: Any) -> Value:
    return x.then("Gather", graph.scalar(index, torch.int64), axis=dim, rank=x.rank - 1)


@in_graphs("split_with_sizes")
def split(graph: Graph, x: Value, sizes: Sequence[Any], dim: int) -> list[Value]:
    names = graph.results("Split", [x, graph.ints(sizes)], len(sizes), axis=dim)
    return [Value(graph, name, x.dtype, x.rank) for name in names]


@in_graphs("flip")
def flip(graph: Graph, x: Value, dims: Sequence[int]) -> Value:
    for dim in dims[: x.rank]:
        x = x.slice(dim, -1, -TO_THE_END, -1)
    return x


@in_graphs("roll")
def roll(graph: Graph, x: Value, shifts: Sequence[Any], dims: Sequence[int]) -> Value:
    require(dims and 0 not in x.sizes)
    for shift, dim in zip(shifts, dims, strict=True):
        cut = graph.map("Mod", -graph.ints([shift]), x.size(dim))
        x = x.slice(dim, cut, TO_THE_END).then("Concat", x.slice(dim, 0, cut), axis=dim)
    return x


@in_graphs("slice_scatter")
def replace_part(graph: Graph, x: Value, new: Value, dim: int, *bounds: Any) -> Value:
    start, end, step = bounds
    require(step == 1 and 0 not in new.sizes)
    after = x.slice(dim, TO_THE_END if end is None else end, TO_THE_END)
    return x.slice(dim, 0, start or 0).then("Concat", new.to(x.dtype), after, axis=dim)


for name, upper in (("triu", 1), ("tril", 0)):
    in_graphs(name)(
        lambda graph, x, k, upper=upper: x.then("Trilu", graph.scalar(k, torch.int64), upper=upper)
    )


@in_graphs("full")
def full(graph: Graph, sizes: Sequence[Any], filling: Any, dtype: Any, *_options: Any) -> Value:
    scalar = graph.scalar(filling, dtype or type_of(filling))
    return scalar.then("Expand", graph.ints(sizes), rank=len(sizes))


@in_graphs("full_like fill.Scalar")
def full_like(graph: Graph, x: Value, filling: Any, dtype: Any = None, *_options: Any) -> Value:
    return graph.scalar(filling, dtype or x.dtype).expand_as(x)


@in_graphs("scalar_tensor")
def scalar_tensor(graph: Graph, number: Any, dtype: Any, *_options: Any) -> Value:
    return graph.scalar(number, dtype or torch.get_default_dtype())


@in_graphs("arange.start_step")
def arange(graph: Graph, start: Any, end: Any, step: Any, dtype: Any, *_options: Any) -> Value:
    own = promoted([start, end, step])
    dtype = dtype or own
    require(dtype != torch.bool and (dtype.is_floating_point or own == torch.int64))
    wide = torch.float64 if own.is_floating_point else torch.int64
    return graph.node("Range", *(graph.scalar(x, wide) for x in (start, end, step)), rank=1).to(
        dtype
    )


@lowers("arange.start_out", fixed=["start", "end", "step"])
def arange_into(graph: Graph, start: Any, end: Any, step: Any, out: Value) -> Value:
    require(step != 0 and 0 <= (end - start) / step < 2**40)
    return arange(graph, start, end, step, out.dtype)
