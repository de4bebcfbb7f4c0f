"""Figures and tables of a sweep: scores against each dial, and the map of who wins."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mklbench.analysis.sweeps import Sweep
from mklbench.core.arrays import Array
from mklbench.output import style
from mklbench.output.style import Picture
from mklbench.output.tables import Table
from mklbench.output.text import plot_label, printable

MOST_LINES = 3  # that name the methods which tie with a cell's leader
LINE_LENGTH = 17  # characters of each
LOG_RANGE = 8  # a dial's greatest value over its least, from which its axis is logarithmic
CROWDED = 0.5  # a step between two values that is less than this share of the mean step
MOST_TICKS = 9  # across a figure


def _facets(rows: pd.DataFrame, dials: list[str]) -> dict[str, pd.DataFrame]:
    """Split the rows by their setting of `dials`. Each part is under a title such as "n = 50"."""
    if not dials:
        return {"": rows}
    return {
        ", ".join(f"{dial} = {value:g}" for dial, value in zip(dials, values)): facet
        for values, facet in rows.groupby(dials)
    }


def scores_along(sweep: Sweep, metric: str, dial: str) -> Picture | None:
    """Each method's mean against one dial. None unless the dial takes two values or more."""
    means = sweep.means(metric)
    if dial not in means or means[dial].nunique() < 2:
        return None
    quantity = sweep.results.quantities[metric]
    figure, grid = _draw_along(sweep, means, dial, quantity.title)
    far = _far_throughout(means, quantity.sign)
    if far:
        near = means[~means["penalty"].isin(far)]
        style.limit(grid[0].set_ylim, near[["mean", "low", "high"]])
    caption = f"Mean {quantity.title} against {dial}, with 95% bands.{style.off_scale(far)}"
    return Picture(f"{metric}-by-{dial}", caption, figure)


def differences_along(sweep: Sweep, metric: str, dial: str) -> Picture | None:
    """The tested differences against one dial. None unless it has two values or more with any."""
    differences = sweep.differences(metric, dial)
    if differences.empty or sweep.means(metric)[dial].nunique() < 2:
        return None
    methods = sweep.results.methods
    first = next(iter(sweep.references(dial).values()))
    reference = first
    if dial in sweep.method_dials:
        reference = f"itself at {dial} = {methods[first].setting[dial]:g}"
    title = sweep.results.quantities[metric].title
    figure, grid = _draw_along(sweep, differences, dial, f"minus {plot_label(reference, 22)}")
    for axes in grid:
        axes.axhline(0, color="black", linewidth=0.6, zorder=0)
    caption = (
        f"Each method's paired difference in {title} from {reference}, with the simultaneous 95% "
        "intervals that the verdicts rest on."
    )
    return Picture(f"{metric}-differences-by-{dial}", caption, figure)


