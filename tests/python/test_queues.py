"""The queue device from Python. tests/cpp/queue_test.cc has its threads and its states."""

import errno
import gc
import os
import re
import subprocess
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest

import ridgeline
from built import TOY
from command import save
from graphs import assert_same, build, load, random
from queues import open_device, run_all, start
from ridgeline import Request
from small_networks import INTEGER_NETWORKS, quantized

ROWS = {"x": (np.float32, ["n", 4])}
W = random(4, 4)
PRODUCT = build("y = MatMul(x, w)", ROWS, constants={"w": W})


def wide(columns, scale=1.0):
    """With 1 KiB of weights for each column."""
    constants = {"w": np.full((256, columns), scale, np.float32)}
    return build("y = MatMul(x, w)", {"x": random(1, 256)}, constants=constants)


@pytest.mark.parametrize(
    "chain", ["cpu", "reference", "opencl", "onednn", f"fw_path={TOY}"], ids=lambda c: c[:9]
)
def test_every_device_serves(chain):
    device = open_device(chain)
    model = start(device, PRODUCT)
    feeds = [{"x": random(rows, 4)} for rows in (1, 3, 0, 100, 2)]
    for request in run_all(device, model, feeds):
        assert_same(request.outputs["y"], request.feeds["x"] @ W)
    device.self_test()
    assert device.info().chain == chain.removeprefix("fw_path=")


BAD_OPTIONS = """speed=11 max_qps=0 max_qps=x hw_queue_lock=2 ocm_alloc_mode=best ocm_page_size=3000
    ocm_tiles=65 ocm_tile_size=20000 ocm_tile_size=1T log_level=loud log_level.disk=info poll_us=-1
    fw_path="""


@pytest.mark.parametrize("option", BAD_OPTIONS.split())
def test_a_bad_option_is_named(option):
    with pytest.raises(ridgeline.InvalidError, match=f"'{option.partition('=')[0]}'"):
        ridgeline.QueueDevice(f"cpu,{option}")


def test_a_bad_request_fails_alone_and_keeps_its_place():
    device, table = open_device(), random(5, 3)
    model = start(
        device, build("y = Gather(t, i)", {"i": (np.int64, ["n"])}, constants={"t": table})
    )
    feeds = [
        {"i": np.int64([1])},
        {"i": np.int64([9])},
        {"i": np.int32([1])},
        {},
        {"i": np.int64([2, 0])},
    ]
    requests = [Request(model, feed) for feed in feeds] + [
        Request(7, {}),
        Request(model, feeds[0], timeout=0),
    ]
    assert device.enqueue_burst(0, requests) == 7
    with pytest.raises(ridgeline.BusyError):
        device.enqueue_burst(0, requests[:1])
    device.stop()
    with pytest.raises(ridgeline.BusyError, match="7 requests to dequeue"):
        device.close()
    assert device.dequeue_burst(0) == requests
    assert [r.status for r in requests] == [
        0,
        *[-errno.EINVAL] * 3,
        0,
        -errno.EINVAL,
        -errno.ETIMEDOUT,
    ]
    causes = ["", "out of range", "int64", "'i'", "", "no model 7", "deadline"]
    assert all(cause in request.error for cause, request in zip(causes, requests, strict=True))
    assert_same(requests[4].outputs["y"], table[[2, 0]])
    assert device.statistics() == (7, 7, 0, 5)
    device.reset_statistics()
    assert device.statistics() == (0, 0, 0, 0)
    device.close()


def test_results_outlive_later_requests_and_the_device():
    device = open_device()
    model = start(device, PRODUCT)
    bursts = [[{"x": random(1, 4, seed=50 * i + j)} for j in range(50)] for i in range(4)]
    kept = [
        (r.feeds["x"], r.outputs["y"]) for feeds in bursts for r in run_all(device, model, feeds)
    ]
    del device
    for x, y in kept:
        assert_same(y, x @ W)


def test_shapes_that_depend_on_the_data():
    device = open_device()
    model = start(device, build("a = Relu(x)  b = NonZero(a)  y = Neg(b)", ROWS))
    for request in run_all(device, model, [{"x": random(n, 4)} for n in (1, 5)]):
        assert_same(request.outputs["y"], -np.array(np.nonzero(request.feeds["x"] > 0)))
    assert device.extended_statistics()["Model-0-Spills"] == 0


def test_weights_are_updated_while_stopped():
    device = open_device()
    model, feeds = start(device, wide(16)), [{"x": np.ones((1, 256), np.float32)}]
    with pytest.raises(ridgeline.BusyError):
        device.update_model(model, wide(16, 2).SerializeToString())
    device.stop_model(model)
    assert run_all(device, model, feeds)[0].status == -errno.EBUSY
    device.update_model(model, wide(16, 2).SerializeToString())
    with pytest.raises(ridgeline.InvalidError, match="inputs or outputs"):
        device.update_model(model, PRODUCT.SerializeToString())
    device.start_model(model)
    assert run_all(device, model, feeds)[0].outputs["y"][0, 0] == 512


