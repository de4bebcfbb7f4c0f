"""Figures of the methods on one dataset, and of their ranks across datasets."""

import math
from itertools import compress, cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from mklbench.analysis.across import Ranking
from mklbench.analysis.comparison import Comparison
from mklbench.analysis.overview import places
from mklbench.core.arrays import Array
from mklbench.output import style
from mklbench.output.style import COLUMN, TEXT, Picture
from mklbench.output.text import plot_label
from mklbench.records.details import Effect, LamPath

Styles = dict[str, dict[str, Any]]  # keywords for `plot`, by the name of the line

MOST_ON_LINEAR_AXIS = 100  # kernels in a dictionary
MOST_IN_MAP = 25  # kernels in the map of selections
MOST_TRUE_IN_MAP = 15  # of those, the ones that are there because they are true
MOST_NAMED_PATHS = 6
EFFECT_CANDIDATES = 30  # the leading kernels, among which effects of one feature are sought
MOST_EFFECTS = 4
MOST_OUTPUTS = 4  # whose effects are drawn
LEAST_GAP = 1e-12
SQUEEZE = 5  # times the median, beyond which the slowest fit calls for a log axis


def _styles(comparison: Comparison, metric: str) -> Styles:
    """The line style of each method that has the metric, the best in the main score first."""
    styles = style.line_styles(comparison.results.methods)
    having = comparison.having(metric)
    best_first = dict.fromkeys([*places(comparison, comparison.headline).index, *having])
    return {label: styles[label] for label in best_first if label in having}


def _penalties(comparison: Comparison) -> list[str]:
    """The penalties that have kernels, the best first."""
    return [label for label in _styles(comparison, "n_selected") if label in comparison.penalties]


def accuracy(comparison: Comparison) -> Picture:
    """Each method's main score, and beside it the paired differences that were tested."""
    metric = comparison.headline
    quantity = comparison.results.quantities[metric]
    styles = _styles(comparison, metric)
    means = pd.DataFrame(
        [(comparison.mean(metric, label), *comparison.interval(metric, label)) for label in styles],
        columns=["mean", "low", "high"],
    )
    usual_half_width = (means["high"] - means["low"]).median() / 2
    far = style.far_behind(means["mean"] * quantity.sign, usual_half_width)
    figure, grid = style.panels(min(2, len(styles)), height=0.19 * len(styles) + 0.2, width=COLUMN)
    _draw_intervals(grid[0], means, styles, far)
    grid[0].set_yticks(range(len(styles)), [plot_label(label, 22) for label in styles])
    grid[0].set_xlabel(f"test {quantity.title.removeprefix('test ')}")
    if len(styles) == 1:
        return Picture("accuracy", "The mean over repeats, with its 95% interval.", figure)

    standing = comparison.standings[metric]
    ends = {label: (pair.difference, pair.low, pair.high) for label, pair in standing.pairs.items()}
    ends[standing.anchor] = (0.0, 0.0, 0.0)  # its difference from itself is certain
    _draw_intervals(grid[1], pd.DataFrame([ends[label] for label in styles]), styles, far)
    margin = comparison.contests[metric].rules.margin
    scale = grid[1].get_xlim()
    grid[1].axvspan(-margin, margin, color="#E4E4E4", linewidth=0, zorder=-1)
    grid[1].axvline(0, color="black", linewidth=0.6, zorder=0)
    grid[1].set(yticks=[], xlim=scale, xlabel=f"minus {plot_label(standing.anchor, 14)}")
    grid[1].spines["left"].set_visible(False)
    caption = (
        f"Left: means with 95% intervals. Right: paired differences from {standing.anchor}, with "
        "the simultaneous 95% intervals that the verdicts rest on. A difference within the grey "
        "band is negligible, and any other whose line misses 0 is shown to be real."
    )
    if far.any():
        caption += " An arrow is off the scale."
    return Picture("accuracy", caption, figure)


