"""The benchmark's models on the other devices, against ONNX Runtime."""

import functools

import pytest

import ridgeline
from bench.accuracy import MINIMUM_SNR, snr
from bench.cache import model_path
from bench.engines import OnnxRuntime
from bench.suite import CASES

CASE = {case.name: case for case in CASES}


@functools.lru_cache(maxsize=1)
def expected_of(name):
    return OnnxRuntime(model_path(CASE[name].model), 2).run(CASE[name].inputs())


@pytest.mark.parametrize("device", ["opencl", "onednn", "ort"])
@pytest.mark.parametrize("name", CASE)
def test_agrees_with_onnxruntime(name, device):
    case = CASE[name]
    net = ridgeline.Inferencer(model_path(case.model), device, strict=device == "opencl")
    (actual,) = net.run(case.inputs()).values()
    assert snr(expected_of(name), actual, case.model.logits) >= MINIMUM_SNR
    steps = net.placement()
    assert {step.device for step in steps if step.op in ("conv", "subgraph")} <= {device}
    assert device in {step.device for step in steps}
    assert device != "ort" or len(steps) == 1
