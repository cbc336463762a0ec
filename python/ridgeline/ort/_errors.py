"""Which of ONNX Runtime's exceptions stands for each of Ridgeline's errors."""

import os
import re

from ridgeline._core import Error, UnsupportedError
from ridgeline.ort.capi import onnxruntime_pybind11_state as exceptions

PRECISION_VARIABLE = "RIDGELINE_PRECISION"
_UNREADABLE = re.compile("not an ONNX model|truncated|Git LFS pointer")


class UsageError(Error, ValueError):
    """Raised where ONNX Runtime raises a plain ValueError."""


class StateError(Error, RuntimeError):
    """Raised where ONNX Runtime raises a plain RuntimeError."""


class WrongTypeError(Error, TypeError):
    """Raised where ONNX Runtime raises a plain TypeError."""


def load_error(error: Error, model: str | bytes) -> Error:
    message = str(error)
    if isinstance(error, UnsupportedError):
        return exceptions.NotImplemented(message)
    if message.startswith("unknown precision"):
        return exceptions.InvalidArgument(f"{PRECISION_VARIABLE}: {message}")
    if isinstance(model, str) and not os.path.exists(model):
        return exceptions.NoSuchFile(message)
    if _UNREADABLE.search(message):
        return exceptions.InvalidProtobuf(message)
    return exceptions.InvalidGraph(message)


def run_error(error: Error, arguments_fit: bool) -> Error:
    if isinstance(error, UnsupportedError):
        return exceptions.NotImplemented(str(error))
    return (exceptions.Fail if arguments_fit else exceptions.InvalidArgument)(str(error))