def test_a_waiting_request_never_reaches_the_next_model_of_its_id():
    device = open_device()
    spin = 'y = Loop(n, "", x) <body = g (int64 i, bool c, float[1] a) => (c, b) { b = Sin(a) }>'
    slow = start(device, build(spin, {"n": np.array(1)}, constants={"x": np.float32([1])}))
    old = device.load_model(PRODUCT.SerializeToString())
    requests = [Request(slow, {"n": np.array(500_000)}), Request(old, {"x": random(1, 4)})]
    device.enqueue_burst(0, requests)
    device.unload_model(old)
    assert start(device, build("y = Neg(x)", ROWS)) == old
    device.stop()
    assert [request.status for request in device.dequeue_burst(0)] == [0, -errno.EBUSY]


def test_running_out_of_memory_is_no_mistake():
    device = open_device()
    model = start(device, build("y = ConstantOfShape(s)", {"s": np.int64([1])}))
    assert run_all(device, model, [{"s": np.int64([2**45])}])[0].status == -errno.ENOMEM


def test_a_request_in_a_cycle_is_collected():
    class Job:
        pass

    job = Job()
    job.request, alive = Request(0, {}, user=job), weakref.ref(job)
    del job
    gc.collect()
    assert alive() is None


def places(device):
    """{model: (first and last page of weights, and of scratch)}."""
    found = re.findall(
        r"model (\d+) has weights on pages (\d+)-(\d+) and scratch on (\d+)-(\d+)", device.dump()
    )
    return {int(model): tuple(map(int, pages)) for model, *pages in found}


def test_a_small_chip_fills_up_and_shares_its_scratch():
    device = open_device("ocm_tiles=2,ocm_tile_size=1MiB")
    first, second = (start(device, wide(256), scratch_bytes=kib << 10) for kib in (64, 160))
    assert places(device) == {first: (0, 15, 60, 63), second: (16, 31, 54, 63)}
    assert device.info().used_pages == 42
    assert f"tile 0  {'0' * 16}{'1' * 16}{'.' * 22}{'~' * 10}\n" in device.dump()
    large = device.load_model(wide(1536).SerializeToString(), scratch_bytes=1)
    with pytest.raises(ridgeline.NoRoomError, match="ocm_tile_size"):
        device.start_model(large)
    device.stop_model(first)
    device.stop_model(second)
    assert device.info().used_pages == 0
    device.start_model(large)
    assert places(device) == {large: (0, 95, 127, 127)}
    assert "heap" not in device.dump()
    assert (
        run_all(device, large, [{"x": np.ones((1, 256), np.float32)}])[0].outputs["y"].min() == 256
    )


@pytest.mark.parametrize(("mode", "pages"), [("lowest", [0, 16, 0]), ("largest", [0, 256, 512])])
def test_allocation_modes(mode, pages):
    device = open_device(f"ocm_tiles=4,ocm_tile_size=1M,ocm_page_size=4096,ocm_alloc_mode={mode}")
    for model, page in enumerate(pages):
        if model == 2:
            device.stop_model(0)
        start(device, wide(64), scratch_bytes=1)
        assert places(device)[model][0] == page


@pytest.mark.parametrize("seed", range(5))
def test_models_that_come_and_go_never_overwrite_each_other(seed):
    generator = np.random.default_rng(seed)
    device = open_device(
        f"ocm_tiles=4,ocm_tile_size=256K,ocm_alloc_mode={('lowest', 'largest')[seed % 2]}"
    )
    for model in range(8):
        file = wide(16 * int(generator.integers(1, 16)), model + 1).SerializeToString()
        device.load_model(file, scratch_bytes=int(generator.integers(8, 400)) << 10)
    for model in generator.integers(8, size=40).tolist():
        try:
            (device.stop_model if device.model_info(model).started else device.start_model)(model)
        except ridgeline.NoRoomError:
            continue
        for running in places(device):
            for request in run_all(device, running, [{"x": np.ones((1, 256), np.float32)}] * 20):
                assert np.all(request.outputs["y"] == 256 * (running + 1))


def test_a_request_beyond_its_scratch_still_runs():
    network = INTEGER_NETWORKS["residual_cnn"]()
    device, feeds = open_device(), [network.feed(0, 40)]
    small = start(device, network.model)
    sized = start(device, network.model, shapes={"x": feeds[0]["x"].shape})
    for model in (small, sized):
        assert_same(
            run_all(device, model, feeds)[0].outputs["y"], load(network.model).run(feeds[0])["y"]
        )
    assert [device.extended_statistics()[f"Model-{model}-Spills"] for model in (small, sized)] == [
        1,
        0,
    ]


