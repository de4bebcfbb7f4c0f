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
from mklbench.output.text import plot_label

BOUND = {"color": "#555555", "linestyle": ":"}


def error_curve(axes: Axes, curve: pd.DataFrame, x: str, metric: str, **line: Any) -> bool:
    """The mean error on log axes, with its 95% band. Returns whether a bound is drawn too."""
    errors = curve.groupby(x)[metric]
    means = errors.mean().where(lambda mean: mean > 0)
    # Symmetric on the log axis, where a band must stay above 0.
    factor = np.exp(np.minimum(errors.agg(lambda e: statistics.half_width(e, 0)) / means, 3))
    axes.set(xscale="log", yscale="log")
    axes.plot(means, **line)
    axes.fill_between(
        means.index, means / factor, means * factor, color=line["color"], alpha=0.13, linewidth=0
    )
    bound = curves.bound(curve, x)
    claimed = metric == curves.CLAIMED and bound.notna().all() and not max(curve["outside"])
    if claimed:
        axes.plot(bound * means.iloc[0] / bound.iloc[0], ":", color=line["color"])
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
    figure, grid = style.panels(len(shown), columns=2 if len(tuned) else 3)
    if len(tuned):
        grid[1].sharey(grid[0])
    for axes, (metric, points, title) in zip(grid, shown):
        axes.set(xlabel="training rows", ylabel=results.quantities[title].title)
        for label, curve in points.dropna(subset=metric).groupby("penalty", sort=False):
            bounded |= error_curve(axes, curve, "n_train", metric, **styles[label])
    rules = own.groupby("penalty", sort=False)["lam_rule"].first()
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
            yield Picture(f"recovery-{family}-{parameter}", caption, _phases(cells, parameter))


def _phases(cells: pd.DataFrame, parameter: str) -> Figure:
    labels = list(cells["penalty"].unique())
    choices = {key: name for key, name in curves.LAM_CHOICES.items() if cells[key].notna().any()}
    height = 0.6 + 0.25 * cells[parameter].nunique()
    figure, grid = style.panels(
        len(labels) * len(choices), len(choices), height, sharex=True, sharey=True
    )
    for position, axes in enumerate(grid):
        label, choice = labels[position // len(choices)], list(choices)[position % len(choices)]
        table = cells[cells["penalty"] == label].pivot_table(choice, parameter, "n_train")
        table = table.reindex(
            index=sorted(set(cells[parameter])), columns=sorted(set(cells["n_train"]))
        )
        mesh = axes.pcolormesh(table.to_numpy(float), cmap="cividis", vmin=0, vmax=1)
        for (row, column), value in np.ndenumerate(table.to_numpy(float)):
            colour = "black" if value > 0.55 else "white"
            axes.text(
                column + 0.5,
                row + 0.5,
                f"{value:.2f}",
                ha="center",
                va="center",
                color=colour,
                fontsize=8,
            )
        axes.set_xticks(np.arange(table.shape[1]) + 0.5, [f"{n:g}" for n in table.columns])
        axes.set_yticks(np.arange(len(table)) + 0.5, [plot_label(value) for value in table.index])
        axes.set_title(f"{plot_label(label)}, {choices[choice]}", fontsize=9)
    figure.supxlabel("training rows", fontsize=10)
    figure.supylabel(plot_label(parameter) if parameter != "family" else "", fontsize=10)
    figure.colorbar(mesh, ax=grid, label="support F1", shrink=min(1, 3 / len(labels)))
    return figure
