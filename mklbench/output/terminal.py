"""A study's answer in the terminal. Everything fits in 80 columns."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from mklbench.analysis import curves, findings
from mklbench.analysis.comparison import Comparison, comparisons
from mklbench.analysis.results import Results
from mklbench.output import tables
from mklbench.output.text import printable


def show_table(console: Console, table: tables.Table, title: str | None = None) -> None:
    drawn = RichTable(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in table.cells.columns:
        words = table.cells[heading].astype(str).str.match(r"[^-\d]").any()
        drawn.add_column(
            Text(printable(heading)), justify="left" if words else "right", overflow="fold"
        )
    for position, row in enumerate(table.cells.to_numpy(), start=1):
        drawn.add_row(*(Text(printable(cell)) for cell in row), end_section=position == table.rule)
    console.print()
    console.print(Text(printable(title or table.caption), style="bold"))
    console.print(drawn)


def _say(console: Console, sentence: str, style: str = "") -> None:
    console.print(Text(printable(sentence), style=style))


def _show_comparison(console: Console, comparison: Comparison) -> None:
    info = comparison.results.datasets[comparison.dataset]
    title = (
        f"{comparison.dataset}: {info['task']}, {info['rows']:,} rows, "
        f"{len(info['kernels']):,} kernels, {info['loss']} loss"
    )
    scores = (
        [comparison.headline, "auc", "r2"]
        if info["truth"]
        else [comparison.headline, "balanced_accuracy", "auc", "r2"]
    )
    recovery = ["support_f1"] if info["truth"] else []
    show_table(
        console,
        tables.scores(comparison, [*scores, *recovery, "n_selected", "gap", "seconds"]),
        title,
    )
    for sentence in findings.answers(comparison):
        _say(console, sentence)
    if views := tables.views(comparison):
        show_table(console, views)
    elif not info["truth"] and (leading := tables.top_kernels(comparison, 5)):
        _say(console, f"Largest components: {', '.join(leading)}.")


def _show_rates(console: Console, results: Results) -> None:
    found = curves.rates(results)
    if results.kind == "compare":
        found = found[found["metric"] == "excess_risk"]
    for (dataset, axis, metric), group in found.groupby(["dataset", "axis", "metric"], sort=False):
        table = tables.rates(group)
        cells = table.cells.drop(columns=["dataset", "axis", "metric"])
        title = f"{dataset}: log-log slope of {metric.replace('_', ' ')} in {axis}"
        show_table(console, tables.Table(table.name, title, cells))
    if results.kind == "rates" and (assumptions := tables.assumptions(found)):
        show_table(console, assumptions)


def show(console: Console, results: Results) -> None:
    each = comparisons(results)
    for comparison in each:
        _show_comparison(console, comparison)
    if results.kind != "recovery":
        _show_rates(console, results)
    elif len(curves.recovery(results)):
        show_table(console, tables.recovery(results))
    console.print()
    if each:
        _say(
            console,
            "± is a 95% interval. Baselines are under the line. kept counts kernels.",
            "dim",
        )
    for sentence in filter(None, [findings.across_datasets(each), *findings.notes(results)]):
        _say(console, sentence)
    for sentence in findings.problems(results):
        _say(console, sentence, "yellow" if results.sound else "red")
