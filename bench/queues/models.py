from pathlib import Path

import onnx

from bench.cache import cached, model_path
from bench.suite import MODELS_BY_NAME


def write_mlp(path: Path) -> None:
    model = onnx.load(model_path(MODELS_BY_NAME["mlp"]))
    for tensor in (*model.graph.input, *model.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, path)


def mlp_path() -> Path:
    """The suite's MLP with an open batch, so that ONNX Runtime can be given one."""
    return cached("mlp_batched.onnx", write_mlp)
