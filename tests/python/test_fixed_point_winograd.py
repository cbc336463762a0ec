"""Winograd convolution in precision "i16"."""

import numpy as np
import pytest

from fixed_point import exact, instruction_set, load_i16, worst_snr  # noqa: F401
from graphs import assert_same, build, load, random

# The image's sides, the kernel and its stride.
SQUARE = ((14, 13), (3, 3), 1)
SMALL_SQUARE = ((8, 8), (3, 3), 1)
STRIDED = ((23, 40), (5, 3), 2)
LINE = ((150,), (5,), 1)
each_window = pytest.mark.parametrize("window", [SQUARE, SMALL_SQUARE, STRIDED, LINE], ids=str)


def operands(window, batch=1, channels=200, filters=192):
    sides, kernel, _ = window
    return random(batch, channels, *sides), random(filters, channels, *kernel, seed=1)


def convolution(window, x, w):
    _, kernel, stride = window
    attributes = f"pads={[size // 2 for size in kernel] * 2}, strides={[stride] * len(kernel)}"
    return build(f"y = Conv<{attributes}>(x, w)", {"x": x}, constants={"w": w})


def load_winograd(model, threads=1):
    net = load_i16(model, threads)
    assert any(step.kernel.startswith("i16 winograd") for step in net.placement())
    return net


def convolve(window, x, w):
    """Returns the result and what it should be."""
    model = convolution(window, x, w)
    return load_winograd(model).run({"x": x})["y"], load(model).run({"x": x})["y"]


@each_window
@pytest.mark.parametrize(("channels", "filters"), [(200, 192), (259, 150)])
def test_agrees_with_reference(window, channels, filters):
    x, w = operands(window, 1, channels, filters)
    model = convolution(window, x, w)
    expected = exact(model, {"x": x})
    for threads in (1, 3):
        assert_same(load_winograd(model, threads).run({"x": x})["y"], expected, snr=60)


def test_one_panel_of_filters_with_a_tail():
    feeds = {"x": random(2, 300, 23, 30), "same": random(2, 64, 23, 30, seed=2)}
    nodes = "h = Conv<pads=[1,1,1,1]>(x, w, b) s = Add(h, same) y = Gelu(s)"
    model = build(nodes, feeds, constants={"w": random(64, 300, 3, 3), "b": random(64)})
    assert_same(load(model, precision="i16").run(feeds)["y"], load(model).run(feeds)["y"], snr=60)


@each_window
def test_a_bright_spot_spoils_only_its_own_tiles(window):
    x, w = operands(window)
    x[(0, slice(None)) + (0,) * (x.ndim - 2)] *= 1e4
    actual, expected = convolve(window, x, w)
    assert_same(actual, expected, snr=55)
    far = 6
    assert worst_snr(actual[:, :, far:], expected[:, :, far:], axis=1) > 50


@each_window
@pytest.mark.parametrize("readers", ["small weights", "all", "one in eight", "none"])
def test_outlier_channels(window, readers):
    x, w = operands(window)
    outliers = [5, 77, 130]
    x[:, outliers] *= 3000
    if readers == "small weights":
        w[:, outliers] /= 3000
    if readers == "one in eight":
        w[np.ix_(np.arange(len(w)) % 8 > 0, outliers)] = 0
    if readers == "none":
        w[:, outliers] = 0
    actual, expected = (y.reshape(len(w), -1) for y in convolve(window, x, w))
    assert worst_snr(actual, expected, axis=1) > 50


@each_window
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_stays_so(window, value):
    x, w = operands(window)
    x[0, 150].flat[1] = value
    model = convolution(window, x, w)
    actual, expected = load_winograd(model).run({"x": x})["y"], exact(model, {"x": x})
    finite = np.isfinite(actual)
    assert finite.mean() > 0.5
    assert_same(actual[finite], expected[finite], snr=60)


@pytest.mark.parametrize("window", [SQUARE, STRIDED, LINE], ids=str)
def test_an_image_never_changes_another(window):
    x, w = operands(window, batch=3)
    net = load_winograd(convolution(window, x, w), threads=3)
    expected = net.run({"x": x})["y"][1]
    for factor in (0, 1e-30, 1e30, np.nan, np.where(x[0] > 3, 1e5, 1)):
        changed = x.copy()
        changed[::2] *= np.float32(factor)
        np.testing.assert_array_equal(net.run({"x": changed})["y"][1], expected)


@pytest.mark.parametrize("weights", ["shallow", "huge"])
def test_layers_that_stay_in_float(weights):
    window = ((32, 32), (3, 3), 1)
    x, w = operands(window, channels=64 if weights == "shallow" else 200, filters=64)
    if weights == "huge":
        w[3, 4] = 1e30
    model = convolution(window, x, w)
    actual = load(model, precision="i16").run({"x": x})["y"]
    np.testing.assert_array_equal(actual, load(model).run({"x": x})["y"])


def test_the_profile_counts_fixed_point_and_what_is_recomputed():
    x, w = operands(SQUARE)
    net = load_winograd(convolution(SQUARE, x, w))
    for image, recomputes in ((x, False), (x * np.float32(1e-30), True)):
        steps = net.profile({"x": image}, seconds=0).to_dict()["steps"]
        (step,) = (step for step in steps if step["op"] == "conv")
        assert 0 < step["fixed_point_flops"] <= step["executed_flops"] < step["flops"] / 2
        assert step["weight_bytes"] == 2 * 36 * w.size // 9
        assert (step["recomputed_flops"] > step["fixed_point_flops"] / 2) == recomputes
