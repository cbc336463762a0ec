"""What the `onednn` device adds to the time that oneDNN reports for its own primitives."""

import ctypes
import os
import tempfile
from collections.abc import Iterator
from statistics import median

import ridgeline
from bench.cache import model_path
from bench.report import milliseconds
from bench.suite import CASES, Tensors
from bench.worker import ROUND_SECONDS

STDOUT = 1


def own_seconds(net: ridgeline.Inferencer, feeds: Tensors, runs: int) -> float:
    """In its verbose mode it prints a line for each primitive, which ends with milliseconds."""
    library, terminal = ctypes.CDLL("libdnnl.so.2"), os.dup(STDOUT)
    with tempfile.TemporaryFile("w+") as log:
        os.dup2(log.fileno(), STDOUT)
        library.dnnl_set_verbose(1)
        for _ in range(runs):
            net.run(feeds)
        library.dnnl_set_verbose(0)
        os.dup2(terminal, STDOUT)
        os.close(terminal)
        log.seek(0)
        times = [float(line.rpartition(",")[2]) / 1e3 for line in log if ",exec," in line]
    steps = len(times) // runs
    return median(sum(times[start : start + steps]) for start in range(0, len(times), steps))


def time_round(net: ridgeline.Inferencer, feeds: Tensors) -> tuple[float, float, float]:
    """Seconds: of the library, of the steps that call it, and of all others."""
    profile = net.profile(feeds, seconds=ROUND_SECONDS).to_dict()
    whole = sum(step["ms"] for step in profile["steps"]) / 1e3
    calls = sum(step["ms"] for step in profile["steps"] if step["device"] == "onednn") / 1e3
    runs = max(3, min(1000, round(ROUND_SECONDS / whole)))
    return own_seconds(net, feeds, runs), calls, whole - calls


def records(rounds: int, threads: int) -> Iterator[dict[str, str]]:
    for case in CASES:
        net = ridgeline.Inferencer(model_path(case.model), "onednn", threads=threads)
        turns = [time_round(net, case.inputs()) for _ in range(rounds)]
        own, calls, rest = map(median, zip(*turns, strict=True))
        yield {
            "Model": case.label,
            "onednn steps ms": milliseconds(calls),
            "oneDNN ms": milliseconds(own),
            "Added": f"{median(turn[1] / turn[0] for turn in turns) - 1:+.1%}",
            "cpu steps ms": milliseconds(rest),
        }
