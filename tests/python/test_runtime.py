"""Plans, stages, binding and memory, as a user meets them."""

import concurrent.futures
import itertools
import multiprocessing
import os
import resource
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import command
import ridgeline
from graphs import CONFIGURATIONS, assert_same, build, check, load, random, run_onnx_runtime

IMAGE = random(2, 4, 6, 5)
LAYERS = """
    conv = Conv<pads=[1, 1, 1, 1]>(x, w, b)  relu = Relu(conv)  sum = Add(relu, x)
    flat = Flatten(sum)  product = MatMul(flat, m)  y = Softmax(product)
"""
LAYER_NAMES = ["conv", "relu", "sum", "flat", "product", "y"]
WEIGHTS = {"w": random(4, 4, 3, 3), "b": random(4), "m": random(120, 7) / 50}

configurations = pytest.mark.parametrize("options", CONFIGURATIONS, ids=str)


def layers(outputs=("y",)):
    return build(LAYERS, {"x": (np.float32, ["batch", 4, 6, 5])}, outputs, constants=WEIGHTS)


def check_each(model, *calls):
    """Makes all the calls, twice over, on one Inferencer for each configuration."""
    expected = [run_onnx_runtime(model, feeds) for feeds in calls]
    for options in CONFIGURATIONS:
        net = load(model, **options)
        for feeds, results in [*zip(calls, expected, strict=True)] * 2:
            for name, actual in net.run(feeds).items():
                assert_same(actual, results[name], label=f"{name} with {options}")


def in_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


@configurations
def test_any_set_of_tensors_can_be_asked_for(options):
    expected = run_onnx_runtime(layers(LAYER_NAMES), {"x": IMAGE}) | WEIGHTS | {"x": IMAGE}
    net = load(layers(), **options)
    # More sets than there are cached plans, and the first again at the end.
    pairs = itertools.permutations(["conv", "sum", "flat", "y", "x", "w"], 2)
    for names in [LAYER_NAMES, *pairs, LAYER_NAMES]:
        results = net.run({"x": IMAGE}, names)
        assert list(results) == list(names)
        for name in names:
            assert_same(results[name], expected[name], label=f"{name} of {names}")


def test_only_the_needed_inputs_are_required():
    net = load(build("h = Neg(a)  y = Add(h, b)", {"a": IMAGE, "b": IMAGE}))
    assert_same(net.run({"a": IMAGE}, ["h"])["h"], -IMAGE)
    with pytest.raises(ridgeline.InvalidError, match="'b' is missing"):
        net.run({"a": IMAGE})


@configurations
def test_results_share_no_memory(options):
    nodes = """h = Neg(x)  same = Identity(h)  flat = Flatten(h)  turned = Transpose(h)
               part = Slice(h, zero, one)  given = Identity(x)  stored = Identity(w)"""
    names = ["part", "h", "same", "flat", "turned", "given", "stored"]
    model = build(nodes, {"x": IMAGE}, names, constants={"w": IMAGE, "zero": [0], "one": [1]})
    net = load(model, **options)
    first, second = net.run({"x": IMAGE}), net.run({"x": IMAGE})
    for a, b in itertools.combinations([IMAGE, *first.values(), *second.values()], 2):
        assert not np.shares_memory(a, b)
    for name, expected in run_onnx_runtime(model, {"x": IMAGE}).items():
        assert first[name].flags.c_contiguous
        assert_same(first[name], expected, tolerance=0)


@configurations
def test_inputs_and_out_buffers_take_any_axis_order(options):
    expected = run_onnx_runtime(layers(["sum"]), {"x": IMAGE})["sum"]
    net = load(layers(["sum"]), **options)
    for order in itertools.permutations(range(4)):
        x = IMAGE.transpose(order).copy().transpose(np.argsort(order))
        buffer = np.full_like(x, np.nan)
        net.run({"x": x}, out={"sum": buffer})
        assert_same(buffer, expected, label=str(order))


