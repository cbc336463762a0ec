"""The devices that run generated kernels. TEST_GPUS="cuda cudnn" names others to test."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ridgeline
from command import PROGRAM, save, succeed
from graphs import assert_same, build, load, random, run_onnx_runtime
from integer_model import run_bundle
from random_graphs import RandomGraph
from small_networks import INTEGER_NETWORKS, quantized

GPUS = os.environ.get("TEST_GPUS", "opencl opencl(style=gpu)").split()
GPU = GPUS[0]
each_gpu = pytest.mark.parametrize("device", GPUS)

W = random(64, 64) / 8
LAYER = build(
    "h = MatMul(x, w)  y = Relu(h)", {"x": (np.float32, ["rows", 64])}, constants={"w": W}
)


def layer(x):
    return np.maximum(x @ W, 0)


@each_gpu
def test_the_table_of_cases(device):
    cases = json.loads(succeed("verify", "--device", device, "--json").stdout)["cases"]
    assert len(cases) > 30
    assert [case["name"] for case in cases if case["fallback"]] == []


@each_gpu
@pytest.mark.parametrize("name", INTEGER_NETWORKS)
def test_networks_in_float(name, device):
    network = INTEGER_NETWORKS[name]()
    net = load(network.model, device=device, strict=True)
    for seed, batch in enumerate([3, 3, 3, 1, 3]):
        feeds = network.feed(seed % 2, batch)
        assert_same(net.run(feeds)["y"], run_onnx_runtime(network.model, feeds)["y"])


@each_gpu
@pytest.mark.parametrize(("name", "bits"), list(zip(INTEGER_NETWORKS, [8, 16, 8, 16], strict=True)))
def test_fixed_point_is_bit_exact(name, bits, device, tmp_path):
    network = INTEGER_NETWORKS[name]()
    path, feeds = quantized(network, tmp_path, bits=bits)[0], network.feed(0, 3)
    actual = ridgeline.Inferencer(path, device, strict=True).run(feeds)["y"]
    np.testing.assert_array_equal(actual, run_bundle(path.read_bytes(), feeds)["y"], strict=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_GRAPHS", "8"))))
def test_random_graphs(seed):
    graph = RandomGraph(seed)
    model, feeds = graph.model(), graph.feeds()
    actual = load(model, device=GPUS[seed % len(GPUS)]).run(feeds)
    for name, expected in run_onnx_runtime(model, feeds).items():
        assert_same(actual[name], expected, tolerance=2e-4, label=name)


@each_gpu
@pytest.mark.parametrize(("a", "b"), [((1, 50), (50, 96)), ((2, 3, 4, 20), (3, 20, 64))])
def test_few_rows_times_an_input(a, b, device):
    feeds = {"a": random(*a), "b": random(*b)}
    y = load(build("y = MatMul(a, b)", feeds), device=device).run(feeds)["y"]
    assert_same(y, feeds["a"] @ feeds["b"])


FUNCTIONS = {
    "f": "Neg Abs Sign Floor Ceil Round Sqrt Exp Log Softplus Elu Erf Sin Cos Tan Asin Acos Atan "
    "Sinh Cosh Tanh Asinh Acosh Atanh Sigmoid Gelu IsNaN | Sub Div Pow Min Max Mod<fmod=1> Less",
    "i": "Neg Abs Sign BitwiseNot | Add Sub Mul Div Mod Mod<fmod=1> Pow Min Max BitwiseAnd "
    "BitwiseOr BitwiseXor Equal LessOrEqual",
    "u": '| Div Mod BitShift<direction="LEFT"> BitShift<direction="RIGHT">',
}


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8", "u2"])
def test_every_elementwise_function(dtype):
    unary, binary = map(str.split, FUNCTIONS[dtype[0]].split("|"))
    calls = [f"{op}(a)" for op in unary] + [f"{op}(a, b)" for op in binary]
    # A running choice between the results makes few kernels of them.
    nodes = ["y0 = Identity(a)"]
    for i, call in enumerate(calls):
        nodes += [f"r{i} = {call}  c{i} = CastLike(r{i}, a)  m{i} = Equal(which, k{i})"]
        nodes += [f"y{i + 1} = Where(m{i}, c{i}, y{i})"]
    feeds = {"a": random(50, dtype=dtype), "b": random(50, dtype=dtype, seed=1) % 9}
    feeds["which"] = np.repeat(np.arange(len(calls), dtype=np.int32)[:, None], 50, axis=1)
    constants = {f"k{i}": np.int32(i) for i in range(len(calls))}
    model = build("  ".join(nodes), feeds, [f"y{len(calls)}"], constants=constants)
    (expected,) = load(model, device="reference", optimize=False).run(feeds).values()
    (actual,) = load(model, device=GPU, strict=True).run(feeds).values()
    assert_same(actual, expected, tolerance={"f2": 2e-3, "f4": 1e-5}.get(dtype, 1e-12))


def test_a_model_whose_every_axis_is_open():
    feeds = {"x": random(2, 3, 5, 5)}
    model = build("y = Conv(x, w)", feeds, constants={"w": random(4, 3, 1, 1)}, dynamic=True)
    assert_same(load(model, device=GPU).run(feeds)["y"], run_onnx_runtime(model, feeds)["y"])


def test_log_softmax_keeps_small_terms():
    x = np.float32([[0, -30, -30], [1, 1, -np.inf]])
    y = load(build("y = LogSoftmax(x)", {"x": x}), device=GPU).run({"x": x})["y"]
    expected = [[-2 * np.exp(-30), -30, -30], [-np.log(2), -np.log(2), -np.inf]]
    np.testing.assert_allclose(y, expected, rtol=1e-5)


def test_an_empty_batch():
    assert load(LAYER, device=GPU).run({"x": random(0, 64)})["y"].shape == (0, 64)


def test_an_index_out_of_range_is_an_error():
    table = random(5, 3)
    model = build("y = Gather(table, i)", {"i": np.int64([0, 0])}, constants={"table": table})
    net = load(model, device=GPU, strict=True)
    with pytest.raises(ridgeline.InvalidError, match="out of range"):
        net.run({"i": np.int64([1, 5])})
    assert_same(net.run({"i": np.int64([-1, 2])})["y"], table[[-1, 2]])


def chain_model(side):
    nodes = "a = MatMul(x, w)  b, i = TopK(a, k)  c = MatMul(b, w)  y = Relu(c)"
    feeds = {"x": random(side, side)}
    return build(nodes, feeds, constants={"w": random(side, side, seed=1), "k": [side]}), feeds


def test_a_chain_says_why_a_node_falls_back(tmp_path):
    model, feeds = chain_model(256)
    net = load(model, device=f"{GPU}:0,cpu")
    steps = [step for step in net.placement() if step.device != "host"]
    assert [step.device == GPU for step in steps] == [True, False, True]
    assert "no kernel" in steps[1].reason
    assert_same(net.run(feeds)["y"], run_onnx_runtime(model, feeds)["y"])
    assert steps[1].reason in succeed("inspect", save(model, tmp_path), "--device", GPU).stdout
    with pytest.raises(ridgeline.UnsupportedError, match=r"TopK.*strict"):
        load(model, device=GPU, strict=True)


def test_a_small_island_stays_on_the_host():
    steps = load(chain_model(4)[0], device=GPU).placement()
    assert GPU not in {step.device for step in steps}
    assert "cop" in steps[0].reason


def test_a_small_loop_body_stays_on_the_host():
    nodes = (
        'y = Loop(n, "", x) <body = g (int64 i, bool c, float[4] a) => (c, b) { b = Add(a, a) }>'
    )
    feeds = {"n": np.array(3), "x": random(4)}
    net = load(build(nodes, feeds), device=GPU)
    assert GPU not in {step.device for step in net.placement()}
    assert_same(net.run(feeds)["y"], 8 * feeds["x"])


def test_results_stay_on_the_first_device_that_is_there():
    y = load(LAYER, device=f"opencl:99,{GPU}").run({"x": random(2, 64)}, on_device=True)["y"]
    assert y.device == GPU
    with pytest.raises(ridgeline.InvalidError, match="numpy"):
        np.asarray(y)


def test_tensors_stay_on_the_device_between_runs():
    net, expected = load(LAYER, device=GPU), random(5, 64)
    x = ridgeline.DeviceTensor(expected, GPU)
    for _ in range(4):
        x, expected = net.run({"x": x}, on_device=True)["y"], layer(expected)
    assert (x.shape, x.dtype, x.device) == ((5, 64), np.float32, GPU)
    assert_same(x.numpy(), expected)
    assert_same(np.from_dlpack(x, device="cpu"), expected)
    assert_same(load(LAYER).run({"x": x})["y"], layer(expected))


class Foreign:
    """Another library's tensor on the device."""

    def __init__(self, array):
        self.tensor = ridgeline.DeviceTensor(array, GPU)

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


