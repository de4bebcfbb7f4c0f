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
from mklbench.output.report import comparison_tables, curve_tables
from mklbench.output.text import printable
from mklbench.records.columns import COSTS

COLUMNS = 80
COLUMN_GAP = 2  # characters between two columns of a table
MOST_COMPONENTS = 5  # that are named
NOT_A_NUMBER = r"[^-\d]"  # a cell that starts with neither a digit nor a minus


class Line(NamedTuple):
    """A line of text, in one of Rich's styles."""

    words: str
    style: str = ""


Shown = tables.Table | Line


def show(console: Console, items: Iterable[Shown]) -> None:
    """Print tables and lines."""
    for item in items:
        if isinstance(item, Line):
            console.print(Text(printable(item.words), style=item.style))
        else:
            _show_table(console, item)


def _show_table(console: Console, table: tables.Table) -> None:
    """Print a table under its caption, with words to the left and numbers to the right."""
    drawn = RichTable(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in table.cells.columns:
        has_words = table.cells[heading].astype(str).str.match(NOT_A_NUMBER).any()
        drawn.add_column(
            Text(printable(heading)), justify="left" if has_words else "right", overflow="fold"
        )
    for position, row in enumerate(table.cells.to_numpy(), start=1):
        drawn.add_row(*(Text(printable(cell)) for cell in row), end_section=position == table.rule)
    console.print()
    console.print(Text(printable(table.caption), style="bold"))
    console.print(drawn)


def _width(table: tables.Table) -> int:
    """The characters across a table in which no cell is folded."""
    cells = table.cells.astype(str)
    widths = [max(map(len, [heading, *cells[heading]])) for heading in cells.columns]
    return sum(widths) + COLUMN_GAP * (len(widths) - 1)


def of_dataset(comparison: Comparison) -> Iterator[Shown]:
    """A dataset's scores and verdicts, and the views or kernels that the methods rely on."""
    info = comparison.info
    title = (
        f"{comparison.dataset}: {info.task}, {info.rows:,} rows, {len(info.kernels):,} kernels, "
        f"{info.loss} loss"
    )
    yield replace(_brief_scores(comparison), caption=title)
    yield from map(Line, findings.answers(comparison))
    views = comparison_tables.views(comparison)
    if views:
        yield views
    elif not info.truth:
        leading = comparison.leading_kernels(MOST_COMPONENTS, comparison.penalties)
        if leading:
            yield Line(
                "Largest components (root mean square on the test rows, as a share of a penalty's "
                f"total, averaged over the penalties): {', '.join(leading)}."
            )


def _brief_scores(comparison: Comparison) -> tables.Table:
    """The table of scores and costs. Scores are dropped from the end until it fits the screen."""
    target = comparison.info.target_type
    usual = target.brief_scores
    if comparison.info.truth:
        usual = ("support_f1", *target.brief_scores_with_truth)
    wanted = dict.fromkeys([*comparison.judged_by, *usual])
    scores = [metric for metric in wanted if metric in comparison.metrics]
    table = comparison_tables.scores(comparison, [*scores, *COSTS])
    while _width(table) > COLUMNS and len(scores) > 1:
        scores.pop()
        table = comparison_tables.scores(comparison, [*scores, *COSTS])
    return table


def legend(results: Results) -> Line:
    """How to read the tables of scores."""
    roles = {method.role for method in results.methods.values()}
    baselines = " Baselines are under the line." if len(roles) > 1 else ""
    return Line(
        "± gives a 95% interval; one that would pass a score's limit is shown as [low,high]."
        f"{baselines} kept counts kernels. seconds is for one repeat, with tuning.",
        "dim",
    )


def of_rates(rates: pd.DataFrame) -> Iterator[Shown]:
    """A table of slopes for each dataset, axis and metric."""
    for _, group in rates.groupby(["dataset", "axis", "metric"], sort=False):
        yield curve_tables.slopes(group)


def closing(results: Results) -> Iterator[Shown]:
    """The notes and the problems with which every study ends."""
    yield from map(Line, findings.notes(results))
    for sentence in findings.problems(results):
        yield Line(sentence, "yellow" if results.sound else "red")
