"""The picture and the table that open a comparison on several datasets.

Both show `overview.placings`, which has a row for each dataset and method. A method's mark there
says whether it is the best, is not shown to be behind ("tied"), or is behind ("").
"""

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from mklbench.analysis import overview
from mklbench.analysis.results import Results
from mklbench.output import style
from mklbench.output.style import Picture
from mklbench.output.tables import MARKED, Table, estimate, typical_size
from mklbench.output.text import plot_label
from mklbench.records.columns import limits

TONES = {"best": "#08519C", "tied": "#9ECAE1", "": "#F0F0F0"}  # far apart in grey too
MEANINGS = ("best", "not clearly behind", "behind")


def _by_method_and_dataset(placings: pd.DataFrame, column: str) -> pd.DataFrame:
    """Spread one column of the placings into a table of methods, the best first, by datasets."""
    table = placings.pivot(index="penalty", columns="dataset", values=column)
    return table.reindex(
        index=overview.overall(placings).index, columns=placings["dataset"].unique()
    )


def _short_names(results: Results, datasets: pd.Index) -> list[str]:
    """The datasets' names, or their settings alone if all are variants of one."""
    infos = [results.datasets[dataset] for dataset in datasets]
    if len({info.family for info in infos}) > 1:
        return list(datasets)
    names = []
    for info in infos:
        names.append(", ".join(f"{key}={value:g}" for key, value in info.setting.items()))
    return names


def picture(results: Results, placings: pd.DataFrame) -> Picture:
    """A map of each method's rank on each dataset, shaded by its mark."""
    ranks = _by_method_and_dataset(placings, "rank")
    names = [plot_label(name, 30) for name in _short_names(results, ranks.columns)]
    height = 0.19 * len(ranks) + 0.04 * max(map(len, names))  # inches: rows, and slanted names
    width = max(style.COLUMN, 1.5 + 0.3 * len(names))
    figure, (axes,) = style.panels(1, height=height, width=width)
    code_of = {mark: code for code, mark in enumerate(TONES)}
    codes = _by_method_and_dataset(placings, "mark").map(code_of.get).to_numpy(float)
    style.heat_map(axes, codes, ListedColormap(list(TONES.values())), top=len(TONES) - 1)
    style.write_cells(axes, ranks.to_numpy(float), "{:g}".format, on_dark=codes == code_of["best"])
    axes.set_yticks(np.arange(len(ranks)) + 0.5, [plot_label(name, 24) for name in ranks.index])
    style.slanted_names(axes, names, 35 if len(names) < 8 else 60)
    patches = [Patch(facecolor=tone, edgecolor="#888888") for tone in TONES.values()]
    figure.legend(
        patches, MEANINGS, loc="outside upper center", ncols=3, frameon=False, fontsize=style.TEXT
    )
    caption = (
        "Who is ahead where: each method's rank in the main score. A noisy method may not be "
        "clearly behind where a steady one with a better mean is."
    )
    return Picture("summary", caption, figure)


def table(results: Results, placings: pd.DataFrame) -> Table:
    """Each method's mean rank and outcomes, and its score on each dataset."""
    totals = overview.overall(placings)
    means = _by_method_and_dataset(placings, "mean")
    widths = _by_method_and_dataset(placings, "half_width")
    metrics = placings.groupby("dataset")["metric"].first()
    headings = {
        dataset: f"{name} ({results.quantities[metrics[dataset]].heading})"
        for dataset, name in zip(means, _short_names(results, means.columns))
    }
    cells = pd.DataFrame({"method": totals.index, "mean rank": totals["rank"].map("{:.1f}".format)})
    cells["W/T/L"] = totals[overview.OUTCOMES].astype(str).agg("/".join, axis=1)
    if totals["datasets"].min() < len(headings):
        cells["datasets"] = totals["datasets"].astype(str)
    repeats = _by_method_and_dataset(placings, "repeats")
    lacks_repeats = repeats < repeats.max()
    for dataset, heading in headings.items():
        size = typical_size(means[dataset])
        cells[heading] = [
            estimate(mean, width, size, limits(metrics[dataset])) + ("*" if lacks else "")
            for mean, width, lacks in zip(means[dataset], widths[dataset], lacks_repeats[dataset])
        ]
    caption = (
        f"Mean scores, with 95% intervals. {MARKED} W/T/L counts a method's wins, ties and "
        "losses against each other method on each dataset; a tie is equivalent or undecided"
    )
    if lacks_repeats.any(axis=None):
        caption += ". A method with * lacks some repeats, and is ranked by those that it has"
    marks = _by_method_and_dataset(placings, "mark").rename(columns=headings)
    return Table("summary", caption, cells, placings, marks=marks)
