"""Compiling the adapter against the installed PyTorch, once for each version of either."""

import fcntl
import hashlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

import torch

from ridgeline._core import UnsupportedError

SOURCES = Path(__file__).with_name("adapter")
HEADERS = Path(__file__).parents[1] / "include"
TORCH = Path(torch.__file__).parent
# PyTorch's headers come with its own fmt.
FLAGS = ["-std=c++20", "-O2", "-fPIC", "-shared", "-fvisibility=hidden", "-DNDEBUG", "-DUSE_KINETO",
         "-DFMT_HEADER_ONLY"]  # fmt: skip


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ridgeline"
    return Path(os.environ.get("RIDGELINE_CACHE_DIR") or base) / "torch"


def compile_into(path: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    includes = [f"-I{HEADERS}", f"-isystem{TORCH}/include", f"-isystem{TORCH}/include/kineto"]
    libraries = [f"-L{TORCH}/lib", "-lc10", "-ltorch_cpu"]
    # As one unit, since most of the time goes to PyTorch's headers.
    unit = "".join(f'#include "{source.name}"\n' for source in sorted(SOURCES.glob("*.cc")))
    command = [*compiler, *FLAGS, f"-iquote{SOURCES}", *includes, "-xc++", "-", *libraries]
    try:
        done = subprocess.run([*command, "-o", path], input=unit, text=True, capture_output=True)
    except OSError as error:
        raise UnsupportedError(
            f"the ridge device needs a C++20 compiler, but '{compiler[0]}' did not start "
            f"({error.strerror}); install g++ or set CXX"
        ) from error
    if done.returncode != 0:
        cause = next((line for line in done.stderr.splitlines() if "error" in line), done.stderr)
        raise UnsupportedError(
            f"the ridge device does not compile against PyTorch {torch.__version__}: {cause}"
        )


def adapter_library() -> Path:
    digest = hashlib.sha256(f"{torch.version.git_version} {os.uname().machine} {FLAGS}".encode())
    for source in sorted([*SOURCES.glob("*.*"), *HEADERS.rglob("*.h")]):
        digest.update(source.read_bytes())
    library = cache_folder() / f"adapter-{torch.__version__}-{digest.hexdigest()[:16]}.so"
    if library.exists():
        return library
    library.parent.mkdir(parents=True, exist_ok=True)
    with library.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # It ends with its process, however that ends.
        if not library.exists():
            print("ridgeline: compiling the PyTorch adapter, this once", file=sys.stderr)
            draft = library.with_suffix(f".{os.getpid()}.draft")
            compile_into(draft)
            draft.replace(library)
    return library
