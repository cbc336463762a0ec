"""Quantised models give the integers of docs/fixed-point.md, however they are run."""

import platform

import numpy as np
import pytest

import ridgeline
from graphs import CONFIGURATIONS, Constant, assert_same, build, build_op, load
from instruction_sets import available_instruction_sets
from integer_model import run_bundle
from small_networks import INTEGER_NETWORKS, of_arrays, quantized, weights

# With the SNR that each must reach.
OPTIONS = {
    "8": ({}, 20),
    "16": ({"bits": 16}, 50),
    "shifts": ({"power_of_two": True}, 15),
    "16-bit shifts": ({"bits": 16, "power_of_two": True}, 50),
    "w4a8": ({"weight_bits": 4, "range": "percentile"}, 5),
    "w8a16": ({"bits": 16, "weight_bits": 8}, 28),
    "w16a8": ({"weight_bits": 16, "range": "least-error", "equalize": False}, 18),
}


def assert_follows_the_specification(path, feeds, monkeypatch):
    expected = run_bundle(path.read_bytes(), feeds)
    integers = [name for name in expected if name.endswith((":int", ":wide"))]
    assert integers
    for instruction_set in available_instruction_sets(monkeypatch):
        for options in CONFIGURATIONS:
            net = ridgeline.Inferencer(path, **options)
            # Asking for the wide integers keeps the heads from being fused.
            for names in (["y"], [n for n in integers if n.endswith(":int")], integers):
                for name, actual in net.run(feeds, outputs=names).items():
                    label = f"{name} with {options} on {instruction_set}"
                    np.testing.assert_array_equal(actual, expected[name], label, strict=True)


@pytest.mark.parametrize("widths", OPTIONS)
@pytest.mark.parametrize("name", INTEGER_NETWORKS)
def test_networks(name, widths, tmp_path, monkeypatch):
    network, (options, snr) = INTEGER_NETWORKS[name](), OPTIONS[widths]
    path, report = quantized(network, tmp_path, **options)
    assert all("mask" in node["reason"] for node in report.to_dict()["floats"])
    feeds = network.feed(0, 3)
    net = ridgeline.Inferencer(path, strict=True)
    assert_same(net.run(feeds)["y"], load(network.model).run(feeds)["y"], snr=snr)
    assert_follows_the_specification(path, feeds, monkeypatch)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("name", INTEGER_NETWORKS)
def test_only_the_edges_are_floats(name, bits, tmp_path):
    network = INTEGER_NETWORKS[name]()
    ops = [
        step.op
        for step in ridgeline.Inferencer(quantized(network, tmp_path, bits=bits)[0]).placement()
    ]
    assert not {"conv", "matmul", "norm", "softmax", "attention"} & set(ops)
    assert ops.count("quantize") == 1  # Of the input, or of the mask.


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("name", INTEGER_NETWORKS)
def test_a_row_does_not_depend_on_its_batch_or_the_threads(name, bits, tmp_path):
    network = INTEGER_NETWORKS[name]()
    path, feeds = quantized(network, tmp_path, bits=bits)[0], network.feed(1, 37)
    net = ridgeline.Inferencer(path, threads=1)
    rows = [net.run({k: v[row : row + 1] for k, v in feeds.items()})["y"] for row in range(37)]
    for threads in (1, 2, 5):
        whole = ridgeline.Inferencer(path, threads=threads).run(feeds)["y"]
        np.testing.assert_array_equal(whole, np.concatenate(rows))


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("name", ["residual_cnn", "mobile_cnn", "upsampling_cnn"])
def test_inputs_far_outside_the_calibration(name, bits, tmp_path, monkeypatch):
    network = INTEGER_NETWORKS[name]()
    x = network.feed(2, 3)["x"] * np.float32([1e3, 0, 1]).reshape(3, 1, 1, 1)
    x[2, 0, 0, :3] = np.nan, np.inf, -np.inf
    assert_follows_the_specification(
        quantized(network, tmp_path, bits=bits)[0], {"x": x}, monkeypatch
    )


def test_sums_past_32_bits_are_exact(tmp_path, monkeypatch):
    constants = weights(0, w=(3000, 20))
    path, _ = quantized(of_arrays("y = MatMul(x, w)", (3000,), constants), tmp_path, bits=16)
    feeds = {"x": np.sign(constants["w"].T) * np.float32(1e6)}
    assert np.abs(run_bundle(path.read_bytes(), feeds)["y:wide"]).max() > 2**33
    assert_follows_the_specification(path, feeds, monkeypatch)


