"""Figures of the methods on one dataset, and of their ranks across datasets."""

from itertools import compress, cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from mklbench.analysis.comparison import Comparison
from mklbench.analysis.overview import places
from mklbench.analysis.statistics import Ranking
from mklbench.output import style
from mklbench.output.style import COLUMN, TEXT, Picture
from mklbench.output.text import plot_label


def _styles(comparison: Comparison, metric: str) -> dict[str, dict[str, Any]]:
    """Of the methods that have the metric, the best in the main score first."""
    styles, having = style.line_styles(comparison.results.methods), comparison.having(metric)
    best_first = dict.fromkeys([*places(comparison, comparison.headline).index, *having])
    return {label: styles[label] for label in best_first if label in having}


def _penalties(comparison: Comparison) -> list[str]:
    """Those that have kernels."""
    return [label for label in _styles(comparison, "n_selected") if label in comparison.penalties]


def accuracy(comparison: Comparison) -> Picture:
    metric, styles = comparison.headline, _styles(comparison, comparison.headline)
    quantity, found = comparison.results.quantities[metric], places(comparison, metric)
    means = pd.DataFrame(
        [(comparison.summary["mean"][metric, k], *comparison.interval(metric, k)) for k in styles],
        columns=["mean", "low", "high"],
    )
    far = style.far_behind(
        means["mean"] * quantity.sign, (means["high"] - means["low"]).median() / 2
    )
    figure, grid = style.panels(min(2, len(styles)), 2, 0.19 * len(styles) + 0.2, COLUMN)
    _draw_intervals(grid[0], means, styles, far)
    grid[0].set_yticks(range(len(styles)), [plot_label(label, 22) for label in styles])
    grid[0].set_xlabel(f"test {quantity.title.removeprefix('test ')}")
    if len(styles) == 1:
        return Picture("accuracy", "The mean over repeats, with its 95% interval.", figure)
    best = found.index[found["mark"] == "best"][0]
    paired = found[["difference", "low", "high"]].copy()
    paired.loc[best] = 0.0
    _draw_intervals(grid[1], paired, styles, far)
    grid[1].axvline(0, color="black", linewidth=0.6, zorder=0)
    grid[1].set(yticks=[], xlabel="minus the best")
    grid[1].spines["left"].set_visible(False)
    caption = (
        f"Left: means over repeats. Right: paired differences from {best}, on the same splits. "
        "Lines are 95% intervals, each by itself."
    )
    return Picture("accuracy", caption + " An arrow is off the scale." * bool(far.any()), figure)


def _draw_intervals(
    axes: Axes, intervals: pd.DataFrame, styles: dict[str, dict[str, Any]], far: Any
) -> None:
    """The columns are the middle and the ends. Rows that are `far` do not set the scale."""
    middle, low, high = intervals.to_numpy(float).T
    near = np.flatnonzero(~far)
    colours = np.array([line["color"] for line in styles.values()])
    axes.hlines(near, low[near], high[near], colors=list(colours[near]), linewidth=1.2)
    # Nor does one interval that is far wider than the others.
    bounded = ~far & ~style.far_behind(low - high, float(pd.Series(high - low).median()))
    axes.set_ylim(len(styles) - 0.4, -0.6)
    for place, line in enumerate(styles.values()):
        if not far[place]:
            axes.plot(middle[place], place, **line)
            continue
        right = middle[place] > middle[near].mean()
        axes.text(
            float(right),
            place,
            f"{middle[place]:.3g} →" if right else f" ← {middle[place]:.3g}",
            transform=axes.get_yaxis_transform(),
            ha="right" if right else "left",
            va="center",
            fontsize=TEXT,
        )
    style.limit(axes.set_xlim, [*middle[near], *low[bounded], *high[bounded]])
    axes.xaxis.set_major_locator(MaxNLocator(3))