@configurations
@pytest.mark.parametrize("shift", [-3, 0, 3])
def test_an_out_buffer_may_overlap_an_input(options, shift):
    memory = random(70, 64)
    x, buffer = memory[3:67], memory[3 + shift : 67 + shift]
    product, negated = x @ x, -x
    net = load(build("y = MatMul(x, x)  z = Neg(x)", {"x": x}, ["y", "z"]), **options)
    results = net.run({"x": x}, out={"y": buffer})
    assert_same(buffer, product)
    assert_same(results["z"], negated)


@pytest.mark.parametrize("strides", [(0, 4), (12, 0), (8, 4), (4, 4)])
def test_an_out_buffer_may_not_overlap_itself(strides):
    x = random(2, 3)
    buffer = np.lib.stride_tricks.as_strided(np.zeros(6, np.float32), x.shape, strides)
    with pytest.raises(ridgeline.InvalidError, match="'y' overlaps itself"):
        load(build("y = Neg(x)", {"x": x})).run({"x": x}, out={"y": buffer})


def test_nothing_is_written_if_an_out_buffer_is_wrong():
    x = np.float32([1, 0, 2])
    net = load(build("first = Neg(x)  found = NonZero(first)", {"x": x}, ["first", "found"]))
    out = {"first": np.zeros(3, np.float32), "found": np.zeros((1, 3), np.int64)}
    with pytest.raises(ridgeline.InvalidError, match=r"'found' must be int64\[1, 2\]"):
        net.run({"x": x}, out=out)
    assert not out["first"].any()


def test_shapes_that_depend_on_the_data():
    nodes = """
        kept = Greater(x, zero)  found = NonZero(kept)  places = Squeeze(found, first)
        positive = Gather(x, places)  count = Shape(positive)  head = Slice(x, first, count)
        y = Mul(head, positive)  top = ArgMax(x)  tail = Slice(x, top, far)
    """
    constants = {"zero": np.float32(0), "first": [0], "far": [99]}
    model = build(nodes, {"x": random(9)}, ["kept", "y", "tail"], constants=constants, dynamic=True)
    check_each(model, *({"x": random(9, seed=seed)} for seed in range(5)), {"x": -np.ones(4, "f")})


def test_shapes_that_depend_on_the_elements_of_an_input():
    nodes = "shape = Concat<axis=0>(rows, rest)  h = Reshape(x, shape)  y = Softmax(h)"
    feeds = {"x": random(24), "rows": np.int64([2])}
    model = build(nodes, feeds, ["y", "shape"], constants={"rest": [-1]})
    check_each(model, *(feeds | {"rows": np.int64([rows])} for rows in (2, 3, 24)))
    devices = {node.op: node.device for node in load(model).placement()}
    assert devices == {"concat": "host", "reshape": "host", "softmax": "cpu"}


def test_a_parameter_input_may_be_strided():
    sizes = np.int64([[2, 3], [12, 8]])
    feeds = {"x": random(24), "shape": sizes[:, 0]}
    net = load(build("y = Reshape(x, shape)", feeds))
    for shape in (sizes[:, 0], sizes[:, 1], sizes[::-1, 1]):
        assert net.run(feeds | {"shape": shape})["y"].shape == tuple(shape)


@configurations
@pytest.mark.parametrize(
    ("nodes", "good", "bad"),
    [
        ("y = Reshape(x, p)", [6], [5]),
        ("y = Expand(x, p)", [1], [5]),
        ("h = Reshape(x, p)  y = Reshape(h, flat)", [2, 3], [2, 4]),
        ("q = Concat<axis=0>(p, flat)  h = Reshape(x, q)  y = Reshape(h, flat)", [2], [4]),
        ("h = ConstantOfShape(p)  q = Shape(h)  y = Expand(x, q)", [6], [5]),
    ],
)
def test_a_view_that_could_only_do_nothing_still_checks_its_target(options, nodes, good, bad):
    feeds = {"x": random(6), "p": np.int64(good)}
    net = load(build(nodes, feeds, constants={"flat": [-1]}), **options)
    assert_same(net.run(feeds)["y"], feeds["x"])
    with pytest.raises(ridgeline.InvalidError, match=r"cannot reshape|do not broadcast"):
        net.run(feeds | {"p": np.int64(bad)})