@pytest.mark.parametrize("seed", range(24))
def test_random_convolutions(seed, tmp_path, monkeypatch):
    generator = np.random.default_rng(seed)
    rank, groups = generator.choice([1, 2, 2, 2, 3]), generator.choice([1, 1, 1, 2, 17])
    channels, filters = groups * generator.choice([1, 3, 16, 35] if groups < 17 else [1], 2)
    kernel, strides, dilations = (generator.integers(1, top, rank).tolist() for top in (5, 3, 3))
    pads = generator.integers(3, size=2 * rank).tolist()
    window = f"group={groups}, strides={strides}, dilations={dilations}, pads={pads}"
    nodes = f"c = Conv<{window}>(x, w, b)  r = Relu(c)  y = Conv(r, v)"
    shapes = {"w": (filters, channels // groups, *kernel), "v": (5, filters, *[1] * rank)}
    shape = [int(channels), *generator.integers(7, 30 // rank, rank).tolist()]
    network = of_arrays(nodes, shape, weights(seed, b=(filters,), **shapes))
    path, _ = quantized(network, tmp_path, bits=(8, 16)[seed % 2])
    assert_follows_the_specification(path, network.feed(seed, 2), monkeypatch)


def compare_with_reference(x, weights, x_zero, weight_zero, monkeypatch, **attributes):
    """Returns the cpu device's kernel for ConvInteger on the widest instruction set."""
    model, feeds = build_op(
        "ConvInteger", x, *map(Constant, (weights, x_zero, weight_zero)), **attributes
    )
    expected = load(model, device="reference", optimize=False).run(feeds)["y0"]
    for name in available_instruction_sets(monkeypatch):
        for threads in (1, 3):
            np.testing.assert_array_equal(
                load(model, threads=threads).run(feeds)["y0"], expected, name
            )
    return load(model).placement()[-1].kernel


def random_bytes(generator, dtype, *shape):
    limits = np.iinfo(dtype)
    return np.asarray(generator.integers(limits.min, limits.max, shape, dtype, endpoint=True))


@pytest.mark.parametrize("seed", range(16))
def test_winograd_is_exact(seed, monkeypatch):
    generator, dtype = np.random.default_rng(seed), (np.uint8, np.int8)[seed % 2]
    channels, filters = generator.choice([64, 77, 128]), generator.choice([64, 70, 150])
    x = random_bytes(
        generator, dtype, 1 + seed % 3, channels, *generator.choice([15, 16, 20, 31], 2)
    )
    if seed % 4 < 2:  # The extremes, which make the transformed values as large as they can be.
        x = np.where(x % 2, np.iinfo(dtype).max, np.iinfo(dtype).min).astype(dtype)
    w = random_bytes(generator, np.int8, filters, channels, 3, 3)
    w[0, 0], w[1, 1] = 127, -128
    zeros = random_bytes(generator, dtype), np.int8(seed - 8)
    pads = [[1, 1, 1, 1], [2, 0, 0, 2], [0, 1, 2, 1]][seed % 3]
    kernel = compare_with_reference(x, w, *zeros, monkeypatch, pads=pads)
    assert "winograd" in kernel or platform.machine() != "x86_64"


def test_sums_too_large_for_winograd(monkeypatch):
    x, w = np.full((1, 128, 16, 16), 255, np.uint8), np.full((64, 128, 3, 3), 127, np.int8)
    kernel = compare_with_reference(x, w, np.uint8(0), np.int8(0), monkeypatch)
    assert "winograd" not in kernel


@pytest.mark.parametrize("seed", range(60))
def test_depthwise_bytes(seed, monkeypatch):
    generator = np.random.default_rng(seed)
    dtype, weight_type = generator.choice([np.uint8, np.int8], 2)
    channels, kernel = generator.choice([2, 16, 23, 100]), generator.choice([1, 3, 3, 5, 7], 2)
    sides = kernel + generator.choice([0, 1, 6, 20], 2)
    x = random_bytes(generator, dtype, 2, channels, *sides)
    w = random_bytes(generator, weight_type, channels, 1, *kernel)
    middle = weight_type(128 if weight_type is np.uint8 else 0)
    zeros = random_bytes(generator, dtype), middle + weight_type(seed % 7 == 0)
    window = {"strides": generator.choice([1, 1, 2, 3], 2), "pads": generator.integers(2, size=4)}
    compare_with_reference(x, w, *zeros, monkeypatch, group=channels, **window)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("size", [0.3, 5, 300])
@pytest.mark.parametrize("op", ["Gelu", "Sigmoid", "Tanh", "HardSwish", "Elu", "Mish", "Abs"])
def test_tables(op, size, bits, tmp_path, monkeypatch):
    constants = {"size": np.float32([[size]])}
    network = of_arrays(f"h = MatMul(x, size)  y = {op}(h)", (500, 1), constants, opset=21)
    path, report = quantized(network, tmp_path, bits=bits, layers={"h": 16})
    assert [layer["kind"] for layer in report.to_dict()["layers"]] == ["matmul", "table"]
    assert report.snr > 45
    assert_follows_the_specification(path, {"x": network.feed(0, 2)["x"] * 3}, monkeypatch)


def test_an_empty_batch(tmp_path):
    network = INTEGER_NETWORKS["residual_cnn"]()
    net = ridgeline.Inferencer(quantized(network, tmp_path)[0])
    assert net.run(network.feed(0, 0))["y"].shape == (0, 10)


@pytest.mark.parametrize(
    ("node", "constant", "message"),
    [
        ("Rescale<to=3>(x, c)", [[1, 0, 0, 63]], "a shift cannot be 63"),
        ("Rescale<to=3>(x, c)", [[1, 0, 0, 0]] * 2, "does not have 2 channels"),
        ("Rescale<to=3, high=128>(x, c)", [[1, 0, 0, 0]], "is no range of int8"),
        ("Lookup<fraction_bits=1>(x, c)", np.zeros(64, np.int16), "entries"),
        ("Lookup<fraction_bits=11>(x, c)", np.zeros(65, np.int16), "11 fraction bits"),
        ("Softmax<multiplier=40000, shift=0>(x)", 0, "out of range"),
        ("Norm<axis_count=2, epsilon=0>(x)", 0, "last 2 axes"),
    ],
)
def test_wrong_parameters_are_refused(node, constant, message):
    model = build(f"y = ridgeline.{node}", {"x": np.zeros(5, np.int16)}, constants={"c": constant})
    with pytest.raises(ridgeline.InvalidError, match=message):
        load(model)
