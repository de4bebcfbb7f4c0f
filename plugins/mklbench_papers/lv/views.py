"""The figure and the tables of the page on Lv et al."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mklbench import Picture, Table, panels
from mklbench_datasets.sobolev import SobolevClasses
from mklbench_papers import slopes
from mklbench_papers.claims import Estimate, jackknife
from mklbench_papers.lv import bernstein
from mklbench_papers.lv.studies import HEADLINE, ONE_CONSTANT
from mklbench_papers.lv.verdicts import Points, log_m_slope
from mklbench_papers.slopes import ROWS, exponent, pooled, where

CELL = ["curve", ROWS, "n_kernels"]
MOST_SHADED = 0.5  # the log of the ratio whose cell is darkest


def _named(points: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    return dict(list(points.groupby(column, sort=False)))


def figure(points: Points) -> Picture:
    """The rates in n, s and M, and the mixed norm against `l1`."""
    drawn, grid = panels(6, height=3.1, width=10.5)
    in_n = _named(where(points["in_n"], penalty="mixed"), "curve")
    claimed = list(map(exponent, in_n.values()))
    slopes.draw(grid[0], "The mixed norm in n", in_n, claimed=claimed)
    slopes.draw(grid[1], "In s", _named(points["in_s"], "curve"), "sparsity", [1.0])
    in_m = _named(points["in_m"], "curve")
    slopes.draw(grid[2], "In M", in_m, "n_kernels", list(map(log_m_slope, in_m.values())))
    rivals = _named(where(points["in_n"], curve=HEADLINE), "penalty")
    order = ("mixed", "l1", ONE_CONSTANT)
    slopes.draw(grid[3], f"On their schedules, at {HEADLINE}", {k: rivals[k] for k in order})
    tuned = points["both_tuned"].groupby(["curve", "penalty"], sort=False)
    slopes.draw(grid[4], "Both tuned", {f"{method}, {k}": rows for (k, method), rows in tuned})
    _draw_map(grid[5], ratios(points["risk_map"]))
    return Picture("rates", f"{slopes.LINES} In the map, blue favours the mixed norm.", drawn)


def ratios(cells: pd.DataFrame) -> pd.Series:
    """By the kernels, n and M: the excess risk of `mixed` over that of `l1`, over both seeds."""
    groups = pooled(cells).groupby(CELL, sort=False)
    return pd.Series({cell: slopes.ratio(rows, "mixed", "l1") for cell, rows in groups})


def _grid(estimates: pd.Series) -> pd.DataFrame:
    """The cells with a row for each kind of kernels and n, and a column for each M."""
    grid = estimates.unstack(sort=False).sort_index(axis=1)
    return grid.loc[list(dict.fromkeys(estimates.index.droplevel(-1)))]


def _draw_map(axes: Axes, estimates: pd.Series) -> None:
    values = _grid(estimates).map(lambda estimate: estimate.value)
    shades = np.log(values.to_numpy(float))
    axes.imshow(shades, cmap="RdBu_r", vmin=-2 * MOST_SHADED, vmax=2 * MOST_SHADED, aspect="auto")
    for (row, column), value in np.ndenumerate(values.to_numpy(float)):
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=8)
    names = [f"{kernels.removeprefix('true kernels ')}, n = {n:.0f}" for kernels, n in values.index]
    axes.set_yticks(range(len(values)), [name.replace(" smoothness", "") for name in names])
    axes.set_xticks(range(values.shape[1]), [f"{M:.0f}" for M in values.columns])
    axes.set(xlabel="kernels M", ylabel="the true kernels' smoothness")
    axes.set_title("Excess risk, mixed over l1, both tuned", fontsize=9)


def leads(cells: pd.DataFrame) -> pd.Series:
    """By n and M: the points of accuracy by which `mixed` leads `l1`, over both seeds."""

    def lead(rows: pd.DataFrame) -> Estimate:
        accuracy = rows.pivot(index="repeat", columns="penalty", values="accuracy").dropna()
        return jackknife(lambda means: 100 * (means["mixed"] - means["l1"]), accuracy)

    return pd.Series({cell: lead(rows) for cell, rows in pooled(cells).groupby(CELL, sort=False)})


def map_table(name: str, caption: str, estimates: pd.Series) -> Table:
    """A map of estimates, each with its interval."""
    cells = _grid(estimates).map(str).rename(columns="M = {:.0f}".format)
    cells = cells.rename_axis(["kernels", "n"]).reset_index()
    return Table(name, caption, cells.assign(n=cells["n"].map("{:.0f}".format)))


def on_map(estimates: pd.Series, level: float, mixed_is_above: bool) -> str:
    """A line for each kind of kernels, on the cells whose intervals leave out `level`."""
    lines = []
    for kernels, cells in estimates.groupby(level=0, sort=False):
        above = sum(estimate.low > level for estimate in cells)
        below = sum(estimate.high < level for estimate in cells)
        ahead, behind = (above, below) if mixed_is_above else (below, above)
        values = [estimate.value for estimate in cells]
        lines.append(
            f"- {kernels}: {min(values):.2f} to {max(values):.2f}. The mixed norm is ahead in "
            f"{ahead} of {len(cells)} cells, and behind in {behind}."
        )
    return "\n".join(lines)


def margin(quick: bool) -> Table:
    """A numerical check that `sobolev-classes` meets the margin condition."""
    rows = 2000 if quick else 50_000
    growth = {}
    # Pairs of a decay and a sparsity. The last, with one component, lies outside the theorem.
    for decay, s in [(0.25, 3), (0.5, 3), (0.75, 3), (0.5, 1)]:
        design = SobolevClasses(decay=decay, sparsity=s, M=s)
        growth[f"tau = {decay}, s = {s}"] = bernstein.flattest_growth(design, rows)
    shares = pd.DataFrame(growth, [f"distance {t}" for t in bernstein.DISTANCES]).T
    kappas = [f"{bernstein.kappa(each):.2f}" for each in growth.values()]
    cells = shares.map("{:.4f}".format).assign(kappa=kappas).reset_index(names="design")
    caption = (
        "The Bernstein condition, checked numerically: the excess risk over the squared distance "
        "from the best function, in the flattest direction. No curve has a single component"
    )
    return Table("margin", caption, cells)
