"""Tables of learning rates and of recovery.

The argument `measured` holds the rows of `curves.rates` on one dataset.
"""

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.results import Results
from mklbench.output.tables import Table


def _two_decimals(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.2f}"


def _interval(low: float, high: float) -> str:
    return "" if np.isnan(low) else f"{_two_decimals(low)} to {_two_decimals(high)}"


def rates(measured: pd.DataFrame) -> Table:
    """Every curve's level and slope. For each metric, axis and rule, the lowest error is first."""
    groups = measured.groupby(["metric", "axis", "lam_rule"], sort=False).ngroup()
    measured = measured.iloc[np.lexsort((measured["level"], groups))]
    cells = pd.DataFrame(
        {
            "penalty": measured["penalty"],
            "metric": measured["metric"].str.replace("_", " "),
            "axis": measured["axis"],
            "lam": measured["lam_rule"],
            "constant": ["" if np.isnan(value) else f"{value:g}" for value in measured["constant"]],
            "level": measured["level"].map("{:#.3g}".format),
            "slope": measured["slope"].map(_two_decimals),
            "95%": list(map(_interval, measured["slope_low"], measured["slope_high"])),
            "theory": measured["theory"].map(_two_decimals),
            "verdict": measured["verdict"],
        }
    )
    caption = (
        "Every error at the last point, and its log-log slope beside that of the claimed bound"
    )
    if measured["axis"].nunique() == 1:
        cells = cells.drop(columns="axis")
        caption += f", in {measured['axis'].iloc[0]}"
    return Table("rates", caption, cells, measured, keys=2)


def slopes(measured: pd.DataFrame) -> Table:
    """A narrower table of rates, for rows that have one axis and one metric."""
    dataset, axis, metric = measured[["dataset", "axis", "metric"]].iloc[0]
    whole = rates(measured)
    cells = whole.cells.drop(columns=["metric", "constant"])
    cells["verdict"] = cells["verdict"].replace(curves.OUTSIDE, "outside")
    caption = f"{dataset}: {metric.replace('_', ' ')} at the largest {axis}, and log-log slope"
    return Table("slopes", caption, cells, whole.numbers)


def assumptions(measured: pd.DataFrame) -> Table | None:
    """How far the kernels meet what the theorems assume. None if that was not measured."""
    in_n = measured[measured["axis"] == "n"]
    means = in_n.groupby("dataset", sort=False)[["tau", "incoherence", "coherence"]].mean()
    means = means.dropna(how="all")
    if means.empty:
        return None
    caption = (
        "The kernels at the largest n: eigenvalue decay, and how far they are from independent"
    )
    cells = means.map(_two_decimals).reset_index()
    return Table("assumptions", caption, cells, means.reset_index())


def recovery(results: Results) -> Table | None:
    """Each method's recovery at the largest n, averaged over the swept settings.

    None if recovery was not measured.
    """
    numbers = curves.recovery(results)
    if numbers.empty:
        return None
    n = numbers["n_train"].max()
    columns = (*curves.LAM_CHOICES, "support_ap", "n_selected")
    headings = {name: results.quantities[name].heading for name in columns}
    largest = numbers[numbers["n_train"] == n]
    means = largest.groupby(["family", "penalty"], sort=False)[list(headings)].mean()
    # The designs keep their order, and within each the best method is first.
    families, _ = pd.factorize(means.index.get_level_values("family"))
    means = means.iloc[np.lexsort((-means["support_f1"], families))]
    cells = means.map(_two_decimals).reset_index().rename(columns=headings | {"family": "dataset"})
    shades = means.drop(columns="n_selected").rename(columns=headings).reset_index(drop=True)
    caption = f"Support recovery at n = {n:g}, averaged over the swept settings"
    return Table("recovery", caption, cells, numbers, keys=2, shades=shades)
