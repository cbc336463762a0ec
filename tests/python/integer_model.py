"""docs/bundles.md and docs/fixed-point.md in NumPy. It uses nothing of Ridgeline's.

ONNX's reference evaluator runs the nodes that are not of the "ridgeline" domain.
"""

import itertools
import json
import math
import struct

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

HEADER_SIZE, ALIGNMENT = 128, 64


def read_bundle(data):
    """The ModelProto, with its weights inside, and the fixed-point table of a plain bundle."""
    magic, version, flags, graph_size, table_size, weights_size = struct.unpack_from(
        "<8sIIQQQ", data
    )
    assert (magic, version, flags) == (b"RIDGE\r\n\x1a", 1, 0)
    contents = data[HEADER_SIZE:]
    weights = contents[-(-(graph_size + table_size) // ALIGNMENT) * ALIGNMENT :]
    assert len(weights) == weights_size
    model = onnx.load_from_string(contents[:graph_size])
    constants = [a.t for node in model.graph.node for a in node.attribute]
    for tensor in [*model.graph.initializer, *constants]:
        if place := {entry.key: entry.value for entry in tensor.external_data}:
            offset = int(place["offset"])
            assert offset % ALIGNMENT == 0
            tensor.raw_data = weights[offset : offset + int(place["length"])]
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
    return model, json.loads(contents[graph_size:][:table_size] or "{}")


def to_array(tensor):
    array = onnx.numpy_helper.to_array(tensor)
    return array.astype(np.int8) if tensor.data_type == onnx.TensorProto.INT4 else array


def along(values, axis):
    return values.reshape(-1, *[1] * (-1 - axis)) if values.size > 1 else values.reshape(())


def wide(x):
    return x.astype(np.int64)


def divide_towards_zero(a, b):
    return (np.sign(a) * (np.abs(a) // b)).astype(np.int32)


def sums_type(x, weights):
    return np.int32 if x.itemsize == weights.itemsize == 1 else np.int64


def windows(x, kernel_shape, strides, dilations, pads=None, auto_pad=None, ceil_mode=0, fill=0):
    """{tap: what it reads for each output}. Padding is `fill`, and whatever lies past that is 0."""
    rank, padding, counts = len(kernel_shape), [(0, 0), (0, 0)], []
    for axis, size in enumerate(x.shape[2:]):
        span, stride = (kernel_shape[axis] - 1) * dilations[axis] + 1, strides[axis]
        if auto_pad:
            total = max((-(-size // stride) - 1) * stride + span - size, 0)
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            padding.append((before, total - before))
        else:
            padding.append((pads[axis], pads[axis + rank]))
        room = size + sum(padding[-1]) - span
        count = (-(-room // stride) if ceil_mode else room // stride) + 1
        counts.append(count - (ceil_mode and (count - 1) * stride >= size + padding[-1][0]))
    x = np.pad(
        np.pad(x, padding, constant_values=fill), [(0, 0), (0, 0), *((0, s) for s in strides)]
    )
    axes = (
        [slice(tap * dilation, tap * dilation + count * stride, stride) for tap in range(taps)]
        for taps, dilation, count, stride in zip(
            kernel_shape, dilations, counts, strides, strict=True
        )
    )
    places = zip(np.ndindex(*kernel_shape), itertools.product(*axes), strict=True)
    return {tap: x[(..., *place)] for tap, place in places}


def quantize(x, step, zero, axis=-1):
    limits = np.iinfo(zero.dtype)
    with np.errstate(over="ignore"):
        steps = np.nan_to_num(np.rint(x / along(step, axis)))
    return np.clip(steps, limits.min, limits.max).astype(zero.dtype)


def dequantize(x, step, _zero, axis=-1):
    return x.astype(np.float32) * along(step, axis)


def rescale(x, parameters, other=None, *, to, axis=-1, low=None, high=None):
    multiplier, other_multiplier, bias, shift = (along(row, axis) for row in parameters.T)
    total = wide(x) * multiplier + bias
    if other is not None:
        total = total + wide(other) * other_multiplier
    dtype = onnx.helper.tensor_dtype_to_np_dtype(to)
    low = np.iinfo(dtype).min if low is None else low
    high = np.iinfo(dtype).max if high is None else high
    return np.clip(total >> shift, low, high).astype(dtype)


def matmul(x, weights):
    return (wide(x) @ wide(weights)).astype(sums_type(x, weights))


def conv(x, weights, group, **window):
    sums = 0
    for tap, pixels in windows(wide(x), **window).items():
        filters = wide(weights[(..., *tap)]).reshape(group, -1, weights.shape[1])
        sums = sums + filters @ pixels.reshape(len(x), group, weights.shape[1], -1)
    return sums.reshape(len(x), -1, *pixels.shape[2:]).astype(sums_type(x, weights))


def multiply(a, b):
    return a.astype(np.int32) * b


def mean(x, axes, keepdims):
    sums = wide(x).sum(tuple(axes), keepdims=bool(keepdims))
    return divide_towards_zero(256 * sums, x.size // sums.size)


def average_pool(x, count_include_pad, **window):
    counts = sum(windows(np.ones_like(wide(x)), fill=count_include_pad, **window).values())
    return divide_towards_zero(256 * sum(windows(wide(x), **window).values()), counts)


def resize(x, target, coordinate_transformation_mode, axes=None):
    given = dict(zip(np.array(axes or range(x.ndim)) % x.ndim, target.tolist(), strict=True))
    y = wide(x)
    for axis in (x.ndim - 2, x.ndim - 1):
        size = x.shape[axis]
        scale = given.get(axis, size) / size if target.dtype == np.int64 else given.get(axis, 1)
        count = given.get(axis, size) if target.dtype == np.int64 else int(size * scale)
        out = np.arange(count)
        position = {
            "half_pixel": (out + 0.5) / scale - 0.5,
            "pytorch_half_pixel": ((out + 0.5) / scale - 0.5) * (count > 1),
            "half_pixel_symmetric": (size - count / scale) / 2 + (out + 0.5) / scale - 0.5,
            "align_corners": out * (size - 1) / max(count - 1, 1),
            "asymmetric": out / scale,
        }[coordinate_transformation_mode]
        i = wide(np.floor(position))
        w = along(wide(np.floor(256 * (position - i) + 0.5)), axis - x.ndim)
        y = (256 - w) * y.take(i, axis, mode="clip") + w * y.take(i + 1, axis, mode="clip")
    return y.astype(np.int32)


def lookup(x, table, fraction_bits, adds_relu):
    reach, table = len(table) // 2 << fraction_bits, wide(table)
    i, f = np.divmod(np.clip(wide(x), -reach, reach - 1) + reach, 2**fraction_bits)
    t = table[i] + (((table[i + 1] - table[i]) * f + 2 ** (fraction_bits - 1)) >> fraction_bits)
    return np.minimum(t + adds_relu * np.maximum(wide(x), 0), 32767).astype(np.int16)


def softmax(x, mask=None, *, axis, multiplier, shift, zero_masked):
    score = wide(x) if mask is None else np.where(mask == -32768, -131072, wide(x) + mask)
    peak = score.max(axis, keepdims=True)
    e = (np.minimum(peak - score, 65535) * multiplier) >> shift
    f = e % 4096
    p = 262144 - (f * (181291 - (f * (60592 - (f * 10373 >> 12)) >> 12)) >> 12)
    w = p >> np.minimum(e >> 12, 31)
    r = np.where(bool(zero_masked) & (peak == -131072), 0, 2**48 // w.sum(axis, keepdims=True))
    return np.minimum((w * r + 2**32) >> 33, 32767).astype(np.int16)


def norm(x, axis_count, epsilon, centered):
    rows = wide(x).reshape(-1, math.prod(x.shape[-axis_count:]))
    n = rows.shape[1]
    d = 16 * rows - centered * ((16 * rows.sum(1, keepdims=True) + n // 2) // n)
    r = [[2**36 // math.isqrt(max(int(s) // n + epsilon, 4096))] for s in (d * d).sum(1)]
    return ((d * np.array(r)) >> 22).reshape(x.shape).astype(np.int32)


OPERATORS = {
    function.__name__.replace("_", ""): function
    for function in (
        *(quantize, dequantize, rescale, matmul, conv, multiply, mean, average_pool, resize),
        *(lookup, softmax, norm),
    )
}


def run_bundle(data, feeds):
    """{name: array} for every tensor of the bundle's graph."""
    model = read_bundle(data)[0]
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    values = {t.name: to_array(t) for t in model.graph.initializer} | feeds
    for node in model.graph.node:
        if node.domain == "ridgeline":
            given = {
                a.name: a.s.decode() or onnx.helper.get_attribute_value(a) for a in node.attribute
            }
            results = [OPERATORS[node.op_type.lower()](*map(values.get, node.input), **given)]
        else:
            inputs = {name: values[name] for name in node.input if name}
            results = ReferenceEvaluator(node, opsets).run(None, inputs)
        values |= zip(node.output, map(np.asarray, results), strict=True)
    return values
