"""The `ridgeline` command, which is a native program inside the package."""

import os
import re
import signal
import sys
from pathlib import Path

from ridgeline import _devices


def _name_device_libraries(words: list[str]) -> None:
    """Tells the program of those that installed packages supply."""
    lists_devices = words[:1] == ["devices"]
    if not lists_devices and not any(re.match("-t|--(against-)?device|verify$", w) for w in words):
        return
    paths, errors = _devices.libraries(None if lists_devices else words)
    for error in errors.values():
        print(f"ridgeline: {error}", file=sys.stderr)
    given = os.environ.get("RIDGELINE_DEVICE_LIBRARIES", "")
    entries = [given, *(f"{name}={path}" for name, path in paths.items())]
    os.environ["RIDGELINE_DEVICE_LIBRARIES"] = ":".join(entries)


def main() -> None:
    _name_device_libraries(sys.argv[1:])
    # Python ignores SIGPIPE, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "ridgeline", ["ridgeline", *sys.argv[1:]])


if __name__ == "__main__":
    main()
