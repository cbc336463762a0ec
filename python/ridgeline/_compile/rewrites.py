"""Bringing a graph to the operators that have lowerings."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.nn import functional

from ridgeline._aten.registry import LOWERINGS
from ridgeline._compile.translation import example, name_of

# Those whose parts all have lowerings. The parts of others would be slower than they are.
DECOMPOSED = """_fused_rms_norm _reshape_alias _weight_norm_interface aminmax arange channel_shuffle
    count_nonzero eye glu hardshrink im2col isneginf isposinf linspace logit logsumexp nan_to_num
    new_full new_ones new_zeros ones ones_like pixel_shuffle pixel_unshuffle select_scatter
    softshrink split stack std unbind unsafe_split var var_mean zero zeros zeros_like""".split()
PADDING_MASK = 1  # The `mask_type` of [batch, keys].


def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    needs_weights: bool = True,
    averages: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The fast path of nn.MultiheadAttention, for which any mask that is not 0 hides."""
    query, key, value = (
        functional.linear(*operands).unflatten(2, (heads, -1)).transpose(1, 2)
        for operands in zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    )
    scores = query @ key.mT * (width // heads) ** -0.5
    if mask is not None:
        mask = mask[:, None, None] if mask_type == PADDING_MASK else mask
        scores = scores.masked_fill(mask.bool(), -math.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ value).transpose(1, 2).flatten(2), out_weight, out_bias)
    if not needs_weights:
        return result, result.new_zeros(0)
    return result, weights.mean(1) if averages else weights


def encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    """The fast path of nn.TransformerEncoderLayer."""
    projections, (uses_gelu, norm_first, epsilon) = rest[:4], rest[4:7]
    norms, dense, (mask, mask_type) = rest[7:11], rest[11:15], (*rest[15:], None, None)[:2]

    def attend(y: Tensor) -> Tensor:
        arguments: Any = (y, y, y, width, heads, *projections, mask, False, False, mask_type)
        return multi_head_attention(*arguments)[0]

    def feed(y: Tensor) -> Tensor:
        activate: Any = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activate(functional.linear(y, *dense[:2])), *dense[2:])

    for block, (weight, bias) in ((attend, norms[:2]), (feed, norms[2:])):
        if norm_first:
            x = x + block(functional.layer_norm(x, [width], weight, bias, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], weight, bias, epsilon)
    return x


def decompositions() -> dict[Any, Callable[..., Any]]:
    return {
        op: function
        for op, function in core_aten_decompositions().materialize().items()
        if name_of(op).partition(".")[0] in DECOMPOSED and name_of(op) not in LOWERINGS
    } | {
        torch.ops.aten._native_multi_head_attention.default: multi_head_attention,
        torch.ops.aten._transformer_encoder_layer_fwd.default: encoder_layer,
    }


@torch.library.custom_op("ridgeline::interpolate", mutates_args=())
def interpolate(
    x: Tensor, sizes: list[int] | None, factors: list[float] | None, mode: str, corners: bool | None
) -> Tensor:
    return functional.interpolate(x, sizes, factors, mode, corners).clone()


interpolate.register_fake(functional.interpolate)


def keep_interpolation_whole(module: GraphModule) -> None:
    """Tracing would turn it into arithmetic on indices."""

    def arguments(
        input: Any,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
        antialias: bool = False,
    ) -> tuple[Any, ...] | None:
        x = input.meta["example_value"]
        if recompute_scale_factor or antialias or x.requires_grad or not x.is_floating_point():
            return None
        if isinstance(size, torch.fx.Node) and isinstance(size.meta["example_value"], tuple):
            size = [module.graph.call_method("__getitem__", (size, i)) for i in range(x.dim() - 2)]
        sizes, factors = (
            given if isinstance(given, list | tuple | None) else [given] * (x.dim() - 2)
            for given in (size, scale_factor)
        )
        return input, sizes, factors, mode, align_corners

    for node in module.graph.find_nodes(op="call_function", target=functional.interpolate):
        with module.graph.inserting_before(node):
            if whole := arguments(*node.args, **node.kwargs):
                node.target, node.args, node.kwargs = torch.ops.ridgeline.interpolate, whole, {}
    module.recompile()


def restore_batch_axes(module: GraphModule) -> None:
    """Undoes the flattening and expanding around a `bmm`, which would hide attention."""
    aten = torch.ops.aten
    views = (aten.view.default, aten._unsafe_view.default)

    def alike(a: Any, b: Any, axes: slice) -> bool:
        return statically_known_true(sym_eq(example(a).shape[axes], example(b).shape[axes]))

    for node in module.graph.find_nodes(op="call_function", target=aten.expand.default):
        if alike(node, node.args[0], slice(None)):
            node.replace_all_uses_with(node.args[0], lambda user: user.op != "output")
    for node in module.graph.nodes:
        product = node.args[0] if node.target in views else None
        if product is None or product.target != aten.bmm.default or len(product.users) > 1:
            continue
        if all(
            x.target in views
            and alike(x, x.args[0], slice(-2, None))
            and alike(x.args[0], node, slice(-2))
            for x in product.args
        ) and alike(node, product, slice(-2, None)):
            node.target, node.args = aten.matmul.default, tuple(x.args[0] for x in product.args)
    module.graph.eliminate_dead_code()
    module.recompile()
