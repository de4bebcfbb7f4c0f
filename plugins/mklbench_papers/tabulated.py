"""Measured test errors beside a published table.

`cells` has a row for each error, with the columns series, `x`, published, measured and half_width.
"""

from collections.abc import Sequence

import pandas as pd

from mklbench import Picture, Results, Table, half_width, panels


def measured_errors(results: Results, dataset: str, method: str) -> tuple[float, float]:
    """The mean test error over independent draws, and the half-width of its 95% interval."""
    rows = results.rows.query("status == 'ok'")
    rows = rows[rows["dataset"].eq(dataset) & rows["penalty"].eq(method)]
    return 1 - rows["accuracy"].mean(), half_width(rows["accuracy"].to_numpy(), 0.0)


def side_by_side(cells: pd.DataFrame, x: str, margin: float) -> Table:
    """A table with both errors in each cell, and a row with a verdict for each series."""
    words = [f"{c.published:.3f} / {c.measured:.3f}" for c in cells.itertuples()]
    table = cells.assign(cell=words).pivot_table("cell", "series", x, aggfunc="first", sort=False)
    table = table.rename(columns=lambda value: f"{x} {value}").rename_axis(columns=None)
    close = (cells["measured"] - cells["published"]).abs() <= margin
    table["verdict"] = close.groupby(cells["series"]).agg(_verdict)
    caption = f"Test error, published / measured. One is reproduced if they are within {margin}"
    return Table("errors", caption, table.reset_index(names=""))


def _verdict(close: pd.Series) -> str:
    return "reproduced" if close.all() else f"{close.sum()} of {len(close)} reproduced"


def against_paper(cells: pd.DataFrame, x: str, groups: Sequence[Sequence[str]]) -> Picture:
    """Both errors against `x`, in a panel for each group of series."""
    figure, grid = panels(len(groups), sharey=True, height=3.2)
    for axes, group in zip(grid, groups):
        for series, colour in zip(group, ("#0072B2", "#D55E00", "#009E73")):
            line = cells[cells["series"] == series]
            axes.errorbar(
                line[x],
                line["measured"],
                line["half_width"],
                color=colour,
                marker="o",
                markersize=4,
                label=series,
            )
            axes.plot(line[x], line["published"], color=colour, linestyle=":", marker="x")
        axes.set(xscale="log", xlabel=x)
        axes.set_xticks(cells[x].unique(), map(str, cells[x].unique()))
        axes.minorticks_off()
        axes.legend(frameon=False, fontsize=8)
    grid[0].set_ylabel("test error")
    return Picture("errors", "Solid: measured, with 95% intervals. Dotted: published.", figure)


def agreement(cells: pd.DataFrame, x: str, margin: float) -> str:
    """A sentence on how many errors are within the margin of the paper's, and the farthest."""
    distance = (cells["measured"] - cells["published"]).abs()
    worst = cells.loc[distance.idxmax()]
    close = distance <= margin
    opening = "Reproduced" if close.all() else "Not wholly reproduced"
    return (
        f"{opening}: {close.sum()} of {len(cells)} errors are within {margin} of "
        f"the paper's. The farthest is {worst['series']} at {x} {worst[x]}: "
        f"{worst['measured']:.3f} against {worst['published']:.3f}."
    )
