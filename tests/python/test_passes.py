"""Each pass fires where it should, stays out of near misses, and keeps the results."""

import re

import numpy as np
import pytest

import ridgeline
from graphs import build, check, load, random

f32 = np.float32

EMPTY_ROW = random(2, 1, 5, 7, dtype=bool)
EMPTY_ROW[0, 0, 2] = False

# A case uses those of these that it names.
INPUTS = {
    "x": random(2, 5, 8),
    "other": random(2, 5, 8, seed=1),
    "row": random(8, seed=2),
    "image": random(2, 4, 6, 6),
    "deep": random(2, 64, 5, 5),
    "q": random(2, 4, 5, 8),
    "k": random(2, 4, 7, 8),
    "v": random(2, 4, 7, 8, seed=1),
    "k2": random(2, 2, 7, 8),
    "v2": random(2, 2, 7, 8, seed=1),
    "keep": EMPTY_ROW,
    "ids": np.array([[0, 7, 3, -1], [8, -8, 5, 2**40]]).reshape(2, 4, 1),
    "rows": np.array([[0, 7, 3, -1, 2]]),
    "factor": np.array([0.3], f32),
}
CONSTANTS = {
    "w": random(8, 8),
    "w2": random(8, 8, seed=1),
    "b": random(8),
    "b2": random(8, seed=1),
    "filters": random(4, 4, 3, 3),
    "wide_groups": random(96, 32, 3, 3),
    "wide_bias": random(96),
    "narrow_groups": random(64, 4, 3, 3),
    "pointwise": random(3, 4, 1, 1),
    "many_filters": random(9, 4, 1, 1),
    "joined_pointwise": random(3, 12, 1, 1),
    "doubling": f32([1, 1, 2, 2]),
    "halving": f32([1, 1, 0.5, 0.5]),
    "deepening": f32([1, 3, 2, 2]),
    "gain": random(4),
    "mean": random(4, seed=1),
    "variance": random(4, seed=2) ** 2 + f32(0.1),
    "w_inf": np.where(np.eye(8) > 0, f32(np.inf), f32(1)),
    "by_row": random(4, 1),
    "by_token": random(5, 1),
    "by_depth": random(8, 1, 1),
    "zero": f32(0),
    "half": f32(0.5),
    "one": f32(1),
    "one_4d": np.ones((1, 1, 1, 1), f32),
    "two": f32(2),
    "three": f32(3),
    "six": f32(6),
    "root": f32(2**0.5),
    "epsilon": f32(1e-5),
    "minus_inf": f32(-np.inf),
    "lowest": np.finfo(f32).min,
}


def model_of(nodes, outputs=("y",), dynamic=False):
    """(model, feeds). A list such as {0, -1} stands for an int64 constant."""
    constants = {}

    def name_list(match):
        name = f"list{len(constants)}"
        constants[name] = np.array(match[1].split(","), np.int64)
        return name

    nodes = re.sub(r"\{(.*?)\}", name_list, nodes)
    words = set(re.findall(r"\w+", nodes))
    constants |= {name: value for name, value in CONSTANTS.items() if name in words}
    feeds = {name: value for name, value in INPUTS.items() if name in words}
    declared = {
        name: (value.dtype, ("batch", *value.shape[1:])) if dynamic and value.ndim > 1 else value
        for name, value in feeds.items()
    }
    return build(nodes, declared, outputs, constants=constants), feeds


def optimized_ops(nodes, outputs=("y",), dynamic=False):
    """The ops that are left, once every configuration agrees with the unoptimised reference."""
    model, feeds = model_of(nodes, outputs, dynamic)
    expected = load(model, device="reference", optimize=False).run(feeds)
    return [node.op for node in check(model, feeds, expected).placement()]


CONV = "c = Conv(image, filters, mean)"
VARIANCE = "var = ReduceMean(sq, {-1}) e = Add(var, epsilon) sd = Sqrt(e)"
CENTERED = "m = ReduceMean(x, {-1}) d = Sub(x, m)"
FLAT_GEMM = "f = Reshape(x, {-1, 8}) g = Gemm(f, w, b) s = Shape(x) r = Reshape(g, s)"
ONE_HOT = "e = Equal(ids, {0,1,2,3,4,5,6,7}) hot = Cast<to=1>(e)"

