"""The cases of `python -m bench.operators` cover the operators, and give ONNX Runtime's results."""

import pytest

import ridgeline
from bench.operators import Runner, agree
from bench.operators_cases import cases

NOT_IN_ONNX_RUNTIME = {
    *("CausalConvWithState", "DequantizePacked", "Expm1", "GeGLU", "GroupedMatMul"),
    *("LinearAttention", "Log1p", "LogCumSumExp", "Pack", "SwiGLU", "Unpack"),
}
# They do not round the tensors inside them. test_quantized_models.py has them.
MORE_EXACT_THAN_ONNX_RUNTIME = {"DynamicQuantizeLSTM", "QAttention", "QEmbedLayerNormalization"}


def test_every_operator_has_a_case():
    covered = {case.operator for case in cases("small").values()}
    foreign = {entry.type for entry in ridgeline.operators() if entry.domain != "ridgeline"}
    assert foreign - covered == NOT_IN_ONNX_RUNTIME | MORE_EXACT_THAN_ONNX_RUNTIME


@pytest.fixture(scope="module")
def runners():
    return Runner("onnxruntime", 1), Runner("ridgeline", 2)


@pytest.mark.parametrize("title", cases("small"))
def test_small_case_agrees(runners, title):
    for expected, actual in zip(*(runner.load(title, "small") for runner in runners), strict=True):
        assert agree(title, expected, actual)
