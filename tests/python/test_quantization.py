"""The quantisation operators."""

import ml_dtypes
import numpy as np
import onnx
import onnx.reference
import pytest

import ridgeline
from graphs import Constant, build, build_op, check, check_op, load, random

f32, u8, i8 = np.float32, np.uint8, np.int8


def full_range(*shape, dtype, seed=0):
    limits = np.iinfo(dtype)
    generator = np.random.default_rng([seed, *shape])
    return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scales(*shape):
    return np.asarray(np.abs(random(*shape)) / 50 + 0.001, f32)


GRANULARITIES = [
    ((), {}),
    ((1,), {}),
    ((10,), {}),
    ((19,), {"axis": -1}),
    ((3, 2, 19), {"block_size": 5}),
    ((3, 10, 5), {"block_size": 4, "axis": 2}),
    ((1, 10, 19), {"block_size": 8, "axis": 0}),
]


@pytest.mark.parametrize("dtype", [u8, i8, np.uint16, np.int16])
@pytest.mark.parametrize(("shape", "attributes"), GRANULARITIES)
def test_quantize_and_dequantize(dtype, shape, attributes):
    parameters = scales(*shape), Constant(full_range(*shape, dtype=dtype))
    check_op("QuantizeLinear", random(3, 10, 19) * 2, *parameters, **attributes)
    check_op("DequantizeLinear", full_range(3, 10, 19, dtype=dtype), *parameters, **attributes)


def test_quantize_rounds_ties_to_even_before_adding_the_zero_point():
    x = f32([0.5, 1.5, 2.5, -0.5, -1.5, 300, -300, np.inf, -np.inf, 1e30])
    expected = u8([3, 5, 5, 3, 1, 255, 0, 255, 0, 255])
    check_op("QuantizeLinear", x, Constant(f32(1)), Constant(u8(3)), expected=[expected])


def test_dequantize_int32():
    check_op("DequantizeLinear", full_range(7, dtype=np.int32), scales(7), axis=0)


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "uint2"])
def test_narrow_weights_are_widened_and_folded(name):
    dtype = getattr(ml_dtypes, name)
    limits = ml_dtypes.iinfo(dtype)
    w, zero = (full_range(n, 5, dtype=u8) % (1 << limits.bits) + f32(limits.min) for n in (9, 3))
    constants = {"w": w.astype(dtype), "s": scales(3, 5), "z": zero.astype(dtype)}
    feeds = {"x": random(2, 9)}
    text = "d = DequantizeLinear<axis=0, block_size=3>(w, s, z)  y = MatMul(x, d)"
    expected = feeds["x"] @ ((w - zero.repeat(3, 0)) * constants["s"].repeat(3, 0))
    net = check(build(text, feeds, constants=constants, opset=25), feeds, {"y": expected})
    assert [node.op for node in net.placement()] == ["matmul"]


def test_quantizing_to_four_bits_is_refused():
    zero = Constant(np.array(0, ml_dtypes.int4))
    with pytest.raises(ridgeline.UnsupportedError, match="fewer than 8 bits"):
        load(build_op("QuantizeLinear", random(3), f32(1), zero)[0])


@pytest.mark.parametrize(
    "x", [random(3, 37), np.abs(random(50)), -np.abs(random(2, 2, 9)), np.zeros(4, f32)]
)
def test_dynamic_quantize(x):
    check_op("DynamicQuantizeLinear", x, outputs=3)


@pytest.mark.parametrize("constant", [Constant, np.asarray])
@pytest.mark.parametrize(("depth", "weight"), [(64, 127), (1001, 127), (1001, -127), (70001, 127)])
def test_integer_sums_neither_saturate_nor_round(constant, depth, weight):
    a, b = np.full((2, depth), 255, u8), np.full((depth, 3), weight, i8)
    expected = np.full((2, 3), 255 * weight * depth).astype(np.int32)  # The last one wraps.
    check_op("MatMulInteger", a, constant(b), expected=[expected])


@pytest.mark.parametrize("constant", [Constant, np.asarray])
@pytest.mark.parametrize("dtype", [u8, i8])
@pytest.mark.parametrize("depth", [0, 200, 1500])
def test_matmul_integer(constant, dtype, depth):
    a, a_zero = full_range(2, 30, depth, dtype=u8), full_range(30, dtype=u8)
    b, b_zero = full_range(depth, 130, dtype=dtype), full_range(130, dtype=dtype)
    expected = (a.astype(np.int32) - a_zero[:, None]) @ (b.astype(np.int32) - b_zero)
    check_op("MatMulInteger", a, constant(b), a_zero, constant(b_zero), expected=[expected])


CONVOLUTIONS = [
    (32, (32, 32, 3, 3), {"pads": [1, 1, 1, 1]}),
    (150, (100, 150, 3, 3), {"strides": [2, 1]}),
    (64, (64, 64, 5, 1), {"pads": [2, 0, 2, 0]}),
    (6, (6, 1, 3, 3), {"group": 6, "auto_pad": "SAME_UPPER"}),
    (300, (4, 150, 3, 3), {"group": 2}),
]


