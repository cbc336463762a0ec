"""Small cases that ONNX runtimes are known to get wrong.

Most are tested beside their operators, on `cpu` and `reference`. Here are the rest, and `opencl`.
"""

import ctypes
import ctypes.util
import platform

import numpy as np
import pytest

import ridgeline
from graphs import Constant, assert_same, build, build_op, check, check_op, load, random
from instruction_sets import INSTRUCTION_SETS, select_or_skip
from small_networks import of_arrays, quantized, weights
from subgraphs import ops_of, parse

f32, i64 = np.float32, np.int64
LOWEST, HIGHEST = np.iinfo(i64).min, np.iinfo(i64).max
X = random(2, 3, 4)
SIGNS = np.tile(np.float16([1, -1]), (1, 128))


def on_opencl(model, feeds):
    """Strict, or so small a model would stay on the host."""
    return load(model, device="opencl", strict=True).run(feeds)


def case(name, op, *operands, expected, **attributes):
    return pytest.param(op, operands, attributes, expected, id=name)


def integers(*values):
    return Constant(i64(values))


OPERATORS = [
    case(
        "resize tie",
        "Resize",
        *(np.arange(20, dtype=f32), None, None, integers(6)),
        nearest_mode="round_prefer_ceil",
        expected=[f32([1, 5, 8, 11, 15, 18])],
    ),
    case(
        "pool divisor",
        "AveragePool",
        np.arange(1, 17, dtype=f32).reshape(1, 1, 4, 4),
        kernel_shape=[3, 3],
        strides=[2, 2],
        pads=[1] * 4,
        ceil_mode=1,
        count_include_pad=1,
        expected=[f32([[[[14 / 9, 30 / 9, 2], [57 / 9, 11, 6], [4.5, 7.5, 4]]]])],
    ),
    case(
        "window in the padding",
        "MaxPool",
        f32([[[1, 2]]]),
        kernel_shape=[1],
        strides=[2],
        ceil_mode=1,
        expected=[f32([[[1]]])],
    ),
    case("slice to lowest", "Slice", X, *map(integers, (-1, LOWEST, 0, -1)), expected=[X[::-1]]),
    case("slice to highest", "Slice", X, *map(integers, (-1, HIGHEST, 0, -1)), expected=[X[:0]]),
    case("split", "Split", X, integers(1, 2), axis=-2, expected=[X[:, :1], X[:, 1:]]),
    case("gather", "Gather", X, i64([-2, 0]), axis=-2, expected=[X[:, [1, 0]]]),
    case("squeeze", "Squeeze", X[:, :1], integers(-2), expected=[X[:, 0]]),
    case("truncation", "Div", i64([8, -8, 7]), i64([-3, 3, -2]), expected=[i64([-2, -2, -3])]),
    case("wide sum", "Add", i64([5 * 10**9]), i64([3 * 10**9]), expected=[i64([8 * 10**9])]),
    case("empty sum", "MatMul", random(4, 0), random(0, 4), expected=[np.zeros((4, 4), f32)]),
    case("half sum", "LayerNormalization", 300 * SIGNS, np.ones(256, "f2"), expected=[SIGNS]),
]


@pytest.mark.parametrize(("op", "operands", "attributes", "expected"), OPERATORS)
def test_operators_on_opencl(op, operands, attributes, expected):
    results = on_opencl(*build_op(op, *operands, outputs=len(expected), **attributes))
    for actual, value in zip(results.values(), expected, strict=True):
        assert_same(actual, value)


@pytest.mark.parametrize("device", ["cpu", "reference", "opencl"])
@pytest.mark.parametrize("axis", [-4, 3])
def test_split_and_squeeze_refuse_an_axis_out_of_range(axis, device):
    for model, feeds in (
        build_op("Split", X, integers(1, 1), axis=axis, outputs=2),
        build_op("Squeeze", random(1, 1, 1), integers(axis)),
    ):
        with pytest.raises(ridgeline.InvalidError, match=f"axis {axis} is out of range"):
            load(model, device=device).run(feeds)


