import os

from built import BUILD

# Not the user's own.
os.environ.setdefault("RIDGELINE_CACHE_DIR", str(BUILD / "kernel-cache"))