def _draw_along(
    sweep: Sweep, means: pd.DataFrame, dial: str, y_label: str
) -> tuple[Figure, list[Axes]]:
    """Draw lines with intervals along a dial, with a panel for each setting of the others."""
    methods = sweep.results.methods
    # A line joins the methods that differ only in this dial.
    names = {label: method.without(dial, label) for label, method in methods.items()}
    styles = style.line_styles({names[label]: method for label, method in methods.items()})
    facets = _facets(means, [other for other in sweep.design_dials if other != dial])
    columns = 2 if len(facets) in (2, 4) else 3
    figure, grid = style.panels(len(facets), columns, height=2.0, width=style.COLUMN, sharey=True)
    ticks = sorted(means[dial].dropna().unique())
    places = _places(ticks)
    for axes, (setting, rows) in zip(grid, facets.items()):
        for name, line in rows.sort_values(dial).groupby(rows["penalty"].map(names), sort=False):
            if line[dial].isna().all():  # a method without this dial gets a flat line
                line = pd.concat([line, line]).assign(**{dial: [ticks[0], ticks[-1]]})
                styles[name]["marker"] = ""
            x, colour = np.interp(line[dial].to_numpy(float), ticks, places), styles[name]["color"]
            low, high = line[["low", "high"]].to_numpy(float).T
            axes.plot(x, line["mean"], **styles[name])
            axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
            if styles[name]["marker"]:
                axes.vlines(x, low, high, color=colour, alpha=0.5, linewidth=0.8)
        _label_dial(axes, dial, dict(zip(places, ticks)), MOST_TICKS // min(len(facets), columns))
        axes.set_title(plot_label(setting), fontsize=style.TEXT)
    figure.supylabel(y_label, fontsize=style.TEXT + 1)
    style.legend(figure, {name: styles[name] for name in means["penalty"].map(names).unique()})
    return figure, grid


def _places(ticks: list[float]) -> Array:
    """Where a dial's values lie on its axis: to scale, or at equal steps if those would crowd."""
    places = np.array(ticks, float)
    if ticks[0] > 0 and ticks[-1] >= LOG_RANGE * ticks[0]:
        places = np.log(places)
    steps = np.diff(places)
    if len(steps) and steps.min() < CROWDED * steps.mean():
        return np.arange(len(ticks), dtype=float)
    return places


def _label_dial(axes: Axes, dial: str, values: dict[float, float], most: int) -> None:
    """Write the dial's values at their places, and skip some if there are more than `most`."""
    places = list(values)[:: math.ceil(len(values) / most)]
    words = [f"{values[at]:.3g}" if values[at] % 1 else f"{values[at]:g}" for at in places]
    axes.set_xticks(places, words)
    axes.set_xlabel(plot_label(dial))


def _far_throughout(means: pd.DataFrame, sign: int) -> list[str]:
    """The methods that are so much worse over the whole sweep that they are left off the scale."""
    merits = means.groupby("penalty")["mean"].mean() * sign
    usual_half_width = (means["high"] - means["low"]).median() / 2
    return list(merits.index[style.far_behind(merits, usual_half_width)])


def winners_map(sweep: Sweep, metric: str) -> Picture | None:
    """A grid over the design's first two dials, whose cells name the leader.

    None unless the design has two dials, and two methods have the metric.
    """
    if len(sweep.design_dials) < 2:
        return None
    standings = sweep.standings(metric)
    if standings.empty:
        return None
    x, y, *others = sweep.design_dials
    xs, ys = sorted(set(standings[x])), sorted(set(standings[y]))
    facets = _facets(standings, others)
    colours = style.colours(sweep.results.methods)
    width = max(style.COLUMN, 0.55 + 1.15 * len(xs))
    figure, grid = style.panels(len(facets), columns=1, height=0.3 + 0.8 * len(ys), width=width)
    for axes, (setting, cells) in zip(grid, facets.items()):
        for cell in cells.to_dict("records"):
            corner = xs.index(cell[x]), ys.index(cell[y])
            _draw_cell(axes, corner, colours[cell["leader"]], cell["leader"], cell["level"])
        axes.set(xlim=(0, len(xs)), ylim=(0, len(ys)), xlabel=plot_label(x), ylabel=plot_label(y))
        for axis, values in ((axes.xaxis, xs), (axes.yaxis, ys)):
            axis.set_ticks([k + 0.5 for k in range(len(values))], [f"{v:g}" for v in values])
        axes.set_title(plot_label(setting), fontsize=style.TEXT)
    caption = (
        f"The leading method in {sweep.results.quantities[metric].title}. A filled cell has a "
        "winner. An open one is a tie with those that are not shown to be behind."
    )
    return Picture(f"{metric}-winners", caption, figure)


def _draw_cell(
    axes: Axes, corner: tuple[int, int], colour: str, leader: str, level: list[str]
) -> None:
    """Draw one cell of the map: filled for a winner, and open with those that are level."""
    x, y = corner
    face = "none" if level else (colour, 0.45)
    axes.add_patch(Rectangle((x + 0.03, y + 0.04), 0.94, 0.92, facecolor=face, edgecolor=colour))
    words = f"ties with {', '.join(level)}" if level else "wins"
    lines = textwrap.wrap(printable(words), LINE_LENGTH)
    if len(lines) > MOST_LINES:
        lines = ["ties with", "1 other" if len(level) == 1 else f"{len(level)} others"]
    look: dict[str, Any] = {"ha": "center", "fontsize": style.TEXT, "in_layout": False}
    axes.text(x + 0.5, y + 0.74, plot_label(leader, 14), weight="bold", **look)
    axes.text(x + 0.5, y + 0.66, "\n".join(map(plot_label, lines)), va="top", **look)


def winners(sweep: Sweep, metric: str) -> Table | None:
    """A row for each variant of the design, with the standing of the methods there.

    None unless the design has a dial, and two methods have the metric.
    """
    standings = sweep.standings(metric)
    if standings.empty or not sweep.design_dials:
        return None
    cells = standings[sweep.design_dials].map("{:g}".format)
    cells["leads"] = standings["leader"]
    cells["not clearly behind"] = standings["level"].map(", ".join)
    cells["behind"] = standings["behind"].map(", ".join)
    caption = f"Who leads in {sweep.results.quantities[metric].title} on {sweep.family}"
    return Table(f"{metric}-leaders", caption, cells, keys=len(sweep.design_dials))


def of_sweep(sweep: Sweep) -> Iterator[Table | Picture | None]:
    """Every figure and table of a sweep, with None for those that do not apply."""
    for metric in sweep.metrics:
        yield winners_map(sweep, metric)
        yield winners(sweep, metric)
        for dial in (*sweep.design_dials, *sweep.method_dials):
            yield differences_along(sweep, metric, dial)
            yield scores_along(sweep, metric, dial)
