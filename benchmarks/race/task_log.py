"""The line that every task appends, and the check that each ran once and in order."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

Graph = dict[str, list[str]]  # task -> its upstream tasks


class Invalid(Exception):
    """The workload did not run correctly, so it has no figures."""


class Row(NamedTuple):
    run: str
    task: str
    start: float
    end: float


def read_rows(log: Path, dag: str) -> list[Row]:
    lines = log.read_text().split("\n")[:-1]  # the last piece is empty or still being written
    fields = (line.split(",") for line in lines if line.startswith(f"{dag},"))
    return [Row(run, task, int(t0) / 1e9, int(t1) / 1e9) for _, run, task, t0, t1 in fields]


def validate(rows: list[Row], graph: Graph, runs: int) -> None:
    seen = {(row.run, row.task): row for row in rows}
    if len(seen) != len(rows):
        raise Invalid(f"{len(rows) - len(seen)} duplicate task executions")
    run_ids = {row.run for row in rows}
    if len(run_ids) != runs or set(seen) != {(run, task) for run in run_ids for task in graph}:
        raise Invalid(
            f"expected {runs * len(graph)} tasks in {runs} runs, saw {len(rows)} in {len(run_ids)}"
        )
    for row in rows:
        for upstream in graph[row.task]:
            if seen[row.run, upstream].end > row.start:
                raise Invalid(f"{row.run}: {row.task} started before {upstream} ended")
