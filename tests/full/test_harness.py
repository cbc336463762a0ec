"""The benchmark's own arithmetic and checks."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bench import saved
from bench.__main__ import missing_rows
from bench.accuracy import heavy_fallbacks, snr
from bench.applications import TASKS
from bench.engines import OnnxRuntime
from bench.measure import measure
from bench.new_shapes import SWEEPS, time_sweep
from bench.report import speed_record
from bench.results import (
    ApplicationMeasurement,
    ApplicationRow,
    ModelMeasurement,
    ModelRow,
    Results,
    mean_speedups,
)
from bench.suite import CASES
from bench.summary import figures, markdown
from bench.worker import EngineError, Trial, Worker

CASE = {case.name: case for case in CASES}
SIGNAL = np.array([[1.0, -1.0]])


@pytest.mark.parametrize(
    ("expected", "actual", "logits", "decibels"),
    [
        (SIGNAL, SIGNAL * 1.01, False, 40),
        (SIGNAL + 1000, SIGNAL * 1.01 + 1000, True, 40),
        (SIGNAL, SIGNAL + 0.1, True, 20),
        (SIGNAL, SIGNAL, False, np.inf),
        (SIGNAL, SIGNAL * np.nan, False, -np.inf),
        (SIGNAL, SIGNAL[0], False, -np.inf),
    ],
)
def test_snr(expected, actual, logits, decibels):
    assert snr(expected, actual, logits) == pytest.approx(decibels)


def row(name, snr=100.0, fallbacks=(), **seconds):
    engines = {
        key: ModelMeasurement([time], snr, fallbacks, [1], 0) for key, time in seconds.items()
    }
    return ModelRow(CASE[name], 1, engines)


def test_each_model_counts_once_in_the_mean_and_the_mlp_not_at_all():
    times = {"resnet18": 9, "minilm-1x16": 2, "minilm-1x128": 4, "minilm-8x128": 8, "mlp": 1000}
    rows = [row(name, ridgeline=1, onnxruntime=t, openvino=t / 2) for name, t in times.items()]
    assert mean_speedups(rows) == pytest.approx({"ONNX Runtime": 6, "faster peer": 3})


def test_disagreement_and_heavy_fallbacks_are_faults():
    steps = [("conv", "reference"), ("conv", "cpu"), ("gather", "reference")]
    fallbacks = heavy_fallbacks(SimpleNamespace(op=o, device=d, nodes=["n"]) for o, d in steps)
    assert row("mlp", ridgeline=1).faults() == []
    assert row("mlp", snr=79.0, fallbacks=fallbacks, ridgeline=1).faults() == [
        "Ridgeline agrees to 79.0 dB, under 80",
        "Ridgeline runs 1 heavy steps on reference, first conv (n)",
    ]


def test_the_share_of_the_roof_is_of_the_median_time():
    result = row("mlp", onnxruntime=1)
    result.engines["ridgeline"] = ModelMeasurement([4], 100, [], [1], 0, roof_seconds=3)
    assert speed_record(result, "Model", list(result.engines))["Of roof"] == "75%"


def application_row(task, seconds, answer="right"):
    engines = {
        "ridgeline": ApplicationMeasurement([1], 100, [], [50], answer),
        "onnxruntime": ApplicationMeasurement([seconds], 100, [], [50], "right"),
    }
    return ApplicationRow(task, 1, engines)


def test_each_application_counts_once_in_the_mean_by_its_time_inside_run():
    rows = [application_row(task, 32 if task.group == "decoding" else 1) for task in TASKS]
    assert mean_speedups(rows)["ONNX Runtime"] == pytest.approx(2)


def test_another_answer_is_a_fault():
    assert application_row(TASKS[0], 1).faults() == []
    assert application_row(TASKS[0], 1, "x").faults() == ["Ridgeline answers 'x', not 'right'"]


def test_the_summary_takes_models_and_applications_together():
    def model(name, peer):
        times = {"ridgeline": 1, "ridgeline-i16": 0.5, "onnxruntime": 99, "openvino": peer}
        engines = {
            key: ModelMeasurement([t], 100, [], [t, t, 500], 2**20) for key, t in times.items()
        }
        engines["ncnn"] = ModelMeasurement([0.25], 100, [], [0.1], 1)
        engines["onnxruntime"] = replace(engines["onnxruntime"], peak_bytes=2**19)
        return ModelRow(CASE[name], 1, engines)

    rows = [model("resnet18", 2), model("mlp", 7), application_row(TASKS[0], 8)]
    assert figures(rows, "ridgeline") == {
        "x faster peer, mean": "4.00",
        "x faster peer, lowest row": "2.00 (resnet18)",
        "x faster peer, MLP": "7.00",
        "x ncnn, lowest row": "0.25 (resnet18)",
        "First result, x faster peer, mean": "2.00",
        "Peak memory, of leaner peer's, mean": "2.00",
    }
    assert figures(rows, "ridgeline-i16")["x our f32, mean"] == "2.00"


def test_a_saved_run_gives_the_same_tables_and_hides_nothing():
    task = application_row(TASKS[0], 2)
    task.engines["ridgeline-i16"] = ApplicationMeasurement([1], -np.inf, [], [50], "x")
    results = Results("A machine.", {("rapidocr", 1): task, ("mlp", 1): "OpenVINO died"})
    text = markdown(saved.from_json(saved.to_json(results)))
    assert text == markdown(results)
    assert all(part in text for part in ("**differs**", "-inf dB, under 50", "OpenVINO died"))
    missing = missing_rows(results, [1])
    assert "mlp, 1 thread" in missing
    assert "rapidocr, 1 thread" not in missing


@pytest.mark.parametrize("sweep", SWEEPS, ids=lambda sweep: sweep.name)
def test_a_sweep_gives_each_shape_twice_in_a_row_and_never_again(sweep):
    shapes = []
    time_sweep(sweep, SimpleNamespace(run=lambda feed: shapes.append(feed.popitem()[1].shape)))
    assert shapes[::2] == shapes[1::2]
    assert len(set(shapes)) == len(shapes) // 2


def test_measures_the_peers():
    result = measure(CASE["mobilenetv2"], 1, ["onnxruntime", "openvino", "ncnn"], 2, starts=2)
    assert [len(engine.round_seconds) for engine in result.engines.values()] == [2, 2, 2]
    assert len(result.engines["openvino"].first_result_seconds) == 2
    assert result.faults() == []


def test_an_engine_that_fails_is_named():
    worker = Worker(OnnxRuntime.title, partial(Trial, OnnxRuntime, Path("missing.onnx"), 1, [{}]))
    with pytest.raises(EngineError, match=r"ONNX Runtime.*missing\.onnx"):
        worker.ask(Trial.first_result_seconds)
    worker.close()
