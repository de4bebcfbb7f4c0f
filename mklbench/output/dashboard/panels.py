"""The dashboard's panels. Each shows one thing about the methods, in one study or several."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.comparison import Comparison
from mklbench.analysis.contest import Pair
from mklbench.analysis.results import converged
from mklbench.output.dashboard.page import Emphasis, Mark, Marks, Panel
from mklbench.output.tables import estimate
from mklbench.output.text import magnitude
from mklbench.records.columns import QUANTITIES, Quantity

Studies = Mapping[int, Comparison]  # on one dataset, by the number of the study
DIGITS = 12  # of the gap that a curve shows
SIGNS = {"ahead": "▲", "behind": "▼", "equivalent": "=", "undecided": "?"}


def _having(studies: Studies, metric: str) -> Iterator[tuple[int, Comparison, str]]:
    """Yield (study number, comparison, label) for each method that has the metric."""
    for study, comparison in studies.items():
        if metric in comparison.metrics:
            yield from ((study, comparison, label) for label in comparison.having(metric))


def _quantity(studies: Studies, metric: str) -> Quantity:
    return next(iter(studies.values())).results.quantities[metric]


def _title(studies: Studies, metric: str) -> str:
    title = _quantity(studies, metric).title
    return title[0].upper() + title[1:]


def _interval(low: float, high: float, size: float) -> str:
    ends = f"{estimate(low, size=size)} to {estimate(high, size=size)}"
    return f"95% interval: {ends}" if np.isfinite(high - low) else "No interval"


def _emphases(comparison: Comparison, metric: str) -> dict[str, Emphasis]:
    """Each method's emphasis, from its mark in the report's tables."""
    if metric not in comparison.standings:
        return {}
    return {label: mark or "behind" for label, mark in comparison.standings[metric].marks.items()}


def score(studies: Studies, metric: str, judged: bool) -> Panel:
    """Each method's mean with its interval. If `judged`, the dots show the verdicts."""
    methods = list(_having(studies, metric))
    emphases = _emphases(studies[0], metric) if judged and methods else {}
    means = [comparison.mean(metric, label) for _, comparison, label in methods]
    size = float(np.median(means or [1]))
    marks = {}
    for (study, comparison, label), mean in zip(methods, means):
        low, high = comparison.interval(metric, label)
        marks[label, study] = Mark(
            mean,
            estimate(mean, size=size),
            low,
            high,
            emphasis=emphases.get(label, ""),
            hint=_interval(low, high, size),
        )
    title, _, qualifier = _title(studies, metric).partition(" with ")
    better = _quantity(studies, metric).better
    subtitle = f"with {qualifier}" if qualifier else f"{better} is better"
    return Panel(title, subtitle, "dot", marks)


def differences(subtitle: str, pairs: Mapping[tuple[str, int], Pair], size: float) -> Panel:
    """Paired differences, written with as many decimals as scores of that size have."""

    def mark(pair: Pair) -> Mark:
        plus = "+" if pair.difference > 0 else ""
        return Mark(
            pair.difference,
            f"{plus}{estimate(pair.difference, size=size)} {SIGNS[pair.verdict]}",
            pair.low,
            pair.high,
            emphasis="behind" if pair.verdict == "behind" else "tied",
            hint=f"{pair.verdict.capitalize()}. {_interval(pair.low, pair.high, size)}",
        )

    marks = {at: mark(pair) for at, pair in pairs.items() if np.isfinite(pair.difference)}
    return Panel("Difference", subtitle, "dot", marks, reference=0)


def from_anchor(comparison: Comparison) -> Panel:
    """The differences on which the verdicts in the main score rest."""
    standing = comparison.standings.get(comparison.headline)
    if standing is None:
        return Panel("Difference", "", "dot", {})
    pairs = {(label, 0): pair for label, pair in standing.pairs.items()}
    size = comparison.mean(comparison.headline, standing.anchor)
    return differences(f"from {standing.anchor}", pairs, size)


def _means(studies: Studies, metric: str, form: str) -> Marks:
    """Marks of the bare means, written in this format."""
    marks = {}
    for study, comparison, label in _having(studies, metric):
        mean = comparison.mean(metric, label)
        marks[label, study] = Mark(mean, f"{mean:{form}}")
    return marks


def kept(studies: Studies) -> Panel:
    """The number of kernels that each method keeps.

    The numbers of true and of all kernels are shown too, if they are the same in every study.
    """
    sizes = {(len(each.info.truth), len(each.info.kernels)) for each in studies.values()}
    true, count = sizes.pop() if len(sizes) == 1 else (0, 0)
    subtitle = f"of {count:,}" if count else ""
    if true:
        subtitle += f"; {true:,} true"
    marks = _means(studies, "n_selected", ".1f")
    return Panel("Kernels kept", subtitle, "bar", marks, reference=true or np.nan, minor=True)


def decoys(comparison: Comparison) -> Panel:
    """The number of decoys that each method keeps a kernel of."""
    marks = _means({0: comparison}, "decoys_kept", ".1f")
    return Panel("Decoys kept", f"of {comparison.info.decoys:,}", "bar", marks, minor=True)


