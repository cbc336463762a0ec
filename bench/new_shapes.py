"""What a call costs when its input shape is new to the engine, against the same call repeated."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from bench.applications import ocr_model
from bench.cache import model_path
from bench.engines import ENGINES, Engine
from bench.suite import MODELS_BY_NAME, InputMaker, normal, sentences
from bench.worker import Worker

WARM_UP_SHAPES = 4


@dataclass(frozen=True)
class Sweep:
    """A model, and the sizes that one axis of its inputs takes, each once."""

    name: str
    label: str
    path: Callable[[], Path]
    sizes: range
    inputs: Callable[[int], InputMaker]
    group: str = "shapes"


@dataclass(frozen=True)
class ShapeCost:
    """Medians over the shapes."""

    new_seconds: float
    repeated_seconds: float
    ratio: float


@dataclass(frozen=True)
class SweepRow:
    case: Sweep
    threads: int
    engines: dict[str, ShapeCost]


def time_sweep(sweep: Sweep, engine: Engine) -> ShapeCost:
    """No size comes twice, so no cache can know it, whatever its capacity."""
    random = np.random.default_rng(0)
    times = np.empty((len(sweep.sizes), 2))
    for pair, size in zip(times, random.permutation(sweep.sizes).tolist(), strict=True):
        for call, feed in enumerate([sweep.inputs(size)(random) for _ in pair]):
            start = time.perf_counter()
            engine.run(feed)
            pair[call] = time.perf_counter() - start
    new, repeated = times[WARM_UP_SHAPES:].T
    return ShapeCost(median(new), median(repeated), median(new / repeated))


def measure_sweep(sweep: Sweep, threads: int, engines: list[str]) -> SweepRow:
    costs = {}
    for name in engines:
        load = partial(ENGINES[name], sweep.path(), threads)
        with closing(Worker(ENGINES[name].title, load)) as worker:
            costs[name] = worker.ask(partial(time_sweep, sweep))
    return SweepRow(sweep, threads, costs)


def minilm_path() -> Path:
    return model_path(MODELS_BY_NAME["minilm"])


SWEEPS = [
    Sweep(
        "shapes-minilm",
        "MiniLM-L6, 8 to 63 tokens",
        minilm_path,
        range(8, 64),
        partial(sentences, 1),
    ),
    Sweep(
        "shapes-recogniser",
        "RapidOCR's recogniser, 160 to 472 wide",
        partial(ocr_model, "Rec"),
        range(160, 480, 8),
        partial(normal, "x", 1, 3, 48),
    ),
]
