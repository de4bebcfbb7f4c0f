"""Tables of learning rates and of recovery.

The argument `measured` holds the rows of `curves.rates` on one dataset.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.rate_findings import LAM_WORDS, NO_THEOREM, slope_words
from mklbench.analysis.results import Results
from mklbench.output.tables import Table

RECOVERY_HEADINGS = {
    "support_f1": "tuned lam",
    "support_f1_one_se": "cautious lam",
    "support_f1_best": "best lam",
    "support_ap": "order",
    "n_selected": "kept",
}


def _two_decimals(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.2f}"


def _constants(before_lam: float, others: str) -> str:
    """A schedule's constants, as in "lam=0.3, gamma=8"."""
    if np.isnan(before_lam):
        return ""
    return f"lam={before_lam:g}:{others}".rstrip(":").replace(":", ", ")


def _cells(measured: pd.DataFrame) -> pd.DataFrame:
    """Every column that a table of rates may show, in words."""
    applies = measured["verdict"] != curves.OUTSIDE
    return pd.DataFrame(
        {
            "penalty": measured["penalty"],
            "design": measured["dataset"],
            "metric": measured["metric"].str.replace("_", " "),
            "axis": measured["axis"],
            "lam": measured["lam_rule"].map(LAM_WORDS),
            "constants": list(map(_constants, measured["constant"], measured["other_constants"])),
            "error": measured["level"].map("{:#.3g}".format),
            "claimed": measured["theory"].where(applies).map(_two_decimals),
            "slope": [slope_words(rate) for rate in measured.itertuples()],
            "verdict": measured["verdict"].where(applies, NO_THEOREM).replace("", "no claim"),
        }
    )


def _by_error(measured: pd.DataFrame) -> pd.DataFrame:
    """The rates by metric, axis and rule for lam, schedules first, and then by their error."""
    measured = measured.iloc[np.argsort(curves.is_tuned(measured), kind="stable")]
    alike = ["metric", "axis", measured["lam_rule"].map(LAM_WORDS)]
    groups = measured.groupby(alike, sort=False).ngroup()
    return measured.iloc[np.lexsort((measured["level"], groups))]


def rates(measured: pd.DataFrame) -> Table:
    """Every curve's last error and slope, with the constants of its schedule."""
    measured = _by_error(measured)
    cells = _cells(measured).drop(columns="design")
    caption = "Every error at the last point, and its log-log slope with a 95% interval"
    if measured["axis"].nunique() == 1:
        cells = cells.drop(columns="axis")
        caption += f", in {measured['axis'].iloc[0]}"
    return Table("rates", caption, cells, measured, keys=2)


def slopes(measured: pd.DataFrame) -> Table:
    """A narrower table of rates, for rows that have one axis and one metric."""
    dataset, axis, metric = measured[["dataset", "axis", "metric"]].iloc[0]
    measured = _by_error(measured)
    cells = _cells(measured)[["penalty", "lam", "error", "slope", "claimed", "verdict"]]
    if measured["theory"].isna().all():
        cells = cells.drop(columns=["claimed", "verdict"])
    caption = f"{dataset}: {metric.replace('_', ' ')} at the largest {axis}, and log-log slope"
    return Table("slopes", caption, cells, measured)


def in_brief(measured: pd.DataFrame) -> Iterator[Table]:
    """One table of the slopes of the excess risk in n on all designs, if there are any."""
    measured = measured[measured["metric"].eq(curves.CLAIMED) & measured["axis"].eq("n")]
    if len(measured):
        cells = _cells(measured)[["penalty", "design", "claimed", "slope", "verdict"]]
        caption = "Learning rates: the excess risk falls as n to this power"
        yield Table("claims", caption, cells.rename(columns={"slope": "measured"}), measured)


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
    headings = RECOVERY_HEADINGS
    largest = numbers[numbers["n_train"] == n]
    means = largest.groupby(["family", "penalty"], sort=False)[list(headings)].mean()
    # The designs keep their order, and within each the best method is first.
    families, _ = pd.factorize(means.index.get_level_values("family"))
    means = means.iloc[np.lexsort((-means["support_f1"], families))]
    cells = means.map(_two_decimals).reset_index().rename(columns=headings | {"family": "dataset"})
    shades = means.drop(columns="n_selected").rename(columns=headings).reset_index(drop=True)
    caption = f"Support F1 at n = {n:g}"
    if curves.swept(results):
        caption += f", averaged over {' and '.join(curves.swept(results))}"
    caption += (
        ". Cautious is the largest lam within one standard error of the tuned one, and best is "
        "chosen in hindsight. Order is 1 if the true kernels have the largest norms"
    )
    return Table("recovery", caption, cells, numbers, keys=2, shades=shades)
