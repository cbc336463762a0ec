"""A whole run as Markdown: the headline figures, then the tables behind them."""

from collections.abc import Callable, Sequence

from bench import report
from bench.engines import OURS, Ncnn, Ridgeline
from bench.results import AnyRow, ModelRow, Results, by_threads, mean_ratio, threads_title

Ratio = Callable[[AnyRow], float]


def lowest(rows: Sequence[AnyRow], ratio: Ratio) -> str:
    row = min(rows, key=ratio)
    return f"{ratio(row):.2f} ({row.case.name})"


def spread(title: str, rows: Sequence[AnyRow], ratio: Ratio) -> dict[str, str]:
    if not (counted := [row for row in rows if row.in_mean]):
        return {}
    return {
        f"{title}, mean": f"{mean_ratio(counted, ratio):.2f}",
        f"{title}, lowest row": lowest(counted, ratio),
    }


def figures(rows: Sequence[AnyRow], ours: str) -> dict[str, str]:
    """One column: a precision at one thread count."""

    def having(*names: str) -> list[AnyRow]:
        return [row for row in rows if {ours, *names} <= set(row.engines)]

    def over(other: str) -> Ratio:
        return lambda row: row.speedup(other, ours).median

    def over_peer(row: AnyRow) -> float:
        return row.over_faster_peer(ours).median

    cells = spread("x faster peer", having(), over_peer)
    cells |= {
        f"x faster peer, {row.case.model.title}": f"{over_peer(row):.2f}"
        for row in having()
        if not row.in_mean
    }
    if ours != Ridgeline.name:
        cells |= spread("x our f32", having(Ridgeline.name), over(Ridgeline.name))
    if beside_ncnn := having(Ncnn.name):
        # No mean: one model that converts badly would flatter it.
        cells["x ncnn, lowest row"] = lowest(beside_ncnn, over(Ncnn.name))
    if models := [row for row in having() if isinstance(row, ModelRow) and row.in_mean]:
        start = mean_ratio(models, lambda row: row.start_speedup(ours))
        memory = mean_ratio(models, lambda row: row.memory_share(ours))
        cells["First result, x faster peer, mean"] = f"{start:.2f}"
        cells["Peak memory, of leaner peer's, mean"] = f"{memory:.2f}"
    return cells


def summary_table(rows: Sequence[AnyRow]) -> list[str]:
    columns = {
        f"{engine.precision}, {threads_title(threads)}": cells
        for engine in OURS
        for threads, group in by_threads(rows).items()
        if (cells := figures(group, engine.name))
    }
    titles = dict.fromkeys(title for cells in reversed(columns.values()) for title in cells)
    records = [
        {"Models and applications": title}
        | {head: cells.get(title, "") for head, cells in columns.items()}
        for title in titles
    ]
    return [report.table(records)] if records else []


def markdown(results: Results) -> str:
    blocks = [results.machine, *summary_table([*results.models, *results.applications])]
    if faults := results.faults():
        blocks += ["Checks that failed:", "\n".join(f"- {fault}" for fault in faults)]
    for threads, models in by_threads(results.models).items():
        blocks += [f"### {threads_title(threads)}", report.speed_table(models, "Model")]
        blocks += report.i16_blocks(models, "Model")
        blocks += ["Time to first result, and peak memory:", report.startup_table(models)]
    for threads, tasks in by_threads(results.applications).items():
        blocks += [f"### Applications, {threads_title(threads)}"]
        blocks += ["Time inside `run` [and end to end]:", report.speed_table(tasks, "Application")]
        blocks += report.i16_blocks(tasks, "Application")
    for threads, sweeps in by_threads(results.sweeps).items():
        blocks += [f"### New shapes, {threads_title(threads)}"]
        blocks += ["A repeated shape's time, and what a new one adds:", report.shape_table(sweeps)]
    return "\n\n".join(blocks)
