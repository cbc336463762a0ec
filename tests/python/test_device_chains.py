"""Naming devices, doing without them, and the onednn device."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ridgeline
from command import PROGRAM, fail, report, save, succeed
from graphs import assert_same, build, build_op, load, random, run_onnx_runtime
from random_graphs import RandomGraph
from small_networks import INTEGER_NETWORKS

FEEDS = {"x": random(3, 4)}
PRODUCT = build("y = MatMul(x, w)", FEEDS, constants={"w": random(4, 4)})


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        ("abacus,cpu", "unknown device 'abacus'; the devices are"),
        ("SNPE", r"ort\(provider=QNN\)"),
        ("cpu:1", "only index"),
        ("opencl:first", "whole number"),
        ("opencl:99", "opencl:99' is missing"),
        ("cpu(speed=11)", "no option 'speed'"),
        ("cpu(speed)", "KEY=VALUE"),
        ("cpu(", "brackets"),
    ],
)
def test_a_wrong_chain(chain, message):
    with pytest.raises(ridgeline.Error, match=message):
        load(PRODUCT, device=chain)


def test_a_missing_device_gives_way_unless_strict():
    (step,) = load(PRODUCT, device="opencl:99, cpu").placement()
    assert step.device == "cpu"
    assert step.reason.startswith("it is missing")
    with pytest.raises(ridgeline.UnsupportedError, match="missing"):
        load(PRODUCT, device="opencl:99,cpu", strict=True)


def test_reference_can_come_first():
    model = build("h = MatMul(x, w)  y = Softmax(h)", FEEDS, constants={"w": random(4, 4)})
    devices = {step.device for step in load(model, device="reference,cpu").placement()}
    assert devices - {"host"} == {"reference"}


def test_the_other_names(tmp_path):
    model = save(PRODUCT, tmp_path)
    assert "onednn" in succeed("inspect", model, "-t", "MKL").stdout
    assert "QNN" in fail("inspect", model, "-t", "SNPE")


def test_nothing_links_a_vendors_library():
    for program in (PROGRAM, ridgeline._core.__file__):
        linked = subprocess.check_output(["ldd", program], text=True).lower()
        assert "libstdc++" in linked
        assert not [name for name in ("opencl", "libcu", "dnn", "nvrtc", "onnx") if name in linked]


def test_a_machine_without_the_libraries(tmp_path, monkeypatch):
    for name in ("libOpenCL.so.1", "libcuda.so.1", "libdnnl.so.2", "libonnxruntime.so.1"):
        (tmp_path / name).touch()  # The loader stops at these.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    devices = report("devices")["devices"]
    assert [device["name"] for device in devices if not device["missing"]] == ["cpu", "reference"]
    model = save(PRODUCT, tmp_path)
    succeed("bench", model, "--runs", 1, "--device", "cuda,cudnn,opencl,onednn,ort,cpu")
    assert "libdnnl.so.2" in fail("bench", model, "--device", "onednn")


def test_opencl_under_oclgrind(tmp_path, monkeypatch):
    """It logs any race, access out of bounds or misuse of the API."""
    monkeypatch.setenv("OCL_ICD_VENDORS", "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    monkeypatch.setenv("OCLGRIND_DATA_RACES", "1")
    monkeypatch.setenv("OCLGRIND_CHECK_API", "1")
    monkeypatch.setenv("OCLGRIND_LOG", str(tmp_path / "log"))
    succeed("verify", "--device", "opencl")
    assert (tmp_path / "log").read_text() == ""


def test_the_peaks_of_opencl():
    peaks = report("peak", "--device", "opencl", "--seconds", 0.2)
    assert {"f32", "i32", "i16", "i8"} <= peaks["gops"].keys()
    rates = [peaks[f"{kind}_gbps"] for kind in ("global", "local", "upload", "download")]
    sizes = [peaks[name] for name in ("wavefront", "local_bytes", "launch_microseconds")]
    assert min(*peaks["gops"].values(), *rates, *sizes) > 0
    with pytest.raises(ridgeline.InvalidError, match="'cpu' alone"):
        ridgeline.peak(device="opencl", pairs=True)


def test_onednn_passes_the_table_of_cases():
    cases = report("verify", "--device", "onednn")["cases"]
    whole = {case["name"] for case in cases if not case["fallback"]}
    assert {"max pool", "average pool", "depthwise conv"} <= whole


@pytest.mark.parametrize("name", INTEGER_NETWORKS)
def test_networks_on_onednn(name):
    network = INTEGER_NETWORKS[name]()
    net = load(network.model, device="onednn", threads=2)
    heavy = [step for step in net.placement() if step.op in ("conv", "matmul", "norm")]
    assert {step.device for step in heavy} == {"onednn"}
    for batch in (3, 1):
        feeds = network.feed(0, batch)
        assert_same(net.run(feeds)["y"], run_onnx_runtime(network.model, feeds)["y"])


def test_threads_share_a_model_on_onednn():
    network = INTEGER_NETWORKS["residual_cnn"]()
    net, feeds = load(network.model, device="onednn"), [network.feed(seed, 2) for seed in range(60)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(net.run, feeds))
    for feed, result in zip(feeds, results, strict=True):
        assert_same(result["y"], net.run(feed)["y"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_GRAPHS", "40"))))
def test_random_graphs_on_onednn(seed):
    graph = RandomGraph(seed)
    model, feeds = graph.model(), graph.feeds()
    actual = load(model, device="onednn").run(feeds)
    for name, expected in run_onnx_runtime(model, feeds).items():
        assert_same(actual[name], expected, tolerance=2e-4, label=name)


@pytest.mark.parametrize("device", ["onednn", "opencl", "opencl(style=gpu)"])
def test_max_pool_keeps_nan_and_infinity(device):
    x = random(1, 16, 4, 4)
    x[0, 0, 0, 0], x[0, 1, 3, 3], x[0, 2] = np.nan, np.nan, -np.inf
    model, feeds = build_op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    expected = x.reshape(1, 16, 2, 2, 2, 2).max((3, 5))
    assert_same(load(model, device=device, strict=True).run(feeds)["y0"], expected)