# name: (nodes, the ops that are left, other outputs...)
CASES = {
    "constants": ("t = Transpose(w) n = Neg(t) y = MatMul(x, n)", "matmul"),
    "fused op of constants": ("n = LayerNormalization(w, b, b2) y = MatMul(x, n)", "matmul"),
    "causal crop": (
        "c = Conv<pads=[2,2,2,2]>(image, filters, mean) s = Slice(c, {0}, {-2}, {3}) y = Relu(s)",
        "conv",
    ),
    "crop beyond the padding": (
        "c = Conv<pads=[1,1,1,1]>(image, filters, mean) y = Slice(c, {0}, {-2}, {3})",
        "conv slice",
    ),
    "crop of a bias that varies": (
        "c = Conv<pads=[2,2,2,2]>(image, filters) a = Add(c, b) y = Slice(a, {0}, {-2}, {3})",
        "conv slice",
    ),
    "batch norm after a transposed conv": (
        "c = ConvTranspose<strides=[2,2]>(image, filters, mean)"
        " n = BatchNormalization(c, gain, mean, mean, variance) y = Relu(n)",
        "transposed_conv",
    ),
    "wide groups": (
        "c = Conv<group=2>(deep, wide_groups, wide_bias) y = Relu(c)",
        "slice slice conv conv concat",
    ),
    "pointwise behind a resize": (
        'r = Resize<mode="linear">(image, "", doubling) y = Conv(r, pointwise)',
        "conv resize",
    ),
    "resize to fewer pixels": (
        'r = Resize(image, "", halving) y = Conv(r, pointwise)',
        "resize conv",
    ),
    "resize of few channels": (
        'r = Resize(image, "", doubling) y = Conv(r, many_filters)',
        "resize conv",
    ),
    "resize of the channels": (
        'r = Resize(image, "", deepening) y = Conv(r, joined_pointwise)',
        "resize conv",
    ),
    "padded pointwise behind a resize": (
        'r = Resize(image, "", doubling) y = Conv<pads=[1,0,0,0]>(r, pointwise)',
        "resize conv",
    ),
    "narrow groups": ("y = Conv<group=16>(deep, narrow_groups)", "conv"),
    "tail behind a concat": (
        "a = Conv<pads=[1,1,1,1]>(image, filters) c = Conv<pads=[2,2,0,0]>(image, filters, mean)"
        " j = Concat<axis=1>(a, c) m = Mul(j, by_depth) y = Relu(m)",
        "conv conv concat",
    ),
    "concat of another part": (
        "a = Conv<pads=[1,1,1,1]>(image, filters) j = Concat<axis=1>(a, image) y = Relu(j)",
        "conv concat elementwise",
    ),
    "known shape": ("h = Relu(x) s = Shape<start=1>(h) y = Mul(s, {2})", ""),
    "huge constant": (
        "e = Expand(one, {2048, 1024}) m = ReduceMax<keepdims=0>(e) y = Mul(x, m)",
        "expand reduce squeeze elementwise",
    ),
    "identities": (
        "a = Reshape(x, {0, 5, 8}) c = Transpose<perm=[0,1,2]>(a) d = Expand(c, {1, 8})"
        " e = Slice(d, {0}, {99}, {1}) f = Concat<axis=1>(e) g = Mul(one, f) y = Softmax(g)",
        "softmax",
    ),
    "one-hot product": (
        f"{ONE_HOT} m = MatMul(hot, w) a = Add(m, b) y = Tanh(a)",
        "squeeze elementwise gather",
    ),
    "one-hot in another order": (
        f"{ONE_HOT.replace('0,1', '1,0')} y = MatMul(hot, w)",
        "elementwise matmul",
    ),
    "one-hot times infinity": (f"{ONE_HOT} y = MatMul(hot, w_inf)", "elementwise matmul"),
    "function of a table": ("g = Gather(w, rows) s = Mul(g, g) y = Sub(b, s)", "gather"),
    "function of a position": ("g = Gather(w, rows) y = Add(g, by_token)", "gather elementwise"),
    "function of columns": ("g = Gather<axis=1>(w, rows) y = Relu(g)", "gather elementwise"),
    "reversing slice": ("y = Slice(x, {-1}, {-99}, {1}, {-1})", "slice"),
    "one that adds an axis": ("y = Mul(x, one_4d)", "elementwise"),
    "transposes": ("t = Transpose<perm=[1,2,0]>(x) y = Transpose<perm=[1,0,2]>(t)", "transpose"),
    "reshapes": ("r = Reshape(x, {-1, 8}) y = Reshape(r, {-1, 4, 2})", "reshape"),
    "reshape copies a size": ("r = Reshape(x, {-1, 8}) y = Reshape(r, {0, 4, 2})", "reshape " * 2),
    "duplicates": (
        "a = ReduceMax(x, {1}) c = ReduceMax(x, {1}) y = Add(a, c)",
        "reduce elementwise",
    ),
    "other constants": (
        "a = ReduceMax(x, {1}) c = ReduceMax(x, {2}) y = Add(a, c)",
        "reduce reduce elementwise",
    ),
    "layer norm": (
        f"{CENTERED} sq = Pow(d, two) {VARIANCE} n = Div(d, sd) g = Mul(n, b) y = Add(g, b2)",
        "norm",
    ),
    "rms norm": (f"sq = Mul(x, x) {VARIANCE} r = Reciprocal(sd) y = Mul(r, x)", "norm"),
    "norm and its mean": (
        f"{CENTERED} sq = Mul(d, d) {VARIANCE} y = Div(d, sd)",
        "reduce norm",
        "m",
    ),
    "norm of another": (
        f"sq = Mul(other, other) {VARIANCE} y = Div(x, sd)",
        "elementwise reduce elementwise elementwise",
    ),
    "norm on a middle axis": (
        f"sq = Mul(x, x) {VARIANCE.replace('-1', '1')} y = Div(x, sd)",
        "elementwise reduce elementwise elementwise",
    ),
    "softmax": (
        "m = ReduceMax(x, {1}) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, {-2}) y = Div(e, s)",
        "softmax",
    ),
    "softmax with no maximum": (
        "e = Exp(x) s = ReduceSum(e, {1}) y = Div(e, s)",
        "elementwise reduce elementwise",
    ),
    "batch norm": (
        f"{CONV} n = BatchNormalization(c, gain, mean, mean, variance) y = Relu(n)",
        "conv",
    ),
    "scale by row": (f"{CONV} y = Mul(c, by_row)", "conv"),
    "layer scale": ("h = MatMul(x, w) a = Add(h, b) s = Mul(a, b2) y = Add(x, s)", "matmul"),
    "scale by token": ("h = MatMul(x, w) y = Mul(h, by_token)", "matmul"),
    "scaled output": (f"{CONV} y = Mul(c, three)", "conv elementwise", "c"),
    "pad": ("p = Pad(image, {0,0,1,2, 0,0,0,1}) y = Conv<pads=[1,0,0,1]>(p, filters)", "conv"),
    "pad with ones": ("p = Pad(image, {0,0,1,1, 0,0,1,1}, one) y = Conv(p, filters)", "pad conv"),
    "pad that crops": ("p = Pad(image, {0,0,-1,1, 0,0,1,1}) y = Conv(p, filters)", "pad conv"),
    "pad of the batch": ("p = Pad(image, {1,0,1,1, 0,0,1,1}) y = Conv(p, filters)", "pad conv"),
    "hard swish": (
        "h = MatMul(x, w) u = Add(h, b) a = Add(u, three) c = Clip(a, zero, six) m = Mul(u, c)"
        " y = Div(m, six)",
        "matmul",
    ),
    "gelu": (
        "h = MatMul(x, w) d = Div(h, root) e = Erf(d) a = Add(e, one) m = Mul(h, a)"
        " y = Mul(m, half)",
        "matmul",
    ),
    "chain with an output": ("a = Exp(x) y = Neg(a)", "elementwise elementwise", "a"),
    "smaller producer": ("a = Exp(row) y = Add(x, a)", "elementwise elementwise"),
    "two heads": (
        "h = MatMul(x, w) a = Add(h, b) i = MatMul(other, w2) c = Add(i, b2) s = Add(a, c)"
        " y = Relu(s)",
        "matmul matmul",
    ),
    "tail behind a transpose": (
        "h = MatMul(x, w) t = Transpose<perm=[2,0,1]>(h) u = Transpose<perm=[2,0,1]>(x)"
        " s = Mul(t, by_depth) y = Add(s, u)",
        "matmul transpose",
    ),
    "larger operand": (
        "m = ReduceMax(x, {1}) h = MatMul(m, w) y = Add(h, x)",
        "reduce matmul elementwise",
    ),
    "tail of another type": ("h = MatMul(x, w) y = Less(h, zero)", "matmul elementwise"),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_ops_that_are_left(name, dynamic):
    nodes, ops, *outputs = CASES[name]
    assert optimized_ops(nodes, ("y", *outputs), dynamic) == ops.split()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("tail", ["y = Gelu(r)", "a = Add(x, r) m = Mul(a, b2) y = Relu(m)"])
def test_tail_passes_a_reshape(tail, dynamic):
    assert "elementwise" not in optimized_ops(f"{FLAT_GEMM} {tail}", dynamic=dynamic)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("target", ["doubling", '"", s'])
def test_a_pyramid_convolves_each_level_at_its_own_size(target, dynamic):
    nodes = f"""p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(image)  s = Shape(image)
        r = Resize<mode="cubic">(p, "", {target})  j = Concat<axis=1>(image, r, image)
        c = Conv(j, joined_pointwise)  y = Relu(c)"""
    ops = [op for op in optimized_ops(nodes, dynamic=dynamic) if op in ("conv", "resize")]
    assert ops == ["conv", "resize", "conv"]


def test_a_pyramid_still_refuses_levels_that_do_not_match():
    nodes = 'r = Resize(a, "", scales)  j = Concat<axis=1>(r, b)  y = Conv(j, w)'
    inputs = dict.fromkeys("ab", (f32, [1, 6, "h", "w"]))
    constants = {"scales": CONSTANTS["doubling"], "w": CONSTANTS["joined_pointwise"]}
    model = build(nodes, inputs, constants=constants)
    net = check(model, {"a": random(1, 6, 2, 3), "b": random(1, 6, 4, 6)})
    for a, b in [((1, 1), (1, 1)), ((2, 3), (6, 4)), ((1, 1), (4, 1))]:
        with pytest.raises(ridgeline.InvalidError):
            net.run({"a": random(1, 6, *a), "b": random(1, 6, *b)})


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_padding_keeps_the_order_of_a_conv(mode):
    nodes = f'{CONV} p = Pad<mode="{mode}">(c, {{0,0,2,-1, 0,0,1,2}}) y = Conv(p, filters)'
    assert optimized_ops(nodes) == ["conv", "pad", "conv"]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("mask", [(1, 3, 1, 5, 5), (3, 2, 1, 5), (5,)])
def test_shifted_windows_fuse(mask, dynamic):
    feeds = {name: random(6, 2, 5, 4, seed=seed) for seed, name in enumerate("qkv")}
    nodes = f"""{PRODUCT}  split = Reshape(p, windows)  once = Add(split, mask)
        twice = Add(once, mask)  s = Reshape(twice, back)  {WEIGH}"""
    constants = {"windows": [-1, 3, 2, 5, 5], "back": [-1, 2, 5, 5], "mask": random(*mask)}
    inputs = dict.fromkeys(feeds, (f32, ["n", 2, 5, 4])) if dynamic else feeds
    ops = [node.op for node in check(build(nodes, inputs, constants=constants), feeds).placement()]
    assert ops[-1] == "attention"


@pytest.mark.parametrize("reduction", ["none", "add", "max"])
@pytest.mark.parametrize(("shape", "axis"), [((3, 1), 0), ((1, 1), 0), ((1, 4), 0), ((3, 1), 1)])
def test_scatter_with_repeated_indices(shape, axis, reduction):
    places = np.array([-1, 2, 0, 1])[: np.prod(shape)].reshape(shape)
    feeds = {"x": random(5, 4), "places": places, "updates": random(3, 4, seed=1)}
    nodes = f"""s = Shape(updates)  i = Expand(places, s)
        y = ScatterElements<axis={axis}, reduction="{reduction}">(x, i, updates)"""
    net = check(build(nodes, feeds), feeds)
    assert ("slice" in [node.op for node in net.placement()]) == (shape[1] == 1 and axis == 0)
    with pytest.raises(ridgeline.InvalidError, match="range"):
        net.run(feeds | {"places": places + 9})


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Sigmoid(other) h = Tanh(x) p = PRelu(h, s) y = Add(p, h)",
        "h = Mul(x, b) l = LeakyRelu(h) m = Mul(l, b2) y = LeakyRelu<alpha=3.0>(m)",
        "n = Less(x, zero) s = Exp(other) m = Mul(x, s) t = Tanh(other) e = Neg(t)"
        " u = Where(n, m, x) y = Add(u, e)",
        "n = Less(x, half) m = Mul(x, b) y = Where(n, m, x)",
        "n = Less(x, zero) m = Mul(x, b) u = Where(n, m, x) y = Add(u, m)",
        "h = Tanh(x) g = HardSigmoid(h) m = Mul(g, h) y = Add(m, h)",
        "h = Tanh(x) g = HardSigmoid(h) y = Mul(g, x)",
    ],
)
def test_leaks_and_gates_and_their_near_misses(nodes):
    assert set(optimized_ops(nodes)) == {"elementwise"}


