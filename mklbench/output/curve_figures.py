"""Learning curves, and phase diagrams of recovery."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mklbench.analysis import curves
from mklbench.analysis.results import Results, converged
from mklbench.output import style
from mklbench.output.style import Picture
from mklbench.output.text import plot_label


def learning_curves(results: Results, dataset: str) -> Picture | None:
    rows = converged(results.curves[results.curves["dataset"] == dataset])
    if rows["n_train"].nunique() < 2:
        return None
    metrics, styles = curves.error_metrics(rows), style.line_styles(results.methods)
    figure, grid = style.panels(len(metrics))
    for axes, metric in zip(grid, metrics):
        axes.set(
            xscale="log",
            yscale="log",
            xlabel="training rows",
            ylabel=results.quantities[metric].title,
        )
        for label, curve in rows.dropna(subset=metric).groupby("penalty", sort=False):
            means = curve.groupby("n_train")[metric].mean()
            axes.plot(means.where(means > 0), **styles[label])
            exponent = curve["exponent"].mean()
            if metric == curves.CLAIMED and np.isfinite(exponent) and means.iloc[0] > 0:
                claimed = means.iloc[0] * (means.index / means.index[0]) ** exponent
                axes.plot(means.index, claimed, ":", color=styles[label]["color"])
        style.plain_log_axis(axes.xaxis)
        style.plain_log_axis(axes.yaxis)
    style.legend(figure, {label: styles[label] for label in rows["penalty"].unique()})
    claims = " Dotted lines have the claimed slopes, from each curve's first point." * (
        bool(rows["exponent"].notna().any())
    )
    return Picture(
        "learning", f"Learning curves on {dataset}, as means over repeats.{claims}", figure
    )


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
