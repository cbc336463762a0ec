"""Each kernel of `cpu`, on each instruction set, against `reference` with the passes off."""

import math
import os

import numpy as np
import pytest

from graphs import assert_same, build, load, random
from instruction_sets import INSTRUCTION_SETS, select_or_skip

SEEDS = range(40)
# Around the edges of vectors, panels, register tiles and depth blocks.
SIZES = (1, 2, 3, 5, 7, 8, 13, 16, 17, 24, 31, 33, 48, 64, 65, 100, 130)


@pytest.fixture(autouse=True, params=INSTRUCTION_SETS)
def instruction_set(request, monkeypatch):
    select_or_skip(request.param, monkeypatch)


def compare(nodes, feeds, constants=None, *, dynamic=False, snr=105):
    """Returns the names of the kernels that ran."""
    model = build(nodes, feeds, constants=constants, dynamic=dynamic)
    expected = load(model, device="reference", optimize=False).run(feeds)["y"]
    for threads in (1, 3):
        net = load(model, threads=threads, strict=True)
        assert_same(net.run(feeds)["y"], expected, snr=snr, label=f"{nodes} on {threads} threads")
    return [step.kernel for step in net.placement() if step.device == "cpu"]


def pick(generator, choices):
    return choices[generator.integers(len(choices))]


def scrambled(generator, *shape):
    """Random values whose axes lie in a random memory order."""
    order = generator.permutation(len(shape))
    values = generator.standard_normal([shape[axis] for axis in order]).astype(np.float32)
    return values.transpose(np.argsort(order))


def add_tail(generator, nodes, feeds, constants, shape, channel_axis):
    """Appends random elementwise work on `h`, which has `shape`, giving `y`."""
    channels = [size if axis == channel_axis else 1 for axis, size in enumerate(shape)]
    constants |= {"bias": scrambled(generator, *channels), "low": np.float32(-1)}
    constants |= {"high": np.float32(2)}
    feeds["same"] = scrambled(generator, *shape)
    feeds["partial"] = scrambled(generator, *(pick(generator, (1, size)) for size in shape))
    feeds["larger"] = scrambled(generator, 2, *shape)
    tails = (
        "y = Identity(h)",
        "b = Add(h, bias) y = Relu(b)",
        "b = Add(h, bias) s = Add(same, b) y = Clip(s, low, high)",
        "b = Add(h, bias) g = Gelu(b) y = Add(g, same)",
        "b = Add(h, partial) y = Relu(b)",
        "r = Relu(h) y = Mul(r, partial)",
        "b = Add(h, bias) y = LeakyRelu(b)",
        "b = Add(h, bias) y = HardSwish(b)",
        "y = Add(h, larger)",
    )
    return f"{nodes} {pick(generator, tails)}"


@pytest.mark.parametrize("seed", SEEDS)
def test_matmul(seed):
    generator = np.random.default_rng(seed)
    rows, columns = pick(generator, (*SIZES, 400)), pick(generator, (*SIZES, 270))
    depth = pick(generator, (*SIZES, 0, 900, 1700))
    a_batch, b_batch = pick(generator, [((), ()), ((2,), ()), ((3,), (3,)), ((2, 1), (3,))])
    feeds, constants = {"x": scrambled(generator, *a_batch, rows, depth)}, {}
    pick(generator, (feeds, constants))["w"] = scrambled(generator, *b_batch, depth, columns)
    shape = (*np.broadcast_shapes(a_batch, b_batch), rows, columns)
    nodes = add_tail(generator, "h = MatMul(x, w)", feeds, constants, shape, len(shape) - 1)
    compare(nodes, feeds, constants, dynamic=seed % 2)