def _draw_intervals(axes: Axes, intervals: pd.DataFrame, styles: Styles, far: Array) -> None:
    """Draw a marker on a line for each row of (middle, low, high), or an arrow if it is `far`."""
    middle, low, high = intervals.to_numpy(float).T
    near = np.flatnonzero(~far)
    colours = np.array([line["color"] for line in styles.values()])
    axes.hlines(near, low[near], high[near], colors=list(colours[near]), linewidth=1.2)
    axes.set_ylim(len(styles) - 0.4, -0.6)
    for row, line in enumerate(styles.values()):
        if far[row]:
            _draw_arrow(axes, row, middle[row], right=middle[row] > middle[near].mean())
        else:
            axes.plot(middle[row], row, **line)
    # The far rows do not set the scale. Nor does an interval that is far wider than the others.
    widths = high - low
    too_wide = style.far_behind(-widths, float(pd.Series(widths).median()))
    bounded = ~far & ~too_wide
    style.limit(axes.set_xlim, [*middle[near], *low[bounded], *high[bounded]])
    axes.xaxis.set_major_locator(MaxNLocator(3))


def _draw_arrow(axes: Axes, row: int, value: float, right: bool) -> None:
    """Write a value that is off the scale at that edge of its row."""
    axes.text(
        1.0 if right else 0.0,
        row,
        f"{value:.3g} →" if right else f" ← {value:.3g}",
        transform=axes.get_yaxis_transform(),
        ha="right" if right else "left",
        va="center",
        fontsize=TEXT,
    )


def _first_paths(comparison: Comparison, labels: list[str]) -> dict[str, LamPath]:
    """Each method's path in the first repeat. A method that stored none is left out."""
    stored = {label: comparison.totals[label].first.path for label in labels}
    return {label: path for label, path in stored.items() if path}


def kept(comparison: Comparison) -> Picture | None:
    """The test score against the kernels kept, along each method's path. None without a path."""
    styles = _styles(comparison, "n_selected")
    path_of = _first_paths(comparison, list(styles))
    if not path_of:
        return None
    score = comparison.results.quantities[comparison.detail_score]
    figure, (axes,) = style.panels(1, height=2.3, width=COLUMN)
    for label, path in path_of.items():
        axes.plot(path.kept, path.score, **styles[label])
    scores = np.concatenate([path.score for path in path_of.values()])
    far = style.far_behind(score.sign * scores, spread=0.1 * abs(float(np.median(scores))))
    style.limit(axes.set_ylim, scores[~far])
    axes.set(xlabel="kernels kept", ylabel=f"test {score.title}")
    if len(comparison.info.kernels) > MOST_ON_LINEAR_AXIS:
        axes.set_xscale("symlog", linthresh=1)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set_xlim(left=0)
    style.legend(figure, {label: styles[label] for label in path_of})
    caption = "Score against kernels kept, along the first repeat's path as lam falls."
    if far.any():
        caption += " The worst points are off the scale."
    return Picture("kept", caption, figure)


def selection(comparison: Comparison) -> Picture | None:
    """A heat map of how often each penalty selects the true and the leading kernels.

    None if there are no such kernels, or no penalty has kernels.
    """
    info = comparison.info
    labels = _penalties(comparison)
    wanted = [*info.truth[:MOST_TRUE_IN_MAP], *comparison.leading_kernels(MOST_IN_MAP, labels)]
    names = list(dict.fromkeys(wanted))[:MOST_IN_MAP]
    if not (names and labels):
        return None
    shares = comparison.kernels().pivot(index="kernel", columns="penalty", values="selected")
    shares = shares.reindex(index=names, columns=labels).fillna(0)
    width = max(COLUMN, 1.6 + 0.16 * len(labels))
    figure, (axes,) = style.panels(1, height=0.16 * len(names) + 0.9, width=width)
    mesh = style.heat_map(axes, shares.to_numpy(float))
    ticks = [("★ " if name in info.truth else "") + plot_label(name, 22) for name in names]
    axes.set_yticks(np.arange(len(names)) + 0.5, ticks)
    style.slanted_names(axes, [plot_label(label, 18) for label in labels], 60)
    bar = figure.colorbar(mesh, location="top", ticks=[0, 0.5, 1], format="{x:.0%}", aspect=30)
    bar.ax.tick_params(labelsize=TEXT)
    truth = " Stars mark the true ones." if info.truth else ""
    which = "each kernel" if len(names) == len(info.kernels) else "each leading kernel"
    caption = f"How often {which} is selected, as a share of the repeats.{truth}"
    return Picture("selection", caption, figure)


