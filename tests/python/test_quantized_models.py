"""What each mode of ONNX Runtime's quantiser makes of a CNN, a BERT and an LSTM.

The oracle is ONNX Runtime with its optimisations off, and so the file's literal arithmetic.
"""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import (
    DefaultWeightOnlyQuantConfig,
    MatMulNBitsQuantizer,
)

import small_networks
from graphs import CONFIGURATIONS, assert_same, build, check, load, random, run_onnx_runtime
from instruction_sets import available_instruction_sets

NETWORKS = ["residual_cnn", "mobile_cnn", "bert", "lstm"]
U8, S8, U16, S16 = QuantType.QUInt8, QuantType.QInt8, QuantType.QUInt16, QuantType.QInt16
# Without VNNI, the oracle's own integer kernels saturate on full int8 weights.
SEVEN_BITS = {"weight_type": S8, "reduce_range": True}
OPERATORS = {"quant_format": QuantFormat.QOperator, "activation_type": U8}
STATIC_MODES = {
    "qdq s8": {},
    "qdq u8 s8 by channel": {"activation_type": U8, "per_channel": True},
    "qdq u8 u8": {"activation_type": U8, "weight_type": U8},
    "qdq s16": {"activation_type": S16, "weight_type": S16},
    "qdq u16 s8": {"activation_type": U16, "per_channel": True},
    "qdq s4": {"activation_type": U8, "weight_type": QuantType.QInt4},
    "qdq float weights": {"extra_options": {"AddQDQPairToWeight": True}},
    "operators u8 u8": OPERATORS | {"weight_type": U8},
    "operators u8 s8 by channel": OPERATORS | SEVEN_BITS | {"per_channel": True},
}
DYNAMIC_MODES = {
    "dynamic u8": {"weight_type": U8},
    "dynamic s8 by channel": SEVEN_BITS | {"per_channel": True},
}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter(feeds)

    def get_next(self):
        return next(self.feeds, None)


def named(model):
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def quantized(network, mode, folder):
    path, model = folder / "quantized.onnx", named(network.model)
    if mode in DYNAMIC_MODES:
        quantization.quantize_dynamic(model, path, **DYNAMIC_MODES[mode])
    else:
        masks = ["real", "gap", "bias", "masked", "p"]
        samples = Samples(network.samples(4))
        quantization.quantize_static(
            model, path, samples, nodes_to_exclude=masks, **STATIC_MODES[mode]
        )
    return onnx.load(path)


def with_outputs(model, names):
    model = onnx.load_from_string(model.SerializeToString())
    known = {output.name for output in model.graph.output}
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, {*names} - known))
    return model


def cut_into_layers(model, feeds):
    """The model, feeds and results where each layer reads the oracle's integers."""
    converts = ("Quantize", "QLinear", "QGemm")
    made = {*feeds}
    names = []
    for node in model.graph.node:
        if made & {*node.input}:
            made.update(node.output)
            names += node.output[:1] * any(word in node.op_type for word in converts)
    model = with_outputs(model, names)
    expected = run_onnx_runtime(model, feeds)
    given = {f"{name}:given": expected[name] for name in names if expected[name].dtype.kind != "f"}
    for node in model.graph.node:
        node.input[:] = [
            f"{name}:given" if f"{name}:given" in given else name for name in node.input
        ]
    model.graph.input.extend(build([], given).graph.input)
    return model, feeds | given, expected


@pytest.mark.parametrize("mode", STATIC_MODES | DYNAMIC_MODES)
@pytest.mark.parametrize("name", NETWORKS)
def test_modes(name, mode, tmp_path, monkeypatch):
    network = getattr(small_networks, name)()
    model, feeds = quantized(network, mode, tmp_path), network.feed(0, 3)
    # A sum that differs in its last bit can move a value by a step, and the next layers with it.
    net = check(model, feeds, snr=25)
    ops = [step.op for step in net.placement()]
    assert {"integer_conv", "integer_matmul"} & {*ops}
    assert "conv" not in ops
    assert "reference" not in {step.device for step in net.placement()}

    # The oracle rounds an LSTM's inputs and states too.
    snr = 30 if any(node.op_type == "DynamicQuantizeLSTM" for node in model.graph.node) else 90
    model, feeds, expected = cut_into_layers(model, feeds)
    for _ in available_instruction_sets(monkeypatch):
        for options in CONFIGURATIONS:
            for tensor, actual in load(model, **options).run(feeds).items():
                if actual.dtype.kind == "f":
                    assert_same(actual, expected[tensor], snr=snr, label=tensor)
                else:
                    steps = np.abs(actual.astype(int) - expected[tensor]).max()
                    assert steps <= (1 if snr == 90 else 4), tensor


@pytest.mark.parametrize("form", [QuantFormat.QOperator, QuantFormat.QDQ])
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize(("bits", "block"), [(4, 16), (4, 32), (4, 128), (8, 32)])
@pytest.mark.parametrize("name", ["bert", "lstm"])
def test_weights_in_blocks(name, bits, block, symmetric, form, monkeypatch):
    if bits == 8 and form is QuantFormat.QDQ:
        pytest.skip("the quantiser has no such mode")
    network = getattr(small_networks, name)()
    ops = ("MatMul", "Gather") if form is QuantFormat.QOperator and bits == 4 else ("MatMul",)
    config = DefaultWeightOnlyQuantConfig(block, symmetric, None, form, ops, bits=bits)
    quantizer = MatMulNBitsQuantizer(named(network.model), bits=bits, algo_config=config)
    quantizer.process()
    quantizer.model.topological_sort()
    for _ in available_instruction_sets(monkeypatch):
        for batch in (1, 5):
            net = check(quantizer.model.model, network.feed(0, batch))
    if form is QuantFormat.QOperator:
        assert f"{bits}-bit matmul" in "".join(step.kernel for step in net.placement())


def test_fused_bert_layers(tmp_path):
    constants = small_networks.weights(0, words=(50, 32), places=(20, 32), w=(32, 96), b=(96,))
    constants |= {"gain": random(32), "shift": random(32, seed=1)}
    nodes = """
        h, ends = com.microsoft.EmbedLayerNormalization(ids, , words, places, , gain, shift, mask)
        y = com.microsoft.Attention<num_heads=2>(h, w, b, ends)"""
    feeds = {k: np.int32(v) for k, v in small_networks.bert().feed(0, 3).items()}
    path, model = tmp_path / "quantized.onnx", named(build(nodes, feeds, constants=constants))
    floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(model, path, weight_type=U8, extra_options=floats)
    model = onnx.load(path)
    assert {"QEmbedLayerNormalization", "QAttention"} <= {node.op_type for node in model.graph.node}
    check(model, feeds, snr=45)