def seconds(studies: Studies) -> Panel:
    """The mean time of a fit."""
    return Panel("Seconds", "with tuning", "bar", _means(studies, "seconds", ".2f"), minor=True)


def convergence(studies: Studies) -> Panel:
    """The mean number of iterations, and the first repeat's gap at each if that was kept."""
    marks = _means(studies, "iterations", ".0f")
    if not all(comparison.totals for comparison in studies.values()):
        return Panel("Convergence", "iterations", "bar", marks)
    hint = f"The first repeat's gap, from 1 down to 1e-{DIGITS}"
    for (label, study), mark in marks.items():
        trace = studies[study].totals[label].first.trace
        iterations, _, gaps = np.array(trace, float).reshape(-1, 3).T
        gaps = np.clip(np.nan_to_num(gaps, nan=1), 10.0**-DIGITS, 1)
        heights = 1 + np.log10(gaps) / DIGITS  # 1 for a gap of 1, and 0 for the least shown
        points = zip(np.maximum(iterations, 1), heights)
        marks[label, study] = Mark(mark.value, mark.text, curve=tuple(points), hint=hint)
    return Panel("Convergence", "iterations; gap at each", "curve", marks, log=True)


def worst_gap(studies: Studies) -> Panel:
    """Each method's largest duality gap over the repeats."""
    marks = {}
    for study, comparison, label in _having(studies, "gap"):
        gap = comparison.rows.loc[comparison.rows["penalty"] == label, "gap"].max()
        marks[label, study] = Mark(gap, magnitude(gap))
    scale = (10.0**-DIGITS, 1.0)  # so that gaps which are all tiny look alike
    return Panel(
        "Duality gap", "of the worst fit", "dot", marks, log=True, takes_in=scale, minor=True
    )


def _points(comparison: Comparison) -> pd.DataFrame:
    """The converged points of the dataset's learning curves."""
    rows = converged(comparison.results.curves)
    return rows[rows["dataset"] == comparison.dataset]


def slope(comparison: Comparison, rates: pd.DataFrame, metric: str) -> Panel:
    """The slope of each method's learning curve under its own rule for lam, beside its claim."""
    rates = rates[rates["dataset"].eq(comparison.dataset) & rates["metric"].eq(metric)]
    main_rates = rates.drop_duplicates("penalty").dropna(subset="slope")  # its own rule is first
    marks = {
        (rate.penalty, 0): Mark(
            rate.slope,
            f"{rate.slope:.2f}",
            rate.slope_low,
            rate.slope_high,
            claim=np.nan if rate.outside else rate.theory,
            hint=f"lam by {rate.lam_rule or 'its own rule'}; {rate.verdict or 'no claim'}",
        )
        for rate in main_rates.itertuples()
    }
    subtitle = QUANTITIES[metric].title
    if any(np.isfinite(mark.claim) for mark in marks.values()):
        subtitle += "; | is theory"
    return Panel("Slope in n", subtitle, "dot", marks, minor=bool(comparison.totals))


def by_size(studies: Studies, metric: str, log: bool) -> Panel:
    """Each method's mean along its learning curve, all on one vertical scale.

    If `log`, that is a log scale over the range of all the means. Otherwise it runs from 0 to 1.
    """
    means = _mean_curves(studies, metric, positive=log)
    heights = _log_heights(means) if log else means
    marks = {
        at: Mark(
            curve.iloc[-1],
            "",
            curve=tuple(heights[at].items()),
            hint=", ".join(f"{mean:.3g} at {n:g}" for n, mean in curve.items()),
        )
        for at, curve in means.items()
    }
    title = f"{_title(studies, metric)} by n"
    scale = "log scale" if log else "0 to 1"
    return Panel(title, f"{scale}; training rows", "curve", marks, log=True)


def _mean_curves(studies: Studies, metric: str, positive: bool) -> dict[tuple[str, int], pd.Series]:
    """Each method's mean at each training size, by its label and its study's number.

    If `positive`, means of 0 or less are dropped. A curve of under two points is left out.
    """
    mean_curves = {}
    for study, comparison in studies.items():
        if metric not in comparison.metrics:
            continue
        for label, points in _points(comparison).groupby("penalty"):
            means = points.groupby("n_train")[metric].mean().dropna()
            if positive:
                means = means[means > 0]
            if len(means) > 1:
                mean_curves[label, study] = means
    return mean_curves


def _log_heights(means: dict[tuple[str, int], pd.Series]) -> dict[tuple[str, int], pd.Series]:
    """The curves on one log scale, on which the least of all means is 0 and the greatest 1."""
    logs = {at: np.log(curve) for at, curve in means.items()}
    every = np.concatenate([[], *logs.values()])
    return {at: (curve - every.min()) / (np.ptp(every) or 1) for at, curve in logs.items()}


def curve_error(studies: Studies) -> str:
    """The error in which these studies' learning curves are shown."""
    return curves.error_metrics(pd.concat(map(_points, studies.values())))[0]
