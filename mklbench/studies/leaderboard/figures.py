"""The figures of a leaderboard's report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, PercentFormatter

from mklbench.analysis.across import error_saved
from mklbench.output import style
from mklbench.output.style import Picture
from mklbench.output.text import plot_label
from mklbench.studies.leaderboard import verdicts
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.sentences import scope, too_few
from mklbench.studies.leaderboard.standings import Leaderboard

MARKERS = {"penalty": "o", "baseline": "s"}
FOCUS = "D"
DUEL_MARKERS = {"behind": "^", "ahead": "v"}  # of a rival, by the verdict on the method in focus
MEANINGS = {"^": "beats it", "v": "loses to it", "o": "undecided"}
WIDEST = 0.4  # the share of error saved or added at which the summary's axes end
LOG_RANGE = 4  # errors that differ by a larger factor get a log axis
MOST_ROWS = 7  # of a panel in the summary


def summary(leaderboard: Leaderboard) -> Picture:
    """A panel for each track, with the error that some methods save on each dataset."""
    found = verdicts.advice(leaderboard)
    width = style.COLUMN * min(len(found), 2)
    figure, panels = style.panels(len(found), columns=2, height=1.75, width=width)
    colours = style.colours(dict(leaderboard.methods))
    for axes, advice in zip(panels, found):
        ranks, methods = advice.ranks, _worth_a_row(leaderboard, advice)
        medians = ranks.errors_saved(leaderboard.reference)
        for row, method in enumerate(methods):
            leads = ranks.lead(method, leaderboard.reference)
            saved = np.clip([error_saved(np.array([lead])) for lead in leads], -WIDEST, WIDEST)
            median = np.clip(medians[method], -WIDEST, WIDEST)
            axes.plot(saved, np.full(len(saved), row), "|", color=colours[method], alpha=0.55)
            axes.plot(median, row, "o", color=colours[method], markeredgecolor="black", zorder=3)
        labels = [f"{plot_label(method)}  {medians[method]:+z.0%}" for method in methods]
        axes.set_yticks(range(len(methods)), labels)
        axes.axvline(0, color="grey", linewidth=0.8, zorder=0)
        axes.set(xlim=(-1.05 * WIDEST, 1.05 * WIDEST), ylim=(max(len(methods), 1) - 0.4, -0.6))
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        title = f"{plot_label(advice.track.about)} ({len(ranks.datasets)})"
        axes.set_title(title, fontsize=style.TEXT + 1, fontweight="bold")
    reference = plot_label(leaderboard.reference)
    figure.supxlabel(f"error saved against {reference}", fontsize=style.TEXT + 1)
    caption = (
        f"The share of the error of {leaderboard.reference} that each method saves: a tick for "
        f"each dataset, and a dot at the median. Right is better; the axes end at {WIDEST:.0%}. "
        "The rows are the best of each kind and those that the questions name, by rank."
    )
    return Picture("summary", caption, figure)


def _worth_a_row(leaderboard: Leaderboard, advice: verdicts.Advice) -> list[str]:
    """The best method of each kind, those in focus, and those that the track's questions name."""
    wanted = [advice.first, *leaderboard.focus]
    if advice.over_others:
        wanted.append(advice.over_others.rival)
    for question in leaderboard.board.questions:
        if question.track in ("", advice.track.name) and not question.datasets:
            labels = (*question.methods, question.rival)
            wanted += [leaderboard.names.get(label, "") for label in labels]
    shown = [name for name in advice.ranks.mean_ranks.index if name != leaderboard.reference]
    chosen = [name for name in dict.fromkeys(wanted) if name in shown][:MOST_ROWS]
    return [name for name in shown if name in chosen]


def mean_ranks(leaderboard: Leaderboard, ranks: Ranks) -> Picture:
    """Each method's mean rank with its interval, marked by its duel with the first in focus."""
    summary = ranks.summary
    focus = next((method for method in leaderboard.focus if method in ranks.methods), "")
    duels = ranks.against_all(focus) if focus else []
    by_rival = {duel.second: duel.verdict for duel in duels}
    figure, (axes,) = style.panels(1, height=0.17 * len(summary) + 0.7, width=style.COLUMN)
    colours = style.colours(dict(leaderboard.methods))
    for row, (method, standing) in enumerate(summary.iterrows()):
        marker = FOCUS if method == focus else DUEL_MARKERS.get(by_rival.get(method, ""), "o")
        axes.plot([standing["rank_low"], standing["rank_high"]], [row, row], color=colours[method])
        axes.plot(standing["mean_rank"], row, marker, color=colours[method])
    axes.set_yticks(range(len(summary)), [plot_label(method) for method in summary.index])
    axes.set(ylim=(len(summary) - 0.4, -0.6), xlabel="mean rank (1 is best)")
    caption = f"Mean ranks on {scope(ranks)}, with 95% intervals."
    if duels and not ranks.can_decide:
        caption += f" {too_few(ranks)}."
    if duels:
        meanings = {FOCUS: plot_label(focus), **MEANINGS}
        keys = [Line2D([], [], color="black", linestyle="", marker=each) for each in meanings]
        look = {"ncols": 2, "frameon": False, "fontsize": style.TEXT}
        figure.legend(keys, meanings.values(), loc="outside upper center", **look)
    return Picture("ranks", caption, figure)


def trade_offs(leaderboard: Leaderboard, ranks: Ranks) -> Iterator[Picture]:
    """Each method's error against the kernels that it keeps, and against its time."""
    costs = {
        "kept": ("n_selected", "kernels kept (median over datasets)"),
        "time": ("relative_time", f"CPU time over that of {plot_label(leaderboard.reference)}"),
    }
    for name, (column, title) in costs.items():
        error_and_cost = ranks.summary[["avoidable_error", column]]
        points = error_and_cost.set_axis(["y", "x"], axis=1)
        points = points[points["x"] > 0].sort_values("y")  # 0 has no place on a log axis
        if len(points):
            yield _scatter(leaderboard, points, name, title)


def _scatter(leaderboard: Leaderboard, points: pd.DataFrame, name: str, x_label: str) -> Picture:
    """Plot a point for each method. The names stand beside the axes, since the points crowd."""
    figure, (axes,) = style.panels(1, height=max(2.5, 0.17 * len(points)), width=style.COLUMN)
    colours = style.colours(dict(leaderboard.methods))
    label_heights = np.linspace(0.01, 0.99, len(points))
    for height, (method, (y, x)) in zip(label_heights, points.iterrows()):
        in_focus = method in leaderboard.focus
        marker = FOCUS if in_focus else MARKERS[leaderboard.methods[method].role]
        axes.plot(x, y, marker, color=colours[method], markersize=8 if in_focus else 5, zorder=3)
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
    if 0 < LOG_RANGE * points["y"].min() < points["y"].max():
        axes.set_yscale("log")
        style.plain_log_axis(axes.yaxis)
    style.plain_log_axis(axes.xaxis)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    caption = (
        "Avoidable error is the share of a method's error that the best on each dataset avoids, "
        "on average; a failure counts as 100%. Baselines are squares."
    )
    return Picture(f"error-against-{name}", caption, figure)
