"""One model in every quantised form: how accurate each is, and how fast on each engine."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from bench.accuracy import decibels, energies
from bench.cache import model_path
from bench.engines import PEERS, Engine, OnnxRuntime, OpenVino, Ridgeline
from bench.measure import ROTATED_INPUTS, take_turns
from bench.quantized import files, samples
from bench.results import Speedup
from bench.suite import Case, Model
from bench.worker import Trial, Worker

JUDGED_SAMPLES = 200
FLOAT, NNCF, DYNAMIC, OURS_8, OURS_16 = "f32", "NNCF", "Dynamic", "8 bits", "16 bits"

Entry = tuple[type[Engine], str]  # An engine, and the name of the file that it runs.


def make_files(model: Model, folder: Path) -> dict[str, Path]:
    methods = files.STATIC_METHODS + ([DYNAMIC] if model.attention_layers else [])
    return {
        FLOAT: model_path(model),
        OURS_8: files.our_file(model, 8, folder),
        OURS_16: files.our_file(model, 16, folder),
        NNCF: files.nncf_file(model),
    } | {method: files.onnxruntime_file(model, method) for method in methods}


def maker_of(name: str) -> type[Engine]:
    return {OURS_8: Ridgeline, OURS_16: Ridgeline, NNCF: OpenVino}.get(name, OnnxRuntime)


def output_snrs(
    model: Model, paths: dict[str, Path], count: int = JUDGED_SAMPLES
) -> dict[str, float]:
    """Of each file on its maker's engine, against the float model on ONNX Runtime."""
    feeds = samples.held_out(model, count)
    expected = list(map(OnnxRuntime(model_path(model), 2).run, feeds))

    def snr(engine: Engine) -> float:
        pairs = zip(expected, map(engine.run, feeds), strict=True)
        return decibels(*np.sum([energies(*pair, model.logits) for pair in pairs], axis=0))

    return {name: snr(maker_of(name)(path, 2)) for name, path in paths.items() if name != FLOAT}


@dataclass(frozen=True)
class Race:
    case: Case
    threads: int
    seconds: dict[Entry, list[float]]  # In each round.

    def time(self, entry: Entry) -> float:
        return median(self.seconds[entry])

    def fastest_peer(self, *names: str) -> Entry:
        entries = [entry for entry in self.seconds if entry[0] in PEERS and entry[1] in names]
        return min(entries, key=self.time)

    def speedup(self, ours: str, theirs: Entry) -> Speedup:
        return Speedup.of(self.seconds[theirs], self.seconds[Ridgeline, ours])

    @property
    def their_files(self) -> list[str]:
        """Those that ONNX Runtime's quantiser wrote."""
        ran = [name for engine, name in self.seconds if engine is Ridgeline]
        return [name for name in ran if maker_of(name) is OnnxRuntime]

    @property
    def fastest_int8(self) -> Entry:
        return self.fastest_peer(NNCF, *self.their_files)


def race(case: Case, paths: dict[str, Path], threads: int, rounds: int) -> Race:
    # The way of calibrating changes the scales alone, and so not the time.
    theirs = [name for name in paths if name.startswith(("MinMax", DYNAMIC))]
    entries: list[Entry] = [(Ridgeline, name) for name in (OURS_8, OURS_16, *theirs)]
    entries += [(peer, name) for peer in PEERS for name in (FLOAT, *theirs)] + [(OpenVino, NNCF)]
    feeds = [case.inputs(seed) for seed in range(ROTATED_INPUTS)]
    if case.model.convolutional:
        feeds = samples.held_out(case.model, JUDGED_SAMPLES)[:ROTATED_INPUTS]
    with ExitStack() as stack:
        workers = {}
        for engine, name in entries:
            start = partial(Trial, engine, paths[name], threads, feeds)
            title = f"{engine.title} on {name}"
            workers[title] = stack.enter_context(closing(Worker(title, start)))
            workers[title].ask(Trial.first_result_seconds)
        seconds = take_turns(workers, Trial.time_round, rounds)
    return Race(case, threads, dict(zip(entries, seconds.values(), strict=True)))