@pytest.mark.parametrize(("warns", "status"), [(1, 1), (0, -errno.ERANGE)])
def test_values_out_of_range(warns, status, tmp_path):
    network = INTEGER_NETWORKS["residual_cnn"]()
    device, x = open_device(f"enable_dpe_warnings={warns}"), network.feed(0, 1)["x"] / 2
    device.start_model(device.load_model(quantized(network, tmp_path)[0]))
    requests = run_all(device, 0, [{"x": x}, {"x": x * 100}, {"x": x}])
    assert [(r.status, r.error) for r in requests] == [
        (0, ""),
        (status, "input 'x' is saturated"),
        (0, ""),
    ]
    feeds = [{"x": random(1, 4)}, {"x": np.full((1, 4), np.inf, np.float32)}]
    requests = run_all(device, start(device, PRODUCT), feeds)
    assert [(r.status, r.error) for r in requests] == [
        (0, ""),
        (status, "output 'y' is not finite"),
    ]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
def test_quantising_follows_the_models_own_scales(dtype):
    constants = {"s": np.float32(0.1), "t": np.float32(0.2), "z": dtype(9)}
    nodes = "r = DequantizeLinear(x, s, z)  y = QuantizeLinear(r, t, z)"
    device, values = open_device(), random(3, 50) * 10
    model = start(device, build(nodes, {"x": (dtype, ["n", 50])}, constants=constants))
    x = device.quantize_input(model, "x", values)
    by_onnx = load(build("y = QuantizeLinear(v, s, z)", {"v": values}, constants=constants))
    assert_same(x, by_onnx.run({"v": values})["y"])
    y = run_all(device, model, [{"x": x}])[0].outputs["y"]
    assert_same(device.dequantize_output(model, "y", y), (np.float32(y) - 9) * np.float32(0.2))


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8", "f2", ml_dtypes.bfloat16])
def test_other_types_are_converted(dtype):
    device, values = open_device(), np.abs(random(2, 9)) * 1000
    model = start(device, build("y = Identity(x)", {"x": (dtype, [2, 9])}))
    expected = (np.rint(values) if np.dtype(dtype).kind in "iu" else values).astype(dtype)
    np.testing.assert_array_equal(device.quantize_input(model, "x", values), expected, strict=True)
    assert_same(device.dequantize_output(model, "y", expected), expected.astype(np.float32))


def test_latencies():
    device = open_device()
    model = start(device, PRODUCT, max_batch=1)
    run_all(device, model, [{"x": random(n, 4)} for n in range(1, 200)])
    values = device.extended_statistics()
    assert (values["nb_models_loaded"], values["Model-0-Runs"]) == (1, 199)
    for side in ("HW", "FW"):
        least, median, tail, most, mean = (
            values[f"Model-0-{f}-{side}-Latency-ns"] for f in ("Min", "P50", "P99", "Max", "Avg")
        )
        assert 0 < least <= median <= tail <= most
        assert least <= mean <= most
    device.reset_extended_statistics(["Model-0-Runs"])
    assert device.extended_statistics() == values | {"Model-0-Runs": 0}
    device.reset_extended_statistics()
    assert not any(device.extended_statistics().values())


def test_each_component_has_its_log_level(capfd):
    start(open_device(), PRODUCT)
    assert capfd.readouterr().err == ""
    start(open_device("log_level.model=info"), PRODUCT)
    assert capfd.readouterr().err.splitlines() == [
        f"ridgeline model info: model 0 is {state}" for state in ("loaded", "started")
    ]


def test_sequences_are_refused():
    model = build("y = SequenceConstruct(x)", ROWS)
    with pytest.raises(ridgeline.UnsupportedError, match="sequence"):
        start(open_device(), model)


def test_an_idle_worker_sleeps():
    before = set(os.listdir("/proc/self/task"))
    device = open_device("poll_us=1000")
    (worker,) = set(os.listdir("/proc/self/task")) - before

    def is_asleep():
        assert device.dequeue_burst(0, timeout=0.01) == []
        with open(f"/proc/self/task/{worker}/stat") as stat:
            return stat.read().rpartition(") ")[2][0] == "S"

    assert any(is_asleep() for _ in range(1000))
    assert run_all(device, start(device, PRODUCT), [{"x": random(1, 4)}])[0].status == 0


def test_a_fork_and_an_exit_with_requests_in_flight(tmp_path):
    script = """if True:
        import os, sys, numpy, queues, ridgeline
        device = queues.open_device()
        device.start_model(device.load_model(sys.argv[1]))
        feeds = {"x": numpy.ones((9, 4), "f4")}
        device.enqueue_burst(0, [ridgeline.Request(0, feeds) for _ in range(1000)])
        if os.fork() == 0:
            try:
                device.stop()
            except ridgeline.UnsupportedError:
                sys.exit(3)
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))"""
    command = [sys.executable, "-c", script, save(PRODUCT, tmp_path)]
    assert subprocess.run(command, cwd=os.path.dirname(__file__), timeout=60).returncode == 3
