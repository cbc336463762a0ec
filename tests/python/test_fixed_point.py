"""Products in precision "i16": accuracy on hard data, and what they promise for any data."""

import numpy as np
import pytest

from fixed_point import exact, instruction_set, load_i16, worst_snr  # noqa: F401
from graphs import assert_same, build, load, random


def product(x, w):
    return build("y = MatMul(x, w)", {"x": x}, constants={"w": w.astype(np.float32)}, dynamic=True)


def multiply(x, w, threads=1):
    x = x.astype(np.float32)
    return load_i16(product(x, w), threads).run({"x": x})["y"]


def in_double(x, w):
    return x.astype(np.float32).astype(np.float64) @ w.astype(np.float32).astype(np.float64)


@pytest.mark.parametrize("seed", range(30))
def test_matmul_of_any_size(seed):
    generator = np.random.default_rng(seed)
    rows = generator.choice([1, 2, 5, 9, 10, 11, 17, 64, 401])
    depth = generator.choice([129, 135, 160, 257, 1000, 1536, 1537, 3300])
    columns = generator.choice([65, 72, 81, 96, 113, 128, 270])
    feeds = {"x": random(rows, depth), "same": random(rows, columns, seed=1)}
    constants = {"w": random(depth, columns, seed=2), "bias": random(columns)}
    nodes = "h = MatMul(x, w) b = Add(h, bias) s = Add(b, same) y = "
    model = build(nodes + ("Relu(s)", "Gelu(s)")[seed % 2], feeds, constants=constants)
    for threads in (1, 3):
        assert_same(load_i16(model, threads).run(feeds)["y"], exact(model, feeds), snr=64)


@pytest.mark.parametrize(
    ("channels", "kernel", "attributes"),
    [
        (130, 1, "strides=[1,1]"),
        (130, 1, "strides=[2,2]"),
        (21, 3, "strides=[3,2], pads=[1,1,1,0]"),
        (200, 3, "strides=[2,2], dilations=[2,1]"),
        (3, 16, "strides=[16,16]"),
    ],
)
def test_convolution(channels, kernel, attributes):
    feeds = {"x": random(2, channels, 33, 35)}
    constants = {"w": random(90, channels, kernel, kernel), "b": random(90)}
    model = build(f"h = Conv<{attributes}>(x, w, b) y = Relu(h)", feeds, constants=constants)
    assert_same(load_i16(model, 2).run(feeds)["y"], exact(model, feeds), snr=64)


def test_each_group_is_balanced_on_its_own():
    x, w = random(2, 3 * 60, 50), random(3 * 70, 60, 9)
    x[:, 65] *= 3000
    w[70:140, 5] /= 3000
    model = build("y = Conv<group=3>(x, w)", {"x": x}, constants={"w": w})
    assert_same(load_i16(model, 2).run({"x": x})["y"], exact(model, {"x": x}), snr=64)


@pytest.mark.parametrize("depth", [128, 1001, 1536, 4000])
@pytest.mark.parametrize("spread", ["flat", "normal", "two values"])
def test_a_row_parallel_to_a_column_does_not_overflow(depth, spread):
    w = random(depth, 96)
    if spread == "flat":
        w = np.sign(w) * np.linspace(0.3, 0.31, 96)
    if spread == "two values":
        w[:2] *= 100
    x = np.concatenate([w.T, -w.T, np.abs(w.T)])
    assert worst_snr(multiply(x, w), in_double(x, w), axis=1) > 60


@pytest.mark.parametrize("readers", ["small weights", "all", "one in eight", "none", "cancelling"])
@pytest.mark.parametrize("size", [30, 300, 3000])
def test_outlier_channels(readers, size):
    x, w = random(40, 768), random(768, 256)
    outliers = [5, 77, 300, 301]
    x[:, outliers] = size * (1 + 0.1 * x[:, [0]])
    if readers == "small weights":
        w[outliers] /= size
    if readers == "one in eight":
        w[np.ix_(outliers, np.arange(256) % 8 > 0)] = 0
    if readers == "none":
        w[outliers] = 0
    if readers == "cancelling":
        w[[77, 301]] = -w[[5, 300]]
    actual, expected = multiply(x, w), in_double(x, w)
    assert worst_snr(actual, expected, axis=0) > 50
    assert worst_snr(actual, expected, axis=1) > 55