def paths(comparison: Comparison) -> Picture | None:
    """A panel for each penalty, with each component's norm against lam. None without a path."""
    path_of = _first_paths(comparison, _penalties(comparison))
    if not path_of:
        return None
    leading = comparison.leading_kernels(MOST_NAMED_PATHS, comparison.penalties)
    lines: Styles = {
        name: {"color": colour, "linestyle": dashes, "linewidth": 1.1}
        for name, colour, dashes in zip(leading, style.SPARE, cycle(style.DASHES))
    }
    columns = 3
    height = 1.05 if len(path_of) > columns else 1.6
    figure, grid = style.panels(len(path_of), columns, height, COLUMN)
    for axes, (label, path) in zip(grid, path_of.items()):
        _draw_path(axes, path, lines)
        _label(axes, plot_label(label, 18))
    figure.supylabel("norm on the training rows", fontsize=TEXT + 1)
    for axes in grid[-columns:]:
        axes.set_xlabel("log10 lam")
    style.legend(figure, lines | {"tuned lam": {"color": "black", "linestyle": ":"}})
    caption = "Regularisation paths in the first repeat. Grey lines are other kernels."
    return Picture("paths", caption, figure)


def _draw_path(axes: Axes, path: LamPath, lines: Styles) -> None:
    """Draw each kernel's norm as lam falls, in grey unless it has one of these lines."""
    log_lam = np.log10(path.lam)
    others = [np.c_[log_lam, norms] for name, norms in path.norms.items() if name not in lines]
    axes.add_collection(LineCollection(others, colors="#CCCCCC", linewidths=0.6, zorder=0))
    for name, line in lines.items():
        if name in path.norms:
            axes.plot(log_lam, path.norms[name], **line)
    axes.axvline(log_lam[path.chosen], color="black", linestyle=":", linewidth=1)
    axes.invert_xaxis()


