"""Time Ridgeline beside ONNX Runtime, OpenVINO and ncnn, and check that they agree."""

import argparse
import signal
import sys
import time
from itertools import product
from pathlib import Path

from bench import cache, report, saved
from bench.applications import Task
from bench.arguments import positive
from bench.engines import ENGINES, OURS, Ncnn, OnnxRuntime
from bench.measure import measure
from bench.measure_application import measure_application
from bench.new_shapes import Sweep, SweepRow, measure_sweep
from bench.pages import DOCS, replace_section, write_atomically
from bench.quantized import page as quantized
from bench.results import AnyRow, Results, threads_title
from bench.saved import ALL_CASES
from bench.suite import Case
from bench.summary import markdown
from bench.worker import EngineError

PAGE = DOCS / "performance.md"
QUANTIZED = "quantized"


def saved_run(file: str) -> Results:
    try:
        return saved.from_json(Path(file).read_text(encoding="utf-8"))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise argparse.ArgumentTypeError(f"{file} is not a saved run: {error!r}") from None


def parse_options() -> argparse.Namespace:
    names = sorted({name for case in ALL_CASES for name in (case.name, case.group)} | {QUANTIZED})
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--model", nargs="+", action="extend", choices=names, metavar="NAME", help=", ".join(names))
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="onnxruntime always runs")
    add("--rounds", type=positive, default=9, help="turns that each engine takes (default: 9)")
    add("--json", type=Path, metavar="FILE", help="where to save the run (default: .cache/runs/)")
    add("--load", type=saved_run, metavar="FILE", help="take a saved run; measure only --model")
    add("--write-docs", action="store_true", help="rewrite the results in docs/performance.md")
    options = parser.parse_args()
    options.engines = [name for name in ENGINES if name in {*options.engines, OnnxRuntime.name}]
    if options.write_docs and options.model not in (None, [QUANTIZED]) and not options.load:
        parser.error("--write-docs needs every model: leave out --model, or --load the others")
    if options.write_docs and options.engines != list(ENGINES):
        parser.error("--write-docs needs every engine")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


def engines_for(case: Case | Task | Sweep, engines: list[str]) -> list[str]:
    convolutional = isinstance(case, Case) and case.model.convolutional
    return [name for name in engines if convolutional or name != Ncnn.name]


def run_case(
    case: Case | Task | Sweep, threads: int, options: argparse.Namespace
) -> AnyRow | SweepRow | str:
    """The case's row, or the error that stopped it, so that the other cases still run."""
    engines = engines_for(case, options.engines)
    try:
        if isinstance(case, Sweep):
            return measure_sweep(case, threads, engines)
        if isinstance(case, Task):
            # An application's turns are long.
            return measure_application(case, threads, engines, (options.rounds + 1) // 2)
        return measure(case, threads, engines, options.rounds, starts=(options.rounds + 2) // 3)
    except EngineError as error:
        return str(error)


def run_cases(options: argparse.Namespace) -> Results:
    """The run is saved after every row, so that an interruption loses only one."""
    if options.load and not options.model:
        loaded: Results = options.load
        return loaded
    cases = [
        case
        for case in ALL_CASES
        if not options.model or {case.name, case.group} & {*options.model}
    ]
    results = options.load or Results(report.describe_machine(options.engines))
    file = options.json or cache.RUNS / time.strftime("%Y%m%d-%H%M%S.json")
    file.parent.mkdir(parents=True, exist_ok=True)
    print(f"saving to {file}", file=sys.stderr)
    for threads, case in product(sorted(set(options.threads)), cases):
        print(f"{case.name}, {threads_title(threads)}", file=sys.stderr)
        results.rows[case.name, threads] = run_case(case, threads, options)
        write_atomically(file, saved.to_json(results))
    return results


def missing_rows(results: Results, threads: list[int]) -> list[str]:
    """The docs show every row, with both of our precisions."""
    missing = []
    for count, case in product(sorted({*threads, *(key[1] for key in results.rows)}), ALL_CASES):
        engines = getattr(results.rows.get((case.name, count)), "engines", {})
        if any(engine.name not in engines for engine in OURS):
            missing.append(f"{case.name}, {threads_title(count)}")
    return missing


def write_docs(results: Results) -> None:
    from bench.chart import chart_svg  # Matplotlib is slow to import.

    chart = PAGE.with_suffix(".svg")
    write_atomically(chart, chart_svg(results.models))
    picture = f"![Ridgeline's speed-up over the faster peer, by model]({chart.name})"
    replace_section(PAGE, "results", f"{picture}\n\n{markdown(results)}")


def main() -> int:
    options = parse_options()
    # Unwind on SIGTERM too, since frozen workers cannot notice that their parent has gone.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    faults = []
    try:
        if QUANTIZED in options.model if options.model else not options.load:
            faults = quantized.run(options.threads, options.rounds, options.write_docs)
        if options.model == [QUANTIZED]:
            return 1 if faults else 0
        results = run_cases(options)
    except ImportError as error:
        print(f"error: {error}; `make bench` builds and installs what is needed", file=sys.stderr)
        return 1
    print(markdown(results))
    if options.write_docs:
        if missing := missing_rows(results, options.threads):
            print(f"error: --write-docs lacks {'; '.join(missing)}", file=sys.stderr)
            return 1
        write_docs(results)
    return 1 if faults or results.faults() else 0


if __name__ == "__main__":
    sys.exit(main())
