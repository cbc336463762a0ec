"""What the `ort` device adds to ONNX Runtime's own time."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median

from bench.cache import model_path
from bench.engines import OnnxRuntime, Ridgeline
from bench.measure import take_turns
from bench.report import milliseconds
from bench.suite import CASES
from bench.worker import Trial, Worker


class ThroughRidgeline(Ridgeline):
    name = "ridgeline"
    title = "ort"

    def __init__(self, path: Path, threads: int) -> None:
        self.net = self.library().Inferencer(path, "ort", threads=threads)


def records(rounds: int, threads: int) -> Iterator[dict[str, str]]:
    for case in CASES:
        arguments = model_path(case.model), threads, [case.inputs()]
        with ExitStack() as stack:
            workers = {
                engine.title: stack.enter_context(
                    closing(Worker(engine.title, partial(Trial, engine, *arguments)))
                )
                for engine in (ThroughRidgeline, OnnxRuntime)
            }
            seconds = take_turns(workers, Trial.time_round, rounds)
        added = median(a / b for a, b in zip(*seconds.values(), strict=True)) - 1
        times = {f"{title} ms": milliseconds(median(turns)) for title, turns in seconds.items()}
        yield {"Model": case.label} | times | {"Added": f"{added:+.1%}"}
