"""A contest's results, as plain data for JSON and as a table."""

from typing import Any

from contest import Contest, Entry

Record = dict[str, Any]


def entry_record(entry: Entry, best_peer: Entry | None, floor_seconds: float | None) -> Record:
    if entry.failure:
        return {"name": entry.name, "failure": entry.failure}
    return {
        "name": entry.name,
        "step_us": entry.median * 1e6,
        "rounds_us": [seconds * 1e6 for seconds in entry.step_seconds],
        "speedup": best_peer.median / entry.median if best_peer else None,
        "share_of_peak": floor_seconds / entry.median if floor_seconds else None,
        "first_step_ms": entry.first_seconds * 1e3,
        **{f"loss_{step}": loss for step, loss in entry.losses.items()},
    }


def contest_record(contest: Contest, flops: float, peak: float | None) -> Record:
    best = contest.best_peer
    return {
        "workload": contest.workload,
        "flops": flops,
        "best_peer": best.name if best else None,
        "entries": [entry_record(entry, best, flops / peak if peak else None) for entry in contest.entries],
        "faults": contest.faults(),
    }


# The key in an entry's record, its heading, and its format.
COLUMNS = (
    ("step_us", "step, us", "{:,.1f}"),
    ("speedup", "vs best peer", "{:.2f}x"),
    ("share_of_peak", "of FMA peak", "{:.0%}"),
    ("first_step_ms", "first, ms", "{:,.1f}"),
    ("loss_1", "loss 1", "{:.7g}"),
    ("loss_10", "loss 10", "{:.7g}"),
)


def table(record: Record) -> str:
    """A row per entry. A column that no entry has a figure for is left out."""
    entries = record["entries"]
    columns = [column for column in COLUMNS if any(entry.get(column[0]) is not None for entry in entries)]

    def row(name: str, cells: list[str]) -> str:
        return f"{name:<26}" + "".join(f"{cell:>14}" for cell in cells)

    lines = [row(record["workload"], [heading for _, heading, _ in columns])]
    for entry in entries:
        failure = entry.get("failure")
        cells = [f"failed: {failure}"] if failure else [form.format(entry[key]) for key, _, form in columns]
        lines.append(row(f"  {entry['name']}", cells))
    return "\n".join(lines + [f"  FAULT: {fault}" for fault in record["faults"]])
