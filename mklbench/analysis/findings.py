"""What a study shows, and what its reader must know, in sentences."""

from collections.abc import Iterator
from typing import NamedTuple

from mklbench.analysis import curves, statistics
from mklbench.analysis.comparison import Comparison, ranking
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
        if standing := comparison.standing(metric, comparison.penalties):
            title = comparison.results.quantities[metric].title
            yield f"{title[0].upper()}{title[1:]}: {_verdict(comparison, metric, standing)}."
    yield from _against_baselines(comparison)


def _verdict(comparison: Comparison, metric: str, standing: statistics.Standing) -> str:
    mean = comparison.summary.loc[(metric, standing.leader), "mean"]
    leader = f"{standing.leader} ({mean:#.3g})"
    rivals = [k for k, method in comparison.results.methods.items() if method.role == "penalty"]
    ranked = [standing.leader, *standing.level, *standing.behind]
    unranked = [label for label in rivals if label not in ranked]
    if standing.winner:
        beaten = listed(standing.behind) if unranked else "every other penalty"
        return f"{leader} is clearly ahead of {beaten}"
    if standing.behind:
        return (
            f"no single winner. {leader} leads, within noise of {listed(standing.level)}, "
            f"and clearly ahead of {listed(standing.behind)}"
        )
    if unranked:
        return f"no winner; {leader} is within noise of {listed(standing.level)}"
    return f"no winner; all penalties are within noise of {leader}"


def _against_baselines(comparison: Comparison) -> Iterator[str]:
    metric, relations = comparison.headline, dict[str, list[str]]()
    penalties = [label for label in comparison.having(metric) if label in comparison.penalties]
    if not penalties:
        return
    best = standing.leader if (standing := comparison.standing(metric, penalties)) else penalties[0]
    for label in comparison.methods:
        if label not in penalties and (pair := comparison.standing(metric, [best, label])):
            words = {None: "within noise of", best: "clearly ahead of", label: "clearly behind"}
            relations.setdefault(words[pair.winner], []).append(label)
    if parts := [f"{relation} {listed(labels)}" for relation, labels in relations.items()]:
        yield f"Baselines: {best} is {'; '.join(parts)}."


def across_datasets(each: list[Comparison]) -> Iterator[str]:
    if (ranks := ranking(each)) is None:
        return
    opening = f"Across the {ranks.datasets} datasets, Friedman's test"
    if ranks.p >= statistics.LEVEL:
        yield f"{opening} finds no difference between the methods (p = {ranks.p:.2g})."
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
    for label, solver in rows.groupby("penalty", sort=False)["solver"].first().items():
        if results.methods[label].auto and solver == "cvxpy":
            yield (
                f"{label} took the slow path through cvxpy, and its gap is Clarabel's own. Add a "
                "`regulariser` method to put it on a fast solver: see docs/plugins.md."
            )


def on_recovery(results: Results) -> Iterator[Answer]:
    cells = curves.recovery(results).groupby(["family", "penalty"], sort=False)
    for (family, label), (tuned, best) in (
        cells[["support_f1", "support_f1_best"]].mean().iterrows()
    ):
        on_path = f", and {best:.2f} at the best point on the path" if best >= 0 else ""
        yield Answer(family, f"{label}: mean support F1 {tuned:.2f} at its own lam{on_path}.")


def on_rates(results: Results) -> Iterator[Answer]:
    rates = curves.rates(results)
    words = {
        "consistent": "consistent with the claim",
        "slower": "slower than claimed",
        "undecided": "undecided",
    }
    claimed = rates[rates["verdict"] != ""].groupby(["dataset", "axis", "verdict"], sort=False)
    for (dataset, axis, verdict), group in claimed:
        slopes = [f"{r.penalty} ({r.slope:.2f} against {r.theory:.2f})" for r in group.itertuples()]
        yield Answer(dataset, f"Rate in {axis}, {words[verdict]}: {listed(slopes)}.")


def problems(results: Results) -> Iterator[str]:
    for dataset, label, status, count, reason in results.problems.to_numpy():
        yield f"{status}: {label} on {dataset}, {count} unit(s), left out of every mean: {reason}"