def effects(comparison: Comparison) -> Picture | None:
    """A panel for each leading feature and output, with every penalty's component of it.

    None if no leading kernel is on one numeric feature.
    """
    styles = _styles(comparison, "n_selected")
    for position, line in enumerate(styles.values()):
        # The markers are staggered, since the curves nearly coincide.
        line["markevery"] = (0.5 * position / len(styles), 0.5)
    effects_of = {
        label: comparison.totals[label].first.reliance.effects for label in _penalties(comparison)
    }
    with_effect = {name for by_kernel in effects_of.values() for name in by_kernel}
    leading = comparison.leading_kernels(EFFECT_CANDIDATES, comparison.penalties)
    names = [name for name in leading if name in with_effect][:MOST_EFFECTS]
    if not names:
        return None

    target = comparison.info.target_type
    titles = [""]
    if target.n_outputs > 1:
        titles = [f"for {plot_label(name, 10)}" for name in target.output_names[:MOST_OUTPUTS]]
    shown = [(name, output) for name in names for output in range(len(titles))]
    columns = max(2, len(titles))
    figure, grid = style.panels(len(shown), columns, height=1.3, width=COLUMN)
    off_scale = []
    for axes, (name, output) in zip(grid, shown):
        curves = {
            label: by_kernel[name] for label, by_kernel in effects_of.items() if name in by_kernel
        }
        off_scale += _draw_effects(axes, curves, output, styles)
        _label(axes, titles[output])
        axes.set_xlabel(plot_label(name, 48 // columns), fontsize=TEXT)
    y_label = target.output_words.removeprefix("the ") or "component of f"
    figure.supylabel(y_label, fontsize=TEXT + 1)
    style.legend(figure, {label: styles[label] for label in effects_of})

    caption = "The largest one-feature components in the first repeat."
    if target.favoured:
        caption += f" Positive values favour {target.favoured}."
    return Picture("effects", caption + style.off_scale(dict.fromkeys(off_scale)), figure)


def _draw_effects(axes: Axes, curves: dict[str, Effect], output: int, styles: Styles) -> list[str]:
    """Draw each method's curve, and return the methods whose curves are too tall for the scale."""
    for label, curve in curves.items():
        axes.plot(curve.x, curve.f[output], **styles[label])
    heights = [np.array(curve.f[output]) for curve in curves.values()]
    spans = np.array([np.ptp(f) for f in heights])
    far = style.far_behind(-spans, float(np.median(spans)))
    on_scale = list(compress(heights, ~far))
    style.limit(axes.set_ylim, np.concatenate(on_scale))
    return list(compress(curves, far))


def convergence(comparison: Comparison) -> Picture | None:
    """Each method's duality gap against its iterations and its time. None if none has a gap."""
    styles = _styles(comparison, "gap")
    if not styles:
        return None
    figure, (by_step, by_time) = style.panels(2, height=2.2, width=COLUMN, sharey=True)
    for label, line in styles.items():
        trace = comparison.totals[label].first.trace
        iterations, seconds, gaps = np.array(trace, float).reshape(-1, 3).T
        log_gaps = np.log10(np.maximum(gaps, LEAST_GAP))
        look: dict[str, Any] = line | {"markevery": max(1, len(trace) // 5)}
        by_step.plot(iterations, log_gaps, **look)
        by_time.plot(seconds * 1e3, log_gaps, **look)
    by_step.set(xlabel="iteration", ylabel="log10 relative duality gap")
    by_step.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    by_time.set(xlabel="milliseconds")
    for axes in (by_step, by_time):
        _unsqueeze(axes)
    style.legend(figure, styles)
    caption = "Convergence of the first repeat's final fit, from a cold start."
    if comparison.rows["status"].eq("stationary").any():
        caption += " A non-convex penalty's gap starts again at each reweighting."
    return Picture("convergence", caption, figure)


def _unsqueeze(axes: Axes) -> None:
    """Put x on a log scale if the longest line would squeeze the others."""
    ends = [np.max(line.get_xdata(), initial=0) for line in axes.lines]
    usual_end = np.median(ends)
    if usual_end > 0 and max(ends) > SQUEEZE * usual_end:
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.set_xlim(left=0)
        axes.minorticks_off()
        axes.xaxis.set_major_formatter("{x:g}")


def _label(axes: Axes, title: str) -> None:
    """Give a small panel its title, and few ticks."""
    axes.set_title(title, fontsize=TEXT, y=1, pad=3)  # a given y spares the search for one
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))


def critical_difference(ranking: Ranking) -> Picture:
    """The methods on an axis of mean ranks, with bars that join those too close to tell apart."""
    ranks = ranking.ranks
    count = len(ranks)
    bars = _bars(ranking)
    figure, (axes,) = style.panels(1, height=0.3 + 0.09 * count + 0.09 * len(bars), width=COLUMN)
    for level, (first, last) in enumerate(bars, start=1):
        ends = [ranks.iloc[first] - 0.05, ranks.iloc[last] + 0.05]
        axes.plot(ends, [-level / 2] * 2, color="black", linewidth=3)
    # The better half are named on the left and the rest on the right, the middle ranks lowest.
    left_edge, right_edge = 0.8, count + 0.2
    for position, (label, rank) in enumerate(ranks.items()):
        on_left = position < count / 2
        edge = left_edge if on_left else right_edge
        depth = -len(bars) / 2 - 1 - min(position, count - 1 - position)
        axes.plot([rank, rank, edge], [0, depth, depth], color="#555555", linewidth=0.8)
        axes.text(
            edge,
            depth,
            f" {plot_label(label, 16)} ({rank:.1f}) ",
            ha="right" if on_left else "left",
            va="center",
            fontsize=TEXT,
        )
    ticks = range(1, count + 1, math.ceil(count / 6))
    axes.set(xticks=ticks, yticks=[], xlim=(left_edge, right_edge), ylim=(None, 0))
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.xaxis.tick_top()
    axes.set_title(f"mean rank over {ranking.datasets} datasets (1 is best)", fontsize=TEXT + 1)
    caption = (
        "Mean ranks, among the methods that ran on every dataset. A bar joins methods of which "
        "none is shown to beat another, by Wilcoxon's test with Holm's correction."
    )
    return Picture("ranks", caption, figure)


def _bars(ranking: Ranking) -> list[tuple[int, int]]:
    """The first and last position of each longest run of methods with no verdict between them."""
    position = ranking.ranks.index.get_loc
    decided = [duel for duel in ranking.duels if duel.verdict in ("ahead", "behind")]
    apart = [(position(duel.first), position(duel.second)) for duel in decided]
    bars = []
    reached = 0
    for first in range(len(ranking.ranks)):
        ends = [worse for better, worse in apart if better >= first]
        last = min(ends, default=len(ranking.ranks)) - 1
        if last > max(first, reached):  # it joins two or more, and lies within no earlier bar
            bars.append((first, last))
        reached = last
    return bars
