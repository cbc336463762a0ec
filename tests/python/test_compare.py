"""The figures of a comparison, against NumPy on the same tensors."""

import json

import numpy as np
import pytest

import command
import ridgeline
from graphs import build, load, random
from subgraphs import parse

INF = np.inf
HOSTILE = 'a\x1b[2J\n{}%s"\\'


def snr(actual, expected, axis=None):
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.square(expected).sum(axis) / np.square(actual - expected).sum(axis))


def compare(tested, baseline, samples, **options):
    return ridgeline.compare(load(tested), load(baseline), samples, **options).to_dict()


def layers_of(report):
    return {layer["name"]: layer for layer in report["layers"]}


def compare_values(actual, expected):
    """The report on the output of two models that only give these values."""
    models = [build("y = Identity(c)", {}, constants={"c": c}) for c in (actual, expected)]
    return compare(*models, {})["outputs"][0]


def network(error=0.0, dtype=np.float32):
    """`error` disturbs the first weights a little, and the second ones more."""
    constants = {
        "w1": random(8, 3, 3, 3) + error * random(8, 3, 3, 3, seed=1),
        "w2": random(6, 8, 1, 1) + 30 * error * random(6, 8, 1, 1, seed=1),
        "w3": random(6, 5),
    }
    nodes = """c1 = Conv(x, w1)  r1 = Tanh(c1)  c2 = Conv(r1, w2)  p = GlobalAveragePool(c2)
               f = Flatten(p)  y = MatMul(f, w3)"""
    constants = {name: value.astype(dtype) for name, value in constants.items()}
    return build(nodes, {"x": (dtype, ["batch", 3, 7, 9])}, constants=constants)


def assert_figures(figures, actual, expected, axis):
    """The first axis of the arrays is the sample's; `axis` is that of the channels without it."""
    assert figures["snr"] == pytest.approx(snr(actual, expected))
    assert figures["max_error"] == pytest.approx(np.abs(actual - expected).max())
    assert (figures["values"], figures["differing"]) == (actual.size, (actual != expected).sum())
    rows = snr(actual, expected, axis + 1)
    sample, *index = np.unravel_index(rows.argmin(), rows.shape)
    index.insert(axis, None)
    worst = {"snr": pytest.approx(rows.min()), "sample": sample, "index": index}
    assert figures["worst_row"] == worst
    channels = snr(actual, expected, tuple(set(range(actual.ndim)) - {axis + 1}))
    worst = {"snr": pytest.approx(channels.min()), "axis": axis, "index": channels.argmin()}
    assert figures["worst_channel"] == worst


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_figures_are_those_of_numpy(device):
    nets = [load(model, device=device) for model in (network(0.01), network())]
    samples = [{"x": random(4, 3, 7, 9, seed=seed)} for seed in range(8)]
    report = ridgeline.compare(*nets, iter(samples)).to_dict()
    assert report["samples"] == 8

    def results(name):
        return [np.stack([net.run(feeds, [name])[name] for feeds in samples]) for net in nets]

    for name in ("c2", "y"):
        assert_figures(layers_of(report)[name], *results(name), axis=1)
    (output,) = report["outputs"]
    actual, expected = results("y")
    assert_figures(output, actual, expected, axis=1)
    same = (actual.argmax(-1) == expected.argmax(-1)).sum()
    assert 0 < same < 32
    assert output["top1"] == {"equal": same, "rows": 32}
    assert report["snr"] == output["snr"]


def test_layers_are_what_the_real_plan_has_in_memory():
    net = load(network(0.001))
    report = ridgeline.compare(net, load(network(), optimize=False), {"x": random(1, 3, 7, 9)})
    report = report.to_dict()
    assert list(layers_of(report)) == ["r1", "c2", "p", "y"]  # c1 is fused away; f is a view.
    kernels = [node.kernel for node in net.placement() if node.kernel]
    assert [layer["kernel"] for layer in report["layers"]] == kernels
    assert layers_of(report)["r1"]["baseline_kernel"] == "elementwise"
    assert report["first_difference"] == {"layer": 0, "name": "r1"}
    drop = pytest.approx(report["layers"][0]["snr"] - report["layers"][1]["snr"])
    assert report["largest_drop"] == {"layer": 1, "name": "c2", "decibels": drop}


