"""Runs the studies, and sets them out as the tables of docs/int8-performance.md."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from bench.engines import PEERS, Engine, Ridgeline
from bench.pages import DOCS, replace_section
from bench.quantized import study
from bench.quantized.files import STATIC_METHODS
from bench.quantized.study import DYNAMIC, FLOAT, NNCF, OURS_8, OURS_16, Entry, Race
from bench.report import describe_machine, milliseconds, ratio_cell, table
from bench.results import threads_title
from bench.suite import MODELS_BY_NAME

PAGE = DOCS / "int8-performance.md"
HEADLINE_MODELS = ["resnet18", "resnet50", "minilm"]
MORE_MODELS = ["mobilenetv2", "efficientnet_b0"]
MINIMUM_16_BIT_SNR = 45.0
RIVALS: list[type[Engine]] = [Ridgeline, *PEERS]


def accuracy_faults(snrs: dict[str, float]) -> list[str]:
    bars = {OURS_8: max(snrs[method] for method in STATIC_METHODS), OURS_16: MINIMUM_16_BIT_SNR}
    return [
        f"{name} reach {snrs[name]:.1f} dB, under {bar:.1f}"
        for name, bar in bars.items()
        if snrs[name] < bar
    ]


def accuracy_record(name: str, snrs: dict[str, float]) -> dict[str, str]:
    best = max(STATIC_METHODS, key=snrs.__getitem__)
    return {
        "Model": MODELS_BY_NAME[name].title,
        "Ridgeline 16 bits": f"{snrs[OURS_16]:.1f}",
        "Ridgeline 8 bits": f"{snrs[OURS_8]:.1f}",
        "ONNX Runtime static, best": f"{snrs[best]:.1f} ({best})",
        "ONNX Runtime dynamic": f"{snrs[DYNAMIC]:.1f}" if DYNAMIC in snrs else "",
        NNCF: f"{snrs[NNCF]:.1f}",
    }


def our_record(race: Race) -> dict[str, str]:
    def described(entry: Entry) -> str:
        return f"{milliseconds(race.time(entry))} ({entry[0].title}, {entry[1]})"

    floats = race.fastest_peer(FLOAT)
    return {
        "Model": race.case.label,
        "8 bits ms": milliseconds(race.time((Ridgeline, OURS_8))),
        "Fastest peer's int8 ms": described(race.fastest_int8),
        "x that": ratio_cell(race.speedup(OURS_8, race.fastest_int8)),
        "x peer's f32": f"{race.speedup(OURS_8, floats).median:.2f}",
        "16 bits ms": milliseconds(race.time((Ridgeline, OURS_16))),
        "16 bits x peer's f32": ratio_cell(race.speedup(OURS_16, floats)),
    }


def their_record(race: Race, name: str) -> dict[str, str]:
    times = {f"{e.title} ms": milliseconds(race.time((e, name))) for e in RIVALS}
    ratio = ratio_cell(race.speedup(name, race.fastest_peer(name)))
    return {"Model": race.case.label, "File": name, **times, "x faster peer": ratio}


def mean_record(races: list[Race], names: list[str], title: str) -> dict[str, str]:
    """Each model counts once."""
    ratios = defaultdict(list)
    for race in races:
        ratios[race.case.group].append(race.speedup(OURS_8, race.fastest_int8).median)
    mean = geometric_mean(geometric_mean(ratios[name]) for name in names)
    return {"Model": title, "x that": f"{mean:.2f}"}


def speed_section(races: list[Race]) -> list[str]:
    means = [
        mean_record(races, HEADLINE_MODELS, "Mean of the ResNets and MiniLM"),
        mean_record(races, HEADLINE_MODELS + MORE_MODELS, "Mean of all five"),
    ]
    return [
        f"### {threads_title(races[0].threads)}",
        table([*map(our_record, races), *means]),
        "The files that ONNX Runtime's quantiser wrote:",
        table([their_record(race, name) for race in races for name in race.their_files]),
    ]


def run(thread_counts: list[int], rounds: int, write_docs: bool) -> list[str]:
    """Prints the tables, and returns the checks that failed."""
    accuracy, faults = [], []
    races: dict[int, list[Race]] = defaultdict(list)
    for name in HEADLINE_MODELS + MORE_MODELS:
        print(f"{name}, quantised", file=sys.stderr)
        model = MODELS_BY_NAME[name]
        with tempfile.TemporaryDirectory() as folder:
            paths = study.make_files(model, Path(folder))
            snrs = study.output_snrs(model, paths)
            for threads in sorted(set(thread_counts)):
                races[threads] += [study.race(case, paths, threads, rounds) for case in model.cases]
        accuracy.append(accuracy_record(name, snrs))
        if name in HEADLINE_MODELS:
            faults += [f"- {name}: {fault}" for fault in accuracy_faults(snrs)]
    parts = [describe_machine([engine.name for engine in RIVALS])]
    parts += ["Checks that failed:", "\n".join(faults)] if faults else []
    parts += ["### Output SNR, in dB", table(accuracy)]
    text = "\n\n".join(parts + [part for some in races.values() for part in speed_section(some)])
    print(text)
    if write_docs:
        replace_section(PAGE, "results", text)
    return faults
