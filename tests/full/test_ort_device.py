"""The ort device. Building it needs ONNX Runtime's header, which `make test` does not fetch."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import ridgeline

X = np.float32([[-1, 0.5, 2], [3, -4, 0.25]])


def model(body, result="float[n, 3] y"):
    text = f"""<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>
        g (float[n, 3] x) => ({result}) {{ {body} }}"""
    return onnx.parser.parse_model(text).SerializeToString()


FOREIGN = model("a = Neg(x)  b = ai.onnx.ml.Binarizer<threshold=0.0>(a)  y = Add(b, x)")


def devices_of(net):
    return [step.device for step in net.placement()]


def test_it_passes_the_table_of_cases():
    command = [sys.executable, "-m", "ridgeline", "verify", "-t", "MSFT"]
    assert subprocess.check_output(command, text=True).endswith(" passed, 0 failed\n")


@pytest.mark.parametrize(("chain", "devices"), [("ort", "ort"), ("cpu,ort", "cpu ort cpu")])
def test_it_supplies_an_operator_that_ridgeline_lacks(chain, devices):
    with pytest.raises(ridgeline.UnsupportedError, match="Binarizer"):
        ridgeline.Inferencer(FOREIGN)
    net = ridgeline.Inferencer(FOREIGN, chain)
    assert devices_of(net) == devices.split()
    for x in (X, X[:1], X[:0]):
        np.testing.assert_array_equal(net.run({"x": x})["y"], x + (x < 0))
    np.testing.assert_array_equal(net.run({"x": X}, outputs=["b"])["b"], X < 0)


def test_what_it_declines_falls_back():
    bfloat = model("a = Cast<to=16>(x)  b = Tanh(a)  y = Cast<to=1>(b)")
    net = ridgeline.Inferencer(bfloat, "ort")
    assert any("Tanh" in step.reason for step in net.placement() if step.device == "cpu")
    np.testing.assert_allclose(net.run({"x": X})["y"], np.tanh(X), rtol=1e-2)
    with pytest.raises(ridgeline.UnsupportedError, match="strict"):
        ridgeline.Inferencer(bfloat, "ort", strict=True)


def test_results_outlive_their_model_and_later_runs():
    net = ridgeline.Inferencer(model("y = Neg(x)"), "ort")
    first, buffer = net.run({"x": X})["y"], np.zeros((3, 2), np.float32).T
    net.run({"x": X[::-1]}, out={"y": buffer})
    del net
    np.testing.assert_array_equal(first, -X)
    np.testing.assert_array_equal(buffer, -X[::-1])


def test_session_options_reach_it(tmp_path):
    ridgeline.Inferencer(FOREIGN, "ort(session.intra_op.allow_spinning=0)")
    with pytest.raises(ridgeline.Error, match="ORT model"):
        ridgeline.Inferencer(FOREIGN, "ort(session.load_model_format=ORT)")


def test_a_provider_that_is_not_installed():
    with pytest.raises(ridgeline.UnsupportedError, match=r"provider 'QNN'.*not supported"):
        ridgeline.Inferencer(FOREIGN, "ort(provider=QNN, backend_type=htp)")
    net = ridgeline.Inferencer(model("y = Neg(x)"), "ort(provider=QNN),cpu")
    assert devices_of(net) == ["cpu"]


def test_the_drop_in_does_not_stand_in_for_it(tmp_path):
    path = Path(tmp_path, "model.onnx")
    path.write_bytes(FOREIGN)
    script = f"""if True:
        import ridgeline.ort
        ridgeline.ort.install()
        print(ridgeline.Inferencer("{path}", "ort").placement()[0].device)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "ort\n"
