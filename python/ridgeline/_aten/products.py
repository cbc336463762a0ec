"""Matrix products, convolution and attention."""

from collections.abc import Sequence
from typing import Any

import torch

from ridgeline._aten.arithmetic import scaled
from ridgeline._aten.graph import Graph, Value, require
from ridgeline._aten.registry import category, lowers, of_floats, type_of


def product(graph: Graph, a: Value, b: Value, ranks: tuple[int, int]) -> Value:
    """In the working type."""
    require(a.dtype == b.dtype != torch.bool and (a.rank, b.rank) == ranks)
    if ranks == (3, 3):  # ONNX would broadcast a batch of one.
        require(graph.validated or a.sizes[0] == b.sizes[0])
    if not a.dtype.is_complex:
        return a.widened().then("MatMul", b.widened(), rank=min(sum(ranks) - 2, ranks[0]))
    rows, columns = (a if a.rank > 1 else a.unsqueeze(0)), (b if b.rank > 1 else b.unsqueeze(1))
    return rows.then("ComplexMatMul", columns).squeeze(*[i for i in (0, 1) if ranks[i] == 1])


def multiplies(name: str, adding: str | None, ranks: tuple[int, int]) -> None:
    @lowers(name, takes_complex=True)
    def multiply(graph: Graph, a: Value, b: Value) -> Value:
        return product(graph, a, b, ranks).to(a.dtype)

    def accumulate(graph: Graph, bias: Value, a: Value, b: Value, beta: Any, alpha: Any) -> Value:
        result = product(graph, a, b, ranks)
        require(bias.dtype == a.dtype and bias.rank <= result.rank)
        require(max(category(type_of(x)) for x in (alpha, beta)) <= category(a.dtype))
        # The bias may be broadcast, but the product may not.
        sizes = [*a.sizes[:-1], *b.sizes[-1:][: b.rank - 1]]
        pairs = zip(reversed(bias.sizes), reversed(sizes), strict=False)
        require(graph.validated or all(own == 1 or size != 1 for own, size in pairs))
        result = scaled(result, alpha)
        return (result if beta == 0 else result + scaled(bias.widened(), beta)).to(a.dtype)

    if adding:
        lowers(adding, takes_complex=True)(accumulate)


multiplies("mm", "addmm", (2, 2))
multiplies("bmm", "baddbmm", (3, 3))
multiplies("mv", "addmv", (2, 1))
multiplies("dot", None, (1, 1))


@lowers("matmul", on_device=False)
def batched(graph: Graph, a: Value, b: Value) -> Value:
    require(a.rank == b.rank)
    return a.widened().then("MatMul", b.widened()).to(a.dtype)


def per_axis(values: Sequence[int], count: int) -> list[int]:
    require(len(values) in (1, count) and all(isinstance(value, int) for value in values))
    return list(values) * (count // len(values))


@of_floats("convolution", fixed=["weight"])
def convolution(
    graph: Graph,
    x: Value,
    weight: Value,
    bias: Value | None,
    strides: Sequence[int],
    padding: Sequence[int],
    dilations: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Value:
    count = x.rank - 2
    require(count > 0 and weight.rank == x.rank and all(weight.sizes) and 0 not in x.sizes)
    require(isinstance(groups, int) and weight.dtype == x.dtype)
    attributes: dict[str, Any] = {
        "kernel_shape": weight.sizes[2:],
        "strides": per_axis(strides, count),
        "pads": per_axis(padding, count) * 2,
        "dilations": per_axis(dilations, count),
        "group": groups,
    }
    if transposed:
        attributes["output_padding"] = per_axis(output_padding, count)
    require(bias is None or (bias.rank == 1 and bias.dtype == x.dtype))
    if not graph.validated:  # The kernel is chosen by the weight's shape.
        weight = weight.reshape(weight.sizes)
        bias = bias and bias.reshape([weight.size(1) * groups if transposed else weight.size(0)])
    return x.then("ConvTranspose" if transposed else "Conv", weight, bias, **attributes)


@of_floats("_scaled_dot_product_flash_attention_for_cpu", on_device=False)
def attention(
    graph: Graph,
    query: Value,
    key: Value,
    value: Value,
    dropout: float,
    causal: bool,
    mask: Value | None,
    scale: float | None,
) -> tuple[Value, None]:
    require(dropout == 0 and isinstance(scale, float | None))
    if mask is not None and mask.sizes[-1:] == (1,):  # ONNX would pad it.
        mask = mask.then("Expand", key.size(-2))
    scaling = {} if scale is None else {"scale": scale}
    return query.then("Attention", key, value, mask, is_causal=int(causal), **scaling), None
