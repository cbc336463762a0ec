"""Precision is one option in every interface."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import command
import ridgeline
import ridgeline.backend
import ridgeline.ort

MODEL = Path(__file__).parents[2] / "examples" / "fashion_mnist" / "model.onnx"


@pytest.mark.parametrize("precision", ["f32", "i16"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "-i", MODEL.parent / "config.json"],
        ["bench", MODEL, "--runs", 1],
        ["inspect", MODEL],
        ["profile", MODEL, "--seconds", 0],
    ],
)
def test_commands_say_which_precision_ran(arguments, precision):
    assert command.report(*arguments, "--precision", precision)["precision"] == precision
    assert ("i16" in command.succeed(*arguments, "--precision", precision).stdout) == (
        precision == "i16"
    )
    assert "--precision" in command.fail(*arguments, "--precision", "f7", status=2)


def test_a_case_has_a_precision_that_the_option_overrides(tmp_path):
    image = np.ones((1, 1, 28, 28), np.float32)
    np.save(tmp_path / "image.npy", image)
    np.save(tmp_path / "logits.npy", ridgeline.Inferencer(MODEL).run({"image": image})["logits"])
    case = {"model": str(MODEL), "inputs": {"image": "image.npy"}, "min_snr": 40}
    case["expected"] = {"logits": "logits.npy"}
    path = tmp_path / "cases.json"
    path.write_text(json.dumps([case, case | {"precision": "i16"}]))

    def precisions(*options):
        return [case["precision"] for case in command.report("verify", path, *options)["cases"]]

    assert precisions() == ["f32", "i16"]
    assert precisions("--precision", "i16") == ["i16", "i16"]
    assert precisions("--precision", "f32") == ["f32", "f32"]


def test_the_backend_passes_it_on():
    assert ridgeline.backend.prepare(onnx.load(MODEL), precision="i16").net.precision == "i16"


@pytest.mark.parametrize(("value", "precision"), [("i16", "i16"), ("f32", "f32"), ("", "f32")])
def test_the_drop_in_reads_a_variable(monkeypatch, value, precision):
    monkeypatch.setenv("RIDGELINE_PRECISION", value)
    assert ridgeline.ort.InferenceSession(MODEL).inferencer.precision == precision


def test_a_wrong_variable_is_named(monkeypatch):
    monkeypatch.setenv("RIDGELINE_PRECISION", "int16")
    with pytest.raises(ridgeline.ort.InvalidArgument, match=r"^RIDGELINE_PRECISION: .*'int16'"):
        ridgeline.ort.InferenceSession(MODEL)
