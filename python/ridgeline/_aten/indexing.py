"""Operators that pick by index, and their gradients."""

from collections.abc import Sequence
from typing import Any

import torch

from ridgeline._aten.graph import Graph, Value, require
from ridgeline._aten.reductions import MEAN, NONE
from ridgeline._aten.registry import lowers, of_floats, promoted


def not_negative(indices: Value) -> Value:
    """ONNX would count a negative index from the end; this puts it out of range."""
    require(indices.dtype in (torch.int32, torch.int64))
    return (indices < 0).choose(2**62, indices.to(torch.int64))


def gathered(x: Value, axis: int, indices: Value) -> Value:
    return x.then("Gather", indices, axis=axis, rank=x.rank - 1 + indices.rank)


@lowers("embedding")
def embedding(graph: Graph, table: Value, indices: Value, *_options: Any) -> Value:
    require(table.rank == 2)
    return gathered(table, 0, not_negative(indices))


@of_floats("embedding_dense_backward")
def embedding_backward(
    graph: Graph, gradient: Value, indices: Value, rows: int, padding: int, by_frequency: bool
) -> Value:
    def sums(updates: Value) -> Value:
        shape = graph.ints([rows, updates.size(-1)])
        zeros = graph.scalar(0, updates.dtype).then("Expand", shape, rank=2)
        return zeros.then("ScatterND", places, updates, reduction="add")

    places = indices.to(torch.int64).unsqueeze(-1)
    result = sums(places.equals(padding).choose(0, gradient) if padding >= 0 else gradient)
    if not by_frequency:
        return result
    return result / graph.map("Max", sums(graph.scalar(1, gradient.dtype).expand_as(places)), 1)


@lowers("index_select")
def index_select(graph: Graph, x: Value, dim: int, indices: Value) -> Value:
    require(x.rank and indices.rank <= 1)
    return gathered(x, x.axis(dim), not_negative(indices).reshape([-1]))


@lowers("gather")
def gather(graph: Graph, x: Value, dim: int, indices: Value, _sparse: bool) -> Value:
    require(x.rank and x.rank == indices.rank)
    return x.then("GatherElements", not_negative(indices), axis=x.axis(dim))


@lowers("index.Tensor _unsafe_index.Tensor", on_device=False)
def index(graph: Graph, x: Value, indices: Sequence[Value | None]) -> Value:
    axes = [axis for axis, item in enumerate(indices) if item is not None]
    given = [item for item in indices if item is not None]
    require(all(item.dtype in (torch.int32, torch.int64) for item in given))
    if len(given) == 1:
        return gathered(x, axes[0], given[0])
    whole = sum(given[1:], start=given[0])  # For its shape.
    parts = [item.to(torch.int64).expand_as(whole).unsqueeze(-1) for item in given]
    rest = [axis for axis in range(x.rank) if axis not in axes]
    rank = whole.rank + len(rest)
    result = x.permute(axes + rest).then(
        "GatherND", graph.node("Concat", *parts, axis=-1), rank=rank
    )
    # The indexed axes stay where they were if they are neighbours, and else come first.
    before = whole.rank + (axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0)
    return result.permute([*range(whole.rank, before), *range(whole.rank), *range(before, rank)])


@lowers("cat")
def concatenate(graph: Graph, parts: Sequence[Value], dim: int) -> Value:
    require(parts and all(part.rank for part in parts))
    dtype = promoted(parts)
    parts = [part for part in parts if part.sizes != (0,)] or parts  # These fit any shape.
    return graph.node("Concat", *(part.to(dtype) for part in parts), axis=parts[0].axis(dim))


def classes_of(
    graph: Graph, x: Value, target: Value, weight: Value | None, ignored: int
) -> tuple[int, Value, Value, Value]:
    """The axis of the classes; and for each sample, whether it counts, its class and its weight."""
    require(x.rank in (1, 2, 4) and target.dtype == torch.int64)
    axis = min(1, x.rank - 1)
    if x.rank == 1 and target.sizes == (1,):
        target = target.squeeze(0)
    else:
        target = graph.conform(target, *((x, other) for other in range(x.rank) if other != axis))
    target = target.unsqueeze(axis)
    counts = ~target.equals(ignored)
    classes = counts.choose(not_negative(target), 0)
    if weight is None:
        return axis, counts, classes, counts.to(x.dtype)
    weights = gathered(graph.conform(weight, (x, axis)), 0, classes)
    return axis, counts, classes, counts.choose(weights, 0)


@of_floats("nll_loss_forward nll_loss2d_forward")
def likelihood_loss(
    graph: Graph, x: Value, target: Value, weight: Value | None, reduction: int, ignored: int
) -> tuple[Value, Value]:
    axis, counts, classes, weights = classes_of(graph, x, target, weight, ignored)
    losses = counts.choose(-x.then("GatherElements", classes, axis=axis) * weights, 0)
    if reduction == NONE and x.rank > 1:
        return losses.squeeze(axis), graph.scalar(0, x.dtype)
    loss, total = (y.reduce("Sum", range(x.rank), keep=False) for y in (losses, weights))
    return loss / total if reduction == MEAN else loss, total


@of_floats("nll_loss_backward nll_loss2d_backward")
def likelihood_loss_backward(
    graph: Graph,
    gradient: Value,
    x: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignored: int,
    total: Value,
) -> Value:
    axis, counts, classes, weights = classes_of(graph, x, target, weight, ignored)
    gradient = gradient.unsqueeze(axis) if reduction == NONE and x.rank > 1 else gradient
    shares = counts.choose(-weights * (gradient / total if reduction == MEAN else gradient), 0)
    every = graph.count_to(x.size(axis)).reshape([-1] + [1] * (x.rank - axis - 1))
    return classes.equals(every).choose(shares, 0)