@pytest.mark.parametrize("device", [GPU, "cpu"])
def test_dlpack_in_and_out(device):
    net, x, y = load(LAYER, device=device), random(5, 64), Foreign(random(5, 64, seed=1))
    assert y.__dlpack_device__() == (4 if GPU == "opencl" else 2, 0)
    for scale in (1, 2, 3):
        assert net.run({"x": Foreign(x * scale)}, out={"y": y})["y"] is y
        assert_same(y.tensor.numpy(), layer(x * scale))


def test_a_result_can_overwrite_its_input():
    x = random(5, 64)
    both = ridgeline.DeviceTensor(x, GPU)
    load(LAYER, device=GPU).run({"x": both}, out={"y": both})
    assert_same(both.numpy(), layer(x))


def test_copies_larger_than_the_staging():
    x = np.arange(5_000_001, dtype=np.int32)
    np.testing.assert_array_equal(ridgeline.DeviceTensor(x[::-1], GPU).numpy(), x[::-1])


def test_threads_share_a_model():
    net = load(LAYER, device=GPU)

    def work(seed):
        x = random(1 + seed % 3, 64, seed=seed)
        assert_same(net.run({"x": x})["y"], layer(x))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))


def test_runs_reuse_their_memory():
    net, feeds = load(LAYER, device=GPU), {"x": random(7, 64)}
    net.run(feeds)
    before = ridgeline.memory_statistics(GPU)
    for _ in range(5):
        net.run(feeds)
    after = ridgeline.memory_statistics(GPU)
    assert (after.allocations, after.used_bytes) == (before.allocations, before.used_bytes)
    del net
    ridgeline.release_memory(GPU)
    after = ridgeline.memory_statistics(GPU)
    assert after.cached_bytes == 0
    assert after.used_bytes < before.used_bytes