def kept(comparison: Comparison) -> Picture | None:
    styles = _styles(comparison, "n_selected")
    plain = comparison.results.quantities[comparison.info.target_type.row_score]
    found = {label: path for label in styles if (path := comparison.totals[label].first.path)}
    if not found:
        return None
    figure, (axes,) = style.panels(1, 1, 2.3, COLUMN)
    for label, path in found.items():
        axes.plot(path.kept, path.score, **styles[label])
    scores = np.concatenate([path.score for path in found.values()])
    far = style.far_behind(plain.sign * scores, 0.1 * abs(float(np.median(scores))))
    style.limit(axes.set_ylim, scores[~far])
    axes.set(xlabel="kernels kept", ylabel=f"test {plain.title}")
    if len(comparison.info.kernels) > 100:
        axes.set_xscale("symlog", linthresh=1)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    style.legend(figure, {label: styles[label] for label in found})
    caption = "Score against kernels kept, along the first repeat's path as lam falls."
    return Picture(
        "kept", caption + " The worst points are off the scale." * bool(far.any()), figure
    )


def selection(comparison: Comparison) -> Picture | None:
    info, labels = comparison.info, _penalties(comparison)
    names = list(dict.fromkeys([*info.truth[:15], *comparison.leading_kernels(25, labels)]))[:25]
    if not (names and labels):
        return None
    found = comparison.kernels().pivot(index="kernel", columns="penalty", values="selected")
    width = max(COLUMN, 1.6 + 0.16 * len(labels))
    figure, (axes,) = style.panels(1, 1, 0.16 * len(names) + 0.9, width)
    mesh = style.heat_map(
        axes, found.reindex(index=names, columns=labels).fillna(0).to_numpy(float)
    )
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
    firsts = {label: comparison.totals[label].first for label in _penalties(comparison)}
    found = {label: first.path for label, first in firsts.items() if first.path}
    if not found:
        return None
    leading = comparison.leading_kernels(6, comparison.penalties)
    styles = zip(leading, style.SPARE, cycle(style.DASHES))
    lines: dict[str, dict[str, Any]] = {
        name: {"color": c, "linestyle": d, "linewidth": 1.1} for name, c, d in styles
    }
    figure, grid = style.panels(len(found), 3, 1.05 if len(found) > 3 else 1.6, COLUMN)
    for axes, (label, path) in zip(grid, found.items()):
        at = np.log10(path.lam)
        others = [np.c_[at, norms] for name, norms in path.norms.items() if name not in lines]
        axes.add_collection(LineCollection(others, colors="#CCCCCC", linewidths=0.6, zorder=0))
        for name in (name for name in lines if name in path.norms):
            axes.plot(at, path.norms[name], **lines[name])
        axes.axvline(at[path.chosen], color="black", linestyle=":", linewidth=1)
        axes.invert_xaxis()
        _label(axes, plot_label(label, 18))
    figure.supylabel("norm on the training rows", fontsize=TEXT + 1)
    for axes in grid[-3:]:
        axes.set_xlabel("log10 lam")
    style.legend(figure, lines | {"tuned lam": {"color": "black", "linestyle": ":"}})
    return Picture(
        "paths", "Regularisation paths in the first repeat. Grey lines are other kernels.", figure
    )


