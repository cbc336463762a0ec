"""Time the opencl, onednn and ort devices beside CLBlast, oneDNN and ONNX Runtime."""

import argparse

from bench.arguments import positive
from bench.devices import onednn, opencl, ort
from bench.pages import DOCS, replace_section
from bench.report import table

PAGE = DOCS / "device-speed.md"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.devices", description=__doc__)
    add = parser.add_argument
    add("--devices", nargs="+", choices=["opencl", "onednn", "ort"], help="default: all three")
    add("--threads", type=positive, default=2, help="of onednn and ort (default: 2)")
    add("--rounds", type=positive, default=9, help="turns that each side takes (default: 9)")
    add("--publish", action="store_true", help=f"write the tables into docs/{PAGE.name}")
    options = parser.parse_args()
    measurements = {
        "opencl": opencl.records(options.rounds),
        "onednn": onednn.records(options.rounds, options.threads),
        "ort": ort.records(options.rounds, options.threads),
    }
    for device in options.devices or measurements:
        text = table(list(measurements[device]))
        print(f"{device}\n\n{text}\n", flush=True)
        if options.publish:
            replace_section(PAGE, device, text)


if __name__ == "__main__":
    main()