def test_the_share_that_was_recomputed():
    """The guard takes a row with a NaN to f32, and the second product gets none."""
    feeds = {"x": random(12, 512), "z": random(12, 512, seed=1)}
    feeds["x"][3, 0] = np.nan
    nodes = "a = MatMul(x, w)  b = MatMul(z, w)"
    model = build(nodes, feeds, "ab", constants={"w": random(512, 256)})
    nets = load(model, precision="i16", threads=1), load(model)
    if "i16" not in nets[0].placement()[0].kernel:
        pytest.skip("this processor gains nothing from fixed point")
    comparison = ridgeline.compare(*nets, [feeds, feeds])
    report = comparison.to_dict()
    first, second = report["layers"]
    assert first["recomputed_share"] == pytest.approx(1 / 12)
    assert second["recomputed_share"] == report["baseline"]["fixed_point_flops"] == 0
    assert report["tested"]["recomputed_share"] == pytest.approx(1 / 24)
    assert report["tested"]["fixed_point_flops"] == 2 * second["fixed_point_flops"] > 0
    assert "8.33%" in str(comparison)
    assert "4.17% of those were recomputed" in str(comparison)
    assert_figures(second, *(np.stack([net.run(feeds)["b"]] * 2) for net in nets), axis=1)

    profile = nets[0].profile(feeds, seconds=0)
    assert profile.to_dict()["recomputed_share"] == pytest.approx(1 / 24)
    assert "8.33% recomputed" in str(profile)


def test_equal_models_have_no_drop():
    report = compare(network(), network(), {"x": random(1, 3, 7, 9)})
    assert {layer["snr"] for layer in report["layers"]} == {INF}
    assert report["first_difference"] is report["largest_drop"] is None
    assert report["outputs"][0]["worst_row"] is None


def test_a_result_that_only_a_view_names_is_a_layer():
    nodes = "t = MatMul(x, w)  u = Transpose<perm=[0, 2, 1]>(t)  v = Relu(u)  y = Softmax(v)"
    feeds = {"x": random(2, 5, 8)}
    models = [build(nodes, feeds, constants={"w": random(8, 4) * k}) for k in (1.1, 1)]
    layer = compare(*models, feeds)["layers"][0]
    assert (layer["name"], layer["op"], layer["shape"]) == ("v", "matmul", [2, 4, 5])
    assert layer["snr"] == pytest.approx(20, abs=0.01)


@pytest.mark.parametrize(
    ("actual", "expected", "decibels", "differing"),
    [
        ([np.nan, INF, -INF, 11], [np.nan, INF, -INF, 10], 20, 1),
        ([np.nan, 1], [1, 1], -INF, 1),
        ([1, 1], [np.nan, 1], -INF, 1),
        ([INF, 1], [-INF, 1], -INF, 1),
        ([0, -0.0], [0, 0], INF, 0),
        ([1e-20, 0], [0, 0], -INF, 1),
        ([3e38], [-3e38], -20 * np.log10(2), 1),
        (11, 10, 20, 1),
        (np.zeros((0, 3)), np.zeros((0, 3)), INF, 0),
        (np.zeros((3, 0)), np.zeros((3, 0)), INF, 0),
    ],
)
def test_special_floats(actual, expected, decibels, differing):
    output = compare_values(np.float32(actual), np.float32(expected))
    assert (output["snr"], output["differing"]) == (pytest.approx(decibels), differing)


@pytest.mark.parametrize(
    ("actual", "expected", "decibels"),
    [
        (np.float64([1.1e300, 0]), np.float64([1e300, 0]), 20),
        (np.float64([1.1e-300, 0]), np.float64([1e-300, 0]), 20),
        (np.int64([10**18 + 1, 0]), np.int64([10**18, 0]), 360),
        (np.uint64([10**19 + 1, 0]), np.uint64([10**19, 0]), 380),
        (np.int32([10**9 + 1, 0]), np.int32([10**9, 0]), 180),
        (np.uint8([90, 0]), np.uint8([100, 0]), 20),
        (np.bool_([True, True]), np.bool_([True, False]), 0),
        (np.float16([11, 0]), np.float32([10, 0]), 20),
    ],
)
def test_other_types(actual, expected, decibels):
    output = compare_values(actual, expected)
    assert (output["snr"], output["differing"]) == (pytest.approx(decibels), 1)
    assert (output["top1"] is not None) == (actual.dtype.kind == "f")


