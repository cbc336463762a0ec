"""PyTorch's tensors as inputs and out buffers."""

import numpy as np
import onnx
import pytest
import torch

import ridgeline
from graphs import build, load


def test_a_lazily_negated_tensor_keeps_its_sign():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> g (float[2] x) => (float[2] y) {y = Identity(x)}'
    )
    net = ridgeline.Inferencer(model.SerializeToString())
    negated = torch.tensor([1 + 2j, 3 - 4j]).conj().imag
    assert negated.is_neg()
    np.testing.assert_array_equal(net.run({"x": negated})["y"], [-2, 4])
    with pytest.raises(ridgeline.InvalidError, match="resolve_neg"):
        net.run({"x": torch.ones(2)}, out={"y": negated})


def test_a_conjugated_view_is_read_as_it_prints():
    x = torch.tensor([1 + 2j, 3 - 1j]).conj()
    net = load(build("y = Identity(x)", {"x": np.complex64([0, 0])}))
    assert net.run({"x": x})["y"].tolist() == x.tolist()
    assert ridgeline.complex.add(x, 0).tolist() == x.tolist()
