"""What learning curves and recovery sweeps show, in sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.findings import Answer, listed
from mklbench.analysis.results import Results
from mklbench.fitting.methods.lesson import SCHEDULES

RATE_VERDICTS = {
    "consistent": f"within {curves.MARGIN} of the claimed slope, or faster,",
    "slower": "more slowly than claimed",
    "undecided": "at a rate too uncertain to judge",
}
GROWTH_VERDICTS = {
    "consistent": f"within {curves.MARGIN} of the claimed slope, or more slowly,",
    "slower": "faster than claimed",
    "undecided": RATE_VERDICTS["undecided"],
}
# The rules for lam, in the words of tables and sentences.
LAM_WORDS = {
    "schedule": "by formula",
    "spectrum": "by formula",
    "holdout": "tuned",
    "cv": "tuned",
    "fixed": "fixed",
    "": "",
}
NO_THEOREM = "theorem does not apply"


def slope_words(rate: Any) -> str:
    """A row of rates.csv as "-0.66 ± 0.05", or as its slope alone if it has no interval."""
    if np.isnan(rate.slope):
        return ""
    half_width = rate.slope_high - rate.slope
    return f"{rate.slope:.2f}" + ("" if np.isnan(half_width) else f" ± {half_width:.2f}")


def on_recovery(results: Results) -> Iterator[Answer]:
    """Each method's mean support F1 on each design."""
    cells = curves.recovery(results).groupby(["family", "penalty"], sort=False)
    means = cells[["support_f1", "support_f1_best"]].mean()
    for (family, label), (tuned, best) in means.iterrows():
        words = f"mean support F1 {tuned:.2f} at the tuned lam"
        if not np.isnan(best):
            words += f", and {best:.2f} at the best lam in hindsight"
        yield Answer(family, f"{label}, over all sizes and settings: {words}.")


def on_rates(results: Results) -> Iterator[Answer]:
    """The measured slopes against the claimed ones, gathered by their verdicts."""
    rates = curves.rates(results)
    claimed = rates[rates["verdict"].isin(RATE_VERDICTS)]
    for (dataset, axis), on_axis in claimed.groupby(["dataset", "axis"], sort=False):
        # A theorem is about its own lam, so a tuned curve speaks only where no other was run.
        judged = on_axis.drop_duplicates("penalty")
        sentences = [
            _on_verdict(axis, verdict, group)
            for verdict, group in judged.groupby("verdict", sort=False)
        ]
        yield Answer(dataset, " ".join(sentences))
    unclaimed = rates[~rates["dataset"].isin(claimed["dataset"])].dropna(subset="slope")
    for dataset, group in unclaimed.groupby("dataset", sort=False):
        yield Answer(dataset, _on_plain_slopes(results, group))
    yield from on_theorems(rates)


def in_one_line(results: Results) -> Iterator[Answer]:
    """The verdicts on all the claimed rates in n, if there are any."""
    rates = curves.rates(results)
    claimed = rates[rates["verdict"].isin(RATE_VERDICTS) & rates["axis"].eq("n")]
    clauses = []
    for verdict, group in claimed.groupby("verdict", sort=False):
        by_design = group.groupby("dataset", sort=False)["penalty"]
        whose = [f"{listed(list(labels))} on {design}" for design, labels in by_design]
        clauses.append(f"{RATE_VERDICTS[verdict]} for {', and for '.join(whose)}")
    if clauses:
        yield Answer("learning rates", f"The error falls {'; '.join(clauses)}.")


def _on_verdict(axis: str, verdict: str, rates: pd.DataFrame) -> str:
    """A sentence on the rates that have one verdict."""
    slopes = [
        f"{rate.penalty} (slope {slope_words(rate)}, claimed {rate.theory:.2f})"
        for rate in rates.itertuples()
    ]
    how = "At the papers' lam" if rates["lam_rule"].isin(SCHEDULES).all() else "At the lam used"
    if axis == "n":
        return f"{how}, the error falls with n {RATE_VERDICTS[verdict]} for {listed(slopes)}."
    return f"{how}, the error grows with {axis} {GROWTH_VERDICTS[verdict]} for {listed(slopes)}."


def _on_plain_slopes(results: Results, rates: pd.DataFrame) -> str:
    """A sentence on the range of one dataset's slopes, where none tests a theorem."""
    metric, axis = rates[["metric", "axis"]].iloc[0]
    main = rates[rates["metric"].eq(metric) & rates["axis"].eq(axis)]
    ends = dict.fromkeys(f"{slope:.2f}" for slope in (main["slope"].min(), main["slope"].max()))
    title = results.quantities[metric].title
    slopes = " to ".join(ends)
    return f"The log-log slope of the {title} in {axis} is {slopes}. No theorem is tested here."


def on_theorems(rates: pd.DataFrame) -> Iterator[Answer]:
    """A sentence for each assumption of a penalty's theorem that a design does not meet."""
    outside = rates[rates["verdict"] == curves.OUTSIDE]
    for (dataset, assumption), group in outside.groupby(["dataset", "outside"], sort=False):
        names = listed(list(group["penalty"].unique()))
        yield Answer(dataset, f"The theorem for {names} does not apply: it needs {assumption}.")


def rankings(results: Results) -> Iterator[Answer]:
    """A sentence on whose learning curves are behind, with every penalty tuned."""
    # The tests are those of the whole study, even where only some of its methods are shown.
    for dataset, points in curves.tuned_penalties(results.whole).groupby("dataset", sort=False):
        if points["penalty"].nunique() < 2:
            continue
        faults = {
            "level": f"to have more error at n = {points['n_train'].max():g}",
            "slope": "to learn more slowly",
        }
        clauses = [
            f"{_subject([label for label in behind if label in results.methods])} {faults[name]}"
            for name, behind in curves.ruled_out(points).items()
        ]
        yield Answer(dataset, f"With lam tuned, against the best, {', and '.join(clauses)}.")


def _subject(labels: list[str]) -> str:
    """The start of a clause on what these penalties are shown to do."""
    if not labels:
        return "no penalty is shown"
    return f"{listed(labels)} {'is' if len(labels) == 1 else 'are'} shown"
