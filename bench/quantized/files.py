"""Each quantiser's files. The peers' are kept in the cache; ours are made in every run."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import onnx

from bench.cache import cached, model_path
from bench.engines import OpenVino, Ridgeline
from bench.quantized.samples import calibration
from bench.suite import Model

PER_CHANNEL_OPSET = 13
PRODUCTS_ONLY = "-products"
STATIC_METHODS = [
    method + operators for operators in ("", PRODUCTS_ONLY) for method in ("MinMax", "Percentile")
]


def mask_nodes(graph: onnx.GraphProto) -> list[str]:
    """Those that compute an attention mask or add it, and the softmaxes that read the sums."""
    masks, names = {"attention_mask"}, []
    for node in graph.node:
        if masks & {*node.input}:
            names.append(node.name)
            if node.op_type not in ("Softmax", "Shape"):
                masks.update(node.output)
    return names


def write_onnxruntime(model: Model, method: str, path: Path) -> None:
    from onnxruntime import quantization  # type: ignore[import-untyped]

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = iter(calibration(model))

        def get_next(self) -> Any:
            return next(self.feeds, None)

    source = onnx.load(model_path(model))
    if source.opset_import[0].version < PER_CHANNEL_OPSET:
        source = onnx.version_converter.convert_version(source, PER_CHANNEL_OPSET)
    onnx.save(source, path)
    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    prepared = onnx.load(path)
    if method == "Dynamic":
        quantization.quantize_dynamic(prepared, path, per_channel=True)
        return
    products_only = {"op_types_to_quantize": ["Conv", "Gemm", "MatMul"]}
    quantization.quantize_static(
        prepared,
        path,
        Reader(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        nodes_to_exclude=mask_nodes(prepared.graph),
        calibrate_method=quantization.CalibrationMethod[method.removesuffix(PRODUCTS_ONLY)],
        **(products_only if method.endswith(PRODUCTS_ONLY) else {}),
    )


def write_nncf(model: Model, path: Path) -> None:
    os.environ["NNCF_CI"] = "1"  # Or it reports each call over the network.
    openvino = OpenVino.library()
    import nncf  # type: ignore[import-untyped]

    kind = nncf.ModelType.TRANSFORMER if model.attention_layers else None
    samples, source = calibration(model), openvino.Core().read_model(model_path(model))
    result = nncf.quantize(source, nncf.Dataset(samples), subset_size=len(samples), model_type=kind)
    openvino.save_model(result, path, compress_to_fp16=False)


def quietly(write: Callable[[Path], None], path: Path) -> None:
    logging.disable(logging.WARNING)
    with redirect_stdout(sys.stderr):
        write(path)


def onnxruntime_file(model: Model, method: str) -> Path:
    """`method` is Dynamic, or one of STATIC_METHODS."""
    write = partial(write_onnxruntime, model, method)
    return cached(f"{model.name}.{method.lower()}.onnx", partial(quietly, write))


def nncf_file(model: Model) -> Path:
    return cached(f"{model.name}.nncf.xml", partial(quietly, partial(write_nncf, model)))


def our_file(model: Model, bits: int, folder: Path) -> Path:
    path = folder / f"{model.name}.{bits}.ridge"
    Ridgeline.library().quantize(model_path(model), calibration(model), bits, path)
    return path
