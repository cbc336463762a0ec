"""Runs small models in precision "i16", for the tests of its kernels."""

import numpy as np
import pytest

import ridgeline
from graphs import load


@pytest.fixture(autouse=True, params=["avx512", "avx2"])
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("RIDGELINE_SIMD", request.param)
    try:
        ridgeline.devices()
    except ridgeline.UnsupportedError:
        pytest.skip(f"this processor has no {request.param}")


def load_i16(model, threads=1):
    """Fails unless a kernel runs in fixed point."""
    net = load(model, precision="i16", threads=threads, strict=True)
    kernels = [step.kernel for step in net.placement()]
    assert any("i16" in kernel for kernel in kernels), kernels
    return net


def exact(model, feeds):
    return load(model, device="reference", optimize=False).run(feeds)["y"]


def worst_snr(actual, expected, axis):
    """The lowest SNR in decibels of the slices that run along `axis`."""
    expected = expected.astype(np.float64)
    noise = np.sqrt(np.square(actual - expected).sum(axis))
    return 20 * np.log10((np.sqrt(np.square(expected).sum(axis)) / (noise + 1e-300)).min())
