"""Opening the devices and loading the adapter, on first use."""

import threading

import torch

import _ridgeline_slot
import ridgeline
from ridgeline import _core
from ridgeline._compile.options import threads_beside
from ridgeline.torch import _build, _lower, _recurrent

# Their tensors would lie where those of another index do.
SAME_MEMORY = ("reference", "onednn", "ort", "cudnn")

_lock = threading.RLock()
_libraries: list[torch.library.Library] = []  # Their kernels last as long as they do.
devices: list[ridgeline.DeviceInfo] = []


def start() -> None:
    with _lock:
        if devices:
            return
        found = [x for x in ridgeline.devices() if x.name.partition(":")[0] not in SAME_MEMORY]
        threads = threads_beside(torch.get_num_threads())
        addresses = [_core.open_eager_device(device.name, threads) for device in found]
        torch.ops.load_library(_build.adapter_library())
        torch.ops.ridge.add_devices(addresses)
        _libraries.extend(torch.library.Library(name, "FRAGMENT") for name in ("ridge", "aten"))
        _lower.register(_libraries[0])
        _recurrent.register(_libraries[1])
        devices.extend(found)
        # Checkpointing saves the generators of a device only if it finds this.
        vars(torch.get_device_module(_ridgeline_slot.NAME))["_initialized"] = True
        if _ridgeline_slot.early_seed is not None:
            ridgeline.torch.manual_seed_all(_ridgeline_slot.early_seed)
