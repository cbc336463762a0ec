"""Rows of results as Markdown tables that also read well in a terminal."""

import math
import os
import platform
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from bench.engines import ENGINES, OURS, Ncnn, OnnxRuntime, Ridgeline, RidgelineI16
from bench.new_shapes import ShapeCost, SweepRow
from bench.results import (
    COMPARISONS,
    AnyRow,
    ApplicationMeasurement,
    Measurement,
    ModelMeasurement,
    ModelRow,
    Speedup,
    mean_speedups,
)


def describe_machine(engines: list[str]) -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    versions = ", ".join(
        f"{ENGINES[name].title} {ENGINES[name].library().__version__.split('-')[0]}"
        for name in engines
        if name != RidgelineI16.name
    )
    cpus = len(os.sched_getaffinity(0))
    return f"{processor}, {cpus} CPUs; {versions}; Python {platform.python_version()}."


def milliseconds(seconds: float) -> str:
    """Three significant digits, and never an exponent."""
    value = seconds * 1e3
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def table(records: list[dict[str, str]]) -> str:
    """The first record gives the columns. The first column is aligned left and the rest right."""
    header = list(records[0])
    lines = [header, *([record.get(title, "") for title in header] for record in records)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def time_cell(result: Measurement) -> str:
    if isinstance(result, ApplicationMeasurement):
        return f"{milliseconds(result.seconds)} [{milliseconds(median(result.end_to_end_seconds))}]"
    return milliseconds(result.seconds)


def ratio_cell(ratio: Speedup) -> str:
    return f"{ratio.median:.2f} ({ratio.low:.2f}-{ratio.high:.2f})"


def quality_cells(ours: Measurement) -> dict[str, str]:
    cells = {}
    if isinstance(ours, ModelMeasurement) and ours.roof_share is not None:
        cells["Of roof"] = f"{ours.roof_share:.0%}"
    return cells | {"SNR dB": f"{ours.snr:.0f}"}


def speed_record(row: AnyRow, subject: str, engines: list[str]) -> dict[str, str]:
    record = {subject: row.case.label}
    for name in engines:
        result, absent = row.engines.get(name), "" if name == Ncnn.name else "cannot run it"
        record[f"{ENGINES[name].title} ms"] = time_cell(result) if result else absent
    if Ridgeline.name in row.engines:
        record |= {f"x {title}": ratio_cell(compare(row)) for title, compare in COMPARISONS.items()}
        if Ncnn.name in row.engines:
            record["x ncnn"] = f"{row.speedup(Ncnn.name).median:.2f}"
        record |= quality_cells(row.engines[Ridgeline.name])
    return record


def speed_table(rows: Sequence[AnyRow], subject: str) -> str:
    """The engines that compute in f32."""
    present = {name for row in rows for name in row.engines} - {RidgelineI16.name}
    engines = [name for name in ENGINES if name in present]
    records = [speed_record(row, subject, engines) for row in rows]
    if means := {f"x {title}": f"{mean:.2f}" for title, mean in mean_speedups(rows).items()}:
        records.append({subject: "Geometric mean"} | means)
    return table(records)


def i16_record(row: AnyRow, subject: str) -> dict[str, str]:
    result = row.engines[RidgelineI16.name]
    record = {subject: row.case.label, "i16 ms": time_cell(result)}
    record["x faster peer"] = ratio_cell(row.over_faster_peer(RidgelineI16.name))
    if Ridgeline.name in row.engines:
        record["x our f32"] = ratio_cell(row.speedup(Ridgeline.name, RidgelineI16.name))
    record |= quality_cells(result)
    if isinstance(result, ApplicationMeasurement):
        same = result.answer == row.engines[OnnxRuntime.name].answer
        record["Answer"] = "same" if same else "**differs**"
    return record


def i16_blocks(rows: Sequence[AnyRow], subject: str) -> list[str]:
    records = [i16_record(row, subject) for row in rows if RidgelineI16.name in row.engines]
    return ["Ridgeline in i16, against the peers in f32:", table(records)] if records else []


def engine_record(row: ModelRow | SweepRow, cell: Callable[[Any], str]) -> dict[str, str]:
    """Without ncnn, which loads a file that was converted beforehand."""
    results = {name: result for name, result in row.engines.items() if name != Ncnn.name}
    return {"Model": row.case.label} | {
        ENGINES[name].title: cell(results[name]) for name in results
    }


def startup_cell(result: ModelMeasurement) -> str:
    return f"{milliseconds(result.start_seconds)} ms, {result.peak_bytes / 2**20:4.0f} MiB"


def startup_table(rows: Sequence[ModelRow]) -> str:
    records = [engine_record(row, startup_cell) for row in rows]
    for row, record in zip(rows, records, strict=True):
        if ours := [engine.name for engine in OURS if engine.name in row.engines]:
            record["x faster peer"] = ", ".join(f"{row.start_speedup(name):.2f}" for name in ours)
            record["Of leaner peer"] = ", ".join(f"{row.memory_share(name):.2f}" for name in ours)
    return table(records)


def shape_cell(cost: ShapeCost) -> str:
    return f"{milliseconds(cost.repeated_seconds)} ms, {cost.ratio - 1:+4.0%}"


def shape_table(rows: Sequence[SweepRow]) -> str:
    return table([engine_record(row, shape_cell) for row in rows])
