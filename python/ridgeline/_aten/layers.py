"""Norms, pooling, padding and resizing."""

from collections.abc import Sequence
from typing import Any

import torch

from ridgeline._aten.graph import Graph, Value, require
from ridgeline._aten.products import per_axis
from ridgeline._aten.registry import lowers, of_floats

Optional = Value | None


def affine(x: Value, weight: Optional, bias: Optional) -> Value:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def normalized_axes(x: Value, shape: Sequence[Any]) -> range:
    require(0 < len(shape) <= x.rank and 0 not in shape)
    return range(x.rank - len(shape), x.rank)


@of_floats("native_layer_norm", fixed=["eps"])
def layer_norm(
    graph: Graph, x: Value, shape: Sequence[int], weight: Optional, bias: Optional, epsilon: float
) -> tuple[Value, ...]:
    axes = normalized_axes(x, shape)
    weight, bias = (y and graph.conform(y, *((x, axis) for axis in axes)) for y in (weight, bias))
    if not graph.validated:
        require(all((x.sizes[a] == 1) == (size == 1) for a, size in zip(axes, shape, strict=True)))
        x = x.then("Expand", graph.ints(shape))
    mean = x.reduce("Mean", axes)
    scale = 1 / (((x - mean) * (x - mean)).reduce("Mean", axes) + epsilon).map("Sqrt")
    if x.dtype == torch.float64:  # An attribute would round the epsilon.
        return affine((x - mean) * scale, weight, bias), mean, scale
    traits: dict[str, Any] = {"axis": axes[0], "epsilon": float(epsilon)}
    return (
        x.then("LayerNormalization", weight or graph.scalar(1, x.dtype), bias, **traits),
        mean,
        scale,
    )


@of_floats("native_layer_norm_backward")
def layer_norm_backward(
    graph: Graph,
    gradient: Value,
    x: Value,
    shape: Sequence[int],
    mean: Value,
    scale: Value,
    weight: Optional,
    _bias: Optional,
    wanted: Sequence[bool],
) -> tuple[Optional, ...]:
    axes = normalized_axes(x, shape)
    unit = (x - mean) * scale
    inner = affine(gradient, weight, None)
    results = (
        scale * (inner - inner.reduce("Mean", axes) - unit * (inner * unit).reduce("Mean", axes)),
        (gradient * unit).reduce("Sum", range(axes[0]), keep=False),
        gradient.reduce("Sum", range(axes[0]), keep=False),
    )
    return tuple(result if want else None for result, want in zip(results, wanted, strict=True))


def by_channel(x: Value, parameter: Optional) -> Any:
    return parameter and parameter.reshape([-1] + [1] * (x.rank - 2))


@of_floats("_native_batch_norm_legit_no_training", on_device=False)
def batch_norm(
    graph: Graph,
    x: Value,
    weight: Optional,
    bias: Optional,
    mean: Value,
    variance: Value,
    _momentum: float,
    epsilon: float,
) -> tuple[Optional, ...]:
    scale = affine(1 / (variance + epsilon).map("Sqrt"), weight, None)
    shift = affine(-mean, scale, bias)
    return affine(x, by_channel(x, scale), by_channel(x, shift)), None, None


@of_floats("native_group_norm", on_device=False)
def group_norm(
    graph: Graph, x: Value, weight: Optional, bias: Optional, *sizes: Any
) -> tuple[Optional, ...]:
    _batch, channels, _positions, groups, epsilon = sizes
    require(isinstance(channels, int) and x.dtype == torch.float32)
    weight, bias = (
        given or graph.constant([default] * channels, x.dtype)
        for given, default in ((weight, 1), (bias, 0))
    )
    return (
        x.then("GroupNormalization", weight, bias, num_groups=groups, epsilon=epsilon),
        None,
        None,
    )


@of_floats("_native_batch_norm_legit.no_stats", on_device=False)
def instance_norm(
    graph: Graph, x: Value, weight: Optional, bias: Optional, *options: Any
) -> tuple[Optional, ...]:
    channels = x.sizes[1]
    require(x.sizes[0] == 1)  # PyTorch folds an instance norm's batch into its channels.
    return group_norm(graph, x, weight, bias, 1, channels, None, channels, options[-1])