@pytest.mark.parametrize("width", [8, 256])  # Wide weights are also balanced.
def test_repeated_layers_keep_their_own_constants(width):
    layer = """
        p{i} = MatMul(h{i}, w{i})  q{i} = Add(p{i}, b{i})  r{i} = Tanh(q{i})
        s{i} = Slice(r{i}, start{i}, end{i}, one)  t{i} = Concat<axis=1>(s{i}, s{i})
        h{j} = LayerNormalization(t{i}, b{i})
    """
    constants = {"one": [1]}
    for i in range(4):
        weights = random(width, width, seed=i) * np.exp(random(width, 1, seed=i)) / width
        constants |= {f"w{i}": weights, f"b{i}": random(width, seed=i)}
        constants |= {f"start{i}": [i // 2], f"end{i}": [i // 2 + width // 2]}
    nodes = " ".join(layer.format(i=i, j=i + 1) for i in range(4))
    model = build(nodes, {"h0": (np.float32, ["n", width])}, ["h4"], constants=constants)
    check_each(model, *({"h0": random(rows, width)} for rows in (1, 67)))


def test_every_batch_size_down_to_empty():
    check_each(layers(["sum", "y"]), *({"x": random(batch, 4, 6, 5)} for batch in (3, 0, 1)))


def test_declared_names_and_output_shapes_are_only_hints():
    model = build("y = Concat<axis=0>(a, b, c)", dict.fromkeys("abc", (np.float32, ["seq"])))
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, [1]))
    feeds = {"a": random(1), "b": random(2), "c": random(3)}
    check(model, feeds, {"y": np.concatenate(list(feeds.values()))})


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"image": IMAGE}, "the model has no input 'image'; its inputs are 'x'"),
        ({}, "input 'x' is missing; the model's inputs are 'x'"),
        ({"x": IMAGE.astype(np.int8)}, "input 'x' must have type float32, not int8"),
        ({"x": IMAGE[0]}, "input 'x' must have shape [batch, 4, 6, 5], not [4, 6, 5]"),
        ({"x": IMAGE[:, 1:]}, "input 'x' must have shape [batch, 4, 6, 5], not [2, 3, 6, 5]"),
    ],
)
def test_wrong_inputs(feeds, message):
    with pytest.raises(ridgeline.InvalidError) as error:
        load(layers()).run(feeds)
    assert str(error.value) == message


@configurations
@pytest.mark.parametrize(
    ("op", "good", "bad", "cause"),
    [
        ("Gather", [5], [6], "'culprit'.*6"),  # While running.
        ("Reshape", [2, 3], [2, 4], "'culprit'.*4"),  # While binding.
        ("Expand", [1, 6], [2**44, 6], "out of memory"),
        ("Expand", [1, 6], [2**62, 6], "'culprit'.*elements"),
    ],
)
def test_a_failed_run_names_its_cause_and_does_no_harm(options, op, good, bad, cause):
    feeds = {"x": random(6), "p": np.int64(good)}
    model = build([onnx.helper.make_node(op, ["x", "p"], ["y"], "culprit")], feeds)
    net = load(model, **options)
    with pytest.raises(ridgeline.InvalidError, match=cause):
        net.run(feeds | {"p": np.int64(bad)})
    assert_same(net.run(feeds)["y"], run_onnx_runtime(model, feeds)["y"])


@pytest.mark.parametrize(
    ("chain", "dtype", "device", "falls_back"),
    [
        ("cpu", np.float32, "cpu", False),
        ("cpu", np.int16, "reference", True),
        ("cpu, reference", np.int16, "reference", True),
        ("reference,cpu", np.float32, "reference", False),
    ],
)
def test_chains_and_strict_mode(chain, dtype, device, falls_back):
    x = random(3, 3, dtype=dtype)
    model = build([onnx.helper.make_node("MatMul", ["x", "x"], ["y"], "square")], {"x": x})
    net = load(model, device=chain)
    (node,) = net.placement()
    assert (node.device, bool(node.reason), list(node.nodes)) == (device, falls_back, ["square"])
    assert_same(net.run({"x": x})["y"], x @ x)
    if falls_back:
        with pytest.raises(ridgeline.UnsupportedError, match=r"'square'.*strict") as error:
            load(model, device=chain, strict=True)
        assert node.reason in str(error.value)
    else:
        assert load(model, device=chain, strict=True).placement() == [node]


