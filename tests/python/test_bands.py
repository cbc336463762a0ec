"""Chains of steps that run band by band. Their tensors must outgrow the second cache."""

import numpy as np
import pytest

from graphs import assert_same, build, load, random, run_onnx_runtime


def filters(*shape, seed=0):
    return random(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape[1:])))


def inverted_residual(kernel, attributes):
    nodes = f"""e = Conv(x, expand)  r = Relu(e)  d = Conv<group=72, {attributes}>(r, depthwise)
                y = Conv(d, project)"""
    return nodes, {
        "expand": filters(72, 5, 1, 1),
        "depthwise": filters(72, 1, *kernel),
        "project": filters(7, 72, 1, 1),
    }


STEM = """a = Conv<pads=[1,1,1,1], strides=[2,2]>(x, first)
          p = MaxPool<kernel_shape=[2,2], pads=[0,0,1,1]>(a)
          b = Conv<pads=[0,0,1,1]>(a, second)  c = Concat<axis=1>(p, b)
          y = Conv<pads=[1,1,1,1], strides=[2,2]>(c, third)"""
STEM_WEIGHTS = {
    "first": filters(24, 3, 3, 3),
    "second": filters(11, 24, 2, 2),
    "third": filters(9, 35, 3, 3),
}
FEED_FORWARD = """n = LayerNormalization(x, gain)  u = MatMul(n, up)  g = Gelu(u)
                  d = MatMul(g, down)  s = Add(d, n)  y = Softmax(s)"""
FEED_FORWARD_WEIGHTS = {"gain": random(33), "up": filters(33, 130), "down": filters(130, 33)}

# (nodes, constants, the shape of x, outputs)
CASES = {
    "same size": (*inverted_residual((3, 3), "pads=[1,1,1,1]"), (1, 5, 131, 97), ["y"]),
    "batch": (*inverted_residual((5, 5), "pads=[2,2,2,2], strides=[2,2]"), (9, 5, 37, 41), ["y"]),
    "dilated": (*inverted_residual((3, 3), "dilations=[3,2]"), (2, 5, 120, 50), ["y"]),
    "skipped rows": (*inverted_residual((2, 1), "strides=[3,1]"), (2, 5, 122, 50), ["y"]),
    "only padding": (*inverted_residual((3, 3), "pads=[29,0,31,0]"), (2, 5, 90, 70), ["y"]),
    "read before a window": (
        *inverted_residual((3, 3), "pads=[1,1,1,1]"),
        (1, 5, 131, 97),
        ["y", "r"],
    ),
    "read after a window": (
        *inverted_residual((3, 3), "pads=[1,1,1,1]"),
        (1, 5, 131, 97),
        ["d", "y"],
    ),
    "branches": (STEM, STEM_WEIGHTS, (2, 3, 301, 203), ["y"]),
    "feed forward": (FEED_FORWARD, FEED_FORWARD_WEIGHTS, (3, 2111, 33), ["y"]),
    "several results": (FEED_FORWARD, FEED_FORWARD_WEIGHTS, (3, 2111, 33), ["n", "y", "s"]),
    "scaled channels": (
        """e = Conv(x, expand)  m = GlobalAveragePool(e)  s = Mul(e, m)  y = Conv(s, project)""",
        {"expand": filters(72, 5, 1, 1), "project": filters(7, 72, 1, 1)},
        (3, 5, 71, 67),
        ["y"],
    ),
    "views": (
        """u = MatMul(x, up)  t = Slice(u, start, end)  v = MatMul(t, down)
           r = Reshape(v, shape)  y = Softmax(r)""",
        {
            "up": filters(9, 40),
            "down": filters(40, 120),
            "start": [0],
            "end": [9000],
            "shape": [-1, 8],
        },
        (12000, 9),
        ["y"],
    ),
}


def banded_steps(net, feeds):
    steps = net.profile(feeds, seconds=0).to_dict()["steps"]
    return [step for step in steps if step["calls"] > 1]


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("case", CASES)
def test_bands_give_the_whole_result(case, threads):
    nodes, constants, shape, outputs = CASES[case]
    feeds = {"x": random(*shape)}
    model = build(nodes, feeds, outputs, constants=constants, dynamic=True)
    net = load(model, threads=threads)
    actual = net.run(feeds)
    for name, expected in run_onnx_runtime(model, feeds).items():
        assert_same(actual[name], expected, label=name)
    assert len(banded_steps(net, feeds)) >= 2


def test_a_nan_reaches_only_its_windows():
    nodes, constants, shape, _ = CASES["batch"]
    feeds = {"x": random(*shape)}
    feeds["x"][4, 1, -1, 0] = np.nan
    model = build(nodes, feeds, constants=constants)
    assert_same(
        load(model, threads=2).run(feeds)["y"], load(model, device="reference").run(feeds)["y"]
    )


def test_a_private_tensor_takes_no_room_and_its_work_is_counted_once():
    nodes, constants, shape, _ = CASES["same size"]
    feeds = {"x": random(*shape)}
    model = build(nodes, feeds, constants=constants)
    banded = load(model, threads=1).profile(feeds, seconds=0).to_dict()
    whole = load(model, device="reference").profile(feeds, seconds=0).to_dict()
    assert banded["workspace_bytes"] < 72 * 131 * 97 * 4 < whole["workspace_bytes"]
    assert sum(s["flops"] for s in banded["steps"]) == sum(s["flops"] for s in whole["steps"])