def test_the_profile_has_the_devices_steps():
    profile = load(LAYER, device=GPU).profile({"x": random(64, 64)}, seconds=0).to_dict()
    (product,) = [step for step in profile["steps"] if step["op"] == "matmul"]
    assert product["device"] == GPU
    assert {"upload", "download"} <= {step["kernel"] for step in profile["steps"]}
    assert min(product["ms"], profile["transfer_ms"]) > 0


def test_a_forked_process_gets_an_error():
    script = f"""if True:
        import os, ridgeline, numpy
        kept = ridgeline.DeviceTensor(numpy.ones(3), "{GPU}")
        if os.fork() == 0:
            try:
                kept.numpy()
            except ridgeline.UnsupportedError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        print(kept.numpy())"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)
    assert output.endswith("forked; spawn it instead\n[1. 1. 1.]\n")


def test_programs_are_cached_on_disk_and_a_damaged_one_is_rebuilt(tmp_path):
    cache = tmp_path / "cache"
    command = [PROGRAM, "bench", save(LAYER, tmp_path), "--runs", "1", "--device", GPU]

    def files_after_a_run():
        environment = os.environ | {"RIDGELINE_CACHE_DIR": str(cache)}
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return {path: (path.stat().st_ino, path.stat().st_size) for path in cache.glob("*.bin")}

    first = files_after_a_run()
    assert first
    assert files_after_a_run() == first
    for path in first:
        path.write_bytes(path.read_bytes()[:100])
    assert all(size > 100 for _, size in files_after_a_run().values())
