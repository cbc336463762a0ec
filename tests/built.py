"""Where the build left what the tests need."""

from pathlib import Path

import ridgeline

BUILD = Path(ridgeline.__file__).parents[2]
TOY = str(BUILD / "examples/plugin/libtoy_device.so")
FAULTY, MEMORY_ONLY, FUTURE = (
    str(BUILD / f"tests/plugins/lib{name}_device.so") for name in ("faulty", "memory", "future")
)
