"""Devices from outside the tree, and the allocator that they share with the GPUs."""

import os
import subprocess
import sys

import numpy as np
import pytest

import ridgeline
from built import FAULTY, FUTURE, MEMORY_ONLY, TOY
from command import save, succeed
from graphs import assert_same, build, load, random, run_onnx_runtime
from small_networks import INTEGER_NETWORKS

FEEDS = {"x": random(3, 4)}
WEIGHTS = {"w": random(4, 4), "v": random(4, 5)}
MIXED = build(
    "a = MatMul(x, w)  b = Relu(a)  c = Tanh(b)  y = MatMul(c, v)",
    FEEDS,
    constants=WEIGHTS,
    dynamic=True,
)


def test_the_example_takes_runs_of_nodes():
    net = load(MIXED, device=TOY)
    steps = [(step.device, len(step.nodes), step.reason) for step in net.placement()]
    assert steps == [("toy", 2, ""), ("cpu", 1, "it has only MatMul and Relu"), ("toy", 1, "")]
    for rows in (3, 0, 17):
        feeds = {"x": random(rows, 4)}
        assert_same(net.run(feeds)["y"], run_onnx_runtime(MIXED, feeds)["y"])
    assert_same(net.run(FEEDS, outputs=["a"])["a"], FEEDS["x"] @ WEIGHTS["w"])
    with pytest.raises(ridgeline.UnsupportedError, match=r"Tanh.*only MatMul and Relu.*strict"):
        load(MIXED, device=TOY, strict=True)


def test_a_lone_relu_is_not_worth_the_copies():
    steps = load(build("a = Tanh(x)  b = Relu(a)  y = Tanh(b)", FEEDS), device=TOY).placement()
    assert {step.device for step in steps} == {"cpu"}


def test_results_can_stay_in_a_plugins_memory():
    x = ridgeline.DeviceTensor(FEEDS["x"], TOY)
    y = load(MIXED, device=TOY).run({"x": x}, on_device=True)["y"]
    assert y.device == "toy"
    assert_same(y.numpy(), run_onnx_runtime(MIXED, FEEDS)["y"])


@pytest.mark.parametrize("plugin", [TOY, MEMORY_ONLY], ids=["toy", "memory"])
def test_the_table_of_cases(plugin):
    assert succeed("verify", "--device", plugin).stdout.endswith(" passed, 0 failed\n")


@pytest.mark.parametrize("name", INTEGER_NETWORKS)
def test_memory_alone_runs_every_model(name):
    network = INTEGER_NETWORKS[name]()
    net, feeds = load(network.model, device=MEMORY_ONLY), network.feed(0, 2)
    on_device = {name: ridgeline.DeviceTensor(x, MEMORY_ONLY) for name, x in feeds.items()}
    assert_same(net.run(on_device)["y"], run_onnx_runtime(network.model, feeds)["y"])
    assert "no kernels" in next(step.reason for step in net.placement() if step.device == "cpu")


def test_the_cache_is_released_when_memory_runs_out():
    device = f"{MEMORY_ONLY}(fail=nothing)"

    def kibibytes(count):
        return ridgeline.DeviceTensor(np.ones(count << 10, np.uint8), device)

    kibibytes(512)
    kibibytes(512)
    assert ridgeline.memory_statistics(device) == (0, 512 << 10, 512 << 10, 1, 1)
    kept = kibibytes(768)
    assert ridgeline.memory_statistics(device) == (768 << 10, 768 << 10, 0, 2, 1)
    with pytest.raises(ridgeline.InvalidError, match="out of memory"):
        kibibytes(512)
    assert kept.numpy().all()


@pytest.mark.parametrize(
    ("device", "message"),
    [
        (FUTURE, "ABI version 999, and this Ridgeline has version 1"),
        (__file__, "test_plugins.py"),
        ("./nothing.so", "no such file"),
        (ridgeline._core.__file__, "does not export RidgelineGetPlugin"),
        (f"{TOY}:1", "only one toy"),
        (FAULTY, "left out a result"),
        *((f"{FAULTY}(fail={call})", "fuse") for call in ("open", "compile", "upload", "run")),
        (f"{FAULTY}(fail=download)", "fuse"),
        (f"{FAULTY}(fail=type)", "int64"),
        (f"{FAULTY}(fail=rank)", r"\[3\]"),
        (f"{FAULTY}(fail=size)", "out of memory"),
        (f"{FAULTY}(fail=sign)", "-3"),
        (f"{FAULTY}(fail=index)", "no output 5"),
    ],
    ids=lambda text: text.rpartition("/")[2],
)
def test_a_broken_plugin_is_an_error_and_no_more(device, message):
    model = build("y = Relu(x)", FEEDS)
    for _ in range(2):
        with pytest.raises(ridgeline.Error, match=message):
            load(model, device=device).run(FEEDS)
    assert_same(load(model, device=TOY).run(FEEDS)["y"], np.maximum(FEEDS["x"], 0))


def test_a_plugin_can_be_named_in_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("RIDGELINE_DEVICE_LIBRARIES", f"mine={TOY}")
    assert "mine" in succeed("inspect", save(MIXED, tmp_path), "--device", "mine").stdout
    assert "as an example" in succeed("devices").stdout.splitlines()[-1]


def test_entry_points(tmp_path):
    (tmp_path / "vendor.py").write_text(f"LIBRARY = {TOY!r}")
    record = tmp_path / "vendor-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: vendor\nVersion: 1\n")
    points = "[ridgeline.devices]\nchip = vendor:LIBRARY\nbroken = vendor:NOTHING\n"
    (record / "entry_points.txt").write_text(points)
    environment = os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{tmp_path}"}
    model = save(MIXED, tmp_path)

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)

    script = f"""if True:
        import ridgeline
        print(ridgeline.Inferencer("{model}", "chip").placement()[0].device)
        print(ridgeline.devices()[-1].name, ridgeline.devices(missing=True)[-1].missing)"""
    assert python("-c", script).startswith("chip\nchip the entry point of device 'broken' failed")
    assert "chip" in python("-m", "ridgeline", "inspect", model, "--device", "chip")