def random_window(generator, rank, kernels):
    """Returns (the input's sizes, the output's, the kernel, the attributes as text)."""
    kernel = np.full(rank, pick(generator, kernels))
    kernel[0] = pick(generator, (kernel[0], *kernels))
    strides = np.full(rank, pick(generator, (1, 1, 2, 2, 3)))
    dilations = np.full(rank, pick(generator, (1, 1, 1, 2)))
    pads = generator.integers(0, np.tile(kernel, 2))
    extent = (kernel - 1) * dilations + 1
    sizes = extent + generator.integers(0, (70, 30, 4)[rank - 1], rank)
    outputs = (sizes + pads[:rank] + pads[rank:] - extent) // strides + 1
    named = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}
    text = ", ".join(f"{name}={values.tolist()}" for name, values in named.items())
    return sizes.tolist(), outputs.tolist(), kernel.tolist(), text


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("depthwise", [False, True])
def test_conv(seed, depthwise):
    generator = np.random.default_rng(seed)
    rank = pick(generator, (1, 2, 2, 2, 3))
    sizes, outputs, kernel, window = random_window(
        generator, rank, (1, 2, 3, 3, 5, 7) if depthwise or rank == 1 else (1, 1, 2, 3)
    )
    groups = pick(generator, SIZES[1:] if depthwise else (1, 1, 1, 2, 3, 6))
    channels, filters = (1, 1) if depthwise else (pick(generator, SIZES), pick(generator, SIZES))
    batch = pick(generator, (1, 2))
    feeds, constants = {"x": scrambled(generator, batch, groups * channels, *sizes)}, {}
    weights = scrambled(generator, groups * filters, channels, *kernel)
    pick(generator, (constants, constants, constants, feeds))["w"] = weights
    shape = (batch, groups * filters, *outputs)
    nodes = f"h = Conv<group={groups}, {window}>(x, w)"
    compare(add_tail(generator, nodes, feeds, constants, shape, 1), feeds, constants, snr=100)


@pytest.mark.parametrize("channels", [3, 16, 37])
@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)])
def test_square_depthwise_conv(kernel, stride, channels):
    x = random(2, channels, 9, 47)
    x[0, -1, 4, 20] = np.nan
    window = f"strides=[{stride},{stride}], pads={[kernel // 2] * 4}"
    constants = {"w": random(channels, 1, kernel, kernel), "b": random(channels)}
    kernels = compare(f"y = Conv<group={channels}, {window}>(x, w, b)", {"x": x}, constants)
    assert kernels == ["depthwise conv with tail"]


@pytest.mark.parametrize("seed", SEEDS)
def test_thin_conv(seed):
    generator = np.random.default_rng(seed)
    rank = pick(generator, (1, 2, 2, 3))
    sizes, outputs, kernel, window = random_window(generator, rank, (2, 3, 3, 3, 5))
    grouped = [(9, 4, 4), (5, 8, 8), (3, 16, 16), (7, 1, 2), (11, 2, 3), (4, 3, 2), (2, 3, 12)]
    single = [(1, 1, 5), (1, 3, 16), (1, 3, 7), (1, 16, 16), (1, 37, 13)]
    groups, channels, filters = pick(generator, grouped + single)
    feeds = {"x": scrambled(generator, 2, groups * channels, *sizes)}
    constants = {"w": scrambled(generator, groups * filters, channels, *kernel)}
    shape = (2, groups * filters, *outputs)
    nodes = f"h = Conv<group={groups}, {window}>(x, w)"
    compare(add_tail(generator, nodes, feeds, constants, shape, 1), feeds, constants, snr=100)


@pytest.mark.parametrize("stride", [1, 2])
def test_an_infinity_stays_in_its_group_and_window(stride):
    x = random(1, 24, 4, 500)
    x[0, 5, 1, 223] = np.inf
    nodes = f"y = Conv<group=12, pads=[1,1,1,1], strides=[1,{stride}]>(x, w)"
    kernels = compare(nodes, {"x": x}, {"w": random(24, 2, 3, 3)})
    assert kernels == ["thin conv"] or os.environ["RIDGELINE_SIMD"] == "baseline"


