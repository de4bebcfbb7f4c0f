"""Learning curves, and phase diagrams of recovery."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mklbench.analysis import curves, statistics
from mklbench.analysis.rate_findings import LAM_WORDS, slope_words
from mklbench.analysis.results import Results
from mklbench.output import style
from mklbench.output.report.curve_tables import RECOVERY_HEADINGS
from mklbench.output.style import Picture
from mklbench.output.text import file_stem, plot_label

WIDEST_BAND = 3  # the log of the factor by which a band may pass its curve
HEADROOM = 1.5  # the factor by which an axis passes the means
MOST_COLOURED = 5  # methods in a panel that compares them
OTHERS = {"color": "#BBBBBB", "linewidth": 0.6}
TUNED_BESIDE = {"linestyle": "--", "marker": "s", "fillstyle": "none"}
DARK = 0.65  # a share whose cell is too dark for black text


def error_curve(axes: Axes, curve: pd.DataFrame, x: str, metric: str, **line: Any) -> bool:
    """Draw a mean error on log axes, with its 95% band and any bound that is claimed for it.

    Parameters
    ----------
    axes : Axes
        Where to draw.
    curve : DataFrame
        Rows of `by_rule`, of one method under one rule for lam.
    x : str
        The column that the curve runs along, such as "n_train".
    metric : str
        The column of the error. Only "excess_risk" has a bound, which is drawn dotted from the
        curve's first point.
    **line
        Passed to `Axes.plot`. It must have `color`.

    Returns
    -------
    bool
        Whether a bound was drawn.
    """
    at = curve[x].to_numpy(float)
    values = curve[metric].to_numpy(float)
    points = np.unique(at)
    errors = [values[(at == point) & ~np.isnan(values)] for point in points]
    means = np.array([repeats.mean() if repeats.sum() > 0 else np.nan for repeats in errors])
    overlap = curves.overlap_of(curve, metric)
    half_widths = np.array([statistics.half_width(repeats, overlap) for repeats in errors])
    # The band is symmetric on the log axis, where it must stay above 0.
    factor = np.exp(np.minimum(half_widths / means, WIDEST_BAND))
    if (axes.get_xscale(), axes.get_yscale()) != ("log", "log"):  # y may be shared
        axes.set(xscale="log", yscale="log")
    axes.plot(points, means, **line)
    axes.fill_between(
        points, means / factor, means * factor, color=line["color"], alpha=0.15, linewidth=0
    )
    bound = _claimed_bound(curve, x, metric)
    if bound is not None:
        axes.plot(bound * means[0] / bound.iloc[0], ":", color=line["color"])
    style.plain_log_axis(axes.xaxis)
    style.plain_log_axis(axes.yaxis)
    return bound is not None


def _claimed_bound(curve: pd.DataFrame, x: str, metric: str) -> pd.Series | None:
    """The bound on this error, if one is claimed at every point and its theorem applies."""
    if metric != curves.CLAIMED or any(curve["outside"]):
        return None
    bound = curves.bound(curve, x)
    return bound if bound.notna().all() else None


def learning_curves(results: Results, dataset: str) -> Picture | None:
    """A panel for each method, with its main error under each rule for lam, and their slopes.

    None unless the dataset was run at two sizes or more.
    """
    rows = curves.by_rule(results).query("dataset == @dataset")
    if rows["n_train"].nunique() < 2:
        return None
    metric = curves.error_metrics(rows)[0]
    rows = rows.dropna(subset=metric)
    if rows.empty:
        return None
    by_method = rows.groupby("penalty", sort=False)
    figure, grid = style.panels(len(by_method), columns=3, height=2.2, sharey=True)
    colours = style.colours(results.methods)
    for axes, (label, points) in zip(grid, by_method):
        _method_panel(axes, points, metric, colours[label])
        axes.set_title(plot_label(label), fontsize=style.TEXT + 1)
        _limit_to_means(axes, rows, metric)
    title = results.quantities[metric].title
    figure.supxlabel("training rows", fontsize=style.TEXT + 1)
    figure.supylabel(title, fontsize=style.TEXT + 1)
    caption = (
        f"The {title} on {dataset}: means over repeats with 95% bands, and their fitted slopes."
    )
    return Picture("learning", caption, figure)


def _method_panel(axes: Axes, points: pd.DataFrame, metric: str, colour: str) -> None:
    """Draw one method's curves, with a legend of their slopes and of the claimed one."""
    for position, (rule, curve) in enumerate(points.groupby("lam_rule", sort=False)):
        rate = curves.rate_of(curve, "n_train", metric)
        name = f"lam {LAM_WORDS[rule]}" if rule else "slope"
        line = {"color": colour, "marker": "o", "markersize": 3.5, "linewidth": 1.2}
        line["label"] = f"{name}: {slope_words(rate)}" if rate else name
        if position:  # the claim is drawn once
            curve = curve.assign(bound=np.nan, exponent=np.nan)
            line |= TUNED_BESIDE
        if error_curve(axes, curve, "n_train", metric, **line) and rate:
            axes.plot([], [], ":", color=colour, label=f"claimed: {rate.theory:.2f}")
    axes.legend(frameon=False, fontsize=style.TEXT, handlelength=1.6, borderaxespad=0)


