"""A study's answer in the terminal. Everything fits in 80 columns."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from mklbench.analysis import findings
from mklbench.analysis.comparison import Comparison
from mklbench.analysis.results import Results
from mklbench.output import tables
from mklbench.output.report import curve_tables
from mklbench.output.text import printable
from mklbench.records.columns import COSTS

COLUMNS = 80


class Line(NamedTuple):
    words: str
    style: str = ""


Shown = tables.Table | Line


def show(console: Console, items: Iterable[Shown]) -> None:
    for item in items:
        if isinstance(item, Line):
            console.print(Text(printable(item.words), style=item.style))
        else:
            _show_table(console, item)


def _show_table(console: Console, table: tables.Table) -> None:
    drawn = RichTable(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in table.cells.columns:
        words = table.cells[heading].astype(str).str.match(r"[^-\d]").any()
        drawn.add_column(
            Text(printable(heading)), justify="left" if words else "right", overflow="fold"
        )
    for position, row in enumerate(table.cells.to_numpy(), start=1):
        drawn.add_row(*(Text(printable(cell)) for cell in row), end_section=position == table.rule)
    console.print()
    console.print(Text(printable(table.caption), style="bold"))
    console.print(drawn)


def _width(table: tables.Table) -> int:
    cells = table.cells.astype(str)
    return sum(2 + max(map(len, [heading, *cells[heading]])) for heading in cells.columns) - 2


def of_dataset(comparison: Comparison) -> Iterator[Shown]:
    info = comparison.info
    title = (
        f"{comparison.dataset}: {info.task}, {info.rows:,} rows, {len(info.kernels):,} kernels, "
        f"{info.loss} loss"
    )
    target = info.target_type
    usual = ("support_f1", *target.brief_scores_with_truth) if info.truth else target.brief_scores
    scores = [m for m in dict.fromkeys([*comparison.judged_by, *usual]) if m in comparison.metrics]
    table = tables.scores(comparison, [*scores, *COSTS])
    while _width(table) > COLUMNS and len(scores) > 1:
        scores.pop()
        table = tables.scores(comparison, [*scores, *COSTS])
    yield replace(table, caption=title)
    yield from map(Line, findings.answers(comparison))
    if views := tables.views(comparison):
        yield views
    elif not info.truth and (leading := comparison.leading_kernels(5, comparison.penalties)):
        yield Line(f"Largest components under the penalties: {', '.join(leading)}.")


def legend(results: Results) -> Line:
    both = len({method.role for method in results.methods.values()}) > 1
    baselines = " Baselines are under the line." * both
    return Line(f"± and [,] are 95% intervals.{baselines} kept counts kernels.", "dim")


def of_rates(rates: pd.DataFrame) -> Iterator[Shown]:
    for _, group in rates.groupby(["dataset", "axis", "metric"], sort=False):
        yield curve_tables.slopes(group)


def closing(results: Results) -> Iterator[Shown]:
    yield from map(Line, findings.notes(results))
    for sentence in findings.problems(results):
        yield Line(sentence, "yellow" if results.sound else "red")