@pytest.mark.parametrize("dtype", [np.int32, i64])
def test_integer_division_never_traps_on_opencl(dtype):
    lowest = np.iinfo(dtype).min
    feeds = {"a": dtype([7, lowest, lowest, 7]), "b": dtype([0, 0, -1, 2])}
    nodes = "quotient = Div(a, b)  modulus = Mod(a, b)  remainder = Mod<fmod=1>(a, b)"
    results = on_opencl(build(nodes, feeds, ["quotient", "modulus", "remainder"]), feeds)
    assert_same(results["quotient"], dtype([0, 0, lowest, 3]))
    assert_same(results["modulus"], dtype([0, 0, 0, 1]))
    assert_same(results["remainder"], dtype([0, 0, 0, 1]))


@pytest.mark.parametrize("target", [*INSTRUCTION_SETS, "opencl"])
def test_nan_survives_at_every_vector_width(target, monkeypatch):
    if target != "opencl":
        select_or_skip(target, monkeypatch)
    diagonal = np.eye(37, dtype=bool)
    feeds = {"x": np.where(diagonal, f32(np.nan), random(37, 37))}
    nodes = "a = Relu(x)  b = Clip(x, low, high)  c = Max(x, low)  d = Max(low, x)"
    model = build(nodes, feeds, "abcd", constants={"low": f32(-0.5), "high": f32(0.5)})
    net = load(model, device="opencl" if target == "opencl" else "cpu", strict=True)
    for name, y in net.run(feeds).items():
        assert_same(np.isnan(y), diagonal, label=name)


@pytest.mark.parametrize("operand", [Constant, np.asarray])
@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
def test_byte_products_saturate_on_no_instruction_set(instruction_set, operand, monkeypatch):
    select_or_skip(instruction_set, monkeypatch)
    a, b = np.full((9, 64), 255, np.uint8), np.full((64, 33), 127, np.int8)
    check_op("MatMulInteger", a, operand(b), expected=[np.full((9, 33), 2_072_640, np.int32)])


def test_fusions_keep_their_preconditions_on_opencl():
    feeds = {"a": random(5, 5), "b": random(5, 5, seed=1)}
    nodes = "t = Transpose<perm=[0, 1]>(a)  h = MatMul(t, b)  y = Relu(h)"
    results = on_opencl(build(nodes, feeds, ["h", "y"]), feeds)
    product = feeds["a"] @ feeds["b"]
    assert_same(results["h"], product)
    assert_same(results["y"], np.maximum(product, 0))


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize("low", [-np.inf, -3.4e38])
def test_a_wholly_masked_row_on_opencl(low, guarded):
    feeds = {"q": random(1, 2, 3, 8), "k": random(1, 2, 8, 5), "v": random(1, 2, 5, 8)}
    feeds["mask"] = f32([[0] * 5, [low] * 5, [0, 0, 0, low, low]])
    guard = "n = IsNaN(p)  g = Where(n, zero, p)" if guarded else "g = Identity(p)"
    nodes = f"s = MatMul(q, k)  m = Add(s, mask)  p = Softmax(m)  {guard}  y = MatMul(g, v)"
    model = build(nodes, feeds, constants={"zero": f32(0)})
    expected = load(model, device="reference", optimize=False).run(feeds)["y"]
    expected[:, :, 1] = feeds["v"].mean(2) if np.isfinite(low) else 0 if guarded else np.nan
    assert_same(on_opencl(model, feeds)["y"], expected)


def test_an_infinite_pixel_on_opencl_gives_no_finite_wrong_value():
    feeds = {"x": random(2, 16, 12, 12)}
    feeds["x"][0, 3, 11, 6] = np.inf
    model = build("y = Conv<pads=[1, 1, 1, 1]>(x, w)", feeds, constants={"w": random(16, 16, 3, 3)})
    actual, expected = on_opencl(model, feeds)["y"], load(model, device="reference").run(feeds)["y"]
    finite = np.isfinite(actual)
    assert finite[1].all()
    assert not finite[~np.isfinite(expected)].any()
    assert_same(actual[finite], expected[finite], snr=95)