@pytest.mark.parametrize("seed", SEEDS)
def test_transposed_conv(seed):
    generator = np.random.default_rng(seed)
    rank = pick(generator, (1, 2, 2))
    kernel, strides = generator.integers(1, 6, rank), generator.integers(1, 4, rank)
    strides[0] = pick(generator, (2, 2, 4))
    pads, extra = generator.integers(0, 3, 2 * rank), generator.integers(0, strides)
    # The larger sizes take several bands, which end inside an image.
    sizes = generator.integers(5, (900, 40)[rank - 1], rank)
    outputs = (sizes - 1) * strides + kernel + extra - pads[:rank] - pads[rank:]
    channels = pick(generator, (1, 7, 7, 100 if seed % 4 == 0 else 3))
    batch, filters = pick(generator, (1, 3)), pick(generator, SIZES[7 if rank == 1 else 0 :])
    feeds, constants = {"x": scrambled(generator, batch, channels, *sizes)}, {}
    pick(generator, (constants, constants, feeds))["w"] = random(channels, filters, *kernel)
    window = f"strides={strides.tolist()}, pads={pads.tolist()}, output_padding={extra.tolist()}"
    nodes = f"h = ConvTranspose<{window}>(x, w)"
    nodes = add_tail(generator, nodes, feeds, constants, (batch, filters, *outputs), 1)
    assert "transposed conv" in compare(nodes, feeds, constants, snr=100)[0]


def test_winograd_of_every_size():
    kernels = set()
    sizes = [(3, 2), (4, 4), (6, 5), (7, 7), (8, 12), (13, 16), (23, 30), (36, 35), (2, 50)]
    for seed in range(36):
        generator = np.random.default_rng(seed)
        height, width = sizes[seed % len(sizes)]
        channels, filters = pick(generator, (37, 64, 100)), pick(generator, (35, 64, 130))
        pads = pick(generator, ([1, 1, 1, 1], [1, 1, 1, 1], [0, 0, 0, 0], [2, 0, 1, 4]))
        batch = pick(generator, (1, 2))
        if seed < len(sizes) or min(height, width) < 3:
            pads, batch = [1, 1, 1, 1], 1
        feeds = {"x": scrambled(generator, batch, channels, height, width)}
        constants = {"w": random(filters, channels, 3, 3) / 20}
        dilation = pick(generator, (1, 1, 2, 3)) if min(height, width) > 6 else 1
        shape = (batch, filters, *(np.add([height, width], pads[:2]) + pads[2:] - 2 * dilation))
        conv = f"h = Conv<pads={pads}, dilations={[dilation] * 2}>(x, w)"
        nodes = add_tail(generator, conv, feeds, constants, shape, 1)
        kernels |= {
            name.removesuffix(" with tail") for name in compare(nodes, feeds, constants, snr=95)
        }
    # Without vectors, arithmetic is too slow for the size of the weights to matter.
    compact = [] if os.environ["RIDGELINE_SIMD"] == "baseline" else ["4x4 compact"]
    assert kernels >= {f"winograd conv {kind}" for kind in ("2x2", "4x4", "4x4 mixed", *compact)}


@pytest.mark.parametrize("seed", range(36))
def test_winograd_along_one_axis(seed):
    generator = np.random.default_rng(seed)
    taps, dilation = 2 + seed % 6, pick(generator, (1, 1, 2, 5))
    channels, filters = pick(generator, (32, 37, 70)), pick(generator, (32, 35, 130))
    channels += 64 * (taps == 2)  # With fewer, a direct convolution is as fast.
    before, after = pick(generator, [((), ()), ((), ()), ((2,), ()), ((), (1,)), ((2,), (3,))])
    length, (left, right) = pick(generator, (163, 400)), generator.integers(0, 45, 2).tolist()

    def axes(along, others):
        return [others] * len(before) + [along] + [others] * len(after)

    batch = pick(generator, (1, 2))
    feeds = {"x": scrambled(generator, batch, channels, *before, length, *after)}
    constants = {"w": random(filters, channels, *axes(taps, 1)) / 20}
    shape = (batch, filters, *before, length + left + right - (taps - 1) * dilation, *after)
    window = f"pads={axes(left, 0) + axes(right, 0)}, dilations={axes(dilation, 1)}"
    nodes = add_tail(generator, f"h = Conv<{window}>(x, w)", feeds, constants, shape, 1)
    assert any("winograd line" in name for name in compare(nodes, feeds, constants, snr=100))


