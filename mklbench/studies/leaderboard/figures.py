"""What each method of a leaderboard pays for its error."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from mklbench.output import style
from mklbench.output.style import Picture
from mklbench.output.text import plot_label
from mklbench.studies.leaderboard.standings import Leaderboard


def trade_offs(board: Leaderboard) -> Iterator[Picture]:
    costs = {
        "kept": ("n_selected", "kernels kept (median over datasets)"),
        "time": ("relative_time", f"CPU time over that of {plot_label(board.reference)}"),
    }
    for name, (column, title) in costs.items():
        points = board.standings.summary[["avoidable_error", column]].set_axis(["y", "x"], axis=1)
        if len(points := points[points["x"] > 0].sort_values("y")):
            yield _scatter(board, points, name, title)


def _scatter(board: Leaderboard, points: pd.DataFrame, name: str, title: str) -> Picture:
    """The names stand in a column beside the axes, since the points crowd."""
    figure, (axes,) = style.panels(1, height=max(2.5, 0.17 * len(points)), width=7)
    colours = style.colours(dict(board.methods))
    heights = np.linspace(0.01, 0.99, len(points))
    for height, (method, (y, x)) in zip(heights, points.iterrows()):
        focus, baseline = method in board.focus, board.methods[method].role == "baseline"
        marker = "*" if focus else "s" if baseline else "o"
        axes.plot(x, y, marker, color=colours[method], markersize=12 if focus else 5, zorder=3)
        axes.annotate(
            plot_label(method),
            (x, y),
            (1.06, height),
            textcoords="axes fraction",
            va="center",
            fontsize=8,
            fontweight="bold" if focus else "normal",
            arrowprops={
                "arrowstyle": "-",
                "color": colours[method],
                "linewidth": 0.5,
                "alpha": 0.6,
                "relpos": (0, 0.5),
            },
        )
    axes.set(xscale="log", xlabel=title, ylabel="avoidable error")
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
