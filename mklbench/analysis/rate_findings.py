"""What learning curves and recovery sweeps show, in sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.findings import Answer, listed
from mklbench.analysis.results import Results, converged

RATE_VERDICTS = {
    "consistent": "consistent with the claim",
    "slower": "slower than claimed",
    "undecided": "undecided",
}


def on_recovery(results: Results) -> Iterator[Answer]:
    """Each method's mean support F1 on each design."""
    cells = curves.recovery(results).groupby(["family", "penalty"], sort=False)
    means = cells[["support_f1", "support_f1_best"]].mean()
    for (family, label), (tuned, best) in means.iterrows():
        words = f"mean support F1 {tuned:.2f} at its own lam"
        if not np.isnan(best):
            words += f", and {best:.2f} at the best point on the path"
        yield Answer(family, f"{label}, over all sizes and settings: {words}.")


def on_rates(results: Results) -> Iterator[Answer]:
    """The measured slopes against the claimed ones, gathered by their verdicts."""
    rates = curves.rates(results)
    claimed = rates[rates["verdict"].isin(RATE_VERDICTS)]
    keys = ["dataset", "axis", "lam_rule", "verdict"]
    for (dataset, axis, rule, verdict), group in claimed.groupby(keys, sort=False):
        slopes = [f"{r.penalty} ({r.slope:.2f} against {r.theory:.2f})" for r in group.itertuples()]
        words = RATE_VERDICTS[verdict]
        yield Answer(dataset, f"Rate in {axis} ({rule}), {words}: {listed(slopes)}.")
    yield from on_theorems(rates)


def on_theorems(rates: pd.DataFrame) -> Iterator[Answer]:
    """A sentence for each assumption of a penalty's theorem that a design does not meet."""
    outside = rates[rates["verdict"] == curves.OUTSIDE]
    for (dataset, assumption), group in outside.groupby(["dataset", "outside"], sort=False):
        names = listed(list(group["penalty"].unique()))
        yield Answer(dataset, f"Outside the theorem for {names}, which needs {assumption}.")


def rankings(results: Results) -> Iterator[Answer]:
    """Sentences on whose learning curves are behind, both on schedule and with lam tuned."""
    both = "both on schedule and with lam tuned"
    for dataset, points in converged(results.curves).groupby("dataset", sort=False):
        topics = {"level": f"In level at n = {points['n_train'].max():g}", "slope": "In slope"}
        for name, behind in curves.behind_under_both(results, points).items():
            if behind:
                yield Answer(dataset, f"{topics[name]}, clearly behind {both}: {listed(behind)}.")
            else:
                yield Answer(dataset, f"{topics[name]}, no ranking holds {both}.")
