"""Time single operators beside ONNX Runtime, each small and large, and check that they agree."""

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from bench import report
from bench.accuracy import MINIMUM_SNR, snr
from bench.arguments import positive
from bench.engines import ENGINES, OnnxRuntime, Ridgeline
from bench.measure import take_turns
from bench.operators_cases import GROUPS, SIZES, cases
from bench.operators_model import Array
from bench.pages import write_atomically
from bench.results import threads_title
from bench.worker import EngineError, Worker, time_round

PAGE = Path(__file__).resolve().parents[1] / "docs" / "operator-speed.md"
BEGIN = "<!-- results -->"
ROUND_SECONDS = 0.002
RANDOM_OPERATORS = ("Random", "Bernoulli", "Multinomial")
HALF_SNR = 55.0  # Rounding to float16 once leaves about 70 dB.


class Runner:
    """One engine's side, in a worker: it loads case after case."""

    def __init__(self, engine: str, threads: int):
        self.engine, self.threads = engine, threads
        self.cases = {size: cases(size) for size in SIZES}

    def load(self, title: str, size: str) -> list[Array]:
        """Returns the outputs, with each sequence's tensors in its place."""
        model, feeds = self.cases[size][title].build()
        library = ENGINES[self.engine].library()
        if self.engine == Ridgeline.name:
            self.call = partial(library.Inferencer(model, threads=self.threads).run, feeds)
            outputs = self.call().values()
        else:
            options = library.SessionOptions()
            options.intra_op_num_threads = self.threads
            library.set_default_logger_severity(4)
            self.call = partial(library.InferenceSession(model, options).run, None, feeds)
            outputs = self.call()
        return [part for y in outputs for part in (y if isinstance(y, list) else [y])]

    def time_round(self) -> float:
        return time_round(self.call, ROUND_SECONDS)


@dataclass(frozen=True)
class Timing:
    seconds: float
    speedup: float  # The median over the rounds of ONNX Runtime's time divided by ours.


Column = tuple[str, int]  # A size and a thread count.
Timings = dict[str, dict[Column, Timing]]  # By title.


def agree(title: str, expected: Array, actual: Array) -> bool:
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        return False
    if title.startswith(RANDOM_OPERATORS) or np.array_equal(expected, actual):
        return True
    if expected.dtype.kind == "f":
        return snr(expected, actual) >= (HALF_SNR if expected.itemsize == 2 else MINIMUM_SNR)
    # Bytes that were rounded from floats may fall on either side of a tie.
    rounded = any(word in title for word in ("Resize linear", "QLinear", "Quantize"))
    return rounded and np.abs(expected.astype(np.int64) - actual).max() <= 1


def measure(workers: dict[str, Worker[Runner]], title: str, size: str, rounds: int) -> Timing:
    load = partial(Runner.load, title=title, size=size)
    actual, expected = (worker.ask(load) for worker in workers.values())
    if len(actual) != len(expected) or not all(map(partial(agree, title), expected, actual)):
        raise EngineError("the outputs differ from ONNX Runtime's")
    ours, theirs = take_turns(workers, Runner.time_round, rounds).values()
    return Timing(median(ours), float(np.median(np.divide(theirs, ours))))


def measure_all(titles: list[str], threads: int, rounds: int, timings: Timings) -> Iterator[str]:
    """Fills in `timings`, and yields the faults. An engine's error ends its worker."""
    pending = [(title, size) for title in reversed(titles) for size in reversed(SIZES)]
    while pending:
        with ExitStack() as stack:
            workers = {
                engine.name: stack.enter_context(
                    closing(Worker(engine.title, partial(Runner, engine.name, threads)))
                )
                for engine in (Ridgeline, OnnxRuntime)
            }
            while pending:
                title, size = pending.pop()
                try:
                    timings[title][size, threads] = measure(workers, title, size, rounds)
                except EngineError as error:
                    yield f"{title}, {size}, {threads_title(threads)}: {error}"
                    break


def heading(column: Column) -> str:
    return f"{column[0].capitalize()}, {threads_title(column[1])}"


def summary_record(timings: Timings, column: Column) -> dict[str, str]:
    speedups = {title: row[column].speedup for title, row in timings.items() if column in row}
    worst = min(speedups, key=speedups.__getitem__)
    return {
        "Size": heading(column),
        "Cases": str(len(speedups)),
        "Geometric mean": f"{geometric_mean(speedups.values()):.2f}",
        **{f"Under {bar}": str(sum(x < bar for x in speedups.values())) for bar in (1.0, 0.8, 0.5)},
        "Worst": f"{speedups[worst]:.2f} ({worst})",
    }


def cell(timing: Timing | None) -> str:
    if timing is None:
        return "failed"
    text = f"{timing.speedup:.2f} ({timing.seconds * 1e6:,.{int(timing.seconds < 1e-4)}f})"
    return f"**{text}**" if timing.speedup < 1 else text


def markdown(timings: Timings) -> str:
    columns = list(dict.fromkeys(column for row in timings.values() for column in row))
    parts = [report.describe_machine([Ridgeline.name, OnnxRuntime.name])]
    if columns:
        parts.append(report.table([summary_record(timings, column) for column in columns]))
    for name, group in GROUPS.items():
        records = [
            {"Case": case.title} | {heading(c): cell(timings[case.title].get(c)) for c in columns}
            for case in group(SIZES["small"])
            if case.title in timings
        ]
        if records:
            parts += [f"## {name}", report.table(records)]
    return "\n\n".join(parts)


def parse_options(operators: set[str]) -> Any:
    parser = argparse.ArgumentParser(prog="python -m bench.operators", description=__doc__)
    add = parser.add_argument
    add("operator", nargs="*", help="such as ReduceSum (default: all)")
    add("--threads", nargs="+", type=positive, default=[1], metavar="N", help="default: 1")
    add("--rounds", type=positive, default=5, help="turns that each engine takes (default: 5)")
    add("--write-docs", action="store_true", help=f"rewrite the results in docs/{PAGE.name}")
    options = parser.parse_args()
    if unknown := sorted({*options.operator} - operators):
        parser.error(f"there is no case for {', '.join(unknown)}")
    if options.write_docs and options.operator:
        parser.error("--write-docs needs every operator")
    return options


def main() -> int:
    table = cases("small").values()
    options = parse_options({case.operator for case in table})
    # Unwind on SIGTERM too, since frozen workers cannot notice that their parent has gone.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    titles = [c.title for c in table if not options.operator or c.operator in options.operator]
    timings: Timings = {title: {} for title in titles}
    failed = False
    for threads in sorted(set(options.threads)):
        for fault in measure_all(titles, threads, options.rounds, timings):
            print(f"error: {fault}", file=sys.stderr)
            failed = True
    text = markdown(timings)
    print(text)
    if options.write_docs and not failed:
        introduction = PAGE.read_text(encoding="utf-8").partition(BEGIN)[0]
        write_atomically(PAGE, f"{introduction}{BEGIN}\n{text}\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
