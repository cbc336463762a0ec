"""Time the engines in turn on one case, and check their outputs."""

import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from bench.accuracy import snr
from bench.cache import model_path
from bench.engines import ENGINES, Ncnn, OnnxRuntime
from bench.results import ModelMeasurement, ModelRow
from bench.suite import Case, Tensors
from bench.worker import Reply, Subject, Trial, Worker

ROTATED_INPUTS = 3


def warm_page_cache(path: Path) -> None:
    """Read the model and its external weights, so that no engine pays for the disk."""
    for file in path.parent.glob(f"{path.name}*"):
        with file.open("rb") as source, open(os.devnull, "wb") as sink:
            shutil.copyfileobj(source, sink)


def take_turns(
    workers: dict[str, Worker[Subject]], method: Callable[[Subject], Reply], rounds: int
) -> dict[str, list[Reply]]:
    names = list(workers)
    replies: dict[str, list[Reply]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in names:
            replies[name].append(workers[name].ask(method))
        names.append(names.pop(0))
    return replies


def start_trial(engine: str, path: Path, threads: int, feeds: list[Tensors]) -> Worker[Trial]:
    file = ENGINES[engine].model_file(path, feeds[0])
    return Worker(ENGINES[engine].title, partial(Trial, ENGINES[engine], file, threads, feeds))


def time_starts(
    start: Callable[[str], Worker[Trial]], engines: list[str], count: int
) -> dict[str, list[float]]:
    """Seconds to the first result, in processes that end at once. The order reverses each time."""
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for index in range(count):
        for name in engines[:: 1 if index % 2 else -1]:
            with closing(start(name)) as worker:
                seconds[name].append(worker.ask(Trial.first_result_seconds))
    return seconds


def measure(case: Case, threads: int, engines: list[str], rounds: int, starts: int = 1) -> ModelRow:
    """`engines` must include ONNX Runtime, whose outputs are the standard."""
    path = model_path(case.model)
    feeds = [case.inputs(seed) for seed in range(ROTATED_INPUTS)]
    start = partial(start_trial, path=path, threads=threads, feeds=feeds)
    warm_page_cache(path)
    first_result = time_starts(start, [name for name in engines if name != Ncnn.name], starts - 1)
    with ExitStack() as stack:
        workers = {}
        for name in engines:
            workers[name] = stack.enter_context(closing(start(name)))
            first_result.setdefault(name, []).append(workers[name].ask(Trial.first_result_seconds))
        seconds = take_turns(workers, Trial.time_round, rounds)
        # Before the outputs are asked for, since copies of them would count.
        peaks = {name: worker.ask(Trial.peak_bytes) for name, worker in workers.items()}
        expected = workers[OnnxRuntime.name].ask(Trial.outputs)
        measurements = {}
        for name, worker in workers.items():
            outputs = expected if name == OnnxRuntime.name else worker.ask(Trial.outputs)
            pairs = zip(expected, outputs, strict=True)
            measurements[name] = ModelMeasurement(
                round_seconds=seconds[name],
                first_result_seconds=first_result[name],
                peak_bytes=peaks[name],
                snr=min(snr(wanted, actual, case.model.logits) for wanted, actual in pairs),
                fallbacks=worker.ask(Trial.fallbacks),
                roof_seconds=worker.ask(Trial.roof_seconds),
            )
    return ModelRow(case, threads, measurements)
