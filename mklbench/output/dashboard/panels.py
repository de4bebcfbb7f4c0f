"""The dashboard's panels. Each shows one thing about the methods, in one study or several."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.comparison import Comparison
from mklbench.analysis.contest import Pair
from mklbench.analysis.overview import places
from mklbench.analysis.results import converged
from mklbench.output.dashboard.page import Mark, Panel, Standing
from mklbench.output.tables import estimate
from mklbench.output.text import magnitude
from mklbench.records.columns import QUANTITIES

Studies = Mapping[int, Comparison]
DIGITS = 12  # of the gap that a curve shows
SIGNS = {"ahead": "▲", "behind": "▼", "equivalent": "=", "undecided": "?"}


def _having(studies: Studies, metric: str) -> Iterator[tuple[int, Comparison, str]]:
    for study, comparison in studies.items():
        if metric in comparison.metrics:
            yield from ((study, comparison, label) for label in comparison.having(metric))


def _title(studies: Studies, metric: str) -> str:
    title = next(iter(studies.values())).results.quantities[metric].title
    return title[0].upper() + title[1:]


def _interval(low: float, high: float, size: float) -> str:
    ends = f"{estimate(low, size=size)} to {estimate(high, size=size)}"
    return f"95% interval: {ends}" if np.isfinite(high - low) else "No interval"


def _standings(comparison: Comparison, metric: str) -> dict[str, Standing]:
    """As in the report."""
    marks = places(comparison, metric)["mark"] if metric in comparison.contests else {}
    return {label: mark or "behind" for label, mark in marks.items()}


def score(studies: Studies, metric: str, judged: bool) -> Panel:
    marks, entries = {}, list(_having(studies, metric))
    standings = _standings(studies[0], metric) if judged and entries else {}
    means = [each.summary.loc[(metric, label), "mean"] for _, each, label in entries]
    size = float(np.median(means or [1]))
    for (study, comparison, label), mean in zip(entries, means):
        low, high = comparison.interval(metric, label)
        text, hint = estimate(mean, size=size), _interval(low, high, size)
        marks[label, study] = Mark(mean, text, low, high, standings.get(label, ""), hint=hint)
    better = next(iter(studies.values())).results.quantities[metric].better
    title, _, qualifier = _title(studies, metric).partition(" with ")
    return Panel(title, f"with {qualifier}" if qualifier else f"{better} is better", "dot", marks)


def differences(subtitle: str, pairs: Mapping[tuple[str, int], Pair], size: float) -> Panel:
    """With as many places as scores of that size have."""
    marks = {
        at: Mark(
            pair.difference,
            f"{'+' * bool(pair.difference > 0)}{estimate(pair.difference, size=size)} "
            + SIGNS[pair.verdict],
            pair.low,
            pair.high,
            "tied" if pair.verdict in ("ahead", "behind") else "behind",
            hint=f"{pair.verdict.capitalize()}. {_interval(pair.low, pair.high, size)}",
        )
        for at, pair in pairs.items()
        if np.isfinite(pair.difference)
    }
    return Panel("Difference", subtitle, "dot", marks, reference=0)


def _means(studies: Studies, metric: str, form: str) -> dict[tuple[str, int], Mark]:
    return {
        (label, study): Mark(mean := each.summary.loc[(metric, label), "mean"], f"{mean:{form}}")
        for study, each, label in _having(studies, metric)
    }


def kept(studies: Studies) -> Panel:
    sizes = {(len(each.info.truth), len(each.info.kernels)) for each in studies.values()}
    true, count = sizes.pop() if len(sizes) == 1 else (0, 0)
    words = f"of {count:,}" * bool(count) + f"; {true:,} true" * bool(true)
    marks = _means(studies, "n_selected", ".1f")
    return Panel("Kernels kept", words, "bar", marks, reference=true or np.nan, minor=True)


def seconds(studies: Studies) -> Panel:
    return Panel("Seconds", "with tuning", "bar", _means(studies, "seconds", ".2f"), minor=True)


def convergence(studies: Studies) -> Panel:
    """The first repeat's gaps, where they were kept, and the mean number of iterations."""
    marks = _means(studies, "iterations", ".0f")
    if not all(each.totals for each in studies.values()):
        return Panel("Convergence", "iterations", "bar", marks)
    for (label, study), mark in marks.items():
        trace = np.array(studies[study].totals[label].first.trace, float).reshape(-1, 3)
        gaps = np.clip(np.nan_to_num(trace[:, 2], nan=1), 10.0**-DIGITS, 1)
        points = zip(np.maximum(trace[:, 0], 1), 1 + np.log10(gaps) / DIGITS)
        hint = f"The first repeat's gap, from 1 down to 1e-{DIGITS}"
        marks[label, study] = Mark(mark.value, mark.text, curve=tuple(points), hint=hint)
    return Panel("Convergence", "iterations; gap at each", "curve", marks, log=True)


def worst_gap(studies: Studies) -> Panel:
    marks = {}
    for study, comparison, label in _having(studies, "gap"):
        gap = comparison.rows.loc[comparison.rows["penalty"] == label, "gap"].max()
        marks[label, study] = Mark(gap, magnitude(gap))
    return Panel("Worst gap", "of a final fit", "dot", marks, log=True, minor=True)


def _points(comparison: Comparison) -> pd.DataFrame:
    rows = converged(comparison.results.curves)
    return rows[rows["dataset"] == comparison.dataset]


def slope(comparison: Comparison, rates: pd.DataFrame, metric: str) -> Panel:
    """Under each method's own rule for lam."""
    own = rates[rates["dataset"].eq(comparison.dataset) & rates["metric"].eq(metric)]
    marks = {
        (rate.penalty, 0): Mark(
            rate.slope,
            f"{rate.slope:.2f}",
            rate.slope_low,
            rate.slope_high,
            claim=np.nan if rate.outside else rate.theory,
            hint=f"lam by {rate.lam_rule or 'its own rule'}; {rate.verdict or 'no claim'}",
        )
        for rate in own.drop_duplicates("penalty").dropna(subset="slope").itertuples()
    }
    claims = any(np.isfinite(mark.claim) for mark in marks.values())
    words = QUANTITIES[metric].title + "; | is theory" * claims
    return Panel("Slope in n", words, "dot", marks, minor=bool(comparison.totals))


def by_size(studies: Studies, metric: str, log: bool) -> Panel:
    """Each method's mean along its learning curve, all on one vertical scale."""
    means = {
        (label, study): found.where(found > 0).dropna() if log else found.dropna()
        for study, comparison in studies.items()
        if metric in comparison.metrics
        for label, rows in _points(comparison).groupby("penalty")
        for found in [rows.groupby("n_train")[metric].mean()]
    }
    heights = {at: np.log(each) if log else each for at, each in means.items() if len(each) > 1}
    marks, every = {}, np.concatenate([[], *heights.values()])
    for at, height in heights.items():
        share = (height - every.min()) / (np.ptp(every) or 1) if log else height
        marks[at] = Mark(
            means[at].iloc[-1],
            "",
            curve=tuple(share.items()),
            hint=", ".join(f"{mean:.3g} at {n:g}" for n, mean in means[at].items()),
        )
    scale = "log scale" if log else "0 to 1"
    return Panel(f"{_title(studies, metric)} by n", f"{scale}; training rows", "curve", marks, True)


def curve_error(studies: Studies) -> str:
    return curves.error_metrics(pd.concat(map(_points, studies.values())))[0]
