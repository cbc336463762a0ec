"""Time the queues and the server beside ONNX Runtime."""

import argparse
from collections.abc import Callable, Iterable

from bench.arguments import positive
from bench.pages import DOCS, replace_section
from bench.queues import bursts, overload, serving
from bench.report import table

PAGE = DOCS / "queue-speed.md"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.queues", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=["bursts", "serving", "overload"], help="default: all")
    add("--rounds", type=positive, default=3, help="of two seconds for each server (default: 3)")
    add("--publish", action="store_true", help=f"write the tables into docs/{PAGE.name}")
    options = parser.parse_args()
    parts: dict[str, Callable[[], Iterable[dict[str, str]]]] = {
        "bursts": lambda: bursts.records(5 * options.rounds),
        "serving": lambda: serving.records(options.rounds, seconds=2),
        "overload": overload.records,
    }
    for name in options.parts or parts:
        text = table(list(parts[name]()))
        print(f"{text}\n", flush=True)
        if options.publish:
            replace_section(PAGE, name, text)


if __name__ == "__main__":
    main()
