"""Tables of learning rates and of recovery."""

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.results import Results
from mklbench.output.tables import Table


def _two(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.2f}"


def rates(found: pd.DataFrame) -> Table:
    """Of one dataset. For each metric and rule, the lowest error comes first."""
    groups = found.groupby(["metric", "axis", "lam_rule"], sort=False).ngroup()
    found = found.iloc[np.lexsort((found["level"], groups))]
    cells = found[["penalty", "metric", "axis"]].assign(
        metric=found["metric"].str.replace("_", " "),
        lam=found["lam_rule"],
        constant=["" if np.isnan(c) else f"{c:g}" for c in found["constant"]],
        level=found["level"].map("{:#.3g}".format),
        slope=found["slope"].map(_two),
        **{
            "95%": [
                f"{_two(a)} to {_two(b)}" if _two(a) else ""
                for a, b in found[["slope_low", "slope_high"]].to_numpy()
            ]
        },
        theory=found["theory"].map(_two),
        verdict=found["verdict"],
    )
    caption = (
        "Every error at the last point, and its log-log slope beside that of the claimed bound"
    )
    if found["axis"].nunique() == 1:
        cells, caption = cells.drop(columns="axis"), f"{caption}, in {found['axis'].iloc[0]}"
    return Table("rates", caption, cells, found, keys=2)


def slopes(found: pd.DataFrame) -> Table:
    """The same in brief, for one dataset, axis and metric."""
    dataset, axis, metric = found[["dataset", "axis", "metric"]].iloc[0]
    whole = rates(found)
    cells = whole.cells.drop(columns=["metric", "constant"])
    cells["verdict"] = cells["verdict"].replace(curves.OUTSIDE, "outside")
    caption = f"{dataset}: {metric.replace('_', ' ')} at the largest {axis}, and log-log slope"
    return Table("slopes", caption, cells, whole.numbers)


def assumptions(found: pd.DataFrame) -> Table | None:
    columns = ["tau", "incoherence", "coherence"]
    numbers = (
        found[found["axis"] == "n"].groupby("dataset", sort=False)[columns].mean().dropna(how="all")
    )
    caption = (
        "The kernels at the largest n: eigenvalue decay, and how far they are from independent"
    )
    cells = numbers.map(_two).reset_index()
    return Table("assumptions", caption, cells, numbers.reset_index()) if len(numbers) else None


def recovery(results: Results) -> Table | None:
    """At the largest n, over all the swept settings."""
    if (found := curves.recovery(results)).empty:
        return None
    largest = found[found["n_train"] == found["n_train"].max()]
    columns = (*curves.LAM_CHOICES, "support_ap", "n_selected")
    headings = {name: results.quantities[name].heading for name in columns}
    means = largest.groupby(["family", "penalty"], sort=False)[list(headings)].mean()
    families = pd.factorize(means.index.get_level_values("family"))[0]
    means = means.iloc[np.lexsort((-means["support_f1"], families))]
    cells = means.map(_two).rename(columns=headings).reset_index()
    caption = (
        f"Support recovery at n = {found['n_train'].max():g}, averaged over the swept settings"
    )
    shades = means.drop(columns="n_selected").rename(columns=headings).reset_index(drop=True)
    cells = cells.rename(columns={"family": "dataset"})
    return Table("recovery", caption, cells, found, keys=2, shades=shades)