def test_rows_and_columns_of_any_size():
    x = random(13, 300) * 10.0 ** np.arange(-30, 31, 5)[:, None]
    w = random(300, 100) * 10.0 ** np.linspace(-5, 5, 100)
    sizes = np.abs(x).max(1, keepdims=True) * np.abs(w).max(0)
    actual, expected = multiply(x, w) / sizes, in_double(x, w) / sizes
    assert min(worst_snr(actual, expected, axis) for axis in (0, 1)) > 60


def test_zeros_stay_zeros():
    x, w = random(12, 300), random(300, 128)
    x[3] = 0
    w[:, 7] = w[:, 32:64] = 0
    y = multiply(x, w)
    assert not y[3].any()
    assert not y[:, 7].any()
    assert not y[:, 32:64].any()
    assert_same(y, in_double(x, w).astype(np.float32), snr=64)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_stays_so(value):
    x, w = random(12, 2000), random(2000, 128)
    w[:, 32:64] = 0
    x[2, 0] = x[7, 1999] = value
    with np.errstate(invalid="ignore"):
        assert_same(multiply(x, w), in_double(x, w).astype(np.float32), snr=64)


@pytest.mark.parametrize("neighbours", [0, 1e-30, 1e30, np.nan, "spiked"])
def test_a_row_never_changes_another(neighbours):
    x, w = random(47, 1700), random(1700, 200)
    x[9, 4] = 1e4
    alone = np.concatenate([multiply(x[[row]], w) for row in (0, 9, 46)])
    others = np.setdiff1d(np.arange(47), (0, 9, 46))
    if neighbours == "spiked":
        x[others, 100] = 1e5
    else:
        x[others] *= neighbours
    for threads in (1, 3):
        np.testing.assert_array_equal(multiply(x, w, threads)[[0, 9, 46]], alone)


def test_nor_does_it_in_a_layer_left_in_float():
    x = random(20, 300)
    net = load(product(x, random(300, 128)))
    expected = net.run({"x": x})["y"]
    x[1::3] = np.nan
    np.testing.assert_array_equal(net.run({"x": x})["y"][::3], expected[::3])


@pytest.mark.parametrize("weights", ["small", "whole", "sparse", "infinite", "huge"])
def test_layers_that_stay_in_float(weights):
    w = random(8, 16) if weights == "small" else random(300, 128)
    if weights == "whole":
        w = np.round(10 * w)
    if weights == "sparse":
        w *= np.abs(w) > 2
    if weights in ("infinite", "huge"):
        w[299, 127] = np.inf if weights == "infinite" else 1e30
    feeds = {"x": random(5, len(w))}
    model = product(feeds["x"], w)
    actual = load(model, precision="i16").run(feeds)["y"]
    np.testing.assert_array_equal(actual, load(model).run(feeds)["y"])


def test_a_product_that_decides_a_shape_stays_in_float():
    feeds = {"x": random(5, 300)}
    constants = {
        "w": random(300, 128),
        "v": random(300, 128, seed=1),
        "u": random(128, 128, seed=2),
        "zero": np.int64(0),
        "one": np.int64(1),
    }
    nodes = """h = MatMul(x, w) branch = MatMul(h, u) later = MatMul(branch, u)
        m = ReduceMax<keepdims=0>(h) c = Ceil(m) n = Cast<to=7>(c)
        steps = Range(zero, n, one) y = MatMul(x, v)"""
    net = load_i16(build(nodes, feeds, ("y", "later", "steps"), constants=constants))
    products = {step.nodes[0]: step.kernel for step in net.placement() if step.op == "matmul"}
    assert {name for name, kernel in products.items() if "i16" in kernel} == {"y", "later"}


@pytest.mark.parametrize("rest", [0, 1e-4])
def test_a_lone_weight_on_an_unused_channel_does_not_rule_its_column(rest):
    x, w = random(64, 256), random(256, 1024, seed=1)
    w[7] *= rest
    w[7, 100] = 1
    assert worst_snr(multiply(x, w), in_double(x, w), axis=0) > 64


def test_pruned_weights():
    x, w = random(64, 256), random(256, 1024, seed=1) * np.exp(0.7 * random(256, 1, seed=3))
    w *= abs(w) > np.median(abs(w))
    assert worst_snr(multiply(x, w), in_double(x, w), axis=0) > 60
