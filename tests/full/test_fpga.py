"""FPGA designs with XRT and with PyTorch."""

import subprocess

import numpy as np
import pytest
import torch
from torch import nn

import ridgeline
from fpga import Design, make
from small_networks import quantized, residual_cnn


def test_the_host_program_builds_against_xrt(tmp_path):
    design = Design(quantized(residual_cnn(), tmp_path, bits=8)[0], tmp_path)
    make(design.folder, "host", flags="-Wall -Werror")
    process = subprocess.run([design.folder / "run"], capture_output=True, text=True)
    assert (process.returncode, process.stderr[:10]) == (2, "usage: run")


@torch.no_grad()
def test_torch_compile_runs_on_the_design(tmp_path):
    torch.manual_seed(0)
    torch.compiler.reset()
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    model, x = nn.Sequential(*layers, nn.Linear(200, 10)).eval(), torch.randn(4, 3, 12, 12)
    source, bundle = tmp_path / "model.onnx", tmp_path / "model.ridge"
    axes = {"x": {0: "batch"}}
    torch.onnx.export(model, x, source, input_names=["x"], dynamic_axes=axes, dynamo=False)
    ridgeline.quantize(source, [{"x": x.numpy()}], 8, bundle)
    options = {"device": Design(bundle, tmp_path).plugin()}
    on_design = torch.compile(model, backend="ridgeline", options=options)
    (expected,) = ridgeline.Inferencer(bundle).run({"x": x.numpy()}).values()
    np.testing.assert_array_equal(on_design(x).numpy(), expected)
    assert not np.array_equal(model(x).numpy(), expected)
    np.testing.assert_array_equal(on_design(x[:3]).numpy(), expected[:3])
    with pytest.raises(ridgeline.Error, match="far from PyTorch's"):
        torch.compile(lambda x: model(x).softmax(1), backend="ridgeline", options=options)(x)
    model[0].weight.mul_(2)
    with pytest.raises(ridgeline.Error, match="other weights"):
        on_design(x)