@pytest.mark.parametrize("constant", [Constant, np.asarray])
@pytest.mark.parametrize(("channels", "shape", "attributes"), CONVOLUTIONS)
def test_conv_integer(constant, channels, shape, attributes):
    x, w = full_range(1, channels, 12, 9, dtype=u8), full_range(*shape, dtype=u8)
    attributes = attributes | {"kernel_shape": shape[2:]}
    check_op("ConvInteger", x, constant(w), u8(7), constant(u8(3)), **attributes)


@pytest.mark.parametrize(("channels", "shape", "attributes"), CONVOLUTIONS)
def test_qlinear_conv(channels, shape, attributes):
    weights = full_range(*shape, dtype=u8), scales(shape[0]), np.full(shape[0], 128, u8)
    rest = [f32(0.1), u8(120), *weights, f32(3), u8(101), random(shape[0], dtype=np.int32)]
    x = full_range(2, channels, 6, 5, dtype=u8)
    check_op("QLinearConv", x, *map(Constant, rest), **attributes)


@pytest.mark.parametrize("columns", [(), (9,)])
def test_qlinear_matmul(columns):
    b = full_range(40, 9, dtype=u8), scales(*columns), full_range(*columns, dtype=u8)
    a = full_range(2, 5, 40, dtype=u8), f32(0.1), u8(120)
    check_op("QLinearMatMul", *a, *map(Constant, b), f32(1.3), u8(101))


@pytest.mark.parametrize("rows", [(), (5,), (2, 5, 1)])
def test_qlinear_matmul_of_open_ranks(rows):
    a = full_range(2, 5, 40, dtype=u8), scales(*rows), full_range(*rows, dtype=u8)
    b = full_range(40, 9, dtype=u8), scales(9), full_range(9, dtype=u8)
    model, feeds = build_op("QLinearMatMul", *a, *b, f32(1.3), u8(101))
    expected = load(model, device="reference").run(feeds)
    for declared in model.graph.input:
        declared.type.tensor_type.ClearField("shape")
    check(model, feeds, expected)


BLOCK_FORMATS = {
    32: {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36},
    256: {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292},
}
BLOCK_FORMATS[32] |= {"iq4_nl": 18, "mxfp4": 17}
BLOCK_FORMATS[256] |= {"iq4_xs": 136}


@pytest.mark.parametrize(
    ("name", "elements", "size"),
    [(name, n, size) for n, sizes in BLOCK_FORMATS.items() for name, size in sizes.items()],
)
@pytest.mark.parametrize("rows", [0, 5])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Random scales overflow.
def test_dequantize_packed(name, elements, size, rows):
    attributes = {"format": f"gguf:{name}", "shape": [rows, 2 * elements], "output_dtype": 1}
    x = full_range(rows * 2 * size, dtype=u8)
    model, feeds = build_op("DequantizePacked", x, opset=29, **attributes)
    (expected,) = onnx.reference.ReferenceEvaluator(model).run(None, feeds)
    check(model, feeds, {"y0": expected}, tolerance=1e-6)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("QuantizeLinear", [random(2, 3), scales(4)], {}, "does not broadcast"),
        ("QuantizeLinear", [random(2, 8), scales(2, 3)], {"block_size": 4}, r"shape \[2, 2\]"),
        ("QuantizeLinear", [random(2, 8), scales(2, 2)], {}, "without block_size"),
        ("DequantizeLinear", [u8([1]), f32(1), i8(0)], {}, "zero point must be uint8"),
        ("DequantizeLinear", [random(2), f32(1)], {}, "cannot dequantize"),
        ("MatMulInteger", [random(2, 2), u8([[1], [2]])], {}, "int8 or uint8"),
        ("MatMulInteger", [u8([[1, 2, 3]]), u8([[1], [2]])], {}, "inner sizes"),
        ("MatMulInteger", [np.ones((1, 601), u8), np.ones((600, 1), u8)], {}, "inner sizes"),
        (
            "DequantizePacked",
            [np.ones(17, u8)],
            {"format": "gguf:q4_0", "shape": [32], "output_dtype": 1, "opset": 29},
            "18 bytes",
        ),
    ],
)
def test_bad_input(op, operands, attributes, message):
    with pytest.raises(ridgeline.InvalidError, match=message):
        load(build_op(op, *operands, **attributes)[0])


def test_a_single_zero_point_of_open_rank_adds_no_axis():
    a, b, zero = random(4, dtype=u8), random(4, 5, dtype=u8), u8([3])
    model, feeds = build_op("MatMulInteger", a, b, zero)
    model.graph.input[2].type.tensor_type.ClearField("shape")
    np.testing.assert_array_equal(
        load(model).run(feeds)["y0"], (a.astype(np.int32) - 3) @ b, strict=True
    )
