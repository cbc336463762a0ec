"""The MLP through a queue pair, from C and from Python."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime  # type: ignore[import-untyped]

import ridgeline
from bench.queues.models import mlp_path

CLIENT = Path(ridgeline.__file__).parents[2] / "queue_client"
ROWS, BURST = 512, 64

TITLES = {
    "run": "Ridgeline, a plain run",
    "lone": "Ridgeline, a lone request's round trip",
    "bursts": "Ridgeline, bursts",
    "peer": "ONNX Runtime, one request at a time",
    "peer_batched": "ONNX Runtime, batches of 64 by hand",
}


def from_c(rounds: int) -> list[dict[str, float]]:
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*")
    output = subprocess.check_output([CLIENT, mlp_path(), library, str(rounds)], text=True)
    return [json.loads(line) for line in output.splitlines()]


def nanoseconds(work: Callable[[], object]) -> float:
    """For one of the rows that `work` does."""
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < 0.05:
        work()
        count += ROWS
    return 1e9 * (time.perf_counter() - start) / count


def from_python(rounds: int) -> list[dict[str, float]]:
    x = np.random.default_rng(0).standard_normal((ROWS, 64), np.float32)
    feeds = [{"x": x[row : row + 1]} for row in range(ROWS)]
    batches = [{"x": x[row : row + BURST]} for row in range(0, ROWS, BURST)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(mlp_path(), options)
    net, device = ridgeline.Inferencer(mlp_path(), threads=1), ridgeline.QueueDevice()
    device.configure()
    device.set_up_queue_pair(0)
    device.start_model(device.load_model(mlp_path(), threads=1))
    device.start()

    def stream(burst: int, depth: int) -> None:
        sent = received = 0
        while received < ROWS:
            if sent < ROWS and sent - received < depth:
                requests = [ridgeline.Request(0, feed) for feed in feeds[sent : sent + burst]]
                sent += device.enqueue_burst(0, requests)
            received += len(device.dequeue_burst(0))

    works: dict[str, Callable[[], object]] = {
        "run": lambda: [net.run(feed) for feed in feeds],
        "lone": lambda: stream(1, 1),
        "bursts": lambda: stream(BURST, ROWS),
        "peer": lambda: [peer.run(None, feed) for feed in feeds],
        "peer_batched": lambda: [peer.run(None, feed) for feed in batches],
    }
    return [{name: nanoseconds(work) for name, work in works.items()} for _ in range(rounds)]


def records(rounds: int) -> list[dict[str, str]]:
    rows = {name: {"The MLP": title} for name, title in TITLES.items()}
    for language, turns in {"C": from_c(rounds), "Python": from_python(rounds)}.items():
        for name, row in rows.items():
            row[f"{language}: ns a request"] = f"{median(turn[name] for turn in turns):.0f}"
            ratio = median(turn["peer"] / turn[name] for turn in turns)
            row[f"{language}: x one at a time"] = f"{ratio:.1f}"
    return list(rows.values())