def side_by_side(results: Results, dataset: str) -> Picture | None:
    """A panel for each error, with the methods that choose lam in the same way.

    They are the tuned ones, if there are two. None unless two methods are alike, at two sizes.
    """
    rows = curves.by_rule(results).query("dataset == @dataset")
    is_tuned = curves.is_tuned(rows)
    rows = rows[is_tuned] if rows.loc[is_tuned, "penalty"].nunique() > 1 else rows[~is_tuned]
    if rows["penalty"].nunique() < 2 or rows["n_train"].nunique() < 2:
        return None
    metrics = curves.error_metrics(rows)
    largest = rows[rows["n_train"] == rows["n_train"].max()]
    best = largest.groupby("penalty")[metrics[0]].mean().nsmallest(MOST_COLOURED).index
    styles = style.line_styles(results.methods)
    lines = {label: styles[label] for label in best}
    figure, grid = style.panels(len(metrics), height=2.4)
    for axes, metric in zip(grid, metrics):
        axes.set(xscale="log", yscale="log", xlabel="training rows")
        axes.set_title(results.quantities[metric].title, fontsize=style.TEXT + 1)
        for label, curve in rows.groupby("penalty", sort=False):
            means = curve.groupby("n_train")[metric].mean()
            axes.plot(means[means > 0], **lines.get(label, OTHERS | {"zorder": 1}))
        _limit_to_means(axes, rows, metric)
        style.plain_log_axis(axes.xaxis)
    how = LAM_WORDS[rows["lam_rule"].max()] or "tuned"
    caption = f"The methods on {dataset}, each with lam {how}: means over repeats."
    if rows["penalty"].nunique() > len(best):
        lines["the others"] = OTHERS
        caption += f" The {len(best)} that end lowest are named."
    style.legend(figure, lines)
    return Picture("side-by-side", caption, figure)


def _limit_to_means(axes: Axes, points: pd.DataFrame, metric: str) -> None:
    """Scale y by the means alone, since a wide band from few repeats would flatten the curves."""
    means = points.groupby(["penalty", "lam_rule", "n_train"])[metric].mean()
    means = means[means > 0]
    if len(means):
        axes.set_ylim(means.min() / HEADROOM, means.max() * HEADROOM)
        style.plain_log_axis(axes.yaxis)


def phase_diagrams(results: Results) -> Iterator[Picture]:
    """A map of support F1 for each design and swept parameter, averaged over any others."""
    parameters = curves.swept(results)
    for family, cells in curves.recovery(results).groupby("family", sort=False):
        for parameter in parameters or ["family"]:
            others = [other for other in parameters if other != parameter]
            averaged = f", averaged over {' and '.join(others)}" if others else ""
            caption = (
                f"Support F1 on {family}{averaged}. Where the tuned lam falls short of the best "
                "in hindsight, tuning for prediction has kept false kernels."
            )
            name = f"recovery-{file_stem(family)}-{parameter}"
            yield Picture(name, caption, _phases(cells, parameter))


def _phases(cells: pd.DataFrame, parameter: str) -> Figure:
    """A panel for each choice of lam, with a band of rows for each method, the best first.

    A band has a row for each value of the parameter. That is "family" if nothing is swept.
    """
    labels = cells.groupby("penalty")["support_f1"].mean().sort_values(ascending=False).index
    choices = {k: RECOVERY_HEADINGS[k] for k in curves.LAM_CHOICES if cells[k].notna().any()}
    values = sorted(set(cells[parameter]))
    sizes = sorted(set(cells["n_train"]))
    rows = pd.MultiIndex.from_product([labels, values])
    width = max(style.COLUMN, 1.3 + 0.24 * len(sizes) * len(choices))
    figure, grid = style.panels(len(choices), len(choices), 0.4 + 0.17 * len(rows), width)
    for axes, (choice, title) in zip(grid, choices.items()):
        means = cells.groupby(["penalty", parameter, "n_train"])[choice].mean().unstack()
        table = means.reindex(index=rows, columns=sizes).to_numpy(float)
        style.heat_map(axes, table)
        style.write_cells(axes, table, _share, on_dark=table > DARK)
        axes.hlines(range(0, len(rows), len(values)), 0, len(sizes), color="white", linewidth=3)
        style.slanted_names(axes, [f"{n:g}" for n in sizes], 60)
        axes.set_yticks([])
        axes.set_title(title, fontsize=style.TEXT)

    if parameter == "family":
        names = [plot_label(label, 18) for label in labels]
        axes_title = "training rows"
    else:  # a method is named at the top of its band
        names = [
            f"{plot_label(label, 18)}, at {value:g}" if value == values[0] else f"{value:g}"
            for label, value in rows
        ]
        axes_title = f"training rows (across) and {plot_label(parameter)} (down)"
    grid[0].set_yticks(np.arange(len(rows)) + 0.5, names)
    figure.supxlabel(axes_title, fontsize=style.TEXT + 1)
    return figure


def _share(value: float) -> str:
    """A share in at most three characters: ".25", or "1"."""
    return f"{value:.2f}".removeprefix("0").replace("1.00", "1")
