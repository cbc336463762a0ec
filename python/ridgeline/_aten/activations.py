"""Activations, each followed by its gradient."""

import math

from ridgeline._aten.arithmetic import clamp, scaled
from ridgeline._aten.graph import Amount, Graph, Value, require
from ridgeline._aten.registry import of_floats, pointwise


@pointwise("relu")
def relu(x: Value) -> Value:
    return x.map("Relu")


@pointwise("threshold")
def threshold(x: Value, limit: Amount, filling: Amount) -> Value:
    return (x <= limit).choose(filling, x)


@pointwise("threshold_backward", 2)
def threshold_backward(gradient: Value, x: Value, limit: Amount) -> Value:
    return (x <= limit).choose(0, gradient)


@pointwise("sigmoid_backward", 2, types="floats")
def sigmoid_backward(gradient: Value, y: Value) -> Value:
    return gradient * (1 - y) * y


@pointwise("tanh_backward", 2, types="floats")
def tanh_backward(gradient: Value, y: Value) -> Value:
    return gradient * (1 - y * y)


@pointwise("gelu", types="floats")
def gelu(x: Value, form: str) -> Value:
    return x.map("Gelu", approximate=form)


@pointwise("gelu_backward", 2, types="floats")
def gelu_backward(gradient: Value, x: Value, form: str) -> Value:
    if form == "none":
        density = (x * x * -0.5).map("Exp") * (1 / math.sqrt(2 * math.pi))
        return gradient * ((x * math.sqrt(0.5)).map("Erf") * 0.5 + 0.5 + x * density)
    require(form == "tanh")
    scale, cubic = 2 * math.sqrt(2 / math.pi), 0.044715
    gate = (x * (x * x * (scale * cubic) + scale)).map("Sigmoid")
    return gradient * (gate + x * gate * (1 - gate) * (x * x * (3 * scale * cubic) + scale))


@pointwise("silu", types="floats")
def silu(x: Value) -> Value:
    return x * x.map("Sigmoid")


@pointwise("silu_backward", 2, types="floats")
def silu_backward(gradient: Value, x: Value) -> Value:
    gate = x.map("Sigmoid")
    return gradient * gate * (x * (1 - gate) + 1)


@pointwise("leaky_relu", types="floats")
def leaky_relu(x: Value, slope: Amount) -> Value:
    return (x < 0).choose(x * slope, x)


@pointwise("leaky_relu_backward", 2, types="floats", fixed=["negative_slope"])
def leaky_relu_backward(gradient: Value, x: Value, slope: float, is_result: bool) -> Value:
    require(not is_result or slope >= 0)
    return (x > 0).choose(gradient, gradient * slope)


@pointwise("elu", types="floats")
def elu(x: Value, alpha: Amount, scale: Amount, input_scale: Amount) -> Value:
    return scaled((x < 0).choose(scaled(scaled(x, input_scale).map("Expm1"), alpha), x), scale)


@pointwise("celu", types="floats", fixed=["alpha"])
def celu(x: Value, alpha: float) -> Value:
    require(alpha != 0)
    return elu(x, alpha, 1, 1 / alpha)


@of_floats("elu_backward", is_pointwise=True, fixed=["alpha", "scale", "input_scale"])
def elu_backward(
    graph: Graph,
    gradient: Value,
    alpha: float,
    scale: float,
    input_scale: float,
    is_result: bool,
    x: Value,
) -> Value:
    require(not is_result or alpha >= 0)
    curve = x + alpha * scale if is_result else (x * input_scale).map("Exp") * (alpha * scale)
    return gradient * (x <= 0).choose(curve * input_scale, scale)


pointwise("hardtanh", types="floats")(clamp)


@pointwise("hardtanh_backward", 2, types="floats")
def hardtanh_backward(gradient: Value, x: Value, low: Amount, high: Amount) -> Value:
    return ((x <= low) | (x >= high)).choose(0, gradient)


@pointwise("hardsigmoid", types="floats")
def hardsigmoid(x: Value) -> Value:
    return clamp(x * (1 / 6) + 0.5, 0, 1)


@pointwise("hardsigmoid_backward", 2, types="floats")
def hardsigmoid_backward(gradient: Value, x: Value) -> Value:
    return (x.map("Abs") < 3).choose(gradient * (1 / 6), 0)


@pointwise("hardswish", types="floats")
def hardswish(x: Value) -> Value:
    return x.map("HardSwish")


@pointwise("hardswish_backward", 2, types="floats")
def hardswish_backward(gradient: Value, x: Value) -> Value:
    return (x <= -3).choose(0, (x < 3).choose(gradient * (x * (1 / 3) + 0.5), gradient))


@pointwise("softplus", types="floats")
def softplus(x: Value, beta: Amount, limit: Amount) -> Value:
    steep = scaled(x, beta)
    return (steep > limit).choose(x, steep.map("Softplus") / beta)


@pointwise("softplus_backward", 2, types="floats")
def softplus_backward(gradient: Value, x: Value, beta: Amount, limit: Amount) -> Value:
    steep = scaled(x, beta)
    return (steep > limit).choose(gradient, gradient * steep.map("Sigmoid"))


@pointwise("mish", types="floats")
def mish(x: Value) -> Value:
    return x.map("Mish")


@pointwise("mish_backward", 2, types="floats")
def mish_backward(gradient: Value, x: Value) -> Value:
    gate = x.map("Softplus").map("Tanh")
    return gradient * (gate + x * x.map("Sigmoid") * (1 - gate * gate))


@of_floats("log_sigmoid_forward", is_pointwise=True)
def log_sigmoid(graph: Graph, x: Value) -> tuple[Value, Value]:
    small = (-x.map("Abs")).map("Exp")  # The host's gradient reads it.
    return graph.map("Min", x, 0) - small.map("Log1p"), small


@pointwise("log_sigmoid_backward", 2, types="floats")
def log_sigmoid_backward(gradient: Value, x: Value, _small: Value) -> Value:
    return gradient * (-x).map("Sigmoid")


@pointwise("_prelu_kernel", 2, types="floats")
def prelu(x: Value, slope: Value) -> Value:
    return leaky_relu(x, slope)


@of_floats("_prelu_kernel_backward", is_pointwise=True)
def prelu_backward(graph: Graph, gradient: Value, x: Value, slope: Value) -> tuple[Value, Value]:
    return (x > 0).choose(gradient, gradient * slope), (x > 0).choose(0, gradient * x)
