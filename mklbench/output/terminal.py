"""A study's answer in the terminal. Everything fits in 80 columns."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from mklbench.analysis import conclusion, findings
from mklbench.analysis.comparison import Comparison
from mklbench.analysis.results import Results
from mklbench.output import tables
from mklbench.output.report import comparison_tables, curve_tables
from mklbench.output.text import printable
from mklbench.records.columns import COSTS, Covered

COLUMNS = 80
WIDE_GAP, NARROW_GAP = 2, 1  # characters between two columns of a table
MOST_COMPONENTS = 3  # that are named
MARK_WORDS = {"best": "best", "tied": "level", "": "behind"}
NOT_A_NUMBER = r"[^-\d]"  # a cell that starts with neither a digit nor a minus


class Line(NamedTuple):
    """A line of text, in one of Rich's styles."""

    words: str
    style: str = ""


Shown = tables.Table | Line
LEGEND = Line(
    "± is a mean's 95% interval. A dataset's verdicts and (intervals) are paired, and hold "
    "together with 95% confidence. A point is 0.01. The column kept is the number of kernels that "
    "a method uses.",
    "dim",
)


def show(console: Console, items: Iterable[Shown]) -> None:
    """Print tables and lines."""
    for item in items:
        if isinstance(item, Line):
            console.print(Text(printable(item.words), style=item.style))
        else:
            _show_table(console, item)


def _show_table(console: Console, table: tables.Table) -> None:
    """Print a table under its caption, with words to the left and numbers to the right."""
    gap = WIDE_GAP if _width(table, WIDE_GAP) <= COLUMNS else NARROW_GAP
    drawn = RichTable(box=None, padding=(0, gap, 0, 0), pad_edge=False, header_style="underline")
    for heading in table.cells.columns:
        has_words = table.cells[heading].astype(str).str.match(NOT_A_NUMBER).any()
        drawn.add_column(
            Text(printable(heading)), justify="left" if has_words else "right", overflow="fold"
        )
    for row in table.cells.to_numpy():
        drawn.add_row(*(Text(printable(cell)) for cell in row))
    console.print()
    console.print(Text(printable(table.caption), style="bold"))
    console.print(drawn)


def _width(table: tables.Table, gap: int) -> int:
    """The characters across a table in which no cell is folded."""
    cells = table.cells.astype(str)
    widths = [max(map(len, [heading, *cells[heading]])) for heading in cells.columns]
    return sum(widths) + gap * (len(widths) - 1)


def of_dataset(comparison: Comparison) -> Iterator[Shown]:
    """A dataset's scores and verdicts, and the views or kernels that the methods rely on."""
    info = comparison.info
    decoys = f"{info.decoys:,} decoys, " if info.decoys else ""
    size = f"{info.rows:,} rows, {decoys}{len(info.kernels):,} kernels"
    title = f"{comparison.dataset}: {info.task}, {size}, {info.loss} loss"
    yield replace(_brief_scores(comparison), caption=title)
    views = comparison_tables.views(comparison)
    if views:
        yield views
    elif not info.truth:
        leading = comparison.leading_kernels(MOST_COMPONENTS, comparison.penalties)
        if leading:
            yield Line(f"Largest components: {', '.join(leading)}.", "dim")
    yield from map(Line, conclusion.lines(comparison))


def _brief_scores(comparison: Comparison) -> tables.Table:
    """The table of scores and costs. Scores are dropped from the end until it fits the screen."""
    target = comparison.info.target_type
    usual = target.brief_scores
    if comparison.info.truth:
        usual = (*target.brief_scores_with_truth, "support_f1")
    wanted = dict.fromkeys([*comparison.judged_by, *usual])
    scores = [metric for metric in wanted if metric in comparison.metrics]
    table = _with_verdicts(comparison, scores)
    while _width(table, NARROW_GAP) > COLUMNS and len(scores) > 1:
        scores.pop()
        table = _with_verdicts(comparison, scores)
    return table


def _with_verdicts(comparison: Comparison, scores: list[str]) -> tables.Table:
    """The methods, the best first, with the main score's interval and verdict and bare means."""
    scores = [*scores, *Covered.model_fields]
    table = comparison_tables.scores(comparison, [*scores, *COSTS], bare=scores[1:])
    standing = comparison.standings.get(comparison.headline)
    if standing is None:
        return table
    best_first = dict.fromkeys([*standing.ranks, *table.cells.index])
    cells = table.cells.loc[list(best_first)]
    words = pd.Series(standing.marks).map(MARK_WORDS)
    words[standing.judged("undecided")] = "undecided"
    words[standing.judged("ahead")] = "ahead"  # of the method that the study is about
    if standing.anchor in standing.level and standing.anchor not in standing.leaders:
        words[standing.anchor] = "focus"
    cells.insert(2, "verdict", words.reindex(cells.index, fill_value=""))
    return replace(table, cells=cells)


def of_rates(rates: pd.DataFrame) -> Iterator[Shown]:
    """A table of slopes for each dataset, axis and metric."""
    for _, group in rates.groupby(["dataset", "axis", "metric"], sort=False):
        yield curve_tables.slopes(group)


def closing(results: Results) -> Iterator[Shown]:
    """The notes and the problems with which every study ends."""
    yield from map(Line, findings.notes(results))
    for sentence in findings.problems(results):
        yield Line(sentence, "yellow" if results.sound else "red")
