"""Run trained models on real data in i16 and in f32, and compare their outputs."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from bench.arguments import positive
from bench.fidelity import data
from bench.fidelity.studies import STUDIES, Finding, Study, run_study
from bench.pages import DOCS, replace_section
from bench.report import table

PAGE = DOCS / "i16-accuracy.md"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.fidelity", description=__doc__)
    add = parser.add_argument
    add("--model", nargs="+", choices=STUDIES, metavar="NAME", help=", ".join(STUDIES))
    add("--inputs", type=positive, default=1000, metavar="N", help="of each kind (default: 1000)")
    add("--write-docs", action="store_true", help=f"rewrite the results in docs/{PAGE.name}")
    options = parser.parse_args()
    if options.write_docs and options.model:
        parser.error("--write-docs needs every model")
    return options


def describe_data(count: int) -> str:
    photos = set(data.photo_files(count))
    scenes = len(photos & set(data.files(data.SCENES)))
    recordings = data.recording_files(count)
    minutes = sum(len(data.recording(path)) for path in recordings) / data.RATE / 60
    return (
        f"{count:,} crops of {len(photos)} photos ({scenes} scenes and {len(photos) - scenes} "
        f"cut-out objects), {len(data.passages(count)):,} different passages, and "
        f"{len(recordings):,} different recordings ({minutes:.0f} minutes)."
    )


def record(study: Study, finding: Finding) -> dict[str, str]:
    return {
        "Model": study.title,
        "Inputs": f"{finding.inputs:,} {study.unit}",
        "SNR dB": f"{finding.pooled_snr:.1f}",
        "Worst input": f"{finding.worst_snr:.1f}",
        "Top-1 is": study.decision.title,
        "Differing": f"{finding.differing:,} of {finding.choices:,}",
        "Same": f"{finding.agreement:.2%}",
        "In i16": f"{finding.fixed_point_share:.0%}",
        "Recomputed": f"{finding.recomputed_share:.1%}",
        "Bar": "met" if finding.passes else "**missed**",
    }


def run_studies(names: list[str], count: int) -> dict[str, Finding]:
    """A process on each CPU takes one model after another."""
    findings = {}
    cpus, context = len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(cpus, context) as pool:
        for name, finding in zip(
            names, pool.map(partial(run_study, count=count), names), strict=True
        ):
            print(f"{name}: {finding}", file=sys.stderr)
            findings[name] = finding
    return findings


def main() -> int:
    options = parse_options()
    try:
        heading = describe_data(options.inputs)
        findings = run_studies(options.model or list(STUDIES), options.inputs)
    except (FileNotFoundError, ImportError) as error:
        print(f"error: {error}; `make fidelity` installs what is needed", file=sys.stderr)
        return 1
    text = f"{heading}\n\n{table([record(STUDIES[name], one) for name, one in findings.items()])}"
    print(text)
    if options.write_docs:
        replace_section(PAGE, "results", text)
    return 0 if all(finding.passes for finding in findings.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