@pytest.mark.parametrize("seed", range(24))
def test_winograd_down_large_and_strided_windows(seed):
    generator = np.random.default_rng(seed)
    height, stride = [(7, 2), (5, 1), (5, 2), (4, 2), (11, 4), (6, 1)][seed % 6]
    kernel = np.array([height, pick(generator, (height, 3, 4))])
    strides = np.array([stride, pick(generator, (1, 2, 3))])
    dilation = pick(generator, (1, 2)) if stride == 1 else 1
    channels, filters = pick(generator, (3, 16, 21)), pick(generator, (64, 70, 130))
    channels += 16 * (height == 4)
    sizes, pads = generator.integers((18 * stride, 25), 80), generator.integers(0, 6, 4)
    extent = (kernel - 1) * (dilation, 1) + 1
    batch = pick(generator, (1, 2))
    feeds = {"x": scrambled(generator, batch, channels, *sizes)}
    constants = {"w": random(filters, channels, *kernel) / 20}
    shape = (batch, filters, *((sizes + pads[:2] + pads[2:] - extent) // strides + 1))
    window = f"pads={pads.tolist()}, strides={strides.tolist()}, dilations=[{dilation}, 1]"
    nodes = add_tail(generator, f"h = Conv<{window}>(x, w)", feeds, constants, shape, 1)
    assert any("winograd line" in name for name in compare(nodes, feeds, constants, snr=100))


@pytest.mark.parametrize("batch", [0, 1, 3])
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_winograd_on_the_planes_of_a_photo(batch, channels):
    feeds, constants = {"x": random(batch, channels, 61, 47)}, {"w": random(64, channels, 7, 7)}
    nodes = "y = Conv<pads=[3,3,9,9], strides=[2,2]>(x, w)"
    assert "winograd line conv" in compare(nodes, feeds, constants, dynamic=True, snr=100)


@pytest.mark.parametrize("length", [1, 20, 129])
def test_a_line_of_unknown_length_may_be_short(length):
    feeds = {"x": random(1, 32, length)}
    constants = {"w": random(40, 32, 5)}
    model = build("y = Conv<pads=[2,2]>(x, w)", feeds, constants=constants, dynamic=True)
    expected = load(model, device="reference").run(feeds)["y"]
    assert_same(load(model).run(feeds)["y"], expected, snr=100)


@pytest.mark.parametrize(
    ("side", "kernel", "stride"), [(24, 3, 1), (12, 3, 1), (4, 3, 1), (24, 7, 2)]
)
def test_an_infinite_pixel_under_winograd_gives_no_finite_wrong_value(side, kernel, stride):
    feeds = {"x": random(2, 64, side, side)}
    feeds["x"][0, 3, side - 1, side // 2] = np.inf
    conv = f"y = Conv<pads={[kernel // 2] * 4}, strides={[stride] * 2}>(x, w)"
    model = build(conv, feeds, constants={"w": random(64, 64, kernel, kernel)})
    net = load(model)
    assert "winograd" in net.placement()[0].kernel
    actual, expected = net.run(feeds)["y"], load(model, device="reference").run(feeds)["y"]
    finite = np.isfinite(actual)
    assert finite[1].all()
    assert_same(actual[finite], expected[finite], snr=95)


@pytest.mark.parametrize("seed", SEEDS)
def test_pool(seed):
    generator = np.random.default_rng(seed)
    sizes, _, _, window = random_window(generator, pick(generator, (1, 2, 2, 3)), (1, 2, 3, 5))
    x = scrambled(generator, pick(generator, (1, 2)), pick(generator, SIZES), *sizes)
    x[(0,) * x.ndim] = np.nan
    op = pick(generator, ("MaxPool<", "AveragePool<", "AveragePool<count_include_pad=1, "))
    compare(f"y = {op}ceil_mode={seed % 2}, {window}>(x)", {"x": x})


@pytest.mark.parametrize("seed", SEEDS)
def test_attention(seed):
    generator = np.random.default_rng(seed)
    queries, keys = pick(generator, SIZES), pick(generator, (*SIZES, 700))
    depth, width = pick(generator, SIZES[:-3]), pick(generator, SIZES)
    feeds = {
        "q": scrambled(generator, 2, 3, queries, depth),
        "k": scrambled(generator, pick(generator, (1, 2)), 3, depth, keys),
        "v": scrambled(generator, 2, pick(generator, (1, 3)), keys, width),
        "mask": scrambled(generator, 2, 1, pick(generator, (1, queries)), keys),
    }
    masking = "m = Add(t, mask)"
    if seed % 2:
        feeds["mask"] = feeds["mask"] > -0.5
        feeds["mask"][0, 0, 0] = False
        masking = "m = Where(mask, t, never)"
    guard = "n = IsNaN(p) g = Where(n, zero, p)" if seed % 4 < 2 else "g = Identity(p)"
    nodes = f"s = MatMul(q, k) t = Mul(s, scale) {masking} p = Softmax(m) {guard} y = MatMul(g, v)"
    constants = {"scale": np.float32(0.2), "never": np.float32(-np.inf), "zero": np.float32(0)}
    assert "attention" in compare(nodes, feeds, constants, dynamic=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_and_reductions(seed):
    generator = np.random.default_rng(seed)
    shape = generator.permutation([pick(generator, (1, 2, 3)), 5, pick(generator, (*SIZES, 5000))])
    x = scrambled(generator, *shape) + 1
    axis = int(generator.integers(3))
    compare(f"y = Softmax<axis={axis}>(x)", {"x": x * 20})
    affine = {"g": scrambled(generator, *shape[axis:]), "b": scrambled(generator, *shape[axis:])}
    compare(f"y = LayerNormalization<axis={axis}>(x, g, b)", {"x": x}, affine, snr=100)
    axes = generator.permutation(3)[: generator.integers(1, 4)]
    if seed % 4 == 0:
        x[-1, -1, -1] = np.nan
    for op in ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"):
        compare(f"y = {op}(x, axes)", {"x": x}, {"axes": axes})


@pytest.mark.parametrize("seed", SEEDS[:20])
def test_data_movement(seed):
    generator = np.random.default_rng(seed)
    shape = [2, pick(generator, SIZES), pick(generator, SIZES[:9]), pick(generator, SIZES)]
    feeds = {"x": scrambled(generator, *shape), "other": scrambled(generator, *shape)}
    axis = int(generator.integers(4))
    compare(f"y = Concat<axis={axis}>(x, other, x)", feeds)
    indices = generator.integers(-shape[axis], shape[axis], (3, 2))
    compare(f"y = Gather<axis={axis}>(x, indices)", feeds | {"indices": indices})
    pads = np.concatenate([generator.integers(-1, 3, 4), generator.integers(0, 3, 4)])
    compare("y = Pad(x, pads, fill)", feeds, {"pads": pads, "fill": np.float32(7)})
    sizes = np.array([*shape[:2], pick(generator, SIZES), pick(generator, SIZES)])
    mode = pick(generator, ("nearest", "linear", "cubic"))
    compare(f'y = Resize<mode="{mode}">(x, , , sizes)', feeds, {"sizes": sizes})


@pytest.mark.parametrize("shape", [(1, 12, 9, 7), (2, 36, 40, 31), (2, 600, 5, 8), (3, 8, 50)])
@pytest.mark.parametrize("dynamic", [False, True])
def test_norms_of_channels_last_data(shape, dynamic):
    x = np.moveaxis(random(shape[0], *shape[2:], shape[1]) + 30, -1, 1)
    constants = {"g": random(shape[1]), "b": random(shape[1], seed=1), "split": [0, 4, -1]}
    constants |= {"ones": np.ones(4, np.float32), "zeros": np.zeros(4, np.float32)}
    for nodes in (
        "n = InstanceNormalization(x, g, b) y = Relu(n)",
        "y = GroupNormalization<num_groups=4>(x, g, b)",
        "r = Reshape(x, split) n = InstanceNormalization(r, ones, zeros) s = Shape(x)"
        " y = Reshape(n, s)",
    ):
        compare(nodes, {"x": x}, constants, dynamic=dynamic, snr=95)


@pytest.mark.parametrize(("dilation", "convs"), [(2, 1), (7, 9), (12, 3), (20, 1)])
def test_a_window_that_mostly_reads_padding(dilation, convs):
    nodes = f"y = Conv<pads={[dilation] * 4}, dilations={[dilation] * 2}>(x, w)"
    kernels = compare(nodes, {"x": random(2, 128, 11, 14)}, {"w": random(20, 128, 3, 3)})
    assert sum("conv" in name for name in kernels) == convs


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


ERF = np.vectorize(math.erf)
FUNCTIONS = {
    "y = Exp(x)": np.exp,
    "y = Erf(x)": ERF,
    "y = Tanh(x)": np.tanh,
    "y = Sigmoid(x)": sigmoid,
    "s = Sigmoid(x) y = Mul(x, s)": lambda x: x * sigmoid(x),
    "y = Gelu(x)": lambda x: x * (1 + ERF(x / 2**0.5)) / 2,
    'y = Gelu<approximate="tanh">(x)': lambda x: (
        x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2
    ),
    "y = Relu(x)": lambda x: np.maximum(x, 0),
    "y = Log(x)": np.log,
    "y = Softplus(x)": lambda x: np.logaddexp(x, 0),
    "y = Sin(x)": np.sin,
    "y = Cos(x)": np.cos,
    "y = Floor(x)": np.floor,
    "y = Ceil(x)": np.ceil,
    "y = Round(x)": np.rint,
    "n = IsNaN(x) y = Cast<to=1>(n)": np.isnan,
}


@pytest.mark.parametrize("nodes", FUNCTIONS)
def test_functions_over_the_whole_range(nodes):
    sizes = np.concatenate([np.geomspace(1e-20, 1e30, 500), np.linspace(0, 90, 9001), [np.inf]])
    x = np.concatenate([sizes, -sizes, [np.nan]]).astype(np.float32)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[nodes](x.astype(np.float64)).astype(np.float32)
    actual = load(build(nodes, {"x": x})).run({"x": x})["y"]
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=4e-7)
    small = np.abs(x) < 1
    np.testing.assert_allclose(actual[small], expected[small], rtol=3e-6)


def awkward_products():
    """(x, w) on which adding activations to weights would lose accuracy without precautions."""
    x, w = random(23, 1000), random(1000, 200)
    channels = np.float32(10) ** random(1000).clip(-2, 2) ** 3 / 1e4
    outliers = np.where(np.arange(1000) % 97 < 2, 3000, 1).astype(np.float32)
    rows = np.resize(np.float32([1, 0, 1e-25, 1e25, 1e-8, 1e8]), (23, 1))
    banded = np.abs(np.arange(1000)[:, None] - 5 * np.arange(200)) < 8
    spectrum = np.geomspace(1, 1e-10, 1000, dtype=np.float32)
    return {
        "positive activations": (x + 5, w),
        "outlier channels": (x * outliers, w),
        "outliers that the weights undo": (x * outliers, w / outliers[:, None]),
        "channels of all sizes": (x / np.sqrt(channels), w * np.sqrt(channels)[:, None]),
        "zero, tiny and huge rows": (x * rows, w),
        "zero, tiny and huge columns": (x, w * np.resize(rows, 200)),
        "a filter bank": (x * spectrum, w * banded),
        "a filter bank after dense columns": (x * spectrum, w * (banded | (np.arange(200) < 64))),
        "two blocks": (
            x * spectrum,
            w * ((np.arange(1000)[:, None] < 600) == (np.arange(200) < 128)),
        ),
    }


@pytest.mark.parametrize("name", awkward_products())
def test_each_product_is_as_accurate_as_a_plain_sum(name):
    x, w = awkward_products()[name]
    actual = load(build("y = MatMul(x, w)", {"x": x}, constants={"w": w})).run({"x": x})["y"]
    x, w = x.astype(np.float64), w.astype(np.float64)
    errors = np.abs(actual - x @ w) / np.maximum(np.abs(x) @ np.abs(w), 1e-30)
    assert errors.max() < 1e-5  # The bound for a plain float32 sum of 1,000 terms is 6e-5.


@pytest.mark.parametrize("value", [np.inf, np.nan])
@pytest.mark.parametrize("operand", ["x", "w"])
def test_a_product_keeps_non_finite_values_to_their_row_or_column(value, operand):
    values = {"x": random(12, 300), "w": random(300, 130)}
    values[operand][3, 4] = value
    compare("y = MatMul(x, w)", {"x": values["x"]}, {"w": values["w"]})


@pytest.mark.parametrize(("to", "dtype"), [(6, np.int32), (7, np.int64)])
def test_casts_saturate_in_every_lane(to, dtype):
    limits = np.iinfo(dtype)
    x = np.float32([np.nan, np.inf, -np.inf, 2.0**31, -(2.0**31), 2.0**63, -1e30, -2.9, 1e9] * 9)
    whole = [int(value) for value in np.nan_to_num(x)]
    expected = np.array([min(max(value, limits.min), limits.max) for value in whole], dtype)
    assert_same(load(build(f"y = Cast<to={to}>(x)", {"x": x})).run({"x": x})["y"], expected)


@pytest.mark.parametrize(
    ("nodes", "formula"),
    [
        ("y = Less(a, b)", np.less),
        ("y = LessOrEqual(b, a)", np.greater_equal),
        ("e = Equal(a, b) y = Cast<to=1>(e)", lambda a, b: np.float32(a == b)),
        ("p = Mul(a, b) y = Cast<to=1>(p)", lambda a, b: np.float32(a * b)),
        ("u = Cast<to=2>(a) y = Cast<to=1>(u)", lambda a, b: np.float32(a.astype(np.uint8))),
        ("y = Cast<to=9>(a)", lambda a, b: a != 0),
    ],
)
def test_int64_functions(nodes, formula):
    a = random(5, 75, dtype=np.int64) % 7 * (2**40 + 77) - 3 * (2**40 + 77)
    for b in (a[::-1], a[:, :1]):
        feeds = {"a": a, "b": b}
        assert_same(load(build(nodes, feeds)).run(feeds)["y"], formula(a, b))


@pytest.mark.parametrize("columns", SIZES)
def test_log_softmax(columns):
    x = random(6, columns) * 5
    x[1], x[2, -1], x[3, -1], x[4, 0], x[5] = 3, np.nan, -np.inf, np.inf, -np.inf
    assert compare("y = LogSoftmax(x)", {"x": x}) == ["log_softmax"]


@pytest.mark.parametrize("to", [2, 3, 6, 10], ids=["uint8", "int8", "int32", "float16"])
def test_float_casts_and_rounding(to):
    edges = [np.nan, np.inf, -np.inf, 3e9, -3e9, 2.0**31, 0.5, 2.5, -1.5, 255.9, 2049, 65520, 1e-7]
    feeds = {"x": np.append(random(70) * 150, edges).astype(np.float32)}
    text = f"narrow = Cast<to={to}>(x)  wide = Cast<to=1>(narrow)  whole = Round(x)"
    model = build(text, feeds, ["narrow", "wide", "whole"])
    actual = load(model, strict=True).run(feeds)
    for name, expected in load(model, device="reference").run(feeds).items():
        np.testing.assert_array_equal(actual[name], expected, name)


@pytest.mark.parametrize("outlier", [1e4, 1e9])
@pytest.mark.parametrize("steps", [[7], [0, 100, 255]])
def test_an_outlier_does_not_blur_the_columns_that_ignore_it(outlier, steps):
    x, w = random(20, 256), random(256, 128)
    x[::3, steps] = outlier
    w[steps, ::2] = 0
    y = load(build("y = MatMul(x, w)", {"x": x}, constants={"w": w})).run({"x": x})["y"]
    assert_same(y[:, ::2], (x.astype(np.float64) @ w[:, ::2]).astype(np.float32), snr=110)


@pytest.mark.parametrize("columns", [65, 768])
def test_a_flat_row_normalises_to_zero(columns):
    feeds = {"x": np.repeat(100 * random(30, 1), columns, 1)}
    constants = {"scale": np.ones(columns, np.float32)}
    model = build("y = LayerNormalization<epsilon=1e-12>(x, scale)", feeds, constants=constants)
    assert not load(model).run(feeds)["y"].any()
