"""Choosing the cpu device's instruction set in a test."""

import pytest

import ridgeline
from graphs import build, random

INSTRUCTION_SETS = ("avx512", "avx2", "neon", "baseline")
_IDENTITY = build("y = Identity(x)", {"x": random(1)}).SerializeToString()


def _select(name, monkeypatch):
    monkeypatch.setenv("RIDGELINE_SIMD", name)
    try:
        ridgeline.Inferencer(_IDENTITY)
    except ridgeline.UnsupportedError:
        return False
    return True


def select_or_skip(name, monkeypatch):
    if not _select(name, monkeypatch):
        pytest.skip(f"this processor has no {name}")


def available_instruction_sets(monkeypatch):
    """Selects each in turn."""
    yield from (name for name in INSTRUCTION_SETS if _select(name, monkeypatch))
    monkeypatch.delenv("RIDGELINE_SIMD")
