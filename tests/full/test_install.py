"""Ridgeline as users install it: as a wheel, a .deb, a CMake package and through pkg-config."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import ridgeline
from built import BUILD

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "examples/fashion_mnist/model.onnx"

PYTHON_USER = """
import sys, numpy, ridgeline
assert ridgeline.__file__.startswith(sys.prefix)
net = ridgeline.Inferencer(sys.argv[1])
print(net.run({"image": numpy.zeros((2, 1, 28, 28), "float32")})["logits"].shape)
"""

TORCH_USER = """
import torch
print(torch.ones(2, device="ridge").sum().item())
"""

CMAKE_USER = """
cmake_minimum_required(VERSION 3.22)
project(user CXX)
find_package(ridgeline 0.1 REQUIRED)
add_executable(user user.cc)
target_link_libraries(user PRIVATE ridgeline::${KIND})
"""

CXX_USER = """
#include <ridgeline/inferencer.h>
#include <iostream>
int main(int, char** argv) {
  const auto net = ridgeline::Inferencer::Builder().WithModel(argv[1]).Build();
  const auto image = ridgeline::Tensor::From({1, 1, 28, 28}, std::vector<float>(784));
  std::cout << ridgeline::ToString(net.Run({{"image", image}}).Get("logits").shape());
  try {
    net.Run({});
  } catch (const ridgeline::InvalidError&) {
    std::cout << " caught";
  }
}
"""


def output_of(*command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def test_the_wheel_brings_the_package_the_command_and_their_libraries(tmp_path):
    output_of("make", "-C", ROOT, "wheel", f"DIST={tmp_path}/dist")
    output_of(sys.executable, "-m", "venv", tmp_path)
    python, command = tmp_path / "bin/python", tmp_path / "bin/ridgeline"
    output_of(python, "-m", "pip", "install", *tmp_path.glob("dist/*.whl"))
    for binary in ("_core*.so", "bin/ridgeline"):
        libraries = output_of("ldd", *tmp_path.glob(f"lib/*/site-packages/ridgeline/{binary}"))
        outside = {
            line.split(".")[0].strip()
            for line in libraries.splitlines()
            if "=>" in line and str(tmp_path) not in line
        }
        assert outside <= {"libc", "libm", "libstdc++", "libgcc_s", "libz"}
    assert output_of(python, "-c", PYTHON_USER, MODEL) == "(2, 10)\n"
    assert json.loads(output_of(command, "bench", MODEL, "--runs", "3", "--json"))["runs"] == 3
    devices = json.loads(output_of(command, "devices", "--json"))["devices"]
    assert {"opencl", "onednn"} <= {device["name"] for device in devices if not device["missing"]}
    for name in ("libOpenCL.so.1", "libcuda.so.1", "libdnnl.so.2"):
        (tmp_path / name).touch()  # The loader stops at these, as if the libraries were missing.
    bench = command, "bench", MODEL, "--runs", "3", "--device", "cuda,opencl,onednn,ort,cpu"
    output_of("env", f"LD_LIBRARY_PATH={tmp_path}", *bench)
    (record,) = tmp_path.glob(f"lib/*/site-packages/ridgeline-{ridgeline.__version__}.*/RECORD")
    assert all(name in record.read_text() for name in ("py.typed", "_core.pyi"))
    # PyTorch finds the installed device, whose adapter compiles from the installed sources.
    (record.parents[1] / "frameworks.pth").write_text(sysconfig.get_path("purelib"))
    assert output_of(python, "-c", TORCH_USER) == "2.0\n"


def test_the_deb_serves_c_and_cxx_through_pkg_config(tmp_path):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("*.deb")
    assert "libsodium" in output_of("dpkg-deb", "--field", package, "Depends")
    output_of("dpkg-deb", "--extract", package, tmp_path / "root")
    (description,) = (tmp_path / "root").rglob("ridgeline.pc")
    flags = output_of("pkg-config", "--cflags", "--libs", description).split()
    program = tmp_path / "user"
    flags += [
        "-pedantic-errors",
        "-Wall",
        "-Werror",
        f"-Wl,-rpath,{description.parents[1]}",
        "-o",
        program,
    ]
    assert "logits" in output_of(tmp_path / "root/usr/bin/ridgeline", "inspect", MODEL)
    (tmp_path / "user.cc").write_text(CXX_USER)
    output_of("c++", "-std=c++20", tmp_path / "user.cc", *flags)
    assert output_of(program, MODEL) == "[1, 10] caught"
    output_of("cc", "-std=c99", ROOT / "examples/queue/burst.c", *flags)
    output = output_of(program, MODEL)
    assert output.count("status 0, 40 bytes") == 8
    assert "tile 7" in output


def test_the_example_plugin_builds_against_the_installed_package(tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    source = shutil.copytree(ROOT / "examples/plugin", tmp_path / "source")
    output_of("cmake", "-S", source, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", build)
    plugin = build / "libtoy_device.so"
    assert "ridgeline" not in output_of("ldd", plugin)
    output = output_of(prefix / "bin/ridgeline", "verify", "--device", plugin)
    assert output.endswith(" passed, 0 failed\n")
    header = prefix / "include/ridgeline/plugin.h"
    output_of("cc", "-std=c99", "-pedantic-errors", "-fsyntax-only", "-x", "c", header)


@pytest.mark.parametrize("kind", ["static", "shared"])
def test_cmake_finds_the_installed_library(kind, tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_USER)
    (tmp_path / "user.cc").write_text(CXX_USER)
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DKIND={kind}"]
    output_of("cmake", "-S", tmp_path, "-B", build, "-G", "Ninja", *settings)
    output_of("cmake", "--build", build)
    assert output_of(build / "user", MODEL) == "[1, 10] caught"
    assert ridgeline.__version__ in output_of(prefix / "bin/ridgeline", "--version")


def test_a_c_project_finds_the_shared_library(tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    shutil.copy(ROOT / "examples/queue/burst.c", tmp_path / "user.c")
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_USER.replace("CXX", "C").replace(".cc", ".c"))
    output_of(
        "cmake",
        "-S",
        tmp_path,
        "-B",
        build,
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DKIND=shared",
    )
    output_of("cmake", "--build", build)
    assert "status 0" in output_of(build / "user", MODEL)


def test_a_missing_dependency_is_named_with_its_package(tmp_path):
    hidden = "-DCMAKE_IGNORE_PATH=/usr/include;/include"
    process = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", hidden], capture_output=True, text=True
    )
    assert "sudo apt-get install libfmt-dev" in " ".join(process.stderr.split())


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it emulates an older x86")
@pytest.mark.parametrize("processor", ["qemu64", "Nehalem"])
def test_a_processor_without_avx(processor):
    emulated = "qemu-x86_64", "-cpu", processor, BUILD / "ridgeline"
    assert "(baseline)" in output_of(*emulated, "devices")
    assert output_of(*emulated, "verify", MODEL.parent / "cases.json").endswith(" 0 failed\n")
