"""The engines compared, behind one interface. Each library is imported only where it is used."""

import importlib
import os
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from numpy.typing import NDArray

from bench.accuracy import MINIMUM_I16_SNR, MINIMUM_SNR, heavy_fallbacks
from bench.cache import ncnn_path
from bench.suite import Tensors


class Engine(ABC):
    """A model with one output, loaded to run on a given number of threads."""

    name: ClassVar[str]
    title: ClassVar[str]
    minimum_snr: ClassVar[float] = MINIMUM_SNR

    @classmethod
    def library(cls) -> ModuleType:
        return importlib.import_module(cls.name)

    @classmethod
    def model_file(cls, path: Path, example: Tensors) -> Path:
        """What this engine loads for the ONNX file at `path`."""
        return path

    @classmethod
    def as_onnxruntime(cls) -> ModuleType:
        """Make `import onnxruntime` give this engine from now on, and return that module."""
        raise NotImplementedError(f"{cls.title} cannot stand in for ONNX Runtime")

    @abstractmethod
    def __init__(self, path: Path, threads: int) -> None: ...

    @abstractmethod
    def run(self, inputs: Tensors) -> NDArray[Any]:
        """Return the output, which the next run may overwrite."""

    def fallbacks(self) -> list[str]:
        return []

    def roof_seconds(self, inputs: Tensors) -> float | None:
        """The time of a run whose every step reached its roof, if the engine can tell."""
        return None


class Ridgeline(Engine):
    name = "ridgeline"
    title = "Ridgeline"
    precision = "f32"

    @classmethod
    def as_onnxruntime(cls) -> ModuleType:
        os.environ["RIDGELINE_PRECISION"] = cls.precision
        importlib.import_module("ridgeline.ort").install()
        return OnnxRuntime.library()

    def __init__(self, path: Path, threads: int) -> None:
        self.net = self.library().Inferencer(str(path), precision=self.precision, threads=threads)

    def run(self, inputs: Tensors) -> NDArray[Any]:
        outputs: Tensors = self.net.run(inputs)
        return outputs.popitem()[1]

    def fallbacks(self) -> list[str]:
        return heavy_fallbacks(self.net.placement())

    def roof_seconds(self, inputs: Tensors) -> float | None:
        return float(self.net.profile(inputs, seconds=0).to_dict()["roof_ms"]) / 1e3


class RidgelineI16(Ridgeline):
    name = "ridgeline-i16"
    title = "Ridgeline i16"
    precision = "i16"
    minimum_snr = MINIMUM_I16_SNR

    @classmethod
    def library(cls) -> ModuleType:
        return Ridgeline.library()


class OnnxRuntime(Engine):
    name = "onnxruntime"
    title = "ONNX Runtime"

    @classmethod
    def as_onnxruntime(cls) -> ModuleType:
        return cls.library()

    def __init__(self, path: Path, threads: int) -> None:
        options = self.library().SessionOptions()
        options.intra_op_num_threads = threads
        self.session = self.library().InferenceSession(path, options, ["CPUExecutionProvider"])

    def run(self, inputs: Tensors) -> NDArray[Any]:
        output: NDArray[Any] = self.session.run(None, inputs)[0]
        return output


class OpenVino(Engine):
    name = "openvino"
    title = "OpenVINO"

    @classmethod
    def library(cls) -> ModuleType:
        # OpenVINO reports each import over the network, unless this optional package is missing.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        return super().library()

    @classmethod
    def as_onnxruntime(cls) -> ModuleType:
        from bench.openvino_session import OpenVinoSession

        module = OnnxRuntime.library()
        module.InferenceSession = OpenVinoSession  # type: ignore[attr-defined]
        return module

    def __init__(self, path: Path, threads: int) -> None:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            # Otherwise it runs fewer threads than asked where two CPUs share a core.
            "ENABLE_HYPER_THREADING": True,
        }
        model = self.library().Core().compile_model(path, "CPU", settings)
        self.request = model.create_infer_request()

    def run(self, inputs: Tensors) -> NDArray[Any]:
        output: NDArray[Any] = self.request.infer(inputs, share_inputs=True, share_outputs=True)[0]
        return output


class Ncnn(Engine):
    """For models with one input, which pnnx converts for the shape of an example."""

    name = "ncnn"
    title = "ncnn"
    NARROW_TYPES = ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage")

    @classmethod
    def model_file(cls, path: Path, example: Tensors) -> Path:
        (image,) = example.values()
        return ncnn_path(path, image.shape)

    def __init__(self, path: Path, threads: int) -> None:
        self.matrix = self.library().Mat
        self.net = self.library().Net()
        self.net.opt.num_threads = threads
        for option in self.NARROW_TYPES:
            setattr(self.net.opt, f"use_{option}", False)
        if self.net.load_param(str(path)) or self.net.load_model(str(path.with_suffix(".bin"))):
            raise ValueError(f"cannot load {path}")

    def run(self, inputs: Tensors) -> NDArray[Any]:
        (image,) = inputs.values()
        with self.net.create_extractor() as extractor:
            # It is cloned since ncnn may work in place, and aligns each channel.
            extractor.input("in0", self.matrix(image, batch_index=0).clone())
            status, self.output = extractor.extract("out0")
        if status:
            raise ValueError(f"the run failed with status {status}")
        output: NDArray[Any] = self.output.numpy(batch_index=0)
        return output


OURS: list[type[Ridgeline]] = [Ridgeline, RidgelineI16]
# The faster of these sets the bar. They read any ONNX file, which ncnn does not.
PEERS: list[type[Engine]] = [OnnxRuntime, OpenVino]
ENGINES: dict[str, type[Engine]] = {
    engine.name: engine for engine in (Ridgeline, RidgelineI16, OnnxRuntime, OpenVino, Ncnn)
}
