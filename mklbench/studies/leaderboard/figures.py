"""The figures of a leaderboard's report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from mklbench.output import style
from mklbench.output.report import comparison_figures
from mklbench.output.style import Picture
from mklbench.output.text import plot_label
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.standings import Leaderboard

MARKERS = {"penalty": "o", "baseline": "s"}


def critical_differences(ranks: Ranks) -> Iterator[Picture]:
    """The diagram of mean ranks, if there are enough datasets and methods for its test."""
    ranking = ranks.ranking
    if ranking:
        picture = comparison_figures.critical_difference(ranking)
        picture.figure.set_figwidth(8)  # a board has too many methods for one column
        yield picture


def trade_offs(leaderboard: Leaderboard) -> Iterator[Picture]:
    """Each method's error against the kernels that it keeps, and against its time."""
    costs = {
        "kept": ("n_selected", "kernels kept (median over datasets)"),
        "time": ("relative_time", f"CPU time over that of {plot_label(leaderboard.reference)}"),
    }
    for name, (column, title) in costs.items():
        error_and_cost = leaderboard.overall.summary[["avoidable_error", column]]
        points = error_and_cost.set_axis(["y", "x"], axis=1)
        points = points[points["x"] > 0].sort_values("y")  # 0 has no place on a log axis
        if len(points):
            yield _scatter(leaderboard, points, name, title)


def _scatter(leaderboard: Leaderboard, points: pd.DataFrame, name: str, x_label: str) -> Picture:
    """Plot a point for each method. The names stand beside the axes, since the points crowd."""
    figure, (axes,) = style.panels(1, height=max(2.5, 0.17 * len(points)), width=7)
    colours = style.colours(dict(leaderboard.methods))
    label_heights = np.linspace(0.01, 0.99, len(points))
    for height, (method, (y, x)) in zip(label_heights, points.iterrows()):
        in_focus = method in leaderboard.focus
        marker = "*" if in_focus else MARKERS[leaderboard.methods[method].role]
        axes.plot(x, y, marker, color=colours[method], markersize=12 if in_focus else 5, zorder=3)
        axes.annotate(
            plot_label(method),
            (x, y),
            (1.06, height),
            textcoords="axes fraction",
            va="center",
            fontsize=8,
            fontweight="bold" if in_focus else "normal",
            arrowprops={
                "arrowstyle": "-",
                "color": colours[method],
                "linewidth": 0.5,
                "alpha": 0.6,
                "relpos": (0, 0.5),
            },
        )
    axes.set(xscale="log", xlabel=x_label, ylabel="avoidable error")
    if points["y"].min() > 0:
        axes.set_yscale("log")
        style.plain_log_axis(axes.yaxis)
    style.plain_log_axis(axes.xaxis)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    caption = (
        "Avoidable error is the share of a method's error that the best on each dataset avoids, "
        "on average; a failure counts as 100%. Baselines are squares."
    )
    return Picture(f"error-against-{name}", caption, figure)