def test_more_channels_than_are_kept():
    expected = np.ones((2, 70_000), np.float32)
    actual = expected.copy()
    actual[:, 69_999] = 1.5
    worst = {"snr": pytest.approx(snr(1.5, 1)), "axis": 1, "index": 69_999}
    assert compare_values(actual, expected)["worst_channel"] == worst


def test_shapes_that_differ():
    feeds = {"x": np.float32([-1, 0.25, 2])}
    nodes = "m = Greater(x, c)  y = NonZero(m)"
    nets = [load(build(nodes, feeds, constants={"c": np.float32(c)})) for c in (0, 1)]
    comparison = ridgeline.compare(*nets, feeds)
    assert comparison.snr == -INF
    assert "y (in sample 0 it is [1, 2], not [1, 1])" in str(comparison)
    assert "m (1 of 3 values differ)" in str(comparison)


def test_inputs_and_outputs_match_by_name_and_else_by_position():
    x = random(4)
    tested = build("a = Neg(x)  b = Abs(x)  c = Exp(x)  d = Sin(x)", {"x": x}, "abcd")
    baseline = build("b = Abs(z)  a = Neg(z)  e = Exp(z)", {"z": x}, "bae")
    report = compare(tested, baseline, {"x": x})
    pairs = [(output["baseline_name"], output["snr"]) for output in report["outputs"]]
    assert pairs == [("a", INF), ("b", INF), ("e", INF), (None, None)]
    assert report["snr"] == -INF
    assert layers_of(report)["c"]["snr"] is None
    assert compare(tested, baseline, {"x": x}, outputs=["b"])["snr"] == INF


@pytest.mark.parametrize("half_is_tested", [True, False])
def test_a_half_precision_model_keeps_its_layers(half_is_tested):
    types = [np.float16, np.float32][:: 1 if half_is_tested else -1]
    feeds = {"x": random(1, 3, 7, 9, dtype=types[0])}
    report = compare(*(network(dtype=dtype) for dtype in types), feeds)
    assert all(50 < layers_of(report)[name]["snr"] < 90 for name in ("r1", "c2"))
    assert 50 < report["snr"] < 90


CONTROL = """(float[2] x, bool left, int64 n) => (float[2] y, seq(float[2]) s) {
    b = If(left) <then_branch = t () => (float[2] r) { r = Mul(x, k) },
                  else_branch = e () => (float[2] q) { q = Neg(x) }>
    y = Loop(n, "", b) <body = l (int64 i, bool go, float[2] h) => (bool on, float[2] next) {
        on = Identity(go)  next = Mul(h, k) }>
    s = SequenceConstruct(b, y)
}"""


def test_control_flow():
    x = np.float32([1, 2])
    samples = [{"x": x, "left": np.bool_(left), "n": np.int64(3)} for left in (False, True)]
    report = compare(parse(CONTROL, k=np.float32(4)), parse(CONTROL, k=np.float32(2)), samples)
    layers = layers_of(report)
    assert list(layers) == ["b/r", "b/q", "b", "y/next", "y"]
    assert (layers["b/r"]["snr"], layers["b/q"]["snr"]) == (0, INF)
    last = snr([-64 * x, 256 * x], [-8 * x, 16 * x])
    assert layers["y/next"]["snr"] == layers["y"]["snr"] == pytest.approx(last)
    items = snr([-x, -64 * x, 4 * x, 256 * x], [-x, -8 * x, 2 * x, 16 * x])
    assert report["outputs"][1]["snr"] == pytest.approx(items)


def test_each_call_of_a_function_has_its_own_layers():
    model = parse("""(float[2, 3] x) => (float[2, 3] y) { h = local.F(x)  y = local.F(h) }
        <domain: "local", opset_import: ["": 21]> F (a) => (c) { b = Softmax(a)  c = Exp(b) }""")
    nets = load(model, optimize=False), load(model, device="reference", optimize=False)
    report = ridgeline.compare(*nets, {"x": random(2, 3)}).to_dict()
    assert list(layers_of(report)) == ["h/b", "h", "y/b", "y"]
    assert all(layer["snr"] > 100 for layer in report["layers"])


