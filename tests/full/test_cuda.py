"""The cuda and cudnn devices, on the simulator in tests/cuda_simulator and the real NVRTC."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from built import BUILD

ROOT = Path(__file__).parents[2]
PROGRAM = BUILD / "ridgeline"


@pytest.fixture
def simulate(tmp_path):
    """Runs a command that must succeed. Returns its output, and the calls that it made."""
    counts = tmp_path / "counts"
    # Without the toolkit, NVRTC is the one that PyTorch brings.
    folders = [BUILD / "tests/cuda_simulator", *Path(sys.prefix).glob("lib/*/*/nvidia/cu13/lib")]

    def run(*command, architecture=90, **variables):
        counts.write_text("")
        variables |= {
            "LD_LIBRARY_PATH": ":".join(map(str, folders)),
            "RIDGELINE_CACHE_DIR": str(BUILD / "simulator-cache"),
            "SIMULATOR_ARCHITECTURE": str(architecture),
            "SIMULATOR_COUNTS": str(counts),
        }
        process = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, cwd=ROOT
        )
        assert process.returncode == 0, process.stdout + process.stderr
        calls = Counter()
        for name, count in map(str.split, counts.read_text().splitlines()):
            calls[name] += int(count)
        return process.stdout, calls

    return run


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize("device", ["cuda", "cudnn"])
def test_the_table_of_cases(device, architecture, simulate):
    _, calls = simulate(PROGRAM, "verify", "--device", device, architecture=architecture)
    assert min(calls["module"], calls["graph"], calls["matmul"]) > 0
    assert (calls["convolution"] > 0) == (device == "cudnn")


@pytest.mark.parametrize("architecture", [80, 90])
def test_all_that_holds_of_opencl(architecture, simulate):
    command = sys.executable, "-m", "pytest", "-q", "tests/python/test_gpu_devices.py"
    output, calls = simulate(*command, architecture=architecture, TEST_GPUS="cuda cudnn")
    assert calls["convolution"] > 0, output


SNR_BY_PRECISION = """
import sys
sys.path.insert(0, "tests/python")
from bench.accuracy import snr
from graphs import Constant, build_op, load, random
for op, w in (("MatMul", random(8, 8)), ("Conv", random(4, 3, 3, 3))):
    model, feeds = build_op(op, random(2, 3, 8, 8), Constant(w))
    expected = load(model).run(feeds)["y0"]
    for precision in ("f32", "tf32", "f16"):
        print(snr(expected, load(model, device="cudnn", precision=precision).run(feeds)["y0"]))
"""


def test_tensor_cores_round_only_when_asked(simulate):
    decibels = list(map(float, simulate(sys.executable, "-c", SNR_BY_PRECISION)[0].split()))
    assert [value > 120 for value in decibels] == [True, False, False] * 2
    assert min(decibels) > 60


@pytest.mark.parametrize("architecture", [80, 90])
def test_the_kernels_of_peak(architecture, simulate):
    command = PROGRAM, "peak", "--device", "cuda", "--seconds", "0.01"
    assert "wavefronts of 32" in simulate(*command, architecture=architecture)[0]


def test_it_is_called_unverified(simulate):
    lines = simulate(PROGRAM, "devices")[0].splitlines()
    assert ["unverified" in line for line in lines if line.startswith("cud")] == [True, True]


def test_gpu_check_runs_from_its_files():
    """On OpenCL, beside PyTorch on the CPU."""
    subprocess.run(["make", f"BUILD={BUILD}", "-o", "all", "gpu-files"], cwd=ROOT, check=True)
    options = "--devices opencl --precisions f32 --torch-device cpu --models resnet18 --batches 1"
    command = ["make", f"BUILD={BUILD}", f"PYTHON={sys.executable}", "gpu-check"]
    output = subprocess.check_output([*command, f"ARGS={options} --runs 2"], cwd=ROOT, text=True)
    assert "resnet18 at batch 1: right" in output
    assert "x eager" in output
