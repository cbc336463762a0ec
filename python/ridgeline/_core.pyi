import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from ridgeline._records import (
    DeviceInfo,
    MemoryStatistics,
    ModelHeader,
    NodePlacement,
    SupportedOperator,
    TensorInfo,
)

class _SupportsDLPack(Protocol):
    @property
    def __dlpack__(self) -> Callable[..., object]: ...

_Path: TypeAlias = str | os.PathLike[str]
_Bytes: TypeAlias = bytes | bytearray | memoryview
_Array: TypeAlias = _SupportsDLPack | np.generic
_Feeds: TypeAlias = Mapping[str, _Array | Sequence[_Array] | None]

__version__: str

class Error(Exception): ...
class InvalidError(Error): ...
class UnsupportedError(Error): ...

class DeviceTensor:
    def __init__(self, array: _Array, device: str) -> None: ...
    def numpy(self) -> NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def device(self) -> str: ...

class Profile:
    def to_dict(self) -> dict[str, Any]: ...
    def write_trace(self, path: _Path) -> None: ...
    def write_html(self, path: _Path) -> None: ...

class Comparison:
    def to_dict(self) -> dict[str, Any]: ...
    @property
    def snr(self) -> float: ...

class QuantizeReport:
    def to_dict(self) -> dict[str, Any]: ...
    def write_html(self, path: _Path) -> None: ...
    @property
    def snr(self) -> float: ...

class Inferencer:
    def __init__(
        self,
        model: _Path | _Bytes,
        device: str = "cpu",
        *,
        precision: str = "f32",
        threads: int | None = None,
        optimize: bool = True,
        strict: bool = False,
        key: _Bytes | None = None,
        external_data_dir: _Path | None = None,
    ) -> None: ...
    @overload
    def run(
        self,
        feeds: _Feeds,
        outputs: Iterable[str] | None = None,
        out: Mapping[str, NDArray[Any]] | None = None,
    ) -> dict[str, NDArray[Any]]: ...
    @overload
    def run(
        self,
        feeds: _Feeds,
        outputs: Iterable[str] | None = None,
        out: Mapping[str, _SupportsDLPack] | None = None,
        *,
        on_device: bool = False,
    ) -> dict[str, Any]: ...
    def profile(
        self, feeds: _Feeds, outputs: Iterable[str] | None = None, *, seconds: float = 2
    ) -> Profile: ...
    def placement(self) -> list[NodePlacement]: ...
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...
    @property
    def tensor_names(self) -> list[str]: ...
    @property
    def fixed_point(self) -> dict[str, dict[str, Any]]: ...
    @property
    def header(self) -> ModelHeader: ...
    @property
    def metadata(self) -> dict[str, str]: ...
    @property
    def precision(self) -> str: ...
    @property
    def threads(self) -> int: ...

def compare(
    tested: Inferencer,
    baseline: Inferencer,
    samples: _Feeds | Iterable[_Feeds],
    outputs: Iterable[str] | None = None,
) -> Comparison: ...
def quantize(
    model: _Path | _Bytes,
    samples: _Feeds | Iterable[_Feeds],
    bits: int | str = 8,
    output: _Path = ...,
    *,
    target_snr: float | None = None,
    weight_bits: int | None = None,
    layers: Mapping[str, int | str] | None = None,
    power_of_two: bool = False,
    range: str = "min-max",
    percentile: float | None = None,
    equalize: bool = True,
    bias_correction: bool = True,
    format: str | None = None,
    threads: int | None = None,
    key: _Bytes | None = None,
    external_data_dir: _Path | None = None,
    progress: bool | None = None,
) -> QuantizeReport: ...
def pack(
    model: _Path | _Bytes,
    output: _Path,
    *,
    key: _Bytes | None = None,
    external_data_dir: _Path | None = None,
) -> None: ...
def keygen(path: _Path) -> None: ...
def all_devices() -> list[DeviceInfo]: ...
def set_device_library(name: str, library: _Path) -> None: ...
def memory_statistics(device: str) -> MemoryStatistics: ...
def release_memory(device: str) -> None: ...
def synchronize(device: str) -> None: ...
def operators() -> list[SupportedOperator]: ...
def peak(
    *,
    device: str = "cpu",
    core: int | None = None,
    mixes: Iterable[str] = (),
    pairs: bool = False,
    seconds: float = 8.0,
) -> dict[str, Any]: ...
