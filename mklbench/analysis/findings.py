"""What a study shows, and what its reader must know, in sentences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mklbench.analysis import curves, statistics
from mklbench.analysis.comparison import Comparison, ranking
from mklbench.analysis.contest import Pair, Standing
from mklbench.analysis.results import Results, converged


class Answer(NamedTuple):
    topic: str
    sentence: str


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def answers(comparison: Comparison) -> Iterator[str]:
    if len(comparison.scores(comparison.headline)) < 2:
        fixed = comparison.info.resampling == "fixed"
        yield (
            "One group of test rows cannot show whether the methods differ."
            if fixed
            else "One repeat cannot show whether the methods differ; raise --repeats."
        )
        return
    for metric in (*comparison.judged_by, "support_f1", "support_ap"):
        if standing := comparison.standing(metric):
            title = comparison.results.quantities[metric].title
            yield f"{title[0].upper()}{title[1:]}: {_verdict(comparison, metric, standing)}."
    yield from _against_baselines(comparison)


def _verdict(comparison: Comparison, metric: str, standing: Standing) -> str:
    mean = comparison.summary.loc[(metric, standing.leader), "mean"]
    leader = f"{standing.leader} ({mean:#.3g})"
    rivals = [k for k, method in comparison.results.methods.items() if method.role == "penalty"]
    if standing.winner:
        everyone = len(standing.behind) == len(rivals) - 1
        beaten = "every other penalty" if everyone else listed(standing.behind)
        return f"{leader} is clearly ahead of {beaten}"
    pairs = [comparison.contests[metric].pair(standing.leader, other) for other in standing.level]
    equivalent = [pair.second for pair in pairs if pair.verdict == "equivalent"]
    undecided = [pair for pair in pairs if pair.verdict == "undecided"]
    tied = [pair for pair in pairs if pair.difference == 0]
    means = comparison.summary["mean"][metric][[standing.leader, *standing.level]]
    if len(tied) == len(rivals) - 1 and np.allclose(means, mean):
        unsure = ", in too few repeats to show that they are equivalent" * bool(undecided)
        return f"all penalties tie at {mean:#.3g}{unsure}"
    leader += " shares the lead among the penalties" if tied else " leads the penalties"
    level = listed(standing.level) if standing.behind or len(pairs) < len(rivals) - 1 else ""
    parts = [
        f"{leader}, but {level} cannot be ruled out as best"
        if level
        else f"{leader}, but none can be ruled out as best"
    ]
    if standing.behind:
        parts.append(f"Clearly behind: {listed(standing.behind)}")
        duels = (comparison.contests[metric].pair(standing.leader, k) for k in standing.behind)
        if indirect := [pair.second for pair in duels if pair.verdict != "ahead"]:
            parts.append(f"For {listed(indirect)}, another penalty than the leader shows that")
    if equivalent:
        parts.append(f"Equivalent to the leader within {pairs[0].margin:.2g}: {listed(equivalent)}")
    if undecided:
        names = [pair.second for pair in undecided]
        which = f"all {len(names)}" if len(names) == len(pairs) > 2 else listed(names)
        parts.append(f"Undecided against {which}{_prospects(undecided)}")
    return ". ".join(parts)


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _prospects(undecided: list[Pair]) -> str:
    """How large a difference is still possible, and whether more repeats could settle it."""
    if not (known := [pair for pair in undecided if not np.isnan(pair.low)]):
        return ""
    possible = max(max(-pair.low, pair.high) for pair in known)
    needed = [pair.repeats_needed for pair in known if np.isfinite(pair.repeats_needed)]
    outlook = "more repeats on these rows are unlikely to settle that"
    if needed:
        which = "that" if len(needed) == len(known) else f"{len(needed)} of the {len(known)}"
        outlook = f"about {_two_digits(max(needed)):,.0f} repeats could settle {which}"
    return f": a difference of {_two_digits(possible):g} is still possible, and {outlook}"


def _against_baselines(comparison: Comparison) -> Iterator[str]:
    if not (penalties := comparison.contenders(comparison.headline)):
        return
    contest = comparison.contests[comparison.headline]
    best = contest.standing(penalties).leader
    pairs = [contest.pair(best, label) for label in contest.methods if label not in penalties]
    relations = {
        "ahead": "clearly ahead of",
        "behind": "clearly behind",
        "equivalent": f"equivalent within {contest.rules.margin:.2g} to",
        "undecided": "undecided against",
    }
    parts = [
        f"{words} {listed(labels)}"
        for verdict, words in relations.items()
        if (labels := [pair.second for pair in pairs if pair.verdict == verdict])
    ]
    if parts:
        prospects = _prospects([pair for pair in pairs if pair.verdict == "undecided"])
        yield f"Baselines: {best} is {'; '.join(parts)}{prospects}."


def across_datasets(each: list[Comparison]) -> Iterator[str]:
    if (ranks := ranking(each)) is None:
        return
    opening = f"Across the {ranks.datasets} datasets, Friedman's test"
    if ranks.p >= statistics.LEVEL:
        yield (
            f"{opening} is undecided (p = {ranks.p:.2g}). With so few, two mean ranks out of "
            f"{len(ranks.ranks)} must be {ranks.critical_difference:.1f} apart to count."
        )
        return
    behind = list(ranks.ranks.index[ranks.ranks - ranks.ranks.iloc[0] > ranks.critical_difference])
    ending = (
        f"clearly ahead of {listed(behind)}"
        if behind
        else "but within the critical difference of all"
    )
    yield (
        f"{opening} finds differences (p = {ranks.p:.2g}). {ranks.ranks.index[0]} ranks first, "
        f"{ending}."
    )


def notes(results: Results) -> Iterator[str]:
    rows = converged(results.rows)
    if results.missing:
        yield (
            f"The study is unfinished: {results.missing} units are missing. Run it again to resume."
        )
    for label, info in results.datasets.items():
        yield from (f"{label}: {note}" for note in info.notes)
    if edges := int(rows["lam_at_edge"].eq(True).sum()):
        where = rows.loc[rows["lam_at_edge"].eq(True), "dataset"].unique()[:5]
        yield (
            f"Tuning chose the smallest lam in {edges} of {len(rows)} units "
            f"({listed(list(where))}), where a smaller one might do better. The column "
            "lam_at_edge marks them."
        )
    for (dataset, _), remark in results.remarks.items():
        methods = listed(list(remark.units))
        yield f"{dataset}, in {remark.units.total()} unit(s) of {methods}: {remark.words}."
    if linear := [label for label, info in results.datasets.items() if info.rank_one]:
        yield (
            f"The kernels of {listed(linear[:3])}{' and others' * (len(linear) > 3)} have rank "
            "one. There, penalties that add up norms of the components are one estimator up to "
            "the scale of lam, so these data cannot rank them."
        )
    slow = rows[rows["slow_solver"].notna()]
    for label, solver in slow.groupby("penalty", sort=False)["solver"].first().items():
        if results.methods[label].auto:
            yield (
                f"{label} took the slow path through {solver}, and its gap is that solver's own. "
                "docs/plugins.md says which formulas are fast."
            )


def on_recovery(results: Results) -> Iterator[Answer]:
    cells = curves.recovery(results).groupby(["family", "penalty"], sort=False)
    for (family, label), (tuned, best) in (
        cells[["support_f1", "support_f1_best"]].mean().iterrows()
    ):
        on_path = f", and {best:.2f} at the best point on the path" if best >= 0 else ""
        words = f"mean support F1 {tuned:.2f} at its own lam{on_path}"
        yield Answer(family, f"{label}, over all sizes and settings: {words}.")


def on_rates(results: Results) -> Iterator[Answer]:
    rates = curves.rates(results)
    words = {
        "consistent": "consistent with the claim",
        "slower": "slower than claimed",
        "undecided": "undecided",
    }
    claimed = rates[rates["verdict"].isin(words)]
    keys = ["dataset", "axis", "lam_rule", "verdict"]
    for (dataset, axis, rule, verdict), group in claimed.groupby(keys, sort=False):
        slopes = [f"{r.penalty} ({r.slope:.2f} against {r.theory:.2f})" for r in group.itertuples()]
        yield Answer(dataset, f"Rate in {axis} ({rule}), {words[verdict]}: {listed(slopes)}.")
    yield from on_theorems(rates)


def on_theorems(rates: pd.DataFrame) -> Iterator[Answer]:
    outside = rates[rates["verdict"] == curves.OUTSIDE]
    for (dataset, lack), group in outside.groupby(["dataset", "outside"], sort=False):
        names = listed(list(group["penalty"].unique()))
        yield Answer(dataset, f"Outside the theorem for {names}, which needs {lack}.")


def rankings(results: Results) -> Iterator[Answer]:
    for dataset, points in converged(results.curves).groupby("dataset", sort=False):
        topics = {"level": f"In level at n = {points['n_train'].max():g}", "slope": "In slope"}
        for name, behind in curves.behind_under_both(results, points).items():
            both = "both on schedule and with lam tuned"
            found = f"clearly behind {both}: {listed(behind)}" if behind else ""
            yield Answer(dataset, f"{topics[name]}, {found or f'no ranking holds {both}'}.")


def problems(results: Results) -> Iterator[str]:
    for dataset, label, status, count, reason in results.problems.to_numpy():
        yield f"{status}: {label} on {dataset}, {count} unit(s), in no mean score: {reason}"
