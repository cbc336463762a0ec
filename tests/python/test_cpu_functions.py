"""The vector loops of the elementwise language, on each instruction set, against NumPy."""

import numpy as np
import pytest

from graphs import assert_same, build_op, load, random
from test_cpu_kernels import instruction_set  # noqa: F401

EDGES = np.float32([0, 0.5, 1, 2, 3, 10, 88.7, 89.4, 89.5, 2**24, 2**31, 3.4e38, np.inf])
# The function, and its greatest error in units in the last place.
FUNCTIONS = {
    "Tan": (np.tan, 5),
    "Asin": (np.arcsin, 3),
    "Acos": (np.arccos, 3),
    "Atan": (np.arctan, 3),
    "Expm1": (np.expm1, 3),
    "Sinh": (np.sinh, 6),
    "Cosh": (np.cosh, 6),
    "Asinh": (np.arcsinh, 5),
    "Acosh": (np.arccosh, 5),
    "Atanh": (np.arctanh, 5),
}


def run(op, *operands, **options):
    model, feeds = build_op(op, *operands, **options)
    return load(model, strict=True).run(feeds)["y0"]


def assert_within(units, actual, function, *operands):
    """NaN, infinities and signs must be NumPy's. A denormal result may be zero."""
    with np.errstate(all="ignore"):
        exact = function(*(x.astype(np.float64) for x in operands))
        rounded = exact.astype(np.float32)
        unit = np.where(np.abs(exact) < 2.0**-126, 2.0**-126, np.spacing(np.abs(rounded)))
    finite, number = np.isfinite(rounded), ~np.isnan(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(actual[number]), np.signbit(rounded[number]))
    assert np.max(np.abs(actual[finite] - exact[finite]) / unit[finite]) <= units


def with_both_signs(*sizes):
    sizes = np.concatenate(sizes).astype(np.float32)
    return np.concatenate([sizes, -sizes, np.float32([np.nan])])


@pytest.mark.parametrize("op", FUNCTIONS)
def test_accuracy_over_the_whole_range(op):
    near_one = 1 + np.arange(-200, 200) * 2.0**-24
    spans = np.linspace(0, 2, 40001), np.linspace(0, 90, 40001), np.geomspace(1e-37, 3e38, 20001)
    x = with_both_signs(EDGES, near_one, np.arange(1000) * np.pi / 2, *spans)
    function, units = FUNCTIONS[op]
    assert_within(units, run(op, x, opset=29), function, x)


def test_power_is_nearly_always_rounded_correctly():
    near_one = 1 + np.arange(-8, 8) * 2.0**-22
    x = with_both_signs(EDGES, near_one, np.geomspace(1e-37, 1e38, 200), np.linspace(0, 4, 99))
    y = with_both_signs(EDGES, np.geomspace(1e-30, 1e9, 200), np.arange(0, 130, 0.5))[:, None]
    assert_within(1, run("Pow", x, y), np.power, x, y)


def test_powers_that_float32_holds_are_exact():
    x, y = np.arange(-16, 17, dtype=np.float32), np.arange(7, dtype=np.float32)[:, None]
    np.testing.assert_array_equal(run("Pow", x, y), x.astype(np.int64) ** y.astype(np.int64))


def test_remainder_is_exact():
    y = with_both_signs(EDGES, np.geomspace(1e-9, 1e9, 99), [0.1])[:, None]
    # Near whole multiples, the rounded quotient is one too large.
    with np.errstate(all="ignore"):
        multiples = y * np.float32(np.geomspace(1, 8e6, 320).round())
        near = [np.nextafter(multiples, np.float32(way)) for way in (-np.inf, np.inf)]
    for x in (with_both_signs(EDGES, np.linspace(0, 50, 999)), multiples, *near):
        x = np.where(np.abs(x) < 1e-30, np.copysign(0, x), x)  # Denormal numbers count as zero.
        assert_within(0, run("Mod", x, y, fmod=1), np.fmod, x, y)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8, np.float64])
def test_other_types_agree_with_the_plain_loops(dtype):
    limits = np.finfo(dtype) if dtype == np.float64 else np.iinfo(dtype)
    edges = [limits.min, limits.max, 0, 1] + [np.nan, np.inf] * (dtype == np.float64)
    a = np.concatenate(
        [np.array(edges, dtype), np.array([-1]).astype(dtype), random(70, dtype=dtype)]
    )
    b = a[:, None]
    binary = ["Add", "Sub", "Mul", "Div", "Min", "Max", "Equal", "Less", "LessOrEqual"]
    cases = [(op, a, b) for op in binary] + [("Abs", a), ("Where", a > 2, a, b)]
    for op, *operands in cases + [("Neg", a)] * (dtype != np.uint8):
        model, feeds = build_op(op, *operands)
        expected = load(model, device="reference").run(feeds)["y0"]
        np.testing.assert_array_equal(run(op, *operands), expected, op, strict=True)
    for to in (1, 6, 7, 9, 11):
        model, feeds = build_op("Cast", a[2:], to=to)
        assert_same(run("Cast", a[2:], to=to), load(model, device="reference").run(feeds)["y0"])
