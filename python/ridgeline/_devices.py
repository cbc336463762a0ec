"""The device libraries that installed packages supply: plug-ins, and ONNX Runtime's."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ridgeline import _core
from ridgeline._records import DeviceInfo

_Finder = Callable[[], Any]


def _onnx_runtime() -> Path | None:
    # By its distribution, since the name `onnxruntime` may stand for Ridgeline's own drop-in.
    from importlib import metadata

    for distribution in metadata.distributions():
        if (distribution.name or "").startswith("onnxruntime"):
            folder = Path(str(distribution.locate_file("onnxruntime/capi")))
            if found := next(folder.glob("libonnxruntime.so*"), None):
                return found
    return None


@functools.cache
def _finders() -> dict[str, _Finder]:
    from importlib import metadata

    points = metadata.entry_points(group="ridgeline.devices")
    return {"ort": _onnx_runtime} | {point.name.lower(): point.load for point in points}


@functools.cache
def _library(name: str) -> str | None:
    try:
        found = _finders()[name]()
        found = found() if callable(found) else found
        return None if found is None else os.fspath(found)
    except Exception as error:
        raise _core.InvalidError(f"the entry point of device '{name}' failed: {error!r}") from error


def libraries(words: Iterable[str] | None = None) -> tuple[dict[str, str], dict[str, str]]:
    """The paths of the devices that `words` mention, or of all; and the errors of those."""
    text = " ".join(_finders() if words is None else words).lower()
    names = set(re.findall(r"[\w.-]+", text.replace("msft", "ort")))
    paths, errors = {}, {}
    for name in sorted(names & _finders().keys()):
        try:
            if path := _library(name):
                paths[name] = path
        except _core.Error as error:
            errors[name] = str(error)
    return paths, errors


def register(chain: str) -> None:
    paths, errors = libraries([chain])
    for error in errors.values():
        raise _core.InvalidError(error)
    for name, path in paths.items():
        _core.set_device_library(name, path)


def devices(*, missing: bool = False) -> list[DeviceInfo]:
    """The devices that can be used here; with `missing`, the others too, and why."""
    paths, errors = libraries()
    for name, path in paths.items():
        _core.set_device_library(name, path)
    broken = [DeviceInfo(name, "", missing=error) for name, error in errors.items()]
    return [device for device in _core.all_devices() + broken if missing or not device.missing]
