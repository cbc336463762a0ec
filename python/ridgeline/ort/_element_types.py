"""NumPy's types by ONNX's numbers and names."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from ridgeline.ort.capi import onnxruntime_pybind11_state as exceptions

_TYPES: dict[np.dtype[Any], tuple[int, str]] = {
    np.dtype(np.float32): (1, "float"),
    np.dtype(np.uint8): (2, "uint8"),
    np.dtype(np.int8): (3, "int8"),
    np.dtype(np.uint16): (4, "uint16"),
    np.dtype(np.int16): (5, "int16"),
    np.dtype(np.int32): (6, "int32"),
    np.dtype(np.int64): (7, "int64"),
    np.dtype(object): (8, "string"),
    np.dtype(np.bool_): (9, "bool"),
    np.dtype(np.float16): (10, "float16"),
    np.dtype(np.float64): (11, "double"),
    np.dtype(np.uint32): (12, "uint32"),
    np.dtype(np.uint64): (13, "uint64"),
    np.dtype(np.complex64): (14, "complex64"),
    np.dtype(np.complex128): (15, "complex128"),
    np.dtype(ml_dtypes.bfloat16): (16, "bfloat16"),
}
_BY_NUMBER = {number: dtype for dtype, (number, _) in _TYPES.items()}


def to_dtype(element_type: int | DTypeLike) -> np.dtype[Any]:
    """From an ONNX `TensorProto.DataType`, or anything that NumPy takes for a type."""
    dtype = (
        _BY_NUMBER.get(element_type) if isinstance(element_type, int) else np.dtype(element_type)
    )
    if dtype is None or dtype not in _TYPES:
        raise exceptions.NotImplemented(f"the element type {element_type} is not supported")
    return dtype


def type_number(dtype: np.dtype[Any]) -> int:
    return _TYPES[dtype][0]


def tensor_type(dtype: np.dtype[Any] | None) -> str:
    """Such as "tensor(float)"."""
    return f"tensor({'undefined' if dtype is None else _TYPES[dtype][1]})"
