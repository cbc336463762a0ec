"""Time the functions of complex numbers and quaternions beside NumPy."""

import argparse
import functools
import os
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ridgeline
from bench.accuracy import snr
from bench.arguments import positive
from bench.measure import take_turns
from bench.pages import DOCS, replace_section
from bench.report import milliseconds, table
from bench.worker import Worker, time_round

Array = NDArray[Any]
Shape = tuple[int, ...]
PAGE = DOCS / "complex.md"
LINES = [(1000,), (100_000,), (4_000_000,)]

CASES: list[tuple[str, str, tuple[Shape, ...]]] = [
    *(("complex", "multiply", (line, line)) for line in LINES),
    ("complex", "multiply", ((300, 1000), (1000,))),
    *(("complex", "matmul", ((n, n), (n, n))) for n in (32, 200, 1000)),
    ("complex", "matmul", ((5000, 64), (64, 16))),
    ("complex", "matmul", ((1000, 1000), (1000,))),
    ("complex", "matmul", ((1000,), (1000, 1000))),
    *(("complex", name, (LINES[1], LINES[1])) for name in ("add", "divide")),
    *(("complex", name, (LINES[1],)) for name in ("conjugate", "magnitude", "exp", "sum")),
    *(("complex", "fft", (shape,)) for shape in [(1024,), (256, 1024), (1_000_000,)]),
    *(("quaternion", "multiply", (line, line)) for line in LINES),
]


def hamilton_product(a: Array, b: Array) -> Array:
    (aw, ax, ay, az), (bw, bx, by, bz) = np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0)
    parts = [
        aw * bw - ax * bx - ay * by - az * bz,
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
    ]
    return np.stack(parts, -1)


class Trial:
    def __init__(self, side: str, case: int, real: type) -> None:
        numbers, name, shapes = CASES[case]
        random, parts = np.random.default_rng(0), 2 if numbers == "complex" else 4
        operands: list[Array] = [random.standard_normal((*x, parts)).astype(real) for x in shapes]
        function: Callable[..., Array] = hamilton_product
        if numbers == "complex":
            operands = [x[..., 0] + 1j * x[..., 1] for x in operands]
            function = getattr(np.fft if name == "fft" else np, name.replace("magnitude", "abs"))
        if side == "Ridgeline":
            function = getattr(getattr(ridgeline, numbers), name)
        self.call = functools.partial(function, *operands)

    def output(self) -> Array:
        return np.stack([self.call().real, self.call().imag])

    def time_round(self) -> float:
        return time_round(self.call)


def measure(case: int, real: type, rounds: int) -> tuple[float, float]:
    """Our seconds, and NumPy's over ours."""
    sides = ("NumPy", "Ridgeline")
    workers = {side: Worker(side, functools.partial(Trial, side, case, real)) for side in sides}
    try:
        expected, actual = (workers[side].ask(Trial.output) for side in sides)
        if snr(expected, actual) < 90:
            raise SystemExit(f"{CASES[case]} differs from NumPy's result")
        times = take_turns(workers, Trial.time_round, rounds)
    finally:
        for worker in workers.values():
            worker.close()
    return median(times["Ridgeline"]), median(a / b for a, b in zip(*times.values(), strict=True))


def records(options: argparse.Namespace) -> Iterator[dict[str, str]]:
    for case, (numbers, name, shapes) in enumerate(CASES):
        title = f"{numbers} {name} {' by '.join('x'.join(map(str, x)) for x in shapes)}"
        if options.only not in title:
            continue
        record = {"Function": title}
        for real in (np.float32, np.float64):
            seconds, gain = measure(case, real, options.rounds)
            record |= {
                f"{real.__name__} ms": milliseconds(seconds),
                f"{real.__name__} gain": f"{gain:.2f}",
            }
        yield record


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.algebra", description=__doc__)
    add = parser.add_argument
    add("--only", default="", help="only the rows whose name has this text")
    add("--threads", type=positive, default=2, help="for Ridgeline and for OpenBLAS (default: 2)")
    add("--rounds", type=positive, default=7, help="turns that each side takes (default: 7)")
    add("--publish", action="store_true", help=f"write the table into docs/{PAGE.name}")
    options = parser.parse_args()
    os.environ["RIDGELINE_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(options.threads)
    text = table(list(records(options)))
    print(text)
    if options.publish:
        replace_section(PAGE, f"{options.threads} threads", text)


if __name__ == "__main__":
    main()
