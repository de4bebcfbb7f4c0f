"""Tables of learning rates and of recovery."""

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.results import Results
from mklbench.output.tables import Table


def _two(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.2f}"


def rates(found: pd.DataFrame) -> Table:
    cells = found[["dataset", "penalty", "metric", "axis"]].assign(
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
    caption = "The error at the last point, and its log-log slope beside that of the claimed bound"
    return Table("rates", caption, cells, found)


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
    cells = means.map(_two).rename(columns=headings)
    caption = (
        f"Support recovery at n = {found['n_train'].max():g}, averaged over the swept settings"
    )
    return Table(
        "recovery", caption, cells.reset_index().rename(columns={"family": "dataset"}), found
    )
