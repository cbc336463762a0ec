"""What a right result is, for the benchmark and the full tests alike."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

MINIMUM_SNR = 80.0
MINIMUM_I16_SNR = 50.0
HEAVY_OPS = frozenset({"matmul", "conv", "transposed_conv", "attention", "softmax", "norm", "pool"})


def energies(expected: NDArray[Any], actual: NDArray[Any], logits: bool) -> tuple[float, float]:
    """Sums of squares of signal and noise, which is infinite for a wrong shape or a NaN.

    Logits are centred over their classes (axis 1 of an image, else the last axis): softmax
    ignores a common offset, and a large one would pass for signal.
    """
    if expected.shape != actual.shape:
        return 0, np.inf
    signal = expected.astype(np.float64)
    noise = actual - signal
    if not np.isfinite(noise).all():
        return 0, np.inf
    if logits:
        # The noise keeps its offset, so that logits shifted by a wrong constant still fail.
        signal -= signal.mean(axis=1 if signal.ndim == 4 else -1, keepdims=True)
    return float(np.square(signal).sum()), float(np.square(noise).sum())


def decibels(signal: float, noise: float) -> float:
    if noise == 0:
        return np.inf
    return float(10 * np.log10(signal / noise)) if signal / noise > 0 else -np.inf


def snr(expected: NDArray[Any], actual: NDArray[Any], logits: bool = False) -> float:
    """Signal-to-noise ratio in dB, or minus infinity for a wrong shape or a value not finite."""
    return decibels(*energies(expected, actual, logits))


def heavy_fallbacks(placement: Iterable[Any]) -> list[str]:
    """Describe the heavy steps of `Inferencer.placement()` that run on the plain kernels."""
    return [
        f"{step.op} ({', '.join(step.nodes)})"
        for step in placement
        if step.op in HEAVY_OPS and step.device == "reference"
    ]