def test_a_captured_tensor_stays_alive_and_crosses_devices():
    """Only the body reads `h` after `a`, so `b` and `start` would otherwise take its memory."""
    model = parse(
        """(float[256, 256] x) => (y) {
            h = MatMul(x, w)  a = MatMul(h, w)  b = MatMul(a, w)  start = MatMul(b, w)
            y = Loop(trips, "", start) <body = g (int64 i, bool c, float[256, 256] s) => (c, t) {
                t = Add(s, h) }>
        }""",
        trips=3,
        w=random(256, 256, seed=1) / 16,
    )
    feeds, w = {"x": random(256, 256)}, random(256, 256, seed=1) / 16
    h = feeds["x"] @ w
    expected = h @ w @ w @ w + 3 * h
    check(model, feeds, {"y": expected})
    net = load(model, device="opencl")
    assert {step.device for step in net.placement() if step.op == "matmul"} == {"opencl"}
    assert "loop" in ops_of(net)
    assert_same(net.run(feeds)["y"], expected)


@pytest.mark.parametrize("device", ["reference", "opencl"])
def test_a_recurrent_state_keeps_the_precision_of_float32(device):
    rotation = np.linalg.qr(random(64, 64))[0].astype(f32)
    state = start = random(8, 64)
    model = build("y = MatMul(x, w)", {"x": state}, constants={"w": rotation})
    net = load(model, device=device, strict=True)
    for _ in range(1000):
        state = net.run({"x": state})["y"]
    expected = start @ np.linalg.matrix_power(rotation.astype(np.float64), 1000)
    assert_same(state, expected.astype(f32), snr=85)


@pytest.mark.parametrize("threads", [1, 2])
def test_denormal_weights_count_as_zero_on_every_thread(threads):
    """Arithmetic on them is what is slow. It would give 2.56e-28 here."""
    x = np.full((512, 256), 1e10, f32)
    model = build("y = MatMul(x, w)", {"x": x}, constants={"w": np.full((256, 256), 1e-40, f32)})
    net = load(model, threads=threads)
    for _ in range(5):
        assert not net.run({"x": x})["y"].any()


@pytest.mark.parametrize("device", ["cpu", "reference", "opencl"])
def test_a_run_leaves_the_callers_floating_point_modes(device):
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    toward_zero = {"x86_64": 0xC00, "aarch64": 0xC00000}[platform.machine()]
    x, one, tiny = np.full(40, 1e-40, f32), f32(1), f32(1e-10)
    net = load(build("y = Add(x, x)", {"x": x}), device=device, strict=True)
    assert libm.fesetround(toward_zero) == 0
    try:
        net.run({"x": x})
        difference, doubled = one - tiny, x + x
    finally:
        libm.fesetround(0)
    assert difference < 1
    assert doubled.view(np.int32).all()


def test_small_strided_convolutions_are_quantised_from_end_to_end(tmp_path):
    """A conversion or a fallback between the layers would make them slower than floats."""
    layer = "c{i} = Conv<strides=[2, 2], pads=[1, 1, 1, 1]>({x}, w{i})  {y} = Relu(c{i})"
    names = ["x", "h1", "h2", "h3", "h4", "y"]
    nodes = "  ".join(layer.format(i=i, x=names[i], y=names[i + 1]) for i in range(5))
    constants = weights(0, **{f"w{i}": (16, 16, 3, 3) for i in range(5)})
    path, report = quantized(of_arrays(nodes, (16, 64, 64), constants), tmp_path, bits=8)
    assert report.snr > 25
    steps = ridgeline.Inferencer(path, strict=True).placement()
    assert [step.op for step in steps] == ["quantize", *["integer_conv"] * 5, "elementwise"]
    assert {step.kernel for step in steps[1:-1]} == {"int8 conv with rescale"}
