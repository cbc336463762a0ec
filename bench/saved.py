"""A run's raw results as JSON, from which every table can be made again."""

import json
import math
from dataclasses import asdict
from typing import Any

from bench.applications import TASKS, Task
from bench.new_shapes import SWEEPS, ShapeCost, Sweep, SweepRow
from bench.results import (
    ApplicationMeasurement,
    ApplicationRow,
    ModelMeasurement,
    ModelRow,
    Results,
)
from bench.suite import CASES, Case

ALL_CASES: list[Case | Task | Sweep] = [*CASES, *TASKS, *SWEEPS]
WORKLOADS = {case.name: case for case in ALL_CASES}
KINDS: dict[type, tuple[type, type]] = {
    Case: (ModelRow, ModelMeasurement),
    Task: (ApplicationRow, ApplicationMeasurement),
    Sweep: (SweepRow, ShapeCost),
}


def fields_json(result: Any) -> dict[str, Any]:
    fields = asdict(result)
    if math.isinf(fields.get("snr", 0)):
        fields["snr"] = str(fields["snr"])  # JSON has no infinity.
    return fields


def to_json(results: Results) -> str:
    rows = [
        {"case": name, "threads": threads}
        | (
            {"error": row}
            if isinstance(row, str)
            else {"engines": {engine: fields_json(one) for engine, one in row.engines.items()}}
        )
        for (name, threads), row in results.rows.items()
    ]
    return json.dumps({"machine": results.machine, "rows": rows}, indent=2) + "\n"


def row_from(entry: dict[str, Any]) -> Any:
    case = WORKLOADS[entry["case"]]
    if "error" in entry:
        return entry["error"]
    row, result = KINDS[type(case)]
    engines = {
        name: result(**fields | ({"snr": float(fields["snr"])} if "snr" in fields else {}))
        for name, fields in entry["engines"].items()
    }
    return row(case, entry["threads"], engines)


def from_json(text: str) -> Results:
    saved = json.loads(text)
    rows = {(entry["case"], entry["threads"]): row_from(entry) for entry in saved["rows"]}
    return Results(saved["machine"], rows)