def test_tail_stops_at_a_reshape_that_an_operand_needs():
    assert "elementwise" in optimized_ops(f"{FLAT_GEMM} y = Add(r, by_token)")


def test_shape_arithmetic_does_not_stop_a_fusion():
    nodes = "h = MatMul(x, w) s = Shape(h) t = Mul(s, {2}) y = Relu(h)"
    assert optimized_ops(nodes, ("y", "t"), dynamic=True) == ["dimensions", "matmul"]


def test_bad_constants_fail_when_they_run():
    model, feeds = model_of("g = Gather(w, {1, 99}) m = ReduceMax(g) y = Add(x, m)")
    net = load(model)
    with pytest.raises(ridgeline.Error, match="99"):
        net.run(feeds)


def test_fused_node_is_named_after_its_head():
    model, _ = model_of(f"{CONV} n = BatchNormalization(c, gain, mean, mean, variance) y = Relu(n)")
    for node in model.graph.node:
        node.name = node.op_type
    (fused,) = load(model).placement()
    assert fused.nodes[0] == "Conv"
    assert sorted(fused.nodes) == ["BatchNormalization", "Conv", "Relu"]


KEYS = "kt = Transpose<perm=[0,1,3,2]>(k)"
PRODUCT = f"{KEYS} p = MatMul(q, kt)"
WEIGH = "a = Softmax(s) y = MatMul(a, v)"
GUARDED = "a = Softmax(s) n = IsNaN(a) g = Where(n, zero, a) y = MatMul(g, v)"


