"""Times SHAPE beside its peers, prints one table and writes it to BUILD/bench.json."""

import argparse
import importlib
import json
import os
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import machine
from row import DEFAULT_PEER_MODES, Bench, Row

BENCHMARKS = {
    "proxies": "proxies.measure",
    "training": "networks.training",
    "sampling": "networks.sampling",
    "commands": "commands.measure",
    "eigenvalues": "eigenvalues.measure",
    "fid": "fid.measure",
    "suggest": "suggest.measure",
    "load": "load.measure",
    "idle": "idle.measure",
    "scale": "scale.measure",
    "login": "login.measure",
}


def figure(value: float | None, suffix: str = "") -> str:
    return (
        "" if value is None else f"{value:,.0f}{suffix}" if value >= 100 else f"{value:.3g}{suffix}"
    )


def verdict(row: Row) -> str:
    if row.goal is None:
        return ""
    met = row.ours <= row.goal if row.ratio is None else row.ratio >= row.goal
    return f"{'under ' if row.ratio is None else ''}{row.goal:g}: {'met' if met else 'MISSED'}"


def table(rows: list[Row]) -> str:
    cells = [
        ["Work", "Case", "Unit", "Ours", "Peer", "Which peer", "Ratio", "Goal", "Share of limit"]
    ]
    for row in rows:
        share = None if row.share is None else 100 * row.share
        figures = [figure(row.ours), figure(row.peer), row.peer_name, figure(row.ratio, "x")]
        cells.append([row.work, row.case, row.unit, *figures, verdict(row), figure(share, "%")])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = [" | ".join(map(str.ljust, line, widths)) for line in cells]
    notes = [
        f"- {', '.join(filter(None, [row.work, row.case, row.peer_name]))}: {row.note}"
        for row in rows
        if row.note
    ]
    return "\n".join([*(f"| {line} |" for line in lines), "", *notes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--rows", default=",".join(BENCHMARKS), help="default: %(default)s")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--wide", action="store_true", help="add the sizes that nothing was tuned to"
    )
    parser.add_argument("--peer-modes", nargs="+", help="eager, or modes of torch.compile")
    arguments = parser.parse_args()
    names = arguments.rows.replace(",", " ").split()
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no row is called {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")

    rows: list[Row] = []
    for name in names:
        print(f"measuring {name}", file=sys.stderr)
        module, function = BENCHMARKS[name].split(".")
        with tempfile.TemporaryDirectory() as scratch:
            cores = len(os.sched_getaffinity(0))
            bench = Bench(
                arguments.build.resolve(),
                Path(scratch),
                arguments.device,
                cores,
                arguments.wide,
                tuple(arguments.peer_modes or DEFAULT_PEER_MODES[arguments.device]),
            )
            rows += getattr(importlib.import_module(f"rows.{module}"), function)(bench)
        # After each, so that a job that runs out of time leaves what it has.
        record = {
            "machine": machine.describe(bench),
            "rows": [asdict(row) | {"ratio": row.ratio} for row in rows],
        }
        (arguments.build / "bench.json").write_text(json.dumps(record, indent=1))
    print(f"{machine.describe(bench)}\n\n{table(rows)}")


if __name__ == "__main__":
    main()
