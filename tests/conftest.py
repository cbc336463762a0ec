import os
from pathlib import Path

import ridgeline

# Not the user's own.
os.environ.setdefault(
    "RIDGELINE_CACHE_DIR", str(Path(ridgeline.__file__).parents[2] / "kernel-cache")
)
