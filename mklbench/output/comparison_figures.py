"""Figures of the methods on one dataset, and of their ranks across datasets."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mklbench.analysis.comparison import Comparison
from mklbench.analysis.statistics import Ranking
from mklbench.output import style
from mklbench.output.style import Picture
from mklbench.output.text import plot_label


def _styles(comparison: Comparison, metric: str) -> dict[str, dict[str, Any]]:
    """Of the methods that have the metric."""
    styles = style.line_styles(comparison.results.methods)
    return {label: styles[label] for label in comparison.having(metric)}


def _penalties(comparison: Comparison) -> list[str]:
    """Those that have kernels."""
    return [label for label in comparison.having("n_selected") if label in comparison.penalties]


def accuracy(comparison: Comparison) -> Picture:
    metric, quantities = comparison.headline, comparison.results.quantities
    styles = _styles(comparison, metric)
    figure, (left, right) = style.panels(2, height=max(3.2, 0.2 * len(styles)))
    summary = comparison.summary.loc[metric]
    for place, (label, line) in enumerate(styles.items()):
        mean, ends = summary["mean"][label], comparison.interval(metric, label)
        left.errorbar(mean, -place, xerr=np.abs(np.c_[list(ends)] - mean), **line)
        if path := comparison.totals[label].first.path:
            right.plot(path.kept, path.score, **line)
    left.set_yticks(-np.arange(len(styles)), map(plot_label, styles))
    left.set_xlabel(f"test {quantities[metric].title.removeprefix('test ')} with its 95% interval")
    right.set(
        xlabel="kernels kept, along the path",
        ylabel="test accuracy" if comparison.info.classes else "test MSE",
    )
    if len(comparison.info.kernels) > 100:
        right.set_xscale("symlog", linthresh=1)
    if not right.lines:  # nothing was tuned, so there is no path
        right.remove()
        return Picture("accuracy", "Means over repeats.", figure)
    style.legend(figure, styles)
    caption = "Left: means over repeats. Right: the first repeat's path, as lam falls."
    return Picture("accuracy", caption, figure)


def selection(comparison: Comparison) -> Picture | None:
    info, labels = comparison.info, _penalties(comparison)
    names = list(dict.fromkeys([*info.truth[:15], *comparison.leading_kernels(25, labels)]))[:25]
    if not (names and labels):
        return None
    found = comparison.kernels().pivot(index="penalty", columns="kernel", values="selected")
    figure, (axes,) = style.panels(1, height=0.25 * len(labels) + 1.3)
    figure.set_figwidth(9.5)
    shares = found.reindex(index=labels, columns=names).fillna(0).to_numpy(float)
    mesh = axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    ticks = [("★ " if name in info.truth else "") + plot_label(name, 24) for name in names]
    axes.set_xticks(
        np.arange(len(names)) + 0.5, ticks, rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(np.arange(len(labels)) + 0.5, map(plot_label, labels))
    axes.invert_yaxis()
    figure.colorbar(mesh, label="share of repeats")
    truth = " Stars mark the true ones." if info.truth else ""
    which = "each kernel" if len(names) == len(info.kernels) else "each leading kernel"
    caption = f"How often {which} is selected.{truth}"
    return Picture("selection", caption, figure)


def paths(comparison: Comparison) -> Picture | None:
    firsts = {label: comparison.totals[label].first for label in _penalties(comparison)}
    found = {label: first.path for label, first in firsts.items() if first.path}
    if not found:
        return None
    leading = comparison.leading_kernels(6, comparison.penalties)
    dashes = cycle(("-", "--", "-."))
    lines = {name: {"color": c, "linestyle": d} for name, c, d in zip(leading, style.SPARE, dashes)}
    figure, grid = style.panels(len(found), columns=4, height=1.9)
    for axes, (label, path) in zip(grid, found.items()):
        for name, norms in path.norms.items():
            axes.plot(
                np.log10(path.lam),
                norms,
                **lines.get(name, {"color": "#CCCCCC", "linewidth": 0.6, "zorder": 0}),
            )
        axes.axvline(np.log10(path.lam[path.chosen]), color="black", linestyle=":", linewidth=1)
        axes.invert_xaxis()
        _label(axes, label, "log10 lam")
    figure.supylabel("norm on the training rows", fontsize=10)
    style.legend(figure, lines | {"tuned lam": {"color": "black", "linestyle": ":"}})
    return Picture(
        "paths", "Regularisation paths in the first repeat. Grey lines are other kernels.", figure
    )


def effects(comparison: Comparison) -> Picture | None:
    styles = _styles(comparison, "n_selected")
    for place, line in enumerate(styles.values()):  # staggered, since the curves nearly coincide
        line["markevery"] = (0.3 * place / len(styles), 0.3)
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
    outputs = (
        [f"f for {plot_label(name, 14)}" for name in classes[:4]]
        if len(classes) > 2
        else ["component of f"]
    )
    figure, grid = style.panels(len(names) * len(outputs), columns=len(names), height=2.0)
    for position, axes in enumerate(grid):
        output, name = position // len(names), names[position % len(names)]
        for label, curves in found.items():
            if name in curves:
                axes.plot(curves[name].x, curves[name].f[output], **styles[label])
        _label(axes, "", plot_label(name, 24))
        axes.set_ylabel(outputs[output] if name == names[0] else "", fontsize=9)
    style.legend(figure, {label: styles[label] for label in found})
    towards = f" Positive values favour {classes[1]}." if len(classes) == 2 else ""
    return Picture(
        "effects", f"The largest one-feature components in the first repeat.{towards}", figure
    )


def convergence(comparison: Comparison) -> Picture | None:
    if not (styles := _styles(comparison, "gap")):
        return None
    figure, (by_step, by_time) = style.panels(2, sharey=True)
    for label, line in styles.items():
        trace = np.array(comparison.totals[label].first.trace, float).reshape(-1, 3)
        gaps = np.log10(np.maximum(trace[:, 2], 1e-12))
        by_step.plot(trace[:, 0], gaps, **line)
        by_time.plot(trace[:, 1] * 1e3, gaps, **line)
    by_step.set(xlabel="iteration", ylabel="log10 relative duality gap")
    by_time.set(xlabel="milliseconds")
    style.legend(figure, styles)
    caption = "The final fit of the first repeat, from a cold start."
    if comparison.rows["status"].eq("stationary").any():
        caption += " A non-convex penalty's gap starts again at each reweighting."
    return Picture("convergence", caption, figure)


def _label(axes: Axes, title: str, x: str) -> None:
    axes.set_title(plot_label(title), fontsize=10)
    axes.set_xlabel(x, fontsize=9)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_locator(MaxNLocator(4))


def critical_difference(ranking: Ranking) -> Picture:
    ranks, count = ranking.ranks, len(ranking.ranks)
    reaches = [int((ranks <= rank + ranking.critical_difference).sum()) - 1 for rank in ranks]
    groups = [(i, j) for i, j in enumerate(reaches) if j > i and (i == 0 or j > reaches[i - 1])]
    figure, (axes,) = style.panels(1, height=0.8 + 0.13 * count + 0.1 * len(groups))
    figure.set_figwidth(8)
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
            f" {plot_label(label)} ({rank:.1f}) ",
            ha="right" if left else "left",
            va="center",
            fontsize=9,
        )
    axes.set(xticks=range(1, count + 1), yticks=[], xlim=(0.8, count + 0.2), ylim=(None, 0))
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.xaxis.tick_top()
    axes.set_title(f"mean rank over {ranking.datasets} datasets (1 is best)", fontsize=10)
    distance = f"{ranking.critical_difference:.1f}"
    caption = f"A bar joins methods whose ranks are within the critical difference, {distance}."
    return Picture("ranks", caption, figure)