def repeated(name, axis=2):
    """Nodes that make `name`r, with four heads, from the two of `name`2."""
    copies = "{2, 1, 1}" if axis == 2 else "{2, 1, 1, 1}"
    return (
        f"{name}u = Unsqueeze({name}2, {{{axis}}}) {name}e = Expand({name}u, {copies})"
        f" {name}r = Reshape({name}e, {{-1, 4, 7, 8}})"
    )


GROUPED = (
    "kt = Transpose<perm=[0,1,3,2]>(kr) ks = Mul(kt, half) s = MatMul(q, ks) a = Softmax(s)"
    " y = MatMul(a, vr)"
)

ATTENTION = {
    "plain": (f"{KEYS} s = MatMul(q, kt) {WEIGH}", "transpose attention"),
    "divided": (f"{PRODUCT} s = Div(p, three) {WEIGH}", "transpose attention"),
    "scaled q and k": (
        "qs = Mul(q, half) ks = Mul(three, k) kt = Transpose<perm=[0,1,3,2]>(ks)"
        f" s = MatMul(qs, kt) {WEIGH}",
        "transpose attention",
    ),
    "computed scale": (
        f"{KEYS} qs = Div(q, factor) s = MatMul(qs, kt) {WEIGH}",
        "transpose reshape elementwise attention",
    ),
    "scale by depth": (
        f"{KEYS} qs = Mul(q, b) s = MatMul(qs, kt) {WEIGH}",
        "transpose elementwise attention",
    ),
    "masked fill": (f"{PRODUCT} s = Where(keep, p, minus_inf) {WEIGH}", "transpose attention"),
    "guard": (
        f"{PRODUCT} m = Where(keep, zero, minus_inf) s = Add(p, m) {GUARDED}",
        "transpose elementwise attention",
    ),
    "lowest mask": (
        f"{PRODUCT} m = Where(keep, zero, lowest) s = Add(m, p) {GUARDED}",
        "transpose elementwise attention",
    ),
    "soft cap": (
        f"{PRODUCT} d = Div(p, six) t = Tanh(d) s = Mul(t, six) {WEIGH}",
        "transpose attention",
    ),
    "flattened keys": (
        "f = Reshape(k, {-1, 7, 8}) t = Transpose<perm=[0,2,1]>(f) kt = Reshape(t, {-1, 4, 8, 7})"
        f" s = MatMul(q, kt) {WEIGH}",
        "transpose attention",
    ),
    "regrouped keys": (
        "f = Reshape(k, {-1, 14, 4}) t = Transpose<perm=[0,2,1]>(f) kt = Reshape(t, {-1, 4, 8, 7})"
        f" s = MatMul(q, kt) {WEIGH}",
        "reshape transpose reshape attention",
    ),
    "repeated heads": (f"{repeated('k')} {repeated('v')} {GROUPED}", "transpose attention"),
    "tiled values": (
        f"{repeated('k')} {repeated('v', axis=1)} {GROUPED}",
        "unsqueeze expand reshape " * 2 + "transpose attention",
    ),
    "softmax over queries": (
        f"{PRODUCT} a = Softmax<axis=2>(p) y = MatMul(a, v)",
        "transpose matmul softmax matmul",
    ),
    "guard with ones": (
        f"{PRODUCT} s = Where(keep, p, minus_inf) {GUARDED.replace('zero', 'one')}",
        "transpose matmul softmax elementwise matmul",
    ),
    "weights as an output": (
        f"{PRODUCT} s = Div(p, three) {WEIGH}",
        "transpose matmul softmax matmul",
        "a",
    ),
    "product as an output": (
        f"{PRODUCT} s = Div(p, three) {WEIGH}",
        "transpose matmul elementwise softmax matmul",
        "p",
    ),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", ATTENTION)
def test_attention(name, dynamic):
    nodes, ops, *outputs = ATTENTION[name]
    assert optimized_ops(nodes, ("y", *outputs), dynamic) == ops.split()


@pytest.mark.parametrize("perm", [[0, 1], [1, 0]])
def test_only_a_real_transpose_turns_an_operand_of_matmul(perm):
    feeds = {"a": random(5, 5), "b": random(5, 5, seed=1)}
    nodes = f"s = Transpose<perm={perm}>(a)  t = Transpose<perm={perm}>(b)  y = MatMul(s, t)"
    for outputs in (["y"], ["y", "s"]):
        check(build(nodes, feeds, outputs), feeds)


@pytest.mark.parametrize(("minuend", "found"), [("d", True), ("x", False)])
def test_written_out_log_softmax(minuend, found):
    feeds = {"x": random(3, 7)}
    nodes = f"""m = ReduceMax(x, axes)  d = Sub(x, m)  e = Exp(d)  s = ReduceSum(e, axes)
        l = Log(s)  y = Sub({minuend}, l)"""
    net = check(build(nodes, feeds, constants={"axes": [1]}), feeds)
    assert ("m" in net.placement()[-1].nodes) == found


def test_a_cropped_causal_conv_takes_an_empty_sequence():
    model = build(
        "c = Conv<pads=[2,2]>(x, w) y = Slice(c, begin, end, axis)",
        {"x": (np.float32, [1, 3, "t"])},
        constants={"w": random(4, 3, 3), "begin": [0], "end": [-2], "axis": [2]},
    )
    assert load(model).run({"x": random(1, 3, 0)})["y"].shape == (1, 4, 0)


def test_a_large_table_is_projected_when_loading():
    feeds = {"x": random(384)}
    constants = {"table": random(512, 384), "w": random(384, 384), "w2": random(384, 384, seed=1)}
    nodes = "q = MatMul(table, w)  k = MatMul(table, w2)  s = Add(q, k)  y = Mul(s, x)"
    net = check(build(nodes, feeds, constants=constants), feeds)
    assert [node.op for node in net.placement()] == ["elementwise"]