def effects(comparison: Comparison) -> Picture | None:
    styles = _styles(comparison, "n_selected")
    for place, line in enumerate(styles.values()):  # staggered, since the curves nearly coincide
        line["markevery"] = (0.5 * place / len(styles), 0.5)
    found = {
        label: comparison.totals[label].first.reliance.effects for label in _penalties(comparison)
    }
    names = [
        name
        for name in comparison.leading_kernels(30, comparison.penalties)
        if any(name in e for e in found.values())
    ][:4]
    if not names:
        return None
    classes = comparison.info.classes
    outputs = [f"for {plot_label(name, 10)}" for name in classes[:4]] if len(classes) > 2 else [""]
    columns = max(2, len(outputs))
    figure, grid = style.panels(len(names) * len(outputs), columns, 1.3, COLUMN)
    beyond: dict[str, None] = {}
    for position, axes in enumerate(grid):
        name, output = names[position // len(outputs)], position % len(outputs)
        drawn = {label: curves[name] for label, curves in found.items() if name in curves}
        for label, curve in drawn.items():
            axes.plot(curve.x, curve.f[output], **styles[label])
        each = [np.array(curve.f[output]) for curve in drawn.values()]
        spans = np.array([np.ptp(f) for f in each])
        far = style.far_behind(-spans, float(np.median(spans)))
        style.limit(axes.set_ylim, np.concatenate(list(compress(each, ~far))))
        beyond |= dict.fromkeys(compress(drawn, far))
        _label(axes, outputs[output])
        axes.set_xlabel(plot_label(name, 48 // columns), fontsize=TEXT)
    figure.supylabel("component of f", fontsize=TEXT + 1)
    style.legend(figure, {label: styles[label] for label in found})
    towards = f" Positive values favour {classes[1]}." if len(classes) == 2 else ""
    caption = f"The largest one-feature components in the first repeat.{towards}"
    return Picture("effects", caption + style.off_scale(beyond), figure)


def convergence(comparison: Comparison) -> Picture | None:
    if not (styles := _styles(comparison, "gap")):
        return None
    figure, (by_step, by_time) = style.panels(2, 2, 2.2, COLUMN, sharey=True)
    for label, line in styles.items():
        trace = np.array(comparison.totals[label].first.trace, float).reshape(-1, 3)
        gaps = np.log10(np.maximum(trace[:, 2], 1e-12))
        look: dict[str, Any] = line | {"markevery": max(1, len(trace) // 5)}
        by_step.plot(trace[:, 0], gaps, **look)
        by_time.plot(trace[:, 1] * 1e3, gaps, **look)
    by_step.set(xlabel="iteration", ylabel="log10 relative duality gap")
    by_step.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    by_time.set(xlabel="milliseconds")
    for axes in (by_step, by_time):
        ends = [np.max(line.get_xdata(), initial=0) for line in axes.lines]
        if max(ends) > 5 * np.median(ends) > 0:  # or the slowest would squeeze the others
            axes.set_xscale("symlog", linthresh=1, linscale=0.3)
            axes.set_xlim(left=0)
            axes.minorticks_off()
            axes.xaxis.set_major_formatter("{x:g}")
    style.legend(figure, styles)
    caption = "Convergence of the first repeat's final fit, from a cold start."
    if comparison.rows["status"].eq("stationary").any():
        caption += " A non-convex penalty's gap starts again at each reweighting."
    return Picture("convergence", caption, figure)


def _label(axes: Axes, title: str) -> None:
    axes.set_title(title, fontsize=TEXT, y=1, pad=3)  # a given y spares the search for one
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))


def critical_difference(ranking: Ranking) -> Picture:
    ranks, count = ranking.ranks, len(ranking.ranks)
    reaches = [int((ranks <= rank + ranking.critical_difference).sum()) - 1 for rank in ranks]
    groups = [(i, j) for i, j in enumerate(reaches) if j > i and (i == 0 or j > reaches[i - 1])]
    figure, (axes,) = style.panels(1, 1, 0.3 + 0.09 * count + 0.09 * len(groups), COLUMN)
    for level, (i, j) in enumerate(groups, start=1):
        axes.plot(
            [ranks.iloc[i] - 0.05, ranks.iloc[j] + 0.05],
            [-level / 2] * 2,
            color="black",
            linewidth=3,
        )
    for place, (label, rank) in enumerate(ranks.items()):
        left = place < count / 2
        depth, end = (
            -len(groups) / 2 - 1 - min(place, count - 1 - place),
            0.8 if left else count + 0.2,
        )
        axes.plot([rank, rank, end], [0, depth, depth], color="#555555", linewidth=0.8)
        axes.text(
            end,
            depth,
            f" {plot_label(label, 16)} ({rank:.1f}) ",
            ha="right" if left else "left",
            va="center",
            fontsize=TEXT,
        )
    axes.set(
        xticks=range(1, count + 1, -(-count // 6)),
        yticks=[],
        xlim=(0.8, count + 0.2),
        ylim=(None, 0),
    )
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.xaxis.tick_top()
    axes.set_title(f"mean rank over {ranking.datasets} datasets (1 is best)", fontsize=TEXT + 1)
    distance = f"{ranking.critical_difference:.1f}"
    caption = (
        "Critical differences, among the methods that ran on every dataset. A bar joins those "
        f"whose mean ranks are within {distance}."
    )
    return Picture("ranks", caption, figure)
