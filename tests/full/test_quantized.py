"""Trained models in fixed point: a small version of `python -m bench --model quantized`."""

import numpy as np
import pytest

import ridgeline
from bench.accuracy import snr
from bench.cache import model_path
from bench.engines import OnnxRuntime, Ridgeline
from bench.quantized import files, samples, study
from bench.quantized.page import MINIMUM_16_BIT_SNR
from bench.suite import MODELS_BY_NAME


@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_accuracy_and_exactness(name, tmp_path):
    model = MODELS_BY_NAME[name]
    paths = {
        study.OURS_8: files.our_file(model, 8, tmp_path),
        study.OURS_16: files.our_file(model, 16, tmp_path),
    }
    theirs = files.onnxruntime_file(model, "MinMax")
    snrs = study.output_snrs(model, paths | {"MinMax": theirs}, 20)
    assert snrs[study.OURS_8] > max(snrs["MinMax"], 15)
    assert snrs[study.OURS_16] > MINIMUM_16_BIT_SNR

    feeds = samples.held_out(model, 20)[0]
    for path in paths.values():
        (expected,) = ridgeline.Inferencer(path, "reference", optimize=False).run(feeds).values()
        np.testing.assert_array_equal(Ridgeline(path, 2).run(feeds), expected)

    # Single steps add up, so their file is judged by how near it comes to the float model.
    exact = OnnxRuntime(model_path(model), 2).run(feeds)
    ours, peer = (snr(exact, engine(theirs, 2).run(feeds)) for engine in (Ridgeline, OnnxRuntime))
    assert ours > peer - 1
