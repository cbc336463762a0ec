"""Recurrent layers and transposed convolutions in precision "i16"."""

import numpy as np
import pytest

from fixed_point import instruction_set, load_i16  # noqa: F401
from graphs import Constant, assert_same, build_op, random, run_onnx_runtime
from test_recurrent import BOTH, CELLS, layer


@pytest.mark.parametrize(("op", "cell"), [cell for cell in CELLS if cell[0] != "RNN"])
@pytest.mark.parametrize(
    "case",
    [{"steps": 300, "batch": 1, "units": 200}, {"batch": 4, "units": 333, "lengths": [4, 2, 0, 3]}],
    ids=["long", "ragged"],
)
def test_recurrence(op, cell, case):
    operands, options = layer(op, **cell, **case, **BOTH)
    model, feeds = build_op(op, *operands, **options)
    for threads in (1, 3):
        actual = load_i16(model, threads).run(feeds)
        for name, value in run_onnx_runtime(model, feeds).items():
            assert_same(actual[name], value, snr=65)


def test_a_nan_stays_in_its_sequence():
    operands, options = layer("LSTM", batch=5, units=130)
    model, feeds = build_op("LSTM", *operands, **options)
    net = load_i16(model)
    clean = net.run(feeds)["y0"]
    feeds["x0"][1, 2, 0] = np.nan
    spoilt = net.run(feeds)["y0"]
    assert np.isnan(spoilt[1:, :, 2]).all()
    np.testing.assert_array_equal(np.delete(spoilt, 2, axis=2), np.delete(clean, 2, axis=2))


@pytest.mark.parametrize("threads", [1, 3])
def test_transposed_conv(threads):
    operands = random(2, 130, 23, 17), Constant(random(130, 37, 4, 3)), Constant(random(37))
    model, feeds = build_op("ConvTranspose", *operands, strides=[2, 2], pads=[1, 0, 1, 1])
    expected = run_onnx_runtime(model, feeds)["y0"]
    assert_same(load_i16(model, threads).run(feeds)["y0"], expected, snr=65)
