"""Reductions, softmax and losses that are a mean."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ridgeline._aten.graph import Graph, Value, require
from ridgeline._aten.registry import category, lowers, of_floats

Dims = Sequence[int] | int | None
NONE, MEAN, SUM = range(3)  # A loss's reductions.


def axes_of(x: Value, dims: Dims) -> list[int]:
    axes = [x.axis(dim) for dim in ([dims] if isinstance(dims, int) else dims or range(x.rank))]
    require(len(set(axes)) == len(axes))
    return axes


def nonempty_axes(x: Value, dims: Dims) -> list[int]:
    axes = axes_of(x, dims)
    require(x.rank == 0 or all(x.sizes[axis] != 0 for axis in axes))
    return axes


@lowers("sum.dim_IntList", takes_complex=True)
def total(graph: Graph, x: Value, dims: Dims, keep: bool, dtype: torch.dtype | None) -> Value:
    dtype = dtype or (x.dtype if category(x.dtype) >= 2 else torch.int64)
    require(dtype != torch.bool)
    return x.to(dtype).widened().reduce("Sum", axes_of(x, dims), keep).to(dtype)


@lowers("mean.dim", takes_complex=True)
def mean(graph: Graph, x: Value, dims: Dims, keep: bool, dtype: torch.dtype | None) -> Value:
    dtype = dtype or x.dtype
    require(category(dtype) >= 2)
    return x.to(dtype).widened().reduce("Mean", axes_of(x, dims), keep).to(dtype)


lowers("sum", takes_complex=True)(lambda graph, x, dtype: total(graph, x, None, False, dtype))
lowers("mean", takes_complex=True)(lambda graph, x, dtype: mean(graph, x, None, False, dtype))


def finds_extreme(name: str, truth: str) -> None:
    @lowers(f"a{name} {name}")
    def extreme(graph: Graph, x: Value, dims: Dims = None, keep: bool = False) -> Value:
        return x.reduce(name.capitalize(), nonempty_axes(x, dims), keep)

    @lowers(f"{truth} {truth}.dim {truth}.dims")
    def logical(graph: Graph, x: Value, dims: Dims = None, keep: bool = False) -> Value:
        require(x.dtype != torch.uint8)
        axes = [] if dims == [] else axes_of(x, dims)
        return x.to(torch.bool).reduce(name.capitalize(), axes, keep)

    @lowers(f"arg{name}")
    def position(graph: Graph, x: Value, dim: int | None, keep: bool) -> Value:
        require(nonempty_axes(x, dim) and x.rank and x.dtype != torch.bool)
        x, axis = (x.reshape([1] * (x.rank - 1) * keep + [-1]), -1) if dim is None else (x, dim)
        traits: dict[str, Any] = {"dtype": torch.int64, "rank": x.rank - 1 + keep}
        return x.then(f"Arg{name.capitalize()}", axis=axis, keepdims=int(keep), **traits)


finds_extreme("max", "any")
finds_extreme("min", "all")


@of_floats("var.correction", fixed=["correction"])
def variance(graph: Graph, x: Value, dims: Dims, correction: float | None, keep: bool) -> Value:
    axes = nonempty_axes(x, dims)
    require(x.rank)
    deviation = x - x.reduce("Mean", axes)
    if correction == 0:
        return (deviation * deviation).reduce("Mean", axes, keep)
    count = math.prod((x.size(axis) for axis in axes[1:]), start=x.size(axes[0]))
    freedom = count.squeeze(0).to(x.dtype) - (1 if correction is None else correction)
    return (deviation * deviation).reduce("Sum", axes, keep) / freedom.map("Relu")


@of_floats("linalg_vector_norm", fixed=["ord"])
def norm(graph: Graph, x: Value, order: float, dims: Dims, keep: bool, dtype: Any) -> Value:
    require(order in (1, 2) and dtype in (None, x.dtype))
    if order == 1:
        return x.map("Abs").reduce("Sum", axes_of(x, dims), keep)
    return (x * x).reduce("Sum", axes_of(x, dims), keep).map("Sqrt")


@lowers("cumsum")
def running_total(graph: Graph, x: Value, dim: int, dtype: torch.dtype | None) -> Value:
    dtype = dtype or (x.dtype if x.dtype.is_floating_point else torch.int64)
    require(x.rank and dtype != torch.bool)
    wide = torch.float64 if dtype.is_floating_point else dtype  # As PyTorch's own sums are.
    return x.to(dtype).to(wide).then("CumSum", graph.scalar(x.axis(dim), torch.int64)).to(dtype)


def along(op: str, x: Value, dim: int) -> Value:
    axis = x.axis(dim)
    return x.map(op, axis=axis) if x.rank else x.unsqueeze(0).map(op, axis=0).squeeze(0)


@of_floats("_softmax")
def softmax(graph: Graph, x: Value, dim: int, widens: bool) -> Value:
    require(not widens)
    return along("Softmax", x, dim)


@of_floats("_safe_softmax")
def safe_softmax(graph: Graph, x: Value, dim: int, dtype: torch.dtype | None) -> Value:
    require(dtype is None)
    return x.reduce("Max", [x.axis(dim)]).equals(-math.inf).choose(0, along("Softmax", x, dim))


@of_floats("_log_softmax")
def log_softmax(graph: Graph, x: Value, dim: int, widens: bool) -> Value:
    require(not widens)
    return along("LogSoftmax", x, dim)


@of_floats("_softmax_backward_data")
def softmax_backward(graph: Graph, gradient: Value, y: Value, dim: int, _dtype: Any) -> Value:
    return y * (gradient - (gradient * y).reduce("Sum", [y.axis(dim)]))


@of_floats("_log_softmax_backward_data")
def log_softmax_backward(graph: Graph, gradient: Value, y: Value, dim: int, _dtype: Any) -> Value:
    return gradient - y.map("Exp") * gradient.reduce("Sum", [y.axis(dim)])


@of_floats("mse_loss")
def squared_error(graph: Graph, x: Value, target: Value, reduction: int) -> Value:
    squares = (x - target) * (x - target)
    if reduction == NONE:
        return squares
    return squares.reduce("Mean" if reduction == MEAN else "Sum", range(squares.rank), keep=False)


@of_floats("mse_loss_backward")
def squared_error_backward(
    graph: Graph, gradient: Value, x: Value, target: Value, reduction: int
) -> Value:
    if reduction == MEAN:
        gradient = gradient / x.then("Size", dtype=torch.int64, rank=0).to(x.dtype)
    return (x - target) * (gradient * 2)
