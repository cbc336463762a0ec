"""The `ridge` device of PyTorch. Its functions are also those of `torch.ridge`.

import ridgeline.torch
model.to("ridge")(torch.randn(8, 64, device="ridge"))
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

import _ridgeline_slot
from ridgeline._core import UnsupportedError
from ridgeline._records import DeviceInfo

if not _ridgeline_slot.claim():
    raise UnsupportedError(
        f"PyTorch has one slot for a device, and '{torch._C._get_privateuse1_backend_name()}' has "
        "it; torch.compile(backend='ridgeline') needs none"
    )

from ridgeline.torch import _start

Device = torch.device | str | int | None

_lazy_init = _start.start


def _index(device: Device) -> int:
    _start.start()
    index = device if isinstance(device, int | None) else torch.device(device).index
    return torch.accelerator.current_device_index() if index is None else index


def _generator(device: Device) -> torch.Generator:
    index = _index(device)
    generator: torch.Generator = torch.ops.ridge.default_generator(index)
    return generator


def devices() -> list[DeviceInfo]:
    """What `ridge:0`, `ridge:1` and so on stand for."""
    _start.start()
    return list(_start.devices)


def count_host_fallbacks(*, reset: bool = False) -> dict[str, int]:
    """How often each operator has run on the host. With `reset`, counting then starts again."""
    return dict(torch.ops.ridge.host_fallbacks(reset)) if _start.devices else {}


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return bool(_start.devices)


def device_count() -> int:
    return len(devices())


def get_device_name(device: Device = None) -> str:
    return devices()[_index(device)].name


def current_device() -> int:
    return _index(None)


def set_device(device: Device) -> None:
    torch.accelerator.set_device_index(_index(device))


@contextlib.contextmanager
def device(device: Device) -> Iterator[None]:
    with torch.accelerator.device_index(_index(device)):
        yield


def synchronize(device: Device = None) -> None:
    torch.accelerator.synchronize(_index(device))


def memory_stats(device: Device = None) -> dict[str, Any]:
    return torch.accelerator.memory_stats(_index(device))


def memory_allocated(device: Device = None) -> int:
    return torch.accelerator.memory_allocated(_index(device))


def max_memory_allocated(device: Device = None) -> int:
    return torch.accelerator.max_memory_allocated(_index(device))


def memory_reserved(device: Device = None) -> int:
    return torch.accelerator.memory_reserved(_index(device))


def reset_peak_memory_stats(device: Device = None) -> None:
    torch.accelerator.reset_peak_memory_stats(_index(device))


def empty_cache() -> None:
    _start.start()
    torch.accelerator.empty_cache()


def manual_seed(seed: int) -> None:
    _generator(None).manual_seed(seed)


def manual_seed_all(seed: int) -> None:
    _ridgeline_slot.early_seed = seed
    for index in range(len(_start.devices)):
        _generator(index).manual_seed(seed)


def initial_seed() -> int:
    return _generator(None).initial_seed()


def get_rng_state(device: Device = None) -> torch.Tensor:
    return _generator(device).get_state()


def set_rng_state(state: torch.Tensor, device: Device = None) -> None:
    _generator(device).set_state(state)


def current_stream(device: Device = None) -> torch.Stream:
    return torch.accelerator.current_stream(_index(device))


Event, Stream = torch.Event, torch.Stream

_ridgeline_slot.adopt(globals())
