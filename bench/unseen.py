"""Time more architectures, with random weights, beside ONNX Runtime and OpenVINO."""

import argparse
import signal
import sys
from itertools import product

from bench.arguments import positive
from bench.engines import OURS, PEERS
from bench.measure import measure
from bench.pages import DOCS, replace_section
from bench.report import describe_machine
from bench.results import Results, threads_title
from bench.summary import markdown
from bench.unseen_cases import CASES, MODELS
from bench.worker import EngineError


def parse_options() -> argparse.Namespace:
    names = [model.name for model in MODELS]
    parser = argparse.ArgumentParser(prog="python -m bench.unseen", description=__doc__)
    add = parser.add_argument
    add("--model", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--rounds", type=positive, default=5, help="turns that each engine takes (default: 5)")
    add("--write-docs", action="store_true", help="rewrite the results in docs/more-models.md")
    options = parser.parse_args()
    if options.write_docs and options.model != names:
        parser.error("--write-docs needs every model")
    return options


def main() -> int:
    options = parse_options()
    # Unwind on SIGTERM too, since frozen workers cannot notice that their parent has gone.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    engines = [engine.name for engine in (*OURS, *PEERS)]
    results = Results(describe_machine(engines))
    cases = [case for case in CASES if case.group in options.model]
    for threads, case in product(sorted(set(options.threads)), cases):
        print(f"{case.name}, {threads_title(threads)}", file=sys.stderr)
        try:
            results.rows[case.name, threads] = measure(case, threads, engines, options.rounds)
        except EngineError as error:
            results.rows[case.name, threads] = str(error)
    print(markdown(results))
    if options.write_docs:
        replace_section(DOCS / "more-models.md", "results", markdown(results))
    return 1 if results.faults() else 0


if __name__ == "__main__":
    sys.exit(main())
