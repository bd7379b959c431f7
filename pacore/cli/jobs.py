"""Runs a job with progress bars, and prints what came of it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)
from rich.table import Table

import pacore
from pacore.base.memory import keep_freed_memory
from pacore.cli import process
from pacore.evaluation.result import Result
from pacore.output.section import cell_text
from pacore.output.tables import condensed, leaderboard_table, on_own_masks, scores_table
from pacore.pipeline.documents import parse_change
from pacore.plugin import hooks

_MAX_NOTES = 8


class _Bars:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._tasks: dict[str, TaskID] = {}

    @hooks.hookimpl
    def pacore_progress(self, phase: str, done: int, total: int) -> None:
        if phase not in self._tasks:
            self._tasks[phase] = self._progress.add_task(phase)
        self._progress.update(self._tasks[phase], completed=done, total=total)


def carry_out(
    command: str,
    target: str | None,
    inputs: Sequence[Path],
    changes: Sequence[str],
    options: dict[str, Any],
) -> int:
    """Call the function of that name, and return the exit status."""
    errors = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    progress = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    keep_freed_memory()
    with process.quick_start(), progress, hooks.watching(_Bars(progress)):
        job = getattr(pacore, command)
        result: Result | None = job(
            target, *inputs, set=dict(map(parse_change, changes)), **options
        )
    if result is None:
        return 0
    _summarise(result)
    return 1 if result.failures else 0


def _summarise(result: Result) -> None:
    header, rows = (
        leaderboard_table(result) if result.is_benchmark else scores_table(result.methods[0])
    )
    if rows:
        table = Table(box=box.SIMPLE_HEAD, title="Simulated data" if result.simulated else None)
        for heading in header:
            table.add_column(heading, overflow="fold")
        for row in rows:
            cells = [cell_text(cell, interval=False) for cell in row]
            # A reason, which takes the place of the scores, is too long for a column.
            table.add_row(
                *cells if len(row) == len(header) else (cells[0], cells[1].partition(":")[0])
            )
        width = None if sys.stdout.isatty() else 200
        Console(markup=False, highlight=False, width=width).print(table)
        if caveat := on_own_masks(result):
            print(caveat)
    for text in (notes := condensed(result.notes))[:_MAX_NOTES]:
        print(f"Note: {text}")
    if len(notes) > _MAX_NOTES:
        print(f"Note: {len(notes) - _MAX_NOTES} more are in run.json.")
    for text in result.failures:
        print(f"Failed: {text}", file=sys.stderr)
    print(f"Report{' (simulated data)' if result.simulated else ''}: {result.out / 'report.html'}")
