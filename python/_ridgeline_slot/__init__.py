"""Claims PyTorch's PrivateUse1 slot as `ridge`, and loads nothing else until that is used.

It lies outside the `ridgeline` package because `import torch` runs it in every program.
"""

import importlib
import os
import sys
import types
from importlib import metadata
from typing import Any

NAME = "ridge"
UNCLAIMED = "privateuseone"
# Naming the slot would displace these as `torch.accelerator`.
GPU_FILES = {"cuda": "/dev/nvidiactl", "hip": "/dev/kfd", "xpu": "/dev/dri"}
USERS_NAMES = frozenset(
    """Event Stream _lazy_init count_host_fallbacks current_device current_stream device
    device_count devices empty_cache get_device_name get_rng_state initial_seed manual_seed
    max_memory_allocated memory_allocated memory_reserved memory_stats reset_peak_memory_stats
    set_device set_rng_state""".split()
)

early_seed: int | None = None  # For generators that do not exist yet.


def _asked_by_pytorch() -> bool:
    """A program that never names the device must not be offered it as its accelerator."""
    caller = str(sys._getframe(2).f_globals.get("__name__"))
    return caller.startswith("torch.") and caller != "torch.serialization"


class _Module(types.ModuleType):
    """`torch.ridge`. What `ridgeline.torch` defines takes the place of these."""

    def __getattr__(self, name: str) -> Any:
        if name not in USERS_NAMES:
            raise AttributeError(f"module 'torch.{NAME}' has no attribute '{name}'")
        return lambda *args, **options: getattr(importlib.import_module("ridgeline.torch"), name)(
            *args, **options
        )

    def is_available(self) -> bool:
        return not _asked_by_pytorch()

    def device_count(self) -> int:
        return 0 if _asked_by_pytorch() else int(self.__getattr__("device_count")())

    def synchronize(self, _device: Any = None) -> None:
        pass

    def is_initialized(self) -> bool:
        return False

    def manual_seed_all(self, seed: int) -> None:
        global early_seed
        early_seed = seed

    def _is_in_bad_fork(self) -> bool:
        return False

    def get_amp_supported_dtype(self) -> list[Any]:
        return [sys.modules["torch"].float16, sys.modules["torch"].bfloat16]


_module = _Module(f"torch.{NAME}")


def adopt(definitions: dict[str, Any]) -> None:
    names = USERS_NAMES | {"is_available", "is_initialized", "manual_seed_all", "synchronize"}
    vars(_module).update({name: definitions[name] for name in names})


def claim() -> bool:
    """Whether the slot is now ours."""
    import torch

    if torch._C._get_privateuse1_backend_name() == UNCLAIMED:
        torch.utils.rename_privateuse1_backend(NAME)
        torch._register_device_module(NAME, _module)
    return getattr(torch, NAME, None) is _module


def autoload() -> None:
    """PyTorch's `torch.backends` entry point."""
    import torch

    rivals = {point.name for point in metadata.entry_points(group="torch.backends")} - {NAME}
    has_gpu = any(
        getattr(torch.version, kind, None) and os.path.exists(path)
        for kind, path in GPU_FILES.items()
    )
    # The adapter needs the profiler interface of this release.
    if not rivals and not has_gpu and torch.__version__ >= "2.16":
        claim()
