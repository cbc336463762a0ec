"""TensorPlay's tensors through DLPack, and its compiler's backend."""

import subprocess
import sys

import numpy as np
import onnx.parser
import pytest

import ridgeline
import tensorplay as tp


class Network(tp.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = tp.nn.Conv2d(3, 8, 3), tp.nn.BatchNorm2d(8)
        self.head = tp.nn.Linear(288, 32)

    def forward(self, x):
        logits = self.head(tp.relu(self.norm(self.conv(x))).flatten(1))
        return logits, tp.softmax(logits, 1)


def expect_alike(got, expected):
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(a.detach().numpy(), b.detach().numpy(), rtol=1e-4, atol=1e-5)


def compiled(function, **options):
    return tp.compile(function, backend="ridgeline", options=options)


def test_the_release_has_no_slot_for_a_device():
    """If this fails, TensorPlay can have the `ridge` device."""
    program = "import tensorplay as tp; tp.ones(1, device='privateuseone')"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode != 0
    assert not hasattr(tp._C, "register_host_fallbacks")


def test_tensors_cross_without_copies():
    text = """<ir_version: 10, opset_import: ["": 20]>
        g (float[n, m] x) => (float[n, m] y, float[n, m] z) { y = Relu(x) z = Exp(x) }"""
    net = ridgeline.Inferencer(onnx.parser.parse_model(text).SerializeToString())
    x, out = tp.randn(3, 2).t(), tp.zeros(2, 3)
    results = net.run({"x": x}, out={"y": out})
    shared = tp.from_dlpack(results["z"])
    assert shared.data_ptr() == results["z"].ctypes.data
    expect_alike((out, shared), (x.relu(), x.exp()))


def test_compiled_models_follow_shapes_and_weights():
    network = Network().eval()
    function = compiled(network, strict=True)
    with tp.no_grad():
        for batch in (2, 5, 2):
            x = tp.randn(batch, 3, 8, 8)
            expect_alike(function(x), network(x))
            network.head.weight.data.mul_(1.5)
            expect_alike(function(x), network(x))


def test_training_and_unknown_operators_stay_in_tensorplay():
    network, x = Network(), tp.randn(4, 3, 8, 8)
    compiled(network)(x)[0].sum().backward()
    assert network.head.bias.grad.tolist() == [4] * 32

    def function(x):
        return (tp.lgamma(x.abs()),)

    expect_alike(compiled(function)(x), function(x))
    with pytest.raises(ridgeline.UnsupportedError, match="could not export"):
        compiled(function, strict=True)(x)
