"""`inspect --build-config`, and the static runner that CMake makes from its file."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import command
import ridgeline
from graphs import assert_same, build, random
from test_quantizer import FASHION_MODEL

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    config = folder / "demo.cmake"
    config.write_text(command.succeed("inspect", "--build-config", FASHION_MODEL).stdout)
    for step in (
        ["cmake", "-S", ROOT, "-B", ".", "-G", "Ninja", "-DRIDGELINE_BUILD_CONFIG=demo.cmake"],
        ["cmake", "--build", ".", "--parallel", "2"],
        ["strip", "runner"],
    ):
        subprocess.run(step, cwd=folder, check=True)
    return folder / "runner"


def test_the_runner_is_small_static_and_right(runner, tmp_path):
    assert runner.stat().st_size < 1_500_000
    assert "INTERP" not in subprocess.check_output(["readelf", "-l", runner], text=True)
    for batch in (1, 50):
        images = random(batch, 1, 28, 28)
        np.save(tmp_path / "x.npy", images)
        subprocess.run([runner, FASHION_MODEL, "x.npy", "y.npy"], cwd=tmp_path, check=True)
        expected = ridgeline.Inferencer(FASHION_MODEL).run({"image": images})["logits"]
        assert_same(np.load(tmp_path / "y.npy"), expected)


@pytest.mark.parametrize(
    ("nodes", "dtype", "missing"),
    [
        ("h = Tanh(x)  y = Softmax(h)", np.float32, "operator Softmax (opset 21), Tanh"),
        ("y = Relu(x)", np.float64, "type float64"),
        ("y = Conv<group=2>(x, w)", np.float32, "kernel depthwise_conv"),
    ],
)
def test_another_model_is_told_what_is_missing(runner, nodes, dtype, missing, tmp_path):
    model = build(nodes, {"x": random(1, 2, 5, dtype=dtype)}, constants={"w": random(2, 1, 3)})
    process = subprocess.run(
        [runner, command.save(model, tmp_path)], capture_output=True, text=True
    )
    assert process.returncode == 1
    assert f"this small build lacks the {missing}" in process.stderr