@pytest.mark.parametrize("chain", ["", "cpu,", "cpu,abacus"])
def test_an_unknown_device_lists_the_known_ones(chain):
    with pytest.raises(ridgeline.InvalidError, match=r"unknown device.*'cpu', 'reference'"):
        load(layers(), device=chain)


@configurations
@pytest.mark.parametrize("external", [False, True])
def test_a_rewritten_file_spares_existing_plans_and_stops_new_ones(options, external, tmp_path):
    expected = run_onnx_runtime(layers(["y", "sum"]), {"x": IMAGE})
    path = tmp_path / "model.onnx"
    onnx.save(
        layers(["y", "sum"]), path, save_as_external_data=external, location="w", size_threshold=0
    )
    net = ridgeline.Inferencer(path, **options)
    (tmp_path / "w" if external else path).write_bytes(b"")
    for name, actual in net.run({"x": IMAGE}, ["sum", "y"]).items():
        assert_same(actual, expected[name])
    with pytest.raises(ridgeline.InvalidError, match="changed"):
        net.run({"x": IMAGE}, ["relu"])


def test_threads_bind_plan_and_run_at_once():
    images = random(80, 4, 6, 5)  # More batch sizes than there are cached bindings.
    expected = run_onnx_runtime(layers(LAYER_NAMES), {"x": images})
    net = load(layers(), threads=2)

    def run(call):
        batch, name = call % 80 + 1, LAYER_NAMES[call // 3 % 6] if call % 3 == 0 else "y"
        assert_same(net.run({"x": images[:batch]}, [name])[name], expected[name][:batch])

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(900)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_run_and_destroy():
    x = random(300, 300)
    expected = x @ x
    nets = [load(build("y = MatMul(x, x)", {"x": x}), threads=2)]
    nets[0].run({"x": x})  # Starts the workers.

    def run():
        np.testing.assert_allclose(nets.pop().run({"x": x})["y"], expected, atol=1e-3)

    in_child(run)
    in_child(nets.clear)
    run()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_a_plan_is_being_built():
    x = random(1, 512)
    nodes = " ".join(f"h{i + 1} = MatMul(h{i}, w)" for i in range(12))
    net = load(build(nodes, {"h0": x}, ["h12"], constants={"w": np.eye(512, dtype="f")}), threads=2)
    stop = threading.Event()

    def build_plans():
        for name in itertools.cycle(f"h{i}" for i in range(4, 12)):  # More than are cached.
            if stop.is_set():
                return
            net.run({"h0": x}, [name])

    builder = threading.Thread(target=build_plans)
    builder.start()
    try:
        for _ in range(5):
            in_child(lambda: assert_same(net.run({"h0": x}, ["h1"])["h1"], x))
    finally:
        stop.set()
        builder.join()


def test_idle_workers_go_to_sleep():
    x = random(300, 300)
    others = set(os.listdir("/proc/self/task"))
    net = load(build("y = MatMul(x, x)", {"x": x}), threads=2)
    net.run({"x": x})
    (worker,) = set(os.listdir("/proc/self/task")) - others
    for _ in range(1000):
        if "(sleeping)" in Path(f"/proc/self/task/{worker}/status").read_text():
            return
        time.sleep(0.01)
    pytest.fail("the worker keeps spinning")


def test_a_recurrent_state_keeps_the_precision_of_float32():
    rotation = np.linalg.qr(random(256, 256))[0].astype(np.float32)
    state = start = random(32, 256)
    net = load(build("y = MatMul(x, w)", {"x": state}, constants={"w": rotation}), threads=1)
    for _ in range(1000):
        state = net.run({"x": state})["y"]
    expected = start @ np.linalg.matrix_power(rotation.astype(np.float64), 1000)
    assert_same(state, expected.astype(np.float32), snr=85)


def test_memory_levels_off_over_many_shapes():
    x = random(10_000, 16)
    nodes = "h = MatMul(x, w)  y = Softmax(h)"
    net = load(build(nodes, {"x": x}, constants={"w": random(16, 16)}, dynamic=True), threads=1)
    sizes = np.random.default_rng(0).permutation(len(x))
    for rows in sizes[:2000]:
        net.run({"x": x[:rows]})
    before = resident_megabytes()
    for rows in sizes[2000:]:
        net.run({"x": x[:rows]})
    assert resident_megabytes() - before < 3


def test_a_large_result_reuses_its_pages():
    x = np.ones(6_000_000, np.float32)
    net = load(build("y = Neg(x)", {"x": x}), threads=1)
    net.run({"x": x})
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(20):
        net.run({"x": x})
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < 20


def test_loading_peaks_near_one_copy_of_the_weights(tmp_path):
    weights = {f"w{i}": np.full((1024, 1024), i, np.float32) for i in range(32)}
    nodes = " ".join(f"h{i + 1} = MatMul(h{i}, w{i})" for i in range(32))
    path = command.save(build(nodes, {"h0": random(1, 1024)}, ["h32"], constants=weights), tmp_path)
    script = """if True:
        import re, sys, ridgeline
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        ridgeline.Inferencer(sys.argv[1])
        print((peak() - before) * 1024)
    """
    growth = int(subprocess.check_output([sys.executable, "-c", script, path]))
    assert growth < 1.4 * path.stat().st_size


def test_denormals_are_flushed_only_during_a_run():
    x = np.full(40, 1e-40, np.float32)
    feeds = {"x": x, "i": np.int64([0])}
    net = load(build("h = Add(x, x)  y = Gather(h, i)", feeds))
    assert net.run(feeds)["y"] == 0
    with pytest.raises(ridgeline.Error):
        net.run(feeds | {"i": np.int64([40])})
    assert (x + x).view(np.int32).all()


@pytest.mark.parametrize("optimize", [False, True])
def test_fifty_thousand_nodes(optimize):
    count = 50_000
    nodes = [
        onnx.helper.make_node("Add", [f"h{i}", "h0"], [f"h{i + 1}"])
        if i % 2
        else onnx.helper.make_node("Transpose", [f"h{i}"], [f"h{i + 1}"])
        for i in range(count)
    ]
    x = expected = random(2, 2, dtype=np.int64)
    for _ in range(count // 2):
        expected = expected.T + x
    net = load(build(nodes, {"h0": x}, [f"h{count}"]), optimize=optimize)
    assert_same(net.run({"h0": x})[f"h{count}"], expected)


def test_default_threads_follow_the_affinity_mask_and_the_variable(monkeypatch):
    monkeypatch.delenv("RIDGELINE_THREADS", raising=False)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert load(layers()).threads == 1
    finally:
        os.sched_setaffinity(0, allowed)
    monkeypatch.setenv("RIDGELINE_THREADS", "5")
    assert (load(layers()).threads, load(layers(), threads=3).threads) == (5, 3)


@pytest.mark.parametrize("value", ["0", "-1", "two", "2x", "99999999999"])
def test_a_bad_thread_count_in_the_environment(value, monkeypatch):
    monkeypatch.setenv("RIDGELINE_THREADS", value)
    with pytest.raises(ridgeline.InvalidError, match=f"RIDGELINE_THREADS.*'{value}'"):
        load(layers())


def test_layers_that_share_weights_pack_them_once(tmp_path):
    feeds = {"x0": random(3, 1024)}
    constants = {"w": random(1024, 1024) / 32, "other": random(1024, 1024, seed=1) / 32}
    constants |= {"b": random(1024), "c": random(1024, seed=1)}
    steps = ["w, b"] * 60 + ["w, c", "other, b"]
    nodes = " ".join(
        f"h{i} = Gemm<transB=1>(x{i}, {step}) x{i + 1} = Tanh(h{i})" for i, step in enumerate(steps)
    )
    model = build(nodes, feeds, ["x62"], constants=constants)
    check(model, feeds)
    report = command.report("bench", command.save(model, tmp_path), "--runs", 1)
    assert report["peak_memory_bytes"] < 100 << 20
