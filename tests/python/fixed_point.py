"""Runs small models in precision "i16", for the tests of its kernels."""

import numpy as np
import pytest

from graphs import load
from instruction_sets import select_or_skip


@pytest.fixture(autouse=True, params=["avx512", "avx2"])
def instruction_set(request, monkeypatch):
    select_or_skip(request.param, monkeypatch)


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
