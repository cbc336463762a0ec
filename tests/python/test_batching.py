"""Requests are joined only where that changes no result."""

import os

import numpy as np
import pytest

import ridgeline
from graphs import assert_same, build, load, random
from queues import open_device, run_all, start
from random_graphs import RandomGraph
from small_networks import INTEGER_NETWORKS, lstm, quantized

CONSTANTS = {
    **{"zero": [0], "one": [1], "minus": [-1], "far": [-99], "first": 0, "w": random(4, 4)},
    **{
        "flat": [-1, 4],
        "whole": [1, -1],
        "columns": [4, -1],
        "turned": [4, -1, 4],
        "back": [-1, 4, 4],
    },
    **{
        "shift": [1, 0, 0, -1, 0, 0],
        "margins": [0, 1, 0, 0, 0, 2],
        "scales": np.float32([1, 1, 2]),
    },
}
INDEPENDENT = [
    "y = Softmax<axis=1>(x)",
    "f = Reshape(x, flat)  m = MatMul(f, w)  y = Reshape(m, back)",
    "t = Transpose<perm=[1, 0, 2]>(x)  f = Reshape(t, flat)  m = MatMul(f, w)"
    "  r = Reshape(m, turned)  y = Transpose<perm=[1, 0, 2]>(r)",
    "t = Transpose<perm=[0, 2, 1]>(x)  y = MatMul(x, t)",
    "y = MatMul(w, x)",
    "y = Reshape(x, flat)",
    "s = Shape(x)  e = Expand(w, s)  y = Add(x, e)",
    "y = Slice(x, minus, far, one, minus)",
    "y = Pad(x, margins)",
    "y = Resize(x, , scales)",
    "y = Concat<axis=1>(x, x)",
    "v, y = TopK(x, one)",
]
COUPLED = [
    "y = Softmax<axis=0>(x)",
    "m = ReduceMean(x, zero)  y = Sub(x, m)",
    "m = ReduceMax(x)  y = Div(x, m)",
    "y = CumSum(x, first)",
    "y = Slice(x, minus, far, zero, minus)",
    "y = Pad(x, shift)",
    "y = Concat<axis=0>(x, x)",
    "y = Transpose<perm=[1, 0, 2]>(x)",
    "t = Transpose<perm=[1, 0, 2]>(x)  y = Reshape(t, back)",
    "r = Reshape(x, columns)  s = Softmax<axis=0>(r)  y = Reshape(s, back)",
    "r = Reshape(x, whole)  s = Softmax(r)  y = Reshape(s, back)",
    "f = Reshape(x, flat)  t = Transpose(f)  g = MatMul(t, f)  y = MatMul(x, g)",
    "s = Shape<end=1>(x)  n = Cast<to=1>(s)  y = Div(x, n)",
    "g = Gather(x, first)  y = Add(x, g)",
    "q, s, z = DynamicQuantizeLinear(x)  y = DequantizeLinear(q, s, z)",
    "y = Identity(w)",
]


def compare(device, model, net, feeds, **closeness):
    """With each run alone. Returns whether requests were joined."""
    for request in run_all(device, model, feeds):
        for name, expected in net.run(request.feeds).items():
            assert_same(request.outputs[name], expected, label=name, **closeness)
    return device.extended_statistics()[f"Model-{model}-Runs"] < len(feeds)


@pytest.mark.parametrize("first", ["batch", 1])
@pytest.mark.parametrize("nodes", INDEPENDENT + COUPLED)
def test_only_independent_rows_are_joined(nodes, first):
    model, device = (
        build(nodes, {"x": (np.float32, [first, 4, 4])}, constants=CONSTANTS),
        open_device(),
    )
    feeds = [{"x": random(1 if first == 1 else 1 + seed % 3, 4, 4, seed=seed)} for seed in range(6)]
    # A fixed batch is opened only if the output's first axis is that batch.
    joins = nodes in INDEPENDENT and (first, nodes) != (1, "y = Reshape(x, flat)")
    assert compare(device, start(device, model), load(model), feeds) == joins
    assert bool(device.model_info(0).unbatched_reason) != joins


def test_an_opened_batch_has_one_size():
    device, one = open_device(), random(1, 4)
    model = start(device, build("s = Shape(b)  y = Expand(a, s)", {"a": one, "b": one}))
    good, bad = run_all(device, model, [{"a": random(a, 4), "b": random(3, 4)} for a in (3, 1)])
    assert_same(good.outputs["y"], random(3, 4))
    assert "same number of rows" in bad.error


def test_random_numbers_inside_a_loop_are_not_shared():
    body = "g (int64 i, bool c) => (c, r) { r = RandomNormal<shape=[1]>() }"
    nodes = f'n = Loop(trips, "") <body = {body}>  y = Add(x, n)'
    device = open_device()
    model = start(device, build(nodes, {"x": (np.float32, ["n", 1])}, constants={"trips": 1}))
    requests = run_all(device, model, [{"x": random(1, 1)}] * 3)
    assert len({request.outputs["y"].item() for request in requests}) == 3


def test_a_name_proves_nothing():
    inputs = {"a": (np.float32, ["batch", 4]), "b": (np.float32, ["batch", 4])}
    device = open_device()
    for nodes in ("t = Transpose(b)  y = MatMul(a, t)", "y = Add(a, b)"):
        model = build(nodes, inputs)
        feeds = [
            {"a": random(a, 4), "b": random(b, 4, seed=1)}
            for a, b in [(1, 3), (3, 1), (2, 2), (1, 1)]
        ]
        assert compare(device, start(device, model), load(model), feeds) == ("Add" in nodes)


@pytest.mark.parametrize("is_quantized", [False, True])
@pytest.mark.parametrize("make", [*INTEGER_NETWORKS.values(), lstm])
def test_networks(make, is_quantized, tmp_path):
    network, device = make(), open_device()
    file = (
        quantized(network, tmp_path)[0].read_bytes()
        if is_quantized
        else network.model.SerializeToString()
    )
    device.start_model(device.load_model(file, scratch_bytes=8 << 20))
    assert device.model_info(0).unbatched_reason == ""
    feeds = [network.feed(seed, 1 + seed % 2) for seed in range(20)]
    net = ridgeline.Inferencer(file)
    assert compare(
        device,
        0,
        net,
        feeds,
        snr=np.inf if is_quantized and make is not lstm else 40 if is_quantized else 100,
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_GRAPHS", "60"))))
def test_random_graphs(seed):
    graph, device = RandomGraph(seed), open_device("ocm_tile_size=fit")
    model, sample = graph.model(), graph.feeds()
    feeds = [{name: np.roll(x, shift) for name, x in sample.items()} for shift in range(3)]
    compare(device, start(device, model), load(model), feeds, tolerance=2e-4)
