"""Learning curves, and phase diagrams of recovery."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mklbench.analysis import curves, statistics
from mklbench.analysis.results import Results
from mklbench.output import style
from mklbench.output.style import Picture
from mklbench.output.text import file_stem, plot_label

BOUND = {"color": "#555555", "linestyle": ":"}


def error_curve(axes: Axes, curve: pd.DataFrame, x: str, metric: str, **line: Any) -> bool:
    """The mean error on log axes, with its 95% band. Returns whether a bound is drawn too."""
    at, values = curve[x].to_numpy(float), curve[metric].to_numpy(float)
    points = np.unique(at)
    errors = [values[(at == point) & ~np.isnan(values)] for point in points]
    means = np.array([each.mean() if each.sum() > 0 else np.nan for each in errors])
    # Symmetric on the log axis, where a band must stay above 0.
    factor = np.exp(np.minimum([statistics.half_width(each, 0) for each in errors] / means, 3))
    if (axes.get_xscale(), axes.get_yscale()) != ("log", "log"):  # y may be shared
        axes.set(xscale="log", yscale="log")
    axes.plot(points, means, **line)
    axes.fill_between(
        points, means / factor, means * factor, color=line["color"], alpha=0.15, linewidth=0
    )
    claimed = metric == curves.CLAIMED and not max(curve["outside"])
    claimed = claimed and (bound := curves.bound(curve, x)).notna().all()
    if claimed:
        axes.plot(bound * means[0] / bound.iloc[0], ":", color=line["color"])
    style.plain_log_axis(axes.xaxis)
    style.plain_log_axis(axes.yaxis)
    return bool(claimed)


def learning_curves(results: Results, dataset: str) -> Picture | None:
    rows = curves.by_rule(results).query("dataset == @dataset")
    if rows["n_train"].nunique() < 2:
        return None
    own = rows.drop_duplicates(["penalty", "repeat", "n_train"])
    shown = [(metric, own, metric) for metric in curves.error_metrics(own)]
    if len(tuned := rows.drop(own.index)):
        shown.insert(1, (curves.CLAIMED, tuned, "tuned_excess_risk"))
    styles, bounded = style.line_styles(results.methods), False
    figure, grid = style.panels(len(shown), 2, 2.1, style.COLUMN)
    if len(tuned):
        grid[1].sharey(grid[0])
    for axes, (metric, points, title) in zip(grid, shown):
        axes.set_xlabel("training rows")
        axes.set_title(results.quantities[title].title, fontsize=style.TEXT)
        for label, curve in points.dropna(subset=metric).groupby("penalty", sort=False):
            bounded |= error_curve(axes, curve, "n_train", metric, **styles[label])
        # A band from few repeats can be very wide, and would flatten the curves.
        scale = rows if metric == curves.CLAIMED else points  # on schedule and tuned share one
        means = scale.groupby(["penalty", "lam_rule", "n_train"])[metric].mean()
        means = means.where(means > 0)
        if means.notna().any():
            axes.set_ylim(means.min() / 1.5, means.max() * 1.5)
            style.plain_log_axis(axes.yaxis)
    rules = own.groupby("penalty", sort=False)["lam_rule"].first()
    rules[rules.index.isin(tuned["penalty"])] += "/tuned"
    lines = {f"{label} ({rule})" if rule else label: styles[label] for label, rule in rules.items()}
    style.legend(figure, lines | ({"claimed bound": BOUND} if bounded else {}))
    caption = f"Learning curves on {dataset}: means over repeats, with 95% bands."
    return Picture("learning", caption + " Each bound starts at its curve." * bounded, figure)


def phase_diagrams(results: Results) -> Iterator[Picture]:
    """One for each dataset and swept parameter, averaged over the other swept parameters."""
    for family, cells in curves.recovery(results).groupby("family", sort=False):
        parameters = curves.swept(results)
        for parameter in parameters or ["family"]:
            others = [other for other in parameters if other != parameter]
            averaged = f", averaged over {' and '.join(others)}" if others else ""
            caption = (
                f"Support F1 on {family}{averaged}. Where the tuned lam falls short of the best "
                "on the path, tuning for prediction has kept false kernels."
            )
            yield Picture(
                f"recovery-{file_stem(family)}-{parameter}", caption, _phases(cells, parameter)
            )


def _phases(cells: pd.DataFrame, parameter: str) -> Figure:
    """A panel for each choice of lam, with a band of rows for each method, the best first."""
    labels = cells.groupby("penalty")["support_f1"].mean().sort_values(ascending=False).index
    choices = {key: name for key, name in curves.LAM_CHOICES.items() if cells[key].notna().any()}
    values, sizes = sorted(set(cells[parameter])), sorted(set(cells["n_train"]))
    rows = pd.MultiIndex.from_product([labels, values])
    width = max(style.COLUMN, 1.3 + 0.24 * len(sizes) * len(choices))
    figure, grid = style.panels(len(choices), len(choices), 0.4 + 0.17 * len(rows), width)
    for axes, (choice, title) in zip(grid, choices.items()):
        means = cells.groupby(["penalty", parameter, "n_train"])[choice].mean().unstack()
        table = means.reindex(index=rows, columns=sizes).to_numpy(float)
        style.heat_map(axes, table)
        style.write_cells(axes, table, _share, on_dark=table > 0.65)
        axes.hlines(range(0, len(rows), len(values)), 0, len(sizes), color="white", linewidth=3)
        style.slanted_names(axes, [f"{n:g}" for n in sizes], 60)
        axes.set_yticks([])
        axes.set_title(title, fontsize=style.TEXT)
    swept = parameter != "family"
    names = [
        f"{plot_label(label, 18)}, at " * (value == values[0]) + f"{value:g}"
        if swept
        else plot_label(label, 18)
        for label, value in rows
    ]
    grid[0].set_yticks(np.arange(len(rows)) + 0.5, names)
    across = f"training rows (across) and {plot_label(parameter)} (down)"
    figure.supxlabel(across if swept else "training rows", fontsize=style.TEXT + 1)
    return figure


def _share(value: float) -> str:
    return f"{value:.2f}".removeprefix("0").replace("1.00", "1")