def test_wrong_arguments():
    net = load(network())
    other = load(build("y = Add(x, z)", {"x": random(1, 3, 7, 9), "z": random(1)}))
    feeds = {"x": random(1, 3, 7, 9)}
    for arguments, message in [
        (("model.onnx", net, feeds), "tested must be an Inferencer"),
        ((net, None, feeds), "baseline must be an Inferencer"),
        ((net, net, 3), "samples must be"),
        ((net, net, [3]), "a sample must be"),
        ((net, net, []), "no samples"),
        ((net, net, {"q": feeds["x"]}), "'q'"),
        ((net, other, feeds), "^the baseline: .*'z'"),
    ]:
        with pytest.raises(ridgeline.InvalidError, match=message):
            ridgeline.compare(*arguments)


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, model in (("a.onnx", network(0.001)), ("b.onnx", network())):
        (tmp_path / name).write_bytes(model.SerializeToString())
    return "a.onnx", "b.onnx"


def test_the_command_reads_a_folder_of_samples(models, tmp_path):
    samples = [random(batch, 3, 7, 9) for batch in (1, 2, 3)]
    (tmp_path / "data" / "b").mkdir(parents=True)
    for path, x in zip(("data/a.npy", "data/b/x.npy", "c.npy"), samples, strict=True):
        np.save(path, x)
    config = {"model_input_txts": [{"operation_name": "x", "data_vector": "../c.npy"}]}
    (tmp_path / "data" / "c.json").write_text(json.dumps(config))
    (tmp_path / "data" / ".hidden").touch()
    report = command.report("compare", *models, "--data", "data")
    assert report["sample_paths"] == ["data/a.npy", "data/b", "data/c.json"]
    assert report["made_up_inputs"] == []
    nets = [ridgeline.Inferencer(path) for path in models]
    results = [np.concatenate([net.run({"x": x})["y"] for x in samples]) for net in nets]
    assert report["snr"] == pytest.approx(snr(*results))
    assert command.report("compare", *models, "--data", "data", "--samples", 2)["samples"] == 2

    np.save("data/d.npy", random(5))
    assert "sample 'data/d.npy'" in command.fail("compare", *models, "--data", "data")
    assert "cannot list 'none'" in command.fail("compare", *models, "--data", "none")
    assert "no input left" in command.fail("compare", *models, "--data", "data", "-i", "x=c.npy")


def test_made_up_inputs_are_said_to_be(models):
    process = command.succeed("compare", *models, "--samples", 3)
    assert "Made-up inputs: x" in process.stdout
    assert process.stderr == "assuming --dim batch=1\n"
    one, three = (command.report("compare", *models, "--samples", count) for count in (1, 3))
    assert three["made_up_inputs"] == ["x"]
    assert one["snr"] != pytest.approx(three["snr"])


def test_the_least_snr_sets_the_exit_status(models):
    decibels = command.report("compare", *models)["snr"]
    assert command.report("compare", *models, "--min-snr", decibels - 0.1)["passed"]
    process = command.start("compare", *models, "--min-snr", decibels + 0.1)
    assert process.returncode == 1
    assert process.stdout.splitlines()[-1].startswith("FAIL")
    command.fail("compare", *models, "--min-snr", "nan", status=2)


def test_the_two_sides(models):
    def sides(*options):
        report = command.report("compare", models[0], *options)
        return [(report[key]["device"], report[key]["precision"]) for key in ("tested", "baseline")]

    assert sides("--precision", "i16") == [("cpu", "i16"), ("cpu", "f32")]
    assert sides("--against-precision", "i16") == [("cpu", "f32"), ("cpu", "i16")]
    assert sides("--against-device", "reference") == [("cpu", "f32"), ("reference", "f32")]
    assert sides("-t", "reference", "--against-no-optimize") == [("reference", "f32")] * 2
    assert "both sides are the same" in command.fail("compare", models[0], status=2)


def test_names_stay_text(tmp_path):
    model = build("y = Softmax(x)", {"x": random(2, 3)})
    model.graph.node[0].output[0] = model.graph.output[0].name = HOSTILE
    model.graph.node[0].input[0] = model.graph.input[0].name = HOSTILE + "in"
    path = command.save(model, tmp_path)
    text = command.succeed("compare", path, path).stdout
    assert "\x1b" not in text
    assert text.count('a\\x1b[2J\\x0a{}%s"') == 4
    report = command.report("compare", path, path)
    assert [(layer["name"], layer["snr"]) for layer in report["layers"]] == [(HOSTILE, "inf")]
