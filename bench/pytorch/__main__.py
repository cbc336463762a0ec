"""Time the ridge device and the compile backend beside PyTorch's eager mode and Inductor."""

import argparse
import functools
from collections.abc import Callable, Iterator
from statistics import geometric_mean, median

from bench.accuracy import snr
from bench.arguments import positive
from bench.pages import DOCS, replace_section
from bench.pytorch import trials
from bench.pytorch.operations import OPERATIONS
from bench.pytorch.trials import BACKENDS, Trial
from bench.report import milliseconds, table
from bench.suite import CASES
from bench.worker import Worker

PAGE = DOCS / "pytorch-speed.md"


class Comparison:
    """Each side has a process, and they take turns. The first side is the reference."""

    def __init__(
        self, make: Callable[..., Trial], name: str, sides: list[str], options: argparse.Namespace
    ):
        workers = {
            side: Worker(side, functools.partial(make, name, side, options.threads))
            for side in sides
        }
        try:
            self.startup = {x: workers[x].ask(Trial.first_result_seconds) for x in sides}
            outputs = {side: workers[side].ask(Trial.output) for side in sides}
            self.snr = {side: snr(outputs[sides[0]], outputs[side]) for side in sides}
            self.rounds = [
                {side: workers[side].ask(Trial.time_round) for side in sides}
                for _ in range(options.rounds)
            ]
        finally:
            for worker in workers.values():
                worker.close()

    def milliseconds(self, side: str) -> str:
        return milliseconds(median(turn[side] for turn in self.rounds))

    def ratio(self, side: str, other: str) -> float:
        return median(turn[side] / turn[other] for turn in self.rounds)


def device_records(options: argparse.Namespace) -> Iterator[dict[str, str]]:
    for name in (name for name in OPERATIONS if options.only in name):
        result = Comparison(trials.operation, name, ["cpu", "ridge"], options)
        yield {
            "Operation": name,
            "PyTorch ms": result.milliseconds("cpu"),
            "ridge ms": result.milliseconds("ridge"),
            "Share of its time": f"{result.ratio('ridge', 'cpu'):.2f}",
            "SNR dB": f"{result.snr['ridge']:.0f}",
        }


def compile_records(options: argparse.Namespace) -> Iterator[dict[str, str]]:
    pairs = {f"{b} over {a}": (a, b) for b in ("f32", "i16") for a in ("eager", "Inductor")}
    counted = []
    for case in (case for case in CASES if options.only in case.name):
        result = Comparison(trials.inference, case.name, list(BACKENDS), options)
        ratios = {title: result.ratio(*pair) for title, pair in pairs.items()}
        counted += [ratios] * case.model.in_mean
        yield (
            {"Model": case.label}
            | {f"{side} ms": result.milliseconds(side) for side in BACKENDS}
            | {title: f"{ratio:.2f}" for title, ratio in ratios.items()}
            | {"SNR dB": f"{result.snr['f32']:.0f}, {result.snr['i16']:.0f}"}
            | {"First call s": f"{result.startup['Inductor']:.0f}, {result.startup['f32']:.0f}"}
        )
    if counted:
        means = {title: f"{geometric_mean(x[title] for x in counted):.2f}" for title in pairs}
        yield {"Model": "Geometric mean, without the MLP"} | means


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.pytorch", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=["device", "compile"], default=["device", "compile"])
    add("--only", default="", help="only the rows whose name has this text")
    add("--threads", type=positive, default=2, help="default: 2")
    add("--rounds", type=positive, default=9, help="turns that each side takes (default: 9)")
    add("--publish", action="store_true", help=f"write the tables into docs/{PAGE.name}")
    options = parser.parse_args()
    for part in options.parts:
        records = {"device": device_records, "compile": compile_records}[part](options)
        text = table(list(records))
        print(f"{part}\n\n{text}\n", flush=True)
        if options.publish:
            replace_section(PAGE, f"{part}, {options.threads} threads", text)


if __name__ == "__main__":
    main()