def pools(count: int) -> None:
    def window(x: Value, *lists: Sequence[int]) -> dict[str, Any]:
        kernel, strides, padding = lists
        require(x.rank == count + 2)
        return {
            "kernel_shape": per_axis(kernel, count),
            "strides": per_axis(strides or kernel, count),
            "pads": per_axis(padding, count) * 2,
        }

    @of_floats(f"max_pool{count}d_with_indices", on_device=False)
    def largest(graph: Graph, x: Value, *options: Any) -> tuple[Value, None]:
        *lists, dilations, ceil = options
        traits = window(x, *lists) | {"dilations": per_axis(dilations, count)}
        return x.then("MaxPool", ceil_mode=int(ceil), **traits), None

    @of_floats(f"avg_pool{count}d", on_device=False)
    def average(graph: Graph, x: Value, *options: Any) -> Value:
        *lists, ceil, counts_padding, divisor = options
        require(divisor is None)
        traits = window(x, *lists) | {"count_include_pad": int(counts_padding)}
        return x.then("AveragePool", ceil_mode=int(ceil), **traits)

    @of_floats(f"_adaptive_avg_pool{count}d", on_device=False)
    def adaptive(graph: Graph, x: Value, sizes: Sequence[int]) -> Value:
        pairs = list(zip(x.sizes[-count:], per_axis(sizes, count), strict=True))
        require(all(size and wanted and size % wanted == 0 for size, wanted in pairs))
        kernel = [(size or 0) // wanted for size, wanted in pairs]
        return x if max(kernel) == 1 else x.then("AveragePool", **window(x, kernel, kernel, [0]))


pools(2)
pools(3)


@of_floats("ridgeline.interpolate", on_device=False)
def interpolate(
    graph: Graph, x: Value, sizes: Any, factors: Any, mode: str, corners: bool | None
) -> Value:
    traits: dict[str, Any] = {"axes": list(range(2, x.rank)), "nearest_mode": "floor"}
    if mode == "nearest":
        traits |= {"mode": mode, "coordinate_transformation_mode": "asymmetric"}
    else:
        require(mode.endswith(("linear", "cubic")))
        traits["mode"] = "cubic" if mode == "bicubic" else "linear"
        traits["coordinate_transformation_mode"] = "align_corners" if corners else "half_pixel"
    if sizes is not None:
        # PyTorch rounds a nearest position in float32, which only a whole ratio makes exact.
        pairs = zip(x.sizes[2:], sizes, strict=True)
        is_whole = all(a and isinstance(b, int) and b % a == 0 for a, b in pairs)
        if mode == "nearest" and not is_whole:
            return nearest(x, sizes)
        return x.then("Resize", None, None, graph.ints(sizes), **traits)
    require(all(isinstance(f, int | float) and f % 1 == 0 for f in factors))
    return x.then("Resize", None, graph.constant(factors, torch.float32), **traits)


def nearest(x: Value, sizes: Sequence[Any]) -> Value:
    for axis, size in enumerate(sizes, 2):
        step = x.size(axis).to(torch.float32) / x.graph.ints([size]).to(torch.float32)
        places = (x.graph.count_to(size).to(torch.float32) * step).to(torch.int64)
        x = x.then("Gather", x.graph.map("Min", places, x.size(axis) - 1), axis=axis)
    return x


def pads(names: str, mode: str) -> None:
    @lowers(names, on_device=False)
    def lower(graph: Graph, x: Value, widths: Sequence[Any], filling: Any = 0) -> Value:
        untouched = [0] * (x.rank - len(widths) // 2)
        amounts = graph.ints([*untouched, *widths[-2::-2], *untouched, *widths[::-2]])
        return x.then("Pad", amounts, graph.scalar(filling, x.dtype), mode=mode)


pads("constant_pad_nd", "constant")
pads("reflection_pad1d reflection_pad2d reflection_pad3d", "reflect")
pads("replication_pad1d replication_pad2d replication_pad3d", "edge")
