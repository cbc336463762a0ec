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
    text = f"""<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "com.microsoft": 1]>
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


def test_a_contributed_operator_falls_back_too():
    body = "a = Cast<to=11>(x)  b = com.microsoft.Gelu(a)  y = Cast<to=1>(b)"
    expected = ridgeline.Inferencer(model(body)).run({"x": X})["y"]
    np.testing.assert_allclose(
        ridgeline.Inferencer(model(body), "ort").run({"x": X})["y"], expected
    )


@pytest.mark.parametrize("chain", ["ort", "cpu,ort"])
@pytest.mark.parametrize("inner", [8, 17], ids=["string", "float8"])
def test_other_types_may_lie_inside_a_run(inner, chain):
    body = f"a = Neg(x)  q = Cast<to={inner}>(a)  r = Identity(q)  b = Cast<to=1>(r)  y = Add(b, a)"
    y = ridgeline.Inferencer(model(body), chain).run({"x": X})["y"]
    np.testing.assert_array_equal(y, -2 * X)
    with pytest.raises(ridgeline.UnsupportedError, match="type"):
        ridgeline.Inferencer(model(f"y = Cast<to={inner}>(x)", "y"), chain)


def test_it_takes_an_if_with_a_branch_that_ridgeline_lacks():
    body = """s = ReduceSum<keepdims=0>(x)  c = Cast<to=9>(s)
        y = If(c) <then_branch = a () => (float[n, 3] o) { o = ai.onnx.ml.Binarizer(x) },
                   else_branch = b () => (float[n, 3] p) { p = Neg(x) }>"""
    y = ridgeline.Inferencer(model(body), "cpu,ort").run({"x": X})["y"]
    np.testing.assert_array_equal(y, X > 0)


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
