"""`ridgeline serve` beside ONNX Runtime behind FastAPI, under load from wrk."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from bench.accuracy import MINIMUM_SNR, snr
from bench.cache import model_path
from bench.engines import OnnxRuntime
from bench.queues.models import mlp_path
from bench.suite import CASES, Tensors
from bench.worker import EngineError

LENGTH = "Inference-Header-Content-Length"
# The case, whether its tensors are binary, and the connections.
LOADS = [
    ("mlp", False, 1),
    ("mlp", False, 64),
    ("minilm-1x16", False, 1),
    ("minilm-1x16", False, 16),
    ("minilm-1x128", False, 16),
    ("minilm-1x128", True, 16),
    ("resnet18", True, 4),
]
CASE = {case.name: case for case in CASES}


class Figures(NamedTuple):
    rate: float
    p99_ms: float


def encode(feeds: Tensors, binary: bool) -> tuple[bytes, dict[str, str]]:
    inputs = [
        {"name": name, "shape": x.shape, "datatype": "FP32" if x.dtype == "f4" else "INT64"}
        | (
            {"parameters": {"binary_data_size": x.nbytes}}
            if binary
            else {"data": x.ravel().tolist()}
        )
        for name, x in feeds.items()
    ]
    text = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": binary}}).encode()
    if not binary:
        return text, {"Content-Type": "application/json"}
    return b"".join([text, *(x.tobytes() for x in feeds.values())]), {LENGTH: str(len(text))}


@contextmanager
def serving(model: Path, workers: int | None, *options: str) -> Iterator[tuple[str, int]]:
    """Ridgeline, or that many processes of FastAPI. Gives the URL to post to, and the process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = ["ridgeline", "serve", str(model), "--name", "model", *options]
    if workers is not None:
        command = ["uvicorn", "bench.queues.fastapi_peer:app", "--workers", str(workers)]
        command += ["--log-level", "error", "--no-access-log"]
    threads = len(os.sched_getaffinity(0)) // (workers or 1)
    environment = os.environ | {"MODEL": str(model), "THREADS": str(threads)}
    command = [sys.executable, "-m", *command, "--port", port]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", int(port))) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v2/models/model/infer", process.pid
        finally:
            process.terminate()


def check(url: str, path: Path, feeds: Tensors, binary: bool) -> None:
    with urllib.request.urlopen(urllib.request.Request(url, *encode(feeds, binary))) as response:
        body, length = response.read(), response.headers[LENGTH]
    actual = (
        np.frombuffer(body[int(length) :], "f4")
        if binary
        else json.loads(body)["outputs"][0]["data"]
    )
    if snr(OnnxRuntime(path, 1).run(feeds).ravel(), np.asarray(actual)) < MINIMUM_SNR:
        raise EngineError(f"{url} gives a wrong result")


def load(url: str, feeds: Tensors, binary: bool, connections: int, seconds: int) -> Figures:
    body, headers = encode(feeds, binary)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(body)
        Path(folder, "post.lua").write_text(
            'wrk.method = "POST"  wrk.body = io.open("body", "rb"):read("*a")\n'
            'function done(_, latency) print("p99 " .. latency:percentile(99)) end'
        )
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "-s", "post.lua", url]
        command += [f"-H{name}: {value}" for name, value in headers.items()]
        output = subprocess.check_output(command, cwd=folder, text=True)
    found = re.search(r"Requests/sec: *(\S+).*p99 (\d+)", output, re.S)
    if found is None or "Non-2xx" in output or "Socket errors" in output:
        raise EngineError(f"wrk met errors:\n{output}")
    return Figures(float(found[1]), int(found[2]) / 1e3)


def records(rounds: int, seconds: int) -> Iterator[dict[str, str]]:
    for name, binary, connections in LOADS:
        case, feeds = CASE[name], CASE[name].inputs()
        path = mlp_path() if name == "mlp" else model_path(case.model)
        with serving(path, None) as ours, serving(path, 1) as one, serving(path, 2) as two:
            urls = [url for url, _ in (ours, one, two)]
            for url in urls:
                check(url, path, feeds, binary)
            turns = [
                [load(url, feeds, binary, connections, seconds) for url in urls]
                for _ in range(rounds)
            ]
        mine, *peers = (
            Figures(*map(median, zip(*own, strict=True))) for own in zip(*turns, strict=True)
        )
        rate, p99 = max(peer.rate for peer in peers), min(peer.p99_ms for peer in peers)
        yield {
            "Model": case.label,
            "Tensors": "binary" if binary else "JSON",
            "Connections": str(connections),
            "Ridgeline /s": f"{mine.rate:.0f}",
            "FastAPI /s": f"{rate:.0f}",
            "x": f"{mine.rate / rate:.2f}",
            "Ridgeline p99 ms": f"{mine.p99_ms:.2f}",
            "FastAPI p99 ms": f"{p99:.2f}",
        }
