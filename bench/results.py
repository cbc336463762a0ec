"""Measurements, and the ratios and means that follow from them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean, median
from typing import Any, Generic, TypeVar

import numpy as np

from bench.applications import Task
from bench.engines import ENGINES, PEERS, OnnxRuntime, Ridgeline
from bench.new_shapes import SweepRow
from bench.suite import Case


@dataclass(frozen=True)
class Measurement:
    round_seconds: list[float]
    snr: float
    fallbacks: list[str]

    @property
    def seconds(self) -> float:
        return median(self.round_seconds)


@dataclass(frozen=True)
class ModelMeasurement(Measurement):
    first_result_seconds: list[float]  # Each in a process of its own.
    peak_bytes: int
    roof_seconds: float | None = None

    @property
    def start_seconds(self) -> float:
        return median(self.first_result_seconds)

    @property
    def roof_share(self) -> float | None:
        return None if self.roof_seconds is None else self.roof_seconds / self.seconds


@dataclass(frozen=True)
class ApplicationMeasurement(Measurement):
    """`round_seconds` are those spent inside `run`."""

    end_to_end_seconds: list[float]
    answer: object


Workload = TypeVar("Workload", bound=Case | Task)
Result = TypeVar("Result", bound=Measurement)


@dataclass(frozen=True)
class Speedup:
    """Quartiles over the rounds of a peer's time divided by Ridgeline's: above 1 is a win."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, their_seconds: list[float], our_seconds: list[float]) -> "Speedup":
        return cls(*np.quantile(np.divide(their_seconds, our_seconds), [0.25, 0.5, 0.75]).tolist())


@dataclass(frozen=True)
class Row(Generic[Workload, Result]):
    case: Workload
    threads: int
    engines: dict[str, Result]

    @property
    def in_mean(self) -> bool:
        return True

    @property
    def peers(self) -> dict[str, Result]:
        return {peer.name: self.engines[peer.name] for peer in PEERS if peer.name in self.engines}

    def speedup(self, peer: str, ours: str = Ridgeline.name) -> Speedup:
        return Speedup.of(self.engines[peer].round_seconds, self.engines[ours].round_seconds)

    def over_onnxruntime(self) -> Speedup:
        return self.speedup(OnnxRuntime.name)

    def over_faster_peer(self, ours: str = Ridgeline.name) -> Speedup:
        return self.speedup(min(self.peers, key=lambda peer: self.engines[peer].seconds), ours)

    def faults(self) -> list[str]:
        found = []
        for name, result in self.engines.items():
            title, minimum = ENGINES[name].title, ENGINES[name].minimum_snr
            if result.snr < minimum:
                found.append(f"{title} agrees to {result.snr:.1f} dB, under {minimum:.0f}")
            if result.fallbacks:
                count, first = len(result.fallbacks), result.fallbacks[0]
                found.append(f"{title} runs {count} heavy steps on reference, first {first}")
        return found


class ModelRow(Row[Case, ModelMeasurement]):
    @property
    def in_mean(self) -> bool:
        return self.case.model.in_mean

    def start_speedup(self, ours: str) -> float:
        """Over the peer that has its first result sooner."""
        theirs = min(peer.start_seconds for peer in self.peers.values())
        return theirs / self.engines[ours].start_seconds

    def memory_share(self, ours: str) -> float:
        """Of the peak of the peer that needs less."""
        return self.engines[ours].peak_bytes / min(peer.peak_bytes for peer in self.peers.values())


class ApplicationRow(Row[Task, ApplicationMeasurement]):
    def faults(self) -> list[str]:
        wanted = self.engines[OnnxRuntime.name].answer
        return super().faults() + [
            f"{ENGINES[name].title} answers {result.answer!r}, not {wanted!r}"
            for name, result in self.engines.items()
            if result.answer != wanted
        ]


AnyRow = Row[Any, Any]
SomeRow = TypeVar("SomeRow", bound=AnyRow | SweepRow)

COMPARISONS: dict[str, Callable[[AnyRow], Speedup]] = {
    "ONNX Runtime": Row.over_onnxruntime,
    "faster peer": Row.over_faster_peer,
}


def threads_title(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def by_threads(rows: Sequence[SomeRow]) -> dict[int, list[SomeRow]]:
    counts = sorted({row.threads for row in rows})
    return {count: [row for row in rows if row.threads == count] for count in counts}


def mean_ratio(rows: Sequence[SomeRow], ratio: Callable[[SomeRow], float]) -> float:
    """A geometric mean in which each model or application counts once."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.case.group].append(ratio(row))
    return geometric_mean(map(geometric_mean, groups.values()))


def mean_speedups(rows: Sequence[AnyRow]) -> dict[str, float]:
    """The means of f32, by comparison."""
    counted = [row for row in rows if row.in_mean and Ridgeline.name in row.engines]

    def mean(compare: Callable[[AnyRow], Speedup]) -> float:
        return mean_ratio(counted, lambda row: compare(row).median)

    return {title: mean(compare) for title, compare in COMPARISONS.items() if counted}


@dataclass
class Results:
    """`rows` has, by case and thread count, a row or the error that took its place."""

    machine: str
    rows: dict[tuple[str, int], AnyRow | SweepRow | str] = field(default_factory=dict)

    @property
    def models(self) -> list[ModelRow]:
        return [row for row in self.rows.values() if isinstance(row, ModelRow)]

    @property
    def applications(self) -> list[ApplicationRow]:
        return [row for row in self.rows.values() if isinstance(row, ApplicationRow)]

    @property
    def sweeps(self) -> list[SweepRow]:
        return [row for row in self.rows.values() if isinstance(row, SweepRow)]

    def faults(self) -> list[str]:
        return [
            f"{name}, {threads_title(threads)}: {fault}"
            for (name, threads), row in self.rows.items()
            if not isinstance(row, SweepRow)
            for fault in ([row] if isinstance(row, str) else row.faults())
        ]
