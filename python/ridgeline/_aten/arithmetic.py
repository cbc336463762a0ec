"""Elementwise arithmetic, comparisons, logic and conversions."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ridgeline._aten.graph import Graph, Value, require
from ridgeline._aten.registry import category, lowers, pointwise, promoted, type_of


def scaled(x: Value, factor: Any) -> Value:
    return x if factor == 1 else x * factor


@pointwise("add.Tensor add.Scalar", 2, takes_complex=True)
def add(a: Value, b: Value, alpha: Any) -> Value:
    return a + scaled(b, alpha)


@pointwise("sub.Tensor sub.Scalar", 2, takes_complex=True)
def subtract(a: Value, b: Value, alpha: Any) -> Value:
    return a - scaled(b, alpha)


@pointwise("rsub.Tensor rsub.Scalar", 2, takes_complex=True)
def subtract_from(a: Value, b: Value, alpha: Any) -> Value:
    return subtract(b, a, alpha)


@pointwise("mul.Tensor mul.Scalar", 2, types="any", takes_complex=True)
def multiply(a: Value, b: Value) -> Value:
    return a & b if a.dtype == torch.bool else a * b


@pointwise("div.Tensor div.Scalar", 2, types="to floats", takes_complex=True)
def divide(a: Value, b: Value) -> Value:
    return a / b


@pointwise("trunc", types="floats")
def truncate(x: Value) -> Value:
    return (x < 0).choose(x.map("Ceil"), x.map("Floor"))


@pointwise("div.Tensor_mode div.Scalar_mode", 2, types="floats")
def divide_rounding(a: Value, b: Value, mode: str | None) -> Value:
    if mode != "floor":
        require(mode in (None, "trunc"))
        return truncate(a / b) if mode else a / b
    rest = a.graph.map("Mod", a, b, fmod=1)
    whole = ((a - rest) / b).map("Round")
    overshoots = ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0))
    return b.equals(0).choose(a / b, overshoots.choose(whole - 1, whole))


def power_of(x: Value, exponent: Any) -> Value:
    if exponent == 0:
        return x.graph.scalar(1, x.dtype).expand_as(x)
    require(x.dtype.is_floating_point or exponent > 0)
    if exponent in (-0.5, -1, -2):
        return 1 / power_of(x, -exponent)
    if exponent in (1, 2, 3):
        return x if exponent == 1 else power_of(x, exponent - 1) * x
    return x.map("Sqrt") if exponent == 0.5 else x.graph.map("Pow", x, exponent)


@lowers("pow.Tensor_Scalar", is_pointwise=True, fixed=["exponent"])
def power_by_number(graph: Graph, x: Value, exponent: Any) -> Value:
    dtype = promoted([x, exponent])
    require(dtype != torch.bool and isinstance(exponent, int | float))
    return power_of(x.to(dtype).widened(), exponent).to(dtype)


@pointwise("pow.Tensor_Tensor pow.Scalar", 2, types="floats")
def power(base: Value, exponent: Value) -> Value:
    return base.graph.map("Pow", base, exponent)


def function_of(op: str) -> Callable[..., Value]:
    return lambda *operands: operands[0].graph.map(op, *operands)


for name in ["log", "sqrt", "erf", "sin", "cos", "tan", "sinh", "cosh", "tanh", "sigmoid", "log1p",
             "expm1", "asin", "acos", "atan", "asinh", "acosh", "atanh"]:  # fmt: skip
    pointwise(name, types="to floats")(function_of(name.capitalize()))
for name in ["floor", "ceil", "round"]:
    pointwise(name, types="floats")(function_of(name.capitalize()))
pointwise("neg", takes_complex=True)(function_of("Neg"))
pointwise("maximum", 2)(function_of("Max"))
pointwise("minimum", 2)(function_of("Min"))
pointwise("reciprocal", types="to floats", takes_complex=True)(lambda x: 1 / x)
pointwise("rsqrt", types="to floats")(lambda x: 1 / x.map("Sqrt"))
pointwise("log2", types="to floats")(lambda x: x.map("Log") * (1 / math.log(2)))
pointwise("log10", types="to floats")(lambda x: x.map("Log") * (1 / math.log(10)))
pointwise("sign sgn")(lambda x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype))
pointwise("isnan", types="floats")(lambda x: x.map("IsNaN", dtype=torch.bool))
pointwise("addcmul", 3)(lambda x, a, b, factor: x + scaled(a, factor) * b)
pointwise("addcdiv", 3, types="floats")(lambda x, a, b, factor: x + scaled(a, factor) / b)


@pointwise("exp", types="to floats", takes_complex=True)
def exponential(x: Value) -> Value:
    return x.map("ComplexExp" if x.dtype.is_complex else "Exp")


@pointwise("abs", takes_complex=True)
def magnitude(x: Value) -> Value:
    return x.map("ComplexAbs", dtype=torch.float32) if x.dtype.is_complex else x.map("Abs")


@pointwise("_conj_physical conj_physical", takes_complex=True)
def conjugate(x: Value) -> Value:
    return x.map("ComplexConj") if x.dtype.is_complex else x


@pointwise("lerp.Scalar lerp.Tensor", 3, types="floats")
def interpolate(start: Value, end: Value, weight: Value) -> Value:
    near_start = weight.map("Abs") < 0.5
    return near_start.choose(start, end) + near_start.choose(weight, weight - 1) * (end - start)


@pointwise("clamp clamp.Tensor", 3)
def clamp(x: Value, low: Any, high: Any) -> Value:
    require(low is not None or high is not None)
    x = x if low is None else x.graph.map("Max", x, low)
    return x if high is None else x.graph.map("Min", x, high)


pointwise("clamp_min clamp_min.Tensor", 2)(function_of("Max"))
pointwise("clamp_max clamp_max.Tensor", 2)(function_of("Min"))


def compares(name: str, compare: Callable[[Value, Value], Value]) -> None:
    @lowers(f"{name}.Tensor {name}.Scalar", is_pointwise=True)
    def lower(graph: Graph, a: Value, b: Any) -> Value:
        dtype = promoted([a, b])
        dtype = torch.uint8 if dtype == torch.bool else dtype
        return compare(a.to(dtype), graph.scalar(b, dtype))


compares("eq", Value.equals)
compares("ne", lambda a, b: ~a.equals(b))
for name in ["lt", "le", "gt", "ge"]:
    compares(name, getattr(Value, f"__{name}__"))


def combines(name: str, op: str) -> None:
    @lowers(f"logical_{name}", is_pointwise=True)
    def logical(graph: Graph, *operands: Value) -> Value:
        return graph.map(op, *(x.to(torch.bool) for x in operands))

    overloads = f"bitwise_{name}" if op == "Not" else f"bitwise_{name}.Tensor bitwise_{name}.Scalar"

    @pointwise(overloads, 2, types="any")
    def bitwise(*operands: Value) -> Value:
        require(category(operands[0].dtype) < 2)
        return function_of(op if operands[0].dtype == torch.bool else f"Bitwise{op}")(*operands)


for name in ["and", "or", "xor", "not"]:
    combines(name, name.capitalize())


@lowers("where.self", is_pointwise=True)
def where(graph: Graph, condition: Value, a: Any, b: Any) -> Value:
    require(condition.dtype == torch.bool)
    dtype = promoted([a, b])
    return condition.choose(graph.scalar(a, dtype), graph.scalar(b, dtype))


@lowers("masked_fill.Scalar masked_fill.Tensor", is_pointwise=True)
def masked_fill(graph: Graph, x: Value, mask: Value, filling: Any) -> Value:
    require(mask.dtype == torch.bool and getattr(filling, "rank", 0) == 0)
    require(x.dtype != torch.bool or type_of(filling) == torch.bool)
    return mask.choose(graph.scalar(filling, x.dtype), x)


@lowers("_to_copy.out", is_pointwise=True, takes_complex=True)
def convert_into(graph: Graph, x: Value, _blocking: bool, _format: Any, out: Value) -> Value:
    return x.to(out.dtype)


@lowers("_to_copy", on_device=False)
def convert(graph: Graph, x: Value, dtype: torch.dtype | None, *_options: Any) -> Value:
    return x.to(dtype or x.dtype)
